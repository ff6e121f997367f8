//! From metrics to the groups of events that one GPU must count, and from their readings to values.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gpmu_metrics::pack::{Group, Limits, Packing};
use gpmu_metrics::tensor::{Axis, Index, Tensor};
use gpmu_metrics::{About, Count, Formula, Gpu, Library, Outcome};
use pmu_core::block::{Block, Scope};
use pmu_core::counter::Counter;
use pmu_core::format::{self, Encoding};
use pmu_core::refusal::Name;
use pmu_core::selector::Selection;
use pmu_core::topology::{Level, Place, Topology};

use crate::select::{self, Bundle, Part};
use crate::{Error, Measurement, Pmu, Quality, Reading, Times};

/// perf reads a group in at most 16 KiB.
const MAX_GROUP_EVENTS: usize = 2000;
const MEAN_CUS: &str = "amdgpu does not say how many CUs this engine has, so the mean stands in";

/// A metric that is wanted of one GPU.
#[derive(Clone, Debug)]
pub struct Metric {
    /// Its name and unit.
    pub about: About,
    /// Its formula, or why the GPU does not support it.
    pub formula: Result<Formula, String>,
    /// The level whose units each get a value.
    pub by: Option<Level>,
}

impl Metric {
    /// Compiles what [`Library::compile`] takes. It is no error if the GPU does not support it.
    pub fn new(
        library: &Library,
        text: &str,
        gpu: &Gpu,
        by: Option<Level>,
    ) -> Result<Self, gpmu_metrics::Error> {
        let formula = match library.compile(text, gpu) {
            Err(error) if error.unsupported => Err(error.message),
            formula => Ok(formula?),
        };
        Ok(Self {
            about: library.about(text, gpu),
            formula,
            by,
        })
    }
}

#[derive(Clone, Debug)]
struct Planned {
    metric: Metric,
    /// The counter of each input, and the group that counts it.
    counters: Vec<Counter>,
    groups: Vec<usize>,
    /// The levels of the places that get a value.
    levels: &'static [Level],
}

/// The groups that count some metrics on one GPU.
#[derive(Clone, Debug)]
pub struct Plan {
    pmu: Pmu,
    gpu: Gpu,
    metrics: Vec<Planned>,
    /// The levels down to which each counter is read, and the places that makes.
    depths: BTreeMap<Counter, (&'static [Level], Vec<Place>)>,
    groups: Vec<Group>,
    /// Where the readings of each counter of each group are.
    readings: BTreeMap<(usize, Counter), Range<usize>>,
    bundles: Vec<Bundle>,
}

fn scope(counter: Counter, topology: &Topology) -> Scope {
    counter
        .spec(topology.arch())
        .map_or(Scope::Xcc, |spec| spec.scope)
}

fn places(topology: &Topology, scope: Scope, levels: &[Level]) -> Vec<Place> {
    let mut places = BTreeSet::new();
    topology.for_each(scope, |unit| _ = places.insert(unit.logical.only(levels)));
    places.into_iter().collect()
}

fn common<'a>(levels: &'a [Level], others: &[Level]) -> &'a [Level] {
    &levels[..levels
        .iter()
        .zip(others)
        .take_while(|(ours, theirs)| ours == theirs)
        .count()]
}

/// The deepest levels, down to the wanted one, that all the inputs have. Units share their clock.
fn shown_levels(metric: &Metric, counters: &[Counter], topology: &Topology) -> &'static [Level] {
    let levels = |counter: &Counter| scope(*counter, topology).levels(topology.arch());
    let own = counters
        .iter()
        .filter(|counter| counter.block != Block::Grbm)
        .map(levels)
        .reduce(|ours, theirs| common(ours, theirs));
    let levels = own.or(counters.first().map(levels)).unwrap_or_default();
    let counts_cus = metric
        .formula
        .as_ref()
        .is_ok_and(|formula| formula.constants().contains("simd_count"));
    let is_shown =
        |level: &&Level| Some(**level) <= metric.by && !(counts_cus && **level == Level::Inst);
    &levels[..levels.iter().take_while(is_shown).count()]
}

