//! What perf does for the module: it decides whose turn it is, and keeps each group's times.

use pmu_core::account::Account;
use pmu_core::format::Encoding;
use pmu_core::ledger::{EventId, Ledger, POLLS_PER_TURN, Request, Ticket};
use pmu_core::protocol::Device;
use pmu_core::refusal::Refusal;

use crate::Times;

struct Group {
    key: u64,
    events: Vec<EventId>,
    pinned: bool,
    enabled_at: Option<u64>,
    /// When its present turn began, and the length of its earlier ones.
    on_since: Option<u64>,
    on_ns: u64,
}

pub(super) struct Scheduler {
    pub(super) ledger: Ledger<Vec<Option<Account>>>,
    pub(super) dismissed: bool,
    /// In the order in which they get their turn.
    groups: Vec<Group>,
    last_key: u64,
    turn_ns: u64,
    turn_began: u64,
}

impl Scheduler {
    pub(super) fn new(device: Device, poll_ns: u64) -> Self {
        let ledger = Ledger::new(device, poll_ns, Vec::new());
        Self {
            ledger,
            dismissed: false,
            groups: Vec::new(),
            last_key: 0,
            turn_ns: poll_ns * POLLS_PER_TURN,
            turn_began: 0,
        }
    }

    /// Returns the group's key, and what to wait for before it is ready.
    pub(super) fn open(
        &mut self,
        encodings: &[Encoding],
        pinned: bool,
    ) -> Result<(u64, Option<Ticket>), Refusal> {
        let (mut events, mut ready) = (Vec::new(), None);
        for &encoding in encodings {
            if let Some(rows) = self.ledger.wanted_rows() {
                self.ledger.grow(vec![None; rows]);
            }
            let opened = self.ledger.open(Request {
                encoding,
                pinned,
                after: events.last().copied(),
            });
            let (id, ticket) =
                opened.inspect_err(|_| events.iter().for_each(|&id| self.ledger.close(id)))?;
            events.push(id);
            ready = Some(ticket);
        }
        self.last_key += 1;
        self.groups.push(Group {
            key: self.last_key,
            events,
            pinned,
            enabled_at: None,
            on_since: None,
            on_ns: 0,
        });
        Ok((self.last_key, ready))
    }

    pub(super) fn enable(&mut self, key: u64, now: u64) {
        self.reschedule(now, |groups| {
            groups
                .iter_mut()
                .filter(|group| group.key == key)
                .for_each(|group| _ = group.enabled_at.get_or_insert(now));
        });
    }

    pub(super) fn close(&mut self, key: u64, now: u64) {
        if let Some(index) = self.groups.iter().position(|group| group.key == key) {
            self.groups
                .remove(index)
                .events
                .into_iter()
                .for_each(|id| self.ledger.close(id));
            self.reschedule(now, |_| ());
        }
    }

    /// Sends the first group to the back of the line, if others are waiting and its turn is over.
    pub(super) fn rotate_if_due(&mut self, now: u64) {
        if self.ledger.is_crowded() && now - self.turn_began >= self.turn_ns {
            let first = self
                .groups
                .iter()
                .position(|group| !group.pinned && group.on_since.is_some());
            self.reschedule(now, |groups| groups[first.unwrap_or(0)..].rotate_left(1));
        }
    }

    /// Takes every group off, lets `change` have its way, and puts on as many as fit.
    fn reschedule(&mut self, now: u64, change: impl FnOnce(&mut [Group])) {
        self.ledger.begin();
        for group in &mut self.groups {
            if let Some(since) = group.on_since.take() {
                group.on_ns += now - since;
                group
                    .events
                    .iter()
                    .for_each(|&id| _ = self.ledger.remove(id, now));
            }
        }
        change(&mut self.groups);
        for pinned in [true, false] {
            for group in self
                .groups
                .iter_mut()
                .filter(|group| group.pinned == pinned && group.enabled_at.is_some())
            {
                let added = group
                    .events
                    .iter()
                    .take_while(|&&id| self.ledger.add(id, now).is_some())
                    .count();
                if added == group.events.len() {
                    group.on_since = Some(now);
                } else {
                    group.events[..added]
                        .iter()
                        .for_each(|&id| _ = self.ledger.remove(id, now));
                }
            }
        }
        self.ledger.commit();
        self.turn_began = now;
    }

    pub(super) fn read(&mut self, key: u64, now: u64) -> (Times, Vec<u64>) {
        let Some(group) = self.groups.iter().find(|group| group.key == key) else {
            return Default::default();
        };
        let totals: Vec<_> = group
            .events
            .iter()
            .map(|&id| self.ledger.read(id, now))
            .collect();
        let on_ns = group.on_ns + group.on_since.map_or(0, |since| now - since);
        let running_ns = on_ns.saturating_sub(totals.first().map_or(0, |total| total.lost_ns));
        let times = Times {
            enabled_ns: group.enabled_at.map_or(0, |at| now - at),
            running_ns,
        };
        (times, totals.iter().map(|total| total.count).collect())
    }
}
