//! `%core.nat` and `%core.ncmp`. Sums and products are polynomials in a normal form, so equal extents are one node.

use super::Call;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use std::collections::BTreeMap;

/// A larger polynomial is left as it is written.
const MAX_TERMS: usize = 32;
const MAX_DEGREE: usize = 16;

/// The coefficient of each product of factors, which are in structural order.
type Polynomial = BTreeMap<Vec<(bool, u64, Def)>, u64>;

pub fn normalize(world: &mut World, call: &Call) -> Built<Option<Def>> {
    let [a, b] = world.both(call.last())?;
    let polynomials =
        read(world, a, &mut (2 * MAX_TERMS * MAX_DEGREE)).zip(read(world, b, &mut (2 * MAX_TERMS * MAX_DEGREE)));
    let Some((x, y)) = polynomials else { return Ok(None) };
    if call.axiom.tag == "%core.ncmp" {
        return compare(call.axiom.sub, &x, &y).map(|holds| world.boolean(holds)).transpose();
    }
    let result = match call.axiom.word() {
        "add" => sum(x, y),
        "mul" => product(&x, &y),
        "div" => return quotient(x, &y).map(|quotient| write(world, quotient)).transpose(),
        _ if covers(&x, &y) => {
            Some(x.iter().map(|(term, count)| (term.clone(), count - y.get(term).unwrap_or(&0))).collect())
        }
        _ if covers(&y, &x) => Some(Polynomial::new()),
        _ => return Ok(None),
    };
    let result = result.ok_or_else(|| world.error(Code::LIMIT, "this `Nat` does not fit 64 bits"))?;
    is_small(&result).then(|| write(world, result)).transpose()
}

fn is_small(polynomial: &Polynomial) -> bool {
    polynomial.len() <= MAX_TERMS && polynomial.keys().all(|term| term.len() <= MAX_DEGREE)
}

/// Whether `x` is at least `y`, whatever the variables are.
fn covers(x: &Polynomial, y: &Polynomial) -> bool {
    y.iter().all(|(term, count)| x.get(term).is_some_and(|own| own >= count))
}

/// The relation's bits admit equal, less and greater. It is decided if it admits all that is possible, or none of it.
fn compare(relation: usize, x: &Polynomial, y: &Polynomial) -> Option<bool> {
    let (at_least, at_most) = (covers(x, y), covers(y, x));
    let may_be_equal = !(at_least || at_most) || x.get(&Vec::new()) == y.get(&Vec::new());
    let possible = usize::from(may_be_equal) | usize::from(!at_least) << 1 | usize::from(!at_most) << 2;
    (relation & possible == 0 || relation & possible == possible).then_some(relation & possible != 0)
}

fn sum(mut x: Polynomial, y: Polynomial) -> Option<Polynomial> {
    for (term, count) in y {
        let total = x.entry(term).or_default();
        *total = total.checked_add(count)?;
    }
    Some(x)
}

fn product(x: &Polynomial, y: &Polynomial) -> Option<Polynomial> {
    let mut pairs = x.iter().flat_map(|left| y.iter().map(move |right| (left, right)));
    pairs.try_fold(Polynomial::new(), |total, ((left, m), (right, n))| {
        let mut term = [&left[..], right].concat();
        term.sort_unstable();
        sum(total, Polynomial::from([(term, m.checked_mul(*n)?)]))
    })
}

/// It is a polynomial if a number divides the coefficient of every term that has a variable.
fn quotient(x: Polynomial, y: &Polynomial) -> Option<Polynomial> {
    if x.is_empty() || y.is_empty() {
        return Some(Polynomial::new());
    }
    let divisor = y.get(&Vec::new()).filter(|_| y.len() == 1)?;
    x.into_iter()
        .map(|(term, count)| (term.is_empty() || count % divisor == 0).then_some((term, count / divisor)))
        .collect()
}

/// `None` for one that is too large, which `steps` bounds the search for.
fn read(world: &mut World, def: Def, steps: &mut usize) -> Option<Polynomial> {
    *steps = steps.checked_sub(1)?;
    if let Some(value) = world.literal_value(def) {
        return Some((value != 0).then_some((Vec::new(), value)).into_iter().collect());
    }
    let Some(call) =
        world.as_call(def).filter(|call| call.axiom.tag == "%core.nat" && matches!(call.axiom.word(), "add" | "mul"))
    else {
        return Some(Polynomial::from([(vec![world.order(def)], 1)]));
    };
    let [a, b] = world.both(call.last()).ok()?;
    let (x, y) = (read(world, a, steps)?, read(world, b, steps)?);
    if call.axiom.word() == "add" { sum(x, y) } else { product(&x, &y) }.filter(is_small)
}

fn write(world: &mut World, polynomial: Polynomial) -> Built {
    let mut terms = Vec::new();
    for (term, count) in polynomial.into_iter().filter(|&(_, count)| count != 0) {
        let coefficient = (count != 1 || term.is_empty()).then(|| world.nat(count)).transpose()?;
        terms.push(chain(
            world,
            "%core.nat.mul",
            coefficient.into_iter().chain(term.into_iter().map(|(.., factor)| factor)).collect(),
        )?);
    }
    chain(world, "%core.nat.add", terms)
}

/// `a ∘ (b ∘ (...))`, as it is. No operands give 0.
fn chain(world: &mut World, name: &str, mut operands: Vec<Def>) -> Built {
    let last = operands.pop().map_or_else(|| world.nat(0), Ok)?;
    operands.into_iter().rev().try_fold(last, |rest, operand| {
        let (operator, pair) = (world.apply_annex(name, &[])?, world.tuple(vec![operand, rest])?);
        world.intern(Kind::App, World::NAT, vec![operator, pair])
    })
}
