//! Counters on a trace's clock: perfmons and streaming counters as tensors, and what is derived from them.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_metrics::Error;
use gpmu_metrics::sheet::Sheet;
use gpmu_metrics::tensor::{Axis, Fold, Index, MAX_ELEMENTS, Tensor};
use gpmu_profile::trace::{Spm, Trace};
use gpmu_sqtt::Generation;

use super::clock;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{CounterSpread as Spread, Plotted, counters};

/// The activity set, as Compute Viewer defines it. A definition is left out where its counters are.
pub const BUILT_IN: &str = include_str!("activity.txt");
const CLOCKS: [&str; 2] = ["SCLOCK", "RCLOCK"];
const UNALIGNED: &str = "the capture has no realtime readings, so each engine keeps its own clock, \
    and a sum over engines adds up different moments";
/// A sample stands for at most so many that were merged.
const MAX_MERGED: f64 = 16.0;
/// A grid of perfmons may have so many cells, and so many more for each value that was sent.
const ALWAYS_ALLOWED: usize = 1 << 18;
const MAX_SPARSITY: usize = 512;

/// The counters of one source, on one grid.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    /// `perfmon` or `spm`.
    pub source: &'static str,
    /// The cycle at which each sample ends.
    pub times: Vec<f64>,
    /// The counters, with `SCLOCK` and `RCLOCK`.
    pub tensors: Vec<(String, Tensor)>,
    /// Why the times are not those of the trace, if they are not.
    pub caveat: Option<&'static str>,
}

/// Why the counters of a trace cannot be put on a grid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GridError {
    /// The perfmon samples are so far apart that the grid would be huge and nearly empty.
    #[error(
        "its {values} perfmon values are spread over {cells} places in time and on the GPU, which \
         is too many; capture a shorter kernel or fewer engines, or see them with \
         'gpmu trace counters --raw'"
    )]
    TooSparse {
        /// The number of values that the trace has.
        values: usize,
        /// The number of cells that the grid would have.
        cells: usize,
    },
    /// A counter has more values than a tensor can hold.
    #[error("{0}")]
    TooLarge(String),
}

fn shape([xcc, se, cu]: [usize; 3], samples: usize) -> Index {
    [xcc, se, 1, 1, cu, samples]
}

/// The cycles between two perfmon samples of a CU's bank.
pub fn interval(trace: &Trace) -> Option<u64> {
    let mut gaps = BTreeMap::<u64, u64>::new();
    for engine in &trace.engines {
        let mut last = BTreeMap::new();
        let distances = engine.perfmons.iter().filter_map(|sample| {
            Some(sample.time - last.insert((sample.cu, sample.bank), sample.time)?)
        });
        distances
            .filter(|&gap| gap > 0)
            .for_each(|gap| *gaps.entry(gap).or_default() += 1);
    }
    gaps.into_iter()
        .rev()
        .max_by_key(|&(_, count)| count)
        .map(|(gap, _)| gap)
        .or(trace.perfmon_interval)
}

/// The name of the perfmon counter at a position.
pub fn name(trace: &Trace, index: usize) -> String {
    trace
        .counter_names
        .get(index)
        .cloned()
        .unwrap_or_else(|| format!("UNK_{index}"))
}

