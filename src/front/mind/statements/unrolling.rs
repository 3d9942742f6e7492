//! The body of a loop, and the loops that are unrolled: over arrays and tuples, and `const for`.

use crate::diagnostics::Code;
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::tensors::emitter::{Located, MAX_WEIGHT};
use crate::front::mind::values::outcome::{Ending, Lowered, Stop, Way};
use crate::front::mind::values::value::{Kind, Val};
use crate::ir::{Size, Symbolic};
use crate::syntax::ast::{Block, Iterable, Pattern};

impl<'a> Lowerer<'a> {
    pub fn const_for(&mut self, pattern: &'a Pattern, iterable: &'a Iterable, body: &'a Block) -> Lowered<'a> {
        const WHAT: &str = "the range of a `const for`";
        let (start, end, rows) = match iterable {
            Iterable::Range(start, end) | Iterable::Reversed(start, end) => {
                let bounds = self.exprs([start, end])?;
                (self.as_constant(&bounds[0], WHAT)?, self.as_constant(&bounds[1], WHAT)?, None)
            }
            Iterable::Elements(expr) => match self.expr(expr)? {
                Val::Tensor(x) if x.rank() > 0 => (0, self.constant_size(&x.shape[0], WHAT)?, Some(x)),
                Val::Group(group) if matches!(group.kind, Kind::Array | Kind::Tuple) => {
                    return self.unroll(pattern, &group.items, body);
                }
                other => return self.at(expr.span, |this| this.expected("a range, an array or a tensor", &other)),
            },
        };
        if end.saturating_sub(start) > MAX_WEIGHT as i64 {
            return Err(self.exceed(format!("a `const for` may take at most {MAX_WEIGHT} steps")));
        }
        let item = |position| match &rows {
            Some(x) => self.row(x, &Size::Const(position)).map(Val::Tensor),
            None => Ok(self.size_value(&Size::Const(position)).into()),
        };
        let mut items: Vec<_> = (start..end).map(item).collect::<Result<_, _>>()?;
        if let Iterable::Reversed(..) = iterable {
            items.reverse();
        }
        self.unroll(pattern, &items, body)
    }

    pub fn unroll(&mut self, pattern: &'a Pattern, items: &[Val<'a>], body: &'a Block) -> Lowered<'a> {
        let ending = self.enclosed(|this| {
            for item in items {
                let ending =
                    this.enclosed(|this| this.bind(pattern, item.clone()).and_then(|()| this.loop_body(body)))?;
                let ending = this.absorb(ending, Way::Continue);
                this.resume(ending)?;
            }
            Ok(Val::unit())
        })?;
        let ending = self.absorb(ending, Way::Break);
        self.resume(ending)
    }

    pub fn loop_body(&mut self, body: &'a Block) -> Lowered<'a> {
        let outer = std::mem::replace(&mut self.frame.in_loop, true);
        let lowered = self.block(body, false);
        self.frame.in_loop = outer;
        lowered
    }

    pub fn leave_loop(&mut self, way: Way, word: &str) -> Lowered<'a> {
        if !self.frame.in_loop {
            return self.fail(Code::SYNTAX, format!("`{word}` is not inside the body of a loop"));
        }
        Err(Stop::Exit(Box::new(Ending::exit(way, None))))
    }
}
