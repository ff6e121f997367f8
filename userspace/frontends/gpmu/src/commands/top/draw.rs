//! The screen of `top`. It fits 80×24, and gives more room to history and processes.

use gpmu_collect::{Measurement, Quality};
use gpmu_telemetry::Quantity::{self, *};
use gpmu_telemetry::{Limit, Report, State};
use gpmu_text::{harmless, scaled};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph, Row, Sparkline, Table, Wrap};

use super::{HISTORIES, Screen, heat};

const METRICS_WIDTH: u16 = 32;

fn pane(title: impl Into<String>) -> Block<'static> {
    let title = Span::styled(format!(" {} ", title.into()), Style::reset().bold());
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Style::new().dark_gray())
        .title(title)
}

fn bytes(value: f64) -> String {
    if value < 1e9 {
        format!("{:.0} MiB", value / 1048576.0)
    } else {
        format!("{:.1} GiB", value / 1073741824.0)
    }
}

fn title(screen: &Screen<'_>, report: &Report<'_>) -> Line<'static> {
    let limits: Vec<_> = report
        .sensors
        .throttle
        .iter()
        .flat_map(|throttle| throttle.limits())
        .map(Limit::name)
        .collect();
    let badges = [
        screen
            .simulated
            .then(|| " simulated ".to_string().black().on_yellow()),
        screen.paused.then(|| " paused ".to_string().reversed()),
        (!limits.is_empty()).then(|| {
            format!(" throttled: {} ", limits.join(", "))
                .white()
                .on_red()
        }),
    ];
    let name = format!(
        " GPU {} ({}/{})  {} ",
        report.index,
        screen.shown + 1,
        screen.reports.len(),
        report.node
    );
    [name.bold()]
        .into_iter()
        .chain(
            badges
                .into_iter()
                .flatten()
                .flat_map(|badge| [" ".into(), badge]),
        )
        .collect()
}

