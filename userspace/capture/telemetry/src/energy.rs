//! An energy total that never falls, from the GPU's counter or else from its power.

/// The unit of `energy_accumulator`.
const JOULES_PER_COUNT: f64 = 1.0 / 65536.0;
/// A counter of unconfirmed unit is compared with the power over this long.
const TRIAL_S: f64 = 30.0;

/// Where an energy figure comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnergySource {
    /// The GPU's counter.
    Counter,
    /// The counter of a GPU before MI300, for which AMD documents no unit.
    UnconfirmedCounter,
    /// Readings of power, times the time between them.
    Integrated,
}

impl EnergySource {
    /// Its name.
    pub fn name(self) -> &'static str {
        ["counter", "unconfirmed-counter", "integrated-power"][self as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) time_s: f64,
    pub(crate) power_w: Option<f64>,
    pub(crate) counter: Option<u64>,
    pub(crate) unit_is_documented: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Meter {
    last: Option<Sample>,
    total: Option<(f64, EnergySource)>,
    /// The seconds of the trial so far, and the joules by the counter and by the power.
    trial: [f64; 3],
    counter_is_right: Option<bool>,
}

impl Meter {
    /// Nothing is known of the time until the next sample.
    pub(crate) fn interrupt(&mut self) {
        self.last = self.last.map(|last| Sample {
            power_w: None,
            ..last
        });
    }

    fn try_counter(&mut self, step: [f64; 3]) {
        self.trial = std::array::from_fn(|index| self.trial[index] + step[index]);
        let [seconds, counted, integrated] = self.trial;
        if seconds >= TRIAL_S && integrated > 0.0 {
            self.counter_is_right
                .get_or_insert((0.5..2.0).contains(&(counted / integrated)));
        }
    }

    pub(crate) fn update(&mut self, mut now: Sample) -> Option<(f64, EnergySource)> {
        if now.unit_is_documented {
            self.counter_is_right = Some(true);
        }
        // Chips that have no such counter give 0.
        now.counter = now
            .counter
            .filter(|&count| count != 0 && self.counter_is_right != Some(false));
        let source = if self.counter_is_right == Some(true) {
            EnergySource::Counter
        } else {
            EnergySource::UnconfirmedCounter
        };
        let Some(last) = self.last.replace(now) else {
            self.total = now
                .counter
                .map(|count| (count as f64 * JOULES_PER_COUNT, source));
            return self.total;
        };
        let seconds = now.time_s - last.time_s;
        let integrated = now
            .power_w
            .zip(last.power_w)
            .map(|(now, last)| seconds * (now + last).max(0.0) / 2.0);
        // A counter that fell has wrapped, or the GPU was reset.
        let counted = now
            .counter
            .zip(last.counter)
            .and_then(|(now, last)| now.checked_sub(last));
        let counted = counted.map(|count| count as f64 * JOULES_PER_COUNT);
        if let Some((counted, integrated)) = counted.zip(integrated) {
            self.try_counter([seconds, counted, integrated]);
        }
        if let Some((joules, source)) = counted
            .map(|joules| (joules, source))
            .or(integrated.map(|joules| (joules, EnergySource::Integrated)))
        {
            self.total = Some((self.total.map_or(0.0, |(total, _)| total) + joules, source));
        }
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn feed(
        counters: impl IntoIterator<Item = u64>,
        documented: bool,
    ) -> Vec<Option<(f64, EnergySource)>> {
        let mut meter = Meter::default();
        let sample = |(second, count)| Sample {
            time_s: second as f64,
            power_w: Some(100.0),
            counter: Some(count),
            unit_is_documented: documented,
        };
        counters
            .into_iter()
            .enumerate()
            .map(|pair| meter.update(sample(pair)))
            .collect()
    }

    #[test]
    fn a_counter_that_falls_is_bridged_by_power() {
        let totals = feed([65536, 2 * 65536, 5, 5 + 65536], true);
        assert_eq!(
            totals
                .iter()
                .flatten()
                .map(|total| total.0)
                .collect::<Vec<_>>(),
            [1.0, 2.0, 102.0, 103.0]
        );
    }

    #[test]
    fn without_a_counter_power_is_integrated() {
        assert_eq!(
            feed([0, 0], false),
            [None, Some((100.0, EnergySource::Integrated))]
        );
    }

    #[test]
    fn a_counter_of_unknown_unit_is_confirmed_or_dropped() {
        let last = |per_second: u64| {
            feed((1..40).map(|second| second * per_second), false)[38]
                .unwrap()
                .1
        };
        assert_eq!(
            (last(100 * 65536), last(100_000)),
            (EnergySource::Counter, EnergySource::Integrated)
        );
    }
}
