//! Builds ops as people and other tools write them: with default attributes, negative axes and NumPy's broadcasting.
//! What the IR wants spelled out is inserted.

use super::text::Literal;
use super::wire::Parsed;
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{Attr, AttrKind, Builder, Dim, Extent, Function, Op, Port, Scalar, Signature, Type, Value, infer};

/// Attributes by name.
pub type Attrs = Vec<(String, Literal)>;

/// Makes an op from the attributes that were written. `operand` is the type of its first operand.
pub fn named_op(name: &str, mut attrs: Attrs, operand: Option<&Type>, result: Option<&Type>) -> Parsed<Op> {
    let mut defaults = Defaults { op: name, operand, result, window: None };
    let mut source = |key: &'static str, kind| {
        let attr = match attrs.iter().position(|(written, _)| written == key) {
            Some(position) => (attrs.remove(position).1.to_attr(kind))
                .ok_or_else(|| format!("attribute `{key}` has a value that it cannot have"))?,
            None => defaults.of(key, kind).ok_or_else(|| format!("`{name}` needs the attribute `{key}`"))?,
        };
        Ok(defaults.settle(key, attr))
    };
    let op = Op::from_parts(name, &mut source).and_then(|op| match attrs.first() {
        Some((key, _)) => Err(format!("`{name}` has no further attribute `{key}`")),
        None => Ok(op),
    });
    op.map_err(|message| Diagnostic { code: Some(Code::SYNTAX), ..Diagnostic::plain(message) })
}

struct Defaults<'a> {
    op: &'a str,
    operand: Option<&'a Type>,
    result: Option<&'a Type>,
    /// A pool's window, which is also its default stride.
    window: Option<Attr>,
}

impl Defaults<'_> {
    fn of(&self, key: &str, kind: AttrKind) -> Option<Attr> {
        let axes = || Some(0..self.operand?.rank() as i64);
        let added = || Some(0..self.result?.rank().checked_sub(self.operand?.rank())?);
        Some(match (self.op, key) {
            ("softmax" | "log_softmax", "axis") => Attr::Int(-1),
            ("gather" | "concat", "axis") => Attr::Int(0),
            ("squeeze", "axes") => {
                let shape = &self.operand?.shape;
                Attr::Ints(axes()?.filter(|&axis| shape[axis as usize] == Some(1)).collect())
            }
            ("broadcast" | "unsqueeze", "axes") => Attr::Ints(added()?.map(|axis| axis as i64).collect()),
            ("broadcast", "sizes") => Attr::Extents(self.result?.shape[added()?].to_vec()),
            ("sum" | "mean" | "max" | "min" | "prod", "axes") => Attr::Ints(axes()?.collect()),
            (_, "keepdims") => Attr::Bool(false),
            (_, "permutation") => Attr::Ints(axes()?.rev().collect()),
            (_, "shape") => Attr::Extents(self.result?.shape.clone()),
            (_, "dtype") => Attr::DType(self.result?.dtype),
            (_, "window") => Attr::Ints(vec![2, 2]),
            (_, "strides") => self.window.clone().unwrap_or(Attr::Ints(vec![1, 1])),
            (_, "padding") => Literal::atom("valid").to_attr(kind)?,
            (_, "code") => Attr::Int(Code::ASSERTION.0.into()),
            _ => return None,
        })
    }

    /// Counts negative axes from the end.
    fn settle(&mut self, key: &str, mut attr: Attr) -> Attr {
        let adds_axes = matches!(self.op, "broadcast" | "unsqueeze");
        let axes = match (key, &mut attr) {
            ("axis", Attr::Int(axis)) => std::slice::from_mut(axis),
            ("axes" | "permutation", Attr::Ints(axes)) => &mut axes[..],
            ("window", window) => return self.window.insert(window.clone()).clone(),
            _ => return attr,
        };
        let rank = self.operand.map_or(0, Type::rank) + if adds_axes { axes.len() } else { 0 };
        axes.iter_mut().filter(|axis| **axis < 0).for_each(|axis| *axis += rank as i64);
        // Elsewhere the order of axes goes with that of sizes or operands.
        if key == "axes" && !matches!(self.op, "broadcast" | "slice" | "update_slice") {
            axes.sort();
        }
        attr
    }
}

