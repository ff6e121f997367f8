//! Checks the table of blocks, slots and terms in `docs/dimensions.md`.

use pmu_core::block::Block;
use pmu_core::chip::Arch;
use pmu_core::topology::Level;

/// Lists the terms of `levels`. It leaves out `xcc`, which every block takes.
fn term_names(levels: &[Level]) -> String {
    let names: Vec<_> = levels.iter().skip(1).map(|level| level.name()).collect();
    names.join(" ")
}

fn cell(block: Block, arch: Arch) -> String {
    let Some(spec) = block.spec(arch) else {
        return "-".into();
    };
    let slots = spec.slots;
    let terms = term_names(spec.scope.levels(arch));
    let slice_terms = term_names(spec.scope.slice_levels(arch));
    if terms.is_empty() {
        slots.to_string()
    } else if slice_terms.is_empty() {
        format!("{slots}: {terms}")
    } else {
        format!("{slots}: {terms}; slices: {slice_terms}")
    }
}

#[test]
fn the_table_of_blocks_is_up_to_date() {
    let arch_names = Arch::ALL.map(Arch::name).join(" | ");
    let mut table = format!("| Block | No. | {arch_names} |\n");
    table += &format!("|---|--:|{}\n", "---|".repeat(Arch::ALL.len()));
    for block in Block::ALL {
        let cells = Arch::ALL.map(|arch| cell(block, arch)).join(" | ");
        table += &format!("| {} | {} | {cells} |\n", block.name(), block as u8);
    }
    gpmu_corpus::docs::check_generated("docs/dimensions.md", "blocks", &table);
}
