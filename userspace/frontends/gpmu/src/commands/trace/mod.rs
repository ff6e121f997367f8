//! `gpmu trace`.

mod counters;
mod sample;
mod scope;

use std::path::PathBuf;

use anyhow::Result;
use gpmu_analysis::trace::bins::Bins;
use gpmu_analysis::trace::costs::{self, Mode};
use gpmu_analysis::trace::flame::{self, Stacking};
use gpmu_analysis::trace::occupancy::{self, By};
use gpmu_analysis::trace::{deps, flow, markers, memory, pipes, summary, waves};
use gpmu_export::table::rows;
use gpmu_profile::trace::Detail;
use gpmu_sqtt::State;

use self::scope::{Clipping, Scope};
use super::one_of;
use crate::Usage;
use crate::context::Context;
use crate::output::{self, Cell, Format, row};

const MODES: [(&str, Mode); 3] = [("sum", Mode::Sum), ("mean", Mode::Mean), ("max", Mode::Max)];
const GROUPS: [(&str, By); 5] = [
    ("kernel", By::Kernel),
    ("se", By::Se),
    ("cu", By::Cu),
    ("simd", By::Simd),
    ("wave", By::Wave),
];
const STACKINGS: [(&str, Stacking); 4] = [
    ("instruction", Stacking::Instruction),
    ("source", Stacking::Source),
    ("inline", Stacking::Inline),
    ("marker", Stacking::Marker),
];
const BAR: f64 = 30.0;

#[derive(clap::Args)]
pub(crate) struct Binned {
    #[command(flatten)]
    scope: Scope,
    /// Show it in so many bins
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    bins: Option<u16>,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the runs of a capture
    Runs(Scope),
    /// Show the hits, latency, stall and idle cycles of each instruction or line of source
    Stats {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        clipping: Clipping,
        /// How the executions of an instruction make one figure
        #[arg(long, value_parser = one_of(MODES), ignore_case = true, default_value = "sum")]
        mode: Mode,
        /// What makes a row
        #[arg(long, value_parser = one_of([("instruction", false), ("source", true)]), ignore_case = true, default_value = "instruction")]
        by: std::primitive::bool,
        /// Work out the cycles that other work hid, which loads every event
        #[arg(long)]
        hidden: bool,
        /// Also show the instructions that did not run
        #[arg(long)]
        all: bool,
    },
    /// Show the instructions with the most cycles that nothing hid, or with --bins a histogram along the code
    Hotspots {
        #[command(flatten)]
        binned: Binned,
        #[command(flatten)]
        clipping: Clipping,
        /// Show so many
        #[arg(long, value_name = "N", default_value_t = 20, conflicts_with = "bins")]
        top: usize,
    },
    /// Show the traced waves
    Waves(Scope),
    /// Show every executed instruction
    Events(Scope),
    /// Show which loads and stores each wait waited for
    Deps(Scope),
    /// Show where branches went, and how often
    Branches(Scope),
    /// Show the loops, and the cycles of their iterations
    Loops(Scope),
    /// Show how busy each pipe was, and its bubbles
    #[command(visible_alias = "utilisation", alias = "utilization")]
    Pipes(Scope),
    /// Show how long waves were idle, executing, waiting and stalled
    States(Binned),
    /// Show the waves of all CUs
    Occupancy {
        #[command(flatten)]
        binned: Binned,
        /// What makes a row
        #[arg(long, value_parser = one_of(GROUPS), ignore_case = true, default_value = "kernel")]
        by: By,
    },
    /// Show the dispatches
    Dispatches(Scope),
    /// Show the scopes and points that waves marked
    Markers(Scope),
    /// Estimate the latency of memory instructions, from a level counter
    Memory(Scope),
    /// Show perfmons, streaming counters and what is derived from them
    Counters(counters::Arguments),
    /// Write a flame graph, as folded stacks or SVG
    Flame {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        clipping: Clipping,
        /// What the frames are
        #[arg(long, value_parser = one_of(STACKINGS), ignore_case = true, default_value = "instruction")]
        by: Stacking,
        /// Leave out the cycles that other work hid
        #[arg(long)]
        non_hidden: bool,
        /// Write SVG, as a file that ends in .svg does
        #[arg(long)]
        svg: bool,
        /// Write to this file
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Replace that file if it exists
        #[arg(short, long)]
        force: bool,
    },
    /// Write a synthetic trace, to try these commands without a GPU
    Sample(sample::Arguments),
}