/// The op and operands to use, once the operands have been broadcast against each other.
pub fn broadcast(builder: &mut Builder, op: Op, args: &[Value]) -> Parsed<(Op, Vec<Value>)> {
    let ranks: Vec<_> = args.iter().map(|&arg| builder.ty(arg).rank()).collect();
    let own_axes = match (&op, &ranks[..]) {
        (Op::Matmul, [1, 1..=2] | [2, 1]) => return Ok((Op::Dot, args.to_vec())),
        (Op::Matmul, [(3..), (3..)]) => 2,
        _ if op.is_elementwise() => 0,
        _ => return Ok((op, args.to_vec())),
    };
    let rank = ranks.iter().max().map_or(0, |rank| rank - own_axes);
    // For each axis of the result, an operand that has its extent, and where.
    let mut sources: Vec<Option<(Value, usize)>> = vec![None; rank];
    for (&arg, own_rank) in args.iter().zip(&ranks) {
        for (axis, source) in sources[rank + own_axes - own_rank..].iter_mut().enumerate() {
            if source.is_none_or(|(other, other_axis)| builder.ty(other).shape[other_axis] == Some(1)) {
                *source = Some((arg, axis));
            }
        }
    }
    let sources: Vec<_> = sources.into_iter().flatten().collect();
    let args = args.iter().map(|&arg| stretch(builder, arg, own_axes, &sources));
    Ok((op, args.collect::<Parsed<_>>()?))
}

fn stretch(builder: &mut Builder, mut x: Value, own_axes: usize, sources: &[(Value, usize)]) -> Parsed<Value> {
    let shape = builder.ty(x).shape.clone();
    let missing = sources.len() + own_axes - shape.len();
    let extent = |axis: usize| builder.ty(sources[axis].0).shape[sources[axis].1];
    let grows = |&axis: &usize| axis < missing || (shape[axis - missing] == Some(1) && extent(axis) != Some(1));
    let axes: Vec<_> = (0..sources.len()).filter(grows).collect();
    if shape.is_empty() || axes.is_empty() {
        return Ok(x);
    }
    let sizes: Vec<_> = axes.iter().map(|&axis| extent(axis)).collect();
    let ones: Vec<_> = axes.iter().filter_map(|axis| axis.checked_sub(missing)).collect();
    if !ones.is_empty() {
        x = builder.op(Op::Squeeze { axes: ones }, &[x])?;
    }
    let dynamic = axes.iter().zip(&sizes).filter(|(_, size)| size.is_none()).map(|(&axis, _)| sources[axis]);
    let args: Vec<_> = [x].into_iter().chain(dynamic.map(|(source, axis)| builder.dim(source, axis))).collect();
    builder.op(Op::Broadcast { axes, sizes }, &args)
}

/// Whether the IR takes these operands as they are.
pub fn fits(builder: &Builder, op: &Op, args: &[Value]) -> bool {
    infer(op, &Vec::from_iter(args.iter().map(|&arg| builder.ty(arg)))).is_ok()
}

/// A tensor of one value, which takes no room in the module.
pub fn filled(builder: &mut Builder, fill: Scalar, shape: &[Extent]) -> Parsed<Value> {
    let fill = builder.scalar(fill);
    if shape.is_empty() {
        return Ok(fill);
    }
    builder.op(Op::Broadcast { axes: (0..shape.len()).collect(), sizes: shape.to_vec() }, &[fill])
}

/// The port of a result with no name of its own.
pub fn result_port(position: usize, ty: &Type) -> Port {
    Port { path: format!("out{position}"), dtype: ty.dtype, shape: Port::shape_of(ty) }
}

/// Adds a parameter's port, with a new anonymous dimension wherever the shape is unknown.
pub fn add_param_port(signature: &mut Signature, mut port: Port) {
    for dim in port.shape.iter_mut().filter(|dim| **dim == Dim::Unknown) {
        *dim = Dim::Name(signature.dims.len());
        signature.dims.push("?".to_string());
    }
    signature.params.push(port);
}

/// Makes an entry of a function whose parameters have their ports in `signature`.
pub fn into_entry(function: Function, signature: Signature) -> Function {
    let results = function.result_types.iter().enumerate().map(|(position, ty)| result_port(position, ty)).collect();
    Function { signature: Some(Signature { results, ..signature }), ..function }
}
