//! Each family of operators, on numbers that can be checked by hand.

use super::writer::{element_type, flatten, graph, json, model, nodes_of, port};
use crate::support::{BACKENDS, Folder};

/// Each line is `OPERATOR INPUT... NAME=VALUE... -> RESULT...`. Its first input is a parameter, so that nothing folds.
/// All run as one model: with fixed shapes on the interpreter, and with dynamic ones on every back end.
#[track_caller]
fn check(opset: i64, lines: &str) {
    let cases = Vec::from_iter(lines.trim().lines().map(|line| line.trim().split_once(" -> ").unwrap()));
    let run = |backend: &str, is_dynamic: bool| {
        let (mut ports, mut nodes, mut outputs) = (Vec::new(), Vec::new(), String::new());
        let mut args = vec!["run".into(), "m.onnx".into(), format!("--backend={backend}")];
        for (nth, (call, results)) in cases.iter().enumerate() {
            let mut words = Vec::from_iter(call.split(' ').map(String::from));
            let (shape, elements) = flatten(&json(&words[1]));
            let dim = |(axis, extent): (usize, &i64)| {
                if is_dynamic { format!("d{nth}_{axis} ") } else { format!("{extent} ") }
            };
            ports.push(port(
                &format!("x{nth}"),
                element_type(&elements),
                &String::from_iter(shape.iter().enumerate().map(dim)),
            ));
            args.push(format!("--input=x{nth}={}", std::mem::replace(&mut words[1], format!("x{nth}"))));
            let names = String::from_iter((0..results.split(' ').count()).map(|output| format!("y{nth}_{output} ")));
            nodes.extend(nodes_of(&format!("{names}= {}", words.join(" "))));
            outputs += &names;
        }
        let folder = Folder::new();
        folder.write("m.onnx", model(opset, graph(&ports, &nodes, &outputs)));
        folder.mindc(&Vec::from_iter(args.iter().map(String::as_str))).succeeds()
    };
    let printed = run("interp", false);
    let wanted = Vec::from_iter(cases.iter().flat_map(|(call, results)| results.split(' ').map(move |it| (call, it))));
    assert_eq!(printed.lines().count(), wanted.len());
    for (line, (call, result)) in printed.lines().zip(wanted) {
        let (got, want) = (flatten(&json(line)), flatten(&json(result)));
        let is_near = |(a, b): (&serde_json::Value, &serde_json::Value)| match (a.as_f64(), b.as_f64()) {
            (Some(a), Some(b)) => (a - b).abs() <= 2e-6 * b.abs() + if b == 0.0 { 1e-6 } else { 0.0 },
            _ => a == b,
        };
        assert!(got.0 == want.0 && got.1.iter().zip(&want.1).all(is_near), "{call} gives {line}, not {result}");
    }
    BACKENDS.iter().for_each(|backend| assert_eq!(run(backend, true), printed, "{backend}"));
}

#[test]
fn arithmetic_and_narrow_types() {
    check(
        21,
        "
        Add [[1.0],[2.0]] [10.0,20.0] -> [[11,21],[12,22]]
        Div [7,-7] 2 -> [3,-3]
        Mod [7,-7] [-3,3] -> [-2,2]
        Mod [7,-7] [-3,3] fmod=1 -> [1,-1]
        Pow [2.0,3.0] 3 -> [8,27]
        Clip [-2.0,0.5,9.0] _ 1.0 -> [-2,0.5,1]
        Where [true,false] [1,2] 0 -> [1,0]
        Cast [2049.0,2051.0,1e-7] to=10 -> [2048,2052,1e-7]
        Cast [257.0,259.0] to=16 -> [256,260]
        Cast [500.0,-17.0] to=17 -> [448,-16]
        Cast [200,-129] to=3 -> [-56,127]",
    );
}

