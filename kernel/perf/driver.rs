// SPDX-License-Identifier: MIT

//! The trait that a driver implements, and the values that pass through it.

use kernel::prelude::*;

use super::running_time::LostTime;

/// The parts of `perf_event_attr` that concern a driver.
pub(crate) struct EventAttr {
    pub(crate) config: u64,
    pub(crate) config1: u64,
    /// Whether perf keeps the event's group on the hardware while other events are multiplexed.
    pub(crate) pinned: bool,
    /// Whether the event joins a group. perf then holds the mutex of the CPU's context during
    /// [`Driver::open`], and every other user of perf on that CPU waits for it.
    pub(crate) joins_group: bool,
}

/// What an event has counted since it was opened.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    /// The count, which never falls.
    pub(crate) count: u64,
    /// The part of the event's scheduled time that the count does not cover.
    pub(crate) lost: LostTime,
}

impl Progress {
    /// The progress of an event that counts nothing, and so has no running time.
    pub(super) const NOT_COUNTED: Self = Self {
        count: 0,
        lost: LostTime::All,
    };
}

/// A way of using an event that the wrapper refuses.
#[derive(Clone, Copy)]
pub(crate) enum Unsupported {
    /// The event follows a task.
    PerTask,
    /// The event's samples would not say how much each of them stands for.
    FixedPeriod,
}

/// The reason why perf takes an event off the hardware.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RemoveReason {
    /// The event is being disabled, closed or rescheduled.
    SchedOut,
    /// The event's CPU is going offline, and the event is about to be added on another.
    Migration,
}

/// The driver of one PMU.
///
/// # Context
///
/// `check`, `open`, `close` and `log_unsupported` run in process context, and may sleep.
///
/// The other methods run with interrupts off, usually under perf's raw spinlocks, and never in an
/// NMI. They must not sleep, allocate, or take any lock but a raw spinlock.
pub(crate) trait Driver: Send + Sync + 'static {
    /// The driver's state for an open event.
    type Event: Send + Sync + 'static;

    /// Validates an event that will never be counted, because it is not on the PMU's CPU.
    fn check(&self, attr: &EventAttr) -> Result;

    /// Validates an event and acquires what it needs. `members` are the driver's events that are
    /// in its group already, in order.
    fn open<'a>(
        &self,
        attr: &EventAttr,
        members: impl Iterator<Item = &'a Self::Event> + Clone,
    ) -> Result<Self::Event>;

    /// Releases what `open` acquired.
    fn close(&self, event: &Self::Event);

    /// Tells the user why the wrapper has refused an event. perf itself shows only an errno.
    fn log_unsupported(&self, unsupported: Unsupported);

    /// Begins a batch of calls of `add` and `remove`. This is perf's `pmu_disable`.
    fn begin(&self);

    /// Ends the batch. This is perf's `pmu_enable`.
    fn commit(&self);

    /// Schedules an event in. Returning `None` makes perf multiplex it with the other events.
    fn add(&self, event: &Self::Event) -> Option<Progress>;

    /// Schedules an event out.
    fn remove(&self, event: &Self::Event, reason: RemoveReason) -> Progress;

    /// Reads an event that is scheduled in.
    fn read(&self, event: &Self::Event) -> Progress;
}
