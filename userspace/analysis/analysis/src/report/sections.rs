//! The sections of a report, and how they are put together.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpmu_metrics::Library;
use gpmu_profile::Profile;
use serde::Serialize;

use super::balance::EngineBalance;
use super::default_values::default_values;
use super::roofline::Roofline;
use crate::findings::{Finding, kernel_findings, profile_findings, rank};
use crate::kernels::{self, KernelTimes};
use crate::math::percent;
use crate::resources::{ResourceUsage, resource_usage};
use crate::scopes::{ScopeTimes, ScopeTree};
use crate::summary::ProfileSummary;
use crate::system::{self, Sensor, Transfers};
use crate::tally::{Tally, TallyBy, tallies};
use crate::trace::summary::Overview;
use crate::values::{Evaluator, Value};

/// A kernel's times and its bottleneck: a row of a report's `kernels`.
#[derive(Clone, Debug, Serialize)]
pub struct KernelRow {
    /// The kernel's name, calls and durations.
    #[serde(flatten)]
    pub times: KernelTimes,
    /// The kind of the kernel's weightiest finding, such as `memory-bound`, if it has any.
    pub bottleneck: Option<&'static str>,
}

/// The result of `gpmu report`. Each field is a section.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The profile as a whole.
    pub summary: ProfileSummary,
    /// What is worth doing something about, the weightiest first.
    pub findings: Vec<Finding>,
    /// The times of the kernels that took longest.
    pub kernels: Vec<KernelRow>,
    /// The registers, LDS and occupancy of the kernels that took longest.
    pub details: Vec<ResourceUsage>,
    /// The default metrics of those kernels and of the time without any. In a profile without
    /// kernels, they are those of each GPU.
    pub metrics: Vec<Value>,
    /// How evenly each of those kernels used the shader engines.
    pub balance: Vec<EngineBalance>,
    /// Where each of those kernels lies under the roofline.
    pub roofline: Vec<Roofline>,
    /// The copies of memory in each direction.
    pub copies: Vec<Transfers>,
    /// The times of the scopes that took longest.
    pub scopes: Vec<ScopeTimes>,
    /// The default metrics of the scopes whose kernels took longest.
    pub scope_metrics: Vec<Value>,
    /// The sensors of the GPUs and of the host.
    pub system: Vec<Sensor>,
    /// The overview of each run of a thread trace.
    pub traces: Vec<Overview>,
    /// What could not be read or recorded.
    pub problems: Vec<String>,
}

/// The kind of each kernel's weightiest finding, by the kernel's name.
type Bottlenecks<'a> = BTreeMap<&'a str, Option<&'static str>>;

impl Report {
    /// The report of a profile, with at most `top` kernels and scopes in each table.
    ///
    /// The findings do not depend on `top`. Every kernel with at least 1% of the time is examined.
    pub fn new(profile: &Profile, library: &Library, top: usize) -> Self {
        let times = kernels::times(profile);
        let system = system::sensors(profile);
        let copies = system::transfers(profile);
        let summary = ProfileSummary::new(profile, &times, &system);
        let mut report = Self {
            findings: profile_findings(profile, &summary, &copies, &system),
            summary,
            details: resource_usage(profile),
            copies,
            system,
            problems: profile.problems.clone(),
            ..Self::default()
        };

        let tree = ScopeTree::new(profile);
        let evaluator = Evaluator::new(profile, library);
        let by = if times.is_empty() {
            TallyBy::Gpu
        } else {
            TallyBy::Kernel
        };
        let tallies = tallies(profile, &tree, by);
        let bottlenecks = report.add_kernel_findings(&evaluator, &tallies, by);
        rank(&mut report.findings);

        report.details.truncate(top);
        for times in times.into_iter().take(top) {
            let bottleneck = bottlenecks.get(times.name.as_str()).copied().flatten();
            report.kernels.push(KernelRow { times, bottleneck });
        }
        report.add_counter_tables(profile, &evaluator, &tallies, top);
        if !profile.scopes.is_empty() {
            report.add_scope_tables(profile, &tree, &evaluator, top);
        }
        report
    }

