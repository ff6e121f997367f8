//! The counter panels of kernels and dispatches, and the tables that show them.

use std::collections::BTreeSet;

use gpmu_analysis::panels::{Channels, KernelPanels, LevelRoofline, PanelGap, PanelValue};
use gpmu_analysis::scopes::ScopeTree;
use gpmu_analysis::tally::{Tally, TallyBy, chosen_tallies, dispatch_tallies, first_names};
use gpmu_analysis::values::Evaluator;
use gpmu_metrics::Quality;
use gpmu_metrics::panel::Panel;

use crate::columns;
use crate::error::Error;
use crate::filter::NameFilter;
use crate::session::Session;
use crate::table::{Cell, Column, Link, Schema, Table, TableId, Unit, mark, show};
use crate::values::status_notes;

/// A note names at most this many of the counters that a panel lacks. JSON has them all.
const NAMED_COUNTERS: usize = 6;

/// Which panels are wanted, and of whom.
#[derive(Clone, Copy, Debug)]
pub struct PanelQuery<'a> {
    /// The panels.
    pub panels: &'a [Panel],
    /// Only the kernels that match.
    pub filter: NameFilter<'a>,
    /// Only the dispatch with this id, instead of each kernel's mean call.
    pub dispatch: Option<u32>,
    /// Only this many kernels, the longest first. Each is given for all of its GPUs.
    pub top: usize,
}

/// The panels that were asked for.
#[derive(Clone, Debug)]
pub struct PanelAnswer {
    /// The panels of each kernel on each of its GPUs. A capture without kernels gives its GPUs'.
    pub kernels: Vec<KernelPanels>,
    /// The number of kernels that matched, and that `top` left out.
    pub unshown: usize,
}

impl Session {
    /// Returns the panels of the longest kernels that match.
    pub fn panels(&self, query: &PanelQuery<'_>) -> Result<PanelAnswer, Error> {
        let profile = self.kernel_profile();
        let is_of_kernels = !profile.dispatches.is_empty() && query.dispatch.is_none();
        let top = if is_of_kernels { query.top } else { usize::MAX };
        let by = if is_of_kernels {
            TallyBy::Kernel
        } else {
            TallyBy::Gpu
        };
        let is_match = |tally: &Tally| tally.calls > 0 && query.filter.matches(&tally.name);
        let mut tallies = match query.dispatch {
            Some(id) => dispatch_tallies(profile, id),
            None => chosen_tallies(profile, &ScopeTree::default(), by, |tallies| {
                first_names(tallies.iter().copied().filter(|tally| is_match(tally)), top)
            }),
        };
        tallies.retain(is_match);
        if tallies.is_empty() {
            return Err(self.nothing_matches(query));
        }

        let mut names: Vec<&str> = Vec::new();
        let mut seen = BTreeSet::new();
        for tally in &tallies {
            if seen.insert(&tally.name) {
                names.push(&tally.name);
            }
        }
        let evaluator = Evaluator::new(profile, self.library());
        let mut kernels = Vec::new();
        for &name in names.iter().take(top) {
            let mut of_kernel = Vec::from_iter(tallies.iter().filter(|tally| tally.name == name));
            of_kernel.sort_by_key(|tally| tally.gpu);
            for tally in of_kernel {
                kernels.push(KernelPanels::of_tally(&evaluator, tally, query.panels));
            }
        }
        let unshown = names.len().saturating_sub(top);
        Ok(PanelAnswer { kernels, unshown })
    }

    fn nothing_matches(&self, query: &PanelQuery<'_>) -> Error {
        let input = self.name().to_owned();
        let ids = self
            .kernel_profile()
            .dispatches
            .iter()
            .map(|dispatch| dispatch.id);
        match (query.dispatch, ids.clone().min(), ids.max()) {
            (Some(id), Some(first), Some(last)) => Error::NoSuchDispatch {
                input,
                id,
                first,
                last,
            },
            _ => Error::NoPanels { input },
        }
    }
}

/// Returns one table with every figure of some panels, which is how programs are given them.
pub fn flat_table(kernels: &[KernelPanels]) -> Table {
    let mut rows = Vec::new();
    for kernel in kernels {
        for value in kernel.flattened() {
            rows.push(columns::panels::FlatRow { kernel, value });
        }
    }
    columns::panels::flat().table(TableId::PanelValues, &rows)
}

/// Returns the tables of one panel for people. The first has the title and the notes, and has no
/// rows if nothing of the panel was counted.
pub fn panel_tables(kernel: &KernelPanels, panel: Panel) -> Vec<Table> {
    let figures: Vec<&PanelValue> = kernel.values_of(panel).collect();
    let mut first = match &kernel.roofline {
        Some(roofline) if panel == Panel::Roofline => roofs_table(roofline),
        None if panel == Panel::Roofline => figures_table(&[]),
        _ => figures_table(&figures),
    };
    first.title = panel.title().into();
    first.notes.extend(panel_notes(kernel, panel));

    let mut tables = vec![first];
    if panel == Panel::L2Channels {
        tables.extend(kernel.channels.as_ref().map(channels_table));
    }
    tables
}

