//! `gpmu record`, which writes a recording, runs a flight recorder, or captures thread traces.

mod dispatches;
mod thread_trace;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use gpmu_agent::config::Settings;
use gpmu_collect::Source;
use gpmu_metrics::Library;
use gpmu_record::BoxError;
use gpmu_record::capture::Tracer;
use gpmu_record::child::Environment;
use gpmu_record::recorder::{
    Condition, CounterOptions, FlightRecorder, Mode, RecordOptions, RecordOutcome, Recording,
    Resources, RingOptions, TracerChoice,
};
use gpmu_uapi::System;
use signal_hook::consts::SIGTERM;

use self::dispatches::DispatchArguments;
use self::thread_trace::ThreadTraceArguments;
use crate::context::{Context, stderr_log};
use crate::output::{self, Destination, Spool};
use crate::sensors::SensorOptions;
use crate::usage::Usage;
use crate::{error, input, time};

const DEFAULT_FILE: &str = "profile.gpmu";
const DEFAULT_FOLDER: &str = "capture";
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModeArgument {
    /// Record sampled counters, telemetry, the host's load and scopes
    Monitor,
    /// Also record kernels, copies and ROCTx ranges
    Trace,
    /// Count for each dispatch, instead of sampling. The kernels then run one by one
    #[value(alias = "dispatch")]
    Counters,
}

impl From<ModeArgument> for Mode {
    fn from(mode: ModeArgument) -> Self {
        match mode {
            ModeArgument::Monitor => Self::Monitor,
            ModeArgument::Trace => Self::Trace,
            ModeArgument::Counters => Self::Counters,
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TracerArgument {
    /// rocprofv3 where it is installed, and otherwise the built-in tracer
    Auto,
    /// gpmu's own, which streams, also keeps code that is compiled at run time, and runs the
    /// program only once
    Builtin,
    /// AMD's rocprofv3, which also records the calls of HIP
    Rocprofv3,
    /// gpmu's own layer, which times the dispatches and copies of a Vulkan program
    Vulkan,
}

impl From<TracerArgument> for TracerChoice {
    fn from(tracer: TracerArgument) -> Self {
        match tracer {
            TracerArgument::Auto => Self::Auto,
            TracerArgument::Builtin => Self::Builtin,
            TracerArgument::Rocprofv3 => Self::Rocprofv3,
            TracerArgument::Vulkan => Self::Vulkan,
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Write to this file [default: profile.gpmu], or - for stdout; for thread traces, to this
    /// folder [default: capture]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(short, long)]
    force: bool,
    /// Choose what to record
    #[arg(long, value_enum, default_value = "trace", ignore_case = true)]
    mode: ModeArgument,
    /// Choose who traces the kernels. All but vulkan are for a HIP program
    #[arg(long, value_enum, default_value = "auto", ignore_case = true)]
    #[arg(conflicts_with_all = ["capture", "ring"])]
    tracer: TracerArgument,
    /// Count the events that these metrics need, as in 'stat -m' [default: default]
    #[arg(short, long = "metric", value_name = "METRIC")]
    metrics: Vec<String>,
    /// Count these events too, as in 'stat -e'
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Count nothing, so that an RDNA GPU's clocks are not fixed
    #[arg(long, conflicts_with_all = ["metrics", "events"])]
    no_counters: bool,
    /// Sample the counters at this interval
    #[arg(
        short = 'I',
        long,
        value_name = "MS",
        default_value = "10",
        value_parser = time::milliseconds(time::SHORTEST..=LONGEST_INTERVAL)
    )]
    interval: Duration,
    /// Count only on these GPUs, by the numbers of their PMUs
    #[arg(long, value_delimiter = ',', value_name = "N")]
    gpu: Vec<usize>,
    /// Record for the scope library: print the path of the file for events and the tracer's
    /// variables, and stop at the first line or the end of stdin
    #[arg(long, hide = true, conflicts_with = "command")]
    hosted: bool,
    #[command(flatten)]
    sensors: SensorOptions,
    /// Run this command, and pass on its exit status. Without one, recording stops at Ctrl-C
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    dispatches: DispatchArguments,
    #[command(flatten)]
    ring: RingArguments,
    #[command(flatten)]
    thread_trace: ThreadTraceArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Flight recorder")]
struct RingArguments {
    /// Keep only the last so many seconds of counters and telemetry, and write them on SIGUSR1,
    /// on a condition and at the end
    #[arg(
        long,
        value_name = "SECONDS",
        value_parser = time::seconds,
        conflicts_with_all = ["capture", "mode", "hosted"]
    )]
    ring: Option<Duration>,
    /// Write on these conditions: throttle, never, or a sensor and a limit, such as 'power_w>300'
    #[arg(
        long,
        value_name = "CONDITION",
        value_delimiter = ',',
        default_value = "throttle",
        requires = "ring"
    )]
    when: Vec<Condition>,
}

impl Arguments {
    fn record_options(&self, context: &Context) -> RecordOptions {
        RecordOptions {
            command: self.command.clone(),
            is_hosted: self.hosted,
            redirects_stdout: false,
            path: self.output.clone().unwrap_or(DEFAULT_FILE.into()),
            force: self.force,
            mode: self.mode.into(),
            tracer: self.tracer.into(),
            counters: CounterOptions {
                metrics: self.metrics.clone(),
                events: self.events.clone(),
                gpus: self.gpu.clone(),
                sampling_interval: (!self.no_counters).then_some(self.interval),
                kernel_regex: self.dispatches.kernel.clone(),
                calls: self.dispatches.calls.clone(),
            },
            constants: context.definitions().constants().to_vec(),
            integrated_gpus: self.sensors.integrated,
            pcie_traffic: self.sensors.pcie,
        }
    }

