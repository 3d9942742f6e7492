//! The programs beside this file, each of which states its runs in comments.
//!
//! `//>` starts a run with its arguments, `//=` is a line of its output, `//?` its exit status, and `//!` a part of
//! the error that it stops with.

use crate::support::{BACKENDS, Folder, repository};

#[derive(Default)]
struct Run<'a> {
    arguments: Vec<&'a str>,
    output: String,
    status: i32,
    error: &'a str,
}

fn words<'a>(line: &'a str) -> Vec<&'a str> {
    let split = |(position, part): (usize, &'a str)| match position % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    };
    line.split('"').enumerate().flat_map(split).collect()
}

fn stated_runs(source: &str) -> Vec<Run<'_>> {
    let mut runs = Vec::<Run>::new();
    for (mark, rest) in source.lines().filter_map(|line| line.split_at_checked(3)) {
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        match (mark, runs.last_mut()) {
            ("//>", _) => runs.push(Run { arguments: words(rest), ..Run::default() }),
            ("//=", Some(run)) => run.output += &format!("{rest}\n"),
            ("//?", Some(run)) => run.status = rest.parse().unwrap(),
            ("//!", Some(run)) => (run.status, run.error) = (1, rest),
            _ => {}
        }
    }
    runs
}

/// On every back end, and again after printing it as Mim.
fn assert_runs_as_stated(name: &str) {
    let (folder, file) = (Folder::new(), format!("{name}.mim"));
    let source = std::fs::read_to_string(repository("tests/e2e/mim").join(&file)).unwrap();
    folder.write(&file, &source);
    folder.mindc(&[&file, "--emit=mim", "-o", "printed.mim"]).succeeds();
    let runs = stated_runs(&source);
    assert!(!runs.is_empty());
    for run in runs {
        for (own, backend) in BACKENDS.iter().map(|backend| (&*file, *backend)).chain([("printed.mim", "interp")]) {
            let finished = folder.mindc(&[&["run", own, "--backend", backend], &run.arguments[..]].concat());
            let context = format!("{own} {:?} on {backend}: {}", run.arguments, finished.stderr());
            assert_eq!((finished.0.status.code(), &finished.stdout()), (Some(run.status), &run.output), "{context}");
            assert!(own != file || finished.stderr().contains(run.error), "{context}");
        }
    }
}

macro_rules! programs {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            assert_runs_as_stated(stringify!($name));
        })*
    };
}

programs!(arguments arrays checked closures effects layout lists numbers printing syntax unions);
