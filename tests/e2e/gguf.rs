//! GGUF files as weights and as programs. `python/tests/test_gguf.py` compares their values with the `gguf` package's.

mod writer;

use crate::support::Folder;
use writer::{BLOCKS, F16, File};

/// Its two layers differ in their types, and its heads of 24 are shorter than the cache's.
fn tiny_model() -> File {
    let sizes = [("block_count", 2), ("embedding_length", 96), ("feed_forward_length", 256)];
    let heads = [("attention.head_count", 4), ("attention.head_count_kv", 2)];
    let file =
        File::default().text("general.architecture", "llama").float("llama.attention.layer_norm_rms_epsilon", 1e-5);
    let file = sizes.into_iter().chain(heads).fold(file, |file, (key, size)| file.count(&format!("llama.{key}"), size));
    let mut file = file.random("token_embd.weight", BLOCKS[4], [50, 96], 0.003).ones("output_norm.weight", 96);
    for (layer, (format, most)) in [(BLOCKS[0], 0.03), (F16, 0.2)].into_iter().enumerate() {
        let name = |part: &str| format!("blk.{layer}.{part}.weight");
        for (part, rows) in
            [("attn_q", 96), ("attn_k", 48), ("attn_v", 48), ("attn_output", 96), ("ffn_gate", 256), ("ffn_up", 256)]
        {
            file = file.random(&name(part), format, [rows, 96], most);
        }
        file = file.random(&name("ffn_down"), BLOCKS[7], [96, 256], 0.0004);
        file = file.ones(&name("attn_norm"), 96).ones(&name("ffn_norm"), 96);
    }
    file
}

fn saved(file: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("m.gguf", file);
    folder
}

#[test]
fn a_sampled_continuation_is_the_same_everywhere() {
    let (folder, program) = (saved(tiny_model().bytes()), ["m.gguf", "--entry=generate"]);
    folder.write("prompt.mind", "[1, 7, 3, 49, 0, 22, 8, 8, 5, 31, 2, 4, 6] as i64");
    folder.mindc(&["run", "prompt.mind", "--backend=interp", "--output=prompt.npy"]).succeeds();
    let inputs = ["--input=tokens=prompt.npy", "--input=count=12", "--input=temperature=0.9", "--input=top_p=0.95"];
    folder.same_everywhere(&program, &[&inputs[..], &["--input=seed=1"]].concat());
    let written = |seed| folder.mindc(&[&["run", "--backend=native", seed], &program[..], &inputs].concat()).succeeds();
    assert_ne!(written("--input=seed=1"), written("--input=seed=2"));
}

#[test]
fn products_with_each_type_of_block_are_the_same_everywhere() {
    let file = BLOCKS.iter().fold(File::default(), |file, &format| file.random(format.0, format, [37, 512], 0.01));
    let (folder, mut parts, mut params) = (Folder::new(), String::new(), String::new());
    let mut program = vec!["case.mind".to_owned(), "--entry=f".into()];
    for member in &file.members {
        let (name, header) =
            (&member.name, format!("{{'descr':'|u1','fortran_order':False,'shape':(37,{}),}}", member.data.len() / 37));
        folder.write(
            &format!("{name}.npy"),
            [b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n").as_bytes(), &member.data].concat(),
        );
        program.push(format!("--bind=w{name}={name}.npy"));
        params += &format!(", w{name}: Tensor<u8, [_, _]>");
        parts += &format!("quantized_matmul(x, w{name}, {name:?}), dequantize(w{name}, {name:?}, arange(n)),");
    }
    // Rows of zeros, of tiny numbers and of a NaN have no normal scale.
    let x = "let x = randn([n, 512], n); x[1] *= 0.0; x[2] *= 1e-38; x[3, 40] = sqrt(-x[3, 0] * x[3, 0]);";
    folder.write("case.mind", format!("pub fn f(n: i64{params}) -> Tensor {{ {x} concat([{parts}], axis=1) }}"));
    folder.same_everywhere(&Vec::from_iter(program.iter().map(String::as_str)), &["--input=n=15"]);
}

#[test]
fn bound_blocks_stay_small_and_change_no_bit() {
    for format in [BLOCKS[0], BLOCKS[4], BLOCKS[8]] {
        let file = File::default().random("w", format, [272, 512], 0.01).bytes();
        let folder = saved(&file);
        let source = "pub fn f(n: i64, w: Tensor<f32, [272, 512]>) -> Tensor {
            concat([randn([n, 512], n) @ transpose(w), randn([n, 272], n) @ w, w[arange(n)]], axis=1) }";
        folder.write("case.mind", source);
        for n in ["--input=n=1", "--input=n=9"] {
            let result = |flags: &[&str]| {
                folder.mindc(&[&["run", "case.mind", "--entry=f", n, "--output=out"], flags].concat()).succeeds();
                folder.read("out/out0.npy")
            };
            assert!(result(&["--input=w=m.gguf", "--backend=interp"]) == result(&["--bind=w=m.gguf"]), "{}", format.0);
        }
        folder.mindc(&["case.mind", "--entry=f", "--bind=w=m.gguf", "--emit=mic3", "-o", "f.mic3"]).succeeds();
        assert!(folder.read("f.mic3").len() < file.len() * 11 / 10);
    }
}

