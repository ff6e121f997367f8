//! Chooses how the GPUs are reached. This is the only place that chooses the simulator.
//!
//! | Options | Counters | sysfs |
//! |---|---|---|
//! | none | The module | `/sys`, or the agent's simulator if the module's GPUs are simulated |
//! | `--sysfs DIR` | The module | `DIR` |
//! | `--direct` | This process | `/sys`, `--sysfs`, or the simulator that the configuration names |
//! | `--sim GPU` | This process | A simulator in this process |
//!
//! Without the module, a command that is about sensors also takes the simulator that `GPMU_SIM`
//! names.
//!
//! Commands see the choice only as a [`System`] and a [`Source`]. Nothing is opened until a command
//! asks for it, so that analysing a file needs no GPU and no valid configuration.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context as _, Result, bail};
use gpmu_agent::config::{self, Config, Settings};
use gpmu_agent::helper::HelperCommand;
use gpmu_collect::{Direct, Perf, Source};
use gpmu_record::child::Environment;
use gpmu_scratch::Folder;
use gpmu_sim::{Kind, Machine, Workload, socket};
use gpmu_uapi::{Host, System};

use crate::output;
use crate::usage::Usage;

/// The global options that choose the backend.
#[derive(clap::Args)]
pub(crate) struct BackendOptions {
    /// Program the counters from this process, without the module
    #[arg(long, global = true)]
    direct: bool,
    /// Use simulated GPUs, such as gfx1201 or 2xgfx942,gfx1103 ('gpmu sim list' shows them)
    #[arg(long, global = true, value_name = "GPU", conflicts_with = "sysfs")]
    sim: Option<String>,
    /// Read this directory instead of /sys
    #[arg(long, global = true, value_name = "DIR")]
    sysfs: Option<PathBuf>,
    /// Read the agent's configuration from this file [default: /etc/gpmu/agent.toml]
    #[arg(long, global = true, value_name = "FILE", env = "GPMU_CONFIG")]
    config: Option<PathBuf>,
}

/// The GPUs that a command works on, whether they are real or simulated.
pub(crate) struct Backend {
    options: BackendOptions,
    /// The simulator of this process, once it is known whether there is one.
    machine: OnceCell<Option<Machine>>,
    /// The socket at which other processes reach that simulator, once it is shared.
    socket: OnceCell<PathBuf>,
    /// The folder of that socket, unless the configuration names its place.
    socket_folder: OnceCell<Folder>,
    /// The socket of another process's simulator, whose sysfs is to be read if there is no module.
    joined_simulator: Option<PathBuf>,
}

impl Backend {
    pub(crate) fn new(options: BackendOptions) -> Result<Self> {
        if let Some(sysfs) = &options.sysfs {
            if !sysfs.is_dir() {
                let sysfs = sysfs.display();
                bail!(Usage(format!("--sysfs {sysfs}: it is not a directory")));
            }
        }
        Ok(Self {
            options,
            machine: OnceCell::new(),
            socket: OnceCell::new(),
            socket_folder: OnceCell::new(),
            joined_simulator: None,
        })
    }

    /// Lets the simulator that `GPMU_SIM` names stand in for sysfs. Its devices cannot be opened
    /// that way, so this is only for commands that are about sensors.
    pub(crate) fn join_simulator_of_environment(&mut self) {
        self.joined_simulator = env::var_os(socket::VARIABLE).map(PathBuf::from);
    }

    /// Reads the agent's configuration, which also applies when this process programs the counters.
    pub(crate) fn config(&self) -> Result<Config> {
        Ok(Config::load(self.options.config.as_deref())?)
    }

    /// Returns all the settings with which this process would program the counters.
    pub(crate) fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::load(self.options.config.as_deref())?;
        // ROCr takes the mode of a command that this process starts from the same variable.
        let inherited_xnack = env::var_os("HSA_XNACK").map(|value| value == "1");
        settings.xnack = settings.xnack.or(inherited_xnack);

