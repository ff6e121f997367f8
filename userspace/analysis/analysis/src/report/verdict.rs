//! The few sentences that a report opens with.

use gpmu_text::{duration, thousands};

use super::coverage::list_in_words;
use super::detailed::DetailedReport;
use crate::findings::Diagnosis;
use crate::math::percent;

/// A finding's weight is told beside its gain only if it is this many points less.
const NOTABLE_DIFFERENCE_PERCENT: f64 = 1.0;

impl Diagnosis {
    /// What could be gained, as a sentence.
    pub fn gain_in_words(&self) -> Option<String> {
        let gain = self.gain_percent?;
        let weight = self.finding.weight_percent;
        let overall = if weight < 1.0 {
            "under 1%".to_owned()
        } else {
            format!("{weight:.0}%")
        };
        Some(if self.finding.kernel.is_none() {
            format!("At most {overall} of the time can be gained.")
        } else if gain - weight < NOTABLE_DIFFERENCE_PERCENT {
            format!("At most {gain:.0}% of the kernel's time can be gained.")
        } else {
            format!("At most {gain:.0}% of the kernel's time can be gained, {overall} overall.")
        })
    }
}

impl DetailedReport {
    /// Says what ran, and what matters most. `label` gives the short name of a kernel.
    pub fn verdict(&self, label: &dyn Fn(&str) -> String) -> Vec<String> {
        let mut sentences = Vec::new();
        if let Some(selection) = &self.selection {
            sentences.push(format!("This is only {selection}."));
        }
        sentences.extend(self.what_ran(label));
        sentences.extend(self.where_the_time_went());
        let Some(first) = self.diagnoses.first() else {
            sentences.push("No cause of slowness was found in what was collected.".into());
            return sentences;
        };
        let title = &first.finding.title;
        sentences.push(match &first.finding.kernel {
            Some(kernel) if self.report.summary.kernels > 1 => {
                format!("{title}, in {}.", label(kernel))
            }
            _ => format!("{title}."),
        });
        sentences.extend(first.gain_in_words());
        sentences
    }

    fn what_ran(&self, label: &dyn Fn(&str) -> String) -> Option<String> {
        let summary = &self.report.summary;
        let Some(longest) = self.report.kernels.first() else {
            return self.what_was_captured(label);
        };
        let name = label(&longest.times.name);
        let calls = match summary.dispatches {
            1 => "once".to_owned(),
            2 => "twice".to_owned(),
            calls => format!("{} times", thousands(calls as u64)),
        };
        let time = summary.kernel_ns.map(duration);
        let time = time.map_or(String::new(), |time| format!(", for {time}"));
        if summary.kernels == 1 {
            return Some(format!("{name} ran {calls}{time}."));
        }
        let kernels = thousands(summary.kernels as u64);
        Some(match longest.times.time_percent {
            Some(share) => {
                format!("{kernels} kernels ran {calls}{time}, and {name} took {share:.0}% of that.")
            }
            None => format!("{kernels} kernels ran {calls}."),
        })
    }

    /// Whether the report is of a run, in which the time between kernels means something.
    pub fn is_of_a_run(&self) -> bool {
        self.run.breakdown.has_true_gaps() && self.report.summary.dispatches > 1
    }

    fn where_the_time_went(&self) -> Option<String> {
        if !self.is_of_a_run() {
            return None;
        }
        let breakdown = &self.run.breakdown;
        let parts = breakdown.total();
        let mut shares = Vec::new();
        for (ns, what) in [
            (parts.compute_ns, "compute"),
            (parts.exposed_communication_ns, "exposed communication"),
            (parts.exposed_copy_ns, "exposed copies"),
            (parts.idle_ns, "idle"),
        ] {
            let share = percent(ns as f64, parts.span_ns as f64)?.round();
            if share > 0.0 {
                shares.push(format!("{share}% {what}"));
            }
        }
        let whose = match breakdown.gpus.len() {
            1 => format!("The GPU's {}", duration(parts.span_ns)),
            gpus => format!("The time of the {gpus} GPUs"),
        };
        Some(format!("{whose} is {}.", list_in_words(&shares)))
    }

    /// What a capture without dispatches holds.
    fn what_was_captured(&self, label: &dyn Fn(&str) -> String) -> Option<String> {
        let runs = self.report.traces.iter().map(|run| &run.summary);
        if let Some(largest) = runs.max_by_key(|run| run.events) {
            let kernel = label(largest.kernels.first()?);
            return Some(format!("The capture shows the instructions of {kernel}."));
        }
        let recorded = duration(self.report.summary.duration_ns?);
        (self.report.summary.kernels == 0)
            .then(|| format!("The capture covers {recorded}, and names no kernels."))
    }
}
