//! A simulated AMD GPU. It answers amdgpu's and KFD's ioctls, and executes the PM4 bytes that it is
//! given against banked registers.
//!
//! It is strict: an unknown register, a read of a fused-off unit or a malformed packet hangs the
//! job. It shares no packet or register code with the agent. It models how counters are reached,
//! not how a GPU performs: its counts are invented, in plausible proportion.
//!
//! ```
//! use gpmu_sim::{Machine, Workload};
//!
//! let counts = Machine::new(&["gfx1201"])?.truth(0, &Workload::even(32_000, 1_000_000))?;
//! assert!(counts.contains(&("sq_waves".into(), 32_000)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod behaviour;
mod board;
mod command;
mod compat;
mod fault;
mod gpu;
mod kfd;
mod machine;
mod memory;
mod model;
mod registers;
mod render;
pub mod socket;
mod sysfs;
pub mod trace;
mod workload;

pub use crate::board::CounterBanks;
pub use crate::command::{Replay, Violation};
#[allow(deprecated)]
pub use crate::compat::{Board, Mishap};
pub use crate::fault::Fault;
pub use crate::gpu::State;
pub use crate::machine::{Machine, SimError};
pub use crate::model::{MODELS, Model};
pub use crate::workload::{Kind, Workload};
