//! The heat map, which has a row for each shader engine or XCC, and a cell for each unit in it.
//!
//! The functions here take `cells`: one metric's value for each unit, in order of location.

use gpmu_collect::Observation;
use gpmu_metrics::balance::Balance;
use pmu_core::chip::Arch;
use pmu_core::topology::Level;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

/// The metrics that the map can show. Each runs from 0 to 100.
pub(super) const METRICS: [&str; 4] = [
    "shader_busy_percent",
    "valu_busy_percent",
    "occupancy_percent",
    "memory_unit_busy_percent",
];

/// Colours of the 256-colour palette, from dark blue to yellow. They rise in lightness, so that a
/// reader need not tell red from green.
const RAMP: [u8; 8] = [17, 18, 25, 31, 37, 72, 149, 226];
/// A bar for each step of the ramp, for cells that are too narrow for a number.
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// From this step on the ramp is light, so that a number on it is black and not white.
const FIRST_LIGHT_STEP: usize = 4;
/// A bar has at least this step's colour, since the darker ones vanish on a black terminal.
const DARKEST_BAR_STEP: usize = 2;
const WHITE: Color = Color::Indexed(231);
const BLACK: Color = Color::Indexed(16);

/// The columns that a row needs for its label and its mean.
const MARGINS: usize = 11;
/// A cell needs this many columns to show `100`.
const NUMBER_WIDTH: usize = 3;
const MAX_CELL_WIDTH: usize = 9;

/// Returns the level whose units get a cell each.
pub(super) fn finest_level(arch: Arch) -> Level {
    if arch.is_cdna() {
        Level::Cu
    } else {
        Level::Wgp
    }
}

/// Returns the title of the map, such as `valu_busy_percent, by wgp`.
pub(super) fn title(metric: &str, cells: &[Observation]) -> String {
    match cells.first().and_then(|cell| cell.location.iter().last()) {
        Some((level, _)) => format!("{metric}, by {}", level.name()),
        None => metric.into(),
    }
}

/// Returns the number of [`lines`].
pub(super) fn height(cells: &[Observation]) -> usize {
    rows(cells).count() + 1
}

/// Draws the map for a pane of this width, with a verdict on its balance below it.
pub(super) fn lines(cells: &[Observation], width: usize) -> Vec<Line<'static>> {
    let cell_width = rows(cells)
        .map(|row| width.saturating_sub(MARGINS + clusters(row).count()) / row.len())
        .min()
        .unwrap_or(0)
        .clamp(1, MAX_CELL_WIDTH);
    let mut lines: Vec<Line<'_>> = rows(cells).map(|row| draw_row(row, cell_width)).collect();
    lines.push(verdict(cells));
    lines
}

/// Returns a cell's coordinate at this depth, where 0 is the outermost level.
fn coordinate(cell: &Observation, depth: usize) -> Option<(Level, u8)> {
    cell.location.iter().nth(depth)
}

/// Splits the cells by their outermost coordinate. No row is empty.
fn rows(cells: &[Observation]) -> impl Iterator<Item = &[Observation]> {
    cells.chunk_by(|a, b| coordinate(a, 0) == coordinate(b, 0))
}

/// Splits a row by its second coordinate, if the cells have a third. The cells of one shader array
/// or engine thus stand together, with a gap after them.
fn clusters(row: &[Observation]) -> impl Iterator<Item = &[Observation]> {
    row.chunk_by(|a, b| coordinate(a, 2).is_none() || coordinate(a, 1) == coordinate(b, 1))
}

fn label(row: &[Observation]) -> String {
    match row.first().and_then(|cell| coordinate(cell, 0)) {
        Some((level, index)) => format!("{}={index}", level.name()),
        None => "gpu".into(),
    }
}

fn mean(row: &[Observation]) -> Option<f64> {
    let values: Vec<f64> = row.iter().filter_map(|cell| cell.value.get()).collect();
    if values.is_empty() {
        return None;
    }
    Some(values.iter().sum::<f64>() / values.len() as f64)
}

fn draw_row(row: &[Observation], cell_width: usize) -> Line<'static> {
    let mut line = Line::raw(format!("{:6}", label(row)));
    for cluster in clusters(row) {
        for cell in cluster {
            line.push_span(draw_cell(cell.value.get(), cell_width));
        }
        line.push_span(" ");
    }
    let mean = mean(row).map_or("   -".into(), |mean| format!("{mean:3.0}%"));
    line.push_span(mean.bold());
    line
}

fn draw_cell(percent: Option<f64>, width: usize) -> Span<'static> {
    let Some(percent) = percent else {
        return format!("{:>width$}", "-").dim();
    };
    let step = ((percent / 100.0 * RAMP.len() as f64) as usize).min(RAMP.len() - 1);
    if width < NUMBER_WIDTH {
        let colour = Color::Indexed(RAMP[step.max(DARKEST_BAR_STEP)]);
        return BARS[step].to_string().repeat(width).fg(colour);
    }
    let ink = if step < FIRST_LIGHT_STEP {
        WHITE
    } else {
        BLACK
    };
    let style = Style::new().bg(Color::Indexed(RAMP[step])).fg(ink);
    Span::styled(format!("{percent:^width$.0}"), style)
}

/// Says whether the rows are balanced or, if no cell has a value, why not.
fn verdict(cells: &[Observation]) -> Line<'static> {
    let means: Vec<(String, f64)> = rows(cells)
        .filter_map(|row| Some((label(row), mean(row)?)))
        .collect();
    if means.is_empty() {
        let reason = cells
            .iter()
            .find_map(|cell| cell.value.status().reason_text());
        return Line::raw(reason.unwrap_or_default()).dim();
    }
    match Balance::of(&means) {
        None => Line::default(),
        Some(balance) if balance.is_even() => Line::raw(balance.to_string()).dim(),
        Some(balance) => {
            let (busiest, ratio) = balance.most;
            Line::raw(format!("imbalanced: {busiest} has {ratio:.2}× the mean")).yellow()
        }
    }
}
