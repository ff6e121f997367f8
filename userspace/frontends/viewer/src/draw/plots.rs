//! The plots of a thread trace's counters, and of the counters that the user derives from them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gpmu_analysis::trace::counters::{CounterPlot, Counters};
use gpmu_metrics::Error;
use gpmu_metrics::tensor::{Axis, Index, Tensor};
use serde::Serialize;
use ts_rs::TS;

use super::curve::Curve;

/// One definition gives at most this many plots or numbers, which is more than any GPU has CUs.
const MAX_UNITS: usize = 512;

/// The most plots of all definitions together.
const MAX_PLOTS: usize = 2000;

/// After this many lines that cannot be read, the rest of the editor's text is not tried.
const MAX_UNREADABLE_LINES: usize = 20;

/// The axes that tell a counter's units apart, each with its name in a plot's label.
const UNIT_AXES: [(Axis, &str); 3] = [(Axis::Xcc, "XCC"), (Axis::Se, "SE"), (Axis::Instance, "CU")];

/// The position of a unit on each of [`UNIT_AXES`].
type Unit = [usize; UNIT_AXES.len()];

/// Where a plot's definition comes from. The timeline shows the groups in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PlotGroup {
    /// The user wrote the definition in the editor.
    User,
    /// The definition is one of the built-in activity set.
    BuiltIn,
    /// The plot is a hardware counter, summed over its units.
    Raw,
}

impl PlotGroup {
    fn of(counter: &CounterPlot) -> Self {
        if counter.line.is_some() {
            Self::User
        } else if counter.is_raw {
            Self::Raw
        } else {
            Self::BuiltIn
        }
    }

    /// Returns the heading above the group's plots.
    pub(crate) fn heading(self) -> &'static str {
        match self {
            Self::User => "Yours",
            Self::BuiltIn => "Activity",
            Self::Raw => "Counters, summed",
        }
    }
}

/// The plot of one unit of one counter.
pub(crate) struct UnitPlot {
    pub(crate) group: PlotGroup,
    /// The counter's name, which the plots of all its units share.
    pub(crate) name: String,
    /// The counter's name, with the unit.
    pub(crate) label: String,
    pub(crate) curve: Curve,
}

/// An error in the text of the editor.
#[derive(Clone, Serialize, TS)]
pub(crate) struct DefinitionError {
    /// The number of the line, from 1.
    line: Option<usize>,
    /// The number of the column at which the error starts, from 1.
    column: Option<usize>,
    message: String,
}

impl From<&Error> for DefinitionError {
    fn from(error: &Error) -> Self {
        // The origin of a definition from the editor ends with "line N".
        let line = error.origin.rsplit_once("line ");
        Self {
            line: line.and_then(|(_, number)| number.parse().ok()),
            column: error.column(),
            message: error.message.clone(),
        }
    }
}

/// A definition that one source of counters could not evaluate.
struct Failure {
    /// The definition's name. It is `None` if the line could not be read.
    name: Option<String>,
    error: Error,
}

/// The results of one text in the editor, with those of the built-in definitions.
pub(crate) struct CounterPlots {
    pub(crate) plots: Vec<UnitPlot>,
    /// The labels and values of each unit of the definitions that have no time, and so no plot.
    pub(crate) scalars: Vec<(String, Option<f64>)>,
    /// The first error of each line.
    pub(crate) errors: Vec<DefinitionError>,
    /// Sentences about the plots and the numbers that were left out.
    pub(crate) omissions: Vec<String>,
}

impl CounterPlots {
    /// Evaluates `definitions` on each source of counters: perfmons, streaming counters or both.
    pub(crate) fn new(sources: &[Counters], definitions: &str) -> Self {
        let mut results = Self {
            plots: Vec::new(),
            scalars: Vec::new(),
            errors: Vec::new(),
            omissions: Vec::new(),
        };
        let mut evaluated = Vec::new();
        let mut failures = Vec::new();
        for source in sources {
            for counter in derive(source, definitions, &mut failures) {
                let group = PlotGroup::of(&counter);
                match counter.value {
                    Ok(value) => {
                        results.add(source, group, &counter.name, &value);
                        evaluated.push(counter.name);
                    }
                    Err(error) => failures.push(Failure {
                        name: Some(counter.name),
                        error,
                    }),
                }
            }
        }
        results.plots.sort_by_key(|plot| plot.group);
        results.errors = errors_to_show(&failures, &evaluated, sources.len());
        results
    }

