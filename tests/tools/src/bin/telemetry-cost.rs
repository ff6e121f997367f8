//! `telemetry-cost GPMU`: the time of `gpmu telemetry` and of a scrape, and the exporter's memory.
//!
//! The GPUs are files: eight MI300X of eight partitions each. Real sensors take their own time to
//! answer, which a scrape does not wait for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use gpmu_test_tools::mib;
use gpmu_uapi::System;
use procfs::process::Process;

const TELEMETRY_RUNS: usize = 101;
const WARM_UP_SCRAPES: usize = 1000;
const SCRAPES: usize = 10_000;

/// The target for the median time of `gpmu telemetry`.
const TARGET_TELEMETRY_MS: f64 = 20.0;
/// The target for the 99th percentile of a scrape's time.
const TARGET_SCRAPE_MS: f64 = 50.0;
const TARGET_RESIDENT_MIB: f64 = 30.0;
/// More growth than this after the warm-up is taken for a leak.
const MAX_GROWTH_MIB: f64 = 1.0;

/// Copies a file or folder of a simulated machine's sysfs to the same path below `root`.
fn copy_tree(system: &dyn System, path: &str, root: &Path) -> Result<()> {
    if let Ok(bytes) = system.read_bytes(path) {
        let copy = root.join(path);
        std::fs::create_dir_all(copy.parent().context("the file has no folder")?)?;
        std::fs::write(copy, bytes)?;
        return Ok(());
    }
    for name in system.list(path).unwrap_or_default() {
        copy_tree(system, &format!("{path}/{name}"), root)?;
    }
    Ok(())
}

fn write_sysfs(root: &Path) -> Result<()> {
    const KFD_NODES: &str = "class/kfd/kfd/topology/nodes";
    const DRM: &str = "class/drm";
    let machine = gpmu_sim::Machine::new(&["8xgfx942-cpx"])?;
    for node in machine.list(KFD_NODES)? {
        copy_tree(&machine, &format!("{KFD_NODES}/{node}/properties"), root)?;
        copy_tree(&machine, &format!("{KFD_NODES}/{node}/gpu_id"), root)?;
    }
    for card in machine.list(DRM)? {
        copy_tree(&machine, &format!("{DRM}/{card}/device"), root)?;
    }
    Ok(())
}

/// Times some runs of `work`, and returns their milliseconds in ascending order.
fn sorted_times_ms(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    let mut times = Vec::with_capacity(runs);
    for _ in 0..runs {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}

/// Returns the median time of a program that is given the arguments of `gpmu telemetry`.
fn median_telemetry_ms(program: &str, sysfs: &str) -> Result<f64> {
    let times = sorted_times_ms(TELEMETRY_RUNS, || {
        Command::new(program)
            .args(["--sysfs", sysfs, "telemetry"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()?;
        Ok(())
    })?;
    Ok(times[TELEMETRY_RUNS / 2])
}

/// Reads the exporter's messages until one says where it listens.
fn read_address(messages: &mut impl BufRead) -> Result<String> {
    for line in messages.lines() {
        if let Some((_, url)) = line?.split_once("http://") {
            return Ok(url.trim_end_matches("/metrics").to_owned());
        }
    }
    bail!("the exporter did not say where it listens")
}

fn scrape(address: &str, reply: &mut Vec<u8>) -> Result<()> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    reply.clear();
    stream.read_to_end(reply)?;
    Ok(())
}

fn resident_mib(process: &Process) -> Result<f64> {
    Ok(mib(process.status()?.vmrss.unwrap_or(0)))
}

/// Measures `gpmu serve`, and returns whether it met the targets.
fn measure_exporter(gpmu: &str, sysfs: &str) -> Result<bool> {
    let mut exporter = Command::new(gpmu)
        .args(["--sysfs", sysfs, "serve", "--listen", "127.0.0.1:0"])
        .stderr(Stdio::piped())
        .spawn()?;
    // The pipe stays open to the end, so that a later message does not fail.
    let stderr = exporter
        .stderr
        .take()
        .context("the exporter has no stderr")?;
    let mut messages = BufReader::new(stderr);
    let address = read_address(&mut messages)?;
    let process = Process::new(exporter.id() as i32)?;

    let mut reply = Vec::new();
    for _ in 0..WARM_UP_SCRAPES {
        scrape(&address, &mut reply)?;
    }
    let warm_mib = resident_mib(&process)?;
    let times = sorted_times_ms(SCRAPES, || scrape(&address, &mut reply))?;
    let final_mib = resident_mib(&process)?;
    exporter.kill()?;
    exporter.wait()?;

    let median_ms = times[SCRAPES / 2];
    let p99_ms = times[SCRAPES * 99 / 100];
    println!(
        "  a scrape of their sensors, {} KiB: median {median_ms:.2} ms, 99% {p99_ms:.2} ms \
         (target {TARGET_SCRAPE_MS}); {warm_mib:.1} MiB, and {final_mib:.1} after {SCRAPES} more \
         (target {TARGET_RESIDENT_MIB})",
        reply.len() / 1024
    );
    Ok(p99_ms < TARGET_SCRAPE_MS
        && final_mib < TARGET_RESIDENT_MIB
        && final_mib < warm_mib + MAX_GROWTH_MIB)
}

fn main() -> Result<()> {
    let gpmu = std::env::args()
        .nth(1)
        .context("usage: telemetry-cost GPMU")?;
    let root = tempfile::tempdir()?;
    write_sysfs(root.path())?;
    let sysfs = root.path().to_str().context("the path is not UTF-8")?;

    let telemetry_ms = median_telemetry_ms(&gpmu, sysfs)?;
    let empty_program_ms = median_telemetry_ms("true", sysfs)?;
    println!("telemetry of 64 partitions, from files");
    println!(
        "  gpmu telemetry: median {telemetry_ms:.1} ms (target {TARGET_TELEMETRY_MS}), \
         {:.1} times true(1)",
        telemetry_ms / empty_program_ms
    );

    let exporter_met_targets = measure_exporter(&gpmu, sysfs)?;
    ensure!(
        exporter_met_targets && telemetry_ms < TARGET_TELEMETRY_MS,
        "a target was missed"
    );
    Ok(())
}
