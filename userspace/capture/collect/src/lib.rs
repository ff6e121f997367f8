//! The collector: from event strings and metrics to values that say how far they can be trusted.
//!
//! A [`Source`] owns the counters. It is either the kernel module, through `perf_event_open`
//! ([`Perf`]), or the module's core and the agent running in this process ([`Direct`]).
//!
//! | To | Use | Which gives |
//! |---|---|---|
//! | Turn `-e` strings into events | [`syntax::parse`], then [`select::Selected`] | Event groups |
//! | Turn metrics into events | [`Plan`] | Event groups |
//! | Count events | [`Collector`] | [`EventReading`]s |
//! | Count events and metrics all the time | [`Meter`] | [`Observation`]s |
//! | Count metrics in short windows | [`Sampler`] | [`Observation`]s |
//!
//! ```
//! use std::sync::Arc;
//!
//! use gpmu_collect::select::Selected;
//! use gpmu_collect::{Collector, Direct, Source, Status, syntax};
//! use gpmu_sim::{Machine, Workload};
//! use gpmu_uapi::System;
//!
//! // For real GPUs, `Perf::new()?` takes the place of these three lines.
//! let machine = Machine::new(&["gfx1201"])?;
//! let system: Arc<dyn System> = Arc::new(machine.clone());
//! let source = Direct::new(&system, &Default::default(), |line| eprintln!("{line}"));
//!
//! let written = syntax::parse("sq_waves,se=1,by_se")?;
//! let selected = Selected::new(&written, source.pmus(), None)?;
//! let mut collector = Collector::start(&source, selected.bundles)?;
//! machine.run(0, &Workload::even(32_000, 1_000_000), false)?;
//! let readings = collector.read_events()?;
//! assert_eq!(readings[0].count, 8000);
//! assert!(!matches!(readings[0].status, Status::Unavailable(_)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod collector;
mod compat;
mod describe;
mod direct;
mod error;
mod event;
mod interval;
mod meter;
mod observation;
mod perf;
mod plan;
mod reading;
mod sampler;
pub mod select;
mod source;
pub mod syntax;

pub use gpmu_metrics::{Location, Qualified, Quality, Reason, Status};

pub use crate::collector::Collector;
#[allow(deprecated)]
#[doc(hidden)]
pub use crate::compat::{Measurement, Reading};
pub use crate::describe::describe;
pub use crate::direct::Direct;
pub use crate::error::Error;
pub use crate::meter::Meter;
pub use crate::observation::Observation;
pub use crate::perf::Perf;
pub use crate::plan::{Metric, Plan, UnsupportedMessage};
pub use crate::reading::EventReading;
pub use crate::sampler::{Sample, Sampler, Schedule};
pub use crate::source::{Group, Pmu, Source, Times};
