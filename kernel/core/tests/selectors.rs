//! From terms to instances.

mod common;

use common::{encode, gfx1201, topology};
use pmu_core::block::Block;
use pmu_core::counter::{Counter, CounterSet};
use pmu_core::format::{self, Encoding};
use pmu_core::selector::Selection;
use pmu_core::topology::{Level, Topology};

fn check(topology: &Topology, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let resolved = Selection::resolve(encode(text), topology, None);
        let found = resolved.map_or_else(
            |refusal| refusal.to_string(),
            |found| format!("{:?}", found.instances),
        );
        assert!(found.starts_with(expected), "{text}: {found}");
    }
}

#[test]
fn terms_have_the_bits_of_amds_guide() {
    assert_eq!(
        encode("sq_waves,se=2,sa=1"),
        Encoding {
            config: 30,
            config1: 0x0001_0200
        }
    );
    assert_eq!(
        encode("xcc=1,wgp=2,cu=3,aggregate,inst=4").config1,
        0x0004_0103_0200_0001
    );
    assert_eq!(encode("by_xcc,by_inst").config1, (1 << 41) | (1 << 46));
}

#[test]
fn on_a_full_gfx1201() {
    check(
        &gfx1201(),
        &[
            ("sq_waves", "0..32"),
            ("sq_waves,aggregate", "0..32"),
            ("sq_waves,se=1", "8..9"),
            ("sq_waves,se=2,sa=1", "20..21"),
            ("sq_waves,se=1,by_se", "8..16"),
            ("sq_waves,se=1,aggregate", "8..16"),
            ("sq_waves,se=1,by_sa", "8..12"),
            ("sq_waves,by_wgp", "0..1"),
            ("ta_busy,cu=63", "63..64"),
            ("ta_busy,wgp=1,cu=1", "3..4"),
            ("ta_busy,wgp=1,by_wgp", "2..4"),
            ("gl2c_hit,sa=1", "4..8"),
            ("gl2c_hit,se=3,by_se", "24..32"),
            ("gl2c_hit,inst=7", "7..8"),
            ("gl2c_hit,by_inst", "0..1"),
            ("block=10,select=1,se=1,sa=1,inst=2", "14..15"),
            ("grbm_count,by_xcc", "0..1"),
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
            ("sq_waves,config1=140737488355328", "reserved bits"),
            ("tcc_hit", "counter 'tcc_hit' does not exist on gfx12.0"),
            ("block=12", "gfx12.0 has no TCC block"),
            (
                "block=1,select=64",
                "select is out of range for block GRBM (max: 63)",
            ),
            ("sq_waves,select=1", "config=0x1001e is no event"),
            ("ta_busy,accumulate=1", "accumulate takes"),
        ],
    );
}

#[test]
fn fused_off_units_leave_no_holes() {
    let navi21 = topology(
        100300,
        1,
        16,
        &[[0x3ff; 2], [0; 2], [0x3ff; 2], [0x3ff, 0x33f]],
    );
    assert_eq!(navi21.limits().to_string(), "XCC=0 SE=2 SA=1 WGP=4 CU=57");
    check(
        &navi21,
        &[
            ("sq_waves,se=2", "2..3"),
            ("sq_waves,se=1,sa=1", "counter 'sq_waves' does not support"),
            ("ta_busy,se=2,sa=1,wgp=3", "56..57"),
            (
                "ta_busy,se=2,sa=1,wgp=4",
                "dimension out of range: wgp=4 (max: 3)",
            ),
            ("gl2c_hit,se=1,by_se", "6..11"),
        ],
    );
}

