//! What each instruction and each line of source cost.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::trace::{Cost, Line, STALL_REASONS, Trace, Wave, on_all_cores};
use serde::Serialize;

use super::{RangeRule, Selection, TraceAnalysis};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{Bin, Figures, Named, SourceStat, Stat, figures, figures_by_rule};

/// An event that started this many before another has ended by then.
const OVERLAP: usize = 256;

/// How the executions of an instruction make one figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Their sum.
    #[default]
    Sum,
    /// Their mean.
    Mean,
    /// The largest.
    Max,
}

/// Cycles. Hidden ones are a part of the latency and the idle time together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace stats'")]
pub struct InstructionStats {
    pub hits: u64,
    pub latency: Option<f64>,
    pub stall: Option<f64>,
    pub idle: Option<f64>,
    pub hidden: Option<f64>,
}

impl InstructionStats {
    /// The latency and the idle time; or for PC sampling, the samples.
    pub fn weight(&self) -> f64 {
        self.latency.map_or(self.hits as f64, |latency| {
            latency + self.idle.unwrap_or(0.0)
        })
    }

    /// The part of the weight that nothing covered.
    pub fn exposed(&self) -> f64 {
        (self.weight() - self.hidden.unwrap_or(0.0)).max(0.0)
    }

    fn plus(self, other: Self) -> Self {
        let add = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        let (latency, stall) = (
            add(self.latency, other.latency),
            add(self.stall, other.stall),
        );
        Self {
            hits: self.hits.saturating_add(other.hits),
            latency,
            stall,
            idle: add(self.idle, other.idle),
            hidden: add(self.hidden, other.hidden),
        }
    }
}

impl std::iter::Sum for InstructionStats {
    fn sum<I: Iterator<Item = Self>>(figures: I) -> Self {
        figures.fold(Self::default(), Self::plus)
    }
}

/// What a selection takes of one event.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// The index of the event in its wave.
    pub(super) index: usize,
    pub(super) cost: Cost,
    /// The latency and idle cycles of the whole event.
    whole: u64,
}

impl Part {
    /// The part's hidden cycles, from those of the whole event. A clipped event has its proportion of them.
    pub(super) fn hidden(&self, of_whole: u32) -> u64 {
        let own = self.cost.latency + self.cost.idle;
        if own == self.whole {
            return of_whole.into();
        }
        (u128::from(of_whole) * u128::from(own) / u128::from(self.whole)) as u64
    }

    fn tally(&self, hidden: &[u32]) -> Tally {
        let Cost {
            hits,
            latency,
            stall,
            idle,
        } = self.cost;
        [
            hits,
            latency,
            stall,
            idle,
            hidden
                .get(self.index)
                .map_or(0, |&cycles| self.hidden(cycles)),
        ]
    }
}

/// Calls `take` with each instruction of a wave that the selection takes any of.
#[inline]
pub(super) fn each_part(
    selection: &Selection,
    rule: RangeRule,
    wave: &Wave,
    mut take: impl FnMut(Part),
) {
    let starting = selection.events(wave);
    let first = if selection.iteration.is_some() {
        0
    } else {
        starting.start.saturating_sub(OVERLAP)
    };
    // The gap before the next event can reach into the range.
    let last = wave.events.len().min(starting.end + 1);
    let mut reached = if first == 0 {
        wave.begin
    } else {
        wave.events[first].time()
    };
    let mut executions = BTreeMap::new();
    for (index, &event) in wave.events[..last].iter().enumerate().skip(first) {
        let whole = Cost::of(event, &mut reached);
        if let Some(wanted) = selection.iteration {
            let count = executions.entry(event.site()).or_insert(0);
            *count += 1;
            if *count - 1 != wanted {
                continue;
            }
        }
        let cost = selection
            .range
            .as_ref()
            .map_or(whole, |range| rule.apply(event, whole, range));
        if cost.hits > 0 {
            take(Part {
                index,
                cost,
                whole: whole.latency + whole.idle,
            });
        }
    }
}

/// Calls `take` with the index and the cost of each selected instruction of a wave that starts in the range.
#[inline]
pub(super) fn each(selection: &Selection, wave: &Wave, mut take: impl FnMut(usize, Cost)) {
    each_part(selection, RangeRule::ByStart, wave, |part| {
        take(part.index, part.cost)
    });
}

/// Hits, latency, stall, idle and hidden cycles.
pub(super) type Tally = [u64; 5];

