//! `gpmu sim`, which talks to a simulator: that of `--sim`, of the parent process or of the agent.

mod app;
mod events;
mod exec;

use std::process::ExitCode;

use anyhow::{Result, bail};
use gpmu_session::table::{Schema, Table, TableId, Unit};
use gpmu_sim::socket::{self, Client, Reply, Request};
use gpmu_sim::{DeviceEnergy, Disturbance, Fault, Kind, MODELS, Model, Quirk, State, Workload};
use pmu_core::chip::Target;

use self::events::NS_PER_MS;
use super::{non_empty, one_of};
use crate::context::Context;
use crate::output;

const UNEXPECTED_REPLY: &str = "the simulator gave an answer of the wrong kind";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a workload on a simulated GPU
    Run {
        #[command(flatten)]
        workload: WorkloadArguments,
        /// Return at once, instead of a few polls after the last wave
        #[arg(long)]
        no_linger: bool,
        /// Give the kernel this name in a recording
        #[arg(long, default_value = "workload")]
        name: String,
    },
    /// Run a program whose kernels each have a different bottleneck
    App(app::Arguments),
    /// Run an unmodified HIP program on a simulated GPU, which does not execute its kernels
    Exec(exec::Arguments),
    /// Show what a workload would add to each event, without running it
    Truth(WorkloadArguments),
    /// Inject a fault into a simulated GPU
    Fault {
        /// Inject this fault; docs/simulator.md describes each
        #[arg(value_parser = one_of(Injection::all()), ignore_case = true)]
        fault: Injection,
        /// Make a stall, an unplug or a refusal last this many milliseconds
        #[arg(long, default_value_t = 500)]
        ms: u32,
        /// Inject it into this GPU, by the number of its PMU
        #[arg(long, default_value_t = 0)]
        gpu: usize,
    },
    /// Show the contexts, queues and power state of each simulated GPU
    Status,
    /// Show the exact energy that each simulated GPU has used
    Energy,
    /// Show the GPUs that can be simulated
    List,
}

/// What `gpmu sim fault` can do to a GPU.
#[derive(Clone, Copy)]
pub(crate) enum Injection {
    Fault(Fault),
    /// The [`Quirk`] with this name.
    Quirk(&'static str),
}

impl Injection {
    fn all() -> Vec<(&'static str, Self)> {
        let mut all = Vec::new();
        for (name, fault) in Fault::ALL {
            all.push((name, Self::Fault(fault)));
        }
        for &(name, _) in Quirk::ALL {
            all.push((name, Self::Quirk(name)));
        }
        all
    }
}

#[derive(clap::Args)]
pub(crate) struct WorkloadArguments {
    /// Launch this many waves
    #[arg(
        long,
        default_value_t = 32000,
        value_parser = clap::value_parser!(u64).range(..=Workload::MAX_WAVES)
    )]
    waves: u64,
    /// Share the waves among the shader engines by these weights, such as 1,2,3,4. The list repeats
    /// for further engines
    #[arg(long, value_delimiter = ',', value_name = "WEIGHTS")]
    se_weights: Vec<u32>,
    /// Take this many milliseconds
    #[arg(
        long,
        default_value_t = 100,
        value_parser = clap::value_parser!(u64).range(1..=Workload::MAX_DURATION_NS / NS_PER_MS)
    )]
    ms: u64,
    /// Choose the bottleneck. With fingerprint, each instance's count spells its position instead
    #[arg(long, default_value = "balanced", value_parser = one_of(Kind::ALL), ignore_case = true)]
    kind: Kind,
    /// Use this GPU, by the number of its PMU
    #[arg(long, default_value_t = 0)]
    gpu: usize,
}

impl WorkloadArguments {
    fn to_workload(&self) -> Workload {
        Workload {
            waves: self.waves,
            weights: self.se_weights.clone(),
            duration_ns: self.ms * NS_PER_MS,
            kind: self.kind,
        }
    }
}

