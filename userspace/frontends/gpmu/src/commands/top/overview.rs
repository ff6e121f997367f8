//! The overview of `top`: a line for each PCI device, and below them one for each partition.
//!
//! Eight GPUs and the eight partitions of one of them fit 80×24. The list of partitions scrolls,
//! and on a wide terminal it stands in several columns.

use std::collections::BTreeSet;

use gpmu_fleet::{Gpu, Holders, Partition};
use gpmu_telemetry::{Quantity, Verdict};
use gpmu_text::escape_control;
use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table, TableState};

use super::header::{self, format_bytes};
use super::pane::{BORDERS, legend, pane};
use super::screen::Screen;
use crate::commands::summary;

const LEGEND: [(&str, &str); 5] = [
    ("q", "quit"),
    ("↑↓", "partition"),
    ("←→", "GPU"),
    ("enter", "details and counters"),
    ("space", "pause"),
];

/// The list of devices has all its columns from this width on.
const WIDE: u16 = 120;
/// The list of partitions gets another column for each this much width, if it needs one.
const PARTITION_COLUMN_WIDTH: u16 = 72;
const HEADING_HEIGHT: u16 = 1;
/// No name takes more than this fraction of the width, so that the later columns stay in view.
const MIN_COLUMNS_IN_WIDTH: u16 = 5;

pub(super) fn draw(frame: &mut Frame<'_>, screen: &Screen) {
    let gpus = &screen.snapshot.gpus;
    let area = frame.area();
    let devices_height = (gpus.len() as u16 + HEADING_HEIGHT).min(area.height / 2);
    let layout = Layout::vertical([Length(1), Length(devices_height), Fill(1), Length(1)]);
    let [title, devices, partitions, footer] = layout.areas(area);

    frame.render_widget(title_line(screen), title);
    draw_devices(frame, devices, screen);
    draw_partitions(frame, partitions, screen);
    frame.render_widget(legend(&LEGEND), footer);
}

fn title_line(screen: &Screen) -> Line<'static> {
    let gpus = &screen.snapshot.gpus;
    let partition_count = screen.partitions().count();
    let mut text = match gpus.len() {
        1 => " 1 GPU".to_owned(),
        count => format!(" {count} GPUs"),
    };
    if partition_count > gpus.len() {
        text += &format!(", {partition_count} partitions");
    }
    let powers = gpus.iter().map(|gpu| gpu.sensors().get(Quantity::Power));
    if let Some(watts) = powers.flatten().reduce(|sum, watts| sum + watts) {
        text += &format!(", {watts:.0} W");
    }
    let selected = gpus
        .iter()
        .find(|gpu| gpu.address == screen.selected.address);
    let badges = Vec::from_iter(selected.and_then(header::health_badge));
    header::with_badges(text + " ", screen, badges)
}

/// A column of the list of devices.
struct DeviceColumn {
    heading: &'static str,
    text: fn(&Gpu) -> Option<String>,
    is_numeric: bool,
    is_only_for_wide: bool,
}

const fn words(heading: &'static str, text: fn(&Gpu) -> Option<String>) -> DeviceColumn {
    DeviceColumn {
        heading,
        text,
        is_numeric: false,
        is_only_for_wide: false,
    }
}

const fn number(heading: &'static str, text: fn(&Gpu) -> Option<String>) -> DeviceColumn {
    DeviceColumn {
        is_numeric: true,
        ..words(heading, text)
    }
}

const fn if_wide(column: DeviceColumn) -> DeviceColumn {
    DeviceColumn {
        is_only_for_wide: true,
        ..column
    }
}

const DEVICE_COLUMNS: [DeviceColumn; 13] = [
    number("GPU", |gpu| Some(summary::numbers(gpu))),
    words("name", |gpu| Some(short_name(gpu))),
    if_wide(words("PCI address", |gpu| Some(gpu.address.to_string()))),
    if_wide(words("mode", summary::partition_mode)),
    number("busy", |gpu| percent(gpu.busy())),
    words("parts", summary::busy_strip),
    number("VRAM GiB", summary::vram_gib),
    number("W", |gpu| whole(gpu.sensors().get(Quantity::Power))),
    number("°C", |gpu| whole(summary::temperature(gpu))),
    if_wide(number("MHz", |gpu| {
        whole(gpu.sensors().get(Quantity::Clock))
    })),
    words("health", |gpu| Some(gpu.health.verdict.name().into())),
    if_wide(words("reason", |gpu| {
        (gpu.health.verdict != Verdict::Healthy).then(|| gpu.health.code.into())
    })),
    words("held by", holders_of_device),
];

fn short_name(gpu: &Gpu) -> String {
    escape_control(gpu.name().trim_start_matches("AMD "))
}

/// Names the job or the pod that holds partitions of a GPU, or says how many do.
fn holders_of_device(gpu: &Gpu) -> Option<String> {
    let partitions = gpu.partitions.iter();
    let names: BTreeSet<String> = partitions
        .flat_map(|each| holder_names(&each.holders))
        .collect();
    match names.len() {
        0 | 1 => names.first().map(|name| escape_control(name)),
        count => Some(format!("{count} workloads")),
    }
}

fn whole(value: Option<f64>) -> Option<String> {
    Some(format!("{:.0}", value?))
}

fn percent(value: Option<f64>) -> Option<String> {
    Some(whole(value)? + "%")
}

