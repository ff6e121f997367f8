//! `gpmu diff`: what changed between two captures, and whether that is a regression.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use gpmu_export::print::DiffDocument;
use gpmu_session::Session;
use gpmu_session::compare::{
    Criteria, DEFAULT_THRESHOLD_PERCENT, Gate, Judgement, KernelComparison, Outcome,
    TraceComparison, both_have_traces,
};
use gpmu_session::table::{Table, TableId};
use regex::Regex;

use crate::context::Context;
use crate::input::{self, Hints, PartArguments, parse_pattern};
use crate::output::{self, Destination, Format};
use crate::usage::Usage;

/// The exit status that says that something got slower.
const REGRESSION: u8 = 3;
/// People get this many instructions, and Markdown this many kernels, unless `--top` is given.
const SHOWN_ROWS: usize = 30;
/// This only keeps out infinity and other nonsense.
const MAX_THRESHOLD_PERCENT: f64 = 1e9;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum TraceRow {
    Instruction,
    Class,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Gated {
    /// The whole run takes longer
    Total,
    /// A call of a kernel takes longer
    Kernel,
    /// A kernel of the baseline is gone, or has no times
    Missing,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The baseline, and what to compare with it. With --vs, all are runs of the baseline
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
    /// The runs to compare with the baseline's. Several runs of a side show how much runs differ
    #[arg(long, num_args = 1.., value_name = "CAPTURE")]
    vs: Vec<PathBuf>,
    /// The changes that give the exit status 3
    #[arg(long, value_enum, value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "kernel")]
    gate: Vec<Gated>,
    /// The slowdown that is still acceptable
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    #[arg(default_value_t = DEFAULT_THRESHOLD_PERCENT)]
    threshold: f64,
    /// Do not judge the kernels that have a smaller share of the time
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, default_value_t = 0.0)]
    min_share: f64,
    /// Also fail if these metrics of a kernel get worse; :higher or :lower says what is better
    #[arg(short, long = "metric", value_name = "METRIC")]
    metrics: Vec<String>,
    /// Take names that differ only in what this matches for one kernel, such as 'MT[0-9x]+'
    #[arg(long, value_name = "REGEX", value_parser = parse_pattern)]
    pair: Vec<Regex>,
    /// Of thread traces, compare the kernels' times and not the instructions
    #[arg(long)]
    kernels: bool,
    /// Of thread traces, what makes a row [default: instruction, and in a table the classes too]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "kernels")]
    by: Option<TraceRow>,
    /// Show this many instructions, or people this many kernels [default: 30 instructions in a
    /// table, 30 rows in Markdown, or else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Write to this file; its ending, .md, .json or .csv, can choose the format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    hints: Hints,
    #[command(flatten)]
    part: PartArguments,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.trim_end_matches('%').parse() {
        Ok(percent) if (0.0..MAX_THRESHOLD_PERCENT).contains(&percent) => Ok(percent),
        _ => Err("give a percentage, such as 5"),
    }
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    match parse_percent(text) {
        Ok(percent) if percent <= 100.0 => Ok(percent),
        _ => Err("give a percentage from 0 to 100, such as 1"),
    }
}

impl Arguments {
    fn criteria(&self) -> Criteria {
        let mut criteria = Criteria::with_threshold(self.threshold);
        criteria.settings.min_share_percent = self.min_share;
        criteria.settings.patterns.clone_from(&self.pair);
        criteria.metrics.clone_from(&self.metrics);
        criteria.gate = Gate {
            total: self.gate.contains(&Gated::Total),
            kernel: self.gate.contains(&Gated::Kernel),
            missing: self.gate.contains(&Gated::Missing),
        };
        criteria
    }

    fn open(&self, context: &Context, paths: &[PathBuf]) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for path in paths {
            let part = self.part.filter()?;
            sessions.push(if self.metrics.is_empty() {
                self.hints.open(context, path, part)?
            } else {
                self.hints.open_with_metrics(context, path, part)?
            });
        }
        Ok(sessions)
    }

    fn open_sides(&self, context: &Context) -> Result<Sides> {
        let (baselines, others) = match (&self.captures[..], &self.vs[..]) {
            ([_, _], []) => self.captures.split_at(1),
            (_, []) => bail!(Usage(
                "give two captures, or several for each side as in: diff A1 A2 --vs B1 B2".into()
            )),
            sides => sides,
        };
        Ok(Sides {
            baselines: self.open(context, baselines)?,
            others: self.open(context, others)?,
        })
    }
}

/// The runs of the two sides of a comparison. Each has at least one.
struct Sides {
    baselines: Vec<Session>,
    others: Vec<Session>,
}

impl Sides {
    fn all(&self) -> impl Iterator<Item = &Session> {
        self.baselines.iter().chain(&self.others)
    }

    /// Returns the baseline and the other capture, if each side has just one.
    fn only_pair(&self) -> Option<[&Session; 2]> {
        Vec::from_iter(self.all()).try_into().ok()
    }

    fn warn_of_damage(&self) {
        for session in self.all() {
            input::warn_of_damage(session);
        }
    }

    fn is_simulated(&self) -> bool {
        self.all().any(Session::is_simulated)
    }
}

/// What a comparison has to show.
struct Answer {
    judgement: Judgement,
    /// The tables for people, or the one for programs.
    tables: Vec<Table>,
    warnings: Vec<String>,
}

