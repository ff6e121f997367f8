//! Keeps an energy total that never falls, from the GPU's counter or else from its power.
//!
//! Each sample adds the energy since the one before. That is the rise of the counter if there is
//! one, and otherwise the mean power times the time. For a GPU that draws 100 W:
//!
//! ```text
//! second  counter  total  source
//! 0       500 J    500 J  The counter's value starts the total.
//! 1       600 J    600 J  The counter rose by 100 J.
//! 2        20 J    700 J  The counter fell, as after a reset, so 100 W for 1 s are added.
//! 3       120 J    800 J  The counter rose by 100 J.
//! ```
//!
//! Before MI300, AMD documents no unit for the counter. Such a counter is compared with the power
//! for a while, and is ignored from then on if the two disagree.

use std::ops::Range;

/// The unit of `energy_accumulator`.
const JOULES_PER_COUNT: f64 = 1.0 / 65536.0;
/// A counter whose unit is not documented is compared with the power for this long.
const CALIBRATION_S: f64 = 30.0;
/// The counter is believed if its energy is within this range of the integrated power's.
const PLAUSIBLE_RATIO: Range<f64> = 0.5..2.0;

/// Where an energy figure comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnergySource {
    /// The GPU's energy counter.
    Counter,
    /// The counter of a GPU before MI300, whose unit AMD does not document, until it has been
    /// compared with the power.
    UnconfirmedCounter,
    /// Readings of the power, multiplied by the time between them.
    Integrated,
}

impl EnergySource {
    /// Returns the name that outputs use for the source.
    pub fn name(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::UnconfirmedCounter => "unconfirmed-counter",
            Self::Integrated => "integrated-power",
        }
    }
}

/// What one reading of the sensors tells about energy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EnergySample {
    pub(crate) time_s: f64,
    pub(crate) power_w: Option<f64>,
    pub(crate) counter: Option<u64>,
    pub(crate) is_unit_documented: bool,
}

impl EnergySample {
    /// Returns the energy since an earlier sample by the counter. There is none if the counter
    /// fell, because it wrapped round or the GPU was reset.
    fn counted_joules_since(&self, earlier: &Self) -> Option<f64> {
        let rise = self.counter?.checked_sub(earlier.counter?)?;
        Some(rise as f64 * JOULES_PER_COUNT)
    }

    /// Returns the energy since an earlier sample by the mean of the two powers.
    fn integrated_joules_since(&self, earlier: &Self) -> Option<f64> {
        let power_sum = (self.power_w? + earlier.power_w?).max(0.0);
        Some((self.time_s - earlier.time_s) * power_sum / 2.0)
    }
}

/// The energy that a GPU has used since an arbitrary time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct EnergyTotal {
    pub(crate) joules: f64,
    /// The source of the latest addition to the total.
    pub(crate) source: EnergySource,
}

/// Whether the counter's unit is [`JOULES_PER_COUNT`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum CounterUnit {
    #[default]
    Unconfirmed,
    Confirmed,
    Wrong,
}

/// The sums over the intervals for which both the counter and the power are known.
#[derive(Debug, Default)]
struct Calibration {
    seconds: f64,
    counted_joules: f64,
    integrated_joules: f64,
}

impl Calibration {
    fn verdict(&self) -> CounterUnit {
        let has_enough = self.seconds >= CALIBRATION_S && self.integrated_joules > 0.0;
        if !has_enough {
            CounterUnit::Unconfirmed
        } else if PLAUSIBLE_RATIO.contains(&(self.counted_joules / self.integrated_joules)) {
            CounterUnit::Confirmed
        } else {
            CounterUnit::Wrong
        }
    }
}

/// Adds up the energy of one GPU.
#[derive(Debug, Default)]
pub(crate) struct EnergyMeter {
    previous: Option<EnergySample>,
    total: Option<EnergyTotal>,
    counter_unit: CounterUnit,
    calibration: Calibration,
}

impl EnergyMeter {
    /// Notes that the power is not known until the next sample, as when the GPU sleeps.
    pub(crate) fn note_gap(&mut self) {
        if let Some(previous) = &mut self.previous {
            previous.power_w = None;
        }
    }

