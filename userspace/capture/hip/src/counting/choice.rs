//! Chooses whether a call of a kernel is counted, and with which group of counters.
//!
//! The groups take turns over the calls that have the same sizes, since those do the same work. A
//! kernel that is called with the sizes A and B in turn, and two groups, shows why:
//!
//! ```text
//! call                   A  B  A  B
//! by the kernel alone    0  1  0  1     A never gets group 1
//! by its sizes           0  1  1  0
//! ```

use std::collections::HashMap;
use std::ops::RangeInclusive;

use gpmu_wire::Shape;

/// So many sizes of each kernel are told apart. Those of a kernel with more seldom come twice.
const MAX_SHAPES: usize = 1024;

/// The calls of one kernel so far.
pub(super) struct KernelCalls {
    /// The calls to count, numbered from 1.
    wanted: Vec<RangeInclusive<u32>>,
    calls: u32,
    counted_calls: usize,
    /// The turn that the next call of each size has.
    turns: HashMap<Shape, usize>,
}

impl KernelCalls {
    pub(super) fn new(wanted: Vec<RangeInclusive<u32>>) -> Self {
        Self {
            wanted,
            calls: 0,
            counted_calls: 0,
            turns: HashMap::new(),
        }
    }

    /// Notes a call, and returns which of `group_count` groups counts it, if any does.
    pub(super) fn next_group(&mut self, shape: Shape, group_count: usize) -> Option<usize> {
        self.calls = self.calls.saturating_add(1);
        if !self.wanted.iter().any(|calls| calls.contains(&self.calls)) {
            return None;
        }
        // A new size starts where the kernel is, so sizes that never repeat get every group too.
        let turn = self.turns.get(&shape).copied();
        let turn = turn.unwrap_or(self.counted_calls);
        if self.turns.len() < MAX_SHAPES || self.turns.contains_key(&shape) {
            self.turns.insert(shape, turn + 1);
        }
        self.counted_calls += 1;
        turn.checked_rem(group_count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(wanted: RangeInclusive<u32>, grids: &[u32]) -> Vec<Option<usize>> {
        let mut calls = KernelCalls::new(vec![wanted]);
        let next_group = |&grid: &u32| {
            let shape = Shape {
                grid: [grid, 1, 1],
                ..Shape::default()
            };
            calls.next_group(shape, 2)
        };
        grids.iter().map(next_group).collect()
    }

    #[test]
    fn each_size_of_a_kernel_gets_every_group() {
        assert_eq!(groups(1..=9, &[64, 128, 64, 128]), [0, 1, 1, 0].map(Some));
    }

    #[test]
    fn sizes_that_never_repeat_get_every_group() {
        assert_eq!(groups(1..=9, &[1, 2, 3, 4]), [0, 1, 0, 1].map(Some));
    }

    #[test]
    fn a_call_that_is_not_wanted_takes_no_turn() {
        assert_eq!(groups(2..=3, &[1; 4]), [None, Some(0), Some(1), None]);
    }
}
