//! Synthetic thread traces, in the files that rocprofv3 or Mesa would leave.
//!
//! The timing is plausible, but it is not that of any chip.

mod engine;
mod kernel;
mod pipes;
pub mod rgp;
mod sample;
mod streaming;

pub use self::kernel::KernelVersion;
pub use self::pipes::LOAD_CYCLES;
pub use self::sample::{EngineTrace, Sample};
