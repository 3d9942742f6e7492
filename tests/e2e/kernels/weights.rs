//! Bound weights, which are stored in panels and widened as they are read.

use crate::support::{BACKENDS, Folder, MINDC, run};

const MAKE: &str = "
pub fn make() -> (Tensor, Tensor, Tensor, Tensor, Tensor, Tensor) {
    let bytes = (rand([150, 9, 16], 4) * 256.0) as u8;
    (randn([290, 150], 1), randn([3, 3, 31, 80], 2), randn([2, 150, 288], 3) as f16, bytes, randn([150, 9], 5) as f16, randn([70, 288], 6))
}";

const PROGRAM: &str = "
pub fn f(
    n: i64,
    w: Tensor<f32, [290, 150]>,
    filter: Tensor<f32, [3, 3, 31, 80]>,
    layers: Tensor<f16, [2, 150, 288]>,
    bytes: Tensor<u8, [150, 9, 16]>,
    scales: Tensor<f16, [150, 9]>,
    table: Tensor<f32, [70, 288]>,
) -> Tensor {
    let x = randn([n, 288], 7);
    let nibbles = (bytes[:, :, None] as i32 >> [[0], [4]]) & 15;
    let unpacked = reshape((nibbles - 8) as f32 * (scales as f32)[:, :, None, None], [150, 288]);
    let mut sum = x @ unpacked.T;
    for layer in 0..minimum(n, 2) {
        sum += x @ (layers[layer] as f32).T;
    }
    let ids = arange(n) * 7 % 70;
    let results = (
        relu(randn([n, 290], 8) @ w + sum),
        conv2d(randn([1, 3, n + 2, 31], 9), filter),
        (table[ids] + unpacked[ids]) @ table.T,
        randn([3, 150], 10) @ unpacked,
    );
    concat([reshape(results.0, [-1]), reshape(results.1, [-1]), reshape(results.2, [-1]), reshape(results.3, [-1])])
}";

const NAMES: [&str; 6] = ["w", "filter", "layers", "bytes", "scales", "table"];

fn prepared() -> (Folder, Vec<String>) {
    let folder = Folder::with_program(PROGRAM);
    folder.write("make.mind", MAKE);
    folder.mindc(&["run", "make.mind", "--backend=interp", "--output", "weights"]).succeeds();
    (folder, NAMES.iter().enumerate().map(|(nth, name)| format!("--bind={name}=weights/out{nth}.npy")).collect())
}

#[test]
fn they_give_the_interpreters_bits_for_any_number_of_rows() {
    let (folder, binds) = prepared();
    let binds = Vec::from_iter(binds.iter().map(String::as_str));
    let result = |program: &std::path::Path, args: &[&str], n: &str, threads: &str| {
        run(folder
            .command(program, &[args, &["--input", n, "--output", "out"]].concat())
            .env("MIND_NUM_THREADS", threads))
        .succeeds();
        folder.read("out/out0.npy")
    };
    let interpreted = [&["run", "case.mind", "--backend=interp"], &binds[..]].concat();
    let expected = ["n=1", "n=2", "n=21"].map(|n| (n, result(MINDC.as_ref(), &interpreted, n, "1")));
    let machines = [["--backend=native", "--target=x86_64"], ["--backend=llvm", "--cpu=native"]];
    for machine in machines.iter().filter(|[backend, _]| BACKENDS.iter().any(|name| backend.ends_with(name))) {
        folder.mindc(&[&["case.mind", "-o", "case"], &machine[..], &binds].concat()).succeeds();
        for ((n, expected), threads) in expected.iter().zip(["1", "2", "3"]) {
            assert!(result(&folder.path("case"), &[], n, threads) == *expected, "{machine:?} differs for {n}");
        }
    }
}

#[test]
fn a_binary_holds_them_once_and_gives_them_back() {
    let (folder, binds) = prepared();
    let binds = Vec::from_iter(binds.iter().map(String::as_str));
    folder.mindc(&[&["case.mind", "-o", "case", "--target=x86_64"], &binds[..]].concat()).succeeds();
    folder.mindc(&[&["case.mind", "--emit=mic3", "-o", "source.mic3"], &binds[..]].concat()).succeeds();
    folder.mindc(&["case", "--emit=mic3", "-o", "restored.mic3"]).succeeds();
    assert!(folder.read("source.mic3") == folder.read("restored.mic3"));
    folder.mindc(&["verify", "--rebuild", "case"]).succeeds();

    let file = folder.read("case");
    let first_weights = &folder.read("weights/out0.npy")[128..][..64];
    assert_eq!(file.windows(64).filter(|window| window == &first_weights).count(), 1);
    let table = file.windows(4).rposition(|window| window == b"MICP").expect("there are panels");
    for position in (table..table + 40).chain([table + 100_000]) {
        let mut damaged = file.clone();
        damaged[position] ^= 1;
        folder.write("damaged", damaged);
        folder.mindc(&["verify", "damaged"]).fails_with(&["damaged"]);
    }
}
