//! `gpmu diff`: what changed between two captures, and whether that is a regression.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use gpmu_export::print::write_section;
use gpmu_session::Session;
use gpmu_session::compare::{
    DEFAULT_THRESHOLD_PERCENT, KernelComparison, TraceComparison, both_have_traces,
};
use gpmu_session::table::{NAME_WIDTH, kernel_labels};
use gpmu_text::thousands;

use crate::context::Context;
use crate::input::{self, Hints, PartArguments};
use crate::output::{self, Format};
use crate::usage::Usage;

/// The exit status that says that something got slower.
const REGRESSION: u8 = 3;
/// A table for people has this many instructions, unless `--top` says otherwise.
const SHOWN_INSTRUCTIONS: usize = 30;
/// This only keeps out infinity and other nonsense.
const MAX_THRESHOLD_PERCENT: f64 = 1e9;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum TraceRow {
    Instruction,
    Class,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The baseline
    a: PathBuf,
    /// What to compare with it. The exit status is 3 if a kernel is slower
    b: PathBuf,
    /// The slowdown that is still acceptable
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    #[arg(default_value_t = DEFAULT_THRESHOLD_PERCENT)]
    threshold: f64,
    /// Of thread traces, compare the kernels' times and not the instructions
    #[arg(long)]
    kernels: bool,
    /// Of thread traces, what makes a row [default: instruction, and in a table the classes too]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "kernels")]
    by: Option<TraceRow>,
    /// Of thread traces, show this many instructions [default: 30 in a table, or else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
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

/// The two captures of a comparison.
struct Sides {
    baseline: Session,
    other: Session,
}

impl Sides {
    fn warn_of_damage(&self) {
        input::warn_of_damage(&self.baseline);
        input::warn_of_damage(&self.other);
    }

    fn is_simulated(&self) -> bool {
        self.baseline.is_simulated() || self.other.is_simulated()
    }
}

fn exit_code(is_regression: bool) -> ExitCode {
    if is_regression {
        ExitCode::from(REGRESSION)
    } else {
        ExitCode::SUCCESS
    }
}

fn print_traces(
    format: Format,
    arguments: &Arguments,
    sides: &Sides,
    comparison: &TraceComparison,
) -> Result<()> {
    let mut table = match arguments.by {
        Some(TraceRow::Class) => comparison.classes_table(),
        Some(TraceRow::Instruction) | None => comparison.table(),
    };
    match arguments.top {
        Some(top) => table.truncate(top),
        None if format == Format::Table => table.truncate(SHOWN_INSTRUCTIONS),
        None => {}
    }
    output::print_labelled(format, table, sides.is_simulated())?;
    if format == Format::Table && arguments.by.is_none() {
        let mut classes = comparison.classes_table();
        classes.truncate(arguments.top.unwrap_or(usize::MAX));
        write_section(&classes, output::stdout_screen(), &mut output::stdout())?;
    }
    Ok(())
}

fn compare_traces(format: Format, arguments: &Arguments, sides: &Sides) -> Result<ExitCode> {
    let comparison = TraceComparison::new(&sides.baseline, &sides.other, None);
    sides.warn_of_damage();
    let comparison = comparison?;
    if sides.baseline.runs().len() > 1 || sides.other.runs().len() > 1 {
        output::say(format_args!(
            "this compares run {} of the baseline with run {}, the largest of the other capture; \
             choose another with --run",
            comparison.before.run, comparison.after.run
        ));
    }
    if let Some(warning) = comparison.warning() {
        output::warn(warning);
    }

    output::ignore_closed_pipe(print_traces(format, arguments, sides, &comparison))?;

    let is_regression = comparison.is_regression(arguments.threshold);
    if let Some(cycles) = comparison.cycles() {
        let verdict = if is_regression { "regression: " } else { "" };
        output::say(format_args!(
            "{verdict}the run took {} cycles, and now {} ({:+.1}%); one capture cannot tell \
             noise. Figures are for each wave",
            thousands(cycles.before),
            thousands(cycles.after),
            cycles.percent()
        ));
    }
    Ok(exit_code(is_regression))
}

fn compare_kernels(format: Format, arguments: &Arguments, sides: &Sides) -> Result<ExitCode> {
    let comparison = KernelComparison::new(&sides.baseline, &sides.other, arguments.threshold);
    sides.warn_of_damage();
    input::warn_of(&comparison.warnings);
    let printed = output::print_labelled(format, comparison.table(), sides.is_simulated());
    output::ignore_closed_pipe(printed)?;
    ensure!(
        comparison.has_common_kernel(),
        "no kernel has times in both, so nothing was compared"
    );
    let names = Vec::from_iter(comparison.regressions().map(|kernel| kernel.name.as_str()));
    for (kernel, label) in comparison
        .regressions()
        .zip(kernel_labels(&names, NAME_WIDTH))
    {
        output::say(format_args!(
            "regression: {label} is {:.1}% slower",
            kernel.change_percent.unwrap_or_default()
        ));
    }
    let is_regression = comparison.regressions().next().is_some();
    Ok(exit_code(is_regression))
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let part = arguments.part.filter()?;
    let sides = Sides {
        baseline: arguments.hints.open(context, &arguments.a, part.clone())?,
        other: arguments.hints.open(context, &arguments.b, part)?,
    };
    if both_have_traces(&sides.baseline, &sides.other) && !arguments.kernels {
        compare_traces(context.format(), arguments, &sides)
    } else if arguments.by.is_some() {
        let message = "--by needs a thread trace on both sides; leave it out to compare kernels";
        Err(Usage(message.into()).into())
    } else {
        compare_kernels(context.format(), arguments, &sides)
    }
}
