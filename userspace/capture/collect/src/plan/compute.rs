//! From the readings of a plan's events to the values of its metrics.

use std::collections::BTreeSet;

use gpmu_metrics::tensor::{Axis, Index, Tensor};
use gpmu_metrics::{
    Coverage, Formula, InputCount, Location, MetricValues, Qualified, Reason, Status,
};
use pmu_core::block::Scope;
use pmu_core::counter::Counter;
use pmu_core::topology::Level;

use super::levels::{common_prefix, levels_of, scope_of, units};
use super::{Plan, PlannedMetric};
use crate::event::event_count;
use crate::observation::Observation;
use crate::reading::EventReading;
use crate::source::Times;

/// What one event counted.
struct UnitReading<'a> {
    location: Location,
    /// The instances of the counter that the event sums.
    instances: usize,
    reading: &'a EventReading,
}

/// What was counted for one input of a formula, with the times of its group.
struct TimedCount {
    count: InputCount,
    times: Times,
}

/// The number of SIMDs inside one unit.
#[derive(Clone, Copy)]
struct SimdCount {
    simds: f64,
    /// Whether this is only the mean over units that differ, because some CUs are fused off.
    is_mean: bool,
}

/// The reading whose status stands for all of `readings`.
fn worst_reading<'a>(readings: &[UnitReading<'a>]) -> Option<&'a EventReading> {
    // The zero of one instance is not suspect if others have counted.
    let any_counted = readings.iter().any(|unit| unit.reading.count > 0);
    readings
        .iter()
        .map(|unit| unit.reading)
        .filter(|reading| !any_counted || reading.count > 0)
        .max_by_key(|reading| reading.status.quality())
}

/// The readings of all the events of a plan, for one interval.
struct Computation<'a> {
    plan: &'a Plan,
    readings: &'a [EventReading],
    /// The time that all counts are scaled to.
    duration_ns: u64,
}

impl<'a> Computation<'a> {
    /// The readings of `counter` in one group that lie inside `unit`. The location of each is given
    /// from there down.
    fn readings_inside(
        &self,
        group: usize,
        counter: Counter,
        unit: Location,
        unit_levels: &[Level],
    ) -> Option<Vec<UnitReading<'a>>> {
        let depth = self.plan.depths.get(&counter)?;
        let events = &self.plan.event_groups.get(group)?.parts;
        // A group has one event for each of a counter's units, side by side and in that order.
        let start = events
            .iter()
            .position(|event| event.selection.counter == counter)?;
        let first_reading = event_count(&self.plan.event_groups[..group]) + start;
        let readings = self
            .readings
            .get(first_reading..first_reading + depth.units.len())?;

