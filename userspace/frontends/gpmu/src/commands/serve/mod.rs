//! `gpmu serve`. Threads keep everything up to date, and a scrape only writes out the latest.

mod exposition;
mod page;

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context as _, Result};
use gpmu_collect::Sampler;
use gpmu_http::{Request, Response};
use gpmu_telemetry::{Monitor, Processes, Usage};
use gpmu_uapi::now_ns;

use self::page::{Names, Style};
use crate::context::Context;
use crate::metrics::Windows;
use crate::output;
use crate::sensors::SensorOptions;
use crate::time;
use gpmu_record::child::Supervisor;

/// How long the first readings are waited for, before the first scrape is answered.
const HEAD_START: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Where to listen. Port 0 takes a free one
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:9741")]
    listen: SocketAddr,
    /// Sample these metrics too, as in 'stat -m'. That needs a queue, and on RDNA it fixes the clocks meanwhile
    #[arg(short, long = "metric", value_name = "METRIC")]
    metrics: Vec<String>,
    #[command(flatten)]
    windows: Windows,
    /// Sample the metrics every so many milliseconds
    #[arg(long, value_name = "MS", default_value = "10000", value_parser = time::interval)]
    sample_interval: Duration,
    /// Read the sensors every so many milliseconds
    #[arg(short = 'I', long, value_name = "MS", default_value = "1000", value_parser = time::interval)]
    interval: Duration,
    /// Export each process's use too
    #[arg(short, long)]
    processes: bool,
    /// Whose names to give the series
    #[arg(long, value_enum, default_value = "gpmu", ignore_case = true)]
    names: Names,
    /// What goes before AMD's names, such as amd_
    #[arg(long, default_value = "", value_parser = prefix, hide_default_value = true)]
    prefix: String,
    #[command(flatten)]
    sensing: SensorOptions,
}

fn prefix(text: &str) -> Result<String, &'static str> {
    let is_sound = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !text.starts_with(|c: char| c.is_ascii_digit());
    is_sound
        .then(|| text.into())
        .ok_or("use letters, digits and _, and start with no digit")
}

struct Exporter {
    style: Style,
    monitor: Monitor,
    /// It is taken away at the end, so that the GPUs are left as they were found.
    sampler: Mutex<Option<Sampler>>,
    processes: Mutex<Arc<Vec<Usage>>>,
}

impl Exporter {
    fn answer(&self, request: &Request) -> Response {
        match (request.method.as_str(), request.path.as_str()) {
            ("GET" | "HEAD", "/metrics") => {
                let metrics = self
                    .sampler
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .as_ref()
                    .map(Sampler::latest);
                let processes = self
                    .processes
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone();
                let page = self.style.render(
                    &self.monitor.reports(),
                    &metrics.unwrap_or_default(),
                    &processes,
                );
                Response::new(
                    "text/plain; version=0.0.4; charset=utf-8",
                    page.into_bytes(),
                )
            }
            ("GET" | "HEAD", "/" | "/healthz") => {
                Response::text(200, "gpmu is running; Prometheus scrapes /metrics")
            }
            ("GET" | "HEAD", _) => Response::text(404, "Prometheus scrapes /metrics"),
            _ => Response::text(405, "use GET"),
        }
    }

    fn follow(&self, mut processes: Processes, period: Duration) {
        loop {
            let usages = Arc::new(processes.scan(now_ns()));
            *self
                .processes
                .lock()
                .unwrap_or_else(PoisonError::into_inner) = usages;
            std::thread::sleep(period);
        }
    }
}

fn sampler(context: &Context, arguments: &Arguments, monitor: &Monitor) -> Result<Sampler> {
    let (library, source, reports) = (
        context.definitions().library()?,
        context.backend().source()?,
        monitor.reports(),
    );
    let mut gpus = context.gpus(&*source, &[])?;
    gpus.retain(|gpu| gpu.is_monitored(&reports));
    for gpu in &gpus {
        let mut series = BTreeMap::new();
        for about in gpmu_record::counting::compile_metrics(
            &library,
            &arguments.metrics,
            &gpu.description,
            None,
        )?
        .into_iter()
        .map(|metric| metric.about)
        {
            if let Some(other) = series.insert(
                page::metric_series(&about.name, about.id),
                about.name.clone(),
            ) {
                return Err(crate::Usage(format!(
                    "{other:?} and {:?} would be one series; name one, as NAME=EXPRESSION",
                    about.name
                ))
                .into());
            }
        }
    }
    let schedule = gpmu_record::counting::schedule(
        &library,
        &arguments.metrics,
        &gpus,
        None,
        &arguments.windows.settings,
    )?;
    Ok(Sampler::start(source, schedule, arguments.sample_interval)?)
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let mut run = Supervisor::until_interrupted()?;
    let listener = TcpListener::bind(arguments.listen).with_context(|| {
        format!(
            "cannot listen on {}; choose another with --listen",
            arguments.listen
        )
    })?;
    let period = arguments.interval;
    let monitor = arguments.sensing.start_monitor(context.backend(), period)?;
    let sampler = (!arguments.metrics.is_empty())
        .then(|| sampler(context, arguments, &monitor))
        .transpose()?;
    let processes = arguments
        .processes
        .then(|| arguments.sensing.processes(context.backend()))
        .transpose()?;
    let hostname = nix::unistd::gethostname()
        .unwrap_or_default()
        .to_string_lossy()
        .into();
    let style = Style {
        names: arguments.names,
        prefix: arguments.prefix.clone(),
        hostname,
        simulated: context.backend().system()?.is_simulated(),
    };
    let exporter = Arc::new(Exporter {
        style,
        monitor,
        sampler: Mutex::new(sampler),
        processes: Mutex::default(),
    });
    if let Some(processes) = processes {
        let exporter = exporter.clone();
        std::thread::Builder::new()
            .name("processes".into())
            .spawn(move || exporter.follow(processes, period))?;
    }
    exporter.monitor.wait(HEAD_START);
    for (name, socket) in context.backend().child_environment()? {
        output::say(format_args!(
            "give the simulator work with: {name}={} gpmu sim run",
            socket.to_string_lossy()
        ));
    }
    let (address, shared, count) = (
        listener.local_addr()?,
        exporter.clone(),
        exporter.monitor.reports().len(),
    );
    gpmu_http::serve(listener, move |request| shared.answer(request))?;
    let simulated = if exporter.style.simulated {
        " simulated"
    } else {
        ""
    };
    output::say(format_args!(
        "serving {count}{simulated} GPUs and partitions at http://{address}/metrics"
    ));
    run.wait()?;
    let sampler = exporter
        .sampler
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .take();
    drop(sampler);
    Ok(())
}
