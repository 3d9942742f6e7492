//! Checkpoints and tables as people save them.

use crate::support::{BACKENDS, Folder, MINDC};
use serde_json::{Map, json};
use std::io::{Read, Write};
use std::process::Stdio;

const NET: &str = "
struct Linear { weight: f32 }
struct Block { attn: Attention }
struct Attention { proj: Linear }
struct Net { h: [Block; 2], fc1: Linear }
fn main(net: Net) -> f32 { net.h[0].attn.proj.weight + net.h[1].attn.proj.weight * net.fc1.weight }
";
const NET_KEYS: [(&str, f32); 3] = [("h.0.attn.proj.weight", 1.0), ("h.1.attn.proj.weight", 2.0), ("fc1.weight", 3.0)];

/// Each member is a key, a type, a shape and the bytes.
fn safetensors(members: &[(&str, &str, &[usize], &[u8])]) -> Vec<u8> {
    let (mut header, mut data) = (Map::new(), Vec::new());
    for &(key, dtype, shape, bytes) in members {
        let offsets = [data.len(), data.len() + bytes.len()];
        header.insert(key.into(), json!({ "dtype": dtype, "shape": shape, "data_offsets": offsets }));
        data.extend(bytes);
    }
    let header = serde_json::to_vec(&header).unwrap();
    [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat()
}

fn scalars(members: &[(&str, f32)]) -> Vec<u8> {
    let bytes: Vec<_> = members.iter().map(|(_, value)| value.to_le_bytes()).collect();
    safetensors(
        &members.iter().zip(&bytes).map(|((key, _), bytes)| (*key, "F32", &[][..], &bytes[..])).collect::<Vec<_>>(),
    )
}

fn run(folder: &Folder, flags: &str) -> crate::support::Finished {
    folder.mindc(&[&["run", "case.mind", "--backend=interp"], &flags.split(' ').collect::<Vec<_>>()[..]].concat())
}

fn net_with(extra: &str) -> Folder {
    let folder = Folder::with_program(NET);
    let members = [&NET_KEYS[..], &[(extra, 9.0)]].concat();
    folder.write("net.safetensors", scalars(&members));
    let prefixed: Vec<_> = members.iter().map(|(key, value)| (format!("net.{key}"), *value)).collect();
    folder.write("all.safetensors", scalars(&prefixed.iter().map(|(key, value)| (&**key, *value)).collect::<Vec<_>>()));
    folder
}

#[test]
fn an_unread_key_inside_a_struct_is_an_error_until_it_is_ignored() {
    for key in [
        "h.2.attn.proj.weight",
        "h.1.attn.proj.bias",
        "fc1.weight_scale",
        "fc1.weight.absmax",
        "fc2.weight",
        "h.0.gamma",
        "fc1/weight",
    ] {
        let folder = net_with(key);
        for flags in ["--input=net=net.safetensors", "--bind=net=net.safetensors", "--input=all.safetensors"] {
            run(&folder, flags).fails_with(&[key, "--ignore-keys"]);
            run(&folder, &format!("{flags} --ignore-keys=other.*")).fails_with(&[key]);
            assert_eq!(run(&folder, &format!("{flags} --ignore-keys=a --ignore-keys=*{key}")).succeeds(), "7.0\n");
        }
        let bind = format!("net={}", folder.path("net.safetensors").display());
        let compiler = mindc::Compiler::new().bind(&bind);
        assert!(compiler.compile(NET).unwrap_err().to_string().contains(key));
        assert!(compiler.ignore_keys(key).compile(NET).is_ok());
    }
}

#[test]
fn buffers_and_whole_other_parts_pass() {
    for key in
        ["fc1.num_batches_tracked", "position_ids", "h.0.attn.rotary.inv_freq", "h.0.attn.bias", "pooler.dense.bias"]
    {
        for flags in ["--input=net=net.safetensors", "--input=all.safetensors"] {
            let finished = run(&net_with(key), flags);
            assert_eq!((finished.succeeds(), finished.stderr()), ("7.0\n".into(), String::new()), "{key}");
        }
    }
    let finished = run(&net_with("h.0.attn.norm.weight"), "--input=net=net.safetensors");
    assert_eq!(finished.succeeds(), "7.0\n");
    assert!(finished.stderr().contains("skipped `h.0.attn.norm.weight`"));
}

#[test]
fn a_key_whose_tensor_is_given_elsewhere_is_not_left_over() {
    let folder = net_with("pooler.weight");
    for flag in ["--bind", "--input"] {
        let flags = format!("{flag}=net.h.1.attn.proj.weight=10 --input=net=net.safetensors");
        assert_eq!(run(&folder, &flags).succeeds(), "31.0\n");
    }
    assert_eq!(run(&folder, "--input=net=all.safetensors:net").succeeds(), "7.0\n");
}

#[test]
fn a_tensor_takes_an_only_key_that_names_nothing_else() {
    let folder = Folder::with_program("fn main(weight: f32) -> f32 { weight }");
    for key in ["weight", "fc.weight", "arr_0", "out0"] {
        folder.write("w.safetensors", scalars(&[(key, 2.0)]));
        assert_eq!(run(&folder, "--input=weight=w.safetensors").succeeds(), "2.0\n");
    }
    folder.write("w.safetensors", scalars(&[("bias", 2.0)]));
    run(&folder, "--input=weight=w.safetensors").fails_with(&["`bias`", "weight=w.safetensors:bias"]);
    assert_eq!(run(&folder, "--input=weight=w.safetensors:bias").succeeds(), "2.0\n");
    folder
        .write("w.safetensors", safetensors(&[("weight", "I8", &[], &[3]), ("weight_scale", "F16", &[], &[0, 0x38])]));
    for flags in ["--input=w.safetensors", "--input=weight=w.safetensors"] {
        run(&folder, flags).fails_with(&["`weight_scale`"]);
    }
}

#[test]
fn keys_may_have_slashes_keywords_and_punctuation() {
    let folder = Folder::with_program(
        "struct Inner { in_: f32, self_attn: f32 }\nstruct Net { fn_: [Inner; 1] }
         fn main(net: Net) -> f32 { net.fn_[0].in_ - net.fn_[0].self_attn }",
    );
    folder.write("a.safetensors", scalars(&[("fn.0.in", 5.0), ("fn.0.self-attn", 2.0)]));
    folder.write("b.safetensors", scalars(&[("net/fn/0/in", 5.0), ("net/fn/0/self_attn", 2.0)]));
    for flags in ["--input=net=a.safetensors", "--input=a.safetensors", "--bind=b.safetensors"] {
        assert_eq!(run(&folder, flags).succeeds(), "3.0\n");
    }
}

#[test]
fn unused_tensors_may_have_any_type_and_8_bit_floats_are_read() {
    let folder = Folder::with_program("fn main(x: Tensor<f32, [n]>) -> Tensor<f32, [n]> { x }");
    let members: [(&str, &str, &[usize], &[u8]); 4] = [
        ("complex", "C64", &[1], &[0; 8]),
        ("small", "F8_E4M3FNUZ", &[1], &[0]),
        ("x", "F8_E4M3", &[5], &[0x38, 0xc4, 0x7e, 0x01, 0x7f]),
        ("y", "F8_E5M2", &[3], &[0x3c, 0xfb, 0x7c]),
    ];
    folder.write("w.safetensors", safetensors(&members));
    assert_eq!(run(&folder, "--input=w.safetensors").succeeds(), "[1.0, -3.0, 448.0, 0.001953125, nan]\n");
    assert_eq!(run(&folder, "--input=x=w.safetensors:y").succeeds(), "[1.0, -57344.0, inf]\n");
    run(&folder, "--input=x=w.safetensors:complex").fails_with(&["`complex`", "C64"]);
}

#[test]
fn a_sharded_checkpoint_is_read_through_its_index() {
    let folder = Folder::with_program(NET);
    std::fs::create_dir(folder.path("m")).unwrap();
    let index = |last: &str| {
        let map = json!({ NET_KEYS[0].0: "1.safetensors", NET_KEYS[1].0: "1.safetensors", NET_KEYS[2].0: last });
        folder.write("m/model.safetensors.index.json", json!({ "metadata": {}, "weight_map": map }).to_string());
    };
    let flag = "--input=net=m/model.safetensors.index.json";
    folder.write("m/1.safetensors", scalars(&NET_KEYS[..2]));
    folder.write("m/2.safetensors", scalars(&NET_KEYS[2..]));
    index("2.safetensors");
    assert_eq!(run(&folder, flag).succeeds(), "7.0\n");
    run(&folder, &format!("{flag} --output=m/2.safetensors")).fails_with(&["2.safetensors"]);
    for (last, problem) in [("3.safetensors", "cannot read m/3"), ("1.safetensors", "lacks it"), ("../x", "outside")] {
        index(last);
        run(&folder, flag).fails_with(&[problem]);
    }
}

#[test]
fn a_pytorch_file_gets_the_line_that_converts_it() {
    let folder = Folder::with_program(NET);
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("model/data.pkl", zip::write::SimpleFileOptions::default()).unwrap();
    let old = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.".to_vec();
    for contents in [zip.finish().unwrap().into_inner(), old] {
        folder.write("it's.pt", contents);
        run(&folder, "--input=net=it's.pt").fails_with(&[
            "python -c",
            "torch.load",
            r"'it'\''s.pt' 'it'\''s.safetensors'",
        ]);
    }
}

#[test]
fn the_flags_for_tables_hold_for_one_parameter_or_all() {
    let folder = Folder::with_program("fn main(x: Tensor<f32, [n]>, y: Tensor<f32, [m]>) { (x, y) }");
    folder.write("a.csv", "0\n5\n");
    folder.write("b.csv", "who,\"net, EUR\"\nAnn,1.5\nBo,2\n");
    let both = "--input=x=a.csv --bind=y=a.csv";
    run(&folder, both).fails_with(&["a.csv", "--header y=yes"]);
    assert_eq!(run(&folder, &format!("{both} --header=x=no --header=yes")).succeeds(), "[0.0, 5.0]\n[5.0]\n");
    run(&folder, &format!("{both} --header=z=no")).fails_with(&["no parameter `z`"]);
    let chosen = ["run", "case.mind", "--input=x=b.csv", "--input=y=[1]", "--columns=x=\"net, EUR\""];
    assert_eq!(folder.mindc(&chosen).succeeds(), "[1.5, 2.0]\n[1.0]\n");
    run(&folder, "--input=x=[1] --input=y=[1] --columns=a").fails_with(&["`--columns` chooses from a CSV file"]);
}

/// The program prints more than a pipe holds, so it waits for the test before it reads its tensors.
#[test]
fn a_file_that_changes_during_a_run_changes_nothing() {
    const COUNT: usize = 1 << 19;
    let folder = Folder::with_program(
        "fn main(x: Tensor<f32, [n]>, at: i64) -> f32 { for i in 0..20000 { print(1000000000 + i); } x[at] }",
    );
    let ones = safetensors(&[("x", "F32", &[COUNT], &1f32.to_le_bytes().repeat(COUNT))]);
    for backend in BACKENDS {
        for (file, input, shrinks) in
            [("x.safetensors", "case.mind", false), ("x.safetensors", "case.mind", true), ("x.mic3", "x.mic3", true)]
        {
            folder.write("x.safetensors", &ones);
            folder.mindc(&["case.mind", "--bind=x.safetensors", "--emit=mic3", "-o", "x.mic3"]).succeeds();
            let mut args = vec!["run", input, "--backend", backend, "--input=at=500000"];
            args.extend((file != input).then_some("--input=x.safetensors"));
            let mut child = folder.command(MINDC, &args).stdout(Stdio::piped()).spawn().unwrap();
            let mut stdout = child.stdout.take().unwrap();
            stdout.read_exact(&mut [0]).unwrap();
            let mut writer = std::fs::File::options().write(true).truncate(shrinks).open(folder.path(file)).unwrap();
            writer.write_all(&vec![0; if shrinks { 1 } else { ones.len() }]).unwrap();
            let printed = std::io::read_to_string(stdout).unwrap();
            assert!(child.wait().unwrap().success(), "{backend} {file}");
            assert_eq!(printed.lines().last(), Some("1.0"), "{backend} {file}");
        }
    }
}
