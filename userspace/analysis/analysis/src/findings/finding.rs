//! One finding, in words and as data.

use std::collections::BTreeMap;

use serde::Serialize;

use super::evidence::{Evidence, Figure};
use crate::trace::costs::InstructionRef;

/// Something to act on: a row of the findings of `gpmu report`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    /// The kind of the finding, such as `memory-bound`.
    pub kind: &'static str,
    /// The name of the kernel, if the finding concerns one.
    pub kernel: Option<String>,
    /// What was found, in one sentence.
    pub title: String,
    /// The numbers that show it.
    pub evidence: String,
    /// What to do about it.
    pub next_step: String,
    /// The most that could be gained, as a percentage of the time of the whole capture. Findings
    /// are ranked by this weight. It is 0 if the gain is not known.
    pub weight_percent: f64,
    /// For a thread trace, the number of the run and the index of the instruction in it.
    pub instruction: Option<(u32, u32)>,
}

/// An instruction at which the cause of a finding shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// The address and the text of the instruction.
    #[serde(flatten)]
    pub instruction: InstructionRef,
    /// The instruction's innermost place in the source.
    pub source: Option<String>,
    /// The cycles of exposed latency that it cost, or its number of PC samples.
    pub cost: f64,
}

/// A finding with what could be gained, and with its evidence as data.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The finding in words.
    #[serde(flatten)]
    pub finding: Finding,
    /// The most that the time of the kernel could fall, or that of the whole capture if the finding
    /// names no kernel. It is missing if nothing that was collected bounds it.
    pub gain_percent: Option<f64>,
    /// The names of the GPUs on which it was found, if it is about some of them.
    pub gpus: Vec<String>,
    /// The numbers in the evidence.
    pub figures: Vec<Figure>,
    /// In a thread trace, the instructions that share the cause, the costliest first.
    pub sites: Vec<Site>,
    /// The index among the report's thread traces of the one that shows the cause, if one does.
    #[serde(skip)]
    pub run: Option<usize>,
    /// The name of the one of its GPUs that the evidence is from.
    #[serde(skip)]
    pub evidence_gpu: Option<String>,
}

impl From<Finding> for Diagnosis {
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            gain_percent: None,
            gpus: Vec::new(),
            figures: Vec::new(),
            sites: Vec::new(),
            run: None,
            evidence_gpu: None,
        }
    }
}

impl Diagnosis {
    /// A finding whose weight is its whole gain. One without a gain has no weight, and ranks last.
    pub(crate) fn new(
        kind: &'static str,
        gain_percent: Option<f64>,
        title: impl Into<String>,
        evidence: Evidence,
        next_step: impl Into<String>,
    ) -> Self {
        let gain_percent = gain_percent.map(|gain| gain.clamp(0.0, 100.0));
        let (evidence, figures) = evidence.finish();
        Self {
            gain_percent,
            figures,
            ..Self::from(Finding {
                kind,
                kernel: None,
                title: title.into(),
                evidence,
                next_step: next_step.into(),
                weight_percent: gain_percent.unwrap_or(0.0),
                instruction: None,
            })
        }
    }

    /// What two findings have in common if they differ only in their GPU or their run.
    fn identity(&self) -> (&'static str, Option<String>, String) {
        let finding = &self.finding;
        (finding.kind, finding.kernel.clone(), finding.title.clone())
    }

    pub(crate) fn says_the_same(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    /// The finding with no more gain than `percent`.
    pub(crate) fn capped_at(mut self, percent: f64) -> Self {
        self.gain_percent = self.gain_percent.map(|gain| gain.min(percent));
        self.finding.weight_percent = self.gain_percent.unwrap_or(0.0);
        self
    }

    /// Says that the finding concerns only this fraction of the capture.
    pub(crate) fn scale_weight(&mut self, fraction: f64) {
        self.finding.weight_percent *= fraction;
    }
}

/// Sorts findings so that the weightiest comes first.
pub(crate) fn rank(diagnoses: &mut [Diagnosis]) {
    let weight = |diagnosis: &Diagnosis| diagnosis.finding.weight_percent;
    diagnoses.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
}

/// Ranks findings, and makes one of those that say the same of one kernel on several GPUs or in
/// several runs. It has the evidence of the weightiest, and the weight of all.
pub(crate) fn merge_repeats(mut diagnoses: Vec<Diagnosis>) -> Vec<Diagnosis> {
    rank(&mut diagnoses);
    let mut merged: Vec<Diagnosis> = Vec::new();
    let mut positions = BTreeMap::new();
    for mut diagnosis in diagnoses {
        if diagnosis.evidence_gpu.is_none() {
            diagnosis.evidence_gpu = diagnosis.gpus.first().cloned();
        }
        let position = *positions
            .entry(diagnosis.identity())
            .or_insert(merged.len());
        let Some(first) = merged.get_mut(position) else {
            merged.push(diagnosis);
            continue;
        };
        first.finding.weight_percent += diagnosis.finding.weight_percent;
        first.gpus.extend(diagnosis.gpus);
        first.gpus.sort();
        first.gpus.dedup();
    }
    rank(&mut merged);
    merged
}
