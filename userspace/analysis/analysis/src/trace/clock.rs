//! Converts between the cycles of a shader engine and the realtime clock, which all engines share.

use std::ops::Range;

use gpmu_profile::trace::{DEFAULT_REALTIME_HZ, Engine, Trace, Vulkan};

/// The realtime tick of an engine's cycle, if the engine has realtime readings.
pub fn ticks(engine: &Engine, cycle: u64) -> Option<f64> {
    engine.ticks_at(cycle)
}

/// An engine's cycle at a realtime tick, if the engine has realtime readings.
pub fn cycle(engine: &Engine, ticks: f64) -> Option<f64> {
    engine.cycle_at(ticks)
}

/// The time of an engine's cycle on the realtime clock, in nanoseconds.
pub fn ns(trace: &Trace, engine: &Engine, cycle: u64) -> Option<u64> {
    let ticks = engine.ticks_at(cycle)?;
    if let Some(vulkan) = &trace.vulkan {
        return Some(vulkan.ns(ticks));
    }
    // A trace from any other source has only the rate of the clock to go by.
    let clock = Vulkan {
        realtime_hz: trace.realtime_hz,
        ..Vulkan::default()
    };
    Some(clock.ns(ticks))
}

/// The mean rate of the shader clock while waves ran, in MHz, from the first engine that shows it.
pub fn mhz(trace: &Trace) -> Option<f64> {
    let realtime_hz = trace.realtime_hz.unwrap_or(DEFAULT_REALTIME_HZ);
    let cycles_per_tick = trace.engines.iter().find_map(cycles_per_tick)?;
    Some(cycles_per_tick * realtime_hz as f64 / 1e6)
}

fn cycles_per_tick(engine: &Engine) -> Option<f64> {
    let span = wave_span(engine)?;
    let ticks = engine.ticks_at(span.end)? - engine.ticks_at(span.start)?;
    (ticks > 0.0).then(|| (span.end - span.start) as f64 / ticks)
}

/// The cycles from the start of an engine's first wave to the end of its last.
pub(super) fn wave_span(engine: &Engine) -> Option<Range<u64>> {
    let start = engine.lifetimes.first()?.span().start;
    let end = engine.lifetimes.iter().map(|life| life.span().end).max()?;
    Some(start..end)
}
