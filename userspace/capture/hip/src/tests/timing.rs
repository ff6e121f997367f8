//! Tracing without counters.

use std::time::{Duration, Instant};

use gpmu_link::BUFFER_BYTES;
use gpmu_wire::{Direction, Loss, Origin, Report, Shape};

use super::fake::{AGENT, DISPATCH_TICKS, FakeGpu, NS_PER_TICK, dispatch};
use super::process::{Process, QUEUE_SIZE, QUEUES, dispatches, lost};
use crate::packet::{Packet, Signal};
use crate::runtime::{QueueHandle, Runtime};
use crate::tracer::CopyRequest;

fn process() -> Process {
    Process::new(&FakeGpu::default(), None)
}

#[test]
fn the_programs_signal_completes_without_the_tracer_and_has_the_kernels_times() {
    let mut process = process();
    let signal = process.gpu.create_signal().unwrap();

    let packets = process.write(0, &[dispatch(64).with_completion_signal(signal)]);
    process.gpu.run(&mut process.rings[0], true);

    assert_eq!(process.gpu.signal_value(signal), 0);
    // The barrier waits for the dispatch, and has its release fence.
    assert_eq!(packets[1].0[0], 0x1103);
    let length = |process: &Process| {
        let ticks = process.tracer.dispatch_ticks(AGENT, signal);
        ticks.map(|ticks| ticks.end - ticks.start)
    };
    assert_eq!(length(&process), Some(DISPATCH_TICKS));
    // The tracer's signal is used again, and then the program's.
    process.run_to_end();
    process.write(0, &[dispatch(64)]);
    assert_eq!(length(&process), Some(DISPATCH_TICKS));
    process.write(0, &[Packet::barrier(None, Some(signal))]);
    assert_eq!(length(&process), None);
}

#[test]
fn a_dispatch_of_gfx1250_has_its_grid_in_clusters() {
    let mut process = process();
    // There are 5 x 3 x 2 clusters of 2 x 4 x 1 workgroups of 64 x 2 x 1 items.
    let mut packet = dispatch(0);
    packet.0[..6].copy_from_slice(&[0x0303_1000, 0x2_0040, 1, 5, 0x2_0003, 0x01_0402]);

    process.write(0, &[packet]);

    let reports = process.finish();
    let expected = Shape {
        grid: [640, 24, 2],
        workgroup: [64, 2, 1],
        lds_bytes: 2048,
        scratch_bytes: 16,
    };
    let dispatch = dispatches(&reports)[0];
    assert_eq!(dispatch.shape, expected);
    let times = dispatch.times.unwrap();
    assert_eq!(times.end_ns - times.start_ns, DISPATCH_TICKS * NS_PER_TICK);
}

#[test]
fn an_unknown_packet_goes_on_unchanged_and_is_counted() {
    let mut process = process();
    let mut unknown = [dispatch(64); 2];
    unknown[0].0[0] = 0x09_0000;
    unknown[1].0[0] = 0x42;

    assert_eq!(process.write(0, &unknown), unknown);

    assert_eq!(lost(&process.finish(), Loss::UnknownPacket), 2);
}

#[test]
fn a_dispatch_belongs_to_the_thread_that_wrote_it_and_not_to_the_one_that_rang() {
    let mut process = process();
    let origin = |tid| Origin {
        tid,
        launched_ns: 5,
    };
    process.tracer.reserve(QUEUES[0], 2, 1, origin(12));
    process.tracer.reserve(QUEUES[0], 0, 2, origin(11));

    process.write(0, &[dispatch(64); 3]);

    let reports = process.finish();
    let origins = dispatches(&reports)
        .into_iter()
        .map(|dispatch| dispatch.origin);
    assert_eq!(Vec::from_iter(origins), [11, 11, 12].map(origin));
}

#[test]
fn a_kernel_that_never_ends_holds_up_no_report_of_another() {
    let mut process = process();
    process.write(0, &[dispatch(64), dispatch(128)]);
    process.rings[0].pop_front();

    let reports = process.finish();

    assert_eq!(dispatches(&reports)[0].shape.grid[0], 128);
    assert_eq!(lost(&reports, Loss::Unfinished), 1);
}

#[test]
fn a_recorder_that_does_not_read_costs_bounded_memory_and_each_loss_is_counted() {
    const BATCHES: usize = 600;
    let mut process = Process::unread(&FakeGpu::default(), None);
    let batch = [dispatch(64); 1000];

    for _ in 0..BATCHES {
        process.write(0, &batch);
        process.step(true, Instant::now());
    }

    assert!(process.tracer.unsent_bytes() < BUFFER_BYTES + 1000);
    assert_eq!(process.gpu.state().signals.len(), batch.len());
    process.recorder.start_reading();
    let reports = process.finish();
    let lost = lost(&reports, Loss::BufferFull) as usize;
    assert!(lost > 0);
    assert_eq!(dispatches(&reports).len() + lost, BATCHES * batch.len());
}

