//! Models that are damaged, endless or not supported.

use super::models::{function, saved};
use super::writer::{Message, graph, model, new, nodes, port, with_graphs};

#[track_caller]
fn refused(model: Message, parts: &[&str]) {
    saved(model).mindc(&["m.onnx", "--emit=ir"]).fails_with(parts);
}

fn of(opset: i64, lines: &str) -> Message {
    model(opset, graph(&[port("x", 1, "2")], &nodes(lines), "y"))
}

#[test]
fn one_error_lists_all_that_is_not_supported() {
    let model = of(17, "a = Det x\n b = Det a\n c = Relu b\n y = acme:Warp c");
    refused(model.clone(), &["E1102", "Det: 2 nodes, such as `a`", "acme.Warp: 1 node, `y`"]);
    assert!(saved(model).mindc(&["inspect", "m.onnx"]).succeeds().contains("unsupported:  Det"));
}

#[test]
fn nothing_that_a_node_says_is_passed_over() {
    refused(of(17, "y = Relu x leak=0.5"), &["the attribute `leak` is not supported", "Relu node `y`"]);
    refused(of(17, "y = LeakyRelu x alpha=2"), &["the attribute `alpha`"]);
    refused(of(17, "y = Relu x x"), &["input 1 is not supported"]);
    refused(of(17, "y z = Relu x"), &["output 1 is not supported"]);
    refused(of(17, "y = Cast x to=8"), &["the element type string"]);
    refused(of(6, "y = Relu x"), &["opset 6"]);
    refused(of(999, "y = Relu x"), &["opset 999"]);
}

#[test]
fn a_damaged_file() {
    let whole = of(17, "y = Relu x").0;
    refused(Message(whole[..whole.len() - 3].into()), &["m.onnx is no ONNX model, or is damaged"]);
    refused(new(), &["it has no graph"]);
    let weights = new().with(8, "y").int(2, 1).int(1, 1 << 40).with(9, [0; 4]);
    refused(model(17, graph(&[], &[], "y").with(5, weights)), &["does not fit the shape", "`y`"]);
    refused(of(17, "y = Add x [1.0,2.0,3.0]"), &["E3001", "Add node `y`"]);
}

#[test]
fn cycles_and_deep_nests() {
    refused(of(17, "a = Relu y\n y = Relu a"), &["`y` is used before anything defines it"]);
    refused(of(17, "y = local:F x").with(25, function("F", "b = local:F a")), &["E1101", "none may call itself"]);
    let nest = |inner: Message, _| {
        graph(&[], &with_graphs("y = If true", &[("then_branch", inner), ("else_branch", new())]), "y")
    };
    refused(model(17, (0..200).fold(new(), nest)), &["recursion limit"]);
}
