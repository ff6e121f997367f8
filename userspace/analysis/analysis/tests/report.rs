//! Tests what a report analyses, and what it merely shows.

use gpmu_analysis::report::Report;
use gpmu_metrics::Library;
use gpmu_profile::{Device, Dispatch, Launch, Profile};

/// A profile whose kernels run back to back for these times. Each uses scratch, which is a finding.
fn kernels_with_scratch(durations_ns: &[u64]) -> Profile {
    let mut profile = Profile::default();
    profile.add_gpu(Device::default());
    let mut start_ns = 1;
    for (index, duration_ns) in durations_ns.iter().enumerate() {
        let launch = Launch {
            name: profile.names.add(&format!("kernel_{index}")),
            scratch_bytes: Some(64),
            ..Launch::default()
        };
        let dispatch = Dispatch {
            start_ns,
            end_ns: start_ns + duration_ns,
            launch: profile.add_launch(launch),
            ..Dispatch::default()
        };
        profile.add_dispatch(dispatch, None);
        start_ns += duration_ns;
    }
    profile
}

#[test]
fn top_limits_the_tables_and_not_the_findings() {
    // Twelve kernels have 8% of the time each, and 4,000 others share the rest.
    let mut durations_ns = vec![8000; 12];
    durations_ns.extend([1; 4000]);
    let profile = kernels_with_scratch(&durations_ns);
    let library = Library::default();

    let short = Report::new(&profile, &library, 1);
    assert_eq!(short.kernels.len(), 1);
    assert_eq!(short.details.len(), 1);
    assert_eq!(short.findings.len(), 12);
    assert!(
        short
            .findings
            .iter()
            .all(|finding| finding.kind == "spills")
    );

    let long = Report::new(&profile, &library, 100);
    assert_eq!(long.kernels.len(), 100);
    assert_eq!(long.findings, short.findings);
}
