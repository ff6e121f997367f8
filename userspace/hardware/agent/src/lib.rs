//! The agent finds the GPUs, builds the PM4 packets for a plan, has the command processor run them,
//! and reports the counts.
//!
//! A *plan* is the set of counters that should be running. A [`Worker`] serves one [`Gpu`]: it
//! takes plans from a [`Link`] and sends counts back. The link leads either to the `amdgpu_pmu`
//! module ([`service`]) or to the same bookkeeping in this process.
//!
//! ```
//! use std::sync::Arc;
//!
//! let system: Arc<dyn gpmu_uapi::System> = Arc::new(gpmu_sim::Machine::new(&["gfx942"])?);
//! let (_node, gpu) = gpmu_agent::Gpu::all(&system).remove(0);
//! assert_eq!(gpu?.device().topology.xccs(), 8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod backoff;
mod bitfield;
pub mod cautions;
mod claim;
mod clock;
mod compat;
pub mod config;
mod context;
pub mod dispatch;
mod fault;
mod gpu;
mod link;
pub mod lock;
pub mod pm4;
mod power;
pub mod probe;
mod queue;
pub mod service;
mod session;
mod shape;
mod snapshot;
mod worker;

pub use crate::claim::Claim;
#[allow(deprecated)]
pub use crate::compat::Dismissed;
pub use crate::fault::Fault;
pub use crate::gpu::Gpu;
pub use crate::link::{Disconnected, Link};
pub use crate::queue::helper;
pub use crate::shape::Shape;
pub use crate::worker::Worker;
