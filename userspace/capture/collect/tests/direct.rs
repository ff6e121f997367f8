//! The collector, the ledger and the agent together, on simulated GPUs.

use std::collections::HashMap;
use std::sync::Arc;

use gpmu_agent::config::Config;
use gpmu_collect::select::Selected;
use gpmu_collect::{Collector, Direct, Quality, Reading, Source, syntax};
use gpmu_sim::{Kind, MODELS, Machine, Workload};
use gpmu_uapi::System;
use pmu_core::event::Event;
use pmu_core::topology::Level;

const MS: u64 = 1_000_000;

struct Rig {
    machine: Machine,
    direct: Direct,
}

impl Rig {
    fn new(gpus: &str) -> Self {
        let machine = Machine::new(&[gpus]).unwrap();
        let system: Arc<dyn System> = Arc::new(machine.clone());
        Self {
            direct: Direct::new(&system, &Config::default(), |_| ()),
            machine,
        }
    }

    fn count(&self, events: &str, by: Option<Level>, workload: &Workload) -> Vec<Reading> {
        let selected = Selected::new(
            &syntax::parse(events).unwrap(),
            &self.direct.pmus()[..1],
            by,
        )
        .unwrap();
        let mut collector = Collector::start(&self.direct, selected.bundles).unwrap();
        self.machine.run(0, workload, false).unwrap();
        collector.read().unwrap()
    }

    /// Ends the agent, which must leave the GPU as it found it.
    fn finish(self) {
        drop(self.direct);
        for state in self.machine.states() {
            assert_eq!(
                (
                    state.contexts,
                    state.queues,
                    state.counting,
                    state.stable_power
                ),
                (0, 0, false, false)
            );
            assert_eq!(state.violations, [""; 0]);
        }
    }
}

#[test]
fn every_event_of_every_chip_gives_the_simulators_truth() {
    let workload = Workload {
        weights: vec![1, 2, 3],
        ..Workload::even(50_000, MS)
    };
    for name in [
        "gfx90a",
        "gfx942-cpx",
        "gfx950",
        "gfx1030",
        "gfx1100",
        "gfx1151-32cu",
        "gfx1201",
    ] {
        let rig = Rig::new(name);
        let mut truth = rig.machine.truth(0, &workload).unwrap();
        assert!(truth.len() > 40);
        while !truth.is_empty() {
            // Two events of a block always fit together.
            let mut taken = HashMap::new();
            let (batch, rest): (Vec<_>, Vec<_>) = truth.into_iter().partition(|(name, _)| {
                *taken
                    .entry(Event::by_name(name).unwrap().block)
                    .and_modify(|count| *count += 1)
                    .or_insert(1)
                    <= 2
            });
            let names = batch
                .iter()
                .map(|(name, _)| name.as_str())
                .collect::<Vec<_>>()
                .join(",");
            // A busy machine can delay a poll until a fast 32-bit counter is lost, which is reported.
            let whole = |readings: &Vec<Reading>| {
                readings
                    .iter()
                    .all(|reading| reading.quality == Quality::Measured)
            };
            let readings = (0..20)
                .map(|_| rig.count(&names, None, &workload))
                .find(whole)
                .expect(&names);
            let counted: Vec<_> = readings.iter().map(|reading| reading.count).collect();
            assert_eq!(
                counted,
                batch.iter().map(|(_, count)| *count).collect::<Vec<_>>(),
                "{name}: {names}"
            );
            truth = rest;
        }
        rig.finish();
    }
}

