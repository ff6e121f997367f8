//! Puts a report together, with the details that its released sections have no room for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use gpmu_metrics::Library;
use gpmu_metrics::panel::Panel;
use gpmu_profile::Profile;

use super::balance::EngineBalance;
use super::default_values::default_values;
use super::roofline::Roofline;
use super::run_times::RunTimes;
use super::sections::{KernelRow, Report};
use crate::families::{COLLECTIVE, Families};
use crate::findings::{
    Diagnosis, MIN_TIME_PERCENT, Whole, grid_losses, is_saving_within_reach, kernel_findings,
    merge_repeats, mix_finding, profile_findings,
};
use crate::kernels;
use crate::math::percent;
use crate::panels::KernelPanels;
use crate::resources::{ResourceUsage, resource_usage};
use crate::schedule::Schedule;
use crate::scopes::ScopeTree;
use crate::steps::Steps;
use crate::summary::ProfileSummary;
use crate::system;
use crate::tally::{Tally, TallyBy, chosen_tallies, first_names, tallies};
use crate::trace::summary::{Overview, RunAnalysis, RunDetails};
use crate::values::Evaluator;

/// A [`Report`], with the evidence of its findings, the panels of its kernels and more of its
/// thread traces.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DetailedReport {
    /// The sections of the report.
    pub report: Report,
    /// Each of the report's findings with its gain and its figures, in the same order.
    pub diagnoses: Vec<Diagnosis>,
    /// The panels of each of the report's kernels that has counters, on each of its GPUs. In a
    /// profile without kernels, they are those of each GPU.
    pub panels: Vec<KernelPanels>,
    /// The details of each of the report's thread traces, in the same order.
    pub runs: Vec<RunDetails>,
    /// The number of GPUs that ran kernels or were counted on.
    pub gpus_in_use: usize,
    /// Where the time of the run went.
    pub run: RunTimes,
    /// The time, the steps and the kernels that were chosen, in words, unless all were.
    pub selection: Option<String>,
}

impl Report {
    /// The report of a profile, with at most `top` kernels and scopes in each table.
    ///
    /// The findings do not depend on `top`. Every kernel with at least 1% of the time is examined.
    pub fn new(profile: &Profile, library: &Library, top: usize) -> Self {
        DetailedReport::new(profile, library, top).report
    }

    /// Adds the runs of a thread trace and their findings.
    ///
    /// Every run keeps its summary and its findings. Only the `top` runs with the most events keep
    /// their tables, and any run that has as many events as the largest.
    pub fn with_traces(self, traces: Vec<Overview>, top: usize) -> Self {
        let runs = traces.into_iter().map(RunAnalysis::from).collect();
        DetailedReport::from(self).with_runs(runs, top).report
    }
}

impl From<Report> for DetailedReport {
    fn from(report: Report) -> Self {
        let findings = report.findings.iter().cloned();
        Self {
            diagnoses: findings.map(Diagnosis::from).collect(),
            panels: Vec::new(),
            runs: vec![RunDetails::default(); report.traces.len()],
            gpus_in_use: 0,
            run: RunTimes::default(),
            selection: None,
            report,
        }
    }
}

impl DetailedReport {
    /// The report of a profile, with at most `top` kernels and scopes in each table.
    ///
    /// The findings do not depend on `top`. Every kernel with at least 1% of the time is examined.
    pub fn new(profile: &Profile, library: &Library, top: usize) -> Self {
        let families = Families::default();
        let schedule = Schedule::new(profile, &families);
        let run = RunTimes::new(&schedule, &Steps::find(&schedule, None), top);
        Self::with_run(profile, library, &families, run, top)
    }