    /// Adds the findings of all kernels. `details` must still have every kernel.
    fn add_kernel_findings<'a>(
        &mut self,
        evaluator: &Evaluator<'_>,
        tallies: &'a [Tally],
        by: TallyBy,
    ) -> Bottlenecks<'a> {
        let mut usage_of_kernel = BTreeMap::new();
        for usage in &self.details {
            usage_of_kernel.entry(usage.name.as_str()).or_insert(usage);
        }
        let kernels = || tallies.iter().filter(|tally| !tally.is_idle_time());
        let total_ns: f64 = kernels().map(|tally| tally.time_ns).sum();
        let total_calls: u64 = kernels().map(|tally| tally.calls).sum();

        let mut bottlenecks = Bottlenecks::new();
        for tally in kernels() {
            // In a profile without times, the number of calls stands in for the time.
            let time_percent = percent(tally.time_ns, total_ns)
                .or(percent(tally.calls as f64, total_calls as f64))
                .unwrap_or(0.0);
            let usage = usage_of_kernel.get(tally.name.as_str()).copied();
            let findings = kernel_findings(evaluator, tally, usage, time_percent);

            // A kernel that ran on several GPUs has the bottleneck of its longest tally.
            let bottleneck = findings.first().map(|finding| finding.kind);
            bottlenecks.entry(&tally.name).or_insert(bottleneck);
            for mut finding in findings {
                if by == TallyBy::Kernel {
                    finding.kernel = Some(tally.name.clone());
                }
                self.findings.push(finding);
            }
        }
        bottlenecks
    }

    /// Fills `metrics`, `roofline` and `balance` from the first `top` tallies and the idle time.
    fn add_counter_tables(
        &mut self,
        profile: &Profile,
        evaluator: &Evaluator<'_>,
        tallies: &[Tally],
        top: usize,
    ) {
        for (position, tally) in tallies.iter().enumerate() {
            if tally.is_idle_time() {
                self.metrics.extend(default_values(evaluator, tally));
            } else if position < top {
                self.metrics.extend(default_values(evaluator, tally));
                self.roofline.extend(Roofline::of(evaluator, tally));
                self.balance.extend(EngineBalance::of(profile, tally));
            }
        }
    }

    fn add_scope_tables(
        &mut self,
        profile: &Profile,
        tree: &ScopeTree,
        evaluator: &Evaluator<'_>,
        top: usize,
    ) {
        // The longest scopes stay in the order of the tree.
        self.scopes = tree.times(profile);
        let totals = largest_first(self.scopes.iter().map(|scope| scope.total_ns));
        if let Some(&longest_left_out) = totals.get(top) {
            self.scopes
                .retain(|scope| scope.total_ns > longest_left_out);
        }
        for tally in tallies(profile, tree, TallyBy::Scope).iter().take(top) {
            self.scope_metrics.extend(default_values(evaluator, tally));
        }
    }

    /// Adds the runs of a thread trace and their findings.
    ///
    /// Every run keeps its summary and its findings. Only the `top` runs with the most events keep
    /// their tables, and any run that has as many events as the largest.
    pub fn with_traces(mut self, mut traces: Vec<Overview>, top: usize) -> Self {
        let total_weight: f64 = traces.iter().map(|trace| trace.weight).sum();
        for trace in &mut traces {
            for mut finding in trace.findings.drain(..) {
                finding.weight_percent =
                    finding.weight_percent * trace.weight / total_weight.max(1.0);
                self.findings.push(finding);
            }
            self.problems.append(&mut trace.problems);
            self.summary.simulated |= trace.synthetic;
        }
        rank(&mut self.findings);

        let sizes = largest_first(traces.iter().map(|trace| trace.summary.events));
        if let Some(&largest_left_out) = sizes.get(top) {
            for trace in &mut traces {
                let events = trace.summary.events;
                if events <= largest_left_out && events < sizes[0] {
                    *trace = Overview {
                        summary: std::mem::take(&mut trace.summary),
                        ..Overview::default()
                    };
                }
            }
        }
        self.traces = traces;
        self
    }
}

fn largest_first(numbers: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut numbers: Vec<u64> = numbers.collect();
    numbers.sort_unstable_by_key(|&number| Reverse(number));
    numbers
}
