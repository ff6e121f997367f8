//! Starts the sources that a mode asks for, and gathers what they give into one profile.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use gpmu_collect::Pmu;
use gpmu_collect::select::Selected;
use gpmu_profile::{Device, Profile, Scope};
use gpmu_telemetry::Monitor;

use super::code::Binaries;
use super::counters::{self, Counters, RecordedGroup};
use super::events::{EventFilter, Events};
use super::kernel_trace::{self, KernelTracer, Pass};
use super::options::{Mode, RecordOptions, Resources};
use super::sensors::{SENSOR_PERIOD, SensorSampler};
use crate::child::{self, Environment, Supervisor};
use crate::counting::{parse_events, select_gpus};
use crate::error::Error;
use crate::log::Log;

/// The running sources of a recording, and the profile that they fill.
pub(super) struct Sources {
    pub(super) profile: Profile,
    command: Vec<OsString>,
    redirects_stdout: bool,
    sensors: SensorSampler,
    events: Events,
    counters: Option<Counters>,
    kernel_tracer: Option<KernelTracer>,
    /// Whether the profile lacks anything that is in rocprofv3's files.
    has_unread_files: bool,
    binaries: Binaries,
    /// How many of the profile's problems have gone to the log.
    logged_problems: usize,
    log: Log,
}

impl Sources {
    /// Starts what `mode` asks for, or else what can be had. Everything that happens after this
    /// returns is recorded.
    pub(super) fn start(
        options: &RecordOptions,
        mode: Mode,
        resources: &dyn Resources,
        log: &Log,
    ) -> Result<Self, Error> {
        if let Some(program) = options.command.first() {
            child::find_program(program)?;
        }
        let system = resources.system();
        let monitor_options = gpmu_telemetry::Options {
            period: SENSOR_PERIOD,
            integrated: options.integrated_gpus,
            pcie: options.pcie_traffic,
        };
        let monitor = Monitor::start(system.clone(), &monitor_options);

        let mut profile = Profile::default();
        profile.simulated = system.is_simulated();
        describe_run(&mut profile, &options.command);
        let filter = match mode {
            Mode::Monitor => EventFilter::OnlyScopes,
            Mode::Trace | Mode::Counters => EventFilter::All,
        };
        let mut sources = Self {
            command: options.command.clone(),
            redirects_stdout: options.redirects_stdout,
            sensors: SensorSampler::new(monitor, &options.constants, &mut profile),
            events: Events::new(filter)?,
            counters: None,
            kernel_tracer: None,
            has_unread_files: false,
            binaries: Binaries::default(),
            logged_problems: 0,
            log: log.clone(),
            profile,
        };

        if mode != Mode::Monitor && !options.command.is_empty() {
            let is_tmpdir_full = sources.events.file.is_in_memory();
            sources.kernel_tracer = KernelTracer::find(is_tmpdir_full.then_some(&options.path))?;
        }
        let mode = sources.available_mode(mode);
        let about = &mut sources.profile.about;
        about.insert("mode".into(), mode.name().into());
        sources.set_up_counters(options, mode, resources)?;
        sources.sensors.warm_up();
        Ok(sources)
    }

    /// Returns the mode nearest to `wanted` that can be had. A fallback is noted as a problem.
    fn available_mode(&mut self, wanted: Mode) -> Mode {
        if wanted == Mode::Monitor || self.kernel_tracer.is_some() {
            return wanted;
        }
        // On a simulated GPU, programs report their kernels through the file of events.
        let has_kernels = self.profile.simulated;
        let (mode, consequence) = match wanted {
            Mode::Trace if has_kernels => return Mode::Trace,
            Mode::Counters if has_kernels => (
                Mode::Trace,
                "counters are sampled and shared out, not counted for each dispatch",
            ),
            _ => (
                Mode::Monitor,
                "no kernels are recorded; it records in mode monitor instead",
            ),
        };
        let cause = if self.command.is_empty() {
            "there is no command to run under rocprofv3"
        } else {
            "rocprofv3 is not installed"
        };
        self.profile.problem(format!("{cause}, so {consequence}"));
        mode
    }

    /// Gives the counters to rocprofv3 in mode `Counters`, and otherwise starts sampling them.
    fn set_up_counters(
        &mut self,
        options: &RecordOptions,
        mode: Mode,
        resources: &dyn Resources,
    ) -> Result<(), Error> {
        if let (Mode::Counters, Some(tracer)) = (mode, &mut self.kernel_tracer) {
            let passes = dispatch_passes(&self.profile, options, resources)?;
            return Ok(tracer.count_per_dispatch(&passes)?);
        }
        let Some(interval) = options.counters.sampling_interval else {
            return Ok(());
        };
        match self.start_sampling(options, interval, resources) {
            Ok(counters) => self.counters = Some(counters),
            Err(error) if error.is_usage() => return Err(error),
            // The other sources are worth recording without the counters.
            Err(error) => {
                let problem = format!("no counters are recorded: {error}");
                self.profile.problem(problem);
            }
        }
        Ok(())
    }

