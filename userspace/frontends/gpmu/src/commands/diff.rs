//! `gpmu diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use gpmu_analysis::diff::{self, Verdict};
use gpmu_analysis::trace::{self, summary};
use gpmu_export::table::{clip, rows};
use gpmu_profile::Profile;
use gpmu_profile::trace::Detail;
use gpmu_text::thousands;

use crate::context::Context;
use crate::input::{self, Hints};
use crate::output::{self, Format};

const REGRESSION: u8 = 3;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The baseline
    a: PathBuf,
    /// What to compare with it. The exit status is 3 if a kernel is slower
    b: PathBuf,
    /// The slowdown that is still acceptable
    #[arg(long, value_name = "PERCENT", default_value_t = diff::USUAL_THRESHOLD, value_parser = percent)]
    threshold: f64,
    /// Of thread traces, compare the kernels' times and not the instructions
    #[arg(long)]
    kernels: bool,
    /// Of thread traces, show so many instructions [default: 30 in a table, or else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    hints: Hints,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|value: &f64| (0.0..1e9).contains(value))
        .ok_or("give a percentage, such as 5")
}

fn traces(format: Format, arguments: &Arguments, a: Profile, b: Profile) -> Result<ExitCode> {
    let read = |profile: Profile| {
        input::largest(profile.runs).map(|run| input::study(&run, Detail::Events))
    };
    let (a, b) = (read(a)?, read(b)?);
    ensure!(
        a.lines.len() > 1 && b.lines.len() > 1,
        "only one trace, or neither, has instructions with addresses; compare their times with --kernels"
    );
    let mut moved = trace::diff::instructions(&a, &b);
    trace::diff::rank(&mut moved);
    moved.truncate(arguments.top.unwrap_or(if format == Format::Table {
        30
    } else {
        usize::MAX
    }));
    output::print_labelled(
        format,
        &["text_a", "latency_a", "latency_b"],
        rows(moved),
        a.synthetic || b.synthetic,
    )?;
    let Some((before, after)) = summary::cycles(&a).zip(summary::cycles(&b)) else {
        return Ok(ExitCode::SUCCESS);
    };
    let change = 100.0 * (after as f64 / before.max(1) as f64 - 1.0);
    let verdict = if change > arguments.threshold {
        "regression: "
    } else {
        ""
    };
    output::say(format_args!(
        "{verdict}the run took {} cycles, and now {} ({change:+.1}%); one capture cannot tell noise. Figures are for each wave",
        thousands(before),
        thousands(after)
    ));
    Ok(if verdict.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(REGRESSION)
    })
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let (mut a, mut b) = (
        arguments.hints.open(context, &arguments.a)?,
        arguments.hints.open(context, &arguments.b)?,
    );
    if !a.runs.is_empty() && !b.runs.is_empty() && !arguments.kernels {
        return traces(context.format(), arguments, a, b);
    }
    [&mut a, &mut b]
        .into_iter()
        .for_each(input::add_traced_kernels);
    if a.counts.is_empty() != b.counts.is_empty() {
        output::warn("only one was run with counters for each dispatch, which changes the times");
    }
    let changes = diff::kernels(&a, &b, arguments.threshold);
    output::print_labelled(
        context.format(),
        &[],
        rows(&changes),
        a.simulated || b.simulated,
    )?;
    ensure!(
        changes.iter().any(|one| one.change_percent.is_some()),
        "no kernel has times in both, so nothing was compared"
    );
    let slower: Vec<_> = changes
        .iter()
        .filter(|one| one.verdict == Verdict::Slower)
        .collect();
    for one in &slower {
        output::say(format_args!(
            "regression: {} is {:.1}% slower",
            clip(&one.name),
            one.change_percent.unwrap_or_default()
        ));
    }
    Ok(if slower.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(REGRESSION)
    })
}
