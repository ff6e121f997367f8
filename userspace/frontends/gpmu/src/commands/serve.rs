//! `gpmu serve`, which runs the Prometheus exporter.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use anyhow::{Context as _, Result};
use gpmu_collect::Sampler;
use gpmu_exporter::{Exporter, Naming, PageOptions, ProcessScan, Sources, check_series_names};
use gpmu_record::child::Supervisor;
use gpmu_record::counting::{self, compile_metrics};
use gpmu_telemetry::Monitor;

use crate::context::{Context, stderr_log};
use crate::metrics::Windows;
use crate::sensors::SensorOptions;
use crate::usage::Usage;
use crate::{output, time};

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
    /// Sample these metrics too, as in 'stat -m'. While they are sampled, gpmu needs a queue on the
    /// GPU, and on RDNA it fixes the clocks
    #[arg(short, long = "metric", value_name = "METRIC")]
    metrics: Vec<String>,
    #[command(flatten)]
    windows: Windows,
    /// Sample the metrics at this interval
    #[arg(long, value_name = "MS", default_value = "10000", value_parser = time::interval)]
    sample_interval: Duration,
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
    /// Choose whose names the series have
    #[arg(long, value_enum, default_value = "gpmu", ignore_case = true)]
    names: Names,
    /// Put this before AMD's names, such as amd_
    #[arg(long, default_value = "", value_parser = parse_prefix, hide_default_value = true)]
    prefix: String,
    #[command(flatten)]
    sensors: SensorOptions,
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
    let sources = start_sources(context, arguments)?;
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
    let exporter = Exporter::start(listener, sources, options)?;
    output::say(format_args!(
        "serving {}{simulated} GPUs and partitions at http://{address}/metrics",
        exporter.gpu_count()
    ));
    supervisor.wait()?;
    Ok(())
}

fn page_options(arguments: &Arguments, is_simulated: bool) -> PageOptions {
    let naming = match arguments.names {
        Names::Gpmu => Naming::Gpmu,
        Names::Amd => Naming::Amd {
            prefix: arguments.prefix.clone(),
        },
    };
    let hostname = nix::unistd::gethostname().unwrap_or_default();
    PageOptions {
        naming,
        hostname: hostname.to_string_lossy().into(),
        is_simulated,
    }
}

fn start_sources(context: &Context, arguments: &Arguments) -> Result<Sources> {
    let backend = context.backend();
    let period = arguments.interval;
    let mut sources = Sources {
        monitor: arguments.sensors.start_monitor(backend, period)?,
        sampler: None,
        processes: None,
    };
    if !arguments.metrics.is_empty() {
        sources.sampler = Some(start_sampler(context, arguments, &sources.monitor)?);
    }
    if arguments.processes {
        let scanner = arguments.sensors.processes(backend)?;
        sources.processes = Some(ProcessScan { scanner, period });
    }
    Ok(sources)
}

/// Starts sampling the metrics on the GPUs that `monitor` reads.
fn start_sampler(context: &Context, arguments: &Arguments, monitor: &Monitor) -> Result<Sampler> {
    let library = context.definitions().library()?;
    let source = context.backend().source()?;
    let reports = monitor.reports();
    let mut gpus = context.gpus(&*source, &[])?;
    gpus.retain(|gpu| gpu.is_monitored(&reports));

    let lists = &arguments.metrics;
    for gpu in &gpus {
        let metrics = compile_metrics(&library, lists, &gpu.description, None)?;
        check_series_names(&metrics).map_err(|clash| Usage(clash.to_string()))?;
    }
    let schedule = counting::schedule(&library, lists, &gpus, None, &arguments.windows.settings)?;
    Ok(Sampler::start(source, schedule, arguments.sample_interval)?)
}
