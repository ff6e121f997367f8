//! What a report has analysed, and what its input lacks.

use gpmu_metrics::{Quality, builtin};

use crate::report::Report;

/// A finding about memory or arithmetic needs one of these.
const TELLING_METRICS: [&str; 4] = [
    "valu_busy_percent",
    "matrix_busy_percent",
    "memory_unit_busy_percent",
    "memory_peak_percent",
];

fn in_words(items: &[&str]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

impl Report {
    fn has_trusted(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let mut trusted = self
            .metrics
            .iter()
            .filter(|metric| metric.status != Quality::Suspect.name());
        trusted.any(|metric| metric.value.is_some() && is_wanted(&metric.metric))
    }

    fn analysed(&self) -> Vec<&'static str> {
        let parts = [
            (self.summary.kernel_ns.is_some(), "the times of kernels"),
            (
                self.details
                    .iter()
                    .any(|demand| demand.waves_per_simd.is_some()),
                "occupancy",
            ),
            (
                self.has_trusted(|name| builtin::find(name).is_some()),
                "the metrics below",
            ),
            (!self.copies.is_empty(), "copies"),
            (!self.system.is_empty(), "sensors"),
            (
                !self.traces.is_empty(),
                "the instructions that were traced or sampled",
            ),
        ];
        parts
            .into_iter()
            .filter(|(is_there, _)| *is_there)
            .map(|(_, name)| name)
            .collect()
    }

    /// Sentences that say what the findings rest on, what is missing and how to collect it.
    pub fn coverage(&self) -> String {
        let analysed = self.analysed();
        let mut sentences = vec![if analysed.is_empty() {
            "This input has nothing that a finding could be built on.".to_owned()
        } else if self.findings.is_empty() {
            format!("Nothing stands out in {}.", in_words(&analysed))
        } else {
            format!("The findings rest on {}.", in_words(&analysed))
        }];
        let mut refused = self.metrics.iter().filter(|metric| {
            metric.status == Quality::Suspect.name() || metric.status == Quality::Unavailable.name()
        });
        if let Some(metric) = refused.next() {
            let reason = metric.reason.as_deref().unwrap_or_default();
            sentences.push(format!(
                "Suspect values were not used, such as {}: {reason}.",
                metric.metric
            ));
        }
        if self.summary.kernel_ns.is_none() && self.traces.is_empty() {
            sentences.push(
                "There are no times of kernels; 'gpmu record' or 'rocprofv3 --kernel-trace' collects them."
                    .into(),
            );
        }
        if !self.has_trusted(|name| TELLING_METRICS.contains(&name)) && self.traces.is_empty() {
            sentences.push(
                "No counter tells whether memory or arithmetic is the limit; 'gpmu record' collects those."
                    .into(),
            );
        }
        sentences.join(" ")
    }
}
