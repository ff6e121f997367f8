//! Tests the way from the terms of an event string to its counter and its instances.

mod common;

use std::ops::Range;

use common::{encode, gfx1201, topology};
use fastrand::Rng;
use pmu_core::block::{Block, Scope};
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::format::{self, Encoding};
use pmu_core::selector::Selection;
use pmu_core::topology::{Level, Topology};

/// Checks that each event string selects the range of instances beside it.
fn assert_selects(gpu: &Topology, cases: &[(&str, Range<usize>)]) {
    for (text, expected) in cases {
        let selection = Selection::resolve(encode(text), gpu, None);
        let instances = selection.map(|selection| selection.instances);
        assert_eq!(instances.as_ref(), Ok(expected), "{text}");
    }
}

/// Checks that each event string is refused with a message that starts with the text beside it.
fn assert_refuses(gpu: &Topology, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let refusal = Selection::resolve(encode(text), gpu, None).expect_err(text);
        let message = refusal.to_string();
        assert!(message.starts_with(expected), "{text}: {message}");
    }
}

#[test]
fn terms_have_the_bits_of_amds_guide() {
    let encoding = encode("sq_waves,se=2,sa=1");
    assert_eq!(encoding.config, 30);
    assert_eq!(encoding.config1, 0x0001_0200);

    let encoding = encode("xcc=1,wgp=2,cu=3,aggregate,inst=4");
    assert_eq!(encoding.config1, 0x0004_0103_0200_0001);

    let encoding = encode("by_xcc,by_inst");
    assert_eq!(encoding.config1, (1 << 41) | (1 << 46));
}

#[test]
fn terms_select_the_instances_of_a_full_gfx1201() {
    let cases = [
        ("sq_waves", 0..32),
        ("sq_waves,aggregate", 0..32),
        ("sq_waves,se=1", 8..9),
        ("sq_waves,se=2,sa=1", 20..21),
        ("sq_waves,se=1,by_se", 8..16),
        ("sq_waves,se=1,aggregate", 8..16),
        ("sq_waves,se=1,by_sa", 8..12),
        ("sq_waves,by_wgp", 0..1),
        ("ta_busy,cu=63", 63..64),
        ("ta_busy,wgp=1,cu=1", 3..4),
        ("ta_busy,wgp=1,by_wgp", 2..4),
        ("gl2c_hit,sa=1", 4..8),
        ("gl2c_hit,se=3,by_se", 24..32),
        ("gl2c_hit,inst=7", 7..8),
        ("gl2c_hit,by_inst", 0..1),
        ("block=10,select=1,se=1,sa=1,inst=2", 14..15),
        ("grbm_count,by_xcc", 0..1),
    ];
    assert_selects(&gfx1201(), &cases);
}

#[test]
fn impossible_events_are_refused_on_a_full_gfx1201() {
    let cases = [
        ("sq_waves,se=5", "dimension out of range: se=5 (max: 3)"),
        ("sq_waves,xcc=1", "dimension out of range: xcc=1 (max: 0)"),
        ("ta_busy,cu=64", "dimension out of range: cu=64 (max: 63)"),
        ("ta_busy,se=1,cu=2", "dimension out of range: cu=2 (max: 1)"),
        (
            "ta_busy,cu=2,by_cu",
            "dimension out of range: cu=2 (max: 1)",
        ),
        (
            "grbm_count,se=1",
            "counter 'grbm_count' does not support requested dimensions",
        ),
        (
            "grbm_count,by_se",
            "counter 'grbm_count' does not support requested dimensions",
        ),
        (
            "sq_waves,cu=1",
            "counter 'sq_waves' does not support requested dimensions",
        ),
        (
            "gl2c_hit,wgp=1",
            "counter 'gl2c_hit' does not support requested dimensions",
        ),
        ("gl2c_hit,se=1,inst=1", "an L2 channel belongs to no engine"),
        ("sq_waves,sa=1,by_se", "by_se sums over sa"),
        ("sq_waves,by_se,by_sa", "give only one"),
        // This is bit 47.
        ("sq_waves,config1=140737488355328", "reserved bits"),
        ("tcc_hit", "counter 'tcc_hit' does not exist on gfx12.0"),
        ("block=12", "gfx12.0 has no TCC block"),
        (
            "block=1,select=64",
            "select is out of range for block GRBM (max: 63)",
        ),
        ("sq_waves,select=1", "config=0x1001e is no event"),
        ("ta_busy,accumulate=1", "accumulate takes"),
    ];
    assert_refuses(&gfx1201(), &cases);
}

#[test]
fn fused_off_units_leave_no_holes() {
    // Engine 1 is missing, and so is one WGP of the last array.
    let engines = [[0x3ff; 2], [0; 2], [0x3ff; 2], [0x3ff, 0x33f]];
    let navi21 = topology(100300, 1, 16, &engines);
    assert_eq!(navi21.limits().to_string(), "XCC=0 SE=2 SA=1 WGP=4 CU=57");

    let selected = [
        ("sq_waves,se=2", 2..3),
        ("ta_busy,se=2,sa=1,wgp=3", 56..57),
        ("gl2c_hit,se=1,by_se", 6..11),
    ];
    assert_selects(&navi21, &selected);

    let refused = [
        ("sq_waves,se=1,sa=1", "counter 'sq_waves' does not support"),
        (
            "ta_busy,se=2,sa=1,wgp=4",
            "dimension out of range: wgp=4 (max: 3)",
        ),
    ];
    assert_refuses(&navi21, &refused);
}

