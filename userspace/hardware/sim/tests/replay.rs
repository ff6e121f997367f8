//! The simulator against outside answers: AMD's packets, and the topologies of real GPUs.

use std::collections::HashMap;
use std::path::Path;

use gpmu_corpus::{Corpus, hex, packets, target};
use gpmu_sim::{CounterBanks, Kind, Model, Origin, Violation, Workload};
use serde_json::Value;

const MS: u64 = 1_000_000;
/// The address at which AMD's packets put their results.
const RESULTS_ADDRESS: u64 = 1 << 32;

// The times at which a file's packets, and a workload of 1 ms, are run.
const START_NS: u64 = MS;
const WORKLOAD_NS: u64 = 2 * MS;
const READ_NS: u64 = 10 * MS;
const STOP_NS: u64 = 20 * MS;

/// Returns the invented device of a file, which has whatever AMD's packets take for granted.
fn invented_model(chip_name: &str, file: &Value) -> Model {
    let number = |key: &str| file["agent"][key].as_u64().unwrap() as usize;
    let xccs = number("xcc");
    let engines = number("se_total");
    let arrays_per_engine = number("sa_per_se");
    // On CDNA, whose engines have one array, AMD reads 16 CUs however many there are.
    let cus_per_array = if arrays_per_engine == 1 {
        16
    } else {
        number("cu_total") / engines / arrays_per_engine
    };
    let full_array = ((1u32 << cus_per_array) - 1) as u16;
    let full_engine: &[u16] = vec![full_array; arrays_per_engine].leak();
    Model {
        target: target(chip_name),
        xccs: xccs as u8,
        cus: vec![full_engine; engines / xccs].leak(),
        positions: cus_per_array as u8,
        channels: if chip_name == "gfx942" { 16 } else { 32 },
        gl1cs: if chip_name == "gfx1030" { 8 } else { 4 },
        ..*Model::by_name(chip_name).unwrap()
    }
}

/// A read of the low half of a count.
struct ExpectedRead {
    /// The byte of the results to which the count is copied.
    offset: u64,
    register: String,
    /// What a fingerprint workload adds to the instance that is read.
    fingerprint: u64,
}

impl ExpectedRead {
    fn block(&self) -> &str {
        self.register.split('_').next().unwrap()
    }
}

fn fingerprint(xcc: u32, grbm_gfx_index: u32) -> u64 {
    let [instance, sa, se, _broadcast] = grbm_gfx_index.to_le_bytes().map(u64::from);
    100_000 * (u64::from(xcc) + 1) + 10_000 * se + 1000 * sa + instance
}

/// Works out the reads of a file from its annotations, without decoding any packet.
fn expected_reads(file: &Value) -> Vec<ExpectedRead> {
    let mut xcc = 0;
    let mut index = 0;
    let mut reads = Vec::new();
    for entry in file["read"].as_array().unwrap() {
        // An entry is ["pred_exec", XCC mask, …], ["write", register, address, value, …] or
        // ["read", register, address, offset, …].
        let register = entry[1].as_str().unwrap_or_default();
        match entry[0].as_str().unwrap() {
            "pred_exec" => xcc = entry[1].as_u64().unwrap().trailing_zeros(),
            "write" if register == "GRBM_GFX_INDEX" => index = hex(entry[3].as_str().unwrap()),
            "read" if register.ends_with("_LO") => reads.push(ExpectedRead {
                offset: entry[3].as_u64().unwrap(),
                register: register.to_owned(),
                fingerprint: fingerprint(xcc, index),
            }),
            _ => {}
        }
    }
    reads
}

/// Whether AMD numbers the CUs of a block from 0 to 15, where the agent and the simulator address
/// them by array and WGP.
fn has_flat_cus(chip_name: &str, block: &str) -> bool {
    ["gfx1030", "gfx1100", "gfx1151"].contains(&chip_name) && ["TA", "TCP"].contains(&block)
}

/// Runs a file's packets around a fingerprint workload, and returns the memory that the read wrote.
fn replay(chip_name: &str, path: &Path, file: &Value) -> HashMap<u64, u32> {
    let workload = Workload {
        kind: Kind::Fingerprint,
        ..Workload::even(1, MS)
    };
    let mut banks = CounterBanks::new(invented_model(chip_name, file));
    banks.stable_power = true;
    let start = banks.execute(&packets(file, "start").concat(), START_NS);
    banks
        .launch(&workload, WORKLOAD_NS, Origin::ProfilingQueue)
        .unwrap();
    let read = banks.execute(&packets(file, "read").concat(), READ_NS);
    let stop = banks.execute(&packets(file, "stop").concat(), STOP_NS);

    // The simulator may object only where the agent departs from AMD on purpose.
    for violation in [start.violations, read.violations, stop.violations].concat() {
        let is_known_departure = match violation {
            Violation::AbsentUnit { block, .. } => has_flat_cus(chip_name, block),
            Violation::StoppedSq => true,
            _ => false,
        };
        assert!(is_known_departure, "{}: {violation}", path.display());
    }
    read.writes.into_iter().collect()
}

