use super::{Entries, Imported, Importer, compile};
use crate::diagnostics::{Code, Diagnostic, FileId, Sources, Span};
use crate::ir::{DimOp, IRModule, Op, Port, Size, Symbol};
use proptest::prelude::*;

/// Any path gives this program, as a finished module.
struct Library(&'static str);

impl Importer for Library {
    fn import(&mut self, _: &mut Sources, _: FileId, _: &str, _: Span) -> Result<Imported, Vec<Diagnostic>> {
        lower(self.0, "").map(Imported::Module)
    }
}

fn lower(text: &str, library: &'static str) -> Result<IRModule, Vec<Diagnostic>> {
    let run = || {
        let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
        let file = sources.add("case.mind", text);
        compile(&mut sources, file, &Entries::Public, &mut Library(library), &mut diagnostics).ok_or(diagnostics)
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(1 << 30).spawn_scoped(scope, run).unwrap().join().unwrap()
    })
}

/// The first entry's, as in `n; x[n] -> out0[n + 1]`.
fn signature(module: &IRModule) -> String {
    let (_, _, signature) = module.entries().next().unwrap();
    let show = |ports: &[Port]| {
        let shape = |port: &Port| Vec::from_iter(port.shape.iter().map(|dim| dim.display(&signature.dims).to_string()));
        Vec::from_iter(ports.iter().map(|port| format!("{}[{}]", port.path, shape(port).join(", ")))).join(" ")
    };
    format!("{}; {} -> {}", signature.dims.join(" "), show(&signature.params), show(&signature.results))
}

#[track_caller]
fn signature_of(text: &str) -> String {
    signature(&lower(text, "").unwrap())
}

#[test]
fn result_shapes_follow_from_the_parameters() {
    assert_eq!(
        signature_of(
            "pub fn f(x: Tensor<f32, [b, h, 8, ?]>) { let y = maxpool2d(x, 2); (reshape(y, [b, -1]), x[1::2]) }"
        ),
        "b h ?; x[b, h, 8, ?] -> out0[b, 4 * ? * (h / 2)] out1[b / 2, h, 8, ?]"
    );
    assert_eq!(
        signature_of(
            "fn g(x: Tensor) { concat([x, x]) } pub fn f(x: Tensor<f32, [n + 1]>, k: i64) { (g(x), x[:k], x[k:k + 2]) }"
        ),
        "n; x[n + 1] k[] -> out0[2 * n + 2] out1[?] out2[2]"
    );
}

#[test]
fn a_file_that_marks_no_entry_offers_what_it_can() {
    let module =
        lower("fn a(x: f32) { b(x) } fn b(x: Tensor) { x } fn c(x: [f32; 2], axis: i64) { sum(x, axis) }", "").unwrap();
    assert_eq!(Vec::from_iter(module.entries().map(|(_, function, _)| &function.name)), ["a"]);
}

#[test]
fn structs_are_flattened_by_path() {
    let types = "struct Block { w: Tensor<f32, [d]> } struct Net { blocks: [Block; 2], b: Tensor<f32, [d]> }";
    assert_eq!(
        signature_of(&format!("{types} pub fn f(net: Net) {{ (1.0, net.blocks[1]) }}")),
        "net.blocks.d net.d; net.blocks.0.w[net.blocks.d] net.blocks.1.w[net.blocks.d] net.b[net.d] -> out0[] w[net.blocks.d]"
    );
    assert_eq!(
        signature_of(&format!("{types} pub fn f(a: Block, b: Block) {{ (b, a) }}")),
        "a.d b.d; a.w[a.d] b.w[b.d] -> out0.w[b.d] out1.w[a.d]"
    );
}

#[test]
fn an_imported_module_keeps_the_relations_of_its_shapes() {
    let library =
        "fn one() -> f32 { 1.0 } pub fn pad(x: Tensor<f32, [n]>, y: Tensor<f32, [n]>) { concat([x + y, [one()]]) }";
    let module =
        lower("import \"a\"; pub fn f(x: Tensor<f32, [m]>) { (pad(x, x), pad([1.0], [2.0])) }", library).unwrap();
    assert_eq!(signature(&module), "m; x[m] -> out0[m + 1] out1[2]");
    assert_eq!(module.entries().count(), 1);
    let errors = lower("import \"a\"; fn main() { pad([1.0], [2.0, 3.0]) }", library).unwrap_err();
    assert_eq!(errors[0].code, Some(Code::DIMENSION_MISMATCH));
}

