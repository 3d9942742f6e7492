//! The graph and its nesting tree, for Graphviz.

use super::graph::{Def, Kind, NestTree};
use super::{Drawing, Program};
use rustc_hash::FxHashMap;
use std::fmt::Write;

impl Program {
    /// Binders have clipped corners, and externs a double border. Nodes are numbered by traversal.
    pub fn to_dot(&self, drawing: Drawing) -> String {
        let world = &self.world;
        let mut nodes = world.reachable(self.externs.values().copied(), drawing == Drawing::Types);
        nodes.retain(|&def| drawing != Drawing::Nest || world.kind(def) == Kind::Lambda);
        let numbers: FxHashMap<Def, usize> = nodes.iter().copied().zip(0..).collect();
        let mut dot = String::from("digraph mim {\n  node [shape=box, fontname=\"sans-serif\"];\n  ordering=out;\n");
        for (number, &def) in nodes.iter().enumerate() {
            let style = if world.binder(def).is_some() { ", style=diagonals" } else { "" };
            let border = if self.externs.values().any(|&root| root == def) { ", peripheries=2" } else { "" };
            _ = writeln!(dot, "  n{number} [label={:?}{style}{border}];", self.caption(def));
        }
        if drawing == Drawing::Nest {
            for (child, parent) in NestTree::new(world, &nodes).parents.into_iter().enumerate() {
                parent.into_iter().for_each(|parent| _ = writeln!(dot, "  n{parent} -> n{child};"));
            }
            return dot + "}\n";
        }
        for (number, &def) in nodes.iter().enumerate() {
            let back = if world.kind(def) == Kind::Var { " [constraint=false]" } else { "" };
            world
                .operands(def)
                .iter()
                .for_each(|operand| _ = writeln!(dot, "  n{number} -> n{}{back};", numbers[operand]));
            if drawing == Drawing::Types && world.ty(def) != def {
                _ = writeln!(dot, "  n{number} -> n{} [style=dashed, color=gray];", numbers[&world.ty(def)]);
            }
        }
        dot + "}\n"
    }

    fn caption(&self, def: Def) -> String {
        match self.world.kind(def) {
            Kind::Lambda => format!("Lam {}", self.world.label(def).name),
            Kind::Pi { .. } => "Pi".to_owned(),
            Kind::Literal(_) | Kind::Axiom(_) | Kind::Star | Kind::Bottom => self.world.show(def),
            kind => format!("{kind:?}"),
        }
    }
}
