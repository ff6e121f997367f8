//! `gpmu stat`, which counts events and metrics, either all the time or in short windows.

mod panels;
mod program;
mod report;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use gpmu_collect::select::Selected;
use gpmu_collect::syntax::SpecGroup;
use gpmu_collect::{Meter, Metric, Plan, Pmu, Sampler, Source};
use gpmu_metrics::Library;
use gpmu_metrics::pack::CounterGroup;
use gpmu_metrics::panel::Panel;
use gpmu_record::counting::{self, CountedGpu, DEFAULT_SET};
use pmu_core::topology::Level;

use self::panels::{PanelReport, channel_metrics};
use self::program::Program;
use self::report::{HIDDEN_WAVES, Report};
use super::one_of;
use super::panels::{in_order, panel_parser};
use crate::context::Context;
use crate::metrics::Windows;
use crate::output::{self, Destination, Format};
use crate::usage::Usage;
use crate::{input, time};

/// How often metrics are sampled while a command runs, unless `-I` says otherwise.
const DEFAULT_SAMPLING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Count these events, in perf's syntax: sq_waves, amdgpu_pmu/sq_waves,se=1,by_se/,
    /// {gl2c_hit,gl2c_miss}
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Count these metrics: names, RDC's fields or their ids, NAME=EXPRESSION, or the sets default,
    /// all, rdc, sol and those of the other panels
    #[arg(short, long = "metric", value_name = "METRIC", short_alias = 'M')]
    metrics: Vec<String>,
    /// Show these counter panels of all that the GPU does, instead of single values
    #[arg(long = "panel", value_name = "PANEL", value_delimiter = ',')]
    #[arg(value_parser = panel_parser(), ignore_case = true)]
    #[arg(conflicts_with_all = ["events", "metrics", "by", "repeat", "sample", "settings"])]
    panels: Vec<Panel>,
    /// Show each value for every unit of this level, and say whether they are balanced
    #[arg(
        long,
        value_name = "LEVEL",
        value_parser = one_of(Level::ALL.map(|level| (level.name(), level))),
        ignore_case = true
    )]
    by: Option<Level>,
    /// Print the values at this interval, each time for that interval alone
    #[arg(short = 'I', long, value_name = "MS", value_parser = time::interval)]
    interval: Option<Duration>,
    /// Stop after this many intervals
    #[arg(
        short = 'n',
        long,
        value_name = "N",
        requires = "interval",
        conflicts_with = "command",
        value_parser = clap::value_parser!(u32).range(1..)
    )]
    interval_count: Option<u32>,
    /// Run the command this many times, and give the mean, standard deviation, minimum and maximum
    #[arg(
        short,
        long,
        value_name = "N",
        requires = "command",
        conflicts_with = "interval",
        value_parser = clap::value_parser!(u32).range(1..)
    )]
    repeat: Option<u32>,
    /// Count in short windows, as RDC does: once, or in each interval. --window implies this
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
    /// This is accepted as perf accepts it. GPU counts are always system-wide
    #[arg(short = 'a', hide = true)]
    _all_cpus: bool,
    /// Run this command, and pass on its exit status
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Arguments {
    fn uses_default_metrics(&self) -> bool {
        self.metrics.is_empty() && self.events.is_empty()
    }

    fn metric_lists(&self) -> Vec<String> {
        if self.uses_default_metrics() {
            return vec![DEFAULT_SET.into()];
        }
        self.metrics.clone()
    }

    /// Returns the level at which to count waves for the verdict on balance, if they are needed.
    /// Events give that verdict themselves, but metrics do not.
    fn balance_level(&self) -> Option<Level> {
        if self.uses_default_metrics() {
            Some(self.by.unwrap_or(Level::Se))
        } else if self.events.is_empty() {
            self.by
        } else {
            None
        }
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    // The events are parsed first, so that a typo is reported even if the module is missing.
    let events = counting::parse_events(&arguments.events)?;
    let library = context.definitions().library()?;
    let source = context.backend().source()?;
    let gpus = context.gpus(&*source, &arguments.gpu)?;

    let firmware_warnings: BTreeSet<_> = gpus
        .iter()
        .flat_map(|gpu| library.firmware_warnings(&gpu.description))
        .collect();
    for warning in firmware_warnings {
        output::warn(warning);
    }

    let stat = Stat {
        context,
        arguments,
        source,
        gpus,
        library,
    };
    if !arguments.panels.is_empty() {
        stat.show_panels()
    } else if arguments.sample || !arguments.windows.settings.is_empty() {
        stat.sample_in_windows()
    } else {
        stat.count_continuously(&events)
    }
}

/// One invocation of the command, with its counters open.
struct Stat<'a> {
    context: &'a Context,
    arguments: &'a Arguments,
    source: Arc<dyn Source>,
    gpus: Vec<CountedGpu>,
    library: Library,
}

