//! One simulated GPU or partition: its counter hardware, and what its driver keeps track of.

use std::collections::BTreeMap;
use std::time::Duration;

use gpmu_uapi::now_ns;
use parking_lot::{Mutex, MutexGuard};
use pmu_core::protocol::PciAddress;
use serde::{Deserialize, Serialize};

use crate::banks::{CounterBanks, Origin};
use crate::error::{Violation, WorkloadError};
use crate::fault::Fault;
use crate::memory::AddressSpace;
use crate::model::Model;
use crate::workload::Workload;

/// The time from a job's submission to its first packet.
const SUBMISSION_LATENCY_NS: u64 = 30_000;
/// A job that is to start within this time is executed at once, with the times that it would have.
const LOOKAHEAD_NS: u64 = 1_000_000;
/// How long a process keeps its memory on the GPU after its last wave.
const PROCESS_TEARDOWN_NS: u64 = 30_000_000;
/// How many violations are kept for [`State`].
const MAX_VIOLATIONS: usize = 16;

// A render node's number is scrambled with these, to give an id of 16 bits that is not 0.
const GPU_ID_MULTIPLIER: u32 = 40_503;
const GPU_ID_MODULUS: u32 = 65_521;

/// What a simulated GPU is being used for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The name of the GPU's model.
    pub model: String,
    /// The rate of `grbm_count` in one XCC.
    pub clock_khz: u64,
    /// How many amdgpu contexts are open.
    pub contexts: u32,
    /// How many KFD queues exist.
    pub queues: u32,
    /// Whether a profiling power level is in force.
    pub stable_power: bool,
    /// Whether the counters are running.
    pub counting: bool,
    /// How many jobs have been submitted.
    pub jobs: u64,
    /// The first few things that real hardware might not have survived.
    pub violations: Vec<String>,
}

/// A simulated GPU or partition.
pub(crate) struct Gpu {
    pub(crate) model: Model,
    pub(crate) address: PciAddress,
    pub(crate) partition: u8,
    pub(crate) render_minor: u32,
    pub(crate) gpu_id: u32,
    inner: Mutex<GpuInner>,
}

/// Everything about a GPU that changes.
pub(crate) struct GpuInner {
    pub(crate) banks: CounterBanks,
    pub(crate) open_contexts: u32,
    pub(crate) last_context_id: u32,
    pub(crate) open_queues: u32,
    pub(crate) submitted_jobs: u64,
    violations: Vec<String>,
    /// The context that has set the power level.
    pub(crate) power_owner: Option<u32>,
    /// How many resets there have been. Contexts and queues from before the last one are dead.
    pub(crate) resets: u32,
    /// How many times the GPU has been unplugged. Files from before the last time are dead.
    pub(crate) unplugs: u32,
    /// Until this time the command processor runs an earlier job, or is stalled.
    busy_until_ns: u64,
    unplugged_until_ns: u64,
    pub(crate) power_refused_until_ns: u64,
    pub(crate) overheated_until_ns: u64,
    next_job_hangs: bool,
    /// When each process that has had work on the GPU will have left it, by pid.
    process_exits_ns: BTreeMap<u32, u64>,
}

/// A job has hung, and the GPU has been reset.
pub(crate) struct Hung;

