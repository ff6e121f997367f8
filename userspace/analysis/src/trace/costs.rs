//! What each instruction and each line of source cost.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Cost, Line, STALL_REASONS, Trace, Wave, on_all_cores};
use serde::Serialize;

use super::{Selection, Study};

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
pub struct Figures {
    pub hits: u64,
    pub latency: Option<f64>,
    pub stall: Option<f64>,
    pub idle: Option<f64>,
    pub hidden: Option<f64>,
}

impl Figures {
    /// The latency and the idle time; or for PC sampling, the samples.
    pub fn weight(&self) -> f64 {
        self.latency.map_or(self.hits as f64, |latency| latency + self.idle.unwrap_or(0.0))
    }

    /// The part of the weight that nothing covered.
    pub fn exposed(&self) -> f64 {
        (self.weight() - self.hidden.unwrap_or(0.0)).max(0.0)
    }

    fn plus(self, other: Self) -> Self {
        let add = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        let (latency, stall) = (add(self.latency, other.latency), add(self.stall, other.stall));
        Self {
            hits: self.hits.saturating_add(other.hits),
            latency,
            stall,
            idle: add(self.idle, other.idle),
            hidden: add(self.hidden, other.hidden),
        }
    }
}

impl std::iter::Sum for Figures {
    fn sum<I: Iterator<Item = Self>>(figures: I) -> Self {
        figures.fold(Self::default(), Self::plus)
    }
}

/// Calls `take` with the index and the cost of each selected event of a wave.
#[inline]
pub(super) fn each(selection: &Selection, wave: &Wave, mut take: impl FnMut(usize, Cost)) {
    let span = selection.events(wave);
    let first = if selection.iteration.is_some() { 0 } else { span.start.saturating_sub(OVERLAP) };
    let (mut reached, mut seen) = (wave.begin, BTreeMap::new());
    for (index, &event) in wave.events[..span.end].iter().enumerate().skip(first) {
        let cost = Cost::of(event, &mut reached);
        let is_turn = selection.iteration.is_none_or(|wanted| {
            let count = seen.entry(event.site()).or_insert(0);
            std::mem::replace(count, *count + 1) == wanted
        });
        if index >= span.start && is_turn {
            take(index, cost);
        }
    }
}

/// Hits, latency, stall, idle and hidden cycles.
pub(super) type Tally = [u64; 5];

fn tally(study: &Study, selection: &Selection, is_max: bool, has_hidden: bool) -> Vec<Tally> {
    let is_all = !is_max && Selection { range: None, ..selection.clone() } == Selection::default();
    let split = study
        .index
        .get()
        .filter(|_| is_all)
        .and_then(|index| index.split(selection.range.as_ref().unwrap_or(&(0..u64::MAX))));
    let Some((mut sums, ends)) = split else { return scan(study, selection, is_max, has_hidden) };
    for range in ends.into_iter().filter(|range| !range.is_empty()) {
        let end = scan(study, &Selection { range: Some(range), ..Selection::default() }, false, has_hidden);
        sums.iter_mut().zip(end).for_each(|(sum, one)| super::index::add(sum, one, u64::wrapping_add));
    }
    sums
}

fn scan(study: &Study, selection: &Selection, is_max: bool, has_hidden: bool) -> Vec<Tally> {
    let merge = |into: &mut Tally, one: Tally| {
        into[0] += one[0];
        (1..5).for_each(|at| {
            into[at] = if is_max { into[at].max(one[at]) } else { into[at].wrapping_add(one[at]) }
        });
    };
    let (waves, hidden): (Vec<_>, _) = (selection.waves(study).collect(), has_hidden.then(|| study.hidden()));
    let parts: Vec<_> = waves.chunks(waves.len().div_ceil(8).max(64)).collect();
    let tallies = on_all_cores(&parts, |waves| {
        let mut lines = vec![[0; 5]; study.lines.len()];
        for &(number, wave) in *waves {
            let hidden = hidden.map_or(&[][..], |hidden| &hidden[number]);
            each(selection, wave, |index, cost| {
                let hidden = hidden.get(index).map_or(0, |&cycles| cycles.into());
                merge(
                    &mut lines[wave.events[index].site() as usize],
                    [1, cost.latency, cost.stall, cost.idle, hidden],
                );
            });
        }
        lines
    });
    let mut all = vec![[0; 5]; study.lines.len()];
    tallies.into_iter().for_each(|lines| all.iter_mut().zip(lines).for_each(|(into, one)| merge(into, one)));
    all
}

