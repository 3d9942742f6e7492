//! C libraries, called from C.
#![cfg(feature = "llvm")]

use crate::support::{Folder, repository, run};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

fn cc(folder: &Folder, args: &[&str]) {
    run(&mut folder.command("cc", args)).succeeds();
}

#[test]
fn the_example_builds_with_plain_cc() {
    let folder = Folder::new();
    for name in ["net.mind", "prog.c"] {
        folder.write(name, std::fs::read(repository("examples/c").join(name)).unwrap());
    }
    folder.mindc(&["net.mind", "--emit=static", "-o", "libnet.a"]).succeeds();
    cc(&folder, &["prog.c", "libnet.a"]);
    assert_eq!(run(&mut folder.command(folder.path("a.out"), &[])).succeeds(), "5.5 0.5\n3.5 0\nrow 5 gives 6001\n");
}

#[test]
fn a_library_serves_a_demanding_host() {
    let folder = Folder::new();
    folder.write("net.mind", include_str!("libraries/net.mind"));
    folder.write("scenarios.c", include_str!("libraries/scenarios.c"));
    let other = "pub fn other_product(a: Tensor<f32, [n, n]>, b: Tensor<f32, [n, n]>) -> Tensor<f32, [n, n]> { a @ b }";
    folder.write("other.mind", other);
    folder.mindc(&["net.mind", "--emit=static", "-o", "libnet.a"]).succeeds();
    folder.mindc(&["other.mind", "--emit=static", "-o", "libother.a"]).succeeds();
    folder.mindc(&["other.mind", "--emit=shared", "-o", "libshared.so"]).succeeds();
    cc(&folder, &["-O1", "-Wall", "-Wextra", "-Werror", "scenarios.c", "libnet.a", "libother.a"]);
    let scenarios = include_str!("libraries/scenarios.c").lines();
    let scenarios: Vec<&str> =
        scenarios.filter_map(|line| line.strip_prefix("    SCENARIO(")?.strip_suffix(");")).collect();
    assert_eq!(scenarios.len(), 14);
    for scenario in scenarios {
        let finished = run(folder.command(folder.path("a.out"), &[scenario]).env("MIND_NUM_THREADS", "3"));
        assert!(finished.0.status.success(), "{scenario}: {}\n{}", finished.0.status, finished.stderr());
    }
}

#[test]
fn any_names_give_a_header_for_c_and_cpp() {
    let folder = Folder::with_program(
        "struct P { x: f32, größe: Tensor<f32, [int, ?, ?]> }
         pub fn größe(class: P, class_x: f32, NULL: i32, errno: i64, 重み: f32, 偏り: f32, extents: u8) -> P { class }
         pub fn half(new: Tensor<f32, [h, w]>) -> Tensor<f32, [h * w / 2]> { reshape(new, [h * w])[0:h * w / 2] }
         pub fn nothing() {}",
    );
    folder.mindc(&["case.mind", "--emit=static", "-o", "libcase.a"]).succeeds();
    let program = "#include <errno.h>\n#include \"libcase.h\"\n#include \"libcase.h\"\n\
                   int main(void) { return mind_nothing() + *mind_größe_last_error(); }\n";
    folder.write("use.c", program);
    for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
        cc(
            &folder,
            &[&language[..], &["-Wall", "-Wextra", "-pedantic", "-Werror", "use.c", "-xnone", "libcase.a"]].concat(),
        );
        run(&mut folder.command(folder.path("a.out"), &[])).succeeds();
    }
}

#[test]
fn an_entry_that_draws_without_a_seed_is_refused() {
    let folder = Folder::with_program("pub fn noise() -> Tensor<f32, [2]> { randn([2]) }");
    for kind in ["shared", "static", "obj", "header"] {
        folder.mindc(&["case.mind", "--emit", kind]).fails_with(&["E2008", "seed"]);
    }
    folder.mindc(&["case.mind", "--emit=mic3"]).succeeds();
    folder.mindc(&["case.mic3", "--emit=shared"]).fails_with(&["E2008"]);
}

/// Builds `libNAME.a`, whose `answer` gives `value`, and `NAME.c`, whose function `NAME` calls that.
fn answering(folder: &Folder, name: &str, value: i32, prefix: &str) {
    folder.write("case.mind", format!("pub fn answer() -> i32 {{ {value} }}"));
    folder.mindc(&["case.mind", "--emit=static", "--prefix", prefix, "-o", &format!("lib{name}.a")]).succeeds();
    let caller = format!("int {name}(void) {{ int32_t value = 0; {prefix}_answer(&value); return value; }}");
    folder.write(&format!("{name}.c"), format!("#include \"lib{name}.h\"\n{caller}\n"));
}

