//! How often the module asks for a poll.

use pmu_core::event_state::EventId;

use crate::harness::{Harness, MS, ONE_WGP, POLL_NS};

const LONGEST_NS: u64 = 50 * MS;

fn paced() -> (Harness, EventId) {
    let mut harness = Harness::new();
    harness.state.set_longest_poll_period(LONGEST_NS);
    let id = harness.start(ONE_WGP);
    (harness, id)
}

/// Lets the agent wait until it is asked for a poll, and polls. Returns how long it waited.
fn wait_and_poll(harness: &mut Harness) -> u64 {
    let start_ns = harness.now;
    let deadline_ns = start_ns + 2 * LONGEST_NS;
    harness.now = harness.state.pace(deadline_ns, start_ns).max(start_ns);
    harness.state.pace(deadline_ns, harness.now);
    assert_ne!(harness.state.requested(), harness.seen);
    harness.run_agent();
    harness.now - start_ns
}

fn poll_for(harness: &mut Harness, duration_ns: u64) {
    let end_ns = harness.now + duration_ns;
    while harness.now < end_ns {
        wait_and_poll(harness);
    }
}

#[test]
fn polls_slow_down_while_nobody_reads_and_lose_no_time() {
    let (mut harness, id) = paced();
    assert_eq!(wait_and_poll(&mut harness), POLL_NS);

    poll_for(&mut harness, 3000 * MS);
    assert!((30 * MS..31 * MS).contains(&wait_and_poll(&mut harness)));
    poll_for(&mut harness, 3000 * MS);
    assert_eq!(wait_and_poll(&mut harness), LONGEST_NS);

    assert_eq!(harness.read(id).lost_ns, 0);
    assert_eq!(harness.state.status(harness.now).tally, Default::default());
}

#[test]
fn a_read_wakes_a_slow_agent_and_brings_back_the_shortest_period() {
    let (mut harness, id) = paced();
    poll_for(&mut harness, 6000 * MS);
    harness.state.pace(u64::MAX, harness.now);
    harness.now += 45 * MS;

    assert_eq!(harness.read(id).lost_ns, 0);

    assert!(harness.state.take_wake_up());
    assert_eq!(wait_and_poll(&mut harness), 0);
    assert_eq!(wait_and_poll(&mut harness), POLL_NS);
}

#[test]
fn a_read_after_a_flush_leaves_the_pace_alone() {
    let (mut harness, id) = paced();
    poll_for(&mut harness, 6000 * MS);

    harness.now += MS;
    harness.state.flush();
    harness.run_agent();
    harness.read(id);

    assert_eq!(wait_and_poll(&mut harness), LONGEST_NS);
}

/// Has the agent wake and answer the next request with these delays, and returns when it was due.
fn poll_with_delays(harness: &mut Harness, waking_ns: u64, answering_ns: u64) -> u64 {
    let due_ns = harness.state.pace(u64::MAX, harness.now);
    harness.now = due_ns + waking_ns;
    harness.state.pace(u64::MAX, harness.now);
    harness.now += answering_ns;
    harness.run_agent();
    due_ns
}

#[test]
fn small_delays_of_the_agent_do_not_lengthen_the_period() {
    let (mut harness, _id) = paced();

    let first_ns = poll_with_delays(&mut harness, MS, 2 * MS);
    let second_ns = poll_with_delays(&mut harness, MS, 2 * MS);

    assert_eq!(second_ns - first_ns, POLL_NS);
}

#[test]
fn a_late_poll_is_followed_by_a_whole_period() {
    for (waking_ns, answering_ns) in [(25 * MS, 0), (0, 25 * MS)] {
        let (mut harness, _id) = paced();

        poll_with_delays(&mut harness, waking_ns, answering_ns);

        assert_eq!(wait_and_poll(&mut harness), POLL_NS);
    }
}
