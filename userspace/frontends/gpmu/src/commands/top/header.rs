//! The first lines of `top`: the GPU's name with its badges, and its sensors.

use gpmu_fleet::{Gpu, Partition};
use gpmu_telemetry::{Limit, Quantity, Sensors, State, Verdict};
use gpmu_text::escape_control;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::screen::Screen;
use crate::commands::summary;

const MIB: f64 = (1 << 20) as f64;
const GIB: f64 = (1 << 30) as f64;

/// Writes a size with three or four digits.
pub(super) fn format_bytes(bytes: f64) -> String {
    if bytes < 1e9 {
        format!("{:.0} MiB", bytes / MIB)
    } else {
        format!("{:.1} GiB", bytes / GIB)
    }
}

/// Returns a title, followed by the badges of the whole screen and then by `badges`.
pub(super) fn with_badges(
    title: String,
    screen: &Screen,
    badges: Vec<Span<'static>>,
) -> Line<'static> {
    let mut all_badges = Vec::new();
    if screen.is_simulated {
        all_badges.push(" simulated ".black().on_yellow());
    }
    if screen.is_paused {
        all_badges.push(" paused ".reversed());
    }
    all_badges.extend(badges);

    let mut line = Line::from(title.bold());
    for badge in all_badges {
        line.push_span(" ");
        line.push_span(badge);
    }
    line
}

/// Returns a badge with the verdict and its reason, if something is wrong with the GPU.
pub(super) fn health_badge(gpu: &Gpu) -> Option<Span<'static>> {
    let text = format!(" {} ", summary::health(gpu));
    (gpu.health.verdict >= Verdict::Degraded).then(|| text.white().on_red())
}

/// Returns the line that names the partition whose details are shown. It ends with the model,
/// if `width` has room for that.
pub(super) fn title(
    screen: &Screen,
    gpu: &Gpu,
    partition: &Partition,
    width: u16,
) -> Line<'static> {
    let mut badges = Vec::new();
    if let Some(throttle) = gpu.sensors().throttle {
        let limits: Vec<&str> = throttle.limits().map(Limit::name).collect();
        if !limits.is_empty() {
            let text = format!(" throttled: {} ", limits.join(", "));
            badges.push(text.white().on_red());
        }
    }
    badges.extend(health_badge(gpu));

    let position = screen.selected_position() + 1;
    let count = screen.partitions().count();
    let name = format!(
        " GPU {} ({position}/{count})  {} ",
        partition.index, partition.node
    );
    let mut line = with_badges(name, screen, badges);
    if let Some(model) = &gpu.identity.model {
        let model = format!("  {}", escape_control(model)).dim();
        if line.width() + model.width() <= width.into() {
            line.push_span(model);
        }
    }
    line
}

/// Returns the lines that show a device's sensors, or that say why it has none.
pub(super) fn sensor_lines(gpu: &Gpu) -> Vec<Line<'static>> {
    match &gpu.state {
        State::Awake => vec![
            power_and_clocks(gpu.sensors()),
            temperatures_and_health(gpu.sensors()),
        ],
        State::Late(file) => {
            let text = format!(" {} has not answered", escape_control(file));
            vec![text.yellow().into()]
        }
        state => vec![format!(" no sensors: the device is {}", state.name()).into()],
    }
}

fn power_and_clocks(sensors: &Sensors) -> Line<'static> {
    let power = with_limit(
        reading(sensors, Quantity::Power, ""),
        reading(sensors, Quantity::PowerCap, ""),
    );
    let vram = with_limit(
        sensors.get(Quantity::VramUsed).map(format_bytes),
        sensors.get(Quantity::VramTotal).map(format_bytes),
    );
    labelled_values([
        ("power", power.map(|watts| watts + " W")),
        ("gfx", reading(sensors, Quantity::Clock, " MHz")),
        ("memory", reading(sensors, Quantity::MemoryClock, " MHz")),
        ("VRAM", vram),
    ])
}

fn temperatures_and_health(sensors: &Sensors) -> Line<'static> {
    let ecc = sensors
        .get(Quantity::Uncorrectable)
        .filter(|&errors| errors > 0.0)
        .map(|errors| format!("{errors} uncorrectable"));
    labelled_values([
        ("edge", reading(sensors, Quantity::Edge, "°C")),
        ("junction", reading(sensors, Quantity::Junction, "°C")),
        ("memory", reading(sensors, Quantity::Memory, "°C")),
        ("fan", reading(sensors, Quantity::FanSpeed, " rpm")),
        ("core", reading(sensors, Quantity::Voltage, " mV")),
        ("ECC", ecc),
    ])
}

fn reading(sensors: &Sensors, quantity: Quantity, unit: &str) -> Option<String> {
    let value = sensors.get(quantity)?;
    Some(format!("{value:.0}{unit}"))
}

/// Returns `VALUE / LIMIT`, or the value alone if the limit is not known.
fn with_limit(value: Option<String>, limit: Option<String>) -> Option<String> {
    let value = value?;
    match limit {
        Some(limit) => Some(format!("{value} / {limit}")),
        None => Some(value),
    }
}

/// Puts values on one line, each after its dimmed label. Those that are missing are left out.
fn labelled_values<const N: usize>(items: [(&str, Option<String>); N]) -> Line<'static> {
    let mut line = Line::default();
    for (label, value) in items {
        if let Some(value) = value {
            line.push_span(format!(" {label} ").dim());
            line.push_span(format!("{value} "));
        }
    }
    line
}
