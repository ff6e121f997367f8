//! Why counting could not begin.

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
        "the amdgpu_pmu module is not loaded; run 'sudo modprobe amdgpu_pmu', or count without it: gpmu --direct"
    )]
    NotLoaded,
    /// There is nothing to count on.
    #[error("{0}; run 'gpmu doctor', or try a simulated GPU: gpmu --sim gfx1201")]
    NoGpu(String),
    /// The caller lacks `CAP_PERFMON`.
    #[error(
        "counting needs root or CAP_PERFMON, the latter with kernel.perf_event_paranoid at most 2; use sudo, or count without the module: gpmu --direct"
    )]
    Permission,
    /// The GPU or its agent is in no state to count.
    #[error("{pmu} cannot count: {cause}")]
    Cannot {
        /// The GPU.
        pmu: PmuName,
        /// Why not.
        cause: Cause,
    },
    /// A system call failed.
    #[error("{doing}: {}", errno.desc())]
    System {
        /// What it was for.
        doing: String,
        /// How it failed.
        errno: nix::errno::Errno,
    },
}

impl Error {
    pub(crate) fn system(doing: impl Into<String>, errno: nix::errno::Errno) -> Self {
        match errno {
            nix::errno::Errno::EACCES | nix::errno::Errno::EPERM => Self::Permission,
            _ => Self::System {
                doing: doing.into(),
                errno,
            },
        }
    }
}