    /// Does what [`DetailedReport::new`] does, with the user's families and steps.
    pub fn with_run(
        profile: &Profile,
        library: &Library,
        families: &Families,
        run: RunTimes,
        top: usize,
    ) -> Self {
        let times = kernels::times(profile);
        let system = system::sensors(profile);
        let copies = system::transfers(profile);
        let summary = ProfileSummary::new(profile, &times, &system);
        let whole = Whole::of(profile, &summary, &copies, &run.breakdown);
        let mut diagnoses = profile_findings(whole, &run.breakdown, &system);

        let tree = ScopeTree::new(profile);
        let evaluator = Evaluator::new(profile, library);
        let by = if times.is_empty() {
            TallyBy::Gpu
        } else {
            TallyBy::Kernel
        };
        let shown = BTreeSet::from_iter(times.iter().take(top).map(|kernel| kernel.name.as_str()));
        let tallies = chosen_tallies(profile, &tree, by, |tallies| {
            let mut names = examined_kernels(tallies.iter().copied(), whole, by).names;
            for tally in tallies {
                let name = tally.name.as_str();
                if tally.is_idle_time() || by == TallyBy::Gpu || shown.contains(name) {
                    names.insert(name);
                }
            }
            names
        });
        let mut details = resource_usage(profile);
        let examiner = Examiner {
            profile,
            evaluator: &evaluator,
            tallies: &tallies,
            whole,
            by,
        };
        diagnoses.extend(examiner.findings_of_kernels(&details));
        diagnoses.extend(examiner.findings_of_mixes(&tree));
        // The user's own rules may make further kernels collectives, which take no advice.
        diagnoses.retain(|diagnosis| {
            let kernel = diagnosis.finding.kernel.as_deref();
            kernel.is_none_or(|kernel| families.of(kernel) != COLLECTIVE)
        });

        details.truncate(top);
        for usage in &mut details {
            if !is_saving_within_reach(usage) {
                usage.advice = None;
            }
        }
        let kernels = times.into_iter().take(top).map(|times| KernelRow {
            times,
            bottleneck: None,
        });
        let mut detailed = Self::from(Report {
            summary,
            kernels: kernels.collect(),
            details,
            copies,
            system,
            problems: profile.problems.clone(),
            ..Report::default()
        });
        let gpus: BTreeSet<u16> = examiner.working_tallies().map(|tally| tally.gpu).collect();
        detailed.gpus_in_use = gpus.len();
        detailed.run = run;
        detailed.selection = profile.selection_in_words();
        detailed.set_diagnoses(diagnoses);
        detailed.add_counter_tables(&examiner);
        if !profile.scopes.is_empty() {
            detailed.add_scope_tables(profile, &tree, &evaluator, top);
        }
        detailed
    }

    /// Ranks the findings, and gives each kernel the kind of its first as its bottleneck.
    fn set_diagnoses(&mut self, diagnoses: Vec<Diagnosis>) {
        self.diagnoses = merge_repeats(diagnoses);
        let findings = self.diagnoses.iter().map(|diagnosis| &diagnosis.finding);
        self.report.findings = findings.cloned().collect();

        let mut bottlenecks = BTreeMap::new();
        for finding in &self.report.findings {
            if let Some(kernel) = &finding.kernel {
                bottlenecks.entry(kernel).or_insert(finding.kind);
            }
        }
        for kernel in &mut self.report.kernels {
            kernel.bottleneck = bottlenecks.get(&kernel.times.name).copied();
        }
    }

