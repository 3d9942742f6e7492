//! The immediate dominators of a function's blocks, by the iteration of Cooper, Harvey and Kennedy.

/// Every block can be reached from block 0, which has no dominator.
pub fn immediate_dominators(successors: &[Vec<usize>]) -> Vec<Option<usize>> {
    let count = successors.len();
    let (mut predecessors, mut postorder) = (vec![Vec::new(); count], Vec::new());
    let mut stack = vec![(0, successors[0].iter())];
    while let Some((block, rest)) = stack.last_mut() {
        match rest.next() {
            Some(&next) => {
                predecessors[next].push(*block);
                stack.extend((next != 0 && predecessors[next].len() == 1).then(|| (next, successors[next].iter())));
            }
            None => postorder.extend(stack.pop().map(|(block, _)| block)),
        }
    }
    let (mut numbers, mut dominators, mut has_changed) = (vec![0; count], vec![None; count], true);
    postorder.iter().enumerate().for_each(|(number, &block)| numbers[block] = number);
    while std::mem::take(&mut has_changed) {
        for &block in postorder.iter().rev().skip(1) {
            let common = |mut a: usize, mut b: usize| {
                while a != b {
                    let lower = if numbers[a] < numbers[b] { &mut a } else { &mut b };
                    *lower = dominators[*lower].unwrap_or(0);
                }
                a
            };
            let reached = predecessors[block].iter().copied().filter(|&from| from == 0 || dominators[from].is_some());
            let dominator = reached.reduce(common);
            has_changed |= std::mem::replace(&mut dominators[block], dominator) != dominator;
        }
    }
    dominators
}