/// Turns the sums of the events that start in a range into those of the events clipped to it. Only the
/// few events of each wave that are near the range's ends differ.
fn clip_ends(study: &TraceAnalysis, range: &Range<u64>, has_hidden: bool, sums: &mut [Tally]) {
    let selection = Selection {
        range: Some(range.clone()),
        ..Selection::default()
    };
    for (number, wave) in selection.waves(study) {
        if range.start <= wave.begin && wave.end < range.end {
            continue;
        }
        let hidden = if has_hidden {
            &*study.hidden()[number]
        } else {
            &[]
        };
        let starting = selection.events(wave);
        let near = |edge: usize| edge.saturating_sub(OVERLAP)..wave.events.len().min(edge + 1);
        let mut done = 0;
        for indices in [near(starting.start), near(starting.end)] {
            let first = indices.start.saturating_sub(OVERLAP);
            let mut reached = if first == 0 {
                wave.begin
            } else {
                wave.events[first].time()
            };
            for index in first..indices.end {
                let event = wave.events[index];
                let whole = Cost::of(event, &mut reached);
                if index < indices.start.max(done) {
                    continue;
                }
                let part = |rule: RangeRule| Part {
                    index,
                    cost: rule.apply(event, whole, range),
                    whole: whole.latency + whole.idle,
                };
                let sum = &mut sums[event.site() as usize];
                super::index::add(sum, part(RangeRule::Clip).tally(hidden), u64::wrapping_add);
                super::index::add(
                    sum,
                    part(RangeRule::ByStart).tally(hidden),
                    u64::wrapping_sub,
                );
            }
            done = indices.end;
        }
    }
}

fn tally(
    study: &TraceAnalysis,
    selection: &Selection,
    rule: RangeRule,
    is_max: bool,
    has_hidden: bool,
) -> Vec<Tally> {
    let is_all = !is_max
        && Selection {
            range: None,
            ..selection.clone()
        } == Selection::default();
    let split = study
        .index
        .get()
        .filter(|_| is_all)
        .and_then(|index| index.split(selection.range.as_ref().unwrap_or(&(0..u64::MAX))));
    let Some((mut sums, ends)) = split else {
        return scan(study, selection, rule, is_max, has_hidden);
    };
    for range in ends.into_iter().filter(|range| !range.is_empty()) {
        let selection = Selection {
            range: Some(range),
            ..Selection::default()
        };
        let end = scan(study, &selection, RangeRule::ByStart, false, has_hidden);
        for (sum, more) in sums.iter_mut().zip(end) {
            super::index::add(sum, more, u64::wrapping_add);
        }
    }
    if let (RangeRule::Clip, Some(range)) = (rule, &selection.range) {
        clip_ends(study, range, has_hidden, &mut sums);
    }
    sums
}

