//! `gpmu agent`: a worker thread for each GPU, all connected to the module.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;

use gpmu_uapi::discover::{self, Node};
use gpmu_uapi::module::{self, ModuleFile};
use gpmu_uapi::{Errno, System};
use pmu_core::chip::Arch;
use pmu_core::protocol::{Device, Generation, Message, PmuName, Text, Update, VERSION, Work};

use crate::clock::NS_PER_MS;
use crate::config::{Config, Settings};
use crate::fault::Fault;
use crate::gpu::Gpu;
use crate::link::{Disconnected, Link};
use crate::worker::Worker;

/// The index that is sent with a message that concerns no particular GPU.
const NO_GPU: usize = 0;

/// The reason why the agent cannot run.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// The module's files are absent.
    #[error("the amdgpu_pmu module is not loaded; run 'sudo modprobe amdgpu_pmu'")]
    NotLoaded,
    /// The module accepts only one agent, and has one.
    #[error("another agent is running")]
    Busy,
    /// The module and the agent speak different versions of the protocol.
    #[error("the module is older than this gpmu; run 'sudo make install' and reload it")]
    Version,
    /// Only root may open the module's file for the agent.
    #[error("only root can start the agent")]
    Permission,
    /// A system call failed for another reason.
    #[error("cannot talk to the module: {}", .0.desc())]
    Other(Errno),
}

impl From<Errno> for ServiceError {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::ENOENT | Errno::ENOTTY => Self::NotLoaded,
            Errno::EBUSY => Self::Busy,
            Errno::ENOEXEC => Self::Version,
            Errno::EACCES => Self::Permission,
            _ => Self::Other(errno),
        }
    }
}

/// The reason why one GPU gets no worker.
#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error(transparent)]
    Unusable(Fault),
    #[error("the module refused it: {}", .0.desc())]
    Refused(Errno),
    #[error(transparent)]
    NoThread(std::io::Error),
}

/// A worker has ended while the module still needs it. The agent should end with a failure, so that
/// it is started again.
#[derive(Debug, thiserror::Error)]
#[error("the worker of {pmu} has died: {reason}")]
pub struct WorkerDied {
    pmu: PmuName,
    reason: String,
}

/// What a worker tells the service.
enum News {
    /// The worker's GPU was partitioned anew, so there may be partitions without a worker.
    Repartitioned,
    Ended(Result<(), WorkerDied>),
}

/// The agent's connection to the module.
pub struct Service {
    file: Arc<ModuleFile>,
    /// The poll period that the module asks for.
    poll_ns: u64,
    /// The longest poll period, if the module sets the pace. An older module does not.
    longest_poll_ns: Option<u64>,
}

fn log(file: &ModuleFile, line: &str) {
    // If the module has gone, there is nowhere to report that the line was lost.
    let _ = file.send(NO_GPU, &Message::Log(Text::new(line)));
}

impl Service {
    /// Becomes the module's agent.
    pub fn connect() -> Result<Self, ServiceError> {
        let file = ModuleFile::agent()?;
        let reply = file.send(NO_GPU, &Message::Hello(VERSION))?;
        let poll_ns = *reply.first().ok_or(ServiceError::Version)?;
        let longest_poll_ms = module::parameter("max_poll_ms");
        Ok(Self {
            file: Arc::new(file),
            poll_ns,
            longest_poll_ns: longest_poll_ms.map(|ms| poll_ns.max(ms * NS_PER_MS)),
        })
    }

    /// Writes to the kernel's log, which is where perf tells people to look.
    pub fn log(&self, line: &str) {
        log(&self.file, line);
    }

    /// Tells the module that no more GPUs will come, so that `modprobe` returns.
    pub fn set_ready(&self) {
        // If the module has gone, nobody is waiting.
        let _ = self.file.send(NO_GPU, &Message::Ready);
    }

    /// Does what [`serve`](Self::serve) does, with the other settings at their defaults. A worker's
    /// death is only logged.
    pub fn run(&self, system: &Arc<dyn System>, config: &Config) {
        if let Err(death) = self.serve(system, &config.clone().into()) {
            self.log(&death.to_string());
        }
    }

    /// Serves the GPUs of `system` until the module is unloaded. With no GPU, it returns at once.
    ///
    /// If a worker dies, this returns while the others still run.
    pub fn serve(&self, system: &Arc<dyn System>, settings: &Settings) -> Result<(), WorkerDied> {
        let (news_tx, news_rx) = mpsc::channel();
        let mut workers = Workers {
            service: self,
            system,
            settings,
            news_tx,
            served: Vec::new(),
        };
        workers.start_missing();
        self.set_ready();

        let mut ended = 0;
        while ended < workers.served.len() {
            match news_rx.recv() {
                Ok(News::Repartitioned) => workers.start_missing(),
                Ok(News::Ended(Err(death))) => return Err(death),
                Ok(News::Ended(Ok(()))) | Err(_) => ended += 1,
            }
        }
        Ok(())
    }
}

