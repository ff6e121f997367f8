//! ring-cost GPMU: the memory of a flight recorder that goes round its ring thirty times.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    let (gpmu, folder) = (
        std::env::args().nth(1).context("name gpmu")?,
        tempfile::tempdir()?,
    );
    let mut command = Command::new(gpmu);
    command
        .args([
            "--sim", "gfx1201", "record", "--ring", "1s", "-I", "2", "-o",
        ])
        .arg(folder.path().join("ring.gpmu"));
    let mut child = command
        .args(["sleep", "31"])
        .stderr(Stdio::null())
        .spawn()?;
    let process = procfs::process::Process::new(child.id() as i32)?;
    let heap_after = |seconds| {
        std::thread::sleep(Duration::from_secs(seconds));
        anyhow::Ok(process.status()?.rssanon.unwrap_or(0) as f64 / 1024.0)
    };
    let (early, late) = (heap_after(6)?, heap_after(24)?);
    ensure!(child.wait()?.success(), "gpmu failed");
    println!("--ring 1s: {early:.1} MiB of heap after 6 s, and {late:.1} MiB after 30 s");
    ensure!(late < 1.2 * early, "it grew");
    Ok(())
}
