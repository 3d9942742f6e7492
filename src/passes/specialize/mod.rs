//! Entries with pinned dimensions and bound parameters. Neither changes what a program computes, or how it fails.

mod blocks;
mod facts;
mod refine;
#[cfg(test)]
mod tests;

pub(super) use refine::refine;

use super::names::{detach_entries, unknown_name};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{Builder, Dim, DimOp, FuncId, IRModule, Op, Port, Signature, Type};
use crate::numerics::stored::Stored;
use indexmap::{IndexMap, IndexSet};

/// For each of a signature's dimensions, its size if it is pinned.
type Sizes = Vec<Option<i64>>;

/// Gives dimensions a size in every entry that has them. It is an error if no entry has one of the names.
/// It comes after [`super::differentiate`], and keeps every `FuncId`.
pub fn pin_dims(module: &mut IRModule, sizes: &[(String, i64)]) -> Result<(), Diagnostic> {
    let dims = module.entries().flat_map(|(.., signature)| &signature.dims);
    let known: IndexSet<_> = dims.filter(|&name| name != "?").collect();
    let mut pinned = IndexMap::new();
    for (name, size) in sizes {
        if !known.contains(name) {
            return Err(unknown_name(format!("no entry has a dynamic dimension `{name}`"), known));
        }
        if *size < 0 {
            return Err(error(Code::DIMENSION_BELOW_ONE, format!("dimension `{name}` cannot be {size}")));
        }
        if let Some(other) = pinned.insert(name, *size).filter(|other| other != size) {
            return Err(error(
                Code::DIMENSION_MISMATCH,
                format!("dimension `{name}` cannot be both {other} and {size}"),
            ));
        }
    }
    let sizes_of =
        |signature: &Signature| Sizes::from_iter(signature.dims.iter().map(|name| pinned.get(name).copied()));
    let mut entries: Vec<_> = module.entries().map(|(id, _, signature)| (id, sizes_of(signature))).collect();
    entries.retain(|(_, sizes)| sizes.iter().any(Option::is_some));
    detach_entries(module);
    pin(module, entries)
}

/// Turns the parameters of an entry that have these paths into constants, and pins the dimensions that their shapes
/// fix. What is stored in fewer bits stays small, behind the ops that widen it.
/// It comes after [`super::differentiate`], and keeps every `FuncId`.
pub fn bind(module: &mut IRModule, entry: FuncId, values: &[(String, Stored)]) -> Result<(), Diagnostic> {
    let function = module.function(entry);
    let Some(signature) = &function.signature else {
        return Err(Diagnostic::plain(format!("`{}` is not an entry", function.name)));
    };
    let paths: IndexSet<_> = signature.params.iter().map(|port| &port.path).collect();
    let mut tensors = vec![None; paths.len()];
    for (path, tensor) in values {
        let Some(position) = paths.get_index_of(path) else {
            return Err(unknown_name(format!("`{}` has no parameter `{path}`", function.name), paths));
        };
        if tensors[position].replace(tensor).is_some() {
            return Err(Diagnostic::plain(format!("`{path}` is bound twice")));
        }
    }
    let bound: Vec<_> =
        signature.params.iter().zip(&tensors).filter_map(|(port, &value)| Some((port, value?))).collect();
    let sizes = solve(signature, &bound);
    bound.iter().try_for_each(|&(port, tensor)| check(signature, port, tensor, &sizes))?;

    detach_entries(module);
    let function = &mut module.functions[entry.index()];
    let body = std::mem::take(&mut function.body.insts);
    let params = function.body.params.clone();
    let mut builder = Builder::extend(std::mem::take(function));
    for (param, stored) in params.into_iter().zip(&tensors).filter_map(|(param, &it)| Some((param, it?))) {
        let dtype = builder.ty(param).dtype;
        let value = match stored {
            Stored::Plain(tensor) => builder.constant(tensor.clone()),
            Stored::Blocks(stored) => blocks::widened(&mut builder, stored),
        };
        if stored.dtype() != dtype {
            builder.op(Op::Cast { dtype }, &[value])?;
        }
        builder.region().insts.last_mut().expect("it has just been added").results = vec![param];
    }
    builder.region().insts.extend(body);
    *function = builder.into_function();
    remove_bound(&mut function.body.params, &tensors);
    function.signature.iter_mut().for_each(|signature| remove_bound(&mut signature.params, &tensors));
    pin(module, vec![(entry, sizes)])
}

fn remove_bound<T>(items: &mut Vec<T>, tensors: &[Option<&Stored>]) {
    let mut tensors = tensors.iter();
    items.retain(|_| tensors.next().is_some_and(Option::is_none));
}

/// The sizes that the shapes of the tensors leave no choice about.
fn solve(signature: &Signature, bound: &[(&Port, &Stored)]) -> Sizes {
    let mut equations: Vec<_> = bound.iter().flat_map(|(port, tensor)| port.shape.iter().zip(tensor.shape())).collect();
    // A name on its own has the first word, so that a mismatch is blamed on the expression.
    equations.sort_by_key(|(dim, _)| !matches!(dim, Dim::Name(_)));
    let mut sizes = vec![None; signature.dims.len()];
    loop {
        let unsolved = equations.len();
        equations.retain(|&(dim, &extent)| {
            let solution = invert(dim, extent, &sizes);
            solution.inspect(|&(name, size)| sizes[name] = Some(size)).is_none()
        });
        if equations.len() == unsolved {
            return sizes;
        }
    }
}

