//! Tests the attribution of counts to kernels and scopes, on profiles that are small enough to work
//! out by hand.

use std::ops::Range;

use gpmu_analysis::report::Report;
use gpmu_analysis::scopes::ScopeTree;
use gpmu_analysis::tally::{TallyBy, tallies};
use gpmu_analysis::values::{Evaluator, QualifiedValue};
use gpmu_metrics::{Library, Quality, Reason, Status};
use gpmu_profile::{Device, Dispatch, Launch, Profile, QualityNote, Sample, Scope, SeriesKey};
use pmu_core::cause::Cause;

const POLL_NS: u64 = 100;
const LAUNCHING_THREAD: u32 = 7;

/// A profile with one dispatch for each of `kernels`, and with the waves that each poll counted.
fn profile(kernels: &[(&str, Range<u64>)], waves_of_polls: &[f64]) -> Profile {
    let mut profile = Profile::default();
    let gpu = profile.add_gpu(Device::default());
    for (name, span) in kernels {
        let launch = Launch {
            name: profile.names.add(name),
            tid: LAUNCHING_THREAD,
            ..Launch::default()
        };
        let dispatch = Dispatch {
            start_ns: span.start,
            end_ns: span.end,
            launch: profile.add_launch(launch),
            ..Dispatch::default()
        };
        profile.add_dispatch(dispatch, None);
    }

    let key = SeriesKey {
        gpu: Some(gpu),
        name: "sq_waves".into(),
        ..SeriesKey::default()
    };
    for (index, &value) in (0..).zip(waves_of_polls) {
        let poll = Sample {
            start_ns: POLL_NS * index,
            end_ns: POLL_NS * (index + 1),
            value,
            ..Sample::default()
        };
        profile.add_sample(&key, poll);
    }
    profile
}

fn add_scope(profile: &mut Profile, name: &str, tid: u32, span: Range<u64>) {
    let name = profile.names.add(name);
    profile.scopes.push(Scope {
        name,
        pid: 1,
        tid,
        start_ns: span.start,
        end_ns: span.end,
    });
}

/// The waves of each tally.
fn waves(profile: &Profile, by: TallyBy) -> Vec<QualifiedValue> {
    let library = Library::default();
    let evaluator = Evaluator::new(profile, &library);
    tallies(profile, &ScopeTree::new(profile), by)
        .iter()
        .flat_map(|tally| evaluator.qualified_counters(tally))
        .collect()
}

/// The name, the total of waves and the quality of each tally.
fn totals(profile: &Profile, by: TallyBy) -> Vec<String> {
    let mut totals = Vec::new();
    for row in waves(profile, by) {
        let quality = row.value.quality().name();
        totals.push(format!("{} {} {quality}", row.name, row.total.unwrap()));
    }
    totals
}

#[test]
fn a_shared_poll_is_divided_by_the_rate_of_each_kernel() {
    let profile = profile(
        &[("busy", 0..350), ("quiet", 350..650)],
        &[1000.0, 1000.0, 1000.0, 505.0, 10.0, 10.0, 5.0, 3.0],
    );
    assert_eq!(
        totals(&profile, TallyBy::Kernel),
        [
            "busy 3500 measured",
            "quiet 30 measured",
            "(no kernel) 3 measured"
        ]
    );
}

#[test]
fn kernels_that_are_shorter_than_a_poll_have_estimates() {
    let profile = profile(&[("a", 10..40), ("b", 50..60)], &[400.0]);
    assert_eq!(
        totals(&profile, TallyBy::Kernel)[..2],
        ["a 300 estimated", "b 100 estimated"]
    );
}

#[test]
fn kernels_that_overlap_have_estimates() {
    let profile = profile(&[("a", 0..300), ("b", 100..200)], &[10.0, 20.0, 10.0]);
    assert_eq!(
        totals(&profile, TallyBy::Kernel),
        ["a 30 estimated", "b 10 estimated"]
    );
}

#[test]
fn time_that_was_not_counted_is_scaled_up() {
    let mut profile = profile(&[("a", 0..400)], &[10.0, 0.0, 10.0, 10.0]);
    profile.series[0].samples[1].lost_ns = POLL_NS;
    assert_eq!(totals(&profile, TallyBy::Kernel), ["a 40 scaled"]);
}

#[test]
fn the_reason_with_the_highest_rank_is_shown_however_short_its_text() {
    let reset = Reason::from(Cause::Reset);
    let vague = Reason::LostBeforeInterval;
    assert!(reset.to_string().len() < vague.to_string().len());

    let mut profile = profile(&[("a", 0..400)], &[10.0; 4]);
    for (poll, reason) in [&vague, &reset, &vague].into_iter().enumerate() {
        let note = profile.add_quality_note(QualityNote {
            quality: Quality::Scaled,
            reason: reason.to_string(),
        });
        let sample = &mut profile.series[0].samples[poll];
        sample.lost_ns = POLL_NS / 2;
        sample.doubt = Some(note);
    }
    let rows = waves(&profile, TallyBy::Kernel);
    assert_eq!(*rows[0].value.status(), Status::Scaled(reset));
}

#[test]
fn a_kernel_belongs_to_the_scope_that_launched_it() {
    let mut profile = profile(&[("a", 100..300)], &[0.0, 8.0, 8.0]);
    profile.launched_ns = vec![25];
    add_scope(&mut profile, "all", LAUNCHING_THREAD, 0..300);
    add_scope(&mut profile, "launch", LAUNCHING_THREAD, 20..30);
    add_scope(&mut profile, "wait", LAUNCHING_THREAD, 30..300);
    add_scope(&mut profile, "other", LAUNCHING_THREAD + 1, 0..300);

    let kernel_times: Vec<String> = ScopeTree::new(&profile)
        .times(&profile)
        .into_iter()
        .map(|scope| format!("{} {}", scope.name, scope.kernel_ns.unwrap()))
        .collect();
    assert_eq!(
        kernel_times,
        ["all 200", "all/launch 200", "all/wait 0", "other 0"]
    );
    assert_eq!(
        totals(&profile, TallyBy::Scope),
        ["all 16 measured", "all/launch 16 measured"]
    );
}

#[test]
fn no_count_is_lost_or_made_up() {
    // Each of the four totals is rounded to a whole number.
    const MAX_ROUNDING: f64 = 2.0;

    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let mut kernels = Vec::new();
        for _ in 0..8 {
            let name = ["a", "b", "c"][random.usize(..3)];
            let start_ns = random.u64(..900);
            let duration_ns = 1 + random.u64(..100);
            kernels.push((name, start_ns..start_ns + duration_ns));
        }
        let mut polls = Vec::new();
        for _ in 0..10 {
            polls.push(f64::from(random.u16(..)) * 1000.0);
        }

        let rows = waves(&profile(&kernels, &polls), TallyBy::Kernel);
        let attributed: f64 = rows.iter().map(|row| row.total.unwrap()).sum();
        let counted: f64 = polls.iter().sum();
        assert!((attributed - counted).abs() <= MAX_ROUNDING, "{kernels:?}");
    }
}

#[test]
fn busy_time_counts_an_overlap_once() {
    let profile = profile(&[("long", 0..1000), ("short", 10..20)], &[]);
    let summary = Report::new(&profile, &Library::default(), 10).summary;
    assert_eq!(summary.busy_ns, Some(1000));
    assert_eq!(summary.kernel_ns, Some(1010));
}
