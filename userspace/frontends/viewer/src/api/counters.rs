//! The counters of a thread trace: `rows/counters` plots them, and `definitions` tells the editor
//! what came of the user's derived counters.

use gpmu_analysis::trace::counters::BUILT_IN;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::request::Viewport;
use super::unit;
use crate::draw::colour::Colour;
use crate::draw::plots::DefinitionError;
use crate::draw::row::{Row, TimelineRows};
use crate::draw::row_list::Fold;
use crate::error::Result;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct CounterRowsRequest {
    #[serde(flatten)]
    viewport: Viewport,
    /// The text of the editor, which defines derived counters.
    definitions: String,
    /// The names of the counters that are not to be plotted.
    hide: Vec<String>,
}

/// Answers with the chosen wave's slot, and the plots below it.
pub(super) fn counter_rows(
    context: &Context<'_>,
    request: CounterRowsRequest,
) -> Result<TimelineRows> {
    let run = context.run()?;
    let results = run.counter_plots(&request.definitions)?;
    let window = request.viewport.window();
    let mut rows = request.viewport.row_list();
    unit::add_chosen_slot(&mut rows, context, &window)?;
    let mut group = None;
    // The hidden plots are numbered too, so that hiding one does not change the colours of the
    // rest.
    for (number, plot) in results.plots.iter().enumerate() {
        if request.hide.contains(&plot.name) {
            continue;
        }
        if group != Some(plot.group) {
            group = Some(plot.group);
            rows.start_group(plot.group.heading(), Fold::Open);
        }
        let row = Row::plot(&plot.label, Colour::in_turn(number), "");
        rows.add(row, |row| row.with_curve(&plot.curve, &window));
    }
    let mut answer = TimelineRows {
        rows: rows.finish(),
        ..TimelineRows::default()
    };
    if let Some(caveat) = run.counters()?.iter().find_map(|source| source.caveat) {
        answer.remark(caveat);
    }
    Ok(answer)
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct DefinitionsRequest {
    /// The text of the editor, which defines derived counters.
    definitions: String,
}

/// What the editor shows around its text.
#[derive(Serialize, TS)]
pub(super) struct DefinitionResults {
    /// The names of the counters that have plots.
    plots: Vec<String>,
    /// The names and values of the definitions that have no time, with one for each unit.
    numbers: Vec<(String, Option<f64>)>,
    /// The first error of each line.
    faults: Vec<DefinitionError>,
    /// The names of the hardware counters and clocks that a definition can use.
    counters: Vec<String>,
    /// The text of the built-in definitions.
    built_in: &'static str,
    /// Sentences about the plots and the numbers that were left out.
    omissions: Vec<String>,
}

pub(super) fn definitions(
    context: &Context<'_>,
    request: DefinitionsRequest,
) -> Result<DefinitionResults> {
    let run = context.run()?;
    let results = run.counter_plots(&request.definitions)?;
    let mut plots: Vec<String> = results.plots.iter().map(|plot| plot.name.clone()).collect();
    plots.dedup();
    let mut counters = Vec::new();
    for (name, _) in run.counters()?.iter().flat_map(|source| &source.tensors) {
        // Each source has the clocks.
        if !counters.contains(name) {
            counters.push(name.clone());
        }
    }
    Ok(DefinitionResults {
        plots,
        numbers: results.scalars.clone(),
        faults: results.errors.clone(),
        counters,
        built_in: BUILT_IN,
        omissions: results.omissions.clone(),
    })
}
