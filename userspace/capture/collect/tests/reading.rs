//! Adding up the readings of several intervals.

use gpmu_collect::{EventReading, Reason, Status, Times};
use pmu_core::cause::Cause;

/// The reading of an interval of 100 ns.
fn reading(count: u64, running_ns: u64, status: Status) -> EventReading {
    EventReading {
        count,
        times: Times {
            enabled_ns: 100,
            running_ns,
        },
        status,
    }
}

fn half_lost_to(cause: Cause) -> EventReading {
    reading(10, 50, Status::Scaled(cause.into()))
}

/// The sum of two readings, which must not depend on their order.
fn sum(first: &EventReading, second: &EventReading) -> EventReading {
    let mut forwards = first.clone();
    forwards.extend(second);
    let mut backwards = second.clone();
    backwards.extend(first);
    assert_eq!(forwards, backwards);
    forwards
}

#[test]
fn the_reason_of_higher_rank_is_kept_although_its_text_is_shorter() {
    for (lower, higher) in [
        (Cause::Restarted, Cause::Multiplexed),
        (Cause::Multiplexed, Cause::Reset),
    ] {
        let total = sum(&half_lost_to(lower), &half_lost_to(higher));
        assert_eq!(total.status, Status::Scaled(higher.into()));
        assert_eq!(total.value().get(), Some(40));
    }
}

#[test]
fn a_zero_is_suspect_only_until_something_is_counted() {
    let suspect_zero = reading(0, 100, Status::Suspect(Reason::MaybeFusedOff));
    let multiplexed_out = reading(0, 0, Status::Unavailable(Cause::Multiplexed.into()));
    assert_eq!(
        sum(&suspect_zero, &multiplexed_out).status,
        suspect_zero.status
    );
    let multiplexed = half_lost_to(Cause::Multiplexed);
    assert_eq!(sum(&suspect_zero, &multiplexed).status, multiplexed.status);
    let measured = reading(10, 100, Status::Measured);
    assert_eq!(sum(&suspect_zero, &measured).status, Status::Measured);
}
