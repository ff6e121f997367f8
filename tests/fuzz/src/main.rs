//! libFuzzer on the target that `GPMU_FUZZ` names. The first argument is its corpus, which gets the seeds.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use gpmu_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("GPMU_FUZZ").unwrap_or_default();
    TARGETS
        .iter()
        .find(|target| target.name == name)
        .unwrap_or_else(|| {
            TARGETS
                .iter()
                .for_each(|target| println!("{}", target.name));
            std::process::exit(i32::from(!name.is_empty()))
        })
});

fn sow() {
    let (seeds, corpus) = (
        (TARGET.seeds)(),
        PathBuf::from(std::env::args_os().nth(1).unwrap_or_default()),
    );
    for (number, seed) in seeds.iter().enumerate().filter(|_| corpus.is_dir()) {
        std::fs::write(corpus.join(format!("seed-{number}")), seed)
            .expect("the corpus is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |bytes: &[u8]| {
    (TARGET.run)(bytes);
});