#[test]
fn functions_keep_their_digits() {
    check(
        29,
        "
        Log1p [1e-10,1.0] -> [1e-10,0.6931472]
        Expm1 [1e-10,2.0] -> [1e-10,6.389056]
        Atan [1e-10,1.0,-1e10] -> [1e-10,0.7853982,-1.5707964]
        Asin [0.5,-1.0] -> [0.5235988,-1.5707964]
        Acos [1.0,-1.0] -> [0,3.1415927]
        Sinh [1e-10,1.0] -> [1e-10,1.1752012]
        Asinh [1e-10,-1e30] -> [1e-10,-69.7707]
        Atanh [0.5] -> [0.5493061]",
    );
}

#[test]
fn activations() {
    check(
        20,
        "
        LeakyRelu [-1.0,2.0] alpha=0.5 -> [-0.5,2]
        Elu [-1.0,2.0] -> [-0.6321206,2]
        Softplus [0.0,200.0,-20.0] -> [0.6931472,200,2.0611536e-9]
        HardSwish [-4.0,1.5] -> [0,1.125]
        Gelu [1.0] -> [0.8413447]
        Softmax [[[0.0,0.0],[1.0,1.0]]] -> [[[0.5,0.5],[0.5,0.5]]]
        Hardmax [[1.0,3.0,3.0]] -> [[0,1,0]]",
    );
}

#[test]
fn old_opsets_have_their_own_defaults() {
    check(
        9,
        "
        Softmax [[[0.0,0.0],[0.0,0.0]]] -> [[[0.25,0.25],[0.25,0.25]]]
        Clip [-2.0,9.0] max=1.0 -> [-2,1]
        Slice [1,2,3] starts=[1] ends=[9] -> [2,3]
        Pad [1.0] pads=[1,0] value=7.0 -> [7,1]
        ReduceSum [[1,2],[3,4]] axes=[0] -> [[4,6]]
        Unsqueeze [1,2] axes=[1] -> [[1],[2]]
        TopK [1.0,3.0,2.0] k=1 -> [3] [1]
        Upsample [1.0,3.0] [2.0] mode=linear -> [1,2,3,3]",
    );
}

#[test]
fn shapes_and_constants() {
    check(
        21,
        "
        Shape [[1,2,3]] start=-1 -> [3]
        Reshape [[1,2,3,4]] [0,2,-1] -> [[[1,2],[3,4]]]
        Expand [[1],[2]] [1,2] -> [[1,1],[2,2]]
        Tile [1,2] [2] -> [1,2,1,2]
        Concat [[1]] [[2]] axis=-1 -> [[1,2]]
        Split [1,2,3] num_outputs=2 -> [1,2] [3]
        Slice [1,2,3,4,5] [-1] [-9] [0] [-2] -> [5,3,1]
        Pad [1,2,3] [2,-1] -> [0,0,1,2]
        Pad [1,2,3] [2,1] mode=reflect -> [3,2,1,2,3,2]
        Trilu [[1,2],[3,4]] upper=0 -> [[1,0],[3,4]]
        DepthToSpace [[[[1]],[[2]],[[3]],[[4]]]] blocksize=2 -> [[[[1,2],[3,4]]]]
        Range 5 0 -2 -> [5,3,1]
        OneHot [-1,5] 2 [0,7] -> [[0,7],[0,0]]",
    );
}

#[test]
fn indexing() {
    check(
        21,
        "
        Gather [[1,2],[3,4]] -1 axis=1 -> [2,4]
        GatherElements [[1,2],[3,4]] [[1,0]] -> [[3,2]]
        GatherND [[1,2],[3,4]] [[1],[0]] batch_dims=1 -> [2,3]
        ScatterND [[1,2],[3,4]] [[0,-1],[0,1]] [8,9] -> [[1,9],[3,4]]
        ScatterElements [1,2] [1,1] [3,4] reduction=mul -> [1,24]
        NonZero [[0,5],[6,0]] -> [[0,1],[1,0]]
        Unique [3,1,3,2] sorted=0 -> [3,1,2] [0,1,3] [0,1,0,2] [2,1,1]
        Compress [1,2,3] [false,true] -> [2]
        TopK [2,1,3] [2] largest=0 -> [1,2] [1,0]",
    );
}

