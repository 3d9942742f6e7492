//! The ops. Each has one row in `families.rs` or `table.rs`, and all that is known of it here comes from that.
//!
//! Nothing broadcasts implicitly, except that an operand of rank 0 goes with any shape in an elementwise op.
//! Where a rule cannot be decided because an extent is dynamic, the op checks it at run time (E6001).
//! An attribute of type `Vec<Extent>` takes one trailing `i64` operand for each `None` in it.
//! Lists of axes are ascending, with no repeats.

mod attr;
mod blocks;
mod checker;
mod convolution;
mod define;
mod properties;
mod window;

pub use attr::{Attr, AttrKind, AttrSource};
pub use blocks::{BlockFormat, PAGE, PANEL};
pub use checker::infer;
pub use convolution::Window;
pub(crate) use define::named_enum;
pub use properties::{Checks, Class, Flow, Trait};
pub use window::{MAX_WINDOW_ATTRIBUTE, Padding, Pool};

use super::{DType, Extent, FuncId, MAX_RANK, Tensor, Type};
use crate::diagnostics::Code;
use attr::AttrValue;
use checker::{Checker, Results, Rule};
use define::{families, ops};
use properties::Traits;

include!("families.rs");
include!("table.rs");

/// A pattern for the ops that `numerics::elementwise` defines.
macro_rules! elementwise_ops {
    () => {
        $crate::ir::Op::Unary(_) | $crate::ir::Op::Binary(_) | $crate::ir::Op::Compare(_) | $crate::ir::pointwise_ops!()
    };
}

/// A pattern for the ops that compute one value, and not by way of others.
macro_rules! simple_ops {
    () => {
        $crate::ir::elementwise_ops!()
            | $crate::ir::Op::Reduce { .. }
            | $crate::ir::primitive_ops!()
            | $crate::ir::whole_ops!()
    };
}

pub(crate) use {elementwise_ops, simple_ops};

impl Unary {
    pub fn accepts(self, dtype: DType) -> bool {
        self.class().accepts(dtype)
    }
}

impl Binary {
    pub fn accepts(self, dtype: DType) -> bool {
        self.class().accepts(dtype)
    }
}

impl Reduction {
    pub fn accepts(self, dtype: DType) -> bool {
        self.class().accepts(dtype)
    }
}

impl Compare {
    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Compare::Eq => a == b,
            Compare::Ne => a != b,
            Compare::Lt => a < b,
            Compare::Le => a <= b,
            Compare::Gt => a > b,
            Compare::Ge => a >= b,
        }
    }
}

impl Op {
    pub fn prints(&self) -> bool {
        matches!(self, Op::Print { .. } | Op::Write { .. } | Op::WriteError { .. } | Op::WriteBytes)
    }

    pub fn is(&self, wanted: Trait) -> bool {
        self.traits().contains(wanted)
    }

    pub fn has_effect(&self) -> bool {
        self.is(Trait::Effect)
    }

    pub fn is_commutative(&self) -> bool {
        self.is(Trait::Commutative)
    }

    pub fn is_elementwise(&self) -> bool {
        self.is(Trait::Elementwise)
    }

    pub fn is_view(&self) -> bool {
        self.is(Trait::View)
    }

    pub fn reads_part(&self) -> bool {
        self.is(Trait::ReadsPart)
    }

    pub fn flow(&self) -> Flow {
        match self {
            Op::Call { callee } => Flow::Call(*callee),
            Op::CustomVjp { .. } => Flow::Straight,
            Op::If => Flow::If,
            Op::For => Flow::For,
            Op::While => Flow::While,
            simple_ops!() | composite_ops!() | transform_ops!() | statement_ops!() => Flow::Straight,
        }
    }

    /// The function that it calls, or that its derivative does.
    pub fn function(&self) -> Option<FuncId> {
        if let Op::Call { callee: id } | Op::CustomVjp { rule: id, .. } = self { Some(*id) } else { None }
    }

    pub fn function_mut(&mut self) -> Option<&mut FuncId> {
        if let Op::Call { callee: id } | Op::CustomVjp { rule: id, .. } = self { Some(id) } else { None }
    }

    /// The type that a front end converts its operands to if they are integers of 8 or 16 bits, in which the result
    /// would wrap around.
    pub fn room_for_bytes(&self) -> Option<DType> {
        let totals =
            matches!(self, Op::Reduce { .. } | Op::CumSum { .. } | Op::CumProd { .. }) && self.is(Trait::Wraps);
        totals.then_some(DType::I64).or(self.is(Trait::Contracts).then_some(DType::I32))
    }

    /// The word in front of each of its regions, in the IR's text.
    pub fn region_words(&self) -> &'static [&'static str] {
        match self.flow() {
            Flow::If => &["then", "else"],
            Flow::For => &["do"],
            Flow::While => &["cond", "do"],
            Flow::Straight | Flow::Call(_) => &[],
        }
    }

    pub fn region_count(&self) -> usize {
        self.region_words().len()
    }

    /// How many of its last operands are extents.
    pub fn dynamic_extent_count(&self) -> usize {
        self.extents().iter().filter(|extent| extent.is_none()).count()
    }

    /// Whether the op itself may fail a check at run time, or never end. What is in its regions does not count.
    pub fn may_fail<'t>(&self, mut operands: impl Iterator<Item = &'t Type> + Clone) -> bool {
        match self.checks() {
            Checks::Nothing => false,
            Checks::Positions | Checks::Anything => true,
            _ if self.is_elementwise() && operands.clone().filter(|ty| ty.rank() > 0).count() < 2 => false,
            Checks::Harmless | Checks::Shapes | Checks::Extents => {
                self.dynamic_extent_count() > 0 || operands.any(|ty| ty.shape.contains(&None))
            }
        }
    }
}
