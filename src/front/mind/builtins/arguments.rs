//! The arguments of a built-in function, and the kinds of them that several take.

use crate::diagnostics::Code;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Tensor, Val};
use crate::ir::Size;
use crate::syntax::ast::ExprKind;

pub struct Arguments<'a> {
    /// The function's.
    pub name: &'static str,
    /// By parameter, and then the further ones of a function that takes any number.
    pub given: Vec<Option<Arg<'a>>>,
}

impl<'a> Arguments<'a> {
    pub fn required(&self, position: usize) -> &Arg<'a> {
        self.given(position).expect("required arguments are there")
    }

    pub fn given(&self, position: usize) -> Option<&Arg<'a>> {
        self.given[position].as_ref()
    }

    pub fn starting_at(&self, position: usize) -> impl Iterator<Item = &Arg<'a>> {
        self.given[position..].iter().flatten()
    }

    pub fn optional<T>(
        &self,
        e: &mut Emitter<'a>,
        position: usize,
        read: impl FnOnce(&mut Emitter<'a>, &Val<'a>) -> Lowered<'a, T>,
    ) -> Lowered<'a, Option<T>> {
        self.given(position).map(|arg| e.at(arg.span, |e| read(e, &arg.value))).transpose()
    }

    pub fn read<T>(
        &self,
        e: &mut Emitter<'a>,
        position: usize,
        read: impl FnOnce(&mut Emitter<'a>, &Val<'a>) -> Lowered<'a, T>,
    ) -> Lowered<'a, T> {
        Ok(self.optional(e, position, read)?.expect("required arguments are there"))
    }

    pub fn function(&self, e: &mut Emitter<'a>, position: usize) -> Lowered<'a> {
        self.read(e, position, |e, value| match value.as_function() {
            Some(_) => Ok(value.clone()),
            None => e.expected("a function", value),
        })
    }

    /// The first arguments.
    pub fn tensors<const N: usize>(&self, e: &mut Emitter<'a>) -> Lowered<'a, [Tensor; N]> {
        let tensors: Vec<_> =
            (0..N).map(|position| self.read(e, position, Emitter::as_tensor)).collect::<Result<_, _>>()?;
        Ok(tensors.try_into().expect("there are that many"))
    }

    /// With `infers`, -1 may stand in it.
    pub fn shape(&self, e: &mut Emitter<'a>, position: usize, infers: bool) -> Lowered<'a, Vec<Size>> {
        let written = match self.required(position).expr.map(|expr| &expr.kind) {
            Some(ExprKind::List(parts) | ExprKind::Tuple(parts)) => &parts[..],
            _ => &[],
        };
        self.read(e, position, |e, value| {
            let mut sizes = e.as_sizes(value)?;
            e.check_rank(sizes.len())?;
            for (axis, size) in sizes.iter_mut().enumerate().filter(|(_, size)| !(infers && **size == Size::Const(-1)))
            {
                let literal = matches!(value, Val::Tensor(x) if x.literal)
                    || written.get(axis).is_some_and(|part| matches!(part.kind, ExprKind::Int(_)));
                *size = e.extent(size.clone(), literal)?;
            }
            Ok(sizes)
        })
    }

    pub fn one_axis(&self, e: &mut Emitter<'a>, position: usize, default: i64, rank: usize) -> Lowered<'a, usize> {
        let given = self.optional(e, position, |e, value| match e.as_constants(value, "an axis")?[..] {
            [axis] => e.axis(axis, rank),
            _ => e.expected("one axis", value),
        })?;
        given.map_or_else(|| e.axis(default, rank), Ok)
    }

    /// In ascending order. `rank` is given how many there are.
    pub fn axes(&self, e: &mut Emitter<'a>, position: usize, rank: impl Fn(usize) -> usize) -> Lowered<'a, Vec<usize>> {
        let axes = self.optional(e, position, |e, value| {
            let written = e.as_constants(value, "an axis")?;
            let mut axes: Vec<_> =
                written.iter().map(|&axis| e.axis(axis, rank(written.len()))).collect::<Result<_, _>>()?;
            axes.sort_unstable();
            match axes.windows(2).find(|pair| pair[0] == pair[1]) {
                Some(pair) => e.fail(Code::DUPLICATE_AXIS, format!("axis {} is given twice", pair[0])),
                None => Ok(axes),
            }
        })?;
        Ok(axes.unwrap_or_default())
    }
}
