//! Waits at the end of a recording for work that is still on its way.

use std::thread;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_micros(200);

/// Calls `advance`, which returns how much is left, until that is 0 or has not fallen for
/// `progress_timeout`. Other threads may add more, so this takes no longer than `total_timeout`.
pub fn drain(
    progress_timeout: Duration,
    total_timeout: Duration,
    mut advance: impl FnMut() -> usize,
) {
    let last_deadline = Instant::now() + total_timeout;
    let mut deadline = last_deadline;
    let mut least = usize::MAX;
    while Instant::now() < deadline {
        let left = advance();
        if left == 0 {
            return;
        }
        if left < least {
            least = left;
            deadline = last_deadline.min(Instant::now() + progress_timeout);
        }
        thread::sleep(POLL);
    }
}
