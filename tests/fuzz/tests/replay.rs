//! Runs the fuzz targets without a fuzzer, so that `cargo test` covers them.

use std::path::Path;

use fastrand::Rng;
use gpmu_fuzz::TARGETS;

const DAMAGED_INPUTS_PER_TARGET: usize = 300;
const DAMAGED_BYTES_PER_INPUT: usize = 4;

/// Overwrites a few bytes. Those near the start are favoured, since the headers are there.
fn damage(bytes: &mut [u8], random: &mut Rng) {
    for _ in 0..DAMAGED_BYTES_PER_INPUT {
        let reach = bytes.len().min(4 << random.u32(..12));
        let value = random.u8(..);
        bytes[random.usize(..reach)] = value;
    }
}

#[test]
fn each_target_accepts_its_seeds_and_survives_damage_to_them() {
    let mut random = Rng::with_seed(9);
    for target in TARGETS {
        let seeds = (target.seeds)();
        for (number, seed) in seeds.iter().enumerate() {
            assert!((target.run)(seed), "{} refuses seed {number}", target.name);
        }

        let mut refused = 0;
        for seed in seeds.iter().cycle().take(DAMAGED_INPUTS_PER_TARGET) {
            let mut input = seed.clone();
            damage(&mut input, &mut random);
            if !(target.run)(&input) {
                refused += 1;
            }
        }
        assert!(refused > 0, "{} accepts anything", target.name);
    }
}

#[test]
fn no_input_that_a_fuzzer_found_panics() {
    let found = Path::new(env!("CARGO_MANIFEST_DIR")).join("found");
    let mut replayed = 0;
    for folder in found.read_dir().unwrap().flatten() {
        let target = TARGETS
            .iter()
            .find(|target| folder.file_name() == target.name)
            .expect("each folder is named after a target");
        for file in folder.path().read_dir().unwrap().flatten() {
            // If the input panics, this names it.
            println!("{}", file.path().display());
            (target.run)(&std::fs::read(file.path()).unwrap());
            replayed += 1;
        }
    }
    assert!(replayed > 0);
}
