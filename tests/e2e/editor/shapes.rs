//! Shapes, on hover and as hints.

use super::client::{Client, MAIN};

const PROGRAM: &str = "
struct Net { w: Tensor<f32, [d, 10]> }

/// Scores each row.
///
/// The `net` stays as it is.
pub fn scores(net: Net, x: Tensor<f32, [n, d]>) -> Tensor<f32, [n, 10]> {
    let product = x @ net.w;
    let both = concat([product, product]);
    softplus(both[:n])
}

fn twice(any: Tensor) { let doubled = any + any; doubled }
fn flip<T>(m: Tensor<T, [r, c]>) { let turned = m.T; turned }

fn main() {
    let net = Net { w: zeros([4, 10]) };
    let (out, best) = (scores(net, ones([3, 4])), 7);
    let typed: f64 = 1;
    for row in out { print(twice(row), twice(row[:2]), sum(out, axes=1)); }
    let apply = |v| v * 2;
    let nets = [net; 2];
    print(apply(best), flip(out));
}
";

#[test]
fn hints_give_each_variable_that_has_no_annotation() {
    let wanted = [
        "product: Tensor<f32, [n, 10]>",
        "both: Tensor<f32, [2 * n, 10]>",
        "doubled: Tensor<f32, [?]>",
        "turned: Tensor<T, [c, r]>",
        "out: Tensor<f32, [3, 10]>",
        "best: i64",
        "row: Tensor<f32, [10]>",
        "v: i64",
        "nets: [Net; 2]",
    ];
    assert_eq!(Client::with(PROGRAM).hints(), wanted);
}

#[test]
fn hints_reach_into_enums() {
    let program = "enum Step { Stay, Move(Tensor<f32, [2]>) }
        pub fn f(c: bool) {
            let (step, some) = (Step::Move(ones([2])), if c { Some(zeros([3])) } else { None });
            let (fine, word) = (Ok(c), if c { \"a\" } else { \"b\" });
            match step { Step::Move(by) => print(by), Step::Stay => {} }
        }";
    let wanted = [
        "step: Step",
        "some: Option<Tensor<f32, [3]>>",
        "fine: Result<bool, _>",
        "word: string",
        "by: Tensor<f32, [2]>",
    ];
    assert_eq!(Client::with(program).hints(), wanted);
}

#[test]
fn hover_gives_the_shape_of_a_value() {
    let mut client = Client::with(PROGRAM);
    for (around, wanted) in [
        ("let §product", "product: Tensor<f32, [n, 10]>"),
        ("product§])", "product: Tensor<f32, [n, 10]>"),
        ("x §@ net", "Tensor<f32, [n, 10]>"),
        ("both[:n§])", "n: i64\nA dimension."),
        ("both[§:n]", ""),
        ("net.§w;", "w: Tensor<f32, [net.d, 10]>"),
        ("scores(§net, ones", "net: Net {\n    w: Tensor<f32, [4, 10]>,\n}"),
        ("§any + any", "any: Tensor<f32, [10]>\nany: Tensor<f32, [2]>"),
        ("let §typed", "typed: f64"),
        ("§let typed", ""),
        ("Sco§res each", ""),
    ] {
        assert_eq!(client.hover(around), wanted, "{around}");
    }
}

#[test]
fn hover_gives_the_doc_of_a_function() {
    let mut client = Client::with(PROGRAM);
    let scores = "fn scores(net: Net, x: Tensor<f32, [n, d]>) -> Tensor<f32, [n, 10]>\nScores each row.\nThe `net` stays as it is.";
    assert_eq!(client.hover("fn §scores"), scores);
    assert_eq!(client.hover("(§scores("), format!("{scores}\nHere it gives\nTensor<f32, [3, 10]>"));
    assert!(client.hover("§sum(out").starts_with("fn sum(x, axes=[], keepdims=false)\nThe sum over"));
    assert!(client.hover("§softplus").starts_with("fn softplus(x: Tensor)"));
    assert!(client.hover("§softplus").contains("`log(1 + exp(x))`"));
}

#[test]
fn a_polymorphic_mim_function_has_a_type_and_gives_shapes() {
    let mut client = Client::new();
    client.folder.write("own.mim", "lam extern second {T: *} (a b: T): T = b;");
    client.write(MAIN, "import \"own.mim\";\nlet kept = second(ones([2]), zeros([2]));");
    assert_eq!(client.hints(), ["kept: Tensor<f32, [2]>"]);
    let hover = client.hover("§second");
    assert!(hover.starts_with("fn second(a, b)\nIts type in Mim is `"), "{hover}");
    assert!(client.definition("§second").starts_with("own.mim: lam extern §second"));
    client.write(MAIN, "import \"own.mim\";\nlet kept = second(ones([2]), true);");
    assert_eq!(client.errors().len(), 1);
}
