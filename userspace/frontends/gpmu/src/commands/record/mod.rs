//! `gpmu record`.

mod code;
mod counters;
mod events;
mod readings;
mod ring;
mod rocprof;
mod threads;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use gpmu_collect::select::Selected;
use gpmu_collect::syntax;
use gpmu_metrics::pack::{Group, Limits, Packing};
use gpmu_profile::store::Writer;
use gpmu_profile::{Device, Profile};
use gpmu_telemetry::Report;

use self::code::Binaries;
use self::counters::Counters;
use self::events::Events;
use self::readings::Readings;
use self::rocprof::Rocprof;
use crate::capture::rocprof::which;
use crate::child::Run;
use crate::context::Context;
use crate::sensors::{self, Sensing};
use crate::time;
use crate::{capture, metrics, output};

/// How often sensors are read, and how often the file is brought up to date.
const TICK: Duration = Duration::from_millis(100);
const COMMIT: Duration = Duration::from_millis(400);
/// Every chip has these.
const BASIC_COUNTERS: [&str; 3] = ["GRBM_COUNT", "GRBM_GUI_ACTIVE", "SQ_WAVES"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Mode {
    /// Counters, telemetry, the host and scopes
    Monitor,
    /// Those, and kernels and copies through rocprofv3
    Trace,
    /// Kernels with rocprofv3's counters for each dispatch, instead of ours. It runs them one by one
    #[value(alias = "dispatch")]
    Counters,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The file to write [default: profile.gpmu], or for thread traces the folder [default: capture]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(short, long)]
    force: bool,
    /// What to record
    #[arg(long, value_enum, default_value = "trace", ignore_case = true)]
    mode: Mode,
    /// Count what these metrics need, as in 'stat -m' [default: default]
    #[arg(short, long = "metric", value_name = "METRIC")]
    metrics: Vec<String>,
    /// Count these events too, as in 'stat -e'
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Count nothing, which on RDNA leaves the clocks free
    #[arg(long, conflicts_with_all = ["metrics", "events"])]
    no_counters: bool,
    /// Read the counters every so many milliseconds
    #[arg(short = 'I', long, value_name = "MS", default_value = "10", value_parser = time::milliseconds(1..=60_000))]
    interval: Duration,
    /// Count only on these GPUs, by the numbers of their PMUs
    #[arg(long, value_delimiter = ',', value_name = "N")]
    gpu: Vec<usize>,
    /// For the scope library: print the file for events, and record until a line or the end of stdin
    #[arg(long, hide = true, conflicts_with = "command")]
    hosted: bool,
    #[command(flatten)]
    sensing: Sensing,
    /// The command to run; without one, it records until Ctrl-C. Its exit status is passed on
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    ring: ring::Settings,
    #[command(flatten)]
    capture: capture::Options,
}

impl Arguments {
    fn mode(&self) -> Mode {
        if self.ring.ring.is_some() {
            Mode::Monitor
        } else {
            self.mode
        }
    }

    fn metrics(&self) -> Vec<String> {
        if self.metrics.is_empty() {
            vec!["default".into()]
        } else {
            self.metrics.clone()
        }
    }
}

/// All that fills the profile.
struct Recorder<'a> {
    context: &'a Context,
    arguments: &'a Arguments,
    profile: Profile,
    readings: Readings,
    events: Events,
    counters: Option<Counters>,
    rocprof: Option<Rocprof>,
    binaries: Binaries,
    /// How many of the profile's problems have been told.
    told: usize,
}

