//! Puts nodes in an order in which they can run. ONNX demands that of a file, but tools that edit graphs forget it.

use super::proto::{self, Node};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// Nodes that are in order stay so. Those in a cycle come last, for the translation to refuse.
pub fn sort(nodes: &mut Vec<Node>) {
    let subgraphs = nodes.iter_mut().flat_map(|node| &mut node.attributes).flat_map(|attribute| &mut attribute.graph);
    subgraphs.for_each(|graph| sort(&mut graph.nodes));
    let outputs = nodes.iter().enumerate().flat_map(|(nth, node)| node.outputs.iter().map(move |name| (name, nth)));
    let producers: FxHashMap<_, _> = outputs.filter(|(name, _)| !name.is_empty()).collect();
    let (mut readers, mut waits) = (vec![Vec::new(); nodes.len()], vec![0usize; nodes.len()]);
    for (nth, node) in nodes.iter().enumerate() {
        for &producer in needs(node).iter().filter_map(|name| producers.get(name)) {
            readers[producer].push(nth);
            waits[nth] += 1;
        }
    }
    let mut ready = BTreeSet::from_iter((0..nodes.len()).filter(|&nth| waits[nth] == 0));
    let (mut turns, mut turn) = (vec![usize::MAX; nodes.len()], 0);
    while let Some(nth) = ready.pop_first() {
        (turns[nth], turn) = (turn, turn + 1);
        for &reader in &readers[nth] {
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(reader));
        }
    }
    if !turns.is_sorted() {
        let mut numbered = Vec::from_iter(turns.into_iter().zip(std::mem::take(nodes)));
        numbered.sort_by_key(|&(turn, _)| turn);
        nodes.extend(numbered.into_iter().map(|(_, node)| node));
    }
}

/// The names that a node and its subgraphs take from around it.
fn needs(node: &Node) -> Vec<&String> {
    let (mut read, mut own) = (Vec::new(), FxHashSet::default());
    proto::walk(std::slice::from_ref(node), &mut |inner| {
        for graph in inner.attributes.iter().flat_map(|attribute| &attribute.graph) {
            read.extend(
                graph.nodes.iter().flat_map(|node| &node.inputs).chain(graph.outputs.iter().map(|port| &port.name)),
            );
            own.extend(
                graph.nodes.iter().flat_map(|node| &node.outputs).chain(graph.inputs.iter().map(|port| &port.name)),
            );
            own.extend(graph.initializers.iter().map(|stored| &stored.name));
        }
    });
    read.into_iter().filter(|name| !own.contains(name)).chain(&node.inputs).collect()
}