impl Stat<'_> {
    fn count_continuously(&self, events: &[SpecGroup]) -> Result<ExitCode> {
        let pmus: Vec<Pmu> = self.gpus.iter().map(|gpu| gpu.pmu).collect();
        let selected = Selected::new(events, &pmus, self.arguments.by)?;
        let mut warnings = selected.warnings;
        let mut plans = Vec::new();
        for gpu in &self.gpus {
            let plan = self.plan(gpu)?;
            warnings.extend(self.level_warnings(&plan, gpu));
            plans.push(plan);
        }
        for warning in warnings {
            output::warn(warning);
        }

        let program = self.program()?;
        let mut meter = Meter::start(&*self.source, &selected.bundles, &plans)?;
        let mut report = self.open_report()?;
        let arguments = self.arguments;
        let ending = match arguments.repeat {
            None => program.run_once(arguments.interval, arguments.interval_count, |elapsed| {
                report.print_values(elapsed, &meter.observe()?)
            })?,
            Some(times) => {
                let observe = || Ok(meter.observe()?);
                program.run_repeatedly(times, observe, |runs| report.print_runs(runs))?
            }
        };
        ending.conclude(|| report.finish())
    }

    fn show_panels(&self) -> Result<ExitCode> {
        let panels = in_order(&self.arguments.panels);
        let sets: Vec<String> = panels.iter().map(|panel| panel.name().into()).collect();
        let mut plans = Vec::new();
        for gpu in &self.gpus {
            let CountedGpu { pmu, description } = gpu;
            let mut metrics = counting::compile_metrics(&self.library, &sets, description, None)?;
            metrics.extend(channel_metrics(&panels, gpu)?);
            plans.push(Plan::new(
                *pmu,
                description.clone(),
                metrics,
                &CounterGroup::new(),
            )?);
        }

        let program = self.program()?;
        let mut meter = Meter::start(&*self.source, &[], &plans)?;
        let format = self.context.format();
        let mut report = PanelReport::create(self.destination()?, format, &panels, &self.gpus)?;
        let arguments = self.arguments;
        let ending = program.run_once(arguments.interval, arguments.interval_count, |elapsed| {
            report.print(elapsed, &meter.observe()?)
        })?;
        ending.conclude(|| report.finish())
    }

    fn sample_in_windows(&self) -> Result<ExitCode> {
        let arguments = self.arguments;
        if !arguments.events.is_empty() || arguments.repeat.is_some() {
            let message = "--window samples metrics, so it goes with neither -e nor -r; \
                           -m takes counters too";
            bail!(Usage(message.into()));
        }
        let schedule = counting::schedule(
            &self.library,
            &arguments.metric_lists(),
            &self.gpus,
            arguments.by,
            &arguments.windows.settings,
        )?;
        let interval = match arguments.interval {
            None if !arguments.command.is_empty() => Some(DEFAULT_SAMPLING_INTERVAL),
            interval => interval,
        };

        let mut report = self.open_report()?;
        let period = interval.unwrap_or(Duration::MAX);
        let sampler = Sampler::start(Arc::clone(&self.source), schedule, period)?;
        if interval.is_none() {
            sampler.wait(Duration::MAX);
            report.print_values(None, &sampler.observations())?;
            report.finish()?;
            return Ok(ExitCode::SUCCESS);
        }
        let ending = self
            .program()?
            .run_once(interval, arguments.interval_count, |elapsed| {
                report.print_values(elapsed, &sampler.observations())
            })?;
        ending.conclude(|| report.finish())
    }

    /// Plans the event groups for the metrics of one GPU.
    fn plan(&self, gpu: &CountedGpu) -> Result<Plan> {
        let CountedGpu { pmu, description } = gpu;
        let lists = self.arguments.metric_lists();
        let by = self.arguments.by;
        let mut metrics = counting::compile_metrics(&self.library, &lists, description, by)?;
        if let Some(level) = self.arguments.balance_level() {
            let mut waves = Metric::new(&Library::default(), "waves", description, Some(level))?;
            waves.about.name = HIDDEN_WAVES.into();
            metrics.push(waves);
        }
        Ok(Plan::new(
            *pmu,
            description.clone(),
            metrics,
            &CounterGroup::new(),
        )?)
    }

    /// Returns a warning for each metric that the user named, and that cannot be split by `--by`.
    fn level_warnings(&self, plan: &Plan, gpu: &CountedGpu) -> Vec<String> {
        if self.arguments.metrics.is_empty() {
            return Vec::new();
        }
        let wanted = self.arguments.by.map_or("", Level::name);
        let target = &gpu.description.target;
        let mut warnings = Vec::new();
        for (name, level) in plan.coarser().filter(|(name, _)| *name != HIDDEN_WAVES) {
            let shown = level.map_or("whole".into(), |level| format!("by {}", level.name()));
            warnings.push(format!(
                "{name:?} has no {wanted} on {target}, so it is shown {shown}"
            ));
        }
        warnings
    }

    /// Returns where the values go, once it is known that no capture or input is there.
    fn destination(&self) -> Result<Destination<'_>> {
        let destination = Destination::of(self.arguments.output.as_deref());
        destination.refuse_capture()?;
        destination.refuse_inputs(&self.context.definitions().files())?;
        destination.refuse_inputs(&input::files_of_command(&self.arguments.command)?)?;
        Ok(destination)
    }

    fn open_report(&self) -> Result<Report> {
        Report::create(self.destination()?, self.context.format())
    }

    /// Prepares the user's command. That may set something up, which should not be counted.
    fn program(&self) -> Result<Program<'_>> {
        let is_on_stdout = Destination::of(self.arguments.output.as_deref()).is_stdout();
        Ok(Program {
            words: &self.arguments.command,
            environment: self.context.backend().child_environment()?,
            redirects_stdout: is_on_stdout && self.context.format() != Format::Table,
        })
    }
}
