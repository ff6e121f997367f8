//! Between an engine's cycles and the realtime clock, which all engines share.

use gpmu_profile::trace::{Engine, Trace, USUAL_HZ, Vulkan};

/// Reads off a line through the pairs around a point. Outside them, it goes on with the slope of the whole.
fn through(
    pairs: &[(u64, u64)],
    from: impl Fn(&(u64, u64)) -> u64,
    to: impl Fn(&(u64, u64)) -> u64,
    at: f64,
) -> Option<f64> {
    let next = pairs.partition_point(|pair| from(pair) as f64 <= at);
    let ends = (pairs.first()?, pairs.last()?);
    let (first, second) = pairs.get(next.wrapping_sub(1)).zip(pairs.get(next)).unwrap_or(ends);
    let slope = to(second).checked_sub(to(first))? as f64
        / from(second).checked_sub(from(first)).filter(|&run| run > 0)? as f64;
    Some(to(first) as f64 + (at - from(first) as f64) * slope)
}

/// The realtime tick of a cycle.
pub fn ticks(engine: &Engine, cycle: u64) -> Option<f64> {
    through(&engine.realtime, |pair| pair.0, |pair| pair.1, cycle as f64)
}

/// The cycle of a realtime tick.
pub fn cycle(engine: &Engine, ticks: f64) -> Option<f64> {
    through(&engine.realtime, |pair| pair.1, |pair| pair.0, ticks)
}

/// The nanoseconds of a cycle on the realtime clock.
pub fn ns(trace: &Trace, engine: &Engine, cycle: u64) -> Option<u64> {
    let plain = Vulkan { realtime_hz: trace.realtime_hz, ..Vulkan::default() };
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
        (ticks > 0.0)
            .then(|| (end - start) as f64 / ticks * trace.realtime_hz.unwrap_or(USUAL_HZ) as f64 / 1e6)
    })
}
