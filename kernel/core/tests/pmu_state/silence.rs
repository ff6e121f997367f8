//! Shader counters that read 0 while waves run.

use pmu_core::block::Block;
use pmu_core::counter::Counter;
use pmu_core::event_state::Total;

use crate::common::gfx1201;
use crate::harness::{Harness, ONE_WGP, POLL_NS};

fn witnessed() -> Harness {
    let mut harness = Harness::new();
    harness.has_witnesses = true;
    harness
}

fn silent_polls(harness: &Harness) -> u64 {
    harness.state.full_status(harness.now).silent_polls
}

#[test]
fn a_zero_is_not_counted_while_waves_run() {
    let mut harness = witnessed();
    harness.still_blocks = vec![Block::Sq, Block::Tcp];
    let waves = harness.start(ONE_WGP);
    let cache = harness.start("tcp_req");
    let l2 = harness.start("gl2c_req");
    harness.run_polls(3);

    assert_eq!(harness.read(waves).lost_ns, Total::ALL_LOST);
    assert_eq!(harness.read(cache).lost_ns, Total::ALL_LOST);
    assert_eq!(harness.read(l2).lost_ns, 0);
    assert_eq!(silent_polls(&harness), 3);
}

#[test]
fn a_zero_is_believed_on_an_idle_gpu() {
    let mut harness = witnessed();
    harness.still_blocks = vec![Block::Sq, Block::Grbm];
    let id = harness.start(ONE_WGP);
    harness.run_polls(3);

    assert_eq!(harness.read(id), Total::default());
    assert_eq!(silent_polls(&harness), 0);
}

#[test]
fn a_zero_is_believed_while_sq_sees_the_waves() {
    let mut harness = witnessed();
    harness.still_blocks = vec![Block::Tcp];
    let id = harness.start("tcp_req");
    harness.run_polls(3);

    assert_eq!(harness.read(id), Total::default());
}

#[test]
fn silent_polls_after_good_ones_are_lost_time() {
    let mut harness = witnessed();
    let id = harness.start(ONE_WGP);
    harness.run_polls(2);
    harness.still_blocks = vec![Block::Sq];
    harness.run_polls(3);

    let total = harness.read(id);
    assert_eq!(total.count, 20_000);
    assert_eq!(total.lost_ns, 3 * POLL_NS);
}

#[test]
fn without_stable_power_silence_spoils_the_zeros_of_l2_too() {
    let mut harness = witnessed();
    harness.unstable_power = true;
    let id = harness.start("gl2c_req");
    harness.run_polls(2);
    harness.still_blocks = vec![Block::Sq, Block::Gl2c];
    harness.run_polls(3);

    assert_eq!(harness.read(id).lost_ns, 3 * POLL_NS);
}

/// Runs silent polls in which `sq_waves` counts, as it does on RDNA with the clock gated.
fn launch_waves_in_silence(harness: &mut Harness, polls: usize) {
    harness.still_blocks = vec![Block::Sq];
    harness.moving_counter = Counter::named("sq_waves", gfx1201().arch());
    harness.run_polls(polls);
    harness.moving_counter = None;
}

#[test]
fn the_zeros_of_a_counter_that_moves_in_silence_are_believed() {
    for unstable_power in [false, true] {
        let mut harness = witnessed();
        harness.unstable_power = unstable_power;
        let instructions = harness.start("sq_insts_valu");
        let waves = harness.start(ONE_WGP);
        launch_waves_in_silence(&mut harness, 1);
        // The waves go on running, and no more are launched.
        harness.run_polls(9);

        let total = harness.read(waves);
        assert_eq!(total.count, 10_000);
        assert_eq!(total.lost_ns, 0);
        assert_eq!(harness.read(instructions).lost_ns, Total::ALL_LOST);
    }
}

#[test]
fn zeros_before_a_counter_first_moves_in_silence_are_believed_too() {
    let mut harness = witnessed();
    let id = harness.start(ONE_WGP);
    harness.still_blocks = vec![Block::Sq];
    harness.run_polls(2);
    assert_eq!(harness.read(id).lost_ns, Total::ALL_LOST);
    // The GPU is idle for a poll.
    harness.still_blocks = vec![Block::Sq, Block::Grbm];
    harness.run_polls(1);
    launch_waves_in_silence(&mut harness, 1);

    let total = harness.read(id);
    assert_eq!(total.count, 10_000);
    assert_eq!(total.lost_ns, 0);
}

#[test]
fn time_that_was_lost_beside_a_count_stays_lost() {
    let mut harness = witnessed();
    let id = harness.start(ONE_WGP);
    harness.run_polls(1);
    harness.still_blocks = vec![Block::Sq];
    harness.run_polls(3);
    assert_eq!(harness.read(id).lost_ns, 3 * POLL_NS);
    launch_waves_in_silence(&mut harness, 1);
    harness.run_polls(3);

    assert_eq!(harness.read(id).lost_ns, 3 * POLL_NS);
}
