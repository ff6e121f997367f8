//! `gpmu sim`.

mod app;

use anyhow::Result;
use gpmu_sim::socket::{self, Reply, Request};
use gpmu_sim::{Kind, MODELS, Mishap, Workload};
use pmu_core::chip::Target;

use super::one_of;
use crate::context::Context;
use crate::output::{self, row};

const NS_PER_MS: u64 = 1_000_000;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a workload on a simulated GPU
    Run {
        #[command(flatten)]
        work: Work,
        /// Return at once, instead of a few polls after the last wave
        #[arg(long)]
        no_linger: bool,
        /// The kernel's name in a recording
        #[arg(long, default_value = "workload")]
        name: String,
    },
    /// Run a program whose kernels each have a different bottleneck
    App(app::Arguments),
    /// Show what that workload would add to each event, without running it
    Truth(Work),
    /// Make something go wrong with a simulated GPU
    Fault {
        /// What goes wrong; docs/simulator.md describes each
        #[arg(value_parser = one_of(Mishap::ALL), ignore_case = true)]
        fault: Mishap,
        /// How long a stall, an unplug or a refusal lasts
        #[arg(long, default_value_t = 500)]
        ms: u32,
        /// The GPU, by the number of its PMU
        #[arg(long, default_value_t = 0)]
        gpu: usize,
    },
    /// Show what the simulated GPUs are being used for
    Status,
    /// Show the GPUs that can be simulated
    List,
}

#[derive(clap::Args)]
pub(crate) struct Work {
    /// How many waves to launch
    #[arg(long, default_value_t = 32000, value_parser = clap::value_parser!(u64).range(..=Workload::MAX_WAVES))]
    waves: u64,
    /// The share of each shader engine, such as 1,2,3,4; the list repeats for further engines
    #[arg(long, value_delimiter = ',', value_name = "WEIGHTS")]
    se_weights: Vec<u32>,
    /// How long it takes
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=Workload::MAX_DURATION_NS / NS_PER_MS))]
    ms: u64,
    /// What limits it; fingerprint gives every instance a count that spells its position
    #[arg(long, default_value = "balanced", value_parser = one_of(Kind::ALL), ignore_case = true)]
    kind: Kind,
    /// The GPU, by the number of its PMU
    #[arg(long, default_value_t = 0)]
    gpu: usize,
}

impl Work {
    fn workload(&self) -> Workload {
        Workload {
            waves: self.waves,
            weights: self.se_weights.clone(),
            duration_ns: self.ms * NS_PER_MS,
            kind: self.kind,
        }
    }
}

fn list(context: &Context) -> Result<()> {
    let describe = |model: &gpmu_sim::Model| {
        row! {
            "name" => model.names[0],
            "also" => model.names.get(1),
            "arch" => Target(model.target).to_string(),
            "partition_count" => model.partitions,
            "xcc_count" => model.xccs,
            "cu_count" => model.device_info().active_cus / u32::from(model.partitions),
            "l2_channel_count" => u32::from(model.channels) * u32::from(model.xccs),
        }
    };
    output::print(
        context.format(),
        &[],
        &MODELS.iter().map(describe).collect::<Vec<_>>(),
    )
}

pub(crate) fn run(context: &Context, command: Command) -> Result<()> {
    let request = match command {
        Command::List => return list(context),
        Command::Run {
            work,
            no_linger,
            name,
        } => {
            return app::dispatch(
                &context.backend().simulator_socket()?,
                &name,
                work.gpu,
                work.workload(),
                None,
                !no_linger,
            );
        }
        Command::App(arguments) => return app::run(context, &arguments),
        Command::Truth(work) => Request::Truth {
            gpu: work.gpu,
            workload: work.workload(),
        },
        Command::Fault { fault, ms, gpu } => Request::Suffer {
            gpu,
            mishap: fault,
            duration_ns: u64::from(ms) * NS_PER_MS,
        },
        Command::Status => Request::States,
    };
    let rows: Vec<_> = match socket::ask(&context.backend().simulator_socket()?, &request)? {
        Reply::Truth(counts) => counts
            .iter()
            .map(|(name, value)| row!("name" => name, "value" => value, "simulated" => true))
            .collect(),
        Reply::States(states) => {
            let describe = |(index, state): (usize, &gpmu_sim::State)| {
                row! {
                    "gpu" => index,
                    "model" => state.model,
                    "clock_khz" => state.clock_khz,
                    "contexts" => state.contexts,
                    "queues" => state.queues,
                    "jobs" => state.jobs,
                    "counting" => state.counting,
                    "stable_power" => state.stable_power,
                    "violations" => (!state.violations.is_empty()).then(|| state.violations.join("; ")),
                    "simulated" => true,
                }
            };
            states.iter().enumerate().map(describe).collect()
        }
        _ => return Ok(()),
    };
    output::print(context.format(), &[], &rows)
}
