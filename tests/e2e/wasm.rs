//! WebAssembly in Node. The generated programs and the kernels' tests run there too.

use crate::support::{Finished, Folder, WASI, repository, run};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

const LIBRARY: [&str; 3] = ["case.mind", "--target=wasm32", "--emit=shared"];

fn script(folder: &Folder, name: &str) {
    std::fs::copy(repository(&format!("tests/e2e/wasm/{name}")), folder.path(name)).unwrap();
    run(&mut folder.command("node", &[name])).succeeds();
}

fn executed(folder: &Folder, args: &[&str]) -> Finished {
    run(&mut folder.command(WASI[0], &[&WASI[1..], &["case.wasm"], args].concat()))
}

#[test]
fn javascript_calls_a_library() {
    let folder = Folder::with_program(include_str!("wasm/library.mind"));
    folder.mindc(&[&LIBRARY[..], &["-o", "a#net.wasm"]].concat()).succeeds();
    script(&folder, "library.mjs");
    let types = String::from_utf8(folder.read("a#net.d.mts")).unwrap();
    let head = r#""head"(inputs: { "x": Input; "count": Scalar }): [Tensor<BigInt64Array>, Tensor<Uint8Array>];"#;
    assert!(types.contains(head), "{types}");
}

#[test]
fn a_module_has_evidence_and_spares_files_that_are_not_its_own() {
    let folder = Folder::with_program("pub fn f(x: f32) -> f32 { x }");
    folder.mindc(&LIBRARY).succeeds();
    folder.mindc(&LIBRARY).succeeds();
    assert!(folder.mindc(&["verify", "case.wasm"]).succeeds().contains("as it was written"));
    let mut module = folder.read("case.wasm");
    *module.iter_mut().rfind(|byte| **byte == b'x').unwrap() = b'y';
    folder.write("changed.wasm", module);
    folder.mindc(&["verify", "changed.wasm"]).fails_with(&["has been changed"]);
    folder.write("case.mjs", [folder.read("case.mjs"), b"mine();\n".into()].concat());
    folder.mindc(&LIBRARY).fails_with(&["would overwrite case.mjs"]);
    folder.mindc(&["case.mind", "--target=wasm32", "--emit=static"]).fails_with(&["E6002", "no C interface"]);
}

#[test]
fn an_executable_keeps_the_rules_for_files() {
    let folder = Folder::with_program("fn main(x: Tensor<f32, [n]>, i: i64) -> Tensor { x + x[i] }");
    folder.write("x.mind", "[1.0, 2.0]");
    folder.mindc(&["run", "x.mind", "--backend=interp", "--output=x.npy"]).succeeds();
    folder.mindc(&["case.mind", "--target=wasm32"]).succeeds();
    executed(&folder, &["--input=x=x.npy", "--input=i=1", "--output=a/b"]).succeeds();
    let saved = format!("--input=x={}", folder.path("a/b/out0.npy").display());
    assert_eq!(executed(&folder, &[&saved, "--input=i=0"]).succeeds(), "[6.0, 7.0]\n");
    executed(&folder, &["--input=x=x.npy", "--input=i=2"]).fails_with(&["E6001"]);
    executed(&folder, &["--input=x=gone.npy", "--input=i=0"]).fails_with(&["No such file"]);
    executed(&folder, &["--input=x=x.npy", "--input=i=0", "--output=x.npy"]).fails_with(&["is an input"]);
}

/// Few bits make ties, and addends near the product make cancellations.
macro_rules! fused_cases {
    ($float:ty, $bits:ty) => {{
        let mut draws = (0u64..).map(|nth| BuildHasherDefault::<DefaultHasher>::new().hash_one(nth) as $bits);
        let mut draw = || draws.next().unwrap();
        let corners = [
            0.0,
            1.0,
            <$float>::MAX,
            <$float>::MIN_POSITIVE,
            <$float>::from_bits(1),
            <$float>::INFINITY,
            <$float>::NAN,
        ];
        let mut operand = || {
            let (bits, fraction) = (draw(), <$bits>::MAX >> (<$bits>::BITS + 1 - <$float>::MANTISSA_DIGITS));
            let sparse = bits & (!fraction | draw() & draw() & draw());
            let value = match draw() % 8 {
                0 => corners[draw() as usize % corners.len()],
                1 => <$float>::from_bits(bits & fraction),
                2 | 3 => <$float>::from_bits(bits),
                4 => <$float>::from_bits(sparse),
                _ => <$float>::from_bits(sparse & fraction | <$float>::to_bits(1.0)),
            };
            if draw() % 2 == 0 { value } else { -value }
        };
        Vec::from_iter((0..300_000).flat_map(|nth| {
            let (a, b, other) = (operand(), operand(), operand());
            let scale = <$float>::powi(2.0, nth / 4 % 130 - 65);
            let c = [other, -a * b, a * b * scale, other * scale][nth as usize % 4];
            [a, b, c, a.mul_add(b, c)].map(<$float>::to_le_bytes).concat()
        }))
    }};
}

#[test]
fn the_emulated_multiply_add_rounds_once() {
    let folder = Folder::with_program("pub fn f(x: f32) -> f32 { x }");
    folder.mindc(&LIBRARY).succeeds();
    folder.write("f32", fused_cases!(f32, u32));
    folder.write("f64", fused_cases!(f64, u64));
    script(&folder, "fused.mjs");
}

#[test]
fn halves_round_and_widen_as_elsewhere() {
    let source = "pub fn f(n: i64) -> Tensor {
        let x = ((arange(n) % 1024) as f32 + 1024.0) * exp2((arange(n) / 1024 - 40) as f32);
        let step = x - (x * 0.99999994);
        let near = concat([x, x * 1.00048828125, x + 4096.0 * step, x + 4097.0 * step, x + 4095.0 * step, [0.0, sqrt(-x[0])]]);
        sort(concat([near, -near]) as f16) as f32
    }";
    Folder::with_program(source).same_everywhere(&["case.mind", "--entry=f"], &["--input=n=50000"]);
}
