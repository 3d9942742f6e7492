//! The tree ensembles of `ai.onnx.ml`. All samples go down all trees together, one level at a time.

use super::creation::floats;
use super::learning::{labels, samples, transformed};
use crate::front::onnx::element::{BOOL, F32, F64};
use crate::front::onnx::errors::{Result, invalid, require, unsupported};
use crate::front::onnx::node::{Node, Operator, missing, one, several};
use crate::front::onnx::proto::Kind;
use crate::front::onnx::tensors::{Step, Val, int};
use crate::ir::{Op, Reduction, Size};
use rustc_hash::{FxHashMap, FxHashSet};

pub const OPERATORS: &[Operator] =
    &[one("ai.onnx.ml.TreeEnsembleRegressor", regress), several("ai.onnx.ml.TreeEnsembleClassifier", classify)];

/// The leaves' weights are a dense table, by node and score.
const MAX_WEIGHTS: usize = 1 << 28;

/// Each with the outcomes for which it holds: 1 for less, 2 for equal, 4 for greater and 8 for NaN.
const MODES: [(&str, i64); 7] = [
    ("LEAF", 0),
    ("BRANCH_LT", 1),
    ("BRANCH_EQ", 2),
    ("BRANCH_LEQ", 3),
    ("BRANCH_GT", 4),
    ("BRANCH_GTE", 6),
    ("BRANCH_NEQ", 13),
];

/// By node. A leaf is its own child.
#[derive(Default)]
struct Forest {
    /// By the numbers of its tree and of the node there, its position.
    positions: FxHashMap<(i64, i64), usize>,
    roots: Vec<i64>,
    features: Vec<i64>,
    outcomes: Vec<i64>,
    /// For false and for true.
    children: Vec<[i64; 2]>,
}

fn column<'a>(n: &Node<'a>, name: &str, length: usize) -> Result<&'a [i64]> {
    n.ints(name).filter(|list| list.len() == length).ok_or_else(|| invalid(format!("`{name}` needs {length} numbers")))
}

impl Forest {
    fn read(n: &Node) -> Result<Forest> {
        n.ignore(&["nodes_hitrates"]);
        let modes = &n.attribute("nodes_modes", Kind::Texts).ok_or_else(|| missing("nodes_modes"))?.texts;
        let column = |name| column(n, name, modes.len());
        let (trees, ids, features) = (column("nodes_treeids")?, column("nodes_nodeids")?, column("nodes_featureids")?);
        let next = [column("nodes_falsenodeids")?, column("nodes_truenodeids")?];
        let nan_is_true = n.ints("nodes_missing_value_tracks_true").unwrap_or_default();
        let positions = trees.iter().copied().zip(ids.iter().copied()).zip(0..).collect();
        let (mut forest, mut seen) = (Forest { positions, ..Forest::default() }, FxHashSet::default());
        for (at, mode) in modes.iter().enumerate() {
            let &(_, outcomes) =
                MODES.iter().find(|known| known.0 == mode).ok_or_else(|| unsupported("a node's mode"))?;
            let child = |ids: &[i64]| if outcomes == 0 { Ok(at) } else { forest.position(trees[at], ids[at]) };
            forest.children.push([child(next[0])? as i64, child(next[1])? as i64]);
            forest.features.push(if outcomes == 0 { 0 } else { features[at] });
            forest.outcomes.push(outcomes | if nan_is_true.get(at).is_some_and(|&flag| flag != 0) { 8 } else { 0 });
            forest.roots.extend(seen.insert(trees[at]).then_some(at as i64));
        }
        Ok(forest)
    }

    fn position(&self, tree: i64, id: i64) -> Result<usize> {
        self.positions.get(&(tree, id)).copied().ok_or_else(|| invalid(format!("tree {tree} has no node {id}")))
    }

    fn depth(&self) -> Result<i64> {
        let (mut level, mut depth, mut visits) = (self.roots.clone(), 0, 0);
        while !level.is_empty() {
            visits += level.len();
            require(visits <= self.children.len(), "a node of a tree is reached twice")?;
            let branches = level.iter().filter(|&&at| self.outcomes[at as usize] % 8 != 0);
            (level, depth) = (branches.flat_map(|&at| self.children[at as usize]).collect(), depth + 1);
        }
        Ok((depth - 1).max(0))
    }