fn scan(
    study: &TraceAnalysis,
    selection: &Selection,
    rule: RangeRule,
    is_max: bool,
    has_hidden: bool,
) -> Vec<Tally> {
    let merge = |into: &mut Tally, one: Tally| {
        into[0] += one[0];
        (1..5).for_each(|at| {
            into[at] = if is_max {
                into[at].max(one[at])
            } else {
                into[at].wrapping_add(one[at])
            }
        });
    };
    let (waves, hidden): (Vec<_>, _) = (
        selection.waves(study).collect(),
        has_hidden.then(|| study.hidden()),
    );
    let parts: Vec<_> = waves.chunks(waves.len().div_ceil(8).max(64)).collect();
    let tallies = on_all_cores(&parts, |waves| {
        let mut lines = vec![[0; 5]; study.lines.len()];
        for &(number, wave) in *waves {
            let hidden = hidden.map_or(&[][..], |hidden| &hidden[number]);
            each_part(selection, rule, wave, |part| {
                merge(
                    &mut lines[wave.events[part.index].site() as usize],
                    part.tally(hidden),
                );
            });
        }
        lines
    });
    let mut all = vec![[0; 5]; study.lines.len()];
    tallies.into_iter().for_each(|lines| {
        all.iter_mut()
            .zip(lines)
            .for_each(|(into, one)| merge(into, one))
    });
    all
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

/// The statistics of each of the trace's lines.
pub fn instruction_stats(
    study: &TraceAnalysis,
    selection: &Selection,
    options: StatsOptions,
) -> Vec<InstructionStats> {
    let StatsOptions {
        range_rule: rule,
        mode,
        with_hidden: has_hidden,
    } = options;
    let is_whole = study.waves.is_empty()
        || (*selection == Selection::default() && mode != Mode::Max && !has_hidden);
    let given = || {
        study
            .totals
            .iter()
            .map(|cost| [cost.hits, cost.latency, cost.stall, cost.idle, 0])
            .collect()
    };
    let tallies = if is_whole {
        given()
    } else {
        tally(study, selection, rule, mode == Mode::Max, has_hidden)
    };
    let has_cycles = study.samples.is_none() && !(is_whole && mode == Mode::Max);
    let has_stalls = has_cycles && (study.has_stalls || !is_whole);
    let figures = |[hits, latency, stall, idle, hidden]: Tally| {
        let value = |is_known: bool, cycles: u64| {
            is_known.then(|| {
                cycles as f64
                    / if mode == Mode::Mean {
                        hits.max(1) as f64
                    } else {
                        1.0
                    }
            })
        };
        InstructionStats {
            hits,
            latency: value(has_cycles, latency),
            stall: value(has_stalls, stall),
            idle: value(has_stalls, idle),
            hidden: value(has_hidden && !is_whole, hidden),
        }
    };
    tallies.into_iter().map(figures).collect()
}

/// Where an instruction is, and what it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace stats'")]
pub struct InstructionRef {
    pub codeobj: u64,
    pub vaddr: u64,
    pub text: String,
}

impl From<&Line> for InstructionRef {
    fn from(line: &Line) -> Self {
        let pc = line.address().unwrap_or_default();
        Self {
            codeobj: pc.object,
            vaddr: pc.vaddr,
            text: line.shown(),
        }
    }
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace stats'")]
pub struct InstructionRow {
    #[serde(skip)]
    pub line: u32,
    #[serde(flatten)]
    pub named: InstructionRef,
    #[serde(flatten)]
    pub figures: InstructionStats,
    /// Its share of all latency and idle time.
    pub share_percent: Option<f64>,
    pub class: &'static str,
    pub function: Option<String>,
    /// Its places in the source, innermost first.
    pub source: Option<String>,
    /// For PC sampling, the samples by what the wave was doing.
    #[serde(flatten)]
    pub samples: Option<serde_json::Map<String, serde_json::Value>>,
}

/// The instructions that ran, or with `all` their whole functions, by address.
pub fn stats(trace: &Trace, figures: &[InstructionStats], all: bool) -> Vec<InstructionRow> {
    let whole = figures.iter().map(InstructionStats::weight).sum();
    // Sampling by host trap finds only where a wave is, and not whether it could issue.
    let has_states = trace
        .samples
        .iter()
        .flatten()
        .any(|samples| samples.issued > 0 || samples.stalled > 0);
    let stat = |(index, (line, &figures)): (usize, (&Line, &InstructionStats))| {
        let samples = trace.samples.as_ref().map(|samples| {
            let reasons = STALL_REASONS
                .iter()
                .map(|reason| format!("stalled_{reason}"))
                .zip(samples[index].reasons);
            let counts = [
                ("issued".into(), samples[index].issued),
                ("stalled".into(), samples[index].stalled),
            ]
            .into_iter()
            .chain(reasons);
            counts
                .map(|(name, count)| (name, has_states.then_some(count).into()))
                .collect()
        });
        let source = line
            .stack
            .iter()
            .map(ToString::to_string)
            .reduce(|inner, outer| format!("{inner} -> {outer}"));
        let (class, function) = (
            if index == 0 {
                "unknown"
            } else {
                line.instruction.class.name()
            },
            Some(line.function.to_string()).filter(|name| !name.is_empty()),
        );
        InstructionRow {
            line: index as u32,
            named: line.into(),
            figures,
            share_percent: crate::percent(figures.weight(), whole),
            class,
            function,
            source,
            samples,
        }
    };
    trace
        .lines
        .iter()
        .zip(figures)
        .enumerate()
        .filter(|(index, (_, figures))| figures.hits > 0 || (all && *index > 0))
        .map(stat)
        .collect()
}

/// The instructions that cost most. Where hidden cycles are known, they do not count, in the shares too.
pub fn costliest(trace: &Trace, figures: &[InstructionStats], count: usize) -> Vec<InstructionRow> {
    let mut stats = stats(trace, figures, false);
    stats.sort_by(|a, b| b.figures.exposed().total_cmp(&a.figures.exposed()));
    stats.truncate(count);
    let whole = figures.iter().map(InstructionStats::exposed).sum();
    stats
        .iter_mut()
        .for_each(|stat| stat.share_percent = crate::percent(stat.figures.exposed(), whole));
    stats
}

/// One line of source.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(
    missing_docs,
    reason = "they are the columns of 'gpmu trace stats --by source'"
)]
pub struct SourceRow {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub instructions: u32,
    #[serde(flatten)]
    pub figures: InstructionStats,
    pub share_percent: Option<f64>,
    /// The latency and idle time with those of what was inlined here.
    pub inclusive: f64,
    pub text: Option<String>,
}

