//! The analysis of thread traces.
//!
//! A [`Trace`] has *lines*, one for each instruction in the code, and *waves*, each with a list of
//! *events*. An event is one execution of an instruction, and its `site` is the index of its line.
//! The cycles of an event have these names:
//!
//! ```text
//!  the wave's earlier    the wave first tries    the instruction    the event
//!  events have ended     the instruction         issues             ends
//!          |------ idle ------|------- stall -------|------------------|
//!                             |--------------- latency ----------------|
//! ```
//!
//! The part of the idle time and the latency in which the SIMD did other work is *hidden latency*.
//! The rest is *exposed latency*.
//!
//! Times are cycles of each shader engine's own clock. Call [`Trace::align_clocks`] before asking
//! for anything that sums the engines over time, such as counters or occupancy.
//!
//! [`Trace`]: gpmu_profile::trace::Trace
//! [`Trace::align_clocks`]: gpmu_profile::trace::Trace::align_clocks

mod analysis;
pub mod bins;
mod busy;
pub mod classes;
mod clip;
pub mod clock;
pub mod costs;
pub mod counters;
pub mod deps;
pub mod diff;
mod dispatches;
mod events;
pub mod findings;
pub mod flame;
pub mod flow;
mod hidden;
mod instruction;
pub mod loops;
pub mod markers;
pub mod memory;
pub mod occupancy;
pub mod pipes;
mod prefix_sums;
mod selection;
pub mod summary;
mod sums;
pub mod waves;

pub use self::analysis::TraceAnalysis;
pub use self::clip::RangeRule;
pub use self::selection::Selection;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Study;
