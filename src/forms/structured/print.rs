//! Text for people to read. Nothing parses it.

use super::{Body, Index, Kind, Module, Node, NodeId, Op, Operand, Order, Region, ScalarOp};
use crate::ir::{DType, Type, Value, joined, quoted};
use crate::numerics::Prim;
use std::fmt::{self, Display, Formatter};

/// A longer expression gets a line of its own.
const MAX_INLINE: usize = 80;

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Operand::Value(value) => write!(f, "%{}", value.0),
            Operand::Const(value) if matches!(value.dtype, DType::I64 | DType::Bool) => value.fmt(f),
            Operand::Const(value) => write!(f, "{value}:{}", value.dtype),
        }
    }
}

impl Display for ScalarOp {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let name = match self {
            ScalarOp::Prim(Prim::Compare(relation)) => format!("{relation:?}"),
            ScalarOp::Prim(Prim::Convert(dtype)) => dtype.to_string(),
            ScalarOp::Prim(Prim::Bitcast(dtype)) => format!("bits_as_{dtype}"),
            ScalarOp::Prim(prim) => format!("{prim:?}"),
            ScalarOp::Math(function) => format!("{function:?}"),
        };
        f.write_str(&name.to_lowercase())
    }
}

pub fn list<T: Into<Operand> + Copy>(operands: &[T]) -> impl Display {
    joined(operands.iter().map(|&operand| operand.into()), ", ")
}

pub fn typed(values: &[Value], types: &[Type]) -> impl Display {
    let each = |value: &Value| match types.get(value.index()) {
        Some(ty) if ty.rank() == 0 => format!("%{}: {}", value.0, ty.dtype),
        Some(ty) => format!("%{}: {ty}", value.0),
        None => format!("%{}", value.0),
    };
    joined(values.iter().map(each), ", ")
}

/// The start of the line of whatever defines these values.
pub fn definition(f: &mut Formatter, indent: &str, values: &[Value], types: &[Type]) -> fmt::Result {
    write!(f, "{indent}{}{}", typed(values, types), if values.is_empty() { "" } else { " = " })
}

impl Op {
    pub fn name(&self) -> String {
        let name = match self {
            Op::Scalar(op, _) => return op.to_string(),
            Op::Generic(generic) => return generic.kind.to_string(),
            Op::Lines(along, ..) => along.name(),
            Op::Whole { op, .. } => op.name(),
            Op::Const(_) => "const",
            Op::Dim(..) => "dim",
            Op::Extract(..) => "extract",
            Op::Empty(_) => "empty",
            Op::Reshape(..) => "reshape",
            Op::Cast(_) => "cast",
            Op::Slice { .. } => "slice",
            Op::Insert { .. } => "insert",
            Op::Check { .. } => "check",
            Op::Print { form, .. } => form.name(),
            Op::Call(..) => "call",
            Op::If(_) => "if",
            Op::For { .. } => "for",
            Op::While(_) => "while",
        };
        name.into()
    }

    /// Without its regions. `names` has those of the module's functions.
    pub fn write(&self, f: &mut Formatter, indent: &str, names: &[&str]) -> fmt::Result {
        if let Op::Generic(generic) = self {
            return nest(f, indent, (&generic.extents, generic.rank), &generic.body, generic.kind, None, &[]);
        }
        let (operands, message) = (self.operands(), |text: &[String]| quoted(&text.join("{}")).to_string());
        write!(f, "{}", self.name())?;
        match self {
            Op::Const(value) => write!(f, " of {} bytes", value.bytes().len()),
            Op::Lines(_, axis, _) => write!(f, " {} along axis {axis}", list(&operands)),
            Op::Whole { extents, args, .. } => write!(f, " {} to [{}]", list(args), list(extents)),
            Op::Dim(_, axis) => write!(f, " {}, {axis}", operands[0]),
            Op::Extract(_, rest) | Op::Reshape(_, rest) => write!(f, " {} [{}]", operands[0], list(rest)),
            Op::Slice { starts, sizes, steps, .. } => {
                write!(f, " {} from [{}] sizes [{}] by [{}]", operands[0], list(starts), list(sizes), list(steps))
            }
            Op::Insert { source, starts, steps, .. } => {
                write!(f, " {source} into {} from [{}] by [{}]", operands[0], list(starts), list(steps))
            }
            Op::Check { holds, code, text, values } => {
                write!(f, " {holds} else {code} {} ({})", message(text), list(values))
            }
            Op::Print { text, values, .. } => write!(f, " {} ({})", message(text), list(values)),
            Op::Call(callee, args) => write!(f, " {}({})", names.get(callee.index()).unwrap_or(&"?"), list(args)),
            Op::For { start, end, initial } => write!(f, " {start}..{end} ({})", list(initial)),
            Op::Scalar(..) | Op::Empty(_) | Op::Generic(_) | Op::Cast(_) | Op::If(_) | Op::While(_) => {
                write!(f, " {}", list(&operands))
            }
        }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Kind::Map(_) => f.write_str("map"),
            Kind::Reduce(reduction, order, _) => {
                let order = if *order == Order::AlongRow { "along rows" } else { "across rows" };
                write!(f, "{} {order}", format!("{reduction:?}").to_lowercase())
            }
            Kind::Contract(..) => f.write_str("contract"),
        }
    }
}