    /// Adds a plot for each unit of a value, or a number for each if the value has no time.
    fn add(&mut self, source: &Counters, group: PlotGroup, name: &str, value: &Tensor) {
        let is_over_time = value.shape()[Axis::Time as usize] > 1 || source.times.len() <= 1;
        let units = BTreeSet::from_iter(value.elements().map(|(index, _)| unit_at(index)));
        let mut limit = MAX_UNITS;
        if is_over_time {
            limit = limit.min(MAX_PLOTS - self.plots.len());
        }
        if units.len() > limit {
            self.omissions.push(format!(
                "Of the {} units of {name}, only {limit} are shown; sum or select an axis.",
                units.len()
            ));
        }
        let shown = BTreeSet::from_iter(units.into_iter().take(limit));

        if !is_over_time {
            for (index, number) in value.elements() {
                if shown.contains(&unit_at(index)) {
                    let label = unit_label(name, value, unit_at(index));
                    self.scalars.push((label, Some(number)));
                }
            }
            return;
        }
        for (unit, samples) in samples_by_unit(source, value, &shown) {
            self.plots.push(UnitPlot {
                group,
                name: name.into(),
                label: unit_label(name, value, unit),
                curve: Curve::new(samples),
            });
        }
    }
}

/// Evaluates the user's and the built-in definitions. A line that cannot be read goes into
/// `failures`, and the other lines are still evaluated.
fn derive(source: &Counters, definitions: &str, failures: &mut Vec<Failure>) -> Vec<CounterPlot> {
    let mut lines = Vec::from_iter(definitions.lines());
    for _ in 0..MAX_UNREADABLE_LINES {
        let error = match source.derive(&[("editor".into(), lines.join("\n"))]) {
            Ok(counters) => return counters,
            Err(error) => error,
        };
        let number = DefinitionError::from(&error).line;
        failures.push(Failure { name: None, error });
        match number.and_then(|number| lines.get_mut(number.checked_sub(1)?)) {
            Some(line) => *line = "",
            None => break,
        }
    }
    source.derive(&[]).unwrap_or_default()
}

/// Chooses the failures that are the user's to fix, at most one for each line.
///
/// Each definition is tried on every source, and usually only one source has its counters. So a
/// failure does not count if another source evaluated the definition. A temporary, whose name
/// starts with `_`, gives no result to tell that by, so its lack of a counter does not count
/// either.
fn errors_to_show(
    failures: &[Failure],
    evaluated: &[String],
    source_count: usize,
) -> Vec<DefinitionError> {
    let mut errors = Vec::new();
    for Failure { name, error } in failures {
        if let Some(name) = name {
            let may_suit_another = error.unsupported && source_count > 1 && name.starts_with('_');
            if may_suit_another || evaluated.contains(name) {
                continue;
            }
        }
        errors.push(DefinitionError::from(error));
    }
    errors.sort_by_key(|error| error.line);
    errors.dedup_by_key(|error| error.line);
    errors
}

fn unit_at(index: Index) -> Unit {
    UNIT_AXES.map(|(axis, _)| index[axis as usize])
}

/// Splits a value into the samples of some units, each with the cycles for which it holds.
fn samples_by_unit(
    source: &Counters,
    value: &Tensor,
    shown: &BTreeSet<Unit>,
) -> BTreeMap<Unit, Vec<(Range<u64>, f64)>> {
    let mut units = BTreeMap::<Unit, Vec<_>>::new();
    for (index, level) in value.elements() {
        let unit = unit_at(index);
        if !shown.contains(&unit) {
            continue;
        }
        if let Some(cycles) = sample_cycles(source, value, index[Axis::Time as usize]) {
            units.entry(unit).or_default().push((cycles, level));
        }
    }
    units
}

/// Returns the cycles that a sample covers, which start at the sample before it. The first sample
/// is taken to be as long as the second, and a lone sample to be one cycle long.
fn sample_cycles(source: &Counters, value: &Tensor, sample: usize) -> Option<Range<u64>> {
    let end_of = |sample: usize| source.time(value, sample);
    let end = end_of(sample)?;
    let start = if let Some(previous_end) = sample.checked_sub(1).and_then(end_of) {
        previous_end
    } else if let Some(next_end) = end_of(sample + 1) {
        2.0 * end - next_end
    } else {
        end - 1.0
    };
    Some(start as u64..end as u64)
}

/// Returns a label such as `busy SE 1 CU 3`. An axis that has only one position is left out.
fn unit_label(name: &str, value: &Tensor, unit: Unit) -> String {
    let mut label = name.to_owned();
    for ((axis, axis_name), position) in UNIT_AXES.into_iter().zip(unit) {
        if value.shape()[axis as usize] > 1 {
            label.push_str(&format!(" {axis_name} {position}"));
        }
    }
    label
}
