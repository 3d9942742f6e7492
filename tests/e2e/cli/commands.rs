use super::{LAYER, words};
use crate::support::{BACKENDS, Folder, MINDC, run};

#[test]
fn run_takes_literals_on_every_back_end() {
    let folder = Folder::with_program(LAYER);
    for backend in BACKENDS {
        let line = format!(
            "run case.mind --entry=loss --backend={backend} --input layer.w=[1,2] --input layer.b=-1 --input x=[3,4]"
        );
        assert_eq!(folder.mindc(&words(&line)).succeeds(), "21.0\n");
        assert_eq!(folder.mindc(&words(&format!("{line} --grad=x,layer.b"))).succeeds().lines().count(), 3);
        assert_eq!(folder.mindc(&words(&format!("{line} --grad"))).succeeds(), "21.0\n[6.0, 8.0]\n1.0\n[2.0, 4.0]\n");
    }
}

#[test]
fn saved_results_come_back_as_inputs_and_as_constants() {
    let folder = Folder::with_program(LAYER);
    assert_eq!(folder.mindc(&words("run case.mind --entry=init --output l.safetensors")).succeeds(), "");
    folder.mindc(&words("run case.mind --entry=init --output new/folder")).succeeds();
    for flag in ["--input", "--bind"] {
        let line = format!("run case.mind --entry=loss {flag} layer=l.safetensors --input x=new/folder/out0.npy");
        assert_eq!(folder.mindc(&words(&line)).succeeds(), "10.5\n");
    }
    folder.mindc(&words("case.mind --entry=loss --bind layer=l.safetensors -o bound")).succeeds();
    let program = &mut folder.command(folder.path("bound"), &words("--input x=new/folder/out0.npy"));
    assert_eq!(run(program).succeeds(), "10.5\n");
}

#[test]
fn inputs_are_checked_against_the_signature() {
    let folder = Folder::with_program(LAYER);
    let run = |inputs: &str| folder.mindc(&words(&format!("run case.mind --entry=loss --input layer.b=0 {inputs}")));
    run("--input layer.w=[1,2] --input x=[1,2,3]").fails_with(&["E6001", "[2]", "[3]", "case.mind:4:"]);
    run("--input layer.w=[1,2,3] --dim d=3 --input x=[1,2]").fails_with(&["E6001", "`x` needs shape [3]", "[2]"]);
    run("--bind layer.w=[[1]] --input x=[1]").fails_with(&["`layer.w` needs shape", "[1, 1]"]);
    run("--input layer.w=[1]").fails_with(&["no value is given for `x`"]);
}

#[test]
fn the_entry_is_main_or_the_only_public_function() {
    let run = |source| Folder::with_program(source).mindc(&words("run case.mind --backend=interp"));
    assert_eq!(run("pub fn f() -> i64 { 1 }\nfn main() -> i64 { 2 }").succeeds(), "2\n");
    assert_eq!(run("pub fn f() -> i64 { 1 }").succeeds(), "1\n");
    run(LAYER).fails_with(&["no entry `main`", "`loss` and `init`"]);
    let folder = Folder::with_program(LAYER);
    folder.mindc(&words("case.mind --emit=mic3")).succeeds();
    folder.mindc(&words("run case.mic3 --entry=inti")).fails_with(&["did you mean `init`?"]);
    assert_eq!(folder.mindc(&words("run case.mic3 --entry=init")).succeeds(), "[1.0, 2.0]\n0.5\n");
}

#[test]
fn check_reports_every_file() {
    let folder = Folder::with_program(LAYER);
    folder.write("a.mind", "fn f() -> f32 { one }");
    folder.write("b.mind", "fn f() -> f32 { two }");
    folder.write("empty.mind", "");
    assert_eq!(folder.mindc(&words("check case.mind empty.mind")).succeeds(), "");
    folder.mindc(&words("check a.mind gone.mind b.mind case.mind")).fails_with(&["a.mind:1", "gone.mind", "b.mind:1"]);
}

