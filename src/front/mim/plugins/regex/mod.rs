//! `%regex`: patterns in normal form, and the tables that match them.

mod automaton;
mod bytes;
mod minimal;
mod scanner;
mod table;

pub use table::Table;

use super::Call;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use bytes::Bytes;

/// The outermost operator of a pattern.
#[derive(Clone, Copy)]
enum Pattern {
    Empty,
    /// One byte of a set.
    Class(Bytes),
    Sequence([Def; 2]),
    Either([Def; 2]),
    Repeat(Count, Def),
    NotAhead(Def),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Count {
    Optional,
    Star,
    Plus,
}

/// In the order of the sub-tags.
const COUNTS: [Count; 3] = [Count::Optional, Count::Star, Count::Plus];

impl Pattern {
    /// `None` while it is not known.
    fn of(world: &mut World, def: Def) -> Built<Option<Pattern>> {
        if let Kind::Axiom(position) = world.kind(def) {
            return Ok(match &*world.axioms[position as usize].name {
                "%regex.empty" => Some(Pattern::Empty),
                "%regex.any" => Some(Pattern::Class(Bytes::ALL)),
                _ => None,
            });
        }
        let Some(call) = world.as_call(def) else { return Ok(None) };
        let (last, is_pair) = (call.last(), world.literal_value(call.arguments[0]) == Some(2));
        Ok(match &*call.axiom.tag {
            "%regex.conj" if is_pair => Some(Pattern::Sequence(world.both(last)?)),
            "%regex.disj" if is_pair => Some(Pattern::Either(world.both(last)?)),
            "%regex.range" => range(world, last)?.map(Pattern::Class),
            "%regex.not_" => class(world, last)?.map(|bytes| Pattern::Class(bytes.complement())),
            "%regex.quant" => Some(Pattern::Repeat(COUNTS[call.axiom.sub], last)),
            "%regex.neg_lookahead" => Some(Pattern::NotAhead(last)),
            _ => None,
        })
    }
}

/// Whether `def` has the type of a pattern.
pub fn is_pattern(world: &World, def: Def) -> bool {
    world.annexes.get("%regex.any").is_some_and(|&any| world.are_equal(world.ty(any), world.ty(def)))
}

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    match &*call.axiom.tag {
        "%regex.conj" => listed(world, call)?.map(|parts| sequence(world, &parts)).transpose(),
        "%regex.disj" => listed(world, call)?.map(|parts| either(world, &parts)).transpose(),
        "%regex.range" => range(world, call.last())?.map(|bytes| spell(world, Vec::new(), bytes)).transpose(),
        "%regex.not_" => complement(world, call.last()),
        "%regex.quant" => repeat(world, COUNTS[call.axiom.sub], call.last()),
        _ => Ok(None),
    }
}

fn listed(world: &mut World, call: &Call) -> Built<Option<Vec<Def>>> {
    world.literal_value(call.arguments[0]).map(|count| world.projections(call.last(), count)).transpose()
}

fn range(world: &mut World, ends: Def) -> Built<Option<Bytes>> {
    let [a, b] = world.both(ends)?.map(|end| world.literal_value(end).map(|end| end as u8));
    Ok(a.zip(b).map(|(a, b)| Bytes::between(a.min(b), a.max(b))))
}

/// The leaves of a tree whose inner nodes `halves` takes apart, from left to right.
fn leaves(world: &mut World, roots: &[Def], halves: fn(Pattern) -> Option<[Def; 2]>) -> Built<Vec<Def>> {
    let (mut waiting, mut found) = (Vec::from_iter(roots.iter().rev().copied()), Vec::new());
    while let Some(def) = waiting.pop() {
        world.burn_fuel()?;
        match Pattern::of(world, def)?.and_then(halves) {
            Some([left, right]) => waiting.extend([right, left]),
            None => found.push(def),
        }
    }
    Ok(found)
}

