//! The plan, which is the set of counters that the agent should have running.
//!
//! Each change of the plan costs every event a gap, so a counter stays in it for as long as there
//! is room. When the plan has to change anyway, it drops the counters that no open event uses. To
//! know those without going through all events, each event *claims* its counter.

use super::chip::Arch;
use super::counter::{Counter, CounterSet, MAX_COUNTERS};

/// An event's claim on a counter. It lapses when the counter leaves the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    entry_serial: u64,
}

/// What is known of one counter in the plan.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// Tells this stay of the counter in the plan from its earlier ones.
    serial: u64,
    claims: u16,
}

pub(super) struct Plan {
    counters: CounterSet,
    /// An entry for each row of `counters`.
    entries: [Entry; MAX_COUNTERS],
    last_serial: u64,
}

impl Plan {
    pub(super) fn new(arch: Arch) -> Self {
        Self {
            counters: CounterSet::new(arch),
            entries: [Entry::default(); MAX_COUNTERS],
            last_serial: 0,
        }
    }

    pub(super) fn counters(&self) -> &CounterSet {
        &self.counters
    }

    /// Drops every counter.
    pub(super) fn clear(&mut self) {
        self.counters = CounterSet::new(self.counters.arch());
    }

    fn entry_mut(&mut self, counter: Counter) -> Option<&mut Entry> {
        self.entries.get_mut(self.counters.row_of(counter)?)
    }

    /// Claims `counter` if it is in the plan, and returns the claim. `held` is the claim that the
    /// event has made before, which is renewed only if it has lapsed.
    pub(super) fn claim(&mut self, counter: Counter, held: Option<Claim>) -> Option<Claim> {
        let entry = self.entry_mut(counter)?;
        let claim = Some(Claim {
            entry_serial: entry.serial,
        });
        if claim != held {
            entry.claims = entry.claims.saturating_add(1);
        }
        claim
    }

    /// Gives up the claim of an event that is being closed.
    pub(super) fn release(&mut self, counter: Counter, claim: Claim) {
        if let Some(entry) = self.entry_mut(counter) {
            if entry.serial == claim.entry_serial {
                entry.claims = entry.claims.saturating_sub(1);
            }
        }
    }

    /// Whether the counter in `row` has a claim, or belongs to an event that is scheduled in.
    fn is_wanted(&self, row: usize, counter: Counter, needed: &CounterSet) -> bool {
        let is_claimed = self.entries.get(row).is_some_and(|entry| entry.claims > 0);
        is_claimed || needed.contains(counter)
    }

    fn drop_unwanted(&mut self, needed: &CounterSet) {
        for row in 0..MAX_COUNTERS {
            let Some(counter) = self.counters.in_row(row) else {
                continue;
            };
            if !self.is_wanted(row, counter, needed) {
                self.counters.remove(counter);
            }
        }
    }

    /// Adds a counter that the plan lacks. Returns whether its block had room.
    fn insert(&mut self, counter: Counter) -> bool {
        if !self.counters.insert(counter) {
            return false;
        }
        let serial = self.last_serial.wrapping_add(1);
        self.last_serial = serial;
        if let Some(entry) = self.entry_mut(counter) {
            *entry = Entry { serial, claims: 0 };
        }
        true
    }

    /// Adds the counter of a new event, unless that would displace a counter that is wanted.
    /// Returns whether the plan has changed.
    pub(super) fn offer(&mut self, counter: Counter, needed: &CounterSet) -> bool {
        if self.counters.contains(counter) {
            return false;
        }
        let mut wanted = CounterSet::new(self.counters.arch());
        for planned in self.counters.in_block(counter.block) {
            let row = self.counters.row_of(planned);
            if row.is_some_and(|row| self.is_wanted(row, planned, needed)) {
                wanted.insert(planned);
            }
        }
        if !wanted.insert(counter) {
            return false;
        }
        self.drop_unwanted(needed);
        self.insert(counter)
    }

    /// Adds the counters that are `needed`, in the place of others where there is no room. Returns
    /// whether the plan has changed.
    pub(super) fn require(&mut self, needed: &CounterSet) -> bool {
        if needed.iter().all(|counter| self.counters.contains(counter)) {
            return false;
        }
        self.drop_unwanted(needed);
        for counter in needed.iter() {
            while !self.counters.contains(counter) && !self.insert(counter) {
                let is_spare = |planned: &Counter| !needed.contains(*planned);
                let spare = self.counters.in_block(counter.block).find(is_spare);
                // The needed counters fit together, so there is a spare one until this one fits.
                let Some(spare) = spare else {
                    break;
                };
                self.counters.remove(spare);
            }
        }
        true
    }
}
