//! The few sentences that a report opens with.

use gpmu_text::{duration, thousands};

use super::detailed::DetailedReport;
use crate::findings::Diagnosis;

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
        let mut sentences = Vec::from_iter(self.what_ran(label));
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