#[test]
fn reductions_products_and_losses() {
    check(
        21,
        "
        ReduceMean [[1.0,2.0],[3.0,6.0]] [1] keepdims=0 -> [1.5,4.5]
        ReduceL2 [3.0,4.0] -> [5]
        ReduceLogSumExp [1000.0,1000.0] -> [1000.6932]
        ArgMax [2,1,2] select_last_index=1 -> [2]
        CumSum [1,2,3] 0 exclusive=1 reverse=1 -> [5,3,0]
        MatMul [[[1.0,2.0]]] [[[1.0],[1.0]],[[2.0],[0.0]]] -> [[[3]],[[2]]]
        Gemm [[1.0,2.0]] [[3.0,4.0]] [1.0] transB=1 alpha=2.0 beta=3.0 -> [[25]]
        Einsum [[1,2],[3,4]] [10,1] equation=ii,i -> 14
        NegativeLogLikelihoodLoss [[-1.0,-2.0],[-3.0,-4.0]] [1,9] ignore_index=9 -> 2",
    );
}

#[test]
fn images() {
    check(
        21,
        "
        Conv [[[1.0,2.0,3.0]]] [[[1.0,10.0]]] [0.5] auto_pad=SAME_LOWER -> [[[10.5,21.5,32.5]]]
        Conv [[[[1.0]],[[2.0]]]] [[[[3.0]]],[[[4.0]]]] group=2 -> [[[[3]],[[8]]]]
        ConvTranspose [[[1.0,2.0]]] [[[1.0,10.0,100.0]]] strides=[2] pads=[1,0] -> [[[10,102,20,200]]]
        MaxPool [[[1.0,5.0,2.0]]] kernel_shape=[2] strides=[2] ceil_mode=1 -> [[[5,2]]] [[[1,2]]]
        AveragePool [[[2.0,4.0]]] kernel_shape=[2] pads=[1,0] -> [[[2,3]]]
        AveragePool [[[2.0,4.0]]] kernel_shape=[2] pads=[1,0] count_include_pad=1 -> [[[1,3]]]
        GlobalAveragePool [[[[1.0,3.0]]]] -> [[[[2]]]]
        Resize [1.0,3.0] _ [2.0] mode=linear -> [1,1.5,2.5,3]
        NonMaxSuppression [[[0.0,0.0,2.0,2.0],[0.0,0.0,2.0,3.0],[5.0,5.0,6.0,6.0]]] [[[0.5,0.9,0.1]]] 9 0.5 -> [[0,0,1],[0,0,2]]
        RoiAlign [[[[0.0,2.0],[4.0,6.0]]]] [[0.0,0.0,2.0,2.0]] [0] sampling_ratio=1 -> [[[[3]]]]
        Col2Im [[[1.0,2.0],[10.0,20.0]]] [3] [2] -> [[[1,12,20]]]
        MaxUnpool [[[5.0,7.0]]] [[[1,2]]] kernel_shape=[2] strides=[2] -> [[[0,5,7,0]]]
        Resize [1,2,3,4] _ _ [2] -> [1,3]
        GridSample [[[[1.0,3.0]]]] [[[[0.0,0.0],[1.0,0.0]]]] -> [[[[2,1.5]]]]",
    );
}

