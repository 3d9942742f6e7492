//! The ways in which lowering a piece of source can end.

use super::value::Val;
use crate::diagnostics::Diagnostic;
use crate::ir::Value;
use std::collections::BTreeSet;

/// Why an expression gave no value.
pub enum Stop<'a> {
    /// An error has been reported, here or where a [`Val::Unknown`] came from. Lowering goes on.
    Failed,
    /// `break`, `continue` or `return`.
    Exit(Box<Ending<'a>>),
    /// A value must be known at compile time. The calls around it try again, specialised for their constants.
    NeedsConstant(Box<Diagnostic>),
    /// A limit has been reported.
    Aborted,
}

pub type Lowered<'a, T = Val<'a>> = Result<T, Stop<'a>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Normal,
    Continue,
    Break,
    Return,
}

/// How a piece of code may end. By default it never does.
#[derive(Clone, Default)]
pub struct Ending<'a> {
    pub ways: BTreeSet<Way>,
    /// The way taken, as an `i64`, when there are several.
    pub status: Option<Value>,
    pub value: Option<Val<'a>>,
    pub returned: Option<Val<'a>>,
}

impl<'a> Ending<'a> {
    pub fn normal(value: Val<'a>) -> Ending<'a> {
        Ending { ways: [Way::Normal].into(), status: None, value: Some(value), returned: None }
    }

    pub fn exit(way: Way, returned: Option<Val<'a>>) -> Ending<'a> {
        Ending { ways: [way].into(), status: None, value: None, returned }
    }

    pub fn goes_on(&self) -> bool {
        self.ways.contains(&Way::Normal)
    }
}

/// Lets lowering go on after an error.
pub fn recover(lowered: Lowered<'_>) -> Lowered<'_> {
    match lowered {
        Err(Stop::Failed) => Ok(Val::Unknown),
        other => other,
    }
}
