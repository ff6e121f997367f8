//! The two ways of getting packets to a GPU's command processor.

mod aql;
mod kfd;
mod render;

use std::ops::Range;

use gpmu_uapi::Mapping;

pub(crate) use self::kfd::KfdQueue;
use crate::fault::{Doing, Fault};
use crate::gpu::Gpu;
use crate::pm4::{Job, RESULTS_BYTES};

/// Room for the longest job: two polls of every slot of eight XCCs, and a start.
const COMMANDS_BYTES: usize = 1 << 20;
/// A change of plan samples the old counters and the new in one job, into separate areas.
const RESULT_AREAS_BYTES: usize = 2 * RESULTS_BYTES;

/// Runs one job at a time. Dropping it gives back everything that it holds on the GPU.
pub(crate) trait Queue: Send {
    fn memory(&self) -> &Memory;

    /// Starts a job. The one before must have finished.
    fn submit(&mut self, job: &Job) -> Result<(), Fault>;

    /// Waits for the job until the monotonic clock reaches `deadline_ns`. Returns whether it finished.
    fn wait(&mut self, deadline_ns: u64) -> Result<bool, Fault>;
}

/// Opens the kind of queue that suits `gpu`.
pub(crate) fn open(gpu: &Gpu) -> Result<Box<dyn Queue>, Fault> {
    // amdgpu schedules a job on any XCC's ring, so only a KFD queue can read each of them.
    Ok(if gpu.device().topology.arch().has_xccs() {
        Box::new(KfdQueue::new(gpu)?)
    } else {
        Box::new(render::RenderQueue::new(gpu)?)
    })
}

/// A queue's buffers for packets and for results.
pub(crate) struct Memory {
    commands: Mapping,
    commands_address: u64,
    results: Mapping,
    results_address: u64,
    /// The job that is in `commands`.
    loaded: u64,
}

impl Memory {
    /// The GPU's addresses of the results.
    pub(crate) fn results_range(&self) -> Range<u64> {
        self.results_address..self.results_address + RESULT_AREAS_BYTES as u64
    }

    pub(crate) fn results(&self, address: u64, dwords: usize) -> Result<Vec<u32>, Fault> {
        self.results
            .read(address.wrapping_sub(self.results_address) as usize, dwords)
            .doing("reading the results")
    }

    /// Puts a job where the GPU can read it. Returns its address.
    fn load(&mut self, job: &Job) -> Result<u64, Fault> {
        if self.loaded != job.id() {
            self.commands
                .write(0, job.dwords())
                .doing("copying the packets")?;
            self.loaded = job.id();
        }
        Ok(self.commands_address)
    }
}
