//! The agent: it finds the GPUs, builds the PM4 packets for a plan, has the command processor run
//! them, and reports the counts.
//!
//! A [`Worker`] serves one [`Gpu`] through a [`Link`], which leads either to the `amdgpu_pmu`
//! module ([`service`]) or to a ledger in this process.
//!
//! ```
//! let system: std::sync::Arc<dyn gpmu_uapi::System> = std::sync::Arc::new(gpmu_sim::Machine::new(&["gfx942"])?);
//! let (_node, gpu) = gpmu_agent::Gpu::all(&system).remove(0);
//! assert_eq!(gpu?.device().topology.xccs(), 8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod clock;
mod compat;
pub mod config;
mod fault;
mod gpu;
pub mod lock;
pub mod pm4;
mod power;
pub mod probe;
mod queue;
pub mod service;
mod session;
mod snapshot;
mod worker;

#[allow(deprecated)]
pub use crate::compat::Dismissed;
pub use crate::fault::Fault;
pub use crate::gpu::Gpu;
pub use crate::worker::{Disconnected, Link, Worker};
