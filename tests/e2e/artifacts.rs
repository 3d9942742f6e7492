//! Artifacts, their evidence, and `mindc verify` and `mindc inspect`.

mod keys;
mod machine_code;

use crate::support::{Folder, repository, run};
use serde_json::Value;

const PROGRAM: &str = "fn main() -> f32 { let x = [1.0, 2.0]; print(\"hello\"); sum(x * x) }";

/// The public key of the seed of 32 zero bytes.
const PUBLIC_KEY: &str = "3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29";

/// That seed as PKCS#8.
fn private_key() -> Vec<u8> {
    hex::decode(format!("302e020100300506032b657004220420{}", "00".repeat(32))).unwrap()
}

fn json(folder: &Folder, args: &[&str]) -> Value {
    serde_json::from_str(&folder.mindc(&[args, &["--json"]].concat()).succeeds()).unwrap()
}

fn hash_of(folder: &Folder, file: &str) -> String {
    json(folder, &["verify", file])["trace_hash"].as_str().unwrap().to_string()
}

fn hash(source: &str) -> String {
    let folder = Folder::with_program(source);
    folder.mindc(&["case.mind", "--emit=mic3", "-o", "case.mic3"]).succeeds();
    hash_of(&folder, "case.mic3")
}

fn frozen(name: &str) -> String {
    repository("tests/frozen").join(name).to_str().unwrap().to_string()
}

fn position(bytes: &[u8], part: &[u8]) -> usize {
    bytes.windows(part.len()).position(|window| window == part).unwrap()
}

/// These files are released. If this fails, mend the compiler and leave them as they are.
#[test]
fn frozen_samples_keep_their_bytes_and_their_meaning() {
    let folder = Folder::new();
    let expected = |name| std::fs::read(frozen(name)).unwrap();
    for sample in ["handwritten.ir", "sample.ir", "sample.mic", "sample.mic3", "sample.signed.mic3"] {
        for (kind, name) in [("--emit=mic1", "sample.mic"), ("--emit=mic3", "sample.mic3")] {
            folder.mindc(&[&frozen(sample), kind, "-o", "out"]).succeeds();
            assert!(folder.read("out") == expected(name), "{sample} {kind}");
        }
        assert_eq!(
            folder.mindc(&["run", &frozen(sample), "--backend=interp"]).succeeds(),
            "\"45\"\thalves 6 times\n6\n"
        );
    }
    assert_eq!(folder.mindc(&[&frozen("sample.mic3"), "--emit=ir"]).succeeds().as_bytes(), expected("sample.ir"));
    let hash = hash_of(&folder, &frozen("handwritten.ir"));
    folder
        .mindc(&["verify", &frozen("sample.signed.mic3"), "--expect", &hash, "--signer-pubkey", PUBLIC_KEY])
        .succeeds();
}

#[test]
fn the_hash_follows_meaning_and_not_spelling() {
    let program = |body: &str| hash(&format!("pub fn f(a: f32, b: f32, c: f32, d: f32) -> f32 {{ {body} }}"));
    let plain = program("a * b + c * d");
    assert_eq!(program("d * c + a * b // swapped\n"), plain);
    assert_eq!(program("let _dead = exp(a); let second = c * d; let first = b * a; first + second"), plain);
    for other in ["a * c + b * d", "a * b - c * d", "a * b + c * d + 0.0", "print(a); a * b + c * d"] {
        assert_ne!(program(other), plain, "{other}");
    }
    assert_ne!(hash("pub fn f(a: i64, b: i64) -> i64 { a / b }"), hash("pub fn f(a: i32, b: i32) -> i32 { a / b }"));
}

#[test]
fn loop_variables_and_helpers_may_be_renamed_reordered_or_dead() {
    let first = "fn step(x: i64) -> i64 { x * 3 }
        pub fn f(n: i64) -> i64 { let mut a = 0; let mut b = 0; for i in 0..n { a = a + i; b = step(b) + i; } a - b }";
    let second = "pub fn f(n: i64) -> i64 {
            let mut q = 0; let mut dead = 1; let mut p = 0;
            for k in 0..n { q = k + triple(q); dead = dead * p; p = k + p; }
            p - q
        }
        fn unused() {}
        fn triple(y: i64) -> i64 { 3 * y }";
    assert_eq!(hash(first), hash(second));
}

