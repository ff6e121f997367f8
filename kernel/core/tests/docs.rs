//! The documentation's table of blocks, chips and terms.

use pmu_core::block::Block;
use pmu_core::chip::Arch;
use pmu_core::topology::Level;

fn cell(block: Block, arch: Arch) -> String {
    let Some(spec) = block.spec(arch) else {
        return "-".into();
    };
    let names = |levels: &[Level]| {
        levels
            .iter()
            .skip(1)
            .map(|level| level.name())
            .collect::<Vec<_>>()
            .join(" ")
    };
    match (
        names(spec.scope.levels(arch)),
        names(spec.scope.slice_levels(arch)),
    ) {
        (terms, _) if terms.is_empty() => spec.slots.to_string(),
        (terms, slices) if slices.is_empty() => format!("{}: {terms}", spec.slots),
        (terms, slices) => format!("{}: {terms}; slices: {slices}", spec.slots),
    }
}

#[test]
fn the_docs_have_todays_table_of_blocks() {
    let mut table = format!(
        "| Block | No. | {} |\n",
        Arch::ALL.map(Arch::name).join(" | ")
    );
    table += &format!("|---|--:|{}\n", "---|".repeat(Arch::ALL.len()));
    for block in Block::ALL {
        let cells = Arch::ALL.map(|arch| cell(block, arch)).join(" | ");
        table += &format!("| {} | {} | {cells} |\n", block.name(), block as u8);
    }
    gpmu_corpus::docs::check_generated("docs/dimensions.md", "blocks", &table);
}