/// An encoding of a counter that means the same wherever it stands in a group.
fn encoding(counter: Counter, topology: &Topology) -> Encoding {
    let plain = Encoding::default()
        .with(format::BLOCK, counter.block as u64)
        .with(format::SELECT, counter.select.into());
    let mut rates = (0..3).map(|rate| plain.with(format::ACCUMULATE, rate));
    rates
        .find(|&encoding| Counter::resolve(encoding, topology.arch(), None).ok() == Some(counter))
        .unwrap_or(plain)
}

fn index(place: Place, levels: &[Level]) -> Index {
    let mut index = Index::default();
    levels
        .iter()
        .for_each(|&level| index[Axis::of(level) as usize] = place.get(level).into());
    index
}

impl Plan {
    /// Plans the fewest groups. They leave room for the `reserved` counters, if each input still fits.
    pub fn new(pmu: Pmu, gpu: Gpu, metrics: Vec<Metric>, reserved: &Group) -> Result<Self, Error> {
        let (topology, (depths, groups, readings, bundles)) =
            (pmu.device.topology, Default::default());
        let mut plan = Self {
            pmu,
            gpu,
            metrics: Vec::new(),
            depths,
            groups,
            readings,
            bundles,
        };
        let refused = |refusal| Error::Event(format!("{}: {refusal}", pmu.name));
        for metric in metrics {
            let inputs = metric.formula.as_ref().map_or(&[][..], Formula::inputs);
            let counters = metric
                .formula
                .as_ref()
                .map(|formula| formula.counters(topology.arch()))
                .unwrap_or_default();
            let levels = shown_levels(&metric, &counters, &topology);
            for (input, &counter) in inputs.iter().zip(&counters) {
                let (scope, known) = (scope(counter, &topology), plan.depths.get(&counter));
                let all = scope.levels(topology.arch());
                let depth = if input.per_instance {
                    all
                } else {
                    common(all, levels)
                };
                if known.is_none_or(|(known, _)| known.len() < depth.len()) {
                    plan.depths
                        .insert(counter, (depth, places(&topology, scope, depth)));
                }
            }
            plan.metrics.push(Planned {
                metric,
                groups: Vec::new(),
                counters,
                levels,
            });
        }
        plan.pack(reserved);
        for (number, group) in plan.groups.iter().enumerate() {
            let (mut parts, first) = (
                Vec::new(),
                plan.bundles
                    .iter()
                    .map(|bundle| bundle.parts.len())
                    .sum::<usize>(),
            );
            for (&counter, (levels, places)) in plan
                .depths
                .iter()
                .filter(|(counter, _)| group.contains(counter))
            {
                let (whole, start) = (encoding(counter, &topology), first + parts.len());
                let label = counter
                    .event(topology.arch())
                    .map_or_else(|| Name(whole).to_string(), |event| event.name.into());
                for &place in places {
                    let encoding = select::encode(whole, place, levels);
                    let selection =
                        Selection::resolve(encoding, &topology, None).map_err(refused)?;
                    let coordinates = levels
                        .iter()
                        .map(|&level| (level, place.get(level)))
                        .collect();
                    parts.push(Part {
                        label: label.clone(),
                        pmu,
                        encoding,
                        selection,
                        coordinates,
                    });
                }
                plan.readings
                    .insert((number, counter), start..first + parts.len());
            }
            plan.bundles.push(Bundle {
                pmu,
                parts,
                pinned: false,
            });
        }
        Ok(plan)
    }

    fn pack(&mut self, reserved: &Group) {
        let events = |group: &Group| {
            group
                .iter()
                .filter_map(|counter| self.depths.get(counter))
                .map(|(_, places)| places.len())
                .sum::<usize>()
        };
        let (allows, none) = (
            |group: &Group| events(group) <= MAX_GROUP_EVENTS,
            Group::new(),
        );
        let mut limits = Limits {
            arch: self.pmu.device.topology.arch(),
            reserved,
            allows: &allows,
        };
        if !self
            .depths
            .keys()
            .all(|&counter| limits.fits(&Group::from([counter])))
        {
            limits.reserved = &none;
        }
        let none = Formula::default();
        let wanted = self.metrics.iter().map(|planned| {
            (
                planned.metric.formula.as_ref().unwrap_or(&none),
                planned.counters.clone(),
            )
        });
        let Packing { groups, homes } = Packing::new(&wanted.collect::<Vec<_>>(), &limits);
        self.metrics
            .iter_mut()
            .zip(homes)
            .for_each(|(planned, homes)| planned.groups = homes);
        self.groups = groups;
    }