fn sensors(report: &Report<'_>) -> Vec<Line<'static>> {
    let get = |quantity: Quantity| report.sensors.get(quantity);
    let plain = |quantity, unit| get(quantity).map(|value| format!("{value:.0}{unit}"));
    let of = |value: Option<String>, whole: Option<String>| {
        Some(value? + &whole.map_or(String::new(), |whole| format!(" / {whole}")))
    };
    let line = |items: &[(&'static str, Option<String>)]| {
        let known = items.iter().filter_map(|(name, value)| {
            Some([
                format!(" {name} ").dim(),
                format!("{} ", value.as_ref()?).into(),
            ])
        });
        known.flatten().collect::<Line<'_>>()
    };
    match &report.state {
        State::Awake => vec![
            line(&[
                (
                    "power",
                    of(plain(Power, ""), plain(PowerCap, "")).map(|watts| watts + " W"),
                ),
                ("gfx", plain(Clock, " MHz")),
                ("memory", plain(MemoryClock, " MHz")),
                (
                    "VRAM",
                    of(get(VramUsed).map(bytes), get(VramTotal).map(bytes)),
                ),
            ]),
            line(&[
                ("edge", plain(Edge, "°C")),
                ("junction", plain(Junction, "°C")),
                ("memory", plain(Memory, "°C")),
                ("fan", plain(FanSpeed, " rpm")),
                ("core", plain(Voltage, " mV")),
                (
                    "ECC",
                    get(Uncorrectable)
                        .filter(|&errors| errors > 0.0)
                        .map(|errors| format!("{errors} uncorrectable")),
                ),
            ]),
        ],
        State::Late(file) => vec![
            format!(" {} has not answered", harmless(file))
                .yellow()
                .into(),
        ],
        state => vec![format!(" no sensors: the device is {}", state.name()).into()],
    }
}

fn metric(one: &Measurement) -> Row<'static> {
    let name = one
        .about
        .name
        .trim_end_matches("_percent")
        .trim_end_matches("_mhz")
        .replace('_', " ");
    let value = match (one.value, one.about.unit.as_str()) {
        (None, _) => "-".into(),
        (Some(value), "%") => format!("{value:.1}%"),
        (Some(value), "") => format!(
            "{}/s",
            scaled(value * 1e9 / one.times.enabled_ns.max(1) as f64)
        ),
        (Some(value), unit) => format!("{value:.0} {unit}"),
    };
    let mark = match one.quality {
        Quality::Scaled => "~",
        Quality::Suspect => "?",
        _ => "",
    };
    Row::new([
        Line::from(name),
        Line::from(format!("{mark}{value}")).right_aligned(),
    ])
}

fn counters(frame: &mut Frame<'_>, area: Rect, screen: &Screen<'_>) {
    let (metrics, cells) = match &screen.counts {
        Ok(counts) => counts,
        Err(why) => {
            return frame.render_widget(
                Paragraph::new(harmless(why))
                    .wrap(Wrap { trim: true })
                    .block(pane("Counters")),
                area,
            );
        }
    };
    let [left, right] = Layout::horizontal([Fill(1), Length(METRICS_WIDTH)]).areas(area);
    let unit = cells
        .first()
        .and_then(|one| one.coordinates.last())
        .map_or(String::new(), |(level, _)| format!(", by {}", level.name()));
    let lines = heat::lines(cells, usize::from(left.width).saturating_sub(2));
    frame.render_widget(
        Paragraph::new(lines).block(pane(format!("{}{unit}", heat::METRICS[screen.heat]))),
        left,
    );
    frame.render_widget(
        Table::new(metrics.iter().map(metric), [Fill(1), Length(11)]).block(pane("Metrics")),
        right,
    );
}

fn history(frame: &mut Frame<'_>, area: Rect, screen: &Screen<'_>, device: usize) {
    let sensors = &screen.reports[device].sensors;
    let styles = [
        ("Busy", "%", Some(100.0), Color::Cyan),
        ("Power", " W", sensors.get(PowerCap), Color::Yellow),
        ("Junction", "°C", sensors.get(JunctionLimit), Color::Magenta),
    ];
    let areas: [Rect; 3] = Layout::horizontal([Fill(1); 3]).areas(area);
    for (index, (name, unit, most, colour)) in styles.into_iter().enumerate() {
        let own =
            HISTORIES[index] == Busy && screen.reports[screen.shown].sensors.get(Busy).is_some();
        let Some(history) = screen
            .histories
            .get(if own { screen.shown } else { device })
            .map(|histories| &histories[index])
        else {
            continue;
        };
        let now = history
            .back()
            .copied()
            .flatten()
            .map_or("-".into(), |value| format!("{value:.0}{unit}"));
        let width = usize::from(areas[index].width).saturating_sub(2);
        let shown = history
            .iter()
            .skip(history.len().saturating_sub(width))
            .map(|value| value.map(|value| value as u64));
        let bars: Vec<Option<u64>> = std::iter::repeat_n(None, width.saturating_sub(history.len()))
            .chain(shown)
            .collect();
        let most = bars
            .iter()
            .flatten()
            .copied()
            .fold(most.unwrap_or(1.0) as u64, u64::max);
        frame.render_widget(
            Sparkline::default()
                .data(bars)
                .max(most)
                .fg(colour)
                .block(pane(format!("{name} {now}"))),
            areas[index],
        );
    }
}

fn processes(frame: &mut Frame<'_>, area: Rect, screen: &Screen<'_>, report: &Report<'_>) {
    let mut users: Vec<_> = screen
        .processes
        .iter()
        .filter(|usage| usage.address == report.node.address)
        .collect();
    users.sort_by_key(|usage| {
        std::cmp::Reverse((usage.busy_percent.map(|busy| busy as u8), usage.vram_bytes))
    });
    let size = |value: Option<u64>| value.map_or("-".into(), |value| bytes(value as f64));
    let text = |text: &Option<String>| harmless(text.as_deref().unwrap_or("-"));
    let rows = users.into_iter().map(|usage| {
        let busy = usage
            .busy_percent
            .map_or("-".into(), |busy| format!("{busy:.0}%"));
        Row::new([
            usage.pid.to_string(),
            text(&usage.name),
            busy,
            size(usage.vram_bytes),
            size(usage.gtt_bytes),
            text(&usage.cgroup),
        ])
    });
    let table = Table::new(
        rows,
        [
            Length(8),
            Length(16),
            Length(5),
            Length(10),
            Length(10),
            Fill(1),
        ],
    );
    frame.render_widget(
        table
            .header(Row::new(["pid", "name", "busy", "VRAM", "GTT", "cgroup"]).dim())
            .block(pane("Processes")),
        area,
    );
}

pub(super) fn draw(frame: &mut Frame<'_>, screen: &Screen<'_>) {
    let Some(report) = screen.reports.get(screen.shown) else {
        return;
    };
    let device = screen
        .reports
        .iter()
        .position(|first| first.node.address == report.node.address)
        .unwrap_or(screen.shown);
    let needed = screen.counts.as_ref().map_or(2, |(metrics, cells)| {
        metrics.len().max(heat::rows(cells).count() + 1)
    });
    let rows = [
        Length(3),
        Length(needed as u16 + 2),
        Fill(1),
        Fill(1),
        Length(1),
    ];
    let [head, middle, past, users, foot] = Layout::vertical(rows).areas(frame.area());
    frame.render_widget(
        Paragraph::new(
            [
                vec![title(screen, report)],
                sensors(&screen.reports[device]),
            ]
            .concat(),
        ),
        head,
    );
    counters(frame, middle, screen);
    history(frame, past, screen, device);
    processes(frame, users, screen, report);
    let keys = [
        ("q", "quit"),
        ("←→", "GPU"),
        ("m", "heat metric"),
        ("c", "counters"),
        ("space", "pause"),
        ("~", "scaled"),
        ("?", "suspect"),
    ];
    frame.render_widget(
        keys.into_iter()
            .flat_map(|(key, does)| [format!(" {key} ").bold(), format!("{does} ").dim()])
            .collect::<Line<'_>>(),
        foot,
    );
}
