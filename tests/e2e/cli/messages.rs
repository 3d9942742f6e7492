use super::words;
use crate::support::{Folder, MINDC, run};
use serde_json::Value;

#[test]
fn colour_follows_the_terminal_and_the_environment() {
    let folder = Folder::with_program("missing");
    let coloured = |flags: &str, variables: &[(&str, &str)]| {
        let mut command = folder.command(MINDC, &words(flags));
        run(command.env_clear().envs(variables.iter().copied())).stderr().contains('\x1b')
    };
    assert!(!coloured("check case.mind", &[]));
    assert!(coloured("--color=always check case.mind", &[]));
    assert!(coloured("check case.mind", &[("CLICOLOR_FORCE", "1")]));
    assert!(!coloured("check case.mind", &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn json_is_one_object_a_line() {
    let folder = Folder::with_program("fn main(x: Tensor<f32, [n]>) -> f32 { x[5] }");
    folder.write("x.csv", "name\n1\n");
    folder.write("bad.mind", "fn f() -> f32 { a }\nfn g() -> f32 { b }");
    let objects = |line: &str| -> Vec<Value> {
        let finished = folder.mindc(&words(&format!("{line} --diagnostic-format=json")));
        finished.fails_with(&[]);
        finished.stderr().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let errors = objects("check bad.mind");
    let places: Vec<_> = errors.iter().map(|error| format!("{} {}", error["code"], error["span"]["line"])).collect();
    assert_eq!(places, ["\"E2002\" 1", "\"E2002\" 2"]);
    let [warning, error] = &objects("run case.mind --input x=x.csv")[..] else { panic!("not two messages") };
    assert_eq!((&warning["severity"], &error["code"]), (&"warning".into(), &"E6001".into()));
    assert_eq!(error["span"]["line"], 1);
}

#[test]
fn time_passes_names_each_stage() {
    let finished = Folder::with_program("1").mindc(&words("run case.mind --time-passes"));
    assert_eq!(finished.succeeds(), "1\n");
    for stage in ["front end", "canonicalize", "generate code", "run"] {
        assert!(finished.stderr().contains(&format!(" ms  {stage}\n")), "{}", finished.stderr());
    }
}
