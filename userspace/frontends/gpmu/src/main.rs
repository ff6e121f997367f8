//! `gpmu`: what an AMD GPU is doing, on the command line.
#![forbid(unsafe_code)]

mod capture;
mod child;
mod commands;
mod context;
mod input;
mod metrics;
mod output;
mod sensors;
mod signals;
mod time;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::commands::*;
use crate::context::Context;
use crate::output::Format;

/// Counts what an AMD GPU is doing.
#[derive(Parser)]
#[command(
    version,
    after_help = "No GPU at hand? Try: gpmu --sim gfx1201 stat --by se -e sq_waves -- gpmu sim run"
)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

/// The options of every command.
#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// How to print data
    #[arg(long, global = true, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Drive the GPUs from this process, without the module
    #[arg(long, global = true)]
    direct: bool,
    /// Use simulated GPUs, such as gfx1201 or 2xgfx942,gfx1103 ('gpmu sim list' shows them)
    #[arg(long, global = true, value_name = "GPU", conflicts_with = "sysfs")]
    sim: Option<String>,
    /// Read this directory instead of /sys
    #[arg(long, global = true, value_name = "DIR")]
    sysfs: Option<PathBuf>,
    /// The agent's configuration [default: /etc/gpmu/agent.toml]
    #[arg(long, global = true, value_name = "FILE", env = "GPMU_CONFIG")]
    config: Option<PathBuf>,
    #[command(flatten)]
    definitions: metrics::Definitions,
}

#[derive(Subcommand)]
enum Command {
    /// Show the GPUs and their shape
    Devices(devices::Arguments),
    /// Show the events, metrics and fields that can be counted
    List(list::Arguments),
    /// Show a metric's formula, its inputs, their groups and the source of each constant
    Explain(explain::Arguments),
    /// Count events and metrics while a command runs, or until Ctrl-C
    Stat(stat::Arguments),
    /// Read the sensors, or see which processes use the GPUs
    Telemetry(telemetry::Arguments),
    /// Watch a GPU live: a heat map of its engines, history, sensors and processes
    Top(top::Arguments),
    /// Export sensors and metrics to Prometheus
    Serve(serve::Arguments),
    /// Record counters, telemetry, kernels and scopes on one clock
    Record(Box<record::Arguments>),
    /// Say which kernel is slow, and why
    Report(report::Arguments),
    /// Show the times, counters or metrics of each kernel or scope
    Kernels(kernels::Arguments),
    /// Compare two profiles, allowing for noise
    Diff(diff::Arguments),
    /// Convert a profile for Perfetto, or to tables
    Export(export::Arguments),
    /// Open any capture in a browser
    View(view::Arguments),
    /// Analyse a thread trace
    #[command(subcommand)]
    Trace(trace::Command),
    /// Show how many waves of a kernel fit, and what limits them
    Occupancy(occupancy::Arguments),
    /// List the instructions of kernels
    Isa(isa::Arguments),
    /// Say what is wrong, and how to mend it
    Doctor(doctor::Arguments),
    /// Serve the amdgpu_pmu module; loading that starts this
    Agent,
    /// Serve coding agents through the Model Context Protocol, on stdin and stdout
    Mcp(mcp::Arguments),
    /// Give a simulated GPU work or trouble
    #[command(subcommand)]
    Sim(sim::Command),
    /// Print a script that completes gpmu's arguments in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the manual page, or write that of every command
    Man {
        /// The folder to write them to
        folder: Option<PathBuf>,
    },
}

/// An error in what the user asked for, as opposed to a failure.
#[derive(Debug)]
struct Usage(String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

fn is_usage(error: &anyhow::Error) -> bool {
    error.is::<Usage>()
        || error.is::<gpmu_metrics::Error>()
        || error
            .downcast_ref()
            .is_some_and(gpmu_session::Error::is_usage)
        || matches!(error.downcast_ref(), Some(gpmu_collect::Error::Event(_)))
}

fn run(Cli { global, command }: Cli) -> anyhow::Result<ExitCode> {
    let context = Context::new(global)?;
    if !matches!(command, Command::Agent) {
        signals::clean_up_on_them()?;
    }
    match command {
        Command::Devices(arguments) => devices::run(&context, &arguments),
        Command::List(arguments) => list::run(&context, &arguments),
        Command::Explain(arguments) => explain::run(&context, &arguments),
        Command::Telemetry(arguments) => telemetry::run(&context, &arguments),
        Command::Top(arguments) => top::run(&context, &arguments),
        Command::Serve(arguments) => serve::run(&context, &arguments),
        Command::Stat(arguments) => return stat::run(&context, &arguments),
        Command::Doctor(arguments) => return doctor::run(&context, &arguments),
        Command::Record(arguments) => return record::run(&context, &arguments),
        Command::Report(arguments) => report::run(&context, &arguments),
        Command::Kernels(arguments) => kernels::run(&context, &arguments),
        Command::Diff(arguments) => return diff::run(&context, &arguments),
        Command::Export(arguments) => export::run(&context, &arguments),
        Command::View(arguments) => view::run(&context, &arguments),
        Command::Mcp(arguments) => mcp::run(&context, &arguments),
        Command::Trace(command) => trace::run(&context, &command),
        Command::Occupancy(arguments) => occupancy::run(&context, &arguments),
        Command::Isa(arguments) => isa::run(&context, &arguments),
        Command::Agent => agent::run(&context),
        Command::Sim(command) => sim::run(&context, command),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { folder } => manual::pages(folder.as_deref()),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        // Whoever closed the pipe has read all that they wanted.
        let mut causes = error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<std::io::Error>());
        if causes.any(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::say(format_args!("error: {error:#}"));
        let formula = match error.downcast_ref() {
            Some(gpmu_session::Error::Metric(error)) => Some(error),
            _ => error.downcast_ref::<gpmu_metrics::Error>(),
        };
        formula
            .and_then(|error| error.excerpt())
            .iter()
            .flatten()
            .for_each(|line| output::say(format_args!("  {line}")));
        ExitCode::from(if is_usage(&error) { 2 } else { 1 })
    })
}