fn perfmons(trace: &Trace) -> Result<Option<Counters>, GridError> {
    let samples = || {
        trace.engines.iter().flat_map(|engine| {
            engine
                .perfmons
                .iter()
                .map(move |sample| (engine.se as usize, sample))
        })
    };
    let Some(first) = samples().map(|(_, sample)| sample.time).min() else {
        return Ok(None);
    };
    let step = interval(trace).unwrap_or(u64::MAX);
    let index = |se: usize, sample: &gpmu_profile::trace::Perfmon| {
        [
            0,
            se,
            0,
            0,
            sample.cu.into(),
            ((sample.time - first) / step) as usize,
        ]
    };
    let size = samples().fold([1; 6], |size: Index, (se, sample)| {
        std::array::from_fn(|axis| size[axis].max(index(se, sample)[axis] + 1))
    });
    let count = 4 * samples()
        .map(|(_, sample)| usize::from(sample.bank & 3) + 1)
        .max()
        .unwrap_or(0);
    let cells = size
        .iter()
        .fold(count, |cells, &length| cells.saturating_mul(length));
    let present = 4 * samples().count();
    if cells > (ALWAYS_ALLOWED + MAX_SPARSITY * present).min(2 * MAX_ELEMENTS) {
        return Err(GridError::TooSparse {
            values: present,
            cells,
        });
    }
    let mut tensors = Vec::new();
    for counter in 0..if trace.counter_names.is_empty() {
        count
    } else {
        count.min(trace.counter_names.len())
    } {
        let own = samples().filter(|(_, sample)| usize::from(sample.bank) == counter / 4);
        tensors.push((
            name(trace, counter),
            Tensor::sums(
                size,
                own.map(|(se, sample)| (index(se, sample), sample.counts[counter % 4].into())),
            )
            .map_err(GridError::TooLarge)?,
        ));
    }
    let times = (0..size[5])
        .map(|sample| first as f64 + sample as f64 * step as f64)
        .collect();
    let caveat = (!trace.can_align_clocks()).then_some(UNALIGNED);
    Ok(Some(Counters {
        source: "perfmon",
        times,
        tensors,
        caveat,
    }))
}

/// The mean of `SQ_CYCLES` over its instances, for each sample.
fn cycles(spm: &Spm) -> Option<Vec<Option<f64>>> {
    let counter = spm
        .counters
        .iter()
        .find(|counter| counter.name.eq_ignore_ascii_case("SQ_CYCLES"))?;
    let mean = |sample: usize| {
        let values: Vec<f64> = counter
            .values
            .iter()
            .skip(sample)
            .step_by(spm.ticks.len())
            .copied()
            .filter(|&value| value > 0.0)
            .collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    };
    Some((0..spm.ticks.len()).map(mean).collect())
}

/// The cycle of each sample: the one nearest the first realtime reading is pinned there, and `SQ_CYCLES` gives the steps.
fn align(trace: &Trace, spm: &Spm, cycles: Option<&[Option<f64>]>) -> Option<Vec<f64>> {
    let engine = trace
        .engines
        .iter()
        .filter(|engine| !engine.realtime.is_empty())
        .min_by_key(|engine| engine.realtime[0].1)?;
    let (first, last) = (
        engine.realtime[0],
        engine.realtime[engine.realtime.len() - 1],
    );
    let ticks: Vec<f64> = spm.ticks.iter().map(|&tick| tick as f64).collect();
    let by_slope = |sample: usize| clock::cycle(engine, ticks[sample]);
    let Some(cycles) = cycles else {
        return (ticks[0] <= last.1 as f64 && *ticks.last()? >= first.1 as f64)
            .then(|| (0..ticks.len()).map(by_slope).collect())?;
    };
    let step =
        |sample: usize| cycles[sample].or_else(|| Some(by_slope(sample)? - by_slope(sample - 1)?));
    let mut times = vec![0.0];
    for sample in 1..ticks.len() {
        times.push(times[sample - 1] + step(sample)?);
    }
    let pinned = (0..ticks.len()).min_by(|&a, &b| {
        (ticks[a] - first.1 as f64)
            .abs()
            .total_cmp(&(ticks[b] - first.1 as f64).abs())
    })?;
    let rate = (ticks.len() > 1)
        .then(|| times[ticks.len() - 1] / (ticks[ticks.len() - 1] - ticks[0]))
        .filter(|rate| rate.is_finite());
    let offset =
        first.0 as f64 + (ticks[pinned] - first.1 as f64) * rate.unwrap_or(0.0) - times[pinned];
    Some(times.into_iter().map(|time| time + offset).collect())
}

