//! Quantized models, and `mindc quantize` on a model.

use super::models::saved;
use super::writer::{Message, graph, model, new, nodes, port};
use crate::support::Folder;

fn stored(name: &str, element: i64, shape: &[i64], raw: impl AsRef<[u8]>) -> Message {
    shape.iter().fold(new().with(8, name).int(2, element).with(9, raw), |tensor, &extent| tensor.int(1, extent))
}

fn waves(count: i64) -> impl Iterator<Item = f32> {
    (0..count).map(|nth| (nth as f32 * nth as f32 * 0.37).sin())
}

fn prints_true(folder: &Folder, imports: &str, body: &str) {
    folder.write("use.mind", format!("{imports}\nfn main() {{ {body} }}"));
    assert_eq!(folder.mindc(&["run", "use.mind", "--backend=interp"]).succeeds(), "true\n");
}

#[test]
fn pairs_around_a_convolution_become_a_product_of_bytes() {
    let layers = nodes(
        "
        q = QuantizeLinear x 0.03125 zero
        image = DequantizeLinear q 0.03125 zero
        filter = DequantizeLinear w 0.015625
        a = Conv image filter pads=[1,1,1,1]
        b = Relu a
        r = QuantizeLinear b 0.25 zero
        y = DequantizeLinear r 0.25 zero",
    );
    let filter = stored("w", 3, &[20, 5, 3, 3], Vec::from_iter(waves(900).map(|x| (x * 127.0) as i8 as u8)));
    let body = graph(&[port("x", 1, "n 5 6 7")], &layers, "y image filter")
        .with(5, filter)
        .with(5, stored("zero", 2, &[], [100]));
    let folder = saved(model(17, body));
    let ir = folder.mindc(&["m.onnx", "--emit=ir", "-o", "-"]).succeeds();
    assert!(
        ir.lines().any(|line| line.contains("conv"))
            && ir.lines().all(|line| !line.contains("conv") || line.contains("i32")),
        "{ir}"
    );
    // With scales that are powers of two, floats are exact too.
    let plain = "let (y, image, filter) = m(randn([2, 5, 6, 7], 1));
        let sums = conv(transpose(image, [0, 2, 3, 1]), transpose(filter, [2, 3, 1, 0]), padding=\"same\");
        print(all(transpose(y, [0, 2, 3, 1]) == minimum(round(relu(sums) * 4.0), 155.0) / 4.0));";
    prints_true(&folder, "import \"m.onnx\";", plain);
    folder.write("case.mind", "import \"m.onnx\";\npub fn f(n: i64) -> Tensor { m(randn([n, 5, 6, 7], n)).0 }");
    folder.same_everywhere(&["case.mind", "--entry=f"], &["--input=n=3"]);
}

#[test]
fn a_model_with_smaller_weights_gives_nearly_the_same() {
    let weights = |name, shape: [i64; 2]| {
        stored(name, 1, &shape, Vec::from_iter(waves(shape[0] * shape[1]).flat_map(f32::to_le_bytes)))
    };
    let layers = nodes("h = MatMul x up\n a = Relu h\n y = Gemm a down transB=1");
    let body = graph(&[port("x", 1, "n 70")], &layers, "y")
        .with(5, weights("up", [70, 128]))
        .with(5, weights("down", [48, 128]));
    let folder = saved(model(17, body));
    for (bits, share, error) in [("16", 0.52, 1e-3), ("bf16", 0.52, 1e-2), ("8", 0.28, 2e-2), ("4", 0.21, 0.2)] {
        folder.mindc(&["quantize", "m.onnx", "--bits", bits, "-o", "small.onnx"]).succeeds();
        assert!((folder.read("small.onnx").len() as f64) < share * folder.read("m.onnx").len() as f64, "{bits}");
        let body = format!(
            "let x = randn([5, 70], 1);
            let distance = sqrt(sum(pow(small(x) - m(x), 2.0)) / sum(pow(m(x), 2.0)));
            print(distance > 0.0 && distance < {error:?});"
        );
        prints_true(&folder, "import \"m.onnx\"; import \"small.onnx\";", &body);
    }
    folder.mindc(&["quantize", "m.onnx", "--bits=8", "-o", "m.onnx"]).fails_with(&["input"]);
    folder
        .mindc(&["quantize", "m.onnx", "--bits=8", "--keep=upp", "-o", "other.onnx"])
        .fails_with(&["matches the name of no tensor"]);
}
