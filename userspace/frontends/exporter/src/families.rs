//! Declares the exporter's families, but for the [details](crate::details). `docs/prometheus.md`
//! lists them for users.

use std::collections::BTreeMap;

use gpmu_collect::Metric;
use gpmu_metrics::{About, rdc};
use gpmu_telemetry::{Export, Quantity};

use crate::exposition::{Family, FamilyType};

pub(crate) const BUILD_INFO: Family = Family::gauge("gpmu_build_info", "The version of gpmu");
pub(crate) const GPU_INFO: Family = Family::gauge("gpmu_gpu_info", "A GPU or partition");
pub(crate) const HEALTHY: Family = Family::gauge(
    "gpmu_gpu_healthy",
    "Whether nothing is known against the GPU",
);
pub(crate) const HEALTH_INFO: Family = Family::gauge(
    "gpmu_gpu_health_info",
    "The verdict on the GPU, and its gravest reason",
);
pub(crate) const RESETS: Family = Family::counter(
    "gpmu_gpu_resets_total",
    "Resets of the GPU, or of its rings or queues, since the exporter started",
);
pub(crate) const INCIDENT_TIME: Family = Family::gauge(
    "gpmu_gpu_incident_timestamp_seconds",
    "When the latest incident of this kind was noticed, with who held the GPU then",
);
pub(crate) const RETIRED_PAGES: Family = Family::gauge(
    "gpmu_retired_pages",
    "Pages of VRAM that have had uncorrectable errors",
);
pub(crate) const WORKLOAD_INFO: Family = Family::gauge(
    "gpmu_workload_info",
    "A container or a job that holds the GPU",
);
pub(crate) const WORKLOAD_SOURCE_UP: Family = Family::gauge(
    "gpmu_workload_source_up",
    "Whether this source of labels answers",
);
pub(crate) const UNMATCHED_DEVICES: Family = Family::gauge(
    "gpmu_workload_unmatched_devices",
    "GPUs and partitions that pods have and that the exporter cannot see",
);
pub(crate) const THROTTLED_TIME: Family = Family::counter(
    "gpmu_throttled_seconds_total",
    "Time for which this limit has held the clocks down",
);
pub(crate) const SENSORS_STATE: Family = Family::gauge(
    "gpmu_sensors_state",
    "Whether the device's sensors are in this state; only awake has values",
);
pub(crate) const SOURCE_LATE: Family =
    Family::gauge("gpmu_source_late", "A file that has not answered");
pub(crate) const THROTTLED: Family =
    Family::gauge("gpmu_throttled", "Whether this limit holds the clocks down");
pub(crate) const ECC_BLOCK_ERRORS: Family =
    Family::counter("gpmu_ecc_block_errors_total", "ECC errors of each block");
pub(crate) const STATUS_INFO: Family = Family::gauge(
    "gpmu_status_info",
    "A metric that is not simply measured, and why",
);
pub(crate) const PROCESS_VRAM: Family =
    Family::gauge("gpmu_process_vram_bytes", "A process's resident VRAM");
pub(crate) const PROCESS_GTT: Family = Family::gauge(
    "gpmu_process_gtt_bytes",
    "A process's resident system memory",
);
pub(crate) const PROCESS_ENGINE_TIME: Family = Family::counter(
    "gpmu_process_engine_seconds_total",
    "The time of a process's jobs on an engine, without those on KFD's queues",
);

/// Prometheus reserves these endings for counters, summaries and histograms.
const RESERVED_ENDINGS: [&str; 4] = ["_total", "_count", "_sum", "_bucket"];

/// Whose names the series have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Naming {
    /// gpmu's names, in base units.
    Gpmu,
    /// The names, units and labels of AMD's device-metrics-exporter, for the quantities that it
    /// has. The others keep gpmu's names.
    Amd {
        /// What goes before each of AMD's names, such as `amd_`.
        prefix: String,
        /// The label `cluster_name`, by which AMD's dashboards choose their hosts.
        cluster: String,
    },
}

/// A label that tells apart the quantities that share one family.
#[derive(Clone, Copy)]
pub(crate) struct FixedLabel {
    pub(crate) name: &'static str,
    pub(crate) value: &'static str,
}

/// How one quantity of the sensors is exported.
pub(crate) struct SensorSeries {
    pub(crate) quantity: Quantity,
    pub(crate) family: Family,
    pub(crate) label: Option<FixedLabel>,
    /// The factor from the quantity's unit to the family's.
    scale: f64,
}

impl SensorSeries {
    pub(crate) fn new(quantity: Quantity, naming: &Naming) -> Self {
        match (naming, quantity.amd_export()) {
            (Naming::Amd { prefix, .. }, Some(export)) => {
                Self::with_amd_name(quantity, prefix, export)
            }
            _ => Self::with_gpmu_name(quantity),
        }
    }

    fn with_amd_name(quantity: Quantity, prefix: &str, export: Export) -> Self {
        let (name, label) = split_label(export.name);
        Self {
            quantity,
            family: Family {
                family_type: amd_sensor_type(quantity, name),
                ..amd_family(prefix, name, quantity.help())
            },
            label,
            scale: export.scale,
        }
    }

    fn with_gpmu_name(quantity: Quantity) -> Self {
        let export = quantity.export();
        Self {
            quantity,
            family: Family {
                name: format!("gpmu_{}", export.name).into(),
                family_type: sensor_type(quantity),
                help: quantity.help().into(),
            },
            label: None,
            scale: export.scale,
        }
    }

