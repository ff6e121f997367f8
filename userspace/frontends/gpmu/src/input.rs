//! Opening what the commands that analyse are given.

use std::path::Path;

use anyhow::{Context as _, Result};
use gpmu_analysis::trace::Study;
use gpmu_analysis::trace::occupancy::add_dispatches;
use gpmu_metrics::Gpu;
use gpmu_profile::Profile;
use gpmu_profile::trace::{Detail, Run, Trace};

use crate::Usage;
use crate::context::Context;
use crate::output;

/// What an input may not say itself.
#[derive(clap::Args)]
pub(crate) struct Hints {
    /// The chip, such as gfx942, where the input does not name it
    #[arg(long, value_parser = chip)]
    pub(crate) arch: Option<String>,
    #[command(flatten)]
    runs: Runs,
}

/// Which thread traces of an input.
#[derive(Clone, clap::Args)]
pub(crate) struct Runs {
    /// Of thread traces, only this run, as 'gpmu trace runs' numbers them
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// Of thread traces, only those of this agent
    #[arg(long, value_name = "N")]
    agent: Option<u64>,
}

impl Runs {
    pub(crate) fn choose(&self, all: Vec<Run>) -> Result<Vec<Run>> {
        let is_wanted = |run: &Run| {
            self.run.is_none_or(|number| number == run.number)
                && self.agent.is_none_or(|agent| Some(agent) == run.agent)
        };
        if (self.run.is_some() || self.agent.is_some()) && !all.iter().any(is_wanted) {
            let name = |run: &Run| {
                run.agent.map_or(run.number.to_string(), |agent| {
                    format!("{} of agent {agent}", run.number)
                })
            };
            let known = all
                .iter()
                .take(20)
                .map(name)
                .reduce(|list, name| format!("{list}, {name}"));
            return Err(Usage(format!(
                "there is no such run; the input has {}",
                known.unwrap_or("no thread trace".into())
            ))
            .into());
        }
        Ok(all.into_iter().filter(is_wanted).collect())
    }
}

/// Reads a run, and tells of its problems.
pub(crate) fn read_trace(run: &Run, detail: Detail) -> Trace {
    let trace = run.read(detail);
    trace.problems.iter().for_each(output::warn);
    trace
}

/// Reads a run for a command that treats it as a whole, and so puts its engines on one clock.
pub(crate) fn study(run: &Run, detail: Detail) -> Study {
    let mut trace = read_trace(run, detail);
    trace.align_clocks();
    trace.into()
}

/// The run with the most data, for a command that takes only one.
pub(crate) fn largest(runs: Vec<Run>) -> Result<Run> {
    let count = runs.len();
    let run = runs
        .into_iter()
        .rev()
        .max_by_key(Run::bytes)
        .context("it has no thread trace")?;
    if count > 1 {
        output::say(format_args!(
            "this is run {}, the largest of {count}; choose another with --run",
            run.number
        ));
    }
    Ok(run)
}

/// Reads each of a profile's runs. Where no kernel trace came with them, their dispatches become the profile's.
pub(crate) fn read_runs(profile: &mut Profile, mut take: impl FnMut(Study)) {
    let has_kernels = !profile.dispatches.is_empty();
    for run in profile.runs.clone() {
        let study = study(&run, Detail::Events);
        if !has_kernels {
            add_dispatches(profile, &study);
        }
        take(study);
    }
}

/// The same, for a command that wants only kernels.
pub(crate) fn add_traced_kernels(profile: &mut Profile) {
    if profile.dispatches.is_empty() {
        read_runs(profile, drop);
    }
}

fn chip(name: &str) -> Result<String, &'static str> {
    let name = name
        .trim()
        .split(':')
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let is_one = name
        .strip_prefix("gfx")
        .is_some_and(|rest| (3..=4).contains(&rest.len()) && u32::from_str_radix(rest, 16).is_ok());
    is_one
        .then_some(name)
        .ok_or("name a chip as its compiler does, such as gfx942")
}

impl Hints {
    /// Reads an input, and tells of its problems.
    pub(crate) fn open(&self, context: &Context, path: &Path) -> Result<Profile> {
        let mut profile = gpmu_profile::open(path)?;
        profile.runs = self.runs.choose(std::mem::take(&mut profile.runs))?;
        for device in &mut profile.gpus {
            let named = self
                .arch
                .as_deref()
                .filter(|_| device.gpu.target.is_empty())
                .map(Gpu::new);
            device.gpu = context
                .definitions()
                .apply(named.unwrap_or_else(|| std::mem::take(&mut device.gpu)));
        }
        profile.problems.iter().for_each(output::warn);
        Ok(profile)
    }
}