#[test]
fn two_static_libraries_with_one_entry_name_need_a_prefix() {
    let folder = Folder::new();
    folder.write("main.c", "int a(void), b(void); int main(void) { return 10 * a() + b() != 12; }");
    folder.write("bare.c", "int mind_answer(int *); int main(void) { int value; return mind_answer(&value); }");
    answering(&folder, "a", 1, "mind");
    answering(&folder, "b", 2, "mind");
    let with_headers = ["main.c", "a.c", "b.c", "liba.a", "libb.a"];
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        let flags = [linker, concat!("-B", env!("MIND_LLVM_PREFIX"), "/bin")];
        run(folder.command("cc", &with_headers).args(flags)).fails_with(&["mind_answer", "liba.a", "libb.a"]);
    }
    run(&mut folder.command("cc", &["-fuse-ld=bfd", "bare.c", "libb.a", "liba.a"]))
        .fails_with(&["multiple definition"]);
    cc(&folder, &["bare.c", "liba.a", "liba.a", "-Wl,--fatal-warnings"]);

    answering(&folder, "b", 2, "second");
    cc(&folder, &with_headers);
    run(&mut folder.command("./a.out", &[])).succeeds();
}

#[test]
fn a_prefix_replaces_mind_in_every_export() {
    let folder = Folder::with_program("pub fn f() {} pub fn x_f() {}");
    let build = |flags: &[&str]| folder.mindc(&[&["case.mind", "-o", "libcase.so"], flags].concat());
    // The new name of `f` is the old one of `x_f`.
    build(&["--emit=shared", "--prefix=mind_x"]).succeeds();
    let (library, header) = (folder.read("libcase.so"), String::from_utf8(folder.read("libcase.h")).unwrap());
    let library = ElfFile64::<LittleEndian>::parse(&library[..]).unwrap();
    let defined = library.dynamic_symbols().filter(|symbol| symbol.is_definition());
    let exports = Vec::from_iter(defined.map(|symbol| symbol.name().unwrap()));
    assert!(exports.len() == 8 && exports.contains(&"mind_x_f") && exports.contains(&"mind_x_x_f_signature"));
    assert!(exports.iter().all(|name| header.contains(&format!("{name}("))), "{exports:?}");

    for flags in [["--emit=shared", "--prefix="], ["--emit=obj", "--prefix=1a"], ["--emit=header", "--prefix=a;b"]] {
        assert_eq!(build(&flags).0.status.code(), Some(2));
    }
    assert_eq!(build(&["--prefix=net"]).0.status.code(), Some(2));
    folder.write("case.mind", "pub fn getspecific() {}");
    build(&["--emit=static", "--prefix=pthread"]).fails_with(&["`pthread_getspecific` is a function of the C library"]);
}

/// Beyond 2 GiB, nothing else would link.
#[test]
#[cfg(target_arch = "x86_64")]
fn gnu_ld_puts_large_weights_behind_all_that_code_must_reach() {
    let folder = Folder::with_program("pub fn pick(w: Tensor<i64, [n]>, i: i64) -> i64 { w[i] }");
    folder.write("make.mind", "arange(2200000)");
    folder.mindc(&["run", "make.mind", "--output", "w.npy"]).succeeds();
    folder.mindc(&["case.mind", "--bind", "w=w.npy", "--emit=static", "-o", "libcase.a"]).succeeds();
    let host = "#include \"libcase.h\"\nint main(void) { int64_t w; return mind_pick(2199999, &w) || w != 2199999; }";
    folder.write("host.c", host);
    cc(&folder, &["-fuse-ld=bfd", "host.c", "libcase.a", "-Wl,--fatal-warnings,--gc-sections"]);
    run(&mut folder.command("./a.out", &[])).succeeds();

    let host = folder.read("a.out");
    let host = ElfFile64::<LittleEndian>::parse(&host[..]).unwrap();
    let weights = host.sections().find(|section| section.size() > 17_000_000).unwrap();
    assert!(weights.address() > host.section_by_name(".bss").unwrap().address());
    let hash = |file| {
        folder.mindc(&["verify", file]).succeeds().lines().find(|line| line.contains("trace_hash")).map(String::from)
    };
    assert_eq!(hash("a.out").unwrap(), hash("libcase.a").unwrap());
}
