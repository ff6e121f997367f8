//! The agent's packets against those of AMD's aqlprofile, dword for dword, and the allow-list.
//!
//! Each departure from AMD's sequences is a named edit to AMD's packets. After those edits nothing
//! may differ.

mod aqlprofile;
mod pm4;

use std::collections::BTreeSet;
use std::path::Path;

use gpmu_agent::pm4::{CheckError, Job, Program, RESULTS_BYTES, registers};
use gpmu_corpus::{Corpus, hex, pinned};
use pmu_core::block::{Block, Scope};
use pmu_core::chip::Arch;
use pmu_core::counter::Counter;
use pmu_core::topology::{CuMasks, Topology};

use crate::aqlprofile::{Departure, Reference, block_named, chip_named};
use crate::pm4::{
    BROADCAST, COPY_DATA_HEADER, GRBM_GFX_INDEX, Packet, SET_UCONFIG_REG_HEADER,
    SET_UCONFIG_REG_START, set_index, split, write, written_index,
};

/// AMD's counts start at 2^32, and the agent's after a header of 256 bytes.
const AMD_RESULTS_ADDRESS: u64 = (1 << 32) - 256;
/// Where the results are in the tests that do not compare with AMD.
const RESULTS_ADDRESS: u32 = 0x1000;

// Counters and registers of gfx11.5.
const SQ_WAVES: Counter = Counter::plain(Block::Sq, 4);
const TA_BUSY: Counter = Counter::plain(Block::Ta, 15);
const GL2C_REQ: Counter = Counter::plain(Block::Gl2c, 3);
const SQ_PERFCOUNTER0_SELECT: u32 = 0xd9c0;
const SQ_PERFCOUNTER0_LO: u32 = 0xd1c0;

/// Returns the `COPY_DATA` of gfx11 from a register to an address below 2^32.
fn copy(register: u32, destination: u32) -> Packet {
    const CONTROL: u32 = 0x200;
    vec![COPY_DATA_HEADER, CONTROL, register, 0, destination, 0]
}

#[track_caller]
fn assert_same_packets(file: &Path, agent_dwords: &[u32], expected: &[Packet]) {
    let actual = split(agent_dwords);
    let first_difference = actual
        .iter()
        .zip(expected)
        .take_while(|(actual, expected)| actual == expected)
        .count();
    assert!(
        actual == expected,
        "{}: packet {first_difference} is {:08x?}, not {:08x?}",
        file.display(),
        actual.get(first_difference),
        expected.get(first_difference)
    );
}

#[test]
#[ignore = "needs the corpus"]
fn our_packets_equal_amds_but_for_the_named_departures() {
    use Departure::*;
    let on_gfx103 = [
        CusAreAddressedWithinTheirArray,
        FourGl1cInstances,
        NoEarlyClockRead,
        ClockControlOnGfx103,
        NeverStopOnGfx103,
        SqControlsOnceAndForced,
    ];
    let on_gfx11 = [
        CusAreAddressedWithinTheirArray,
        SqControlsOnceAndForced,
        SqCountersZeroed,
    ];
    let on_gfx12 = [SqControlsOnceAndForced];
    let on_cdna = [SqControlsOnceAndForced, ConfirmedCopiesAndNoFlush];

    let corpus = Corpus::open();
    let mut files = 0;
    for (chip_name, expected_departures) in [
        ("gfx1030", &on_gfx103[..]),
        ("gfx1100", &on_gfx11),
        ("gfx1151", &on_gfx11),
        ("gfx1201", &on_gfx12),
        ("gfx90a", &on_cdna),
        ("gfx942", &on_cdna),
    ] {
        let mut departures = BTreeSet::new();
        for path in corpus.list(&format!("pm4/{chip_name}")) {
            let mut amd = Reference::new(&corpus, chip_name, &corpus.json(&path));
            departures.extend(amd.apply_departures());
            let program = Program::new(&amd.topology, &amd.counters, AMD_RESULTS_ADDRESS).unwrap();
            assert_same_packets(&path, &program.start(), &amd.sequences.start);
            assert_same_packets(&path, program.sample(), &amd.sequences.read);
            assert_same_packets(&path, &program.stop(), &amd.sequences.stop);
            files += 1;
        }
        assert_eq!(
            Vec::from_iter(departures),
            expected_departures,
            "{chip_name}"
        );
    }
    assert_eq!(files, 79);
}

