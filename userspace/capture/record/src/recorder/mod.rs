//! Records counters, sensors, the host's load, kernels, copies and scopes on one clock,
//! `CLOCK_BOOTTIME`.
//!
//! A [`Recording`] appends everything to a `.gpmu` file as it comes. A [`FlightRecorder`] keeps
//! only the latest samples in memory, and writes them when something happens. Both draw on the
//! same sources:
//!
//! | Module | Source |
//! |---|---|
//! | `counters` | The GPUs' counters, polled on a thread of their own |
//! | `sensors` | The GPUs' sensors, and the host's CPUs and memory |
//! | `events`, `event_file`, `event` | The file to which the program appends its scopes |
//! | `kernels` | The tracer of kernels and copies, which is the built-in one or rocprofv3 |
//! | `claims` | The GPUs, while that tracer counts on them |
//! | `rocprofv3_run` | rocprofv3, which writes its files when the program ends |
//! | `code` | For rocprofv3, the code objects in the program and its libraries |
//!
//! `output` keeps what a file will not take, and finds another place for it.

mod claims;
mod code;
mod condition;
mod counters;
mod event;
mod event_file;
mod events;
mod kernels;
mod options;
mod output;
mod recording;
mod ring;
mod rocprofv3_run;
mod sensors;
mod sources;

pub use self::condition::{Condition, ParseConditionError};
pub use self::options::{CounterOptions, Mode, RecordOptions, Resources, TracerChoice};
pub use self::recording::{RecordOutcome, Recording};
pub use self::ring::{FlightRecorder, RingOptions};
