//! What each instruction and each line of source cost.
//!
//! [`instruction_stats`] sums up the selected events, and gives one [`InstructionStats`] for each
//! of the trace's lines. The other functions turn that list into the rows of a table.

mod excerpts;
mod histogram;
mod rows;
mod scan;
mod source;
mod stats;

pub use self::excerpts::{Excerpt, ExcerptLine, excerpts};
pub use self::histogram::{CodeBin, bin_lines, histogram};
pub use self::rows::{InstructionRow, costliest, stats};
pub(super) use self::scan::whole_stats;
pub use self::scan::{Mode, StatsOptions, instruction_stats};
pub use self::source::{SourceRow, by_source};
pub use self::stats::InstructionStats;
pub use super::instruction::InstructionRef;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Bin, Figures, Named, SourceStat, Stat, figures};
