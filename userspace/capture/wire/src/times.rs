//! When something was asked for, and when it ran.

use serde::{Deserialize, Serialize};

/// The thread that asked for a dispatch or a copy, and when it did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The thread's id.
    pub tid: u32,
    /// The time, on `CLOCK_BOOTTIME`.
    pub launched_ns: u64,
}

/// When the GPU did something, on `CLOCK_BOOTTIME`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    /// The start.
    pub start_ns: u64,
    /// The end.
    pub end_ns: u64,
}
