//! `Einsum`, as matrix products from left to right.

use crate::front::onnx::errors::{Result, invalid, require};
use crate::front::onnx::node::{Node, Operator, one};
use crate::front::onnx::tensors::Val;
use crate::ir::{MAX_RANK, Size};

pub const OPERATORS: &[Operator] = &[one("Einsum", einsum)];

/// A letter, or below the letters, one of the axes of `...`. The last of those is `MAX_RANK - 1`.
type Label = u8;

struct Term {
    x: Val,
    labels: Vec<Label>,
}

fn labels(text: &str, dots: impl Fn(usize) -> Option<usize>) -> Result<Vec<Label>> {
    let (front, back) = text.split_once("...").unwrap_or((text, ""));
    require(front.bytes().chain(back.bytes()).all(|it| it.is_ascii_alphabetic()), "the equation is malformed")?;
    let count = if text.contains("...") { dots(front.len() + back.len()) } else { Some(0) };
    let first =
        count.and_then(|count| MAX_RANK.checked_sub(count)).ok_or_else(|| invalid("a term has too many axes"))?;
    Ok(front.bytes().chain(first as u8..MAX_RANK as u8).chain(back.bytes()).collect())
}

impl Term {
    /// Takes the diagonal wherever a label is repeated.
    fn new(mut x: Val, mut labels: Vec<Label>) -> Result<Term> {
        require(labels.len() == x.rank(), "a term does not have the rank of its input")?;
        let twin =
            |labels: &[Label], axis: usize| Some((labels[..axis].iter().position(|it| *it == labels[axis])?, axis));
        while let Some((first, second)) = (0..labels.len()).find_map(|axis| twin(&labels, axis)) {
            let side = x.shape[first].clone();
            x.emitter
                .check(&x.emitter.size(&side).equals(&x.shape[second])?, "Einsum: a diagonal needs equal extents")?;
            let square = x.move_axis(second, first + 1)?.merge(first..first + 2)?;
            x = square.slice(first, &Size::ZERO, &side.plus(&Size::ONE), &side)?;
            labels.remove(second);
        }
        Ok(Term { x, labels })
    }

    /// With those of `order` that it has, in that order, and summed over its other labels.
    fn arranged(&self, order: &[Label]) -> Result<Val> {
        let dropped = Vec::from_iter((0..self.labels.len()).filter(|&axis| !order.contains(&self.labels[axis])));
        let left = Vec::from_iter(self.labels.iter().filter(|label| order.contains(label)));
        let permutation = Vec::from_iter(order.iter().filter_map(|label| left.iter().position(|it| *it == label)));
        self.x.sum(&dropped, false)?.permute(&permutation)
    }

    fn times(&self, other: &Term, needed: &[Label]) -> Result<Term> {
        let pick = |own: &Term, rest: &Term, is_shared: bool, is_needed: bool| {
            let fits = |label: &Label| (rest.labels.contains(label), needed.contains(label)) == (is_shared, is_needed);
            Vec::from_iter(own.labels.iter().copied().filter(fits))
        };
        let (batch, inner) = (pick(self, other, true, true), pick(self, other, true, false));
        let (rows, columns) = (pick(self, other, false, true), pick(other, self, false, true));
        let a = self.arranged(&[&batch[..], &rows, &inner].concat())?;
        let b = other.arranged(&[&batch[..], &inner, &columns].concat())?;
        let (front, middle, back) = (batch.len(), batch.len() + rows.len(), batch.len() + inner.len());
        let depth = a.emitter.joint_shape(&a.shape[middle..], &b.shape[front..back])?;
        let left = a.expand(&[&a.shape[..middle], &depth].concat())?.merge(middle..a.rank())?.merge(front..middle)?;
        let right = b.expand(&[&b.shape[..front], &depth, &b.shape[back..]].concat())?;
        let product = left.matmul(&right.merge(back..b.rank())?.merge(front..back)?)?;
        let x = product.reshape(&[&product.shape[..front], &a.shape[front..middle], &b.shape[back..]].concat())?;
        Ok(Term { x, labels: [batch, rows, columns].concat() })
    }
}

fn einsum(n: &Node) -> Result<Val> {
    let (equation, inputs) = (n.text("equation", "").replace(' ', ""), n.inputs_from(0)?);
    let (left, right) = equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    require(left.split(',').count() == inputs.len() && inputs.len() <= 64, "there must be a term for each input")?;
    let given = left.split(',').zip(&inputs).map(|(text, x)| labels(text, |letters| x.rank().checked_sub(letters)));
    let given = given.collect::<Result<Vec<_>>>()?;
    let all = given.concat();
    let is_dot = |label: &Label| usize::from(*label) < MAX_RANK;
    let count = |label: &Label| all.iter().filter(|it| *it == label).count();
    let present = || (0..=b'z').filter(|label| count(label) > 0);
    let result = match right {
        Some(text) => labels(text, |_| Some(present().filter(is_dot).count()))?,
        None => present().filter(|label| is_dot(label) || count(label) == 1).collect(),
    };
    require(result.iter().all(|label| count(label) > 0), "the result has a label that no input has")?;
    let mut product = Term::new(inputs[0].clone(), given[0].clone())?;
    for nth in 1..inputs.len() {
        let needed = [&result[..], &given[nth + 1..].concat()].concat();
        product = product.times(&Term::new(inputs[nth].clone(), given[nth].clone())?, &needed)?;
    }
    product.arranged(&result)
}
