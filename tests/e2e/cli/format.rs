//! `mindc fmt`, on files, folders and standard input.

use super::words;
use crate::support::{Folder, MINDC, repository, run};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

const UNTIDY: &str = "fn main( ){print( 1+2 )}";
const TIDY: &str = "fn main() { print(1 + 2) }\n";

#[test]
fn a_folder_is_checked_and_then_rewritten() {
    let (folder, elsewhere) = (Folder::new(), Folder::with_program(UNTIDY));
    ["lib", ".hidden"].iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    let untouched = [".hidden/a.mind", "notes.txt"];
    ["b.mind", "lib/a.mind"].iter().chain(&untouched).for_each(|name| folder.write(name, UNTIDY));
    folder.write("a.mind", TIDY);
    symlink(elsewhere.path(""), folder.path("link")).unwrap();
    fs::set_permissions(folder.path("b.mind"), fs::Permissions::from_mode(0o640)).unwrap();
    let tidy_file = folder.path("a.mind").metadata().unwrap().ino();

    let check = folder.mindc(&words("fmt --check . b.mind"));
    check.fails_with(&[]);
    assert_eq!((check.stdout(), folder.read("b.mind")), ("./b.mind\n./lib/a.mind\n".into(), UNTIDY.into()));
    assert_eq!(folder.mindc(&words("fmt .")).succeeds(), "");
    assert_eq!(folder.mindc(&words("fmt --check .")).succeeds(), "");
    assert_eq!([folder.read("b.mind"), folder.read("lib/a.mind")], [TIDY.as_bytes(); 2]);
    assert!(untouched.iter().all(|name| folder.read(name) == UNTIDY.as_bytes()));
    assert_eq!(elsewhere.read("case.mind"), UNTIDY.as_bytes());
    assert_eq!(folder.path("b.mind").metadata().unwrap().mode() & 0o777, 0o640);
    assert_eq!(folder.path("a.mind").metadata().unwrap().ino(), tidy_file);
}

#[test]
fn what_cannot_be_formatted_is_left_alone() {
    let folder = Folder::with_program(UNTIDY);
    let files: [(&str, &[u8]); 4] =
        [("bad.mind", b"let  a = ;"), ("latin.mind", b"//  \xe9"), ("a.mim", b"let  a = 1;"), ("fixed.mind", b" 1")];
    files.iter().for_each(|(name, text)| folder.write(name, text));
    fs::set_permissions(folder.path("fixed.mind"), fs::Permissions::from_mode(0o444)).unwrap();
    let errors =
        ["bad.mind:1:10", "latin.mind:1:5", "a.mim is not MIND", "cannot write ./fixed.mind", "read gone.mind"];
    folder.mindc(&words("fmt . a.mim gone.mind")).fails_with(&errors);
    assert!(files.iter().all(|(name, text)| folder.read(name) == *text));
    assert_eq!(folder.read("case.mind"), TIDY.as_bytes());
}

#[test]
fn standard_input_as_any_editor_saves_it() {
    let folder = Folder::with_program("\u{feff}// a\r\nfn main( ){print( 1+2 )}");
    let piped =
        |line| run(folder.command(MINDC, &words(line)).stdin(fs::File::open(folder.path("case.mind")).unwrap()));
    assert_eq!([piped("fmt").succeeds(), piped("fmt -").succeeds()], [0; 2].map(|_| format!("// a\n{TIDY}")));
    let check = piped("fmt --check");
    assert_eq!((check.0.status.code(), &*check.stdout()), (Some(1), "<stdin>\n"));
}

#[test]
fn no_hash_changes() {
    for name in ["digits", "ode_fit", "rnn", "models/gpt2"] {
        let source = fs::read_to_string(repository(&format!("examples/{name}.mind"))).unwrap();
        let code = source.lines().filter(|line| !line.contains("//")).collect::<String>();
        let folder = Folder::with_program(&code);
        let hashed_bytes = || {
            folder.mindc(&words("case.mind --emit=mic3 -o case.mic3")).succeeds();
            folder.read("case.mic3")
        };
        let before = hashed_bytes();
        folder.mindc(&words("fmt case.mind")).succeeds();
        assert!(folder.read("case.mind") != code.as_bytes() && hashed_bytes() == before, "{name}");
    }
}