#[test]
fn test_runs_them_all_and_shows_what_failed() {
    let folder = Folder::with_program(
        "#[test] fn z_fails() { print(\"seen\"); assert 1 > 2, \"too small\" }
         #[test] fn passes() { print(\"hidden\"); assert 2 > 1, \"fine\" }
         #[test] fn is_false() -> bool { 1 == 2 }",
    );
    for backend in BACKENDS {
        let finished = folder.mindc(&["test", "case.mind", "--backend", backend]);
        finished.fails_with(&["too small", "`is_false` returned false"]);
        let expected = "test z_fails ... FAILED\nseen\ntest passes ... ok\ntest is_false ... FAILED\n";
        assert_eq!(finished.stdout(), format!("{expected}test result: FAILED. 1 passed; 2 failed\n"));
    }
    assert!(folder.mindc(&words("test case.mind --filter pass")).succeeds().ends_with("ok. 1 passed; 0 failed\n"));
    folder.mindc(&words("test case.mind --filter typo")).fails_with(&["no test has `typo`"]);
}

#[test]
fn the_reference_compilers_flags_are_aliases() {
    let folder = Folder::with_program(LAYER);
    let output = |flags: &str| folder.mindc(&words(&format!("case.mind {flags}"))).succeeds();
    assert_eq!(output("--emit-ir --emit-mic"), output("--emit=ir") + &output("--emit=mic1"));
    assert_eq!(output("--func loss --autodiff --emit-grad-ir"), output("--entry=loss --grad --emit=ir"));
    assert_eq!(output("--verify-only"), "");
    output("--emit-mic3 a --emit-evidence b");
    output("--emit=mic3");
    output("--emit=evidence");
    assert_eq!((folder.read("a"), folder.read("b")), (folder.read("case.mic3"), folder.read("case.evidence.mic3")));
    assert!(!folder.path("case").exists());
}

#[test]
fn a_native_image_has_locations_only_under_g() {
    let folder = Folder::with_program("fn main(i: i64) -> i64 {\n    [1, 2][i]\n}");
    let message = |flags: &str| {
        folder.mindc(&words(&format!("case.mind {flags}"))).succeeds();
        (run(&mut folder.command(folder.path("case"), &words("--input i=2"))).stderr(), folder.read("case"))
    };
    let (plain, image) = message("--target=x86_64");
    assert!(plain.contains("E6001") && !plain.contains("case.mind"), "{plain}");
    assert!(message("--backend=native").1 == image);
    assert!(message("--target=x86_64 -g").0.contains("case.mind:2"));
}

#[test]
fn a_back_end_that_cannot_serve_is_e6002() {
    let folder = Folder::with_program("1");
    let mut lines = vec!["case.mind --backend=native --target=aarch64", "run case.mind --target=riscv64-linux-gnu"];
    if !cfg!(feature = "llvm") {
        lines.extend(["run case.mind --backend=llvm", "case.mind --emit=linalg", "case.mind --emit=shared"]);
    }
    lines.into_iter().for_each(|line| folder.mindc(&words(line)).fails_with(&["E6002"]));
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::with_program(LAYER);
    for (line, hint) in [
        ("rnu case.mind", "did you mean `run`?"),
        ("case.mind --emti=ir", "--emit"),
        ("case.mind --emit=shard", "shared"),
        ("case.mind --dim d", "NAME=SIZE"),
        ("case.mind --dim d=-1", "0 or more"),
        ("case.mind --backend=interp", "mindc run"),
        ("case.mind --entry=loss --entry=init", "one entry"),
        ("--entry=init run case.mind", "must come after `run`"),
        ("check", "FILE"),
    ] {
        let finished = folder.mindc(&words(line));
        assert_eq!(finished.0.status.code(), Some(2), "{line}");
        assert!(finished.stderr().contains(hint), "{line}: {}", finished.stderr());
    }
}

#[test]
fn bash_completes_flags() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(mindc run --inp); COMP_CWORD=2; _mindc mindc --inp run; echo $COMPREPLY"#;
    assert_eq!(run(&mut Folder::new().command("bash", &["-c", script, MINDC])).succeeds(), "--input\n");
}