#[test]
fn a_cut_or_inconsistent_file_is_refused_by_name() {
    let refused = |file: &[u8], parts: &[&str]| {
        saved(file).mindc(&["m.gguf", "--emit=ir"]).fails_with(&[&["m.gguf"], parts].concat())
    };
    let changed = |change: &dyn Fn(&mut File)| {
        let mut file = tiny_model();
        change(&mut file);
        file.bytes()
    };
    let whole = tiny_model().bytes();
    refused(&whole[..whole.len() - 1], &["`blk.1.ffn_norm.weight`", "cut short"]);
    refused(&whole[..90], &["setting", "cut short"]);
    refused(&changed(&|file| _ = file.members.remove(3)), &["lacks the tensor `blk.0.attn_k.weight`"]);
    refused(&changed(&|file| file.members[2].number = 20), &["`blk.0.attn_q.weight`", "IQ4_NL"]);
    refused(&changed(&|file| file.members[2].number = 12), &["`blk.0.attn_q.weight`", "not whole Q4_K blocks"]);
    refused(&changed(&|file| file.members.push(file.members[1].clone())), &["`output_norm.weight`", "twice"]);
    refused(&tiny_model().ones("blk.0.extra", 4).bytes(), &["`blk.0.extra` is not supported"]);
    refused(&tiny_model().count("llama.feed_forward_length", 128).bytes(), &["`blk.0.ffn_gate.weight`", "[128, 96]"]);
    refused(&tiny_model().count("llama.expert_count", 8).bytes(), &["`llama.expert_count` is 8"]);
    refused(&tiny_model().text("llama.rope.scaling.type", "yarn").bytes(), &["`llama.rope.scaling.type` is `yarn`"]);
    refused(&tiny_model().text("general.architecture", "mamba").bytes(), &["architecture `mamba`"]);
}

#[test]
fn a_quantized_model_is_still_a_program() {
    let folder = saved(tiny_model().bytes());
    let report = folder.mindc(&["quantize", "m.gguf", "--bits=8", "--keep=*.attn_v.*", "-o", "small.gguf"]).succeeds();
    let row = |name: &str| report.lines().find(|line| line.starts_with(name)).unwrap().to_owned();
    assert!(row("blk.1.attn_q").contains("Q8_0") && row("blk.1.attn_v").contains("kept"), "{report}");
    folder.write(
        "use.mind",
        "import \"m.gguf\" as large; import \"small.gguf\" as small;
        fn main() {
            let (a, b) = (large.logits([1, 2, 3]), small.logits([1, 2, 3]));
            print(any(a != b), sum(pow(a - b, 2.0)) < 0.01 * sum(a * a));
        }",
    );
    assert_eq!(folder.mindc(&["run", "use.mind", "--backend=interp"]).succeeds(), "true true\n");
}
