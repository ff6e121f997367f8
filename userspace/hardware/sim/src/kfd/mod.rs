//! A simulated `/dev/kfd`, which answers the ioctls of `kfd_ioctl.h` that a queue needs.

mod aql;
mod file;
mod firmware;
mod process;
mod rules;

pub(crate) use self::file::KfdFile;
pub(crate) use self::process::Process;
