//! Runs the example that `src/event_state.rs` and `../perf/event.rs` open with.
//!
//! The event's totals come from a real `PmuState`, and go through the module's own arithmetic for
//! running time. Only perf's timekeeping and the agent are played by the test.

mod common;
#[path = "../../perf/running_time.rs"]
mod running_time;

use std::ops::Range;

use common::{encode, gfx1201};
use pmu_core::counter::Counter;
use pmu_core::event_state::{EventId, EventState, Total};
use pmu_core::pmu_state::{OpenRequest, PmuState};
use pmu_core::protocol::{CounterList, Counts, Device, PciAddress, Reader, Update, encode_counter};
use running_time::{Correction, LostTime, PerfTime, RunningTime};

const MS: u64 = 1_000_000;
const POLL_MS: u64 = 10;
const COUNT_PER_MS: u64 = 100;
const SCHEDULED_IN_MS: u64 = 4;

/// A line of the example's tables. Times are in milliseconds.
#[derive(Debug, PartialEq, Eq)]
struct Row {
    /// `total_time_running` as the wrapper finds it.
    field_before: i64,
    count: u64,
    /// The lost time, which is `None` if all time is lost.
    lost: Option<u64>,
    /// `total_time_running` as the wrapper leaves it.
    field_after: i64,
    /// `time_running` as a reader sees it.
    running: i64,
}

/// Converts nanoseconds that may have wrapped below zero.
fn signed_ms(ns: u64) -> i64 {
    ns as i64 / MS as i64
}

/// One event of GRBM, which has one instance and two slots, with perf's times for it.
struct Example {
    state: PmuState<Vec<Option<EventState>>>,
    id: EventId,
    counter: Counter,
    running_time: RunningTime,
    last_count: u64,
    total_time_running: u64,
    /// The time at which perf last added to `total_time_running`.
    perf_updated_ms: u64,
}

impl Example {
    /// Opens the event, starts the hardware at 0, and schedules the event in.
    fn new() -> Self {
        let device = Device {
            address: PciAddress::default(),
            partition: 0,
            simulated: true,
            topology: gfx1201(),
        };
        let mut state = PmuState::new(device, POLL_MS * MS, vec![None; 4]);
        let id = open(&mut state, "grbm_count");
        let counter = state.work().counters.iter().next().unwrap();
        let mut example = Self {
            state,
            id,
            counter,
            running_time: RunningTime::default(),
            last_count: 0,
            total_time_running: 0,
            perf_updated_ms: SCHEDULED_IN_MS,
        };
        example.start_counters(0);
        example.state.begin();
        example.state.add(id, SCHEDULED_IN_MS * MS).unwrap();
        example.state.commit();
        example
    }

    fn start_counters(&mut self, now_ms: u64) {
        let mut words = Vec::new();
        encode_counter(&mut words, self.counter, Ok(&[]));
        let update = Update::Started {
            seen: self.state.requested(),
            at: now_ms * MS,
            unstable_power: false,
            counters: CounterList(&words),
        };
        self.state.receive(update, now_ms * MS).unwrap();
    }

    fn poll(&mut self, interval_ms: Range<u64>) {
        let count = (interval_ms.end - interval_ms.start) * COUNT_PER_MS;
        let mut words = Vec::new();
        encode_counter(&mut words, self.counter, Ok(&[count]));
        let update = Update::Counts {
            seen: self.state.requested(),
            start: interval_ms.start * MS,
            end: interval_ms.end * MS,
            unstable_power: false,
            counts: Counts(Reader::new(&mut words)),
        };
        self.state.receive(update, interval_ms.end * MS).unwrap();
    }

    /// Reads the event. perf adds its pending time before it calls `read`.
    fn read(&mut self, now_ms: u64) -> Row {
        self.add_pending_time(now_ms);
        let total = self.state.read(self.id, now_ms * MS);
        self.report(total, now_ms)
    }

    /// Schedules the event out. perf adds its pending time only after it has called `del`.
    fn schedule_out(&mut self, now_ms: u64) -> Row {
        self.state.begin();
        let total = self.state.remove(self.id, now_ms * MS);
        self.state.commit();
        self.report(total, now_ms)
    }

