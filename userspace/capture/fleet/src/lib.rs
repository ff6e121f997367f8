//! What an operator wants to know of one machine of a fleet: who holds each GPU, whether it is
//! healthy, and what each job has used.
//!
//! A [`Watcher`] follows the sources in the background, and gives a [`Snapshot`] of them all
//! without waiting for any.
//!
//! | Module | Job |
//! |---|---|
//! | `watcher` | Runs a thread for each source, and joins what they find |
//! | `snapshot` | The GPUs, their partitions and their processes at one moment |
//! | `holders` | The pods and jobs that hold a partition |
//! | [`kubelet`] | Asks Kubernetes which pod has which device |
//! | [`slurm`] | Tells a process's job by its control group |
//! | `incident` | A reset or an error, with who held the GPU then |
//! | `idle` | Gives an idle GPU's occupancy the value 0 |
//! | [`job`] | Adds up what each job uses, in a file of its own |
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]

mod holders;
mod idle;
mod incident;
pub mod job;
pub mod kubelet;
pub mod slurm;
mod snapshot;
mod watcher;

pub use crate::holders::{Container, Holders, Job, Owner};
pub use crate::incident::{Incident, IncidentKind};
pub use crate::snapshot::{Gpu, Partition, Process, Snapshot, SourceStatus, WorkloadSource};
pub use crate::watcher::{Log, Sources, Watcher};
