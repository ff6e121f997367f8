//! Compares the metrics of the kernels that both sides have.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_analysis::diff::{Better, KernelDiff, MetricChange};
use gpmu_analysis::values::Value;
use gpmu_metrics::{Quality, split_list};

use super::gate::Criteria;
use crate::columns::changes::MetricRow;
use crate::error::Error;
use crate::session::Session;
use crate::values::ValueQuery;

const DIRECTIONS: [(&str, Better); 2] = [(":higher", Better::Higher), (":lower", Better::Lower)];

/// The values of one run, by the name of their kernel. A kernel has some for each of its GPUs.
type RunValues = BTreeMap<String, Vec<Value>>;

/// The comparison of one item of `-m`, which is a metric or a set of them.
pub(super) struct MetricItem {
    pub(super) name: String,
    pub(super) rows: Vec<MetricRow>,
}

pub(super) fn compare(
    baselines: &[&Session],
    others: &[&Session],
    kernels: &[KernelDiff],
    criteria: &Criteria,
) -> Result<Vec<MetricItem>, Error> {
    let mut items = Vec::new();
    for item in criteria.metrics.iter().flat_map(|list| split_list(list)) {
        let mut directions = DIRECTIONS.iter();
        let directed =
            directions.find_map(|&(suffix, better)| Some((item.strip_suffix(suffix)?, better)));
        let name = directed.map_or(item, |(name, _)| name);
        let runs_a = values_of(baselines, name)?;
        let runs_b = values_of(others, name)?;
        let all_values = runs_a.iter().chain(&runs_b).flat_map(RunValues::values);
        let metrics = BTreeSet::from_iter(all_values.flatten().map(|value| &value.metric));
        let judged = kernels.iter().filter(|kernel| kernel.is_judged).count();

        let mut rows = Vec::new();
        for kernel in kernels {
            if kernel.names_a.is_empty() || kernel.names_b.is_empty() {
                continue;
            }
            for &metric in &metrics {
                let a = SideValues::of(&runs_a, &kernel.names_a, metric);
                let b = SideValues::of(&runs_b, &kernel.names_b, metric);
                let better = directed.map_or_else(|| Better::of(metric), |(_, better)| better);
                let threshold = criteria.settings.threshold_percent;
                let comparisons = judged * metrics.len();
                rows.push(MetricRow {
                    kernel: kernel.clone(),
                    metric: metric.clone(),
                    better,
                    change: MetricChange::new(&a.means, &b.means, better, threshold, comparisons),
                    reason: b.reason.or(a.reason),
                });
            }
        }
        rows.sort_by_key(|row| row.change.verdict);
        let name = name.into();
        items.push(MetricItem { name, rows });
    }
    Ok(items)
}

fn values_of(sessions: &[&Session], item: &str) -> Result<Vec<RunValues>, Error> {
    let query = ValueQuery {
        metrics: &[item.to_owned()],
        ..ValueQuery::default()
    };
    let mut runs = Vec::new();
    for session in sessions {
        let mut run = RunValues::new();
        for value in session.value_rows(&query)? {
            run.entry(value.name.clone()).or_default().push(value);
        }
        runs.push(run);
    }
    Ok(runs)
}

/// One metric of one kernel in the runs of a side.
struct SideValues {
    /// The value of the mean call in each run that has one that can be trusted.
    means: Vec<f64>,
    /// The reason why a value is not simply measured, if any is not.
    reason: Option<String>,
}

impl SideValues {
    fn of(runs: &[RunValues], names: &BTreeSet<String>, metric: &str) -> Self {
        let mut side = Self {
            means: Vec::new(),
            reason: None,
        };
        for run in runs {
            let mut sum = 0.0;
            let mut calls = 0.0;
            let of_kernel = names.iter().filter_map(|name| run.get(name)).flatten();
            for value in of_kernel.filter(|value| value.metric == metric) {
                side.reason = side.reason.take().or_else(|| value.reason.clone());
                if value.quality() >= Quality::Suspect {
                    continue;
                }
                if let Some(number) = value.value {
                    let weight = value.calls.unwrap_or(1) as f64;
                    sum += weight * number;
                    calls += weight;
                }
            }
            if calls > 0.0 {
                side.means.push(sum / calls);
            }
        }
        side
    }
}