    /// Adds the counters of the report's kernels on all their GPUs, and those of the idle time.
    fn add_counter_tables(&mut self, examiner: &Examiner<'_>) {
        let Examiner {
            profile, evaluator, ..
        } = *examiner;
        let report = &mut self.report;
        let mut ranks = BTreeMap::new();
        for (rank, kernel) in report.kernels.iter().enumerate() {
            ranks.insert(kernel.times.name.as_str(), rank);
        }
        let mut shown = Vec::new();
        for tally in examiner.tallies {
            match ranks.get(tally.name.as_str()) {
                _ if tally.is_idle_time() || examiner.by == TallyBy::Gpu => {
                    shown.push((usize::MAX, tally));
                }
                Some(&rank) => shown.push((rank, tally)),
                None => {}
            }
        }
        shown.sort_by_key(|&(rank, tally)| (rank, tally.gpu));

        for (_, tally) in shown {
            report.metrics.extend(default_values(evaluator, tally));
            if tally.is_idle_time() {
                continue;
            }
            report.roofline.extend(Roofline::of(evaluator, tally));
            report.balance.extend(EngineBalance::of(profile, tally));
            if tally.has_counts_of_dispatches() || tally.has_polled_counters() {
                let panels = KernelPanels::of_tally(evaluator, tally, Panel::ALL);
                self.panels.push(panels);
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
        let report = &mut self.report;
        // The longest scopes stay in the order of the tree.
        report.scopes = tree.times(profile);
        let totals = largest_first(report.scopes.iter().map(|scope| scope.total_ns));
        if let Some(&longest_left_out) = totals.get(top) {
            report
                .scopes
                .retain(|scope| scope.total_ns > longest_left_out);
        }
        // A scope that is shown at all is shown for each GPU.
        let tallies = chosen_tallies(profile, tree, TallyBy::Scope, |tallies| {
            first_names(tallies.iter().copied(), top)
        });
        let names = first_names(&tallies, top);
        for tally in &tallies {
            if names.contains(tally.name.as_str()) {
                report
                    .scope_metrics
                    .extend(default_values(evaluator, tally));
            }
        }
    }

    /// Adds the runs of a thread trace and their findings.
    ///
    /// Every run keeps its summary and its findings. Only the `top` runs with the most events keep
    /// their tables, and any run that has as many events as the largest.
    pub fn with_runs(mut self, mut runs: Vec<RunAnalysis>, top: usize) -> Self {
        // A run counts by how long it took. Without that, the cycles of its waves have to do.
        let all_have_cycles = runs.iter().all(|run| run.overview.summary.cycles.is_some());
        let size_of = |overview: &Overview| match overview.summary.cycles {
            Some(cycles) if all_have_cycles => cycles as f64,
            _ => overview.weight,
        };
        let total_size: f64 = runs.iter().map(|run| size_of(&run.overview)).sum();
        let mut diagnoses = std::mem::take(&mut self.diagnoses);
        // A trace that shows a cause which the dispatches show too must not count it twice.
        for traced in runs.iter().flat_map(|run| &run.diagnoses) {
            diagnoses.retain(|known| !known.says_the_same(traced));
        }
        for (index, run) in runs.iter_mut().enumerate() {
            for mut diagnosis in run.diagnoses.drain(..) {
                diagnosis.run = Some(index);
                diagnosis.scale_weight(size_of(&run.overview) / total_size.max(1.0));
                diagnoses.push(diagnosis);
            }
            run.overview.findings.clear();
            self.report.problems.append(&mut run.overview.problems);
            self.report.summary.simulated |= run.overview.synthetic;
        }
        self.set_diagnoses(diagnoses);

        let sizes = largest_first(runs.iter().map(|run| run.overview.summary.events));
        self.report.traces.clear();
        self.runs.clear();
        for run in runs {
            let events = run.overview.summary.events;
            let is_small = sizes
                .get(top)
                .is_some_and(|&largest_left_out| events <= largest_left_out && events < sizes[0]);
            if is_small {
                self.report.traces.push(Overview {
                    summary: run.overview.summary,
                    ..Overview::default()
                });
                self.runs.push(RunDetails::default());
            } else {
                self.report.traces.push(run.overview);
                self.runs.push(run.details);
            }
        }
        self
    }
}

/// The size of a tally. In a profile without times, the number of calls stands in for the time.
fn size_of_tally(tally: &Tally, whole: Whole, by: TallyBy) -> f64 {
    if whole.ns > 0.0 || by == TallyBy::Gpu {
        tally.time_ns
    } else {
        tally.calls as f64
    }
}

/// The kernels that have enough of the time to be examined.
struct ExaminedKernels<'t> {
    names: BTreeSet<&'t str>,
    /// The size of all kernels, examined or not.
    total_size: f64,
}

fn examined_kernels<'t>(
    tallies: impl IntoIterator<Item = &'t Tally>,
    whole: Whole,
    by: TallyBy,
) -> ExaminedKernels<'t> {
    let mut size_of_kernel: BTreeMap<&str, f64> = BTreeMap::new();
    for tally in tallies.into_iter().filter(|tally| !tally.is_idle_time()) {
        *size_of_kernel.entry(&tally.name).or_default() += size_of_tally(tally, whole, by);
    }
    let total_size: f64 = size_of_kernel.values().sum();
    size_of_kernel.retain(|_, size| percent(*size, total_size) >= Some(MIN_TIME_PERCENT));
    ExaminedKernels {
        names: size_of_kernel.into_keys().collect(),
        total_size,
    }
}

