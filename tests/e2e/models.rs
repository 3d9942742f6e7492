//! The programs in examples/models, on small random checkpoints with the published ones' keys.

use crate::support::{Folder, repository, run};

const GPT2_WEIGHTS: &str = r#"
import "gpt2.mind";

fn dense(inputs: i64, outputs: i64, seed: i64) {
    Linear { weight: 0.4 * randn([inputs, outputs], seed), bias: 0.1 * randn([outputs], seed + 1) }
}
fn norm(seed: i64) { LayerNorm { weight: 0.5 + rand([24], seed), bias: 0.1 * randn([24], seed + 1) } }
fn block(seed: i64) {
    Block {
        ln_1: norm(seed),
        attn: Attention { c_attn: dense(24, 72, seed + 2), c_proj: dense(24, 24, seed + 4) },
        ln_2: norm(seed + 6),
        mlp: Mlp { c_fc: dense(24, 40, seed + 8), c_proj: dense(40, 24, seed + 10) },
    }
}
fn main() {
    Transformer {
        wte: Table { weight: randn([50, 24], 1) },
        wpe: Table { weight: 4.0 * randn([12, 24], 2) },
        h: [block(100), block(200), block(300), block(400), block(500), block(600)],
        ln_f: norm(3),
    }
}
"#;

/// The most likely token at each position after the third, from one pass over the whole text.
const GPT2_WITHOUT_CACHE: &str = r#"
import "gpt2.mind";

fn main(transformer: Transformer, text: Tensor<i64, [n]>) -> Tensor<i64, [n - 3]> {
    argmax(logits(transformer, text), axis=1)[2:n - 1]
}
"#;

const RESNET_WEIGHTS: &str = r#"
import "resnet18.mind";

fn conv(outputs: i64, inputs: i64, size: i64, seed: i64) {
    Conv { weight: 0.3 * randn([outputs, inputs, size, size], seed) }
}
fn norm(n: i64, seed: i64) {
    let values = rand([4, n], seed);
    BatchNorm { weight: values[0] + 0.5, bias: values[1], running_mean: values[2], running_var: values[3] + 0.5 }
}
fn block(n: i64, seed: i64) {
    Block { conv1: conv(n, n, 3, seed), bn1: norm(n, seed + 1), conv2: conv(n, n, 3, seed + 2), bn2: norm(n, seed + 3) }
}
fn layer(n: i64, seed: i64) {
    let like = block(n, seed);
    let downsample = (conv(n, n - 1, 1, seed + 4), norm(n, seed + 5));
    let conv1 = conv(n, n - 1, 3, seed + 6);
    (HalvingBlock { conv1, bn1: like.bn1, conv2: like.conv2, bn2: like.bn2, downsample }, block(n, seed + 7))
}
fn main() {
    ResNet {
        conv1: conv(2, 3, 7, 1),
        bn1: norm(2, 2),
        layer1: (block(2, 100), block(2, 150)),
        layer2: layer(3, 200),
        layer3: layer(4, 300),
        layer4: layer(5, 400),
        fc: Linear { weight: randn([7, 5], 3), bias: randn([7], 4) },
    }
}
"#;

/// A folder with the example and `model.safetensors`, which the program `weights` makes and which must have `keys`.
fn with_checkpoint(example: &str, weights: &str, keys: &[&str]) -> Folder {
    let folder = Folder::with_program(weights);
    folder.write(example, std::fs::read(repository("examples/models").join(example)).unwrap());
    folder.mindc(&["run", "case.mind", "--backend=interp", "--output=model.safetensors"]).succeeds();
    let bytes = folder.read("model.safetensors");
    let checkpoint = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    for key in keys {
        assert!(checkpoint.tensor(key).is_ok(), "no `{key}`");
    }
    folder
}

#[test]
fn gpt2_generates_the_same_tokens_with_and_without_its_cache() {
    let keys = ["wte.weight", "h.0.attn.c_attn.weight", "h.5.mlp.c_proj.bias", "ln_f.bias"];
    let folder = with_checkpoint("gpt2.mind", GPT2_WEIGHTS, &keys);
    let bind = "--bind=transformer=model.safetensors";
    folder.mindc(&["gpt2.mind", "--entry=generate", "--backend=native", bind, "-o", "gpt2"]).succeeds();
    folder.write("prompt.mind", "let prompt: Tensor<i64, [3]> = [7, 49, 0]; prompt");
    folder.mindc(&["run", "prompt.mind", "--backend=interp", "--output=prompt.npy"]).succeeds();
    let generate = |count| run(&mut folder.command(folder.path("gpt2"), &["--input=prompt=prompt.npy", count]));

    let cached = generate("--input=count=9").succeeds();
    let tokens: Vec<i64> = serde_json::from_str(&cached).unwrap();
    assert!(tokens.iter().any(|&token| token != tokens[0]), "one repeated token would prove little: {cached}");
    folder.write("whole.mind", GPT2_WITHOUT_CACHE);
    let text = format!("--input=text={:?}", [vec![7, 49, 0], tokens].concat());
    assert_eq!(folder.mindc(&["run", "whole.mind", "--backend=interp", bind, &text]).succeeds(), cached);

    generate("--input=count=10").fails_with(&["E6100", "longer than the model's context"]);
}

#[test]
fn resnet18_with_bound_weights_agrees_with_the_interpreter() {
    let keys = ["conv1.weight", "layer1.1.bn2.running_var", "layer4.0.downsample.1.running_mean", "fc.bias"];
    let folder = with_checkpoint("resnet18.mind", RESNET_WEIGHTS, &keys);
    folder.write("image.mind", "(255.0 * rand([224, 224, 3], 1)) as u8");
    folder.mindc(&["run", "image.mind", "--backend=interp", "--output=image.npy"]).succeeds();
    let image = "--input=image=image.npy";
    folder.mindc(&["resnet18.mind", "--backend=native", "--bind=net=model.safetensors", "-o", "resnet18"]).succeeds();

    let compiled = run(&mut folder.command(folder.path("resnet18"), &[image])).succeeds();
    assert_eq!(serde_json::from_str::<Vec<f64>>(&compiled).unwrap().len(), 7);
    let interpreted = ["run", "resnet18.mind", "--backend=interp", "--input=net=model.safetensors", image];
    assert_eq!(folder.mindc(&interpreted).succeeds(), compiled);
}