    /// Takes a sample, and returns the total. Without a counter, the first sample gives no total.
    pub(crate) fn update(&mut self, mut sample: EnergySample) -> Option<EnergyTotal> {
        if sample.is_unit_documented {
            self.counter_unit = CounterUnit::Confirmed;
        }
        // Chips that have no such counter give 0.
        if sample.counter == Some(0) || self.counter_unit == CounterUnit::Wrong {
            sample.counter = None;
        }
        let counter_source = match self.counter_unit {
            CounterUnit::Confirmed => EnergySource::Counter,
            CounterUnit::Unconfirmed | CounterUnit::Wrong => EnergySource::UnconfirmedCounter,
        };

        let Some(previous) = self.previous.replace(sample) else {
            if let Some(count) = sample.counter {
                self.add(count as f64 * JOULES_PER_COUNT, counter_source);
            }
            return self.total;
        };
        let counted = sample.counted_joules_since(&previous);
        let integrated = sample.integrated_joules_since(&previous);
        if let Some((counted, integrated)) = counted.zip(integrated) {
            self.calibrate(sample.time_s - previous.time_s, counted, integrated);
        }
        if let Some(joules) = counted {
            self.add(joules, counter_source);
        } else if let Some(joules) = integrated {
            self.add(joules, EnergySource::Integrated);
        }
        self.total
    }

    /// Returns the counter of the latest sample in joules, unless it is ignored.
    pub(crate) fn counter_joules(&self) -> Option<f64> {
        Some(self.previous?.counter? as f64 * JOULES_PER_COUNT)
    }

    fn add(&mut self, joules: f64, source: EnergySource) {
        let so_far = self.total.map_or(0.0, |total| total.joules);
        self.total = Some(EnergyTotal {
            joules: so_far + joules,
            source,
        });
    }

    fn calibrate(&mut self, seconds: f64, counted_joules: f64, integrated_joules: f64) {
        if self.counter_unit == CounterUnit::Unconfirmed {
            self.calibration.seconds += seconds;
            self.calibration.counted_joules += counted_joules;
            self.calibration.integrated_joules += integrated_joules;
            self.counter_unit = self.calibration.verdict();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNTS_PER_JOULE: u64 = 65536;

    /// Gives a meter one sample a second, of a GPU that draws 100 W, and returns each total.
    fn totals(counters: &[u64], is_unit_documented: bool) -> Vec<Option<EnergyTotal>> {
        let mut meter = EnergyMeter::default();
        let mut totals = Vec::new();
        for (second, &count) in counters.iter().enumerate() {
            totals.push(meter.update(EnergySample {
                time_s: second as f64,
                power_w: Some(100.0),
                counter: Some(count),
                is_unit_documented,
            }));
        }
        totals
    }

    fn joules(counters: &[u64]) -> Vec<f64> {
        let totals = totals(counters, true).into_iter().flatten();
        totals.map(|total| total.joules).collect()
    }

    /// Returns the source after 38 s, for a counter whose unit is not documented.
    fn source_after_calibration(counts_per_second: u64) -> EnergySource {
        let counters: Vec<u64> = (1..40).map(|second| second * counts_per_second).collect();
        totals(&counters, false)[38].unwrap().source
    }

    #[test]
    fn a_counter_that_falls_is_bridged_by_power() {
        let wrapping = [
            COUNTS_PER_JOULE,
            2 * COUNTS_PER_JOULE,
            5,
            5 + COUNTS_PER_JOULE,
        ];
        assert_eq!(joules(&wrapping), [1.0, 2.0, 102.0, 103.0]);

        let module_example = [500, 600, 20, 120].map(|joules| joules * COUNTS_PER_JOULE);
        assert_eq!(joules(&module_example), [500.0, 600.0, 700.0, 800.0]);
    }

    #[test]
    fn without_a_counter_power_is_integrated() {
        let after_a_second = EnergyTotal {
            joules: 100.0,
            source: EnergySource::Integrated,
        };
        assert_eq!(totals(&[0, 0], false), [None, Some(after_a_second)]);
    }

    #[test]
    fn a_counter_of_unknown_unit_is_confirmed_or_dropped() {
        let agreeing = source_after_calibration(100 * COUNTS_PER_JOULE);
        assert_eq!(agreeing, EnergySource::Counter);
        let far_too_slow = source_after_calibration(100_000);
        assert_eq!(far_too_slow, EnergySource::Integrated);
    }
}
