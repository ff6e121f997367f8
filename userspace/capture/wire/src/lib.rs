//! The messages between a tracer, which runs inside a program, and the recorder.
//!
//! Each traced process, or each Vulkan device of one, connects to the Unix socket whose abstract
//! name is in [`ADDRESS_VARIABLE`].
//! It sends [`Report`]s, and the first is `Hello`. The recorder speaks only to answer a
//! [`Question`], and those are asked only when counters or thread traces are wanted.
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]

mod counting;
pub mod frame;
mod question;
mod report;
mod times;
pub mod vulkan;

pub use crate::counting::{Bracket, CountedGpu, Job, QueuePlan, Results};
pub use crate::question::{Answer, Question};
pub use crate::report::{Abandonment, Copy, Direction, Dispatch, Loss, Notice, Report, Shape};
pub use crate::times::{Origin, Times};

/// Rises with each change to the messages. A program that has recorded itself once keeps the
/// tracer that it loaded then, so the two sides can differ.
pub const VERSION: u32 = 2;

/// The variable that has the name of the recorder's socket.
pub const ADDRESS_VARIABLE: &str = "GPMU_TRACER_ADDRESS";
/// The variable that is 1 if the recorder wants counters for each dispatch.
pub const COUNTS_VARIABLE: &str = "GPMU_TRACER_COUNTS";
