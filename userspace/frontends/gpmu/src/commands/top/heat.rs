//! The heat map: a row for each engine or XCC, and a cell for each unit in it.

use gpmu_collect::Measurement;
use gpmu_metrics::balance::Balance;
use pmu_core::chip::Arch;
use pmu_core::topology::Level;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

/// What it can show. Each runs from 0 to 100.
pub(super) const METRICS: [&str; 4] = [
    "shader_busy_percent",
    "valu_busy_percent",
    "occupancy_percent",
    "memory_unit_busy_percent",
];

/// From dark blue to yellow, rising in lightness, so that it needs no telling red from green.
const RAMP: [u8; 8] = [17, 18, 25, 31, 37, 72, 149, 226];
const SHADES: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The columns of a row's label and its mean.
const MARGINS: usize = 11;

/// The finest level that it shows.
pub(super) fn level(arch: Arch) -> Level {
    if arch.is_cdna() {
        Level::Cu
    } else {
        Level::Wgp
    }
}

fn cell(value: Option<f64>, width: usize) -> Span<'static> {
    let Some(value) = value else {
        return Span::raw(format!("{:>width$}", "-")).dim();
    };
    let step = ((value / 100.0 * RAMP.len() as f64) as usize).min(RAMP.len() - 1);
    let (colour, ink) = (
        Color::Indexed(RAMP[step]),
        Color::Indexed(if step < 4 { 231 } else { 16 }),
    );
    match width {
        ..3 => {
            Span::raw(SHADES[step].to_string().repeat(width)).fg(Color::Indexed(RAMP[step.max(2)]))
        }
        _ => Span::styled(
            format!("{value:^width$.0}"),
            Style::new().bg(colour).fg(ink),
        ),
    }
}

fn mean(row: &[Measurement]) -> Option<f64> {
    let values: Vec<f64> = row.iter().filter_map(|one| one.value).collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub(super) fn rows(cells: &[Measurement]) -> impl Iterator<Item = &[Measurement]> {
    cells.chunk_by(|a, b| a.coordinates.first() == b.coordinates.first())
}

/// The map and a verdict, for a pane of this width.
pub(super) fn lines(cells: &[Measurement], width: usize) -> Vec<Line<'static>> {
    let name = |row: &[Measurement]| {
        row[0]
            .coordinates
            .first()
            .map_or("gpu".into(), |(level, at)| format!("{}={at}", level.name()))
    };
    // Cells of one array or engine stand together.
    let together = |a: &Measurement, b: &Measurement| {
        a.coordinates.len() < 3 || a.coordinates.get(1) == b.coordinates.get(1)
    };
    let each = |row: &[Measurement]| {
        width.saturating_sub(MARGINS + row.chunk_by(together).count()) / row.len()
    };
    let each = rows(cells).map(each).min().unwrap_or(0).clamp(1, 9);
    let line = |row: &[Measurement]| {
        let mut spans = vec![Span::raw(format!("{:6}", name(row)))];
        for group in row.chunk_by(together) {
            spans.extend(
                group
                    .iter()
                    .map(|one| cell(one.value, each))
                    .chain([Span::raw(" ")]),
            );
        }
        spans
            .push(Span::raw(mean(row).map_or("   -".into(), |mean| format!("{mean:3.0}%"))).bold());
        Line::from(spans)
    };
    let means: Vec<(String, f64)> = rows(cells)
        .filter_map(|row| Some((name(row), mean(row)?)))
        .collect();
    let verdict = match (
        Balance::of(&means),
        cells
            .iter()
            .find_map(|one| one.reason.as_ref().filter(|_| means.is_empty())),
    ) {
        (Some(balance), _) if balance.is_even() => Line::raw(balance.to_string()).dim(),
        (Some(balance), _) => Line::raw(format!(
            "imbalanced: {} has {:.2}× the mean",
            balance.most.0, balance.most.1
        ))
        .yellow(),
        (None, reason) => Line::raw(reason.cloned().unwrap_or_default()).dim(),
    };
    rows(cells).map(line).chain([verdict]).collect()
}
