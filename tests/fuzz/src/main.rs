//! Runs libFuzzer on the target that `GPMU_FUZZ` names. Without that variable, lists the targets.
//!
//! The first argument is the folder of libFuzzer's corpus, and the target's seeds are added to it.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use gpmu_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(choose_target);

fn choose_target() -> &'static Target {
    let name = std::env::var("GPMU_FUZZ").unwrap_or_default();
    if let Some(target) = TARGETS.iter().find(|target| target.name == name) {
        return target;
    }
    for target in &TARGETS {
        println!("{}", target.name);
    }
    let status = if name.is_empty() { 0 } else { 1 };
    std::process::exit(status)
}

fn write_seeds() {
    let seeds = (TARGET.seeds)();
    let corpus = PathBuf::from(std::env::args_os().nth(1).unwrap_or_default());
    // To reproduce a failure, the argument is a file instead.
    if !corpus.is_dir() {
        return;
    }
    for (number, seed) in seeds.iter().enumerate() {
        let path = corpus.join(format!("seed-{number}"));
        std::fs::write(path, seed).expect("the corpus is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |bytes: &[u8]| {
    (TARGET.run)(bytes);
});