/// The one unknown name in `dim`, with the only size for it that could give `value`. [`check`] tells whether it does.
fn invert(dim: &Dim, value: i64, sizes: &Sizes) -> Option<(usize, i64)> {
    let (op, a, b) = match dim {
        &Dim::Name(name) => return sizes[name].is_none().then_some((name, value.max(0))),
        Dim::Binary(op, a, b) => (op, a, b),
        Dim::Const(_) | Dim::Unknown => return None,
    };
    let (unknown, known, is_left) = match (a.evaluate(sizes), b.evaluate(sizes)) {
        (None, Some(known)) => (a, known, true),
        (Some(known), None) => (b, known, false),
        _ => return None,
    };
    let rest = match op {
        DimOp::Add => value.checked_sub(known),
        DimOp::Sub if is_left => value.checked_add(known),
        DimOp::Sub => known.checked_sub(value),
        DimOp::Mul => value.checked_div(known),
        DimOp::Div | DimOp::Max => None,
    };
    invert(unknown, rest?, sizes)
}

fn check(signature: &Signature, port: &Port, tensor: &Stored, sizes: &Sizes) -> Result<(), Diagnostic> {
    let Port { path, dtype, shape } = port;
    if !tensor.stands_for(*dtype) {
        return Err(error(Code::TYPE_MISMATCH, format!("`{path}` needs {dtype} elements, not {}", tensor.dtype())));
    }
    let fits = |(dim, &extent): (&Dim, _)| dim.evaluate(sizes).is_none_or(|wanted| wanted == extent);
    if shape.len() == tensor.shape().len() && shape.iter().zip(tensor.shape()).all(fits) {
        return Ok(());
    }
    let wanted: Vec<_> = shape.iter().map(|dim| dim.display(&signature.dims).to_string()).collect();
    Err(error(Code::OUT_OF_BOUNDS, format!("`{path}` needs shape [{}], not {:?}", wanted.join(", "), tensor.shape())))
}

/// The entries must be called by nothing.
fn pin(module: &mut IRModule, entries: Vec<(FuncId, Sizes)>) -> Result<(), Diagnostic> {
    let mut refined = Vec::new();
    for (entry, sizes) in &entries {
        let signature = module.functions[entry.index()].signature.as_mut().expect("it is an entry");
        pin_signature(signature, sizes)?;
        let port_type =
            |port: &Port| Type::new(port.dtype, Vec::from_iter(port.shape.iter().map(|dim| dim.evaluate(&[]))));
        refined.push((*entry, signature.params.iter().map(port_type).collect()));
    }
    refine(module, refined, false);
    for (entry, _) in entries {
        let function = &mut module.functions[entry.index()];
        let ports = function.signature.iter_mut().flat_map(|signature| &mut signature.results);
        ports.zip(&function.result_types).try_for_each(|(port, ty)| settle_result(port, ty))?;
    }
    Ok(())
}

fn pin_signature(signature: &mut Signature, sizes: &Sizes) -> Result<(), Diagnostic> {
    let mut remaining = 0..;
    let replacements: Vec<_> =
        sizes.iter().map(|size| size.map_or_else(|| Dim::Name(remaining.next().unwrap_or(0)), Dim::Const)).collect();
    for port in signature.params.iter_mut().chain(&mut signature.results) {
        for dim in &mut port.shape {
            let Some(pinned) = substitute(dim, &replacements).filter(|dim| !matches!(dim, Dim::Const(..0))) else {
                let (dim, path) = (dim.display(&signature.dims), &port.path);
                return Err(error(Code::OUT_OF_BOUNDS, format!("with these sizes, `{dim}` is no extent for `{path}`")));
            };
            *dim = pinned;
        }
    }
    let mut sizes = sizes.iter();
    signature.dims.retain(|_| sizes.next().is_some_and(Option::is_none));
    Ok(())
}

/// `None` on overflow.
fn substitute(dim: &Dim, replacements: &[Dim]) -> Option<Dim> {
    Some(match dim {
        &Dim::Name(name) => replacements[name].clone(),
        Dim::Binary(op, a, b) => match (substitute(a, replacements)?, substitute(b, replacements)?) {
            (Dim::Const(a), Dim::Const(b)) => Dim::Const(op.apply(a, b)?),
            (a, b) => Dim::binary(*op, a, b),
        },
        Dim::Const(_) | Dim::Unknown => dim.clone(),
    })
}

/// Tells callers the extents that have become static.
fn settle_result(port: &mut Port, ty: &Type) -> Result<(), Diagnostic> {
    for (dim, &extent) in port.shape.iter_mut().zip(&ty.shape) {
        match (&*dim, extent) {
            (&Dim::Const(promised), Some(extent)) if promised != extent => {
                let message = format!("with these sizes, result `{}` has extent {extent}, not {promised}", port.path);
                return Err(error(Code::OUT_OF_BOUNDS, message));
            }
            (_, Some(extent)) => *dim = Dim::Const(extent),
            (_, None) => {}
        }
    }
    Ok(())
}

fn error(code: Code, message: String) -> Diagnostic {
    Diagnostic::error(code, Span::NONE, message)
}
