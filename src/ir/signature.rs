//! What an entry shows to its callers: names, and how the shapes hang together.

use super::DType;
use std::fmt;

/// The interface of an entry, with one port for each parameter and result of its function.
///
/// The body does not lean on it: it checks the shapes that it is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The dynamic dimensions in order of first appearance. Each `?` of the source is one, named `?`.
    pub dims: Vec<String>,
    pub params: Vec<Port>,
    pub results: Vec<Port>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    /// `x` or `net.blocks.0.w` for a parameter. A result has its field path, or else `out0`, `out1`, ...
    pub path: String,
    pub dtype: DType,
    pub shape: Vec<Dim>,
}

impl Port {
    /// The parameter that callers may leave out, if it is an `i64`.
    pub const SEED: &str = "random_seed";

    pub fn is_seed(&self) -> bool {
        self.path == Port::SEED && self.dtype == DType::I64 && self.shape.is_empty()
    }

    pub fn depends_on_data(&self) -> bool {
        self.shape.iter().any(Dim::depends_on_data)
    }
}

impl Signature {
    /// The one parameter of a command: its name and its arguments, each followed by a zero byte.
    pub const COMMAND_LINE: &str = "command_line";
    /// The one result of a command.
    pub const EXIT_STATUS: &str = "exit_status";

    /// Whether it runs as C's `main` does, with a command line of its own and an exit status.
    pub fn is_command(&self) -> bool {
        let ([line], [status]) = (&self.params[..], &self.results[..]) else { return false };
        (&*line.path, line.dtype, &line.shape[..]) == (Signature::COMMAND_LINE, DType::U8, &[Dim::Name(0)])
            && (&*status.path, status.dtype, status.shape.len()) == (Signature::EXIT_STATUS, DType::I32, 0)
    }

    /// Whether so many arguments are all but a seed at the end.
    pub fn lacks_only_seed(&self, arguments: usize) -> bool {
        arguments + 1 == self.params.len() && self.params[arguments].is_seed()
    }
}

/// An extent in terms of [`Signature::dims`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dim {
    Const(i64),
    Name(usize),
    Binary(DimOp, Box<Dim>, Box<Dim>),
    /// Depends on the data. Only results have it.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DimOp {
    Add,
    Sub,
    Mul,
    /// Rounds down; a zero divisor gives 0.
    Div,
    Max,
}

impl DimOp {
    /// `None` on overflow.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        match self {
            DimOp::Add => a.checked_add(b),
            DimOp::Sub => a.checked_sub(b),
            DimOp::Mul => a.checked_mul(b),
            DimOp::Div if b == 0 => Some(0),
            DimOp::Div => Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0))),
            DimOp::Max => Some(a.max(b)),
        }
    }
}

impl Dim {
    pub fn binary(op: DimOp, a: Dim, b: Dim) -> Dim {
        Dim::Binary(op, Box::new(a), Box::new(b))
    }

    fn depends_on_data(&self) -> bool {
        match self {
            Dim::Unknown => true,
            Dim::Binary(_, a, b) => a.depends_on_data() || b.depends_on_data(),
            Dim::Const(_) | Dim::Name(_) => false,
        }
    }

    /// Its value, if `dims` has every name that it uses.
    pub fn evaluate(&self, dims: &[Option<i64>]) -> Option<i64> {
        match self {
            Dim::Const(value) => Some(*value),
            Dim::Name(index) => *dims.get(*index)?,
            Dim::Binary(op, a, b) => op.apply(a.evaluate(dims)?, b.evaluate(dims)?),
            Dim::Unknown => None,
        }
    }

    /// Shows it with the given names, as in `h * (w + 1)`.
    pub fn display<'a>(&'a self, names: &'a [String]) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| self.write(f, names, 0))
    }

    fn write(&self, f: &mut fmt::Formatter, names: &[String], binding: u8) -> fmt::Result {
        let (op, a, b) = match self {
            Dim::Const(value) => return write!(f, "{value}"),
            Dim::Name(index) => return f.write_str(&names[*index]),
            Dim::Unknown => return f.write_str("?"),
            Dim::Binary(op, a, b) => (op, a, b),
        };
        let (symbol, level) = match op {
            DimOp::Add => ("+", 1),
            DimOp::Sub => ("-", 1),
            DimOp::Mul => ("*", 2),
            DimOp::Div => ("/", 2),
            DimOp::Max => return write!(f, "max({}, {})", a.display(names), b.display(names)),
        };
        let (open, close) = if level < binding { ("(", ")") } else { ("", "") };
        f.write_str(open)?;
        a.write(f, names, level)?;
        write!(f, " {symbol} ")?;
        b.write(f, names, level + 1)?;
        f.write_str(close)
    }
}
