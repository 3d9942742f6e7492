//! The names and shapes that an entry shows to its callers.

use crate::front::mind::expressions::invocation::param_name;
use crate::front::mind::values::value::{Kind, Tensor, Val};
use crate::ir::{DType, Dim, Port, Signature, Symbol};
use crate::syntax::ast;
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

pub fn param_path(function: &ast::Function, position: usize) -> String {
    let name = param_name(&function.params[position]).map(|ident| ident.name.clone());
    name.filter(|name| name != "_").unwrap_or_else(|| format!("_{position}"))
}

/// Adds the tensors of a value with their paths.
fn flatten(value: &Val, path: String, into: &mut Vec<(String, Tensor)>) {
    if let Val::Tensor(x) = value {
        return into.push((path, x.clone()));
    }
    let below = |step: &str| if path.is_empty() { step.to_owned() } else { format!("{path}.{step}") };
    if let Some(own) = value.as_enum() {
        into.push((if own.ty.is_plain { path.clone() } else { below("tag") }, own.tag.clone()));
        for &variant in own.payloads.keys() {
            let ast::Variant { name, fields, .. } = own.ty.variant(variant);
            for ((field, _), item) in fields.iter().zip(own.fields(variant)) {
                flatten(item, below(&format!("{}.{}", name.name, field.name)), into);
            }
        }
        return;
    }
    let Some(group) = value.as_group() else { return };
    for (position, item) in group.items.iter().enumerate() {
        let step = if let Kind::Struct(def) = &group.kind {
            def.fields[position].0.name.clone()
        } else {
            position.to_string()
        };
        flatten(item, below(&step), into);
    }
}

/// A struct's tensors go by their field paths, and others by position. With `qualify`, a struct goes by position too.
fn flatten_result(value: &Val, qualify: bool, into: &mut Vec<(String, Tensor)>) {
    match value.as_group() {
        Some(group) if group.kind == Kind::Tuple => {
            group.items.iter().for_each(|item| flatten_result(item, qualify, into))
        }
        Some(group) if !(qualify || group.kind.has_tag() && group.items.len() == 1) => {
            flatten(value, String::new(), into)
        }
        _ => flatten(value, format!("out{}", into.len()), into),
    }
}

/// Its element types are filled in once they are settled.
pub fn entry_signature(function: &ast::Function, params: &[Val], result: &Val) -> Signature {
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    params.iter().enumerate().for_each(|(position, param)| flatten(param, param_path(function, position), &mut inputs));
    flatten_result(result, false, &mut outputs);
    if outputs.iter().map(|(path, _)| path).collect::<FxHashSet<_>>().len() < outputs.len() {
        outputs.clear();
        flatten_result(result, true, &mut outputs);
    }
    let mut dims = IndexSet::<Symbol>::new();
    for size in inputs.iter().flat_map(|(_, x)| &x.shape) {
        let mut symbols = size.symbols();
        symbols.sort();
        dims.extend(symbols.into_iter().cloned());
    }
    let port = |(path, x): (String, Tensor)| {
        let shape =
            x.shape.iter().map(|size| size.to_dim(&mut |symbol| dims.get_index_of(symbol)).unwrap_or(Dim::Unknown));
        Port { path, dtype: DType::Bool, shape: shape.collect() }
    };
    Signature {
        dims: dims.iter().map(|symbol| symbol.name.to_string()).collect(),
        params: inputs.into_iter().map(port).collect(),
        results: outputs.into_iter().map(port).collect(),
    }
}
