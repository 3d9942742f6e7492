//! The types of 16 bits and the less usual integers, on their way into programs and out of them.

use crate::executables::{bytes, npy};
use crate::support::{BACKENDS, Folder, repository, run};
use half::{bf16, f16};

fn data_of(file: &[u8]) -> &[u8] {
    &file[10 + usize::from(u16::from_le_bytes([file[8], file[9]]))..]
}

#[test]
fn conversions_agree_with_the_half_crate_on_every_back_end() {
    let folder =
        Folder::with_program("fn main(h: Tensor<f16, [m]>, x: Tensor<f32, [n]>) { (h as f32, x as f16, x as bf16) }");
    let halves = Vec::from_iter((0..=u16::MAX).step_by(7).map(f16::from_bits));
    // On both sides of the ties of either type, at every exponent.
    let lows = [0, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff];
    let highs = (0..=0xffff).filter(|high| matches!(high & 0x7f, 0 | 1 | 0x40 | 0x7f));
    let singles = Vec::from_iter(highs.flat_map(|high: u32| lows.map(|low| f32::from_bits(high << 16 | low))));
    folder.write("h.npy", npy("<f2", "False", &format!("({},)", halves.len()), &bytes(&halves, |h| h.to_le_bytes())));
    folder.write("x.npy", npy("<f4", "False", &format!("({},)", singles.len()), &bytes(&singles, |x| x.to_le_bytes())));
    let plain = |x: f32| if x.is_nan() { f32::from_bits(0x7fc0_0000) } else { x };
    let expected = [
        bytes(halves.iter().map(|h| plain(h.to_f32())), f32::to_le_bytes),
        bytes(singles.iter().map(|&x| f16::from_f32(plain(x))), f16::to_le_bytes),
        bytes(singles.iter().map(|&x| bf16::from_f32(plain(x)).to_f32()), f32::to_le_bytes),
    ];
    for backend in BACKENDS {
        let args =
            ["run", "case.mind", "--backend", backend, "--input=h=h.npy", "--input=x=x.npy", "--output", backend];
        folder.mindc(&args).succeeds();
        for (position, expected) in expected.iter().enumerate() {
            assert!(data_of(&folder.read(&format!("{backend}/out{position}.npy"))) == expected, "{backend} {position}");
        }
    }
}

#[test]
fn an_executable_reads_prints_and_writes_as_mindc_does() {
    let folder = Folder::with_program(
        "struct All { a: f16, b: bf16, c: i8, d: i16, e: u16, f: u32, g: u64, many: Tensor<bf16, [1500]> }
        fn main(a: f16, b: bf16, c: i8, d: i16, e: u16, f: u32, g: u64) -> All {
            print(a, b, c, d, e, f, g)
            All { a, b, c, d, e, f, g, many: arange(1500) as bf16 }
        }
        pub fn again(all: All) -> All { all }",
    );
    let values = ["a=0.1", "b=-3e38", "c=-128", "d=-32768", "e=65535", "f=4294967295", "g=18446744073709551613"];
    let inputs = values.map(|value| ["--input", value]).concat();
    folder.mindc(&["case.mind", "--entry=main", "--target=x86_64", "-o", "case"]).succeeds();
    folder.mindc(&["case.mind", "--entry=again", "--target=x86_64", "-o", "again"]).succeeds();
    let built = |name: &str, args: &[&str]| run(&mut folder.command(folder.path(name), args));
    for (own, theirs) in [("own.safetensors", "theirs.safetensors"), ("own", "theirs")] {
        let printed = folder.mindc(&[&["run", "case.mind", "--backend=interp", "--output", own], &inputs[..]].concat());
        assert_eq!(printed.succeeds(), "0.1 -3e38 -128 -32768 65535 4294967295 18446744073709551613\n");
        assert_eq!(built("case", &[&["--output", theirs], &inputs[..]].concat()).succeeds(), printed.stdout());
    }
    built("again", &["--input", "all=own.safetensors", "--output", "again.safetensors"]).succeeds();
    for file in ["theirs.safetensors", "again.safetensors"] {
        assert!(folder.read("own.safetensors") == folder.read(file), "{file}");
    }
    for position in 0..8 {
        let [own, theirs] = ["own", "theirs"].map(|name| folder.read(&format!("{name}/out{position}.npy")));
        assert!(own == theirs, "{position}");
    }
    for (value, dtype) in [("a=65520", "f16"), ("c=128", "i8"), ("g=-1", "u64"), ("g=18446744073709551616", "u64")] {
        let others = values.iter().filter(|other| other[..2] != value[..2]);
        let inputs = Vec::from_iter(others.chain([&value]).flat_map(|&value| ["--input", value]));
        built("case", &inputs).fails_with(&[&format!("does not fit in {dtype}")]);
        folder.mindc(&[&["run", "case.mind"], &inputs[..]].concat()).fails_with(&[&format!("does not fit in {dtype}")]);
    }
}

#[test]
fn a_bound_weight_stays_small_and_changes_no_bit() {
    let folder = Folder::with_program(
        "fn main(w: Tensor<f32, [m, 256]>, x: Tensor<f32, [2, 256]>) { (x @ w.T, w[3], sum(w)) }
        pub fn make() { (randn([512, 256], 1, dtype=f16), randn([2, 256], 2)) }",
    );
    folder.mindc(&["run", "case.mind", "--entry=make", "--backend=native", "--output", "made"]).succeeds();
    let results = |backend: &str, how: &str| {
        let args = ["run", "case.mind", "--backend", backend, how, "w=made/out0.npy", "--input", "x=made/out1.npy"];
        folder.mindc(&args).succeeds()
    };
    let expected = results("native", "--input");
    BACKENDS.iter().for_each(|backend| assert!(results(backend, "--bind") == expected, "{backend}"));
    for flags in [["--emit=mic3", "--opt-ir"], ["--target=x86_64", "--opt-ir"]] {
        let args = ["case.mind", "--entry=main", "--bind", "w=made/out0.npy", "-o", "out"];
        folder.mindc(&[&args[..], &flags].concat()).succeeds();
        assert!((256 << 10..400 << 10).contains(&folder.read("out").len()), "{flags:?}");
    }
}

/// If this fails, mend the compiler and leave the files as they are.
#[test]
fn a_frozen_sample_has_every_type() {
    let folder = Folder::new();
    let [text, mic1, mic3] = ["ir", "mic", "mic3"].map(|kind| repository(&format!("tests/frozen/types.{kind}")));
    for sample in [&text, &mic1, &mic3].map(|path| path.to_str().unwrap()) {
        for (kind, expected) in [("--emit=ir", &text), ("--emit=mic1", &mic1), ("--emit=mic3", &mic3)] {
            folder.mindc(&[sample, kind, "-o", "out"]).succeeds();
            assert!(folder.read("out") == std::fs::read(expected).unwrap(), "{sample} {kind}");
        }
        assert_eq!(
            folder.mindc(&["run", sample, "--backend=interp", "--input", "x=3"]).succeeds(),
            "[0.2998, 2e-7] [-2.99e38, 4.5] [-128, 125] [-32768, -3] [65533, 3] [4294967293, 3] [18446744073709551613, 3]\n"
        );
    }
}