fn streaming(trace: &Trace, spm: &Spm) -> Result<Counters, GridError> {
    let cycles = cycles(spm);
    let aligned = align(trace, spm, cycles.as_deref());
    let caveat = aligned.is_none().then_some("the streaming counters share no clock with a trace, so their times are realtime ticks from the first sample");
    let ends = aligned.unwrap_or_else(|| {
        spm.ticks
            .iter()
            .map(|tick| tick.saturating_sub(spm.ticks[0]) as f64)
            .collect()
    });
    // Before gfx12 a sample that could not be sent is added to the next. Such a one is split evenly.
    let mut known: Vec<f64> = cycles.iter().flatten().flatten().copied().collect();
    known.sort_by(f64::total_cmp);
    let median = known.get(known.len().saturating_sub(1) / 2).filter(|_| {
        trace
            .generation
            .is_none_or(|generation| generation < Generation::Gfx12)
    });
    let parts = |sample: usize| {
        let ratio = cycles
            .as_ref()
            .and_then(|cycles| Some(cycles[sample]? / median?))
            .unwrap_or(1.0);
        if sample > 0
            && (2.0..=MAX_MERGED).contains(&ratio.round())
            && (ratio - ratio.round()).abs() < 0.1
        {
            ratio.round() as usize
        } else {
            1
        }
    };
    let samples: Vec<(usize, usize, usize)> = (0..ends.len())
        .flat_map(|sample| (0..parts(sample)).rev().map(move |left| (sample, left)))
        .map(|(sample, left)| (sample, left, parts(sample)))
        .collect();
    let time = |&(sample, left, parts): &(usize, usize, usize)| {
        ends[sample] - (ends[sample] - ends[sample.saturating_sub(1)]) * left as f64 / parts as f64
    };
    let tensor = |counter: &gpmu_profile::trace::SpmCounter| {
        let value = |[xcc, se, _, _, cu, at]: Index| {
            let (unit, (sample, _, parts)) = (
                (xcc * counter.shape[1] + se) * counter.shape[2] + cu,
                samples[at],
            );
            counter.values[unit * ends.len() + sample] / parts as f64
        };
        Ok((
            counter.name.clone(),
            Tensor::from_fn(shape(counter.shape, samples.len()), value)
                .map_err(GridError::TooLarge)?,
        ))
    };
    Ok(Counters {
        source: "spm",
        times: samples.iter().map(time).collect(),
        tensors: spm
            .counters
            .iter()
            .map(tensor)
            .collect::<Result<_, GridError>>()?,
        caveat,
    })
}

/// Shader cycles at CU 0 and elapsed realtime at CU 1. An engine with fewer readings repeats its last.
fn realtime(trace: &Trace) -> Option<Tensor> {
    let engines: BTreeMap<usize, _> = trace
        .engines
        .iter()
        .filter(|engine| !engine.realtime.is_empty())
        .map(|engine| (engine.se as usize, &engine.realtime))
        .collect();
    let (first, count) = (
        engines.values().map(|pairs| pairs[0].1).min()?,
        engines.values().map(|pairs| pairs.len()).max()?,
    );
    let value = |[_, se, _, _, cu, at]: Index| {
        let pair = engines.get(&se).map(|pairs| pairs[at.min(pairs.len() - 1)]);
        pair.map_or(
            f64::NAN,
            |(cycle, ticks)| if cu == 0 { cycle } else { ticks.saturating_sub(first) } as f64,
        )
    };
    Tensor::from_fn(shape([1, engines.keys().last()? + 1, 2], count), value).ok()
}

/// The perfmons and the streaming counters, as far as the trace has them.
pub fn sources(trace: &Trace) -> Result<Vec<Counters>, GridError> {
    let streaming = trace
        .spm
        .as_ref()
        .filter(|spm| !spm.ticks.is_empty())
        .map(|spm| streaming(trace, spm))
        .transpose()?;
    let mut sources: Vec<Counters> = perfmons(trace)?.into_iter().chain(streaming).collect();
    for source in &mut sources {
        let times = Tensor::from_fn(shape([1; 3], source.times.len()), |index| {
            source.times[index[5]]
        })
        .map_err(GridError::TooLarge)?;
        source.tensors.extend(
            CLOCKS
                .map(String::from)
                .into_iter()
                .zip([times].into_iter().chain(realtime(trace))),
        );
    }
    Ok(sources)
}

