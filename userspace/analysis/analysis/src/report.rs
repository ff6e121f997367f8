//! All that there is to say of a profile.

use std::collections::BTreeMap;

use gpmu_metrics::{Library, Quality, builtin, gate};
use gpmu_profile::Profile;
use serde::Serialize;

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Engines, Kernel, ReportSummary as Summary, usual_values};
use crate::findings::{self, Finding};
use crate::kernels::{self, DurationStats, KernelTimes};
use crate::resources::{self, ResourceUsage};
use crate::scopes::{ScopeTimes, ScopeTree};
use crate::system::{self, Sensor, Transfers};
use crate::tally::{ENERGY, Tally, TallyBy, tallies};
use crate::trace::summary::Overview;
use crate::values::{Evaluator, Value};

/// What is shown besides the default set, where the counters allow.
const MORE_METRICS: [&str; 8] = [
    "fetch_size_kib",
    "write_size_kib",
    "read_gb_per_s",
    "write_gb_per_s",
    "memory_peak_percent",
    "fp16_tflop_per_s",
    "fp32_tflop_per_s",
    "fp64_tflop_per_s",
];

/// The run as a whole.
#[derive(Clone, Debug, Default, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct ProfileSummary {
    #[serde(flatten)]
    pub about: BTreeMap<String, String>,
    pub simulated: bool,
    pub gpus: Option<String>,
    pub duration_ns: Option<u64>,
    pub kernels: usize,
    pub dispatches: usize,
    /// The sum of their durations.
    pub kernel_ns: Option<u64>,
    /// From the first one's start to the last one's end.
    pub kernel_span_ns: Option<u64>,
    /// The time in which any ran, summed over the GPUs.
    pub busy_ns: Option<u64>,
    /// That, of the kernels' span on the GPUs that ran any.
    pub busy_percent: Option<f64>,
    #[serde(flatten)]
    pub spread: DurationStats,
    pub energy_j: Option<f64>,
}

/// A kernel's times, with its weightiest finding.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct KernelRow {
    #[serde(flatten)]
    pub times: KernelTimes,
    pub bottleneck: Option<&'static str>,
}

/// How one kernel's work was spread over the engines.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct EngineBalance {
    pub name: String,
    pub gpu: String,
    pub counter: String,
    pub verdict: String,
    /// Each engine's share.
    pub percent: Vec<f64>,
}

/// One kernel under the roofline of its main precision.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Roofline {
    pub name: String,
    pub precision: &'static str,
    pub flop_per_byte: f64,
    pub tflop_per_s: f64,
    pub peak_tflop_per_s: Option<f64>,
    pub peak_gb_per_s: Option<f64>,
    /// The lower roof at its intensity: `memory` or `compute`.
    pub roof: Option<&'static str>,
    pub roof_percent: Option<f64>,
}

/// The report. Each list is a section.
#[derive(Clone, Debug, Default, Serialize)]
#[expect(missing_docs, reason = "docs/analysis.md describes each section")]
pub struct Report {
    pub summary: ProfileSummary,
    pub findings: Vec<Finding>,
    pub kernels: Vec<KernelRow>,
    pub details: Vec<ResourceUsage>,
    pub metrics: Vec<Value>,
    pub balance: Vec<EngineBalance>,
    pub roofline: Vec<Roofline>,
    pub copies: Vec<Transfers>,
    pub scopes: Vec<ScopeTimes>,
    pub scope_metrics: Vec<Value>,
    pub system: Vec<Sensor>,
    pub traces: Vec<Overview>,
    pub problems: Vec<String>,
}

