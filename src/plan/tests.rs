//! What the verifier makes of plans that have been spoilt. `lit-tests/plan` has the decisions themselves.

use crate::forms::plan::{Action, Block, Module, verify};
use crate::forms::structured::{self, Builder, Function, Index, Integers, Kind, Node, Order};
use crate::ir::{DType, Reduction, Type, Value};

/// A product `%1`, then a group of its row sums `%2` and `%3`, which overwrites it.
fn planned() -> Module {
    let (ty, extents) = (Type::fixed(DType::F32, &[64, 64]), [64.into(); 2]);
    let mut b = Builder::new("f".into());
    let x = b.open(std::slice::from_ref(&ty))[0];
    let square = b.generic(&extents, &extents[..1], |nest| {
        Kind::Contract(nest.load_along(x, [0, 2]), nest.load_along(x, [2, 1]))
    });
    let sums = b.generic(&extents[..1], &extents[1..], |nest| {
        Kind::Reduce(Reduction::Sum, Order::AlongRow, nest.load_along(square, [0, 1]))
    });
    let shares = b.map(&extents, |nest| {
        let (element, sum) = (nest.load_along(square, [0, 1]), nest.load_along(sums, [0]));
        nest.body.quotient(element, sum)
    });
    let function = Function { body: b.close(vec![shares]), result_types: vec![ty], ..b.function };
    super::plan(structured::Module { functions: vec![function] })
}

fn fault(spoil: impl FnOnce(&mut Block)) -> String {
    let mut module = planned();
    assert_eq!(verify(&module), Ok(()));
    spoil(&mut module.functions[0].body);
    verify(&module).unwrap_err()
}

/// The division reads `tensor` at these axes instead.
fn misread(block: &mut Block, tensor: Value, axes: &[usize]) {
    let Action::Stages { stages, .. } = &mut block.steps[1].action else { panic!("it is a group") };
    let load = stages[1].reads().into_iter().find(|&(_, read, _)| read == tensor).unwrap().0;
    stages[1].body.nodes[load.index()].0 = Node::Load(tensor, axes.iter().copied().map(Index::Whole).collect());
}

#[test]
fn a_tensor_is_given_up_exactly_once() {
    assert_eq!(fault(|block| block.steps[0].dying.clear()), "in `f`: %0 is never given up");
    assert!(fault(|block| block.dying.push(Value(0))).ends_with("%0 is given up by a block that does not hold it"));
    assert!(fault(|block| block.steps[0].unread.push(Value(1))).ends_with("%1 is gone by now"));
    assert!(fault(|block| block.steps.swap(0, 1)).ends_with("%1 is not defined yet"));
}

#[test]
fn only_what_has_been_read_for_the_last_time_is_overwritten() {
    assert!(fault(|block| block.steps[1].dying.clear()).ends_with("it writes over a tensor that lives on"));
    assert!(fault(|block| misread(block, Value(1), &[1, 0])).ends_with("elements that it has yet to read"));
}

#[test]
fn a_step_can_run_its_nests() {
    assert!(fault(|block| misread(block, Value(2), &[1])).ends_with("a stage reads another beyond its block"));
    assert!(fault(|block| block.steps[1].results = vec![Value(2)]).ends_with("not those of its nests"));
    let as_window =
        |block: &mut Block| block.steps[0].action = Action::Window(block.steps[0].action.nests()[0].clone());
    assert!(fault(as_window).ends_with("a window computes"));
}
