//! The options of the commands that read sensors, and the monitors that those start.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use gpmu_fleet::job::{self, Store};
use gpmu_fleet::{Gpu, Sources, kubelet};
use gpmu_telemetry::{DEFAULT_ECC_PERIOD, Monitor, Options, Processes};

use crate::backend::Backend;
use crate::time;
use crate::usage::Usage;

/// How long a single reading is waited for. A GPU that hangs must not hold up the next job.
const READING_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads each of the backend's GPUs once. Unless `integrated` is set, an integrated GPU is left out
/// if there is a discrete one too.
pub(crate) fn read_once(backend: &Backend, integrated: bool) -> Result<Vec<Gpu>> {
    let options = Options {
        period: Duration::MAX,
        integrated,
        pcie: false,
    };
    let monitor = Monitor::start(backend.system()?, &options);
    monitor.wait(READING_TIMEOUT);
    Ok(monitor.devices().into_iter().map(Gpu::new).collect())
}

#[derive(clap::Args)]
pub(crate) struct SensorOptions {
    /// Keep integrated GPUs when there is a discrete one too
    #[arg(long, visible_alias = "all")]
    pub(crate) integrated: bool,
    /// Measure PCIe traffic on Radeons, which makes each reading take a second
    #[arg(long)]
    pub(crate) pcie: bool,
    /// Read this directory instead of /proc
    #[arg(long, value_name = "DIR", default_value = "/proc")]
    procfs: PathBuf,
}

impl SensorOptions {
    /// Starts reading the sensors of the backend's GPUs, once in each `period`.
    pub(crate) fn start_monitor(&self, backend: &Backend, period: Duration) -> Result<Monitor> {
        self.start_monitor_with(backend, period, DEFAULT_ECC_PERIOD)
    }

    fn start_monitor_with(
        &self,
        backend: &Backend,
        period: Duration,
        ecc_period: Duration,
    ) -> Result<Monitor> {
        let options = Options {
            period,
            integrated: self.integrated,
            pcie: self.pcie,
        };
        Ok(Monitor::with_ecc_period(
            backend.system()?,
            &options,
            ecc_period,
        ))
    }

    /// Returns a scanner for the processes that use the backend's GPUs.
    pub(crate) fn processes(&self, backend: &Backend) -> Result<Processes> {
        Ok(Processes::new(self.procfs()?, backend.system()?))
    }

    fn procfs(&self) -> Result<&Path> {
        if !self.procfs.is_dir() {
            let procfs = self.procfs.display();
            bail!(Usage(format!("--procfs {procfs}: it is not a directory")));
        }
        Ok(&self.procfs)
    }
}

/// The option that says where the accounts of jobs are.
#[derive(clap::Args)]
pub(crate) struct JobsOption {
    /// Keep the accounts of jobs in this folder
    #[arg(long, value_name = "DIR", env = "GPMU_JOBS", default_value = job::DEFAULT_DIRECTORY)]
    jobs: PathBuf,
}

impl JobsOption {
    pub(crate) fn store(&self) -> Store {
        Store::new(self.jobs.clone())
    }
}

/// The options of the commands that watch a whole machine.
#[derive(clap::Args)]
pub(crate) struct WatchOptions {
    #[command(flatten)]
    sensors: SensorOptions,
    /// Read the ECC counts at this interval. Each reading queries the hardware
    #[arg(long, value_name = "MS", default_value = "60000", value_parser = time::interval)]
    ecc_interval: Duration,
    /// Ask the kubelet for its pods at this socket
    #[arg(long, value_name = "SOCKET", default_value = kubelet::DEFAULT_SOCKET)]
    pub(crate) kubelet: PathBuf,
    #[command(flatten)]
    jobs: JobsOption,
}

impl WatchOptions {
    /// Starts reading the sensors, and returns sources of which nothing else is wanted yet.
    pub(crate) fn sources(&self, backend: &Backend, period: Duration) -> Result<Sources> {
        Ok(Sources {
            procfs: self.sensors.procfs()?.into(),
            system: backend.system()?,
            monitor: self
                .sensors
                .start_monitor_with(backend, period, self.ecc_interval)?,
            period,
            wants_processes: false,
            kubelet: None,
            wants_slurm: false,
            jobs: self.jobs.store(),
            keeps_accounts: false,
            log: |_| (),
        })
    }
}
