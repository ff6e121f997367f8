//! Lays out spans of time on the rows of a timeline, so that no span hides another.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Gives each span the lowest row that is free at its start. Spans must come in order of start.
#[derive(Debug, Default)]
pub struct RowAllocator {
    /// The rows that hold a span. The row whose span ends first is on top.
    occupied: BinaryHeap<Reverse<OccupiedRow>>,
    /// The rows whose last span has ended. The lowest row is on top.
    free: BinaryHeap<Reverse<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct OccupiedRow {
    until: u64,
    row: usize,
}

impl RowAllocator {
    /// Places the next span, and returns its row.
    pub fn place(&mut self, start: u64, end: u64) -> usize {
        while let Some(&Reverse(first_to_end)) = self.occupied.peek() {
            if first_to_end.until > start {
                break;
            }
            self.occupied.pop();
            self.free.push(Reverse(first_to_end.row));
        }
        let row = match self.free.pop() {
            Some(Reverse(row)) => row,
            // Every row is occupied, so their number is the index of a new row.
            None => self.occupied.len(),
        };
        self.occupied.push(Reverse(OccupiedRow { until: end, row }));
        row
    }
}
