//! `einsum`, as products of two operands at a time.
//!
//! The order depends on the subscripts alone, never on a size, so the bits do not either.

use super::arguments::Arguments;
use super::builtin::builtins;
use crate::diagnostics::Code;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::tensors::errors::counted;
use crate::front::mind::values::dtypes::is_number;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Binary, Op, Reduction, Size, Symbolic, broadcast_shapes, show_shape};
use indexmap::IndexSet;
use std::collections::{BTreeMap, BTreeSet};

builtins! {
    "einsum": ("subscripts", "a"; "...") => einsum,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Label {
    /// An axis under `...`, counted back from the last of them.
    Batch(std::cmp::Reverse<usize>),
    Letter(char),
}

/// The error is a code and a reason.
type Parsed<T> = Result<T, (Code, String)>;

/// An operand, with a label for each axis.
struct Term {
    x: Tensor,
    labels: Vec<Label>,
}

fn einsum<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a, Tensor> {
    let mut operands = Vec::new();
    for arg in args.starting_at(1) {
        operands.push(e.at(arg.span, |e| e.as_tensor(&arg.value))?);
    }
    operands.iter().try_for_each(|x| e.same_dtype(&operands[0], x, args.name))?;
    e.allow(operands[0].dtype, args.name, is_number)?;
    let (inputs, output) = args.read(e, 0, |e, value| match value {
        Val::Text(text) => parse(text, &operands).or_else(|(code, why)| e.fail(code, format!("`einsum`: {why}"))),
        _ => e.expected("subscripts, such as \"ij,jk->ik\"", value),
    })?;
    e.check_rank(output.len())?;
    let terms = operands.into_iter().zip(inputs).map(|(x, labels)| Term { x, labels }).collect();
    let mut terms = agree(e, terms)?;
    while terms.len() > 1 {
        // Each round weighs every pair against every term.
        e.spend(terms.len().saturating_pow(3) / 8);
        let (first, second) = e.at(e.span, |_| Ok(next_pair(&terms, &output)))?;
        let kept = needed(&terms, (first, second), &output);
        let (b, a) = (terms.remove(second), terms.remove(first));
        terms.insert(first, product(e, a, b, &kept)?);
    }
    let last = summed(e, terms.remove(0), &output)?;
    Ok(arranged(e, &last, &output))
}

/// The labels of each operand and of the result.
fn parse(text: &str, operands: &[Tensor]) -> Parsed<(Vec<Vec<Label>>, Vec<Label>)> {
    let text = text.replace(' ', "");
    let (left, right) = text.split_once("->").map_or((&*text, None), |(left, right)| (left, Some(right)));
    let written: Vec<_> = left.split(',').collect();
    if written.len() != operands.len() {
        let why = format!("the subscripts are for {}, not {}", counted(written.len(), "operand"), operands.len());
        return Err((Code::ARGUMENT_COUNT, why));
    }
    let mut inputs = Vec::new();
    for (part, x) in written.into_iter().zip(operands) {
        let own = labels(part, x.rank().saturating_sub(labels(part, 0)?.len()))?;
        if own.len() != x.rank() {
            return Err((Code::RANK_MISMATCH, format!("`{part}` does not fit the shape {}", show_shape(&x.shape))));
        }
        inputs.push(own);
    }
    let all = inputs.concat();
    let batch: BTreeSet<_> = all.iter().copied().filter(|label| matches!(label, Label::Batch(_))).collect();
    let Some(right) = right else {
        let once = all.iter().copied().filter(|label| all.iter().filter(|other| *other == label).count() == 1);
        return Ok((inputs, BTreeSet::from_iter(once.chain(batch)).into_iter().collect()));
    };
    let output = labels(right, batch.len())?;
    for (position, label) in output.iter().enumerate() {
        match label {
            Label::Letter(letter) if output[..position].contains(label) => {
                return Err((Code::DUPLICATE_AXIS, format!("the result has `{letter}` twice")));
            }
            Label::Letter(letter) if !all.contains(label) => {
                return Err((Code::INVALID_AXIS, format!("no operand has the result's `{letter}`")));
            }
            _ => {}
        }
    }
    Ok((inputs, output))
}

/// With `skipped` axes for a `...`.
fn labels(part: &str, skipped: usize) -> Parsed<Vec<Label>> {
    let (before, skipped, after) =
        part.split_once("...").map_or((part, 0, ""), |(before, after)| (before, skipped, after));
    if let Some(other) = before.chars().chain(after.chars()).find(|character| !character.is_alphabetic()) {
        return Err((Code::SYNTAX, format!("a subscript is a letter or one `...`, not `{other}`")));
    }
    let batch = (0..skipped).rev().map(|back| Label::Batch(std::cmp::Reverse(back)));
    Ok(before.chars().map(Label::Letter).chain(batch).chain(after.chars().map(Label::Letter)).collect())
}

/// Gives each label one extent, and leaves it once in a term. An extent of 1 stretches, so its axis is dropped.
fn agree<'a>(e: &mut Emitter<'a>, terms: Vec<Term>) -> Lowered<'a, Vec<Term>> {
    let mut extents = BTreeMap::new();
    for Term { x, labels } in &terms {
        for (label, own) in labels.iter().zip(&x.shape) {
            let known = extents.entry(*label).or_insert_with(|| vec![Size::ONE]);
            let Some(joint) = broadcast_shapes(known, std::slice::from_ref(own)) else {
                let name = if let Label::Letter(letter) = label { letter.to_string() } else { "...".to_owned() };
                let message = format!("`einsum`: `{name}` stands for both {} and {own}", known[0]);
                return e.fail_shapes(Code::DIMENSION_MISMATCH, message, &[x]);
            };
            *known = joint;
        }
    }
    let is_product = terms.len() > 1;
    let agreed = |Term { x, mut labels }| {
        let stretches = |&axis: &usize| x.shape[axis] == Size::ONE && extents[&labels[axis]][0] != Size::ONE;
        let ones: Vec<_> = (0..labels.len()).filter(stretches).collect();
        ones.iter().rev().for_each(|&axis| _ = labels.remove(axis));
        let x = e.squeeze(&x, ones);
        let x = if is_product { e.widen_bytes(&x, &Op::Matmul) } else { x };
        let shape: Vec<_> = labels.iter().map(|label| extents[label][0].clone()).collect();
        let x = e.built(|e| e.broadcast_to(&x, &shape))?;
        diagonal(e, Term { x, labels })
    };
    terms.into_iter().map(agreed).collect()
}

