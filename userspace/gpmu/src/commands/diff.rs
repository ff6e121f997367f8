//! `gpmu diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use gpmu_analysis::diff::{self, Verdict};
use gpmu_export::table::{clip, rows};

use crate::context::Context;
use crate::input::Hints;
use crate::output;

const REGRESSION: u8 = 3;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The baseline
    a: PathBuf,
    /// What to compare with it. The exit status is 3 if a kernel is slower
    b: PathBuf,
    /// The slowdown that is still acceptable
    #[arg(long, value_name = "PERCENT", default_value = "5", value_parser = percent)]
    threshold: f64,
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

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<ExitCode> {
    let (a, b) = (arguments.hints.open(context, &arguments.a)?, arguments.hints.open(context, &arguments.b)?);
    if a.counts.is_empty() != b.counts.is_empty() {
        output::warn("only one was run with counters for each dispatch, which changes the times");
    }
    let changes = diff::kernels(&a, &b, arguments.threshold);
    output::print_labelled(context.format(), &[], rows(&changes), a.simulated || b.simulated)?;
    ensure!(
        changes.iter().any(|one| one.change_percent.is_some()),
        "no kernel has times in both, so nothing was compared"
    );
    let slower: Vec<_> = changes.iter().filter(|one| one.verdict == Verdict::Slower).collect();
    for one in &slower {
        output::say(format_args!(
            "regression: {} is {:.1}% slower",
            clip(&one.name),
            one.change_percent.unwrap_or_default()
        ));
    }
    Ok(if slower.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(REGRESSION) })
}
