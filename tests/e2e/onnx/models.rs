//! Small whole models, through each way of using one.

use super::writer::{Message, graph, model, named, new, nodes, port, tensor, with_graphs};
use crate::support::{BACKENDS, Folder};

pub fn saved(model: Message) -> Folder {
    let folder = Folder::new();
    folder.write("m.onnx", model);
    folder
}

#[track_caller]
fn gives(folder: &Folder, args: &[&str], printed: &str) {
    for backend in BACKENDS {
        assert_eq!(folder.mindc(&[&["run", "m.onnx", "--backend", backend], args].concat()).succeeds(), printed);
    }
}

fn ir(folder: &Folder) -> String {
    folder.mindc(&["m.onnx", "--emit=ir", "-o", "-"]).succeeds()
}

#[test]
fn a_convolutional_net_is_transposed_once() {
    let layers = nodes(
        "
        a = Conv image [[[[1.0]],[[1.0]]],[[[1.0]],[[-1.0]]]]
        b = BatchNormalization a [2.0,2.0] [0.0,1.0] [0.0,0.0] [4.0,4.0] epsilon=0.0
        c = Relu b
        d = Conv c [[[[2.0]]],[[[3.0]]]] group=2
        e = Add d c
        f = MaxPool e kernel_shape=[1,2]
        g = GlobalAveragePool f
        scores = Reshape g [0,-1]",
    );
    let folder = saved(model(17, graph(&[port("image", 1, "batch 2 2 2")], &layers, "scores")));
    gives(&folder, &["--input=image=[[[[1,2],[3,4]],[[1,0],[0,9]]]]"], "[[22.5, 14.0]]\n");
    // One for the image, and one that only moves axes of extent 1.
    assert!(ir(&folder).matches("transpose").count() <= 2, "{}", ir(&folder));
}

fn heads() -> Message {
    let layers = nodes(
        "
        shape = Shape x:0
        batch = Gather shape 0
        front = Unsqueeze batch [0]
        target = Concat front [-1] [2] axis=0
        pairs = Reshape x:0 target
        sums = ReduceSum pairs [2] keepdims=0
        /out/y = Mul sums mask",
    );
    model(17, graph(&[port("x:0", 1, "batch 4"), port("mask", 1, "batch 1")], &layers, "/out/y"))
}

