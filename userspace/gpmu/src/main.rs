//! `gpmu`: what an AMD GPU is doing, on the command line.
#![forbid(unsafe_code)]

mod child;
mod commands;
mod context;
mod output;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::commands::{agent, devices, doctor, list, sim, stat};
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
}

#[derive(Subcommand)]
enum Command {
    /// Show the GPUs and their shape
    Devices(devices::Arguments),
    /// Show the events that can be counted
    List(list::Arguments),
    /// Count events while a command runs, or until Ctrl-C
    Stat(stat::Arguments),
    /// Say what is wrong, and how to mend it
    Doctor(doctor::Arguments),
    /// Serve the amdgpu_pmu module; loading that starts this
    Agent,
    /// Give a simulated GPU work or trouble
    #[command(subcommand)]
    Sim(sim::Command),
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

fn run(Cli { global, command }: Cli) -> anyhow::Result<ExitCode> {
    let context = Context::new(global)?;
    match command {
        Command::Devices(arguments) => devices::run(&context, &arguments),
        Command::List(arguments) => list::run(&context, &arguments),
        Command::Stat(arguments) => return stat::run(&context, &arguments),
        Command::Doctor(arguments) => return doctor::run(&context, &arguments),
        Command::Agent => agent::run(&context),
        Command::Sim(command) => sim::run(&context, command),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        // Whoever closed the pipe has read all that they wanted.
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        output::say(format_args!("error: {error:#}"));
        let usage =
            error.is::<Usage>() || matches!(error.downcast_ref(), Some(gpmu_collect::Error::Event(_)));
        ExitCode::from(if usage { 2 } else { 1 })
    })
}
