//! `gpmu list`.

use anyhow::Result;
use gpmu_collect::Metric;
use gpmu_metrics::{Gpu, Library};
use pmu_core::event::Event;
use pmu_core::topology::Level;

use super::subject::{Subject, Subjects};
use crate::context::Context;
use crate::output::{self, Cell, Format, row};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    /// Hardware counters
    #[value(alias = "events")]
    Event,
    /// Formulas, built in and from --definitions
    #[value(alias = "metrics")]
    Metric,
    /// RDC's profiler fields
    #[value(alias = "fields", alias = "rdc")]
    Field,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show only those with this in their name or description
    pattern: Option<String>,
    /// Show only this kind
    #[arg(long, value_enum, ignore_case = true)]
    kind: Option<Kind>,
    #[command(flatten)]
    subjects: Subjects,
}

#[derive(Default)]
struct Item {
    name: String,
    kind: &'static str,
    id: Option<u16>,
    unit: String,
    description: String,
    event: Option<&'static Event>,
    /// Why the GPU does not support it.
    lacking: Option<String>,
}

fn events(gpu: &Gpu) -> Vec<Item> {
    let mut events: Vec<_> = gpu.arch().into_iter().flat_map(Event::names).collect();
    events.sort_by_key(|&(name, _)| name);
    let item = |(name, event): (&str, &'static Event)| Item {
        name: name.into(),
        kind: "event",
        description: event.description.into(),
        event: Some(event),
        ..Item::default()
    };
    events.into_iter().map(item).collect()
}

fn formulas(library: &Library, gpu: &Gpu, kind: &'static str, names: Vec<String>) -> Vec<Item> {
    let item = |name: String| {
        let metric = Metric::new(library, &name, gpu, None);
        let lacking = metric.map_or_else(
            |error| Some(error.to_string()),
            |metric| metric.formula.err(),
        );
        let about = library.about(&name, gpu);
        Item {
            name,
            kind,
            id: about.id,
            unit: about.unit,
            description: about.description,
            event: None,
            lacking,
        }
    };
    names.into_iter().map(item).collect()
}

fn describe(subject: &Subject, item: Item) -> Vec<Cell> {
    let placed = item.event.zip(subject.gpu.arch());
    let dimensions = placed.map(|(event, arch)| {
        let has = |&level: &Level| {
            event
                .block
                .spec(arch)
                .is_some_and(|spec| spec.scope.has(level, arch))
        };
        Level::ALL
            .into_iter()
            .filter(has)
            .map(Level::name)
            .collect::<Vec<_>>()
            .join(" ")
    });
    row! {
        "name" => item.name,
        "kind" => item.kind,
        "field_id" => item.id,
        "pmu" => subject.name.map(|name| name.to_string()),
        "arch" => subject.gpu.target,
        "unit" => Some(item.unit).filter(|unit| !unit.is_empty()),
        "block" => item.event.map(|event| event.block.name()),
        "select" => placed.and_then(|(event, arch)| event.select(arch)),
        "config" => item.event.map(|event| event.config),
        "dimensions" => dimensions,
        "support" => if item.lacking.is_some() { "unsupported" } else { "supported" },
        "description" => item.description,
        "reason" => item.lacking,
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let (library, is_table) = (
        context.definitions().library()?,
        context.format() == Format::Table,
    );
    let pattern = arguments
        .pattern
        .as_deref()
        .unwrap_or_default()
        .to_lowercase();
    let wanted = |kind| arguments.kind.is_none_or(|wanted| wanted == kind);
    let mut rows = Vec::new();
    // In a table, the first GPU of each chip stands for the others.
    for subject in arguments.subjects.find(context, is_table)? {
        let gpu = &subject.gpu;
        let names = || {
            Library::expand("all")
                .into_iter()
                .chain(library.loaded_names().into_iter().map(String::from))
                .collect()
        };
        let kinds = [
            wanted(Kind::Event).then(|| events(gpu)),
            wanted(Kind::Metric).then(|| formulas(&library, gpu, "metric", names())),
            wanted(Kind::Field).then(|| formulas(&library, gpu, "field", Library::expand("rdc"))),
        ];
        let matches = |item: &Item| {
            [&item.name, &item.description]
                .iter()
                .any(|text| text.to_lowercase().contains(&pattern))
                || item.id.is_some_and(|id| id.to_string() == pattern)
        };
        for mut item in kinds.into_iter().flatten().flatten().filter(matches) {
            if let Some(why) = item.lacking.as_ref().filter(|_| is_table) {
                item.description = format!("unsupported: {why}");
            }
            rows.push(describe(&subject, item));
        }
    }
    if rows.is_empty() {
        output::say(format_args!("nothing matches {pattern:?}"));
    }
    output::print(
        context.format(),
        &["pmu", "select", "config", "support", "reason"],
        &rows,
    )
}
