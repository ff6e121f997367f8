//! Finds the unit or the level of memory that limits a kernel, from its counters.
//!
//! Each *resource* has a load: the share of its peak that the kernel uses, or of the time in which
//! it is busy. The limit is the resource with the highest load, if that passes a threshold. If it
//! had nothing to do, the kernel would still take as long as the next busiest one needs:
//!
//! ```text
//! address unit  88%   the limit
//! vector ALU    21%   the next busiest, so at most 79% can be gained
//! memory         1%
//! ```
//!
//! The vector memory path is a chain: address unit, vector cache, L2, memory. A link that waits for
//! a later one counts as busy too, so the last link that is saturated is the cause.

use gpmu_metrics::peaks;

use super::evidence::Metrics;

/// On RDNA, `valu_busy_percent` counts issues, of which the busiest kernels reach about half. It is
/// multiplied by this, which lowers the threshold to 40%.
const RDNA_VALU_FACTOR: f64 = 1.5;
/// A busy address unit is no limit unless the waves also spend most of their time waiting.
pub(super) const MIN_WAIT_PERCENT: f64 = 50.0;
/// A profiler counts from before a dispatch until after it. If the shaders were busy for less of
/// that time than this, the loads are taken of the time in which they were.
const MIN_SHADER_BUSY_PERCENT: f64 = 80.0;

/// Something that a kernel can saturate. The links of the vector memory path come first, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Resource {
    AddressUnit,
    VectorCache,
    L2,
    Memory,
    Lds,
    Matrix,
    Valu,
    Salu,
}

impl Resource {
    const ALL: [Self; 8] = [
        Self::AddressUnit,
        Self::VectorCache,
        Self::L2,
        Self::Memory,
        Self::Lds,
        Self::Matrix,
        Self::Valu,
        Self::Salu,
    ];

    pub(super) fn is_on_memory_path(self) -> bool {
        self <= Self::Memory
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::AddressUnit => "the address unit",
            Self::VectorCache => "the vector cache",
            Self::L2 => "L2",
            Self::Memory => "memory",
            Self::Lds => "LDS",
            Self::Matrix => "the matrix unit",
            Self::Valu => "the vector ALU",
            Self::Salu => "the scalar ALU",
        }
    }

    /// The metrics that give the load, the best first. Each is a rate or a percentage.
    fn metrics(self) -> &'static [&'static str] {
        match self {
            Self::AddressUnit => &["memory_unit_busy_percent"],
            Self::VectorCache => &["vector_cache_gb_per_s"],
            Self::L2 => &["l2_gb_per_s"],
            Self::Memory => &["memory_gb_per_s", "read_gb_per_s"],
            Self::Lds => &["lds_busy_percent"],
            Self::Matrix => &["matrix_busy_percent"],
            Self::Valu => &["valu_busy_percent"],
            Self::Salu => &["salu_busy_percent"],
        }
    }

    /// The load from which the resource counts as saturated. Real access patterns stay well below
    /// the memory's peak, and the matrix unit has to be fed by other instructions.
    fn threshold_percent(self) -> f64 {
        match self {
            Self::Memory | Self::Matrix => 50.0,
            _ => 60.0,
        }
    }
}

/// The peak of a level of memory.
#[derive(Clone, Copy)]
pub(super) struct Peak {
    pub(super) gb_per_s: f64,
    /// Whether a benchmark measured it. If not, it is theoretical.
    pub(super) is_measured: bool,
}

/// How much of one resource a kernel uses.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) resource: Resource,
    /// The metric that the load is worked out from.
    pub(super) metric: &'static str,
    pub(super) percent: f64,
    /// The peak, if the metric is a rate.
    pub(super) peak: Option<Peak>,
}

/// The loads of one kernel, as far as they are known.
pub(super) struct Loads<'a> {
    pub(super) metrics: &'a Metrics<'a>,
    loads: Vec<Load>,
    /// The share of the counted cycles in which waves ran, if the loads are taken of those.
    pub(super) shader_busy_percent: Option<f64>,
}

