//! The options that choose metrics, and the definitions and constants behind them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use gpmu_collect::{Metric, Pmu, Schedule, Source};
use gpmu_metrics::{Gpu, Library, MAX_FILE_BYTES, rdc, split_list};
use gpmu_uapi::discover::{self, Node};
use pmu_core::chip::Target;
use pmu_core::topology::{Level, Topology};

use crate::context::Context;
use crate::{Usage, output};

const LONGEST_WINDOW_MS: u64 = 60_000;

/// The global options that bear on what a metric means.
#[derive(clap::Args)]
pub(crate) struct Definitions {
    /// Read metrics from this file of rocprofiler's, or one like it
    #[arg(
        long = "definitions",
        global = true,
        value_name = "FILE",
        env = "GPMU_DEFINITIONS"
    )]
    files: Vec<PathBuf>,
    /// Set a constant of the formulas, such as peak_memory_gb_per_s=256
    #[arg(long = "constant", global = true, value_name = "NAME=N", value_parser = constant)]
    constants: Vec<(String, f64)>,
}

fn constant(text: &str) -> Result<(String, f64), &'static str> {
    let parsed = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().into(), value.trim().parse().ok()?)));
    parsed
        .filter(|(_, value): &(String, f64)| value.is_finite())
        .ok_or("write NAME=NUMBER")
}

impl Definitions {
    pub(crate) fn library(&self) -> Result<Library> {
        let mut library = Library::default();
        for path in &self.files {
            let text = gpmu_text::read(path, MAX_FILE_BYTES)
                .with_context(|| format!("cannot read {}", path.display()))?;
            let problems = library
                .load(&path.display().to_string(), &text)
                .map_err(|error| anyhow::anyhow!("{error}"))?;
            problems.iter().for_each(output::warn);
        }
        Ok(library)
    }

    /// Returns the `NAME=N` pairs of `--constant`, in the order in which they were given.
    pub(crate) fn constants(&self) -> &[(String, f64)] {
        &self.constants
    }

    /// The GPU with the user's constants.
    pub(crate) fn apply(&self, mut gpu: Gpu) -> Gpu {
        for (name, value) in self.constants() {
            gpu.set(name, *value, "--constant");
        }
        gpu
    }

    pub(crate) fn describe(&self, node: &Node, topology: Option<&Topology>) -> Gpu {
        self.apply(gpmu_collect::describe(node, topology))
    }
}

/// The GPUs with these numbers, or all, each with its constants.
pub(crate) fn gpus(
    context: &Context,
    source: &dyn Source,
    numbers: &[usize],
) -> Result<Vec<(Pmu, Gpu)>> {
    let pmus = source.pmus();
    if let Some(absent) = numbers.iter().find(|&&number| number >= pmus.len()) {
        return Err(Usage(format!(
            "there is no GPU {absent} (max: {}); 'gpmu devices' shows them",
            pmus.len() - 1
        ))
        .into());
    }
    let nodes = discover::nodes(&*context.system()?);
    let describe = |&pmu: &Pmu| {
        let (device, target) = (pmu.device, Some(Target(pmu.device.topology.chip().target)));
        let node = nodes
            .iter()
            .find(|node| (node.address, node.partition) == (device.address, device.partition));
        (
            pmu,
            context.definitions().describe(
                &Node {
                    target,
                    ..node.cloned().unwrap_or_default()
                },
                Some(&device.topology),
            ),
        )
    };
    Ok(pmus
        .iter()
        .filter(|pmu| numbers.is_empty() || numbers.contains(&pmu.name.0))
        .map(describe)
        .collect())
}

/// Compiles the lists of `-m`. The sets but `rdc` have only what the GPU supports.
pub(crate) fn compile(
    library: &Library,
    lists: &[String],
    gpu: &Gpu,
    by: Option<Level>,
) -> Result<Vec<Metric>> {
    let mut metrics: Vec<Metric> = Vec::new();
    for item in lists.iter().flat_map(|list| split_list(list)) {
        let is_loose = ["default", "roofline", "all"]
            .iter()
            .any(|set| set.eq_ignore_ascii_case(item));
        for name in Library::expand(item) {
            let metric = Metric::new(library, &name, gpu, by)?;
            if (metric.formula.is_ok() || !is_loose)
                && metrics.iter().all(|known| known.about != metric.about)
            {
                metrics.push(metric);
            }
        }
    }
    Ok(metrics)
}

/// How long metrics are counted for, when they are sampled.
#[derive(clap::Args)]
pub(crate) struct Windows {
    /// Count each group for this long, or one metric as NAME=MS [default: 10, and 853=500]
    #[arg(long = "window", value_name = "[NAME=]MS", value_delimiter = ',', value_parser = window)]
    windows: Vec<(Option<String>, Duration)>,
}

fn window(text: &str) -> Result<(Option<String>, Duration), String> {
    let (name, ms) = text
        .rsplit_once('=')
        .map_or((None, text), |(name, ms)| (Some(name.trim().into()), ms));
    Ok((name, crate::time::milliseconds(1..=LONGEST_WINDOW_MS)(ms)?))
}

impl Windows {
    pub(crate) fn is_given(&self) -> bool {
        !self.windows.is_empty()
    }

    fn of(&self, metric: &Metric) -> Duration {
        let given = |fits: &dyn Fn(Option<&str>) -> bool| {
            self.windows
                .iter()
                .rfind(|(name, _)| fits(name.as_deref()))
                .map(|(_, window)| *window)
        };
        let (usual, general) = (rdc::window(metric.about.id), given(&|name| name.is_none()));
        let general = general.map(|general| {
            if usual == rdc::WINDOW {
                general
            } else {
                general.max(usual)
            }
        });
        given(&|name| name.is_some_and(|name| is_named(metric, name)))
            .or(general)
            .unwrap_or(usual)
    }

    /// Plans the sampling of the lists of `-m`.
    pub(crate) fn schedule(
        &self,
        library: &Library,
        lists: &[String],
        gpus: &[(Pmu, Gpu)],
        by: Option<Level>,
    ) -> Result<Schedule> {
        let mut schedule = Schedule::default();
        let mut unused: Vec<&String> = self
            .windows
            .iter()
            .filter_map(|(name, _)| name.as_ref())
            .collect();
        for (pmu, gpu) in gpus {
            let metrics = compile(library, lists, gpu, by)?;
            unused.retain(|name| !metrics.iter().any(|metric| is_named(metric, name)));
            schedule.add(
                *pmu,
                gpu,
                metrics
                    .into_iter()
                    .map(|metric| (self.of(&metric), metric))
                    .collect(),
            )?;
        }
        match unused.first() {
            Some(name) => Err(Usage(format!(
                "--window names {name:?}, which is not among the metrics of -m"
            ))
            .into()),
            None => Ok(schedule),
        }
    }
}

fn is_named(metric: &Metric, name: &str) -> bool {
    metric.about.name.eq_ignore_ascii_case(name)
        || metric.about.id.is_some_and(|id| name.parse() == Ok(id))
}
