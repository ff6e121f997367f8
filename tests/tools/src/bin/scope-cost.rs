//! What a scope costs when nothing records, beside a look at the clock.

use std::hint::black_box;
use std::time::Instant;

const ROUNDS: u32 = 20_000_000;

fn nanoseconds(work: impl Fn()) -> f64 {
    let start = Instant::now();
    (0..ROUNDS).for_each(|_| work());
    start.elapsed().as_secs_f64() * 1e9 / f64::from(ROUNDS)
}

fn main() {
    let scope = nanoseconds(|| drop(black_box(gpmu_scope::scope(black_box("step")))));
    let clock = nanoseconds(|| _ = black_box(gpmu_scope::now_ns()));
    println!(
        "a scope when nothing records: {scope:.1} ns, {:.2} times a look at the clock",
        scope / clock
    );
}
