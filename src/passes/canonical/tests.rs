use super::{canonicalize, normalize, optimize, select_results};
use crate::diagnostics::{Code, Sources};
use crate::ir::{self, CallGraph, IRModule, Inst, Op, Region, Tensor, random};
use crate::{artifact, interp};
use proptest::prelude::*;

fn parse(text: &str) -> IRModule {
    artifact::load(&mut Sources::default(), "test.ir", text.to_string().into()).unwrap()
}

fn after(passes: &[fn(&mut IRModule)], mut module: IRModule) -> IRModule {
    for pass in passes {
        pass(&mut module);
        ir::verify(&module).unwrap_or_else(|error| panic!("{error}\n{module}"));
    }
    module
}

fn hashed(module: IRModule) -> IRModule {
    after(&[canonicalize, normalize], module)
}

fn op_names(module: &IRModule) -> Vec<&'static str> {
    let mut names = Vec::new();
    module.functions.iter().for_each(|function| function.body.walk(&mut |inst| names.push(inst.op.name())));
    names.retain(|&name| name != "const");
    names
}

fn outcome(module: &IRModule, a: i64, b: i64) -> Result<(Vec<Tensor>, Vec<u8>), ()> {
    let (main, mut printed) = (module.entry("main").unwrap(), Vec::new());
    let results = interp::run(module, main, &random::arguments(a, b), &mut printed);
    results.map(|results| (results, printed)).map_err(drop)
}

/// The same program with its operands swapped, its carried values reversed and its independent statements shuffled.
fn respell(region: &mut Region, graph: &CallGraph) {
    for inst in &mut region.insts {
        if inst.op.is_commutative() {
            inst.args.swap(0, 1);
        } else if !inst.regions.is_empty() {
            select_results(inst, &Vec::from_iter((0..inst.results.len()).rev()));
            inst.regions.iter_mut().for_each(|inner| respell(inner, graph));
        }
    }
    let independent = |first: &Inst, second: &Inst| {
        let mut reads_first = false;
        second.visit_uses(&mut |value| reads_first |= first.results.contains(&value));
        !(reads_first || (graph.has_effect(first) && graph.has_effect(second)))
    };
    for mut position in 1..region.insts.len() {
        while position > 0 && independent(&region.insts[position - 1], &region.insts[position]) {
            region.insts.swap(position - 1, position);
            position -= 1;
        }
    }
}

proptest! {
    #![proptest_config(random::config())]

    #[test]
    fn a_second_run_changes_nothing(module in random::modules()) {
        let canonical = after(&[canonicalize], module);
        prop_assert_eq!(&after(&[canonicalize], canonical.clone()), &canonical);
        let normal = after(&[normalize], canonical);
        prop_assert_eq!(&after(&[canonicalize], normal.clone()), &normal);
        prop_assert_eq!(&after(&[normalize], normal.clone()), &normal);
    }

    #[test]
    fn spelling_does_not_matter(module in random::modules()) {
        let (mut other, graph) = (module.clone(), CallGraph::new(&module));
        other.functions[0].name = "renamed".into();
        other.functions.iter_mut().for_each(|function| respell(&mut function.body, &graph));
        let (first, second) = (hashed(module), hashed(other));
        prop_assert!(first == second, "{first}\n{second}");
    }

    #[test]
    fn results_and_failures_stay(module in random::modules(), a in -1..4i64, b in -1..4i64) {
        let plain = outcome(&hashed(module.clone()), a, b);
        // Dead code goes with its checks, so only a run that succeeds says what must come out.
        if let Ok(expected) = outcome(&module, a, b) {
            prop_assert_eq!(&plain, &Ok(expected));
        }
        prop_assert_eq!(outcome(&after(&[optimize, normalize], module), a, b), plain);
    }
}

