//! Packing respects the slots, keeps each item whole, ends, and finds the fewest groups.

use gpmu_metrics::pack::{CounterGroup, Limits, Packing, pack};
use gpmu_metrics::{Formula, Gpu, Library, builtin};
use pmu_core::block::Block;
use pmu_core::chip::{Arch, CHIPS};
use pmu_core::counter::Counter;

/// The most items for which trying every packing is quick enough.
const MAX_EXHAUSTIVE_ITEMS: usize = 7;

static NO_COUNTERS: CounterGroup = CounterGroup::new();

fn only_slots(arch: Arch) -> Limits<'static> {
    Limits {
        arch,
        reserved: &NO_COUNTERS,
        allows: &|_| true,
    }
}

fn respects_slots(group: &CounterGroup, arch: Arch) -> bool {
    for block in Block::ALL {
        let slots_taken: u32 = group
            .iter()
            .filter(|counter| counter.block == block)
            .map(|counter| u32::from(counter.width(arch)))
            .sum();
        if slots_taken > block.spec(arch).map_or(0, |spec| spec.slots.into()) {
            return false;
        }
    }
    true
}

/// The fewest groups, found by trying every way to add `items` to `groups`.
fn fewest_groups(items: &[CounterGroup], groups: &[CounterGroup], arch: Arch) -> usize {
    let Some((item, later_items)) = items.split_first() else {
        return groups.len();
    };
    let mut fewest = usize::MAX;
    for index in 0..=groups.len() {
        let mut groups = groups.to_vec();
        if index == groups.len() {
            groups.push(CounterGroup::new());
        }
        groups[index].extend(item);
        if respects_slots(&groups[index], arch) {
            fewest = fewest.min(fewest_groups(later_items, &groups, arch));
        }
    }
    fewest
}

/// An item of at most `size` counters that fits by itself.
fn random_item(random: &mut fastrand::Rng, size: usize, arch: Arch) -> CounterGroup {
    let blocks = [Block::Sq, Block::Sq, Block::Ta, Block::Grbm];
    loop {
        let item: CounterGroup = (0..size)
            .map(|_| Counter::plain(blocks[random.usize(..blocks.len())], random.u16(8..24)))
            .collect();
        if respects_slots(&item, arch) {
            return item;
        }
    }
}

#[test]
fn random_items_are_packed_soundly_and_small_cases_optimally() {
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..400 {
        let arch = Arch::ALL[round % Arch::ALL.len()];
        let item_size = 2 + round % 5;
        let item_count = if round % 100 == 0 {
            120
        } else {
            1 + round % MAX_EXHAUSTIVE_ITEMS
        };
        let items: Vec<CounterGroup> = (0..item_count)
            .map(|_| random_item(&mut random, item_size, arch))
            .collect();

        let groups = pack(&items, &only_slots(arch));

        assert!(groups.iter().all(|group| respects_slots(group, arch)));
        for item in &items {
            assert!(groups.iter().any(|group| item.is_subset(group)));
        }
        if item_count <= MAX_EXHAUSTIVE_ITEMS {
            assert_eq!(groups.len(), fewest_groups(&items, &[], arch), "{items:?}");
        }
    }
}

/// Packs those of `metrics` that `chip` supports.
fn pack_metrics(metrics: &[&str], chip: &str) -> Packing {
    let gpu = Gpu::new(chip);
    let arch = gpu.arch().unwrap();
    let formulas: Vec<Formula> = metrics
        .iter()
        .filter_map(|metric| Library::default().compile(metric, &gpu).ok())
        .collect();
    let wanted: Vec<_> = formulas
        .iter()
        .map(|formula| (formula, formula.counters(arch)))
        .collect();
    Packing::new(&wanted, &only_slots(arch))
}

#[test]
fn the_default_set_is_one_group_on_every_chip() {
    for chip in CHIPS.iter() {
        let packing = pack_metrics(&builtin::DEFAULT, &chip.to_string());
        assert_eq!(packing.groups.len(), 1, "{chip}");
    }
}

#[test]
fn a_formula_that_cannot_fit_keeps_its_ratios_whole() {
    let two_ratios = "ta_ta_busy_sum / ta_total_wavefronts_sum \
        + ta_buffer_read_wavefronts_sum / ta_buffer_write_wavefronts_sum";
    let group_of_input = &pack_metrics(&[two_ratios], "gfx942").homes[0];
    assert_eq!(group_of_input[0], group_of_input[1]);
    assert_eq!(group_of_input[2], group_of_input[3]);
    assert_ne!(group_of_input[0], group_of_input[2]);
}