    fn start_sampling(
        &mut self,
        options: &RecordOptions,
        interval: Duration,
        resources: &dyn Resources,
    ) -> Result<Counters, Error> {
        let wanted = &options.counters;
        let library = resources.library().map_err(Error::Resource)?;
        let source = resources.source().map_err(Error::Resource)?;
        let events = parse_events(&wanted.events)?;

        let system = resources.system();
        let mut gpus = select_gpus(&*source, &*system, &options.constants, &wanted.gpus)?;
        if wanted.gpus.is_empty() {
            // An integrated GPU whose sensors are left out is not counted on either.
            let reports = self.sensors.reports();
            gpus.retain(|gpu| {
                !gpu.pmu.device.topology.chip().integrated || gpu.is_monitored(&reports)
            });
        }
        let pmus: Vec<Pmu> = gpus.iter().map(|gpu| gpu.pmu).collect();
        let selected = Selected::new(&events, &pmus, None)?;
        for warning in &selected.warnings {
            self.log.warn(warning);
        }

        let mut groups = Vec::new();
        for gpu in gpus {
            let plan = counters::plan(&library, &wanted.metric_lists(), &gpu)?;
            let gpu_index = self.profile.add_gpu(Device {
                name: gpu.pmu.name.to_string(),
                product: None,
                gpu: gpu.description,
            });
            let event_groups = selected.bundles.iter().filter(|group| group.pmu == gpu.pmu);
            for group in plan.event_groups().iter().chain(event_groups).cloned() {
                groups.push(RecordedGroup { gpu_index, group });
            }
        }
        Counters::start(source, &groups, interval, &mut self.profile)
    }

    /// Starts the program, if there is one, with `environment` added to its own.
    pub(super) fn start_program(&self, environment: Environment) -> Result<Supervisor, Error> {
        let mut command = match &self.kernel_tracer {
            Some(tracer) => Some(tracer.command(&self.command)),
            None => child::command(&self.command),
        };
        if let Some(command) = &mut command {
            command.envs(environment);
            if self.redirects_stdout {
                command.stdout(io::stderr());
            }
        }
        let mut supervisor = Supervisor::new(&self.log)?;
        supervisor.launch(command)?;
        Ok(supervisor)
    }

    pub(super) fn events_path(&self) -> &Path {
        self.events.file.path()
    }

    pub(super) fn open_scopes(&self) -> Vec<Scope> {
        self.events.open_scopes()
    }

    /// Moves what the sources have into the profile, and logs its new problems. Returns whether
    /// more of the program's events may be waiting.
    pub(super) fn gather(&mut self) -> bool {
        if let Some(counters) = &mut self.counters {
            counters.drain(&mut self.profile);
        }
        self.sensors.sample(&mut self.profile);
        let has_more_events = self.events.drain(&mut self.profile);
        self.log_new_problems();
        has_more_events
    }

    pub(super) fn log_new_problems(&mut self) {
        for problem in self.profile.problems.iter().skip(self.logged_problems) {
            self.log.warn(problem);
        }
        self.logged_problems = self.profile.problems.len();
    }

    /// Notes which files the running program has mapped, to search them for code objects later.
    pub(super) fn note_mapped_files(&mut self, program_pid: u32) {
        if self.kernel_tracer.is_some() {
            self.binaries.add_mapped(program_pid);
        }
    }

    /// Adds the last samples and events, once the program has ended.
    pub(super) fn stop(&mut self) {
        if let Some(counters) = &mut self.counters {
            counters.stop();
        }
        // The sensors must be read after the last kernel, or its energy would be missing.
        self.sensors.read_now();
        while self.gather() {}
        self.events.finish(&mut self.profile);
        self.log_new_problems();
    }

    /// Adds what rocprofv3 wrote, and the code of the kernels in it. That can take a while.
    pub(super) fn add_traced_kernels(&mut self) {
        let Some(tracer) = &self.kernel_tracer else {
            return;
        };
        self.has_unread_files = !tracer.import_into(&mut self.profile);
        if !self.profile.launches.is_empty() {
            let _step = gpmu_progress::begin("Looking for the code of the kernels", 0);
            let program = self.command.first();
            if let Some(path) = program.and_then(|name| child::find_program(name).ok()) {
                self.binaries.add_linked(&path);
            }
            self.binaries.store_code_objects(&mut self.profile);
        }
    }

    /// Keeps and names rocprofv3's files, unless the recording has all that is in them.
    pub(super) fn keep_unsaved_files(&mut self, is_saved: bool) {
        if is_saved && !self.has_unread_files {
            return;
        }
        if let Some(folder) = self.kernel_tracer.take().and_then(KernelTracer::keep_files) {
            let folder = folder.display();
            self.log
                .warn(format!("rocprofv3's files are kept in {folder}"));
        }
    }
}

/// Notes what was run, where and when.
fn describe_run(profile: &mut Profile, command: &[OsString]) {
    let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
    let hostname = nix::unistd::gethostname().unwrap_or_default();
    let unix_time = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let facts = [
        ("command", words.join(" ")),
        ("host", hostname.to_string_lossy().into()),
        ("unix_time", unix_time.to_string()),
        ("gpmu_version", env!("CARGO_PKG_VERSION").into()),
    ];
    for (key, value) in facts {
        if !value.is_empty() {
            profile.about.insert(key.into(), value);
        }
    }
}

/// Returns what rocprofv3 should count, in passes that fit the first GPU whose chip is known.
fn dispatch_passes(
    profile: &Profile,
    options: &RecordOptions,
    resources: &dyn Resources,
) -> Result<Vec<Pass>, Error> {
    let mut gpus = profile.gpus.iter().map(|device| &device.gpu);
    let Some((gpu, arch)) = gpus.find_map(|gpu| Some((gpu, gpu.arch()?))) else {
        return Ok(kernel_trace::basic_passes());
    };
    // A counter's name is a valid formula, so the events are compiled as metrics.
    let mut lists = options.counters.metric_lists();
    lists.extend_from_slice(&options.counters.events);
    let library = resources.library().map_err(Error::Resource)?;
    kernel_trace::passes_for(&library, &lists, gpu, arch)
}