#[test]
fn on_cdna_cu_is_local_to_the_engine() {
    check(
        &topology(90402, 8, 16, &[[0x3ff, 0]; 4]),
        &[
            ("grbm_count", "0..8"),
            ("sq_waves,se=1,by_se", "1..2"),
            ("sq_waves,xcc=7,by_xcc", "28..32"),
            ("ta_busy,xcc=1,se=1,cu=9", "59..60"),
            ("ta_busy,xcc=1,cu=39", "79..80"),
            ("ta_busy,by_wgp", "counter 'ta_ta_busy' does not support"),
            ("tcc_hit,xcc=1,inst=15", "31..32"),
            ("tcc_hit,xcc=1,se=1", "20..24"),
        ],
    );
}

#[test]
fn on_any_gpu_the_parts_of_a_level_tile_the_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let (target, xccs, arrays) =
            [(120001, 1, 2), (100300, 1, 2), (90402, random.u8(1..=4), 1)][random.usize(..3)];
        let mut engines = vec![[0u16; 2]; random.usize(1..=6)];
        for mask in engines.iter_mut().flat_map(|engine| &mut engine[..arrays]) {
            *mask = if random.u8(..5) == 0 {
                0
            } else {
                random.u16(..1024)
            };
        }
        engines[0][0] |= 3;
        let gpu = topology(target, xccs, random.u8(1..=32), &engines);
        for block in Block::ALL {
            let Some(scope) = block.spec(gpu.arch()).map(|spec| spec.scope) else {
                continue;
            };
            for path in [scope.levels(gpu.arch()), scope.slice_levels(gpu.arch())] {
                for depth in 1..=path.len() {
                    let mut ranges = Vec::new();
                    gpu.for_each(scope, |unit| {
                        let whole = encode("select=2")
                            .with(format::BLOCK, block as u64)
                            .with(format::flag(path[depth - 1]), 1);
                        let set = |encoding: Encoding, &level: &Level| {
                            encoding.with(format::coordinate(level), unit.logical.get(level).into())
                        };
                        ranges.push(
                            Selection::resolve(path[..depth].iter().fold(whole, set), &gpu, None)
                                .unwrap()
                                .instances,
                        );
                    });
                    ranges.dedup();
                    assert!(
                        ranges.into_iter().flatten().eq(0..gpu.instances(block)),
                        "{block:?} {path:?} {engines:x?}"
                    );
                }
            }
        }
    }
}

#[test]
fn any_bits_are_resolved_or_refused() {
    let (mut random, gpu) = (fastrand::Rng::with_seed(2), gfx1201());
    let mut sparse = |bits: usize| (0..bits).fold(u64::MAX, |word, _| word & random.u64(..));
    let resolved = (0..100_000).filter_map(|_| {
        let encoding = Encoding {
            config: sparse(6) | (sparse(1) & 63),
            config1: sparse(5),
        };
        let selection = Selection::resolve(encoding, &gpu, None).ok()?;
        assert!(
            !selection.instances.is_empty()
                && selection.instances.end <= gpu.instances(selection.counter.block)
        );
        Some(())
    });
    assert!(resolved.count() > 1000);
}

#[test]
fn level_events_take_two_slots() {
    let gpu = topology(90402, 1, 16, &[[0x3ff, 0]; 4]);
    let counter = |text, before| {
        Selection::resolve(encode(text), &gpu, before)
            .unwrap()
            .counter
    };
    let level = counter("sq_inst_level_vmem", None);
    assert_eq!(
        level,
        Counter {
            block: Block::Sq,
            select: 72,
            accumulator: Some(184)
        }
    );
    assert_eq!(
        counter("sq_inst_level_vmem,accumulate=1", None).accumulator,
        Some(1)
    );
    assert_eq!(counter("sq_accum_prev_hires", Some(level)), level);
    assert_eq!(
        counter("sq_accum_prev_hires", None),
        counter("sq_level_waves", None)
    );

    let mut set = CounterSet::new(gpu.arch());
    assert!((10..17).all(|select| set.insert(Counter::plain(Block::Sq, select))));
    assert!(!set.insert(level));
    set.remove(Counter::plain(Block::Sq, 12));
    assert!(set.insert(level) && set.insert(level));
}