    fn ring_options(&self) -> Option<RingOptions> {
        Some(RingOptions {
            length: self.ring.ring?,
            conditions: self.ring.when.clone(),
            max_files: self.thread_trace.max_captures,
        })
    }
}

/// Gives the recorder the backend and the definitions that the global options choose.
struct ContextResources<'a> {
    context: &'a Context,
    system: Arc<dyn System>,
}

impl Resources for ContextResources<'_> {
    fn system(&self) -> Arc<dyn System> {
        Arc::clone(&self.system)
    }

    fn source(&self) -> Result<Arc<dyn Source>, BoxError> {
        self.context.backend().source().map_err(with_causes)
    }

    fn settings(&self) -> Result<Settings, BoxError> {
        self.context.backend().settings().map_err(with_causes)
    }

    fn library(&self) -> Result<Library, BoxError> {
        self.context.definitions().library().map_err(with_causes)
    }

    fn child_environment(&self) -> Result<Environment, BoxError> {
        let backend = self.context.backend();
        backend.child_environment().map_err(with_causes)
    }
}

/// Flattens an error and its causes into one message.
fn with_causes(error: anyhow::Error) -> BoxError {
    format!("{error:#}").into()
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let path = arguments.output.as_deref();
    let destination = Destination::of(path.or(Some(Path::new(DEFAULT_FILE))));
    let tracer = arguments.thread_trace.tracer(&arguments.dispatches);
    let has_choice = matches!(tracer, Some(Tracer::Rocprofv3(_)))
        || (tracer.is_none() && matches!(arguments.mode, ModeArgument::Counters));
    if arguments.dispatches.are_given() && !has_choice {
        let message = "--kernel and --calls need --mode counters or --thread-trace; to see only \
            some kernels of a recording, give --kernel to 'gpmu report'";
        bail!(Usage(message.into()));
    }
    let has_several_files = tracer.is_some() || arguments.ring.ring.is_some();
    if has_several_files && !matches!(destination, Destination::File(_)) {
        let message = "this writes several files, so -o cannot be a pipe, a device or -";
        bail!(Usage(message.into()));
    }
    if let Some(tracer) = tracer {
        let folder = path.unwrap_or(Path::new(DEFAULT_FOLDER));
        let command = &arguments.command;
        return arguments
            .thread_trace
            .capture(tracer, command, folder, arguments.force);
    }

    destination.refuse_existing(arguments.force)?;
    destination.refuse_inputs(&context.definitions().files())?;
    destination.refuse_inputs(&input::files_of_command(&arguments.command)?)?;
    let spool = Spool::unless_file(destination)?;
    let mut options = arguments.record_options(context);
    if let Some(spool) = &spool {
        options.path = spool.path();
        options.redirects_stdout = destination.is_stdout();
    }
    let resources = ContextResources {
        context,
        system: context.backend().system()?,
    };
    if let Some(ring) = arguments.ring_options() {
        let recorder = FlightRecorder::start(&options, &ring, &resources, &stderr_log())?;
        output::say(format_args!(
            "keeping the last {:?}; to write it, run: kill -USR1 {}",
            ring.length,
            process::id()
        ));
        return Ok(exit_code(recorder.run()?));
    }

    let recording = Recording::start(&options, &resources, &stderr_log())?;
    if arguments.hosted {
        serve_host(&recording)?;
    }
    let mut outcome = recording.run()?;
    if let Some(spool) = spool {
        outcome.is_complete = send(spool, outcome.is_complete);
    } else if outcome.is_complete {
        let path = options.path.display();
        output::say(format_args!(
            "wrote {path}; see it with: gpmu report {path}"
        ));
    }
    Ok(exit_code(outcome))
}

/// Sends a recording to its stream, and returns whether that has got a complete one. If not, the
/// files are kept.
fn send(mut spool: Spool<'_>, is_complete: bool) -> bool {
    let sent = spool.send();
    if let Err(failure) = &sent {
        error::print(failure);
    }
    if sent.is_ok() && is_complete {
        return true;
    }
    output::warn(format_args!(
        "the recording is kept in {}",
        spool.keep().display()
    ));
    false
}

/// A failure of the program is what a script needs to see first. Otherwise it has to know that the
/// recording is not whole.
fn exit_code(outcome: RecordOutcome) -> ExitCode {
    if outcome.status == ExitCode::SUCCESS && !outcome.is_complete {
        ExitCode::FAILURE
    } else {
        outcome.status
    }
}

/// Tells the program that started this recorder how to reach it, and ends the recording when that
/// program writes a line or exits. `gpmu_scope` has the other side, and the format.
fn serve_host(recording: &Recording) -> io::Result<()> {
    let mut greeting = format!("{}\n", recording.events_path().display()).into_bytes();
    for (name, value) in recording.environment() {
        greeting.extend([name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
    }
    // The greeting must go out in one write, and Rust's stdout would split it at the line's end.
    File::from(io::stdout().as_fd().try_clone_to_owned()?).write_all(&greeting)?;
    thread::Builder::new().spawn(|| {
        let _ = io::stdin().read_line(&mut String::new());
        signal_hook::low_level::raise(SIGTERM)
    })?;
    Ok(())
}
