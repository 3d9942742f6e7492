use super::*;
use crate::ir::DType::{Bool, F32, I64};
use crate::ir::Reduction;
use crate::numerics::Arithmetic;

/// Doubles a vector so many times, and adds up its elements. The loop is its first op, and the sum its second.
fn doubling() -> Function {
    let mut b = Builder::new("f".into());
    let params = b.open(&[Type::fixed(F32, &[4]), Type::scalar(I64)]);
    let doubled = b.update_loop(params[1], Value(0), |b, _, x| {
        let twice = b.map(&[4.into()], |nest| {
            let element = nest.load_along(x, [0]);
            nest.body.prim(Prim::Add, &[element, element])
        });
        twice.as_value().unwrap()
    });
    let sum = b
        .generic(&[], &[4.into()], |nest| Kind::Reduce(Reduction::Sum, Order::AlongRow, nest.load_along(doubled, [0])));
    let body = b.close(vec![sum]);
    Function { body, result_types: vec![Type::scalar(F32)], ..b.function }
}

fn fault(spoil: impl FnOnce(&mut Function)) -> String {
    let mut function = doubling();
    spoil(&mut function);
    verify(&Module { functions: vec![function] }).unwrap_err()
}

fn fault_in_map(spoil: impl FnOnce(&mut Generic)) -> String {
    fault(|function| match &mut function.body.insts[0].regions[0].insts[0].op {
        Op::Generic(map) => spoil(map),
        other => panic!("{other:?}"),
    })
}

#[test]
fn a_function_prints_and_verifies() {
    let module = Module { functions: vec![doubling()] };
    assert_eq!(verify(&module), Ok(()));
    let expected = "\
fn f(%0: tensor<4xf32>, %1: i64) {
  %5: tensor<4xf32> = for 0..%1 (%0) (%2: i64, %3: tensor<4xf32>) {
    %4: tensor<4xf32> = map [i0 < 4] { add(%3[i0], %3[i0]) }
    yield (%4)
  }
  %6: f32 = sum along rows [] over [i0 < 4] { %5[i0] }
  yield (%6)
}
";
    assert_eq!(module.to_string(), expected);
}

#[test]
fn a_value_is_defined_once_and_around_its_uses() {
    assert_eq!(fault(|f| f.body.insts.swap(0, 1)), "in `f`: `sum along rows`: node 0: %5 is not defined yet");
    assert!(fault(|f| f.body.results[0] = Value(4).into()).ends_with("%4 is gone by now"));
    assert!(fault(|f| f.body.insts.push(f.body.insts[1].clone())).ends_with("%6 is defined twice"));
    assert!(fault(|f| f.body.insts[1].results[0] = Value(9)).ends_with("%9 has no type"));
}

#[test]
fn ops_and_regions_keep_their_types() {
    assert!(fault(|f| f.result_types[0].dtype = I64).ends_with("(tensor<f32>) stands for (tensor<i64>)"));
    assert!(fault(|f| f.types[1].dtype = Bool).starts_with("in `f`: `for`: "));
    assert!(fault(|f| f.body.insts[0].regions[0].results.clear()).ends_with("() stands for (tensor<4xf32>)"));
    assert!(fault(|f| f.body.insts[0].regions.clear()).ends_with("it has the wrong number of regions"));
    assert!(fault(|f| f.body.insts[1].op = Op::Call(FuncId(1), Vec::new())).ends_with("there is no such function"));
}

#[test]
fn a_nest_fits_its_tensors() {
    assert!(fault_in_map(|map| map.extents[0] = 5.into()).ends_with("an axis is not as long as the tensor's"));
    assert!(fault_in_map(|map| map.body.nodes[0].0 = Node::Load(Value(3), Vec::new())).ends_with("number of indices"));
    assert!(fault_in_map(|map| map.body.nodes.swap(0, 1)).ends_with("node 0: it uses a later node"));
    assert!(fault_in_map(|map| map.body.nodes[1].1 = I64).contains("node 1: "));
    assert!(fault_in_map(|map| map.rank = 0).ends_with("a map reduces an axis"));
    let shift = Node::Apply(ScalarOp::Prim(Prim::Shl), vec![NodeId(0); 2]);
    assert!(fault_in_map(|map| map.body.nodes[1].0 = shift).ends_with("it does not take this type"));
}
