//! Counting a set of events from one exact moment to the next.

use std::collections::BTreeMap;

use gpmu_metrics::{Gpu, Status, gate};
use gpmu_uapi::now_ns;
use pmu_core::format::Encoding;
use pmu_core::protocol::PmuName;

use crate::error::Error;
use crate::event::{Event, EventGroup};
use crate::interval::{Boundary, Interval};
use crate::reading::EventReading;
use crate::source::{Group, Source, Times};

/// A regular poll can come between the one that was asked for and the read. The groups are then
/// read again, up to this many times in all.
const MAX_READ_ATTEMPTS: usize = 3;

/// What a group has counted since it was enabled.
struct GroupTotals {
    times: Times,
    /// A count for each event.
    counts: Vec<u64>,
}

struct OpenGroup {
    events: EventGroup,
    handle: Box<dyn Group>,
    /// The totals at the last read.
    previous: GroupTotals,
}

impl OpenGroup {
    fn open(source: &dyn Source, events: EventGroup) -> Result<Self, Error> {
        let encodings: Vec<Encoding> = events.parts.iter().map(|event| event.encoding).collect();
        Ok(Self {
            handle: source.open(events.pmu.name, &encodings, events.pinned)?,
            events,
            previous: GroupTotals {
                times: Times::default(),
                counts: vec![0; encodings.len()],
            },
        })
    }

    fn read(&self) -> Result<GroupTotals, Error> {
        let (times, counts) = self.handle.read()?;
        Ok(GroupTotals { times, counts })
    }

    /// Returns what each event counted in `interval`, at whose end the group had `totals`.
    fn end_interval(&mut self, interval: &Interval, totals: GroupTotals) -> Vec<EventReading> {
        let times = interval.times(self.previous.times, totals.times);
        let counts = totals.counts.iter().zip(&self.previous.counts);
        let mut readings = Vec::with_capacity(totals.counts.len());
        for (event, (&total, &previous_total)) in self.events.parts.iter().zip(counts) {
            let count = total.saturating_sub(previous_total);
            readings.push(EventReading {
                count,
                times,
                status: interval.status(event, count, times),
            });
        }
        self.previous = totals;
        readings
    }
}

/// The open groups of one GPU.
#[derive(Default)]
struct PmuGroups {
    /// Indices of [`Collector::groups`].
    indices: Vec<usize>,
    /// The state of the GPU at the last read.
    last_boundary: Option<Boundary>,
}

/// Asks a GPU for a poll, and reads the totals that `groups` have at that poll.
fn read_at_poll(
    source: &dyn Source,
    pmu: PmuName,
    groups: &[&OpenGroup],
) -> Result<(Boundary, Vec<GroupTotals>), Error> {
    let flush_failure = source.flush(pmu)?;
    let mut polled_ns = source.status(pmu)?.polled_ns;
    let mut attempts = 1;
    loop {
        let totals = groups
            .iter()
            .map(|group| group.read())
            .collect::<Result<_, _>>()?;
        let full_status = source.full_status(pmu)?;
        let pmu_status = full_status.status;
        let counts_match_poll = pmu_status.polled_ns == polled_ns;
        if counts_match_poll || attempts == MAX_READ_ATTEMPTS {
            let boundary = Boundary {
                pmu_status,
                silent_polls: full_status.silent_polls,
                flush_failure,
                counts_match_poll,
                read_ns: now_ns(),
            };
            return Ok((boundary, totals));
        }
        polled_ns = pmu_status.polled_ns;
        attempts += 1;
    }
}

/// A measured reading of a counter that the catalogue, and so the gate, has a name for.
struct NamedReading<'a> {
    name: &'static str,
    /// The instances that the reading covers.
    instances: usize,
    /// The instances that the counter has in the whole GPU.
    all_instances: usize,
    reading: &'a mut EventReading,
}

impl<'a> NamedReading<'a> {
    fn new(event: &Event, reading: &'a mut EventReading) -> Option<Self> {
        if reading.status != Status::Measured {
            return None;
        }
        let topology = &event.pmu.device.topology;
        let named = event.selection.counter.event(topology.arch())?;
        Some(Self {
            name: named.name,
            instances: event.selection.instances.len(),
            all_instances: topology.instances(named.block),
            reading,
        })
    }
}

