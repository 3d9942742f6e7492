//! The operators, by family. Each file has the rows of its own, and `docs/onnx.md` is checked against them.

mod activations;
mod attention;
mod contrib;
mod control;
mod convolution;
mod creation;
mod einsum;
mod elementwise;
mod functions;
mod fused;
mod gathers;
mod learning;
mod linear_attention;
mod losses;
mod normalization;
mod padding;
mod pools;
mod products;
mod quantization;
mod recurrent;
mod reductions;
mod regions;
mod resize;
mod sampling;
mod scatters;
mod sequences;
mod shapes;
mod signals;
mod slices;
mod suppression;
mod trees;
mod unique;
mod window;
mod winograd;

pub use quantization::through_integers;

use crate::front::onnx::node::Operator;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

const FAMILIES: &[(&str, &[&[Operator]])] = &[
    ("Arithmetic and logic", &[elementwise::OPERATORS]),
    ("Functions", &[functions::OPERATORS]),
    ("Activations", &[activations::OPERATORS]),
    ("Constants and draws", &[creation::OPERATORS]),
    ("Shapes", &[shapes::OPERATORS, slices::OPERATORS, padding::OPERATORS]),
    ("Indexing", &[gathers::OPERATORS, scatters::OPERATORS, unique::OPERATORS]),
    ("Reductions and scans", &[reductions::OPERATORS]),
    ("Products", &[products::OPERATORS, einsum::OPERATORS]),
    (
        "Images",
        &[
            convolution::OPERATORS,
            pools::OPERATORS,
            regions::OPERATORS,
            resize::OPERATORS,
            sampling::OPERATORS,
            suppression::OPERATORS,
        ],
    ),
    ("Normalization", &[normalization::OPERATORS]),
    ("Attention", &[attention::OPERATORS, linear_attention::OPERATORS]),
    ("Recurrent layers", &[recurrent::OPERATORS]),
    ("Control", &[control::OPERATORS]),
    ("Sequences and optionals", &[sequences::OPERATORS]),
    ("Losses", &[losses::OPERATORS]),
    ("Quantization", &[quantization::OPERATORS, quantization::CONTRIBUTED]),
    ("Signals", &[signals::OPERATORS]),
    ("Other domains", &[contrib::OPERATORS, fused::OPERATORS, learning::OPERATORS, trees::OPERATORS]),
];

pub fn find(name: &str) -> Option<&'static Operator> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Operator>> = LazyLock::new(|| {
        FAMILIES.iter().flat_map(|family| family.1).copied().flatten().map(|row| (row.name, row)).collect()
    });
    BY_NAME.get(name).copied()
}

#[test]
fn the_manual_lists_each_operator_once() {
    let (mut table, mut seen) = ("| Family | Operators |\n|---|---|\n".to_owned(), std::collections::BTreeSet::new());
    for (family, files) in FAMILIES {
        let mut names = Vec::from_iter(files.iter().copied().flatten().map(|row| row.name));
        names.sort_unstable();
        assert!(names.iter().all(|&name| seen.insert(name)), "{family} repeats an operator");
        table += &format!("| {family} | {} |\n", names.join(", "));
    }
    assert!(include_str!("../../../../docs/onnx.md").contains(&table), "docs/onnx.md needs this table:\n{table}");
}
