//! The system's clocks, in nanoseconds.

use std::time::Duration;

use nix::time::ClockId;

/// How many times [`suspended_ns`] compares the two clocks.
const COMPARISONS: usize = 3;
const NS_PER_US: u64 = 1000;

/// Reads a clock, and gives 0 if the kernel lacks it.
fn read_ns(clock: ClockId) -> u64 {
    match clock.now() {
        Ok(time) => Duration::from(time).as_nanos() as u64,
        Err(_) => 0,
    }
}

/// Reads `CLOCK_MONOTONIC`, which is the clock of the agent protocol and of amdgpu's deadlines.
pub fn now_ns() -> u64 {
    read_ns(ClockId::CLOCK_MONOTONIC)
}

/// Returns how long the machine has been suspended since it booted, rounded down to a whole
/// microsecond. Adding this to a time from [`now_ns`] gives a time of `CLOCK_BOOTTIME`.
pub fn suspended_ns() -> u64 {
    // An interruption between the two readings makes the difference too large, so the smallest
    // difference is the best.
    let mut smallest_ns = u64::MAX;
    for _ in 0..COMPARISONS {
        let monotonic_ns = now_ns();
        let boot_ns = read_ns(ClockId::CLOCK_BOOTTIME);
        smallest_ns = smallest_ns.min(boot_ns.saturating_sub(monotonic_ns));
    }
    smallest_ns / NS_PER_US * NS_PER_US
}
