//! `gpmu agent`: the workers of all GPUs, connected to the module.

use std::sync::Arc;

use gpmu_uapi::module::ModuleFile;
use gpmu_uapi::{Errno, System};
use pmu_core::chip::Arch;
use pmu_core::protocol::{Message, PmuName, Seen, Text, Update, VERSION, Work};

use crate::config::Config;
use crate::gpu::Gpu;
use crate::worker::{Disconnected, Link, Worker};

/// Why the agent cannot run.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// The module's files are absent.
    #[error("the amdgpu_pmu module is not loaded; run 'sudo modprobe amdgpu_pmu'")]
    NotLoaded,
    /// Only one agent can connect.
    #[error("another agent is running")]
    Busy,
    /// The two speak different versions.
    #[error("the module is older than this gpmu; run 'sudo make install' and reload it")]
    Version,
    /// The module's file is for root.
    #[error("only root can start the agent")]
    Permission,
    /// Anything else.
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

/// The agent's connection to the module.
pub struct Service {
    file: ModuleFile,
    poll_ns: u64,
}

struct ModuleLink<'a> {
    service: &'a Service,
    index: usize,
    arch: Arch,
}

impl Link for ModuleLink<'_> {
    fn wait(&self, seen: Seen, deadline_ns: u64) -> Result<Work, Disconnected> {
        let mut reply = self
            .service
            .file
            .send(self.index, &Message::Wait { seen, deadline_ns })
            .map_err(|_| Disconnected)?;
        Work::decode(&mut reply, self.arch).map_err(|malformed| {
            self.log(&format!("the module sent a {malformed}"));
            Disconnected
        })
    }

    fn send(&self, update: Update<'_>) {
        // If the module has gone, the next wait says so.
        let _ = self.service.file.send(self.index, &Message::Update(update));
    }

    fn log(&self, line: &str) {
        self.service
            .log(&format!("{}: {line}", PmuName(self.index)));
    }
}

impl Service {
    /// Becomes the module's agent.
    pub fn connect() -> Result<Self, ServiceError> {
        let file = ModuleFile::agent()?;
        let reply = file.send(0, &Message::Hello(VERSION))?;
        Ok(Self {
            file,
            poll_ns: *reply.first().ok_or(ServiceError::Version)?,
        })
    }

    /// Writes to the kernel's log, which is where perf tells people to look.
    pub fn log(&self, line: &str) {
        let _ = self.file.send(0, &Message::Log(Text::new(line)));
    }

    /// Tells the module that no more GPUs will come, so that `modprobe` returns.
    pub fn set_ready(&self) {
        let _ = self.file.send(0, &Message::Ready);
    }

    /// Serves the GPUs of `system` until the module is unloaded. With none, it returns at once.
    pub fn run(&self, system: &Arc<dyn System>, config: &Config) {
        let all = Gpu::all(system);
        if all.is_empty() {
            self.log("there is no AMD GPU in sysfs; is the amdgpu driver loaded?");
        }
        std::thread::scope(|scope| {
            for (node, gpu) in all {
                let started = gpu.map_err(|fault| fault.detail).and_then(|gpu| {
                    let reply = self.file.send(0, &Message::Attach(*gpu.device()));
                    let reply = reply
                        .map_err(|errno| format!("the module refused it: {}", errno.desc()))?;
                    let index = reply.first().map_or(0, |&index| index as usize);
                    let link = ModuleLink {
                        service: self,
                        index,
                        arch: gpu.device().topology.arch(),
                    };
                    if link.arch.is_experimental() {
                        link.log(&format!("support for {} is experimental", link.arch.name()));
                    }
                    let worker = Worker::new(gpu, link, config.clone(), self.poll_ns);
                    let thread = std::thread::Builder::new().name(format!("gpu{index}"));
                    thread
                        .spawn_scoped(scope, || worker.run())
                        .map_err(|error| error.to_string())
                });
                if let Err(reason) = started {
                    self.log(&format!("{node} is left out: {reason}"));
                }
            }
            self.set_ready();
        });
    }
}
