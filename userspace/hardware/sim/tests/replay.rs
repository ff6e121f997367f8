//! The simulator against outside answers: AMD's packets, and the topologies of real GPUs.

use gpmu_corpus::{Corpus, hex, packets, target};
use gpmu_sim::{CounterBanks, Kind, Model, Violation, Workload};
use serde_json::Value;

const MS: u64 = 1_000_000;

/// The invented device of a file, which has whatever AMD's packets take for granted.
fn model(name: &str, file: &Value) -> Model {
    let [xccs, engines, cus, arrays] = ["xcc", "se_total", "cu_total", "sa_per_se"]
        .map(|key| file["agent"][key].as_u64().unwrap() as usize);
    let positions = if arrays == 1 {
        16
    } else {
        cus / engines / arrays
    };
    let engine: &[u16] = vec![((1u32 << positions) - 1) as u16; arrays].leak();
    Model {
        target: target(name),
        xccs: xccs as u8,
        cus: vec![engine; engines / xccs].leak(),
        positions: positions as u8,
        channels: if name == "gfx942" { 16 } else { 32 },
        gl1cs: if name == "gfx1030" { 8 } else { 4 },
        ..*Model::by_name(name).unwrap()
    }
}

/// What each count should be after a fingerprint workload, worked out from the file's own
/// annotations: (offset, register's name, count).
fn expected_counts(file: &Value) -> Vec<(u64, String, u64)> {
    let (mut xcc, mut index, mut counts) = (0, 0, Vec::new());
    for entry in file["read"].as_array().unwrap() {
        match (
            entry[0].as_str().unwrap(),
            entry[1].as_str().unwrap_or_default(),
        ) {
            ("pred_exec", _) => xcc = u64::from(entry[1].as_u64().unwrap().trailing_zeros()),
            ("write", "GRBM_GFX_INDEX") => index = u64::from(hex(entry[3].as_str().unwrap())),
            ("read", name) if name.ends_with("_LO") => {
                let place = 100_000 * (xcc + 1)
                    + 10_000 * ((index >> 16) & 0xff)
                    + 1000 * ((index >> 8) & 0xff)
                    + (index & 0xff);
                counts.push((entry[3].as_u64().unwrap(), name.to_owned(), place));
            }
            _ => {}
        }
    }
    counts
}

#[test]
#[ignore = "needs the corpus"]
fn it_replays_amds_packets_and_each_read_finds_its_own_instance() {
    let corpus = Corpus::open();
    let (mut files, mut checked) = (0, 0);
    for name in [
        "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx90a", "gfx942",
    ] {
        for path in corpus.list(&format!("pm4/{name}")) {
            let file = corpus.json(&path);
            let mut board = CounterBanks::new(model(name, &file));
            board.stable_power = true;
            let start = board.execute(&packets(&file, "start").concat(), MS);
            board
                .start(
                    &Workload {
                        kind: Kind::Fingerprint,
                        ..Workload::even(1, MS)
                    },
                    2 * MS,
                    true,
                )
                .unwrap();
            let read = board.execute(&packets(&file, "read").concat(), 10 * MS);
            let stop = board.execute(&packets(&file, "stop").concat(), 20 * MS);

            // The simulator objects only where the agent departs from AMD on purpose.
            let flat_cus = |block: &str| {
                ["gfx1030", "gfx1100", "gfx1151"].contains(&name) && ["TA", "TCP"].contains(&block)
            };
            for violation in start
                .violations
                .iter()
                .chain(&read.violations)
                .chain(&stop.violations)
            {
                let known =
                    matches!(violation, Violation::AbsentUnit { block, .. } if flat_cus(block));
                assert!(
                    known || *violation == Violation::StoppedSq,
                    "{}: {violation}",
                    path.display()
                );
            }
            let results: std::collections::HashMap<u64, u32> = read.writes.into_iter().collect();
            let counts = expected_counts(&file);
            for (number, (offset, register, place)) in counts.iter().enumerate() {
                let overwritten = counts[number + 1..]
                    .iter()
                    .take(2)
                    .any(|(later, ..)| later == offset);
                if overwritten || flat_cus(register.split('_').next().unwrap()) {
                    continue;
                }
                let count = u64::from(results[&((1 << 32) + offset)]);
                // Some of the events 1, 2, ... follow the clock, or sum their neighbour.
                let clocked = count > 9 * board_khz(name) - 2_000_000;
                let summing =
                    register.starts_with("SQ_") && path.ends_with("slots_sq.json") && count == 0;
                assert!(
                    count == *place || clocked || summing,
                    "{} {register} at {offset}: {count}",
                    path.display()
                );
                checked += usize::from(count == *place);
            }
            files += 1;
        }
    }
    assert_eq!(files, 79);
    assert!(checked > 4000, "{checked}");
}

