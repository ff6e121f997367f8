//! `gpmu stat`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use gpmu_collect::select::{Part, Selected};
use gpmu_collect::{Collector, Pmu, Quality, Reading, syntax};
use pmu_core::topology::Level;

use super::one_of;
use crate::Usage;
use crate::child::Run;
use crate::context::Context;
use crate::output::{self, Cell, Format, Printer, row};

const DEFAULT_EVENTS: &str = "grbm_count,grbm_gui_active,sq_waves,sq_busy_cycles,sq_insts_valu,sq_insts_salu";
const DETAILS: &[&str] = &["count", "enabled_ns", "lost_ns", "reason"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Events, as perf writes them: sq_waves, amdgpu_pmu/sq_waves,se=1,by_se/, {gl2c_hit,gl2c_miss}
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Show each event for every unit of this level
    #[arg(long, value_name = "LEVEL", value_parser = one_of(Level::ALL.map(|level| (level.name(), level))), ignore_case = true)]
    by: Option<Level>,
    /// Print the counts of each interval of this many milliseconds
    #[arg(short = 'I', long, value_name = "MS", value_parser = clap::value_parser!(u32).range(1..))]
    interval: Option<u32>,
    /// Count only on these GPUs, by the numbers of their PMUs
    #[arg(long, value_delimiter = ',', value_name = "N")]
    gpu: Vec<usize>,
    /// Write the counts to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Accepted for perf's sake; GPU counts are always system-wide
    #[arg(short = 'a', hide = true)]
    _all_cpus: bool,
    /// The command to run. Its exit status is passed on
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn chosen(pmus: &[Pmu], numbers: &[usize]) -> Result<Vec<Pmu>> {
    if let Some(absent) = numbers.iter().find(|&&number| number >= pmus.len()) {
        return Err(Usage(format!(
            "there is no GPU {absent} (max: {}); 'gpmu devices' shows them",
            pmus.len() - 1
        ))
        .into());
    }
    Ok(pmus.iter().filter(|pmu| numbers.is_empty() || numbers.contains(&pmu.name.0)).copied().collect())
}

fn describe(time: Option<Duration>, part: &Part, reading: &Reading, format: Format) -> Vec<Cell> {
    let coordinate =
        |wanted| part.coordinates.iter().find(|(level, _)| *level == wanted).map(|(_, value)| value);
    let mut row = row! {
        "time_s" => time.map(|time| time.as_secs_f64()),
        "pmu" => part.pmu.name.to_string(),
        "name" => part.label,
    };
    row.extend(Level::ALL.into_iter().flat_map(|level| row!(level.name() => coordinate(level))));
    row.extend(row! {
        "value" => reading.value(),
        "status" => reading.quality.name(),
        "counted_fraction" => (format != Format::Table || reading.quality == Quality::Scaled).then(|| reading.fraction()),
        "count" => reading.count,
        "enabled_ns" => reading.times.enabled_ns,
        "lost_ns" => reading.lost_ns(),
        "reason" => reading.reason,
        "simulated" => part.pmu.device.simulated,
    });
    row
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let lists = arguments
        .events
        .iter()
        .map(String::as_str)
        .chain(arguments.events.is_empty().then_some(DEFAULT_EVENTS));
    let groups = lists.map(syntax::parse).collect::<Result<Vec<_>, _>>()?.concat();
    let source = context.source()?;
    let selected = Selected::new(&groups, &chosen(source.pmus(), &arguments.gpu)?, arguments.by)?;
    selected.warnings.iter().for_each(|warning| output::say(format_args!("warning: {warning}")));
    let simulator = context.share_simulator()?;
    let mut collector = Collector::start(&*source, selected.bundles)?;
    let out: Box<dyn Write> = match &arguments.output {
        Some(path) => {
            Box::new(std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))?)
        }
        None => Box::new(std::io::stdout()),
    };
    let mut printer = Printer::new(out, context.format(), DETAILS);

    let started = Instant::now();
    let quiet = context.format() != Format::Table && arguments.output.is_none();
    let mut run = Run::start(&arguments.command, simulator.as_deref(), quiet)?;
    let interval = arguments.interval.map(|ms| Duration::from_millis(ms.into()));
    let (mut deadline, mut explained) = (interval.map(|interval| started + interval), BTreeSet::new());
    loop {
        let ended = run.wait(deadline)?;
        let (time, readings) = (interval.map(|_| started.elapsed()), collector.read()?);
        let pairs = || collector.parts().zip(&readings);
        printer.rows(
            &pairs()
                .map(|(part, reading)| describe(time, part, reading, context.format()))
                .collect::<Vec<_>>(),
        )?;
        // A table has no room for the reasons, so each is given once below it.
        for reading in readings.iter().filter(|_| context.format() == Format::Table) {
            if let Some(reason) =
                reading.reason.as_ref().filter(|&reason| explained.insert((reading.quality, reason.clone())))
            {
                output::say(format_args!("{}: {reason}", reading.quality.name()));
            }
        }
        if let Some(status) = ended {
            printer.finish()?;
            return Ok(status);
        }
        deadline =
            deadline.zip(interval).map(|(deadline, interval)| (deadline + interval).max(Instant::now()));
    }
}
