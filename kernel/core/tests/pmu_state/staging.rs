//! A poll that is taken in many short holds of the lock.

use pmu_core::event_state::{EventId, EventState};
use pmu_core::pmu_state::{self, PmuState, StateLock};
use pmu_core::protocol::Message;

use crate::harness::{Harness, ONE_WGP, POLL_NS};

/// A lock that lets a reader in before each hold.
struct ContendedLock<'a> {
    harness: &'a mut Harness,
    events: &'a [EventId],
    /// What the reader saw of all events, each time.
    seen_counts: Vec<Vec<u64>>,
}

impl StateLock for ContendedLock<'_> {
    type Storage = Vec<Option<EventState>>;

    fn with<R>(&mut self, step: impl FnOnce(&mut PmuState<Self::Storage>, u64) -> R) -> R {
        let counts = self.events.iter().map(|&id| self.harness.read(id).count);
        self.seen_counts.push(counts.collect());
        step(&mut self.harness.state, self.harness.now)
    }
}

#[test]
fn a_poll_reaches_all_events_at_once_however_many_holds_it_takes() {
    const EVENTS: usize = 200;
    let mut harness = Harness::with_rows(256);
    let events: Vec<EventId> = (0..EVENTS).map(|_| harness.start(ONE_WGP)).collect();
    harness.run_polls(1);
    harness.now += POLL_NS;
    let mut words = harness.counts_message();
    let Ok((_, Message::Update(update))) = Message::decode(&mut words) else {
        panic!("the poll is malformed");
    };
    let mut lock = ContendedLock {
        harness: &mut harness,
        events: &events,
        seen_counts: Vec::new(),
    };

    assert_eq!(pmu_state::receive(&mut lock, update), Ok(None));

    assert!(lock.seen_counts.len() >= EVENTS / 8);
    for counts in &lock.seen_counts {
        assert_eq!(*counts, [10_000; EVENTS]);
    }
    for id in events {
        assert_eq!(harness.read(id).count, 20_000);
    }
}
