//! The settings of a recording, and what the recorder needs from its caller.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gpmu_agent::config::Settings;
use gpmu_collect::Source;
use gpmu_metrics::Library;
use gpmu_uapi::System;

use crate::child::Environment;
use crate::counting::DEFAULT_SET;
use crate::error::BoxError;

/// What a recording contains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Sampled counters, sensors, the host's load and scopes.
    Monitor,
    /// What `Monitor` has, and kernels and copies.
    Trace,
    /// What `Trace` has, but with counters for each dispatch instead of sampled ones.
    Counters,
}

impl Mode {
    /// Returns the name under which the `.gpmu` file stores the mode.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Monitor => "monitor",
            Self::Trace => "trace",
            Self::Counters => "counters",
        }
    }
}

/// Who traces the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TracerChoice {
    /// rocprofv3 where it is installed and can start the program, and otherwise the built-in one.
    Auto,
    /// The tracer of HIP that is built into `gpmu`.
    Builtin,
    /// AMD's rocprofv3.
    Rocprofv3,
    /// The Vulkan layer that is built into `gpmu`.
    Vulkan,
}

/// What to record, and where to.
#[derive(Clone, Debug)]
pub struct RecordOptions {
    /// The program and its arguments. If it is empty, a terminating signal ends the recording.
    pub command: Vec<OsString>,
    /// Whether the program has started the recorder, and will load the tracer itself.
    pub is_hosted: bool,
    /// Whether the program writes to stderr in place of stdout, which has another use.
    pub redirects_stdout: bool,
    /// The `.gpmu` file to write.
    pub path: PathBuf,
    /// Whether that file may be replaced if it exists.
    pub force: bool,
    /// The mode that is asked for. If it cannot be had, the recorder falls back to a lesser one,
    /// and notes that as a problem in the file.
    pub mode: Mode,
    /// Who traces the kernels.
    pub tracer: TracerChoice,
    /// What to count.
    pub counters: CounterOptions,
    /// The user's `NAME=N` pairs, which override the constants of every GPU.
    pub constants: Vec<(String, f64)>,
    /// Whether to keep integrated GPUs when there is a discrete one too.
    pub integrated_gpus: bool,
    /// Whether to measure PCIe traffic, which makes each reading of a Radeon take a second.
    pub pcie_traffic: bool,
}

/// Which counters to record.
#[derive(Clone, Debug)]
pub struct CounterOptions {
    /// Comma-separated lists of the metrics whose inputs are counted. If there are none, the
    /// default set is used.
    pub metrics: Vec<String>,
    /// Lists of further events, in perf's syntax.
    pub events: Vec<String>,
    /// The numbers of the PMUs to count on. If there are none, all are counted on.
    pub gpus: Vec<usize>,
    /// How often the counters are sampled. With `None`, they are not.
    pub sampling_interval: Option<Duration>,
    /// In [`Mode::Counters`], a regular expression for the names of the kernels to count.
    pub kernel_regex: Option<String>,
    /// In [`Mode::Counters`], the calls of each kernel to count, from 1. With none, all are.
    pub calls: Vec<RangeInclusive<u32>>,
}

impl CounterOptions {
    pub(super) fn metric_lists(&self) -> Vec<String> {
        if self.metrics.is_empty() {
            return vec![DEFAULT_SET.into()];
        }
        self.metrics.clone()
    }

    /// Returns what is counted for each dispatch. A counter's name is a valid formula, so the
    /// events are compiled as metrics.
    pub(super) fn dispatch_lists(&self) -> Vec<String> {
        [self.metric_lists(), self.events.clone()].concat()
    }
}

/// Gives the recorder its access to the GPUs, whether those are real or simulated.
///
/// The recorder asks only for what its mode needs, so that it does not, for example, open the
/// counters while rocprofv3 is to have them.
pub trait Resources {
    /// Returns the sysfs that describes the GPUs.
    fn system(&self) -> Arc<dyn System>;

    /// Opens the counters.
    fn source(&self) -> Result<Arc<dyn Source>, BoxError>;

    /// Loads the agent's settings, which say what may be done about a GPU's power level.
    fn settings(&self) -> Result<Settings, BoxError>;

    /// Loads the definitions of metrics.
    fn library(&self) -> Result<Library, BoxError>;

    /// Returns the variables that the program needs to reach the same GPUs.
    fn child_environment(&self) -> Result<Environment, BoxError>;
}
