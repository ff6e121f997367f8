//! The arguments of the tools. Their doc comments are the descriptions that clients are given.

use std::path::PathBuf;

use gpmu_analysis::trace::Selection;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
pub(crate) struct Capture {
    /// A recording, a thread trace's folder, an .rgp file, or a profiler's output
    pub(crate) path: PathBuf,
    /// Only this thread trace, as open numbers them. Without it, summary and kernels cover all
    /// runs, and the tools for instructions take the largest
    pub(crate) run: Option<u32>,
    /// The chip, such as gfx942, where the capture does not name it
    pub(crate) arch: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Paging {
    /// The first row, from 0
    pub(crate) offset: Option<usize>,
    /// The most rows to give: 30 by default, and up to 200
    pub(crate) limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct TracePart {
    /// Only this traced wave, from 0
    wave: Option<usize>,
    /// Only the instructions that start in this cycle or later
    from: Option<u64>,
    /// Only the instructions that start before this cycle
    to: Option<u64>,
}

impl TracePart {
    pub(crate) fn selection(&self) -> Selection {
        let has_range = self.from.is_some() || self.to.is_some();
        let range = self.from.unwrap_or(0)..self.to.unwrap_or(u64::MAX);
        Selection {
            wave: self.wave,
            range: has_range.then_some(range),
            ..Selection::default()
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Open {
    #[serde(flatten)]
    pub(crate) capture: Capture,
    #[serde(flatten)]
    pub(crate) paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Kernels {
    #[serde(flatten)]
    pub(crate) capture: Capture,
    /// Only the kernels with this in their name
    pub(crate) kernel: Option<String>,
    #[serde(flatten)]
    pub(crate) paging: Paging,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Grouping {
    Cause,
    Gap,
    Call,
    Family,
    Op,
    Step,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Breakdown {
    #[serde(flatten)]
    pub(crate) capture: Capture,
    /// What makes a row instead of a GPU: a cause of gaps, one of the longest gaps, a call of the
    /// host, a family of kernels, an operator with its shapes, or a step
    pub(crate) by: Option<Grouping>,
    #[serde(flatten)]
    pub(crate) paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct TraceRows {
    #[serde(flatten)]
    pub(crate) capture: Capture,
    #[serde(flatten)]
    pub(crate) part: TracePart,
    #[serde(flatten)]
    pub(crate) paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Isa {
    #[serde(flatten)]
    pub(crate) kernels: Kernels,
    #[serde(flatten)]
    pub(crate) part: TracePart,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Counters {
    #[serde(flatten)]
    pub(crate) kernels: Kernels,
    /// Lines of 'name := expression', in Compute Viewer's language
    pub(crate) definitions: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Diff {
    #[serde(flatten)]
    pub(crate) capture: Capture,
    /// The capture to compare with
    pub(crate) baseline: PathBuf,
    /// Of thread traces, compare the times of the kernels and not the instructions
    pub(crate) by_kernel: Option<bool>,
    /// The slowdown in percent that is still acceptable: 5 by default
    pub(crate) threshold: Option<f64>,
    #[serde(flatten)]
    pub(crate) paging: Paging,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CaptureKind {
    ThreadTrace,
    Vulkan,
    VulkanFrames,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ProfileStart {
    /// The folder to capture into
    pub(crate) path: PathBuf,
    /// The program and its arguments; no shell reads them
    pub(crate) command: Vec<String>,
    /// thread-trace (HIP, through rocprofv3), vulkan (the submits of a window), or vulkan-frames
    /// (one frame for each trigger)
    pub(crate) kind: CaptureKind,
    /// For thread-trace, only the kernels that match this regular expression
    pub(crate) kernel: Option<String>,
    /// How long each trigger captures for: 2000 by default
    pub(crate) window_ms: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct NoArguments {}