#[test]
fn normalization_and_attention() {
    check(23, "
        BatchNormalization [[[5.0]]] [2.0] [1.0] [1.0] [4.0] epsilon=0.0 -> [[[5]]]
        LayerNormalization [[1.0,5.0]] [2.0,3.0] epsilon=0.0 -> [[-2,3]] [[3]] [[0.5]]
        RMSNormalization [[1.0,7.0]] [5.0,5.0] epsilon=0.0 -> [[1,7]]
        GroupNormalization [[[1.0],[3.0]]] [1.0,2.0] [0.0,1.0] num_groups=1 epsilon=0.0 -> [[[-1],[3]]]
        Attention [[[[0.0],[0.0]]]] [[[[1.0],[2.0]]]] [[[[2.0],[4.0]]]] is_causal=1 -> [[[[2],[3]]]]
        RotaryEmbedding [[[[1.0,2.0]]]] [[[0.0]]] [[[1.0]]] -> [[[[-2,1]]]]
        LinearAttention [[[1.0],[2.0]]] [[[1.0],[1.0]]] [[[3.0],[4.0]]] q_num_heads=1 kv_num_heads=1 update_rule=linear -> [[[3],[14]]] [[[[7]]]]");
}

#[test]
fn recurrent_layers() {
    check(21, "
        RNN [[[1.0]],[[0.0]]] [[[1.0]]] [[[1.0]]] -> [[[[0.7615942]]],[[[0.642015]]]] [[[0.642015]]]
        RNN [[[1.0]],[[5.0]]] [[[1.0]]] [[[1.0]]] _ [1] direction=reverse -> [[[[0.7615942]]],[[[0]]]] [[[0.7615942]]]
        GRU [[[1.0]]] [[[0.0],[0.0],[1.0]]] [[[0.0],[0.0],[2.0]]] _ _ [[[1.0]]] -> [[[[0.9820138]]]]
        LSTM [[[1.0]]] [[[0.0],[0.0],[99.0],[99.0]]] [[[0.0],[0.0],[0.0],[0.0]]] _ _ _ [[[0.5]]] -> [[[[0.3807971]]]] [[[0.3807971]]] [[[1]]]");
}

#[test]
fn quantization_signals_and_other_domains() {
    check(
        21,
        "
        QuantizeLinear [1.0,3.0,-1.0,999.0] 2.0 -> [0,2,0,255]
        DequantizeLinear [[3,3]] [0.5,2.0] [1,2] -> [[1,2]]
        DynamicQuantizeLinear [-55.0,200.0] -> [0,255] 1 55
        MatMulInteger [[3,4]] [[5],[6]] 1 2 -> [[18]]
        HannWindow 4 -> [0,0.5,1,0.5]
        com.microsoft:BiasGelu [0.5] [0.5] -> [0.8413447]
        com.microsoft:SkipLayerNormalization [[1.0,2.0]] [[0.0,3.0]] [1.0,2.0] epsilon=0.0 -> [[-1,2]]
        com.microsoft:MultiHeadAttention [[[0.0]]] [[[1.0],[1.0],[1.0]]] [[[2.0],[4.0],[9.0]]] _ [[1,1,0]] num_heads=1 -> [[[3]]]
        com.microsoft:FusedConv [[[1.0,-2.0]]] [[[3.0]]] activation=Relu -> [[[3,0]]]
        com.microsoft:GroupQueryAttention [[[0.0],[0.0]]] [[[1.0],[2.0]]] [[[2.0],[4.0]]] _ _ [1] 2 num_heads=1 kv_num_heads=1 -> [[[2],[3]]]
        ai.onnx.ml:Imputer [[1.0,0.0]] imputed_value_floats=[7.0,8.0] -> [[1,8]]
        ai.onnx.ml:LinearClassifier [[1.0]] coefficients=[1.0,2.0] intercepts=[0.0,0.5] classlabels_ints=[7,8] -> [8] [[1,2.5]]
        ai.onnx.ml:LinearRegressor [[1.0,2.0]] coefficients=[3.0,4.0] intercepts=[1.0] -> [[12]]",
    );
}

#[test]
fn a_tree_ensemble() {
    let nodes = r#"nodes_modes=["BRANCH_LEQ","LEAF","LEAF"] nodes_treeids=[0,0,0] nodes_nodeids=[0,1,2]"#;
    let tests =
        "nodes_featureids=[0,0,0] nodes_values=[1.0,0.0,0.0] nodes_truenodeids=[1,0,0] nodes_falsenodeids=[2,0,0]";
    let leaves = "target_treeids=[0,0] target_nodeids=[1,2] target_ids=[0,0] target_weights=[3.0,4.0] n_targets=1";
    check(21, &format!("ai.onnx.ml:TreeEnsembleRegressor [[1.0],[2.0]] {nodes} {tests} {leaves} -> [[3],[4]]"));
}