    fn pending_ns(&self, now_ms: u64) -> u64 {
        (now_ms - self.perf_updated_ms) * MS
    }

    fn add_pending_time(&mut self, now_ms: u64) {
        let pending_ns = self.pending_ns(now_ms);
        self.total_time_running += pending_ns;
        self.perf_updated_ms = now_ms;
    }

    /// Tells perf of a total as the module does, and lets perf add what is still pending.
    fn report(&mut self, total: Total, now_ms: u64) -> Row {
        let lost = match total.lost_ns {
            Total::ALL_LOST => LostTime::All,
            lost_ns => LostTime::Ns(lost_ns),
        };
        let count_changed = total.count != self.last_count;
        self.last_count = total.count;

        let field_before = self.total_time_running;
        let perf_time = PerfTime {
            stored_ns: field_before,
            pending_ns: self.pending_ns(now_ms),
        };
        let field_after = match self.running_time.update(perf_time, lost, count_changed) {
            Correction::Store(stored_ns) => stored_ns,
            Correction::SettleAndStore(stored_ns) => {
                self.perf_updated_ms = now_ms;
                stored_ns
            }
        };
        self.total_time_running = field_after;
        self.add_pending_time(now_ms);

        Row {
            field_before: signed_ms(field_before),
            count: total.count,
            lost: match lost {
                LostTime::All => None,
                LostTime::Ns(lost_ns) => Some(lost_ns / MS),
            },
            field_after: signed_ms(field_after),
            running: signed_ms(self.total_time_running),
        }
    }
}

fn open(state: &mut PmuState<Vec<Option<EventState>>>, text: &str) -> EventId {
    let request = OpenRequest {
        encoding: encode(text),
        pinned: false,
        after: None,
    };
    state.open_event(request).unwrap().id
}

/// Runs the timeline up to the poll at 110, and checks each read.
fn run_with_reads() -> Example {
    let mut example = Example::new();
    let expected = Row {
        field_before: 4,
        count: 0,
        lost: None,
        field_after: 0,
        running: 0,
    };
    assert_eq!(example.read(8), expected);

    example.poll(0..10);
    let expected = Row {
        field_before: 5,
        count: 1000,
        lost: Some(0),
        field_after: 9,
        running: 9,
    };
    assert_eq!(example.read(13), expected);

    example.poll(10..20);
    example.start_counters(22);
    example.poll(22..32);
    let expected = Row {
        field_before: 53,
        count: 3000,
        lost: Some(7),
        field_after: 46,
        running: 46,
    };
    assert_eq!(example.read(57), expected);

    let expected = Row {
        field_before: 81,
        count: 3000,
        lost: Some(42),
        field_after: 46,
        running: 46,
    };
    assert_eq!(example.read(92), expected);

    example.poll(32..100);
    example.poll(100..110);
    example
}

#[test]
fn the_timeline_gives_the_documented_numbers() {
    let mut example = run_with_reads();
    let expected = Row {
        field_before: 46,
        count: 4000,
        lost: Some(50),
        field_after: 38,
        running: 63,
    };
    assert_eq!(example.schedule_out(117), expected);
}

#[test]
fn under_multiplexing_the_unpolled_tail_is_lost_less_the_lead() {
    let mut example = run_with_reads();
    // One more event takes the second slot of GRBM, and another has to wait for a slot.
    let second = open(&mut example.state, "grbm_gui_active");
    let third = open(&mut example.state, "grbm_cp_busy");
    example.state.begin();
    assert!(example.state.add(second, 115 * MS).is_some());
    assert!(example.state.add(third, 115 * MS).is_none());
    example.state.commit();

    let row = example.schedule_out(117);
    assert_eq!(row.count, 4000);
    assert_eq!(row.lost, Some(53));
}

#[test]
fn without_reads_the_late_poll_is_taken_and_the_pending_time_is_settled() {
    let mut example = Example::new();
    example.poll(0..10);
    example.poll(10..20);
    example.start_counters(22);
    example.poll(22..32);
    example.poll(32..100);
    example.poll(100..110);

    let expected = Row {
        field_before: 0,
        count: 10_800,
        lost: Some(2),
        field_after: 111,
        running: 111,
    };
    assert_eq!(example.schedule_out(117), expected);
}
