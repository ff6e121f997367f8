//! A `PmuState`, with an agent and a clock that the test drives.
//!
//! The poll period is 10 ms, and every instance of every counter counts 1 in a microsecond.

use pmu_core::block::Block;
use pmu_core::counter::Counter;
use pmu_core::event_state::{EventId, EventState, Total};
use pmu_core::pmu_state::{OpenError, OpenRequest, PmuState};
use pmu_core::protocol::{
    CounterList, Counts, Device, Generation, Message, PciAddress, Reader, Update, encode_counter,
};
use pmu_core::silence::Witnesses;

use crate::common::{encode, gfx1201};

pub const US: u64 = 1000;
pub const MS: u64 = 1_000_000;
pub const POLL_NS: u64 = 10 * MS;
/// The time for which nothing is counted when the agent restarts the counters.
pub const RESTART_GAP_NS: u64 = 200 * US;
/// An event that sums one instance.
pub const ONE_WGP: &str = "sq_waves,by_wgp";

/// A `PmuState`, with the clock and the agent around it.
pub struct Harness {
    pub state: PmuState<Vec<Option<EventState>>>,
    pub now: u64,
    /// The latest plan and flush that the agent has acted on.
    pub seen: Generation,
    /// The counters that the agent has started.
    pub running: Vec<Counter>,
    pub last_poll_ns: u64,
    /// Whether the agent runs witnesses beside the plan.
    pub has_witnesses: bool,
    /// The blocks that count nothing.
    pub still_blocks: Vec<Block>,
    /// A counter that counts even if its block is among `still_blocks`.
    pub moving_counter: Option<Counter>,
    pub unstable_power: bool,
}

impl Harness {
    pub fn new() -> Self {
        Self::with_rows(64)
    }

    pub fn with_rows(rows: usize) -> Self {
        let device = Device {
            address: PciAddress::default(),
            partition: 0,
            simulated: true,
            topology: gfx1201(),
        };
        Self {
            state: PmuState::new(device, POLL_NS, vec![None; rows]),
            now: MS,
            seen: Generation::default(),
            running: Vec::new(),
            last_poll_ns: 0,
            has_witnesses: false,
            still_blocks: Vec::new(),
            moving_counter: None,
            unstable_power: false,
        }
    }

    /// Encodes the message of a poll at the present time.
    pub fn counts_message(&self) -> Vec<u64> {
        let count = (self.now - self.last_poll_ns) / US;
        let mut counts = Vec::new();
        for &counter in &self.running {
            let is_still =
                self.still_blocks.contains(&counter.block) && self.moving_counter != Some(counter);
            let count = if is_still { 0 } else { count };
            let values = vec![count; gfx1201().instances(counter.block)];
            encode_counter(&mut counts, counter, Ok(&values));
        }
        let update = Update::Counts {
            seen: self.seen,
            start: self.last_poll_ns,
            end: self.now,
            unstable_power: self.unstable_power,
            counts: Counts(Reader::new(&mut counts)),
        };
        let mut words = Vec::new();
        Message::Update(update).encode(0, &mut words);
        words
    }

    /// Decodes a message and hands it to the state. Returns whether both steps accepted it.
    pub fn deliver(&mut self, words: &mut [u64]) -> bool {
        let Ok((_, Message::Update(update))) = Message::decode(words) else {
            return false;
        };
        self.state.receive(update, self.now).is_ok()
    }

    /// Runs one round of the agent: a poll, and then a restart if the plan has changed.
    pub fn run_agent(&mut self) {
        let work = self.state.work();
        let plan_changed = work.asked.plan != self.seen.plan;
        self.seen = work.asked;
        if !self.running.is_empty() {
            let mut message = self.counts_message();
            assert!(self.deliver(&mut message));
        }
        if plan_changed {
            let mut counters = work.counters;
            if self.has_witnesses {
                Witnesses::of(gfx1201().arch()).add_to(&mut counters);
            }
            self.restart(counters.iter().collect());
        }
        self.last_poll_ns = self.now;
    }

    pub fn restart(&mut self, counters: Vec<Counter>) {
        self.now += RESTART_GAP_NS;
        self.running = counters;
        let mut words = Vec::new();
        for &counter in &self.running {
            encode_counter(&mut words, counter, Ok(&[]));
        }
        let started = Update::Started {
            seen: self.seen,
            at: self.now,
            unstable_power: self.unstable_power,
            counters: CounterList(&words),
        };
        self.state.receive(started, self.now).unwrap();
    }

    /// Lets `count` poll periods pass, each of which ends in a poll.
    pub fn run_polls(&mut self, count: usize) {
        for _ in 0..count {
            self.now += POLL_NS;
            self.run_agent();
        }
    }

    /// Opens an event, and lets the agent start its plan.
    pub fn open(&mut self, text: &str, after: Option<EventId>) -> Result<EventId, OpenError> {
        let opened = self.state.open_event(OpenRequest {
            encoding: encode(text),
            pinned: false,
            after,
        })?;
        self.run_agent();
        assert_eq!(self.state.outcome(opened.wait_for), Some(Ok(())));
        Ok(opened.id)
    }

    /// Opens an event and schedules it in.
    pub fn start(&mut self, text: &str) -> EventId {
        let id = self.open(text, None).unwrap();
        self.state.begin();
        self.state.add(id, self.now).unwrap();
        self.state.commit();
        id
    }

    /// Schedules an event out, and returns its total.
    pub fn stop(&mut self, id: EventId) -> Total {
        self.state.begin();
        let total = self.state.remove(id, self.now);
        self.state.commit();
        total
    }

    pub fn read(&mut self, id: EventId) -> Total {
        self.state.read(id, self.now)
    }
}