impl<'a> Loads<'a> {
    pub(super) fn of(metrics: &'a Metrics<'a>) -> Self {
        // RDNA counts the busy time of each WGP, which a small grid lowers as much as overhead
        // does.
        let is_diluted = metrics.tally.has_counts_of_dispatches() && !metrics.is_on_rdna();
        let shader_busy_percent = metrics
            .get("shader_busy_percent")
            .filter(|&busy| is_diluted && busy > 0.0 && busy < MIN_SHADER_BUSY_PERCENT);
        let mut loads = Self {
            metrics,
            loads: Vec::new(),
            shader_busy_percent,
        };
        for resource in Resource::ALL {
            let mut candidates = resource.metrics().iter();
            if let Some(load) = candidates.find_map(|metric| loads.measure(resource, metric)) {
                loads.loads.push(load);
            }
        }
        loads
    }

    fn measure(&self, resource: Resource, metric: &'static str) -> Option<Load> {
        let value = self.metrics.get(metric)?;
        let mut load = Load {
            resource,
            metric,
            percent: value,
            peak: None,
        };
        if metric.ends_with("_percent") {
            load.percent *= 100.0 / self.shader_busy_percent.unwrap_or(100.0);
            if resource == Resource::Valu && self.metrics.is_on_rdna() {
                load.percent *= RDNA_VALU_FACTOR;
            }
        } else {
            let gpu = self.metrics.evaluator.gpu(self.metrics.tally);
            let measured = peaks::measured(resource.metrics()[0], gpu);
            let peak = measured.or(peaks::theoretical(metric, gpu))?;
            load.percent = 100.0 * value / peak;
            load.peak = Some(Peak {
                gb_per_s: peak,
                is_measured: measured.is_some(),
            });
        }
        load.percent = load.percent.min(100.0);
        Some(load)
    }

    pub(super) fn get(&self, resource: Resource) -> Option<Load> {
        let mut loads = self.loads.iter().copied();
        loads.find(|load| load.resource == resource)
    }

    /// The resources whose load was not counted.
    pub(super) fn unknown(&self) -> impl Iterator<Item = Resource> {
        let resources = Resource::ALL.into_iter();
        resources.filter(|&resource| self.get(resource).is_none())
    }

    pub(super) fn busiest(&self, counts: impl Fn(&Load) -> bool) -> Option<Load> {
        let candidates = self.loads.iter().copied().filter(counts);
        candidates.max_by(|a, b| a.percent.total_cmp(&b.percent))
    }

    /// The most that a change can gain which leaves the work of all resources but one as it is. The
    /// address unit does not count, since it is busy also while it only waits.
    pub(super) fn headroom_percent(&self, relieved: Option<Resource>) -> f64 {
        let stays =
            |load: &Load| load.resource != Resource::AddressUnit && Some(load.resource) != relieved;
        100.0 - self.busiest(stays).map_or(0.0, |load| load.percent)
    }

    pub(super) fn is_saturated(&self, load: &Load) -> bool {
        let is_idle_anyway = load.resource == Resource::AddressUnit
            && self.metrics.is_below("wait_percent", MIN_WAIT_PERCENT)
            && self
                .metrics
                .is_below("issue_wait_percent", MIN_WAIT_PERCENT / 2.0);
        load.percent >= load.resource.threshold_percent() && !is_idle_anyway
    }

    /// The resource that limits the kernel, if any is saturated.
    pub(super) fn limit(&self) -> Option<Load> {
        let mut loads = self.loads.iter().copied();
        let last_link =
            loads.rfind(|load| load.resource.is_on_memory_path() && self.is_saturated(load));
        self.busiest(|load| match last_link {
            Some(link) if load.resource.is_on_memory_path() => load.resource == link.resource,
            _ => self.is_saturated(load),
        })
    }
}
