//! All that may stand in `x[...]`, as slices and picks.

use super::emitter::{Emitter, Located};
use super::errors::counted;
use super::slices::{Subscript, update_slice};
use crate::diagnostics::{Code, Span};
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::{Binary, Compare, Op, Size, Symbolic, show_shape};

/// Only a negative literal counts from the end, since a computed negative index is usually a mistake.
#[derive(Clone)]
pub enum Place {
    FromStart(Size),
    FromEnd(i64),
}

#[derive(Clone)]
pub enum Written {
    At(Place, Span),
    Range {
        start: Option<Place>,
        end: Option<Place>,
        step: Option<Size>,
    },
    /// A tensor of indices, and whether it is a literal with negative ones.
    Picks(Tensor, bool),
    NewAxis,
    /// `...`
    Rest,
}

/// What an assignment does with the old part.
#[derive(Clone, Copy)]
pub enum Change<'t> {
    Replace,
    Modify,
    /// Through tensors of indices, each of equal indices adds its own term.
    Add(&'t Tensor),
}

/// A slice of `x`, and then picks along the axes of that slice.
struct Selection {
    /// With the new axes.
    x: Tensor,
    new_axes: Vec<usize>,
    slice: Vec<Subscript>,
    picks: Vec<(usize, Tensor)>,
    in_front: bool,
}

impl Written {
    const ALL: Written = Written::Range { start: None, end: None, step: None };

    pub fn is_position(&self) -> bool {
        matches!(self, Written::At(..))
    }

    pub fn is_picks(&self) -> bool {
        matches!(self, Written::Picks(..))
    }
}

impl<'a> Emitter<'a> {
    pub fn position(&mut self, place: &Place, extent: &Size) -> Lowered<'a, Size> {
        match *place {
            Place::FromStart(ref position) => Ok(position.clone()),
            Place::FromEnd(back) => {
                let message = || format!("index -{back} is out of bounds for an extent of {extent}");
                self.refuse_if(Size::Const(back).exceeds(extent), message)?;
                Ok(extent.minus(&Size::Const(back)))
            }
        }
    }

    /// With `...` spelt out.
    fn spelt_out(&mut self, x: &Tensor, written: &[Written]) -> Lowered<'a, Vec<Written>> {
        let used = written.iter().filter(|each| !matches!(each, Written::NewAxis | Written::Rest)).count();
        let Some(skipped) = x.rank().checked_sub(used) else {
            let message = format!("{} given for the shape {}", counted(used, "subscript"), show_shape(&x.shape));
            return self.fail_shapes(Code::RANK_MISMATCH, message, &[x]);
        };
        match Vec::from_iter(written.split(|each| matches!(each, Written::Rest)))[..] {
            [all] => Ok(all.to_vec()),
            [before, after] => Ok([before, &vec![Written::ALL; skipped], after].concat()),
            _ => self.fail(Code::SYNTAX, "`...` may stand only once among the subscripts"),
        }
    }

    fn selection(&mut self, x: &Tensor, written: &[Written], for_writing: bool) -> Lowered<'a, Selection> {
        let written = self.spelt_out(x, written)?;
        let new_axes = Vec::from_iter((0..written.len()).filter(|&axis| matches!(written[axis], Written::NewAxis)));
        self.check_rank(x.rank() + new_axes.len())?;
        let x = self.unsqueeze(x, new_axes.clone());
        let tensors = written.iter().filter(|each| each.is_picks()).count();
        let indexed =
            Vec::from_iter((0..written.len()).filter(|&axis| written[axis].is_picks() || written[axis].is_position()));
        let are_neighbours = indexed.windows(2).all(|pair| pair[1] == pair[0] + 1);
        let (mut slice, mut picks, mut dropped) = (Vec::new(), Vec::new(), 0);
        for (axis, (each, extent)) in written.into_iter().zip(&x.shape).enumerate() {
            slice.push(match each {
                Written::At(place, span) => {
                    let position = self.at(span, |this| this.position(&place, extent))?;
                    // As one more index, it spares the copy of a whole row.
                    if for_writing && tensors > 0 && are_neighbours {
                        self.check_position(&position, extent, span)?;
                        picks.push((axis, self.size_value(&position)));
                        Subscript::ALL
                    } else {
                        dropped += 1;
                        Subscript::At(position, span)
                    }
                }
                Written::Range { start, end, step } => {
                    let mut bound = |place: Option<Place>| place.map(|place| self.position(&place, extent)).transpose();
                    Subscript::Range { start: bound(start)?, end: bound(end)?, step }
                }
                Written::Picks(indices, from_end) => {
                    picks.push((axis - dropped, if from_end { self.wrapped(&indices, extent)? } else { indices }));
                    Subscript::ALL
                }
                Written::NewAxis | Written::Rest => Subscript::ALL,
            });
        }
        Ok(Selection { x, new_axes, slice, picks, in_front: tensors > 1 && !are_neighbours })
    }

    fn wrapped(&mut self, indices: &Tensor, extent: &Size) -> Lowered<'a, Tensor> {
        let (zero, extent) = (self.size_value(&Size::ZERO), self.size_value(extent));
        let is_negative = self.comparison(Compare::Lt, "<", indices, &zero)?;
        let shifted = self.binary(Binary::Add, "+", indices, &extent)?;
        self.combine(Op::Where, &[&is_negative, &shifted, indices], TypeVar::I64)
    }

    pub fn read_part(&mut self, x: &Tensor, written: &[Written]) -> Lowered<'a, Tensor> {
        let Selection { x, slice, picks, in_front, .. } = self.selection(x, written, false)?;
        let part = self.slice(&x, &slice)?;
        if picks.is_empty() {
            return Ok(part);
        }
        let table = self.table(&part, &picks, in_front)?;
        self.look_up(&table)
    }
}

/// `x` with a part replaced by what `rewrite` makes of it.
pub fn write_part<'a, L: Located<'a>>(
    this: &mut L,
    x: &Tensor,
    written: &[Written],
    change: Change,
    rewrite: impl FnOnce(&mut L, &Val<'a>) -> Lowered<'a>,
) -> Lowered<'a, Tensor> {
    let Selection { x, new_axes, slice, picks, in_front } = this.emitter().selection(x, written, true)?;
    let reads = !picks.is_empty() || !matches!(change, Change::Replace);
    let updated = update_slice(this, &x, &slice, reads, |this, part| {
        if picks.is_empty() {
            return rewrite(this, part);
        }
        let part = this.emitter().as_tensor(part)?;
        let table = this.emitter().table(&part, &picks, in_front)?;
        let new = match change {
            Change::Add(terms) => terms.clone().into(),
            Change::Replace => rewrite(this, &Val::Unknown)?,
            Change::Modify => this.emitter().look_up(&table).and_then(|old| rewrite(this, &old.into()))?,
        };
        let e = this.emitter();
        let new = e.as_tensor(&new)?;
        e.same_dtype(&part, &new, "=")?;
        let new = e.built(|e| e.broadcast_to(&new, &table.picked_shape()))?;
        Ok(if let Change::Add(_) = change { e.add_at(&table, &new) } else { e.put_at(&table, &new)? }.into())
    })?;
    Ok(this.emitter().squeeze(&updated, new_axes))
}