#[test]
#[ignore = "needs the corpus"]
fn slots_are_at_the_addresses_of_the_kernels_headers() {
    let rows = Corpus::open().csv("tables/slots.csv");
    let mut slot_count = 0;
    for arch in Arch::ALL {
        for block in Block::ALL {
            slot_count += registers::slots(arch, block).len();
        }
    }
    assert_eq!(slot_count, rows.len());

    for row in rows {
        let slots = registers::slots(chip_named(&row["arch"]).arch, block_named(&row["block"]));
        let number: usize = row["slot"].parse().unwrap();
        let expected = registers::Slot {
            select: hex(&row["select"]),
            low: hex(&row["lo"]),
            high: match row["hi"].as_str() {
                "" => None,
                address => Some(hex(address)),
            },
        };
        assert_eq!(slots[number], expected, "{row:?}");
    }
}

/// Returns the lines of the pinned file for a program that fills every slot of a block.
fn describe_block(topology: &Topology, block: Block) -> String {
    let slots = registers::slots(topology.arch(), block);
    let counters: Vec<Counter> = (1..=slots.len() as u16)
        .map(|select| Counter::plain(block, select))
        .collect();
    let program = Program::new(topology, &counters, AMD_RESULTS_ADDRESS).unwrap();
    let digests = [&program.start()[..], program.sample(), &program.stop()].map(pinned::digest);

    let chip = topology.chip();
    let mut text = format!(
        "{chip} {} start, sample and stop {digests:016x?}\n",
        block.name()
    );
    for registers::Slot { select, low, high } in slots {
        text += &format!("  select {select:#x} low {low:#x} high {high:x?}\n");
    }
    text
}

/// The two tests above have confirmed the addresses, and the code that makes these packets. This
/// test notices a change to either without the corpus.
#[test]
fn registers_and_packets_are_as_pinned() {
    let mut text = String::new();
    for name in [
        "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx90a", "gfx942",
    ] {
        // The GPU has one XCC, four L2 channels, and two engines with 8 CUs in each array.
        let chip = chip_named(name);
        let second_array = if chip.arch.is_cdna() { 0 } else { 0xff };
        let mut masks = CuMasks::default();
        masks[..2].fill([0xff, second_array]);
        let topology = Topology::new(chip, 1, 4, masks).unwrap();
        for block in Block::ALL {
            if block.spec(chip.arch).is_some() {
                text += &describe_block(&topology, block);
            }
        }
    }
    pinned::check("packets.txt", &text);
}

/// Returns a gfx1151 with three L2 channels, of which only WGPs 1 and 4 of the first array of
/// engine 1 are left.
fn harvested_gfx1151() -> Topology {
    let mut masks = CuMasks::default();
    masks[1] = [0b11_00_00_11_00, 0];
    Topology::new(chip_named("gfx1151"), 1, 3, masks).unwrap()
}

const ENGINE_1_WGP_1: u32 = 0x10004;
const ENGINE_1_WGP_4: u32 = 0x10010;

fn harvested_program(counters: &[Counter]) -> Program {
    Program::new(&harvested_gfx1151(), counters, RESULTS_ADDRESS.into()).unwrap()
}

/// These are two more departures, which AMD's invented devices cannot show: fused-off units are
/// skipped, and only the L2 channels that exist are read.
#[test]
fn only_units_that_exist_are_read() {
    let sample = split(harvested_program(&[SQ_WAVES, GL2C_REQ]).sample());
    let indices: Vec<u32> = sample
        .iter()
        .filter_map(written_index)
        .filter(|&index| index != BROADCAST)
        .collect();
    let wgps = [ENGINE_1_WGP_1, ENGINE_1_WGP_4];
    let l2_channels = [0xa000_0000, 0xa000_0001, 0xa000_0002];
    assert_eq!(indices, [&wgps[..], &l2_channels].concat());
    assert_eq!(harvested_gfx1151().count(Scope::Wgp), 2);
}

