//! The errors that keep counting from beginning, or from going on.

use nix::errno::Errno;
use pmu_core::cause::Cause;
use pmu_core::protocol::PmuName;

/// An error of the collector. Each message says what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An event is badly written, or does not exist on a GPU.
    #[error("{0}")]
    Event(String),
    /// The module's files are absent.
    #[error(
        "the amdgpu_pmu module is not loaded; run 'sudo modprobe amdgpu_pmu', or count without \
         it: gpmu --direct"
    )]
    NotLoaded,
    /// There is no GPU to count on.
    #[error("{0}; run 'gpmu doctor', or try a simulated GPU: gpmu --sim gfx1201")]
    NoGpu(String),
    /// The caller lacks `CAP_PERFMON`.
    #[error(
        "counting needs root or CAP_PERFMON, the latter with kernel.perf_event_paranoid at most \
         2; use sudo, or count without the module: gpmu --direct"
    )]
    Permission,
    /// The GPU or its agent is in no state to count.
    #[error("{pmu} cannot count: {cause}")]
    Cannot {
        /// The GPU.
        pmu: PmuName,
        /// What keeps the GPU from counting.
        cause: Cause,
    },
    /// A system call failed.
    #[error("{doing}: {}", errno.desc())]
    System {
        /// What the call was for, such as "reading an event".
        doing: String,
        /// How the call failed.
        errno: Errno,
    },
}

impl Error {
    /// The error for a failed system call. A refusal gets the message that has the remedy.
    pub(crate) fn system(doing: impl Into<String>, errno: Errno) -> Self {
        match errno {
            Errno::EACCES | Errno::EPERM => Self::Permission,
            _ => Self::System {
                doing: doing.into(),
                errno,
            },
        }
    }
}