/// Each program has its dead code between `«` and `»`.
#[test]
fn the_captures_and_sizes_of_harmless_dead_code_leave_the_hash_alone() {
    let helpers = "fn twice(x: Tensor) -> Tensor { x + x }";
    for body in [
        "«let _a = x[:]; let _b = x[0:n];» x",
        "«let _a = twice(y);» twice(x)",
        "«let mut z = y; z[:] = 0.0; for i in 0..j { z += 1.0; }» x[j:k]",
        "«let mut all = [(x, 1), (y, 2)]; all[0] = all[1];» x",
        "«if k > 0 { let w = zeros([2]); let _a = zeros([w.shape[0] + 3]); }» x",
        "let (a, b, c) = (k % j, j % k, x[0] as i64); «let _d = c + b;» x[:a + b + c]",
        "«let _a = len(x) + y.shape[0];» x",
        "let test = |i: i64| { «let _e = exp(x);» i > 0 }; x * ((j > 0 && test(k)) as f32)",
        "let (mut a, mut b) = (x, x); for i in 0..k { b = a; } «let _g = backward(sum(b), a);» b",
        "let (v, w) = (sin(x), cos(y)); let loss = sum(v * w) + sum(exp(v) + w) + sum(v / (w + x)) + sum(v * v);
         «let _g = backward(loss, w);» backward(loss, x)",
        "let a = x + randn([n]); «let _b = randn([n]); let _c = rand([n], 3);» a",
        "let (a, b, c) = (exp(y), sin(x), cos(x)); «let d = zeros([3, n]);»
         fn go(i: i64) -> f32 { «let _d = (d, c, a, j);» if i == 0 { b[n - 1] } else { go(i - 1) + sum(c[:k]) } }
         x * go(k)",
    ] {
        let program = |body: &str| {
            let params = "x: Tensor<f32, [n]>, y: Tensor<f32, [n]>, j: i64, k: i64";
            hash(&format!("{helpers} pub fn f({params}) -> Tensor {{ {body} }}"))
        };
        let live: String = body.split(['«', '»']).step_by(2).collect();
        assert_eq!(program(&body.replace(['«', '»'], "")), program(&live), "{body}");
    }
}

