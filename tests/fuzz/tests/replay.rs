//! The fuzz targets, without a fuzzer.

use std::path::Path;

use gpmu_fuzz::TARGETS;

#[test]
fn each_target_accepts_its_seeds_and_survives_damage_to_them() {
    let mut random = fastrand::Rng::with_seed(9);
    for target in TARGETS {
        let (seeds, mut refused) = ((target.seeds)(), 0);
        for (number, seed) in seeds.iter().enumerate() {
            assert!((target.run)(seed), "{} {number}", target.name);
        }
        for mut bytes in seeds.iter().cycle().take(300).cloned() {
            (0..4).for_each(|_| {
                let reach = bytes.len().min(4 << random.u32(..12));
                bytes[random.usize(..reach)] = random.u8(..)
            });
            refused += usize::from(!(target.run)(&bytes));
        }
        assert!(refused > 0, "{}", target.name);
    }
}

#[test]
fn what_a_fuzzer_found_no_longer_panics() {
    let mut replayed = 0;
    for folder in Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("found")
        .read_dir()
        .unwrap()
        .flatten()
    {
        let target = TARGETS
            .iter()
            .find(|target| folder.file_name() == target.name)
            .unwrap();
        for file in folder.path().read_dir().unwrap().flatten() {
            println!("{}", file.path().display());
            (target.run)(&std::fs::read(file.path()).unwrap());
            replayed += 1;
        }
    }
    assert!(replayed > 0);
}
