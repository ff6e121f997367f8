//! The counters of one source, on a grid of cycles.

use std::ops::Range;

use gpmu_metrics::tensor::{Axis, Index, Tensor, TensorError};
use serde::Serialize;

/// The names under which definitions can read the two clocks.
pub(super) const SHADER_CLOCK: &str = "SCLOCK";
pub(super) const REALTIME_CLOCK: &str = "RCLOCK";

/// The shape of a tensor over the given numbers of XCCs, shader engines, CUs and samples.
pub(super) fn grid_shape([xccs, engines, cus]: [usize; 3], samples: usize) -> Index {
    [xccs, engines, 1, 1, cus, samples]
}

/// The reason that the counters of a trace cannot be put on a grid.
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
    /// A counter has more values than a tensor or the memory can hold.
    #[error(transparent)]
    Tensor(#[from] TensorError),
}

/// The counters of one source, all sampled at the same cycles.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    /// The source is `perfmon` or `spm`.
    pub source: &'static str,
    /// The cycle at which each sample ends.
    pub times: Vec<f64>,
    /// The name and the values of each counter, and then of the clocks `SCLOCK` and `RCLOCK`.
    pub tensors: Vec<(String, Tensor)>,
    /// A warning, if the times are not on one clock with the rest of the trace.
    pub caveat: Option<&'static str>,
}

/// The summary of a counter or a derived value: a row of `gpmu trace counters`. The numbers are in
/// the counter's own unit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CounterStats {
    /// The source is `perfmon` or `spm`.
    pub source: &'static str,
    /// The name of the counter or the definition.
    pub name: String,
    /// The number of finite values in the selected range.
    pub values: usize,
    /// The sum of those values.
    pub sum: Option<f64>,
    /// The mean of those values.
    pub mean: Option<f64>,
    /// The least of those values.
    pub min: Option<f64>,
    /// The greatest of those values.
    pub max: Option<f64>,
}

impl Counters {
    /// The cycle of a position along a value's axis of time.
    ///
    /// A value that is shorter than the grid, as a delta is, ends where the grid ends. A value that
    /// has been reduced over time has no cycle.
    pub fn time(&self, value: &Tensor, position: usize) -> Option<f64> {
        let length = value.shape()[Axis::Time as usize];
        let is_reduced = length <= 1 && self.times.len() != 1;
        if is_reduced {
            return None;
        }
        let offset = self.times.len().checked_sub(length)?;
        self.times.get(offset + position).copied()
    }

    /// The elements of a value that are in a range of cycles, or have no cycle. Each comes as its
    /// index, its cycle, and its number if that is finite.
    pub fn samples<'a>(
        &'a self,
        value: &'a Tensor,
        range: Option<&'a Range<u64>>,
    ) -> impl Iterator<Item = (Index, Option<f64>, Option<f64>)> {
        let range = range.map(|range| range.start as f64..range.end as f64);
        value.elements().filter_map(move |(index, number)| {
            let time = self.time(value, index[Axis::Time as usize]);
            if let (Some(time), Some(range)) = (time, &range) {
                if !range.contains(&time) {
                    return None;
                }
            }
            Some((index, time, number.is_finite().then_some(number)))
        })
    }

    /// The summary of the elements that [`Self::samples`] gives.
    pub fn stats(&self, name: &str, value: &Tensor, range: Option<&Range<u64>>) -> CounterStats {
        let samples = self.samples(value, range);
        let numbers: Vec<f64> = samples.filter_map(|(_, _, number)| number).collect();
        let sum = numbers.iter().copied().reduce(|sum, number| sum + number);
        CounterStats {
            source: self.source,
            name: name.into(),
            values: numbers.len(),
            sum,
            mean: sum.map(|sum| sum / numbers.len() as f64),
            min: numbers.iter().copied().reduce(f64::min),
            max: numbers.iter().copied().reduce(f64::max),
        }
    }
}
