//! Which values no arm takes, and which arms no value reaches.
//!
//! The arms are the rows of a table. Its first column is split into the classes of values that the rows can tell apart,
//! and the rest of the table is searched for each class (Maranget, "Warnings for pattern matching", 2007).

use super::case::{Case, Domain, Interval, Whole};
use crate::front::mind::tensors::emitter::Emitter;
use crate::front::mind::values::outcome::Lowered;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

/// One more than are named.
pub const MAX_MISSING: usize = 4;

pub struct Coverage {
    /// Patterns for values that no arm takes.
    pub missing: Vec<String>,
    /// By arm.
    pub reached: Vec<bool>,
}

#[derive(Clone)]
struct Row<'c, 'a> {
    /// The first column is last.
    cells: Vec<&'c Case<'a>>,
    arm: usize,
    /// Whether it may pass a value on, though its cells take it.
    is_unsure: bool,
}

/// A row without its first cell, and that cell, which is neither named nor an alternative.
type Headed<'c, 'a> = (&'c Case<'a>, Row<'c, 'a>);

/// A pattern for each column, in the order of [`Row::cells`].
type Witness = Vec<String>;

struct Search<'e, 'a> {
    emitter: &'e mut Emitter<'a>,
    reached: Vec<bool>,
}

impl<'a> Emitter<'a> {
    /// Each case comes with whether it has a guard.
    pub fn coverage(&mut self, arms: &[(&Case<'a>, bool)]) -> Lowered<'a, Coverage> {
        let rows = arms.iter().enumerate().map(|(arm, &(case, is_unsure))| Row { cells: vec![case], arm, is_unsure });
        let mut search = Search { emitter: self, reached: vec![false; arms.len()] };
        let missing = search.table(rows.collect(), 1)?.into_iter().flatten().collect();
        Ok(Coverage { missing, reached: search.reached })
    }
}

fn add_heads<'c, 'a>(head: &'c Case<'a>, row: Row<'c, 'a>, into: &mut Vec<Headed<'c, 'a>>) {
    match head {
        Case::Named(_, case) => add_heads(case, row, into),
        Case::Either(cases) => cases.iter().for_each(|case| add_heads(case, row.clone(), into)),
        _ => into.push((head, row)),
    }
}

fn takes_all(case: &Case) -> bool {
    match case {
        Case::Named(_, case) => takes_all(case),
        other => matches!(other, Case::Any),
    }
}

/// The row for a class of values of which its head says nothing definite.
fn unsure_unless_any<'c, 'a>((head, row): &Headed<'c, 'a>) -> Row<'c, 'a> {
    Row { is_unsure: row.is_unsure || !takes_all(head), ..row.clone() }
}

impl<'a> Search<'_, 'a> {
    fn table<'c>(&mut self, rows: Vec<Row<'c, 'a>>, width: usize) -> Lowered<'a, Vec<Witness>> {
        self.emitter.spend(rows.len() * (width + 1) / 8);
        self.emitter.check_limits()?;
        let mut rows = rows.into_iter().peekable();
        while let Some(row) = rows.next_if(|row| row.cells.iter().all(|cell| takes_all(cell))) {
            self.reached[row.arm] = true;
            if !row.is_unsure {
                return Ok(Vec::new());
            }
        }
        let mut headed = Vec::new();
        for mut row in rows {
            add_heads(row.cells.pop().expect("a cell is left"), row, &mut headed);
        }
        if headed.is_empty() {
            return Ok(vec![vec!["_".to_owned(); width]]);
        }
        let mut missing =
            match headed.iter().find(|(head, _)| matches!(head, Case::Parts(..) | Case::Value(_, Some(_)))) {
                Some((Case::Parts(whole, _), _)) => self.wholes(whole, &headed, width)?,
                Some((Case::Value(_, Some(first)), _)) => self.intervals(&first.among, &headed, width)?,
                _ => self.class(headed.iter().map(unsure_unless_any).collect(), width, &["_".to_owned()])?,
            };
        missing.truncate(MAX_MISSING);
        Ok(missing)
    }

    /// Searches the rows that take the values of a class, which any of `names` shows.
    fn class(&mut self, rows: Vec<Row<'_, 'a>>, width: usize, names: &[String]) -> Lowered<'a, Vec<Witness>> {
        let missing = self.table(rows, width - 1)?;
        Ok(names
            .iter()
            .flat_map(|name| missing.iter().map(|rest| [rest, std::slice::from_ref(name)].concat()))
            .collect())
    }

    fn wholes(&mut self, first: &Whole<'a>, headed: &[Headed<'_, 'a>], width: usize) -> Lowered<'a, Vec<Witness>> {
        let Whole::Variant(ty, _) = first else { return self.parts(first, &Vec::from_iter(headed), width) };
        let (mut by_variant, mut others) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (position, (head, _)) in headed.iter().enumerate() {
            match head {
                Case::Parts(Whole::Variant(own, variant), _) if own == ty => by_variant.entry(*variant).or_default(),
                _ => &mut others,
            }
            .push(position);
        }
        let unnamed = (0..ty.tags.len()).filter(|variant| !by_variant.contains_key(variant));
        let names =
            Vec::from_iter(unnamed.take(MAX_MISSING).map(|variant| Whole::Variant(ty.clone(), variant).show(&[])));
        let mut missing = Vec::new();
        if !names.is_empty() {
            missing = self.class(others.iter().map(|&at| unsure_unless_any(&headed[at])).collect(), width, &names)?;
        }
        for (variant, own) in by_variant {
            let rows =
                Vec::from_iter(BTreeSet::from_iter(own.iter().chain(&others)).into_iter().map(|&at| &headed[at]));
            missing.extend(self.parts(&Whole::Variant(ty.clone(), variant), &rows, width)?);
        }
        Ok(missing)
    }

    /// Gives each part that some row looks at a column of its own.
    fn parts(&mut self, whole: &Whole<'a>, headed: &[&Headed<'_, 'a>], width: usize) -> Lowered<'a, Vec<Witness>> {
        let parts = headed.iter().filter_map(|(head, _)| parts_of(head, whole)).flatten();
        let positions = Vec::from_iter(BTreeSet::from_iter(parts.map(|(position, _)| *position)));
        self.emitter.spend(headed.len() * positions.len() / 8);
        self.emitter.check_limits()?;
        let rows = headed.iter().map(|&headed| {
            let own = parts_of(headed.0, whole);
            let mut row = if own.is_some() { headed.1.clone() } else { unsure_unless_any(headed) };
            let own = BTreeMap::from_iter(own.into_iter().flatten().map(|(position, case)| (position, case)));
            row.cells.extend(positions.iter().rev().map(|position| own.get(position).copied().unwrap_or(&Case::Any)));
            row
        });
        let mut missing = self.table(rows.collect(), width - 1 + positions.len())?;
        for witness in &mut missing {
            let parts = Vec::from_iter(positions.iter().copied().zip(witness.drain(width - 1..).rev()));
            witness.push(whole.show(&parts));
        }
        Ok(missing)
    }

    fn intervals(&mut self, among: &Domain, headed: &[Headed<'_, 'a>], width: usize) -> Lowered<'a, Vec<Witness>> {
        let taken = |head: &Case| match head {
            Case::Value(_, Some(Interval { taken, .. })) => Some(taken.clone()),
            _ => None,
        };
        let ranges = headed.iter().filter_map(|(head, _)| taken(head));
        let mut cuts = BTreeSet::from_iter(ranges.flat_map(|range| [*range.start(), range.end() + 1]));
        match among {
            Domain::Truths => cuts.extend([0, 1, 2]),
            Domain::Integers(all) => cuts.extend([*all.start(), all.end() + 1]),
            Domain::Texts => cuts.extend([-1]),
            Domain::Unknown => {}
        }
        let cuts = Vec::from_iter(cuts);
        let (mut missing, mut gaps) = (Vec::new(), Vec::new());
        self.emitter.spend(cuts.len() * headed.len() / 64);
        self.emitter.check_limits()?;
        for class in cuts.windows(2).map(|pair| pair[0]..=pair[1] - 1) {
            let takes = |head: &Case| taken(head).map(|taken| taken.contains(class.start()));
            if !headed.iter().any(|(head, _)| takes(head) == Some(true)) {
                gaps.push(show(&class, among));
                continue;
            }
            let rows = headed.iter().filter_map(|headed| match takes(headed.0) {
                Some(takes) => takes.then(|| headed.1.clone()),
                None => Some(unsure_unless_any(headed)),
            });
            missing.extend(self.class(rows.collect(), width, &[show(&class, among)])?);
        }
        gaps.dedup();
        gaps.truncate(MAX_MISSING);
        if !gaps.is_empty() {
            let rows = headed.iter().filter(|(head, _)| taken(head).is_none()).map(unsure_unless_any);
            missing.splice(0..0, self.class(rows.collect(), width, &gaps)?);
        }
        Ok(missing)
    }
}

fn show(class: &RangeInclusive<i128>, among: &Domain) -> String {
    let (first, last) = (class.start(), class.end());
    match among {
        Domain::Texts => "_".to_owned(),
        Domain::Truths => (*first != 0).to_string(),
        _ if first == last => first.to_string(),
        Domain::Integers(all) if all.end() == last => format!("{first}.."),
        Domain::Integers(all) if all.start() == first && *first < 0 => format!("..={last}"),
        _ => format!("{first}..={last}"),
    }
}

fn parts_of<'c, 'a>(head: &'c Case<'a>, whole: &Whole<'a>) -> Option<&'c [(usize, Case<'a>)]> {
    match head {
        Case::Parts(own, parts) if own == whole => Some(parts),
        _ => None,
    }
}
