//! Runs every listing of the README and the manual, each page in a scratch folder that holds `examples/`.
//!
//! | Fence | What must hold |
//! |---|---|
//! | `mind`, `mim` | it passes `mindc check`; with `,error` it fails |
//! | `console` | each `$ ` command prints the lines that follow it, where `...` matches any text |
//!
//! A listing of any language whose first line is `// name.suffix` is saved under that name.

use crate::support::{Folder, MINDC, repository, run};
use std::fs;
use std::path::{Path, PathBuf};

struct Listing {
    line: usize,
    language: String,
    text: String,
}

fn listings(page: &str) -> Vec<Listing> {
    let mut lines = page.lines().enumerate();
    let mut found = Vec::new();
    while let Some((index, line)) = lines.next() {
        let Some((indent, language)) = line.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
            continue;
        };
        let body = lines.by_ref().map(|(_, line)| line).take_while(|line| line.trim() != "```");
        let text = body.map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect();
        found.push(Listing { line: index + 1, language: language.into(), text });
    }
    found
}

impl Listing {
    fn file_name(&self) -> Option<&str> {
        let name = self.text.lines().next()?.strip_prefix("// ")?;
        (Path::new(name).extension().is_some_and(|suffix| !suffix.is_empty()) && !name.contains([' ', '/']))
            .then_some(name)
    }

    fn check(&self, folder: &Folder) -> Result<(), String> {
        if let Some(name) = self.file_name() {
            folder.write(name, &self.text);
        }
        match self.language.split_once(',').unwrap_or((&self.language, "")) {
            (suffix @ ("mind" | "mim"), attribute) => {
                let name = format!("listing.{suffix}");
                folder.write(&name, &self.text);
                let finished = folder.mindc(&["check", &name]);
                let expected = Some(i32::from(attribute == "error"));
                let complaint = || format!("`mindc check` ended with {}\n{}", finished.0.status, finished.stderr());
                if finished.0.status.code() == expected { Ok(()) } else { Err(complaint()) }
            }
            ("console", _) => self.check_console(folder),
            _ => Ok(()),
        }
    }

    fn check_console(&self, folder: &Folder) -> Result<(), String> {
        let text = format!("\n{}", self.text);
        let mut steps = text.split("\n$ ");
        if steps.next() != Some("") {
            return Err("a console listing starts with `$ `".into());
        }
        for step in steps {
            let line_ends = step.match_indices('\n').map(|(at, _)| at);
            let end = line_ends.into_iter().find(|&at| !step[..at].ends_with('\\')).unwrap_or(step.len());
            let (command, expected) = step.split_at(end);
            let path = format!("{}:{}", Path::new(MINDC).parent().unwrap().display(), std::env::var("PATH").unwrap());
            let finished = run(folder.command("bash", &["-c", &format!("exec 2>&1\n{command}")]).env("PATH", path));
            let failed_unannounced = !finished.0.status.success()
                && !expected.to_lowercase().contains("error")
                && finished.stdout().contains("error");
            if failed_unannounced || !matches(&tidy(expected), &tidy(&finished.stdout())) {
                return Err(format!("$ {command}\nshould print:{expected}\nbut printed:\n{:.3000}", finished.stdout()));
            }
        }
        Ok(())
    }
}

fn tidy(text: &str) -> String {
    text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_matches('\n').into()
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once("...") else { return pattern == text };
    let (middle, last) = rest.rsplit_once("...").unwrap_or(("", rest));
    let inner = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    inner.and_then(|inner| middle.split("...").try_fold(inner, |text, part| Some(text.split_once(part)?.1))).is_some()
}

fn check_page(page: &Path) -> Vec<String> {
    let folder = Folder::new();
    run(&mut folder.command("cp", &["-r", repository("examples").to_str().unwrap(), "."])).succeeds();
    let listings = listings(&fs::read_to_string(page).unwrap());
    let failure =
        |listing: &Listing| Some(format!("{}:{}: {}", page.display(), listing.line, listing.check(&folder).err()?));
    listings.iter().filter_map(failure).collect()
}

/// `MIND_MANUAL_PAGE=cli` checks only the pages whose names contain `cli`.
#[test]
#[cfg_attr(not(feature = "llvm"), ignore = "the manual uses the LLVM back end")]
fn every_listing_runs() {
    let filter = std::env::var("MIND_MANUAL_PAGE").unwrap_or_default();
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<PathBuf> = docs.chain([repository("README.md")]).collect();
    pages.retain(|page| page.extension().is_some_and(|suffix| suffix == "md"));
    pages.retain(|page| page.file_name().unwrap().to_string_lossy().contains(&filter));
    pages.sort();
    assert!(!pages.is_empty());
    let failures: Vec<String> = pages.iter().flat_map(|page| check_page(page)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn a_wrong_listing_is_caught() {
    let folder = Folder::new();
    let passes = |page: &str| listings(page).iter().all(|listing| listing.check(&folder).is_ok());
    assert!(passes(
        "```mind\n// a.mind\n12 + 1\n```\n```console\n$ mindc run \\\n  a.mind --backend=interp\n1...\n```"
    ));
    for page in [
        "```mind\nmissing\n```",
        "```mind,error\n1\n```",
        "```console\n$ echo 13\n1...4\n```",
        "```console\n$ echo 1\n1...1\n```",
        "```console\n$ true\n$ echo 1\n```",
        "```console\n$ mindc gone.mind\n...\n```",
    ] {
        assert!(!passes(page), "{page}");
    }
}
