//! The collector, the module's core and the agent together, on simulated GPUs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use gpmu_agent::config::Config;
use gpmu_collect::select::Selected;
use gpmu_collect::{Collector, Direct, EventReading, Reason, Source, Status, syntax};
use gpmu_sim::{Kind, MODELS, Machine, Model, Workload};
use gpmu_uapi::System;
use pmu_core::cause::Cause;
use pmu_core::event::Event;
use pmu_core::topology::Level;

const MS: u64 = 1_000_000;

// These are values of KFD's `gfx_target_version`.
const GFX940: u32 = 90400;
const GFX950: u32 = 90500;
const GFX10: u32 = 100000;
const GFX11: u32 = 110000;

/// A simulated machine, and a source that counts on it.
struct Simulation {
    machine: Machine,
    direct: Direct,
}

impl Simulation {
    fn new(gpu: &str) -> Self {
        let machine = Machine::new(&[gpu]).unwrap();
        let system: Arc<dyn System> = Arc::new(machine.clone());
        let direct = Direct::new(&system, &Config::default(), |_| ());
        Self { machine, direct }
    }

    /// Counts events on the first GPU while it runs a workload.
    fn count(&self, events: &str, by: Option<Level>, workload: &Workload) -> Vec<EventReading> {
        let written = syntax::parse(events).unwrap();
        let selected = Selected::new(&written, &self.direct.pmus()[..1], by).unwrap();
        let mut collector = Collector::start(&self.direct, selected.bundles).unwrap();
        self.machine.run(0, workload, false).unwrap();
        collector.read_events().unwrap()
    }

    /// Counts until every reading is measured. A busy machine can delay a poll until a fast 32-bit
    /// counter is lost, which the collector reports.
    fn count_exactly(&self, events: &str, workload: &Workload) -> Vec<u64> {
        for _ in 0..20 {
            let readings = self.count(events, None, workload);
            let is_measured = |reading: &EventReading| reading.status == Status::Measured;
            if readings.iter().all(is_measured) {
                return counts(&readings);
            }
        }
        panic!("{events} were never all measured");
    }

    /// Ends the agent, which must leave the GPU as it found it.
    fn finish(self) {
        drop(self.direct);
        for state in self.machine.states() {
            assert_eq!(state.contexts, 0);
            assert_eq!(state.queues, 0);
            assert!(!state.counting);
            assert!(!state.stable_power);
            assert_eq!(state.violations, [""; 0]);
        }
    }
}

fn counts(readings: &[EventReading]) -> Vec<u64> {
    readings.iter().map(|reading| reading.count).collect()
}

/// What a workload really does on the first GPU of a machine, by event.
fn true_counts(machine: &Machine, workload: &Workload) -> HashMap<String, u64> {
    machine.truth(0, workload).unwrap().into_iter().collect()
}

/// Divides events into batches that have at most two events of each block, and so always fit.
fn batches<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Vec<&'a str>> {
    let mut batches: Vec<Vec<&str>> = Vec::new();
    let mut placed_in_block = HashMap::new();
    for name in names {
        let block = Event::by_name(name).unwrap().block;
        let placed: &mut usize = placed_in_block.entry(block).or_default();
        match batches.get_mut(*placed / 2) {
            Some(batch) => batch.push(name),
            None => batches.push(vec![name]),
        }
        *placed += 1;
    }
    batches
}

#[test]
fn every_event_of_every_chip_gives_the_simulators_truth() {
    let workload = Workload {
        weights: vec![1, 2, 3],
        ..Workload::even(50_000, MS)
    };
    for gpu in [
        "gfx90a",
        "gfx942-cpx",
        "gfx950",
        "gfx1030",
        "gfx1100",
        "gfx1151-32cu",
        "gfx1201",
    ] {
        let simulation = Simulation::new(gpu);
        let in_order = simulation.machine.truth(0, &workload).unwrap();
        assert!(in_order.len() > 40);
        let truth = true_counts(&simulation.machine, &workload);
        for batch in batches(in_order.iter().map(|(name, _)| name.as_str())) {
            let events = batch.join(",");
            let expected: Vec<u64> = batch.iter().map(|&name| truth[name]).collect();
            let counted = simulation.count_exactly(&events, &workload);
            assert_eq!(counted, expected, "{gpu}: {events}");
        }
        simulation.finish();
    }
}

/// What the instance at this position counts under the workload [`Kind::Fingerprint`].
fn fingerprint(engine: u64, array: u64, instance: u64) -> u64 {
    100_000 + 10_000 * engine + 1000 * array + instance
}

/// The fingerprints of the units of each kind that a model has.
#[derive(Default)]
struct Fingerprints {
    engines: BTreeSet<u64>,
    wgps: BTreeSet<u64>,
    cus: BTreeSet<u64>,
    gl1_caches: BTreeSet<u64>,
    channels: BTreeSet<u64>,
}

