//! What the reference's verifier checks and reports.

use super::fail;
use super::module::{Id, Inst, Item, Module};
use crate::artifact::evidence::{Entry, Evidence};
use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

const RECEIPTS: &str = "evidence_chain.collapse_receipts";

/// Stands where a branch that never ends has no value to give.
const NO_VALUE: Id = Id::MAX;

const RANDOM: &str = "rand rand_bytes rand_int rand_normal rand_range rand_uniform randn random shuffle";
const OUTSIDE_WORLD: &str = "monotonic_now now read_input read_line system_time time_now";
const TRANSCENDENTAL: &str = "acos asin atan atan2 cos cosh erf exp exp2 gelu ln log log10 log2 log_softmax pow \
                              sigmoid sin sinh softmax tan tanh";

/// The last segment of a called name.
pub fn short_name(callee: &str) -> &str {
    callee.rsplit(['.', ':']).next().unwrap_or(callee)
}

fn calls_one_of(inst: &Inst, names: &str) -> bool {
    inst.name == "call" && names.split_whitespace().any(|name| name == short_name(inst["callee"].name()))
}

impl Module {
    pub(super) fn check(&self) -> Parsed<()> {
        for inst in self.0.children() {
            let reduced = if matches!(inst.name, "sum" | "mean") { inst["axes"].ints() } else { Vec::new() };
            if reduced.into_iter().chain(inst["axis"].int()).any(|axis| axis < 0) {
                return fail(format!("`{}` has a negative axis", inst.name));
            }
            if inst["strides"].ints().contains(&0) {
                return fail(format!("`{}` has a stride of 0", inst.name));
            }
        }
        check_scope(&self.0)
    }

    pub fn is_deterministic(&self) -> bool {
        !self.0.descendants().iter().any(|inst| calls_one_of(inst, RANDOM) || calls_one_of(inst, OUTSIDE_WORLD))
    }

    /// Whether the reference promises the bits of every float.
    pub fn has_strict_fp(&self) -> bool {
        let insts = self.0.descendants();
        let externs = insts.iter().filter(|inst| inst.name == "extern" && inst["result"].name().starts_with('f'));
        let float_externs: FxHashSet<_> = externs.map(|inst| inst["name"].name()).collect();
        let is_relaxed = |inst: &&Inst| {
            matches!(inst.name, "vec.fma" | "vec.reduce_add")
                || calls_one_of(inst, RANDOM)
                || calls_one_of(inst, TRANSCENDENTAL)
                || (inst.name == "call" && float_externs.contains(inst["callee"].name()))
        };
        !insts.iter().any(is_relaxed) && sums_only_integers(&self.0, &mut FxHashSet::default())
    }

    /// A receipt claims that a loop was collapsed into a constant of the body.
    pub fn check_receipts(&self, evidence: &Evidence) -> Parsed<()> {
        let Some(entry) = evidence.0.get(RECEIPTS) else { return Ok(()) };
        let claims = if let Entry::Blob(blob) = entry { receipts(blob) } else { None };
        let Some(claims) = claims else { return fail("the collapse receipts are damaged") };
        let constants = self.0.descendants().into_iter().filter(|inst| inst.name == "const.i64");
        let constants: FxHashSet<_> = constants.filter_map(|inst| inst["value"].int()).collect();
        match claims.iter().find(|(claimed, actual)| claimed != actual || !constants.contains(claimed)) {
            Some((claimed, _)) => fail(format!("the collapse receipt for the constant {claimed} does not hold")),
            None => Ok(()),
        }
    }
}

/// Checks the module or a function, each of which has its own values.
fn check_scope(scope: &Inst) -> Parsed<()> {
    let params = scope["params"].items().iter().filter_map(|param| param.at(1).id());
    let mut definers = params.map(|id| (id, "fn")).collect();
    scope.children().try_for_each(|inst| check_inst(inst, &mut definers))?;
    require_defined(scope["result"].id(), &definers)?;
    let arrays: Vec<_> = scope["array_types"].items().iter().filter_map(|entry| entry.at(0).id()).collect();
    let is_array = |id| definers.get(id).is_some_and(|&definer| definer != "const.dense");
    if arrays.is_sorted_by(|a, b| a < b) && arrays.iter().all(is_array) {
        return Ok(());
    }
    fail("the table of array types does not fit the values of its scope")
}