fn compare_traces(
    format: Format,
    arguments: &Arguments,
    baseline: &Session,
    other: &Session,
) -> Result<Answer> {
    let comparison = TraceComparison::new(baseline, other, None)?;
    if baseline.runs().len() > 1 || other.runs().len() > 1 {
        output::say(format_args!(
            "this compares run {} of the baseline with run {}, the largest of the other capture; \
             choose another with --run",
            comparison.before.run, comparison.after.run
        ));
    }
    let criteria = arguments.criteria();
    let mut table = match arguments.by {
        Some(TraceRow::Class) => comparison.classes_table(),
        Some(TraceRow::Instruction) | None => comparison.table(),
    };
    let default_top = format.is_for_people().then_some(SHOWN_ROWS);
    table.truncate(arguments.top.or(default_top).unwrap_or(usize::MAX));
    if !format.is_for_people() {
        let is_simulated = baseline.is_simulated() || other.is_simulated();
        table.append_constant(output::simulated_column(), is_simulated);
        comparison.append_verdict(&mut table, &criteria);
    }
    let mut tables = vec![table];
    if format.is_for_people() && arguments.by.is_none() {
        let mut classes = comparison.classes_table();
        classes.truncate(arguments.top.unwrap_or(usize::MAX));
        tables.push(classes);
    }

    let mut judgement = comparison.judge(&criteria);
    if let Some(cycles) = comparison.cycles() {
        let total = cycles.in_words();
        let mut reasons = judgement.regressions.iter().chain(&judgement.remarks);
        if !reasons.any(|reason| reason.starts_with(&total)) {
            judgement.remarks.push(total);
        }
        judgement
            .remarks
            .push("one capture cannot tell noise".into());
    }
    Ok(Answer {
        judgement,
        tables,
        warnings: Vec::from_iter(comparison.warning()),
    })
}

fn compare_kernels(format: Format, arguments: &Arguments, sides: &Sides) -> Result<Answer> {
    let baselines = Vec::from_iter(&sides.baselines);
    let others = Vec::from_iter(&sides.others);
    let comparison = KernelComparison::of_runs(&baselines, &others, &arguments.criteria())?;
    let mut tables = match format {
        Format::Json | Format::Csv => vec![comparison.table_for_programs()],
        Format::Table => vec![
            comparison.table(),
            comparison.metrics_table(),
            comparison.totals_table(),
        ],
        Format::Markdown => vec![
            comparison.totals_table(),
            comparison.changed_table(),
            comparison.metrics_table(),
        ],
    };
    if format.is_for_people() {
        let default_top = (format == Format::Markdown).then_some(SHOWN_ROWS);
        let top = arguments.top.or(default_top).unwrap_or(usize::MAX);
        tables.retain(|table| !table.is_empty());
        for table in &mut tables {
            if table.id != TableId::TotalChanges && table.rows().len() > top {
                let unshown = table.rows().len() - top;
                table
                    .notes
                    .push(format!("A larger --top shows {unshown} more."));
                table.truncate(top);
            }
        }
    }
    Ok(Answer {
        judgement: comparison.judge(),
        tables,
        warnings: comparison.warnings,
    })
}

fn compare(format: Format, arguments: &Arguments, sides: &Sides) -> Result<Answer> {
    if let Some([baseline, other]) = sides.only_pair() {
        let wants_kernels = arguments.kernels || !arguments.metrics.is_empty();
        if both_have_traces(baseline, other) && !wants_kernels {
            return compare_traces(format, arguments, baseline, other);
        }
    }
    let message = "--by needs one thread trace on each side; leave it out to compare kernels";
    ensure!(arguments.by.is_none(), Usage(message.into()));
    compare_kernels(format, arguments, sides)
}

impl Answer {
    fn write(
        &self,
        format: Format,
        is_simulated: bool,
        destination: Destination<'_>,
        out: &mut dyn Write,
    ) -> Result<()> {
        let document = DiffDocument {
            judgement: &self.judgement,
            tables: &self.tables,
            warnings: &self.warnings,
            is_simulated,
        };
        match format {
            Format::Table => document.write_text(output::screen_of(destination.path()), out)?,
            Format::Markdown => document.write_markdown(out)?,
            Format::Json | Format::Csv => {
                let mut writer = format.writer_for(out, destination);
                for table in &self.tables {
                    writer.write(table)?;
                }
                writer.finish()?;
            }
        }
        Ok(())
    }

    /// Says on stderr what the output does not show to whoever watches. A regression is said for a
    /// pipe too, since it explains the exit status.
    fn say_reasons(&self, format: Format, destination: Destination<'_>) {
        let is_printed = format == Format::Table && destination.path().is_none();
        if !(is_printed && destination.is_terminal()) {
            for regression in &self.judgement.regressions {
                output::say(format_args!("regression: {regression}"));
            }
        }
        if !is_printed {
            for remark in &self.judgement.remarks {
                output::say(remark);
            }
        }
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let destination = Destination::of(arguments.output.as_deref());
    destination.refuse_existing(arguments.force)?;
    let format = context.format().or_by_ending(destination.path());
    let sides = arguments.open_sides(context)?;
    for session in sides.all() {
        destination.refuse_inputs(&input::files_read(context, session))?;
    }
    let answer = compare(format, arguments, &sides);
    sides.warn_of_damage();
    let answer = answer?;
    input::warn_of(&answer.warnings);

    let written = destination.write_whole(arguments.force, |out| {
        answer.write(format, sides.is_simulated(), destination, out)
    });
    output::ignore_closed_pipe(written)?;
    answer.say_reasons(format, destination);
    match answer.judgement.outcome() {
        Outcome::Pass => Ok(ExitCode::SUCCESS),
        Outcome::Regression => Ok(ExitCode::from(REGRESSION)),
        Outcome::Undecided => bail!("{}", answer.judgement.obstacles.join("; ")),
    }
}
