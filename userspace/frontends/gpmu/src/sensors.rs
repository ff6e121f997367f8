//! The options of the commands that read sensors.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use gpmu_telemetry::{Monitor, Options, Processes, Report};
use pmu_core::protocol::PmuName;

use crate::context::Context;

#[derive(clap::Args)]
pub(crate) struct Sensing {
    /// Keep integrated GPUs when there is a discrete one too
    #[arg(long, visible_alias = "all")]
    integrated: bool,
    /// Measure PCIe traffic on Radeons, which makes each reading take a second
    #[arg(long)]
    pub(crate) pcie: bool,
    /// Read this directory instead of /proc
    #[arg(long, value_name = "DIR", default_value = "/proc")]
    procfs: PathBuf,
}

impl Sensing {
    pub(crate) fn monitor(&self, context: &Context, period: Duration) -> Result<Monitor> {
        Ok(Monitor::start(
            context.system()?,
            &Options {
                period,
                integrated: self.integrated,
                pcie: self.pcie,
            },
        ))
    }

    pub(crate) fn processes(&self, context: &Context) -> Result<Processes> {
        if !self.procfs.is_dir() {
            return Err(crate::Usage(format!(
                "--procfs {}: it is not a directory",
                self.procfs.display()
            ))
            .into());
        }
        Ok(Processes::new(&self.procfs, context.system()?))
    }
}

/// The name of the PMU that a GPU has, or would have.
pub(crate) fn pmu(report: &Report<'_>) -> Option<PmuName> {
    report.node.chip().map(|_| PmuName(report.index))
}