#[test]
fn without_its_recorder_the_tracer_changes_no_packet_and_leaves_no_signal() {
    let mut process = process();
    process.write(0, &[dispatch(64)]);

    process.recorder.end();
    process.run_to_end();

    assert_eq!(process.write(0, &[dispatch(64)]), [dispatch(64)]);
    process.tracer.disconnect();
    assert!(process.gpu.state().signals.is_empty());
}

#[test]
fn a_thread_waits_for_room_in_the_hardwares_ring_but_not_for_ever() {
    let mut process = process();
    let hardware = QueueHandle(300);
    process.tracer.set_hardware_queue(1, hardware);
    let start = Instant::now();
    let mut must_wait = |read: u64, queued: u32, count: u64, seconds: u64| {
        let backlog = read..read + u64::from(queued);
        process.gpu.state().backlogs.insert(hardware, backlog);
        let now = || start + Duration::from_secs(seconds);
        process.tracer.must_wait(QUEUES[0], count, now)
    };

    assert!(!must_wait(0, QUEUE_SIZE / 2, 1, 0));
    // Each of these packets may become two.
    assert!(must_wait(0, QUEUE_SIZE / 2, 256, 0));
    assert!(must_wait(0, QUEUE_SIZE - 8, 1, 4));
    assert!(!must_wait(0, QUEUE_SIZE - 8, 1, 6));
    // The GPU has moved on, so the time starts again.
    assert!(must_wait(1, QUEUE_SIZE - 8, 1, 7));
    assert!(!must_wait(1, 0, QUEUE_SIZE.into(), 7));
}

fn begin_copy(process: &mut Process, signal: Signal, bytes: u64) {
    let request = CopyRequest {
        direction: Direction::HostToDevice,
        bytes,
        gpu: None,
        origin: Origin::default(),
    };
    process.tracer.begin_copy(signal, request);
}

fn end_copy(process: &Process, signal: Signal, start_tick: u64) {
    let mut state = process.gpu.state();
    state.ticks.insert(signal, start_tick..start_tick + 1);
    *state.signals.get_mut(&signal).unwrap() -= 1;
}

/// Returns the size and the starting tick of each copy.
fn copies(reports: &[Report]) -> Vec<[u64; 2]> {
    let copies = reports.iter().filter_map(|report| match report {
        Report::Copy(copy) => Some([copy.bytes?, copy.times.start_ns / NS_PER_TICK]),
        _ => None,
    });
    copies.collect()
}

#[test]
fn a_copy_keeps_its_times_when_the_program_uses_its_signal_again_at_once() {
    let mut process = process();
    let signal = process.gpu.create_signal().unwrap();

    for bytes in [10, 20] {
        process.tracer.before_store(signal);
        process.gpu.set_signal(signal, 1);
        begin_copy(&mut process, signal, bytes);
        end_copy(&process, signal, bytes * 100);
    }

    assert_eq!(copies(&process.finish()), [[10, 1000], [20, 2000]]);
}

#[test]
fn a_copy_is_launched_when_rocr_has_taken_it_and_no_later_than_it_starts() {
    for (returned_tick, launched_tick) in [(600, 600), (1500, 1000)] {
        let mut process = process();
        let signal = process.gpu.create_signal().unwrap();
        process.gpu.set_signal(signal, 1);

        begin_copy(&mut process, signal, 10);
        let returned_ns = returned_tick * NS_PER_TICK;
        process.tracer.confirm_copy(signal, returned_ns);
        end_copy(&process, signal, 1000);

        let launched_ns = process.finish().iter().find_map(|report| match report {
            Report::Copy(copy) => Some(copy.origin.launched_ns),
            _ => None,
        });
        assert_eq!(launched_ns, Some(launched_tick * NS_PER_TICK));
    }
}

#[test]
fn copies_that_share_a_signal_are_counted_and_get_no_wrong_times() {
    let mut process = process();
    let signal = process.gpu.create_signal().unwrap();
    process.gpu.set_signal(signal, 2);

    begin_copy(&mut process, signal, 10);
    begin_copy(&mut process, signal, 20);
    end_copy(&process, signal, 1000);
    end_copy(&process, signal, 2000);

    let reports = process.finish();
    assert!(copies(&reports).is_empty());
    assert_eq!(lost(&reports, Loss::CopyTimes), 2);
}