#[test]
fn folds_exactly_or_not_at_all() {
    let cases = [
        ("i64", "add", "9223372036854775806", "1", Some("9223372036854775807")),
        ("i64", "add", "9223372036854775807", "1", None),
        ("i64", "sub", "-9223372036854775808", "1", None),
        ("i64", "mul", "4294967296", "4294967296", None),
        ("i32", "mul", "65536", "32768", None),
        ("i32", "mul", "65536", "-32768", Some("-2147483648")),
        ("u8", "sub", "1", "2", None),
        ("i64", "div", "7", "0", None),
        ("i64", "rem", "7", "0", None),
        ("i64", "div", "-9223372036854775808", "-1", None),
        ("i64", "div", "-7", "2", Some("-3")),
        ("i64", "pow", "3", "40", None),
        ("i64", "pow", "3", "39", Some("4052555153018976267")),
        ("i64", "shl", "3", "63", None),
        ("i64", "shl", "1", "64", None),
        ("i64", "shl", "-1", "63", Some("-9223372036854775808")),
        ("f32", "add", "0.1", "0.2", Some("0.3")),
        ("f64", "add", "0.1", "0.2", Some("0.30000000000000004")),
        ("f32", "mul", "3e38", "2.0", None),
        ("f32", "div", "0.0", "0.0", None),
    ];
    for (dtype, op, a, b, expected) in cases {
        let text = format!(
            "%a = mind.const : tensor<{dtype}> = {a}  %b = mind.const : tensor<{dtype}> = {b}
             %c = mind.{op}(%a, %b)  mind.return %c"
        );
        let module = after(&[canonicalize], parse(&text));
        let folded = match &module.functions[0].body.insts[..] {
            [Inst { op: Op::Const { value }, results, .. }] if results[0].0 == 2 => Some(value.to_string()),
            _ => None,
        };
        assert_eq!(folded.as_deref(), expected, "{op}({a}, {b})");
    }
}

#[test]
fn some_ops_on_constants_stay() {
    let cases = [
        ("%a = mind.const : tensor<f64> = 300.0  %b = mind.cast(%a) {dtype = u8}", "cast"),
        ("%a = mind.const : tensor<f64> = 9223372036854775808  %b = mind.cast(%a) {dtype = i64}", "cast"),
        ("%a = mind.const : tensor<2xi32> = [2147483647, 1]  %b = mind.sum(%a)", "sum"),
        ("%a = mind.const : tensor<f32> = 1.0  %b = mind.watch(%a)", "watch"),
        ("%b = mind.const : tensor<1000000x1000000xf32> = 0.0", "broadcast"),
        ("%a = mind.const : tensor<1xi64> = [5]  %b = mind.gather(%a, %a)", "gather"),
    ];
    for (text, op) in cases {
        assert_eq!(op_names(&after(&[canonicalize], parse(&format!("{text} mind.return %b")))), [op]);
    }
}

#[test]
fn readers_go_before_an_update_unless_they_need_it() {
    let module = hashed(parse(
        "mind.entry @main(%x: tensor<?xf32>, %new: tensor<1xf32>, %i: tensor<i64>) {
           %y = mind.update_slice(%x, %new, %i, %i) {axes = [0]}
           %late = mind.sub(%y, %x)
           %deep = mind.exp(%late)
           %early = mind.gather(%x, %i)
           mind.return %deep, %early
         }",
    ));
    assert_eq!(op_names(&module), ["gather", "update_slice", "sub", "exp"]);
}

#[test]
fn a_read_stays_behind_the_assertion_that_guards_it() {
    let module = hashed(parse(
        r#"mind.entry @main(%x: tensor<?xf32>, %ok: tensor<bool>, %i: tensor<i64>) {
             %y = mind.concat(%x, %x)
             mind.assert(%ok, %y) {text = ["", ""]}
             %read = mind.gather(%x, %i)
             %size = mind.dim(%x) {axis = 0}
             mind.return %read, %size
           }"#,
    ));
    assert_eq!(op_names(&module), ["dim", "concat", "assert", "gather"]);
}

#[test]
fn a_long_sum_keeps_one_term_alive() {
    let mut text = "mind.entry @main(%s0: tensor<?xf32>) {".to_string();
    let terms = 5000;
    text.extend((0..terms).map(|term| format!(" %t{term} = mind.exp(%s0)")));
    text.extend((0..terms).map(|term| format!(" %s{} = mind.sub(%t{term}, %s{term})", term + 1)));
    let module = hashed(parse(&format!("{text} mind.return %s{terms} }}")));
    assert_eq!(op_names(&module), ["exp", "sub"].repeat(terms));
}

#[test]
fn optimize_keeps_a_check_whose_value_does_not_matter() {
    let module = after(
        &[optimize],
        parse(
            "mind.entry @main(%i: tensor<i64>, %j: tensor<i64>, %x: tensor<3xi64>) {
               %zero = mind.const : tensor<i64> = 0
               %element = mind.gather(%x, %i)
               %product = mind.mul(%element, %zero)
               mind.return %product
             }",
        ),
    );
    let arguments = random::arguments(3, 0);
    let error = interp::run(&module, module.entry("main").unwrap(), &arguments, &mut Vec::new());
    assert_eq!(error.unwrap_err().code, Code::OUT_OF_BOUNDS);
}
