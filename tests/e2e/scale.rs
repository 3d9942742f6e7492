//! Long programs. What keeps their compile time linear is asserted on the code that LLVM is given.
#![cfg(feature = "llvm")]

use crate::support::{Folder, run};

/// The most lines of LLVM IR in a function, for the programs here.
const MAX_LINES: usize = 5000;

fn each(count: usize, separator: &str, text: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(text)).join(separator)
}

/// A program whose `main` starts with the scalar `x` and the vector `y`.
fn with_vector(body: String) -> Folder {
    Folder::with_program(&format!("fn main(x: f32) {{\nlet y = [x, x + 1.0, x + 2.0, x + 3.0]\n{body}\n}}"))
}

fn updates(count: usize) -> String {
    each(count, "\n", |nth| format!("y[{}] = y[{}] * 1.001 + x", nth % 4, (nth + 1) % 4))
}

struct Function {
    name: String,
    is_optimized: bool,
    lines: Vec<String>,
}

fn functions(folder: &Folder, entry: &str) -> Vec<Function> {
    let text = folder.mindc(&["case.mind", "--entry", entry, "--emit=llvm"]).succeeds();
    let function = |paragraph: &str| {
        let (before, rest) = paragraph.split_once("\ndefine ")?;
        let name = rest.split(['@', '(']).nth(1)?.to_owned();
        let is_optimized = !before.lines().last()?.contains("optnone");
        Some(Function { name, is_optimized, lines: rest.lines().map(str::to_owned).collect() })
    };
    text.split("\n}\n").filter_map(function).collect()
}

#[track_caller]
fn agrees_with_the_interpreter(folder: &Folder) {
    let [expected, found] = ["--backend=interp", "--backend=llvm"]
        .map(|backend| folder.mindc(&["run", "case.mind", backend, "--input", "x=3"]).succeeds());
    assert_eq!(found, expected);
}

#[track_caller]
fn short_functions(folder: &Folder) -> Vec<Function> {
    agrees_with_the_interpreter(folder);
    let functions = functions(folder, "main");
    let longest = functions.iter().max_by_key(|function| function.lines.len()).unwrap();
    assert!(longest.lines.len() <= MAX_LINES, "`{}` has {} lines", longest.name, longest.lines.len());
    functions
}

fn named<'a>(functions: &'a [Function], part: &str) -> Vec<&'a Function> {
    functions.iter().filter(|function| function.name.contains(part)).collect()
}

#[test]
fn a_run_of_updates_is_cut_into_pieces_and_counts_no_references() {
    let functions = short_functions(&with_vector(updates(2000) + "\ny"));
    let pieces = named(&functions, "main.0.piece");
    assert!(pieces.len() > 1);
    assert!(pieces.iter().map(|piece| piece.lines.len()).sum::<usize>() < 2000 * 8);
}

#[test]
fn an_update_leaves_a_copy_of_the_old_tensor_alone() {
    let source = "y[0] = 5.0\nlet old = y\ny[1] = 6.0\nlet part = y[0:2]\ny[0] = 7.0\n\
        let kept = y\nfor i in 0..x as i64 { y[2] += 1.0; print(kept[2]) }\ny[3] = 8.0\nprint(old, part, kept, y)";
    let printed = "5.0\n5.0\n5.0\n[5.0, 4.0, 5.0, 6.0] [5.0, 6.0] [7.0, 6.0, 5.0, 6.0] [7.0, 6.0, 8.0, 8.0]\n";
    for backend in ["--backend=native", "--backend=llvm"] {
        assert_eq!(
            with_vector(source.into()).mindc(&["run", "case.mind", backend, "--input", "x=3"]).succeeds(),
            printed
        );
    }
}

#[test]
fn a_long_literal_of_live_values_is_cut_into_pieces() {
    short_functions(&with_vector(format!("[{}]", each(3000, ", ", |nth| format!("x * {nth}.5")))));
}

#[test]
fn branches_under_grad_call_one_copy_of_their_maths() {
    let branches =
        each(300, "\n", |nth| format!("if x > 0.{nth} {{ x = sin(x) * 1.1 }} else {{ x = x * 0.9 + 0.25 }}"));
    let source = format!("fn f(x: f32) -> f32 {{\n{branches}\nx\n}}\nfn main(x: f32) {{ value_and_grad(f)(x) }}");
    assert_eq!(named(&short_functions(&Folder::with_program(&source)), "kernel.maths").len(), 2);
}

#[test]
fn a_long_chain_on_tensors_calls_one_copy_of_its_maths() {
    let chain = each(40, "\n", |nth| format!("z = pow(abs(sin(z)) + 1.0, cos(z)) * {nth}e5"));
    let folder = with_vector(format!("let z = rand([x as i64 * 13], 1)\n{chain}\nz"));
    assert_eq!(named(&short_functions(&folder), "kernel.maths").len(), 3);
}

