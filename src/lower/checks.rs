//! Run-time checks and their messages.

use super::{Lowered, Lowering, Unreachable};
use crate::diagnostics::Code;
use crate::forms::structured::{Integers, Op, Operand, Places};
use crate::ir::{Compare, DType};
use crate::numerics::{Arithmetic, Prim};

/// More elements than any address space holds. Below it, no size or offset overflows.
const MAX_ELEMENTS: f64 = (1u64 << 46) as f64;

/// The longest source line that a message quotes.
const MAX_QUOTE: usize = 200;

/// What takes the place of a `{}` in a message.
#[derive(Clone, Copy)]
pub enum Shown<'a> {
    Number(Operand),
    Shape(&'a [Operand]),
}

impl Lowering<'_> {
    pub(super) fn check(&mut self, holds: Operand, code: Code, template: &str, shown: &[Shown]) -> Lowered<()> {
        if holds.as_int() == Some(1) {
            return Ok(());
        }
        let mut message = Message { text: vec![format!("{}: ", self.op_name)], values: Vec::new() };
        for (index, text) in template.split("{}").enumerate() {
            message.write(text);
            match shown.get(index) {
                Some(Shown::Number(value)) => message.number(*value),
                Some(Shown::Shape(extents)) => message.shape(extents),
                None => {}
            }
        }
        self.check_text(holds, code, message.text, message.values)
    }

    pub(super) fn check_text(
        &mut self,
        holds: Operand,
        code: Code,
        text: Vec<String>,
        values: Vec<Operand>,
    ) -> Lowered<()> {
        if holds.as_int() == Some(1) || !self.out.assume(holds) {
            return Ok(());
        }
        let mut message = Message { text, values };
        if self.places == Places::Spelled {
            message.write(&self.place());
        }
        self.out.push(Op::Check { holds, code, text: message.text, values: message.values }, Vec::new(), &[]);
        if holds.as_int().is_some() { Err(Unreachable) } else { Ok(()) }
    }

    fn place(&self) -> String {
        match self.sources.locate(self.out.span) {
            Some(place) => {
                let quote = &place.line_text[..place.line_text.floor_char_boundary(MAX_QUOTE)];
                format!("\n --> {}:{}:{}\n  | {quote}", place.file, place.line, place.column)
            }
            None => format!("\n --> in function `{}`", self.source.name),
        }
    }

    pub(super) fn check_at_least(&mut self, value: Operand, least: i64, why: &str) -> Lowered<()> {
        let holds = self.out.at_most(least.into(), value);
        self.check(holds, Code::OUT_OF_BOUNDS, &format!("{why}: it is {{}}"), &[Shown::Number(value)])
    }

    /// The extents of two shapes that must be equal, as constants wherever either has one.
    pub(super) fn unify(&mut self, a: &[Operand], b: &[Operand]) -> Lowered<Vec<Operand>> {
        self.unify_parts(a, b, "the shapes {} and {} differ", [a, b])
    }

    /// As `unify`, for parts of the two `shapes` that the message shows.
    pub(super) fn unify_parts(
        &mut self,
        a: &[Operand],
        b: &[Operand],
        template: &str,
        shapes: [&[Operand]; 2],
    ) -> Lowered<Vec<Operand>> {
        let pairs = || a.iter().copied().zip(b.iter().copied());
        let equal: Vec<_> = pairs().map(|(a, b)| self.out.equal(a.min(b), a.max(b))).collect();
        let holds = self.out.all(&equal);
        self.check(holds, Code::OUT_OF_BOUNDS, template, &shapes.map(Shown::Shape))?;
        // Always taking the older value makes chains of equal extents settle on one, which needs no further checks.
        Ok(pairs()
            .map(|(a, b)| [a, b].into_iter().find(|extent| extent.as_int().is_some()).unwrap_or(a.min(b)))
            .collect())
    }

    /// Whether a tensor of these extents is small enough for its offsets to be computed.
    pub(super) fn is_addressable(&mut self, extents: &[Operand]) -> Operand {
        let out = &mut self.out;
        let count = extents.iter().fold(Operand::Const(1f64.into()), |count, &extent| {
            let extent = out.prim(Prim::Convert(DType::F64), &[extent]);
            let count = out.times(count, extent);
            // A cap keeps the count finite until a zero extent comes.
            out.least(count, Operand::Const((2.0 * MAX_ELEMENTS).into()))
        });
        out.prim(Prim::Compare(Compare::Le), &[count, Operand::Const(MAX_ELEMENTS.into())])
    }

    /// For an op whose result may be larger than its operands.
    pub(super) fn check_size(&mut self, extents: &[Operand]) -> Lowered<()> {
        let holds = self.is_addressable(extents);
        self.check(holds, Code::OUT_OF_MEMORY, "out of memory for a tensor of shape {}", &[Shown::Shape(extents)])
    }
}

struct Message {
    text: Vec<String>,
    values: Vec<Operand>,
}

impl Message {
    fn write(&mut self, text: &str) {
        self.text.last_mut().expect("a message has text").push_str(text);
    }

    fn number(&mut self, value: Operand) {
        match value {
            Operand::Const(value) => self.write(&value.to_string()),
            Operand::Value(_) => {
                self.values.push(value);
                self.text.push(String::new());
            }
        }
    }

    fn shape(&mut self, extents: &[Operand]) {
        self.write("[");
        for (axis, &extent) in extents.iter().enumerate() {
            self.write(if axis == 0 { "" } else { ", " });
            self.number(extent);
        }
        self.write("]");
    }
}
