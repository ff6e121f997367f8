//! Checks whether the clocks of a stream can be true.
//!
//! Tokens have no framing, so a decoder that loses its place in a damaged stream goes on finding
//! tokens, and all its numbers are wrong. The shader clock gives that away: it is the sum of the
//! deltas in the tokens, and then no longer keeps step with the readings of the realtime clock.
//!
//! The rate between readings, in cycles for each tick, goes into a histogram. A stream is rejected
//! if one rate is far from the median, if the realtime clock runs backwards, or if there are waves
//! far outside the readings.

/// The realtime readings of gfx11 have 36 bits, and wrap at this value.
pub(super) const GFX11_WRAP_TICKS: u64 = 1 << 36;
/// A rate is taken over at least so many ticks, because readings jitter.
const MIN_TICKS_PER_RATE: u64 = 200;
/// The shader clock may run this many times as fast as its median.
const MAX_SPEEDUP: f64 = 8.0;
/// A shader clock that is held steady may run this many times slower than its median.
const MAX_SLOWDOWN: f64 = 50.0;
/// This rate is 4 GHz at the default realtime rate. A clock that leaves its idle rate stays below
/// it.
const MAX_PLAUSIBLE_RATE: f64 = 40.0;
/// A wave may lie so many cycles outside the readings, plus the distance between those.
const SLACK_CYCLES: u64 = 1 << 22;

/// The histogram has eight bins for each doubling of the rate. A bin is told by the exponent of
/// the rate and the first three bits of its mantissa, which is quicker than a logarithm.
const BINS: usize = 512;
const BIN_SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - 3;
/// The rate of the first bin, in cycles for each tick.
const LOWEST_RATE: f64 = 1.0 / 65536.0;

fn bin_of(rate: f64) -> usize {
    let bin = rate.to_bits().saturating_sub(LOWEST_RATE.to_bits()) >> BIN_SHIFT;
    (bin as usize).min(BINS - 1)
}

fn rate_of(bin: usize) -> f64 {
    f64::from_bits(LOWEST_RATE.to_bits() + ((bin as u64) << BIN_SHIFT))
}

/// The reason for which a stream cannot be trusted.
#[derive(Debug, thiserror::Error)]
pub(super) enum ClockFault {
    #[error("its realtime clock runs backwards at cycle {cycle}")]
    Backwards { cycle: u64 },
    #[error("its shader clock runs at {speedup:.0} times its median rate")]
    TooFast { speedup: f64 },
    #[error("its shader clock nearly stops")]
    TooSlow,
    #[error(
        "it has waves far outside the cycles {first} to {last}, in which its engine was traced"
    )]
    WavesOutside { first: u64, last: u64 },
}

/// What is known of a stream, which decides the checks that apply to it.
#[derive(Clone, Copy)]
pub(super) struct Expectations {
    /// Whether the driver held the shader clock steady, as RADV does while it traces.
    pub(super) clock_is_steady: bool,
    /// Whether the stream was decoded to its end, and all its waves ended.
    pub(super) is_complete: bool,
}

/// One moment on both clocks.
#[derive(Clone, Copy, PartialEq)]
struct Reading {
    cycle: u64,
    tick: u64,
}

#[derive(Clone, Copy)]
struct Readings {
    first: Reading,
    last: Reading,
    /// The reading from which the next rate will be taken.
    rate_start: Reading,
}

/// Watches the clocks of one stream while it is decoded.
pub(super) struct ClockCheck {
    readings: Option<Readings>,
    histogram: Box<[u64; BINS]>,
    /// The first cycle at which the realtime clock went back for no known reason.
    backwards_at: Option<u64>,
    /// Whether the readings started again from the first, as they do where captures were joined.
    has_restarted: bool,
    /// The earliest and the latest cycle at which a wave started or ended.
    first_wave_cycle: u64,
    last_wave_cycle: u64,
}

impl Default for ClockCheck {
    fn default() -> Self {
        Self {
            readings: None,
            histogram: Box::new([0; BINS]),
            backwards_at: None,
            has_restarted: false,
            first_wave_cycle: u64::MAX,
            last_wave_cycle: 0,
        }
    }
}