#[test]
fn calls_with_the_same_types_share_a_function() {
    let mut text = "fn f0(x: Tensor<f32, [n]>, k: i64) -> Tensor { x * k as f32 }".to_owned();
    for level in 1..60 {
        text += &format!("fn f{level}(x: Tensor, k: i64) -> Tensor {{ f{0}(x, 1) + f{0}(x, k + 2) }}", level - 1);
    }
    let module =
        lower(&(text + "pub fn f(a: Tensor<f32, [p]>, b: Tensor<f32, [q]>) { (f59(a, 0), f59(b, 0)) }"), "").unwrap();
    assert_eq!(module.functions.len(), 61);
}

#[test]
fn a_counted_loop_carries_only_what_it_changes() {
    let text = "pub fn f(p: (f32, f32), n: i64) { for i in 0..n { if i == 2 { continue } p.1 += p.0 } p }";
    let module = lower(text, "").unwrap();
    let loops = module.functions[0].body.insts.iter().filter(|inst| !inst.regions.is_empty());
    assert_eq!(Vec::from_iter(loops.map(|inst| (inst.op.clone(), inst.results.len()))), [(Op::For, 1)]);
}

#[test]
fn long_programs_are_fine() {
    let text = format!(
        "pub fn f(x: f32, k: i64) {{ {} (x{}, k) }}",
        "x += 1.0; k = k * k + 1\n".repeat(2000),
        " + x".repeat(20_000)
    );
    assert!(lower(&text, "").unwrap().functions[0].body.insts.len() > 20_000);
}

#[test]
fn runaway_programs_meet_a_limit() {
    for text in [
        "fn g(x: Tensor) -> f32 { g(unsqueeze(x, 0)) } fn main() { g(1.0) }".to_owned(),
        "fn g<T>(x: T) -> f32 { g((x, x)) } fn main() { g(1.0) }".to_owned(),
        "type A = (A, A); fn main() {}".to_owned(),
        format!("let t = 1; {}", "let t = (t, t);".repeat(100)),
        format!("pub fn f(k: i64) {{ {} }}", "if k == 0 { return }\n".repeat(3000)),
        "struct S { x: f32 } pub fn f(all: [S; 1000000000]) {}".to_owned(),
    ] {
        assert_eq!(lower(&text, "").unwrap_err()[0].code, Some(Code::LIMIT), "{text:.60}");
    }
}

/// A size over three symbols, of which the first two are extents, with its value at `point`.
fn sizes(point: [i64; 3]) -> impl Strategy<Value = (Size, i64)> {
    let symbol = move |id: usize| (Symbol { age: 0, id, name: "n".into(), is_extent: id < 2 }.into(), point[id]);
    let leaves = prop_oneof![(-4i64..5).prop_map(|value| (Size::Const(value), value)), (0..3usize).prop_map(symbol)];
    leaves.prop_recursive(4, 12, 2, |inner| {
        let ops = prop::sample::select(&[DimOp::Add, DimOp::Sub, DimOp::Mul, DimOp::Div, DimOp::Max][..]);
        (ops, inner.clone(), inner).prop_map(|(op, a, b)| (a.0.apply(op, &b.0), op.apply(a.1, b.1).unwrap()))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_normal_form_keeps_values_and_signs(
        (point, (size, value)) in (0i64..7, 0i64..7, -6i64..7).prop_flat_map(|(a, b, c)| (Just([a, b, c]), sizes([a, b, c])))
    ) {
        let dim = size.to_dim(&mut |symbol| Some(symbol.id)).unwrap();
        prop_assert_eq!(dim.evaluate(&point.map(Some)), Some(value));
        prop_assert!(value >= 0 || !size.is_nonnegative());
        prop_assert!(!size.contradicts(&Size::Const(value)));
    }
}
