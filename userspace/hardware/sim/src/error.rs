//! The simulator's errors: requests that it refuses, and mistakes that it finds in a job.

/// A request that the simulator cannot meet. It holds only the message, since it may have come from
/// a simulator in another process.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SimError(pub String);

/// The reason why a workload cannot be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WorkloadError {
    /// The workload has too many waves, lasts too long, or takes no time.
    #[error("a workload has at most {max_waves} waves, and lasts up to an hour")]
    OutOfRange {
        /// The most waves that a workload may have.
        max_waves: u64,
    },
    /// No shader engine would get any of the waves.
    #[error("the weights of this GPU's engines are all 0")]
    ZeroWeights,
    /// The GPU has no room for another workload.
    #[error("the simulated GPU is already running {running} workloads")]
    TooManyRunning {
        /// How many workloads are in progress.
        running: usize,
    },
}

impl From<WorkloadError> for SimError {
    fn from(error: WorkloadError) -> Self {
        Self(error.to_string())
    }
}

/// Something in a job that real hardware might hang on, or answer wrongly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// A packet or a value has no meaning on this chip. The text says which.
    #[error("{0}")]
    Malformed(String),
    /// An address is not one of this chip's counter registers.
    #[error("the register {0:#x} is unknown")]
    UnknownRegister(u32),
    /// A read names no single instance, or one that is fused off.
    #[error("no {block} instance is at index {index:#010x}")]
    AbsentUnit {
        /// The name of the block that was read.
        block: &'static str,
        /// The value of `GRBM_GFX_INDEX` at the time.
        index: u32,
    },
    /// gfx10.3's SQ counters were stopped, which Mesa and PAL avoid as a hardware bug.
    #[error("SQ counters were stopped on gfx10.3")]
    StoppedSq,
    /// `GRBM_GFX_INDEX` was not left at broadcast, so the kernel's next register writes would reach
    /// only some instances.
    #[error("the job left GRBM_GFX_INDEX at {0:#010x}")]
    IndexLeft(u32),
    /// The GPU accessed an address that is not mapped for that kind of access.
    #[error("page fault at {0:#x}")]
    PageFault(u64),
}