#[test]
fn prints_and_checks_keep_their_order_across_pieces() {
    let line = |nth| format!("print({nth}, y + x)\nassert x * {nth}.0 < 2000.0, \"line {nth}\"\nx += 0.0");
    let folder = with_vector(each(600, "\n", line));
    short_functions(&folder);
    let failed = folder.mindc(&["run", "case.mind", "--backend=llvm", "--input", "x=4"]);
    failed.fails_with(&["E6100", "line 500"]);
    assert_eq!(failed.stdout(), each(501, "", |nth| format!("{nth} [8.0, 9.0, 10.0, 11.0]\n")));
}

#[test]
fn a_long_loop_body_is_cut_and_the_short_loop_in_it_is_optimised() {
    let (before, after) = (updates(1500), updates(1500));
    let inner = "for j in 0..i * 5 { y[j % 4] = sqrt(y[0] + 1.0) }";
    let body = format!("for i in 0..x as i64 {{\n{before}\n{inner}\n{after}\nif i == 1 {{ break }}\n}}\ny");
    let functions = short_functions(&with_vector(body));
    let pieces = named(&functions, "main.0.piece");
    let has_the_loop = |piece: &Function| piece.lines.iter().any(|line| line.contains("llvm.sqrt"));
    assert_eq!(
        Vec::from_iter(pieces.iter().filter(|piece| has_the_loop(piece)).map(|piece| piece.is_optimized)),
        [true]
    );
    assert!(pieces.iter().any(|piece| !piece.is_optimized));
}

#[test]
fn a_long_function_can_recurse() {
    let body = each(1500, "\n", |_| "x = x * 0.999 + 0.01".into());
    let source = format!(
        "fn f(x: f32, n: i64) -> f32 {{ if n == 0 {{ return x }}\n{body}\nlet r = f(x, n - 1)\n{body}\nr + x }}\n\
         fn main(x: f32) {{ f(x, 40) }}"
    );
    short_functions(&Folder::with_program(&source));
}

#[test]
fn nests_that_differ_only_in_a_constant_share_a_kernel() {
    let parts = each(400, ", ", |nth| format!("row * {nth}.5"));
    let folder = with_vector(format!("let row = rand([500], 1) + x\nsum(concat([{parts}]) * arange(200000) as f32)"));
    agrees_with_the_interpreter(&folder);
    assert!(named(&functions(&folder, "main"), "kernel.").len() < 100);
}

#[test]
fn a_c_function_reads_many_parameters_from_the_stack() {
    const COUNT: usize = 1500;
    const TYPES: [(&str, &str); 5] = [
        ("Tensor<i32, [1]>", "const int32_t *"),
        ("f32", "float"),
        ("u8", "uint8_t"),
        ("f64", "double"),
        ("bool", "bool"),
    ];
    let params = each(COUNT, ", ", |nth| format!("p{nth}: {}", TYPES[nth % 5].0));
    let term = |nth| format!("p{nth}{} as i64 * {nth}", if nth % 5 == 0 { "[0]" } else { "" });
    let folder = Folder::with_program(&format!("pub fn f({params}) -> i64 {{ {} }}", each(COUNT, " + ", term)));
    let functions = functions(&folder, "f");
    assert!(named(&functions, "mind_f")[0].lines[0].matches(" %").count() <= 17);
    assert!(named(&functions, "f.0").iter().all(|function| function.lines.len() <= 2 * MAX_LINES));

    let value = |nth: usize| if nth % 5 == 4 { nth % 2 } else { nth % 251 };
    let argument = |nth| if nth % 5 == 0 { format!("(int32_t[]){{{}}}", value(nth)) } else { value(nth).to_string() };
    let (types, arguments) = (each(COUNT, ", ", |nth| TYPES[nth % 5].1.into()), each(COUNT, ", ", argument));
    let caller = format!(
        "#include <stdbool.h>\n#include <stdint.h>\n#include <stdio.h>\nint32_t mind_f({types}, int64_t *);\n\
         int main(void) {{ int64_t sum; return mind_f({arguments}, &sum) || printf(\"%ld\", sum) < 0; }}"
    );
    folder.write("caller.c", caller);
    folder.mindc(&["case.mind", "--entry=f", "--emit=obj", "-o", "f.o"]).succeeds();
    run(&mut folder.command("cc", &["caller.c", "f.o", "-o", "caller"])).succeeds();
    let expected: usize = (0..COUNT).map(|nth| nth * value(nth)).sum();
    assert_eq!(run(&mut folder.command("./caller", &[])).succeeds(), expected.to_string());
}

#[test]
fn attention_of_a_dynamic_length_needs_few_kernels_and_no_printing_of_floats() {
    let source = "pub fn f(q: Tensor<f32, [t, 64]>, k: Tensor<f32, [t, 64]>) -> Tensor { softmax(q @ k.T) @ k }";
    let functions = functions(&Folder::with_program(source), "f");
    assert_eq!(named(&functions, "kernel.tile_4x").len(), 2);
    assert!(!named(&functions, "kernel.message").is_empty());
    assert!(named(&functions, "rt.write_decimal").is_empty());
}
