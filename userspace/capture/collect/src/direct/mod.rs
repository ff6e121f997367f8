//! Counting without the module: its ledger and the agent's worker, in this process.

mod scheduler;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use gpmu_agent::config::Config;
use gpmu_agent::{Dismissed, Gpu, Link, Worker};
use gpmu_uapi::{System, now_ns};
use pmu_core::cause::Cause;
use pmu_core::format::Encoding;
use pmu_core::ledger::{PATIENCE_NS, Ticket};
use pmu_core::protocol::{PmuName, Seen, Status, Update, Work};

use self::scheduler::Scheduler;
use crate::{Error, Group, Pmu, Source, Times};

const POLL_NS: u64 = 10_000_000;

/// Takes the lines that the module would put in the kernel's log.
type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// What the worker of one GPU and its users share.
struct Shared {
    name: PmuName,
    scheduler: Mutex<Scheduler>,
    /// Raised when the worker has something new to do, and when it has answered.
    work: Condvar,
    news: Condvar,
    log: Log,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Scheduler> {
        self.scheduler
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes something, and has the worker look.
    fn change<R>(&self, change: impl FnOnce(&mut Scheduler) -> R) -> R {
        let result = change(&mut self.lock());
        self.work.notify_one();
        result
    }

    fn wait_for(&self, ticket: Ticket) -> Result<(), Cause> {
        let waiting = |scheduler: &mut Scheduler| scheduler.ledger.outcome(ticket).is_none();
        let waited =
            self.news
                .wait_timeout_while(self.lock(), Duration::from_nanos(PATIENCE_NS), waiting);
        waited
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .ledger
            .outcome(ticket)
            .unwrap_or(Err(Cause::Stalled))
    }
}

struct LocalLink(Arc<Shared>);

impl Link for LocalLink {
    fn wait(&self, seen: Seen, deadline_ns: u64) -> Result<Work, Dismissed> {
        let quiet =
            |scheduler: &mut Scheduler| !scheduler.dismissed && scheduler.ledger.asked() == seen;
        let left = Duration::from_nanos(deadline_ns.saturating_sub(now_ns()));
        let (mut scheduler, _) = self
            .0
            .work
            .wait_timeout_while(self.0.lock(), left, quiet)
            .unwrap_or_else(PoisonError::into_inner);
        // The worker wakes at every poll, so it can stand in for perf's rotation timer.
        scheduler.rotate_if_due(now_ns());
        if scheduler.dismissed {
            Err(Dismissed)
        } else {
            Ok(scheduler.ledger.work())
        }
    }

    fn send(&self, update: Update<'_>) {
        // The causes of lost time reach the user with the counts.
        let received = self.0.lock().ledger.receive(update, now_ns());
        self.0.news.notify_all();
        if let Err(malformed) = received {
            self.log(&format!("counts were thrown away: {malformed}"));
        }
    }

    fn log(&self, line: &str) {
        (self.0.log)(&format!("{}: {line}", self.0.name));
    }
}

struct DirectGroup {
    shared: Arc<Shared>,
    key: u64,
}

impl Group for DirectGroup {
    fn enable(&self) -> Result<(), Error> {
        self.shared
            .change(|scheduler| scheduler.enable(self.key, now_ns()));
        Ok(())
    }

    fn read(&self) -> Result<(Times, Vec<u64>), Error> {
        let mut scheduler = self.shared.lock();
        Ok(scheduler.read(self.key, now_ns()))
    }
}

impl Drop for DirectGroup {
    fn drop(&mut self) {
        self.shared
            .change(|scheduler| scheduler.close(self.key, now_ns()));
    }
}

/// GPUs that this process drives itself. Dropping it waits until they have been left as they were found.
pub struct Direct {
    pmus: Vec<Pmu>,
    shared: Vec<Arc<Shared>>,
    workers: Vec<JoinHandle<()>>,
}

impl Direct {
    /// Finds the GPUs of `system`. `log` is told of those that cannot be used, and of what happens later.
    pub fn new(
        system: &Arc<dyn System>,
        config: &Config,
        log: impl Fn(&str) + Send + Sync + 'static,
    ) -> Self {
        let log: Log = Arc::new(log);
        let mut direct = Self {
            pmus: Vec::new(),
            shared: Vec::new(),
            workers: Vec::new(),
        };
        for (node, gpu) in Gpu::all(system) {
            let started = gpu
                .map_err(|fault| fault.detail)
                .and_then(|gpu| direct.start(gpu, config, log.clone()));
            started.unwrap_or_else(|reason| log(&format!("{node} is left out: {reason}")));
        }
        direct
    }

    fn start(&mut self, gpu: Gpu, config: &Config, log: Log) -> Result<(), String> {
        let pmu = Pmu {
            name: PmuName(self.pmus.len()),
            device: *gpu.device(),
        };
        let scheduler = Mutex::new(Scheduler::new(pmu.device, POLL_NS));
        let shared = Arc::new(Shared {
            name: pmu.name,
            scheduler,
            work: Condvar::new(),
            news: Condvar::new(),
            log,
        });
        let worker = Worker::new(gpu, LocalLink(shared.clone()), config.clone(), POLL_NS);
        let thread = std::thread::Builder::new().name(format!("gpu{}", pmu.name.0));
        self.workers.push(
            thread
                .spawn(|| worker.run())
                .map_err(|error| error.to_string())?,
        );
        self.pmus.push(pmu);
        self.shared.push(shared);
        Ok(())
    }

    fn shared(&self, pmu: PmuName) -> Result<&Arc<Shared>, Error> {
        self.shared
            .get(pmu.0)
            .ok_or_else(|| Error::NoGpu(format!("there is no {pmu}")))
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.shared
            .iter()
            .for_each(|shared| shared.change(|scheduler| scheduler.dismissed = true));
        self.workers
            .drain(..)
            .for_each(|worker| drop(worker.join()));
    }
}

impl Source for Direct {
    fn pmus(&self) -> &[Pmu] {
        &self.pmus
    }

    fn status(&self, pmu: PmuName) -> Result<Status, Error> {
        Ok(self.shared(pmu)?.lock().ledger.status(now_ns()))
    }

    fn open(
        &self,
        pmu: PmuName,
        events: &[Encoding],
        pinned: bool,
    ) -> Result<Box<dyn Group>, Error> {
        let shared = self.shared(pmu)?;
        let opened = shared.change(|scheduler| scheduler.open(events, pinned));
        let (key, ticket) = opened.map_err(|refusal| Error::Event(refusal.to_string()))?;
        let group = DirectGroup {
            shared: shared.clone(),
            key,
        };
        ticket
            .map_or(Ok(()), |ticket| shared.wait_for(ticket))
            .map_err(|cause| Error::Cannot { pmu, cause })?;
        Ok(Box::new(group))
    }

    fn flush(&self, pmu: PmuName) -> Result<Option<Cause>, Error> {
        let shared = self.shared(pmu)?;
        Ok(shared
            .wait_for(shared.change(|scheduler| scheduler.ledger.flush()))
            .err())
    }
}
