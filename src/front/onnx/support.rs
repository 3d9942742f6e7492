//! Which opsets and operators can be translated. All that cannot are reported at once.

use super::errors::{Result, error, unsupported};
use super::{ops, proto};
use crate::diagnostics::Code;
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::RangeInclusive;

const OPSETS: RangeInclusive<i64> = 7..=29;

pub fn standard_opset(opsets: &[proto::Opset]) -> Result<Option<i64>> {
    match opsets.iter().find(|opset| proto::is_standard(&opset.domain)).map(|opset| opset.version) {
        Some(version) if !OPSETS.contains(&version) => Err(unsupported(format!("opset {version}")).note(format!(
            "the supported opsets are {} to {}",
            OPSETS.start(),
            OPSETS.end()
        ))),
        version => Ok(version),
    }
}

/// A model's local functions, by domain, name and overload.
pub struct Functions<'m>(FxHashMap<[&'m str; 3], &'m proto::Function>);

impl<'m> Functions<'m> {
    pub fn new(functions: &'m [proto::Function]) -> Functions<'m> {
        Functions(functions.iter().map(|it| ([&*it.domain, &it.name, &it.overload], it)).collect())
    }

    pub fn called_by(&self, node: &proto::Node) -> Option<&'m proto::Function> {
        let functions: &FxHashMap<[&str; 3], &'m proto::Function> = &self.0;
        functions.get(&[&*node.domain, &node.operator, &node.overload]).copied()
    }

    /// By operator, how many nodes have it and the first of them. A function that is called counts once.
    pub fn census(&self, graph: &'m proto::Graph) -> IndexMap<String, (usize, &'m proto::Node)> {
        let (mut found, mut seen, mut pending) = (IndexMap::new(), FxHashSet::default(), vec![&graph.nodes]);
        while let Some(nodes) = pending.pop() {
            proto::walk(nodes, &mut |node| match self.called_by(node) {
                Some(function) => pending.extend(seen.insert(std::ptr::from_ref(function)).then_some(&function.nodes)),
                None => found.entry(node.full_operator()).or_insert((0, node)).0 += 1,
            });
        }
        found
    }

    pub fn check_operators(&self, graph: &'m proto::Graph) -> Result<()> {
        let mut lacking = self.census(graph);
        lacking.retain(|name, _| ops::find(name).is_none());
        let message = match lacking.len() {
            0 => return Ok(()),
            1 => "the model has an operator that is not supported".into(),
            count => format!("the model has {count} operators that are not supported"),
        };
        Err(lacking.iter().fold(error(Code::UNSUPPORTED, message), |error, (name, (count, node))| {
            error.note(match count {
                1 => format!("{name}: 1 node, `{}`", node.label()),
                _ => format!("{name}: {count} nodes, such as `{}`", node.label()),
            })
        }))
    }
}
