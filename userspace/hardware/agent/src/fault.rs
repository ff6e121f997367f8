//! The error type for everything that can go wrong with a GPU.

use gpmu_uapi::Errno;
use pmu_core::cause::Cause;

use crate::pm4::CheckError;

/// A cause that the module understands, with the details for the log.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    /// The kind of fault, which decides how the agent recovers and what users are told.
    pub cause: Cause,
    /// What exactly happened. The text follows the GPU's name, so it calls the GPU "it".
    pub detail: String,
}

impl Fault {
    /// Returns a fault with this cause and these details.
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self {
            cause,
            detail: detail.into(),
        }
    }

    /// Returns a fault that has no more particular cause than [`Cause::Failed`].
    pub(crate) fn failed(detail: impl Into<String>) -> Self {
        Self::new(Cause::Failed, detail)
    }

    /// Returns the fault for a system call that failed during `action`, such as "submitting a job".
    pub(crate) fn from_errno(errno: Errno, action: &str) -> Self {
        let cause = match errno {
            Errno::ENODEV | Errno::ENOENT | Errno::ENXIO => Cause::Gone,
            // amdgpu gives ETIME to the job that hung, and ECANCELED to the bystanders.
            Errno::ETIME => Cause::Halted,
            Errno::ECANCELED => Cause::Reset,
            _ => Cause::Failed,
        };
        let mut detail = format!("{action}: {}", errno.desc());
        if errno == Errno::EACCES {
            detail.push_str("; join the group 'render', or run as root");
        }
        Self::new(cause, detail)
    }
}

impl From<CheckError> for Fault {
    fn from(error: CheckError) -> Self {
        let detail = format!("a job failed its safety check, which is a bug: {error}");
        Self::new(Cause::Halted, detail)
    }
}

/// Turns the error of a system call into a [`Fault`] that says what the call was for.
pub(crate) trait WhileDoing<T> {
    fn while_doing(self, action: &str) -> Result<T, Fault>;
}

impl<T> WhileDoing<T> for Result<T, Errno> {
    fn while_doing(self, action: &str) -> Result<T, Fault> {
        self.map_err(|errno| Fault::from_errno(errno, action))
    }
}
