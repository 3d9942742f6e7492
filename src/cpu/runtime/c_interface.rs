//! How an entry looks from C: its symbols, its declaration in a header, and its description as JSON.

pub mod header;

use super::abi::Entry;
use super::table::type_text;
use crate::diagnostics::Diagnostic;
use crate::forms::symbols::Names;
use crate::ir::{Dim, DimOp, Port, Signature};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

/// All that a library exports for one entry.
pub struct Symbols {
    pub call: String,
    pub result_shapes: String,
    pub last_error: String,
    pub signature: String,
}

impl Symbols {
    pub fn of(entry: &str) -> Symbols {
        Symbols::with_prefix(Names::DEFAULT_PREFIX, entry)
    }

    fn with_prefix(prefix: &str, entry: &str) -> Symbols {
        let [call, result_shapes, last_error, signature] =
            ["", "_result_shapes", "_last_error", "_signature"].map(|suffix| format!("{prefix}_{entry}{suffix}"));
        Symbols { call, result_shapes, last_error, signature }
    }
}

/// Refuses the entries that C cannot call.
pub fn check(entries: &[Entry]) -> Result<(), Diagnostic> {
    let mut owners = FxHashMap::default();
    for Entry { name, signature, .. } in entries {
        if !name.chars().all(unicode_ident::is_xid_continue) {
            return Err(Diagnostic::plain(format!("the entry {name:?} has a name that C cannot spell")));
        }
        if let Some(port) = signature.results.iter().find(|port| port.shape.iter().any(depends_on_data)) {
            let (path, ty) = (&port.path, type_text(signature, port));
            return Err(Diagnostic::plain(format!(
                "`{name}` cannot be in a C library: a result's shape depends on the data"
            ))
            .note(format!("`{path}` is {ty}, and a C caller allocates every result before the call"))
            .note("return a tensor of the greatest size, and its used length beside it"));
        }
        let Symbols { call, result_shapes, last_error, signature } = Symbols::of(name);
        for symbol in [call, result_shapes, last_error, signature] {
            if let Some(other) = owners.insert(symbol.clone(), name) {
                let message = format!("the entries `{other}` and `{name}` both need the C name `{symbol}`");
                return Err(Diagnostic::plain(message).note("rename one of them"));
            }
        }
    }
    Ok(())
}

fn depends_on_data(dim: &Dim) -> bool {
    match dim {
        Dim::Unknown => true,
        Dim::Binary(_, a, b) => depends_on_data(a) || depends_on_data(b),
        Dim::Const(_) | Dim::Name(_) => false,
    }
}

pub fn signature_json(name: &str, signature: &Signature) -> String {
    let port = |port: &Port| {
        let shape: Value = port.shape.iter().map(dim_json).collect();
        json!({ "name": port.path, "dtype": port.dtype.name(), "shape": shape })
    };
    let [params, results] =
        [&signature.params, &signature.results].map(|ports| ports.iter().map(port).collect::<Value>());
    json!({ "name": name, "dims": signature.dims, "params": params, "results": results }).to_string()
}

fn dim_json(dim: &Dim) -> Value {
    match dim {
        Dim::Const(value) => json!(value),
        Dim::Name(index) => json!({ "dim": index }),
        Dim::Unknown => Value::Null,
        Dim::Binary(op, a, b) => {
            let op = match op {
                DimOp::Add => "add",
                DimOp::Sub => "sub",
                DimOp::Mul => "mul",
                DimOp::Div => "div",
                DimOp::Max => "max",
            };
            json!({ "op": op, "args": [dim_json(a), dim_json(b)] })
        }
    }
}
