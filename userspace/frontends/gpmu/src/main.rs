//! `gpmu` shows on the command line what an AMD GPU is doing.
//!
//! This crate parses arguments and prints. Each subcommand has a module in [`commands`], and gets
//! the global options as a [`Context`]. The work itself is done by the library crates.
#![forbid(unsafe_code)]

mod backend;
mod commands;
mod context;
mod error;
mod input;
mod metrics;
mod output;
mod sensors;
mod time;
mod usage;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;
use crate::context::{Context, GlobalOptions};
use crate::usage::Usage;

/// Counts what an AMD GPU is doing.
#[derive(Parser)]
#[command(
    version,
    args_override_self = true,
    after_help = "No GPU at hand? Try: gpmu --sim gfx1201 stat --by se -e sq_waves -- gpmu sim run"
)]
struct Cli {
    #[command(flatten)]
    global: GlobalOptions,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the GPUs and their topology
    Devices(devices::Arguments),
    /// Show the events, metrics and RDC fields that can be counted
    List(list::Arguments),
    /// Show a metric's formula, its input counters, their groups and the source of each constant
    Explain(explain::Arguments),
    /// Count events and metrics while a command runs, or until Ctrl-C
    Stat(stat::Arguments),
    /// Read the sensors, or see which processes use the GPUs
    Telemetry(telemetry::Arguments),
    /// Watch the GPUs live with their processes and jobs, or one with a heat map of its engines
    Top(top::Arguments),
    /// Export sensors, health and metrics to Prometheus
    Serve(serve::Arguments),
    /// Add up the energy, load, memory and errors of a job, as from Slurm's prolog to its epilog
    #[command(subcommand)]
    Job(job::Command),
    /// Record counters, telemetry, kernels and scopes on one clock
    Record(Box<record::Arguments>),
    /// Say where the time went, which kernel is slow, and why
    Report(report::Arguments),
    /// Show where the time of a run went: compute, communication, copies and gaps
    Breakdown(breakdown::Arguments),
    /// Show the times, counters or metrics of each kernel, scope, family, operator or step
    Kernels(kernels::Arguments),
    /// Show a kernel's speed of light, memory chart, instruction mix and other counter panels
    Panels(panels::Arguments),
    /// Compare two profiles, allowing for noise, and fail on a regression
    Diff(diff::Arguments),
    /// Convert a profile for Perfetto, or to tables
    Export(export::Arguments),
    /// Open any capture in a browser
    View(view::Arguments),
    /// Analyse a thread trace
    #[command(subcommand)]
    Trace(trace::Command),
    /// Show how many waves of a kernel fit on a SIMD, and what limits them
    Occupancy(occupancy::Arguments),
    /// List the instructions of kernels
    Isa(isa::Arguments),
    /// Check whether counting works, and say how to fix what does not
    Doctor(doctor::Arguments),
    /// Run the agent that programs the counters for the amdgpu_pmu module, which starts it
    Agent,
    /// Hold a KFD queue for the gpmu that started this one
    #[command(hide = true)]
    QueueHelper {
        /// Use the simulator that listens here, instead of the real GPUs
        #[arg(long)]
        socket: Option<PathBuf>,
    },
    /// Serve coding agents through the Model Context Protocol, on stdin and stdout
    Mcp(mcp::Arguments),
    /// Run workloads and HIP programs on a simulated GPU, or inject faults into it
    #[command(subcommand)]
    Sim(sim::Command),
    /// Print a script that completes gpmu's arguments in a shell
    Completions {
        /// Write the script for this shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print gpmu's manual page, or write a page for every command
    Man {
        /// Write the pages to this folder
        folder: Option<PathBuf>,
    },
}

impl Command {
    fn is_about_sensors(&self) -> bool {
        matches!(
            self,
            Self::Telemetry(_) | Self::Top(_) | Self::Serve(_) | Self::Job(_)
        )
    }

    /// Returns whether the command reads a capture, and so takes a time that only that decides.
    fn is_analysis(&self) -> bool {
        matches!(
            self,
            Self::Report(_)
                | Self::Breakdown(_)
                | Self::Kernels(_)
                | Self::Panels(_)
                | Self::Diff(_)
                | Self::Export(_)
                | Self::View(_)
                | Self::Trace(_)
                | Self::Occupancy(_)
                | Self::Isa(_)
        )
    }
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    let mut context = Context::new(cli.global)?;
    if cli.command.is_about_sensors() {
        context.backend_mut().join_simulator_of_environment();
    }
    // The agent and its helpers make no temporary files.
    if !matches!(cli.command, Command::Agent | Command::QueueHelper { .. }) {
        gpmu_record::signals::remove_temporary_files_on_termination()?;
    }
    let is_analysis = cli.command.is_analysis();
    let _step = is_analysis.then(|| gpmu_progress::begin("Working", 0));
    if is_analysis || matches!(cli.command, Command::Record(_)) {
        output::show_progress();
    }
    match cli.command {
        // These commands choose their own exit status.
        Command::Stat(arguments) => return stat::run(&context, &arguments),
        Command::Record(arguments) => return record::run(&context, &arguments),
        Command::Diff(arguments) => return diff::run(&context, &arguments),
        Command::Doctor(arguments) => return doctor::run(&context, &arguments),
        Command::Sim(command) => return sim::run(&context, command),

        Command::Devices(arguments) => devices::run(&context, &arguments)?,
        Command::List(arguments) => list::run(&context, &arguments)?,
        Command::Explain(arguments) => explain::run(&context, &arguments)?,
        Command::Telemetry(arguments) => telemetry::run(&context, &arguments)?,
        Command::Top(arguments) => top::run(&context, &arguments)?,
        Command::Serve(arguments) => serve::run(&context, &arguments)?,
        Command::Job(command) => job::run(&context, command)?,
        Command::Report(arguments) => report::run(&context, &arguments)?,
        Command::Breakdown(arguments) => breakdown::run(&context, &arguments)?,
        Command::Kernels(arguments) => kernels::run(&context, &arguments)?,
        Command::Panels(arguments) => panels::run(&context, &arguments)?,
        Command::Export(arguments) => export::run(&context, &arguments)?,
        Command::View(arguments) => view::run(&context, &arguments)?,
        Command::Mcp(arguments) => mcp::run(&context, &arguments)?,
        Command::Trace(command) => trace::run(&context, &command)?,
        Command::Occupancy(arguments) => occupancy::run(&context, &arguments)?,
        Command::Isa(arguments) => isa::run(&context, &arguments)?,
        Command::Agent => agent::run(&context)?,
        Command::QueueHelper { socket } => agent::run_helper(socket.as_deref())?,
        Command::Completions { shell } => manual::print_completions(Cli::command(), shell)?,
        Command::Man { folder } => manual::write_pages(Cli::command(), folder.as_deref())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let outcome = run(Cli::parse());
    output::end_progress();
    output::count_repeated_warnings();
    match outcome {
        Ok(status) => status,
        Err(error) => error::report(&error),
    }
}
