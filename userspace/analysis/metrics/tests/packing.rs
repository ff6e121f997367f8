//! Packing respects the slots, keeps each item whole, ends, and finds the fewest groups.

use gpmu_metrics::pack::{Group, Limits, Packing, pack};
use gpmu_metrics::{Gpu, Library, builtin};
use pmu_core::block::Block;
use pmu_core::chip::{Arch, CHIPS};
use pmu_core::counter::Counter;

fn respects_slots(group: &Group, arch: Arch) -> bool {
    let taken = |block| {
        group
            .iter()
            .filter(|counter| counter.block == block)
            .map(|counter| u32::from(counter.width(arch)))
            .sum::<u32>()
    };
    Block::ALL
        .into_iter()
        .all(|block| taken(block) <= block.spec(arch).map_or(0, |spec| spec.slots.into()))
}

/// Tries every way of putting the items into groups.
fn fewest(items: &[Group], groups: &[Group], arch: Arch) -> usize {
    let Some((item, rest)) = items.split_first() else {
        return groups.len();
    };
    let with = |index: usize| {
        let mut groups = groups.to_vec();
        groups.resize(groups.len().max(index + 1), Group::new());
        groups[index].extend(item);
        respects_slots(&groups[index], arch).then(|| fewest(rest, &groups, arch))
    };
    (0..=groups.len()).filter_map(with).min().unwrap()
}

#[test]
fn random_items_are_packed_soundly_and_small_cases_optimally() {
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..400 {
        let arch = Arch::ALL[round % Arch::ALL.len()];
        let mut counter = || {
            Counter::plain(
                [Block::Sq, Block::Sq, Block::Ta, Block::Grbm][random.usize(..4)],
                random.u16(8..24),
            )
        };
        let count = if round % 100 == 0 { 120 } else { 1 + round % 7 };
        let items =
            std::iter::repeat_with(|| (0..2 + round % 5).map(|_| counter()).collect::<Group>());
        let items: Vec<Group> = items
            .filter(|item| respects_slots(item, arch))
            .take(count)
            .collect();
        let groups = pack(
            &items,
            &Limits {
                arch,
                reserved: &Group::new(),
                allows: &|_| true,
            },
        );
        assert!(groups.iter().all(|group| respects_slots(group, arch)));
        assert!(
            items
                .iter()
                .all(|item| groups.iter().any(|group| item.is_subset(group)))
        );
        assert!(
            count > 7 || groups.len() == fewest(&items, &[], arch),
            "{items:?}"
        );
    }
}

fn packing(names: &[&str], chip: &str) -> Packing {
    let gpu = Gpu::new(chip);
    let (arch, formulas) = (
        gpu.arch().unwrap(),
        names
            .iter()
            .filter_map(|name| Library::default().compile(name, &gpu).ok())
            .collect::<Vec<_>>(),
    );
    let wanted: Vec<_> = formulas
        .iter()
        .map(|formula| (formula, formula.counters(arch)))
        .collect();
    Packing::new(
        &wanted,
        &Limits {
            arch,
            reserved: &Group::new(),
            allows: &|_| true,
        },
    )
}

#[test]
fn the_default_set_is_one_group_on_every_chip() {
    CHIPS.iter().for_each(|chip| {
        assert_eq!(
            packing(&builtin::DEFAULT, &chip.to_string()).groups.len(),
            1,
            "{chip}"
        )
    });
}

#[test]
fn a_formula_that_cannot_fit_keeps_its_ratios_whole() {
    let text = "ta_ta_busy_sum / ta_total_wavefronts_sum + ta_buffer_read_wavefronts_sum / ta_buffer_write_wavefronts_sum";
    let homes = &packing(&[text], "gfx942").homes[0];
    assert!(
        homes[0] == homes[1] && homes[2] == homes[3] && homes[0] != homes[2],
        "{homes:?}"
    );
}
