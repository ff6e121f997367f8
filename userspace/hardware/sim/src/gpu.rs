//! One simulated GPU or partition: its counter hardware, and what its driver keeps track of.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use gpmu_uapi::now_ns;
use parking_lot::{Mutex, MutexGuard};
use pmu_core::protocol::PciAddress;
use serde::{Deserialize, Serialize};

use crate::banks::{CounterBanks, Origin};
use crate::error::{Violation, WorkloadError};
use crate::fault::Fault;
use crate::kernel::{Kernel, Shape};
use crate::memory::AddressSpace;
use crate::model::Model;
use crate::package::Package;
use crate::power::PowerLevel;
use crate::quirk::Quirk;
use crate::resets::ResetLog;
use crate::workload::Workload;

/// The time from a job's submission to its first packet.
const SUBMISSION_LATENCY_NS: u64 = 30_000;
/// A job that is to start within this time is executed at once, with the times that it would have.
const LOOKAHEAD_NS: u64 = 1_000_000;
/// The time between two kernels of one queue.
pub(crate) const KERNEL_GAP_NS: u64 = 1000;
/// How long a process keeps its memory on the GPU after its last wave.
const PROCESS_TEARDOWN_NS: u64 = 30_000_000;
/// How many violations are kept for [`State`].
const MAX_VIOLATIONS: usize = 16;

pub(crate) const PCI_BUS_SHIFT: u32 = 8;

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

/// What counting has cost the other work on a simulated GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Disturbance {
    /// How many times a packet or its fence has invalidated caches.
    pub cache_invalidations: u64,
    /// How many times KFD has taken every queue off the GPU, to add or remove one.
    pub preemptions: u64,
    /// Whether processes with different XNACK modes have queues, so that they must take turns.
    pub is_time_sliced: bool,
}

/// A simulated GPU or partition.
pub(crate) struct Gpu {
    pub(crate) model: Model,
    pub(crate) address: PciAddress,
    pub(crate) partition: u8,
    pub(crate) render_minor: u32,
    pub(crate) gpu_id: u32,
    pub(crate) package: Arc<Package>,
    inner: Mutex<GpuInner>,
}

/// Everything about a GPU that changes.
pub(crate) struct GpuInner {
    pub(crate) banks: CounterBanks,
    pub(crate) open_contexts: u32,
    pub(crate) last_context_id: u32,
    /// The XNACK mode of the process of each KFD queue.
    queue_xnack_modes: Vec<bool>,
    preemptions: u64,
    pub(crate) submitted_jobs: u64,
    violations: Vec<String>,
    pub(crate) power: PowerLevel,
    quirks: Vec<Quirk>,
    gpu_id: u32,
    package: Arc<Package>,
    machine_resets: Arc<ResetLog>,
    /// The files in which other processes have their doorbells for this GPU.
    pub(crate) doorbell_files: Vec<Weak<File>>,
    /// How many resets there have been. Contexts from before the last one are dead.
    pub(crate) resets: u32,
    /// How many times the GPU has been unplugged. Files from before the last time are dead.
    pub(crate) unplugs: u32,
    /// Until this time the command processor runs an earlier job, or is stalled.
    busy_until_ns: u64,
    unplugged_until_ns: u64,
    next_job_hangs: bool,
    /// When the last work that any process has launched ends.
    pub(crate) work_ends_ns: u64,
    /// When each process that has had work on the GPU will have left it, by pid.
    process_exits_ns: BTreeMap<u32, u64>,
}

/// A job has hung, and the GPU has been reset.
pub(crate) struct Hung;

impl Gpu {
    pub(crate) fn new(
        model: Model,
        address: PciAddress,
        partition: u8,
        render_minor: u32,
        package: Arc<Package>,
        machine_resets: Arc<ResetLog>,
    ) -> Self {
        // Like KFD's, the id is a hash that says nothing about the order of the GPUs.
        let gpu_id = 1 + (render_minor * GPU_ID_MULTIPLIER) % GPU_ID_MODULUS;
        let inner = GpuInner {
            banks: CounterBanks::new(model),
            open_contexts: 0,
            last_context_id: 0,
            queue_xnack_modes: Vec::new(),
            preemptions: 0,
            submitted_jobs: 0,
            violations: Vec::new(),
            power: PowerLevel::default(),
            quirks: Vec::new(),
            gpu_id,
            package: Arc::clone(&package),
            machine_resets,
            doorbell_files: Vec::new(),
            resets: 0,
            unplugs: 0,
            busy_until_ns: 0,
            unplugged_until_ns: 0,
            next_job_hangs: false,
            work_ends_ns: 0,
            process_exits_ns: BTreeMap::new(),
        };
        Self {
            model,
            address,
            partition,
            render_minor,
            gpu_id,
            package,
            inner: Mutex::new(inner),
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, GpuInner> {
        self.inner.lock()
    }

    /// Returns the number of the GPU's PCI bus. The first GPU has bus 1.
    pub(crate) fn bus(&self) -> u16 {
        self.address.location >> PCI_BUS_SHIFT
    }

    /// Returns the chip's serial number. It differs between the models and between the buses.
    pub(crate) fn unique_id(&self) -> u64 {
        const PREFIX: u64 = 0x5100_0000_0000_0000;
        PREFIX | (u64::from(self.model.device_id) << u16::BITS) | u64::from(self.bus())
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
            queues: inner.queue_xnack_modes.len() as u32,
            stable_power: inner.banks.stable_power,
            counting: inner.banks.is_counting(),
            jobs: inner.submitted_jobs,
            violations: inner.violations.clone(),
        }
    }

    pub(crate) fn disturbance(&self) -> Disturbance {
        let inner = self.lock();
        let modes = &inner.queue_xnack_modes;
        let has_xnack = inner.has_quirk(Quirk::XnackJob) || modes.contains(&true);
        Disturbance {
            cache_invalidations: inner.banks.cache_invalidations,
            preemptions: inner.preemptions,
            is_time_sliced: has_xnack && modes.contains(&false),
        }
    }
}

impl GpuInner {
    /// Starts a workload of the process `pid`, and returns when the workload will end.
    pub(crate) fn launch(&mut self, pid: u32, workload: &Workload) -> Result<u64, WorkloadError> {
        let end_ns = self
            .banks
            .launch(workload, now_ns(), Origin::OtherProcess)?;
        self.note_work(pid, end_ns);
        Ok(end_ns)
    }