/// The bytes that some alternatives match on their own, and the other alternatives.
fn alternatives(world: &mut World, roots: &[Def]) -> Built<(Bytes, Vec<Def>)> {
    let (mut bytes, mut others) = (Bytes::NONE, Vec::new());
    for def in leaves(world, roots, |pattern| if let Pattern::Either(both) = pattern { Some(both) } else { None })? {
        match Pattern::of(world, def)? {
            Some(Pattern::Class(more)) => bytes = bytes.union(more),
            _ => others.push(def),
        }
    }
    Ok((bytes, others))
}

fn class(world: &mut World, def: Def) -> Built<Option<Bytes>> {
    alternatives(world, &[def]).map(|(bytes, others)| others.is_empty().then_some(bytes))
}

/// An application that is in normal form already.
fn as_written(world: &mut World, callee: Def, argument: Def) -> Built {
    world.intern(Kind::App, world.operands(world.ty(callee))[1], vec![callee, argument])
}

/// Pairs that nest to the left.
fn chain(world: &mut World, operator: &str, first: Def, rest: &[Def]) -> Built {
    let two = world.nat(2)?;
    let callee = world.apply_annex(operator, &[two])?;
    rest.iter()
        .try_fold(first, |left, &right| world.tuple(vec![left, right]).and_then(|pair| as_written(world, callee, pair)))
}

fn sequence(world: &mut World, parts: &[Def]) -> Built {
    let empty = world.apply_annex("%regex.empty", &[])?;
    let parts: Vec<_> = parts.iter().copied().filter(|&part| part != empty).collect();
    let Some((&first, rest)) = parts.split_first() else { return Ok(empty) };
    let rest = leaves(world, rest, |pattern| if let Pattern::Sequence(both) = pattern { Some(both) } else { None })?;
    chain(world, "%regex.conj", first, &rest)
}

fn either(world: &mut World, parts: &[Def]) -> Built {
    let (bytes, mut others) = alternatives(world, parts)?;
    others.sort_by_key(|&other| world.order(other));
    others.dedup();
    spell(world, others, bytes)
}

/// The choice among some patterns and the fewest ranges that cover `bytes`.
fn spell(world: &mut World, mut parts: Vec<Def>, bytes: Bytes) -> Built {
    let any = world.apply_annex("%regex.any", &[])?;
    if bytes == Bytes::ALL {
        parts.insert(0, any);
    } else {
        let callee = world.apply_annex("%regex.range", &[])?;
        for ends in bytes.ranges() {
            let ends = ends.into_iter().map(|end| world.index(256, end.into())).collect::<Built<_>>()?;
            parts.push(world.tuple(ends).and_then(|ends| as_written(world, callee, ends))?);
        }
    }
    match parts.split_first() {
        Some((&first, rest)) => chain(world, "%regex.disj", first, rest),
        None => world.apply_annex("%regex.not_", &[]).and_then(|callee| as_written(world, callee, any)),
    }
}

fn complement(world: &mut World, operand: Def) -> Built<Option<Def>> {
    let (bytes, others) = alternatives(world, &[operand])?;
    if let Some(&wrong) = others.iter().find(|&&other| world.is_closed(other)) {
        let message = format!("`%regex.not_` takes a set of bytes, and `{}` is none", world.show(wrong));
        return Err(world.error(Code::TYPE_MISMATCH, message).note("`%regex.neg_lookahead` takes any pattern"));
    }
    others.is_empty().then(|| spell(world, others, bytes.complement())).transpose()
}

/// Two equal counts are one, and two different ones are a star.
fn repeat(world: &mut World, count: Count, operand: Def) -> Built<Option<Def>> {
    match Pattern::of(world, operand)? {
        Some(Pattern::Empty) => Ok(Some(operand)),
        Some(Pattern::Repeat(inner, _)) if inner == count => Ok(Some(operand)),
        Some(Pattern::Repeat(_, repeated)) => world.apply_annex("%regex.quant.star", &[repeated]).map(Some),
        _ => Ok(None),
    }
}