#[test]
fn every_block_of_every_model_is_read_where_it_is() {
    let workload = Workload {
        kind: Kind::Fingerprint,
        ..Workload::even(1, MS)
    };
    for model in MODELS
        .iter()
        .filter(|model| model.target / 100 != 904 && model.target != 90500)
    {
        let rig = Rig::new(model.names[0]);
        let cdna = model.target < 100000;
        // From the model's masks, as the hardware numbers them.
        let mut cus = Vec::new();
        for (se, arrays) in (0..).zip(model.cus) {
            for (sa, mask) in (0..).zip(*arrays) {
                cus.extend(
                    (0..16)
                        .filter(|cu| (mask >> cu) & 1 == 1)
                        .map(|cu| (se, sa, if cdna { cu } else { cu / 2 * 4 + cu % 2 })),
                );
            }
        }
        type Cu = (u64, u64, u64);
        let prints = |place: &dyn Fn(&Cu) -> Vec<u64>| {
            let mut prints: Vec<u64> = cus
                .iter()
                .flat_map(place)
                .map(|place| 100_000 + place)
                .collect();
            prints.sort();
            prints.dedup();
            prints
        };
        let mut cases = vec![
            (
                "block=TD,select=40",
                Level::Cu,
                prints(&|(se, sa, cu)| vec![10_000 * se + 1000 * sa + cu]),
            ),
            (
                "block=SPI,select=3",
                Level::Se,
                prints(&|(se, ..)| vec![10_000 * se]),
            ),
            (
                if cdna { "tcc_hit" } else { "gl2c_hit" },
                Level::Inst,
                prints(&|_| (0..model.channels.into()).collect()),
            ),
        ];
        if !cdna {
            cases.push((
                "block=GL1C,select=3",
                Level::Inst,
                prints(&|(se, sa, _)| (0..4).map(|n| 10_000 * se + 1000 * sa + n).collect()),
            ));
        }
        if model.target >= 110000 {
            cases.push((
                "sq_waves",
                Level::Wgp,
                prints(&|(se, sa, cu)| vec![10_000 * se + 1000 * sa + cu / 4 * 4]),
            ));
            cases.push((
                "block=SQG,select=3",
                Level::Se,
                prints(&|(se, ..)| vec![10_000 * se]),
            ));
        }
        for (event, level, expected) in cases {
            let counted: Vec<u64> = rig
                .count(event, Some(level), &workload)
                .iter()
                .map(|reading| reading.count)
                .collect();
            assert_eq!(counted, expected, "{} {event}", model.names[0]);
        }
        rig.finish();
    }
}

#[test]
fn events_take_turns_when_the_slots_are_short() {
    let rig = Rig::new("gfx942-cpx");
    let names = [
        "tcc_hit",
        "tcc_miss",
        "tcc_req",
        "tcc_read",
        "tcc_write",
        "tcc_ea0_rdreq",
    ];
    let workload = Workload::even(50_000, 1200 * MS);
    let truth: HashMap<_, _> = rig
        .machine
        .truth(0, &workload)
        .unwrap()
        .into_iter()
        .collect();
    for (name, reading) in names
        .into_iter()
        .zip(rig.count(&names.join(","), None, &workload))
    {
        assert_eq!(reading.quality, Quality::Scaled);
        assert!(reading.reason.as_ref().unwrap().contains("take turns"));
        // Against the workload's rate, so that time before and after it does not matter.
        let rate =
            reading.count as f64 / reading.times.running_ns as f64 / (truth[name] as f64 / 1200e6);
        assert!((0.8..1.02).contains(&rate), "{name}: {rate}");
    }
    rig.finish();
}

#[test]
fn simulated_counts_are_in_proportion() {
    for model in MODELS {
        let machine = Machine::new(&model.names[..1]).unwrap();
        for (_, kind) in &Kind::ALL[..4] {
            let truth: HashMap<_, _> = machine
                .truth(
                    0,
                    &Workload {
                        kind: *kind,
                        ..Workload::even(100_000, 10 * MS)
                    },
                )
                .unwrap()
                .into_iter()
                .collect();
            let l2 = |name: &str| {
                *truth
                    .get(&format!("gl2c_{name}"))
                    .or(truth.get(&format!("tcc_{name}")))
                    .unwrap()
            };
            let cycles = model.running_khz() * 10;
            let cus = u64::from(model.device_info().active_cus) / u64::from(model.partitions);
            assert_eq!(l2("hit") + l2("miss"), l2("req"));
            assert!(l2("miss") > 0 && l2("req") <= truth["ta_total_wavefronts"]);
            assert!(
                truth["sq_insts_salu"] < truth["sq_insts_valu"]
                    && truth["sq_insts_valu"] < cycles * cus
            );
            assert!(
                truth["sq_wait_any"] < truth["sq_wave_cycles"] && truth["ta_busy"] <= cycles * cus
            );
        }
    }
}