/// The lines of source that ran. An instruction counts for its innermost one.
pub fn by_source(trace: &Trace, figures: &[InstructionStats]) -> Vec<SourceRow> {
    type Sums = (u32, InstructionStats, f64);
    let (mut places, whole) = (
        BTreeMap::<Option<(&str, u32)>, Sums>::new(),
        figures.iter().map(InstructionStats::weight).sum(),
    );
    for (line, &figures) in trace
        .lines
        .iter()
        .zip(figures)
        .filter(|(_, figures)| figures.hits > 0)
    {
        let mut stack: Vec<_> = line
            .stack
            .iter()
            .map(|frame| Some((&*frame.file, frame.line)))
            .collect();
        stack.extend(stack.is_empty().then_some(None));
        let own = places.entry(stack[0]).or_default();
        (own.0, own.1) = (own.0 + 1, own.1.plus(figures));
        stack.sort();
        stack.dedup();
        stack
            .into_iter()
            .for_each(|place| places.entry(place).or_default().2 += figures.weight());
    }
    let texts: BTreeMap<&str, Vec<&str>> = trace
        .sources
        .iter()
        .map(|(path, text)| (&**path, text.lines().collect()))
        .collect();
    let row =
        |(place, (instructions, figures, inclusive)): (Option<(&str, u32)>, Sums)| SourceRow {
            file: place.map(|(file, _)| file.into()),
            line: place.map(|(_, line)| line),
            instructions,
            figures,
            share_percent: crate::percent(figures.weight(), whole),
            inclusive,
            text: place.and_then(|(file, line)| {
                Some(
                    texts
                        .get(file)?
                        .get((line as usize).checked_sub(1)?)?
                        .trim()
                        .into(),
                )
            }),
        };
    places.into_iter().map(row).collect()
}

/// Neighbouring instructions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(
    missing_docs,
    reason = "they are the columns of 'gpmu trace hotspots --bins'"
)]
pub struct CodeBin {
    pub first_vaddr: u64,
    pub last_vaddr: u64,
    #[serde(flatten)]
    pub figures: InstructionStats,
    pub share_percent: Option<f64>,
    /// The index of its costliest line, which the next three columns name.
    #[serde(skip)]
    pub line: u32,
    #[serde(flatten)]
    pub named: InstructionRef,
}

/// The indices of the lines in each bin of [`histogram`].
pub fn bin_lines(figures: &[InstructionStats], bins: usize) -> Vec<Range<usize>> {
    let ran = |index: &usize| figures[*index].hits > 0;
    let Some((first, last)) = (1..figures.len())
        .find(ran)
        .zip((1..figures.len()).rfind(ran))
    else {
        return Vec::new();
    };
    let width = (last + 1 - first).div_ceil(bins.max(1));
    (first..=last)
        .step_by(width)
        .map(|start| start..(start + width).min(last + 1))
        .collect()
}

/// The code from the first instruction that ran to the last, in at most so many bins.
pub fn histogram(trace: &Trace, figures: &[InstructionStats], bins: usize) -> Vec<CodeBin> {
    let whole = figures.iter().map(InstructionStats::weight).sum();
    let bin = |lines: Range<usize>| {
        let start = lines.start;
        let end = lines.end - 1;
        let line = (start..=end)
            .rev()
            .max_by(|&a, &b| figures[a].weight().total_cmp(&figures[b].weight()))
            .unwrap_or(start);
        let (figures, [first_vaddr, last_vaddr]): (InstructionStats, _) = (
            figures[start..=end].iter().copied().sum(),
            [start, end].map(|at| InstructionRef::from(&trace.lines[at]).vaddr),
        );
        CodeBin {
            first_vaddr,
            last_vaddr,
            figures,
            share_percent: crate::percent(figures.weight(), whole),
            line: line as u32,
            named: (&trace.lines[line]).into(),
        }
    };
    bin_lines(figures, bins).into_iter().map(bin).collect()
}
