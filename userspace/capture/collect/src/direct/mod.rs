//! Counting without the kernel module.
//!
//! Each GPU gets the module's `PmuState` and a thread with the agent's worker, both in this
//! process. A small scheduler stands in for perf's core.

mod local_pmu;
mod scheduler;

use std::sync::Arc;
use std::thread::JoinHandle;

use gpmu_agent::config::{Config, Settings};
use gpmu_agent::{Gpu, Worker};
use gpmu_uapi::System;
use pmu_core::cause::Cause;
use pmu_core::format::Encoding;
use pmu_core::protocol::{FullStatus, PmuName, Status};

use self::local_pmu::{LocalLink, LocalPmu, Log};
use self::scheduler::PollPeriods;
use crate::error::Error;
use crate::source::{Group, Pmu, Source};

/// These are the module's defaults.
const POLL_PERIODS: PollPeriods = PollPeriods {
    shortest_ns: 10_000_000,
    longest_ns: 100_000_000,
};

/// GPUs that this process drives itself. Dropping it waits until they have been left as they were
/// found.
pub struct Direct {
    // Each list has an entry for each GPU, at the number of its PMU.
    pmus: Vec<Pmu>,
    local_pmus: Vec<Arc<LocalPmu>>,
    workers: Vec<JoinHandle<()>>,
}

impl Direct {
    /// Does what [`with_settings`](Self::with_settings) does, with the other settings at their
    /// defaults.
    pub fn new(
        system: &Arc<dyn System>,
        config: &Config,
        log: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        Self::with_settings(system, &config.clone().into(), log)
    }

    /// Finds the GPUs of `system`. `log` is told of those that cannot be used, and of what happens
    /// later.
    pub fn with_settings(
        system: &Arc<dyn System>,
        settings: &Settings,
        log: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let log: Log = Arc::new(log);
        let mut direct = Self {
            pmus: Vec::new(),
            local_pmus: Vec::new(),
            workers: Vec::new(),
        };
        for (node, gpu) in Gpu::all(system) {
            match gpu {
                Ok(gpu) => {
                    if let Err(error) = direct.start_worker(gpu, settings, log.clone()) {
                        log(&format!("{node} is left out: {error}"));
                    }
                }
                Err(fault) => log(&format!("{node} is left out: {}", fault.detail)),
            }
        }
        direct
    }

    fn start_worker(&mut self, gpu: Gpu, settings: &Settings, log: Log) -> std::io::Result<()> {
        let number = self.pmus.len();
        let pmu = Pmu {
            name: PmuName(number),
            device: *gpu.device(),
        };
        let local_pmu = Arc::new(LocalPmu::new(pmu, POLL_PERIODS, log));
        let link = LocalLink {
            pmu: local_pmu.clone(),
        };
        let worker = Worker::with_settings(gpu, link, settings.clone(), POLL_PERIODS.shortest_ns);
        let thread = std::thread::Builder::new()
            .name(format!("gpu{number}"))
            .spawn(|| worker.run())?;
        self.pmus.push(pmu);
        self.local_pmus.push(local_pmu);
        self.workers.push(thread);
        Ok(())
    }

    fn local_pmu(&self, pmu: PmuName) -> Result<&Arc<LocalPmu>, Error> {
        self.local_pmus
            .get(pmu.0)
            .ok_or_else(|| Error::NoGpu(format!("there is no {pmu}")))
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        for pmu in &self.local_pmus {
            pmu.shut_down();
        }
        for worker in self.workers.drain(..) {
            // A worker that panicked has printed its message already.
            let _ = worker.join();
        }
    }
}

impl Source for Direct {
    fn pmus(&self) -> &[Pmu] {
        &self.pmus
    }

    fn status(&self, pmu: PmuName) -> Result<Status, Error> {
        Ok(self.full_status(pmu)?.status)
    }

    fn full_status(&self, pmu: PmuName) -> Result<FullStatus, Error> {
        Ok(self.local_pmu(pmu)?.status())
    }

    fn open(
        &self,
        pmu: PmuName,
        events: &[Encoding],
        pinned: bool,
    ) -> Result<Box<dyn Group>, Error> {
        Ok(Box::new(self.local_pmu(pmu)?.open(events, pinned)?))
    }

    fn flush(&self, pmu: PmuName) -> Result<Option<Cause>, Error> {
        Ok(self.local_pmu(pmu)?.flush().err())
    }
}
