//! Sums up the selected events for each instruction.
//!
//! There are three ways to the sums, and the fastest one that applies is taken: the totals that
//! came with the trace, the index of prefix sums, or a scan of the selected events on all cores.

use std::ops::Range;

use gpmu_profile::trace::{Cost, Trace, Wave};
use rayon::prelude::*;
use serde::Deserialize;

use super::stats::InstructionStats;
use crate::trace::analysis::TraceAnalysis;
use crate::trace::clip::RangeRule;
use crate::trace::events::{MAX_OVERLAPPING_EVENTS, SelectedEvent, start_of_walk, visit_events};
use crate::trace::hidden::{Hints, TraceWork};
use crate::trace::pipes::BusyPipes;
use crate::trace::prefix_sums::SplitRange;
use crate::trace::selection::Selection;
use crate::trace::sums::CycleSums;

/// Each job of a scan has its own sums for every line, so the jobs are kept few and large.
const MAX_JOBS: usize = 16;
const MIN_EVENTS_PER_JOB: usize = 100_000;

/// How the cycles of an instruction's executions are combined into one number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The sum over the executions.
    #[default]
    Sum,
    /// The mean of an execution.
    Mean,
    /// The most that any execution took.
    Max,
}

impl Mode {
    /// Takes more executions into the sums of a line. A mean is divided only at the end.
    #[inline]
    fn combine(self, sums: &mut CycleSums, more: CycleSums) {
        match self {
            Self::Sum | Self::Mean => sums.add(more),
            Self::Max => sums.keep_max(more),
        }
    }
}

/// How [`instruction_stats`] sums up the selected events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatsOptions {
    /// How the selection's range counts the events that cross its ends.
    pub range_rule: RangeRule,
    /// How the executions of an instruction are combined.
    pub mode: Mode,
    /// Whether to work out the hidden latency too, which takes a pass over every event.
    pub with_hidden: bool,
}

impl StatsOptions {
    /// Returns the options that sum the cycles and the hidden latency, which is what ranking
    /// instructions by their exposed latency needs.
    pub fn sum_with_hidden(range_rule: RangeRule) -> Self {
        Self {
            range_rule,
            mode: Mode::Sum,
            with_hidden: true,
        }
    }
}

/// The statistics of each of the trace's lines, over the selected events.
///
/// A trace without waves has only totals. It gives those, or their means, whatever is selected.
pub fn instruction_stats(
    analysis: &TraceAnalysis,
    selection: &Selection,
    options: StatsOptions,
) -> Vec<InstructionStats> {
    let totals_suffice =
        *selection == Selection::default() && options.mode != Mode::Max && !options.with_hidden;
    let uses_totals = totals_suffice || analysis.waves.is_empty();
    let sums = if uses_totals {
        let totals = analysis.totals.iter();
        totals.map(|&cost| CycleSums::new(cost, 0)).collect()
    } else if let Some(sums) = sum_with_index(analysis, selection, options) {
        sums
    } else {
        scan(analysis, selection, options)
    };
    stats_from_sums(analysis, sums, options, uses_totals)
}

/// The sums of each line over all events, with their hidden latency.
///
/// This does not make the analysis keep the hidden latency of each event. So it is quicker than
/// [`instruction_stats`] for a single query, and may be called in a job of rayon's.
pub(in crate::trace) fn whole_stats(
    analysis: &TraceAnalysis,
    pipes: &BusyPipes,
) -> Vec<InstructionStats> {
    let all = Selection::default();
    let options = StatsOptions::sum_with_hidden(RangeRule::ByStart);
    if analysis.waves.is_empty() || analysis.has_hidden() {
        return instruction_stats(analysis, &all, options);
    }
    let work = TraceWork::new(analysis, pipes);
    let sums = sum_in_jobs(analysis, &all, options.mode, |waves, sums| {
        let mut hints = Hints::default();
        for (_, wave) in waves {
            work.visit_events(wave, &mut hints, |event, cost, hidden| {
                sums[event.site() as usize].add(CycleSums::new(cost, hidden.into()));
            });
        }
    });
    stats_from_sums(analysis, sums, options, false)
}

fn stats_from_sums(
    analysis: &TraceAnalysis,
    sums: Vec<CycleSums>,
    options: StatsOptions,
    uses_totals: bool,
) -> Vec<InstructionStats> {
    // PC samples have no cycles, and totals do not tell the maximum.
    let has_cycles = analysis.samples.is_none() && !(uses_totals && options.mode == Mode::Max);
    let has_stalls = has_cycles && (analysis.has_stalls || !uses_totals);
    let has_hidden = options.with_hidden && !uses_totals;
    let mut stats = Vec::with_capacity(sums.len());
    for line in sums {
        let divisor = match options.mode {
            Mode::Mean => line.hits.max(1) as f64,
            Mode::Sum | Mode::Max => 1.0,
        };
        stats.push(InstructionStats {
            hits: line.hits,
            latency: has_cycles.then_some(line.latency as f64 / divisor),
            stall: has_stalls.then_some(line.stall as f64 / divisor),
            idle: has_stalls.then_some(line.idle as f64 / divisor),
            hidden: has_hidden.then_some(line.hidden as f64 / divisor),
        });
    }
    stats
}