fn draw_devices(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    /// The numbers are given this much room at least, so that the columns do not move as they
    /// change.
    const NUMBER_WIDTH: usize = 4;
    let gpus = &screen.snapshot.gpus;
    let longest = usize::from(area.width / MIN_COLUMNS_IN_WIDTH);
    let mut headings = Vec::new();
    let mut widths = Vec::new();
    let mut rows = vec![Vec::new(); gpus.len()];
    for column in &DEVICE_COLUMNS {
        let texts: Vec<Option<String>> = gpus.iter().map(column.text).collect();
        if texts.iter().all(Option::is_none) || (column.is_only_for_wide && area.width < WIDE) {
            continue;
        }
        let line = |text: String| {
            let line = Line::from(text);
            if column.is_numeric {
                line.right_aligned()
            } else {
                line
            }
        };
        let heading = line(column.heading.into());
        let mut width = heading.width().max(NUMBER_WIDTH);
        headings.push(heading);
        for (row, text) in rows.iter_mut().zip(texts) {
            let cell = line(text.unwrap_or("-".into()));
            width = width.max(cell.width());
            row.push(cell);
        }
        widths.push(Length(width.min(longest) as u16));
    }
    // The last column takes what room is left.
    widths.pop();
    widths.push(Fill(1));

    let rows = rows.into_iter().zip(gpus);
    let rows = rows.map(|(cells, gpu)| Row::new(cells).style(health_style(gpu)));
    let table = Table::new(rows, widths)
        .header(Row::new(headings).dim())
        .highlight_symbol("▸");
    let selected = gpus
        .iter()
        .position(|gpu| gpu.address == screen.selected.address);
    let mut state = TableState::default().with_selected(selected);
    frame.render_stateful_widget(table, area, &mut state);
}

fn health_style(gpu: &Gpu) -> Style {
    match gpu.health.verdict {
        Verdict::Healthy => Style::new(),
        Verdict::Unknown => Style::new().dim(),
        Verdict::Degraded => Style::new().yellow(),
        Verdict::Failed => Style::new().red(),
    }
}

/// Draws the page of the list of partitions on which the selected one is.
fn draw_partitions(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    let partitions: Vec<(&Gpu, &Partition)> = screen.partitions().collect();
    let selected = screen.selected_position();
    let mut column_length =
        usize::from(area.height.saturating_sub(BORDERS + HEADING_HEIGHT)).max(1);
    // A column ends with the last partition of a GPU, if it has room for all of them.
    let largest_gpu = partitions.iter().map(|(gpu, _)| gpu.partitions.len()).max();
    let group = largest_gpu.unwrap_or(1);
    if column_length > group {
        column_length -= column_length % group;
    }
    let room_for_columns = usize::from(area.width / PARTITION_COLUMN_WIDTH).max(1);
    let column_count = partitions
        .len()
        .div_ceil(column_length)
        .clamp(1, room_for_columns);
    let page_length = column_count * column_length;
    let first = selected - selected % page_length;
    let page = &partitions[first..partitions.len().min(first + page_length)];

    let mut title = "Processes and jobs".to_owned();
    if let [(_, top), .., (_, bottom)] = page {
        if page.len() < partitions.len() {
            title += &format!(" of GPUs {}-{}", top.index, bottom.index);
        }
    }
    let block = pane(&title);
    let columns = Layout::horizontal(vec![Fill(1); column_count]).spacing(1);
    let areas = columns.split(block.inner(area));
    frame.render_widget(block, area);
    for (column, area) in page.chunks(column_length).zip(areas.iter()) {
        frame.render_widget(partition_table(column, screen), *area);
    }
}

fn partition_table(partitions: &[(&Gpu, &Partition)], screen: &Screen) -> Table<'static> {
    const WIDTHS: [Constraint; 5] = [Length(3), Length(4), Length(9), Fill(1), Fill(1)];
    let right = |text: Option<String>| Line::from(text.unwrap_or("-".into())).right_aligned();

    let mut rows = Vec::new();
    for &(gpu, partition) in partitions {
        let row = Row::new([
            right(Some(partition.index.to_string())),
            right(percent(gpu.partition_busy(partition))),
            right(gpu.partition_vram_bytes(partition).map(format_bytes)),
            list(holder_names(&partition.holders)),
            list(process_names(gpu, partition)),
        ]);
        let is_selected = screen.selected.is(partition);
        rows.push(if is_selected { row.reversed() } else { row });
    }
    let headings = [
        right(Some("GPU".into())),
        right(Some("busy".into())),
        right(Some("VRAM".into())),
        Line::from("job or pod"),
        Line::from("processes"),
    ];
    Table::new(rows, WIDTHS).header(Row::new(headings).dim())
}

/// Joins names with commas. Their number comes first if there are several, since the end may be
/// cut.
fn list(names: Vec<String>) -> Line<'static> {
    let text = Span::from(escape_control(&names.join(", ")));
    match names.len() {
        0 => Line::from("-"),
        1 => Line::from(text),
        count => Line::from(vec![format!("{count}: ").dim(), text]),
    }
}

/// Returns the jobs with their users, and the pods with their namespaces.
pub(super) fn holder_names(holders: &Holders) -> Vec<String> {
    let mut names = Vec::new();
    for job in &holders.jobs {
        match &job.user {
            Some(user) => names.push(format!("{} ({user})", job.id)),
            None => names.push(job.id.clone()),
        }
    }
    let containers = holders.containers.iter();
    let pods: BTreeSet<String> = containers
        .map(|container| format!("{}/{}", container.namespace, container.pod))
        .collect();
    names.extend(pods);
    names
}

fn process_names(gpu: &Gpu, partition: &Partition) -> Vec<String> {
    let mut names = Vec::new();
    for process in gpu
        .processes
        .iter()
        .filter(|process| process.uses(partition))
    {
        let name = process.usage.name.as_deref().unwrap_or_default();
        names.push(format!("{name}[{}]", process.usage.pid));
    }
    names
}
