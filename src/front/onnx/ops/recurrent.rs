//! Recurrent layers. The inputs of all steps are multiplied at once, and only the state's products are in the loop.

use super::activations::{elu, hard_sigmoid, leaky, softplus, softsign};
use crate::front::onnx::element::I64;
use crate::front::onnx::errors::{Result, invalid, require, unsupported};
use crate::front::onnx::node::{Node, Operator, several};
use crate::front::onnx::proto::Kind;
use crate::front::onnx::tensors::{Step, Val, int};
use crate::ir::{Size, Unary};

pub const OPERATORS: &[Operator] = &[
    several("RNN", |n| layer(n, &Cell { gates: 1, states: 1, activations: &["Tanh"], step: plain })),
    several("GRU", |n| layer(n, &Cell { gates: 3, states: 1, activations: &["Sigmoid", "Tanh"], step: gated })),
    several("LSTM", |n| layer(n, &Cell { gates: 4, states: 2, activations: &["Sigmoid", "Tanh", "Tanh"], step: lstm })),
];

struct Cell {
    gates: i64,
    states: usize,
    activations: &'static [&'static str],
    /// From the input's share of the gates and the states, to the next states.
    step: fn(&Direction, &Val, &[Val]) -> Result<Vec<Val>>,
}

type Activation = Box<dyn Fn(&Val) -> Result<Val>>;

struct Direction<'a> {
    node: &'a Node<'a>,
    index: Size,
    width: Size,
    /// `[width, gates * width]`.
    weights: Val,
    bias: Option<Val>,
    activations: &'a [Activation],
}

impl Direction<'_> {
    fn gate(&self, all: &Val, nth: i64) -> Result<Val> {
        all.nth_part(all.axis(-1)?, nth, &self.width)
    }

    fn activate(&self, nth: usize, x: &Val) -> Result<Val> {
        let clipped =
            self.node.optional_float("clip").map_or(Ok(x.clone()), |limit| x.at_least(-limit)?.at_most(limit));
        self.activations[nth](&clipped?)
    }

    fn gates(&self, input: &Val, hidden: &Val) -> Result<Val> {
        hidden.matmul(&self.weights)?.plus_any(self.bias.clone())?.plus(input)
    }
}

fn plain(direction: &Direction, input: &Val, states: &[Val]) -> Result<Vec<Val>> {
    Ok(vec![direction.activate(0, &direction.gates(input, &states[0])?)?])
}

fn gated(direction: &Direction, input: &Val, states: &[Val]) -> Result<Vec<Val>> {
    let (hidden, resets_late) = (&states[0], direction.node.flag("linear_before_reset"));
    let columns = |x: &Val, first: i64, count: i64| {
        let [first, count] = [first, count].map(|gates| direction.width.times(&int(gates)));
        x.part(x.axis(-1)?, &first, &count)
    };
    let product = |state: &Val, first, count| {
        let bias = direction.bias.as_ref().map(|bias| columns(bias, first, count)).transpose()?;
        state.matmul(&columns(&direction.weights, first, count)?)?.plus_any(bias)
    };
    let own = product(hidden, 0, if resets_late { 3 } else { 2 })?;
    let gate = |nth| direction.activate(0, &direction.gate(input, nth)?.plus(direction.gate(&own, nth)?)?);
    let (update, reset) = (gate(0)?, gate(1)?);
    let recalled =
        if resets_late { direction.gate(&own, 2)?.times(reset)? } else { product(&hidden.times(reset)?, 2, 1)? };
    let candidate = direction.activate(1, &direction.gate(input, 2)?.plus(recalled)?)?;
    Ok(vec![update.like(1.0).minus(&update)?.times(candidate)?.plus(update.times(hidden)?)?])
}

fn lstm(direction: &Direction, input: &Val, states: &[Val]) -> Result<Vec<Val>> {
    let (gates, old) = (direction.gates(input, &states[0])?, &states[1]);
    let peepholes = direction.node.optional(7).map(|all| all.wide().at(0, &direction.index)).transpose()?;
    let gate = |nth, cell: &Val| {
        let seen = peepholes.as_ref().map(|all| direction.gate(all, nth)?.times(cell)).transpose()?;
        direction.activate(0, &direction.gate(&gates, nth)?.plus_any(seen)?)
    };
    let admit = gate(0, old)?;
    let keep = if direction.node.flag("input_forget") { admit.like(1.0).minus(&admit)? } else { gate(2, old)? };
    let cell = keep.times(old)?.plus(admit.times(direction.activate(1, &direction.gate(&gates, 3)?)?)?)?;
    Ok(vec![gate(1, &cell)?.times(direction.activations[2](&cell)?)?, cell])
}