impl ClockCheck {
    /// Notes the start or the end of a wave.
    #[inline]
    pub(super) fn note_wave(&mut self, cycle: u64) {
        self.first_wave_cycle = self.first_wave_cycle.min(cycle);
        self.last_wave_cycle = self.last_wave_cycle.max(cycle);
    }

    /// Notes a reading of the realtime clock.
    #[inline]
    pub(super) fn note_reading(&mut self, cycle: u64, tick: u64) {
        let reading = Reading { cycle, tick };
        let readings = self.readings.get_or_insert(Readings {
            first: reading,
            last: reading,
            rate_start: reading,
        });
        let previous_tick = readings.last.tick;
        readings.last = reading;

        if tick < previous_tick {
            let has_wrapped =
                previous_tick < GFX11_WRAP_TICKS && previous_tick - tick > GFX11_WRAP_TICKS / 2;
            if tick == readings.first.tick {
                self.has_restarted = true;
            } else if !has_wrapped {
                self.backwards_at.get_or_insert(cycle);
            }
            readings.rate_start = reading;
            return;
        }

        let ticks = tick - readings.rate_start.tick;
        let cycles = cycle.saturating_sub(readings.rate_start.cycle);
        if ticks >= MIN_TICKS_PER_RATE || cycles > SLACK_CYCLES {
            self.histogram[bin_of(cycles as f64 / ticks.max(1) as f64)] += 1;
            readings.rate_start = reading;
        }
    }

    /// Whether the stream is several captures joined together, so that its readings are of no use.
    pub(super) fn is_joined(&self) -> bool {
        self.has_restarted
    }

    /// Fails if the stream cannot be trusted. A stream without readings passes.
    pub(super) fn verify(&self, expected: Expectations) -> Result<(), ClockFault> {
        let Some(Readings { first, last, .. }) = self.readings else {
            return Ok(());
        };
        if let Some(cycle) = self.backwards_at {
            return Err(ClockFault::Backwards { cycle });
        }
        if let Some(rates) = self.rates() {
            if rates.fastest > MAX_SPEEDUP * rates.median && rates.fastest > MAX_PLAUSIBLE_RATE {
                let speedup = rates.fastest / rates.median;
                return Err(ClockFault::TooFast { speedup });
            }
            if expected.clock_is_steady && rates.slowest < rates.median / MAX_SLOWDOWN {
                return Err(ClockFault::TooSlow);
            }
        }

        let slack = SLACK_CYCLES + last.cycle.saturating_sub(first.cycle);
        let has_early_wave = self.first_wave_cycle.saturating_add(slack) < first.cycle;
        // A stream that is cut short may have lost its last reading.
        let has_last_reading = expected.is_complete && first != last;
        let has_late_wave = has_last_reading && self.last_wave_cycle > last.cycle + slack;
        if (has_early_wave || has_late_wave) && !self.has_restarted {
            return Err(ClockFault::WavesOutside {
                first: first.cycle,
                last: last.cycle,
            });
        }
        Ok(())
    }

    fn rates(&self) -> Option<Rates> {
        let slowest = self.histogram.iter().position(|&count| count > 0)?;
        let fastest = self.histogram.iter().rposition(|&count| count > 0)?;
        let half = self.histogram.iter().sum::<u64>().div_ceil(2);
        let mut median = slowest;
        let mut up_to_median = self.histogram[median];
        while up_to_median < half {
            median += 1;
            up_to_median += self.histogram[median];
        }
        Some(Rates {
            slowest: rate_of(slowest),
            median: rate_of(median),
            fastest: rate_of(fastest),
        })
    }
}

/// Rates of the shader clock, in cycles for each realtime tick.
struct Rates {
    slowest: f64,
    median: f64,
    fastest: f64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bin_starts_at_most_an_eighth_below_its_rates() {
        for rate in [LOWEST_RATE, 0.003, 1.0, 1.124, 21.7, 40.0, 1e9] {
            let start = rate_of(bin_of(rate));
            assert!((start..1.125 * start).contains(&rate), "{rate}: {start}");
        }
        assert_eq!([0.0, f64::MAX].map(bin_of), [0, BINS - 1]);
    }
}
