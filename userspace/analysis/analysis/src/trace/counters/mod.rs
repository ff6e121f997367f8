//! The counters that were sampled during a trace, and the values that are derived from them.
//!
//! A trace can have counters from two sources: *perfmons*, which each CU writes into the trace
//! itself, and *streaming counters* (SPM), which are recorded beside it. [`sources`] puts each
//! source on a regular grid of cycles, with a tensor for each counter. [`Counters::derive`] then
//! evaluates definitions over those tensors.

mod derive;
mod grid;
mod perfmon;
mod streaming;

use std::collections::BTreeMap;

use gpmu_metrics::tensor::{Axis, Index, Tensor, TensorError};
use gpmu_profile::trace::Trace;

pub use self::derive::{BUILT_IN, CounterPlot};
pub use self::grid::{CounterStats, Counters, GridError};
use self::grid::{REALTIME_CLOCK, SHADER_CLOCK, grid_shape};
pub(super) use self::perfmon::COUNTERS_PER_BANK;
pub use self::perfmon::{interval, name};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{CounterSpread as Spread, Plotted, counters};

/// The perfmons and the streaming counters, in that order, as far as the trace has them.
pub fn sources(trace: &Trace) -> Result<Vec<Counters>, GridError> {
    let streaming = streaming::on_grid(trace)?;
    let perfmons = perfmon::on_grid(trace)?;
    let mut sources: Vec<Counters> = [perfmons, streaming].into_iter().flatten().collect();
    for source in &mut sources {
        let cycles = shader_clock(&source.times)?;
        source.tensors.push((SHADER_CLOCK.into(), cycles));
        if let Some(readings) = realtime_readings(trace) {
            source.tensors.push((REALTIME_CLOCK.into(), readings));
        }
    }
    Ok(sources)
}

/// The value of `SCLOCK`: the cycle of each sample.
fn shader_clock(times: &[f64]) -> Result<Tensor, TensorError> {
    let shape = grid_shape([1, 1, 1], times.len());
    Tensor::generate(shape, |index| times[index[Axis::Time as usize]])
}

/// The value of `RCLOCK`: each engine's realtime readings along the axis of time.
///
/// CU 0 holds the shader cycle of a reading, and CU 1 the realtime ticks since the first reading of
/// any engine. An engine with fewer readings than another repeats its last.
fn realtime_readings(trace: &Trace) -> Option<Tensor> {
    let mut readings_of_se = BTreeMap::new();
    for engine in &trace.engines {
        if !engine.realtime.is_empty() {
            readings_of_se.insert(engine.se as usize, &engine.realtime);
        }
    }
    let first_readings = readings_of_se.values().map(|readings| readings[0]);
    let first_tick = first_readings.map(|(_, tick)| tick).min()?;
    let count = readings_of_se
        .values()
        .map(|readings| readings.len())
        .max()?;
    let engines = readings_of_se.keys().last()? + 1;

    let tensor = Tensor::generate(grid_shape([1, engines, 2], count), |index: Index| {
        let [_, se, _, _, cu, sample] = index;
        let Some(readings) = readings_of_se.get(&se) else {
            return f64::NAN;
        };
        let (cycle, tick) = readings[sample.min(readings.len() - 1)];
        if cu == 0 {
            cycle as f64
        } else {
            tick.saturating_sub(first_tick) as f64
        }
    });
    tensor.ok()
}
