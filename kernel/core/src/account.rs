//! The count and the lost time of one open event.
//!
//! perf turns an event on and off at once; the GPU's counts arrive later, for intervals of their
//! own. An account takes whole intervals, and calls lost whatever time they leave uncovered. The
//! exception is ordinary lag: the time since the last poll, while polls keep coming.

use core::ops::Range;

use super::counter::Counter;
use super::selector::Selection;

/// What an event has counted so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Total {
    /// The sum over its instances.
    pub count: u64,
    /// The part of its time on the hardware that `count` does not cover. It is `u64::MAX` while
    /// there is no count that could be trusted.
    pub lost_ns: u64,
}

/// How counts are arriving for an account's counter.
#[derive(Clone, Copy)]
pub(super) enum Flow {
    /// The next poll will cover the time from `start`. A reader is promised it until `due`.
    Expected { start: u64, due: u64 },
    /// No poll will cover the present.
    Interrupted,
}

/// Where an event stands with the scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Off,
    /// It was refused a slot.
    Waiting,
    On,
    /// It was taken off in a batch that may yet put it back. If not, this much more is lost.
    Leaving {
        tail_ns: u64,
        settled: bool,
    },
}

/// A row of the ledger's table.
#[derive(Clone, Debug)]
pub struct Account {
    pub(super) counter: Counter,
    pub(super) instances: Range<usize>,
    /// The row of its group's first member.
    pub(super) group: usize,
    pub(super) pinned: bool,
    pub(super) turn: Turn,
    /// In a group's first member: the poll in hand lacks one of the group's counters.
    pub(super) incomplete: bool,
    count: u64,
    lost_ns: u64,
    /// Time up to here is either covered or lost.
    mark: u64,
    /// A reader has seen the time up to here as counted, so that can no longer be lost.
    promised: u64,
    /// Time before its turns that its count covers. It makes up for uncovered ends of turns.
    lead_ns: u64,
    covered: bool,
    /// A reader was told that the present is lost.
    written_off: bool,
}

impl Account {
    pub(super) fn new(selection: Selection, group: usize, pinned: bool) -> Self {
        Self {
            counter: selection.counter,
            instances: selection.instances,
            group,
            pinned,
            turn: Turn::Off,
            incomplete: false,
            count: 0,
            lost_ns: 0,
            mark: 0,
            promised: 0,
            lead_ns: 0,
            covered: false,
            written_off: false,
        }
    }

    pub(super) fn is_counting(&self) -> bool {
        matches!(self.turn, Turn::On | Turn::Leaving { .. })
    }

    pub(super) fn enter(&mut self, now: u64) {
        if !self.is_counting() {
            self.mark = now;
            self.written_off = false;
        }
        self.turn = Turn::On;
    }

    /// Begins to end a turn. When events take turns, the lag at each end would add up to a bias,
    /// so then it is lost like any gap.
    pub(super) fn leave(&mut self, now: u64, flow: Flow, taking_turns: bool) {
        let tail_ns = match flow {
            Flow::Expected { .. } if taking_turns => {
                now.saturating_sub(self.mark).saturating_sub(self.lead_ns)
            }
            Flow::Expected { start, .. } => self.lost_until(start),
            Flow::Interrupted => self.lost_until(now),
        };
        self.turn = Turn::Leaving {
            tail_ns,
            settled: taking_turns,
        };
    }

    /// Ends the turn, if it was not resumed.
    pub(super) fn commit(&mut self) {
        if let Turn::Leaving { tail_ns, settled } = self.turn {
            self.lost_ns = self.lost_ns.saturating_add(tail_ns);
            if settled {
                self.lead_ns = 0;
            }
            self.turn = Turn::Off;
        }
    }

    /// How much is lost if nothing covers the time until `end`.
    fn lost_until(&self, end: u64) -> u64 {
        end.saturating_sub(self.mark.max(self.promised))
    }

    /// Notes that someone is about to see the total.
    pub(super) fn observe(&mut self, now: u64, flow: Flow) {
        match flow {
            // Only a count that is keeping up is promised anything, so that promises cannot add up.
            Flow::Expected { start, due } if self.covered && start <= self.mark => {
                self.promised = now.min(due)
            }
            Flow::Expected { .. } => {}
            Flow::Interrupted => self.written_off = true,
        }
    }

    pub(super) fn total(&self, now: u64, flow: Flow, zero_is_suspect: bool) -> Total {
        let tail_ns = match (self.turn, flow) {
            (Turn::On, Flow::Expected { start, due }) => self
                .lost_until(start)
                .saturating_add(now.saturating_sub(due.max(self.mark))),
            (Turn::On, Flow::Interrupted) => self.lost_until(now),
            (Turn::Leaving { tail_ns, .. }, _) => tail_ns,
            (Turn::Off | Turn::Waiting, _) => 0,
        };
        let trusted = self.covered && !(zero_is_suspect && self.count == 0);
        let lost_ns = if trusted {
            self.lost_ns.saturating_add(tail_ns)
        } else {
            u64::MAX
        };
        Total {
            count: self.count,
            lost_ns,
        }
    }

    /// Takes the count of one interval. `lag_ns` is the longest lag that is still ordinary.
    pub(super) fn credit(&mut self, interval: Range<u64>, count: u64, lag_ns: u64) {
        if interval.end <= self.mark {
            return;
        }
        let lead_ns = self.mark.saturating_sub(interval.start);
        let late = interval.end.saturating_sub(interval.start) > lag_ns;
        // A late interval is dropped if it reaches far back before the turn, or if a reader has
        // seen its time as lost: for that reader the total would jump.
        if lead_ns > lag_ns || (late && self.written_off) {
            self.lost_ns = self.lost_ns.saturating_add(self.lost_until(interval.end));
        } else {
            self.count = self.count.wrapping_add(count);
            self.lost_ns = self.lost_ns.saturating_add(self.lost_until(interval.start));
            self.lead_ns = self.lead_ns.saturating_add(lead_ns);
            self.covered = true;
        }
        if let Turn::Leaving { tail_ns, .. } = &mut self.turn {
            *tail_ns = tail_ns.saturating_sub(interval.end - self.mark);
        }
        self.mark = interval.end;
        self.written_off = false;
    }
}
