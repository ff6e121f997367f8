//! Released items that have been replaced.

use std::ops::Range;

use gpmu_profile::trace::Wave;

/// The cycles of each pass of a wave through a range of lines.
#[deprecated(
    note = "a range of lines does not describe every loop; use `trace::loops::Body::iterations`"
)]
pub fn iterations(wave: &Wave, (first, last): (u32, u32)) -> Vec<Range<u64>> {
    let mut passes = Vec::new();
    let mut open = None;
    for event in wave
        .events
        .iter()
        .filter(|event| (first..=last).contains(&event.site()))
    {
        let pass = open.get_or_insert(event.time()..event.end());
        pass.end = event.end();
        if event.site() == last {
            passes.extend(open.take());
        }
    }
    passes.extend(open);
    passes
}