#[test]
fn live_code_keeps_its_checks() {
    for result in [
        "sum(x[1:k])",
        "sum([(x, 1)][k].0)",
        "let y: Tensor<f32, [m + 4]> = x; sum(y)",
        "show(x)",
        "len(x[1:k]) as f32",
        "sum(ones([x[1:k].shape[0] + 1]))",
        "let y: Tensor<f32, [m]> = x[1:k]; m as f32",
    ] {
        let folder = Folder::with_program(&format!(
            "pub fn f(x: Tensor<f32, [n]>, k: i64) -> f32 {{
                 let show = |y: Tensor<f32, [m + 4]>| {{ print(\"reached\"); 0.0 }};
                 {result}
             }}"
        ));
        let run = ["run", "case.mind", "--entry=f", "--backend=interp", "--input=x=[1,2,3]", "--input=k=-1"];
        folder.mindc(&run).fails_with(&["E6001"]);
    }
}

#[test]
fn verify_reports_evidence_and_refuses_tampering() {
    let folder = Folder::with_program(PROGRAM);
    folder.write("key", private_key());
    folder.mindc(&["case.mind", "--emit=mic3", "-o", "plain.mic3"]).succeeds();
    let flags = ["--parent", "plain.mic3", "--attribute", "org.example.run=a=b", "--signing-key", "key"];
    folder.mindc(&[&["case.mind", "--emit=evidence", "-o", "signed.mic3"], &flags[..]].concat()).succeeds();

    assert!(folder.mindc(&["verify", "plain.mic3"]).succeeds().contains("unattested"));
    let hash = hash_of(&folder, "plain.mic3");
    let strict = ["--require-strict-fp", "--require-deterministic", "--expect", &hash, "--signer-pubkey", PUBLIC_KEY];
    let report = json(&folder, &[&["verify", "signed.mic3"], &strict[..]].concat());
    assert_eq!([&report["status"], &report["parent"], &report["signer"]], ["attested", &hash, PUBLIC_KEY]);
    assert_eq!(report["evidence"]["org.example.run"], "a=b");

    folder.mindc(&["verify", "signed.mic3", "--expect", PUBLIC_KEY]).fails_with(&["not the expected"]);
    folder.mindc(&["verify", "signed.mic3", "--signer-pubkey", &hash]).fails_with(&["signed by another key"]);
    folder.mindc(&["verify", "plain.mic3", "--signer-pubkey", PUBLIC_KEY]).fails_with(&["no signature"]);
    folder.mindc(&["case.mind", "--emit=evidence", "-o", "x", "--signing-key", "case.mind"]).fails_with(&["Ed25519"]);

    let signed = folder.read("signed.mic3");
    for (part, message) in [(&b"hello"[..], "the body has been changed"), (b"a=b", "signature does not match")] {
        let mut edited = signed.clone();
        edited[position(&signed, part)] ^= 2;
        folder.write("edited.mic3", edited);
        folder.mindc(&["verify", "edited.mic3"]).fails_with(&[message]);
        folder.mindc(&["run", "edited.mic3", "--backend=interp"]).fails_with(&[message]);
    }
    folder.write("longer.mic3", [&signed[..], b"\0"].concat());
    let longer = folder.mindc(&["verify", "longer.mic3", "--json"]);
    longer.fails_with(&["trailing bytes", &format!("at byte {}", signed.len())]);
    assert!(longer.stdout().contains("\"verified\":false"));
}

#[test]
fn inspect_summarizes_and_compares() {
    let folder = Folder::new();
    let report = json(&folder, &["inspect", &frozen("sample.signed.mic3")]);
    assert_eq!([&report["status"], &report["functions"][1]["name"]], ["attested", "main"]);
    assert_eq!(report["op_counts"]["add"], 3);
    assert!(report["ir"].as_str().unwrap().contains("tensor<2x2x4x4xf32> = <256 bytes, SHA-256 "));

    assert!(
        folder
            .mindc(&["inspect", &frozen("sample.mic"), "--diff", &frozen("sample.mic3")])
            .succeeds()
            .contains("identical")
    );
    folder.write("edited.ir", std::fs::read_to_string(frozen("sample.ir")).unwrap().replace("15.75", "16.0"));
    let differing = folder.mindc(&["inspect", &frozen("sample.mic3"), "--diff", "edited.ir"]);
    differing.fails_with(&["differ"]);
    assert_eq!(differing.stdout().lines().filter(|line| line.starts_with("+  %")).count(), 1);
}

#[test]
fn a_legacy_graph_is_rewritten_and_run() {
    let (folder, graph) = (Folder::new(), "mic@2\nT0 f32 2\na x T0\nln 0\nO 1");
    folder.write("a.mic2", graph);
    folder.mindc(&["inspect", "a.mic2", "--rewrite", "b.micb"]).succeeds();
    folder.mindc(&["inspect", "b.micb", "--rewrite", "c.mic2"]).succeeds();
    assert_eq!(folder.read("c.mic2"), graph.as_bytes());
    let printed = folder.mindc(&["run", "b.micb", "--backend=interp", "--input", "x=[0, 2000]"]).succeeds();
    assert_eq!(printed, "[-1.0, 1.0]\n");
}

/// A folder whose program has 8,000 bytes of weights, and those bytes.
fn with_weights() -> (Folder, Vec<u8>) {
    let weights: Vec<f32> = (0..2000).map(|index| index as f32 + 0.25).collect();
    let folder = Folder::with_program(&format!("pub fn f(i: i64) -> f32 {{ let w = {weights:?}; w[i] }}"));
    (folder, weights.iter().flat_map(|weight| weight.to_le_bytes()).collect())
}

/// Gives the hash of the program in `file`, which must hold the weights exactly once.
fn build_with_weights(folder: &Folder, weights: &[u8], file: &str, flags: &[&str]) -> String {
    folder.mindc(&[&["case.mind", "--entry=f", "-o", file], flags].concat()).succeeds();
    assert_eq!(folder.read(file).windows(weights.len()).filter(|window| *window == weights).count(), 1, "{file}");
    hash_of(folder, file)
}

#[test]
fn a_native_executable_is_rebuilt_from_its_evidence() {
    let (folder, weights) = with_weights();
    let hash = build_with_weights(&folder, &weights, "f.mic3", &["--emit=mic3"]);
    assert_eq!(build_with_weights(&folder, &weights, "f", &["--target=x86_64", "--attribute=a.b=c"]), hash);
    assert!(folder.mindc(&["verify", "f"]).succeeds().contains("not checked against the IR"));
    assert!(folder.mindc(&["verify", "f", "--rebuild"]).succeeds().contains("equal in every byte"));
    if cfg!(target_arch = "x86_64") {
        assert_eq!(run(&mut folder.command(folder.path("f"), &["--input", "i=7"])).succeeds(), "7.25\n");
    }

    // Other code with evidence of its own.
    folder.mindc(&["case.mind", "--target=x86_64", "-g", "-o", "located"]).succeeds();
    folder.mindc(&["verify", "located"]).succeeds();
    folder.mindc(&["verify", "located", "--rebuild"]).fails_with(&["they differ at byte"]);

    let original = folder.read("f");
    let entry_point = 24;
    for (position, message) in
        [(entry_point, "file has been changed"), (position(&original, &weights), "body has been")]
    {
        let mut edited = original.clone();
        edited[position] ^= 1;
        folder.write("edited", edited);
        folder.mindc(&["verify", "edited", "--rebuild"]).fails_with(&[message]);
    }
}

#[cfg(feature = "llvm")]
#[test]
fn every_llvm_binary_carries_its_evidence() {
    let (folder, weights) = with_weights();
    let hash = build_with_weights(&folder, &weights, "f.mic3", &["--emit=mic3"]);
    for (file, kind) in [("f", "exe"), ("f.o", "obj"), ("libf.so", "shared"), ("libf.a", "static")] {
        assert_eq!(build_with_weights(&folder, &weights, file, &["--emit", kind]), hash);
    }
}
