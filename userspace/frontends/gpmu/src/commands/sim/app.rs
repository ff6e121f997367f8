//! `gpmu sim app`, a simulated program whose kernels each have a different bottleneck.

use anyhow::Result;
use fastrand::Rng;
use gpmu_scope::scope;
use gpmu_session::table::{Schema, Table, TableId, Unit};
use gpmu_sim::{Kind, Workload};

use super::events::{self, Launch, NS_PER_MS};
use crate::commands::one_of;
use crate::context::Context;
use crate::output;

/// `--slow` multiplies a kernel's duration by this.
const SLOWDOWN: f64 = 1.1;
const DEFAULT_STEPS: u32 = 4;
/// With `--short`, the default steps take about as long as without, and this many kernels are
/// launched ahead of the GPU.
const DEFAULT_SHORT_STEPS: u32 = 1500;
const SHORT_QUEUE_DEPTH: usize = 100;
const NS_PER_US: u64 = 1000;

struct Kernel {
    name: &'static str,
    /// The scope in which the kernel is launched. Kernels of one scope are neighbours in the list.
    scope: &'static str,
    kind: Kind,
    waves: u64,
    /// Each shader engine's share of the waves. The list repeats for further engines.
    se_weights: &'static [u32],
    duration_ms: u64,
    /// The waves and the duration with `--short`.
    short_waves: u64,
    short_duration_us: u64,
    vgprs: u32,
    lds_bytes: u32,
    /// The finding that `gpmu report` should give the kernel.
    bottleneck: &'static str,
}

#[rustfmt::skip]
const KERNELS: [Kernel; 5] = [
    Kernel { name: "gemm", scope: "forward", kind: Kind::Compute, waves: 96_000, se_weights: &[1], duration_ms: 80, short_waves: 24_000, short_duration_us: 500, vgprs: 80, lds_bytes: 16_384, bottleneck: "compute-bound" },
    Kernel { name: "transpose", scope: "forward", kind: Kind::Lds, waves: 32_000, se_weights: &[1], duration_ms: 50, short_waves: 8000, short_duration_us: 40, vgprs: 24, lds_bytes: 8192, bottleneck: "lds-conflicts" },
    Kernel { name: "stream_copy", scope: "update", kind: Kind::Memory, waves: 64_000, se_weights: &[1], duration_ms: 60, short_waves: 16_000, short_duration_us: 120, vgprs: 16, lds_bytes: 0, bottleneck: "memory-bound" },
    Kernel { name: "sparse_reduce", scope: "update", kind: Kind::Balanced, waves: 32_000, se_weights: &[1, 2, 3, 10], duration_ms: 50, short_waves: 4000, short_duration_us: 20, vgprs: 40, lds_bytes: 1024, bottleneck: "imbalance" },
    Kernel { name: "final_sum", scope: "update", kind: Kind::Balanced, waves: 32, se_weights: &[1], duration_ms: 40, short_waves: 32, short_duration_us: 5, vgprs: 16, lds_bytes: 1024, bottleneck: "small-grid" },
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Run the kernels this many times [default: 4, or 1500 with --short]
    #[arg(long)]
    steps: Option<u32>,
    /// Run kernels of 5 to 500 microseconds back to back, as real programs do, instead of kernels
    /// that each last for several polls
    #[arg(long)]
    short: bool,
    /// Run each kernel for this percentage of its default duration
    #[arg(
        long,
        value_name = "PERCENT",
        default_value_t = 100,
        value_parser = clap::value_parser!(u32).range(1..=100_000)
    )]
    scale: u32,
    /// Let each duration vary by up to this percentage
    #[arg(
        long,
        value_name = "PERCENT",
        default_value_t = 0,
        value_parser = clap::value_parser!(u32).range(..100)
    )]
    noise: u32,
    /// Seed the noise with this number [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// Make this kernel 10% slower
    #[arg(
        long,
        value_name = "KERNEL",
        value_parser = one_of(KERNELS.map(|kernel| (kernel.name, kernel.name)))
    )]
    slow: Option<&'static str>,
    /// Show the kernels instead of running them
    #[arg(long)]
    list: bool,
    /// Run on this GPU, by the number of its PMU
    #[arg(long, default_value_t = 0)]
    gpu: usize,
}

