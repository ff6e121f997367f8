//! `gpmu telemetry`, which prints the sensors of each GPU, or the processes that use the GPUs.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_record::child::Supervisor;
use gpmu_record::counting::pmu_name;
use gpmu_session::table::{Cell, Column, Detail, Schema, Table, TableId, Unit};
use gpmu_telemetry::{Limit, Quantity, Report, State, Usage};
use gpmu_uapi::now_ns;

use super::{inventory, non_empty};
use crate::context::{Context, stderr_log};
use crate::output::{self, Format};
use crate::sensors::SensorOptions;
use crate::time;

/// How long the first reading is waited for. A file that takes longer is reported as late.
const READING_TIMEOUT: Duration = Duration::from_secs(1);
/// Measuring PCIe traffic makes a reading take this much longer.
const PCIE_READING_TIME: Duration = Duration::from_secs(1);
/// How long processes are watched for before the first output, to tell how busy they are.
const BUSY_SAMPLE_TIME: Duration = Duration::from_millis(200);

/// The name of each engine in fdinfo, and the name of its column.
const ENGINES: [(&str, &str); 5] = [
    ("gfx", "engine_gfx_ns"),
    ("compute", "engine_compute_ns"),
    ("dma", "engine_dma_ns"),
    ("dec", "engine_decode_ns"),
    ("enc", "engine_encode_ns"),
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show the processes that use each GPU, instead of the sensors
    #[arg(short, long)]
    processes: bool,
    /// Keep running, and print a reading at this interval
    #[arg(short = 'I', long, value_name = "MS", value_parser = time::interval)]
    interval: Option<Duration>,
    /// Stop after this many readings
    #[arg(
        short = 'n',
        long,
        value_name = "N",
        requires = "interval",
        value_parser = clap::value_parser!(u32).range(1..)
    )]
    interval_count: Option<u32>,
    #[command(flatten)]
    sensors: SensorOptions,
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    if arguments.processes {
        print_processes(context, arguments)
    } else {
        print_sensors(context, arguments)
    }
}

fn print_sensors(context: &Context, arguments: &Arguments) -> Result<()> {
    let period = arguments.interval.unwrap_or(Duration::MAX);
    let monitor = arguments.sensors.start_monitor(context.backend(), period)?;
    let mut timeout = READING_TIMEOUT;
    if arguments.sensors.pcie {
        timeout += PCIE_READING_TIME;
    }
    monitor.wait(timeout);

    let reports = monitor.reports();
    if reports.is_empty() {
        output::say("no AMD GPU was found; try a simulated one: gpmu --sim gfx1201 telemetry");
    } else if monitor.left_out() > 0 {
        output::say("an integrated GPU is left out; --integrated shows it");
    }
    for report in reports.iter().filter(|report| report.first) {
        // JSON and CSV have the reason in a column. There, only a problem with the files of a
        // device that is awake is worth a warning too.
        if context.format() == Format::Table || report.state == State::Awake {
            if let Some(reason) = reason(report) {
                output::warn(format_args!("{}: {reason}", report.node));
            }
        }
    }

    let schema = sensor_schema();
    print_readings(context, arguments, || {
        let mut reports = monitor.reports();
        if context.format() == Format::Table {
            reports.retain(has_own_column);
        }
        schema.table(TableId::Plain, &reports).sideways()
    })
}

/// A device's sensors are shown with its first partition. For people, another partition is worth a
/// column only if it has a value of its own.
fn has_own_column(report: &Report<'_>) -> bool {
    let mut quantities = Quantity::ALL.into_iter();
    report.first || quantities.any(|quantity| report.sensors.get(quantity).is_some())
}

fn print_processes(context: &Context, arguments: &Arguments) -> Result<()> {
    let mut processes = arguments.sensors.processes(context.backend())?;
    if processes.scan(now_ns()).is_empty() {
        output::say("no process is seen to use a GPU");
    } else {
        thread::sleep(BUSY_SAMPLE_TIME);
    }
    let hidden = processes.hidden();
    if hidden > 0 {
        output::warn(format_args!(
            "{hidden} processes of other users cannot be looked into; use sudo"
        ));
    }

    let schema = process_schema();
    print_readings(context, arguments, || {
        schema.table(TableId::Plain, &processes.scan(now_ns()))
    })
}

/// Prints the table that `read` gives, once or at each interval.
fn print_readings(
    context: &Context,
    arguments: &Arguments,
    mut read: impl FnMut() -> Table,
) -> Result<()> {
    let is_simulated = context.backend().is_simulated()?;
    let mut writer = context.format().stdout_writer();
    let Some(interval) = arguments.interval else {
        writer.write(&with_common_columns(read(), None, is_simulated))?;
        return Ok(writer.finish()?);
    };

    let started = Instant::now();
    let mut supervisor = Supervisor::new(&stderr_log())?;
    for printed in 1.. {
        let elapsed = Some(started.elapsed());
        writer.write(&with_common_columns(read(), elapsed, is_simulated))?;
        if arguments.interval_count == Some(printed) {
            break;
        }
        // The monitor starts a reading at each multiple of the interval, so look a little later.
        let next_look = started + interval * printed + interval / 4;
        if supervisor.wait_until(next_look)?.is_some() {
            break;
        }
    }
    Ok(writer.finish()?)
}

