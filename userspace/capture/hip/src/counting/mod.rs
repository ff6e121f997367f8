//! Counts for each dispatch, with jobs of PM4 on the program's own queue.
//!
//! A GPU has one set of counters, so its kernels must run one at a time, whichever queue or process
//! they come from. Each dispatch is put behind a gate, and one that is counted between two jobs:
//!
//! ```text
//! barrier → ready,   barrier ← gate,   start counters,   dispatch,   read and stop → done
//! ```
//!
//! When `ready` completes, all that the dispatch depends on has ended. The tracer's thread then
//! takes the GPU's turn and opens the gate, and at `done` it reads the results and gives the turn
//! up. Only a dispatch that can run ever has the turn, so the order of launches cannot deadlock.

mod choice;
mod gpu;
mod jobs;
mod turn;

use std::collections::hash_map::Entry;
use std::collections::{HashMap, btree_map};
use std::time::Instant;

use gpmu_link::Link;
use gpmu_wire::{Abandonment, Answer, Notice, Question};

use self::choice::KernelCalls;
use self::gpu::{Gated, GatedGpu, GatedQueue, Progress, TURN_TIMEOUT};
use self::jobs::Jobs;
use self::turn::TurnFile;
use crate::packet::{Packet, Signal};
use crate::runtime::{Gpu, Runtime};
use crate::timing::{InFlight, SignalPool};

/// A dispatch becomes at most this many packets: the five above, and one for the program's signal.
pub(crate) const PACKETS_PER_DISPATCH: u64 = 6;

/// The parts of the tracer that counting uses.
pub(crate) struct Services<'a> {
    pub(crate) runtime: &'a dyn Runtime,
    pub(crate) link: &'a mut Link,
    pub(crate) signals: &'a mut SignalPool,
}

#[derive(Default)]
pub(crate) struct Counting {
    /// The GPUs that have had a dispatch, by KFD's ids. One that is not counted on has `None`.
    gpus: HashMap<u32, Option<GatedGpu>>,
    /// The calls of each kernel, by its id.
    calls: HashMap<u32, KernelCalls>,
    is_stopped: bool,
}

impl Counting {
    /// Appends `packet` to `output`, behind a gate. If nothing is counted on the GPU, this appends
    /// nothing, and gives the dispatch back.
    pub(crate) fn gate(
        &mut self,
        services: &mut Services<'_>,
        gpu: &Gpu,
        dispatch: InFlight,
        packet: Packet,
        output: &mut Vec<Packet>,
    ) -> Option<InFlight> {
        if self.is_stopped {
            return Some(dispatch);
        }
        let entry = self.gpus.entry(gpu.id);
        let gated_gpu = match entry.or_insert_with(|| ask_about_gpu(services.link, gpu)) {
            Some(gated_gpu) if !gated_gpu.is_stopped => gated_gpu,
            _ => return Some(dispatch),
        };

        let number = dispatch.report.queue;
        if let btree_map::Entry::Vacant(entry) = gated_gpu.queues.entry(number) {
            if let Some(jobs) = ask_for_jobs(services, gpu, number, gated_gpu.buffer_dwords) {
                entry.insert(GatedQueue::new(jobs));
            }
        }
        let queue = gated_gpu.queues.get_mut(&number);
        let Some((queue, [ready, gate, done])) = queue.zip(take_signals(services)) else {
            let notice = Notice::CountingAbandoned(Abandonment::NoMemory);
            services.link.notify(notice);
            gated_gpu.abandon();
            return Some(dispatch);
        };

        let calls = match self.calls.entry(dispatch.kernel.id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(ask_about_kernel(services.link, &dispatch)),
        };
        let group = calls.next_group(dispatch.report.shape, queue.jobs.group_count());

        output.push(Packet::barrier(packet.dispatch_dependency(), Some(ready)));
        output.push(Packet::barrier(Some(gate), None));
        match group.map(|group| queue.jobs.packets(group)) {
            Some([before, after]) => {
                let after = after.with_completion_signal(done);
                output.extend([before, packet.with_barrier(), after]);
            }
            None => output.push(packet),
        }
        queue.dispatches.push_back(Gated {
            dispatch,
            group,
            ready,
            gate,
            done,
        });
        None
    }

    /// Gives turns, and returns the dispatches that have ended.
    pub(crate) fn advance(&mut self, services: &mut Services<'_>, now: Instant) -> Vec<InFlight> {
        let mut ended = Vec::new();
        for gpu in self.gpus.values_mut().flatten() {
            let progress = gpu.advance(services.runtime, services.signals, now, &mut ended);
            if progress == Progress::Stuck {
                let cause = Abandonment::Stuck(TURN_TIMEOUT.as_secs() as u32);
                services.link.notify(Notice::CountingAbandoned(cause));
            }
        }
        ended
    }

    /// Counts nothing more. The dispatches that wait are let go as this is advanced.
    pub(crate) fn stop(&mut self) {
        self.is_stopped = true;
        for gpu in self.gpus.values_mut().flatten() {
            gpu.is_stopped = true;
        }
    }

    /// Returns whether counting has stopped, and no packet refers to its buffers any more.
    pub(crate) fn is_over(&self) -> bool {
        self.is_stopped && self.dispatch_count() == 0
    }

    /// Returns how many dispatches have a gate and have not ended.
    pub(crate) fn dispatch_count(&self) -> usize {
        let gpus = self.gpus.values().flatten();
        gpus.map(GatedGpu::dispatch_count).sum()
    }

    /// Removes a queue that has been destroyed, and returns how many of its dispatches had not
    /// ended.
    pub(crate) fn remove_queue(&mut self, number: u32) -> usize {
        let gpus = self.gpus.values_mut().flatten();
        gpus.map(|gpu| gpu.remove_queue(number)).sum()
    }

    /// Lets every dispatch run, for a tracer that will not be advanced again.
    pub(crate) fn open_all_gates(&mut self, runtime: &dyn Runtime) {
        for gpu in self.gpus.values_mut().flatten() {
            gpu.open_all_gates(runtime);
        }
    }
}

fn take_signals(services: &mut Services<'_>) -> Option<[Signal; 3]> {
    let mut take = || services.signals.take(services.runtime);
    Some([take()?, take()?, take()?])
}

fn ask_about_gpu(link: &mut Link, gpu: &Gpu) -> Option<GatedGpu> {
    let Answer::Gpu(Some(counted)) = link.ask(Question::Gpu(gpu.id))? else {
        return None;
    };
    let Ok(turn_file) = TurnFile::open(&counted.turn_file) else {
        link.notify(Notice::CountingAbandoned(Abandonment::NoTurnFile));
        return None;
    };
    Some(GatedGpu::new(counted.buffer_dwords, turn_file))
}

fn ask_for_jobs(
    services: &mut Services<'_>,
    gpu: &Gpu,
    number: u32,
    buffer_dwords: usize,
) -> Option<Jobs> {
    let buffer = services.runtime.allocate(gpu.agent, buffer_dwords)?;
    let question = Question::Queue {
        number,
        gpu: gpu.id,
        address: buffer.address(),
    };
    match services.link.ask(question)? {
        Answer::Queue(plan) => Some(Jobs::new(buffer, plan?)),
        _ => None,
    }
}

fn ask_about_kernel(link: &mut Link, dispatch: &InFlight) -> KernelCalls {
    match link.ask(Question::Kernel(dispatch.kernel.symbol.clone())) {
        Some(Answer::Kernel(wanted)) => KernelCalls::new(wanted),
        _ => KernelCalls::new(Vec::new()),
    }
}