        // A clock is read for a whole XCC, so it has fewer levels than the unit.
        let outer_levels = common_prefix(depth.levels, unit_levels);
        let inner_levels = &depth.levels[outer_levels.len()..];
        let wanted = unit.only(outer_levels);
        let mut inside = Vec::new();
        for (index, location) in depth.units.iter().enumerate() {
            if location.only(outer_levels) == wanted {
                inside.push(UnitReading {
                    location: location.only(inner_levels),
                    instances: events.get(start + index)?.selection.instances.len(),
                    reading: &readings[index],
                });
            }
        }
        Some(inside)
    }

    fn scaled_count(&self, reading: &EventReading) -> f64 {
        let coverage = Coverage::exact(reading.times.running_ns, self.duration_ns);
        reading.count as f64 * coverage.factor()
    }

    /// What one input of a metric counted inside `unit`.
    fn count_input(
        &self,
        planned: &PlannedMetric,
        formula: &Formula,
        input: usize,
        unit: Location,
    ) -> Option<TimedCount> {
        let group = planned.groups[input];
        let readings =
            self.readings_inside(group, planned.counters[input], unit, planned.levels)?;
        let worst = worst_reading(&readings)?;
        let status = worst.status.clone();
        let elements: Vec<(Index, f64)> = readings
            .iter()
            .map(|inner| (inner.location.index(), self.scaled_count(inner.reading)))
            .collect();
        let mut count = if formula.inputs()[input].per_instance {
            let tensor = Tensor::from_elements(&elements).ok()?;
            InputCount::per_instance(Qualified::new(tensor, status))
        } else {
            let total = elements.iter().map(|(_, count)| count).sum();
            let instances = readings.iter().map(|inner| inner.instances).sum();
            InputCount::total(Qualified::new(total, status), Some(instances))
        };
        count.pass = group;
        count.duration_s = Some(self.duration_ns as f64 / 1e9);
        Some(TimedCount {
            count,
            times: worst.times,
        })
    }

    /// The SIMDs inside `unit`, if the metric needs them and `unit` is less than the whole GPU.
    fn simds_inside(&self, planned: &PlannedMetric, unit: Location) -> Option<SimdCount> {
        let &deepest = planned.levels.last()?;
        if !planned.metric.uses_simd_count() {
            return None;
        }
        let all_simds = self.plan.gpu.value("simd_count")?;
        let simds_per_cu = self.plan.gpu.value("simd_per_cu")?;
        if deepest == Level::Cu {
            return Some(SimdCount {
                simds: simds_per_cu,
                is_mean: false,
            });
        }
        let topology = self.plan.topology();
        let place = unit.place();
        let mut positions_inside = 0.0;
        topology.for_each_unit(Scope::Cu, |cu| {
            if cu.logical.only(planned.levels) == place {
                positions_inside += 1.0;
            }
        });
        let all_positions = topology.count(Scope::Cu) as f64;
        let any_fused_off = all_simds != all_positions * simds_per_cu;
        Some(SimdCount {
            simds: all_simds * positions_inside / all_positions,
            // Every XCC has the same number of CUs, but its engines need not.
            is_mean: any_fused_off && deepest > Level::Xcc,
        })
    }

    /// The levels along which the result of a formula still has several elements.
    fn unreduced_levels(&self, planned: &PlannedMetric, values: &MetricValues) -> Vec<Level> {
        let shape = values.shape();
        let levels: BTreeSet<Level> = planned
            .counters
            .iter()
            .flat_map(|&counter| levels_of(counter, self.plan.topology()))
            .copied()
            .filter(|&level| shape[Axis::of(level) as usize] > 1)
            .collect();
        levels.into_iter().collect()
    }

    /// The location under which the value of `unit` is shown. A GPU's only XCC goes unnamed, unless
    /// the user asked for that level.
    fn shown_location(&self, planned: &PlannedMetric, unit: Location) -> Location {
        if self.plan.topology().xccs() > 1 || planned.metric.by == Some(Level::Xcc) {
            unit
        } else {
            unit.without(Level::Xcc)
        }
    }

    /// The value of a metric in one unit, or several if its formula leaves dimensions.
    fn observe_unit(
        &self,
        planned: &PlannedMetric,
        formula: &Formula,
        unit: Location,
    ) -> Vec<Observation> {
        let timed: Vec<TimedCount> = (0..planned.counters.len())
            .map_while(|input| self.count_input(planned, formula, input, unit))
            .collect();
        let least_counted = timed
            .iter()
            .map(|input| input.times)
            .min_by(|a, b| a.fraction().total_cmp(&b.fraction()));
        let counts: Vec<InputCount> = timed.into_iter().map(|input| input.count).collect();
        let instances = counts.first().and_then(|count| count.summed).unwrap_or(1);

        let simd_count = self.simds_inside(planned, unit);
        let values = formula.compute_with(&counts, &|name| match simd_count {
            Some(inside) if name == "simd_count" => Some(inside.simds),
            _ => self.plan.gpu.value(name),
        });

        let unit = self.shown_location(planned, unit);
        let unreduced_levels = self.unreduced_levels(planned, &values);
        let mut observations = Vec::new();
        for (index, mut value) in values.elements() {
            if simd_count.is_some_and(|inside| inside.is_mean) {
                value.lower_to(Status::Suspect(Reason::MeanCuCount));
            }
            let inner = Location::from_index(index, &unreduced_levels);
            observations.push(Observation {
                pmu: self.plan.pmu,
                about: planned.metric.about.clone(),
                location: unit.iter().chain(inner.iter()).collect(),
                instances,
                value,
                times: least_counted.unwrap_or_default(),
                reading: None,
            });
        }
        observations
    }

    fn observe_metric(&self, planned: &PlannedMetric) -> Vec<Observation> {
        let formula = match &planned.metric.formula {
            Ok(formula) => formula,
            Err(message) => {
                let about = planned.metric.about.clone();
                let reason = Reason::UnsupportedByGpu(message.clone());
                return vec![Observation::unavailable(self.plan.pmu, about, reason)];
            }
        };
        let topology = self.plan.topology();
        // Any counter that has all the shown levels tells which units there are.
        let scope = planned
            .counters
            .iter()
            .find(|&&counter| levels_of(counter, topology).starts_with(planned.levels))
            .map_or(Scope::Xcc, |&counter| scope_of(counter, topology));
        units(topology, scope, planned.levels)
            .into_iter()
            .flat_map(|unit| self.observe_unit(planned, formula, unit))
            .collect()
    }
}

impl Plan {
    /// Computes the values of each metric from a reading of each event of the
    /// [groups](Self::event_groups).
    ///
    /// Counts are scaled to `duration_ns`, or without that to the time that they were enabled for.
    pub fn compute(
        &self,
        readings: &[EventReading],
        duration_ns: Option<u64>,
    ) -> Vec<Vec<Observation>> {
        let enabled_ns = readings.first().map(|reading| reading.times.enabled_ns);
        let computation = Computation {
            plan: self,
            readings,
            duration_ns: duration_ns.or(enabled_ns).unwrap_or_default(),
        };
        self.metrics
            .iter()
            .map(|planned| computation.observe_metric(planned))
            .collect()
    }
}
