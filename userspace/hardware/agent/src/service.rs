//! `gpmu agent`: a worker thread for each GPU, all connected to the module.

use std::sync::Arc;
use std::thread::{self, Scope};

use gpmu_uapi::module::ModuleFile;
use gpmu_uapi::{Errno, System};
use pmu_core::chip::Arch;
use pmu_core::protocol::{Generation, Message, PmuName, Text, Update, VERSION, Work};

use crate::config::Config;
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

/// The agent's connection to the module.
pub struct Service {
    file: ModuleFile,
    /// The poll period that the module asks for.
    poll_ns: u64,
}

impl Service {
    /// Becomes the module's agent.
    pub fn connect() -> Result<Self, ServiceError> {
        let file = ModuleFile::agent()?;
        let reply = file.send(NO_GPU, &Message::Hello(VERSION))?;
        let poll_ns = *reply.first().ok_or(ServiceError::Version)?;
        Ok(Self { file, poll_ns })
    }

    /// Writes to the kernel's log, which is where perf tells people to look.
    pub fn log(&self, line: &str) {
        // If the module has gone, there is nowhere to report that the line was lost.
        let _ = self.file.send(NO_GPU, &Message::Log(Text::new(line)));
    }

    /// Tells the module that no more GPUs will come, so that `modprobe` returns.
    pub fn set_ready(&self) {
        // If the module has gone, nobody is waiting.
        let _ = self.file.send(NO_GPU, &Message::Ready);
    }

    /// Serves the GPUs of `system` until the module is unloaded. With no GPU, it returns at once.
    pub fn run(&self, system: &Arc<dyn System>, config: &Config) {
        let gpus = Gpu::all(system);
        if gpus.is_empty() {
            self.log("there is no AMD GPU in sysfs; is the amdgpu driver loaded?");
        }
        thread::scope(|scope| {
            for (node, gpu) in gpus {
                let started = match gpu {
                    Ok(gpu) => self.start_worker(scope, gpu, config),
                    Err(fault) => Err(StartError::Unusable(fault)),
                };
                if let Err(reason) = started {
                    self.log(&format!("{node} is left out: {reason}"));
                }
            }
            self.set_ready();
        });
    }

    /// Has the module register a PMU for a GPU, and starts the thread that serves it.
    fn start_worker<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        gpu: Gpu,
        config: &Config,
    ) -> Result<(), StartError> {
        let reply = self
            .file
            .send(NO_GPU, &Message::Attach(*gpu.device()))
            .map_err(StartError::Refused)?;
        let pmu_index = reply.first().map_or(0, |&index| index as usize);
        let arch = gpu.arch();
        let link = ModuleLink {
            service: self,
            pmu_index,
            arch,
        };
        if arch.is_experimental() {
            link.log(&format!("support for {} is experimental", arch.name()));
        }
        let worker = Worker::new(gpu, link, config.clone(), self.poll_ns);
        thread::Builder::new()
            .name(format!("gpu{pmu_index}"))
            .spawn_scoped(scope, || worker.run())
            .map_err(StartError::NoThread)?;
        Ok(())
    }
}

/// One worker's link to its PMU in the module.
struct ModuleLink<'a> {
    service: &'a Service,
    pmu_index: usize,
    arch: Arch,
}

impl ModuleLink<'_> {
    fn exchange(&self, message: &Message<'_>) -> Result<Vec<u64>, Errno> {
        self.service.file.send(self.pmu_index, message)
    }
}

impl Link for ModuleLink<'_> {
    fn wait(&self, seen: Generation, deadline_ns: u64) -> Result<Work, Disconnected> {
        let Ok(mut reply) = self.exchange(&Message::Wait { seen, deadline_ns }) else {
            return Err(Disconnected);
        };
        match Work::decode(&mut reply, self.arch) {
            Ok(work) => Ok(work),
            Err(malformed) => {
                self.log(&format!("the module sent a {malformed}"));
                Err(Disconnected)
            }
        }
    }

    fn send(&self, update: Update<'_>) {
        // If the module has gone, the next wait says so.
        let _ = self.exchange(&Message::Update(update));
    }

    fn log(&self, line: &str) {
        let pmu_name = PmuName(self.pmu_index);
        self.service.log(&format!("{pmu_name}: {line}"));
    }
}
