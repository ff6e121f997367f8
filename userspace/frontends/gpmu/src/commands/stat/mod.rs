//! `gpmu stat`.

mod report;
mod spread;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_collect::select::Selected;
use gpmu_collect::{Measurement, Meter, Metric, Plan, Pmu, Sampler, Source, syntax};
use gpmu_metrics::{Gpu, Library};
use pmu_core::topology::Level;

use self::report::Report;
use super::one_of;
use crate::child::Run;
use crate::context::Context;
use crate::metrics::{self, Windows};
use crate::output::{self, Format};
use crate::time;

const SAMPLING_PERIOD: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Events, as perf writes them: sq_waves, amdgpu_pmu/sq_waves,se=1,by_se/, {gl2c_hit,gl2c_miss}
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Metrics: names, RDC's fields or their ids, NAME=EXPRESSION, or the sets default, roofline, all and rdc
    #[arg(short, long = "metric", value_name = "METRIC", short_alias = 'M')]
    metrics: Vec<String>,
    /// Show each value for every unit of this level, and say whether they are balanced
    #[arg(long, value_name = "LEVEL", value_parser = one_of(Level::ALL.map(|level| (level.name(), level))), ignore_case = true)]
    by: Option<Level>,
    /// Print the values of each interval of this many milliseconds
    #[arg(short = 'I', long, value_name = "MS", value_parser = time::milliseconds(1..=time::LONGEST))]
    interval: Option<Duration>,
    /// Stop after so many intervals
    #[arg(short = 'n', long, value_name = "N", requires = "interval", conflicts_with = "command", value_parser = clap::value_parser!(u32).range(1..))]
    interval_count: Option<u32>,
    /// Run the command so many times, and give the mean, deviation, least and most
    #[arg(short, long, value_name = "N", requires = "command", conflicts_with = "interval", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Count in short windows, as RDC does: once, or in each interval. --window implies it
    #[arg(long, conflicts_with_all = ["events", "repeat"])]
    sample: bool,
    #[command(flatten)]
    windows: Windows,
    /// Count only on these GPUs, by the numbers of their PMUs
    #[arg(long, value_delimiter = ',', value_name = "N")]
    gpu: Vec<usize>,
    /// Write the values to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Accepted for perf's sake; GPU counts are always system-wide
    #[arg(short = 'a', hide = true)]
    _all_cpus: bool,
    /// The command to run. Its exit status is passed on
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

struct Stat<'a> {
    context: &'a Context,
    arguments: &'a Arguments,
    source: Arc<dyn Source>,
    gpus: Vec<(Pmu, Gpu)>,
    library: Library,
    metrics: Vec<String>,
}

