//! Counting for each dispatch, and every way out of it. The fake GPU counts work-items.

use std::time::{Duration, Instant};

use gpmu_wire::{Abandonment, Notice, Report};
use tempfile::NamedTempFile;

use super::fake::{FakeGpu, dispatch};
use super::process::{Process, dispatches};
use crate::packet::Packet;
use crate::process::Shared;
use crate::runtime::Runtime;

/// Returns what was counted for each dispatch, in the order of their launches.
fn counts(reports: &[Report]) -> Vec<Option<u32>> {
    let mut dispatches = dispatches(reports);
    dispatches.sort_by_key(|dispatch| dispatch.id);
    let results = dispatches.iter().map(|dispatch| dispatch.results.as_ref());
    results.map(|results| Some(results?.dwords[0])).collect()
}

/// Returns a process with two dispatches on each queue. The first has the turn, and has begun.
fn busy_process(turn_file: &NamedTempFile) -> Process {
    let mut process = Process::new(&FakeGpu::default(), Some(turn_file));
    process.write(0, &[dispatch(1), dispatch(2)]);
    process.write(1, &[dispatch(4), dispatch(8)]);
    for _ in 0..2 {
        process.step(false, Instant::now());
    }
    assert_eq!(process.gpu.state().jobs, 1);
    process
}

#[test]
fn the_queues_of_two_processes_take_turns() {
    let turn_file = NamedTempFile::new().unwrap();
    let mut first = busy_process(&turn_file);
    let mut second = Process::new(&first.gpu, Some(&turn_file));
    second.write(0, &[dispatch(16), dispatch(32)]);

    for _ in 0..20 {
        second.step(true, Instant::now());
        second.step(true, Instant::now());
        first.step(true, Instant::now());
    }

    assert_eq!(counts(&first.finish()), [1, 2, 4, 8].map(Some));
    assert_eq!(counts(&second.finish()), [16, 32].map(Some));
}

#[test]
fn a_dispatch_that_waits_for_a_later_one_does_not_take_its_turn() {
    let turn_file = NamedTempFile::new().unwrap();
    let mut process = Process::new(&FakeGpu::default(), Some(&turn_file));
    let event = process.gpu.create_signal().unwrap();

    process.write(0, &[Packet::barrier(Some(event), None), dispatch(1)]);
    process.write(1, &[dispatch(2).with_completion_signal(event)]);

    assert_eq!(counts(&process.finish()), [1, 2].map(Some));
}

#[test]
fn kernels_that_need_each_other_are_let_go_and_get_no_counts() {
    let turn_file = NamedTempFile::new().unwrap();
    let mut process = busy_process(&turn_file);

    // The first kernel ends only once those of the other queue have run.
    process.step(false, Instant::now() + Duration::from_secs(11));
    process.gpu.run(&mut process.rings[1], true);

    assert!(process.rings[1].is_empty());
    assert_eq!(process.gpu.state().jobs, 1);
    process.write(1, &[dispatch(16)]);
    let gpu = process.gpu.clone();
    let reports = process.finish();
    assert_eq!(counts(&reports), [None; 5]);
    // Only the job that stops the counters has run since.
    assert_eq!(gpu.state().jobs, 2);
    let notice = Notice::CountingAbandoned(Abandonment::Stuck(10));
    assert!(reports.contains(&Report::Notice(notice)));
}

#[test]
fn a_count_is_dropped_if_another_process_has_run_out_of_turn() {
    let turn_file = NamedTempFile::new().unwrap();
    let first = busy_process(&turn_file);
    let mut second = Process::new(&first.gpu, Some(&turn_file));
    second.write(0, &[dispatch(16)]);

    second.step(true, Instant::now());
    second.step(true, Instant::now() + Duration::from_secs(11));

    assert_eq!(counts(&second.finish()), [None]);
    assert_eq!(counts(&first.finish()), [None; 4]);
}

#[test]
fn when_the_recorder_dies_the_counters_are_stopped_and_all_kernels_run() {
    let turn_file = NamedTempFile::new().unwrap();
    let mut process = busy_process(&turn_file);

    process.recorder.end();
    process.run_to_end();

    assert_eq!(process.gpu.state().jobs, 2);
    assert_eq!(process.write(0, &[dispatch(1)]), [dispatch(1)]);
}

#[test]
fn a_queue_that_is_destroyed_gives_up_its_turn() {
    let turn_file = NamedTempFile::new().unwrap();
    let mut process = busy_process(&turn_file);

    process.rings[0].clear();
    process.tracer.remove_queue(1);

    assert_eq!(counts(&process.finish()), [4, 8].map(Some));
}

#[test]
fn after_a_panic_all_kernels_run_and_the_recorder_is_told() {
    let turn_file = NamedTempFile::new().unwrap();
    let mut process = busy_process(&turn_file);
    let shared = Shared::start(process.tracer).unwrap();

    let result: Option<()> = shared.with_tracer(|_| panic!("index {} is wrong", 1 + 2));

    assert_eq!(result, None);
    assert_eq!(shared.with_tracer(|_| ()), None);
    // The other queue goes first, and must not touch the counters while the first one has them.
    process.gpu.run(&mut process.rings[1], true);
    assert_eq!(process.gpu.state().jobs, 1);
    process.gpu.run(&mut process.rings[0], true);
    assert!(process.rings.iter().all(|ring| ring.is_empty()));
    shared.drain();
    let notice = Notice::Panic("index 3 is wrong".into());
    assert!(process.recorder.end().contains(&Report::Notice(notice)));
}
