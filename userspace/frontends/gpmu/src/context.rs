//! Which GPUs a command works on, and how it reaches them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use gpmu_agent::config::Config;
use gpmu_collect::{Direct, Error, Perf, Source};
use gpmu_scratch::Folder;
use gpmu_sim::{Machine, socket};
use gpmu_uapi::{Host, System};

use crate::metrics::Definitions;
use crate::output::{self, Format};
use crate::{Global, Usage};

/// The global options, resolved on demand.
pub(crate) struct Context {
    global: Global,
    machine: OnceCell<Option<Machine>>,
    socket_directory: OnceCell<Folder>,
}

impl Context {
    pub(crate) fn new(global: Global) -> Result<Self> {
        if let Some(sysfs) = global.sysfs.as_ref().filter(|sysfs| !sysfs.is_dir()) {
            return Err(Usage(format!(
                "--sysfs {}: it is not a directory",
                sysfs.display()
            ))
            .into());
        }
        Ok(Self {
            global,
            machine: OnceCell::new(),
            socket_directory: OnceCell::new(),
        })
    }

    pub(crate) fn format(&self) -> Format {
        self.global.format
    }

    pub(crate) fn definitions(&self) -> &Definitions {
        &self.global.definitions
    }

    pub(crate) fn config(&self) -> Result<Config> {
        Ok(Config::load(self.global.config.as_deref())?)
    }

    pub(crate) fn config_path(&self) -> &Path {
        self.global
            .config
            .as_deref()
            .unwrap_or(Path::new(gpmu_agent::config::DEFAULT_PATH))
    }

    /// Whether this process drives the GPUs itself.
    pub(crate) fn is_direct(&self) -> bool {
        self.global.direct || self.global.sim.is_some()
    }

    /// The GPUs that this process simulates when it drives them: those of `--sim`, or else those
    /// that the configuration gives the agent.
    pub(crate) fn machine(&self) -> Result<Option<&Machine>> {
        if let Some(machine) = self.machine.get() {
            return Ok(machine.as_ref());
        }
        let machine = match &self.global.sim {
            Some(list) => {
                Some(Machine::new(&[list]).map_err(|error| Usage(format!("--sim: {error}")))?)
            }
            None if self.global.sysfs.is_some() => None,
            None => self.configured_machine()?,
        };
        Ok(self.machine.get_or_init(|| machine).as_ref())
    }

    fn configured_machine(&self) -> Result<Option<Machine>> {
        let Config {
            simulate,
            sim_socket,
            ..
        } = self.config()?;
        if simulate.is_empty() {
            return Ok(None);
        }
        let machine = Machine::new(&simulate)
            .with_context(|| format!("{}: simulate", self.config_path().display()))?;
        let directory = sim_socket.parent().unwrap_or(Path::new("."));
        // Without it there is no agent either, so nobody to share a lock with.
        let _ = std::fs::create_dir_all(directory);
        Ok(Some(machine.with_locks_in(directory.into())))
    }

    fn host(&self) -> Arc<dyn System> {
        Arc::new(Host::new(
            self.global.sysfs.as_deref().unwrap_or(Path::new("/sys")),
        ))
    }

    /// The machine whose GPUs this process would drive.
    pub(crate) fn own_system(&self) -> Result<Arc<dyn System>> {
        Ok(self
            .machine()?
            .map_or_else(|| self.host(), |machine| Arc::new(machine.clone())))
    }

    /// The module, unless the options ask for something else or it is not loaded.
    pub(crate) fn module(&self) -> Option<Perf> {
        (!self.is_direct() && self.global.sysfs.is_none())
            .then(Perf::new)?
            .ok()
    }

    /// The machine whose sysfs describes the GPUs that would be counted on.
    pub(crate) fn system(&self) -> Result<Arc<dyn System>> {
        if self.is_direct() {
            self.own_system()
        } else if self
            .module()
            .is_some_and(|module| module.pmus().iter().any(|pmu| pmu.device.simulated))
        {
            Ok(Arc::new(socket::Remote(self.config()?.sim_socket)))
        } else {
            Ok(self.host())
        }
    }

    /// The counters. There is at least one GPU.
    pub(crate) fn source(&self) -> Result<Arc<dyn Source>> {
        self.source_logging(|line| output::say(format_args!("{line}")))
    }

    /// The same, with `log` taking what the module would put in the kernel's log.
    pub(crate) fn source_logging(&self, log: fn(&str)) -> Result<Arc<dyn Source>> {
        let (source, none): (Arc<dyn Source>, _) = if self.is_direct() {
            (
                Arc::new(Direct::new(&self.own_system()?, &self.config()?, log)),
                "no AMD GPU can be used",
            )
        } else {
            (Arc::new(Perf::new()?), "the module has no GPU")
        };
        if source.pmus().is_empty() {
            Err(Error::NoGpu(none.into()).into())
        } else {
            Ok(source)
        }
    }

    /// Lets child processes reach this process's simulator, if it has one. Returns its socket.
    pub(crate) fn share_simulator(&self) -> Result<Option<PathBuf>> {
        let Some(machine) = self
            .is_direct()
            .then(|| self.machine())
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        let path = |directory: &Folder| directory.path().join("sim");
        if self.socket_directory.get().is_none() {
            let directory = gpmu_scratch::folder()?;
            socket::serve(
                machine.clone(),
                &path(self.socket_directory.get_or_init(|| directory)),
            )?;
        }
        Ok(self.socket_directory.get().map(path))
    }

    /// The simulator that `gpmu sim` talks to: the parent's, or else the agent's.
    pub(crate) fn simulator(&self) -> Result<PathBuf> {
        match self
            .share_simulator()?
            .or_else(|| std::env::var_os(socket::VARIABLE).map(PathBuf::from))
        {
            Some(path) => Ok(path),
            None => Ok(self.config()?.sim_socket),
        }
    }
}