#[test]
fn names_are_kept_and_shapes_are_followed() {
    let folder = saved(heads());
    gives(&folder, &["--input=x:0=[[1,2,3,4]]", "--input=mask=[[2]]"], "[[6.0, 14.0]]\n");
    let text = ir(&folder);
    assert!(text.contains(r#""/out/y"[batch, 2]"#) && !text.contains("concat") && !text.contains("if "), "{text}");
    let report = folder.mindc(&["inspect", "m.onnx"]).succeeds();
    assert!(report.contains("x:0 float32[batch, 4]") && report.contains("Reshape 1"), "{report}");
}

#[test]
fn a_model_is_saved_differentiated_and_imported() {
    let folder = saved(heads());
    folder.mindc(&["m.onnx", "--emit=mic3", "-o", "m.mic3"]).succeeds();
    let inputs = ["--backend=interp", "--input=x:0=[[1,2,3,4]]", "--input=mask=[[2]]"];
    assert_eq!(folder.mindc(&[&["run", "m.mic3"], &inputs[..]].concat()).succeeds(), "[[6.0, 14.0]]\n");
    let main = "fn main() { print(grad(|mask| sum(m([[1.0, 2.0, 3.0, 4.0]], mask)))([[2.0]])); }";
    folder.write("use.mind", format!("import \"m.onnx\";\n{main}"));
    assert_eq!(folder.mindc(&["run", "use.mind", "--backend=interp"]).succeeds(), "[[10.0]]\n");
}

#[test]
fn a_dynamic_one_stretches() {
    let folder = saved(model(17, graph(&[port("a", 7, "n"), port("b", 7, "m")], &nodes("y = Add a b"), "y")));
    gives(&folder, &["--input=a=[1]", "--input=b=[10,20]"], "[11, 21]\n");
    gives(&folder, &["--input=a=[1,2]", "--input=b=[10,20]"], "[11, 22]\n");
    folder.mindc(&["run", "m.onnx", "--backend=interp", "--input=a=[1,2]", "--input=b=[1,2,3]"]).fails_with(&["E6001"]);
}

#[test]
fn an_input_that_fixes_an_axis_is_bound() {
    let layers = nodes("list = Unsqueeze axis [0]\n y = ReduceSum x list keepdims=0");
    let folder = saved(model(17, graph(&[port("x", 7, "2 2"), port("axis", 7, "")], &layers, "y")));
    folder.mindc(&["m.onnx", "--emit=ir"]).fails_with(&["E2003", "--bind axis="]);
    gives(&folder, &["--input=x=[[1,2],[3,4]]", "--bind=axis=1"], "[3, 7]\n");
}

#[test]
fn branches_and_loops_see_the_graph_around_them() {
    let body =
        nodes("longer = Concat list list axis=0\n size = Size longer\n more = Less size limit\n row = Mul i limit");
    let arm = |line| graph(&[], &nodes(line), "r");
    let sums = graph(&named("total item"), &nodes("next = Add total item\n copy = Identity next"), "next copy");
    let layers = [
        with_graphs("grown rows = Loop _ true [7]", &[("body", graph(&named("i on list"), &body, "more longer row"))]),
        nodes("big = Greater limit 3"),
        with_graphs(
            "picked = If big",
            &[("then_branch", arm("r = Neg rows")), ("else_branch", arm("r = Identity [5]"))],
        ),
        with_graphs("last all = Scan 0 grown num_scan_inputs=1 scan_output_directions=[1]", &[("body", sums)]),
    ];
    let folder = saved(model(17, graph(&[port("limit", 7, "")], &layers.concat(), "picked all")));
    gives(&folder, &["--input=limit=4"], "[0, -4]\n[28, 21, 14, 7]\n");
    gives(&folder, &["--input=limit=1"], "[5]\n[14, 7]\n");
}

#[test]
fn sequences_are_split_and_grown_by_a_loop() {
    let body = graph(
        &named("i on list"),
        &nodes("row = Mul last i\n longer = SequenceInsert list row\n more = Identity on"),
        "more longer",
    );
    let layers = [
        nodes("parts = SplitToSequence x 2\n last = SequenceAt parts -1\n none = SequenceEmpty dtype=7"),
        with_graphs("rows = Loop count true none", &[("body", body)]),
        nodes("y = ConcatFromSequence rows axis=0"),
    ];
    let folder = saved(model(17, graph(&[port("x", 7, "4"), port("count", 7, "")], &layers.concat(), "y")));
    gives(&folder, &["--input=x=[1,2,3,4]", "--input=count=3"], "[0, 0, 3, 4, 6, 8]\n");
}

#[test]
fn nodes_may_be_out_of_order() {
    let folder = saved(model(17, graph(&[port("x", 7, "1")], &nodes("y = Neg a\n a = Add x x"), "y")));
    gives(&folder, &["--input=x=[2]"], "[-4]\n");
}

pub fn function(name: &str, lines: &str) -> Message {
    new().with(1, name).with(10, "local").with(4, "a").with(5, "b").with_all(7, nodes(lines))
}

#[test]
fn a_local_function_takes_attributes() {
    let calls = graph(&[port("x", 1, "1")], &nodes("y = local:Leak x slope=0.5\n z = local:Leak y slope=0.25"), "z");
    let folder = saved(model(17, calls).with(25, function("Leak", "b = LeakyRelu a alpha=@slope")));
    gives(&folder, &["--input=x=[-8]"], "[-1.0]\n");
}

#[test]
fn a_draw_is_the_same_on_every_back_end() {
    let draws = nodes("a = RandomNormal shape=[4000] mean=3.0\n b = ReduceMean a keepdims=0\n y = Round b");
    let folder = saved(model(17, graph(&[], &draws, "y b")));
    let printed = folder.mindc(&["run", "m.onnx", "--backend=interp"]).succeeds();
    assert!(printed.starts_with("3.0\n"), "{printed}");
    gives(&folder, &[], &printed);
}

#[test]
fn external_data_comes_only_from_the_models_folder() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("net")).unwrap();
    let weights = [9.0f32, 1.5, 2.5].map(f32::to_le_bytes).concat();
    ["net/w.bin", "outside.bin"].iter().for_each(|name| folder.write(name, &weights));
    std::os::unix::fs::symlink("../outside.bin", folder.path("net/link.bin")).unwrap();
    let run = |location: &str, offset: &str| {
        let entries =
            [("location", location), ("offset", offset)].map(|(key, value)| new().with(1, key).with(2, value));
        let stored = new().with(8, "w").int(2, 1).int(1, 2).int(14, 1).with_all(13, entries);
        folder.write(
            "net/m.onnx",
            model(17, graph(&[], &nodes("y = Add w v"), "y").with(5, stored).with(5, tensor("v", "1.0"))),
        );
        folder.mindc(&["run", "net/m.onnx", "--backend=interp"])
    };
    assert_eq!(run("w.bin", "4").succeeds(), "[2.5, 3.5]\n");
    run("w.bin", "8").fails_with(&["lies outside w.bin"]);
    for location in ["../outside.bin", "link.bin", folder.path("outside.bin").to_str().unwrap()] {
        run(location, "4").fails_with(&["outside the model's folder"]);
    }
}

#[test]
fn weights_of_16_bits_stay_so() {
    let ones = half::f16::ONE.to_le_bytes().repeat(64 * 64);
    let weight = new().int(1, 64).int(1, 64).int(2, 10).with(8, "w").with(9, ones);
    let layers = nodes(
        "
        t = Transpose w
        a = MatMul x t
        b = Cast a to=1
        c = Cast w to=1
        d = MatMul b c
        e = ReduceMax d keepdims=0
        y = Cast e to=10",
    );
    let folder = saved(model(17, graph(&[port("x", 10, "1 64")], &layers, "y").with(5, weight)));
    gives(&folder, &[&format!("--input=x=[{:?}]", [0.1; 64])], "409.5\n");
    let text = ir(&folder);
    let constants = Vec::from_iter(text.lines().filter(|line| line.contains("const") && line.contains("64x64")));
    assert!(!constants.is_empty() && constants.iter().all(|line| line.contains("64x64xf16")), "{text}");
}
