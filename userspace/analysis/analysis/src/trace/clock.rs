//! Between an engine's cycles and the realtime clock, which all engines share.

use gpmu_profile::trace::{Engine, Trace, USUAL_HZ, Vulkan};

/// The realtime tick of a cycle.
pub fn ticks(engine: &Engine, cycle: u64) -> Option<f64> {
    engine.ticks_at(cycle)
}

/// The cycle of a realtime tick.
pub fn cycle(engine: &Engine, ticks: f64) -> Option<f64> {
    engine.cycle_at(ticks)
}

/// The nanoseconds of a cycle on the realtime clock.
pub fn ns(trace: &Trace, engine: &Engine, cycle: u64) -> Option<u64> {
    let plain = Vulkan {
        realtime_hz: trace.realtime_hz,
        ..Vulkan::default()
    };
    ticks(engine, cycle).map(|ticks| trace.vulkan.as_deref().unwrap_or(&plain).ns(ticks))
}

/// The mean rate of the shader clock while waves ran.
pub fn mhz(trace: &Trace) -> Option<f64> {
    trace.engines.iter().find_map(|engine| {
        let (start, end) = (
            engine.lifetimes.first()?.span().start,
            engine.lifetimes.iter().map(|life| life.span().end).max()?,
        );
        let ticks = ticks(engine, end)? - ticks(engine, start)?;
        (ticks > 0.0).then(|| {
            (end - start) as f64 / ticks * trace.realtime_hz.unwrap_or(USUAL_HZ) as f64 / 1e6
        })
    })
}
