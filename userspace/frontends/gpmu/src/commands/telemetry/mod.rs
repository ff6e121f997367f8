//! `gpmu telemetry`, which prints the sensors of each GPU, or the processes that use the GPUs.

mod overview;
mod processes;
mod sensors;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gpmu_fleet::Gpu;
use gpmu_record::child::Supervisor;
use gpmu_session::table::{Cell, Column, Table, TableId, Unit};
use gpmu_telemetry::{Health, Monitor, State, Verdict};
use gpmu_uapi::now_ns;

use crate::context::{Context, stderr_log};
use crate::output::{self, Format};
use crate::sensors::SensorOptions;
use crate::time;
use crate::usage::Usage;

/// How long the first reading is waited for. A file that takes longer is reported as late.
const READING_TIMEOUT: Duration = Duration::from_secs(1);
/// Measuring PCIe traffic makes a reading take this much longer.
const PCIE_READING_TIME: Duration = Duration::from_secs(1);
/// How long processes are watched for before the first output, to tell how busy they are.
const BUSY_SAMPLE_TIME: Duration = Duration::from_millis(200);

/// On a machine with more GPUs and partitions than this, people get a line for each GPU.
const MOST_COLUMNS: usize = 4;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show the processes that use each GPU, instead of the sensors
    #[arg(short, long)]
    processes: bool,
    /// Show only these GPUs or partitions, each with all its sensors
    #[arg(
        long,
        value_name = "N",
        value_delimiter = ',',
        conflicts_with = "processes"
    )]
    gpu: Vec<usize>,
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
    let mut monitor = arguments.sensors.start_monitor(context.backend(), period)?;
    let mut timeout = READING_TIMEOUT;
    if arguments.sensors.pcie {
        timeout += PCIE_READING_TIME;
    }
    monitor.wait(timeout);

    let reports = monitor.reports();
    for number in &arguments.gpu {
        if reports.iter().all(|report| report.index != *number) {
            bail!(Usage(format!(
                "there is no GPU {number}; leave out --gpu to see them"
            )));
        }
    }
    if reports.is_empty() {
        output::say("no AMD GPU was found; try a simulated one: gpmu --sim gfx1201 telemetry");
    } else if monitor.left_out() > 0 {
        output::say("an integrated GPU is left out; --integrated shows it");
    }
    warn_of_problems(context.format(), &monitor);

    let is_for_people = context.format() == Format::Table;
    let is_overview = is_for_people && arguments.gpu.is_empty() && reports.len() > MOST_COLUMNS;
    if is_overview {
        output::say("--gpu N shows all the sensors of one GPU, and --format json those of all");
    }
    print_readings(context, arguments, || {
        if let Some(newer) = arguments.interval.and_then(|_| monitor.rescan()) {
            newer.wait(timeout);
            monitor = newer;
        }
        if is_overview {
            let gpus: Vec<Gpu> = monitor.devices().into_iter().map(Gpu::new).collect();
            return overview::table(&gpus);
        }
        let rows = sensors::rows(&monitor, &arguments.gpu, is_for_people);
        sensors::schema().table(TableId::Plain, &rows).sideways()
    })
}

fn warn_of_problems(format: Format, monitor: &Monitor) {
    for device in monitor.devices() {
        let report = &device.partitions[0];
        // JSON and CSV have the reason in a column. There, only a problem with the files of a
        // device that is awake is worth a warning too.
        if format == Format::Table || report.state == State::Awake {
            if let Some(reason) = sensors::reason(report) {
                output::warn(format_args!("{}: {reason}", report.node));
            }
        }
        let Health { verdict, text, .. } = device.health;
        if format == Format::Table && report.state == State::Awake && verdict >= Verdict::Degraded {
            output::warn(format_args!("{}: {text}", report.node));
        }
    }
}

fn print_processes(context: &Context, arguments: &Arguments) -> Result<()> {
    let mut scanner = arguments.sensors.processes(context.backend())?;
    if scanner.scan(now_ns()).is_empty() {
        output::say("no process is seen to use a GPU");
    } else {
        thread::sleep(BUSY_SAMPLE_TIME);
    }
    let hidden = scanner.hidden();
    if hidden > 0 {
        output::warn(format_args!(
            "{hidden} processes of other users cannot be looked into; use sudo"
        ));
    }

    let schema = processes::schema();
    print_readings(context, arguments, || {
        schema.table(TableId::Plain, &scanner.scan(now_ns()))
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