/// The totals of the counters whose readings add up to the whole GPU.
fn whole_gpu_totals(readings: &[NamedReading<'_>]) -> gate::Totals<'static> {
    #[derive(Default)]
    struct Sum {
        count: f64,
        instances: usize,
    }
    let mut sums: BTreeMap<&str, Sum> = BTreeMap::new();
    let mut totals = gate::Totals::new();
    for named in readings {
        let sum = sums.entry(named.name).or_default();
        sum.count += named.reading.count as f64;
        sum.instances += named.instances;
        if sum.instances == named.all_instances {
            totals.insert(named.name, sum.count);
        }
    }
    totals
}

/// Marks the readings of one GPU that contradict each other.
///
/// Only a counter that was read on the whole GPU and for the whole time is evidence, because one
/// unit, or one multiplexing interval, can well be idle.
fn apply_gate(mut readings: Vec<NamedReading<'_>>) {
    let totals = whole_gpu_totals(&readings);
    // The chip matters only to the rules for AMD's derived values, which are never counted live.
    let any_chip = Gpu::default();
    for named in &mut readings {
        if let Some(reason) = gate::check_counter(named.name, &totals, &any_chip) {
            named.reading.status = Status::Suspect(reason);
        }
    }
}

/// Open events. Dropping the collector closes them.
pub struct Collector<'a> {
    source: &'a dyn Source,
    groups: Vec<OpenGroup>,
    pmus: BTreeMap<PmuName, PmuGroups>,
}

impl<'a> Collector<'a> {
    /// Opens the groups and starts counting. All that happens after it returns is counted.
    pub fn start(source: &'a dyn Source, groups: Vec<EventGroup>) -> Result<Self, Error> {
        let mut collector = Self {
            source,
            groups: Vec::new(),
            pmus: BTreeMap::new(),
        };
        for (index, group) in groups.into_iter().enumerate() {
            let on_pmu = collector.pmus.entry(group.pmu.name).or_default();
            on_pmu.indices.push(index);
            collector.groups.push(OpenGroup::open(source, group)?);
        }
        // Opening restarts the counters, so nothing is enabled until all groups are open.
        for group in &collector.groups {
            group.handle.enable()?;
        }
        // This read begins the first interval.
        collector.read_events()?;
        Ok(collector)
    }

    /// The events, in the order of their readings.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.groups.iter().flat_map(|group| &group.events.parts)
    }

    /// Returns what each event has counted from the start, or from the last call, up to now.
    pub fn read_events(&mut self) -> Result<Vec<EventReading>, Error> {
        let mut by_group: Vec<Vec<EventReading>> = vec![Vec::new(); self.groups.len()];
        for (&pmu, on_pmu) in &mut self.pmus {
            let indices = &on_pmu.indices;
            let groups: Vec<&OpenGroup> = indices.iter().map(|&at| &self.groups[at]).collect();
            let (end, totals) = read_at_poll(self.source, pmu, &groups)?;
            let start = on_pmu.last_boundary.replace(end).unwrap_or(end);
            let interval = Interval::between(start, end);
            for (&index, totals) in indices.iter().zip(totals) {
                by_group[index] = self.groups[index].end_interval(&interval, totals);
            }
        }
        let mut readings: Vec<EventReading> = by_group.into_iter().flatten().collect();
        for &pmu in self.pmus.keys() {
            let on_pmu = self
                .events()
                .zip(&mut readings)
                .filter(|(event, _)| event.pmu.name == pmu)
                .filter_map(|(event, reading)| NamedReading::new(event, reading));
            apply_gate(on_pmu.collect());
        }
        Ok(readings)
    }

    /// The time at which the last interval of a GPU ended, on the monotonic clock.
    pub fn read_until_ns(&self, pmu: PmuName) -> Option<u64> {
        let boundary = self.pmus.get(&pmu)?.last_boundary?;
        Some(boundary.polled_ns().unwrap_or(boundary.read_ns))
    }
}