impl Fingerprints {
    /// Works from the model's masks, with the numbers that the hardware gives its instances.
    fn of(model: &Model) -> Self {
        let mut prints = Self::default();
        for (engine, arrays) in (0..).zip(model.cus) {
            for (array, mask) in (0..).zip(*arrays) {
                for cu in (0..16).filter(|cu| (mask >> cu) & 1 == 1) {
                    prints.add_cu(model, engine, array, cu);
                }
            }
        }
        for channel in 0..model.channels {
            prints.channels.insert(fingerprint(0, 0, channel.into()));
        }
        prints
    }

    fn add_cu(&mut self, model: &Model, engine: u64, array: u64, cu: u64) {
        // RDNA numbers its WGPs in steps of 4, and the two CUs of each from there.
        let wgp_instance = cu / 2 * 4;
        let cu_instance = if model.target < GFX10 {
            cu
        } else {
            wgp_instance + cu % 2
        };
        self.engines.insert(fingerprint(engine, 0, 0));
        self.wgps.insert(fingerprint(engine, array, wgp_instance));
        self.cus.insert(fingerprint(engine, array, cu_instance));
        for cache in 0..4 {
            self.gl1_caches.insert(fingerprint(engine, array, cache));
        }
    }
}

#[test]
fn every_block_of_every_model_is_read_where_it_is() {
    let workload = Workload {
        kind: Kind::Fingerprint,
        ..Workload::even(1, MS)
    };
    for model in MODELS {
        let has_xccs = (GFX940..=GFX950).contains(&model.target);
        if has_xccs {
            continue;
        }
        let prints = Fingerprints::of(model);
        let mut cases = vec![
            ("block=TD,select=40", Level::Cu, &prints.cus),
            ("block=SPI,select=3", Level::Se, &prints.engines),
        ];
        if model.target < GFX10 {
            cases.push(("tcc_hit", Level::Inst, &prints.channels));
        } else {
            cases.push(("gl2c_hit", Level::Inst, &prints.channels));
            cases.push(("block=GL1C,select=3", Level::Inst, &prints.gl1_caches));
        }
        if model.target >= GFX11 {
            cases.push(("sq_waves", Level::Wgp, &prints.wgps));
            cases.push(("block=SQG,select=3", Level::Se, &prints.engines));
        }
        let gpu = model.names[0];
        let simulation = Simulation::new(gpu);
        for (event, level, expected) in cases {
            let counted = counts(&simulation.count(event, Some(level), &workload));
            let expected: Vec<u64> = expected.iter().copied().collect();
            assert_eq!(counted, expected, "{gpu} {event}");
        }
        simulation.finish();
    }
}

#[test]
fn events_are_multiplexed_when_the_slots_are_short() {
    let simulation = Simulation::new("gfx942-cpx");
    let events = "tcc_hit,tcc_miss,tcc_req,tcc_read,tcc_write,tcc_ea0_rdreq";
    let workload = Workload::even(50_000, 1200 * MS);
    let truth = true_counts(&simulation.machine, &workload);
    let readings = simulation.count(events, None, &workload);
    for (name, reading) in events.split(',').zip(readings) {
        let Status::Scaled(Reason::Interrupted(causes)) = reading.status else {
            panic!("{name} is not scaled for a cause: {reading:?}");
        };
        assert!(causes.contains(Cause::Multiplexed), "{name}: {causes}");
        // Rates are compared, so that the time before and after the workload does not matter.
        let counted_rate = reading.count as f64 / reading.times.running_ns as f64;
        let true_rate = truth[name] as f64 / workload.duration_ns as f64;
        let ratio = counted_rate / true_rate;
        assert!((0.8..1.02).contains(&ratio), "{name}: {ratio}");
    }
    simulation.finish();
}

/// A count of L2, which is GL2C on RDNA and TCC on CDNA.
fn l2_count(truth: &HashMap<String, u64>, name: &str) -> u64 {
    let on_rdna = truth.get(&format!("gl2c_{name}"));
    let on_cdna = truth.get(&format!("tcc_{name}"));
    *on_rdna.or(on_cdna).unwrap()
}

#[test]
fn simulated_counts_are_in_proportion() {
    let duration_ms = 10;
    for model in MODELS {
        let machine = Machine::new(&model.names[..1]).unwrap();
        let cycles = model.running_khz() * duration_ms;
        let cus = u64::from(model.device_info().active_cus) / u64::from(model.partitions);
        for kind in [Kind::Balanced, Kind::Compute, Kind::Memory, Kind::Lds] {
            let workload = Workload {
                kind,
                ..Workload::even(100_000, duration_ms * MS)
            };
            let truth = true_counts(&machine, &workload);
            let l2 = |name| l2_count(&truth, name);
            assert_eq!(l2("hit") + l2("miss"), l2("req"));
            assert!(l2("miss") > 0);
            assert!(l2("req") <= truth["ta_total_wavefronts"]);
            assert!(truth["sq_insts_salu"] < truth["sq_insts_valu"]);
            assert!(truth["sq_insts_valu"] < cycles * cus);
            assert!(truth["sq_wait_any"] < truth["sq_wave_cycles"]);
            assert!(truth["ta_busy"] <= cycles * cus);
        }
    }
}
