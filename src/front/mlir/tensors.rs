//! The ops of `tensor`.

use super::field::{Field, Raised, Range, loops_of};
use super::raiser::{Origin, Raiser, Scope, body, unsupported};
use super::types::{Declared, refuse};
use crate::ir::{self, Extent, Scalar, Size, Symbolic};
use crate::mlir::ops::{self, DYNAMIC, Op};

impl<'e, 'c> Raiser<'e, 'c> {
    pub fn tensor_op(&mut self, op: Op<'c>, name: &str, args: &[Field<'e>]) -> Raised<Field<'e>> {
        let Some(&result) = ops::results(op).first() else { return unsupported(op) };
        let (out, declared) = (self.out, Declared::of(result)?);
        let zero = || out.constant(Scalar::int(declared.dtype, 0));
        Ok(match name {
            "cast" => args[0],
            "empty" => {
                let empty = zero().filling(&self.sizes(&declared.shape, &mut &*args, Self::extent)?);
                self.origins
                    .insert(empty.value(), Origin::Unfinished { parts: Vec::new(), axis: None, filled: Vec::new() });
                empty
            }
            "splat" => args[0].filling(&self.sizes(&declared.shape, &mut &args[1..], Self::extent)?),
            "generate" => self.generate(op, &self.sizes(&declared.shape, &mut &*args, Self::extent)?)?.1,
            "from_elements" => {
                let shape = self.sizes(&declared.shape, &mut &[][..], Self::extent)?;
                let tensor = match args {
                    [] => zero().filling(&shape),
                    [element] => element.reshaped(&shape),
                    _ => {
                        self.concat(&Vec::from_iter(args.iter().map(|x| x.reshaped(&[Size::ONE]))), 0)?.reshaped(&shape)
                    }
                };
                self.origins.insert(tensor.value(), Origin::Listed(args.to_vec()));
                tensor
            }
            "rank" => out.constant(Declared::of(ops::operands(op)[0])?.shape.len() as i64),
            "dim" => {
                let axis = args[1].as_int().and_then(|axis| args[0].shape().into_iter().nth(axis.try_into().ok()?));
                out.size(&axis.map_or_else(|| refuse("the axis must be a constant in range"), Ok)?)
            }
            "extract" => self.extract(args[0], &args[1..])?,
            "insert" => {
                let ranges = args[2..].iter().map(|&index| Ok(Range::at(self.size(index)?, Size::ONE)));
                args[1].updated(&ranges.collect::<Raised<Vec<_>>>()?, args[0])?
            }
            "extract_slice" => {
                let (mut wanted, sizes) = (declared.shape.iter().peekable(), listed(op, "static_sizes"));
                let dropped = (0..sizes.len()).filter(|&axis| wanted.next_if_eq(&&sizes[axis]).is_none());
                args[0].slice(&self.ranges(op, &args[1..])?).squeezed(&Vec::from_iter(dropped)).as_tensor()
            }
            "insert_slice" => self.insert_slice(args[1], &self.ranges(op, &args[2..])?, args[0])?,
            "pad" => self.pad(op, args[0], &args[1..])?,
            "concat" => self.concat(args, ops::attribute(op, "dim").and_then(ops::integer).unwrap_or(0) as usize)?,
            "reshape" => {
                let extent = |axis: usize| {
                    self.extent(self.extract(args[1], &[out.constant(axis as i64)])?.cast(ir::DType::I64))
                };
                args[0].reshaped(&(0..declared.shape.len()).map(extent).collect::<Raised<Vec<_>>>()?)
            }
            "expand_shape" => {
                args[0].reshaped(&self.sizes(&listed(op, "static_output_shape"), &mut &args[1..], Self::extent)?)
            }
            "collapse_shape" => {
                let (shape, groups) = (args[0].shape(), ops::attribute(op, "reassociation").and_then(ops::items));
                let extent = |group| {
                    let axes = ops::items(group).unwrap_or_default().into_iter().filter_map(ops::integer);
                    Size::product(axes.map(|axis| &shape[axis as usize]))
                };
                args[0].reshaped(&Vec::from_iter(groups.unwrap_or_default().into_iter().map(extent)))
            }
            _ => return unsupported(op),
        })
    }

    /// A list whose dynamic entries are taken from the front of `dynamic`.
    fn sizes(
        &self,
        list: &[Extent],
        dynamic: &mut &[Field<'e>],
        read: fn(&Self, Field<'e>) -> Raised<Size>,
    ) -> Raised<Vec<Size>> {
        let size = |entry: &Extent| match entry {
            Some(size) => Ok(Size::Const(*size)),
            None => read(self, *dynamic.split_off_first().expect("the op is verified")),
        };
        list.iter().map(size).collect()
    }

    fn ranges(&self, op: Op<'c>, mut dynamic: &[Field<'e>]) -> Raised<Vec<Range>> {
        let starts = self.sizes(&listed(op, "static_offsets"), &mut dynamic, Self::size)?;
        let sizes = self.sizes(&listed(op, "static_sizes"), &mut dynamic, Self::extent)?;
        let steps = self.sizes(&listed(op, "static_strides"), &mut dynamic, Self::size)?;
        if listed(op, "static_strides").iter().flatten().any(|&step| step < 1) {
            return refuse("the strides of a slice must be positive");
        }
        Ok(starts.into_iter().zip(sizes).zip(steps).map(|((start, size), step)| Range { start, step, size }).collect())
    }

    fn extract(&self, tensor: Field<'e>, positions: &[Field<'e>]) -> Raised<Field<'e>> {
        let nth = positions.first().filter(|_| positions.len() == 1).and_then(|at| usize::try_from(at.as_int()?).ok());
        let element =
            nth.and_then(|nth| match (self.origins.get(&tensor.value()), self.out.definition(tensor.value())) {
                (Some(Origin::Listed(elements)), _) => elements.get(nth).copied(),
                (_, Some(made)) => match &made.0 {
                    ir::Op::Const { value } if nth < value.element_count() => Some(self.out.constant(value.get(nth))),
                    _ => None,
                },
                _ => None,
            });
        // Where a branch is not taken, its indices need not be in range.
        let mask = self.scope.as_ref().and_then(|scope| scope.mask);
        match (element, positions) {
            (Some(element), _) => Ok(element),
            (None, []) => Ok(tensor),
            _ => tensor.at(&Vec::from_iter(positions.iter().map(|&at| mask.map_or(at, |mask| mask.select(at, 0))))),
        }
    }

    pub fn concat(&self, parts: &[Field<'e>], axis: usize) -> Raised<Field<'e>> {
        let parts = Vec::from_iter(parts.iter().map(|part| part.x()));
        Ok(self.out.tensor(self.out.with(|b| b.concat(&parts, axis))?))
    }

    /// Slices that fill an empty tensor one behind the other are a `concat`, which needs no zeros and can append.
    fn insert_slice(&mut self, target: Field<'e>, ranges: &[Range], source: Field<'e>) -> Raised<Field<'e>> {
        let (updated, is_exact) = (target.updated(ranges, source)?, self.program.is_exact);
        let is_dense = source.rank() == ranges.len() && ranges.iter().all(|range| range.step == Size::ONE);
        let Some(Origin::Unfinished { parts, axis, filled }) = self.origins.get_mut(&target.value()) else {
            return Ok(updated);
        };
        // mindc has checked that the parts fit together, whatever the symbols of their extents are.
        let agree = |a: &[Size], b: &[Size], but: usize| {
            (0..a.len()).all(|at| at == but || a[at] == b[at] || (is_exact && !a[at].contradicts(&b[at])))
        };
        let mut sizes = Vec::from_iter(ranges.iter().map(|range| range.size.clone()));
        let offsets = Vec::from_iter((0..ranges.len()).filter(|&at| ranges[at].start != Size::ZERO));
        let next = match offsets[..] {
            [] if is_dense && parts.is_empty() && updated.value() != source.value() => {
                Origin::Unfinished { parts: vec![source], axis: None, filled: sizes }
            }
            [at] if is_dense
                && !parts.is_empty()
                && axis.is_none_or(|axis| axis == at)
                && ranges[at].start == filled[at]
                && agree(filled, &sizes, at) =>
            {
                sizes[at] = sizes[at].plus(&filled[at]);
                let mut parts = std::mem::take(parts);
                parts.push(source);
                self.origins.remove(&target.value());
                if sizes[at] == target.shape()[at] && agree(&sizes, &target.shape(), at) {
                    return self.concat(&parts, at);
                }
                Origin::Unfinished { parts, axis: Some(at), filled: sizes }
            }
            _ => return Ok(updated),
        };
        self.origins.insert(updated.value(), next);
        Ok(updated)
    }

    /// What the op's region gives for each position, and the tensor of that.
    fn generate(&mut self, op: Op<'c>, shape: &[Size]) -> Raised<(Field<'e>, Field<'e>)> {
        let loops = loops_of(shape);
        let positions = Vec::from_iter(loops.iter().map(|axis| self.out.position(axis.clone())));
        let element = self.within(Scope { loops, ..Scope::default() }, body(op, 0)?, &positions)?[0];
        Ok((element, element.filling(shape)))
    }

    fn pad(&mut self, op: Op<'c>, source: Field<'e>, mut dynamic: &[Field<'e>]) -> Raised<Field<'e>> {
        let front = self.sizes(&listed(op, "static_low"), &mut dynamic, Self::size)?;
        let back = self.sizes(&listed(op, "static_high"), &mut dynamic, Self::size)?;
        if front.iter().chain(&back).filter_map(Size::constant).any(|width| width < 0) {
            return refuse("padding cannot be negative");
        }
        let ranges =
            Vec::from_iter(front.iter().zip(source.shape()).map(|(front, size)| Range::at(front.clone(), size)));
        let shape = ranges.iter().zip(&back).map(|(range, back)| range.start.plus(&range.size).plus(back));
        let (element, border) = self.generate(op, &Vec::from_iter(shape))?;
        let padded = border.updated(&ranges, source)?;
        let padding =
            front.iter().zip(&back).map(|(front, back)| Some([front.constant()?, back.constant()?])).collect();
        if let (Some(padding), Some(Scalar { bits: 0, .. })) = (padding, element.splat())
            && padded.value() != source.value()
        {
            self.origins.insert(padded.value(), Origin::ZeroPadded { source, padding });
        }
        Ok(padded)
    }
}

/// An attribute that lists numbers, and leaves the others to operands.
fn listed(op: Op, name: &str) -> Vec<Extent> {
    let list = ops::attribute(op, name).and_then(ops::integers).unwrap_or_default();
    list.into_iter().map(|entry| (entry != DYNAMIC).then_some(entry)).collect()
}
