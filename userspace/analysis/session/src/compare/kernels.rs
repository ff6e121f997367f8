//! Compares the kernels and the totals of two sides, each of which has one capture or several.

use std::collections::BTreeSet;

use gpmu_analysis::diff::{Comparison, KernelDiff, MetricVerdict, TotalChange, Verdict};
use gpmu_code::name;
use gpmu_profile::Profile;
use gpmu_text::{decimal, duration};

use super::gate::{Criteria, Gate, Headline, Judgement, append_for_programs};
use super::metrics::{self, MetricItem};
use crate::columns::changes::{self, MetricRow, TotalRow};
use crate::columns::word::word;
use crate::error::Error;
use crate::session::Session;
use crate::table::{Column, Detail, NAME_WIDTH, Table, TableId, Unit, kernel_labels};

/// The kernels and the totals of two sides, and whether the second is a regression.
pub struct KernelComparison {
    comparison: Comparison,
    metrics: Vec<MetricItem>,
    gate: Gate,
    is_simulated: bool,
    /// The reasons why the comparison may mislead.
    pub warnings: Vec<String>,
}

impl KernelComparison {
    /// Compares the times of two captures. A change of up to `threshold_percent` is acceptable.
    pub fn new(baseline: &Session, other: &Session, threshold_percent: f64) -> Self {
        let criteria = Criteria::with_threshold(threshold_percent);
        Self::of_times(&[baseline], &[other], &criteria)
    }

    /// Compares several runs of a program with several of its baseline, and their metrics too.
    pub fn of_runs(
        baselines: &[&Session],
        others: &[&Session],
        criteria: &Criteria,
    ) -> Result<Self, Error> {
        let mut result = Self::of_times(baselines, others, criteria);
        result.metrics = metrics::compare(baselines, others, &result.comparison.kernels, criteria)?;
        Ok(result)
    }

    fn of_times(baselines: &[&Session], others: &[&Session], criteria: &Criteria) -> Self {
        let before = Vec::from_iter(baselines.iter().map(|session| session.kernel_profile()));
        let after = Vec::from_iter(others.iter().map(|session| session.kernel_profile()));
        let families = others.first().map(|other| other.options.families.clone());
        let families = families.unwrap_or_default();
        let mut sessions = baselines.iter().chain(others);
        Self {
            comparison: Comparison::new(&before, &after, &criteria.settings, &families),
            metrics: Vec::new(),
            gate: criteria.gate,
            is_simulated: sessions.any(|session| session.is_simulated()),
            warnings: warnings(&before, &after),
        }
    }

    /// Returns whether any of the captures comes from the simulator.
    pub fn is_simulated(&self) -> bool {
        self.is_simulated
    }

    /// Returns a row for each kernel, the worst first.
    pub fn table(&self) -> Table {
        let kernels = &self.comparison.kernels;
        let mut table = changes::kernels().table(TableId::KernelChanges, kernels);
        if kernels.iter().all(|kernel| kernel.is_judged) {
            table.set_detail(&["judged"], Detail::Hidden);
        }
        table.titled("Kernels")
    }

    /// Returns the rows of [`KernelComparison::table`] whose kernels have another time or name.
    pub fn changed_table(&self) -> Table {
        let mut table = self.table();
        let mut kernels = self.comparison.kernels.iter();
        table.retain(|_| {
            let kernel = kernels.next();
            kernel.is_some_and(|kernel| {
                kernel.change.verdict != Verdict::Same || kernel.former_name.is_some()
            })
        });
        table.titled("Kernels that changed")
    }

    /// Returns a row for the span and one for the time of all kernels, as far as those are known.
    pub fn totals_table(&self) -> Table {
        let totals = [
            ("span", self.comparison.span),
            ("kernel time", self.comparison.kernel_time),
        ];
        let rows = totals.into_iter();
        let rows = rows.filter_map(|(name, change)| change.map(|change| TotalRow { name, change }));
        changes::totals()
            .table(TableId::TotalChanges, &Vec::from_iter(rows))
            .titled("Whole run")
    }

    /// Returns a row for each kernel and metric.
    pub fn metrics_table(&self) -> Table {
        let mut table = changes::metrics().table(TableId::MetricChanges, self.metric_rows());
        let reasons = BTreeSet::from_iter(self.metric_rows().flat_map(|row| &row.reason));
        table.notes.extend(reasons.into_iter().cloned());
        table.titled("Metrics of the mean call")
    }

    fn metric_rows(&self) -> impl Iterator<Item = &MetricRow> {
        self.metrics.iter().flat_map(|item| &item.rows)
    }

