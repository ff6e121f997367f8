//! The built-in metrics.
//!
//! Where a metric has one of AMD's names as an alias, it is rocprofiler-sdk's quantity.
//! `docs/metrics.md` lists where the formula differs, and why.
//!
//! # Adding a metric
//!
//! Add a row to the file of its subject:
//!
//! ```text
//! Metric {
//!     name: "l2_miss_percent",
//!     aliases: &[],
//!     unit: "%",
//!     description: "L2 accesses that missed",
//!     formulas: &[
//!         on(CDNA, "100 * tcc_miss_sum / (tcc_hit_sum + tcc_miss_sum)"),
//!         on(RDNA, "100 * gl2c_miss_sum / (gl2c_hit_sum + gl2c_miss_sum)"),
//!     ],
//! },
//! ```
//!
//! - The **name** ends with its unit, unless the metric is a plain count. A ratio of two counts
//!   is named `a_per_b`, and has no unit.
//! - The **aliases** are AMD's names for the same quantity. If a recording lacks the counters but
//!   has a column with such a name, that column is used.
//! - The **unit** decides what the [gate](crate::gate) checks. `%` must lie between 0 and 100.
//!   `MHz`, `GB/s`, `KiB/s` and `waves` must stay below the peaks of the GPU, and so must `TFLOP/s`
//!   and `1/s` if the name holds the precision (16, 32 or 64). A rate that has a peak of its own,
//!   as that of a cache has, needs a row in `peaks.rs`. No metric may be negative.
//! - The first of the **formulas** whose architectures include the GPU's applies. A later one is
//!   for a recording that lacks the counters of the first. `ALL` will do where only some chips have
//!   the counters, since the metric is unsupported on the others anyway.
//! - A formula has the syntax of rocprofiler-sdk. It can use other built-in metrics, the constants
//!   of the GPU, `duration_s`, and events with a suffix `_sum`, `_avr`, `_min` or `_max`.
//!
//! `gpmu list`, `gpmu explain` and `-m all` then have the metric. Run the tests with `GPMU_BLESS=1`
//! to add it to the table in `docs/metrics.md`.

mod arithmetic;
mod caches;
mod memory;
mod metric;
mod units;
mod waves;

pub use self::metric::Metric;
use crate::gpu::Gpu;

/// AMD's name for `lds_stall_percent` on CDNA, and for `lds_conflict_percent` on RDNA.
const AMBIGUOUS_ALIAS: &str = "LDSBankConflict";

impl Metric {
    /// The name under which a recording of `gpu` has a profiler's own value of the metric.
    pub(crate) fn recorded_alias(&self, gpu: &Gpu) -> Option<&'static str> {
        let mut aliases = self.aliases.iter().copied().chain([AMBIGUOUS_ALIAS]);
        aliases.find(|alias| {
            gpu.has_recorded(&alias.to_ascii_lowercase())
                && find_on(alias, gpu).is_some_and(|metric| metric.name == self.name)
        })
    }
}

/// The metric with this name or alias, in either letter case.
pub fn find(name: &str) -> Option<&'static Metric> {
    METRICS
        .iter()
        .find(|metric| metric.names().any(|known| known.eq_ignore_ascii_case(name)))
}

/// The metric that a name or alias stands for on `gpu`.
pub fn find_on(name: &str, gpu: &Gpu) -> Option<&'static Metric> {
    if gpu.is_cdna() == Some(false) && name.eq_ignore_ascii_case(AMBIGUOUS_ALIAS) {
        return find("lds_conflict_percent");
    }
    find(name)
}

/// The metrics that are shown when none is asked for. Those that a chip has fit in one group.
pub const DEFAULT: [&str; 10] = [
    "gpu_active_percent",
    "clock_mhz",
    "waves",
    "occupancy_percent",
    "valu_busy_percent",
    "matrix_busy_percent",
    "wait_percent",
    "memory_unit_busy_percent",
    "l2_hit_percent",
    "lds_conflict_percent",
];

/// The metrics that the roofline of the memory needs. The set `roofline` has those of the caches
/// too.
pub const ROOFLINE: [&str; 4] = ["fp16_flop", "fp32_flop", "fp64_flop", "memory_gb_per_s"];

/// The metrics of each subject, in the order in which they are listed.
const SUBJECTS: [&[Metric]; 5] = [
    units::METRICS,
    waves::METRICS,
    caches::METRICS,
    memory::METRICS,
    arithmetic::METRICS,
];

/// Every built-in metric, in the order in which they are listed.
pub static METRICS: &[Metric] = &join_subjects::<{ count_metrics() }>();

const fn count_metrics() -> usize {
    let mut count = 0;
    let mut subject = 0;
    while subject < SUBJECTS.len() {
        count += SUBJECTS[subject].len();
        subject += 1;
    }
    count
}

/// Puts the `COUNT` metrics of all subjects into one array.
const fn join_subjects<const COUNT: usize>() -> [Metric; COUNT] {
    let mut all = [const { Metric { ..SUBJECTS[0][0] } }; COUNT];
    let mut filled = 0;
    let mut subject = 0;
    while subject < SUBJECTS.len() {
        let mut index = 0;
        while index < SUBJECTS[subject].len() {
            all[filled] = Metric {
                ..SUBJECTS[subject][index]
            };
            filled += 1;
            index += 1;
        }
        subject += 1;
    }
    all
}
