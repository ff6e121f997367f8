//! `gpmu telemetry`.

use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_telemetry::{Limit, Quantity, Report, State, Usage};
use gpmu_uapi::now_ns;

use crate::context::Context;
use crate::output::{self, Cell, Format, Printer, number, row};
use crate::sensors::SensorOptions;
use crate::time;
use gpmu_record::child::Supervisor;

const PATIENCE: Duration = Duration::from_secs(1);
/// How long processes are watched for, to tell how busy they are.
const GLANCE: Duration = Duration::from_millis(200);
const ENGINES: [(&str, &str); 5] = [
    ("gfx", "engine_gfx_ns"),
    ("compute", "engine_compute_ns"),
    ("dma", "engine_dma_ns"),
    ("dec", "engine_decode_ns"),
    ("enc", "engine_encode_ns"),
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show the processes that use each GPU instead
    #[arg(short, long)]
    processes: bool,
    /// Go on, and print a reading every so many milliseconds
    #[arg(short = 'I', long, value_name = "MS", value_parser = time::interval)]
    interval: Option<Duration>,
    /// Stop after so many readings
    #[arg(short = 'n', long, value_name = "N", requires = "interval", value_parser = clap::value_parser!(u32).range(1..))]
    interval_count: Option<u32>,
    #[command(flatten)]
    sensing: SensorOptions,
}

fn reason(report: &Report<'_>) -> Option<String> {
    match &report.state {
        State::Awake if !report.first => {
            Some("the device's sensors are shown with its first partition".into())
        }
        State::Awake => {
            Some(report.sensors.problems.join("; ")).filter(|problems| !problems.is_empty())
        }
        State::Asleep => Some("it is suspended, and reading its sensors would wake it".into()),
        State::Late(file) => Some(format!("{file} has not answered")),
        State::Absent => Some("sysfs has no directory for its PCI device".into()),
    }
}

fn describe(report: &Report<'_>) -> Vec<Cell> {
    let Report { node, sensors, .. } = report;
    let limits = sensors.throttle.map(|throttle| {
        throttle
            .limits()
            .map(Limit::name)
            .collect::<Vec<_>>()
            .join(" ")
    });
    let mut row = row! {
        "pmu" => gpmu_record::counting::pmu_name(report).map(|name| name.to_string()),
        "arch" => node.target.map(|target| target.to_string()),
        "pci_address" => node.address.to_string(),
        "partition" => node.chip().filter(|chip| chip.arch.has_xccs()).map(|_| node.partition),
        "integrated" => report.integrated,
        "state" => report.state.name(),
    };
    row.extend(
        Quantity::ALL.map(|quantity| (quantity.column().into(), number(sensors.get(quantity)))),
    );
    row.extend(row! {
        "energy_source" => sensors.energy_source.map(|source| source.name()),
        "throttled" => limits.as_ref().map(|limits| !limits.is_empty()),
        "throttle_reasons" => limits.filter(|limits| !limits.is_empty()),
        "gpu_metrics_revision" => sensors.revision.map(|(format, content)| format!("{format}.{content}")),
        "reason" => reason(report),
    });
    row
}

fn describe_process(usage: &Usage) -> Vec<Cell> {
    let mut row = row! {
        "pid" => usage.pid,
        "name" => usage.name,
        "pci_address" => usage.address.to_string(),
        "busy_percent" => number(usage.busy_percent),
        "vram_bytes" => usage.vram_bytes,
        "gtt_bytes" => usage.gtt_bytes,
        "kfd" => usage.kfd,
    };
    row.extend(
        ENGINES
            .into_iter()
            .flat_map(|(engine, column)| row!(column => usage.engine_ns.get(engine))),
    );
    row.extend(row!("cgroup" => usage.cgroup));
    row
}

/// Prints what `read` gives, once or in each interval.
fn repeat(
    context: &Context,
    arguments: &Arguments,
    mut printer: Printer<'_>,
    mut read: impl FnMut() -> Vec<Vec<Cell>>,
) -> Result<()> {
    let (simulated, started) = (context.backend().system()?.is_simulated(), Instant::now());
    let interval = arguments.interval;
    let mut run = interval
        .map(|_| Supervisor::until_interrupted())
        .transpose()?;
    for count in 1.. {
        let time = row!("time_s" => interval.map(|_| started.elapsed().as_secs_f64()));
        let rows = read()
            .into_iter()
            .map(|row| [time.clone(), row, row!("simulated" => simulated)].concat());
        printer.rows(&rows.collect::<Vec<_>>())?;
        let Some((run, interval)) = run
            .as_mut()
            .zip(interval)
            .filter(|_| arguments.interval_count != Some(count))
        else {
            break;
        };
        // The readings are taken on the beat, so look a little after it.
        if run
            .wait_until(started + interval * count + interval / 4)?
            .is_some()
        {
            break;
        }
    }
    Ok(printer.finish()?)
}

fn processes(context: &Context, arguments: &Arguments, printer: Printer<'_>) -> Result<()> {
    let mut processes = arguments.sensing.processes(context.backend())?;
    if processes.scan(now_ns()).is_empty() {
        output::say(format_args!("no process is seen to use a GPU"));
    } else {
        std::thread::sleep(GLANCE);
    }
    if processes.hidden() > 0 {
        output::warn(format_args!(
            "{} processes of other users cannot be looked into; use sudo",
            processes.hidden()
        ));
    }
    repeat(context, arguments, printer, || {
        processes
            .scan(now_ns())
            .iter()
            .map(describe_process)
            .collect()
    })
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let printer = Printer::new(Box::new(std::io::stdout()), context.format(), &["reason"]);
    if arguments.processes {
        return processes(context, arguments, printer);
    }
    let period = arguments.interval.unwrap_or(Duration::MAX);
    let monitor = arguments.sensing.start_monitor(context.backend(), period)?;
    monitor.wait(PATIENCE * (1 + u32::from(arguments.sensing.pcie)));
    let reports = monitor.reports();
    if reports.is_empty() {
        output::say(format_args!(
            "no AMD GPU was found; try a simulated one: gpmu --sim gfx1201 telemetry"
        ));
    } else if monitor.left_out() > 0 {
        output::say(format_args!(
            "an integrated GPU is left out; --integrated shows it"
        ));
    }
    for report in reports.iter().filter(|report| {
        report.first && (context.format() == Format::Table || report.state == State::Awake)
    }) {
        reason(report).inspect(|reason| output::warn(format_args!("{}: {reason}", report.node)));
    }
    repeat(context, arguments, printer.sideways(), || {
        monitor.reports().iter().map(describe).collect()
    })
}
