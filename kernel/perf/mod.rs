// SPDX-License-Identifier: MIT

//! A safe wrapper over `struct pmu`, for a device that is shared by all CPUs and whose counts
//! arrive late. It knows nothing of AMD.
//!
//! A driver implements [`Driver`] and keeps a [`Registration`]. The wrapper binds events to one CPU
//! and moves them when that goes offline, takes lost time out of their running time, and turns
//! their counts into samples.

mod callbacks;
mod event;
mod hotplug;
mod registration;
mod sysfs;

pub(crate) use self::{
    hotplug::Hotplug, registration::Options, registration::Registration, sysfs::Group,
};

use kernel::prelude::*;

/// What a new event asks for.
pub(crate) struct Request {
    pub(crate) config: u64,
    pub(crate) config1: u64,
    /// Whether perf will keep it on the hardware when other events take turns.
    pub(crate) pinned: bool,
}

/// What an event has counted since it was opened.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    /// It never falls.
    pub(crate) count: u64,
    /// How much of the time for which perf had it scheduled the count does not cover. It may
    /// exceed that time.
    pub(crate) lost_ns: u64,
}

/// A way of using an event that the wrapper refuses.
#[derive(Clone, Copy)]
pub(crate) enum Unsupported {
    /// It follows a task.
    PerTask,
    /// Its samples would not say how much each stands for.
    FixedPeriod,
}

/// A PMU. `check`, `open`, `close` and `refused` may sleep. The others run with interrupts off
/// under perf's raw spinlocks, and never in an NMI.
pub(crate) trait Driver: Send + Sync + 'static {
    /// The driver's state for an open event.
    type Event: Send + Sync;

    /// Validates an event that will never be counted, because it is on the wrong CPU.
    fn check(&self, request: &Request) -> Result;

    /// Validates an event and acquires what it needs. `after` is the previous member of its group.
    fn open(&self, request: &Request, after: Option<&Self::Event>) -> Result<Self::Event>;

    /// Gives back what `open` acquired.
    fn close(&self, event: &Self::Event);

    /// The wrapper has refused an event.
    fn refused(&self, why: Unsupported);

    /// perf begins a batch of `add` and `remove`.
    fn begin(&self);

    /// The batch is complete.
    fn commit(&self);

    /// Schedules an event. `None` makes perf try again later, in turn with the others.
    fn add(&self, event: &Self::Event) -> Option<Progress>;

    /// Takes an event off. With `moving`, it is about to be added again on another CPU.
    fn remove(&self, event: &Self::Event, moving: bool) -> Progress;

    /// Reads a scheduled event.
    fn read(&self, event: &Self::Event) -> Progress;
}
