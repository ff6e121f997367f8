//! What becomes of timestamps that no driver here gives: coarse, wrapping, drifting or wrong ones.

use std::io::Read;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use gpmu_link::Link;
use gpmu_wire::{Loss, Origin, Report, frame};

use super::clock::{Anchor, Clock};
use super::kernels::Kernels;
use super::labels::LabelEvent;
use super::timeline::{Groups, Item, Reading, Timeline, Work};

const TICK_NS: f64 = 10.0;
const LAUNCHED_NS: u64 = 1_000_000;
const NOW_NS: u64 = 2_000_000;

fn dispatch(start_ticks: u64, end_ticks: u64) -> Item<Reading> {
    let work = Work::Dispatch {
        shader: Arc::default(),
        groups: Groups::Unknown,
    };
    let reading = Reading {
        start_ticks,
        end_ticks,
        groups: [0; 3],
    };
    Item::Work(work, Ok(reading))
}

fn begin(name: &str) -> Item<Reading> {
    Item::Label(LabelEvent::Begin(name.into()))
}

fn end() -> Item<Reading> {
    Item::Label(LabelEvent::End)
}

/// Returns a clock of 64 bits whose tick 0 is at this time.
fn calibrated(ns: u64) -> Clock {
    let mut clock = Clock::new(TICK_NS, 64);
    clock.calibrate(Anchor { ticks: 0, ns });
    clock
}

/// Returns what is reported of one submit, with times that count from its launch.
fn reports_of(clock: Clock, items: &[Item<Reading>]) -> Vec<String> {
    let (socket, mut recorder) = UnixStream::pair().unwrap();
    socket.set_nonblocking(true).unwrap();
    let mut link = Link::new(socket);
    let origin = Origin {
        tid: 1,
        launched_ns: LAUNCHED_NS,
    };
    let mut timeline = Timeline::new(1, clock);
    timeline.add(items, origin, NOW_NS, &mut Kernels::default(), &mut link);
    timeline.end_all_labels(&mut link);
    link.say_goodbye();
    link.flush();
    drop(link);

    let mut bytes = Vec::new();
    recorder.read_to_end(&mut bytes).unwrap();
    let mut stream = &bytes[..];
    let mut lines = Vec::new();
    while let Ok(frame) = frame::read(&mut stream) {
        let (name, times) = match frame.message {
            Report::Dispatch(dispatch) => ("dispatch".into(), dispatch.times),
            Report::Label(label) => (label.name, Some(label.times)),
            Report::Lost(Loss::DispatchTimes, count) => (format!("{count} lost"), None),
            _ => continue,
        };
        lines.push(match times {
            Some(times) => {
                let [start, end] = [times.start_ns, times.end_ns].map(|ns| ns - LAUNCHED_NS);
                format!("{name} {start}..{end}")
            }
            None => name,
        });
    }
    lines
}

#[test]
fn equal_timestamps_keep_their_order_and_their_durations() {
    let items = [
        begin("outer"),
        begin("inner"),
        dispatch(100, 100),
        end(),
        end(),
        begin("next"),
        dispatch(100, 150),
        end(),
    ];

    let expected = [
        "inner 999..1001",
        "outer 998..1002",
        "next 1003..1505",
        "dispatch 1000..1000",
        "dispatch 1004..1504",
    ];
    assert_eq!(reports_of(calibrated(LAUNCHED_NS), &items), expected);
}

#[test]
fn a_counter_of_36_bits_may_start_again_during_a_dispatch() {
    let last = (1 << 36) - 1;
    let mut clock = Clock::new(TICK_NS, 36);
    clock.calibrate(Anchor {
        ticks: 1000,
        ns: LAUNCHED_NS + 20_000,
    });

    assert_eq!(
        reports_of(clock, &[dispatch(last - 9, 20)]),
        ["dispatch 9900..10200"]
    );
}

#[test]
fn a_submit_is_moved_into_the_time_in_which_it_can_have_run() {
    let items = [dispatch(0, 50)];

    assert_eq!(reports_of(calibrated(0), &items), ["dispatch 0..500"]);
    assert_eq!(
        reports_of(Clock::new(TICK_NS, 64), &items),
        ["dispatch 0..500"]
    );
    assert_eq!(
        reports_of(calibrated(9 * NOW_NS), &items),
        ["dispatch 999500..1000000"]
    );
}

#[test]
fn times_that_cannot_be_are_counted_as_lost() {
    let longer_than_the_wait = [dispatch(0, 1_000_000)];
    let backwards = [dispatch(0, 10), dispatch(30, 20), dispatch(40, 50)];

    let clock = || calibrated(LAUNCHED_NS);
    assert_eq!(
        reports_of(clock(), &longer_than_the_wait),
        ["dispatch", "1 lost"]
    );
    let expected = ["dispatch 0..100", "dispatch", "dispatch 400..500", "1 lost"];
    assert_eq!(reports_of(clock(), &backwards), expected);
}

#[test]
fn labels_need_not_balance_and_those_nested_too_deep_are_left_out() {
    let mut items = vec![end(), begin("empty"), end(), begin("never ended")];
    items.extend((0..100).map(|_| begin("deep")));
    items.push(dispatch(100, 200));
    items.extend((0..100).map(|_| end()));
    items.push(dispatch(300, 400));

    let mut reports = reports_of(calibrated(LAUNCHED_NS), &items);

    let deep = reports.iter().filter(|line| line.starts_with("deep"));
    assert_eq!(deep.count(), 63);
    reports.retain(|line| !line.starts_with("deep"));
    assert_eq!(
        reports,
        [
            "dispatch 1000..2000",
            "dispatch 3000..4000",
            "never ended 936..4001"
        ]
    );
}