    /// Its GPU.
    pub fn pmu(&self) -> Pmu {
        self.pmu
    }

    /// The counters of each group.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// What to open: a bundle for each group.
    pub fn bundles(&self) -> &[Bundle] {
        &self.bundles
    }

    /// The metrics that are not shown at the level that was asked for, with the level that they are.
    pub fn coarser(&self) -> impl Iterator<Item = (&str, Option<Level>)> {
        let is_coarser = |planned: &&Planned| {
            planned.metric.formula.is_ok() && planned.levels.last().copied() != planned.metric.by
        };
        let shown = |level: &Level| *level != Level::Xcc || self.pmu.device.topology.xccs() > 1;
        self.metrics.iter().filter(is_coarser).map(move |planned| {
            (
                planned.metric.about.name.as_str(),
                planned.levels.last().copied().filter(shown),
            )
        })
    }

    /// What an input counted inside `place`, scaled to `duration_ns`, and the times of its group.
    fn count(
        &self,
        planned: &Planned,
        input: usize,
        place: Place,
        readings: &[Reading],
        duration_ns: u64,
    ) -> Option<(Count, Times)> {
        let (counter, pass) = (planned.counters[input], planned.groups[input]);
        let ((levels, places), range) = (
            self.depths.get(&counter)?,
            self.readings.get(&(pass, counter))?,
        );
        let parts = self.bundles[pass]
            .parts
            .iter()
            .filter(|part| part.selection.counter == counter);
        let (shared, readings) = (common(levels, planned.levels), readings.get(range.clone())?);
        let inside = places
            .iter()
            .zip(parts)
            .zip(readings)
            .filter(|((own, _), _)| own.only(shared) == place.only(shared));
        let (mut elements, mut instances, mut inside_readings) = (Vec::new(), 0, Vec::new());
        for ((&own, part), reading) in inside {
            let scale = duration_ns as f64 / reading.times.running_ns.max(1) as f64;
            elements.push((
                index(own, &levels[shared.len()..]),
                reading.count as f64 * scale,
            ));
            instances += part.selection.instances.len();
            inside_readings.push(reading);
        }
        // One instance's zero is no cause for doubt when others have counted.
        let any = inside_readings.iter().any(|reading| reading.count > 0);
        let worst = inside_readings
            .into_iter()
            .filter(|reading| !any || reading.count > 0)
            .max_by_key(|reading| reading.quality)?;
        let count = match planned.metric.formula.as_ref().ok()?.inputs()[input].per_instance {
            true => Count::instances(Tensor::sparse(&elements).ok()?),
            false => Count::total(
                elements.iter().map(|(_, value)| value).sum(),
                Some(instances),
            ),
        };
        let (duration_s, reason) = (Some(duration_ns as f64 / 1e9), worst.reason.clone());
        Some((
            Count {
                pass,
                duration_s,
                quality: worst.quality,
                reason,
                ..count
            },
            worst.times,
        ))
    }

    /// The SIMDs inside a place, and whether that is only a mean.
    fn simds(&self, place: Place, levels: &[Level]) -> Option<(f64, bool)> {
        let (topology, mut inside) = (self.pmu.device.topology, 0.0);
        topology.for_each(Scope::Cu, |unit| {
            inside += f64::from(u8::from(unit.logical.only(levels) == place))
        });
        let (simds, per_cu, positions) = (
            self.gpu.value("simd_count")?,
            self.gpu.value("simd_per_cu")?,
            topology.count(Scope::Cu) as f64,
        );
        Some(match levels.last() {
            Some(Level::Cu) => (per_cu, false),
            last => (
                simds * inside / positions,
                last > Some(&Level::Xcc) && simds != positions * per_cu,
            ),
        })
    }