fn summary(profile: &Profile, kernels: &[KernelTimes], sensors: &[Sensor]) -> ProfileSummary {
    let timed = || {
        profile
            .dispatches
            .iter()
            .filter(|dispatch| dispatch.duration_ns().is_some())
    };
    let mut on_gpu: BTreeMap<u16, Vec<(u64, u64)>> = BTreeMap::new();
    timed().for_each(|dispatch| {
        on_gpu
            .entry(profile.launch(dispatch).gpu)
            .or_default()
            .push((dispatch.start_ns, dispatch.end_ns))
    });
    let is_used = |index: usize| {
        profile.launches.is_empty()
            || profile
                .launches
                .iter()
                .any(|launch| usize::from(launch.gpu) == index)
    };
    let gpus = profile
        .gpus
        .iter()
        .enumerate()
        .filter(|(index, _)| is_used(*index))
        .map(|(_, device)| {
            let known: Vec<&str> = [&device.gpu.target]
                .into_iter()
                .chain(&device.product)
                .map(String::as_str)
                .filter(|text| !text.is_empty() && *text != device.name)
                .collect();
            if known.is_empty() {
                device.name.clone()
            } else {
                format!("{} ({})", device.name, known.join(", "))
            }
        });
    let kernel_span_ns = timed()
        .map(|one| one.end_ns)
        .max()
        .zip(timed().map(|one| one.start_ns).min())
        .map(|(end, start)| end - start);
    let (used, busy_ns) = (
        on_gpu.len(),
        on_gpu
            .into_values()
            .map(|spans| crate::union_ns(spans.into_iter()))
            .reduce(u64::saturating_add),
    );
    ProfileSummary {
        about: profile.about.clone(),
        simulated: profile.simulated,
        gpus: Some(gpus.collect::<Vec<_>>().join(", ")).filter(|gpus| !gpus.is_empty()),
        duration_ns: profile.span_ns().map(|(start, end)| end - start),
        kernels: kernels.len(),
        dispatches: profile.dispatches.len(),
        kernel_ns: kernels
            .iter()
            .filter_map(|kernel| kernel.total_ns)
            .reduce(u64::saturating_add),
        kernel_span_ns,
        busy_ns,
        busy_percent: busy_ns
            .zip(kernel_span_ns)
            .and_then(|(busy, span)| crate::math::percent(busy as f64, span as f64 * used as f64)),
        spread: DurationStats::of(
            &mut timed()
                .filter_map(|dispatch| dispatch.duration_ns())
                .collect::<Vec<_>>(),
        ),
        energy_j: sensors
            .iter()
            .filter(|sensor| sensor.name == ENERGY)
            .filter_map(|sensor| sensor.increase)
            .reduce(|a, b| a + b),
    }
}

fn roofline(evaluator: &Evaluator<'_>, tally: &Tally) -> Option<Roofline> {
    let get = |name: &str| evaluator.trusted_value(tally, name);
    let rates = ["fp16", "fp32", "fp64"]
        .into_iter()
        .filter_map(|precision| Some((precision, get(&format!("{precision}_tflop_per_s"))?)));
    let (precision, tflop_per_s) = rates
        .filter(|(_, rate)| *rate > 0.0)
        .max_by(|a, b| a.1.total_cmp(&b.1))?;
    let flop_per_byte = 1e3 * tflop_per_s / get("memory_gb_per_s").filter(|&rate| rate > 0.0)?;
    let (peak_tflop_per_s, peak_gb_per_s) = (
        get(&format!("peak_{precision}_tflop_per_s")),
        get("peak_memory_gb_per_s"),
    );
    let roofs = peak_gb_per_s
        .map(|peak| peak * flop_per_byte / 1e3)
        .zip(peak_tflop_per_s);
    let (roof, roof_percent) = roofs
        .map(|(memory, compute)| {
            (
                if memory < compute {
                    "memory"
                } else {
                    "compute"
                },
                100.0 * tflop_per_s / memory.min(compute),
            )
        })
        .unzip();
    Some(Roofline {
        name: tally.name.clone(),
        precision,
        flop_per_byte,
        tflop_per_s,
        peak_tflop_per_s,
        peak_gb_per_s,
        roof,
        roof_percent,
    })
}

/// The metrics that a tally has values for, or whose counts the gate refused; failing that, its counters.
/// If the gate refused a counter that none of those metrics tells of, the first such counter is added.
pub fn default_values(evaluator: &Evaluator<'_>, tally: &Tally) -> Vec<Value> {
    let metrics = builtin::DEFAULT
        .iter()
        .chain(&MORE_METRICS)
        .filter_map(|name| evaluator.metric(tally, name).ok());
    let was_refused = |metric: &Value| {
        metric
            .reason
            .as_ref()
            .is_some_and(|why| why.contains(gate::SUSPECT_ZERO))
    };
    let mut values: Vec<Value> = metrics
        .filter(|metric| metric.value.is_some() || was_refused(metric))
        .collect();
    if values.is_empty() {
        return evaluator.counters(tally);
    }
    let is_suspect = |value: &Value| value.status == Quality::Suspect.name();
    if !values
        .iter()
        .any(|metric| was_refused(metric) || is_suspect(metric))
    {
        values.extend(evaluator.counters(tally).into_iter().find(is_suspect));
    }
    values.extend(evaluator.counter(tally, ENERGY));
    values
}

