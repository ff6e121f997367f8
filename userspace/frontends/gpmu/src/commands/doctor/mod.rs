//! `gpmu doctor`.

mod checks;
mod hardware;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::context::Context;
use crate::output::{self, Format, row};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Test the GPUs themselves, from harmless to bolder steps. It needs no module. Save your work first
    #[arg(long)]
    hardware: bool,
    /// Where --hardware writes its report
    #[arg(long, value_name = "FILE", default_value = "gpmu-hardware-report.txt")]
    report: PathBuf,
    /// Test only this GPU, by the number of its PMU
    #[arg(long, value_name = "N", requires = "hardware")]
    gpu: Option<usize>,
    /// Be the other process of --hardware, on the GPU with this render node
    #[arg(long, hide = true, value_name = "MINOR")]
    launch_waves: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Ok,
    Warning,
    Problem,
}

/// The outcome of one check.
struct Finding {
    check: String,
    verdict: Verdict,
    detail: String,
    /// The command that mends it.
    remedy: Option<String>,
}

impl Finding {
    fn ok(check: &str, detail: impl Into<String>) -> Self {
        Self {
            check: check.into(),
            verdict: Verdict::Ok,
            detail: detail.into(),
            remedy: None,
        }
    }

    fn problem(check: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Problem,
            remedy: Some(remedy.into()),
            ..Self::ok(check, detail)
        }
    }

    fn warning(check: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Warning,
            ..Self::problem(check, detail, remedy)
        }
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let findings = match arguments.launch_waves {
        Some(minor) => return hardware::launch_waves(context, minor).map(|()| ExitCode::SUCCESS),
        None if arguments.hardware => hardware::test(context, arguments.gpu, &arguments.report)?,
        None => checks::all(context),
    };
    let mut rows = Vec::new();
    for Finding {
        check,
        verdict,
        detail,
        remedy,
    } in &findings
    {
        let status = match verdict {
            Verdict::Ok => "ok",
            Verdict::Warning => "warning",
            Verdict::Problem => "problem",
        };
        rows.push(
            row!("check" => check, "status" => status, "detail" => detail, "remedy" => remedy),
        );
        // In a table the remedy reads better on a line of its own.
        if let Some(remedy) = remedy
            .as_ref()
            .filter(|_| context.format() == Format::Table)
        {
            rows.push(
                row!("check" => "", "status" => "", "detail" => format!("-> {remedy}"), "remedy" => remedy),
            );
        }
    }
    output::print(context.format(), &["remedy"], &rows)?;
    Ok(ExitCode::from(u8::from(
        findings
            .iter()
            .any(|finding| finding.verdict == Verdict::Problem),
    )))
}
