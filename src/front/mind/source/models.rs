//! What MIND needs to know of an imported model, as source text.

use crate::ir::{IRModule, Port};
use crate::syntax::is_keyword;
use rustc_hash::FxHashSet;

/// The entry that gives a model's weights.
pub const WEIGHTS: &str = "weights";

/// The struct `Weights`, with a field for each result of that entry.
pub fn declarations(module: &IRModule) -> String {
    let Some((.., signature)) = module.entries().find(|(_, entry, _)| entry.name == WEIGHTS) else {
        return String::new();
    };
    let mut taken = FxHashSet::default();
    let field = |port: &Port| {
        let mut name = identifier(&port.path);
        while !taken.insert(name.clone()) {
            name = format!("{name}_{}", taken.len());
        }
        let extents = Vec::from_iter(port.shape.iter().map(|dim| dim.display(&[]).to_string()));
        format!("    {name}: Tensor<{}, [{}]>,\n", port.dtype, extents.join(", "))
    };
    format!("pub struct Weights {{\n{}}}\n", String::from_iter(signature.results.iter().map(field)))
}

/// With `_` for each character that a name cannot have.
pub fn identifier(text: &str) -> String {
    let name = text.replace(|letter| !unicode_ident::is_xid_continue(letter), "_");
    if is_keyword(&name) {
        name + "_"
    } else if name.starts_with(unicode_ident::is_xid_start) {
        name
    } else {
        format!("_{name}")
    }
}
