//! Tests the analysis of thread traces on waves that are built by hand.

use gpmu_analysis::trace::bins::Bins;
use gpmu_analysis::trace::costs::{StatsOptions, instruction_stats};
use gpmu_analysis::trace::{RangeRule, Selection, TraceAnalysis};
use gpmu_profile::trace::{Engine, Line, Trace, Wave};
use gpmu_sqtt::{Category, Event};

const LINES: u32 = 8;

/// A trace with these waves on one SIMD. Each wave lives from its first event to its last.
fn analysis(events_of_waves: Vec<Vec<Event>>) -> TraceAnalysis {
    let mut trace = Trace {
        lines: vec![Line::default(); LINES as usize],
        engines: vec![Engine::default()],
        ..Trace::default()
    };
    for events in events_of_waves {
        trace.waves.push(Wave {
            begin: events[0].time(),
            end: events.iter().map(|event| event.end()).max().unwrap(),
            events: events.into(),
            ..Wave::default()
        });
    }
    trace.into()
}

/// These are the numbers of the example in `hidden.rs`.
#[test]
fn a_wait_is_hidden_while_another_wave_computes() {
    let waiting = vec![Event::new(100, 100, 100, Category::Immediate)];
    let computing = vec![
        Event::new(120, 30, 0, Category::Valu),
        Event::new(170, 10, 0, Category::Valu),
    ];
    let analysis = analysis(vec![waiting, computing]);
    assert_eq!(*analysis.hidden()[0], [40]);
    assert_eq!(*analysis.hidden()[1], [0, 0]);
}

/// These are the numbers of the example in `bins.rs`.
#[test]
fn a_bin_has_the_part_of_a_span_that_falls_into_it() {
    let mut bins = Bins::new(0..400, 4);
    bins.add(50..300);
    assert_eq!(bins.means(), [0.5, 1.0, 1.0, 0.0]);
}

fn random_wave(random: &mut fastrand::Rng) -> Vec<Event> {
    let categories = [
        Category::Valu,
        Category::Salu,
        Category::Vmem,
        Category::Immediate,
    ];
    let mut time = random.u64(..5000);
    let mut events = Vec::new();
    for _ in 0..1000 {
        let stall = random.u64(..20);
        let duration = stall + random.u64(1..10);
        let category = categories[random.usize(..categories.len())];
        events.push(Event::new(time, duration, stall, category).with_site(random.u32(..LINES)));
        time += stall + random.u64(1..15);
    }
    events
}

#[test]
fn the_index_gives_the_same_statistics_as_a_scan() {
    let mut random = fastrand::Rng::with_seed(5);
    let waves: Vec<Vec<Event>> = (0..4).map(|_| random_wave(&mut random)).collect();
    let scanned = analysis(waves.clone());
    let indexed = analysis(waves);
    indexed.build_index();

    for _ in 0..100 {
        let start = random.u64(..20_000);
        let selection = Selection {
            range: Some(start..start + random.u64(..10_000)),
            ..Selection::default()
        };
        for range_rule in [RangeRule::ByStart, RangeRule::Clip] {
            let options = StatsOptions {
                range_rule,
                with_hidden: true,
                ..StatsOptions::default()
            };
            assert_eq!(
                instruction_stats(&indexed, &selection, options),
                instruction_stats(&scanned, &selection, options),
                "{selection:?} with {range_rule:?}"
            );
        }
    }
}
