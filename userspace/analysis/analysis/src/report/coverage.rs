//! Says what a report has analysed, and what its input lacks.

use std::borrow::Borrow;

use gpmu_metrics::{Quality, builtin};
use gpmu_text::thousands;

use super::sections::Report;
use crate::findings::{Origin, names_the_limit};

/// A finding about memory or arithmetic needs one of these metrics.
const BOTTLENECK_METRICS: [&str; 5] = [
    "valu_busy_percent",
    "read_peak_percent",
    "matrix_busy_percent",
    "memory_unit_busy_percent",
    "memory_peak_percent",
];

const NOTHING_TO_ANALYSE: &str = "This input has nothing that a finding could be built on.";
const NO_KERNEL_TIMES: &str =
    "There are no times of kernels; 'gpmu record' or 'rocprofv3 --kernel-trace' collects them.";
const ONLY_STATISTICS: &str = "The input has only statistics, which show neither gaps nor overlap; \
    the kernel trace of the same run does.";
const NO_BOTTLENECK_METRICS: &str = "No counter tells whether memory or arithmetic is the limit; \
    'gpmu record --mode counters -m sol' collects those.";
const NO_BOTTLENECK_METRICS_IN_VULKAN: &str = "No counter tells whether memory or arithmetic is \
    the limit; 'gpmu record --tracer vulkan -m sol' samples those.";
const ONLY_RUNTIME_KERNELS: &str =
    "Every kernel is the runtime's own or a collective, so there is no advice about its code.";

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
        if self.has_only_unchangeable_kernels() {
            sentences.push(ONLY_RUNTIME_KERNELS.into());
        }
        // A thread trace answers both of these questions in its own way.
        if self.traces.is_empty() {
            if self.summary.kernel_ns.is_none() {
                sentences.push(NO_KERNEL_TIMES.into());
            } else if self.summary.kernel_span_ns.is_none() {
                sentences.push(ONLY_STATISTICS.into());
            }
            if let Some(gb_per_s) = self.traffic_without_peak() {
                sentences.push(format!(
                    "The longest kernel moves {} GB/s, and the peak of the memory is not known; \
                     give it with --constant peak_memory_gb_per_s=N.",
                    thousands(gb_per_s.round() as u64)
                ));
            } else if self.lacks_bottleneck_metrics() {
                sentences.push(match self.summary.about.get("tracer").map(String::as_str) {
                    Some("vulkan") => NO_BOTTLENECK_METRICS_IN_VULKAN.into(),
                    _ => NO_BOTTLENECK_METRICS.into(),
                });
            }
        }
        sentences.join(" ")
    }

    /// The longest kernel's traffic to memory in GB/s, if nothing tells how near its peak that is.
    fn traffic_without_peak(&self) -> Option<f64> {
        let longest = &self.metrics.first()?.name;
        let of_longest = self.metrics.iter().take_while(|row| row.name == *longest);
        let value = |metric: &str| {
            let row = of_longest.clone().find(|row| row.metric == metric)?;
            if row.quality() < Quality::Suspect {
                row.value
            } else {
                None
            }
        };
        let mut metrics = of_longest.clone().map(|row| row.metric.as_str());
        let has_peak = metrics.any(|metric| metric.ends_with("_peak_percent"));
        if has_peak || self.findings.iter().any(names_the_limit) {
            return None;
        }
        Some(value("read_gb_per_s")? + value("write_gb_per_s").unwrap_or(0.0))
    }

    fn has_only_unchangeable_kernels(&self) -> bool {
        let mut kernels = self.kernels.iter();
        self.kernels.len() == self.summary.kernels
            && !self.kernels.is_empty()
            && kernels.all(|kernel| !Origin::of(&kernel.times.name).takes_advice())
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
            parts.push("counters");
        }
        if !self.copies.is_empty() {
            parts.push("copies");
        }
        if !self.system.is_empty() {
            parts.push("sensors");
        }
        if self.traces.iter().any(|run| run.summary.events > 0) {
            parts.push("the instructions that were traced or sampled");
        } else if self.traces.iter().any(|run| run.summary.waves > 0) {
            parts.push("the lifetimes of waves");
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
pub(super) fn list_in_words(items: &[impl Borrow<str>]) -> String {
    match items {
        [] => String::new(),
        [only] => only.borrow().into(),
        [others @ .., last] => format!("{} and {}", others.join(", "), last.borrow()),
    }
}
