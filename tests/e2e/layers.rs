//! The shape of the source that `docs/architecture.md` describes.

mod imports;

use imports::{Imports, Module};
use std::collections::BTreeSet;

/// From the top. A part imports only from lower rows, and from itself.
const LAYERS: &[&[&str]] = &[
    &["cli", "fuzzing"],
    &["api", "lsp"],
    &["driver"],
    &["format", "front/gguf", "front/mind", "front/mim", "front/mlir", "front/onnx"],
    &["passes"],
    &["lower", "plan"],
    &["cpu"],
    &["back/llvm", "back/native"],
    &["artifact", "data", "mlir"],
    &["forms", "interp", "syntax"],
    &["numerics", "target"],
    &["ir"],
    &["diagnostics"],
];

/// These hand each other only forms.
const STAGES: [&str; 4] = ["lower", "plan", "cpu", "back"];

const WITHOUT_CIRCLES: [&str; 5] = ["front/mind", "front/mlir", "mlir", "back/llvm", "plan"];

fn is_in(module: &Module, part: &str) -> bool {
    module.starts_with(&Vec::from_iter(part.split('/').map(String::from)))
}

/// `None` for a file that only lists parts.
fn place(module: &Module) -> Option<(usize, &'static str)> {
    let mut parts = LAYERS.iter().enumerate().flat_map(|(row, parts)| parts.iter().map(move |&part| (row, part)));
    let found = parts.find(|(_, part)| is_in(module, part));
    let is_list = matches!(&*module.join("/"), "" | "main" | "front" | "back");
    assert!(found.is_some() || is_list, "{} is in no layer", module.join("/"));
    found
}

fn wrong_ways(imports: &Imports) -> Vec<String> {
    let is_stage = |module: &Module| STAGES.iter().any(|stage| is_in(module, stage));
    let is_wrong = |(from, to): &(&Module, &Module)| {
        place(from).zip(place(to)).is_some_and(|((from_row, from_part), (to_row, to_part))| {
            from_part != to_part && (to_row <= from_row || is_stage(from) && is_stage(to))
        })
    };
    let all = imports.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    all.filter(is_wrong).map(|(from, to)| format!("{} imports {}", from.join("/"), to.join("/"))).collect()
}

/// A chain of imports inside `part` that comes back to where it began.
fn circle(imports: &Imports, part: &str) -> Option<String> {
    fn visit<'a>(
        (imports, part): (&'a Imports, &str),
        module: &'a Module,
        chain: &mut Vec<&'a Module>,
        seen: &mut BTreeSet<&'a Module>,
    ) -> Option<String> {
        if let Some(start) = chain.iter().position(|&earlier| earlier == module) {
            let names = chain[start..].iter().chain([&module]).map(|module| module.join("/"));
            return Some(Vec::from_iter(names).join(" -> "));
        }
        if !is_in(module, part) || !seen.insert(module) {
            return None;
        }
        chain.push(module);
        let found = imports[module].iter().find_map(|next| visit((imports, part), next, chain, seen));
        chain.pop();
        found
    }
    let mut seen = BTreeSet::new();
    imports.keys().find_map(|module| visit((imports, part), module, &mut Vec::new(), &mut seen))
}

#[test]
fn imports_point_one_way() {
    let imports = imports::of_the_crate();
    let circles = WITHOUT_CIRCLES.iter().filter_map(|part| circle(&imports, part));
    let faults = Vec::from_iter(wrong_ways(&imports).into_iter().chain(circles));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_wrong_way_and_a_circle_are_found() {
    let imports = imports::of(&[
        ("plan", "mod a; mod b; mod c; pub use c::C;"),
        ("plan/a", "use super::C; impl S { fn up(&self) {} }"),
        ("plan/b", "impl S { fn low(&self) { self.up() } } #[cfg(test)] mod tests { use crate::driver; }"),
        ("plan/c", "pub struct C; fn f() { super::b::g(); crate::cpu::generate() }"),
        ("cpu", "use crate::{driver::Session, ir};"),
        ("driver", ""),
        ("ir", ""),
    ]);
    assert_eq!(wrong_ways(&imports), ["cpu imports driver", "plan/c imports cpu"]);
    assert_eq!(circle(&imports, "plan").unwrap(), "plan/a -> plan/c -> plan/b -> plan/a");
}