#[test]
fn on_cdna_cu_is_local_to_the_engine() {
    let mi300 = topology(90402, 8, 16, &[[0x3ff, 0]; 4]);
    let selected = [
        ("grbm_count", 0..8),
        ("sq_waves,se=1,by_se", 1..2),
        ("sq_waves,xcc=7,by_xcc", 28..32),
        ("ta_busy,xcc=1,se=1,cu=9", 59..60),
        ("ta_busy,xcc=1,cu=39", 79..80),
        ("tcc_hit,xcc=1,inst=15", 31..32),
        ("tcc_hit,xcc=1,se=1", 20..24),
    ];
    assert_selects(&mi300, &selected);

    let refused = [("ta_busy,by_wgp", "counter 'ta_ta_busy' does not support")];
    assert_refuses(&mi300, &refused);
}

/// Makes a gfx1201, a gfx1030 or a gfx942, with random units fused off.
fn random_gpu(random: &mut Rng) -> Topology {
    const GFX942: u32 = 90402;

    let cdna_xccs = random.u8(1..=4);
    let target = [120001, 100300, GFX942][random.usize(..3)];
    let xccs = if target == GFX942 { cdna_xccs } else { 1 };
    let arrays = if target == GFX942 { 1 } else { 2 };

    let mut engines = vec![[0u16; 2]; random.usize(1..=6)];
    for engine in &mut engines {
        for cu_mask in &mut engine[..arrays] {
            let is_fused_off = random.u8(..5) == 0;
            if !is_fused_off {
                *cu_mask = random.u16(..1024);
            }
        }
    }
    // Every GPU has at least one WGP.
    engines[0][0] |= 0b11;
    let channels = random.u8(1..=32);
    topology(target, xccs, channels, &engines)
}

/// Resolves an event for each place that `levels` can name, with the flag of the last level.
/// Returns the instances of each.
fn parts(gpu: &Topology, block: Block, scope: Scope, levels: &[Level]) -> Vec<Range<usize>> {
    let last_level = *levels.last().unwrap();
    let without_coordinates = encode("select=2")
        .with(format::BLOCK, block as u64)
        .with(format::flag(last_level), 1);

    let mut parts = Vec::new();
    gpu.for_each_unit(scope, |unit| {
        let mut encoding = without_coordinates;
        for &level in levels {
            encoding = encoding.with(format::coordinate(level), unit.logical.get(level).into());
        }
        let selection = Selection::resolve(encoding, gpu, None).unwrap();
        parts.push(selection.instances);
    });
    // The units under one place have all given the same range.
    parts.dedup();
    parts
}

#[test]
fn on_any_gpu_the_parts_of_a_level_tile_the_whole() {
    let mut random = Rng::with_seed(1);
    for _ in 0..60 {
        let gpu = random_gpu(&mut random);
        for block in Block::ALL {
            let Some(spec) = block.spec(gpu.arch()) else {
                continue;
            };
            let scope = spec.scope;
            for levels in [scope.levels(gpu.arch()), scope.slice_levels(gpu.arch())] {
                for depth in 1..=levels.len() {
                    let parts = parts(&gpu, block, scope, &levels[..depth]);
                    let instances = parts.into_iter().flatten();
                    assert!(
                        instances.eq(0..gpu.instances(block)),
                        "{block:?} {levels:?} {gpu:x?}"
                    );
                }
            }
        }
    }
}

/// Returns a word in which each bit is set with a probability of 1 in 2 to the power of `rarity`.
fn sparse_word(random: &mut Rng, rarity: usize) -> u64 {
    let mut word = u64::MAX;
    for _ in 0..rarity {
        word &= random.u64(..);
    }
    word
}

#[test]
fn any_bits_are_resolved_or_refused() {
    let mut random = Rng::with_seed(2);
    let gpu = gfx1201();
    let mut resolved = 0;
    for _ in 0..100_000 {
        let stray_bits = sparse_word(&mut random, 6);
        let event_number = sparse_word(&mut random, 1) & 63;
        let encoding = Encoding {
            config: stray_bits | event_number,
            config1: sparse_word(&mut random, 5),
        };
        if let Ok(selection) = Selection::resolve(encoding, &gpu, None) {
            assert!(!selection.instances.is_empty());
            assert!(selection.instances.end <= gpu.instances(selection.counter.block));
            resolved += 1;
        }
    }
    assert!(resolved > 1000);
}

#[test]
fn level_events_take_two_slots() {
    let gpu = topology(90402, 1, 16, &[[0x3ff, 0]; 4]);
    let counter_of = |text, previous| {
        let selection = Selection::resolve(encode(text), &gpu, previous);
        selection.unwrap().counter
    };

    let level = counter_of("sq_inst_level_vmem", None);
    let expected = Counter {
        block: Block::Sq,
        select: 72,
        accumulator: Some(184),
    };
    assert_eq!(level, expected);
    let every_fourth_cycle = counter_of("sq_inst_level_vmem,accumulate=1", None);
    assert_eq!(every_fourth_cycle.accumulator, Some(1));

    // An accumulator event sums the event before it, or else the resident waves.
    assert_eq!(counter_of("sq_accum_prev_hires", Some(level)), level);
    let resident_waves = counter_of("sq_level_waves", None);
    assert_eq!(counter_of("sq_accum_prev_hires", None), resident_waves);

    // Seven of SQ's eight slots are taken, so the level fits only when one more is free.
    let mut set = CounterSet::new(gpu.arch());
    for select in 10..17 {
        assert!(set.insert(Counter::plain(Block::Sq, select)));
    }
    assert!(!set.insert(level));
    set.remove(Counter::plain(Block::Sq, 12));
    assert!(set.insert(level));
    // A second user of the same counter needs no further slot.
    assert!(set.insert(level));
}