fn diagonal<'a>(e: &mut Emitter<'a>, term: Term) -> Lowered<'a, Term> {
    let Term { x, labels } = &term;
    let Some(twice) = (0..labels.len()).find(|&axis| labels[..axis].contains(&labels[axis])) else { return Ok(term) };
    let (label, positions) = (labels[twice], e.positions(&x.shape[twice]));
    let axes = (0..labels.len()).filter(|&axis| labels[axis] == label);
    let table = e.table(x, &Vec::from_iter(axes.map(|axis| (axis, positions.clone()))), true)?;
    let labels = [label].into_iter().chain(labels.iter().copied().filter(|&other| other != label)).collect();
    let x = e.look_up(&table)?;
    diagonal(e, Term { x, labels })
}

/// The labels of a pair that the result or another term has, those of the result first and in its order.
fn needed(terms: &[Term], (first, second): (usize, usize), output: &[Label]) -> Vec<Label> {
    let others = terms.iter().enumerate().filter(|&(at, _)| at != first && at != second);
    let wanted = output.iter().chain(others.flat_map(|(_, term)| &term.labels));
    let own = wanted.filter(|label| terms[first].labels.contains(label) || terms[second].labels.contains(label));
    IndexSet::<Label>::from_iter(own.copied()).into_iter().collect()
}

