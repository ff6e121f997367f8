//! The collector: from event strings to counts that say how far they can be trusted.
//!
//! A [`Source`] is either the module, through `perf_event_open` ([`Perf`]), or the same ledger and
//! agent code in this process ([`Direct`]). A [`Collector`] counts on either.

mod collector;
mod direct;
mod error;
mod perf;
mod reading;
pub mod select;
mod source;
pub mod syntax;

pub use crate::collector::Collector;
pub use crate::direct::Direct;
pub use crate::error::Error;
pub use crate::perf::Perf;
pub use crate::reading::{Quality, Reading};
pub use crate::source::{Group, Pmu, Source, Times};
