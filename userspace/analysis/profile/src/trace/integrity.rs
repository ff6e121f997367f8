//! Whether a stream's clocks can be true. A stream that fails has lost its place, and all its numbers are wrong.

/// The readings of gfx11 wrap at this.
pub(super) const NARROW_WRAP: u64 = 1 << 36;
/// A rate is taken over at least so many ticks, because readings jitter.
const LEAST_TICKS: u64 = 200;
/// How far above and below its median the shader clock may run.
const FASTEST: f64 = 8.0;
const SLOWEST: f64 = 50.0;
/// 4 GHz at the usual realtime rate. A clock that leaves its idle rate stays below it.
const POSSIBLE_RATE: f64 = 40.0;
/// How far outside its realtime readings a wave may be, besides the distance between those.
const SLACK: u64 = 1 << 22;
/// Rates are counted in steps of an eighth of an octave, from 2^-16 cycles a tick.
const STEPS: usize = 512;

fn rate_of(step: usize) -> f64 {
    (step as f64 / 8.0 - 16.0).exp2()
}

pub(super) struct Integrity {
    /// Pairs of a cycle and a tick: the first, the last, and the last at which a rate was taken.
    readings: Option<[(u64, u64); 3]>,
    rates: Box<[u64; STEPS]>,
    backwards: Option<u64>,
    /// How often the readings started again from the first, as where captures have been joined.
    pub(super) joins: u64,
    first_wave: u64,
    last_wave: u64,
}

impl Default for Integrity {
    fn default() -> Self {
        Self {
            readings: None,
            rates: Box::new([0; STEPS]),
            backwards: None,
            joins: 0,
            first_wave: u64::MAX,
            last_wave: 0,
        }
    }
}

impl Integrity {
    #[inline]
    pub(super) fn wave(&mut self, time: u64) {
        (self.first_wave, self.last_wave) = (self.first_wave.min(time), self.last_wave.max(time));
    }

    pub(super) fn reading(&mut self, time: u64, ticks: u64) {
        let [first, last, taken] = self.readings.get_or_insert([(time, ticks); 3]);
        if ticks < last.1 {
            let has_wrapped = last.1 < NARROW_WRAP && last.1 - ticks > NARROW_WRAP / 2;
            self.joins += u64::from(ticks == first.1);
            self.backwards = self
                .backwards
                .or((ticks != first.1 && !has_wrapped).then_some(time));
            *taken = (time, ticks);
        } else if ticks - taken.1 >= LEAST_TICKS || time.saturating_sub(taken.0) > SLACK {
            let rate = time.saturating_sub(taken.0) as f64 / (ticks - taken.1).max(1) as f64;
            self.rates[((8.0 * (rate.log2() + 16.0)) as usize).min(STEPS - 1)] += 1;
            *taken = (time, ticks);
        }
        *last = (time, ticks);
    }

    /// Why the stream cannot be trusted. RADV holds the clock steady while it traces.
    pub(super) fn fault(&self, is_steady: bool, is_whole: bool) -> Option<String> {
        let [first, last, _] = self.readings?;
        if let Some(time) = self.backwards {
            return Some(format!("its realtime clock runs backwards at cycle {time}"));
        }
        let (used, half) = (
            |step: &usize| self.rates[*step] > 0,
            self.rates.iter().sum::<u64>().div_ceil(2),
        );
        let mut so_far = 0;
        let median = (0..STEPS).filter(used).find(|&step| {
            so_far += self.rates[step];
            so_far >= half
        });
        if let [Some(slowest), Some(median), Some(fastest)] =
            [(0..STEPS).find(used), median, (0..STEPS).rfind(used)].map(|step| step.map(rate_of))
        {
            if fastest > FASTEST * median && fastest > POSSIBLE_RATE {
                return Some(format!(
                    "its shader clock runs at {:.0} times its median rate",
                    fastest / median
                ));
            }
            if is_steady && slowest < median / SLOWEST {
                return Some("its shader clock nearly stops".into());
            }
        }
        let slack = SLACK + last.0.saturating_sub(first.0);
        let is_outside = self.first_wave.saturating_add(slack) < first.0
            || (is_whole && first != last && self.last_wave > last.0 + slack);
        (is_outside && self.joins == 0).then(|| {
            format!(
                "it has waves far outside the cycles {} to {}, in which its engine was traced",
                first.0, last.0
            )
        })
    }
}
