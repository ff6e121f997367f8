//! The ways in which a measurement can fail.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

/// An error of the caller's, which this crate only passes on.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A failure of a measurement. Each message is complete: it has the cause and, if there is one,
/// the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command to run is empty.
    #[error("name a program to run")]
    NoProgram,
    /// No executable file has this name.
    #[error("cannot run {0:?}: there is no such program, or it is not executable")]
    ProgramNotFound(OsString),
    /// A program could not be started.
    #[error("cannot run {program:?}: {cause}")]
    Spawn {
        /// The program's name or path.
        program: OsString,
        /// The system's error.
        cause: io::Error,
    },
    /// A thread trace of a HIP program was asked for, and rocprofv3 cannot be found.
    #[error(
        "rocprofv3 is not installed; install ROCm's rocprofiler-sdk, name it in GPMU_ROCPROFV3, \
         or for Vulkan use --vulkan"
    )]
    Rocprofv3NotInstalled,
    /// `GPMU_ROCPROFV3` has this value, which is no program.
    #[error("GPMU_ROCPROFV3 names {0:?}, which does not exist or is not executable")]
    Rocprofv3Misnamed(OsString),
    /// rocprofv3 lacks a flag that an option needs.
    #[error(
        "{option} needs the rocprofv3 of ROCm {needed} or later, and {} is {}; upgrade it, or name \
         another in GPMU_ROCPROFV3",
        path.display(),
        release.as_ref().map_or("older".into(), |release| format!("that of {release}"))
    )]
    Rocprofv3TooOld {
        /// The program.
        path: PathBuf,
        /// The release that it belongs to, if it says.
        release: Option<String>,
        /// The option of `gpmu record`.
        option: &'static str,
        /// The first release of ROCm that can serve that option.
        needed: &'static str,
    },
    /// rocprofv3 was to attach to the program, and failed with this status.
    #[error(
        "rocprofv3 could not attach ({0}), and may have said why; the program must have started \
         HIP, and /proc/sys/kernel/yama/ptrace_scope must be 0, or 1 if gpmu starts it itself"
    )]
    AttachFailed(ExitStatus),
    /// A second trigger came, which would capture nothing.
    #[error(
        "rocprofv3 traces only the first call of each kernel that it sees, and has seen those; \
         start the program again, or from the start choose later calls with --calls"
    )]
    FirstCallsTraced,
    /// More calls were chosen than rocprofv3 can be given.
    #[error("--calls chooses more than {limit} calls, which rocprofv3 would keep a list of")]
    TooManyCalls {
        /// The most calls that may be chosen.
        limit: u64,
    },
    /// A larger trace buffer was asked for than rocprofv3 takes.
    #[error(
        "--buffer can be at most {limit_mib} MiB for rocprofv3, which shares it among all engines"
    )]
    BufferTooLarge {
        /// The largest size.
        limit_mib: u32,
    },
    /// The choice of kernels is no regular expression.
    #[error("--kernel: {0}")]
    KernelRegex(regex::Error),
    /// The folder for a capture has files already.
    #[error("{} is not empty; name another folder with -o, or add --force", .0.display())]
    FolderNotEmpty(PathBuf),
    /// A file or a folder could not be created.
    #[error("cannot create {}: {cause}", path.display())]
    Create {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// A capture that covers the whole run was triggered.
    #[error("the whole program is being traced already")]
    AlreadyTracing,
    /// A trigger came while rocprofv3 was still attached for the previous one.
    #[error("the last window has not ended")]
    WindowStillOpen,
    /// A trigger came after this many windows, which is the most that were allowed.
    #[error("there have been {0} windows; raise --max-captures")]
    TooManyWindows(usize),
    /// A trigger came after the program had exited.
    #[error("the program has ended")]
    ProgramEnded,
    /// The program has exited, and the folder has no thread trace.
    #[error("nothing was captured: {0}")]
    NothingCaptured(EmptyCapture),
    /// A GPU was chosen by a number that no PMU has.
    #[error("there is no GPU {number} (max: {highest}); 'gpmu devices' shows them")]
    NoSuchGpu {
        /// The number that was asked for.
        number: usize,
        /// The highest number that a PMU has.
        highest: usize,
    },
    /// A window was set for this name, which none of the chosen metrics has.
    #[error("--window names {0:?}, which is not among the metrics of -m")]
    WindowWithoutMetric(String),
    /// A signal has ended the measurement early.
    #[error("a signal came")]
    Interrupted,
    /// One of this crate's threads panicked.
    #[error("the thread that {0} has ended unexpectedly")]
    ThreadEnded(&'static str),
    /// A metric does not compile.
    #[error(transparent)]
    Metric(#[from] gpmu_metrics::Error),
    /// An event is invalid, or the counters cannot be used.
    #[error(transparent)]
    Collect(#[from] gpmu_collect::Error),
    /// The packets for some counters cannot be built.
    #[error(transparent)]
    Agent(#[from] gpmu_agent::Fault),
    /// The `.gpmu` file cannot be written.
    #[error(transparent)]
    Store(#[from] gpmu_profile::Error),
    /// The caller could not provide something that the recorder asked for.
    #[error("{0}")]
    Resource(BoxError),
    /// A thread, a signal handler or a temporary file could not be set up.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Returns whether the user asked for something that is wrong in itself, as opposed to
    /// something that failed.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::NoSuchGpu { .. }
                | Self::WindowWithoutMetric(_)
                | Self::TooManyCalls { .. }
                | Self::BufferTooLarge { .. }
                | Self::KernelRegex(_)
                | Self::Metric(_)
                | Self::Collect(gpmu_collect::Error::Event(_))
        )
    }
}

/// The likeliest reason why a capture has no thread trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmptyCapture {
    /// rocprofv3 was to attach on a trigger, and none came.
    #[error("no trigger came; send SIGUSR1 to gpmu")]
    NoTrigger,
    /// rocprofv3 attached, and wrote nothing.
    #[error("no kernel ran in a window; lengthen --window")]
    NoKernelInWindow,
    /// rocprofv3 failed each time that it was to attach.
    #[error("rocprofv3 could not attach")]
    NeverAttached,
    /// rocprofv3 ended with an error, which may be its own or the program's.
    #[error(
        "rocprofv3 or the program failed, and may have said why; rocprofv3 does not start without \
         AMD's library rocprof-trace-decoder"
    )]
    Failed,
    /// rocprofv3 had a filter for kernels or calls, and wrote nothing.
    #[error(
        "no kernel matched --kernel and --calls; 'gpmu record' and then 'gpmu kernels' list the \
         names and the calls"
    )]
    NoKernelMatched,
    /// rocprofv3 traced the whole run without a filter, and wrote nothing.
    #[error("the program launched no HIP or OpenCL kernel")]
    NoKernel,
    /// RADV said that a trace overflowed its buffer.
    #[error("the trace buffer was too small; raise it with --buffer")]
    BufferTooSmall,
    /// RADV refused to trace at the GPU's present power level.
    #[error(
        "RADV found that tracing would hang the GPU; set power_dpm_force_performance_level to \
         profile_peak"
    )]
    WouldHang,
    /// Mesa said that it lacks libelf.
    #[error("this Mesa was built without libelf, so it cannot save captures")]
    NoLibelf,
    /// RADV never said that tracing was enabled.
    #[error(
        "the program did not use RADV; check that it uses Vulkan, and that 'vulkaninfo --summary' \
         names the driver radv"
    )]
    NotRadv,
    /// Mesa never consumed the trigger file.
    #[error(
        "the program presented no frame after the trigger; for a headless one, use --on-trigger \
         without --frames"
    )]
    NoFrameAfterTrigger,
    /// Mesa was to capture on a trigger or at a given frame, and no trigger came.
    #[error("no trigger came, or that frame was never presented; send SIGUSR1 to gpmu")]
    NoTriggerOrFrame,
    /// No submit fell into a trigger's window.
    #[error("the program submitted nothing in the window; make it longer with --window")]
    NoSubmitInWindow,
    /// The program was killed while the Vulkan layer was acting on a trigger.
    #[error("the program was killed before a trigger's window had ended; stop it later")]
    EndedInWindow,
    /// Every submit was to be captured, and Mesa wrote nothing.
    #[error(
        "the program submitted no work, or this Mesa has no MESA_VK_TRACE_PER_SUBMIT; upgrade it, \
         or use --frames"
    )]
    NoSubmit,
}