/// Of the pairs that share a label, the first whose product has the fewest axes.
fn next_pair(terms: &[Term], output: &[Label]) -> (usize, usize) {
    let pairs = (0..terms.len()).flat_map(|first| (first + 1..terms.len()).map(move |second| (first, second)));
    let are_apart = |(a, b): (usize, usize)| !terms[a].labels.iter().any(|label| terms[b].labels.contains(label));
    pairs.min_by_key(|&pair| (are_apart(pair), needed(terms, pair, output).len())).expect("there are two terms")
}

fn summed<'a>(e: &mut Emitter<'a>, term: Term, kept: &[Label]) -> Lowered<'a, Term> {
    let axes: Vec<_> = (0..term.labels.len()).filter(|&axis| !kept.contains(&term.labels[axis])).collect();
    if axes.is_empty() {
        return Ok(term);
    }
    let op = Op::Reduce { kind: Reduction::Sum, axes, keepdims: false };
    let x = e.widen_bytes(&term.x, &op);
    Ok(Term { x: e.built(|e| e.apply(op, &[&x], x.dtype))?, labels: those(&term.labels, |label| kept.contains(label)) })
}

fn those(labels: &[Label], test: impl Fn(&Label) -> bool) -> Vec<Label> {
    labels.iter().copied().filter(test).collect()
}

/// With its axes in this order, and an extent of 1 for each label that it lacks.
fn arranged(e: &mut Emitter, term: &Term, order: &[Label]) -> Tensor {
    let places = order.iter().map(|label| term.labels.iter().position(|own| own == label));
    let moved = e.in_order(&term.x, places.clone().flatten().collect());
    e.unsqueeze(&moved, places.enumerate().filter(|(_, place)| place.is_none()).map(|(axis, _)| axis).collect())
}

fn product<'a>(e: &mut Emitter<'a>, a: Term, b: Term, kept: &[Label]) -> Lowered<'a, Term> {
    let a = summed(e, a, &[kept, &b.labels].concat())?;
    let b = summed(e, b, &[kept, &a.labels].concat())?;
    // The operand that has the result's last axis goes on the right, which spares a transposition.
    let (a, b) = if kept.last().is_some_and(|last| !b.labels.contains(last)) { (b, a) } else { (a, b) };
    let batch = those(kept, |label| a.labels.contains(label) && b.labels.contains(label));
    let inner = those(&a.labels, |label| !kept.contains(label));
    let [rows, columns] = [&b, &a].map(|other| those(kept, |label| !other.labels.contains(label)));
    let labels = [&batch[..], &rows, &columns].concat();
    e.check_rank(labels.len() + inner.len())?;
    if inner.is_empty() || (!batch.is_empty() && (rows.is_empty() || columns.is_empty())) {
        let labels = [kept, &inner].concat();
        let [a, b] = [&a, &b].map(|term| arranged(e, term, &labels));
        let x = e.binary(Binary::Mul, "einsum", &a, &b)?;
        return summed(e, Term { x, labels }, kept);
    }
    let extents = |labels: &[Label]| -> Vec<Size> {
        let all = || a.labels.iter().zip(&a.x.shape).chain(b.labels.iter().zip(&b.x.shape));
        labels.iter().filter_map(|label| Some(all().find(|(own, _)| *own == label)?.1.clone())).collect()
    };
    let [left, right] = [(&a, [&rows, &inner]), (&b, [&inner, &columns])].map(|(term, groups)| {
        let moved = arranged(e, term, &[&batch[..], groups[0], groups[1]].concat());
        let merged = groups.into_iter().filter(|group| !group.is_empty()).map(|group| Size::product(&extents(group)));
        shaped(e, moved, &Vec::from_iter(extents(&batch).into_iter().chain(merged)))
    });
    let x = e.matmul(&left, &right)?;
    Ok(Term { x: shaped(e, x, &extents(&labels)), labels })
}

fn shaped(e: &mut Emitter, x: Tensor, shape: &[Size]) -> Tensor {
    if x.shape == shape { x } else { e.reshaped(&x, shape) }
}
