//! Turns the lists of events and metrics that a user wrote into what the collector takes.

use gpmu_collect::Metric;
use gpmu_collect::syntax::{self, SpecGroup};
use gpmu_metrics::pack::{CounterGroup, Limits, Packing};
use gpmu_metrics::panel::Panel;
use gpmu_metrics::{Formula, Gpu, Library, split_list};
use pmu_core::chip::Arch;
use pmu_core::counter::Counter;
use pmu_core::topology::Level;

use crate::error::Error;

/// The set of metrics that is counted when the user names none.
pub const DEFAULT_SET: &str = "default";

/// The sets that silently leave out what a GPU does not support, as those of the panels do too. The
/// set `rdc` is not among them: it keeps every field, and gives a reason for those with no value.
const BEST_EFFORT_SETS: [&str; 2] = [DEFAULT_SET, "all"];

/// Parses lists of events in perf's syntax, and returns the groups of all the lists.
pub fn parse_events(lists: &[String]) -> Result<Vec<SpecGroup>, Error> {
    let mut groups = Vec::new();
    for list in lists {
        groups.extend(syntax::parse(list)?);
    }
    Ok(groups)
}

/// Compiles comma-separated lists of metrics, expressions and sets for one GPU. A metric that is
/// named twice is returned once. With `by`, each gets a value for every unit of that level.
pub fn compile_metrics(
    library: &Library,
    lists: &[String],
    gpu: &Gpu,
    by: Option<Level>,
) -> Result<Vec<Metric>, Error> {
    let mut metrics: Vec<Metric> = Vec::new();
    for item in lists.iter().flat_map(|list| split_list(list)) {
        let skips_unsupported = Panel::find(item).is_some()
            || BEST_EFFORT_SETS
                .iter()
                .any(|set| set.eq_ignore_ascii_case(item));
        for name in Library::expand(item) {
            let metric = Metric::new(library, &name, gpu, by)?;
            if skips_unsupported && metric.formula.is_err() {
                continue;
            }
            if metrics.iter().all(|known| known.about != metric.about) {
                metrics.push(metric);
            }
        }
    }
    Ok(metrics)
}

/// Packs the inputs of `formulas` into groups, as if all the chip's counter slots were free.
pub fn pack_without_limits(formulas: &[&Formula], arch: Arch) -> Packing {
    let wanted: Vec<_> = formulas
        .iter()
        .map(|&formula| (formula, formula.counters(arch)))
        .collect();
    let limits = Limits {
        arch,
        reserved: &CounterGroup::new(),
        allows: &|_| true,
    };
    Packing::new(&wanted, &limits)
}

/// Returns the name under which a recording has the counts of an event's counter.
pub(crate) fn recorded_name(event: &str, counter: Counter) -> String {
    let name = event.to_lowercase();
    match counter.accumulator {
        Some(_) => format!("{name}_accum"),
        None => name,
    }
}
