//! From metrics to the groups of events that one GPU must count, and from their readings to values.
//!
//! Take `occupancy_percent` by engine, on a GPU with one XCC and four engines. Planning has three
//! steps:
//!
//! 1. Find the depth at which each counter must be read. `sq_wave_cycles` is read for each engine,
//!    which takes four events. `grbm_gui_active` is read for each XCC, which takes one.
//! 2. Pack the counters into the fewest groups that fit the slots. Here that is one group.
//! 3. Make an event for each counter of each group, in each unit.
//!
//! [`Plan::compute`] then runs the formula once for each engine, on the readings inside it.

mod compute;
mod levels;
mod metric;

use std::collections::BTreeMap;

use gpmu_metrics::pack::{CounterGroup, Limits, Packing};
use gpmu_metrics::{Formula, Gpu, Location};
use pmu_core::counter::Counter;
use pmu_core::format::{self, Encoding};
use pmu_core::refusal::Name;
use pmu_core::selector::Selection;
use pmu_core::topology::{Level, Topology};

use self::levels::{common_prefix, levels_of, scope_of, units};
pub use self::metric::{Metric, UnsupportedMessage};
use crate::error::Error;
use crate::event::{Event, EventGroup, encode_at};
use crate::source::Pmu;

/// perf reads a group in at most 16 KiB, and each event takes 8 bytes.
const MAX_GROUP_EVENTS: usize = 2000;
/// The greatest value of the `accumulate` term.
const MAX_ACCUMULATE: u64 = 2;

/// A metric, with where its inputs are counted.
#[derive(Clone, Debug)]
struct PlannedMetric {
    metric: Metric,
    /// The counter of each input.
    counters: Vec<Counter>,
    /// For each input, the index of the group that counts it.
    groups: Vec<usize>,
    /// The levels that name the units that get a value.
    levels: &'static [Level],
}

/// How finely a counter is read.
#[derive(Clone, Debug)]
struct Depth {
    levels: &'static [Level],
    /// The units that those levels name. Each gets an event.
    units: Vec<Location>,
}

/// The groups that count some metrics on one GPU.
#[derive(Clone, Debug)]
pub struct Plan {
    pmu: Pmu,
    gpu: Gpu,
    metrics: Vec<PlannedMetric>,
    depths: BTreeMap<Counter, Depth>,
    counter_groups: Vec<CounterGroup>,
    /// The events of each of `counter_groups`.
    event_groups: Vec<EventGroup>,
}

/// An encoding of a counter that means the same wherever it stands in a group.
fn encode(counter: Counter, topology: &Topology) -> Encoding {
    let plain = Encoding::default()
        .with(format::BLOCK, counter.block as u64)
        .with(format::SELECT, counter.select.into());
    (0..=MAX_ACCUMULATE)
        .map(|accumulate| plain.with(format::ACCUMULATE, accumulate))
        .find(|&encoding| Counter::resolve(encoding, topology.arch(), None).ok() == Some(counter))
        .unwrap_or(plain)
}

impl Plan {
    /// Plans the fewest groups. They leave slots for the `reserved` counters, unless some input
    /// would then not fit at all.
    pub fn new(
        pmu: Pmu,
        gpu: Gpu,
        metrics: Vec<Metric>,
        reserved: &CounterGroup,
    ) -> Result<Self, Error> {
        let mut plan = Self {
            pmu,
            gpu,
            metrics: Vec::new(),
            depths: BTreeMap::new(),
            counter_groups: Vec::new(),
            event_groups: Vec::new(),
        };
        for metric in metrics {
            plan.add_metric(metric);
        }
        plan.pack(reserved);
        plan.event_groups = plan
            .counter_groups
            .iter()
            .map(|counters| plan.make_event_group(counters))
            .collect::<Result<_, _>>()?;
        Ok(plan)
    }

    fn topology(&self) -> &Topology {
        &self.pmu.device.topology
    }

    fn add_metric(&mut self, metric: Metric) {
        let topology = *self.topology();
        let mut counters = Vec::new();
        let mut levels: &[Level] = &[];
        if let Ok(formula) = &metric.formula {
            counters = formula.counters(topology.arch());
            levels = metric.shown_levels(&counters, &topology);
            for (input, &counter) in formula.inputs().iter().zip(&counters) {
                let all_levels = levels_of(counter, &topology);
                if input.per_instance {
                    self.read_down_to(counter, all_levels);
                } else {
                    self.read_down_to(counter, common_prefix(all_levels, levels));
                }
            }
        }
        self.metrics.push(PlannedMetric {
            metric,
            counters,
            groups: Vec::new(),
            levels,
        });
    }