/// Checks each count that a file's packets read, and returns how many were their fingerprints.
fn check_counts(chip_name: &str, path: &Path, file: &Value) -> usize {
    let memory = replay(chip_name, path, file);
    let clock_khz = Model::by_name(chip_name).unwrap().running_khz();
    let cycles_counted = (READ_NS - START_NS) / MS * clock_khz;
    let reads = expected_reads(file);
    let mut fingerprints_found = 0;
    for (position, read) in reads.iter().enumerate() {
        let mut next_reads = reads[position + 1..].iter().take(2);
        let is_overwritten = next_reads.any(|later| later.offset == read.offset);
        if is_overwritten || has_flat_cus(chip_name, read.block()) {
            continue;
        }
        let count = u64::from(memory[&(RESULTS_ADDRESS + read.offset)]);
        if count == read.fingerprint {
            fingerprints_found += 1;
            continue;
        }
        // The files fill the slots with the events 1, 2, and so on. Some of those follow the clock,
        // and some add up the slot before them.
        let follows_clock = count > cycles_counted - 2_000_000;
        let is_accumulator = read.block() == "SQ" && path.ends_with("slots_sq.json") && count == 0;
        assert!(
            follows_clock || is_accumulator,
            "{} {} at {}: {count}",
            path.display(),
            read.register,
            read.offset
        );
    }
    fingerprints_found
}

#[test]
#[ignore = "needs the corpus"]
fn each_read_in_amds_packets_finds_the_instance_that_it_names() {
    let corpus = Corpus::open();
    let mut files = 0;
    let mut fingerprints_found = 0;
    for chip_name in [
        "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx90a", "gfx942",
    ] {
        for path in corpus.list(&format!("pm4/{chip_name}")) {
            fingerprints_found += check_counts(chip_name, &path, &corpus.json(&path));
            files += 1;
        }
    }
    assert_eq!(files, 79);
    assert!(fingerprints_found > 4000, "{fingerprints_found}");
}

fn hex_value(value: &Value) -> u32 {
    hex(value.as_str().unwrap())
}

#[test]
#[ignore = "needs the corpus"]
fn the_models_have_the_topologies_of_real_gpus() {
    let table = Corpus::open().json("tables/devices.json");
    let devices = table["devices"].as_object().unwrap();
    assert_eq!(devices.len(), 9);
    for (name, real) in devices {
        let model = Model::by_name(name).unwrap();
        let info = model.device_info();
        for (key, simulated) in [
            ("num_shader_engines", info.engines.into()),
            (
                "num_shader_arrays_per_engine",
                info.arrays_per_engine.into(),
            ),
            ("num_cu_per_sh", info.cus_per_array.into()),
            ("cu_active_number", info.active_cus.into()),
            ("num_tcc_blocks", info.channels.into()),
            ("max_engine_clock", info.max_engine_khz),
        ] {
            assert_eq!(Some(simulated), real[key].as_u64(), "{name} {key}");
        }
        assert_eq!(info.device_id, hex_value(&real["device_id"]), "{name}");
        let real_core = hex_value(&real["compute_ip_discovery_version"]);
        assert_eq!(model.core, real_core, "{name}");
        for (row, masks) in info.cu_bitmap.into_iter().enumerate() {
            for (column, mask) in masks.into_iter().enumerate() {
                assert_eq!(mask, hex_value(&real["cu_bitmap"][row][column]), "{name}");
            }
        }
    }
}

const SET_UCONFIG_REG_HEADER: u32 = 0xc001_7900;
const SET_UCONFIG_REG_START: u32 = 0xc000;
const GRBM_GFX_INDEX: u32 = 0xc200;
const BROADCAST: u32 = 0xe000_0000;

fn write(register: u32, value: u32) -> [u32; 3] {
    [
        SET_UCONFIG_REG_HEADER,
        register - SET_UCONFIG_REG_START,
        value,
    ]
}

/// Returns the `GRBM_GFX_INDEX` that names a shader engine.
fn engine_index(se: u32) -> u32 {
    0x6000_0000 | (se << 16)
}

/// Executes packets on a Navi 21 whose engine 1 is fused off.
fn violations_on_navi21(dwords: &[u32]) -> Vec<Violation> {
    let model = *Model::by_name("navi21").unwrap();
    CounterBanks::new(model).execute(dwords, 0).violations
}

fn violations_of_sq_read(index: u32) -> Vec<Violation> {
    const COPY_SQ_PERFCOUNTER0_LO: [u32; 6] = [0xc004_4000, 0x10_0200, 0xd1c0, 0, 0, 1];
    let mut dwords = write(GRBM_GFX_INDEX, index).to_vec();
    dwords.extend(COPY_SQ_PERFCOUNTER0_LO);
    dwords.extend(write(GRBM_GFX_INDEX, BROADCAST));
    violations_on_navi21(&dwords)
}

#[test]
fn a_read_must_name_one_instance_that_exists() {
    assert_eq!(violations_of_sq_read(engine_index(2)), []);
    for index in [engine_index(1), BROADCAST] {
        let expected = Violation::AbsentUnit { block: "SQ", index };
        assert_eq!(violations_of_sq_read(index), [expected]);
    }
}

#[test]
fn the_index_must_be_left_at_broadcast() {
    let violations = violations_on_navi21(&write(GRBM_GFX_INDEX, engine_index(0)));
    assert_eq!(violations, [Violation::IndexLeft(engine_index(0))]);
}

#[test]
fn an_unknown_register_is_a_violation() {
    let violations = violations_on_navi21(&write(0xc201, 0));
    assert_eq!(violations, [Violation::UnknownRegister(0xc201)]);
}

#[test]
fn a_malformed_packet_is_a_violation() {
    const SQ_PERFCOUNTER0_SELECT: u32 = 0xd9c0;
    for (what, dwords) in [
        ("a packet that is cut short", &write(GRBM_GFX_INDEX, 0)[..2]),
        ("a type-1 packet", &[0x4000_0000, 0]),
        ("PRED_EXEC without XCCs", &[0xc000_2300, 0]),
        (
            "a select without its bank mask",
            &write(SQ_PERFCOUNTER0_SELECT, 4),
        ),
    ] {
        let violations = violations_on_navi21(dwords);
        assert!(
            matches!(violations[..], [Violation::Malformed(_)]),
            "{what}"
        );
    }
}