        let mut arguments = vec![OsString::from("queue-helper")];
        if let Some(socket) = self.share_own_simulator()? {
            arguments.push("--socket".into());
            arguments.push(socket.into());
        }
        settings.helper = Some(HelperCommand::this_program(arguments));
        Ok(settings)
    }

    pub(crate) fn config_path(&self) -> &Path {
        let default = Path::new(config::DEFAULT_PATH);
        self.options.config.as_deref().unwrap_or(default)
    }

    /// Returns whether this process programs the counters itself.
    pub(crate) fn is_direct(&self) -> bool {
        self.options.direct || self.options.sim.is_some()
    }

    /// Connects to the module, unless the options ask for something else or it is not loaded.
    pub(crate) fn module(&self) -> Option<Perf> {
        if self.is_direct() || self.options.sysfs.is_some() {
            return None;
        }
        Perf::new().ok()
    }

    /// Returns the sysfs that describes the GPUs of [`source`](Self::source).
    pub(crate) fn system(&self) -> Result<Arc<dyn System>> {
        if self.is_direct() {
            return self.direct_system();
        }
        let socket = match self.module() {
            Some(module) if module.pmus().iter().any(|pmu| pmu.device.simulated) => {
                Some(self.config()?.sim_socket)
            }
            None if self.options.sysfs.is_none() => self.joined_simulator.clone(),
            _ => None,
        };
        match socket {
            Some(path) => Ok(Arc::new(socket::Remote(path))),
            None => Ok(self.host()),
        }
    }

    /// Returns whether the GPUs of [`system`](Self::system) are simulated by this process.
    pub(crate) fn has_own_simulator(&self) -> Result<bool> {
        Ok(self.is_direct() && self.machine()?.is_some())
    }

    /// Returns the system whose GPUs this process would program, with or without `--direct`.
    pub(crate) fn direct_system(&self) -> Result<Arc<dyn System>> {
        match self.machine()? {
            Some(machine) => Ok(Arc::new(machine.clone())),
            None => Ok(self.host()),
        }
    }

    /// Returns whether the GPUs of [`system`](Self::system) are simulated.
    pub(crate) fn is_simulated(&self) -> Result<bool> {
        Ok(self.system()?.is_simulated())
    }

    /// Opens the counters. The source has at least one GPU.
    pub(crate) fn source(&self) -> Result<Arc<dyn Source>> {
        self.source_with_log(|line| output::say(line))
    }

    /// Opens the counters as [`source`](Self::source) does. If this process programs them, `log`
    /// receives the lines that the module would put in the kernel's log.
    pub(crate) fn source_with_log(&self, log: fn(&str)) -> Result<Arc<dyn Source>> {
        let source: Arc<dyn Source> = if self.is_direct() {
            let system = self.direct_system()?;
            Arc::new(Direct::with_settings(&system, &self.settings()?, log))
        } else {
            Arc::new(Perf::new()?)
        };
        if source.pmus().is_empty() {
            let cause = if self.is_direct() {
                "no AMD GPU can be used"
            } else {
                "the module has no GPU"
            };
            bail!(gpmu_collect::Error::NoGpu(cause.into()));
        }
        Ok(source)
    }

    /// Returns the variables that a child needs to reach the same GPUs. Real GPUs need none.
    pub(crate) fn child_environment(&self) -> Result<Environment> {
        match self.share_simulator()? {
            Some(path) => Ok(vec![(socket::VARIABLE, path.into())]),
            None => Ok(Vec::new()),
        }
    }

    /// Keeps the GPUs busy in the background if this process simulates them, so that a live view
    /// has something to show.
    pub(crate) fn start_demo_load(&self) -> Result<()> {
        let Some(machine) = self.machine()? else {
            return Ok(());
        };
        if self.is_direct() {
            for gpu in 0..machine.states().len() {
                let machine = machine.clone();
                thread::Builder::new().spawn(move || run_demo_load(&machine, gpu))?;
            }
        }
        Ok(())
    }

    /// For the agent: lets other processes reach its simulator at `path`. Returns whether there is
    /// a simulator.
    pub(crate) fn serve_simulator_at(&self, path: &Path) -> Result<bool> {
        let Some(machine) = self.machine()? else {
            return Ok(false);
        };
        socket::serve(machine.clone(), path)?;
        self.socket.get_or_init(|| path.into());
        Ok(true)
    }

    /// For `gpmu sim`: returns the socket of this process's simulator, or else of the parent's, or
    /// else of the agent's.
    pub(crate) fn simulator_socket(&self) -> Result<PathBuf> {
        if let Some(path) = self.share_simulator()? {
            return Ok(path);
        }
        match env::var_os(socket::VARIABLE) {
            Some(path) => Ok(path.into()),
            None => Ok(self.config()?.sim_socket),
        }
    }

    fn host(&self) -> Arc<dyn System> {
        let sysfs = self.options.sysfs.as_deref();
        Arc::new(Host::new(sysfs.unwrap_or(Path::new("/sys"))))
    }

    /// Returns the simulator that this process uses when it programs the counters: that of
    /// `--sim`, or else the one that the configuration gives the agent.
    fn machine(&self) -> Result<Option<&Machine>> {
        if let Some(machine) = self.machine.get() {
            return Ok(machine.as_ref());
        }
        let machine = match &self.options.sim {
            Some(gpus) => match Machine::new(&[gpus]) {
                Ok(machine) => Some(machine),
                Err(error) => bail!(Usage(format!("--sim: {error}"))),
            },
            None if self.options.sysfs.is_some() => None,
            None => self.configured_machine()?,
        };
        Ok(self.machine.get_or_init(|| machine).as_ref())
    }

    fn configured_machine(&self) -> Result<Option<Machine>> {
        let config = self.config()?;
        if config.simulate.is_empty() {
            return Ok(None);
        }
        let machine = Machine::new(&config.simulate)
            .with_context(|| format!("{}: simulate", self.config_path().display()))?;
        // The locks are shared with the agent. If their folder cannot be made, no agent runs.
        let lock_folder = config.sim_socket.parent().unwrap_or(Path::new("."));
        let _ = fs::create_dir_all(lock_folder);
        Ok(Some(machine.with_locks_in(lock_folder.into())))
    }

    /// Lets other processes reach this process's simulator, if it uses one, and returns its socket.
    fn share_simulator(&self) -> Result<Option<PathBuf>> {
        if !self.is_direct() {
            return Ok(None);
        }
        self.share_own_simulator()
    }

    /// Does the same for the simulator of [`direct_system`](Self::direct_system).
    fn share_own_simulator(&self) -> Result<Option<PathBuf>> {
        let Some(machine) = self.machine()? else {
            return Ok(None);
        };
        if let Some(path) = self.socket.get() {
            return Ok(Some(path.clone()));
        }
        let folder = gpmu_scratch::folder()?;
        let path = self.socket_folder.get_or_init(|| folder).path().join("sim");
        socket::serve(machine.clone(), &path)?;
        Ok(Some(self.socket.get_or_init(|| path).clone()))
    }
}

/// Runs workloads of changing kind and balance on one simulated GPU, until that fails.
fn run_demo_load(machine: &Machine, gpu: usize) {
    /// The GPU idles for this long after each workload, so that the history shows them apart.
    const PAUSE: Duration = Duration::from_millis(600);
    /// The kind of each workload, and its weights for the shader engines.
    const PHASES: [(Kind, &[u32]); 4] = [
        (Kind::Balanced, &[2, 4, 7, 10]),
        (Kind::Compute, &[1]),
        (Kind::Memory, &[10, 9, 2, 8]),
        (Kind::Lds, &[3, 10, 6, 1]),
    ];

    // Each GPU starts in another phase, so that they look different.
    for (kind, weights) in PHASES.into_iter().cycle().skip(gpu) {
        let workload = Workload {
            waves: 4_000_000,
            weights: weights.into(),
            duration_ns: 4_000_000_000,
            kind,
        };
        if machine.run(gpu, &workload, false).is_err() {
            return;
        }
        thread::sleep(PAUSE);
    }
}
