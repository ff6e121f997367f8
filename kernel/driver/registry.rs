// SPDX-License-Identifier: MIT

//! The GPUs, their PMUs, and the one agent that serves them.
//!
//! Everything here runs in process context, and may sleep.

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use kernel::prelude::*;
use kernel::sync::{Arc, Mutex, new_mutex};

use super::attributes;
use super::gpu::Gpu;
use super::settings::Settings;
use crate::perf::{HotplugState, Options, Registration};
use crate::pmu_core::pmu_state::POLLS_PER_MUX_INTERVAL;
use crate::pmu_core::protocol::{Device, MAX_GPUS, PmuName};
use crate::sys::wait_queue::{WaitMode, WaitQueue};
use crate::sys::{now_ns, proc::FileId};

/// The value of `agent_file` while no agent is connected. No [`FileId`] is 0.
const NO_AGENT: usize = 0;

/// The state that the whole module shares.
#[pin_data]
pub(super) struct Registry {
    pub(super) settings: Settings,
    pmu_options: Options,
    /// The PMUs, which outlive agents, because their events should go on under the next agent.
    ///
    /// This lock is held while a PMU is registered. That can wait behind an event that is waiting
    /// for the agent, so the agent's polls must not need this lock. It is taken before `gpus`.
    #[pin]
    pmus: Mutex<KVec<Registration<Gpu>>>,
    /// The GPUs, in the order of `pmus`. This lock is never held across a wait for perf or for the
    /// agent.
    #[pin]
    gpus: Mutex<KVec<Arc<Gpu>>>,
    /// The [`FileId`] of the agent that has said hello, or [`NO_AGENT`].
    agent_file: AtomicUsize,
    /// Whether an agent has reported all its GPUs.
    ready: AtomicBool,
    /// Loading sleeps here until `ready` is set.
    #[pin]
    ready_wq: WaitQueue,
    /// Whether the module is being unloaded.
    shutting_down: AtomicBool,
}

impl Registry {
    pub(super) fn new(module: &'static ThisModule, settings: Settings) -> Result<Arc<Self>> {
        let pmu_options = Options {
            module,
            hotplug: HotplugState::new(c"perf/amdgpu_pmu:online")?,
            preferred_cpu: settings.preferred_cpu,
            mux_interval_ms: settings.poll_ms * POLLS_PER_MUX_INTERVAL as u32,
            // Counts change only once a poll, so looking more often would find nothing.
            min_sample_interval_ns: settings.poll_ns(),
        };
        let registry = pin_init!(Self {
            settings,
            pmu_options,
            pmus <- new_mutex!(KVec::new()),
            gpus <- new_mutex!(KVec::new()),
            agent_file: AtomicUsize::new(NO_AGENT),
            ready: AtomicBool::new(false),
            ready_wq <- WaitQueue::new(),
            shutting_down: AtomicBool::new(false),
        });
        Arc::pin_init(registry, GFP_KERNEL)
    }

    /// Returns the GPU whose index a message gives.
    pub(super) fn gpu(&self, index: u64) -> Result<Arc<Gpu>> {
        let index = usize::try_from(index)?;
        let gpus = self.gpus.lock();
        gpus.get(index).cloned().ok_or(ENOENT)
    }

    /// Makes `file` the agent, unless there is an agent already.
    pub(super) fn connect(&self, file: FileId) -> Result {
        let previous = self
            .agent_file
            .compare_exchange(NO_AGENT, file.0, SeqCst, SeqCst);
        match previous {
            Ok(_) => Ok(()),
            Err(_) => Err(EBUSY),
        }
    }

    pub(super) fn is_agent(&self, file: FileId) -> bool {
        self.agent_file.load(SeqCst) == file.0
    }

