//! A simulated program, whose kernels each have a different bottleneck. It tells a recorder what
//! rocprofv3 would.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use gpmu_scope::{now_ns, scope, send};
use gpmu_sim::socket::{self, Reply, Request};
use gpmu_sim::{Kind, Workload};

use super::NS_PER_MS;
use crate::commands::one_of;
use crate::context::Context;
use crate::output::{self, row};

const WORKGROUP: u64 = 256;
const WAVES_IN_GROUP: u64 = 4;
const COPY_BYTES: u64 = 64 << 20;
const COPY: Duration = Duration::from_millis(3);

struct Kernel {
    name: &'static str,
    scope: &'static str,
    kind: Kind,
    waves: u64,
    weights: &'static [u32],
    ms: u64,
    /// VGPRs and bytes of LDS.
    uses: [u32; 2],
    /// The finding that it should get.
    bottleneck: &'static str,
}

#[rustfmt::skip]
const KERNELS: [Kernel; 5] = [
    Kernel { name: "gemm", scope: "forward", kind: Kind::Compute, waves: 96_000, weights: &[1], ms: 80, uses: [80, 16_384], bottleneck: "compute-bound" },
    Kernel { name: "transpose", scope: "forward", kind: Kind::Lds, waves: 32_000, weights: &[1], ms: 50, uses: [24, 8192], bottleneck: "lds-conflicts" },
    Kernel { name: "stream_copy", scope: "update", kind: Kind::Memory, waves: 64_000, weights: &[1], ms: 60, uses: [16, 0], bottleneck: "memory-bound" },
    Kernel { name: "sparse_reduce", scope: "update", kind: Kind::Balanced, waves: 32_000, weights: &[1, 2, 3, 10], ms: 50, uses: [40, 1024], bottleneck: "imbalance" },
    Kernel { name: "final_sum", scope: "update", kind: Kind::Balanced, waves: 32, weights: &[1], ms: 40, uses: [16, 1024], bottleneck: "small-grid" },
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// How many times it runs its kernels
    #[arg(long, default_value_t = 4)]
    steps: u32,
    /// Run at this percentage of the usual durations
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    scale: u32,
    /// Let each duration vary by up to this percentage
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..100))]
    noise: u32,
    /// The seed of that noise [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// Make this kernel 10% slower
    #[arg(long, value_name = "KERNEL", value_parser = one_of(KERNELS.map(|kernel| (kernel.name, kernel.name))))]
    slow: Option<&'static str>,
    /// Show the kernels instead
    #[arg(long)]
    list: bool,
    /// The GPU, by the number of its PMU
    #[arg(long, default_value_t = 0)]
    gpu: usize,
}

/// Runs a workload as a kernel that uses so many VGPRs and bytes of LDS.
pub(super) fn dispatch(
    simulator: &Path,
    name: &str,
    gpu: usize,
    workload: Workload,
    uses: Option<[u32; 2]>,
    linger: bool,
) -> Result<()> {
    let (launched_ns, duration_ns, grid) = (
        now_ns(),
        workload.duration_ns,
        (workload.waves.div_ceil(WAVES_IN_GROUP) * WORKGROUP).min(u32::MAX.into()),
    );
    let Reply::Ran(end_ns) = socket::ask(
        simulator,
        &Request::Run {
            gpu,
            workload,
            linger,
        },
    )?
    else {
        bail!("the simulator ran nothing")
    };
    let end_ns = end_ns + gpmu_uapi::suspended_ns();
    let uses = uses.map_or(String::new(), |[vgpr, lds]| {
        format!(",\"vgpr\":{vgpr},\"lds_bytes\":{lds}")
    });
    let times = format!(
        ",\"launched_ns\":{launched_ns},\"start_ns\":{},\"end_ns\":{end_ns}",
        end_ns.saturating_sub(duration_ns)
    );
    send(
        "kernel",
        name,
        &format!(
            "{times},\"gpu\":{gpu},\"grid\":{grid},\"workgroup\":{WORKGROUP}{uses},\"simulated\":true"
        ),
    );
    Ok(())
}

fn copy(direction: &str) {
    let start_ns = now_ns();
    std::thread::sleep(COPY);
    send(
        "copy",
        direction,
        &format!(
            ",\"start_ns\":{start_ns},\"end_ns\":{},\"bytes\":{COPY_BYTES},\"simulated\":true",
            now_ns()
        ),
    );
}

pub(super) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    if arguments.list {
        let describe = |kernel: &Kernel| row!("name" => kernel.name, "kind" => kernel.kind, "waves" => kernel.waves, "se_weights" => kernel.weights, "ms" => kernel.ms, "bottleneck" => kernel.bottleneck);
        return output::print(
            context.format(),
            &[],
            &KERNELS.iter().map(describe).collect::<Vec<_>>(),
        );
    }
    let (simulator, mut random) = (
        context.backend().simulator_socket()?,
        arguments
            .seed
            .map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed),
    );
    copy("host_to_device");
    for _ in 0..arguments.steps {
        let _step = scope("step");
        for phase in KERNELS.chunk_by(|a, b| a.scope == b.scope) {
            let _phase = scope(phase[0].scope);
            for kernel in phase {
                let noise = 1.0 + f64::from(arguments.noise) / 100.0 * (2.0 * random.f64() - 1.0);
                let factor = f64::from(arguments.scale) / 100.0
                    * noise
                    * if arguments.slow == Some(kernel.name) {
                        1.1
                    } else {
                        1.0
                    };
                let duration_ns = ((kernel.ms * NS_PER_MS) as f64 * factor) as u64;
                let workload = Workload {
                    waves: kernel.waves,
                    weights: kernel.weights.into(),
                    duration_ns,
                    kind: kernel.kind,
                };
                dispatch(
                    &simulator,
                    kernel.name,
                    arguments.gpu,
                    workload,
                    Some(kernel.uses),
                    false,
                )?;
            }
        }
    }
    copy("device_to_host");
    Ok(())
}
