//! Kills recorders at random moments, to see how much of their end the files lack.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use gpmu_test_tools::recordings::span_of;

pub const KILLS: u32 = 12;

/// Returns the longest time that any of the recordings lost.
pub fn longest_loss(gpmu: &str, folder: &Path) -> Result<Duration> {
    let path = folder.join("killed.gpmu");
    let mut random = fastrand::Rng::with_seed(16);
    let mut longest_ns = 0;
    for _ in 0..KILLS {
        let mut recorder = Command::new(gpmu)
            .args(["--sim", "8xgfx942", "record", "--force", "-o"])
            .arg(&path)
            .args([gpmu, "sim", "app", "--steps", "100"])
            .env("TMPDIR", folder)
            .stderr(Stdio::null())
            .spawn()?;
        thread::sleep(Duration::from_millis(random.u64(1500..3000)));
        let killed_ns = gpmu_scope::now_ns();
        recorder.kill()?;
        recorder.wait()?;

        let recorded = span_of(&gpmu_profile::open(&path)?)?;
        longest_ns = longest_ns.max(killed_ns.saturating_sub(recorded.end));
    }
    Ok(Duration::from_nanos(longest_ns))
}