    /// Has `counter` read for each unit that `levels` name, unless it is read more finely already.
    fn read_down_to(&mut self, counter: Counter, levels: &'static [Level]) {
        let known = self.depths.get(&counter);
        if known.is_some_and(|depth| depth.levels.len() >= levels.len()) {
            return;
        }
        let topology = self.topology();
        let units = units(topology, scope_of(counter, topology), levels);
        self.depths.insert(counter, Depth { levels, units });
    }

    /// The number of events that it takes to read `counters`.
    fn events_needed(&self, counters: &CounterGroup) -> usize {
        counters
            .iter()
            .filter_map(|counter| self.depths.get(counter))
            .map(|depth| depth.units.len())
            .sum()
    }

    /// Divides the counters into groups, and assigns each input of each metric to one of them.
    fn pack(&mut self, reserved: &CounterGroup) {
        let no_counters = CounterGroup::new();
        let mut limits = Limits {
            arch: self.topology().arch(),
            reserved,
            allows: &|counters| self.events_needed(counters) <= MAX_GROUP_EVENTS,
        };
        let fits_alone = |&counter: &Counter| limits.fits(&CounterGroup::from([counter]));
        if !self.depths.keys().all(fits_alone) {
            limits.reserved = &no_counters;
        }
        // An unsupported metric takes part with no inputs, so that the indices stay the metrics'.
        let no_formula = Formula::default();
        let mut wanted = Vec::new();
        for planned in &self.metrics {
            let formula = planned.metric.formula.as_ref().unwrap_or(&no_formula);
            wanted.push((formula, planned.counters.clone()));
        }
        let packing = Packing::new(&wanted, &limits);
        for (planned, groups) in self.metrics.iter_mut().zip(packing.homes) {
            planned.groups = groups;
        }
        self.counter_groups = packing.groups;
    }

    fn make_event_group(&self, counters: &CounterGroup) -> Result<EventGroup, Error> {
        let topology = self.topology();
        let mut events = Vec::new();
        for (&counter, depth) in &self.depths {
            if !counters.contains(&counter) {
                continue;
            }
            let whole_gpu = encode(counter, topology);
            let label = match counter.event(topology.arch()) {
                Some(named) => named.name.into(),
                None => Name(whole_gpu).to_string(),
            };
            for &unit in &depth.units {
                let encoding = encode_at(whole_gpu, unit);
                let selection = Selection::resolve(encoding, topology, None)
                    .map_err(|refusal| Error::Event(format!("{}: {refusal}", self.pmu.name)))?;
                events.push(Event {
                    label: label.clone(),
                    pmu: self.pmu,
                    encoding,
                    selection,
                    coordinates: unit.to_vec(),
                });
            }
        }
        Ok(EventGroup {
            pmu: self.pmu,
            parts: events,
            pinned: false,
        })
    }

    /// The GPU.
    pub fn pmu(&self) -> Pmu {
        self.pmu
    }

    /// The counters of each group.
    pub fn groups(&self) -> &[CounterGroup] {
        &self.counter_groups
    }

    /// The events of each group, which are what must be opened.
    pub fn event_groups(&self) -> &[EventGroup] {
        &self.event_groups
    }

    /// The name of each metric that cannot be shown at the level that was asked for, with the level
    /// at which it is shown instead. `None` is the whole GPU.
    pub fn coarser(&self) -> impl Iterator<Item = (&str, Option<Level>)> {
        let has_one_xcc = self.topology().xccs() == 1;
        let mut coarser = Vec::new();
        for PlannedMetric { metric, levels, .. } in &self.metrics {
            let shown = levels.last().copied();
            if metric.formula.is_ok() && shown != metric.by {
                let is_whole_gpu = shown == Some(Level::Xcc) && has_one_xcc;
                let level = if is_whole_gpu { None } else { shown };
                coarser.push((metric.about.name.as_str(), level));
            }
        }
        coarser.into_iter()
    }
}
