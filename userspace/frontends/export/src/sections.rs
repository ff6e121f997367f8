//! A report's tables, as the terminal and the HTML page both lay them out.

use std::collections::BTreeSet;

use gpmu_analysis::report::Report;
use gpmu_analysis::values::Value;

use crate::table::{self, Cell, rows, show};

/// One table of a report.
pub struct Section {
    /// Its heading.
    pub title: String,
    /// Its rows.
    pub rows: Vec<Vec<Cell>>,
    /// The columns that are left out.
    pub hidden: &'static [&'static str],
    /// What to say below it.
    pub notes: Vec<String>,
    /// Whether its rows are better shown as columns.
    pub sideways: bool,
}

const MARKS: [(&str, &str); 3] = [("scaled", "~"), ("estimated", "≈"), ("suspect", "?")];

/// A row for each owner, with a column for each metric. Values that are not simply measured have a mark.
fn pivot(title: &'static str, values: &[Value]) -> Section {
    let mut metrics: Vec<&str> = Vec::new();
    values
        .iter()
        .for_each(|one| metrics.extend((!metrics.contains(&&*one.metric)).then_some(&*one.metric)));
    let mark = |one: &Value| {
        MARKS
            .iter()
            .find(|(status, _)| *status == one.status)
            .map_or("", |(_, mark)| mark)
    };
    let several_gpus = values.iter().any(|one| one.gpu != values[0].gpu);
    let row = |own: &[Value]| {
        let cell = |&metric: &&str| {
            let one = own
                .iter()
                .find(|one| one.metric == metric && one.value.is_some());
            (
                metric.to_owned().into(),
                one.map(|one| format!("{}{}", mark(one), show(metric, &table::number(one.value))))
                    .into(),
            )
        };
        let name: String = gpmu_code::name::short(&own[0].name)
            .chars()
            .take(24)
            .collect();
        let head = [
            ("name".into(), name.into()),
            (
                "gpu".into(),
                several_gpus.then(|| own[0].gpu.clone()).into(),
            ),
        ];
        head.into_iter().chain(metrics.iter().map(cell)).collect()
    };
    let notes: BTreeSet<String> = values
        .iter()
        .filter_map(|one| {
            Some(
                format!("{} {}: {}", mark(one), one.status, one.reason.as_ref()?)
                    .trim()
                    .into(),
            )
        })
        .collect();
    let rows = values
        .chunk_by(|a, b| (&a.name, &a.gpu) == (&b.name, &b.gpu))
        .map(row)
        .collect();
    Section {
        title: title.into(),
        rows,
        hidden: &[],
        notes: notes.into_iter().collect(),
        sideways: true,
    }
}

fn label(column: &str) -> String {
    match column {
        "kernel_ns" | "busy_ns" => table::heading(column).to_owned() + " time",
        "mean_ns" | "min_ns" | "p50_ns" | "p90_ns" | "p99_ns" | "max_ns" => {
            table::heading(column).to_owned() + " dispatch"
        }
        "energy_j" => "energy (J)".into(),
        _ => table::heading(column).replace('_', " "),
    }
}

/// The summary's facts, as names and texts.
pub fn summary(report: &Report) -> Vec<(String, String)> {
    let is_told = |(name, value): &Cell| {
        !value.is_null()
            && *value != false
            && *value != 0
            && !(report.summary.dispatches == 1 && name.ends_with("_ns") && name != "duration_ns")
            && !["stddev_ns", "simulated", "unix_time", "gpmu_version"].contains(&&**name)
    };
    let facts = table::row(&report.summary).into_iter().filter(is_told);
    facts
        .map(|(name, value)| (label(&name), show(&name, &value)))
        .collect()
}

/// The tables that have rows, in order.
pub fn sections(report: &Report) -> Vec<Section> {
    let plain = |title: &str, rows, hidden| Section {
        title: title.into(),
        rows,
        hidden,
        notes: Vec::new(),
        sideways: false,
    };
    let reasons: BTreeSet<String> = report
        .details
        .iter()
        .filter_map(|demand| demand.reason.clone())
        .collect();
    let details = plain(
        "Kernel details",
        rows(&report.details),
        &[
            "save_vgprs",
            "save_sgprs",
            "save_lds_bytes",
            "reason",
            "max_waves_per_simd",
        ][..],
    );
    let all = [
        plain("Top kernels", rows(&report.kernels), &["stddev_ns"][..]),
        Section {
            notes: reasons.into_iter().collect(),
            ..details
        },
        pivot("Metrics of the mean call", &report.metrics),
        plain(
            "Balance across engines",
            rows(&report.balance),
            &["percent", "counter"],
        ),
        plain("Roofline", rows(&report.roofline), &[]),
        plain("Copies", rows(&report.copies), &[]),
        plain("Scopes", rows(&report.scopes), &[]),
        pivot("Metrics of each scope's mean call", &report.scope_metrics),
        plain("System", rows(&report.system), &[]),
    ];
    let runs = plain(
        "Thread traces",
        rows(report.traces.iter().map(|trace| &trace.summary)),
        &["kernels"],
    );
    let of_traces = report.traces.iter().flat_map(|trace| {
        let titled = |what: &str, rows, hidden| {
            plain(&format!("Run {}: {what}", trace.summary.run), rows, hidden)
        };
        let is_sampled = trace.hotspots.iter().any(|stat| stat.samples.is_some());
        let has_addresses = trace.hotspots.iter().any(|stat| stat.named.vaddr != 0);
        let hidden: &[&str] = &["vaddr", "codeobj", "class", "function", "source"];
        [
            titled(
                if is_sampled {
                    "instructions, by samples"
                } else {
                    "instructions, by cycles that nothing hid"
                },
                rows(&trace.hotspots),
                &hidden[usize::from(has_addresses)..],
            ),
            titled(
                "waits, and what they waited for",
                rows(&trace.deps),
                &["codeobj", "counter"],
            ),
            titled("loops", rows(&trace.loops), &["codeobj", "source"]),
            titled("wave states", rows(&trace.states), &[]),
            titled("pipes of one SIMD", rows(&trace.pipes), &["bubble_cycles"]),
        ]
    });
    all.into_iter()
        .chain([runs])
        .chain(of_traces)
        .filter(|section| !section.rows.is_empty())
        .collect()
}
