//! `layer-cost GPMU PROGRAM`: what the Vulkan layer adds to chains of dispatches of 20 µs, on the
//! first GPU that Vulkan finds. `PROGRAM` is the one of `tests/vulkan`.
//!
//! It has no target, as the cost is mostly the GPU's, and `make bench` has only lavapipe.

use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use gpmu_test_tools::Speedup;

const DISPATCH_US: f64 = 20.0;
/// Each run has about this many dispatches.
const DISPATCHES: u32 = 10_000;
/// The dispatches in each submit.
const CHAINS: [u32; 3] = [500, 10, 1];

/// Returns the microseconds for each dispatch, with its share of the submit and the wait.
fn time_of(mut command: Command, chain: u32, rounds: u32) -> Result<f64> {
    let numbers = [DISPATCHES / chain, chain, rounds].map(|number| number.to_string());
    command.arg("bench").args(numbers).arg("again");
    let output = command.stderr(Stdio::null()).output()?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

/// Returns the rounds of the shader with which a dispatch takes about [`DISPATCH_US`].
fn calibrate(program: &str) -> Result<u32> {
    let mut rounds = 1;
    loop {
        let us = time_of(Command::new(program), CHAINS[0], rounds)?;
        if us >= DISPATCH_US * 0.99 {
            return Ok(rounds);
        }
        rounds = (f64::from(rounds) * DISPATCH_US / us).ceil() as u32;
    }
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [gpmu, program] = &arguments[..] else {
        bail!("usage: layer-cost GPMU PROGRAM");
    };
    let folder = tempfile::tempdir()?;
    let recorded = || {
        let mut command = Command::new(gpmu);
        command.args("record --tracer vulkan --no-counters -f -o".split(' '));
        command.arg(folder.path().join("profile.gpmu"));
        command.args(["--", program]);
        command
    };

    let rounds = calibrate(program)?;
    for chain in CHAINS {
        let mut alone_us = 0.0;
        let factor = Speedup::measure(|| {
            alone_us = time_of(Command::new(program), chain, rounds)?;
            Ok(time_of(recorded(), chain, rounds)? / alone_us)
        })?;
        println!(
            "with {chain} in each submit, a dispatch takes {alone_us:.1} µs, and with the Vulkan \
             layer {}",
            factor.as_percent()
        );
    }
    Ok(())
}
