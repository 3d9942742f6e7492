//! Hopcroft's algorithm, which finds the states that no text tells apart.

use super::automaton::{Automaton, State};
use std::ops::Range;

/// Each block is a run of `states`.
struct Partition {
    states: Vec<State>,
    /// By state: where it is in `states`, and its block.
    places: Vec<usize>,
    block_of: Vec<usize>,
    blocks: Vec<Range<usize>>,
    /// By block: how many states at its front have been picked.
    picked: Vec<usize>,
}

impl Partition {
    /// Parts these states from the others in their blocks. The smaller side of each becomes a new block, at the end.
    fn split(&mut self, states: impl Iterator<Item = State>) {
        let mut touched = Vec::new();
        for state in states {
            let block = self.block_of[state];
            touched.extend((self.picked[block] == 0).then_some(block));
            let front = self.blocks[block].start + self.picked[block];
            let other = self.states[front];
            self.states.swap(front, self.places[state]);
            self.places.swap(other, state);
            self.picked[block] += 1;
        }
        for block in touched {
            let Range { start, end } = self.blocks[block];
            let middle = start + std::mem::take(&mut self.picked[block]);
            let mut sides = [start..middle, middle..end];
            sides.sort_by_key(Range::len);
            let [smaller, larger] = sides;
            if !smaller.is_empty() {
                self.states[smaller.clone()].iter().for_each(|&state| self.block_of[state] = self.blocks.len());
                self.blocks[block] = larger;
                self.blocks.push(smaller);
            }
        }
    }
}

/// For each state, the least one that accepts the same texts.
pub fn representatives(automaton: &Automaton) -> Vec<State> {
    let (count, symbols) = (automaton.next.len(), automaton.next[0].len());
    let mut sources = vec![Vec::new(); count];
    for (state, row) in automaton.next.iter().enumerate() {
        row.iter().enumerate().for_each(|(symbol, &next)| sources[next].push((symbol, state)));
    }
    let mut partition = Partition {
        states: (0..count).collect(),
        places: (0..count).collect(),
        block_of: vec![0; count],
        blocks: std::iter::once(0..count).collect(),
        picked: vec![0; count],
    };
    partition.split((0..count).filter(|&state| automaton.accepts[state]));
    // Every block but the first is used once to split the others.
    let mut used = 1;
    while let Some(block) = partition.blocks.get(used) {
        let mut by_symbol = vec![Vec::new(); symbols];
        for &state in &partition.states[block.clone()] {
            sources[state].iter().for_each(|&(symbol, source)| by_symbol[symbol].push(source));
        }
        by_symbol.into_iter().for_each(|sources| partition.split(sources.into_iter()));
        used += 1;
    }
    let mut least = vec![None; partition.blocks.len()];
    (0..count).map(|state| *least[partition.block_of[state]].get_or_insert(state)).collect()
}
