//! `gpmu explain`, which shows how each metric is computed, and which counter groups that takes.

use std::io::{self, Write};

use anyhow::Result;
use gpmu_collect::Metric;
use gpmu_metrics::{About, Formula, Gpu};
use gpmu_record::counting::{compile_metrics, pack_without_limits};
use gpmu_session::table::{Schema, Table, TableId, Unit};
use gpmu_text::escape_control;
use pmu_core::chip::Arch;
use pmu_core::counter::Counter;

use super::non_empty;
use super::subject::SubjectOptions;
use crate::context::Context;
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Explain these metrics, as 'stat -m' takes them. The groups are planned for all together
    #[arg(required = true, value_name = "METRIC")]
    metrics: Vec<String>,
    #[command(flatten)]
    subjects: SubjectOptions,
}

/// What a fact is about.
#[derive(Clone, Copy)]
enum Part {
    /// What the metric means. The fact's name is the metric's unit.
    Description,
    /// The reason why the chip cannot give the metric.
    Unsupported,
    /// The formula of the metric, or of another that it uses.
    Formula,
    /// A counter, which is in the group with this number. Groups are numbered from 1.
    Input { group: usize },
    /// A constant, with its value if that is known.
    Constant { value: Option<f64> },
    /// A caveat.
    Note,
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Description => "description",
            Self::Unsupported => "unsupported",
            Self::Formula => "formula",
            Self::Input { .. } => "input",
            Self::Constant { .. } => "constant",
            Self::Note => "note",
        }
    }
}

/// One fact about a metric.
struct Fact {
    part: Part,
    /// The name of the formula, input or constant. It may be empty.
    name: String,
    /// The fact itself, on one line.
    text: String,
}

impl Fact {
    fn new(part: Part, name: &str, text: &str) -> Self {
        let words: Vec<&str> = text.split_whitespace().collect();
        Self {
            part,
            name: name.into(),
            text: words.join(" "),
        }
    }
}

struct ExplainedMetric {
    about: About,
    facts: Vec<Fact>,
}

/// All the metrics, explained for one chip.
struct Explanation {
    target: String,
    metrics: Vec<ExplainedMetric>,
    /// How many groups of counters the metrics need together.
    group_count: usize,
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let library = context.definitions().library()?;
    let mut explanations = Vec::new();
    for subject in arguments.subjects.every_chip(context)? {
        let metrics = compile_metrics(&library, &arguments.metrics, &subject.gpu, None)?;
        if let Some(arch) = subject.gpu.arch() {
            explanations.push(explain(&metrics, &subject.gpu, arch));
        }
    }

    if context.format() != Format::Table {
        return output::print_table(context.format(), &table(&explanations));
    }
    for line in explanations.iter().flat_map(lines_for_people) {
        writeln!(io::stdout(), "{}", escape_control(&line))?;
    }
    Ok(())
}

fn explain(metrics: &[Metric], gpu: &Gpu, arch: Arch) -> Explanation {
    // An unsupported metric is packed as an empty formula, so that the lists stay aligned.
    let empty = Formula::default();
    let formulas: Vec<&Formula> = metrics
        .iter()
        .map(|metric| metric.formula.as_ref().unwrap_or(&empty))
        .collect();
    let packing = pack_without_limits(&formulas, arch);

    let mut explained = Vec::new();
    for (metric, input_groups) in metrics.iter().zip(&packing.homes) {
        let about = metric.about.clone();
        let mut facts = vec![Fact::new(
            Part::Description,
            &about.unit,
            &about.description,
        )];
        match &metric.formula {
            Ok(formula) => facts.extend(formula_facts(formula, input_groups, gpu, arch)),
            Err(reason) => facts.push(Fact::new(Part::Unsupported, "", reason)),
        }
        explained.push(ExplainedMetric { about, facts });
    }
    Explanation {
        target: gpu.target.clone(),
        metrics: explained,
        group_count: packing.groups.len(),
    }
}

