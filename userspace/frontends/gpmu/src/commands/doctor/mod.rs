//! `gpmu doctor`, which checks everything between the user and a count, and gives a remedy for
//! each problem.

mod counting;
mod finding;
mod hardware;
mod print;
mod report;
mod setup;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use self::finding::Finding;
use self::print::print;
use crate::context::Context;
use crate::{output, time};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Test the GPUs themselves, from the safest step to the riskiest. This needs no module. Save
    /// your work first
    #[arg(long)]
    hardware: bool,
    /// Write the report of --hardware to this file, and beside it as JSON
    #[arg(long, value_name = "FILE", default_value = "gpmu-hardware-report.txt")]
    report: PathBuf,
    /// Test only this GPU, by the number of its PMU
    #[arg(long, value_name = "N", requires = "hardware")]
    gpu: Option<usize>,
    /// Count under load for this long [default: 10s, or 0.2s on a simulated GPU]
    #[arg(long, value_name = "SECONDS", requires = "hardware", value_parser = time::seconds)]
    soak: Option<Duration>,
    /// Judge the JSON report of an earlier --hardware again, without any GPU
    #[arg(long, value_name = "FILE", conflicts_with = "hardware")]
    replay: Option<PathBuf>,
    /// Launch the waves of one check of --hardware, on the GPU with this render node
    #[arg(long, hide = true, value_name = "MINOR")]
    launch_waves: Option<u32>,
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let backend = context.backend();
    if let Some(render_minor) = arguments.launch_waves {
        hardware::launch_waves(backend, render_minor)?;
        return Ok(ExitCode::SUCCESS);
    }
    let findings = if arguments.hardware {
        hardware::test(backend, arguments.gpu, arguments.soak, &arguments.report)?
    } else if let Some(path) = &arguments.replay {
        report::replay(path)?
    } else {
        setup::check(backend)
    };
    output::ignore_closed_pipe(print(&findings, context.format()))?;
    if findings.iter().any(Finding::is_problem) {
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}
