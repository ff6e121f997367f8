//! Counting events and metrics all the time. Groups that do not fit together take turns.

use gpmu_metrics::Gpu;
use gpmu_uapi::discover::Node;
use pmu_core::block::Scope;
use pmu_core::topology::Topology;

use crate::select::Bundle;
use crate::{Collector, Error, Measurement, Plan, Source};

/// What formulas may know of a GPU: KFD's properties, or without KFD what its topology tells.
pub fn describe(node: &Node, topology: Option<&Topology>) -> Gpu {
    let mut gpu = Gpu::new(
        &node
            .target
            .map(|target| target.to_string())
            .unwrap_or_default(),
    );
    if let Some(topology) = topology.filter(|topology| !topology.arch().has_xccs()) {
        let times =
            |scope, constant| topology.count(scope) as f64 * gpu.value(constant).unwrap_or(1.0);
        let counts = [
            ("simd_count", times(Scope::Cu, "simd_per_cu")),
            (
                "array_count",
                times(Scope::Engine, "simd_arrays_per_engine"),
            ),
        ];
        gpu = gpu.with_properties(counts, "amdgpu's device query");
    }
    let properties = node
        .properties
        .iter()
        .map(|(name, &value)| (name.as_str(), value as f64));
    gpu.with_properties(
        properties.chain(node.gpu_id.map(|id| ("gpu_id", id.into()))),
        "KFD's topology in sysfs",
    )
}

/// Open events and metrics. Dropping it closes them.
pub struct Meter<'a> {
    collector: Collector<'a>,
    events: usize,
    plans: &'a [Plan],
}

impl<'a> Meter<'a> {
    /// Starts counting. All that happens after it returns is counted.
    pub fn start(
        source: &'a dyn Source,
        events: &[Bundle],
        plans: &'a [Plan],
    ) -> Result<Self, Error> {
        let bundles = events
            .iter()
            .chain(plans.iter().flat_map(Plan::bundles))
            .cloned()
            .collect();
        Ok(Self {
            collector: Collector::start(source, bundles)?,
            events: parts(events),
            plans,
        })
    }

    /// The values since the start or the last call: the events', and then each plan's.
    pub fn read(&mut self) -> Result<Vec<Measurement>, Error> {
        let mut readings = self.collector.read()?.into_iter();
        let events = self
            .collector
            .parts()
            .zip(readings.by_ref().take(self.events));
        let mut all: Vec<Measurement> = events
            .map(|(part, reading)| Measurement::of_event(part, reading))
            .collect();
        for plan in self.plans {
            let own: Vec<_> = readings.by_ref().take(parts(plan.bundles())).collect();
            all.extend(plan.evaluate(&own, None).into_iter().flatten());
        }
        Ok(all)
    }
}

fn parts(bundles: &[Bundle]) -> usize {
    bundles.iter().map(|bundle| bundle.parts.len()).sum()
}