/// Adds a bar for each row's share, which only a table shows.
fn with_bars(format: Format, mut rows: Vec<Vec<Cell>>) -> Vec<Vec<Cell>> {
    let share = |row: &Vec<Cell>| {
        row.iter()
            .find(|(name, _)| name == "share_percent")
            .and_then(|(_, share)| share.as_f64())
            .unwrap_or(0.0)
    };
    let largest = rows.iter().map(share).fold(f64::MIN_POSITIVE, f64::max);
    for row in rows.iter_mut().filter(|_| format == Format::Table) {
        let at = row
            .iter()
            .position(|(name, _)| name == "share_percent")
            .map_or(0, |at| at + 1);
        row.insert(
            at,
            (
                "".into(),
                "█"
                    .repeat((BAR * share(row) / largest).round() as usize)
                    .into(),
            ),
        );
    }
    rows
}

/// A row for each bin of each series.
fn over_time(
    column: &'static str,
    series: impl IntoIterator<Item = (serde_json::Value, Bins)>,
) -> Vec<Vec<Cell>> {
    let rows = |(name, bins): (serde_json::Value, Bins)| {
        let row = |(bin, mean): (usize, f64)| row!(column => name, "begin" => bins.start(bin), "end" => bins.start(bin + 1), "mean_waves" => mean);
        bins.means()
            .into_iter()
            .enumerate()
            .map(row)
            .collect::<Vec<_>>()
    };
    series.into_iter().flat_map(rows).collect()
}