/// As `map [i0 < 4] { %2[i0] = neg(%0[i0]) }`, with a line for each node that is used twice or is long.
pub fn nest(
    f: &mut Formatter,
    indent: &str,
    (extents, rank): (&[Operand], usize),
    body: &Body,
    kind: Kind,
    place: Option<NodeId>,
    more: &[[NodeId; 2]],
) -> fmt::Result {
    let axes = |axes: std::ops::Range<usize>| joined(axes.map(|axis| format!("i{axis} < {}", extents[axis])), ", ");
    write!(f, "{kind} [{}]", axes(0..rank.min(extents.len())))?;
    if rank < extents.len() {
        write!(f, " over [{}]", axes(rank..extents.len()))?;
    }
    let mut uses = vec![0; body.nodes.len()];
    for input in body.nodes.iter().flat_map(|(node, _)| node.inputs()).chain(kind.roots()).chain(more.concat()) {
        uses.get_mut(input.index()).into_iter().for_each(|count| *count += 1);
    }
    let (mut texts, mut lines): (Vec<String>, Vec<String>) = Default::default();
    let text_of = |texts: &[String], node: &NodeId| texts.get(node.index()).map_or("?".into(), String::clone);
    for ((node, _), uses) in body.nodes.iter().zip(uses) {
        let index = |index: &Index| match index {
            Index::Whole(axis) => format!("i{axis}"),
            Index::At(node) => text_of(&texts, node),
        };
        let text = match node {
            Node::Axis(axis) => format!("i{axis}"),
            Node::Outer(operand) => operand.to_string(),
            Node::Load(tensor, indices) => format!("%{}[{}]", tensor.0, joined(indices.iter().map(index), ", ")),
            Node::Apply(op, args) => format!("{op}({})", joined(args.iter().map(|arg| text_of(&texts, arg)), ", ")),
        };
        if matches!(node, Node::Apply(..)) && uses > 1 || text.len() > MAX_INLINE {
            texts.push(format!("t{}", lines.len()));
            lines.push(format!("t{} = {text}", lines.len()));
        } else {
            texts.push(text);
        }
    }
    let place = place.map(|place| text_of(&texts, &place) + " = ").unwrap_or_default();
    let value = kind.roots().iter().map(|root| text_of(&texts, root)).collect::<Vec<_>>().join(" * ");
    lines.extend(more.iter().map(|[value, place]| format!("{} = {}", text_of(&texts, place), text_of(&texts, value))));
    if lines.is_empty() {
        return write!(f, " {{ {place}{value} }}");
    }
    writeln!(f, " {{")?;
    lines.iter().try_for_each(|line| writeln!(f, "{indent}  {line}"))?;
    write!(f, "{indent}  {place}{value}\n{indent}}}")
}

fn region(f: &mut Formatter, indent: &str, own: &Region, types: &[Type], names: &[&str]) -> fmt::Result {
    let inner = format!("{indent}  ");
    writeln!(f, "({}) {{", typed(&own.params, types))?;
    for inst in &own.insts {
        definition(f, &inner, &inst.results, types)?;
        inst.op.write(f, &inner, names)?;
        inst.regions
            .iter()
            .try_for_each(|each| f.write_str(" ").and_then(|()| region(f, &inner, each, types, names)))?;
        writeln!(f)?;
    }
    write!(f, "{inner}yield ({})\n{indent}}}", list(&own.results))
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let names: Vec<_> = self.functions.iter().map(|function| function.name.as_str()).collect();
        self.functions.iter().try_for_each(|function| {
            write!(f, "{} {}", if function.signature.is_some() { "entry" } else { "fn" }, function.name)?;
            region(f, "", &function.body, &function.types, &names)?;
            writeln!(f)
        })
    }
}
