//! The sections of a report.

use serde::Serialize;

use super::balance::EngineBalance;
use super::roofline::Roofline;
use crate::findings::Finding;
use crate::kernels::KernelTimes;
use crate::resources::ResourceUsage;
use crate::scopes::ScopeTimes;
use crate::summary::ProfileSummary;
use crate::system::{Sensor, Transfers};
use crate::trace::summary::Overview;
use crate::values::Value;

/// A kernel's times and its bottleneck: a row of a report's `kernels`.
#[derive(Clone, Debug, Serialize)]
pub struct KernelRow {
    /// The kernel's name, calls and durations.
    #[serde(flatten)]
    pub times: KernelTimes,
    /// The kind of the kernel's weightiest finding, such as `memory-bound`, if it has any.
    pub bottleneck: Option<&'static str>,
}

/// The result of `gpmu report`. Each field is a section.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The profile as a whole.
    pub summary: ProfileSummary,
    /// What is worth doing something about, the weightiest first.
    pub findings: Vec<Finding>,
    /// The times of the kernels that took longest.
    pub kernels: Vec<KernelRow>,
    /// The registers, LDS and occupancy of the kernels that took longest.
    pub details: Vec<ResourceUsage>,
    /// The default metrics of those kernels and of the time without any. In a profile without
    /// kernels, they are those of each GPU.
    pub metrics: Vec<Value>,
    /// How evenly each of those kernels used the shader engines.
    pub balance: Vec<EngineBalance>,
    /// Where each of those kernels lies under the roofline.
    pub roofline: Vec<Roofline>,
    /// The copies of memory in each direction.
    pub copies: Vec<Transfers>,
    /// The times of the scopes that took longest.
    pub scopes: Vec<ScopeTimes>,
    /// The default metrics of the scopes whose kernels took longest.
    pub scope_metrics: Vec<Value>,
    /// The sensors of the GPUs and of the host.
    pub system: Vec<Sensor>,
    /// The overview of each run of a thread trace.
    pub traces: Vec<Overview>,
    /// What could not be read or recorded.
    pub problems: Vec<String>,
}
