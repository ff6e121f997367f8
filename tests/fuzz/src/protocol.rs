//! The target for the messages between the agent and the module.
//!
//! The input is a list of 64-bit words: the length of a message, that message, the next length, and
//! so on. The messages reach a PMU with two open events, one poll apart.

use pmu_core::cause::Cause;
use pmu_core::event::Event;
use pmu_core::event_state::EventState;
use pmu_core::format::{EVENT, Encoding};
use pmu_core::pmu_state::{EventId, OpenRequest, PmuState};
use pmu_core::protocol::{
    CounterList, Counts, Message, Reader, Status, Text, Update, Work, encode_counter,
};

use crate::devices;

const POLL_NS: u64 = 10_000_000;
/// The module must refuse counts that are far beyond what a GPU can reach in the time.
const IMPOSSIBLE_COUNT_PER_NS: u64 = 1 << 24;

type State = PmuState<Vec<Option<EventState>>>;

/// Opens an event, and schedules it as perf would.
fn start_event(state: &mut State, name: &str) -> EventId {
    let number = Event::by_name(name).expect(name).config;
    let request = OpenRequest {
        encoding: Encoding::default().with(EVENT, number.into()),
        pinned: false,
        after: None,
    };
    let id = state.open_event(request).expect(name).id;
    state.begin();
    state.add(id, 0);
    state.commit();
    id
}

/// The PMU of a Radeon that counts two events.
struct CountingPmu {
    state: State,
    events: [EventId; 2],
}

impl CountingPmu {
    fn new() -> Self {
        let mut state = State::new(devices::small_radeon(), POLL_NS, vec![None; 4]);
        let events = ["sq_waves", "grbm_count"].map(|name| start_event(&mut state, name));
        Self { state, events }
    }

    /// Handles a message of the agent as the module does, and returns whether it was accepted.
    fn receive(&mut self, message: &mut [u64], now_ns: u64) -> bool {
        match Message::decode(message) {
            Ok((_, Message::Update(update))) => self.state.receive(update, now_ns).is_ok(),
            Ok((_, Message::Attach(device))) => {
                self.state.detach();
                self.state.attach(device)
            }
            _ => false,
        }
    }

    fn totals(&mut self, now_ns: u64) -> [u64; 2] {
        self.events.map(|id| self.state.read(id, now_ns).count)
    }
}

pub(crate) fn run(bytes: &[u8]) -> bool {
    let mut words: Vec<u64> = bytes
        .chunks(size_of::<u64>())
        .filter_map(<[u8]>::first_chunk)
        .map(|word| u64::from_le_bytes(*word))
        .collect();
    let instinct_arch = devices::small_instinct().topology.arch();
    let mut pmu = CountingPmu::new();
    let mut now_ns = 0;
    let mut totals = [0; 2];

    let mut unread = &mut words[..];
    while let Some((length, rest)) = unread.split_first_mut() {
        let length = (*length as usize).min(rest.len());
        let (message, rest) = rest.split_at_mut(length);
        unread = rest;
        now_ns += POLL_NS;

        // The same words are also tried as each of the module's replies.
        let _ = Status::decode(message);
        let _ = Work::decode(message, instinct_arch);

        let was_accepted = pmu.receive(message, now_ns);
        let previous_totals = totals;
        totals = pmu.totals(now_ns);
        for (previous, total) in previous_totals.into_iter().zip(totals) {
            if was_accepted {
                assert!(previous <= total, "a count fell");
            } else {
                assert_eq!(previous, total, "a refused message changed a count");
            }
            assert!(total < now_ns * IMPOSSIBLE_COUNT_PER_NS);
        }
    }
    totals[0] > 0
}

/// Returns one input that has each kind of message. Its first two make the events count.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let device = devices::small_radeon();
    let work = CountingPmu::new().state.work();
    let generation = work.asked;
    let mut counter_list = Vec::new();
    let mut counts = Vec::new();
    for counter in work.counters.iter() {
        let values = vec![5; device.topology.instances(counter.block)];
        encode_counter(&mut counter_list, counter, Ok(&[]));
        encode_counter(&mut counts, counter, Ok(&values));
    }

    let messages = [
        Message::Update(Update::Started {
            seen: generation,
            at: POLL_NS,
            unstable_power: false,
            counters: CounterList(&counter_list),
        }),
        Message::Update(Update::Counts {
            seen: generation,
            start: POLL_NS,
            end: 2 * POLL_NS,
            unstable_power: false,
            counts: Counts(Reader::new(&mut counts)),
        }),
        Message::Update(Update::Fault {
            seen: generation,
            cause: Cause::Failed,
        }),
        Message::Attach(device),
        Message::Wait {
            seen: generation,
            deadline_ns: 0,
        },
        Message::Log(Text::new("a line")),
    ];
    let mut words = Vec::new();
    for message in messages {
        let mut encoded = Vec::new();
        message.encode(0, &mut encoded);
        words.push(encoded.len() as u64);
        words.extend(encoded);
    }
    vec![words.iter().flat_map(|word| word.to_le_bytes()).collect()]
}
