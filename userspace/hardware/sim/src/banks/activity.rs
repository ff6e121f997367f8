//! The workloads that are running on a GPU, and what they do in a stretch of time.
//!
//! A workload does its work at an even pace. What it adds to an event between two moments is the
//! difference between two running totals, each rounded down. An amount of 10 that is polled at
//! a third and at two thirds of its time therefore gives 3, 3 and 4, and nothing is lost.

use pmu_core::block::Block;

use crate::behaviour::Behaviour;
use crate::instance::Instance;
use crate::kernel::Shape;
use crate::load::BlockLoads;
use crate::workload::Kind;

/// Progress is a fixed-point number with this many bits after the point.
const PROGRESS_BITS: u32 = 32;

/// The queue on which a workload runs, which decides whether the shader counters see its waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The workload runs on the queue whose packets were executed last, which may have enabled
    /// itself for counting.
    ProfilingQueue,
    /// The workload runs on a queue of another process.
    OtherProcess,
}

/// A workload that has been launched.
pub(super) struct RunningWorkload {
    pub(super) start_ns: u64,
    pub(super) end_ns: u64,
    pub(super) kind: Kind,
    pub(super) shape: Shape,
    /// Whether the workload's queue had `COMPUTE_PERFCOUNT_ENABLE` set when it was launched.
    pub(super) is_queue_enabled: bool,
    pub(super) loads: BlockLoads,
}

impl RunningWorkload {
    /// Returns the part of the workload that falls between two times, if any does.
    pub(super) fn between(&self, from_ns: u64, to_ns: u64) -> Option<Activity<'_>> {
        if to_ns <= self.start_ns || self.end_ns <= from_ns {
            return None;
        }
        Some(Activity {
            workload: self,
            progress_before: self.progress(from_ns),
            progress_after: self.progress(to_ns),
        })
    }

    /// Returns how far the workload has got at a time, from 0 to 1 in fixed point.
    fn progress(&self, time_ns: u64) -> u128 {
        let elapsed_ns = time_ns.clamp(self.start_ns, self.end_ns) - self.start_ns;
        let duration_ns = self.end_ns - self.start_ns;
        (u128::from(elapsed_ns) << PROGRESS_BITS) / u128::from(duration_ns)
    }
}

/// An event in one instance of a block.
pub(super) struct CountedEvent {
    pub(super) block: Block,
    pub(super) instance: Instance,
    /// The place of the instance among those of its block.
    pub(super) position: usize,
    pub(super) behaviour: Behaviour,
    /// The event is counted only once in this many cycles.
    pub(super) period_cycles: u64,
}

/// The part of a workload that falls into a stretch of time.
pub(super) struct Activity<'a> {
    workload: &'a RunningWorkload,
    progress_before: u128,
    progress_after: u128,
}

impl Activity<'_> {
    pub(super) fn is_queue_enabled(&self) -> bool {
        self.workload.is_queue_enabled
    }

    /// Returns what this part of the workload adds to an event.
    pub(super) fn amount(&self, event: &CountedEvent) -> u64 {
        let workload = self.workload;
        let whole_amount = if workload.kind == Kind::Fingerprint {
            event.instance.fingerprint()
        } else {
            let load = &workload.loads.of(event.block)[event.position];
            event.behaviour.amount(&workload.shape, load) / event.period_cycles
        };
        let total_before = (u128::from(whole_amount) * self.progress_before) >> PROGRESS_BITS;
        let total_after = (u128::from(whole_amount) * self.progress_after) >> PROGRESS_BITS;
        (total_after - total_before) as u64
    }
}
