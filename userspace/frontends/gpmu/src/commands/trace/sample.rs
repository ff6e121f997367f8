//! `gpmu trace sample`: a synthetic thread trace, for trying the other commands without a GPU.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use gpmu_sim::trace::{EngineTrace, KernelVersion, Sample};
use gpmu_sqtt::Generation;
use rayon::prelude::*;

use crate::commands::one_of;
use crate::output::{self, Destination};
use crate::usage::Usage;

/// The most iterations of all waves of a slot, on all engines together: about 160 million events.
const MAX_ITERATIONS: u64 = 250_000;

const CHIPS: [(&str, Generation); 2] =
    [("gfx942", Generation::Gfx9), ("gfx1201", Generation::Gfx12)];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder to write
    #[arg(default_value = "sample-trace")]
    folder: PathBuf,
    /// Replace files that exist
    #[arg(short, long)]
    force: bool,
    /// The chip. Only gfx942 has counters
    #[arg(long, value_parser = one_of(CHIPS), ignore_case = true, default_value = "gfx942")]
    arch: Generation,
    /// The kernel's name
    #[arg(long, default_value = "tiled_gemm")]
    name: String,
    /// The traced engines
    #[arg(long, value_name = "N", default_value_t = 2)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=32))]
    engines: u32,
    /// The waves that each slot runs
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..100_000))]
    rounds: u32,
    /// How often each wave goes round the loop
    #[arg(long, value_name = "N", default_value_t = 12)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..100_000))]
    iterations: u32,
    /// Trace a faster version of the kernel, which loads ahead and reads LDS less often
    #[arg(long)]
    optimized: bool,
}

fn write_file(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap_or(folder))
        .with_context(|| format!("cannot make {}", folder.display()))?;
    Destination::of(Some(&path)).write_whole(true, |out| Ok(out.write_all(bytes)?))
}

pub(super) fn run(arguments: &Arguments) -> Result<()> {
    let folder = &arguments.folder;
    let all_iterations = u64::from(arguments.engines)
        * u64::from(arguments.rounds)
        * u64::from(arguments.iterations);
    if all_iterations > MAX_ITERATIONS {
        let limit = format!("engines times rounds times iterations is at most {MAX_ITERATIONS}");
        return Err(Usage(limit).into());
    }
    let has_files = folder
        .read_dir()
        .is_ok_and(|mut files| files.next().is_some());
    ensure!(
        arguments.force || !has_files,
        "{} is not empty; name another folder, or add --force",
        folder.display()
    );

    let sample = Sample {
        generation: arguments.arch,
        name: arguments.name.clone(),
        rounds: arguments.rounds,
        iterations: arguments.iterations,
    };
    let version = if arguments.optimized {
        KernelVersion::Optimized
    } else {
        KernelVersion::Naive
    };
    for (name, bytes) in sample.listings_of(version) {
        write_file(folder, &name, &bytes)?;
    }
    let engines: Vec<EngineTrace> = (0..arguments.engines)
        .into_par_iter()
        .map(|se| sample.run_engine(version, se))
        .collect();
    for (se, engine) in (0..).zip(&engines) {
        write_file(folder, &Sample::stream_name(se), &engine.stream)?;
    }
    if let Some((name, bytes)) = sample.streaming_counters(&engines) {
        write_file(folder, &name, &bytes)?;
    }
    output::say(format_args!(
        "wrote a synthetic trace; see it with: gpmu report {}",
        folder.display()
    ));
    Ok(())
}