    /// Starts kernels of the process `pid`, each just after the one before. Returns when each runs.
    pub(crate) fn launch_in_turn(
        &mut self,
        pid: u32,
        kernels: &[Kernel],
    ) -> Result<Vec<Range<u64>>, WorkloadError> {
        let mut earliest_ns = now_ns();
        self.banks.forget_workloads_before(earliest_ns);
        let mut times = Vec::with_capacity(kernels.len());
        for kernel in kernels {
            let workload = &kernel.workload;
            let shape = Shape::of_kernel(kernel, self.banks.model());
            let origin = Origin::OtherProcess;
            let end_ns = self
                .banks
                .launch_shaped(workload, shape, earliest_ns, origin)?;
            self.note_work(pid, end_ns);
            times.push(end_ns - workload.duration_ns..end_ns);
            earliest_ns = end_ns + KERNEL_GAP_NS;
        }
        Ok(times)
    }

    /// Notes that the process `pid` has work on the GPU until `end_ns`.
    pub(crate) fn note_work(&mut self, pid: u32, end_ns: u64) {
        self.forget_exited_processes();
        let exit_ns = self.process_exits_ns.entry(pid).or_default();
        *exit_ns = (*exit_ns).max(end_ns + PROCESS_TEARDOWN_NS);
        self.work_ends_ns = self.work_ends_ns.max(end_ns);
    }

    /// Notes a new KFD queue of a process with this XNACK mode.
    pub(crate) fn add_queue(&mut self, has_xnack: bool) {
        self.queue_xnack_modes.push(has_xnack);
        self.preemptions += 1;
    }

    pub(crate) fn remove_queue(&mut self, has_xnack: bool) {
        let modes = &mut self.queue_xnack_modes;
        if let Some(position) = modes.iter().position(|&mode| mode == has_xnack) {
            modes.swap_remove(position);
        }
        self.preemptions += 1;
    }

    /// Changes the power level, and with it whether the counters' clock is gated.
    pub(crate) fn change_power<R>(&mut self, change: impl FnOnce(&mut PowerLevel) -> R) -> R {
        let result = change(&mut self.power);
        self.banks
            .set_stable_power(self.power.is_stable(), now_ns());
        result
    }

    pub(crate) fn has_quirk(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// Gives the GPU a quirk that concerns no other GPU.
    pub(crate) fn apply(&mut self, quirk: Quirk) {
        match quirk {
            Quirk::FusedL2 => self.banks.fuse_l2(),
            Quirk::ManualPower => self.change_power(PowerLevel::set_manual),
            Quirk::Silent(block) => self.banks.silence(block),
            Quirk::CorrectableError => self.package.lock().correctable_errors += 1,
            Quirk::UncorrectableError => self.package.lock().uncorrectable_errors += 1,
            Quirk::XgmiDown => self.package.lock().has_link_down = true,
            _ if self.has_quirk(quirk) => {}
            _ => self.quirks.push(quirk),
        }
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

    /// Resets the GPU. As in Linux 7.3, KFD evicts all its processes on every GPU of the machine,
    /// and takes away their doorbells for this one, so that ringing one raises `SIGBUS`.
    fn reset(&mut self) {
        self.resets += 1;
        self.machine_resets.record(self.gpu_id);
        for file in self.doorbell_files.drain(..) {
            if let Some(file) = file.upgrade() {
                // If the file cannot be cut, the doorbell stays, as it does in older kernels.
                let _ = file.set_len(0);
            }
        }
        self.banks.power_cycle();
    }

    /// Resets the GPU after a job has hung. The driver announces that, and the firmware runs on.
    fn recover_from_hang(&mut self) {
        self.reset();
        self.package.lock().resets += 1;
    }

    /// Takes the GPU away for good, without a reset.
    pub(crate) fn remove(&mut self) {
        self.unplugs += 1;
        self.unplugged_until_ns = u64::MAX;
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
            Fault::RefusePower => self.change_power(|power| power.take_over(until_ns)),
            Fault::Overheat => self.package.lock().overheat_until(until_ns),
            Fault::Saturate => self.banks.saturates = true,
            Fault::HideWaves => {
                self.banks.catch_up(now_ns());
                self.banks.hides_waves = true;
            }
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
        self.recover_from_hang();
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
            self.recover_from_hang();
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

/// Returns all partitions of the PCI device that `gpu` is one of, in order of number.
pub(crate) fn partitions_of<'a>(gpus: &'a [Arc<Gpu>], gpu: &Gpu) -> Vec<&'a Gpu> {
    let all = gpus.iter().map(Arc::as_ref);
    all.filter(|other| other.address == gpu.address).collect()
}

/// Returns the mean of the seconds for which each of some partitions has had work.
pub(crate) fn mean_busy_s(partitions: &[&Gpu]) -> f64 {
    let now = now_ns();
    let mut sum_ns = 0;
    for partition in partitions {
        sum_ns += partition.lock().banks.busy.total_ns(now);
    }
    sum_ns as f64 / 1e9 / partitions.len() as f64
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