pub(crate) fn run(context: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Exec(arguments) => return exec::run(context, &arguments),
        Command::Run {
            workload,
            no_linger,
            name,
        } => {
            let socket = context.backend().simulator_socket()?;
            let gpu = workload.gpu;
            events::run_workload(&socket, gpu, &name, workload.to_workload(), !no_linger)?;
        }
        Command::App(arguments) => app::run(context, &arguments)?,
        Command::Truth(workload) => print_truth(context, &workload)?,
        Command::Fault { fault, ms, gpu } => inject(context, fault, gpu, ms)?,
        Command::Status => print_status(context)?,
        Command::Energy => print_energy(context)?,
        Command::List => output::print_table(context.format(), &model_table())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn inject(context: &Context, injection: Injection, gpu: usize, ms: u32) -> Result<()> {
    match injection {
        Injection::Fault(fault) => {
            let request = Request::Suffer {
                gpu,
                mishap: fault,
                duration_ns: u64::from(ms) * NS_PER_MS,
            };
            ask(context, &request)?;
        }
        Injection::Quirk(name) => {
            Client(&context.backend().simulator_socket()?).apply(gpu, name)?
        }
    }
    Ok(())
}

fn ask(context: &Context, request: &Request) -> Result<Reply> {
    let socket = context.backend().simulator_socket()?;
    Ok(socket::ask(&socket, request)?)
}

fn print_truth(context: &Context, workload: &WorkloadArguments) -> Result<()> {
    let request = Request::Truth {
        gpu: workload.gpu,
        workload: workload.to_workload(),
    };
    let Reply::Truth(counts) = ask(context, &request)? else {
        bail!(UNEXPECTED_REPLY);
    };
    let mut schema = Schema::<(String, u64)>::default();
    schema.add("name", Unit::Text, |(name, _)| name.clone());
    schema.add("value", Unit::Number, |(_, count)| *count);
    output::print_labelled(
        context.format(),
        schema.table(TableId::Plain, &counts),
        true,
    )
}

/// One simulated GPU's state, with the number of its PMU.
struct GpuStatus {
    number: usize,
    state: State,
    disturbance: Disturbance,
}

fn print_status(context: &Context) -> Result<()> {
    let Reply::States(states) = ask(context, &Request::States)? else {
        bail!(UNEXPECTED_REPLY);
    };
    let disturbances = Client(&context.backend().simulator_socket()?).disturbances()?;
    let mut gpus = Vec::new();
    for (number, (state, disturbance)) in states.into_iter().zip(disturbances).enumerate() {
        gpus.push(GpuStatus {
            number,
            state,
            disturbance,
        });
    }

    let mut schema = Schema::<GpuStatus>::default();
    schema.add("gpu", Unit::Identifier, |gpu| gpu.number);
    schema.add("model", Unit::Text, |gpu| gpu.state.model.clone());
    schema
        .add("clock_khz", Unit::Number, |gpu| gpu.state.clock_khz)
        .label("clock (kHz)");
    schema.add("contexts", Unit::Number, |gpu| gpu.state.contexts);
    schema.add("queues", Unit::Number, |gpu| gpu.state.queues);
    schema.add("jobs", Unit::Number, |gpu| gpu.state.jobs);
    schema.add("counting", Unit::Flag, |gpu| gpu.state.counting);
    schema.add("stable_power", Unit::Flag, |gpu| gpu.state.stable_power);
    schema.add("violations", Unit::Sentence, |gpu| {
        non_empty(&gpu.state.violations.join("; "))
    });
    schema.add("cache_invalidations", Unit::Number, |gpu| {
        gpu.disturbance.cache_invalidations
    });
    schema.add("preemptions", Unit::Number, |gpu| {
        gpu.disturbance.preemptions
    });
    schema.add("time_sliced", Unit::Flag, |gpu| {
        gpu.disturbance.is_time_sliced
    });
    output::print_labelled(context.format(), schema.table(TableId::Plain, &gpus), true)
}

fn print_energy(context: &Context) -> Result<()> {
    let energies = Client(&context.backend().simulator_socket()?).energies()?;
    let mut schema = Schema::<DeviceEnergy>::default();
    schema.add("gpu", Unit::Identifier, |device| device.gpu);
    schema
        .add("energy_j", Unit::Number, |device| device.joules)
        .label("energy (J)");
    output::print_labelled(
        context.format(),
        schema.table(TableId::Plain, &energies),
        true,
    )
}

/// Returns the GPUs that can be simulated. The counts are those of one partition.
fn model_table() -> Table {
    let mut schema = Schema::<Model>::default();
    schema.add("name", Unit::Text, |model| model.names.first().copied());
    schema.add("also", Unit::Text, |model| model.names.get(1).copied());
    schema.add("arch", Unit::Text, |model| Target(model.target).to_string());
    schema
        .add("partition_count", Unit::Number, |model| model.partitions)
        .label("partitions");
    schema
        .add("xcc_count", Unit::Number, |model| model.xccs)
        .label("XCCs");
    schema
        .add("cu_count", Unit::Number, |model| {
            model.device_info().active_cus / u32::from(model.partitions)
        })
        .label("CUs");
    schema
        .add("l2_channel_count", Unit::Number, |model| {
            u32::from(model.channels) * u32::from(model.xccs)
        })
        .label("L2 channels");
    schema.table(TableId::Plain, MODELS.iter())
}
