//! Counting a set of events from one exact moment to the next.

use std::collections::BTreeMap;

use gpmu_metrics::{Gpu, gate};
use gpmu_uapi::now_ns;
use pmu_core::cause::Cause;
use pmu_core::protocol::{PmuName, Status};

use crate::select::{Bundle, Part};
use crate::{Error, Group, Quality, Reading, Source, Times};

const UNSTABLE_POWER: &str = "without the stable power state this counter may read zero whatever happens; \
    set stable_power = true, or write profile_standard to the GPU's power_dpm_force_performance_level";
const MAYBE_FUSED: &str = "this CU may be fused off; amdgpu does not say which are";

/// A regular poll can come between the one that was asked for and the read. Then it reads again.
const TRIES: usize = 3;

type Totals = (Times, Vec<u64>);

struct Open {
    bundle: Bundle,
    group: Box<dyn Group>,
    last: Totals,
}

/// Open events. Dropping it closes them.
pub struct Collector<'a> {
    source: &'a dyn Source,
    open: Vec<Open>,
    edges: BTreeMap<PmuName, Option<Edge>>,
}

/// The state of one GPU at a reading.
#[derive(Clone, Copy)]
struct Edge {
    status: Status,
    unflushed: Option<Cause>,
    /// Whether the counts are those of the poll that the status names.
    steady: bool,
    read_ns: u64,
}

impl Edge {
    fn take(
        source: &dyn Source,
        pmu: PmuName,
        groups: &[&dyn Group],
    ) -> Result<(Edge, Vec<Totals>), Error> {
        let (unflushed, mut tries) = (source.flush(pmu)?, 1);
        let mut before = source.status(pmu)?;
        loop {
            let totals = groups
                .iter()
                .map(|group| group.read())
                .collect::<Result<_, _>>()?;
            let status = source.status(pmu)?;
            let steady = status.polled_ns == before.polled_ns;
            if steady || tries == TRIES {
                return Ok((
                    Edge {
                        status,
                        unflushed,
                        steady,
                        read_ns: now_ns(),
                    },
                    totals,
                ));
            }
            (before, tries) = (status, tries + 1);
        }
    }

    fn fault(&self) -> Option<Cause> {
        self.status.fault.or(self.unflushed)
    }

    /// The moment up to which the counts are, if it is known.
    fn polled_ns(&self) -> Option<u64> {
        (self.steady && self.fault().is_none()).then_some(self.status.polled_ns)
    }
}

/// What befell one GPU between two readings.
struct Span {
    status: Status,
    causes: Vec<Cause>,
    /// The time from poll to poll.
    polled_ns: Option<u64>,
    /// How long after their polls the two readings came.
    lag_ns: u64,
}

impl Span {
    fn between(first: Edge, last: Edge) -> Self {
        let struck = last.status.tally.since(first.status.tally);
        let mut causes: Vec<Cause> = struck
            .chain(first.fault())
            .chain(last.status.fault)
            .chain(last.unflushed)
            .collect();
        causes.sort_unstable();
        causes.dedup();
        let polled_ns = last
            .polled_ns()
            .zip(first.polled_ns())
            .and_then(|(end, start)| end.checked_sub(start));
        let lag_ns = [first, last]
            .iter()
            .map(|edge| edge.read_ns.saturating_sub(edge.status.polled_ns))
            .sum();
        Self {
            status: last.status,
            causes,
            polled_ns,
            lag_ns,
        }
    }

    /// perf's times run from read to read, and its counts from poll to poll. Where nothing else
    /// explains a difference between its two times, it is only that.
    fn times(&self, before: Times, now: Times) -> Times {
        let enabled_ns = now.enabled_ns.saturating_sub(before.enabled_ns);
        let running_ns = now.running_ns.saturating_sub(before.running_ns);
        let lost_ns = enabled_ns.saturating_sub(running_ns);
        let whole_ns = self.polled_ns.unwrap_or(enabled_ns);
        match self.causes[..] {
            _ if running_ns == 0 => Times {
                enabled_ns,
                running_ns,
            },
            [] if lost_ns <= self.lag_ns => Times {
                enabled_ns: whole_ns,
                running_ns: whole_ns,
            },
            [Cause::Restarted] if lost_ns < whole_ns / 2 => Times {
                enabled_ns: whole_ns,
                running_ns: whole_ns - lost_ns,
            },
            _ => Times {
                enabled_ns,
                running_ns,
            },
        }
    }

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
            _ if count == 0 && part.may_be_fused_off() => {
                (Quality::Suspect, Some(MAYBE_FUSED.into()))
            }
            Times {
                enabled_ns,
                running_ns,
            } if running_ns < enabled_ns => (
                Quality::Scaled,
                causes.or_else(|| Some("time was lost just before this interval".into())),
            ),
            _ => (Quality::Measured, None),
        };
        Reading {
            count,
            times,
            quality,
            reason,
        }
    }
}

