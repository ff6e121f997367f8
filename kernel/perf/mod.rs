// SPDX-License-Identifier: MIT

//! A safe wrapper over `struct pmu`, for a device that is shared by all CPUs and whose counts
//! arrive late. It knows nothing of AMD.
//!
//! A driver implements [`Driver`] and keeps a [`Registration`]. The wrapper binds events to one CPU
//! and moves them when that CPU goes offline (`hotplug.rs`). It takes lost time out of their
//! running time (`event.rs`), and turns their counts into samples (`sampling.rs`). perf reaches it
//! through the table of C functions in `callbacks.rs`.
#![deny(clippy::multiple_unsafe_ops_per_block)]

mod callbacks;
mod driver;
mod event;
mod hotplug;
mod layout;
mod pmu;
mod registration;
mod running_time;
mod sampling;
mod sysfs;

pub(crate) use self::driver::{Driver, EventAttr, Progress, RemoveReason, Unsupported};
pub(crate) use self::hotplug::HotplugState;
pub(crate) use self::layout::check_layout;
pub(crate) use self::registration::{Options, Registration};
pub(crate) use self::running_time::LostTime;
pub(crate) use self::sysfs::AttributeGroup;
