//! `scope-cost`: the time of a scope when nothing records, against that of reading the clock.

use std::hint::black_box;
use std::time::Instant;

const CALLS: u32 = 20_000_000;

fn mean_ns(work: impl Fn()) -> f64 {
    let start = Instant::now();
    for _ in 0..CALLS {
        work();
    }
    start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

fn main() {
    let scope_ns = mean_ns(|| {
        let scope = gpmu_scope::scope(black_box("step"));
        drop(black_box(scope));
    });
    let clock_ns = mean_ns(|| {
        black_box(gpmu_scope::now_ns());
    });
    println!(
        "a scope when nothing records: {scope_ns:.1} ns, {:.2} times a reading of the clock",
        scope_ns / clock_ns
    );
}
