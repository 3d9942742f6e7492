//! What `mindc` writes, and what it leaves behind when it is stopped.

mod limits;
mod signals;

use crate::support::{Finished, Folder, MINDC, run};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

/// Runs a script in which `$0` is mindc.
fn shell(folder: &Folder, script: &str) -> Finished {
    run(&mut folder.command("sh", &["-ec", script, MINDC]))
}

/// The names in a folder, hidden ones too.
fn listing(folder: &Folder, path: &str) -> String {
    shell(folder, &format!("LC_ALL=C ls -A '{path}'")).succeeds().trim_end().replace('\n', " ")
}

#[test]
#[cfg(feature = "llvm")]
fn a_header_is_replaced_only_if_mindc_wrote_all_of_it() {
    let folder = Folder::with_program("pub fn first(x: f32) -> f32 { x }");
    let build = |kind| folder.mindc(&["case.mind", "--emit", kind, "-o", "net.so"]);
    let generated = folder.mindc(&["case.mind", "--emit=header"]).succeeds();
    let edited = [generated.clone() + "int mine(void);\n", generated.replace("in_x", "input")];
    for header in edited.iter().map(String::as_str).chain(["int mine(void);\n"]) {
        folder.write("net.h", header);
        build("shared").fails_with(&["would overwrite net.h"]);
        assert_eq!((folder.read("net.h"), listing(&folder, ".")), (header.into(), "case.mind net.h".into()));
    }
    folder.write("net.h", generated.replace('\n', "\r\n"));
    folder.write("case.mind", "pub fn second() {}");
    for kind in ["static", "shared"] {
        build(kind).succeeds();
        assert!(String::from_utf8(folder.read("net.h")).unwrap().contains("mind_second("));
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_and_a_program_can_be_run() {
    let folder = Folder::with_program("fn main() -> i64 { 1 }");
    let mut cases = vec![
        ("case.mind --emit=mic3 -o out.npy", 0o600, 0o600),
        ("case.mind --emit=ir -o out.npy", 0o664, 0o664),
        ("run case.mind --backend=interp --output out.npy", 0o640, 0o640),
        ("case.mind --target=x86_64 -o out.npy", 0o750, 0o750),
        ("case.mind --target=x86_64 -o out.npy", 0o600, 0o700),
        ("case.mind --target=x86_64 -o out.npy", 0o4755, 0o755),
    ];
    if cfg!(feature = "llvm") {
        cases.push(("case.mind --emit=shared -o out.npy", 0o600, 0o600));
    }
    for (line, before, after) in cases {
        folder.write("out.npy", "");
        fs::set_permissions(folder.path("out.npy"), fs::Permissions::from_mode(before)).unwrap();
        shell(&folder, &format!("umask 022; \"$0\" {line}")).succeeds();
        let new = folder.path("out.npy").metadata().unwrap();
        assert_eq!((new.mode() & 0o7777, new.len() > 0), (after, true), "{line}");
    }
}

/// The group's bits of such a file are only a mask, and would open it to the whole group if they were copied alone.
#[test]
fn a_replaced_file_keeps_its_access_list() {
    const NAME: &str = "system.posix_acl_access";
    // Version 2, and then a tag, permissions and an id each: the owner, user 7, the group, the mask and the others.
    let list = "02000000 01000600ffffffff 0200040007000000 04000000ffffffff 10000400ffffffff 20000000ffffffff";
    let (folder, list) = (Folder::with_program("1"), hex::decode(list.replace(' ', "")).unwrap());
    folder.write("out", "");
    match rustix::fs::setxattr(folder.path("out"), NAME, &list, rustix::fs::XattrFlags::empty()) {
        Err(rustix::io::Errno::NOTSUP) => return eprintln!("this file system has no access lists"),
        outcome => outcome.unwrap(),
    }
    folder.mindc(&["case.mind", "--emit=ir", "-o", "out"]).succeeds();
    let mut kept = [0; 64];
    let length = rustix::fs::getxattr(folder.path("out"), NAME, &mut kept[..]).unwrap();
    assert!(kept[..length] == list && !folder.read("out").is_empty());
}

#[test]
fn no_result_of_an_older_run_stays() {
    let folder = Folder::with_program(
        "pub fn three() -> (i64, i64, i64) { (1, 2, 3) } pub fn one(x: i64) -> i64 { print(x); assert x > 0; x }",
    );
    let run = |flags| shell(&folder, &format!("\"$0\" run case.mind --backend=interp --output r {flags}"));
    run("--entry=three").succeeds();
    for name in ["r/out17.npy", "r/out01.npy", "r/out1.npy.bak", "r/other.npy"] {
        folder.write(name, "");
    }
    let before = listing(&folder, "r");
    run("--entry=one --input x=0").fails_with(&["E6100"]);
    for flags in ["r --input x=r/out2.npy", "r --input x=- < r/out2.npy", "new/../r --input x=r/out2.npy"] {
        let refused = shell(&folder, &format!("\"$0\" run case.mind --entry=one --output {flags}"));
        refused.fails_with(&["r/out2.npy is an input"]);
        assert_eq!(refused.stdout(), "");
    }
    assert_eq!(listing(&folder, "r"), before);
    run("--entry=one --input x=5").succeeds();
    assert_eq!(listing(&folder, "r"), "other.npy out0.npy out01.npy out1.npy.bak");

    shell(&folder, "cd r; mv out0.npy out1.npy; ln -s out1.npy out0.npy").succeeds();
    run("--entry=one --input x=6").succeeds();
    assert!(folder.read("r/out0.npy").ends_with(&6i64.to_le_bytes()));
}

#[test]
fn a_failure_removes_only_the_folders_that_it_made() {
    let folder = Folder::with_program("1");
    folder.mindc(&["run", "case.mind", "--output", "new/deeper/../../case.mind"]).fails_with(&["cannot write"]);
    assert_eq!(listing(&folder, "."), "case.mind");
}

#[test]
fn links_lead_to_one_file_even_before_it_exists() {
    let folder = Folder::with_program("1");
    symlink("real", folder.path("link")).unwrap();
    folder.mindc(&["case.mind", "--emit-mic3", "link", "--emit-evidence", "./real"]).fails_with(&["two outputs"]);
    folder.mindc(&["case.mind", "--emit-mic3", "link"]).succeeds();
    assert!(folder.path("link").is_symlink() && folder.read("real").starts_with(b"MIC3"));
}

#[test]
fn a_binary_names_its_source_but_not_where_that_was() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    fs::create_dir_all(folder.path("private/lib")).unwrap();
    folder.write("private/lib/near.mind", "pub fn near(i: i64) -> i64 {\n  [1, 2][i] }");
    elsewhere.write("near.mind", "pub fn far(i: i64) -> i64 { [1, 2, 3][i] }");
    let (source, far) = (folder.path("private/net.mind"), elsewhere.path("near.mind"));
    fs::write(&source, format!("import \"lib/near.mind\"; import {far:?};\nfn main(i: i64) -> i64 {{ near(far(i)) }}"))
        .unwrap();
    let kinds = ["--target=x86_64 -g", "--emit=shared", "--emit=static", "--emit=obj", "--emit=asm", "--emit=exe"];
    for flags in &kinds[..if cfg!(feature = "llvm") { kinds.len() } else { 1 }] {
        shell(&folder, &format!("\"$0\" {source:?} {flags} -o a; cd private; \"$0\" net.mind {flags} -o ../b"))
            .succeeds();
        let binary = String::from_utf8_lossy(&folder.read("a")).into_owned();
        for secret in ["private", folder.path("").to_str().unwrap(), elsewhere.path("").to_str().unwrap()] {
            assert!(!binary.contains(secret), "{flags}: {secret}");
        }
        assert!(folder.read("a") == folder.read("b"), "{flags}");
    }
    shell(&folder, "./a --input 1").fails_with(&["E6001", "--> lib/near.mind:2:3"]);
    shell(&folder, "./a --input 3").fails_with(&["E6001", "--> near.mind:1:"]);
}