    fn measure(
        &self,
        planned: &Planned,
        formula: &Formula,
        place: Place,
        readings: &[Reading],
        duration_ns: u64,
    ) -> Vec<Measurement> {
        let counted = (0..planned.counters.len())
            .map_while(|input| self.count(planned, input, place, readings, duration_ns));
        let (counts, times): (Vec<Count>, Vec<Times>) = counted.unzip();
        let simds = (!planned.levels.is_empty() && formula.constants().contains("simd_count"))
            .then(|| self.simds(place, planned.levels))
            .flatten();
        let constant = |name: &str| {
            simds
                .filter(|_| name == "simd_count")
                .map(|(simds, _)| simds)
                .or_else(|| self.gpu.value(name))
        };
        let Outcome {
            values,
            mut quality,
            mut reason,
            missing,
        } = formula.evaluate_with(&counts, &constant);
        if quality < Quality::Suspect && simds.is_some_and(|(_, is_mean)| is_mean) {
            (quality, reason) = (Quality::Suspect, Some(MEAN_CUS.into()));
        }
        let times = times
            .into_iter()
            .min_by(|a, b| a.fraction().total_cmp(&b.fraction()))
            .unwrap_or_default();
        let topology = self.pmu.device.topology;
        let is_shown = |level: &&Level| {
            **level != Level::Xcc || topology.xccs() > 1 || planned.metric.by == Some(Level::Xcc)
        };
        // An expression may leave dimensions of its own.
        let all = planned
            .counters
            .iter()
            .flat_map(|&counter| scope(counter, &topology).levels(topology.arch()));
        let left: BTreeSet<Level> = all
            .copied()
            .filter(|&level| values.shape()[Axis::of(level) as usize] > 1)
            .collect();
        let element = |(index, value): (Index, f64)| {
            let own = left
                .iter()
                .map(|&level| (level, index[Axis::of(level) as usize] as u8));
            let coordinates = planned
                .levels
                .iter()
                .filter(is_shown)
                .map(|&level| (level, place.get(level)))
                .chain(own)
                .collect();
            let instances = counts.first().and_then(|count| count.summed).unwrap_or(1);
            let none = Measurement::unavailable(
                self.pmu,
                planned.metric.about.clone(),
                missing.clone().unwrap_or_default(),
            );
            let none = Measurement {
                coordinates,
                instances,
                times,
                ..none
            };
            if value.is_finite() {
                Measurement {
                    value: Some(value),
                    quality,
                    reason: reason.clone(),
                    ..none
                }
            } else {
                none
            }
        };
        values.elements().map(element).collect()
    }

    /// The values of each metric, from a reading of each part of the [bundles](Self::bundles).
    /// Counts are scaled to `duration_ns`, or else to the time that they were wanted for.
    pub fn evaluate(
        &self,
        readings: &[Reading],
        duration_ns: Option<u64>,
    ) -> Vec<Vec<Measurement>> {
        let duration_ns = duration_ns
            .or(readings.first().map(|reading| reading.times.enabled_ns))
            .unwrap_or_default();
        let topology = self.pmu.device.topology;
        let values = |planned: &Planned| match &planned.metric.formula {
            Err(why) => vec![Measurement::unavailable(
                self.pmu,
                planned.metric.about.clone(),
                format!("unsupported: {why}"),
            )],
            Ok(formula) => {
                let mut scopes = planned
                    .counters
                    .iter()
                    .map(|&counter| scope(counter, &topology));
                let scope = scopes
                    .find(|scope| scope.levels(topology.arch()).starts_with(planned.levels))
                    .unwrap_or(Scope::Xcc);
                let places = places(&topology, scope, planned.levels).into_iter();
                places
                    .flat_map(|place| self.measure(planned, formula, place, readings, duration_ns))
                    .collect()
            }
        };
        self.metrics.iter().map(values).collect()
    }
}
