//! The arguments of a built-in function, and the kinds of them that several take.

use super::Builtin;
use crate::diagnostics::Code;
use crate::frontend::calls::Arg;
use crate::frontend::lowerer::{Lowered, Lowerer, Stop};
use crate::frontend::sizes::Size;
use crate::frontend::value::{Tensor, Val};
use crate::syntax::ast::ExprKind;

pub struct Arguments<'a> {
    pub name: &'static str,
    /// By parameter.
    given: Vec<Option<Arg<'a>>>,
}

impl<'a> Arguments<'a> {
    pub fn required(&self, position: usize) -> &Arg<'a> {
        self.given(position).expect("required arguments are there")
    }

    pub fn given(&self, position: usize) -> Option<&Arg<'a>> {
        self.given[position].as_ref()
    }
}

impl<'a> Lowerer<'a> {
    pub(super) fn arguments(&mut self, builtin: Builtin, mut args: Vec<Arg<'a>>) -> Lowered<'a, Arguments<'a>> {
        let (name, params, required) = builtin.signature();
        // A dtype needs no name, wherever it stands.
        let is_dtype = |arg: &Arg| arg.name.is_none() && matches!(arg.value, Val::Type(_)) && params.contains(&"dtype");
        let dtype = args.iter().position(is_dtype).map(|position| args.remove(position));
        let mut given = self.arrange(name, params, args)?;
        if dtype.is_some() && std::mem::replace(&mut given[params.len() - 1], dtype).is_some() {
            return self.fail(Code::ARGUMENT_COUNT, "the argument `dtype` is given twice");
        }
        if let Some(missing) = given[..required].iter().position(Option::is_none) {
            let param = params[missing].split('|').next().unwrap_or_default();
            return self.fail(Code::ARGUMENT_COUNT, format!("the argument `{param}` of `{name}` is missing"));
        }
        if given.iter().flatten().any(|arg| arg.value.has_unknown()) {
            return Err(Stop::Failed);
        }
        Ok(Arguments { name, given })
    }

    pub(super) fn optional<T>(
        &mut self,
        args: &Arguments<'a>,
        position: usize,
        read: impl FnOnce(&mut Self, &Val<'a>) -> Lowered<'a, T>,
    ) -> Lowered<'a, Option<T>> {
        args.given(position).map(|arg| self.at(arg.span, |this| read(this, &arg.value))).transpose()
    }

    pub(super) fn read<T>(
        &mut self,
        args: &Arguments<'a>,
        position: usize,
        read: impl FnOnce(&mut Self, &Val<'a>) -> Lowered<'a, T>,
    ) -> Lowered<'a, T> {
        Ok(self.optional(args, position, read)?.expect("required arguments are there"))
    }

    /// The first arguments.
    pub(super) fn tensors<const N: usize>(&mut self, args: &Arguments<'a>) -> Lowered<'a, [Tensor; N]> {
        let tensors: Vec<_> =
            (0..N).map(|position| self.read(args, position, Self::as_tensor)).collect::<Result<_, _>>()?;
        Ok(tensors.try_into().expect("there are that many"))
    }

    /// With `infers`, -1 may stand in it.
    pub(super) fn shape(&mut self, args: &Arguments<'a>, position: usize, infers: bool) -> Lowered<'a, Vec<Size>> {
        let written = match args.required(position).expr.map(|expr| &expr.kind) {
            Some(ExprKind::List(parts) | ExprKind::Tuple(parts)) => &parts[..],
            _ => &[],
        };
        self.read(args, position, |this, value| {
            let mut sizes = this.as_sizes(value)?;
            this.check_rank(sizes.len())?;
            for (axis, size) in sizes.iter_mut().enumerate().filter(|(_, size)| !(infers && **size == Size::Const(-1)))
            {
                let literal = matches!(value, Val::Tensor(x) if x.literal)
                    || written.get(axis).is_some_and(|part| matches!(part.kind, ExprKind::Int(_)));
                *size = this.extent(size.clone(), literal)?;
            }
            Ok(sizes)
        })
    }

    /// A negative axis counts from the end.
    pub fn axis(&mut self, axis: i64, rank: usize) -> Lowered<'a, usize> {
        match usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }) {
            Ok(position) if position < rank => Ok(position),
            _ => self.fail(Code::INVALID_AXIS, format!("a tensor of rank {rank} has no axis {axis}")),
        }
    }

    pub(super) fn one_axis(
        &mut self,
        args: &Arguments<'a>,
        position: usize,
        default: i64,
        rank: usize,
    ) -> Lowered<'a, usize> {
        let given = self.optional(args, position, |this, value| match this.as_constants(value, "an axis")?[..] {
            [axis] => this.axis(axis, rank),
            _ => this.expected("one axis", value),
        })?;
        given.map_or_else(|| self.axis(default, rank), Ok)
    }

    /// In ascending order. `rank` is given how many there are.
    pub(super) fn axes(
        &mut self,
        args: &Arguments<'a>,
        position: usize,
        rank: impl Fn(usize) -> usize,
    ) -> Lowered<'a, Vec<usize>> {
        let axes = self.optional(args, position, |this, value| {
            let written = this.as_constants(value, "an axis")?;
            let mut axes: Vec<_> =
                written.iter().map(|&axis| this.axis(axis, rank(written.len()))).collect::<Result<_, _>>()?;
            axes.sort_unstable();
            match axes.windows(2).find(|pair| pair[0] == pair[1]) {
                Some(pair) => this.fail(Code::DUPLICATE_AXIS, format!("axis {} is given twice", pair[0])),
                None => Ok(axes),
            }
        })?;
        Ok(axes.unwrap_or_default())
    }
}