/// The figures of each line. A trace without waves has only its sums and means, whatever is selected.
pub fn figures(study: &Study, selection: &Selection, mode: Mode, has_hidden: bool) -> Vec<Figures> {
    let is_whole =
        study.waves.is_empty() || (*selection == Selection::default() && mode != Mode::Max && !has_hidden);
    let given =
        || study.totals.iter().map(|cost| [cost.hits, cost.latency, cost.stall, cost.idle, 0]).collect();
    let tallies = if is_whole { given() } else { tally(study, selection, mode == Mode::Max, has_hidden) };
    let has_cycles = study.samples.is_none() && !(is_whole && mode == Mode::Max);
    let has_stalls = has_cycles && (study.has_stalls || !is_whole);
    let figures = |[hits, latency, stall, idle, hidden]: Tally| {
        let value = |is_known: bool, cycles: u64| {
            is_known.then(|| cycles as f64 / if mode == Mode::Mean { hits.max(1) as f64 } else { 1.0 })
        };
        Figures {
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
pub struct Named {
    pub codeobj: u64,
    pub vaddr: u64,
    pub text: String,
}

impl From<&Line> for Named {
    fn from(line: &Line) -> Self {
        Self { codeobj: line.pc.object, vaddr: line.pc.vaddr, text: line.shown() }
    }
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace stats'")]
pub struct Stat {
    #[serde(skip)]
    pub line: u32,
    #[serde(flatten)]
    pub named: Named,
    #[serde(flatten)]
    pub figures: Figures,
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
pub fn stats(trace: &Trace, figures: &[Figures], all: bool) -> Vec<Stat> {
    let whole = figures.iter().map(Figures::weight).sum();
    let stat = |(index, (line, &figures)): (usize, (&Line, &Figures))| {
        let samples = trace.samples.as_ref().map(|samples| {
            let reasons =
                STALL_REASONS.iter().map(|reason| format!("stalled_{reason}")).zip(samples[index].reasons);
            let counts =
                [("issued".into(), samples[index].issued), ("stalled".into(), samples[index].stalled)]
                    .into_iter()
                    .chain(reasons);
            counts.map(|(name, count)| (name, count.into())).collect()
        });
        let source =
            line.stack.iter().map(ToString::to_string).reduce(|inner, outer| format!("{inner} -> {outer}"));
        let (class, function) = (
            if index == 0 { "unknown" } else { line.instruction.class.name() },
            Some(line.function.to_string()).filter(|name| !name.is_empty()),
        );
        Stat {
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
pub fn costliest(trace: &Trace, figures: &[Figures], count: usize) -> Vec<Stat> {
    let mut stats = stats(trace, figures, false);
    stats.sort_by(|a, b| b.figures.exposed().total_cmp(&a.figures.exposed()));
    stats.truncate(count);
    let whole = figures.iter().map(Figures::exposed).sum();
    stats.iter_mut().for_each(|stat| stat.share_percent = crate::percent(stat.figures.exposed(), whole));
    stats
}

/// One line of source.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace stats --by source'")]
pub struct SourceStat {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub instructions: u32,
    #[serde(flatten)]
    pub figures: Figures,
    pub share_percent: Option<f64>,
    /// The latency and idle time with those of what was inlined here.
    pub inclusive: f64,
    pub text: Option<String>,
}

/// The lines of source that ran. An instruction counts for its innermost one.
pub fn by_source(trace: &Trace, figures: &[Figures]) -> Vec<SourceStat> {
    type Sums = (u32, Figures, f64);
    let (mut places, whole) =
        (BTreeMap::<Option<(&str, u32)>, Sums>::new(), figures.iter().map(Figures::weight).sum());
    for (line, &figures) in trace.lines.iter().zip(figures).filter(|(_, figures)| figures.hits > 0) {
        let mut stack: Vec<_> = line.stack.iter().map(|frame| Some((&*frame.file, frame.line))).collect();
        stack.extend(stack.is_empty().then_some(None));
        let own = places.entry(stack[0]).or_default();
        (own.0, own.1) = (own.0 + 1, own.1.plus(figures));
        stack.sort();
        stack.dedup();
        stack.into_iter().for_each(|place| places.entry(place).or_default().2 += figures.weight());
    }
    let texts: BTreeMap<&str, Vec<&str>> =
        trace.sources.iter().map(|(path, text)| (&**path, text.lines().collect())).collect();
    let row = |(place, (instructions, figures, inclusive)): (Option<(&str, u32)>, Sums)| SourceStat {
        file: place.map(|(file, _)| file.into()),
        line: place.map(|(_, line)| line),
        instructions,
        figures,
        share_percent: crate::percent(figures.weight(), whole),
        inclusive,
        text: place.and_then(|(file, line)| {
            Some(texts.get(file)?.get((line as usize).checked_sub(1)?)?.trim().into())
        }),
    };
    places.into_iter().map(row).collect()
}

/// Neighbouring instructions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace hotspots --bins'")]
pub struct Bin {
    pub first_vaddr: u64,
    pub last_vaddr: u64,
    #[serde(flatten)]
    pub figures: Figures,
    pub share_percent: Option<f64>,
    /// The index of its costliest line, which the next three columns name.
    #[serde(skip)]
    pub line: u32,
    #[serde(flatten)]
    pub named: Named,
}

/// The code from the first instruction that ran to the last, in at most so many bins.
pub fn histogram(trace: &Trace, figures: &[Figures], bins: usize) -> Vec<Bin> {
    let ran = |index: &usize| figures[*index].hits > 0;
    let Some((first, last)) = (1..figures.len()).find(ran).zip((1..figures.len()).rfind(ran)) else {
        return Vec::new();
    };
    let (width, whole) =
        ((last + 1 - first).div_ceil(bins.max(1)), figures.iter().map(Figures::weight).sum());
    let bin = |start: usize| {
        let end = (start + width - 1).min(last);
        let line = (start..=end)
            .rev()
            .max_by(|&a, &b| figures[a].weight().total_cmp(&figures[b].weight()))
            .unwrap_or(start);
        let (figures, [first_vaddr, last_vaddr]): (Figures, _) =
            (figures[start..=end].iter().copied().sum(), [start, end].map(|at| trace.lines[at].pc.vaddr));
        Bin {
            first_vaddr,
            last_vaddr,
            figures,
            share_percent: crate::percent(figures.weight(), whole),
            line: line as u32,
            named: (&trace.lines[line]).into(),
        }
    };
    (first..=last).step_by(width).map(bin).collect()
}