/// The workers of a service.
struct Workers<'a> {
    service: &'a Service,
    system: &'a Arc<dyn System>,
    settings: &'a Settings,
    news_tx: Sender<News>,
    /// The GPUs that have been given a worker.
    served: Vec<Device>,
}

impl Workers<'_> {
    fn is_served(&self, node: &Node) -> bool {
        self.served
            .iter()
            .any(|device| device.address == node.address && device.partition == node.partition)
    }

    /// Starts a worker for each GPU that has none.
    fn start_missing(&mut self) {
        let nodes = discover::nodes(&**self.system);
        if nodes.is_empty() {
            self.service
                .log("there is no AMD GPU in sysfs; is the amdgpu driver loaded?");
        }
        for node in nodes {
            if self.is_served(&node) {
                continue;
            }
            if let Err(reason) = self.start(node.clone()) {
                self.service.log(&format!("{node} is left out: {reason}"));
            }
        }
    }

    /// Has the module register a PMU for a GPU, and starts the thread that serves it.
    fn start(&mut self, node: Node) -> Result<(), StartError> {
        let gpu = Gpu::new(self.system.clone(), node).map_err(StartError::Unusable)?;
        let file = &self.service.file;
        let reply = file
            .send(NO_GPU, &Message::Attach(*gpu.device()))
            .map_err(StartError::Refused)?;
        self.served.push(*gpu.device());

        let pmu_index = reply.first().map_or(0, |&index| index as usize);
        let arch = gpu.arch();
        let link = ModuleLink {
            file: file.clone(),
            pmu: PmuName(pmu_index),
            arch,
            longest_poll_ns: self.service.longest_poll_ns,
            news_tx: self.news_tx.clone(),
            is_unloaded: Cell::new(false),
            failure: Cell::new(None),
        };
        if gpu.is_virtual_function() {
            link.log("support for virtual functions is experimental");
        } else if arch.is_experimental() {
            link.log(&format!("support for {} is experimental", arch.name()));
        }
        let worker = Worker::with_settings(gpu, link, self.settings.clone(), self.service.poll_ns);
        thread::Builder::new()
            .name(format!("gpu{pmu_index}"))
            .spawn(|| worker.run())
            .map_err(StartError::NoThread)?;
        Ok(())
    }
}

/// One worker's link to its PMU in the module. Dropping it tells the service that the worker has
/// ended, however that came about.
struct ModuleLink {
    file: Arc<ModuleFile>,
    pmu: PmuName,
    arch: Arch,
    longest_poll_ns: Option<u64>,
    news_tx: Sender<News>,
    is_unloaded: Cell<bool>,
    /// The reason why a wait has failed, if not because the module is being unloaded.
    failure: Cell<Option<String>>,
}

impl ModuleLink {
    fn exchange(&self, message: &Message<'_>) -> Result<Vec<u64>, Errno> {
        self.file.send(self.pmu.0, message)
    }

    fn tell_service(&self, news: News) {
        // The service has stopped listening only if the agent is about to end.
        let _ = self.news_tx.send(news);
    }
}

impl Link for ModuleLink {
    fn wait(&self, seen: Generation, deadline_ns: u64) -> Result<Work, Disconnected> {
        let failure = match self.exchange(&Message::Wait { seen, deadline_ns }) {
            Ok(mut reply) => match Work::decode(&mut reply, self.arch) {
                Ok(work) => return Ok(work),
                Err(malformed) => format!("the module sent a {malformed}"),
            },
            // procfs gives ENOTTY once the module's file has been removed.
            Err(Errno::ENODEV | Errno::ENOTTY) => {
                self.is_unloaded.set(true);
                return Err(Disconnected);
            }
            Err(errno) => format!("waiting for the module: {}", errno.desc()),
        };
        self.failure.set(Some(failure));
        Err(Disconnected)
    }

    fn longest_poll_ns(&self) -> Option<u64> {
        self.longest_poll_ns
    }

    fn replace_device(&self, device: &Device) -> bool {
        // The PMU's event names are those of the old architecture.
        let is_accepted =
            device.topology.arch() == self.arch && self.exchange(&Message::Attach(*device)).is_ok();
        if is_accepted {
            self.tell_service(News::Repartitioned);
        }
        is_accepted
    }

    fn send(&self, update: Update<'_>) {
        // If the module has gone, the next wait says so.
        let _ = self.exchange(&Message::Update(update));
    }

    fn log(&self, line: &str) {
        log(&self.file, &format!("{}: {line}", self.pmu));
    }
}

impl Drop for ModuleLink {
    fn drop(&mut self) {
        if self.is_unloaded.get() {
            self.tell_service(News::Ended(Ok(())));
            return;
        }
        let failure = self.failure.take();
        self.tell_service(News::Ended(Err(WorkerDied {
            pmu: self.pmu,
            reason: failure.unwrap_or_else(|| "its thread panicked or never started".into()),
        })));
    }
}
