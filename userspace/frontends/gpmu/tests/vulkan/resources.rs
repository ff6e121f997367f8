//! The registers and the code of shaders, against what RADV tells the program itself.

use crate::common::recording::query;
use crate::common::{Tree, column, find_row, integer, rows, stdout, string};
use crate::program::{Driver, NAVI31, record, run_alone};

/// The chips that the shim has, with their targets.
const CHIPS: [(&str, &str); 3] = [
    ("navi21", "gfx1030"),
    ("navi31", "gfx1100"),
    ("renoir", "gfx90c"),
];
/// RADV's compute shaders have this many lanes.
const WAVE: u64 = 64;

fn statistic(printed: &str, shader: &str, name: &str) -> u64 {
    let start = format!("{shader}: {name}: ");
    let value = printed.lines().find_map(|line| line.strip_prefix(&start));
    value.unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs the Vulkan drivers"]
fn registers_lds_spills_and_occupancy_are_those_of_radv() {
    for (chip, target) in CHIPS {
        let tree = Tree::new();
        let printed = stdout(&run_alone(&tree, Driver::Radv(chip), "statistics print"));

        let recording = record(&tree, Driver::Radv(chip), "statistics quiet").path;

        let rows = rows(&["occupancy", &recording]);
        for shader in ["spin", "tile", "spill"] {
            let row = find_row(&rows, "name", shader);
            let radv = |name| statistic(&printed, shader, name);
            assert_eq!(row["arch"], target);
            assert_eq!(row["vgpr"], radv("VGPRs"));
            assert_eq!(row["sgpr"], radv("SGPRs"));
            assert_eq!(row["lds_bytes"], radv("LDS size"));
            assert_eq!(row["vgpr_spills"], radv("Spilled VGPRs"));
            assert_eq!(row["sgpr_spills"], radv("Spilled SGPRs"));
            assert_eq!(integer(&row["scratch_bytes"]) * WAVE, radv("Scratch size"));
            // On RDNA, RADV counts a wave of 64 lanes as two.
            let per_wave = if target.starts_with("gfx9") { 1 } else { 2 };
            let waves = integer(&row["waves_per_simd"]);
            assert_eq!(
                waves * per_wave,
                radv("Subgroups per SIMD"),
                "{chip} {shader}"
            );
        }
        assert!(statistic(&printed, "spill", "Spilled VGPRs") > 0);
        assert_eq!(find_row(&rows, "name", "tile")["limiter"], "shared_mem");
    }
}

/// Returns the instructions of RADV's listing, with those that it only says are repeated.
fn instructions_of(printed: &str) -> Vec<String> {
    let mut instructions: Vec<String> = Vec::new();
    for line in printed.lines().filter_map(|line| line.strip_prefix('\t')) {
        match line.split_once(';') {
            Some((text, _)) => instructions.push(text.trim().into()),
            None => {
                let times = line.split(' ').nth(2).unwrap().parse().unwrap();
                instructions.extend(vec![instructions.last().unwrap().clone(); times]);
            }
        }
    }
    instructions
}

#[test]
#[ignore = "needs the Vulkan drivers and llvm-objdump-22"]
fn isa_shows_the_instructions_that_radv_lists() {
    let tree = Tree::new();
    // The program has asked for the statistics itself here, which the layer must not mind.
    let recorded = record(&tree, NAVI31, "statistics print");

    let listing = rows(&["isa", "--kernel", "spin", &recorded.path]);

    let expected = instructions_of(&stdout(&recorded.output));
    assert_eq!(listing.len(), expected.len());
    for (row, expected) in listing.iter().zip(&expected) {
        // RADV gives the target of a branch a name.
        let text = expected.split(" BB").next().unwrap();
        assert!(string(&row["text"]).starts_with(text), "{row}: {expected}");
    }
    // A mask of 64 lanes is in vcc, and one of 32 in vcc_lo.
    let texts = column(&listing, "text").to_string();
    assert!(
        texts.contains("vcc,") && !texts.contains("vcc_lo"),
        "{texts}"
    );
    let chips: Vec<String> = query(
        &recorded.path,
        "SELECT arch FROM gpus WHERE product LIKE '%RADV%'",
    );
    assert_eq!(chips, ["gfx1100"]);
}
