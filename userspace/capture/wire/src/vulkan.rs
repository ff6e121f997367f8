//! What only the Vulkan layer and the recorder tell each other.

use serde::{Deserialize, Serialize};

use crate::times::Times;

/// The variable that has the [name](Job::name) of the layer's job.
pub const JOB_VARIABLE: &str = "GPMU_VULKAN_JOB";
/// Mesa traces each submit if this variable is true, and then ignores its trigger.
pub const PER_SUBMIT_VARIABLE: &str = "MESA_VK_TRACE_PER_SUBMIT";
/// Mesa starts a capture at a present, if the file that this variable names exists.
pub const TRIGGER_VARIABLE: &str = "MESA_VK_TRACE_TRIGGER";

/// Each Vulkan device has a connection of its own, on which its GPU has this id.
pub const GPU_ID: u32 = 0;

/// What the recorder wants of the layer. In all but the first, it also names the pipelines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// The layer times dispatches and copies.
    Time,
    /// RADV captures the frames that the program presents.
    Frames,
    /// RADV captures each submit, and the layer holds the next back until that capture is safe.
    Submits,
    /// The layer has RADV capture after each trigger. Where it cannot, the job is `Submits`.
    Trigger,
}

impl Job {
    const ALL: [Self; 4] = [Self::Time, Self::Frames, Self::Submits, Self::Trigger];

    /// Returns the job's name in the environment.
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Frames => "frames",
            Self::Submits => "submits",
            Self::Trigger => "trigger",
        }
    }

    /// Returns the job that has a name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|job| job.name() == name)
    }
}

/// The GPU behind a device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    /// The driver's name for it, such as `AMD Radeon RX 7900 XTX (RADV NAVI31)`.
    pub name: String,
    /// The PCI address, such as `0000:03:00.0`, if the GPU has one.
    pub address: Option<String>,
}

/// Returns Mesa's name for the family of a GPU, such as `NAVI31`, if its driver is RADV.
pub fn radv_family(gpu_name: &str) -> Option<&str> {
    let (_, rest) = gpu_name.rsplit_once("RADV ")?;
    Some(rest.trim_end_matches(')'))
}

/// A compute shader, under one of the names that its dispatches have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shader {
    /// The number by which dispatches refer to it, as they would to a kernel.
    pub id: u32,
    /// The name.
    pub name: String,
    /// The work-items of a workgroup along each axis, or 0 if they are not known.
    pub workgroup: [u32; 3],
    /// What RADV says that the shader uses.
    pub statistics: Option<Statistics>,
}

/// What RADV says that a shader uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    /// The lanes in a wave.
    pub wave: u32,
    /// The vector registers that each work-item is given.
    pub vgpr: u32,
    /// The scalar registers that each wave is given.
    pub sgpr: u32,
    /// How many vector registers the compiler spilled.
    pub vgpr_spills: u32,
    /// How many scalar registers the compiler spilled.
    pub sgpr_spills: u32,
    /// The LDS of each workgroup.
    pub lds_bytes: u32,
    /// The private memory of each work-item.
    pub scratch_bytes: u32,
}

/// A debug label, from the start of its first command on the GPU to the end of its last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    /// The label's text.
    pub name: String,
    /// The number of its queue within the process.
    pub queue: u32,
    /// The times, which are equal for a label that was inserted at one point.
    pub times: Times,
}

/// Returns the name of a shader that the program has not named, such as `main#1a2b3c4d`.
pub fn name_by_hash(entry_point: &str, hash: u32) -> String {
    format!("{entry_point}#{hash:08x}")
}