    /// Returns all of the comparison as one list, which is what JSON and CSV are. Each row has a
    /// kernel, or a kernel and a metric, and then the totals and the answer.
    pub fn table_for_programs(&self) -> Table {
        let mut table = if self.metrics.is_empty() {
            self.table()
        } else {
            self.metrics_table()
        };
        // This column was the last before the others were added, and it keeps its position.
        let simulated = Column::new("simulated", Unit::Flag);
        table.insert_constant_after("verdict", simulated, self.is_simulated);

        let total = self.main_total();
        let mut append = |name, value| append_for_programs(&mut table, name, value);
        append("total_a_ns", total.map(|total| total.a_ns));
        append("total_b_ns", total.map(|total| total.b_ns));
        append(
            "total_change_percent",
            total.map(|total| total.change_percent),
        );
        append(
            "total_noise_percent",
            total.map(|total| total.noise_percent),
        );
        let kernel_time = self.comparison.kernel_time;
        append("kernel_time_a_ns", kernel_time.map(|total| total.a_ns));
        append("kernel_time_b_ns", kernel_time.map(|total| total.b_ns));
        let verdict = word(self.comparison.total_verdict());
        append_for_programs(&mut table, "total_verdict", verdict);
        append_for_programs(&mut table, "regression", self.judge().is_regression());
        table
    }

    /// Returns the change of the whole run as a sentence, if both sides have times.
    pub fn headline(&self) -> Option<Headline> {
        let comparison = &self.comparison;
        let verdict = comparison.total_verdict();
        // The kernels can be slower in a run that takes no longer, and the verdict then is theirs.
        let of_span = comparison.span.filter(|span| span.verdict == verdict);
        let (subject, total) = match (of_span, comparison.kernel_time) {
            (None, Some(total)) => ("The kernels together take", total),
            _ => ("The run takes", comparison.span?),
        };
        let judgement = match total.verdict {
            Verdict::Slower => "so B is slower",
            Verdict::Faster => "so B is faster",
            Verdict::Noise => "which noise alone could make",
            _ => "which counts as the same",
        };
        Some(Headline {
            text: format!(
                "{subject} {} in B and {} in A ({:+.1}%), {judgement}.",
                duration(total.b_ns as u64),
                duration(total.a_ns as u64),
                total.change_percent
            ),
            trend: changes::trend_of(total.verdict),
        })
    }

    /// Returns a sentence on the kernels that are slower, and one on those that are faster, as far
    /// as there are any. The whole run may hide either.
    pub fn kernel_headlines(&self) -> Vec<Headline> {
        let size = |kernel: &KernelDiff| kernel.change.change_percent.unwrap_or(0.0);
        let mut headlines = Vec::new();
        for (verdict, direction) in [(Verdict::Slower, "slower"), (Verdict::Faster, "faster")] {
            let kernels = self.comparison.kernels.iter();
            let changed = kernels.filter(|kernel| kernel.change.verdict == verdict);
            let count = changed.clone().count();
            let Some(most) = changed.max_by(|a, b| size(a).abs().total_cmp(&size(b).abs())) else {
                continue;
            };
            let kernel = name::short(&most.change.name);
            let example = format!("{kernel} ({:+.1}%)", size(most));
            let text = if count == 1 {
                format!("One kernel is {direction} in B: {example}.")
            } else {
                format!("{count} kernels are {direction} in B, most of all {example}.")
            };
            let trend = changes::trend_of(verdict);
            headlines.push(Headline { text, trend });
        }
        headlines
    }

    /// Returns the rows of [`KernelComparison::metrics_table`] that have a value on both sides.
    pub fn compared_metrics_table(&self) -> Table {
        let mut table = self.metrics_table();
        let mut rows = self.metric_rows();
        table.retain(|_| {
            let row = rows.next();
            row.is_some_and(|row| row.change.verdict != MetricVerdict::Unavailable)
        });
        let left_out = self.metric_rows().count() - table.rows().len();
        if left_out > 0 {
            table.notes.push(format!(
                "Left out, because a side has no value that can be trusted: {left_out} rows."
            ));
        }
        table
    }

    fn main_total(&self) -> Option<TotalChange> {
        self.comparison.span.or(self.comparison.kernel_time)
    }

    /// Returns whether any kernel has times on both sides.
    fn has_common_kernel(&self) -> bool {
        let mut kernels = self.comparison.kernels.iter();
        kernels.any(|kernel| kernel.change.change_percent.is_some())
    }

    /// Says what got worse, and whether that fails the gate.
    pub fn judge(&self) -> Judgement {
        let mut judgement = Judgement::default();
        self.judge_total(&mut judgement);
        self.judge_kernels(&mut judgement);
        for item in &self.metrics {
            self.judge_metric(item, &mut judgement);
        }
        judgement
    }

