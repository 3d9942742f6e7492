//! What the importer computes in another way than the model spells it.

use super::models::saved;
use super::writer::{graph, model, nodes, port};
use crate::support::BACKENDS;

/// `program` imports the model as `m`, and prints `true` and then what each back end must agree on.
#[track_caller]
fn holds(folder: &crate::support::Folder, program: &str) {
    folder.write("use.mind", format!("import \"m.onnx\";\nfn main() {{ {program} }}"));
    let printed =
        Vec::from_iter(BACKENDS.iter().map(|it| folder.mindc(&["run", "use.mind", "--backend", it]).succeeds()));
    assert!(printed[0].starts_with("true\n") && printed.iter().all(|each| *each == printed[0]), "{printed:?}");
}

#[test]
fn winograds_convolution_is_near_the_plain_one() {
    let cases = [
        (
            "n 64 h w",
            "64 64 3 3",
            "pads=[1,1,1,1]",
            "[2, 64, 30, 9]",
            "[0, 2, 3, 1]",
            "[2, 3, 1, 0]",
            "padding=\"same\"",
        ),
        ("n 64 t", "64 64 5", "dilations=[2]", "[2, 64, 1500]", "[0, 2, 1]", "[2, 1, 0]", "dilations=2"),
        ("n 64 t", "96 64 5", "dilations=[3]", "[1, 64, 101]", "[0, 2, 1]", "[2, 1, 0]", "dilations=3"),
    ];
    for (image, filter, attributes, shape, last, taps, arguments) in cases {
        let layer = nodes(&format!("y = Conv x w {attributes}"));
        let folder = saved(model(17, graph(&[port("x", 1, image), port("w", 1, filter)], &layer, "y")));
        assert!(!folder.mindc(&["m.onnx", "--emit=ir", "-o", "-"]).succeeds().contains("conv"));
        let program = format!(
            "let (x, w) = (randn({shape}, 1), randn([{}], 2));
            let (found, wanted) = (transpose(m(x, w), {last}), conv(transpose(x, {last}), transpose(w, {taps}), {arguments}));
            print(max(abs(found - wanted)) < 1e-5 * max(abs(wanted)));
            print(sum(found * wanted));",
            filter.replace(' ', ", ")
        );
        holds(&folder, &program);
    }
}

#[test]
fn gelu_is_known_however_it_is_spelt() {
    let erf = "a = Div x 1.4142135\n b = Erf a\n c = Add b 1.0\n d = Mul x c\n y = Mul d 0.5";
    let tanh = "a = Pow x 3.0\n b = Mul a 0.044715\n c = Add x b\n d = Mul c 0.7978846\n e = Tanh d\n f = Add e 1.0
        g = Mul x 0.5\n y = Mul g f";
    let ir = |layers: &str| {
        saved(model(17, graph(&[port("x", 1, "n")], &nodes(layers), "y")))
            .mindc(&["m.onnx", "--emit=ir", "-o", "-"])
            .succeeds()
    };
    assert!(ir(erf).contains("mind.gelu(") && ir(tanh).contains("mind.gelu_tanh("), "{}", ir(erf));
    assert!(!ir(&erf.replace("1.4142135", "1.414")).contains("gelu"));
}
