//! Turns the timestamps of a queue into times on the recording's clock.

use std::ops::Range;

/// The GPU's work may seem to have taken this much longer than the host saw pass, as a factor and
/// as a time. Anything longer cannot be.
const RATE_TOLERANCE: f64 = 1.01;
const TOLERANCE_NS: f64 = 1e6;

/// One moment on both clocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anchor {
    pub(super) ticks: u64,
    pub(super) ns: u64,
}

pub(super) struct Clock {
    tick_ns: f64,
    /// A timestamp has this many bits, and then starts again at 0.
    bits: u32,
    anchor: Option<Anchor>,
    calibrated_ns: u64,
}

impl Clock {
    pub(super) fn new(tick_ns: f64, bits: u32) -> Self {
        Self {
            tick_ns,
            bits: bits.clamp(1, u64::BITS),
            anchor: None,
            calibrated_ns: 0,
        }
    }

    /// Returns when the clock was last calibrated, or 0.
    pub(super) fn calibrated_ns(&self) -> u64 {
        self.calibrated_ns
    }

    pub(super) fn calibrate(&mut self, anchor: Anchor) {
        self.anchor = Some(anchor);
        self.calibrated_ns = anchor.ns;
    }

    /// Returns the time from one timestamp to another, which is negative if that is earlier.
    pub(super) fn between_ns(&self, from_ticks: u64, to_ticks: u64) -> i64 {
        let unused_bits = u64::BITS - self.bits;
        let ticks = (to_ticks.wrapping_sub(from_ticks) << unused_bits) as i64 >> unused_bits;
        (ticks as f64 * self.tick_ns).round() as i64
    }

    /// Returns the time of a submit's first timestamp, or `None` if its timestamps cannot be right.
    ///
    /// The host knows that the submit ran within `possible_ns`. A time outside that shows an error
    /// of the calibration, which is then corrected. Without any calibration, the first submit is
    /// thus taken to start at once, and each that starts sooner improves on that.
    pub(super) fn place(&mut self, ticks: Range<u64>, possible_ns: Range<u64>) -> Option<u64> {
        let length_ns = u64::try_from(self.between_ns(ticks.start, ticks.end)).ok()?;
        let room_ns = possible_ns.end.saturating_sub(possible_ns.start);
        if length_ns as f64 > room_ns as f64 * RATE_TOLERANCE + TOLERANCE_NS {
            return None;
        }
        let by_anchor = |anchor: Anchor| {
            anchor
                .ns
                .saturating_add_signed(self.between_ns(anchor.ticks, ticks.start))
        };
        let latest_ns = possible_ns.end.saturating_sub(length_ns);
        let ns = self
            .anchor
            .map_or(0, by_anchor)
            .min(latest_ns)
            .max(possible_ns.start);
        self.anchor = Some(Anchor {
            ticks: ticks.start,
            ns,
        });
        Some(ns)
    }
}
