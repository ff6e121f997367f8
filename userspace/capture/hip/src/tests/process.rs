//! A process with a tracer and two queues.

use std::collections::VecDeque;
use std::time::Instant;

use gpmu_wire::{Dispatch, Loss, Report};
use tempfile::NamedTempFile;

use super::fake::{AGENT, FakeGpu, FakeRecorder};
use crate::packet::Packet;
use crate::runtime::{QueueHandle, Runtime};
use crate::tracer::Tracer;

pub(super) const QUEUE_SIZE: u32 = 1024;
/// The handles of the queues, whose numbers are 1 and 2.
pub(super) const QUEUES: [QueueHandle; 2] = [QueueHandle(100), QueueHandle(200)];

pub(super) struct Process {
    pub(super) tracer: Tracer,
    pub(super) gpu: FakeGpu,
    pub(super) recorder: FakeRecorder,
    /// The packets that the GPU has yet to run on each queue.
    pub(super) rings: [VecDeque<Packet>; 2],
}

impl Process {
    /// Returns a process whose recorder does not read yet.
    pub(super) fn unread(gpu: &FakeGpu, turn_file: Option<&NamedTempFile>) -> Self {
        let path = turn_file.map(|file| file.path().into());
        let (recorder, link) = FakeRecorder::new(path.unwrap_or_default());
        let mut tracer = Tracer::new(Box::new(gpu.clone()));
        tracer.connect(link, turn_file.is_some());
        for handle in QUEUES {
            tracer.add_queue(handle, gpu.gpu(AGENT).unwrap(), QUEUE_SIZE);
        }
        Self {
            tracer,
            gpu: gpu.clone(),
            recorder,
            rings: Default::default(),
        }
    }

    /// Returns a process that counts if it has a turn file.
    pub(super) fn new(gpu: &FakeGpu, turn_file: Option<&NamedTempFile>) -> Self {
        let mut process = Self::unread(gpu, turn_file);
        process.recorder.start_reading();
        process
    }

    /// Writes packets to the queue with this index, and returns what the tracer has made of them.
    pub(super) fn write(&mut self, queue: usize, packets: &[Packet]) -> Vec<Packet> {
        let rewritten = self.tracer.rewrite(queue as u32 + 1, 0, packets).unwrap();
        self.rings[queue].extend(&rewritten);
        rewritten
    }

    /// Runs the GPU as far as it gets, and then the tracer.
    pub(super) fn step(&mut self, runs_kernels: bool, now: Instant) {
        for ring in &mut self.rings {
            self.gpu.run(ring, runs_kernels);
        }
        self.tracer.advance(now);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.rings.iter().all(VecDeque::is_empty)
    }

    /// Runs all that has been written, which must not take many steps.
    pub(super) fn run_to_end(&mut self) {
        for _ in 0..20 {
            self.step(true, Instant::now());
        }
        assert!(self.is_idle(), "the program hangs");
    }

    /// Ends the recording, and returns all that the recorder has had.
    pub(super) fn finish(mut self) -> Vec<Report> {
        self.run_to_end();
        self.tracer.begin_closing();
        while self.tracer.unsent_bytes() > 0 {
            self.tracer.advance(Instant::now());
        }
        self.recorder.end()
    }
}

pub(super) fn dispatches(reports: &[Report]) -> Vec<&Dispatch> {
    let dispatches = reports.iter().filter_map(|report| match report {
        Report::Dispatch(dispatch) => Some(dispatch),
        _ => None,
    });
    dispatches.collect()
}

pub(super) fn lost(reports: &[Report], wanted: Loss) -> u64 {
    let counts = reports.iter().map(|report| match *report {
        Report::Lost(loss, count) if loss == wanted => count,
        _ => 0,
    });
    counts.sum()
}