/// Describes a formula. `input_groups` has the index of the group that counts each of its inputs.
fn formula_facts(formula: &Formula, input_groups: &[usize], gpu: &Gpu, arch: Arch) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (name, text) in formula.definitions() {
        if !name.is_empty() {
            facts.push(Fact::new(Part::Formula, name, text));
        }
    }
    let inputs = formula.inputs().iter().zip(formula.counters(arch));
    for ((input, counter), group_index) in inputs.zip(input_groups) {
        let part = Part::Input {
            group: group_index + 1,
        };
        facts.push(Fact::new(
            part,
            &input.name,
            &describe_counter(counter, arch),
        ));
    }
    for name in formula.constants() {
        let part = Part::Constant {
            value: gpu.value(name),
        };
        facts.push(Fact::new(part, name, &constant_source(name, gpu)));
    }
    if input_groups.windows(2).any(|pair| pair[0] != pair[1]) {
        let text = "its inputs do not fit the slots together, so it is right only for steady work";
        facts.push(Fact::new(Part::Note, "", text));
    }
    facts
}

fn describe_counter(counter: Counter, arch: Arch) -> String {
    let mut text = format!("{} event {}", counter.block.name(), counter.select);
    if counter.accumulator.is_some() {
        text.push_str(", accumulated");
    }
    if let Some(event) = counter.event(arch) {
        text.push_str(": ");
        text.push_str(event.description);
    }
    text
}

fn constant_source(name: &str, gpu: &Gpu) -> String {
    match gpu.constant(name) {
        Some(constant) => format!("from {}", constant.source),
        None if name == "duration_s" => "the time that its own counters ran".into(),
        None => format!("not known; it is the device's, or give --constant {name}=N"),
    }
}

fn lines_for_people(explanation: &Explanation) -> Vec<String> {
    let target = &explanation.target;
    let mut lines = Vec::new();
    for metric in &explanation.metrics {
        lines.push(title(&metric.about, target));
        let facts = metric.facts.iter().filter(|fact| !fact.text.is_empty());
        lines.extend(facts.map(fact_line));
        lines.push(String::new());
    }
    lines.push(match explanation.group_count {
        0 => format!("On {target}, that counts nothing."),
        1 => format!("On {target}, that is 1 group, which is counted all the time."),
        groups => format!("On {target}, that is {groups} groups, which are multiplexed."),
    });
    lines
}

/// Returns a line such as `RDC_FI_PROF_SM_ACTIVE, field 812, in %, on gfx942`.
fn title(about: &About, target: &str) -> String {
    let mut phrases = vec![about.name.clone()];
    if let Some(id) = about.id {
        phrases.push(format!("field {id}"));
    }
    if !about.unit.is_empty() {
        phrases.push(format!("in {}", about.unit));
    }
    phrases.push(format!("on {target}"));
    phrases.join(", ")
}

fn fact_line(Fact { part, name, text }: &Fact) -> String {
    let statement = match part {
        Part::Description => return format!("  {text}"),
        Part::Unsupported | Part::Note => text.clone(),
        Part::Formula => format!("{name} = {text}"),
        Part::Input { group } => format!("{name}, in group {group}; {text}"),
        Part::Constant { value: Some(value) } => format!("{name} = {value}, {text}"),
        Part::Constant { value: None } => format!("{name}: {text}"),
    };
    format!("  {:11} {statement}", part.name())
}

/// A fact, with the metric and the chip that it is about.
struct FactRow<'a> {
    metric: &'a str,
    target: &'a str,
    fact: &'a Fact,
}

/// Returns the table for JSON and CSV, which has a row for each fact.
fn table(explanations: &[Explanation]) -> Table {
    let mut rows = Vec::new();
    for explanation in explanations {
        for metric in &explanation.metrics {
            rows.extend(metric.facts.iter().map(|fact| FactRow {
                metric: &metric.about.name,
                target: &explanation.target,
                fact,
            }));
        }
    }

    let mut schema = Schema::<FactRow<'_>>::default();
    schema.add("metric", Unit::Text, |row| row.metric);
    schema.add("arch", Unit::Text, |row| row.target);
    schema.add("part", Unit::Text, |row| row.fact.part.name());
    schema.add("name", Unit::Text, |row| non_empty(&row.fact.name));
    schema.add("value", Unit::Number, |row| match row.fact.part {
        Part::Constant { value } => value,
        _ => None,
    });
    schema.add("group", Unit::Identifier, |row| match row.fact.part {
        Part::Input { group } => Some(group),
        _ => None,
    });
    schema.add("text", Unit::Sentence, |row| row.fact.text.clone());
    schema.table(TableId::Plain, &rows)
}
