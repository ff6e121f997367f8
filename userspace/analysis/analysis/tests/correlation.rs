//! Sharing out counts, on profiles that are small enough to work out by hand.

use gpmu_analysis::report::Report;
use gpmu_analysis::scopes::ScopeTree;
use gpmu_analysis::tally::{TallyBy, tallies};
use gpmu_analysis::values::Evaluator;
use gpmu_metrics::Library;
use gpmu_profile::{Device, Dispatch, Launch, Profile, Sample, Scope, SeriesKey};

/// Kernels as (name, start, end), and the waves of polls that are each 100 long.
fn profile(kernels: &[(&str, u64, u64)], polls: &[f64]) -> Profile {
    let mut profile = Profile::default();
    let gpu = profile.add_gpu(Device::default());
    for &(name, start_ns, end_ns) in kernels {
        let name = profile.names.add(name);
        let launch = profile.add_launch(Launch {
            name,
            tid: 7,
            ..Launch::default()
        });
        profile.add_dispatch(
            Dispatch {
                start_ns,
                end_ns,
                launch,
                ..Dispatch::default()
            },
            None,
        );
    }
    let key = SeriesKey {
        gpu: Some(gpu),
        name: "sq_waves".into(),
        ..SeriesKey::default()
    };
    (0..).zip(polls).for_each(|(at, &value)| {
        profile.add_sample(
            &key,
            Sample {
                start_ns: 100 * at,
                end_ns: 100 * at + 100,
                value,
                ..Sample::default()
            },
        )
    });
    profile
}

fn totals(profile: &Profile, by: TallyBy) -> Vec<String> {
    let library = Library::default();
    let values = tallies(profile, &ScopeTree::new(profile), by)
        .into_iter()
        .flat_map(|tally| Evaluator::new(profile, &library).counters(&tally));
    values
        .map(|one| format!("{} {} {}", one.name, one.total.unwrap(), one.status))
        .collect()
}

#[test]
fn a_shared_poll_is_divided_by_each_kernels_own_rate() {
    let profile = profile(
        &[("busy", 0, 350), ("quiet", 350, 650)],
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
fn short_and_overlapping_kernels_are_estimates() {
    assert_eq!(
        totals(
            &profile(&[("a", 10, 40), ("b", 50, 60)], &[400.0]),
            TallyBy::Kernel
        )[..2],
        ["a 300 estimated", "b 100 estimated"]
    );
    assert_eq!(
        totals(
            &profile(&[("a", 0, 300), ("b", 100, 200)], &[10.0, 20.0, 10.0]),
            TallyBy::Kernel
        ),
        ["a 30 estimated", "b 10 estimated"]
    );
}

#[test]
fn time_that_was_not_counted_is_scaled_up() {
    let mut profile = profile(&[("a", 0, 400)], &[10.0, 0.0, 10.0, 10.0]);
    profile.series[0].samples[1].lost_ns = 100;
    assert_eq!(totals(&profile, TallyBy::Kernel), ["a 40 scaled"]);
}

#[test]
fn a_kernel_belongs_to_the_scope_that_launched_it() {
    let mut profile = profile(&[("a", 100, 300)], &[0.0, 8.0, 8.0]);
    profile.launched_ns = vec![25];
    for (name, tid, start_ns, end_ns) in [
        ("all", 7, 0, 300),
        ("launch", 7, 20, 30),
        ("wait", 7, 30, 300),
        ("other", 8, 0, 300),
    ] {
        let name = profile.names.add(name);
        profile.scopes.push(Scope {
            name,
            pid: 1,
            tid,
            start_ns,
            end_ns,
        });
    }
    let times: Vec<_> = ScopeTree::new(&profile)
        .times(&profile)
        .into_iter()
        .map(|scope| format!("{} {}", scope.name, scope.kernel_ns.unwrap()))
        .collect();
    assert_eq!(
        times,
        ["all 200", "all/launch 200", "all/wait 0", "other 0"]
    );
    assert_eq!(
        totals(&profile, TallyBy::Scope),
        ["all 16 measured", "all/launch 16 measured"]
    );
}

#[test]
fn no_count_is_lost_or_made_up() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let kernel = |_| {
            (
                ["a", "b", "c"][random.usize(..3)],
                random.u64(..900),
                random.u64(..100),
            )
        };
        let kernels: Vec<_> = (0..8)
            .map(kernel)
            .map(|(name, start, length)| (name, start, start + 1 + length))
            .collect();
        let polls: Vec<f64> = (0..10)
            .map(|_| f64::from(random.u16(..)) * 1000.0)
            .collect();
        let profile = profile(&kernels, &polls);
        let sum: f64 = totals(&profile, TallyBy::Kernel)
            .iter()
            .map(|row| row.rsplit(' ').nth(1).unwrap().parse::<f64>().unwrap())
            .sum();
        assert!(
            (sum - polls.iter().sum::<f64>()).abs() <= 2.0,
            "{kernels:?}"
        );
    }
}

#[test]
fn busy_time_counts_an_overlap_once() {
    let summary = Report::new(
        &profile(&[("long", 0, 1000), ("short", 10, 20)], &[]),
        &Library::default(),
        10,
    )
    .summary;
    assert_eq!(
        (summary.busy_ns, summary.kernel_ns),
        (Some(1000), Some(1010))
    );
}
