//! The collector: from event strings to counts that say how far they can be trusted.
//!
//! A [`Source`] is either the module, through `perf_event_open` ([`Perf`]), or the same ledger and
//! agent code in this process ([`Direct`]). A [`Collector`] counts on either. A [`Plan`]
//! packs metrics into groups; a [`Meter`] counts them all the time, and a [`Sampler`] in short windows.

mod collector;
mod direct;
mod error;
mod measurement;
mod meter;
mod perf;
mod plan;
mod reading;
mod sampler;
pub mod select;
mod source;
pub mod syntax;

pub use gpmu_metrics::Quality;

pub use crate::collector::Collector;
pub use crate::direct::Direct;
pub use crate::error::Error;
pub use crate::measurement::Measurement;
pub use crate::meter::{Meter, describe};
pub use crate::perf::Perf;
pub use crate::plan::{Metric, Plan};
pub use crate::reading::Reading;
pub use crate::sampler::{Sampler, Schedule};
pub use crate::source::{Group, Pmu, Source, Times};
