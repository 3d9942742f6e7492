//! A scanner as a table that takes several bytes in one step.
//!
//! A step's load waits for that of the step before, while the classes of its bytes wait for nothing. So the more bytes
//! a step takes, the faster it goes.

use super::automaton::Automaton;
use super::scanner::{Outcome, Scanner};
use crate::front::mim::graph::{Built, Def, World};

/// A step takes one byte, or as many as keep the table this small.
const MAX_CELLS: usize = 1 << 15;

pub struct Table {
    /// For each byte of a step, by its value: what it adds to the position in a row. The zero byte adds nothing.
    pub offsets: Vec<[usize; 256]>,
    /// The start of the next row, where the first is 0. A stop is `cells.len() + outcome * MAX_STRIDE + bytes read`.
    pub cells: Vec<usize>,
    /// An outcome is 0 or 1 if it is decided, and else `LOOK_ON` and the number of a row of this length.
    pub row_length: usize,
    pub looks_ahead: bool,
}

impl Table {
    pub const MAX_STRIDE: usize = 8;
    pub const LOOK_ON: usize = 2;

    pub fn new(world: &mut World, pattern: Def) -> Built<Table> {
        let scanner = Scanner::new(&Automaton::new(world, pattern)?);
        let (states, classes) = (scanner.outcomes.len(), scanner.next.len());
        let longest = if scanner.is_straight() { states.min(Table::MAX_STRIDE) } else { Table::MAX_STRIDE } as u32;
        let fits = |stride: &u32| classes.saturating_pow(*stride).saturating_mul(states) <= MAX_CELLS;
        let stride = (1..=longest).rfind(fits).unwrap_or(1);
        let row_length = classes.pow(stride);
        let cell = |position: usize| {
            let (mut state, mut rest) = (position / row_length, position % row_length);
            for read in 0..stride as usize {
                let Some(next) = scanner.next[rest % classes][state] else {
                    let outcome = match scanner.outcomes[state] {
                        Outcome::Decided(is_match) => usize::from(is_match),
                        Outcome::LookOn(state) => Table::LOOK_ON + state,
                    };
                    return states * row_length + outcome * Table::MAX_STRIDE + read;
                };
                (state, rest) = (next, rest / classes);
            }
            state * row_length
        };
        Ok(Table {
            offsets: (0..stride).map(|nth| scanner.classes.map(|class| class * classes.pow(nth))).collect(),
            cells: (0..states * row_length).map(cell).collect(),
            row_length,
            looks_ahead: scanner.outcomes.iter().any(|outcome| matches!(outcome, Outcome::LookOn(_))),
        })
    }
}
