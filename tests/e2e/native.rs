//! Executables from the native back end.

use crate::support::{Folder, MINDC, run};
use object::elf::{PF_R, PF_W, PF_X, PT_DYNAMIC, PT_GNU_STACK, PT_INTERP, PT_LOAD};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};

const LAYER: &str = "
fn main() -> Tensor<f32, [2, 3]> {
    let x = [[1.0, -2.0], [3.0, 4.0]];
    let w = [[0.5, 1.0, -1.0], [2.0, 0.0, 1.0]];
    relu(x @ w + [1.0, 0.0, 0.0])
}";
const LAYER_RESULT: &str = "[[0.0, 1.0, 0.0], [10.5, 3.0, 1.0]]\n";

/// Compiles `file` to `program`, and gives its bytes.
fn build(folder: &Folder, file: &str) -> Vec<u8> {
    folder.mindc(&[file, "--target=x86_64", "-o", "program"]).succeeds();
    folder.read("program")
}

#[test]
fn it_needs_no_other_program() {
    let folder = Folder::with_program(LAYER);
    let bare =
        |program: &std::path::Path, args: &[&str]| run(folder.command(program, args).env_clear().env("PATH", ""));
    bare(MINDC.as_ref(), &["case.mind", "--target=x86_64", "-o", "layer"]).succeeds();
    assert_eq!(bare(&folder.path("layer"), &[]).succeeds(), LAYER_RESULT);
    assert_eq!(bare(MINDC.as_ref(), &["run", "case.mind", "--backend=native"]).succeeds(), LAYER_RESULT);
}

#[test]
fn the_image_depends_only_on_the_program() {
    let program = |name: &str, body: &str| {
        format!(
            "fn {name}(x: Tensor<f32, [3]>, i: i64) -> f32 {{\n{body}\n}}\nfn main(i: i64) -> f32 {{ {name}([1.0, 2.0, 3.0], i) }}"
        )
    };
    let (plain, other) = (Folder::with_program(&program("pick", "exp(x)[i]")), Folder::new());
    other.write("other name.mind", program("choose", "// A comment.\n\n    let all = exp(x);\n    all[i]"));
    let image = build(&plain, "case.mind");
    assert!(image == build(&other, other.path("other name.mind").to_str().unwrap()));
    assert!(image != build(&Folder::with_program(&program("pick", "log(x)[i]")), "case.mind"));
}

#[test]
fn no_memory_is_both_writable_and_executable() {
    let image = build(&Folder::with_program(LAYER), "case.mind");
    let file = ElfFile64::<LittleEndian>::parse(&image[..]).unwrap();
    let flags = |kind| -> Vec<u32> {
        let segments = file.elf_program_headers().iter().filter(|segment| segment.p_type(LittleEndian) == kind);
        segments.map(|segment| segment.p_flags(LittleEndian)).collect()
    };
    assert_eq!(flags(PT_LOAD), [PF_R, PF_R | PF_X, PF_R, PF_R | PF_W]);
    assert_eq!(flags(PT_GNU_STACK), [PF_R | PF_W]);
    assert!(flags(PT_INTERP).is_empty() && flags(PT_DYNAMIC).is_empty());
}

#[test]
fn functions_have_names_and_sizes() {
    let image = build(&Folder::with_program(LAYER), "case.mind");
    let file = ElfFile64::<LittleEndian>::parse(&image[..]).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let functions: Vec<_> = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).collect();
    assert!(functions.iter().any(|function| function.name().unwrap().contains("main")));
    assert_eq!(file.symbol_by_name("_start").unwrap().address(), file.entry());
    for function in functions {
        assert!(function.size() > 0 && text.data_range(function.address(), function.size()).unwrap().is_some());
    }
}

#[test]
fn a_small_layer_is_small() {
    let source =
        "fn main(x: Tensor<f32, [n, 64]>, w: Tensor<f32, [64, 10]>, b: Tensor<f32, [10]>) -> Tensor<f32, [n, 10]> {
        softmax(relu(x @ w + b))
    }";
    let folder = Folder::with_program(source);
    folder.mindc(&["case.mind", "--target=x86_64", "--backend=native", "--cpu=x86-64-v3", "-o", "one"]).succeeds();
    let (one, both) = (folder.read("one").len(), build(&folder, "case.mind").len());
    assert!(one <= 100 << 10 && both <= one + (32 << 10), "{one} and {both} bytes");
}