/// The sums of each line, from a visit to every selected event.
fn scan(analysis: &TraceAnalysis, selection: &Selection, options: StatsOptions) -> Vec<CycleSums> {
    let hidden = options.with_hidden.then(|| analysis.hidden());
    sum_in_jobs(analysis, selection, options.mode, |waves, sums| {
        for &(index, wave) in waves {
            let hidden_in_wave = hidden.map_or(&[][..], |hidden| &hidden[index]);
            visit_events(wave, selection, options.range_rule, |event| {
                let line = &mut sums[wave.events[event.index].site() as usize];
                options.mode.combine(line, event.sums(hidden_in_wave));
            });
        }
    })
}

/// Divides the selected waves among jobs, and combines their sums. A job gets its waves with their
/// indices in the trace, and adds to sums of its own for each line.
fn sum_in_jobs(
    trace: &Trace,
    selection: &Selection,
    mode: Mode,
    job: impl Fn(&[(usize, &Wave)], &mut [CycleSums]) + Sync,
) -> Vec<CycleSums> {
    let waves: Vec<(usize, &Wave)> = selection.waves(trace).collect();
    let events: usize = waves.iter().map(|(_, wave)| wave.events.len()).sum();
    let jobs = (events / MIN_EVENTS_PER_JOB).clamp(1, MAX_JOBS);
    let waves_per_job = waves.len().div_ceil(jobs).max(1);
    let no_sums = || vec![CycleSums::default(); trace.lines.len()];
    let sums_of_jobs: Vec<Vec<CycleSums>> = waves
        .par_chunks(waves_per_job)
        .map(|waves| {
            let mut sums = no_sums();
            job(waves, &mut sums);
            sums
        })
        .collect();

    let mut sums = no_sums();
    for sums_of_job in sums_of_jobs {
        for (line, more) in sums.iter_mut().zip(sums_of_job) {
            mode.combine(line, more);
        }
    }
    sums
}

/// The sums of each line from the index, if it has been built and can answer this query.
fn sum_with_index(
    analysis: &TraceAnalysis,
    selection: &Selection,
    options: StatsOptions,
) -> Option<Vec<CycleSums>> {
    if options.mode == Mode::Max || !selection.is_only_a_range() {
        return None;
    }
    let range = selection.range.clone().unwrap_or(0..u64::MAX);
    let SplitRange { middle, ends } = analysis.prefix_sums()?.split(&range)?;

    // The index counts each event by its start, so the ends have to be counted that way too.
    let by_start = StatsOptions {
        range_rule: RangeRule::ByStart,
        ..options
    };
    let mut sums = middle;
    for end in ends {
        if end.is_empty() {
            continue;
        }
        let sums_of_end = scan(analysis, &Selection::of_range(end), by_start);
        for (line, more) in sums.iter_mut().zip(sums_of_end) {
            line.add(more);
        }
    }

    if options.range_rule == RangeRule::Clip && selection.range.is_some() {
        let hidden = options.with_hidden.then(|| analysis.hidden());
        for (index, wave) in selection.waves(analysis) {
            let hidden_in_wave = hidden.map_or(&[][..], |hidden| &hidden[index]);
            clip_ends(wave, &range, hidden_in_wave, &mut sums);
        }
    }
    Some(sums)
}

/// Turns a wave's part of the sums from [`RangeRule::ByStart`] into [`RangeRule::Clip`]. The rules
/// differ only in the few events near the ends of the range, so only those are visited.
fn clip_ends(wave: &Wave, range: &Range<u64>, hidden_in_wave: &[u32], sums: &mut [CycleSums]) {
    if range.start <= wave.begin && wave.end < range.end {
        return;
    }
    let in_range = Selection::of_range(range.clone()).events(wave);
    // In a short range, the events near one end are near the other too, and must count only once.
    let mut corrected_until = 0;
    for edge in [in_range.start, in_range.end] {
        let near_edge =
            edge.saturating_sub(MAX_OVERLAPPING_EVENTS)..wave.events.len().min(edge + 1);
        // The idle time of those events depends on when the events before them ended.
        let first = near_edge.start.saturating_sub(MAX_OVERLAPPING_EVENTS);
        let mut latest_end = start_of_walk(wave, first);
        for index in first..near_edge.end {
            let event = wave.events[index];
            let whole = Cost::of(event, &mut latest_end);
            if index < near_edge.start.max(corrected_until) {
                continue;
            }
            let clipped = RangeRule::Clip.apply(event, whole, range);
            let by_start = RangeRule::ByStart.apply(event, whole, range);
            let line = &mut sums[event.site() as usize];
            line.add(SelectedEvent::new(index, whole, clipped).sums(hidden_in_wave));
            line.subtract(SelectedEvent::new(index, whole, by_start).sums(hidden_in_wave));
        }
        corrected_until = near_edge.end;
    }
}
