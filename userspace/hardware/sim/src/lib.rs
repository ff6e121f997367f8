//! A simulated AMD GPU. It answers amdgpu's and KFD's ioctls, and executes the PM4 packets that it
//! is given against banked registers.
//!
//! The simulator is strict: an unknown register, a read of a fused-off unit or a malformed packet
//! hangs the job. It shares no packet or register code with the agent, so that a mistake in one is
//! caught by the other. It models how counters are reached, not how a GPU performs: its counts are
//! invented, in plausible proportions.
//!
//! ```
//! use gpmu_sim::{Machine, Workload};
//!
//! let counts = Machine::new(&["gfx1201"])?.truth(0, &Workload::even(32_000, 1_000_000))?;
//! assert!(counts.contains(&("sq_waves".into(), 32_000)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Layer | Modules |
//! |---|---|
//! | What a process sees | `machine`, `sysfs` |
//! | What other processes see | [`socket`], [`remote`], [`exec`] |
//! | The drivers | `render`, `kfd`, `gpu`, `memory`, `power`, `resets` |
//! | The hardware | `package`, `command_processor`, `banks`, `registers`, `model` |
//! | The invented counts | `workload`, `kernel`, `load`, `mix`, `behaviour`, `truth`, `spans` |

mod banks;
mod behaviour;
mod bitfield;
mod command_processor;
mod compat;
mod error;
pub mod exec;
mod fault;
mod gpu;
mod instance;
mod ioctl;
mod kernel;
mod kfd;
mod load;
mod machine;
mod memory;
mod mix;
mod model;
mod package;
mod packets;
mod power;
mod quirk;
mod registers;
pub mod remote;
mod render;
mod resets;
pub mod socket;
mod spans;
mod sysfs;
pub mod trace;
mod truth;
mod workload;

pub use crate::banks::{CounterBanks, Origin};
pub use crate::command_processor::Replay;
#[allow(deprecated)]
pub use crate::compat::{Board, Mishap};
pub use crate::error::{SimError, Violation, WorkloadError};
pub use crate::fault::Fault;
pub use crate::gpu::{Disturbance, State};
pub use crate::kernel::{Kernel, Resources};
pub use crate::machine::Machine;
pub use crate::model::{MODELS, Model};
pub use crate::package::DeviceEnergy;
pub use crate::quirk::Quirk;
pub use crate::workload::{Kind, Workload};
