//! The record of a hardware test, which holds enough to judge the test again.

use std::collections::BTreeMap;

use gpmu_uapi::discover::Node;
use pmu_core::chip::{Chip, Target};
use pmu_core::protocol::PmuName;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Verdict};
use crate::config::Settings;
use crate::fault::Fault;

const FORMAT: u32 = 1;
/// KFD's properties that identify one particular card, and so stay out of a public report.
const PRIVATE_PROPERTIES: [&str; 2] = ["unique_id", "hive_id"];

/// The test of one machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub format: u32,
    /// The version of the program that made the test.
    pub gpmu_version: String,
    /// The release of Linux.
    pub kernel_release: String,
    /// Whether the GPUs were simulated.
    pub simulated: bool,
    /// The settings that bear on the test, in words.
    pub settings: String,
    /// The GPUs, in the order in which they were tested.
    pub gpus: Vec<GpuReport>,
}

/// The test of one GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GpuReport {
    /// The name of the GPU's PMU.
    pub pmu: String,
    /// The chip and its place, in words.
    pub name: String,
    /// The chip's `gfx_target_version`.
    pub target: u32,
    /// KFD's properties of the GPU.
    pub properties: BTreeMap<String, u64>,
    /// What else a reader should know of the GPU.
    pub notes: Vec<String>,
    /// The steps that were begun.
    pub steps: Vec<Step>,
}

/// One step of the test.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// What the step does.
    pub name: String,
    /// How the step ended.
    pub outcome: Outcome,
    /// What the step found, or what went wrong.
    pub detail: String,
    /// What the step measured, if it got so far.
    pub evidence: Option<Evidence>,
}

/// How a step has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The step found nothing wrong.
    Ok,
    /// The step failed.
    Failed,
    /// The test was cut off during the step.
    Unfinished,
}

/// The reason why a text is no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// The text is no JSON, or has other members.
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
    /// A later program has written the report.
    #[error("it has format {0}, and this gpmu reads only format {FORMAT}")]
    UnknownFormat(u32),
    /// The test ended before its first step.
    #[error("it has no step")]
    Empty,
}

impl Report {
    /// Begins the report of a test with these settings.
    pub fn new(kernel_release: String, simulated: bool, settings: &Settings) -> Self {
        let xnack = settings.xnack.map(|is_enabled| is_enabled.to_string());
        Self {
            format: FORMAT,
            gpmu_version: env!("CARGO_PKG_VERSION").into(),
            kernel_release,
            simulated,
            settings: format!(
                "stable_power {}, power_level {}, xnack {}, profiler_ioctl {}",
                settings.config.stable_power,
                settings.power_level.sysfs_name(),
                xnack.as_deref().unwrap_or("not set"),
                settings.profiler_ioctl
            ),
            gpus: Vec::new(),
        }
    }

    /// Reads what [`to_json`](Self::to_json) has written.
    pub fn from_json(text: &str) -> Result<Self, ReportError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        let header: Header = serde_json::from_str(text)?;
        if header.format != FORMAT {
            return Err(ReportError::UnknownFormat(header.format));
        }
        let report: Self = serde_json::from_str(text)?;
        if report.gpus.iter().all(|gpu| gpu.steps.is_empty()) {
            return Err(ReportError::Empty);
        }
        Ok(report)
    }

    /// Returns the report as one line of JSON.
    pub fn to_json(&self) -> String {
        // Serialising fails only for a map whose keys are no strings.
        serde_json::to_string(self).unwrap_or_default() + "\n"
    }
}

impl GpuReport {
    /// Begins the report of a GPU.
    pub fn new(pmu: PmuName, node: &Node) -> Self {
        let mut properties = BTreeMap::from_iter(node.properties.clone());
        for name in PRIVATE_PROPERTIES {
            properties.remove(name);
        }
        Self {
            pmu: pmu.to_string(),
            name: node.to_string(),
            target: node.target.map_or(0, |Target(version)| version),
            properties,
            notes: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// Judges one of the steps by its evidence, whatever was made of that at the time.
    pub fn judge(&self, step: &Step) -> Verdict {
        let Some(chip) = Chip::by_target(self.target) else {
            let target = Target(self.target);
            return Err(Fault::failed(format!("this gpmu does not know {target}")));
        };
        if let Some(evidence) = &step.evidence {
            return evidence.judge(chip);
        }
        Err(Fault::failed(match step.outcome {
            Outcome::Failed => &step.detail,
            Outcome::Unfinished => {
                "the test ended during this step, which may have hung the machine"
            }
            Outcome::Ok => "the report has no evidence for this step",
        }))
    }
}

impl Step {
    /// Returns a step that is about to be taken.
    pub fn begin(name: &str) -> Self {
        Self {
            name: name.into(),
            outcome: Outcome::Unfinished,
            detail: String::new(),
            evidence: None,
        }
    }

    /// Records what the step has found, or what went wrong.
    pub fn end(&mut self, verdict: Result<&str, &str>) {
        let (Ok(detail) | Err(detail)) = verdict;
        self.detail = detail.into();
        self.outcome = if verdict.is_ok() {
            Outcome::Ok
        } else {
            Outcome::Failed
        };
    }
}