    fn judge_total(&self, judgement: &mut Judgement) {
        let comparison = &self.comparison;
        match comparison.total_verdict() {
            Verdict::Slower => {
                let is_slower = |total: &TotalChange| total.verdict == Verdict::Slower;
                let of_span = comparison.span.filter(is_slower);
                let subject = match of_span {
                    Some(_) => "the run takes",
                    None => "the kernels together take",
                };
                if let Some(total) = of_span.or(comparison.kernel_time) {
                    let clause = format!(
                        "{subject} {} instead of {} ({:+.1}%)",
                        duration(total.b_ns as u64),
                        duration(total.a_ns as u64),
                        total.change_percent
                    );
                    judgement.add(self.gate.total, "total", clause);
                }
            }
            Verdict::Untimed if self.gate.total => {
                let obstacle = "a side lacks the times of its kernels, so no total was compared";
                judgement.obstacles.push(obstacle.into());
            }
            _ => {}
        }
    }

    fn judge_kernels(&self, judgement: &mut Judgement) {
        if self.gate.kernel && !self.has_common_kernel() {
            let obstacle = "no kernel has times in both, so nothing was compared";
            judgement.obstacles.push(obstacle.into());
        }
        let kernels = &self.comparison.kernels;
        for (kernel, label) in kernels.iter().zip(labels_of(kernels.iter())) {
            if !kernel.is_judged {
                continue;
            }
            let change = &kernel.change;
            let share = kernel.share_percent.unwrap_or_default();
            match change.verdict {
                Verdict::Slower => {
                    let percent = change.change_percent.unwrap_or_default();
                    let clause = format!("{label} is {percent:.1}% slower");
                    judgement.add(self.gate.kernel, "kernel", clause);
                }
                Verdict::Removed => {
                    let clause = format!("{label}, with {share:.1}% of the time, no longer runs");
                    judgement.add(self.gate.missing, "missing", clause);
                }
                Verdict::Untimed => {
                    let clause = format!("{label} has no times to compare");
                    judgement.add(self.gate.missing, "missing", clause);
                }
                _ => {}
            }
        }
    }

    fn judge_metric(&self, item: &MetricItem, judgement: &mut Judgement) {
        let is_compared = |row: &MetricRow| row.change.verdict != MetricVerdict::Unavailable;
        if !item.rows.iter().any(is_compared) {
            let reason = item.rows.iter().find_map(|row| row.reason.as_ref());
            let because = reason.map_or(String::new(), |reason| format!(" ({reason})"));
            let obstacle = format!("no kernel has {} on both sides{because}", item.name);
            judgement.obstacles.push(obstacle);
            return;
        }
        let labels = labels_of(item.rows.iter().map(|row| &row.kernel));
        for (row, label) in item.rows.iter().zip(labels) {
            let metric = &row.metric;
            match (row.change.verdict, row.change.value_a, row.change.value_b) {
                _ if !row.kernel.is_judged => {}
                (MetricVerdict::Worse, Some(a), Some(b)) => {
                    let clause = format!(
                        "{metric} of {label} is {}, and was {}",
                        decimal(b),
                        decimal(a)
                    );
                    judgement.regressions.push(clause);
                }
                (MetricVerdict::Unavailable, Some(_), None) => {
                    let clause = format!("{label} no longer has {metric}");
                    judgement.add(self.gate.missing, "missing", clause);
                }
                _ => {}
            }
        }
    }
}

fn labels_of<'a>(kernels: impl Iterator<Item = &'a KernelDiff>) -> Vec<String> {
    let names = Vec::from_iter(kernels.map(|kernel| kernel.change.name.as_str()));
    kernel_labels(&names, NAME_WIDTH)
}

fn warnings(before: &[&Profile], after: &[&Profile]) -> Vec<String> {
    let mut warnings = Vec::new();
    let all = || before.iter().chain(after);
    if all().any(|run| run.counts.is_empty()) && all().any(|run| !run.counts.is_empty()) {
        warnings.push(
            "only one was run with counters for each dispatch, which changes the times".into(),
        );
    }
    let chips_before = chips_of(before);
    let chips_after = chips_of(after);
    if chips_before != chips_after && !chips_before.is_empty() && !chips_after.is_empty() {
        warnings.push(format!(
            "the baseline ran on {}, and the other capture on {}",
            chips_before.join(" and "),
            chips_after.join(" and ")
        ));
    }
    warnings
}

/// Returns the chips that ran kernels, as far as those are known.
fn chips_of<'a>(profiles: &[&'a Profile]) -> Vec<&'a str> {
    let mut chips = BTreeSet::new();
    for profile in profiles {
        for launch in &profile.launches {
            chips.insert(profile.gpus[usize::from(launch.gpu)].gpu.target.as_str());
        }
    }
    chips.remove("");
    Vec::from_iter(chips)
}
