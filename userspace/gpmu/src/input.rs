//! Opening what the commands that analyse are given.

use std::path::Path;

use anyhow::Result;
use gpmu_metrics::Gpu;
use gpmu_profile::Profile;

use crate::context::Context;
use crate::output;

/// What an input may not say itself.
#[derive(clap::Args)]
pub(crate) struct Hints {
    /// The chip, such as gfx942, where the input does not name it
    #[arg(long, value_parser = chip)]
    pub(crate) arch: Option<String>,
}

fn chip(name: &str) -> Result<String, &'static str> {
    let name = name.trim().split(':').next().unwrap_or_default().to_lowercase();
    let is_one = name
        .strip_prefix("gfx")
        .is_some_and(|rest| (3..=4).contains(&rest.len()) && u32::from_str_radix(rest, 16).is_ok());
    is_one.then_some(name).ok_or("name a chip as its compiler does, such as gfx942")
}

impl Hints {
    /// Reads an input, and tells of its problems.
    pub(crate) fn open(&self, context: &Context, path: &Path) -> Result<Profile> {
        let mut profile = gpmu_profile::open(path)?;
        for device in &mut profile.gpus {
            let named = self.arch.as_deref().filter(|_| device.gpu.target.is_empty()).map(Gpu::new);
            device.gpu =
                context.definitions().apply(named.unwrap_or_else(|| std::mem::take(&mut device.gpu)));
        }
        profile.problems.iter().for_each(output::warn);
        Ok(profile)
    }
}
