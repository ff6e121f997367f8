//! `gpmu trace sample`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use gpmu_profile::trace::on_all_cores;
use gpmu_sim::trace::Sample;
use gpmu_sqtt::Generation;

use crate::commands::one_of;
use crate::output;

/// The most iterations of all waves of a slot, on all engines together: about 160 million events.
const MAX_ITERATIONS: u64 = 250_000;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder to write
    #[arg(default_value = "sample-trace")]
    folder: PathBuf,
    /// Replace files that exist
    #[arg(short, long)]
    force: bool,
    /// The chip. Only gfx942 has counters
    #[arg(long, value_parser = one_of([("gfx942", Generation::Gfx9), ("gfx1201", Generation::Gfx12)]), ignore_case = true, default_value = "gfx942")]
    arch: Generation,
    /// The kernel's name
    #[arg(long, default_value = "tiled_gemm")]
    name: String,
    /// The traced engines
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=32))]
    engines: u32,
    /// The waves that each slot runs
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..100_000))]
    rounds: u32,
    /// How often each wave goes round the loop
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u32).range(1..100_000))]
    iterations: u32,
}

pub(super) fn run(
    &Arguments {
        ref folder,
        force,
        arch,
        ref name,
        engines,
        rounds,
        iterations,
    }: &Arguments,
) -> Result<()> {
    let size = u64::from(engines) * u64::from(rounds) * u64::from(iterations);
    ensure!(
        size <= MAX_ITERATIONS,
        crate::Usage(format!(
            "engines times rounds times iterations is at most {MAX_ITERATIONS}"
        ))
    );
    ensure!(
        force
            || folder
                .read_dir()
                .map_or(true, |mut files| files.next().is_none()),
        "{} is not empty; name another folder, or add --force",
        folder.display()
    );
    let sample = Sample {
        generation: arch,
        name: name.clone(),
        rounds,
        iterations,
    };
    let streams = on_all_cores(&Vec::from_iter(0..engines), |&se| {
        (Sample::stream_name(se), sample.stream(se))
    });
    for (path, bytes) in sample
        .listings()
        .into_iter()
        .chain(streams)
        .map(|(name, bytes)| (folder.join(name), bytes))
    {
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .with_context(|| format!("cannot make {}", folder.display()))?;
        output::write_whole(Some(&path), true, |out| Ok(out.write_all(&bytes)?))?;
    }
    output::say(format_args!(
        "wrote a synthetic trace; see it with: gpmu report {}",
        folder.display()
    ));
    Ok(())
}
