//! Executables read and write `.safetensors` as `mindc run` does.

use super::{for_each_architecture, for_each_executable, shell};
use crate::support::{Folder, MINDC};

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// Each key has one byte: its position, counted from 1.
fn with_keys(keys: &[&str]) -> Vec<u8> {
    let entry = |(at, key)| format!(r#""{key}":{{"dtype":"U8","shape":[],"data_offsets":[{at},{}]}}"#, at + 1);
    let entries = Vec::from_iter(keys.iter().enumerate().map(entry)).join(",");
    safetensors(&format!("{{{entries}}}"), &Vec::from_iter(1..=keys.len() as u8))
}

/// Gives what both print, or `None` if both refuse.
fn agreed(folder: &Folder, arguments: &str) -> Option<String> {
    let [own, run] = ["./case".into(), format!("{MINDC} run --backend=interp case.mind")].map(|start: String| {
        let finished = shell(folder, &format!("{start} {arguments}"));
        assert!(matches!(finished.0.status.code(), Some(0..=2)), "{arguments}: {}", finished.0.status);
        (finished.0.status.success().then(|| finished.stdout()), finished.stderr())
    });
    assert_eq!(own.0, run.0, "{arguments}\n{}{}", own.1, run.1);
    own.0
}

#[test]
fn a_run_resumes_from_its_own_output() {
    let source = "struct State { seen: Tensor<u8, [3]>, w: Tensor<f32, [n, 2]>, größe: i64, done: bool }
        fn main(state: State) -> State { State { w: state.w * 2.0, größe: state.größe + 1, ..state } }
        pub fn start() -> State { State { seen: [1, 2, 3], w: [[1.0, 2.0]], größe: 0, done: true } }";
    for_each_architecture(source, |folder, case| {
        folder.mindc(&["run", "--backend=interp", "case.mind", "--entry=start", "--output=0.safetensors"]).succeeds();
        shell(folder, &format!("{case} --input state=0.safetensors --output 1.safetensors")).succeeds();
        let printed = shell(folder, &format!("{case} --input state=1.safetensors")).succeeds();
        assert_eq!(printed, "[1, 2, 3]\n[[4.0, 8.0]]\n2\ntrue\n");
        let again = ["run", "--backend=interp", "case.mind", "--input=state=0.safetensors", "--output=2.safetensors"];
        folder.mindc(&again).succeeds();
        assert_eq!(folder.read("1.safetensors"), folder.read("2.safetensors"));
        shell(folder, &format!("{case} --input state=1.safetensors --output 1.safetensors")).fails_with(&["an input"]);
    });
}

#[test]
fn keys_are_matched_and_judged_as_by_mindc_run() {
    let source = "struct Layer { w: f32, in_: f32 } struct Net { h: [Layer; 1], fc_1: Layer }
        fn main(net: Net, x: f32) -> Tensor { [net.h[0].w, net.h[0].in_, net.fc_1.w, net.fc_1.in_, x] }";
    let own = ["h.0.w", "h/0/in", "fc-1.w", r"fc_1.\u0069n_"];
    for_each_executable(source, |folder| {
        let all = Some("[1.0, 2.0, 3.0, 4.0, 5.0]\n".to_owned());
        for (extra, is_read) in [
            ("pooler.w", true),
            ("h.0.position_ids", true),
            ("h.0.cross.w", true),
            ("h.0.bias", false),
            ("h.1.w", false),
            ("fc_2.w", false),
            ("h.0.w.absmax", false),
            ("h.0", false),
        ] {
            folder.write("a", with_keys(&[&own[..], &[extra]].concat()));
            assert_eq!(agreed(folder, "--input net=a --input x=5"), all.clone().filter(|_| is_read), "{extra}");
        }
        let named = own.map(|key| format!("net.{key}"));
        for (extra, is_read) in [("x_test", true), ("x_scale", false)] {
            folder.write("b", with_keys(&[&named.each_ref().map(String::as_str)[..], &["x", extra]].concat()));
            for arguments in ["--input b", "--input net=b --input x=b", "--input net=b:net --input x=b:x"] {
                assert_eq!(agreed(folder, arguments), all.clone().filter(|_| is_read), "{extra}");
            }
        }
        folder.write("a", with_keys(&own));
        assert_eq!(
            agreed(folder, "--input net=a --input net.fc_1.w=9 --input x=5").unwrap(),
            "[1.0, 2.0, 9.0, 4.0, 5.0]\n"
        );
        assert_eq!(agreed(folder, "--input net=a --input net=a --input x=5"), None);
        for (key, is_read) in [("arr_0", true), ("model.x", true), ("bias", false)] {
            folder.write("c", with_keys(&[key]));
            assert_eq!(agreed(folder, "--input net=a --input x=c").is_some(), is_read, "{key}");
        }
    });
}

#[test]
fn every_small_float_is_read_and_a_damaged_file_is_refused() {
    for_each_executable("fn main(x: Tensor<f64, [n]>) -> Tensor { x }", |folder| {
        let data = Vec::from_iter(0..=255);
        let file = |dtype, count| {
            let entry = format!(r#"{{"shape": [ {count} ], "dtype": "{dtype}", "data_offsets": [0, 256]}}"#);
            safetensors(&format!(r#"{{"__metadata__": {{"a}}": "\""}}, "x": {entry}}}  "#), &data)
        };
        for (dtype, count) in
            [("F8_E4M3", 256), ("F8_E5M2", 256), ("BF16", 128), ("F16", 128), ("I8", 256), ("U32", 64)]
        {
            folder.write("x", file(dtype, count));
            assert!(agreed(folder, "--input x").is_some(), "{dtype}");
        }
        for (dtype, count) in [("C64", 32), ("U8", 255), ("F64", 1u64 << 61)] {
            folder.write("x", file(dtype, count));
            assert_eq!(agreed(folder, "--input x"), None, "{dtype}");
        }
        let whole = file("U8", 256);
        for at in 0..whole.len() - 255 {
            folder.write("x", &whole[..at]);
            shell(folder, "./case --input x").fails_with(&["x"]);
            folder.write("x", [&whole[..at], b"\"", &whole[at + 1..]].concat());
            assert!(matches!(shell(folder, "./case --input x").0.status.code(), Some(0 | 1)), "byte {at}");
        }
    });
}