/// Applies the rules for kernels to the tallies of a profile.
#[derive(Clone, Copy)]
struct Examiner<'a> {
    profile: &'a Profile,
    evaluator: &'a Evaluator<'a>,
    tallies: &'a [Tally],
    whole: Whole,
    by: TallyBy,
}

impl Examiner<'_> {
    fn working_tallies(&self) -> impl Iterator<Item = &Tally> {
        self.tallies.iter().filter(|tally| !tally.is_idle_time())
    }

    /// The findings of each kernel that has enough of the time, on each of its GPUs.
    fn findings_of_kernels(&self, details: &[ResourceUsage]) -> Vec<Diagnosis> {
        let ExaminedKernels { names, total_size } =
            examined_kernels(self.tallies, self.whole, self.by);
        let mut usages = BTreeMap::new();
        for usage in details {
            if names.contains(usage.name.as_str()) {
                usages.entry(usage.name.as_str()).or_insert(usage);
            }
        }
        let grids = grid_losses(self.profile, &usages);

        let mut diagnoses = Vec::new();
        for tally in self.working_tallies() {
            let name = tally.name.as_str();
            if !names.contains(name) {
                continue;
            }
            let size = size_of_tally(tally, self.whole, self.by);
            let usage = usages.get(name).copied();
            let grid = grids.get(&(name, tally.gpu));
            for mut diagnosis in kernel_findings(self.evaluator, tally, usage, grid) {
                diagnosis.scale_weight(size / self.whole.ns.max(total_size));
                diagnosis.gpus.push(self.evaluator.gpu_name(tally).into());
                if self.by == TallyBy::Kernel {
                    diagnosis.finding.kernel = Some(name.into());
                }
                diagnoses.push(diagnosis);
            }
        }
        diagnoses
    }

    /// The findings of the GPUs whose time mostly goes to kernels that share their polls.
    fn findings_of_mixes(&self, tree: &ScopeTree) -> Vec<Diagnosis> {
        // For each GPU, the time of those kernels less the time of its others.
        let mut surplus_ns: BTreeMap<u16, f64> = BTreeMap::new();
        let mut mixed_ns: BTreeMap<u16, f64> = BTreeMap::new();
        for tally in self.working_tallies() {
            if tally.is_part_of_mix() {
                *mixed_ns.entry(tally.gpu).or_default() += tally.time_ns;
                *surplus_ns.entry(tally.gpu).or_default() += tally.time_ns;
            } else {
                *surplus_ns.entry(tally.gpu).or_default() -= tally.time_ns;
            }
        }
        mixed_ns.retain(|gpu, _| surplus_ns[gpu] > 0.0);
        if mixed_ns.is_empty() {
            return Vec::new();
        }
        let mut diagnoses = Vec::new();
        for tally in tallies(self.profile, tree, TallyBy::Gpu) {
            let Some(ns) = mixed_ns.get(&tally.gpu) else {
                continue;
            };
            if let Some(mut diagnosis) = mix_finding(self.evaluator, &tally) {
                diagnosis.scale_weight(ns / self.whole.ns.max(*ns));
                diagnosis.gpus.push(tally.name);
                diagnoses.push(diagnosis);
            }
        }
        diagnoses
    }
}

fn largest_first(numbers: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut numbers: Vec<u64> = numbers.collect();
    numbers.sort_unstable_by_key(|&number| Reverse(number));
    numbers
}
