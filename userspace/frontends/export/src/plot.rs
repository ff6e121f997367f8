//! The pictures of the HTML report, as SVG. Their colours come from the page's style sheet.

use std::collections::BTreeMap;

use gpmu_analysis::report::{Engines, Report, Roofline};
use gpmu_code::name::short;
use gpmu_profile::{Kind, Profile, Series};
use gpmu_text::{decimal, duration, scaled};

use crate::escape;

const WIDTH: f64 = 1000.0;
/// The room for labels on the left.
const LEFT: f64 = 190.0;
const COLUMNS: usize = 800;
/// The kernels after so many share the last colour.
const COLOURS: usize = 7;
const MAX_GPUS: usize = 8;
const PLOTTED: [&str; 6] = [
    "gpu_busy_percent",
    "power_w",
    "clock_gfx_mhz",
    "temperature_junction_c",
    "vram_used_bytes",
    "cpu_busy_percent",
];

fn svg(height: f64, label: &str, body: &str) -> String {
    format!(
        "<svg viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" aria-label=\"{label}\">{body}</svg>\n"
    )
}

fn text(x: f64, y: f64, anchor: &str, content: &str) -> String {
    format!(
        "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>",
        escape(content)
    )
}

fn label(y: f64, name: &str) -> String {
    text(
        LEFT - 8.0,
        y,
        "end",
        &name.chars().take(28).collect::<String>(),
    )
}

fn bar([x, y, width, height]: [f64; 4], colour: usize, tip: &str) -> String {
    let colour = colour.min(COLOURS);
    format!(
        "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" class=\"c{colour}\"><title>{}</title></rect>",
        escape(tip)
    )
}

/// A bar for each kernel's total time. It is the legend of the other pictures too.
pub(crate) fn kernels(report: &Report) -> String {
    let times: Vec<_> = report
        .kernels
        .iter()
        .filter_map(|kernel| Some((&kernel.times.name, kernel.times.total_ns?)))
        .collect();
    let most = times.first().map_or(1, |(_, ns)| (*ns).max(1)) as f64;
    let row = |(rank, (name, ns)): (usize, &(&String, u64))| {
        let (y, width) = (
            22.0 * rank as f64,
            (*ns as f64 / most * (WIDTH - LEFT - 80.0)).max(1.0),
        );
        [
            label(y + 14.0, &short(name)),
            bar([LEFT, y + 2.0, width, 16.0], rank, name),
            text(LEFT + width + 6.0, y + 14.0, "start", &duration(*ns)),
        ]
        .concat()
    };
    if times.is_empty() {
        String::new()
    } else {
        svg(
            22.0 * times.len() as f64,
            "Time of each kernel",
            &times.iter().enumerate().map(row).collect::<String>(),
        )
    }
}

fn line(series: &Series, top: f64, column: impl Fn(u64) -> usize) -> String {
    let mut peaks: BTreeMap<usize, f64> = BTreeMap::new();
    for (at, value) in series
        .samples
        .iter()
        .filter_map(|sample| Some((column(sample.end_ns), sample.level(series.key.kind)?)))
    {
        peaks
            .entry(at)
            .and_modify(|peak| *peak = peak.max(value))
            .or_insert(value);
    }
    let most = peaks.values().copied().fold(0.0, f64::max);
    let points: Vec<String> = peaks
        .iter()
        .map(|(at, value)| {
            format!(
                "{:.0},{:.1}",
                LEFT + *at as f64,
                top + 44.0 - 38.0 * value / most.max(1e-9)
            )
        })
        .collect();
    let axis = format!(
        "<path class=\"axis\" d=\"M{LEFT} {}h{COLUMNS}\"/>",
        top + 44.0
    );
    format!(
        "{}{}{axis}<polyline points=\"{}\"/>",
        label(top + 22.0, &series.key.name),
        label(top + 38.0, &format!("0 to {}", scaled(most))),
        points.join(" ")
    )
}

