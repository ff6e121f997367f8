//! Counting a set of events from one exact moment to the next.

use std::collections::BTreeMap;

use pmu_core::cause::{Cause, Tally};
use pmu_core::protocol::{PmuName, Status};

use crate::select::{Bundle, Part};
use crate::{Error, Group, Quality, Reading, Source, Times};

const UNSTABLE_POWER: &str = "without the stable power state this counter may read zero whatever happens; \
    set stable_power = true, or write profile_standard to the GPU's power_dpm_force_performance_level";
const MAYBE_FUSED: &str = "this CU may be fused off; amdgpu does not say which are";

struct Open {
    bundle: Bundle,
    group: Box<dyn Group>,
    last: (Times, Vec<u64>),
}

/// Open events. Dropping it closes them.
pub struct Collector<'a> {
    source: &'a dyn Source,
    open: Vec<Open>,
    tallies: BTreeMap<PmuName, Tally>,
}

/// What befell one GPU since the last reading.
struct Trouble {
    status: Status,
    causes: Vec<Cause>,
}

impl Trouble {
    fn judge(&self, part: &Part, count: u64, times: Times) -> Reading {
        let mut causes: Vec<&str> = self.causes.iter().map(|cause| cause.text()).collect();
        if self.causes.contains(&Cause::Multiplexed) {
            // Taking turns restarts the counters, which needs no mention of its own.
            causes.retain(|&cause| cause != Cause::Restarted.text());
        }
        let causes = (!causes.is_empty()).then(|| causes.join("; "));
        let zero_is_doubtful =
            self.status.unstable_power && part.needs_stable_power() && self.causes.is_empty();
        let (quality, reason) = match times {
            _ if count == 0 && zero_is_doubtful => (Quality::Suspect, Some(UNSTABLE_POWER.into())),
            Times { running_ns: 0, .. } => (
                Quality::Unavailable,
                causes.or_else(|| Some("no poll of the counter fell into this time".into())),
            ),
            _ if count == 0 && self.status.unstable_power && part.needs_stable_power() => {
                (Quality::Suspect, Some(UNSTABLE_POWER.into()))
            }
            _ if count == 0 && part.may_be_fused_off() => (Quality::Suspect, Some(MAYBE_FUSED.into())),
            Times { enabled_ns, running_ns } if running_ns < enabled_ns => {
                (Quality::Scaled, causes.or_else(|| Some("time was lost just before this interval".into())))
            }
            _ => (Quality::Measured, None),
        };
        Reading { count, times, quality, reason }
    }
}

impl<'a> Collector<'a> {
    /// Opens the bundles and starts counting. All that happens after it returns is counted.
    pub fn start(source: &'a dyn Source, bundles: Vec<Bundle>) -> Result<Self, Error> {
        let mut collector = Self { source, open: Vec::new(), tallies: BTreeMap::new() };
        for bundle in bundles {
            let encodings: Vec<_> = bundle.parts.iter().map(|part| part.encoding).collect();
            let group = source.open(bundle.pmu.name, &encodings, bundle.pinned)?;
            collector.tallies.insert(bundle.pmu.name, Tally::default());
            collector.open.push(Open { last: (Times::default(), vec![0; encodings.len()]), bundle, group });
        }
        // Opening restarts the counters, so enable nothing until all are open.
        collector.open.iter().try_for_each(|open| open.group.enable())?;
        collector.read()?;
        Ok(collector)
    }

    /// The events, in the order of their readings.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.open.iter().flat_map(|open| &open.bundle.parts)
    }

    /// What has been counted from the start or the last call, up to now.
    pub fn read(&mut self) -> Result<Vec<Reading>, Error> {
        let mut readings: Vec<Vec<Reading>> = vec![Vec::new(); self.open.len()];
        for (&pmu, tally) in &mut self.tallies {
            let unflushed = self.source.flush(pmu)?;
            let on_pmu =
                self.open.iter_mut().zip(&mut readings).filter(|(open, _)| open.bundle.pmu.name == pmu);
            let fresh: Vec<_> = on_pmu
                .map(|(open, readings)| Ok((open.group.read()?, open, readings)))
                .collect::<Result<_, Error>>()?;
            let status = self.source.status(pmu)?;
            let mut causes: Vec<Cause> =
                status.tally.since(*tally).chain(status.fault).chain(unflushed).collect();
            causes.sort_unstable();
            causes.dedup();
            *tally = status.tally;
            let trouble = Trouble { status, causes };
            for (now, open, readings) in fresh {
                let (before, now) = (std::mem::replace(&mut open.last, now), &open.last);
                let times = Times {
                    enabled_ns: now.0.enabled_ns.saturating_sub(before.0.enabled_ns),
                    running_ns: now.0.running_ns.saturating_sub(before.0.running_ns),
                };
                let counts = now.1.iter().zip(before.1).map(|(now, before)| now.saturating_sub(before));
                readings.extend(
                    open.bundle
                        .parts
                        .iter()
                        .zip(counts)
                        .map(|(part, count)| trouble.judge(part, count, times)),
                );
            }
        }
        Ok(readings.concat())
    }
}
