//! Draws the details of one GPU or partition. They fit 80×24, and any further room goes to the
//! histories and the processes.

use std::cmp::Reverse;

use gpmu_collect::{Observation, Quality};
use gpmu_fleet::{Gpu, Partition, Process};
use gpmu_telemetry::Quantity;
use gpmu_text::{escape_control, scaled};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Row, Sparkline, Table, Wrap};

use super::counters::Counts;
use super::header::{self, format_bytes};
use super::heat;
use super::overview::holder_names;
use super::pane::{BORDERS, legend, pane};
use super::screen::{History, Screen};

/// The title, and two lines of sensors.
const HEADER_HEIGHT: u16 = 3;
/// The lines that a message gets in place of the counters.
const MESSAGE_HEIGHT: usize = 2;
const METRICS_WIDTH: u16 = 32;
const METRIC_VALUE_WIDTH: u16 = 11;

/// The keys and marks that the last line explains.
const LEGEND: [(&str, &str); 8] = [
    ("q", "quit"),
    ("o", "all"),
    ("←→", "GPU"),
    ("m", "metric"),
    ("c", "counters"),
    ("space", "pause"),
    ("~", "scaled"),
    ("?", "suspect"),
];

pub(super) fn draw(frame: &mut Frame<'_>, screen: &Screen) {
    let Some((gpu, partition)) = screen.partitions().nth(screen.selected_position()) else {
        return;
    };
    let counters_height = match &screen.counts {
        Counts::Values { metrics, cells } => metrics.len().max(heat::height(cells)),
        Counts::Message(_) => MESSAGE_HEIGHT,
    };
    let layout = Layout::vertical([
        Length(HEADER_HEIGHT),
        Length(counters_height as u16 + BORDERS),
        Fill(1),
        Fill(1),
        Length(1),
    ]);
    let [header, counters, histories, processes, footer] = layout.areas(frame.area());

    let mut header_lines = vec![header::title(screen, gpu, partition, header.width)];
    header_lines.extend(header::sensor_lines(gpu));
    frame.render_widget(Paragraph::new(header_lines), header);
    draw_counters(frame, counters, screen);
    draw_histories(frame, histories, screen, gpu);
    frame.render_widget(process_table(gpu, partition), processes);
    frame.render_widget(legend(&LEGEND), footer);
}

fn inner_width(pane_area: Rect) -> usize {
    pane_area.width.saturating_sub(BORDERS).into()
}

fn draw_counters(frame: &mut Frame<'_>, area: Rect, screen: &Screen) {
    match &screen.counts {
        Counts::Message(message) => {
            let text = Paragraph::new(escape_control(message)).wrap(Wrap { trim: true });
            frame.render_widget(text.block(pane("Counters")), area);
        }
        Counts::Values { metrics, cells } => {
            let [left, right] = Layout::horizontal([Fill(1), Length(METRICS_WIDTH)]).areas(area);
            let title = heat::title(screen.heat_metric(), cells);
            let map = Paragraph::new(heat::lines(cells, inner_width(left)));
            frame.render_widget(map.block(pane(&title)), left);

            let rows = metrics.iter().map(metric_row);
            let table = Table::new(rows, [Fill(1), Length(METRIC_VALUE_WIDTH)]);
            frame.render_widget(table.block(pane("Metrics")), right);
        }
    }
}

fn metric_row(metric: &Observation) -> Row<'static> {
    // The value shows the unit, so the name does without it.
    let name = metric.about.name.trim_end_matches("_percent");
    let name = name.trim_end_matches("_mhz").replace('_', " ");
    let value = match (metric.value.get(), metric.about.unit.as_str()) {
        (None, _) => "-".into(),
        (Some(percent), "%") => format!("{percent:.1}%"),
        (Some(count), "") => {
            let per_second = count * 1e9 / metric.times.enabled_ns.max(1) as f64;
            format!("{}/s", scaled(per_second))
        }
        (Some(value), unit) => format!("{value:.0} {unit}"),
    };
    let mark = match metric.value.quality() {
        Quality::Scaled => "~",
        Quality::Suspect => "?",
        _ => "",
    };
    Row::new([
        Line::from(name),
        Line::from(format!("{mark}{value}")).right_aligned(),
    ])
}

