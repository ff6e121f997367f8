//! Statuses, the scaling of partial counts, and locations.

use gpmu_metrics::status::Causes;
use gpmu_metrics::{Coverage, Location, Qualified, Reason, Status};
use pmu_core::cause::Cause;
use pmu_core::topology::Level;

#[test]
fn stored_text_gives_its_reason_back() {
    let mut reasons = vec![
        Reason::NoPoll,
        Reason::UnstablePower,
        Reason::PerfCountedPart,
        Reason::Stored("the GPU was reset twice".into()),
    ];
    for first in Cause::ALL {
        for second in Cause::ALL {
            reasons.push(Reason::Interrupted(Causes::from_iter([first, second])));
        }
    }
    for reason in reasons {
        assert_eq!(Reason::from_stored(&reason.to_string()), reason);
    }
}

#[test]
fn rank_does_not_follow_the_length_of_the_text() {
    let lowest_first = [
        Reason::NoPoll,
        Cause::Restarted.into(),
        Cause::Multiplexed.into(),
        Cause::Reset.into(),
    ];
    assert!(lowest_first.is_sorted_by(|lower, higher| lower.rank() < higher.rank()));
}

#[test]
fn the_worst_quality_wins_and_of_equal_ones_the_first() {
    let mut value = Qualified::new(7.0, Status::Estimated(Reason::SharedPolls));
    value.lower_to(Status::Scaled(Reason::NoPoll));
    value.lower_to(Status::Estimated(Reason::OverlapsOthers));
    assert_eq!(value.status(), &Status::Estimated(Reason::SharedPolls));
    assert_eq!(value.trusted(), Some(7.0));
    value.lower_to(Status::Unavailable(Reason::NoPoll));
    assert_eq!(value.get(), None);
}

#[test]
fn a_partial_count_is_scaled_to_the_wanted_time() {
    let scale = |coverage: Coverage| coverage.scale(|| Reason::NoPoll);
    let scaled = |factor| Qualified::new(factor, Status::Scaled(Reason::NoPoll));
    let unavailable = Qualified::unavailable(Reason::NoPoll);

    assert_eq!(scale(Coverage::exact(0, 100)), unavailable);
    assert_eq!(scale(Coverage::exact(9999, 10_000)), scaled(1e4 / 9999.0));
    assert_eq!(scale(Coverage::exact(100, 100)), Qualified::measured(1.0));
    assert_eq!(scale(Coverage::exact(200, 100)), Qualified::measured(0.5));

    assert_eq!(scale(Coverage::apportioned(0.0, 100.0)), unavailable);
    assert_eq!(scale(Coverage::apportioned(25.0, 100.0)), scaled(4.0));
    let with_a_tiny_gap = scale(Coverage::apportioned(9999.0, 1e4));
    assert_eq!(with_a_tiny_gap, Qualified::measured(1e4 / 9999.0));
    let with_a_surplus = scale(Coverage::apportioned(200.0, 100.0));
    assert_eq!(with_a_surplus, Qualified::measured(1.0));
}

#[test]
fn locations_sort_as_their_pairs_and_print_as_they_parse() {
    let mut previous: Option<Location> = None;
    for text in ["", "xcc=1", "se=0", "se=0,sa=1", "se=1", "se=10", "inst=0"] {
        let location: Location = text.parse().unwrap();
        assert_eq!(location.to_string(), text);
        if let Some(previous) = previous {
            assert!(previous < location, "{text}");
            assert!(previous.to_vec() < location.to_vec(), "{text}");
        }
        previous = Some(location);
    }
}

#[test]
fn only_the_lenient_parser_passes_over_other_terms() {
    let terms = "sq_waves,se=1,by_se,cu=256";
    assert!(terms.parse::<Location>().is_err());
    let engine = Location::WHOLE_GPU.with(Level::Se, 1);
    assert_eq!(Location::from_terms(terms), engine);
}
