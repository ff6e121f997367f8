//! What the `amdgpu_pmu` module and `gpmu` must agree on: chips, events, selectors, slot
//! scheduling, totals and the agent protocol.
//!
//! The same files are compiled into the module, so they use only `core`, allocate nothing, name
//! each other through `super::`, and never panic.
//!
//! ```
//! use pmu_core::format::{self, Encoding};
//! use pmu_core::topology::Level;
//!
//! // amdgpu_pmu/sq_waves,se=1/
//! let waves = pmu_core::event::Event::by_name("sq_waves").unwrap().config;
//! let event = Encoding::default().with(format::EVENT, waves.into()).with(format::coordinate(Level::Se), 1);
//! assert_eq!((event.config, event.config1), (30, 0x100));
//! ```
#![cfg_attr(not(MODULE), no_std)]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used)]

pub mod account;
pub mod block;
pub mod catalogue;
pub mod cause;
pub mod chip;
pub mod counter;
pub mod event;
pub mod format;
pub mod ledger;
pub mod protocol;
pub mod refusal;
pub mod selector;
pub mod topology;
