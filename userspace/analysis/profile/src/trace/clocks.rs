//! Puts the shader engines of a trace on one clock.
//!
//! Each engine counts cycles from the moment at which its own trace began, and on an MI350 those
//! moments are some 15,000 cycles apart. All engines also read the realtime clock, which they
//! share.
//!
//! Say that the first wave of engine 1 starts at its cycle 500, which its readings put at tick
//! 9,000. If the readings of engine 0 put that tick at cycle 15,500, then engine 1 began 15,000
//! cycles later, and all its times are moved by that much.

use gpmu_sqtt::MAX_TIME;

use super::model::{Engine, Trace};

/// A reading of the realtime clock, as a point on the graph of one clock against the other.
#[derive(Clone, Copy)]
struct Point {
    x: u64,
    y: u64,
}

/// Returns y at `x` on the line through the two readings around it. Outside the readings, the line
/// through the first and the last is used. `point` says which clock is which axis.
fn interpolate(
    readings: &[(u64, u64)],
    point: impl Fn(&(u64, u64)) -> Point,
    x: f64,
) -> Option<f64> {
    let next = readings.partition_point(|reading| point(reading).x as f64 <= x);
    let is_inside = next > 0 && next < readings.len();
    let around = if is_inside {
        &readings[next - 1..=next]
    } else {
        readings
    };
    let left = point(around.first()?);
    let right = point(around.last()?);
    let rise = right.y.checked_sub(left.y)?;
    let run = right.x.checked_sub(left.x).filter(|&run| run > 0)?;
    let slope = rise as f64 / run as f64;
    Some(left.y as f64 + (x - left.x as f64) * slope)
}

impl Engine {
    /// Returns the realtime tick of one of this engine's cycles, if it has enough readings.
    pub fn ticks_at(&self, cycle: u64) -> Option<f64> {
        let point = |&(cycle, tick): &(u64, u64)| Point { x: cycle, y: tick };
        interpolate(&self.realtime, point, cycle as f64)
    }

    /// Returns this engine's cycle at a realtime tick, if it has enough readings.
    pub fn cycle_at(&self, ticks: f64) -> Option<f64> {
        let point = |&(cycle, tick): &(u64, u64)| Point { x: tick, y: cycle };
        interpolate(&self.realtime, point, ticks)
    }

    fn has_realtime(&self) -> bool {
        self.ticks_at(0).is_some()
    }

    fn first_wave_start(&self) -> Option<u64> {
        self.lifetimes.first().map(|first| first.span().start)
    }

    /// Returns the cycles to add to this engine's times to put them on the clock of `reference`.
    /// The offset is exact at the start of the engine's first wave.
    fn offset_to(&self, reference: &Engine) -> Option<f64> {
        let first_reading = self.realtime.first().map(|&(cycle, _)| cycle);
        let cycle = self.first_wave_start().or(first_reading)?;
        let reference_cycle = reference.cycle_at(self.ticks_at(cycle)?)?;
        Some(reference_cycle - cycle as f64)
    }

    fn delay(&mut self, cycles: u64) {
        self.end += cycles;
        for lifetime in &mut self.lifetimes {
            lifetime.delay(cycles);
        }
        for event in &mut self.other_simd {
            *event = event.delayed(cycles);
        }
        for launch in &mut self.launches {
            launch.time += cycles;
        }
        for sample in &mut self.perfmons {
            sample.time += cycles;
        }
        for (cycle, _tick) in &mut self.realtime {
            *cycle += cycles;
        }
        for data in &mut self.shader_data {
            data.time += cycles;
        }
        for time in self.spm_samples.iter_mut().chain(&mut self.losses) {
            *time += cycles;
        }
    }
}

/// Returns the cycles to add to each engine's times, unless there are no realtime readings or the
/// times would not fit.
fn clock_offsets(engines: &[Engine]) -> Option<Vec<u64>> {
    let reference = engines.iter().find(|engine| engine.has_realtime())?;
    let earliest_wave = engines
        .iter()
        .filter_map(|engine| Some(engine.first_wave_start()? as f64 + engine.offset_to(reference)?))
        .reduce(f64::min);

    let mut offsets = Vec::new();
    for engine in engines {
        // rocprofv3 leaves out the readings of some engines. A dispatch reaches all engines at
        // nearly the same time, so the first wave of such an engine is put with the earliest.
        let by_first_wave = || Some(earliest_wave? - engine.first_wave_start()? as f64);
        let offset = engine.offset_to(reference).or_else(by_first_wave);
        offsets.push(offset.unwrap_or(0.0));
    }

    // Times cannot be negative, so the engine that began first keeps its own.
    let least = offsets.iter().copied().fold(0.0, f64::min);
    let mut whole_offsets = Vec::new();
    for (engine, offset) in engines.iter().zip(offsets) {
        let cycles = (offset - least).round() as u64;
        if engine.end.saturating_add(cycles) > MAX_TIME {
            return None;
        }
        whole_offsets.push(cycles);
    }
    Some(whole_offsets)
}

impl Trace {
    /// Whether the trace has the realtime readings that [`Trace::align_clocks`] needs, or has only
    /// one engine and so needs none.
    pub fn can_align_clocks(&self) -> bool {
        self.engines.len() < 2 || self.engines.iter().any(Engine::has_realtime)
    }

    /// Moves every time onto the clock of the engine whose trace began first, so that the engines
    /// can be compared and summed over time. Durations do not change. Without realtime readings,
    /// nothing changes.
    pub fn align_clocks(&mut self) {
        let Some(offsets) = clock_offsets(&self.engines) else {
            return;
        };
        for (engine, &offset) in self.engines.iter_mut().zip(&offsets) {
            engine.delay(offset);
        }
        for wave in &mut self.waves {
            let offset = offsets[usize::from(wave.engine)];
            if offset == 0 {
                continue;
            }
            wave.begin += offset;
            wave.end += offset;
            for event in &mut wave.events {
                *event = event.delayed(offset);
            }
        }
    }
}
