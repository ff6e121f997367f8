//! Which table of a thread trace is wanted, and how much of the run that takes.

use gpmu_analysis::trace::costs::{self, Mode, StatsOptions, instruction_stats};
use gpmu_analysis::trace::occupancy::{self, OccupancyBy};
use gpmu_analysis::trace::{
    RangeRule, Selection, TraceAnalysis, classes, deps, flow, markers, memory, pipes, summary,
    waves,
};
use gpmu_profile::trace::Detail;

use super::ranking::Ranking;
use super::tables::{self, instruction_table};
use crate::columns;
use crate::error::Error;
use crate::run::{Clocks, TraceRun};
use crate::table::{Table, TableId};

/// What a count of waves over time is split by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// The state of each traced wave.
    State,
    /// The kernel of each wave.
    Kernel,
    /// The shader engine of each wave.
    Engine,
}

/// A table of a thread trace. Each is a command under `gpmu trace`.
#[derive(Clone, Copy, Debug)]
pub enum TraceQuery {
    /// The run at a glance.
    Summary,
    /// The cycles of each instruction, in order of address.
    Instructions {
        /// How the executions of an instruction are counted.
        options: StatsOptions,
        /// Whether the instructions that never ran are listed too.
        with_unexecuted: bool,
        /// Which of them are wanted, and in what order.
        ranking: Ranking,
    },
    /// The cycles of each line of source.
    SourceLines(StatsOptions, Ranking),
    /// The cycles of each class of instructions.
    Classes(StatsOptions, Ranking),
    /// The instructions with the most exposed latency.
    Hotspots {
        /// How events that cross the ends of the selected range are counted.
        range_rule: RangeRule,
        /// The number of instructions to list.
        top: usize,
    },
    /// The cycles of equal stretches of the code.
    Histogram {
        /// How events that cross the ends of the selected range are counted.
        range_rule: RangeRule,
        /// The number of stretches.
        bins: usize,
    },
    /// The traced waves.
    Waves,
    /// Each wait, with the memory instructions that it waited for.
    Dependencies,
    /// The branches.
    Branches,
    /// The loops.
    Loops,
    /// How busy each pipe was.
    Pipes,
    /// The cycles that waves spent in each state.
    States,
    /// The waves that were resident on all CUs, in groups.
    ResidentWaves(OccupancyBy),
    /// The mean number of waves in each bin of time.
    WavesOverTime {
        /// What the waves are split by.
        series: Series,
        /// The number of bins.
        bins: usize,
    },
    /// The dispatches.
    Dispatches,
    /// The scopes and points that waves marked.
    Markers,
    /// The estimated latency of each memory instruction.
    MemoryLatency,
}

impl TraceQuery {
    /// Totals take constant memory, and are enough for sums and means over a whole run.
    pub fn detail(&self, selection: &Selection) -> Detail {
        let (Self::Instructions { options, .. }
        | Self::SourceLines(options, _)
        | Self::Classes(options, _)) = self
        else {
            return Detail::Events;
        };
        let is_whole_run = *selection == Selection::default();
        if is_whole_run && !options.with_hidden && options.mode != Mode::Max {
            Detail::Totals
        } else {
            Detail::Events
        }
    }

    /// Returns whether a row adds up several engines over time, which needs them on one clock.
    fn sums_engines(&self) -> bool {
        matches!(
            self,
            Self::WavesOverTime { .. }
                | Self::ResidentWaves(OccupancyBy::Kernel)
                | Self::Dispatches
        )
    }

    /// Returns whether the table is made from traced waves, which a listing of totals lacks.
    pub fn needs_waves(&self) -> bool {
        matches!(
            self,
            Self::Waves
                | Self::Dependencies
                | Self::Branches
                | Self::Loops
                | Self::Pipes
                | Self::States
                | Self::WavesOverTime {
                    series: Series::State,
                    ..
                }
        )
    }

    /// Reads as much of a run as this table needs. Its clocks are aligned if the user asks for
    /// that, or if the table needs it.
    pub fn prepare(&self, run: &TraceRun, selection: &Selection, clocks: Clocks) -> TraceAnalysis {
        let clocks = if self.sums_engines() {
            Clocks::Aligned
        } else {
            clocks
        };
        run.read(self.detail(selection), clocks)
    }

