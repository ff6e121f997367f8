//! `gpmu kernels`.

use std::path::PathBuf;

use anyhow::Result;
use gpmu_analysis::scopes::Tree;
use gpmu_analysis::tally::{By, tallies};
use gpmu_analysis::values::Evaluator;
use gpmu_export::table::rows;
use gpmu_metrics::{Library, split_list};
use gpmu_profile::Profile;

use super::one_of;
use crate::context::Context;
use crate::input::Hints;
use crate::output::{self, Cell, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, a thread trace, or a profiler's file or folder
    input: PathBuf,
    /// Whose figures to show
    #[arg(long, value_parser = one_of([("kernel", By::Kernel), ("scope", By::Scope), ("gpu", By::Gpu)]), ignore_case = true)]
    by: Option<By>,
    /// Show each counter instead of the times
    #[arg(long)]
    counters: bool,
    /// Show these metrics instead of the times, as in 'stat -m'
    #[arg(short, long = "metric", value_name = "METRIC")]
    metrics: Vec<String>,
    /// Show only so many of the longest
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    hints: Hints,
}

fn values(
    context: &Context,
    arguments: &Arguments,
    profile: &Profile,
    by: By,
) -> Result<Vec<Vec<Cell>>> {
    let (library, mut values) = (context.definitions().library()?, Vec::new());
    let evaluator = Evaluator::new(profile, &library);
    for tally in tallies(profile, &Tree::new(profile), by)
        .iter()
        .take(arguments.top.unwrap_or(usize::MAX))
    {
        if arguments.counters || arguments.metrics.is_empty() {
            values.extend(evaluator.counters(tally));
        }
        for item in arguments.metrics.iter().flat_map(|list| split_list(list)) {
            let names = Library::expand(item);
            let own = names
                .iter()
                .map(|name| evaluator.metric(tally, name))
                .collect::<Result<Vec<_>, _>>()?;
            values.extend(
                own.into_iter()
                    .filter(|one| one.value.is_some() || names.len() == 1),
            );
        }
    }
    Ok(rows(values))
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let (mut profile, top) = (
        arguments.hints.open(context, &arguments.input)?,
        arguments.top.unwrap_or(usize::MAX),
    );
    crate::input::add_traced_kernels(&mut profile);
    let wants_values = arguments.counters || !arguments.metrics.is_empty();
    let rows = match arguments
        .by
        .unwrap_or(if wants_values && profile.dispatches.is_empty() {
            By::Gpu
        } else {
            By::Kernel
        }) {
        by if wants_values || by == By::Gpu => values(context, arguments, &profile, by)?,
        By::Scope => rows(Tree::new(&profile).times(&profile).into_iter().take(top)),
        _ => rows(
            gpmu_analysis::kernels::times(&profile)
                .into_iter()
                .take(top),
        ),
    };
    if rows.is_empty() {
        output::say(format_args!(
            "{} has none of that; 'gpmu report' shows what it has",
            arguments.input.display()
        ));
    }
    let hidden: &[&str] = if context.format() == Format::Table && profile.gpus.len() < 2 {
        &["gpu", "reason"]
    } else {
        &["reason"]
    };
    output::print_labelled(context.format(), hidden, rows, profile.simulated)
}
