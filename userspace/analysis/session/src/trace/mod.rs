//! Questions about one thread trace.
//!
//! A [`TraceQuery`] says which table is wanted. [`TraceQuery::prepare`] reads as much of a run as
//! that table needs, and [`TraceQuery::table`] makes it. A front end that keeps a run in memory
//! calls [`TraceRun::load`](crate::TraceRun::load) instead of `prepare`.

mod counters;
mod query;
mod ranking;
mod tables;

pub use self::counters::{CounterAnswer, CounterQuery, Definitions, FailedCounter, raw_counters};
pub use self::query::{Series, TraceQuery, check_selection};
pub use self::ranking::{Ranking, SortKey};
pub(crate) use self::tables::hotspot_section;
pub use self::tables::{event_tables, instructions_of};