    /// Handles the closing of `file`. If it was the agent's, every GPU stops counting.
    pub(super) fn disconnect(&self, file: FileId) {
        if !self.is_agent(file) {
            return;
        }
        let gpus = self.gpus.lock();
        for gpu in gpus.iter() {
            gpu.detach();
        }
        if !gpus.is_empty() && !self.shutting_down.load(SeqCst) {
            log!(
                pr_warn,
                "the agent has gone; perf counts nothing until it is back"
            );
        }
        // This comes last, so that a new agent cannot attach a GPU that is then detached.
        self.agent_file.store(NO_AGENT, SeqCst);
    }

    /// Gives a GPU a new PMU, or the one that it had under an earlier agent. Returns its index.
    pub(super) fn attach(&self, device: Device) -> Result<usize> {
        let mut pmus = self.pmus.lock();
        let index = match self.index_of(&device) {
            Some(index) => {
                self.gpu(index as u64)?.attach(device)?;
                index
            }
            None => self.register(&mut pmus, device)?,
        };
        log_dimension_limits(PmuName(index), &device);
        Ok(index)
    }

    fn index_of(&self, device: &Device) -> Option<usize> {
        let gpus = self.gpus.lock();
        gpus.iter().position(|gpu| gpu.device().is_same_gpu(device))
    }

    /// Registers a PMU for a GPU that has none, and returns its index. `pmus` is the content of
    /// `self.pmus`, which the caller has locked.
    fn register(&self, pmus: &mut KVec<Registration<Gpu>>, device: Device) -> Result<usize> {
        let index = pmus.len();
        if index == MAX_GPUS {
            return Err(ENOSPC);
        }
        // perf can open events as soon as the registration exists, so it must not be dropped here.
        // Both lists get their room first, so that nothing can fail after that.
        pmus.reserve(1, GFP_KERNEL)?;
        self.gpus.lock().reserve(1, GFP_KERNEL)?;

        let name = PmuName(index);
        let gpu = Gpu::new(name, device, &self.settings)?;
        let groups = attributes::groups(&device)?;
        let pmu = Registration::new(name, gpu.clone(), groups, self.pmu_options.clone())?;
        pmus.push(pmu, GFP_KERNEL)?;

        // `shutdown` sets its flag before it locks `gpus`. So either the flag is seen here, or
        // `shutdown` finds the GPU in the list.
        let mut gpus = self.gpus.lock();
        if self.shutting_down.load(SeqCst) {
            gpu.shutdown();
        }
        gpus.push(gpu, GFP_KERNEL)?;
        Ok(index)
    }

    /// Records that the agent has attached all its GPUs, which lets loading finish.
    pub(super) fn set_ready(&self) {
        let has_no_gpus = self.gpus.lock().is_empty();
        if has_no_gpus {
            log!(
                pr_warn,
                "perf can count nothing: the agent found no GPU that it can use; run 'gpmu doctor'"
            );
        }
        self.ready.store(true, SeqCst);
        self.ready_wq.wake_all();
    }

    /// Waits until an agent has reported its GPUs, and returns whether one did so in time. A fatal
    /// signal ends the wait early.
    pub(super) fn wait_until_ready(&self, timeout_ns: u64) -> bool {
        let deadline_ns = now_ns() + timeout_ns;
        let condition = || self.ready.load(SeqCst).then_some(());
        let ready = self
            .ready_wq
            .wait(WaitMode::Killable, deadline_ns, condition);
        matches!(ready, Ok(Some(())))
    }

    /// Ends the agent's waits, and makes its later ones fail at once, so that the module can be
    /// unloaded.
    pub(super) fn shutdown(&self) {
        self.shutting_down.store(true, SeqCst);
        let gpus = self.gpus.lock();
        for gpu in gpus.iter() {
            gpu.shutdown();
        }
    }
}

/// Logs the largest coordinates of a GPU. Users look this line up, so it is not rate-limited.
fn log_dimension_limits(name: PmuName, device: &Device) {
    let limits = device.topology.limits();
    let simulated = if device.simulated { "simulated " } else { "" };
    let chip = device.topology.chip();
    let address = device.address;
    pr_info!(
        "{}\n",
        format_args!(
            "Dimension limits: {limits} \
             (dimension limits of perf PMU {name}, {simulated}{chip} at {address})"
        )
    );
}
