//! The operators that have subgraphs.

use crate::front::onnx::element::BOOL;
use crate::front::onnx::errors::{Result, require, unsupported};
use crate::front::onnx::node::{Node, Operator, several};
use crate::front::onnx::proto;
use crate::front::onnx::tensors::{Lists, Step, Val, int};
use crate::ir::Size;

pub const OPERATORS: &[Operator] = &[several("If", branch), several("Loop", repeat), several("Scan", scan)];

fn branch(n: &Node) -> Result<Vec<Val>> {
    let (then, otherwise) = (n.graph("then_branch")?, n.graph("else_branch")?);
    n.emitter.branch(&n.input(0)?, &|| n.surroundings.run(then, &[]), &|| n.surroundings.run(otherwise, &[]))
}

fn step(mut results: Vec<Val>, carried: usize) -> Result<Step> {
    require(results.len() >= carried, "the body has too few outputs")?;
    require(results[carried..].iter().all(|row| row.sequence.is_none()), "only tensors can be stacked")?;
    Ok(Step { rows: results.split_off(carried), carried: results })
}

/// Whether the body's condition is the one that it was given, so that a loop that starts goes on to its count.
fn passes_condition_on(body: &proto::Graph) -> bool {
    let (Some(given), Some(result)) = (body.inputs.get(1), body.outputs.first()) else { return false };
    let copies = |node: &proto::Node| {
        node.full_operator() == "Identity" && node.inputs == [&*given.name] && node.outputs == [&*result.name]
    };
    given.name == result.name || body.nodes.iter().any(copies)
}

fn repeat(n: &Node) -> Result<Vec<Val>> {
    let (body, limit) = (n.graph("body")?, n.optional(0).map(|count| count.natural()).transpose()?);
    let condition = n.optional(1).map(|condition| condition.reshape(&[])).transpose()?;
    let is_counted =
        limit.is_some() && condition.as_ref().is_none_or(|it| it.as_number() == Some(1.0) && passes_condition_on(body));
    let given = [vec![condition.unwrap_or(n.emitter.number(1.0, BOOL))], n.values_from(2)?].concat();
    let lists = Lists::new(&given);
    let initial = lists.initial()?;
    require(initial[0].element == BOOL, "the condition must be a `bool`")?;
    let turn = |index: &Size, carried: &[Val]| {
        let inputs = [vec![n.emitter.size(index)], lists.inside(carried)].concat();
        let mut step = lists.appended(carried, step(n.surroundings.run(body, &inputs)?, carried.len())?)?;
        step.carried[0] = step.carried[0].reshape(&[])?;
        Ok(step)
    };
    let results = n.emitter.repeat(&limit.unwrap_or(int(i64::MAX)), !is_counted, &initial, &turn)?;
    Ok(lists.results(results)?.split_off(1))
}

fn scan(n: &Node) -> Result<Vec<Val>> {
    if n.opset < 9 {
        return Err(unsupported("the Scan of opset 8"));
    }
    let (body, mut states, scanned) = (n.graph("body")?, n.inputs_from(0)?, n.count("num_scan_inputs", None)? as usize);
    require(scanned <= states.len(), "there are fewer inputs than `num_scan_inputs`")?;
    let [input_axes, input_ways, output_axes, output_ways] =
        ["scan_input_axes", "scan_input_directions", "scan_output_axes", "scan_output_directions"]
            .map(|name| n.ints(name).unwrap_or_default());
    let nth_of = |list: &[i64], nth: usize| list.get(nth).copied().unwrap_or(0);
    let turned = |x: Val, way: i64| if way == 0 { Ok(x) } else { x.flip(0) };
    let arranged =
        |(nth, x): (usize, Val)| turned(x.move_axis(x.axis(nth_of(input_axes, nth))?, 0)?, nth_of(input_ways, nth));
    let sequences =
        states.split_off(states.len() - scanned).into_iter().enumerate().map(arranged).collect::<Result<Vec<_>>>()?;
    let length = &sequences[0].shape[0];
    for sequence in &sequences {
        n.emitter.check(&n.emitter.size(length).equals(&sequence.shape[0])?, "Scan: the sequences differ in length")?;
    }
    let turn = |index: &Size, carried: &[Val]| {
        let items = sequences.iter().map(|sequence| sequence.at(0, index)).collect::<Result<Vec<_>>>()?;
        step(n.surroundings.run(body, &[carried, &items].concat())?, carried.len())
    };
    let mut results = n.emitter.repeat(length, false, &states, &turn)?;
    for (nth, rows) in results[states.len()..].iter_mut().enumerate() {
        *rows = turned(rows.clone(), nth_of(output_ways, nth))?.move_axis(0, rows.axis(nth_of(output_axes, nth))?)?;
    }
    Ok(results)
}
