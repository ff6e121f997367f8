//! Runs a program under measurement.
//!
//! - [`recorder`] writes counters, sensors, kernels and scopes to a `.gpmu` file, either for a
//!   whole run or as a flight recorder.
//! - [`builtin`] is the recorder's side of the tracer that `gpmu` has built in.
//! - [`capture`] has Mesa or rocprofv3 write a program's thread traces to a folder.
//! - [`counting`] chooses the GPUs, metrics and windows to count, and summarises repeated counts.
//! - [`child`] and [`signals`] start the program, and decide when a measurement ends.
//!
//! Nothing here parses arguments or prints. Results are returned, and what the user should hear
//! of meanwhile goes to a [`Log`].
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]

pub mod builtin;
pub mod capture;
pub mod child;
pub mod counting;
mod error;
mod family;
mod log;
pub mod recorder;
mod rocprofv3;
pub mod signals;

pub use crate::error::{BoxError, EmptyCapture, Error};
pub use crate::log::{Log, Severity};

/// The largest integer that SQLite can store, and so that a program may report.
const MAX_STORED: u64 = i64::MAX as u64;