impl Report {
    /// The report of a profile, with at most `top` kernels and scopes in each section.
    pub fn new(profile: &Profile, library: &Library, top: usize) -> Self {
        let (times, tree, evaluator) = (
            kernels::times(profile),
            ScopeTree::new(profile),
            Evaluator::new(profile, library),
        );
        let (system, copies, mut details) = (
            system::sensors(profile),
            system::transfers(profile),
            resources::resource_usage(profile),
        );
        let summary = summary(profile, &times, &system);
        let mut report = Self {
            findings: findings::of_run(&summary, &copies, &system, !profile.counts.is_empty()),
            summary,
            ..Self::default()
        };
        let all = tallies(
            profile,
            &tree,
            if times.is_empty() {
                TallyBy::Gpu
            } else {
                TallyBy::Kernel
            },
        );
        let (whole_ns, calls) = all
            .iter()
            .filter(|tally| tally.calls > 0)
            .fold((0.0, 0), |(ns, calls), tally| {
                (ns + tally.time_ns, calls + tally.calls)
            });
        let mut bottlenecks = BTreeMap::new();
        for (_, tally) in all
            .iter()
            .enumerate()
            .filter(|(rank, tally)| *rank < top || tally.calls == 0)
        {
            report.metrics.extend(default_values(&evaluator, tally));
            if tally.calls == 0 {
                continue;
            }
            let percent = crate::math::percent(tally.time_ns, whole_ns)
                .or(crate::math::percent(tally.calls as f64, calls as f64))
                .unwrap_or(0.0);
            let found = findings::of_kernel(
                &evaluator,
                tally,
                details.iter().find(|demand| demand.name == tally.name),
                percent,
            );
            bottlenecks
                .entry(&tally.name)
                .or_insert(found.first().map(|finding| finding.kind));
            report
                .findings
                .extend(found.into_iter().map(|finding| Finding {
                    kernel: (!times.is_empty()).then(|| tally.name.clone()),
                    ..finding
                }));
            report.roofline.extend(roofline(&evaluator, tally));
            report.balance.extend(
                Evaluator::engines(tally)
                    .zip(Evaluator::balance(tally))
                    .map(|((counter, engines), balance)| {
                        let (sum, gpu) = (
                            engines.iter().map(|(_, count)| count).sum::<f64>(),
                            profile.gpus[usize::from(tally.gpu)].name.clone(),
                        );
                        let percent = engines
                            .iter()
                            .map(|(_, count)| (1e3 * count / sum).round() / 10.0)
                            .collect();
                        EngineBalance {
                            name: tally.name.clone(),
                            gpu,
                            counter: counter.into(),
                            verdict: balance.to_string(),
                            percent,
                        }
                    }),
            );
        }
        findings::rank(&mut report.findings);
        report.kernels = times
            .into_iter()
            .take(top)
            .map(|times| KernelRow {
                bottleneck: bottlenecks.get(&times.name).copied().flatten(),
                times,
            })
            .collect();
        if !profile.scopes.is_empty() {
            report.scopes = tree.times(profile);
            let mut longest: Vec<u64> = report.scopes.iter().map(|scope| scope.total_ns).collect();
            longest.sort_unstable_by(|a, b| b.cmp(a));
            report
                .scopes
                .retain(|scope| longest.get(top).is_none_or(|&cut| scope.total_ns > cut));
            report.scope_metrics = tallies(profile, &tree, TallyBy::Scope)
                .iter()
                .take(top)
                .flat_map(|tally| default_values(&evaluator, tally))
                .collect();
        }
        details.truncate(top);
        Self {
            details,
            copies,
            system,
            problems: profile.problems.clone(),
            ..report
        }
    }

    /// Adds thread traces and their findings. Only the `top` with the most events keep their tables.
    pub fn with_traces(mut self, mut traces: Vec<Overview>, top: usize) -> Self {
        let mut sizes: Vec<u64> = traces.iter().map(|trace| trace.summary.events).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let whole = traces
            .iter()
            .map(|trace| trace.weight)
            .sum::<f64>()
            .max(1.0);
        for trace in &mut traces {
            let weigh = |finding: Finding| Finding {
                weight_percent: finding.weight_percent * trace.weight / whole,
                ..finding
            };
            self.findings.extend(trace.findings.drain(..).map(weigh));
            self.problems.append(&mut trace.problems);
            self.summary.simulated |= trace.synthetic;
            if sizes
                .get(top)
                .is_some_and(|&cut| trace.summary.events <= cut && trace.summary.events < sizes[0])
            {
                *trace = Overview {
                    summary: std::mem::take(&mut trace.summary),
                    ..Overview::default()
                };
            }
        }
        findings::rank(&mut self.findings);
        Self { traces, ..self }
    }
}
