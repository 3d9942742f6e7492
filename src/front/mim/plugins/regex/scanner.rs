//! A minimal automaton as a machine that stops. Its numbering depends only on what it matches.

use super::automaton::{Automaton, CERTAIN, DEAD, State};
use super::minimal::representatives;
use indexmap::IndexSet;

/// What it means to stop in a state.
#[derive(Clone, Copy)]
pub enum Outcome {
    Decided(bool),
    /// The match ends here. Whether it is one is the outcome of scanning on from this state.
    LookOn(State),
}

/// It starts in state 0.
pub struct Scanner {
    /// The class of each byte. Every state stops at class 0, which has the zero byte.
    pub classes: [usize; 256],
    /// By class and state. `None` stops before the byte.
    pub next: Vec<Vec<Option<State>>>,
    pub outcomes: Vec<Outcome>,
}

impl Scanner {
    pub fn new(automaton: &Automaton) -> Scanner {
        let same = representatives(automaton);
        let mark = automaton.next[0].len() - 1;
        // With each state goes whether it is behind the mark, where a refusal is an outcome and no reason to stop.
        let mut states = IndexSet::from([(same[automaton.start], false)]);
        let (mut columns, mut outcomes) = (vec![Vec::new(); mark], Vec::new());
        while let Some(&(state, is_behind)) = states.get_index(outcomes.len()) {
            let is_decided = |state| state == DEAD || state == CERTAIN;
            let next = |symbol: usize| same[automaton.next[state][symbol]];
            for (symbol, column) in columns.iter_mut().enumerate() {
                let goes_on = if is_behind { !is_decided(state) } else { next(symbol) != DEAD };
                column.push(goes_on.then(|| states.insert_full((next(symbol), is_behind)).0));
            }
            outcomes.push(match next(mark) {
                _ if is_behind => Outcome::Decided(automaton.accepts[state]),
                marked if is_decided(marked) => Outcome::Decided(marked == CERTAIN),
                marked => Outcome::LookOn(states.insert_full((marked, true)).0),
            });
        }
        let mut distinct = IndexSet::from([vec![None; outcomes.len()]]);
        let by_symbol: Vec<_> = columns.into_iter().map(|column| distinct.insert_full(column).0).collect();
        let classes = std::array::from_fn(|byte| if byte == 0 { 0 } else { by_symbol[automaton.symbols[byte]] });
        Scanner { classes, next: distinct.into_iter().collect(), outcomes }
    }

    /// Whether it only moves to later states, and so reads fewer bytes than it has states.
    pub fn is_straight(&self) -> bool {
        self.next
            .iter()
            .all(|column| column.iter().enumerate().all(|(state, next)| next.is_none_or(|next| next > state)))
    }
}