impl<'a> Recorder<'a> {
    fn new(context: &'a Context, arguments: &'a Arguments) -> Result<Self> {
        let (monitor, mut profile) = (
            arguments.sensing.monitor(context, TICK)?,
            Profile::default(),
        );
        profile.simulated = context.system()?.is_simulated();
        let device = |report: &Report<'_>| {
            let name = sensors::pmu(report)
                .map_or_else(|| report.node.address.to_string(), |name| name.to_string());
            Device {
                name,
                product: None,
                gpu: context.definitions().describe(report.node, None),
            }
        };
        let gpus: Vec<u16> = monitor
            .reports()
            .iter()
            .map(|report| profile.add_gpu(device(report)))
            .collect();
        let words: Vec<_> = arguments
            .command
            .iter()
            .map(|word| word.to_string_lossy())
            .collect();
        let host = nix::unistd::gethostname()
            .unwrap_or_default()
            .to_string_lossy()
            .into();
        let since_1970 = std::time::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs()
            .to_string();
        let facts = [
            ("command", words.join(" ")),
            ("host", host),
            ("unix_time", since_1970),
            ("gpmu_version", env!("CARGO_PKG_VERSION").into()),
        ];
        profile.about.extend(
            facts
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(key, value)| (key.into(), value)),
        );
        let (readings, events) = (
            Readings::new(monitor, gpus.into_iter()),
            Events::new(arguments.mode() != Mode::Monitor)?,
        );
        Ok(Self {
            context,
            arguments,
            profile,
            readings,
            events,
            counters: None,
            rocprof: None,
            binaries: Binaries::default(),
            told: 0,
        })
    }

    /// What rocprofv3 should count, in groups that fit the first GPU.
    fn dispatch_counters(&self) -> Result<Vec<Vec<String>>> {
        let found = self
            .profile
            .gpus
            .iter()
            .find_map(|device| Some((&device.gpu, device.gpu.arch()?)));
        let Some((gpu, arch)) = found else {
            return Ok(vec![BASIC_COUNTERS.map(Into::into).into()]);
        };
        let lists = [self.arguments.metrics(), self.arguments.events.clone()].concat();
        let metrics = metrics::compile(&self.context.definitions().library()?, &lists, gpu, None)?;
        let wanted: Vec<_> = metrics
            .iter()
            .flat_map(|metric| &metric.formula)
            .map(|formula| (formula, formula.counters(arch)))
            .collect();
        let Packing { groups, .. } = Packing::new(
            &wanted,
            &Limits {
                arch,
                reserved: &Group::new(),
                allows: &|_| true,
            },
        );
        let names = |group: &Group| {
            group
                .iter()
                .filter_map(|counter| Some(counter.event(arch)?.name.to_uppercase()))
                .collect()
        };
        Ok(groups.iter().map(names).collect())
    }

    fn start_counters(&mut self) -> Result<Counters> {
        let Self {
            context,
            arguments,
            profile,
            readings,
            ..
        } = self;
        let library = context.definitions().library()?;
        let (source, mut bundles, reports) =
            (context.source()?, Vec::new(), readings.monitor.reports());
        let events = arguments
            .events
            .iter()
            .map(|list| syntax::parse(list))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        let mut gpus = metrics::gpus(context, &*source, &arguments.gpu)?;
        gpus.retain(|(pmu, _)| {
            !arguments.gpu.is_empty()
                || !pmu.device.topology.chip().integrated
                || reports
                    .iter()
                    .any(|report| report.node.address == pmu.device.address)
        });
        let selected = Selected::new(
            &events,
            &gpus.iter().map(|(pmu, _)| *pmu).collect::<Vec<_>>(),
            None,
        )?;
        selected.warnings.iter().for_each(output::warn);
        for (pmu, gpu) in gpus {
            let plan = counters::plan(&library, &arguments.metrics(), pmu, &gpu)?;
            let index = profile.add_gpu(Device {
                name: pmu.name.to_string(),
                product: None,
                gpu,
            });
            let own = plan
                .bundles()
                .iter()
                .chain(selected.bundles.iter().filter(|bundle| bundle.pmu == pmu));
            bundles.extend(own.map(|bundle| (index, bundle.clone())));
        }
        Counters::start(source, bundles, arguments.interval, profile)
    }

    /// Starts what the mode asks for, or else what can be had, and says so.
    fn prepare(&mut self) -> Result<()> {
        let (arguments, simulated) = (self.arguments, self.profile.simulated);
        self.rocprof = if arguments.mode() == Mode::Monitor || arguments.command.is_empty() {
            None
        } else {
            Rocprof::find()?
        };
        let why = if arguments.command.is_empty() {
            "there is no command to run under rocprofv3"
        } else {
            "rocprofv3 is not installed"
        };
        let (mode, instead) = match (arguments.mode(), self.rocprof.is_some()) {
            (Mode::Counters, true) => ("counters", None),
            (Mode::Counters, false) if simulated => (
                "trace",
                Some("counters are sampled and shared out, not counted for each dispatch"),
            ),
            (Mode::Trace, found) if found || simulated => ("trace", None),
            (Mode::Monitor, _) => ("monitor", None),
            _ => (
                "monitor",
                Some("no kernels are recorded; it records in mode monitor instead"),
            ),
        };
        self.profile.about.insert("mode".into(), mode.into());
        instead.inspect(|instead| self.profile.problem(format!("{why}, so {instead}")));
        if mode == "counters" {
            let groups = self.dispatch_counters()?;
            return self
                .rocprof
                .as_mut()
                .map_or(Ok(()), |rocprof| rocprof.count(&groups));
        }
        match (!arguments.no_counters)
            .then(|| self.start_counters())
            .transpose()
        {
            Ok(counters) => self.counters = counters,
            Err(error) if crate::is_usage(&error) => return Err(error),
            Err(error) => self
                .profile
                .problem(format!("no counters are recorded: {error:#}")),
        }
        Ok(())
    }

    /// Returns whether more events are waiting.
    fn gather(&mut self) -> bool {
        self.counters
            .iter_mut()
            .for_each(|counters| counters.drain(&mut self.profile));
        self.readings.take(&mut self.profile);
        let more = self.events.drain(&mut self.profile);
        self.profile.problems[self.told..]
            .iter()
            .for_each(output::warn);
        self.told = self.profile.problems.len();
        more
    }

    /// Writes what has been gathered. After a failure it writes no more, and lets the program go on.
    fn commit(&mut self, writer: &mut Option<Writer>) {
        if let Some(Err(error)) = writer
            .as_mut()
            .map(|writer| writer.append(&self.profile, &self.events.open()))
        {
            output::say(format_args!("error: {error}"));
            (*writer, self.counters) = (None, None);
        }
        self.profile.clear_events();
    }

    fn start_program(&self) -> Result<Run> {
        let command = self.rocprof.as_ref().map_or_else(
            || self.arguments.command.clone(),
            |rocprof| rocprof.wrap(&self.arguments.command),
        );
        let simulator = self
            .context
            .share_simulator()?
            .map(|socket| (gpmu_sim::socket::VARIABLE, socket.into()));
        // The file of scopes would grow for as long as a ring runs.
        let scopes = self
            .arguments
            .ring
            .ring
            .is_none()
            .then(|| (gpmu_scope::VARIABLE, self.events.path().into()));
        let run = Run::start(&command, simulator.into_iter().chain(scopes), false)?;
        if self.arguments.hosted {
            writeln!(std::io::stdout(), "{}", self.events.path().display())?;
            std::thread::Builder::new().spawn(|| {
                let _ = std::io::stdin().read_line(&mut String::new());
                signal_hook::low_level::raise(signal_hook::consts::SIGTERM)
            })?;
        }
        Ok(run)
    }

    /// Adds what is known only at the end.
    fn conclude(&mut self) {
        self.counters.iter_mut().for_each(Counters::stop);
        // The sensors must be read after the last kernel, or its energy would be missing.
        self.readings.monitor.refresh(TICK);
        match self.rocprof.as_ref().map(Rocprof::results) {
            Some(Ok(traced)) => self.profile.absorb(traced),
            Some(Err(why)) => self.profile.problem(why),
            None => {}
        }
        while self.gather() {}
        if !self.profile.launches.is_empty() && self.rocprof.is_some() {
            self.arguments
                .command
                .first()
                .and_then(|program| which(program.as_ref()))
                .inspect(|program| self.binaries.add_program(program));
            self.binaries.store(&mut self.profile);
        }
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    if arguments.capture.vulkan || arguments.capture.thread_trace {
        return threads::run(arguments);
    }
    let path = arguments
        .output
        .as_deref()
        .unwrap_or("profile.gpmu".as_ref());
    output::refuse_existing(path, arguments.force)?;
    if let Some(program) = arguments
        .command
        .first()
        .filter(|program| which(program.as_ref()).is_none())
    {
        anyhow::bail!("cannot run {program:?}: there is no such program");
    }
    let mut recorder = Recorder::new(context, arguments)?;
    recorder.prepare()?;
    // Energy that is integrated starts with the second reading.
    recorder.readings.monitor.wait(TICK);
    recorder.readings.monitor.refresh(TICK);
    if let Some(length) = arguments.ring.ring {
        return ring::run(recorder, length, path);
    }
    let mut writer = Some(Writer::create(path, arguments.force)?);
    recorder.gather();
    recorder.commit(&mut writer);
    let (mut run, mut due) = (recorder.start_program()?, Instant::now() + COMMIT);
    let status = loop {
        // Twice a tick, so that no reading is missed.
        if let Some(status) = run.wait(Some(Instant::now() + TICK / 2))? {
            break status;
        }
        recorder.gather();
        if due <= Instant::now() {
            due = Instant::now() + COMMIT;
            run.pid()
                .filter(|_| recorder.rocprof.is_some())
                .inspect(|&pid| recorder.binaries.watch(pid));
            recorder.commit(&mut writer);
        }
    };
    recorder.conclude();
    recorder.commit(&mut writer);
    let Some(writer) = writer else {
        return Ok(ExitCode::FAILURE);
    };
    writer.finish()?;
    output::say(format_args!(
        "wrote {0}; see it with: gpmu report {0}",
        path.display()
    ));
    Ok(status)
}
