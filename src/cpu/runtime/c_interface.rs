//! How an entry looks from C: its symbols, its declaration in a header, and its description as JSON.

pub mod header;

use super::abi::Entry;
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
    /// Only an entry that allocates a result has it.
    pub free: Option<String>,
}

impl Symbols {
    pub fn of(entry: &str, signature: &Signature) -> Symbols {
        Symbols::with_prefix(Names::DEFAULT_PREFIX, entry, signature)
    }

    fn with_prefix(prefix: &str, entry: &str, signature: &Signature) -> Symbols {
        let free = signature.results.iter().any(Port::depends_on_data).then(|| format!("{prefix}_{entry}_free"));
        let [call, result_shapes, last_error, signature] =
            ["", "_result_shapes", "_last_error", "_signature"].map(|suffix| format!("{prefix}_{entry}{suffix}"));
        Symbols { call, result_shapes, last_error, signature, free }
    }
}

/// Refuses the entries that C cannot call.
pub fn check(entries: &[Entry]) -> Result<(), Diagnostic> {
    let mut owners = FxHashMap::default();
    for Entry { name, signature, .. } in entries {
        if !name.chars().all(unicode_ident::is_xid_continue) {
            return Err(Diagnostic::plain(format!("the entry {name:?} has a name that C cannot spell")));
        }
        let Symbols { call, result_shapes, last_error, signature, free } = Symbols::of(name, signature);
        for symbol in [call, result_shapes, last_error, signature].into_iter().chain(free) {
            if let Some(other) = owners.insert(symbol.clone(), name) {
                let message = format!("the entries `{other}` and `{name}` both need the C name `{symbol}`");
                return Err(Diagnostic::plain(message).note("rename one of them"));
            }
        }
    }
    Ok(())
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
