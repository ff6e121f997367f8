//! Starts the sources that a mode asks for, and gathers what they give into one profile.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use gpmu_collect::Pmu;
use gpmu_collect::select::Selected;
use gpmu_profile::{Device, Profile, Scope};
use gpmu_telemetry::Monitor;

use super::claims::Claims;
use super::counters::{self, Counters, RecordedGroup};
use super::events::{EventFilter, Events};
use super::kernels::KernelTracer;
use super::options::{Mode, RecordOptions, Resources, TracerChoice};
use super::sensors::{SENSOR_PERIOD, SensorSampler};
use crate::builtin::Api;
use crate::child::{self, Environment, Supervisor};
use crate::counting::{parse_events, select_gpus};
use crate::error::Error;
use crate::log::Log;

// The names under which the file stores the built-in tracers.
const BUILTIN: &str = "builtin";
const VULKAN: &str = "vulkan";
/// What happens in mode `Counters` if the tracer cannot count.
const SAMPLED: &str = "counters are sampled and shared out, not counted for each dispatch";

/// The running sources of a recording, and the profile that they fill.
pub(super) struct Sources {
    pub(super) profile: Profile,
    command: Vec<OsString>,
    redirects_stdout: bool,
    sensors: SensorSampler,
    events: Events,
    counters: Option<Counters>,
    /// This is `None` if no kernels are wanted.
    kernel_tracer: Option<KernelTracer>,
    /// The GPUs on which that tracer counts. They are given up after it has been dropped.
    claims: Claims,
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
            claims: Claims::default(),
            logged_problems: 0,
            log: log.clone(),
            profile,
        };

        let mode = sources.start_tracer(options, mode, resources)?;
        let about = &mut sources.profile.about;
        about.insert("mode".into(), mode.name().into());
        if mode != Mode::Counters {
            sources.set_up_sampling(options, resources)?;
        }
        sources.sensors.warm_up();
        Ok(sources)
    }

    /// Gets the tracer of kernels ready, and returns the mode nearest to `wanted` that can be had.
    /// A fallback is noted as a problem.
    fn start_tracer(
        &mut self,
        options: &RecordOptions,
        wanted: Mode,
        resources: &dyn Resources,
    ) -> Result<Mode, Error> {
        if wanted == Mode::Monitor {
            return Ok(wanted);
        }
        let is_tmpdir_full = self.events.file.is_in_memory();
        let beside = is_tmpdir_full.then_some(options.path.as_path());
        let monitored = self.sensors.local_gpus(&self.profile);
        let tracer = KernelTracer::choose(options, resources, monitored, beside)?;
        let profile = &mut self.profile;
        let name = match self.kernel_tracer.insert(tracer) {
            KernelTracer::Builtin(tracer) if tracer.api() == Api::Vulkan => VULKAN,
            KernelTracer::Builtin(_) => BUILTIN,
            KernelTracer::Rocprofv3(_) => "rocprofv3",
            // On a simulated GPU, programs report their kernels through the file of events.
            KernelTracer::Missing(cause) if profile.simulated => {
                if wanted == Mode::Counters {
                    profile.problem(format!("{cause}, so {SAMPLED}"));
                } else if !options.command.is_empty() {
                    profile.problem(format!("{cause}, so no kernels of HIP are recorded"));
                }
                return Ok(Mode::Trace);
            }
            KernelTracer::Missing(cause) => {
                profile.problem(format!(
                    "{cause}, so no kernels are recorded; it records in mode monitor instead"
                ));
                return Ok(Mode::Monitor);
            }
        };
        profile.about.insert("tracer".into(), name.into());

        if wanted != Mode::Counters {
            return Ok(wanted);
        }

        let cause = if name == VULKAN {
            "the Vulkan layer only times".into()
        } else if name == BUILTIN && may_bypass_tracer(options, profile) {
            "on a simulated GPU only 'gpmu sim exec' or --tracer builtin counts on a queue".into()
        } else {
            match self.count_for_each_dispatch(options, resources) {
                Ok(true) => return Ok(wanted),
                Ok(false) => "the tracer has no GPU that can count these".into(),
                Err(error) if error.is_usage() => return Err(error),
                Err(error) => error.to_string(),
            }
        };
        self.profile.problem(format!("{cause}, so {SAMPLED}"));
        Ok(Mode::Trace)
    }

    /// Takes the GPUs for the tracer, and returns whether that will count on any.
    fn count_for_each_dispatch(
        &mut self,
        options: &RecordOptions,
        resources: &dyn Resources,
    ) -> Result<bool, Error> {
        let Some(tracer) = &mut self.kernel_tracer else {
            return Ok(false);
        };
        let claims = Claims::take(options, resources, &mut self.profile, &self.log)?;
        let will_count = tracer.count(&claims, options, resources, &self.profile)?;
        if will_count {
            self.claims = claims;
        }
        Ok(will_count)
    }

    fn set_up_sampling(
        &mut self,
        options: &RecordOptions,
        resources: &dyn Resources,
    ) -> Result<(), Error> {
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

    /// Returns the variables through which a program's scopes and kernels reach this recording.
    pub(super) fn environment(&self) -> Environment {
        let mut environment = vec![(gpmu_scope::VARIABLE, self.events_path().into())];
        if let Some(KernelTracer::Builtin(tracer)) = &self.kernel_tracer {
            environment.extend(tracer.environment());
        }
        environment
    }

    /// Starts the program, if there is one, with `environment` added to its own.
    pub(super) fn start_program(&self, environment: Environment) -> Result<Supervisor, Error> {
        let command = match &self.kernel_tracer {
            Some(KernelTracer::Rocprofv3(run)) => Some(run.command()),
            _ => child::command(&self.command),
        };
        let mut supervisor = Supervisor::new(&self.log)?;
        supervisor.launch(command.map(|command| self.prepare(command, environment)))?;
        Ok(supervisor)
    }

    /// Returns the commands that run the program again, for rocprofv3's further passes.
    pub(super) fn replays(&self, environment: &Environment) -> Vec<Command> {
        let Some(KernelTracer::Rocprofv3(run)) = &self.kernel_tracer else {
            return Vec::new();
        };
        // The scopes are those of the first run. A program that would record itself still sees
        // that it need not.
        let mut environment = environment.clone();
        environment.push((gpmu_scope::VARIABLE, "/dev/null".into()));
        let prepare = |command| self.prepare(command, environment.clone());
        run.replays().into_iter().map(prepare).collect()
    }

    fn prepare(&self, mut command: Command, environment: Environment) -> Command {
        command.envs(environment);
        if self.redirects_stdout {
            command.stdout(io::stderr());
        }
        command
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
        if let Some(KernelTracer::Builtin(tracer)) = &mut self.kernel_tracer {
            tracer.drain(&mut self.profile);
        }
        self.claims.check(&mut self.profile);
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
        if let Some(KernelTracer::Rocprofv3(run)) = &mut self.kernel_tracer {
            run.note_mapped_files(program_pid);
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
        if let Some(KernelTracer::Builtin(tracer)) = &mut self.kernel_tracer {
            tracer.finish(&mut self.profile);
        }
        self.log_new_problems();
    }

    /// Gives up the GPUs, and adds what rocprofv3 wrote. That can take a while.
    pub(super) fn add_traced_kernels(&mut self, has_program_failed: bool) {
        std::mem::take(&mut self.claims).check(&mut self.profile);
        if let Some(KernelTracer::Rocprofv3(run)) = &mut self.kernel_tracer {
            run.add_to(&mut self.profile, has_program_failed);
        }
    }

    /// Keeps and names rocprofv3's files, unless the recording has all that is in them.
    pub(super) fn keep_unsaved_files(&mut self, is_saved: bool) {
        let Some(KernelTracer::Rocprofv3(run)) = self.kernel_tracer.take() else {
            return;
        };
        if let Some(folder) = run.keep_unsaved_files(is_saved) {
            let folder = folder.display();
            self.log
                .warn(format!("rocprofv3's files are kept in {folder}"));
        }
    }
}

/// Returns whether the program may be one of the simulator's own, which have no queue to count on.
/// A HIP program reaches a simulated GPU only through `gpmu sim exec`.
fn may_bypass_tracer(options: &RecordOptions, profile: &Profile) -> bool {
    let command = profile.about.get("command");
    let runs_hip = command.is_some_and(|command| command.contains("sim exec"));
    profile.simulated && options.tracer == TracerChoice::Auto && !runs_hip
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