/// Kernels and sensors over time.
pub(crate) fn timeline(profile: &Profile, report: &Report) -> String {
    let Some((start, end)) = profile
        .span_ns()
        .filter(|(start, end)| start < end && profile.counts.is_empty())
    else {
        return String::new();
    };
    let step = (end - start) as f64 / COLUMNS as f64;
    let column = |ns: u64| ((ns.saturating_sub(start) as f64 / step) as usize).min(COLUMNS - 1);
    let rank = |launch: &gpmu_profile::Launch| {
        report
            .kernels
            .iter()
            .take(COLOURS)
            .position(|kernel| kernel.times.name == profile.names.get(launch.name))
            .unwrap_or(COLOURS)
    };
    let (ranks, mut strips): (Vec<usize>, BTreeMap<u16, Vec<[f64; COLOURS + 1]>>) =
        (profile.launches.iter().map(rank).collect(), BTreeMap::new());
    for dispatch in profile
        .dispatches
        .iter()
        .filter(|dispatch| dispatch.duration_ns().is_some())
    {
        let strip = strips
            .entry(profile.launch(dispatch).gpu)
            .or_insert_with(|| vec![Default::default(); COLUMNS]);
        let (from, to) = (
            (dispatch.start_ns - start) as f64 / step,
            (dispatch.end_ns - start) as f64 / step,
        );
        for (at, shares) in strip
            .iter_mut()
            .enumerate()
            .take(column(dispatch.end_ns) + 1)
            .skip(column(dispatch.start_ns))
        {
            shares[ranks[dispatch.launch as usize]] +=
                to.min(at as f64 + 1.0) - from.max(at as f64);
        }
    }
    let (mut body, mut top) = (String::new(), 0.0);
    for (gpu, strip) in strips.into_iter().take(MAX_GPUS) {
        body += &label(
            top + 24.0,
            &format!("kernels of {}", profile.gpus[usize::from(gpu)].name),
        );
        // Each column has the colour of its main kernel, and a height for how busy it is.
        let look = |shares: &[f64; COLOURS + 1]| {
            (
                (0..=COLOURS).max_by(|&a, &b| shares[a].total_cmp(&shares[b])),
                (shares.iter().sum::<f64>().min(1.0) * 32.0).ceil(),
            )
        };
        let mut x = LEFT;
        for run in strip.chunk_by(|a, b| look(a) == look(b)) {
            if let (Some(rank), height @ 1.0..) = look(&run[0]) {
                let name = report
                    .kernels
                    .get(rank)
                    .filter(|_| rank < COLOURS)
                    .map_or("other kernels".into(), |kernel| short(&kernel.times.name));
                body += &bar(
                    [x, top + 36.0 - height, run.len() as f64, height],
                    rank,
                    &name,
                );
            }
            x += run.len() as f64;
        }
        top += 42.0;
    }
    let is_plotted =
        |series: &&Series| PLOTTED.contains(&&*series.key.name) || series.key.kind == Kind::Derived;
    for series in profile.series.iter().filter(is_plotted).take(3 * MAX_GPUS) {
        body += &line(series, top, column);
        top += 50.0;
    }
    if body.is_empty() {
        return body;
    }
    let tick = |step: u64| {
        text(
            LEFT + (COLUMNS as u64 * step / 4) as f64,
            top + 14.0,
            ["start", "middle", "middle", "middle", "end"][step as usize],
            &duration((end - start) / 4 * step),
        )
    };
    svg(
        top + 20.0,
        "Kernels and sensors over time",
        &(body + &(0..5).map(tick).collect::<String>()),
    )
}

