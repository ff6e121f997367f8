//! The route `breakdown`: where the time went, as bars that are each divided into parts.

use gpmu_analysis::breakdown::GpuBreakdown;
use gpmu_analysis::kernels;
use gpmu_analysis::trace::Selection;
use gpmu_analysis::trace::classes::{self, ClassRow};
use gpmu_analysis::trace::costs::{self, StatsOptions};
use gpmu_profile::Profile;
use gpmu_session::table::{Cell, NAME_WIDTH, Unit, kernel_labels, show};
use gpmu_session::word;
use gpmu_text::duration;
use serde::Serialize;
use ts_rs::TS;

use super::context::Context;
use super::request::EmptyRequest;
use crate::destination::{Destination, LinkedText};
use crate::draw::colour::{Colour, RANKED_COLOURS};
use crate::error::Result;

/// Some bars that share a heading and a legend.
#[derive(Serialize, TS)]
pub(super) struct BarChart {
    title: String,
    bars: Vec<StackedBar>,
}

/// A whole, and the parts that add up to it.
#[derive(Serialize, TS)]
pub(super) struct StackedBar {
    label: Option<LinkedText>,
    parts: Vec<BarPart>,
}

#[derive(Serialize, TS)]
struct BarPart {
    /// What the part is, as a link to more of that.
    label: LinkedText,
    /// What chooses the part's colour: the letter of a kernel's, or the name of a class or a part.
    colour: String,
    /// The part as a percentage of its bar.
    percent: f64,
    /// The part's size, with its unit.
    size: String,
}

pub(super) fn breakdown(context: &Context<'_>, _: EmptyRequest) -> Result<Vec<BarChart>> {
    let session = &context.capture.session;
    let run = context.run().ok();
    let mut charts = Vec::new();
    if session.profile().dispatches.len() > 1 {
        let breakdown = session.breakdown(0);
        if breakdown.has_true_gaps() {
            charts.push(BarChart {
                title: "Where the time of each GPU went".into(),
                bars: breakdown.gpus.iter().map(gpu_bar).collect(),
            });
        }
    }
    charts.extend(kernels_chart(session.kernel_profile()));
    if let Some(run) = run {
        let all = Selection::default();
        let stats = costs::instruction_stats(&run.trace, &all, StatsOptions::default());
        let classes = classes::by_class(&run.trace, &stats);
        if !classes.is_empty() {
            charts.push(BarChart {
                title: format!("Where the waves' time went, in run {}", run.summary.run),
                bars: vec![classes_bar(&classes)],
            });
        }
    }
    Ok(charts)
}

fn time_part(label: LinkedText, colour: &str, ns: u64, whole_ns: u64) -> BarPart {
    BarPart {
        label,
        colour: colour.into(),
        percent: 100.0 * ns as f64 / whole_ns.max(1) as f64,
        size: duration(ns),
    }
}

fn gpu_bar(gpu: &GpuBreakdown) -> StackedBar {
    let times = gpu.parts;
    let mut parts = Vec::new();
    for (label, colour, ns) in [
        ("compute", "compute", times.compute_ns),
        (
            "exposed communication",
            "communication",
            times.exposed_communication_ns,
        ),
        ("exposed copies", "copy", times.exposed_copy_ns),
        ("idle", "idle", times.idle_ns),
    ] {
        if ns > 0 {
            let label = LinkedText::plain(label);
            parts.push(time_part(label, colour, ns, times.span_ns));
        }
    }
    let name = gpu.gpu.clone();
    StackedBar {
        label: Some(LinkedText::new(&gpu.gpu, Destination::Gpu { name })),
        parts,
    }
}

/// Returns the share of each of the longest kernels, if several have times.
fn kernels_chart(profile: &Profile) -> Option<BarChart> {
    let mut times = kernels::times(profile);
    times.retain(|kernel| kernel.total_ns.is_some());
    if times.len() < 2 {
        return None;
    }
    let totals_ns = Vec::from_iter(times.iter().filter_map(|kernel| kernel.total_ns));
    let sum = |totals_ns: &[u64]| totals_ns.iter().copied().fold(0, u64::saturating_add);
    let whole_ns = sum(&totals_ns);
    let first = times.iter().take(RANKED_COLOURS);
    let names = Vec::from_iter(first.map(|kernel| kernel.name.as_str()));

    let mut parts = Vec::new();
    for (rank, label) in kernel_labels(&names, NAME_WIDTH).into_iter().enumerate() {
        let label = LinkedText::new(label, Destination::kernel(names[rank]));
        let colour = Colour::of_rank(rank).letter().to_string();
        parts.push(time_part(label, &colour, totals_ns[rank], whole_ns));
    }
    let others = &totals_ns[names.len()..];
    if !others.is_empty() {
        let label = LinkedText::plain(format!("{} other kernels", others.len()));
        let colour = Colour::OTHER_KERNEL.letter().to_string();
        parts.push(time_part(label, &colour, sum(others), whole_ns));
    }
    Some(BarChart {
        title: "The time of the kernels".into(),
        bars: vec![StackedBar { label: None, parts }],
    })
}

/// Returns the share of each class of instructions in the open run.
pub(super) fn classes_bar(classes: &[ClassRow]) -> StackedBar {
    let mut parts = Vec::new();
    for row in classes {
        let name = word(row.class).unwrap_or_default();
        let unit = match row.figures.latency {
            Some(_) => "cycles",
            None => "samples",
        };
        let weight = show(&Cell::from(row.figures.weight()), Unit::Cycles);
        parts.push(BarPart {
            colour: name.clone(),
            label: LinkedText::new(row.class.label(), Destination::Class { run: None, name }),
            percent: row.share_percent.unwrap_or(0.0),
            size: format!("{weight} {unit}"),
        });
    }
    StackedBar { label: None, parts }
}
