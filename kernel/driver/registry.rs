// SPDX-License-Identifier: MIT

//! The GPUs, their PMUs, and the one agent that serves them.

use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use kernel::prelude::*;
use kernel::sync::{Arc, Mutex, new_mutex};

use super::{Settings, attributes, gpu::Gpu};
use crate::perf::{Hotplug, Options, Registration};
use crate::pmu_core::pmu_state::POLLS_PER_MUX_INTERVAL;
use crate::pmu_core::protocol::{Device, MAX_GPUS, PmuName};
use crate::sys::signal::{Signal, Until};
use crate::sys::{now_ns, proc::FileId};

const NO_AGENT: usize = 0;

#[pin_data]
pub(super) struct Registry {
    pub(super) settings: Settings,
    options: Options,
    /// PMUs outlive agents, because unregistering one would revoke its events for good.
    /// Registering can wait behind an event that is waiting for the agent, so the agent's polls
    /// must not need this lock. It is taken before `gpus`.
    #[pin]
    pmus: Mutex<KVec<Registration<Gpu>>>,
    /// In the order of `pmus`.
    #[pin]
    gpus: Mutex<KVec<Arc<Gpu>>>,
    /// The file of the agent that has said hello.
    agent: AtomicUsize,
    /// An agent has reported all its GPUs.
    ready: AtomicBool,
    #[pin]
    readiness: Signal,
    dismissed: AtomicBool,
}

impl Registry {
    pub(super) fn new(module: &'static ThisModule, settings: Settings) -> Result<Arc<Self>> {
        let options = Options {
            module,
            hotplug: Hotplug::new(c"perf/amdgpu_pmu:online")?,
            cpu: settings.cpu,
            turn_ms: settings.poll_ms * POLLS_PER_MUX_INTERVAL as u32,
            sample_ns: settings.poll_ns(),
        };
        let registry = pin_init!(Self {
            settings,
            options,
            pmus <- new_mutex!(KVec::new()),
            gpus <- new_mutex!(KVec::new()),
            agent: AtomicUsize::new(NO_AGENT),
            ready: AtomicBool::new(false),
            readiness <- Signal::new(),
            dismissed: AtomicBool::new(false),
        });
        Arc::pin_init(registry, GFP_KERNEL)
    }

    pub(super) fn gpu(&self, index: u64) -> Result<Arc<Gpu>> {
        self.gpus
            .lock()
            .get(usize::try_from(index)?)
            .cloned()
            .ok_or(ENOENT)
    }

    /// Makes `file` the agent, unless there is one.
    pub(super) fn connect(&self, file: FileId) -> Result {
        self.agent
            .compare_exchange(NO_AGENT, file.0, SeqCst, SeqCst)
            .map(|_| ())
            .map_err(|_| EBUSY)
    }

    pub(super) fn is_agent(&self, file: FileId) -> bool {
        self.agent.load(SeqCst) == file.0
    }

    pub(super) fn disconnect(&self, file: FileId) {
        if !self.is_agent(file) {
            return;
        }
        let gpus = self.gpus.lock();
        gpus.iter().for_each(|gpu| gpu.detach());
        if !gpus.is_empty() && !self.dismissed.load(SeqCst) {
            log!(
                pr_warn,
                "the agent has gone; perf counts nothing until it is back"
            );
        }
        self.agent.store(NO_AGENT, SeqCst);
    }

    /// Gives a GPU its PMU, or the one that it had. Returns its index.
    pub(super) fn attach(&self, device: Device) -> Result<usize> {
        let mut pmus = self.pmus.lock();
        let known = self
            .gpus
            .lock()
            .iter()
            .position(|gpu| gpu.status().device.is_same_gpu(&device));
        let name = PmuName(known.unwrap_or(pmus.len()));
        if known.is_some() {
            self.gpu(name.0 as u64)?.attach(device)?;
        } else if pmus.len() == MAX_GPUS {
            return Err(ENOSPC);
        } else {
            // Allocate first: a registration must not be dropped on behalf of the agent.
            pmus.reserve(1, GFP_KERNEL)?;
            self.gpus.lock().reserve(1, GFP_KERNEL)?;
            let gpu = Gpu::new(name, device, &self.settings)?;
            let pmu = Registration::new(
                name,
                gpu.clone(),
                attributes::groups(&device)?,
                self.options.clone(),
            )?;
            pmus.push(pmu, GFP_KERNEL)?;
            let mut gpus = self.gpus.lock();
            if self.dismissed.load(SeqCst) {
                gpu.dismiss_agent();
            }
            gpus.push(gpu, GFP_KERNEL)?;
        }
        let (topology, kind) = (
            device.topology,
            if device.simulated { "simulated " } else { "" },
        );
        pr_info!(
            "{}\n",
            format_args!(
                "Dimension limits: {} (dimension limits of perf PMU {name}, {kind}{} at {})",
                topology.limits(),
                topology.chip(),
                device.address
            )
        );
        Ok(name.0)
    }

    pub(super) fn set_ready(&self) {
        if self.gpus.lock().is_empty() {
            log!(
                pr_warn,
                "perf can count nothing: the agent found no GPU that it can use; run 'gpmu doctor'"
            );
        }
        self.ready.store(true, SeqCst);
        self.readiness.raise();
    }

    /// Returns whether an agent reported its GPUs in time.
    pub(super) fn wait_for_agent(&self, timeout_ns: u64) -> Result<bool> {
        let ready = || self.ready.load(SeqCst).then_some(());
        Ok(self
            .readiness
            .wait(Until::FatalSignal, now_ns() + timeout_ns, ready)?
            .is_some())
    }

    /// Ends the agent's waits, now and from now on.
    pub(super) fn dismiss_agent(&self) {
        self.dismissed.store(true, SeqCst);
        self.gpus.lock().iter().for_each(|gpu| gpu.dismiss_agent());
    }
}