/// Returns what a reader of a panel has to know: why values are marked, and what is missing.
pub fn panel_notes(kernel: &KernelPanels, panel: Panel) -> Vec<String> {
    let figures: Vec<&PanelValue> = kernel.values_of(panel).collect();
    let statuses = figures
        .iter()
        .map(|figure| (figure.quality, figure.reason.as_deref()));
    let mut notes = status_notes(statuses, mark);

    let lacks_peak = |figure: &&PanelValue| {
        figure.value.is_some() && figure.peak.is_none() && figure.unit.is_some_and(is_rate)
    };
    if figures.iter().any(lacks_peak) {
        for constant in &kernel.unknown_constants {
            notes.push(format!(
                "Some peaks are not known; give --constant {constant}=N."
            ));
        }
    }
    let has_values = figures.iter().any(|figure| figure.value.is_some());
    match kernel.gap_of(panel) {
        Some(gap) => notes.push(describe_gap(gap)),
        None if figures.is_empty() => notes.push(NO_COUNTERS.into()),
        None if panel == Panel::Roofline && kernel.roofline.is_none() && has_values => {
            notes.push(NO_ARITHMETIC.into());
        }
        None if panel == Panel::L2Channels && kernel.channels.is_none() => {
            notes.push(NO_CHANNELS.into());
        }
        None => {}
    }
    notes
}

const NO_COUNTERS: &str = "The chip has no counters for this, or is not known; see --arch.";
const NO_ARITHMETIC: &str =
    "No floating-point or matrix operations were counted, so there is no roofline.";
const NO_CHANNELS: &str = "The channels were not counted apart. 'gpmu stat --panel l2_channels -- \
    PROGRAM' does that, and so does rocprofiler-compute.";

fn is_rate(unit: &str) -> bool {
    unit.ends_with("/s")
}

fn describe_gap(gap: &PanelGap) -> String {
    let named = &gap.counters[..gap.counters.len().min(NAMED_COUNTERS)];
    let mut list = named.join(", ");
    if gap.counters.len() > named.len() {
        list += &format!(" and {} more", gap.counters.len() - named.len());
    }
    format!(
        "Not collected: {list}. To collect them, run: {}",
        gap.command
    )
}

/// A value with the mark of its quality. Most rows of a panel lack some column, so a missing value
/// is left blank.
fn marked(value: Option<f64>, quality: Quality) -> Cell {
    value.map_or(Cell::from(""), |value| {
        Cell::Marked(Box::new(value.into()), quality)
    })
}

/// A figure, and whether it is the first of its section.
struct FigureRow<'a> {
    figure: &'a PanelValue,
    starts_section: bool,
}

fn figures_table(figures: &[&PanelValue]) -> Table {
    let mut rows = Vec::new();
    for section in figures.chunk_by(|a, b| a.section == b.section) {
        for (position, &figure) in section.iter().enumerate() {
            rows.push(FigureRow {
                figure,
                starts_section: position == 0,
            });
        }
    }
    let mut schema = Schema::<FigureRow<'_>>::default();
    schema
        .add("section", Unit::Text, |row| match row.starts_section {
            true => row.figure.section.clone(),
            false => String::new(),
        })
        .label("");
    schema
        .add("label", Unit::Text, |row| row.figure.label)
        .label("");
    // Counts have a column of their own, so that they need not have the decimals of the others.
    schema.add("count", Unit::Number, |row| match row.figure.value {
        Some(count) if row.figure.is_count => marked(Some(count.round()), row.figure.quality),
        _ => Cell::from(""),
    });
    schema.add("value", Unit::Number, |row| match row.figure.value {
        Some(_) if row.figure.is_count => Cell::from(""),
        Some(value) => marked(Some(value), row.figure.quality),
        None => Cell::from("none"),
    });
    schema.add("unit", Unit::Text, |row| {
        row.figure.unit.unwrap_or_default()
    });
    schema.add("peak", Unit::Number, |row| {
        marked(row.figure.peak, Quality::Measured)
    });
    schema
        .add("peak_percent", Unit::Percent, |row| {
            marked(row.figure.peak_percent, Quality::Measured)
        })
        .label("% of peak")
        .with_bar_up_to(100.0);
    schema.link(|row| Some(Link::Metric(row.figure.metric.into())));
    schema.table(TableId::Panel, &rows)
}

fn roofs_table(roofline: &LevelRoofline) -> Table {
    let mut table = columns::panels::roofs().table(TableId::Roofs, &roofline.roofs);
    let rate = show(
        &marked(Some(roofline.tflop_per_s), roofline.quality),
        Unit::Number,
    );
    let mut note = format!("The rate of all operations is {rate} TFLOP/s.");
    if let Some(lowest) = roofline.lowest() {
        note += &format!(" The lowest roof is '{}'.", lowest.level);
    }
    table.notes.push(note);
    table
}

fn channels_table(channels: &Channels) -> Table {
    let mut table = columns::panels::channels().table(TableId::Channels, &channels.rows);
    if channels.quality != Quality::Measured {
        table.append_constant(Column::new("status", Unit::Text), channels.quality.name());
    }
    if let Some((busiest, multiple)) = channels.busiest() {
        table.notes.push(format!(
            "The busiest is channel {}, with {multiple:.2} times the requests of the mean one.",
            busiest.channel
        ));
    }
    table.titled("Each channel")
}
