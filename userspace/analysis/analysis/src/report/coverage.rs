//! Says what a report has analysed, and what its input lacks.

use gpmu_metrics::{Quality, builtin};

use super::sections::Report;
use crate::findings::names_the_limit;

/// A finding about memory or arithmetic needs one of these metrics.
const BOTTLENECK_METRICS: [&str; 4] = [
    "valu_busy_percent",
    "matrix_busy_percent",
    "memory_unit_busy_percent",
    "memory_peak_percent",
];

const NOTHING_TO_ANALYSE: &str = "This input has nothing that a finding could be built on.";
const NO_KERNEL_TIMES: &str =
    "There are no times of kernels; 'gpmu record' or 'rocprofv3 --kernel-trace' collects them.";
const NO_BOTTLENECK_METRICS: &str =
    "No counter tells whether memory or arithmetic is the limit; 'gpmu record' collects those.";

impl Report {
    /// Sentences that say what the findings rest on, what is missing and how to collect it.
    pub fn coverage(&self) -> String {
        let mut sentences = vec![self.describe_basis()];
        let mut metrics = self.metrics.iter();
        if let Some(unused) = metrics.find(|row| row.quality() >= Quality::Suspect) {
            let metric = &unused.metric;
            let reason = unused.reason.as_deref().unwrap_or_default();
            sentences.push(format!(
                "Some values were not used, such as {metric}: {reason}."
            ));
        }
        // A thread trace answers both of these questions in its own way.
        if self.traces.is_empty() {
            if self.summary.kernel_ns.is_none() {
                sentences.push(NO_KERNEL_TIMES.into());
            }
            if self.lacks_bottleneck_metrics() {
                sentences.push(NO_BOTTLENECK_METRICS.into());
            }
        }
        sentences.join(" ")
    }

    /// Whether no counter tells what limits the kernels. `metrics` has only the kernels that are
    /// shown, so its silence proves nothing if none is, or if another has such a finding.
    fn lacks_bottleneck_metrics(&self) -> bool {
        let hides_all_kernels = self.kernels.is_empty() && self.summary.kernels > 0;
        let has_finding = self.findings.iter().any(names_the_limit);
        // A metric that is there but was not used has its own sentence, with the right remedy.
        let mut names = self.metrics.iter().map(|row| row.metric.as_str());
        let has_metric = names.any(|name| BOTTLENECK_METRICS.contains(&name));
        !(hides_all_kernels || has_finding || has_metric)
    }

    fn describe_basis(&self) -> String {
        let analysed = self.analysed_parts();
        if analysed.is_empty() {
            NOTHING_TO_ANALYSE.into()
        } else if self.findings.is_empty() {
            format!("Nothing stands out in {}.", list_in_words(&analysed))
        } else {
            format!("The findings rest on {}.", list_in_words(&analysed))
        }
    }

    /// The kinds of data that the report has, and that a finding could be built on.
    fn analysed_parts(&self) -> Vec<&'static str> {
        let mut parts = Vec::new();
        if self.summary.kernel_ns.is_some() {
            parts.push("the times of kernels");
        }
        if self
            .details
            .iter()
            .any(|usage| usage.waves_per_simd.is_some())
        {
            parts.push("occupancy");
        }
        if self
            .trusted_metrics()
            .any(|name| builtin::find(name).is_some())
        {
            parts.push("the metrics below");
        }
        if !self.copies.is_empty() {
            parts.push("copies");
        }
        if !self.system.is_empty() {
            parts.push("sensors");
        }
        if !self.traces.is_empty() {
            parts.push("the instructions that were traced or sampled");
        }
        parts
    }

    /// The names of the metrics that have a value that is not suspect.
    fn trusted_metrics(&self) -> impl Iterator<Item = &str> {
        self.metrics
            .iter()
            .filter(|row| row.value.is_some() && row.quality() != Quality::Suspect)
            .map(|row| row.metric.as_str())
    }
}

/// Joins items as a sentence lists them: "a, b and c".
fn list_in_words(items: &[&str]) -> String {
    match items {
        [] => String::new(),
        [only] => (*only).into(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}
