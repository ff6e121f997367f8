//! Laying spans out so that none hides another.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Gives spans, in order of start, the lowest lane that is free.
#[derive(Debug, Default)]
pub struct Lanes {
    busy: BinaryHeap<Reverse<(u64, usize)>>,
    free: BinaryHeap<Reverse<usize>>,
}

impl Lanes {
    /// The lane of the next span.
    pub fn place(&mut self, start: u64, end: u64) -> usize {
        while let Some(&Reverse((_, lane))) =
            self.busy.peek().filter(|Reverse((end, _))| *end <= start)
        {
            self.busy.pop();
            self.free.push(Reverse(lane));
        }
        let lane = self
            .free
            .pop()
            .map_or(self.busy.len(), |Reverse(lane)| lane);
        self.busy.push(Reverse((end, lane)));
        lane
    }
}
