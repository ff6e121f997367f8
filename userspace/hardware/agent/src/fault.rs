//! What went wrong with a GPU.

use gpmu_uapi::Errno;
use pmu_core::cause::Cause;

/// A cause that the module understands, with the details for the log.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    /// The kind of fault.
    pub cause: Cause,
    /// What exactly happened.
    pub detail: String,
}

impl Fault {
    /// A fault with these details.
    pub fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self {
            cause,
            detail: detail.into(),
        }
    }
}

/// Says what a failed system call was for.
pub(crate) trait Doing<T> {
    fn doing(self, what: &str) -> Result<T, Fault>;
}

impl<T> Doing<T> for Result<T, Errno> {
    fn doing(self, what: &str) -> Result<T, Fault> {
        self.map_err(|errno| {
            let cause = match errno {
                Errno::ENODEV | Errno::ENOENT | Errno::ENXIO => Cause::Gone,
                // amdgpu gives ETIME to the job that hung, and ECANCELED to the bystanders.
                Errno::ETIME => Cause::Halted,
                Errno::ECANCELED => Cause::Reset,
                _ => Cause::Failed,
            };
            let remedy = if errno == Errno::EACCES {
                "; join the group 'render', or run as root"
            } else {
                ""
            };
            Fault::new(cause, format!("{what}: {}{remedy}", errno.desc()))
        })
    }
}
