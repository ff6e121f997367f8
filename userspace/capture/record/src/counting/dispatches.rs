//! Chooses the counters that are counted for each dispatch, by either tracer.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_metrics::pack::CounterGroup;
use gpmu_metrics::{Formula, Gpu, Library};
use pmu_core::chip::Arch;
use pmu_core::counter::Counter;

use super::metrics::{compile_metrics, pack_without_limits, recorded_name};
use crate::error::Error;

/// The counters that some metrics need, in groups that each fit the hardware.
#[derive(Clone, Debug)]
pub struct DispatchGroups {
    /// The groups.
    pub groups: Vec<CounterGroup>,
    /// The names under which the metrics look for each counter in a recording. Some events have
    /// two.
    pub names: BTreeMap<Counter, BTreeSet<String>>,
}

impl DispatchGroups {
    /// Packs the inputs of comma-separated `lists` of metrics for one GPU.
    pub fn new(library: &Library, lists: &[String], gpu: &Gpu, arch: Arch) -> Result<Self, Error> {
        let metrics = compile_metrics(library, lists, gpu, None)?;
        let formulas: Vec<&Formula> = metrics
            .iter()
            .filter_map(|metric| metric.formula.as_ref().ok())
            .collect();
        let mut names: BTreeMap<Counter, BTreeSet<String>> = BTreeMap::new();
        for formula in &formulas {
            for (counter, input) in formula.counters(arch).into_iter().zip(formula.inputs()) {
                names
                    .entry(counter)
                    .or_default()
                    .insert(recorded_name(&input.name, counter));
            }
        }
        Ok(Self {
            groups: pack_without_limits(&formulas, arch).groups,
            names,
        })
    }
}
