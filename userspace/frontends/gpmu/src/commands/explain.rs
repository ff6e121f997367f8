//! `gpmu explain`.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use gpmu_collect::Metric;
use gpmu_metrics::pack::{CounterGroup, Limits, Packing};
use gpmu_metrics::{Formula, Gpu};
use gpmu_text::harmless;
use pmu_core::chip::Arch;
use pmu_core::counter::Counter;

use super::subject::Subjects;
use crate::context::Context;
use crate::output::{self, Format, number, row};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What 'stat -m' takes. The groups are planned for all of them together
    #[arg(required = true, value_name = "METRIC")]
    metrics: Vec<String>,
    #[command(flatten)]
    subjects: Subjects,
}

/// One fact about a metric.
#[derive(Default)]
struct Fact {
    part: &'static str,
    name: String,
    text: String,
    value: Option<f64>,
    group: Option<usize>,
}

impl Fact {
    fn new(part: &'static str, name: &str, text: &str) -> Self {
        Self {
            part,
            name: name.into(),
            text: text.split_whitespace().collect::<Vec<_>>().join(" "),
            ..Self::default()
        }
    }
}

fn parts(
    formula: &Formula,
    gpu: &Gpu,
    arch: Arch,
    inputs: impl Iterator<Item = (Counter, usize)>,
) -> Vec<Fact> {
    let definitions = formula.definitions().filter(|(name, _)| !name.is_empty());
    let mut facts: Vec<Fact> = definitions
        .map(|(name, text)| Fact::new("formula", name, text))
        .collect();
    for (input, (counter, group)) in formula.inputs().iter().zip(inputs) {
        let summed = if counter.accumulator.is_some() {
            ", accumulated"
        } else {
            ""
        };
        let description = counter
            .event(arch)
            .map_or(String::new(), |event| format!(": {}", event.description));
        let text = format!(
            "{} event {}{summed}{description}",
            counter.block.name(),
            counter.select
        );
        facts.push(Fact {
            group: Some(group + 1),
            ..Fact::new("input", &input.name, &text)
        });
    }
    for name in formula.constants() {
        let unknown = match name {
            "duration_s" => "the time that its own counters ran".into(),
            _ => format!("not known; it is the device's, or give --constant {name}=N"),
        };
        let source = gpu
            .constant(name)
            .map_or(unknown, |constant| format!("from {}", constant.source));
        facts.push(Fact {
            value: gpu.value(name),
            ..Fact::new("constant", name, &source)
        });
    }
    facts
}

/// The facts of each metric, and the number of groups.
fn explain(metrics: &[Metric], gpu: &Gpu, arch: Arch) -> (Vec<Vec<Fact>>, usize) {
    let empty = Formula::default();
    let formulas = metrics
        .iter()
        .map(|metric| metric.formula.as_ref().unwrap_or(&empty));
    let wanted: Vec<_> = formulas
        .map(|formula| (formula, formula.counters(arch)))
        .collect();
    let packing = Packing::new(
        &wanted,
        &Limits {
            arch,
            reserved: &CounterGroup::new(),
            allows: &|_| true,
        },
    );
    let facts = |(index, metric): (usize, &Metric)| {
        let ((formula, counters), homes) = (&wanted[index], &packing.homes[index]);
        let mut facts = vec![Fact::new(
            "description",
            &metric.about.unit,
            &metric.about.description,
        )];
        facts.extend(
            metric
                .formula
                .as_ref()
                .err()
                .map(|why| Fact::new("unsupported", "", why)),
        );
        facts.extend(parts(
            formula,
            gpu,
            arch,
            counters.iter().copied().zip(homes.iter().copied()),
        ));
        if homes.iter().collect::<BTreeSet<_>>().len() > 1 {
            facts.push(Fact::new(
                "note",
                "",
                "its inputs do not fit the slots together, so it is right only for steady work",
            ));
        }
        facts
    };
    (
        metrics.iter().enumerate().map(facts).collect(),
        packing.groups.len(),
    )
}

fn for_people(metric: &Metric, target: &str, facts: &[Fact]) -> Vec<String> {
    let line = |fact: &Fact| {
        let Fact {
            part,
            name,
            text,
            value,
            group,
        } = fact;
        let rest = match (*part, value, group) {
            ("description", ..) => return format!("  {text}"),
            ("formula", ..) => format!("{name} = {text}"),
            (_, Some(value), _) => format!("{name} = {value}, {text}"),
            (_, _, Some(group)) => format!("{name}, in group {group}; {text}"),
            _ if name.is_empty() => text.clone(),
            _ => format!("{name}: {text}"),
        };
        format!("  {part:11} {rest}")
    };
    let about = &metric.about;
    let notes = [
        about.id.map(|id| format!("field {id}")),
        Some(format!("in {}", about.unit)).filter(|_| !about.unit.is_empty()),
    ];
    let title = [about.name.clone()]
        .into_iter()
        .chain(notes.into_iter().flatten())
        .chain([format!("on {target}")]);
    let body = facts.iter().filter(|fact| !fact.text.is_empty()).map(line);
    [title.collect::<Vec<_>>().join(", ")]
        .into_iter()
        .chain(body)
        .chain([String::new()])
        .collect()
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let (library, mut lines, mut rows) = (context.definitions().library()?, Vec::new(), Vec::new());
    for subject in arguments.subjects.find(context, true)? {
        let (gpu, metrics) = (
            &subject.gpu,
            gpmu_record::counting::compile_metrics(
                &library,
                &arguments.metrics,
                &subject.gpu,
                None,
            )?,
        );
        let Some((facts, groups)) = gpu.arch().map(|arch| explain(&metrics, gpu, arch)) else {
            continue;
        };
        for (metric, facts) in metrics.iter().zip(facts) {
            lines.extend(for_people(metric, &gpu.target, &facts));
            rows.extend(facts.into_iter().map(|fact| {
                row! {
                    "metric" => metric.about.name,
                    "arch" => gpu.target,
                    "part" => fact.part,
                    "name" => Some(fact.name).filter(|name| !name.is_empty()),
                    "value" => number(fact.value),
                    "group" => fact.group,
                    "text" => fact.text,
                }
            }));
        }
        lines.push(match groups {
            0 => format!("On {}, that counts nothing.", gpu.target),
            1 => format!(
                "On {}, that is 1 group, which is counted all the time.",
                gpu.target
            ),
            _ => format!(
                "On {}, that is {groups} groups, which take turns.",
                gpu.target
            ),
        });
    }
    if context.format() != Format::Table {
        return output::print(context.format(), &[], &rows);
    }
    Ok(lines
        .iter()
        .try_for_each(|line| writeln!(std::io::stdout(), "{}", harmless(line)))?)
}
