//! Decides for how long each metric is counted, when metrics are sampled in short windows.

use std::time::Duration;

use gpmu_collect::{Metric, Schedule};
use gpmu_metrics::{Library, rdc};
use pmu_core::topology::Level;

use super::gpus::CountedGpu;
use super::metrics::compile_metrics;
use crate::error::Error;

/// A length of window that the user has set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WindowSetting {
    /// The name or the RDC field id of the metric that it applies to. `None` means every metric.
    pub metric: Option<String>,
    /// How long the counters run in each window.
    pub length: Duration,
}

/// Plans the sampling of `lists` of metrics on `gpus`.
pub fn schedule(
    library: &Library,
    lists: &[String],
    gpus: &[CountedGpu],
    by: Option<Level>,
    settings: &[WindowSetting],
) -> Result<Schedule, Error> {
    let mut schedule = Schedule::default();
    let mut unused_names: Vec<&str> = settings
        .iter()
        .filter_map(|setting| setting.metric.as_deref())
        .collect();
    for gpu in gpus {
        let mut windowed = Vec::new();
        for metric in compile_metrics(library, lists, &gpu.description, by)? {
            unused_names.retain(|name| !has_name(&metric, name));
            windowed.push((window_of(&metric, settings), metric));
        }
        schedule.add(gpu.pmu, &gpu.description, windowed)?;
    }
    if let Some(&name) = unused_names.first() {
        return Err(Error::WindowWithoutMetric(name.into()));
    }
    Ok(schedule)
}

/// Returns a metric's window. A setting that names the metric wins over a general one, and among
/// equals the last one wins.
fn window_of(metric: &Metric, settings: &[WindowSetting]) -> Duration {
    let mut general = None;
    let mut specific = None;
    for setting in settings {
        match &setting.metric {
            None => general = Some(setting.length),
            Some(name) if has_name(metric, name) => specific = Some(setting.length),
            Some(_) => {}
        }
    }

    let default = rdc::window(metric.about.id);
    match (specific, general) {
        (Some(length), _) => length,
        (None, Some(length)) if default == rdc::WINDOW => length,
        // This field needs a longer window than the others, so a general setting cannot shorten it.
        (None, Some(length)) => length.max(default),
        (None, None) => default,
    }
}

/// Returns whether `name` is a metric's name, in either case, or its RDC field id.
fn has_name(metric: &Metric, name: &str) -> bool {
    let about = &metric.about;
    about.name.eq_ignore_ascii_case(name) || about.id.is_some_and(|id| name.parse() == Ok(id))
}
