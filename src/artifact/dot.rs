//! A module as a Graphviz graph: a box for each function and region, a node for each op, an edge for each use.

use crate::ir::{Attr, Function, IRModule, Inst, Region, Value};

/// Constants with more elements show only their type.
const MAX_SHOWN_ELEMENTS: usize = 8;

pub fn dot(module: &IRModule) -> String {
    let mut lines = vec!["digraph module {".to_string(), "node [shape=box, fontname=monospace];".to_string()];
    for function in &module.functions {
        let definers = vec![0; function.types.len()];
        let mut graph = Graph { module, function, lines: &mut lines, edges: Vec::new(), definers };
        graph.region(&function.body, &function.name, "return");
        let edges = graph.edges;
        // An edge inside a cluster would pull both its ends into it.
        lines.extend(edges);
    }
    lines.join("\n") + "\n}\n"
}

struct Graph<'a> {
    module: &'a IRModule,
    function: &'a Function,
    /// A node or a cluster is named after the number of its line.
    lines: &'a mut Vec<String>,
    edges: Vec<String>,
    definers: Vec<usize>,
}

impl Graph<'_> {
    /// Gives the node that collects the region's results.
    fn region(&mut self, region: &Region, title: &str, terminator: &str) -> usize {
        self.lines.push(format!("subgraph cluster_{} {{ label={};", self.lines.len(), label(title)));
        let ports = self.function.signature.as_ref().filter(|_| std::ptr::eq(region, &self.function.body));
        for (position, &param) in region.params.iter().enumerate() {
            let name = ports.map_or("parameter", |signature| &signature.params[position].path);
            self.node(name, "ellipse", &[], &[param]);
        }
        for inst in &region.insts {
            let node = self.node(&self.title(inst), "box", &inst.args, &inst.results);
            for (inner, word) in inst.regions.iter().zip(inst.op.region_words()) {
                let end = self.region(inner, word, "yield");
                self.edges.push(format!("n{end} -> n{node} [style=dashed];"));
            }
        }
        let end = self.node(terminator, "ellipse", &region.results, &[]);
        self.lines.push("}".to_string());
        end
    }

    fn title(&self, inst: &Inst) -> String {
        let mut title = inst.op.name().to_string();
        for (name, attr) in inst.op.attrs() {
            if !matches!(&attr, Attr::Tensor(tensor) if tensor.element_count() > MAX_SHOWN_ELEMENTS) {
                title += &format!(" {name}={}", attr.display(self.module, ", "));
            }
        }
        title
    }

    fn node(&mut self, title: &str, shape: &str, args: &[Value], results: &[Value]) -> usize {
        let node = self.lines.len();
        let mut text = title.to_string();
        for &result in results {
            text += &format!("\n{result}: {}", self.function.ty(result));
            self.definers[result.index()] = node;
        }
        self.lines.push(format!("n{node} [shape={shape}, label={}];", label(&text)));
        for (position, arg) in args.iter().enumerate() {
            let order = if args.len() > 1 { format!(" [label={position}]") } else { String::new() };
            self.edges.push(format!("n{} -> n{node}{order};", self.definers[arg.index()]));
        }
        node
    }
}

fn label(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    format!("\"{}\"", escaped.replace(char::is_control, " "))
}
