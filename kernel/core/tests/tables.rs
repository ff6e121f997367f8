//! The project's tables against the outside ones.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_corpus::{Corpus, target};
use pmu_core::block::{Block, Scope};
use pmu_core::catalogue::EVENTS;
use pmu_core::chip::{Arch, CHIPS, Chip};
use pmu_core::counter::MAX_COUNTERS;
use pmu_core::event::Event;

fn arch(name: &str) -> Arch {
    Chip::by_target(target(name)).unwrap().arch
}

#[test]
#[ignore = "needs the corpus"]
fn the_catalogue_has_exactly_the_known_events_of_each_chip() {
    let rows = Corpus::open().csv("tables/events.csv");
    let theirs: BTreeSet<_> = rows
        .iter()
        .map(|row| {
            (
                arch(&row["arch"]),
                row["name"].as_str(),
                row["block"].as_str(),
                row["select"].parse().unwrap(),
            )
        })
        // rocprofiler gained this one in 2026, after those tables were made.
        .chain([(Arch::Gfx120, "gl2c_ea_rdreq_256b", "GL2C", 149)])
        .collect();
    let of_arch = |arch| {
        EVENTS
            .iter()
            .filter_map(move |e| Some((arch, e.name, e.block.name(), e.select(arch)?)))
    };
    let ours: BTreeSet<(Arch, &str, &str, u16)> = Arch::ALL.into_iter().flat_map(of_arch).collect();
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
        assert_eq!(
            (event.name, event.select(Arch::Gfx120)),
            (row["name"].as_str(), row["gfx12_select"].parse().ok())
        );
    }
}

/// The tests against the corpus have confirmed these.
#[test]
fn the_hardware_numbers_of_events_and_the_blocks_are_as_pinned() {
    let mut text = format!("event block {}\n", Arch::ALL.map(Arch::name).join(" "));
    for event in EVENTS.iter() {
        let selects = Arch::ALL.map(|arch| {
            event
                .select(arch)
                .map_or("-".into(), |select| select.to_string())
        });
        text += &format!(
            "{} {} {}\n",
            event.name,
            event.block.name(),
            selects.join(" ")
        );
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

#[test]
fn released_event_numbers_never_change() {
    for (index, event) in EVENTS.iter().enumerate() {
        assert_eq!(usize::from(event.config), index + 1);
    }
    // FNV-1a over the names in order. New events go after these.
    let bytes = EVENTS[..483]
        .iter()
        .flat_map(|event| event.name.bytes().chain([b' ']));
    let hash = bytes.fold(0x811c_9dc5u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    assert_eq!(hash, 0x4495_29ca);
}

#[test]
#[ignore = "needs the corpus"]
fn blocks_have_the_known_slots_widths_and_scopes() {
    let mut theirs = BTreeMap::new();
    for row in Corpus::open().csv("tables/blocks.csv") {
        let scope = match (row["scope"].as_str(), row["instances_per_scope"].as_str()) {
            ("xcc", "1") => Scope::Xcc,
            ("xcc", _) => Scope::Channel,
            ("se", "1") => Scope::Engine,
            ("sa", "4") => Scope::Array,
            ("wgp", "1") => Scope::Wgp,
            _ => Scope::Cu,
        };
        let numbers =
            ["slots", "bits", "select_bits"].map(|column| row[column].parse::<u8>().unwrap());
        theirs.insert((arch(&row["arch"]), row["block"].clone()), (numbers, scope));
    }
    let mut ours = BTreeMap::new();
    for arch in Arch::ALL {
        let specs: Vec<_> = Block::ALL
            .into_iter()
            .filter_map(|block| Some((block, block.spec(arch)?)))
            .collect();
        assert!(
            specs
                .iter()
                .map(|(_, spec)| usize::from(spec.slots))
                .sum::<usize>()
                <= MAX_COUNTERS
        );
        for (block, spec) in specs {
            ours.insert(
                (arch, block.name().to_owned()),
                ([spec.slots, spec.bits, spec.select_bits], spec.scope),
            );
        }
    }
    assert_eq!(ours, theirs);
}

#[test]
fn chips_print_as_the_compiler_names_them() {
    assert_eq!(CHIPS[0].to_string(), "gfx90a");
    assert!(
        CHIPS
            .iter()
            .all(|chip| target(&chip.to_string()) == chip.target)
    );
}