fn check_inst(inst: &Inst, definers: &mut FxHashMap<Id, &str>) -> Parsed<()> {
    if inst.name == "fn" {
        return check_scope(inst);
    }
    inst.children().try_for_each(|inner| check_inst(inner, definers))?;
    // An `if` names its own merges among its bindings.
    if inst.name != "if" {
        require_defined(inst.uses(), definers)?;
    }
    for id in inst.definitions() {
        if definers.insert(id, inst.name).is_some_and(|earlier| (earlier, inst.name) != ("fn", "param")) {
            return Err(Diagnostic::error(Code::DEFINED_TWICE, Span::NONE, format!("%{id} is defined twice")));
        }
    }
    let count = |count: i64, dim: &Item| count.checked_mul(dim.int()?);
    if inst.name == "const.dense"
        && inst["shape"].items().iter().try_fold(1, count) != Some(inst["words"].items().len() as i64)
    {
        return fail(format!("the elements of {} do not fit its shape", inst["dst"]));
    }
    require_defined(inst.uses(), definers)
}

fn require_defined(ids: impl IntoIterator<Item = Id>, definers: &FxHashMap<Id, &str>) -> Parsed<()> {
    match ids.into_iter().find(|id| *id != NO_VALUE && !definers.contains_key(id)) {
        Some(id) => Err(Diagnostic::error(
            Code::USE_BEFORE_DEFINITION,
            Span::NONE,
            format!("%{id} is used before it is defined"),
        )),
        None => Ok(()),
    }
}

/// Whether each reduction, product and convolution inside `parent` is provably on integers.
fn sums_only_integers(parent: &Inst, integers: &mut FxHashSet<Id>) -> bool {
    parent.children().all(|inst| {
        let is_integer = match inst.name {
            "fn" => return sums_only_integers(inst, &mut FxHashSet::default()),
            "if" | "while" | "region" => return sums_only_integers(inst, integers),
            "const.i64" | "const.array" => true,
            "const.tensor" | "const.dense" => ["i32", "i64", "q16"].contains(&inst["dtype"].name()),
            "const.f64" | "param" | "call" => false,
            _ => inst.uses().all(|id| integers.contains(&id)),
        };
        integers.extend(inst["dst"].id().filter(|_| is_integer));
        is_integer || !(matches!(inst.name, "sum" | "mean" | "dot" | "matmul") || inst.name.starts_with("conv2d"))
    })
}

/// For each receipt, the constant that it claims and the one that its loop gives.
fn receipts(blob: &[u8]) -> Option<Vec<(i64, i64)>> {
    let (count, mut rest) = blob.split_first_chunk()?;
    let mut claims = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let kind = *rest.split_off_first()?;
        let fields = rest.split_off(..8 * [5, 4].get(usize::from(kind))?)?;
        let fields: Vec<_> = fields.as_chunks().0.iter().map(|&word| i64::from_be_bytes(word)).collect();
        let trips = |low: i64, high: i64| if low < high { high.abs_diff(low) } else { 0 };
        claims.push(match fields[..] {
            [slope, offset, low, high, claimed] => {
                let trips = trips(low, high);
                let steps = (u128::from(trips) * u128::from(trips.saturating_sub(1)) / 2) as i64;
                let first = slope.wrapping_mul(low).wrapping_add(offset);
                (claimed, first.wrapping_mul(trips as i64).wrapping_add(slope.wrapping_mul(steps)))
            }
            [ratio, low, high, claimed] => (claimed, wrapping_power(ratio, trips(low, high))),
            _ => return None,
        });
    }
    rest.is_empty().then_some(claims)
}

fn wrapping_power(base: i64, exponent: u64) -> i64 {
    let high = base.wrapping_pow(1 << 16).wrapping_pow(1 << 16).wrapping_pow((exponent >> 32) as u32);
    high.wrapping_mul(base.wrapping_pow(exponent as u32))
}