/// For each kernel, a bar for each engine.
pub(crate) fn balance(kernels: &[Engines], report: &Report) -> String {
    let row = |(index, kernel): (usize, &Engines)| {
        let (top, most) = (
            44.0 * index as f64,
            kernel.percent.iter().copied().fold(1e-9, f64::max),
        );
        let (width, rank) = (
            ((WIDTH - LEFT) / kernel.percent.len() as f64).min(90.0),
            report
                .kernels
                .iter()
                .position(|known| known.times.name == kernel.name),
        );
        let engine = |(at, percent): (usize, &f64)| {
            let height = 34.0 * percent / most;
            bar(
                [
                    LEFT + width * at as f64,
                    top + 38.0 - height,
                    0.9 * width,
                    height,
                ],
                rank.unwrap_or(0),
                &format!("engine {at}: {percent}%"),
            )
        };
        label(top + 26.0, &short(&kernel.name))
            + &kernel
                .percent
                .iter()
                .enumerate()
                .map(engine)
                .collect::<String>()
    };
    svg(
        44.0 * kernels.len() as f64,
        "Share of each engine",
        &kernels.iter().enumerate().map(row).collect::<String>(),
    )
}

/// Kernels under their roofs, on logarithmic axes.
pub(crate) fn roofline(kernels: &[Roofline], report: &Report) -> String {
    let ridge = |kernel: &Roofline| {
        kernel
            .peak_tflop_per_s
            .zip(kernel.peak_gb_per_s)
            .map(|(compute, memory)| (1e3 * compute / memory, compute))
    };
    let points = kernels.iter().flat_map(|kernel| {
        ridge(kernel)
            .into_iter()
            .chain([(kernel.flop_per_byte, kernel.tflop_per_s)])
    });
    let decades = |values: Vec<f64>| {
        let logs = values
            .into_iter()
            .map(|value| value.log10().clamp(-9.0, 9.0));
        (
            (logs.clone().fold(9.0, f64::min) - 0.3).floor(),
            (logs.fold(-9.0, f64::max) + 0.3).ceil(),
        )
    };
    let (across, up): (Vec<f64>, Vec<f64>) = points.unzip();
    let ((left, right), (low, high)) = (decades(across), decades(up));
    let x = |value: f64| LEFT + (value.log10() - left) / (right - left) * (WIDTH - LEFT - 40.0);
    let y = |value: f64| 310.0 - (value.log10() - low) / (high - low) * 300.0;
    let tick = |power: i32| {
        (
            10f64.powi(power),
            if power < 0 {
                decimal(10f64.powi(power))
            } else {
                scaled(10f64.powi(power))
            },
        )
    };
    let mut parts = vec![
        text(WIDTH - 40.0, 346.0, "end", "FLOP per byte"),
        text(LEFT - 60.0, 20.0, "end", "TFLOP/s"),
    ];
    parts.extend((left as i32..=right as i32).map(tick).map(|(at, name)| {
        format!(
            "<path class=\"axis\" d=\"M{:.1} 10V310\"/>{}",
            x(at),
            text(x(at), 328.0, "middle", &name)
        )
    }));
    parts.extend((low as i32..=high as i32).map(tick).map(|(at, name)| {
        format!(
            "<path class=\"axis\" d=\"M{LEFT} {:.1}H960\"/>{}",
            y(at),
            label(y(at) + 4.0, &name)
        )
    }));
    for kernel in kernels {
        if let Some((knee, peak)) = ridge(kernel) {
            let foot = 10f64.powf(left).max(10f64.powf(low) * knee / peak);
            parts.push(format!(
                "<polyline points=\"{:.1},{:.1} {:.1},{3:.1} 960,{3:.1}\"/>",
                x(foot),
                y(peak * foot / knee),
                x(knee),
                y(peak)
            ));
            parts.push(text(956.0, y(peak) - 6.0, "end", kernel.precision));
        }
        let (rank, [x, y]) = (
            report
                .kernels
                .iter()
                .position(|known| known.times.name == kernel.name),
            [x(kernel.flop_per_byte), y(kernel.tflop_per_s)],
        );
        parts.extend([
            bar(
                [x - 5.0, y - 5.0, 10.0, 10.0],
                rank.unwrap_or(0),
                &kernel.name,
            ),
            text(x + 9.0, y + 4.0, "start", &short(&kernel.name)),
        ]);
    }
    svg(352.0, "Roofline", &parts.concat())
}