    /// Converts a reading to the family's unit.
    pub(crate) fn convert(&self, value: f64) -> f64 {
        rescale(value, self.scale)
    }
}

pub(crate) fn rescale(value: f64, scale: f64) -> f64 {
    if scale < 1.0 {
        // 57 / 100 is 0.57, whereas 57 * 0.01 is 0.5700000000000001.
        value / scale.recip().round()
    } else {
        value * scale
    }
}

/// Returns the family with one of AMD's names. That exporter calls even its totals gauges.
pub(crate) fn amd_family(prefix: &str, name: &str, help: &'static str) -> Family {
    Family {
        name: format!("{prefix}{name}").into(),
        family_type: gauge_type(name),
        help: help.into(),
    }
}

/// Returns the type of a family that is not a counter. Some of AMD's names cannot be those of
/// gauges.
fn gauge_type(name: &str) -> FamilyType {
    if has_reserved_ending(name) {
        FamilyType::Untyped
    } else {
        FamilyType::Gauge
    }
}

fn has_reserved_ending(name: &str) -> bool {
    RESERVED_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn sensor_type(quantity: Quantity) -> FamilyType {
    match quantity {
        Quantity::Energy
        | Quantity::PcieReplays
        | Quantity::Correctable
        | Quantity::Uncorrectable
        | Quantity::Deferred => FamilyType::Counter,
        _ => FamilyType::Gauge,
    }
}

/// A total is a counter only if AMD's name for it has the ending that Prometheus expects of one.
fn amd_sensor_type(quantity: Quantity, name: &str) -> FamilyType {
    if name.ends_with("_total") {
        sensor_type(quantity)
    } else {
        gauge_type(name)
    }
}

/// Splits one of AMD's series as [`Quantity::amd_export`] gives it, which is `NAME` or
/// `NAME{LABEL="VALUE"}`.
fn split_label(series: &'static str) -> (&'static str, Option<FixedLabel>) {
    let Some((family, label)) = series.split_once('{') else {
        return (series, None);
    };
    let label = label.trim_end_matches("\"}").split_once("=\"");
    (
        family,
        label.map(|(name, value)| FixedLabel { name, value }),
    )
}

/// Returns the family of a sampled metric. It is a gauge even if the metric is a count, since each
/// value is for one window.
pub(crate) fn metric_family(about: &About, naming: &Naming) -> Family {
    let name = match (naming, about.id.and_then(rdc::exporter_name)) {
        (Naming::Amd { prefix, .. }, Some(name)) => format!("{prefix}{name}"),
        _ => metric_family_name(about),
    };
    let subject = if about.description.is_empty() {
        &about.name
    } else {
        &about.description
    };
    let help = match about.unit.as_str() {
        "" => format!("{subject}, in the latest window"),
        unit => format!("{subject} ({unit}), in the latest window"),
    };
    Family {
        family_type: gauge_type(&name),
        name: name.into(),
        help: help.into(),
    }
}

/// Returns gpmu's name for a metric's family: `gpmu_rdc_NAME` for one of RDC's fields, and
/// otherwise `gpmu_metric_NAME`.
fn metric_family_name(about: &About) -> String {
    let name = identifier(&about.name);
    let mut family = match about.id {
        Some(_) => name.replace("rdc_fi_prof_", "gpmu_rdc_"),
        None => format!("gpmu_metric_{name}"),
    };
    if has_reserved_ending(&name) {
        family.push_str("_value");
    }
    family
}

/// Makes any text, even an expression, fit to be a part of a family's name.
fn identifier(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.join("_").to_lowercase()
}

/// Two metrics whose names differ only in what a family's name cannot hold, as `a+b` and `a-b` do.
#[derive(Debug, thiserror::Error)]
#[error("{first:?} and {second:?} would be one series; name one, as NAME=EXPRESSION")]
pub struct NameClash {
    first: String,
    second: String,
}

/// Checks that each of one GPU's metrics gets a family of its own.
pub fn check_series_names(metrics: &[Metric]) -> Result<(), NameClash> {
    let mut owners = BTreeMap::new();
    for Metric { about, .. } in metrics {
        if let Some(first) = owners.insert(metric_family_name(about), &about.name) {
            return Err(NameClash {
                first: first.clone(),
                second: about.name.clone(),
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn amd() -> Naming {
        Naming::Amd {
            prefix: "amd_".into(),
            cluster: "default".into(),
        }
    }

    #[test]
    fn exactly_the_counters_end_in_total() {
        for naming in [Naming::Gpmu, amd()] {
            for quantity in Quantity::ALL {
                let family = SensorSeries::new(quantity, &naming).family;
                let is_counter = family.family_type == FamilyType::Counter;
                assert_eq!(is_counter, family.name.ends_with("_total"), "{family:?}");
                assert_eq!(identifier(&family.name), family.name);
            }
        }
    }

    #[test]
    fn amds_clocks_share_a_family_and_differ_in_a_label() {
        let series = SensorSeries::new(Quantity::MemoryClock, &amd());
        let label = series.label.unwrap();
        assert_eq!(series.family.name, "amd_gpu_clock");
        assert_eq!(label.name, "clock_type");
        assert_eq!(label.value, "GPU_CLOCK_TYPE_MEMORY");
    }
}