impl Arguments {
    fn steps(&self) -> u32 {
        match self.steps {
            Some(steps) => steps,
            None if self.short => DEFAULT_SHORT_STEPS,
            None => DEFAULT_STEPS,
        }
    }

    /// Returns what `kernel` does, before any scaling.
    fn workload(&self, kernel: &Kernel) -> Workload {
        let mut workload = Workload {
            waves: kernel.waves,
            weights: kernel.se_weights.into(),
            duration_ns: kernel.duration_ms * NS_PER_MS,
            kind: kernel.kind,
        };
        if self.short {
            workload.waves = kernel.short_waves;
            workload.duration_ns = kernel.short_duration_us * NS_PER_US;
        }
        workload
    }

    /// Launches `kernel`, with its duration scaled and its noise drawn.
    fn launch(&self, kernel: &Kernel, random: &mut Rng) -> Launch {
        let noise = f64::from(self.noise) / 100.0 * (2.0 * random.f64() - 1.0);
        let mut factor = f64::from(self.scale) / 100.0 * (1.0 + noise);
        if self.slow == Some(kernel.name) {
            factor *= SLOWDOWN;
        }
        let mut workload = self.workload(kernel);
        workload.duration_ns = ((workload.duration_ns as f64 * factor) as u64).max(1);
        Launch::new(kernel.name, workload, kernel.vgprs, kernel.lds_bytes)
    }
}

pub(super) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    if arguments.list {
        return output::print_table(context.format(), &kernel_table(arguments));
    }
    let socket = context.backend().simulator_socket()?;
    let mut random = arguments.seed.map_or_else(Rng::new, Rng::with_seed);

    let queue_depth = if arguments.short {
        SHORT_QUEUE_DEPTH
    } else {
        1
    };
    let mut queue = Vec::new();

    events::copy(arguments.gpu, "host_to_device");
    for _ in 0..arguments.steps() {
        let _step = scope("step");
        for phase in KERNELS.chunk_by(|a, b| a.scope == b.scope) {
            let _phase = scope(phase[0].scope);
            for kernel in phase {
                queue.push(arguments.launch(kernel, &mut random));
                if queue.len() == queue_depth {
                    events::run_launches(&socket, arguments.gpu, &queue)?;
                    queue.clear();
                }
            }
        }
    }
    events::run_launches(&socket, arguments.gpu, &queue)?;
    events::copy(arguments.gpu, "device_to_host");
    Ok(())
}

/// Returns the name by which `gpmu sim run --kind` knows a kind.
fn kind_name(kind: Kind) -> Option<&'static str> {
    let (name, _) = Kind::ALL.into_iter().find(|&(_, known)| known == kind)?;
    Some(name)
}

fn kernel_table(arguments: &Arguments) -> Table {
    let mut schema = Schema::<Kernel>::default();
    schema.add("name", Unit::Text, |kernel| kernel.name);
    schema.add("kind", Unit::Text, |kernel| kind_name(kernel.kind));
    schema.add("waves", Unit::Number, |kernel| {
        arguments.workload(kernel).waves
    });
    schema
        .add("se_weights", Unit::Text, |kernel| {
            kernel.se_weights.to_vec()
        })
        .label("SE weights");
    if arguments.short {
        schema.add("us", Unit::Number, |kernel| kernel.short_duration_us);
    } else {
        schema.add("ms", Unit::Number, |kernel| kernel.duration_ms);
    }
    schema.add("bottleneck", Unit::Text, |kernel| kernel.bottleneck);
    schema.table(TableId::Plain, &KERNELS)
}
