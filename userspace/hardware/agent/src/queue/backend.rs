//! What both kinds of queue have in common: their interface, and their memory for jobs.

use std::ops::Range;

use gpmu_uapi::Mapping;

use crate::fault::{Fault, WhileDoing};
use crate::pm4::{Job, JobId, RESULTS_BYTES};

/// Room for the longest job: two polls of every slot of eight XCCs, and a start.
pub(super) const COMMANDS_BYTES: usize = 1 << 20;
/// A change of plan samples the old counters and the new ones in one job, into separate areas.
pub(super) const RESULT_AREAS_BYTES: usize = 2 * RESULTS_BYTES;

/// Runs one job at a time. Dropping a queue gives back everything that it holds on the GPU.
pub(crate) trait Queue: Send {
    /// Returns the GPU's addresses of the two result areas.
    fn results_range(&self) -> Range<u64>;

    /// Returns dwords that the last job has written.
    fn read_results(&self, gpu_address: u64, dwords: usize) -> Result<Vec<u32>, Fault>;

    /// Starts a job. The previous job must have finished.
    fn submit(&mut self, job: &Job) -> Result<(), Fault>;

    /// Waits for the job until the monotonic clock reaches `deadline_ns`. Returns whether the job
    /// has finished.
    fn wait(&mut self, deadline_ns: u64) -> Result<bool, Fault>;

    /// Whether the queue has stopped because some other GPU was reset.
    fn is_bystander(&self) -> bool {
        false
    }
}

/// A queue that can also launch the [test kernel](super::test_kernel), as only one of KFD can.
pub(crate) trait KernelQueue: Queue {
    /// Runs the kernel to its end, and returns how many ticks of the GPU's clock it took.
    fn run_kernel(&mut self, waves: u32) -> Result<u64, Fault>;
}

/// A buffer that both the CPU and the GPU can reach.
pub(super) struct SharedBuffer {
    pub(super) mapping: Mapping,
    pub(super) gpu_address: u64,
}

/// A queue's buffers for packets and for results.
pub(super) struct JobMemory {
    commands: SharedBuffer,
    results: SharedBuffer,
    /// The job that is in `commands`. A poll is submitted many times, but copied only once.
    loaded_job: Option<JobId>,
}

impl JobMemory {
    pub(super) fn new(commands: SharedBuffer, results: SharedBuffer) -> Self {
        Self {
            commands,
            results,
            loaded_job: None,
        }
    }

    pub(super) fn results_range(&self) -> Range<u64> {
        let start = self.results.gpu_address;
        start..start + RESULT_AREAS_BYTES as u64
    }

    pub(super) fn read_results(&self, gpu_address: u64, dwords: usize) -> Result<Vec<u32>, Fault> {
        let offset = gpu_address.wrapping_sub(self.results.gpu_address) as usize;
        self.results
            .mapping
            .read(offset, dwords)
            .while_doing("reading the results")
    }

    /// Puts a job where the GPU can read it, and returns its address there.
    pub(super) fn load_job(&mut self, job: &Job) -> Result<u64, Fault> {
        if self.loaded_job != Some(job.id()) {
            self.commands
                .mapping
                .write(0, job.dwords())
                .while_doing("copying the packets")?;
            self.loaded_job = Some(job.id());
        }
        Ok(self.commands.gpu_address)
    }

    /// Puts a kernel in the place of the job, and returns its address on the GPU.
    pub(super) fn load_kernel(&mut self, kernel: &[u32]) -> Result<u64, Fault> {
        self.loaded_job = None;
        self.commands
            .mapping
            .write(0, kernel)
            .while_doing("copying the kernel")?;
        Ok(self.commands.gpu_address)
    }
}
