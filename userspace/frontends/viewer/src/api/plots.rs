//! A trace's counters, and the user's definitions on them.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use gpmu_analysis::trace::counters::{BUILT_IN, Counters};
use gpmu_metrics::Error;
use gpmu_metrics::tensor::{Axis, Tensor};
use serde::Serialize;
use serde_json::{Value, json};

use super::Ask;
use super::row::{Row, Rows, name_colour};
use crate::curve::Curve;

/// A value with more units than this shows only the first.
const MAX_UNITS: usize = 16;
const MAX_CURVES: usize = 200;

#[derive(Serialize)]
struct Fault {
    line: Option<usize>,
    column: Option<usize>,
    message: String,
}

pub(crate) struct Plots {
    definitions: String,
    /// The group, the definition, the label and the curve.
    curves: Vec<(&'static str, String, String, Curve)>,
    /// The definitions that are single numbers.
    numbers: Vec<(String, Option<f64>)>,
    faults: Vec<Fault>,
}

fn fault(error: &Error) -> Fault {
    Fault {
        line: error
            .origin
            .rsplit_once("line ")
            .and_then(|(_, line)| line.parse().ok()),
        column: error.column(),
        message: error.message.clone(),
    }
}

/// A curve for each unit of a value. Each sample holds since the one before it.
fn curves(source: &Counters, name: &str, value: &Tensor) -> Vec<(String, Curve)> {
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for (index, level) in value.elements() {
        let (unit, at) = (
            [Axis::Xcc, Axis::Se, Axis::Instance].map(|axis| index[axis as usize]),
            index[Axis::Time as usize],
        );
        let Some(end) = source
            .time(value, at)
            .filter(|_| units.len() < MAX_UNITS || units.contains_key(&unit))
        else {
            continue;
        };
        let start = at
            .checked_sub(1)
            .and_then(|last| source.time(value, last))
            .or_else(|| Some(2.0 * end - source.time(value, at + 1)?));
        units
            .entry(unit)
            .or_default()
            .push((start.unwrap_or(end - 1.0) as u64..end as u64, level));
    }
    let label = |unit: [usize; 3]| {
        let axes = [(Axis::Xcc, "XCC"), (Axis::Se, "SE"), (Axis::Instance, "CU")]
            .into_iter()
            .zip(unit)
            .filter(|((axis, _), _)| value.shape()[*axis as usize] > 1);
        axes.fold(name.to_owned(), |label, ((_, axis), at)| {
            format!("{label} {axis} {at}")
        })
    };
    units
        .into_iter()
        .map(|(unit, values)| (label(unit), Curve::new(values.into_iter())))
        .collect()
}

fn work_out(sources: &[Counters], definitions: &str) -> Plots {
    let mut plots = Plots {
        definitions: definitions.into(),
        curves: Vec::new(),
        numbers: Vec::new(),
        faults: Vec::new(),
    };
    let (mut errors, mut found) = (Vec::new(), Vec::new());
    for source in sources {
        let derived = source
            .derive(&[("editor".into(), definitions.into())])
            .or_else(|error| {
                errors.push((String::new(), error));
                source.derive(&[])
            });
        for one in derived.into_iter().flatten() {
            let group = if one.line.is_some() {
                "Yours"
            } else if one.is_raw {
                "Counters, summed"
            } else {
                "Activity"
            };
            match one.value {
                Ok(value) if value.size() == 1 && source.times.len() > 1 => {
                    plots.numbers.push((one.name.clone(), value.scalar()))
                }
                Ok(value) => plots.curves.extend(
                    curves(source, &one.name, &value)
                        .into_iter()
                        .map(|(label, curve)| (group, one.name.clone(), label, curve)),
                ),
                Err(error) => {
                    errors.push((one.name, error));
                    continue;
                }
            }
            found.push(one.name);
        }
    }
    plots
        .curves
        .sort_by_key(|(group, ..)| (*group != "Yours", *group != "Activity"));
    plots.curves.truncate(MAX_CURVES);
    let is_real = |(name, error): &&(String, Error)| {
        !(found.contains(name) || error.unsupported && sources.len() > 1 && name.starts_with('_'))
    };
    plots.faults = errors
        .iter()
        .filter(is_real)
        .map(|(_, error)| fault(error))
        .collect();
    plots.faults.sort_by_key(|fault| fault.line);
    plots.faults.dedup_by_key(|fault| fault.line);
    plots
}

fn plots(ask: &Ask<'_>) -> Result<Arc<Plots>, String> {
    let (loaded, definitions) = (ask.loaded()?, &ask.query.definitions);
    let (sources, mut last) = (
        loaded.counters()?,
        loaded.plots.lock().unwrap_or_else(PoisonError::into_inner),
    );
    last.take_if(|plots| plots.definitions != *definitions);
    Ok(last
        .get_or_insert_with(|| Arc::new(work_out(sources, definitions)))
        .clone())
}

pub(super) fn rows(ask: &Ask<'_>) -> Result<Rows, String> {
    let (plots, window) = (plots(ask)?, ask.window());
    let shown = (0..)
        .zip(&plots.curves)
        .filter(|(_, (_, name, ..))| !ask.query.hide.contains(name));
    let curves = shown.map(|(index, (group, _, label, curve))| {
        Row::new(*group, label).with_curve(name_colour(index), curve, &window)
    });
    let note = ask
        .loaded()?
        .counters()?
        .iter()
        .find_map(|source| source.caveat.map(String::from));
    Ok(Rows {
        rows: super::unit::slots(ask, true)?
            .rows
            .into_iter()
            .chain(curves)
            .collect(),
        legend: Vec::new(),
        note,
    })
}

/// What the editor shows of the definitions.
pub(super) fn check(ask: &Ask<'_>) -> Result<Value, String> {
    let (plots, sources) = (plots(ask)?, ask.loaded()?.counters()?);
    let mut names: Vec<&str> = plots.curves.iter().map(|(_, name, ..)| &**name).collect();
    names.dedup();
    let counters: Vec<&str> = sources
        .iter()
        .flat_map(|source| &source.tensors)
        .map(|(name, _)| &**name)
        .collect();
    Ok(
        json!({"plots": names, "numbers": plots.numbers, "faults": plots.faults, "counters": counters, "built_in": BUILT_IN}),
    )
}