/// Marks the counts of one GPU that contradict each other. Only a counter that was read on the whole GPU
/// and for the whole time is evidence, as one unit or one turn can well be idle.
fn apply_gate(pmu: PmuName, parts: &[&Part], readings: &mut [Reading]) {
    let own = || (0..parts.len()).filter(|&index| parts[index].pmu.name == pmu);
    let Some(topology) = own().next().map(|index| parts[index].pmu.device.topology) else {
        return;
    };
    let event = |index: usize| parts[index].selection.counter.event(topology.arch());
    let mut totals = gate::Totals::new();
    let mut instances_read: BTreeMap<&str, usize> = BTreeMap::new();
    let mut complete = gate::Totals::new();
    for index in own().filter(|&index| readings[index].quality == Quality::Measured) {
        let Some(event) = event(index) else { continue };
        let total = totals.entry(event.name).or_default();
        *total += readings[index].count as f64;
        let instances = instances_read.entry(event.name).or_default();
        *instances += parts[index].selection.instances.len();
        if *instances == topology.instances(event.block) {
            complete.insert(event.name, *total);
        }
    }
    let gpu = Gpu::default();
    for index in own() {
        let objection = event(index).and_then(|event| gate::counter(event.name, &complete, &gpu));
        if let Some(reason) = objection.filter(|_| readings[index].quality == Quality::Measured) {
            readings[index].quality = Quality::Suspect;
            readings[index].reason = Some(reason.into());
        }
    }
}

impl<'a> Collector<'a> {
    /// Opens the bundles and starts counting. All that happens after it returns is counted.
    pub fn start(source: &'a dyn Source, bundles: Vec<Bundle>) -> Result<Self, Error> {
        let mut collector = Self {
            source,
            open: Vec::new(),
            edges: BTreeMap::new(),
        };
        for bundle in bundles {
            let encodings: Vec<_> = bundle.parts.iter().map(|part| part.encoding).collect();
            let group = source.open(bundle.pmu.name, &encodings, bundle.pinned)?;
            collector.edges.insert(bundle.pmu.name, None);
            collector.open.push(Open {
                last: (Times::default(), vec![0; encodings.len()]),
                bundle,
                group,
            });
        }
        // Opening restarts the counters, so enable nothing until all are open.
        collector
            .open
            .iter()
            .try_for_each(|open| open.group.enable())?;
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
        for (&pmu, last) in &mut self.edges {
            let on_pmu = |open: &Open| open.bundle.pmu.name == pmu;
            let groups: Vec<&dyn Group> = self
                .open
                .iter()
                .filter(|open| on_pmu(open))
                .map(|open| &*open.group)
                .collect();
            let (edge, totals) = Edge::take(self.source, pmu, &groups)?;
            let span = Span::between(last.replace(edge).unwrap_or(edge), edge);
            for ((open, readings), now) in self
                .open
                .iter_mut()
                .zip(&mut readings)
                .filter(|(open, _)| on_pmu(open))
                .zip(totals)
            {
                let (before, now) = (std::mem::replace(&mut open.last, now), &open.last);
                let times = span.times(before.0, now.0);
                let counts = now
                    .1
                    .iter()
                    .zip(before.1)
                    .map(|(now, before)| now.saturating_sub(before));
                readings.extend(
                    open.bundle
                        .parts
                        .iter()
                        .zip(counts)
                        .map(|(part, count)| span.judge(part, count, times)),
                );
            }
        }
        let mut readings = readings.concat();
        let parts: Vec<&Part> = self.parts().collect();
        for &pmu in self.edges.keys() {
            apply_gate(pmu, &parts, &mut readings);
        }
        Ok(readings)
    }

    /// When the last reading of a GPU ended, on the monotonic clock.
    pub fn read_until_ns(&self, pmu: PmuName) -> Option<u64> {
        self.edges
            .get(&pmu)?
            .map(|edge| edge.polled_ns().unwrap_or(edge.read_ns))
    }
}
