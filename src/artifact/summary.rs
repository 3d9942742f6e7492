//! What `mindc inspect` shows of a body.

use super::Body;
use crate::ir::{IRModule, LargeConstants, Op};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Summary {
    /// The body as text.
    pub listing: String,
    pub functions: Vec<FunctionSummary>,
    pub op_counts: BTreeMap<String, usize>,
    /// Equal large constants count once, as they are stored.
    pub constant_bytes: usize,
}

pub struct FunctionSummary {
    pub name: String,
    pub signature: String,
    pub is_entry: bool,
    pub instructions: usize,
}

impl Summary {
    pub fn new(body: &Body) -> Summary {
        match body {
            Body::Module(module) => Summary::of_module(module),
            Body::Reference(module) => module.summary(),
            Body::Legacy(graph) => graph.summary(),
        }
    }

    pub(super) fn count(&mut self, op: &str) {
        *self.op_counts.entry(op.to_string()).or_default() += 1;
    }

    fn of_module(module: &IRModule) -> Summary {
        let large = LargeConstants::new(module);
        // A digest in place of each large constant keeps the listing short, and still lets a diff show a change.
        let digests: Vec<_> =
            large.contents().iter().map(|bytes| super::TraceHash::of(std::slice::from_ref(bytes))).collect();
        let abridge = |constant: &_| {
            large.rank(constant).map(|rank| format!("<{} bytes, SHA-256 {}>", constant.bytes().len(), digests[rank]))
        };
        let mut summary = Summary { listing: module.abridged(&abridge).to_string(), ..Summary::default() };
        summary.constant_bytes = large.contents().iter().map(|bytes| bytes.len()).sum();
        for function in &module.functions {
            let mut instructions = 0;
            function.body.walk(&mut |inst| {
                instructions += 1;
                summary.count(inst.op.name());
                if let Op::Const { value } = &inst.op
                    && large.rank(value).is_none()
                {
                    summary.constant_bytes += value.bytes().len();
                }
            });
            let (name, signature) = (function.name.clone(), module.header(function).to_string());
            summary.functions.push(FunctionSummary {
                name,
                signature,
                is_entry: function.signature.is_some(),
                instructions,
            });
        }
        summary
    }
}