impl Gpu {
    pub(crate) fn new(model: Model, address: PciAddress, partition: u8, render_minor: u32) -> Self {
        let inner = GpuInner {
            banks: CounterBanks::new(model),
            open_contexts: 0,
            last_context_id: 0,
            open_queues: 0,
            submitted_jobs: 0,
            violations: Vec::new(),
            power_owner: None,
            resets: 0,
            unplugs: 0,
            busy_until_ns: 0,
            unplugged_until_ns: 0,
            power_refused_until_ns: 0,
            overheated_until_ns: 0,
            next_job_hangs: false,
            process_exits_ns: BTreeMap::new(),
        };
        Self {
            model,
            address,
            partition,
            render_minor,
            // Like KFD's, the id is a hash that says nothing about the order of the GPUs.
            gpu_id: 1 + (render_minor * GPU_ID_MULTIPLIER) % GPU_ID_MODULUS,
            inner: Mutex::new(inner),
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, GpuInner> {
        self.inner.lock()
    }

    /// Whether the GPU is plugged in.
    pub(crate) fn is_present(&self) -> bool {
        now_ns() >= self.lock().unplugged_until_ns
    }

    pub(crate) fn state(&self) -> State {
        let inner = self.lock();
        State {
            model: self.model.display_name().into(),
            clock_khz: self.model.running_khz(),
            contexts: inner.open_contexts,
            queues: inner.open_queues,
            stable_power: inner.banks.stable_power,
            counting: inner.banks.is_counting(),
            jobs: inner.submitted_jobs,
            violations: inner.violations.clone(),
        }
    }
}

impl GpuInner {
    /// Starts a workload of the process `pid`, and returns when the workload will end.
    pub(crate) fn launch(&mut self, pid: u32, workload: &Workload) -> Result<u64, WorkloadError> {
        let end_ns = self
            .banks
            .launch(workload, now_ns(), Origin::OtherProcess)?;
        self.forget_exited_processes();
        let exit_ns = self.process_exits_ns.entry(pid).or_default();
        *exit_ns = (*exit_ns).max(end_ns + PROCESS_TEARDOWN_NS);
        Ok(end_ns)
    }

    /// Returns the pids of the processes that hold memory on the GPU.
    pub(crate) fn processes(&mut self) -> Vec<u32> {
        self.forget_exited_processes();
        self.process_exits_ns.keys().copied().collect()
    }

    fn forget_exited_processes(&mut self) {
        let now = now_ns();
        self.process_exits_ns.retain(|_, exit_ns| *exit_ns > now);
    }

    fn reset(&mut self) {
        self.resets += 1;
        self.banks.power_cycle();
    }

    /// Makes something go wrong. A fault that lasts for a while lasts for `duration_ns`.
    pub(crate) fn inject(&mut self, fault: Fault, duration_ns: u64) {
        let until_ns = now_ns().saturating_add(duration_ns);
        match fault {
            Fault::Stall => self.busy_until_ns = until_ns,
            Fault::Hang => self.next_job_hangs = true,
            Fault::Reset => self.reset(),
            Fault::Suspend => self.banks.power_cycle(),
            Fault::Unplug => {
                self.reset();
                self.unplugs += 1;
                self.unplugged_until_ns = until_ns;
            }
            Fault::Reprogram => self.banks.reprogram(now_ns()),
            Fault::RefusePower => {
                self.power_refused_until_ns = until_ns;
                self.power_owner = None;
                self.banks.stable_power = false;
            }
            Fault::Overheat => self.overheated_until_ns = until_ns,
            Fault::Saturate => self.banks.saturates = true,
            Fault::HideWaves => self.banks.hides_waves = true,
        }
    }

    /// Returns when the command processor starts a job that was submitted at `submitted_ns`.
    pub(crate) fn job_start_ns(&self, submitted_ns: u64) -> u64 {
        (submitted_ns + SUBMISSION_LATENCY_NS).max(self.busy_until_ns)
    }

    /// Records something that would hang a real GPU, and resets this one.
    pub(crate) fn hang(&mut self, violation: &Violation) {
        if self.violations.len() < MAX_VIOLATIONS {
            self.violations.push(violation.to_string());
        }
        self.reset();
    }

    /// Runs the `dwords` dwords of packets at `address`, and returns when they finish.
    pub(crate) fn run_job(
        &mut self,
        space: &AddressSpace,
        address: u64,
        dwords: usize,
        start_ns: u64,
    ) -> Result<u64, Hung> {
        if self.next_job_hangs {
            self.next_job_hangs = false;
            self.reset();
            return Err(Hung);
        }
        match self.execute(space, address, dwords, start_ns) {
            Ok(end_ns) => {
                self.busy_until_ns = end_ns;
                Ok(end_ns)
            }
            Err(violation) => {
                self.hang(&violation);
                Err(Hung)
            }
        }
    }

    fn execute(
        &mut self,
        space: &AddressSpace,
        address: u64,
        dwords: usize,
        start_ns: u64,
    ) -> Result<u64, Violation> {
        let packets = space.fetch(address, dwords)?;
        let replay = self.banks.execute(&packets, start_ns);
        if let Some(violation) = replay.violations.into_iter().next() {
            return Err(violation);
        }
        for (destination, dword) in replay.writes {
            space.write(destination, &[dword])?;
        }
        Ok(replay.end_ns)
    }
}

/// Whether it is time to execute a job that starts at `start_ns`.
pub(crate) fn is_due(start_ns: u64) -> bool {
    start_ns <= now_ns() + LOOKAHEAD_NS
}

/// The violation of a client that does not wait for one job before it submits the next.
pub(crate) fn overlapping_jobs() -> Violation {
    Violation::Malformed("a job was submitted while another was in flight".into())
}

pub(crate) fn sleep_until(time_ns: u64) {
    if let Some(remaining_ns) = time_ns.checked_sub(now_ns()) {
        std::thread::sleep(Duration::from_nanos(remaining_ns));
    }
}
