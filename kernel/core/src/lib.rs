//! What the `amdgpu_pmu` module and `gpmu` must agree on: chips, events, selectors, the assignment
//! of events to hardware counters, totals and the agent protocol.
//!
//! The same files are compiled into the module, so they use only `core`, allocate nothing, name
//! each other through `super::`, and never panic.
//!
//! ```
//! use pmu_core::event::Event;
//! use pmu_core::format::{self, Encoding};
//! use pmu_core::topology::Level;
//!
//! // amdgpu_pmu/sq_waves,se=1/
//! let waves = Event::by_name("sq_waves").unwrap();
//! let encoding = Encoding::default()
//!     .with(format::EVENT, waves.config.into())
//!     .with(format::coordinate(Level::Se), 1);
//! assert_eq!(encoding.config, 30);
//! assert_eq!(encoding.config1, 0x100);
//! ```
//!
//! # Terms
//!
//! - A *block* is a kind of hardware unit, such as the sequencer. A GPU has many *instances* of it.
//! - A *slot* is one of the counter registers that each instance of a block has.
//! - A *select* is the number that makes a slot count a certain hardware event.
//! - A *counter* is a block and a select. It takes the same slot in every instance of the block.
//! - The *agent* is the userspace process that programs the GPU and reads its counters.
//! - The *plan* is the set of counters that the agent should have running.
//! - A *poll* is one reading of all running counters. A *flush* is a request for a poll at once.
//!
//! # Where to start
//!
//! | Subject | Modules |
//! |---|---|
//! | The hardware | [`chip`], [`block`], [`topology`], [`event`], [`catalogue`] |
//! | From an event string to a counter | [`mod@format`], [`counter`], [`selector`], [`refusal`] |
//! | Counting | [`pmu_state`], [`event_state`], [`cause`], [`silence`] |
//! | The messages of the agent | [`protocol`] |
#![cfg_attr(not(MODULE), no_std)]
#![forbid(unsafe_code)]
#![deny(
    clippy::arithmetic_side_effects,
    clippy::indexing_slicing,
    clippy::unwrap_used,
    clippy::expect_used
)]

pub mod block;
pub mod catalogue;
pub mod cause;
pub mod chip;
#[cfg(not(MODULE))]
mod compat;
pub mod counter;
pub mod event;
pub mod event_state;
mod event_table;
pub mod format;
mod level;
mod pacing;
mod plan;
pub mod pmu_state;
mod poll;
pub mod protocol;
pub mod refusal;
pub mod selector;
pub mod silence;
pub mod topology;

#[cfg(not(MODULE))]
#[allow(deprecated)]
pub use self::compat::{account, ledger};
