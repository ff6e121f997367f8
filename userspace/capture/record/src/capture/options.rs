//! The settings of a capture of thread traces.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

/// For how long a trigger captures, unless the user says otherwise.
pub const DEFAULT_WINDOW: Duration = Duration::from_secs(2);
/// How many captures are kept, unless the user says otherwise.
pub const DEFAULT_MAX_CAPTURES: usize = 100;

/// What to capture, and where to put it.
#[derive(Clone, Debug)]
pub struct CaptureOptions {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<OsString>,
    /// The folder that receives the traces. It is created if it does not exist.
    pub folder: PathBuf,
    /// Whether the folder may have files already. They stay.
    pub force: bool,
    /// The tool that does the tracing.
    pub tracer: Tracer,
    /// For how long to capture after each trigger. With `None`, the whole run is captured.
    pub trigger_window: Option<Duration>,
    /// The most `.rgp` files to keep, or the most times that rocprofv3 is attached.
    pub max_captures: usize,
    /// The size of the trace buffer, if not the tool's default.
    pub buffer_mib: Option<u32>,
}

impl CaptureOptions {
    pub(super) fn buffer_bytes(&self) -> Option<u64> {
        self.buffer_mib.map(|mib| u64::from(mib) << 20)
    }
}

/// The tool that does the tracing, with the settings that only it has.
#[derive(Clone, Debug)]
pub enum Tracer {
    /// Mesa's RADV driver, for a Vulkan program.
    Vulkan(VulkanOptions),
    /// rocprofv3's advanced thread trace (ATT), for a HIP program.
    Rocprofv3(AttOptions),
}

/// The settings of RADV's thread trace.
#[derive(Clone, Copy, Debug)]
pub struct VulkanOptions {
    /// What one capture covers.
    pub unit: VulkanUnit,
    /// Whether instructions are traced. Without them a trace has only the lifetimes of waves, and
    /// is far smaller.
    pub instruction_timing: bool,
}

/// What one capture of a Vulkan program covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VulkanUnit {
    /// One submit, or with a trigger all submits of its window.
    Submit,
    /// One frame: the next one after each trigger. That costs nothing in between.
    Frame {
        /// A frame that is captured without a trigger.
        number: Option<u32>,
    },
}

/// The settings of rocprofv3's thread trace.
#[derive(Clone, Debug, Default)]
pub struct AttOptions {
    /// A regular expression for the names of the kernels to trace. With `None`, all are traced.
    pub kernel_regex: Option<String>,
    /// The CU whose instructions are traced, if not rocprofv3's default.
    pub target_cu: Option<u8>,
    /// Whether to sample the activity counters, which only Instinct has.
    pub activity: bool,
    /// Other counters of the SQ to sample into the trace, each perhaps with a mask of SIMDs.
    pub perfmon_counters: Vec<String>,
    /// The period of the samples of either kind, in rocprofv3's units, if not the usual one.
    pub perfmon_interval: Option<u8>,
    /// Whether only the traced CU is sampled, which makes far less data.
    pub perfmon_target_only: bool,
    /// The shader engines to trace, with a bit for each, if not rocprofv3's default.
    pub engine_mask: Option<u64>,
    /// Which calls of each kernel to trace, counted from 1. With none, only the first is.
    pub calls: Vec<RangeInclusive<u32>>,
    /// The counters to stream beside the trace (SPM).
    pub spm_counters: Vec<String>,
    /// The cycles between two samples of those, if not rocprofv3's default.
    pub spm_interval_cycles: Option<u32>,
    /// Further arguments, which rocprofv3 gets as they are.
    pub extra_arguments: Vec<OsString>,
}
