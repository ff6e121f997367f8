//! The options of the commands that read sensors.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use gpmu_telemetry::{Monitor, Options, Processes};

use crate::backend::Backend;
use crate::usage::Usage;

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
        let options = Options {
            period,
            integrated: self.integrated,
            pcie: self.pcie,
        };
        Ok(Monitor::start(backend.system()?, &options))
    }

    /// Returns a scanner for the processes that use the backend's GPUs.
    pub(crate) fn processes(&self, backend: &Backend) -> Result<Processes> {
        if !self.procfs.is_dir() {
            let procfs = self.procfs.display();
            bail!(Usage(format!("--procfs {procfs}: it is not a directory")));
        }
        Ok(Processes::new(&self.procfs, backend.system()?))
    }
}
