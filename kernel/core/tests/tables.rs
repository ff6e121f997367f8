//! Checks the project's tables of events, blocks and chips against outside tables, and against the
//! values that have been released.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_corpus::{Corpus, target};
use pmu_core::block::{Block, Scope, Spec};
use pmu_core::catalogue::EVENTS;
use pmu_core::chip::{Arch, CHIPS, Chip};
use pmu_core::counter::MAX_COUNTERS;
use pmu_core::event::Event;

/// The number of events whose names and order are fixed by a hash. New events go after them.
const FIXED_EVENTS: usize = 483;

/// The architecture of a chip such as `gfx1201`.
fn arch_of(chip_name: &str) -> Arch {
    Chip::by_target(target(chip_name)).unwrap().arch
}

/// An event as one architecture has it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct HardwareEvent<'a> {
    arch: Arch,
    name: &'a str,
    block: &'a str,
    select: u16,
}

#[test]
#[ignore = "needs the corpus"]
fn the_catalogue_has_exactly_the_known_events_of_each_chip() {
    let rows = Corpus::open().csv("tables/events.csv");
    let mut theirs = BTreeSet::new();
    for row in &rows {
        theirs.insert(HardwareEvent {
            arch: arch_of(&row["arch"]),
            name: &row["name"],
            block: &row["block"],
            select: row["select"].parse().unwrap(),
        });
    }
    // rocprofiler gained this event in 2026, after those tables were made.
    theirs.insert(HardwareEvent {
        arch: Arch::Gfx120,
        name: "gl2c_ea_rdreq_256b",
        block: "GL2C",
        select: 149,
    });

    let mut ours = BTreeSet::new();
    for arch in Arch::ALL {
        for event in EVENTS {
            if let Some(select) = event.select(arch) {
                ours.insert(HardwareEvent {
                    arch,
                    name: event.name,
                    block: event.block.name(),
                    select,
                });
            }
        }
    }
    assert_eq!(ours.len(), 1148);
    assert_eq!(ours, theirs);
}

#[test]
#[ignore = "needs the corpus"]
fn the_first_36_numbers_are_those_of_perf_dkms() {
    let rows = Corpus::open().csv("tables/perf_dkms_events.csv");
    assert_eq!(rows.len(), 36);
    for row in rows {
        let event = Event::by_config(row["config"].parse().unwrap()).unwrap();
        assert_eq!(event.name, row["name"]);
        let their_select = row["gfx12_select"].parse().ok();
        assert_eq!(event.select(Arch::Gfx120), their_select, "{}", event.name);
    }
}

/// The tests against the corpus have confirmed the pinned values, so this test catches a change to
/// them even without the corpus.
#[test]
fn the_hardware_numbers_of_events_and_the_blocks_are_as_pinned() {
    let mut text = format!("event block {}\n", Arch::ALL.map(Arch::name).join(" "));
    for event in EVENTS {
        text += &format!("{} {}", event.name, event.block.name());
        for arch in Arch::ALL {
            match event.select(arch) {
                Some(select) => text += &format!(" {select}"),
                None => text += " -",
            }
        }
        text += "\n";
    }
    for arch in Arch::ALL {
        for block in Block::ALL {
            if let Some(spec) = block.spec(arch) {
                text += &format!("{} {} {spec:?}\n", arch.name(), block.name());
            }
        }
    }
    gpmu_corpus::pinned::check("events.txt", &text);
}

/// Computes the 32-bit FNV-1a hash.
fn fnv1a(text: &str) -> u32 {
    const OFFSET_BASIS: u32 = 0x811c_9dc5;
    const PRIME: u32 = 0x0100_0193;

    let mut hash = OFFSET_BASIS;
    for byte in text.bytes() {
        hash = (hash ^ u32::from(byte)).wrapping_mul(PRIME);
    }
    hash
}

#[test]
fn released_event_numbers_never_change() {
    for (index, event) in EVENTS.iter().enumerate() {
        assert_eq!(usize::from(event.config), index + 1);
    }
    let mut names = String::new();
    for event in &EVENTS[..FIXED_EVENTS] {
        names += event.name;
        names += " ";
    }
    assert_eq!(fnv1a(&names), 0x4495_29ca);
}

/// Translates the columns `scope` and `instances_per_scope` of the outside table of blocks.
fn scope_of(scope: &str, instances_per_scope: &str) -> Scope {
    match (scope, instances_per_scope) {
        ("xcc", "1") => Scope::Xcc,
        ("xcc", _) => Scope::Channel,
        ("se", "1") => Scope::Engine,
        ("sa", "4") => Scope::Array,
        ("wgp", "1") => Scope::Wgp,
        _ => Scope::Cu,
    }
}

#[test]
#[ignore = "needs the corpus"]
fn blocks_have_the_known_slots_widths_and_scopes() {
    let mut theirs = BTreeMap::new();
    for row in Corpus::open().csv("tables/blocks.csv") {
        let spec = Spec {
            slots: row["slots"].parse().unwrap(),
            bits: row["bits"].parse().unwrap(),
            select_bits: row["select_bits"].parse().unwrap(),
            scope: scope_of(&row["scope"], &row["instances_per_scope"]),
        };
        theirs.insert((arch_of(&row["arch"]), row["block"].clone()), spec);
    }

    let mut ours = BTreeMap::new();
    for arch in Arch::ALL {
        let mut slots_of_all_blocks = 0;
        for block in Block::ALL {
            if let Some(spec) = block.spec(arch) {
                slots_of_all_blocks += usize::from(spec.slots);
                ours.insert((arch, block.name().to_owned()), spec);
            }
        }
        assert!(slots_of_all_blocks <= MAX_COUNTERS);
    }
    assert_eq!(ours, theirs);
}

#[test]
fn chips_print_as_the_compiler_names_them() {
    assert_eq!(CHIPS[0].to_string(), "gfx90a");
    for chip in CHIPS {
        assert_eq!(target(&chip.to_string()), chip.target);
    }
}