pub(crate) fn run(context: &Context, command: &Command) -> Result<()> {
    const LONG: &[&str] = &["class", "function", "codeobj"];
    let format = context.format();
    match command {
        Command::Runs(scope) => scope.print(format, &[], Detail::Events, |study, _| {
            Ok(rows([summary::summary(study)]))
        }),
        Command::Stats {
            scope,
            clipping,
            mode,
            by: by_source,
            hidden,
            all,
        } => {
            let needs_waves = scope.is_narrowed() || *hidden || *mode == Mode::Max;
            scope.print(
                format,
                LONG,
                if needs_waves {
                    Detail::Events
                } else {
                    Detail::Totals
                },
                |study, selection| {
                    let figures =
                        costs::figures_by_rule(study, selection, clipping.rule(), *mode, *hidden);
                    Ok(if *by_source {
                        rows(costs::by_source(study, &figures))
                    } else {
                        rows(costs::stats(study, &figures, *all))
                    })
                },
            )
        }
        Command::Hotspots {
            binned: Binned { scope, bins },
            clipping,
            top,
        } => scope.print(format, LONG, Detail::Events, |study, selection| {
            let figures =
                costs::figures_by_rule(study, selection, clipping.rule(), Mode::Sum, true);
            Ok(match bins {
                Some(bins) => with_bars(
                    format,
                    rows(costs::histogram(study, &figures, (*bins).into())),
                ),
                None => rows(costs::costliest(study, &figures, *top)),
            })
        }),
        Command::Waves(scope) => scope.print_of_waves(format, |study, selection| {
            rows(waves::waves(study, selection))
        }),
        Command::Events(scope) => {
            scope.print_batches(format, &[], Detail::Events, |study, selection, print| {
                selection
                    .waves(study)
                    .try_for_each(|(wave, _)| print(rows(waves::events(study, selection, wave))))
            })
        }
        Command::Deps(scope) => scope.print_of_waves(format, |study, selection| {
            rows(deps::dependencies(study, selection))
        }),
        Command::Branches(scope) => scope.print_of_waves(format, |study, selection| {
            rows(flow::branches(study, selection))
        }),
        Command::Loops(scope) => scope.print_of_waves(format, |study, selection| {
            rows(flow::loops(study, selection))
        }),
        Command::Pipes(scope) => scope.print_of_waves(format, |study, selection| {
            rows(pipes::utilisation(study, selection))
        }),
        Command::States(Binned { scope, bins }) => {
            scope
                .aligned_if(bins.is_some())
                .print_of_waves(format, |study, selection| match bins {
                    Some(bins) => over_time(
                        "state",
                        State::ALL
                            .map(|state| state.name().into())
                            .into_iter()
                            .zip(waves::states_over_time(study, selection, (*bins).into())),
                    ),
                    None => with_bars(
                        format,
                        rows(
                            waves::states(study, selection)
                                .into_iter()
                                .filter(|state| state.share_percent.is_some()),
                        ),
                    ),
                })
        }
        Command::Occupancy {
            binned: Binned { scope, bins },
            by,
        } => scope.aligned_if(bins.is_some() || *by == By::Kernel).print(
            format,
            &[],
            Detail::Events,
            |study, selection| {
                let series = |bins: u16| {
                    occupancy::over_time(study, selection, bins.into(), *by == By::Se).into_iter()
                };
                Ok(match (*bins, by) {
                    (None, _) => rows(occupancy::occupancy(study, selection, *by)),
                    (Some(bins), By::Se) => {
                        over_time("se", series(bins).map(|(se, bins)| (se.into(), bins)))
                    }
                    (Some(bins), By::Kernel) => over_time(
                        "kernel",
                        series(bins).map(|(kernel, bins)| {
                            ((*study.kernels[kernel as usize].name).into(), bins)
                        }),
                    ),
                    _ => return Err(Usage("--bins goes with --by kernel or --by se".into()).into()),
                })
            },
        ),
        Command::Dispatches(scope) => {
            let scope = scope.aligned_if(true);
            scope.print(format, &[], Detail::Events, |study, _| {
                Ok(rows(occupancy::dispatches(study)))
            })
        }
        Command::Markers(scope) => scope.print(format, &[], Detail::Events, |study, selection| {
            Ok(rows(markers::markers(study, selection)))
        }),
        Command::Memory(scope) => scope.print(format, &[], Detail::Events, |study, selection| {
            Ok(rows(
                memory::latencies(study, selection).map_err(anyhow::Error::msg)?,
            ))
        }),
        Command::Counters(arguments) => counters::run(format, arguments),
        Command::Flame {
            scope,
            clipping,
            by,
            non_hidden,
            svg,
            output,
            force,
        } => {
            let (study, selection) = scope.one()?;
            let (root, label) = (
                flame::flame_by_rule(&study, &selection, clipping.rule(), *by, *non_hidden),
                if study.synthetic { " (synthetic)" } else { "" },
            );
            let measure = match (study.samples.is_some(), *non_hidden) {
                (true, _) => "samples",
                (false, true) => "non-hidden cycles",
                (false, false) => "all cycles",
            };
            let title = format!("Run {}{label}: {measure}", study.run);
            let is_svg = *svg
                || output
                    .as_ref()
                    .and_then(|path| path.extension())
                    .is_some_and(|ending| ending.eq_ignore_ascii_case("svg"));
            let text = match format {
                _ if is_svg => gpmu_export::flame::svg(&root, &title),
                Format::Json => serde_json::to_string(&root)? + "\n",
                _ => gpmu_export::flame::folded(&root),
            };
            output::write_whole(output.as_deref(), *force, |out| {
                Ok(out.write_all(text.as_bytes())?)
            })
        }
        Command::Sample(arguments) => sample::run(arguments),
    }
}