    /// By sample and tree, the leaf that is reached.
    fn leaves(&self, n: &Node) -> Result<Val> {
        let (x, table) = (samples(n)?, |values: &[i64]| n.emitter.integers(values));
        let x = x.cast(if x.element == F64 { F64 } else { F32 })?;
        let thresholds = floats(n, n.floats("nodes_values").ok_or_else(|| missing("nodes_values"))?).cast(x.element)?;
        let descend = |_: &Size, at: &[Val]| {
            let (at, of) = (&at[0], |values| table(values).gather(0, &at[0]));
            let (value, threshold) = (x.take_along(1, &of(&self.features)?)?, thresholds.gather(0, at)?);
            let outcome = at.like(8.0).unless(&value.below(&threshold)?, 1)?.unless(&value.equals(&threshold)?, 2)?;
            let holds = outcome.unless(&value.above(&threshold)?, 4)?.and(of(&self.outcomes)?)?.cast(BOOL)?;
            let child = at.times(2)?.plus(holds.cast(at.element)?)?;
            Ok(Step { carried: vec![table(self.children.as_flattened()).gather(0, &child)?], rows: Vec::new() })
        };
        let roots = table(&self.roots).expand(&[x.shape[0].clone(), int(self.roots.len() as i64)])?;
        Ok(n.emitter.repeat(&int(self.depth()?), false, &[roots], &descend)?.remove(0))
    }
}

/// By sample, tree and score, the weight of the leaf. The attributes' names start with `kind`.
fn votes(n: &Node, kind: &str, scores: usize) -> Result<Val> {
    let (forest, name) = (Forest::read(n)?, |name| format!("{kind}_{name}"));
    let weights = n.floats(&name("weights")).ok_or_else(|| missing(&name("weights")))?;
    let column = |end| column(n, &name(end), weights.len());
    let (trees, ids, targets) = (column("treeids")?, column("nodeids")?, column("ids")?);
    require(forest.children.len().saturating_mul(scores) <= MAX_WEIGHTS, "there are too many nodes and scores")?;
    let mut table = vec![0.0; forest.children.len() * scores];
    for (at, weight) in weights.iter().enumerate() {
        require((0..scores as i64).contains(&targets[at]), "a leaf has a weight for a score that does not exist")?;
        table[forest.position(trees[at], ids[at])? * scores + targets[at] as usize] += weight;
    }
    let shape = [forest.children.len(), scores].map(|extent| int(extent as i64));
    floats(n, &table).reshape(&shape)?.gather(0, &forest.leaves(n)?)
}

fn base(n: &Node) -> Option<Val> {
    n.floats("base_values").filter(|values| !values.is_empty()).map(|values| floats(n, values))
}

fn regress(n: &Node) -> Result<Val> {
    let kind =
        if n.choice("aggregate_function", &["SUM", "AVERAGE"])? == "SUM" { Reduction::Sum } else { Reduction::Mean };
    let votes = votes(n, "target", n.count("n_targets", None)? as usize)?;
    transformed(n, &votes.reduce(kind, &[1], false)?.plus_any(base(n))?)
}

fn classify(n: &Node) -> Result<Vec<Val>> {
    let (labels, voted) = (labels(n, "classlabels_int64s")?, n.ints("class_ids").unwrap_or_default());
    let classes = labels.count().constant().unwrap_or(0) as usize;
    let sums = votes(n, "class", classes)?.sum(&[1], false)?;
    let scores = if classes == 2 && voted.iter().all(|&class| class == voted[0]) {
        // The one score is that of the second class: a probability if no weight is negative, and else a margin.
        require(base(n).is_none_or(|base| base.count() == Size::ONE), "one score must have one base value")?;
        let score = sums.sum(&[1], true)?.plus_any(base(n))?;
        let is_probability = n.floats("class_weights").unwrap_or_default().iter().all(|&weight| weight >= 0.0);
        n.choice("post_transform", if is_probability { &["NONE"] } else { &["NONE", "LOGISTIC"] })?;
        n.emitter.concat(&[score.like(f64::from(u8::from(is_probability))).minus(&score)?, score], 1)?
    } else {
        sums.plus_any(base(n))?
    };
    Ok(vec![labels.gather(0, &scores.positions(Op::ArgMax { axis: 1 }, &[])?)?, transformed(n, &scores)?])
}