/// This is the last departure: a poll is AMD's sample, with a timestamp before it and the selects
/// after it.
#[test]
fn a_poll_adds_a_timestamp_and_reads_the_selects_back() {
    const TIMESTAMP_CONTROL: u32 = 0x0011_0509;
    let program = harvested_program(&[SQ_WAVES]);

    let timestamp = vec![
        COPY_DATA_HEADER,
        TIMESTAMP_CONTROL,
        0,
        0,
        RESULTS_ADDRESS,
        0,
    ];
    let mut expected = vec![timestamp];
    expected.extend(split(program.sample()));
    expected.push(set_index(ENGINE_1_WGP_1));
    expected.push(copy(SQ_PERFCOUNTER0_SELECT, RESULTS_ADDRESS + 8));
    expected.push(set_index(BROADCAST));
    assert_eq!(split(&program.poll()), expected);
}

fn check_on_gfx115(packets: &[Packet]) -> Result<Job, CheckError> {
    let start = u64::from(RESULTS_ADDRESS);
    Job::checked(
        Arch::Gfx115,
        start..start + RESULTS_BYTES as u64,
        packets.concat(),
    )
}

#[test]
fn an_allowed_job_is_padded() {
    const ONE_DWORD_NOP: u32 = 0xffff_1000;
    let packets = [
        set_index(4),
        copy(SQ_PERFCOUNTER0_LO, RESULTS_ADDRESS),
        set_index(BROADCAST),
    ];
    let job = check_on_gfx115(&packets).unwrap();
    assert_eq!(job.dwords()[12..], [ONE_DWORD_NOP; 4]);
}

#[test]
fn the_allow_list_stops_everything_else() {
    const RLC_PERFMON_CLK_CNTL_GFX103: u32 = 0xdce4;
    let results_end = RESULTS_ADDRESS + RESULTS_BYTES as u32;
    let index_offset = GRBM_GFX_INDEX - SET_UCONFIG_REG_START;
    for (what, packet) in [
        ("an unknown register", write(GRBM_GFX_INDEX + 1, 0)),
        (
            "another chip's register",
            write(RLC_PERFMON_CLK_CNTL_GFX103, 1),
        ),
        ("an index left at one instance", set_index(4)),
        (
            "a high half of 32 bits",
            copy(SQ_PERFCOUNTER0_LO + 1, RESULTS_ADDRESS),
        ),
        (
            "a copy before the results",
            copy(SQ_PERFCOUNTER0_LO, RESULTS_ADDRESS - 4),
        ),
        (
            "a misaligned copy",
            copy(SQ_PERFCOUNTER0_LO, RESULTS_ADDRESS + 2),
        ),
        (
            "a copy after the results",
            copy(SQ_PERFCOUNTER0_LO, results_end),
        ),
        ("PRED_EXEC without XCCs", vec![0xc000_2300, 0x0100_0000]),
        ("DISPATCH_DIRECT", vec![0xc003_1500, 1, 1, 1, 1]),
        (
            "a packet that is cut short",
            vec![SET_UCONFIG_REG_HEADER, index_offset],
        ),
        ("a type-2 packet", vec![0x8000_0000]),
    ] {
        assert!(check_on_gfx115(&[packet]).is_err(), "{what}");
    }
}

#[test]
fn the_allow_list_refuses_most_flipped_bits_and_never_panics() {
    let program = harvested_program(&[SQ_WAVES, TA_BUSY]);
    let intact = [program.start(), program.poll()].concat();
    let results = u64::from(RESULTS_ADDRESS)..0x2000;
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..5000 {
        let flipped_bit = 1 << random.u32(..32);
        let mut damaged = intact.clone();
        damaged[random.usize(..intact.len())] ^= flipped_bit;
        if Job::checked(Arch::Gfx115, results.clone(), damaged).is_err() {
            refused += 1;
        }
    }
    assert!(refused > 3500);
}
