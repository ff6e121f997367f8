//! Tests a `PmuState` against an agent and a clock that the test drives.

#[path = "../common/mod.rs"]
mod common;

mod accounting;
mod harness;
mod pacing;
mod silence;
mod staging;
