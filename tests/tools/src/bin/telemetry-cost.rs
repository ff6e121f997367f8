//! How long `gpmu telemetry` and a scrape take, and how much memory the exporter needs.
//!
//! The GPUs are files: eight MI300X of eight partitions each. Real sensors take their own time to
//! answer, which a scrape does not wait for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use gpmu_uapi::System;

const SCRAPES: usize = 10_000;

/// Copies a simulated machine's sysfs.
fn copy(system: &dyn System, path: &str, root: &Path) -> Result<()> {
    if let Ok(bytes) = system.read_bytes(path) {
        std::fs::create_dir_all(root.join(path).parent().context("no directory")?)?;
        return Ok(std::fs::write(root.join(path), bytes)?);
    }
    system
        .list(path)
        .unwrap_or_default()
        .iter()
        .try_for_each(|name| copy(system, &format!("{path}/{name}"), root))
}

fn milliseconds(times: usize, mut work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    let timed = (0..times).map(|_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64() * 1e3)
    });
    let mut all = timed.collect::<Result<Vec<_>>>()?;
    all.sort_by(f64::total_cmp);
    Ok(all)
}

fn scrape(gpmu: &str, arguments: &[&str], what: &str) -> Result<bool> {
    let mut server = Command::new(gpmu)
        .args(arguments)
        .args(["--listen", "127.0.0.1:0"])
        .stderr(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(server.stderr.take().context("no pipe")?)
        .lines()
        .map_while(Result::ok);
    let address = lines
        .find_map(|line| {
            Some(
                line.split_once("http://")?
                    .1
                    .trim_end_matches("/metrics")
                    .to_owned(),
            )
        })
        .context("no address")?;
    let (process, mut page) = (
        procfs::process::Process::new(server.id() as i32)?,
        Vec::new(),
    );
    let mut get = || {
        let mut stream = TcpStream::connect(&address)?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        page.clear();
        Ok(stream.read_to_end(&mut page).map(drop)?)
    };
    let mib = || Ok::<_, anyhow::Error>(process.status()?.vmrss.unwrap_or(0) as f64 / 1024.0);
    let warm = milliseconds(1000, &mut get).and_then(|_| mib())?;
    let (times, after) = (milliseconds(SCRAPES, &mut get)?, mib()?);
    server.kill().and_then(|()| server.wait())?;
    let (median, slow) = (times[SCRAPES / 2], times[SCRAPES * 99 / 100]);
    println!(
        "  a scrape of {what}, {} KiB: median {median:.2} ms, 99% {slow:.2} ms (target 50); {warm:.1} MiB, and {after:.1} after {SCRAPES} more (target 30)",
        page.len() / 1024
    );
    Ok(slow < 50.0 && after < 30.0 && after < warm + 1.0)
}

fn main() -> Result<()> {
    let (gpmu, root) = (
        std::env::args().nth(1).context("name the gpmu binary")?,
        tempfile::tempdir()?,
    );
    let machine = gpmu_sim::Machine::new(&["8xgfx942-cpx"])?;
    let nodes = "class/kfd/kfd/topology/nodes";
    for (directory, inside) in [
        (nodes, "properties"),
        (nodes, "gpu_id"),
        ("class/drm", "device"),
    ] {
        for name in machine.list(directory)? {
            copy(
                &machine,
                &format!("{directory}/{name}/{inside}"),
                root.path(),
            )?;
        }
    }
    let sysfs = root.path().to_str().context("an odd path")?;
    let once = |program: &str| {
        let run = || {
            Ok(Command::new(program)
                .args(["--sysfs", sysfs, "telemetry"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
                .map(drop)?)
        };
        milliseconds(101, run).map(|times| times[50])
    };
    let (telemetry, nothing) = (once(&gpmu)?, once("true")?);
    println!("telemetry of 64 partitions, from files");
    println!(
        "  gpmu telemetry: median {telemetry:.1} ms (target 20), {:.1} times true(1)",
        telemetry / nothing
    );
    let met = scrape(&gpmu, &["--sysfs", sysfs, "serve"], "their sensors")?;
    ensure!(met && telemetry < 20.0, "a target was missed");
    Ok(())
}