fn board_khz(name: &str) -> u64 {
    Model::by_name(name).unwrap().running_khz()
}

#[test]
#[ignore = "needs the corpus"]
fn its_models_have_the_topologies_of_real_gpus() {
    let devices = Corpus::open().json("tables/devices.json");
    assert_eq!(devices["devices"].as_object().unwrap().len(), 9);
    for (name, real) in devices["devices"].as_object().unwrap() {
        let (model, text) = (Model::by_name(name).unwrap(), |value: &Value| {
            hex(value.as_str().unwrap())
        });
        let info = model.device_info();
        let keys = [
            "num_shader_engines",
            "num_shader_arrays_per_engine",
            "num_cu_per_sh",
            "cu_active_number",
            "num_tcc_blocks",
        ];
        let ours = [
            info.engines,
            info.arrays_per_engine,
            info.cus_per_array,
            info.active_cus,
            info.channels,
        ];
        assert_eq!(
            ours.map(u64::from),
            keys.map(|key| real[key].as_u64().unwrap()),
            "{name}"
        );
        assert_eq!(
            info.max_engine_khz,
            real["max_engine_clock"].as_u64().unwrap(),
            "{name}"
        );
        assert_eq!(
            [info.device_id, model.core],
            [
                text(&real["device_id"]),
                text(&real["compute_ip_discovery_version"])
            ]
        );
        assert_eq!(
            info.cu_bitmap,
            [0, 1, 2, 3]
                .map(|row| [0, 1, 2, 3].map(|column| text(&real["cu_bitmap"][row][column])))
        );
    }
}

#[test]
fn it_is_strict() {
    let index = |value| [0xc001_7900, 0x200, value];
    let read_sq = [0xc004_4000, 0x200, 0xd1c0, 0, 0, 1];
    let violations = |dwords: &[u32]| {
        CounterBanks::new(*Model::by_name("navi21").unwrap())
            .execute(dwords, 0)
            .violations
    };
    let read_engine =
        |value| violations(&[&index(value)[..], &read_sq, &index(0xe000_0000)].concat());
    assert_eq!(read_engine(0x6002_0000), []);
    // This Navi 21 has no engine 1.
    assert_eq!(
        read_engine(0x6001_0000),
        [Violation::AbsentUnit {
            block: "SQ",
            index: 0x6001_0000
        }]
    );
    assert_eq!(
        read_engine(0xe000_0000),
        [Violation::AbsentUnit {
            block: "SQ",
            index: 0xe000_0000
        }]
    );
    assert_eq!(
        violations(&index(0x6000_0000)),
        [Violation::IndexLeft(0x6000_0000)]
    );
    assert_eq!(
        violations(&[0xc001_7900, 0x201, 0]),
        [Violation::UnknownRegister(0xc201)]
    );
    for malformed in [
        &[0xc001_7900, 0x200][..],
        &[0x4000_0000, 0],
        &[0xc000_2300, 0],
        &[0xc001_7900, 0x19c0, 4],
    ] {
        assert!(
            matches!(violations(malformed)[..], [Violation::Malformed(_)]),
            "{malformed:08x?}"
        );
    }
}