/// Those of all directions. Each that has parameters takes the next ones from the lists.
fn activations(n: &Node, cell: &Cell, directions: usize) -> Result<Vec<Activation>> {
    let names: Vec<String> = match n.attribute("activations", Kind::Texts) {
        Some(given) => given.texts.iter().map(|name| String::from_utf8_lossy(name).into()).collect(),
        None => cell.activations.repeat(directions).into_iter().map(String::from).collect(),
    };
    require(names.len() >= directions * cell.activations.len(), "there are too few activations")?;
    let [mut alphas, mut betas] =
        ["activation_alpha", "activation_beta"].map(|name| n.floats(name).unwrap_or_default().iter());
    let mut alpha = |default: f32| f64::from(alphas.next().copied().unwrap_or(default));
    let mut beta = |default: f32| f64::from(betas.next().copied().unwrap_or(default));
    let with = |a: f64, b: f64, function: fn(&Val, f64, f64) -> Result<Val>| -> Activation {
        Box::new(move |x| function(x, a, b))
    };
    let activation = |name: &String| -> Result<Activation> {
        Ok(match &*name.to_ascii_lowercase() {
            "tanh" => Box::new(Val::tanh),
            "sigmoid" => Box::new(Val::sigmoid),
            "softsign" => Box::new(softsign),
            "softplus" => Box::new(softplus),
            "relu" => Box::new(|x| x.unary(Unary::Relu)),
            "affine" => with(alpha(1.0), beta(0.0), |x, a, b| x.times(a)?.plus(b)),
            "leakyrelu" => with(alpha(0.01), 0.0, |x, a, _| leaky(x, &x.like(a))),
            "thresholdedrelu" => with(alpha(1.0), 0.0, |x, a, _| x.only_if(&x.above(a)?, 0)),
            "scaledtanh" => with(alpha(1.0), beta(1.0), |x, a, b| x.times(b)?.tanh()?.times(a)),
            "hardsigmoid" => with(alpha(0.2), beta(0.5), hard_sigmoid),
            "elu" => with(alpha(1.0), 0.0, |x, a, _| elu(x, a)),
            _ => return Err(unsupported(format!("the activation `{name}`"))),
        })
    };
    names.iter().map(activation).collect()
}

fn layer(n: &Node, cell: &Cell) -> Result<Vec<Val>> {
    n.ignore(&["hidden_size"]);
    let (way, batch_is_first) = (n.choice("direction", &["forward", "reverse", "bidirectional"])?, n.flag("layout"));
    let swapped = |x: Val| x.wide().permute(if batch_is_first { &[1, 0, 2] } else { &[0, 1, 2] });
    let (x, directions) = (swapped(n.input(0)?)?, if way == "bidirectional" { 2 } else { 1 });
    let ([length, batch, _], [_, all_gates, width]) = (x.dims()?, n.input(2)?.dims()?);
    if all_gates.contradicts(&width.times(&int(cell.gates))) {
        return Err(invalid(format!("the recurrent weights must have {} rows for each column", cell.gates)));
    }
    let lengths = n.optional(4).map(|lengths| lengths.cast(I64)?.reshape(&[batch.clone(), int(1)])).transpose()?;
    let (activations, mut results) = (activations(n, cell, directions)?, Vec::new());
    for nth in 0..directions {
        let (index, is_reverse) = (int(nth as i64), way == "reverse" || nth == 1);
        let own = |position| n.input(position)?.wide().at(0, &index);
        let bias = |half| n.optional(3).map(|_| own(3)?.nth_part(0, half, &all_gates)).transpose();
        let inputs = x.matmul(&own(1)?.transpose()?)?.plus_any(bias(0)?)?;
        let (weights, activations) = (own(2)?.transpose()?, &activations[nth * cell.activations.len()..]);
        let direction =
            Direction { node: n, index: index.clone(), width: width.clone(), weights, bias: bias(1)?, activations };
        let initial = |state| {
            let given = n.optional(5 + state).map(|all| swapped(all)?.at(0, &index));
            given.unwrap_or(Ok(x.like(0.0)))?.expand(&[batch.clone(), width.clone()])
        };
        let turn = |step: &Size, states: &[Val]| {
            let time = if is_reverse { length.minus(&Size::ONE).minus(step) } else { step.clone() };
            let next = (cell.step)(&direction, &inputs.at(0, &time)?, states)?;
            let Some(is_on) = lengths.as_ref().map(|lengths| lengths.above(&time)).transpose()? else {
                return Ok(Step { rows: vec![next[0].clone()], carried: next });
            };
            let carried = next.iter().zip(states).map(|(new, old)| new.only_if(&is_on, old)).collect::<Result<_>>()?;
            Ok(Step { rows: vec![next[0].only_if(&is_on, 0)?], carried })
        };
        let mut ends =
            n.emitter.repeat(&length, false, &(0..cell.states).map(initial).collect::<Result<Vec<_>>>()?, &turn)?;
        let steps = ends.remove(cell.states);
        // As in ONNX Runtime, an empty sequence ends in zeros.
        if let Some(lengths) = &lengths {
            ends = ends.iter().map(|state| state.only_if(&lengths.above(0)?, 0)).collect::<Result<_>>()?;
        }
        ends.insert(0, if is_reverse { steps.flip(0)? } else { steps });
        results.push(ends);
    }
    let output = |nth: usize| {
        let parts = Vec::from_iter(results.iter().map(|ends| ends[nth].clone()));
        let joined = match (nth, batch_is_first) {
            // Exporters put the directions beside the width at once.
            (0, _) => {
                n.emitter.stack(&parts, 2)?.permute(if batch_is_first { &[1, 0, 2, 3] } else { &[0, 2, 1, 3] })?
            }
            _ => n.emitter.stack(&parts, batch_is_first.into())?,
        };
        joined.cast(n.input(0)?.element)
    };
    (0..=cell.states).map(output).collect()
}