/// The chart of one sensor's history.
struct Chart<'a> {
    name: &'static str,
    unit: &'static str,
    history: &'a History,
    /// The value at the top of the chart, unless a reading is higher.
    full_scale: Option<f64>,
    colour: Color,
}

fn draw_histories(frame: &mut Frame<'_>, area: Rect, screen: &Screen, gpu: &Gpu) {
    let Some(histories) = screen.histories.get(&screen.selected) else {
        return;
    };
    let charts = [
        Chart {
            name: "Busy",
            unit: "%",
            history: &histories.busy,
            full_scale: Some(100.0),
            colour: Color::Cyan,
        },
        Chart {
            name: "Power",
            unit: " W",
            history: &histories.power,
            full_scale: gpu.sensors().get(Quantity::PowerCap),
            colour: Color::Yellow,
        },
        Chart {
            name: "Junction",
            unit: "°C",
            history: &histories.junction,
            full_scale: gpu.sensors().get(Quantity::JunctionLimit),
            colour: Color::Magenta,
        },
    ];
    let areas: [Rect; 3] = Layout::horizontal([Fill(1); 3]).areas(area);
    for (chart, area) in charts.iter().zip(areas) {
        frame.render_widget(sparkline(chart, inner_width(area)), area);
    }
}

/// Draws the last `width` readings of a history, with the newest at the right edge.
fn sparkline(chart: &Chart<'_>, width: usize) -> Sparkline<'static> {
    let history = chart.history;
    let mut bars: Vec<Option<u64>> = vec![None; width.saturating_sub(history.len())];
    for reading in history.iter().skip(history.len().saturating_sub(width)) {
        bars.push(reading.map(|value| value as u64));
    }
    let full_scale = chart.full_scale.unwrap_or(1.0) as u64;
    let top = bars.iter().flatten().copied().fold(full_scale, u64::max);

    let title = match history.back() {
        Some(Some(latest)) => format!("{} {latest:.0}{}", chart.name, chart.unit),
        _ => format!("{} -", chart.name),
    };
    Sparkline::default()
        .data(bars)
        .max(top)
        .fg(chart.colour)
        .block(pane(&title))
}

/// Lists the processes on a partition, the busiest first.
fn process_table(gpu: &Gpu, partition: &Partition) -> Table<'static> {
    let processes = gpu.processes.iter();
    let mut processes: Vec<&Process> = processes
        .filter(|process| process.uses(partition))
        .collect();
    processes.sort_by_key(|Process { usage, .. }| {
        let whole_percent = usage.busy_percent.map(|percent| percent as u8);
        Reverse((whole_percent, usage.vram_bytes))
    });
    let holders = holder_names(&partition.holders);
    let mut title = "Processes".to_owned();
    if !holders.is_empty() {
        title += &format!("; held by {}", escape_control(&holders.join(", ")));
    }

    let columns = [
        ("pid", Length(8)),
        ("name", Length(16)),
        ("busy", Length(5)),
        ("VRAM", Length(10)),
        ("GTT", Length(10)),
        ("cgroup", Fill(1)),
    ];
    let headings = columns.map(|(heading, _)| heading);
    let widths = columns.map(|(_, width)| width);
    let rows = processes
        .into_iter()
        .map(|process| process_row(process, partition));
    Table::new(rows, widths)
        .header(Row::new(headings).dim())
        .block(pane(&title))
}

fn process_row(process: &Process, partition: &Partition) -> Row<'static> {
    let usage = &process.usage;
    let vram_bytes = process.use_of(partition).and_then(|used| used.vram_bytes);
    let cells = [
        Some(usage.pid.to_string()),
        usage.name.as_deref().map(escape_control),
        usage.busy_percent.map(|percent| format!("{percent:.0}%")),
        vram_bytes.map(|bytes| format_bytes(bytes as f64)),
        usage.gtt_bytes.map(|bytes| format_bytes(bytes as f64)),
        usage.cgroup.as_deref().map(escape_control),
    ];
    Row::new(cells.map(|cell| cell.unwrap_or("-".into())))
}
