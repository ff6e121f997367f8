// SPDX-License-Identifier: MIT

//! The arithmetic that takes lost time out of an event's running time. `event.rs` opens with an
//! example of it.
//!
//! This file uses only `core`, so that `core/tests/worked_example.rs` can run it on the host.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The driver measures lost time with one clock, and perf measures scheduled time with another.
/// The two are not read at the same moment, and may differ by this much for that reason alone.
const CLOCK_SKEW_NS: u64 = 1_000_000;

/// The part of an event's scheduled time that its count does not cover.
#[derive(Clone, Copy)]
pub(crate) enum LostTime {
    /// This many nanoseconds are lost. They may exceed the scheduled time.
    Ns(u64),
    /// The count cannot be trusted, so it covers no time at all.
    All,
}

impl LostTime {
    /// The lost time in nanoseconds. `All` exceeds any scheduled time.
    fn saturating_ns(self) -> u64 {
        match self {
            LostTime::Ns(lost_ns) => lost_ns,
            LostTime::All => u64::MAX,
        }
    }
}

/// An event's running time, in the two parts in which perf keeps it.
pub(super) struct PerfTime {
    /// The value of the field `total_time_running`.
    pub(super) stored_ns: u64,
    /// The time that perf will add to that field when it next updates the event's times.
    pub(super) pending_ns: u64,
}

/// How to change perf's times, so that an event has the running time that it should.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Correction {
    /// Store this in `total_time_running`, and leave the pending time to perf.
    Store(u64),
    /// The pending time alone would be too much. Add it to the enabled time as perf would, so that
    /// nothing is pending, and then store this in `total_time_running`.
    SettleAndStore(u64),
}

/// What the wrapper remembers of an event's running time.
///
/// Only the event's CPU uses it, with interrupts off. The fields are atomics only so that they can
/// be changed through a shared reference.
#[derive(Default)]
pub(super) struct RunningTime {
    /// The time that has been taken out of `total_time_running` so far.
    withheld_ns: AtomicU64,
    /// The running time that a reader may have seen. The running time must not fall below it.
    reported_ns: AtomicU64,
    /// The lost time that `reported_ns` was worked out from.
    lost_ns: AtomicU64,
}

impl RunningTime {
    /// Returns the correction that makes the running time the scheduled time less the `lost` time.
    pub(super) fn update(&self, perf: PerfTime, lost: LostTime, count_changed: bool) -> Correction {
        let reported_ns = self.reported_ns.load(Relaxed);
        let withheld_ns = self.withheld_ns.load(Relaxed);
        let scheduled_ns = perf
            .stored_ns
            .saturating_add(perf.pending_ns)
            .saturating_add(withheld_ns);

        let lost_ns = lost.saturating_ns();
        let previous_lost_ns = self.lost_ns.swap(lost_ns, Relaxed);
        let covered_ns = scheduled_ns.saturating_sub(lost_ns);

        // While all time is being lost, the skew between the clocks could still add a little
        // running time. perf would then show a count of 0 for the interval, not `<not counted>`.
        let is_losing = lost_ns > previous_lost_ns && !count_changed;
        let is_only_skew = is_losing && covered_ns.saturating_sub(reported_ns) < CLOCK_SKEW_NS;
        let running_ns = if is_only_skew {
            reported_ns
        } else {
            covered_ns.max(reported_ns)
        };
        let running_ns = running_ns.min(scheduled_ns);

        self.reported_ns.store(running_ns, Relaxed);
        self.withheld_ns.store(scheduled_ns - running_ns, Relaxed);
        match running_ns.checked_sub(perf.pending_ns) {
            Some(stored_ns) => Correction::Store(stored_ns),
            None => Correction::SettleAndStore(running_ns),
        }
    }
}
