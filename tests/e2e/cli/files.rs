use super::{LAYER, words};
use crate::support::{BACKENDS, Folder, MINDC, run};
use std::fs::{self, File};

fn names(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path("")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_failure_leaves_the_old_files_and_no_others() {
    let folder = Folder::with_program(LAYER);
    folder.write("bad.mind", "fn main() -> i64 { assert false, \"no\"; 1 }");
    folder.write("good", "kept");
    folder.mindc(&words("case.mind --entry=nothing --emit=ir -o good")).fails_with(&["nothing"]);
    folder.mindc(&words("case.mind --emit-mic3 good --emit-evidence missing/file")).fails_with(&["missing/file"]);
    folder.mindc(&words("run bad.mind --output results")).fails_with(&["E6100"]);
    // A limit on file sizes stands for a disk that fills up.
    let script = "trap '' XFSZ; ulimit -f 0; exec \"$0\" case.mind --emit=ir -o good";
    run(&mut folder.command("sh", &["-c", script, MINDC])).fails_with(&["cannot write good"]);
    assert_eq!((names(&folder).join(" "), folder.read("good")), ("bad.mind case.mind good".into(), b"kept".into()));
}

#[test]
#[cfg(feature = "llvm")]
fn a_library_comes_with_its_header_or_not_at_all() {
    let folder = Folder::with_program(LAYER);
    fs::create_dir(folder.path("libcase.h")).unwrap();
    folder.mindc(&words("case.mind --emit=static")).fails_with(&["libcase.h"]);
    folder.mindc(&words("case.mind --emit=shared -o libnet.so.1")).succeeds();
    assert_eq!(names(&folder), ["case.mind", "libcase.h", "libnet.h", "libnet.so.1"]);
    assert_eq!(folder.mindc(&words("case.mind --emit=header")).succeeds().as_bytes(), folder.read("libnet.h"));
}

#[test]
fn no_input_is_overwritten() {
    let folder = Folder::with_program("import \"lib.mind\";\nfn main(x: f32) -> f32 { same(x) }");
    folder.write("lib.mind", "pub fn same(x: f32) -> f32 { x }");
    folder.write("program", "1");
    std::os::unix::fs::symlink("case.mind", folder.path("link")).unwrap();
    folder.mindc(&words("run case.mind --input x=1 --output x.npy")).succeeds();
    for line in [
        "case.mind --emit=ir -o ./case.mind",
        "case.mind --emit=ir -o link",
        "case.mind --emit=ir -o lib.mind",
        "case.mind --bind x=x.npy --emit=mic3 -o x.npy",
        "run case.mind --input x=x.npy --output x.npy",
        "program",
    ] {
        folder.mindc(&words(line)).fails_with(&["is an input"]);
    }
}

#[test]
fn a_bad_destination_is_found_before_the_run() {
    let folder = Folder::with_program("fn main() -> (i64, i64) { print(\"ran\"); (1, 2) }");
    for path in ["missing/net.safetensors", "case.mind/results", "two.npy"] {
        let finished = folder.mindc(&["run", "case.mind", "--output", path]);
        finished.fails_with(&[path]);
        assert_eq!(finished.stdout(), "");
    }
}

#[test]
fn pipes_devices_and_links_are_written_through() {
    let folder = Folder::with_program("fn main(x: Tensor<i64, [n]>) -> i64 { sum(x) }");
    let script = r#"set -e
        "$0" - --emit=mic3 -o - < case.mind | "$0" run - --input x=[1,2]
        printf '3\n4\n' | "$0" run case.mind --input x=-
        "$0" case.mind --emit=evidence -o /dev/null
        echo old > real; ln -s real link; "$0" case.mind --emit=ir -o link; test -L link
        { echo first; "$0" case.mind --emit=ir -o /dev/stdout; } > both
        tail -n +2 both | cmp - real"#;
    assert_eq!(run(&mut folder.command("sh", &["-c", script, MINDC])).succeeds(), "3\n7\n");
}

#[test]
fn a_closed_pipe_or_a_full_disk_is_a_message() {
    let folder = Folder::with_program("fn main() -> i64 { print(1); 2 }\npub fn quiet() -> i64 { 3 }");
    let mut lines =
        ["case.mind --emit=ir", "run case.mind --entry=quiet", "completions zsh"].map(String::from).to_vec();
    lines.extend(BACKENDS.iter().map(|backend| format!("run case.mind --backend={backend}")));
    for line in lines {
        let (_, closed) = std::io::pipe().unwrap();
        run(folder.command(MINDC, &words(&line)).stdout(closed)).fails_with(&["Broken pipe"]);
        run(folder.command(MINDC, &words(&line)).stdout(File::create("/dev/full").unwrap()))
            .fails_with(&["No space left"]);
    }
}

#[test]
fn source_compiles_alike_however_it_is_saved() {
    let source = "// é\nfn main() -> i64 {\n    let a = 1\n    print(\"é\")\n    a + 2\n}\n";
    let utf16 = format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [format!("\u{feff}{source}"), source.replace('\n', "\r\n"), source.replace('\n', "\r")];
    let folder = Folder::with_program(source);
    let expected = folder.mindc(&words("case.mind --emit=mic1")).succeeds();
    for form in forms.map(String::into_bytes).into_iter().chain([utf16]) {
        folder.write("case.mind", form);
        assert_eq!(folder.mindc(&words("case.mind --emit=mic1")).succeeds(), expected);
    }
    folder.write("case.mind", b"\xef\xbb\xbf1\r\n// caf\xe9\r\n");
    folder.mindc(&words("check case.mind")).fails_with(&["E1001", "case.mind:2:7"]);
}

#[test]
fn imports_are_relative_to_the_importing_file() {
    let folder = Folder::with_program("import \"lib/a.mind\";\nimport \"lib/../lib/b.mind\";\na() + b()");
    fs::create_dir(folder.path("lib")).unwrap();
    folder.write("lib/a.mind", "import \"b.mind\";\npub fn a() -> i64 { 10 * b() }");
    folder.mindc(&words("check case.mind")).fails_with(&["cannot read lib/b.mind", "lib/a.mind:1"]);
    folder.write("lib/b.mind", "pub fn b() -> i64 { 2 }");
    assert_eq!(folder.mindc(&words("run case.mind --backend=interp")).succeeds(), "22\n");
}
