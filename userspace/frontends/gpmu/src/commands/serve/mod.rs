//! `gpmu serve`, which runs the Prometheus exporter.

mod sampling;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use gpmu_exporter::{Naming, PageOptions};
use gpmu_fleet::{Sources, Watcher, WorkloadSource};
use gpmu_record::child::Supervisor;

use self::sampling::{Sampling, SamplingOptions};
use super::one_of;
use crate::context::{Context, stderr_log};
use crate::sensors::WatchOptions;
use crate::{output, time};

/// How often the sampler is held against the GPUs that there are.
const FOLLOW_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, clap::ValueEnum)]
enum Names {
    /// Use gpmu's names, in base units
    Gpmu,
    /// Use the names and units of AMD's device-metrics-exporter, for the quantities that it has
    #[value(alias = "device-metrics-exporter")]
    Amd,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Listen on this address. Port 0 takes a free port
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:9741")]
    listen: SocketAddr,
    #[command(flatten)]
    sampling: SamplingOptions,
    /// Read the sensors at this interval
    #[arg(
        short = 'I',
        long,
        value_name = "MS",
        default_value = "1000",
        value_parser = time::interval
    )]
    interval: Duration,
    /// Export each process's memory and engine time too
    #[arg(short, long)]
    processes: bool,
    /// Label the series with the pods and the jobs that hold the GPUs, from this source or
    /// else from both
    #[arg(
        long,
        value_name = "SOURCE",
        num_args = 0..=1,
        value_delimiter = ',',
        default_missing_value = "kubelet,slurm",
        value_parser = one_of(WorkloadSource::ALL.map(|source| (source.name(), source))),
        ignore_case = true
    )]
    workloads: Vec<WorkloadSource>,
    /// Give the reason of a metric's status only as a code, without its sentence
    #[arg(long)]
    short_reasons: bool,
    /// Choose whose names the series have
    #[arg(long, value_enum, default_value = "gpmu", ignore_case = true)]
    names: Names,
    /// Put this before AMD's names, such as amd_
    #[arg(long, default_value = "", value_parser = parse_prefix, hide_default_value = true)]
    prefix: String,
    /// With AMD's names, give this as hostname [default: this machine's name]
    #[arg(long, value_name = "NAME", env = "NODE_NAME", hide_env_values = true)]
    hostname: Option<String>,
    /// With AMD's names, give this as cluster_name
    #[arg(long, value_name = "NAME", default_value = "default")]
    cluster: String,
    #[command(flatten)]
    watch: WatchOptions,
}

fn parse_prefix(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let starts_with_digit = text.starts_with(|first: char| first.is_ascii_digit());
    if starts_with_digit || !text.bytes().all(is_allowed) {
        return Err("use letters, digits and _, and do not start with a digit");
    }
    Ok(text.into())
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    // From here on a signal leads to an orderly end, which leaves the GPUs as they were found.
    let mut supervisor = Supervisor::new(&stderr_log())?;
    let listener = TcpListener::bind(arguments.listen).with_context(|| {
        let address = arguments.listen;
        format!("cannot listen on {address}; choose another with --listen")
    })?;
    let address = listener.local_addr()?;

    let backend = context.backend();
    if gpmu_uapi::discover::is_kfd_topology_denied(&*backend.system()?) {
        output::warn(
            "KFD hides its topology from this process, so partitions and metrics that divide by \
             CUs are missing; allow it the render nodes (systemd: DeviceAllow=char-drm rw)",
        );
    }
    let watcher = Arc::new(Watcher::start(sources(context, arguments)?)?);
    let mut sampling = None;
    if arguments.sampling.has_metrics() {
        sampling = Some(Sampling::start(context, &arguments.sampling, &watcher)?);
    }
    let options = page_options(arguments, backend.is_simulated()?);
    for (name, value) in backend.child_environment()? {
        output::say(format_args!(
            "give the simulator work with: {name}={} gpmu sim run",
            value.to_string_lossy()
        ));
    }

    let simulated = if options.is_simulated {
        " simulated"
    } else {
        ""
    };
    gpmu_exporter::serve(listener, Arc::clone(&watcher), options)?;
    let gpus = watcher.snapshot().gpus;
    let count: usize = gpus.iter().map(|gpu| gpu.partitions.len()).sum();
    output::say(format_args!(
        "serving {count}{simulated} GPUs and partitions at http://{address}/metrics"
    ));
    while supervisor
        .wait_until(Instant::now() + FOLLOW_PERIOD)?
        .is_none()
    {
        if let Some(sampling) = &mut sampling {
            sampling.follow_gpus();
        }
    }
    watcher.finish();
    Ok(())
}

fn page_options(arguments: &Arguments, is_simulated: bool) -> PageOptions {
    let naming = match arguments.names {
        Names::Gpmu => Naming::Gpmu,
        Names::Amd => Naming::Amd {
            prefix: arguments.prefix.clone(),
            cluster: arguments.cluster.clone(),
        },
    };
    let given_name = arguments.hostname.clone().filter(|name| !name.is_empty());
    let own_name = nix::unistd::gethostname().unwrap_or_default();
    PageOptions {
        naming,
        hostname: given_name.unwrap_or(own_name.to_string_lossy().into()),
        is_simulated,
        has_processes: arguments.processes,
        has_sentences: !arguments.short_reasons,
    }
}

fn sources(context: &Context, arguments: &Arguments) -> Result<Sources> {
    let wants = |source| arguments.workloads.contains(&source);
    Ok(Sources {
        wants_processes: arguments.processes,
        kubelet: wants(WorkloadSource::Kubelet).then(|| arguments.watch.kubelet.clone()),
        wants_slurm: wants(WorkloadSource::Slurm),
        keeps_accounts: true,
        log: |line| output::say(line),
        ..arguments
            .watch
            .sources(context.backend(), arguments.interval)?
    })
}
