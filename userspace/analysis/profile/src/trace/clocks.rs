//! Putting the engines of a trace on one clock.
//!
//! Each engine counts cycles from the moment at which its own trace began, and on an MI350 those
//! moments are some 15,000 cycles apart. All engines also read the realtime clock, which they share.

use super::{Engine, Trace};

/// Reads off a line through the pairs around a point. Outside them, it goes on with the slope of the whole.
fn interpolate(
    pairs: &[(u64, u64)],
    from: impl Fn(&(u64, u64)) -> u64,
    to: impl Fn(&(u64, u64)) -> u64,
    at: f64,
) -> Option<f64> {
    let next = pairs.partition_point(|pair| from(pair) as f64 <= at);
    let ends = (pairs.first()?, pairs.last()?);
    let (first, second) = pairs
        .get(next.wrapping_sub(1))
        .zip(pairs.get(next))
        .unwrap_or(ends);
    let rise = to(second).checked_sub(to(first))?;
    let run = from(second)
        .checked_sub(from(first))
        .filter(|&run| run > 0)?;
    let slope = rise as f64 / run as f64;
    Some(to(first) as f64 + (at - from(first) as f64) * slope)
}

impl Engine {
    /// The realtime tick of a cycle.
    pub fn ticks_at(&self, cycle: u64) -> Option<f64> {
        interpolate(&self.realtime, |pair| pair.0, |pair| pair.1, cycle as f64)
    }

    /// The cycle of a realtime tick.
    pub fn cycle_at(&self, ticks: f64) -> Option<f64> {
        interpolate(&self.realtime, |pair| pair.1, |pair| pair.0, ticks)
    }

    fn first_wave_start(&self) -> Option<u64> {
        self.lifetimes.first().map(|life| life.span().start)
    }

    fn delay(&mut self, cycles: u64) {
        self.end += cycles;
        for life in &mut self.lifetimes {
            life.delay(cycles);
        }
        for event in &mut self.other_simd {
            *event = event.delayed(cycles);
        }
        let launches = self.launches.iter_mut().map(|launch| &mut launch.time);
        let perfmons = self.perfmons.iter_mut().map(|sample| &mut sample.time);
        let readings = self.realtime.iter_mut().map(|(cycle, _)| cycle);
        let markers = self.shader_data.iter_mut().map(|data| &mut data.time);
        let others = self.spm_samples.iter_mut().chain(&mut self.losses);
        for time in launches
            .chain(perfmons)
            .chain(readings)
            .chain(markers)
            .chain(others)
        {
            *time += cycles;
        }
    }
}

impl Trace {
    /// Whether the trace has the realtime readings that [`Trace::align_clocks`] needs, or needs none.
    pub fn can_align_clocks(&self) -> bool {
        self.engines.len() < 2
            || self
                .engines
                .iter()
                .any(|engine| engine.ticks_at(0).is_some())
    }

    /// The cycles to add to each engine's times. They are exact at the start of its first wave.
    fn clock_offsets(&self) -> Option<Vec<u64>> {
        let reference = self
            .engines
            .iter()
            .find(|engine| engine.ticks_at(0).is_some())?;
        let by_realtime = |engine: &Engine| {
            let cycle = engine
                .first_wave_start()
                .or(engine.realtime.first().map(|pair| pair.0))?;
            Some(reference.cycle_at(engine.ticks_at(cycle)?)? - cycle as f64)
        };
        let aligned_start =
            |engine: &Engine| Some(engine.first_wave_start()? as f64 + by_realtime(engine)?);
        let earliest_wave = self
            .engines
            .iter()
            .filter_map(aligned_start)
            .reduce(f64::min);
        // rocprofv3 leaves out the readings of some engines. A dispatch reaches all at nearly the same time.
        let by_first_wave =
            |engine: &Engine| Some(earliest_wave? - engine.first_wave_start()? as f64);

        let offset = |engine| {
            by_realtime(engine)
                .or_else(|| by_first_wave(engine))
                .unwrap_or(0.0)
        };
        let offsets: Vec<f64> = self.engines.iter().map(offset).collect();
        let least = offsets.iter().copied().fold(0.0, f64::min);
        let offsets: Vec<u64> = offsets
            .iter()
            .map(|offset| (offset - least).round() as u64)
            .collect();

        let fits = |(engine, &offset): (&Engine, &u64)| {
            engine.end.saturating_add(offset) <= gpmu_sqtt::MAX_TIME
        };
        self.engines
            .iter()
            .zip(&offsets)
            .all(fits)
            .then_some(offsets)
    }

    /// Moves every time onto the clock of the engine whose trace began first, so that the engines can
    /// be compared and summed over time. Durations do not change. Without realtime readings, nothing does.
    pub fn align_clocks(&mut self) {
        let Some(offsets) = self.clock_offsets() else {
            return;
        };
        for (engine, &offset) in self.engines.iter_mut().zip(&offsets) {
            engine.delay(offset);
        }
        for wave in &mut self.waves {
            let offset = offsets[usize::from(wave.engine)];
            wave.begin += offset;
            wave.end += offset;
            for event in &mut wave.events {
                *event = event.delayed(offset);
            }
        }
    }
}
