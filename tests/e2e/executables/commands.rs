//! Entries that take a command line, and output that is no whole line.

use crate::support::{BACKENDS, Finished, Folder, run};

/// Writes its command line, then its length, which is also its status.
const ECHO: &str = r#"
mind.entry @main<n>(%line: tensor<?xu8> as command_line[n]) -> (tensor<i32> as exit_status) {
  %length = mind.dim(%line) {axis = 0}
  mind.write_bytes(%line)
  mind.write(%length) {text = ["<", ">"]}
  %status = mind.cast(%length) {dtype = i32}
  mind.return %status
}"#;

#[track_caller]
fn assert_echoes(finished: Finished, line: &str) {
    assert_eq!(finished.stdout(), format!("{line}<{}>", line.len()), "{}", finished.stderr());
    assert_eq!(finished.0.status.code(), Some(line.len() as i32 % 256));
}

#[test]
fn a_command_gets_its_arguments_and_gives_a_status() {
    let (folder, long) = (Folder::new(), "x".repeat(70_000));
    folder.write("echo.ir", ECHO);
    for backend in BACKENDS {
        let ran = folder.mindc(&["run", "echo.ir", "--backend", backend, "--", "--help", "", "é"]);
        assert_echoes(ran, "echo.ir\0--help\0\0é\0");
        if *backend != "interp" {
            folder.mindc(&["echo.ir", "--backend", backend, "-o", "echo"]).succeeds();
            let ran = run(&mut folder.command("env", &["./echo", "--help", &long]));
            assert_echoes(ran, &format!("./echo\0--help\0{long}\0"));
        }
    }
    if cfg!(feature = "llvm") {
        folder.mindc(&["echo.ir", "--emit=linalg", "-o", "echo.mlir"]).succeeds();
        assert_echoes(folder.mindc(&["run", "echo.mlir", "--backend=interp", "--", "a"]), "echo.mlir\0a\0");
    }
}

#[test]
fn eprint_writes_to_standard_error_alone() {
    let folder = Folder::new();
    let source = "fn main(n: i64) {
        print(1);
        eprint(\"found\", if n > 0 { Some(n) } else { None }, arange(3));
        print(2);
        eprintln();
    }";
    folder.write("case.mind", source);
    let assert_parted =
        |ran: Finished| assert_eq!((&*ran.stdout(), &*ran.stderr()), ("1\n2\n", "found Some(7) [0, 1, 2]\n\n"));
    for backend in BACKENDS {
        assert_parted(folder.mindc(&["run", "case.mind", "--backend", backend, "--input", "n=7"]));
        if *backend != "interp" {
            folder.mindc(&["case.mind", "--backend", backend, "-o", "case"]).succeeds();
            assert_parted(run(&mut folder.command("env", &["./case", "--input", "n=7"])));
        }
    }
}

#[test]
fn only_a_command_takes_arguments_and_only_others_take_inputs() {
    let folder = Folder::with_program("print(1)");
    folder.write("echo.ir", ECHO);
    for (args, advice) in [(["case.mind", "--", "1"], "`--input`"), (["echo.ir", "--input", "1"], "after `--`")] {
        let refused = folder.mindc(&[&["run"], &args[..]].concat());
        assert!(refused.0.status.code() == Some(2) && refused.stderr().contains(advice), "{}", refused.stderr());
    }
}