fn with_common_columns(mut table: Table, elapsed: Option<Duration>, is_simulated: bool) -> Table {
    let seconds = elapsed.map(|elapsed| Cell::Real(elapsed.as_secs_f64()));
    let mut time_column = Column::new("time_s", Unit::Number);
    time_column.label("time (s)");
    table.prepend_constant(time_column, seconds);
    table.append_constant(output::simulated_column(), is_simulated);
    table
}

/// Returns why a report lacks some or all of its values, if it does.
fn reason(report: &Report<'_>) -> Option<String> {
    match &report.state {
        State::Awake if report.first => non_empty(&report.sensors.problems.join("; ")),
        State::Awake => Some("the device's sensors are shown with its first partition".into()),
        State::Asleep => Some("it is suspended, and reading its sensors would wake it".into()),
        State::Late(file) => Some(format!("{file} has not answered")),
        State::Absent => Some("sysfs has no directory for its PCI device".into()),
    }
}

/// Returns the names of the limits that hold the clocks down, if the device reports its limits.
fn active_limits(report: &Report<'_>) -> Option<Vec<&'static str>> {
    let throttle = report.sensors.throttle?;
    Some(throttle.limits().map(Limit::name).collect())
}

fn unit_of(quantity: Quantity) -> Unit {
    match quantity {
        Quantity::Busy | Quantity::MemoryBusy | Quantity::Fan => Unit::Percent,
        Quantity::VramUsed | Quantity::VramTotal | Quantity::GttUsed | Quantity::GttTotal => {
            Unit::Bytes
        }
        _ => Unit::Number,
    }
}

fn sensor_schema<'a>() -> Schema<'a, Report<'a>> {
    let mut schema = Schema::<Report<'_>>::default();
    schema.add("pmu", Unit::Text, |report| {
        pmu_name(report).map(|name| name.to_string())
    });
    schema.add("arch", Unit::Text, |report| {
        report.node.target.map(|target| target.to_string())
    });
    schema
        .add("pci_address", Unit::Text, |report| {
            report.node.address.to_string()
        })
        .label("PCI address");
    schema.add("partition", Unit::Identifier, |report| {
        inventory::partition(report.node)
    });
    schema.add("integrated", Unit::Flag, |report| report.integrated);
    schema.add("state", Unit::Text, |report| report.state.name());
    for quantity in Quantity::ALL {
        // The label is the column's name, which ends in the unit, and which `record --when` takes.
        schema
            .add(quantity.column(), unit_of(quantity), move |report| {
                report.sensors.get(quantity)
            })
            .label(quantity.column());
    }
    schema.add("energy_source", Unit::Text, |report| {
        report.sensors.energy_source.map(|source| source.name())
    });
    schema.add("throttled", Unit::Flag, |report| {
        active_limits(report).map(|limits| !limits.is_empty())
    });
    schema.add("throttle_reasons", Unit::Text, |report| {
        non_empty(&active_limits(report)?.join(" "))
    });
    schema
        .add("gpu_metrics_revision", Unit::Text, |report| {
            let (format, content) = report.sensors.revision?;
            Some(format!("{format}.{content}"))
        })
        .label("gpu_metrics revision");
    schema
        .add("reason", Unit::Sentence, reason)
        .detail(Detail::Hidden);
    schema
}

fn process_schema() -> Schema<'static, Usage> {
    let mut schema = Schema::<Usage>::default();
    schema.add("pid", Unit::Identifier, |usage| usage.pid);
    schema.add("name", Unit::Name, |usage| usage.name.clone());
    schema
        .add("pci_address", Unit::Text, |usage| usage.address.to_string())
        .label("PCI address");
    schema
        .add("busy_percent", Unit::Percent, |usage| usage.busy_percent)
        .label("busy %");
    schema
        .add("vram_bytes", Unit::Bytes, |usage| usage.vram_bytes)
        .label("VRAM bytes");
    schema
        .add("gtt_bytes", Unit::Bytes, |usage| usage.gtt_bytes)
        .label("GTT bytes");
    schema
        .add("kfd", Unit::Flag, |usage| usage.kfd)
        .label("KFD");
    for (engine, column) in ENGINES {
        schema
            .add(column, Unit::Nanoseconds, move |usage| {
                usage.engine_ns.get(engine).copied()
            })
            .label(&format!("{engine} time"))
            .detail(Detail::Extra);
    }
    schema.add("cgroup", Unit::Text, |usage| usage.cgroup.clone());
    schema
}
