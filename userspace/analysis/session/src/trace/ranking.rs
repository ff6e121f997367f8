//! Sorting the rows of a table of costs, and keeping the first of them.

use gpmu_analysis::trace::costs::InstructionStats;

/// A cost by which rows can be sorted, the largest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    /// The executions, or the PC samples.
    Hits,
    /// The latency.
    Latency,
    /// The stall.
    Stall,
    /// The idle time.
    Idle,
    /// The latency and the idle time together.
    Share,
    /// The exposed latency, which needs the hidden latency to have been worked out.
    Exposed,
}

impl SortKey {
    fn of(self, stats: &InstructionStats) -> f64 {
        match self {
            Self::Hits => stats.hits as f64,
            Self::Latency => stats.latency.unwrap_or(0.0),
            Self::Stall => stats.stall.unwrap_or(0.0),
            Self::Idle => stats.idle.unwrap_or(0.0),
            Self::Share => stats.weight(),
            Self::Exposed => stats.exposed(),
        }
    }
}

/// Which rows are wanted, and in what order. The default is all of them, in their own order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ranking {
    /// The cost to sort by. If only `top` is given, that is the share.
    pub sort: Option<SortKey>,
    /// The number of rows to keep.
    pub top: Option<usize>,
}

impl Ranking {
    pub(super) fn apply<Row>(self, rows: &mut Vec<Row>, stats: fn(&Row) -> &InstructionStats) {
        if self == Self::default() {
            return;
        }
        let key = self.sort.unwrap_or(SortKey::Share);
        rows.sort_by(|a, b| key.of(stats(b)).total_cmp(&key.of(stats(a))));
        rows.truncate(self.top.unwrap_or(usize::MAX));
    }
}
