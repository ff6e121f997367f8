//! `gpmu list`, which shows the events, metrics and RDC fields of each GPU.

use anyhow::Result;
use gpmu_collect::Metric;
use gpmu_metrics::{About, Library};
use gpmu_session::table::{Detail, Schema, TableId, Unit};
use pmu_core::event::Event;
use pmu_core::topology::Level;

use super::non_empty;
use super::subject::{Subject, SubjectOptions};
use crate::context::Context;
use crate::output::{self, Format};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    /// Show the events of the hardware counters
    #[value(alias = "events")]
    Event,
    /// Show the formulas that are built in, and those from --definitions
    #[value(alias = "metrics")]
    Metric,
    /// Show RDC's profiler fields
    #[value(alias = "fields", alias = "rdc")]
    Field,
}

impl Kind {
    const ALL: [Self; 3] = [Self::Event, Self::Metric, Self::Field];

    fn name(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Metric => "metric",
            Self::Field => "field",
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Show only what has this text in its name or description, or has this field id
    pattern: Option<String>,
    /// Show only this kind
    #[arg(long, value_enum, ignore_case = true)]
    kind: Option<Kind>,
    #[command(flatten)]
    subjects: SubjectOptions,
}

/// An event, a metric or a field, on one GPU.
struct Item<'a> {
    subject: &'a Subject,
    kind: Kind,
    about: About,
    /// The hardware event, if the item is one.
    event: Option<&'static Event>,
    /// The reason why the GPU does not support the item, if it does not.
    unsupported: Option<String>,
}

impl Item<'_> {
    /// Returns whether the item matches `pattern`, which is in lower case.
    fn matches(&self, pattern: &str) -> bool {
        let about = &self.about;
        about.name.to_lowercase().contains(pattern)
            || about.description.to_lowercase().contains(pattern)
            || about.id.is_some_and(|id| id.to_string() == pattern)
    }

    /// Returns the number that selects the event on this GPU's counters.
    fn select(&self) -> Option<u16> {
        self.event?.select(self.subject.gpu.arch()?)
    }

    /// Lists the levels by which the event can be split, such as `xcc se sa`.
    fn dimensions(&self) -> Option<String> {
        let arch = self.subject.gpu.arch()?;
        let block = self.event?.block.spec(arch);
        let names: Vec<&str> = Level::ALL
            .into_iter()
            .filter(|&level| block.is_some_and(|block| block.scope.has(level, arch)))
            .map(Level::name)
            .collect();
        Some(names.join(" "))
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let library = context.definitions().library()?;
    let format = context.format();
    let subjects = match format {
        // For people, the first GPU of each chip stands for the others.
        Format::Table => arguments.subjects.every_chip(context)?,
        _ => arguments.subjects.every_gpu(context)?,
    };

    let mut items = Vec::new();
    for subject in &subjects {
        for kind in Kind::ALL {
            if arguments.kind.is_none_or(|wanted| wanted == kind) {
                items.extend(items_of(kind, subject, &library));
            }
        }
    }
    let pattern = arguments.pattern.as_deref().unwrap_or_default();
    let pattern = pattern.to_lowercase();
    items.retain(|item| item.matches(&pattern));
    if items.is_empty() {
        output::say(format_args!("nothing matches {pattern:?}"));
    }
    let mut writer = format.writer(output::stdout(), output::searchable_screen());
    writer = writer.on_terminal(output::Destination::Stdout.is_terminal());
    writer.write(&schema(format).table(TableId::Plain, &items))?;
    Ok(writer.finish()?)
}

fn items_of<'a>(kind: Kind, subject: &'a Subject, library: &Library) -> Vec<Item<'a>> {
    let names = match kind {
        Kind::Event => return events(subject),
        Kind::Field => Library::expand("rdc"),
        Kind::Metric => {
            let mut names = Library::expand("all");
            names.extend(library.loaded_names().into_iter().map(String::from));
            names
        }
    };
    let mut items = Vec::new();
    for name in names {
        let unsupported = match Metric::new(library, &name, &subject.gpu, None) {
            Ok(metric) => metric.formula.err(),
            Err(error) => Some(error.to_string()),
        };
        let mut about = library.about(&name, &subject.gpu);
        about.name = name;
        items.push(Item {
            subject,
            kind,
            about,
            event: None,
            unsupported,
        });
    }
    items
}

/// Returns a GPU's events, in order of name.
fn events(subject: &Subject) -> Vec<Item<'_>> {
    let Some(arch) = subject.gpu.arch() else {
        return Vec::new();
    };
    let mut items = Vec::new();
    for (name, event) in Event::names(arch) {
        items.push(Item {
            subject,
            kind: Kind::Event,
            about: About {
                name: name.into(),
                description: event.description.into(),
                ..About::default()
            },
            event: Some(event),
            unsupported: None,
        });
    }
    items.sort_by(|a, b| a.about.name.cmp(&b.about.name));
    items
}

fn schema<'a>(format: Format) -> Schema<'a, Item<'a>> {
    let mut schema = Schema::<Item<'_>>::default();
    // A name is there to be copied, so it is never cut.
    schema.add("name", Unit::Text, |item| item.about.name.clone());
    schema.add("kind", Unit::Text, |item| item.kind.name());
    schema.add("field_id", Unit::Identifier, |item| item.about.id);
    schema
        .add("pmu", Unit::Text, |item| {
            item.subject.pmu.map(|name| name.to_string())
        })
        .detail(Detail::Hidden);
    schema.add("arch", Unit::Text, |item| item.subject.gpu.target.clone());
    schema.add("unit", Unit::Text, |item| non_empty(&item.about.unit));
    schema
        .add("block", Unit::Text, |item| {
            item.event.map(|event| event.block.name())
        })
        .detail(Detail::Extra);
    schema
        .add("select", Unit::Identifier, Item::select)
        .detail(Detail::Hidden);
    schema
        .add("config", Unit::Identifier, |item| {
            item.event.map(|event| event.config)
        })
        .detail(Detail::Hidden);
    schema
        .add("dimensions", Unit::Text, Item::dimensions)
        .detail(Detail::Extra);
    schema
        .add("support", Unit::Text, |item| match item.unsupported {
            Some(_) => "unsupported",
            None => "supported",
        })
        .detail(Detail::Hidden);
    schema.add("description", Unit::Sentence, move |item| {
        match (&item.unsupported, format) {
            // People are not shown the columns `support` and `reason`.
            (Some(reason), Format::Table) => format!("unsupported: {reason}"),
            _ => item.about.description.clone(),
        }
    });
    schema
        .add("reason", Unit::Sentence, |item| item.unsupported.clone())
        .detail(Detail::Hidden);
    schema
}
