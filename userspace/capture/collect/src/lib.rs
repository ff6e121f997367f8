//! The collector: from event strings to counts that say how far they can be trusted.
//!
//! A [`Source`] is either the module, through `perf_event_open` ([`Perf`]), or the same ledger and
//! agent code in this process ([`Direct`]). A [`Collector`] counts on either. A [`Plan`]
//! packs metrics into groups; a [`Meter`] counts them all the time, and a [`Sampler`] in short windows.
//!
//! ```
//! use gpmu_collect::{Collector, Direct, Source, select::Selected, syntax};
//!
//! // For real GPUs, `Perf::new()?` takes the place of these.
//! let machine = gpmu_sim::Machine::new(&["gfx1201"])?;
//! let source = Direct::new(&(std::sync::Arc::new(machine.clone()) as _), &Default::default(), |_| ());
//!
//! let events = Selected::new(&syntax::parse("sq_waves,se=1,by_se")?, source.pmus(), None)?;
//! let mut collector = Collector::start(&source, events.bundles)?;
//! machine.run(0, &gpmu_sim::Workload::even(32_000, 1_000_000), false)?;
//! assert_eq!(collector.read()?[0].count, 8000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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
