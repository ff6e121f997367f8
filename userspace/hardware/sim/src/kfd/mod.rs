//! A simulated `/dev/kfd`, which answers the ioctls of `kfd_ioctl.h` that the agent and ROCm's
//! runtime make.

mod aql;
mod blit;
mod device;
mod dispatch;
mod events;
mod file;
mod firmware;
mod process;
mod rules;
mod runtime;

pub(crate) use self::device::OtherProcess;
pub(crate) use self::file::KfdFile;
pub(crate) use self::process::{Driver, Process};