    /// Makes the table for a part of a run.
    pub fn table(&self, trace: &TraceAnalysis, selection: &Selection) -> Result<Table, Error> {
        Ok(match *self {
            Self::Summary => {
                columns::waves::runs().table(TableId::Runs, [&summary::summary(trace)])
            }
            Self::Instructions {
                options,
                with_unexecuted,
                ranking,
            } => {
                let stats = instruction_stats(trace, selection, options);
                let mut rows = costs::stats(trace, &stats, with_unexecuted);
                ranking.apply(&mut rows, |row| &row.figures);
                instruction_table(TableId::Instructions, &rows)
            }
            Self::SourceLines(options, ranking) => {
                let stats = instruction_stats(trace, selection, options);
                let mut rows = costs::by_source(trace, &stats);
                ranking.apply(&mut rows, |row| &row.figures);
                columns::instructions::source_lines().table(TableId::SourceLines, &rows)
            }
            Self::Classes(options, ranking) => {
                let stats = instruction_stats(trace, selection, options);
                let mut rows = classes::by_class(trace, &stats);
                ranking.apply(&mut rows, |row| &row.figures);
                columns::instructions::classes().table(TableId::Classes, &rows)
            }
            Self::Hotspots { range_rule, top } => {
                let options = StatsOptions::sum_with_hidden(range_rule);
                let stats = instruction_stats(trace, selection, options);
                instruction_table(TableId::Hotspots, &costs::costliest(trace, &stats, top))
            }
            Self::Histogram { range_rule, bins } => {
                let options = StatsOptions::sum_with_hidden(range_rule);
                let stats = instruction_stats(trace, selection, options);
                let rows = costs::histogram(trace, &stats, bins);
                columns::instructions::histogram().table(TableId::Histogram, &rows)
            }
            Self::Waves => {
                let rows = waves::waves(trace, selection);
                columns::waves::waves().table(TableId::Waves, &rows)
            }
            Self::Dependencies => {
                let rows = deps::dependencies(trace, selection);
                columns::instructions::dependencies().table(TableId::Dependencies, &rows)
            }
            Self::Branches => {
                let rows = flow::branches(trace, selection);
                columns::instructions::branches().table(TableId::Branches, &rows)
            }
            Self::Loops => {
                let rows = flow::loops(trace, selection);
                columns::instructions::loops().table(TableId::Loops, &rows)
            }
            Self::Pipes => {
                let rows = pipes::utilisation(trace, selection);
                columns::waves::pipes().table(TableId::Pipes, &rows)
            }
            Self::States => {
                let mut rows = waves::states(trace, selection);
                rows.retain(|state| state.share_percent.is_some());
                columns::waves::states().table(TableId::States, &rows)
            }
            Self::ResidentWaves(by) => {
                let rows = occupancy::occupancy(trace, selection, by);
                columns::waves::resident_waves().table(TableId::ResidentWaves, &rows)
            }
            Self::WavesOverTime { series, bins } => match series {
                Series::State => tables::states_over_time(trace, selection, bins),
                Series::Kernel => tables::kernels_over_time(trace, selection, bins),
                Series::Engine => tables::engines_over_time(trace, selection, bins),
            },
            Self::Dispatches => {
                let rows = occupancy::dispatches(trace);
                columns::waves::dispatches().table(TableId::Dispatches, &rows)
            }
            Self::Markers => {
                let rows = markers::markers(trace, selection);
                columns::waves::markers().table(TableId::Markers, &rows)
            }
            Self::MemoryLatency => {
                let rows = memory::estimate_latencies(trace, selection)?;
                columns::instructions::memory_latency().table(TableId::MemoryLatency, &rows)
            }
        })
    }
}

/// Checks that a selection makes sense for a run. It returns a warning if the selection is valid
/// but has no wave in it.
pub fn check_selection(
    trace: &TraceAnalysis,
    selection: &Selection,
) -> Result<Option<String>, Error> {
    let run = trace.run;
    let count = trace.waves.len();
    let has_only_totals = trace.engines.is_empty() && trace.spm.is_none();
    if has_only_totals && *selection != Selection::default() {
        return Err(Error::OnlyTotals { run });
    }
    if selection.wave.is_some_and(|wave| wave >= count) {
        return Err(Error::NoSuchWave { run, count });
    }
    if count == 0 || selection.waves(trace).next().is_some() {
        return Ok(None);
    }
    let span = trace.span();
    Ok(Some(format!(
        "run {run}: no traced wave is in that selection; its waves ran in cycles {}:{}",
        span.start, span.end
    )))
}