/// A counter or a definition, with its value or its error.
#[derive(Clone, Debug)]
pub struct CounterPlot {
    /// Its name.
    pub name: String,
    /// The line of the user's file that defines it.
    pub line: Option<usize>,
    /// Whether it is a counter itself, which is summed over all units.
    pub is_raw: bool,
    /// Its value.
    pub value: Result<Tensor, Error>,
}

/// The values of a counter or a definition, in short.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace counters'")]
pub struct CounterStats {
    pub source: &'static str,
    pub name: String,
    pub values: usize,
    pub sum: Option<f64>,
    pub mean: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

impl Counters {
    /// The elements of a value that are in a range of cycles, each with its cycle if it has one.
    pub fn samples<'a>(
        &'a self,
        value: &'a Tensor,
        range: Option<&'a Range<u64>>,
    ) -> impl Iterator<Item = (Index, Option<f64>, Option<f64>)> {
        let timed = value.elements().map(|(index, level)| {
            (
                index,
                self.time(value, index[Axis::Time as usize]),
                Some(level).filter(|level| level.is_finite()),
            )
        });
        timed.filter(move |(_, time, _)| {
            time.zip(range)
                .is_none_or(|(time, range)| (range.start as f64..range.end as f64).contains(&time))
        })
    }

    /// Those elements, in short.
    pub fn stats(&self, name: &str, value: &Tensor, range: Option<&Range<u64>>) -> CounterStats {
        let levels: Vec<f64> = self
            .samples(value, range)
            .filter_map(|(.., level)| level)
            .collect();
        let [sum, min, max] = [|a, b| a + b, f64::min, f64::max]
            .map(|fold: fn(f64, f64) -> f64| levels.iter().copied().reduce(fold));
        CounterStats {
            source: self.source,
            name: name.into(),
            values: levels.len(),
            sum,
            mean: sum.map(|sum| sum / levels.len() as f64),
            min,
            max,
        }
    }

    /// The counters, the built-in definitions that they allow, and those of the user's files, each a name and a
    /// text, apart from temporaries that have no error.
    pub fn derive(&self, files: &[(String, String)]) -> Result<Vec<CounterPlot>, Error> {
        let mut sheet = Sheet::new(&self.tensors);
        sheet.define("", BUILT_IN)?;
        files
            .iter()
            .try_for_each(|(origin, text)| sheet.define(origin, text))?;
        let raw = self
            .tensors
            .iter()
            .filter(|(name, _)| !CLOCKS.contains(&&**name))
            .map(|(name, tensor)| CounterPlot {
                name: name.clone(),
                line: None,
                is_raw: true,
                value: Ok(tensor.reduce(Fold::Sum, &[Axis::Xcc, Axis::Se, Axis::Instance])),
            });
        let definitions = sheet.definitions().to_vec();
        let values: Vec<_> = definitions
            .iter()
            .map(|one| sheet.value(&one.name))
            .collect();
        // Without the sheet, a value has one owner and need not be copied.
        drop(sheet);
        let derived = definitions
            .into_iter()
            .zip(values)
            .filter_map(|(one, value)| {
                let is_users = !one.origin.is_empty();
                let is_shown = if value.is_ok() {
                    !one.name.starts_with('_')
                } else {
                    is_users
                };
                is_shown.then(|| CounterPlot {
                    name: one.name,
                    line: is_users.then_some(one.line),
                    is_raw: false,
                    value: value.map(|value| std::rc::Rc::unwrap_or_clone(value).into_owned()),
                })
            });
        Ok(raw.chain(derived).collect())
    }

    /// The cycle of a position of a value. One that is shorter than the grid, as a delta is, ends with it.
    pub fn time(&self, value: &Tensor, position: usize) -> Option<f64> {
        let length = value.shape()[Axis::Time as usize];
        self.times
            .get(
                position
                    + self
                        .times
                        .len()
                        .checked_sub(length)
                        .filter(|_| length > 1 || self.times.len() == 1)?,
            )
            .copied()
    }
}