impl Stat<'_> {
    fn plan(&self, pmu: Pmu, gpu: &Gpu, warnings: &mut BTreeSet<String>) -> Result<Plan> {
        let by = self.arguments.by;
        let mut metrics = metrics::compile(&self.library, &self.metrics, gpu, by)?;
        let is_default = self.arguments.metrics.is_empty() && self.arguments.events.is_empty();
        if is_default || (by.is_some() && self.arguments.events.is_empty()) {
            let mut waves = Metric::new(&Library::default(), "waves", gpu, by.or(Some(Level::Se)))?;
            waves.about.name = report::HIDDEN_WAVES.into();
            metrics.push(waves);
        }
        let plan = Plan::new(pmu, gpu.clone(), metrics, &Default::default())?;
        for (name, shown) in plan
            .coarser()
            .filter(|_| !self.arguments.metrics.is_empty())
            .filter(|(name, _)| *name != report::HIDDEN_WAVES)
        {
            let shown = shown.map_or("whole".into(), |level| format!("by {}", level.name()));
            warnings.insert(format!(
                "{name:?} has no {} on {}, so it is shown {shown}",
                by.map_or("", Level::name),
                gpu.target
            ));
        }
        Ok(plan)
    }

    fn start(&self) -> Result<Run> {
        let quiet = self.context.format() != Format::Table && self.arguments.output.is_none();
        let simulator = self
            .context
            .share_simulator()?
            .map(|socket| (gpmu_sim::socket::VARIABLE, socket.into()));
        Run::start(&self.arguments.command, simulator, quiet)
    }

    /// Reports what `read` gives after each interval, and at the end.
    fn follow(
        &self,
        report: &mut Report,
        interval: Option<Duration>,
        mut read: impl FnMut() -> Result<Vec<Measurement>>,
    ) -> Result<ExitCode> {
        let (started, mut run) = (Instant::now(), self.start()?);
        let (mut deadline, mut left) = (
            interval.map(|interval| started + interval),
            self.arguments.interval_count,
        );
        loop {
            let ended = run.wait(deadline)?;
            report.values(interval.map(|_| started.elapsed()), read()?)?;
            left = left.map(|left| left - 1);
            if let Some(status) = ended.or((left == Some(0)).then_some(ExitCode::SUCCESS)) {
                return Ok(status);
            }
            deadline = deadline
                .zip(interval)
                .map(|(deadline, interval)| (deadline + interval).max(Instant::now()));
        }
    }

    fn report(&self) -> Result<Report> {
        Ok(Report::new(
            output::destination(self.arguments.output.as_deref())?,
            self.context.format(),
        ))
    }

    fn count(&self) -> Result<ExitCode> {
        let groups = self
            .arguments
            .events
            .iter()
            .map(|list| syntax::parse(list))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        let pmus: Vec<Pmu> = self.gpus.iter().map(|(pmu, _)| *pmu).collect();
        let Selected {
            bundles,
            mut warnings,
        } = Selected::new(&groups, &pmus, self.arguments.by)?;
        let plans = self
            .gpus
            .iter()
            .map(|(pmu, gpu)| self.plan(*pmu, gpu, &mut warnings))
            .collect::<Result<Vec<_>>>()?;
        warnings.iter().for_each(output::warn);
        self.context.share_simulator()?;
        let mut meter = Meter::start(&*self.source, &bundles, &plans)?;
        let mut report = self.report()?;
        let status = match self.arguments.repeat {
            None => self.follow(&mut report, self.arguments.interval, || Ok(meter.read()?))?,
            Some(times) => {
                let (mut runs, mut status) = (Vec::new(), ExitCode::SUCCESS);
                while runs.len() < times as usize && status == ExitCode::SUCCESS {
                    meter.read()?;
                    status = self.start()?.wait(None)?.unwrap_or(ExitCode::FAILURE);
                    runs.push(meter.read()?);
                }
                report.runs(&runs).map(|()| status)?
            }
        };
        report.finish().map(|()| status)
    }

    fn sample(&self) -> Result<ExitCode> {
        let Arguments {
            windows,
            by,
            command,
            events,
            repeat,
            ..
        } = self.arguments;
        if !events.is_empty() || repeat.is_some() {
            return Err(crate::Usage(
                "--window samples metrics, so it goes with neither -e nor -r; -m takes counters too".into(),
            )
            .into());
        }
        let schedule = windows.schedule(&self.library, &self.metrics, &self.gpus, *by)?;
        let interval = self
            .arguments
            .interval
            .or((!command.is_empty()).then_some(SAMPLING_PERIOD));
        let (mut report, period) = (self.report()?, interval.unwrap_or(Duration::MAX));
        let sampler = Sampler::start(self.source.clone(), schedule, period)?;
        let status = match interval {
            Some(_) => self.follow(&mut report, interval, || Ok(sampler.latest()))?,
            None => {
                sampler.wait(Duration::MAX);
                report
                    .values(None, sampler.latest())
                    .map(|()| ExitCode::SUCCESS)?
            }
        };
        report.finish().map(|()| status)
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    // A slip in what was typed is worth more to hear of than a missing module.
    arguments
        .events
        .iter()
        .try_for_each(|list| syntax::parse(list).map(drop))?;
    let (library, source) = (context.definitions().library()?, context.source()?);
    let gpus = metrics::gpus(context, &*source, &arguments.gpu)?;
    gpus.iter()
        .flat_map(|(_, gpu)| library.firmware_warnings(gpu))
        .collect::<BTreeSet<_>>()
        .iter()
        .for_each(output::warn);
    let is_default = arguments.metrics.is_empty() && arguments.events.is_empty();
    let metrics = if is_default {
        vec!["default".into()]
    } else {
        arguments.metrics.clone()
    };
    let stat = Stat {
        context,
        arguments,
        source,
        gpus,
        library,
        metrics,
    };
    if arguments.sample || arguments.windows.is_given() {
        stat.sample()
    } else {
        stat.count()
    }
}
