//! What the user says about a capture, beside its path.

use std::sync::Arc;

use gpmu_analysis::families::Families;
use gpmu_metrics::Library;
use gpmu_profile::Profile;
use gpmu_profile::trace::Run;

use crate::error::Error;
use crate::part::PartFilter;

/// An error lists at most this many runs.
const LISTED_RUNS: usize = 20;

/// The text is not the name of a chip.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("name a chip as its compiler does, such as gfx942")]
pub struct BadChipName;

/// Checks a chip's name as a user gives it, and returns it in the form that [`Options`] takes.
///
/// ```
/// assert_eq!(gpmu_session::chip_name(" GFX90A:xnack-").unwrap(), "gfx90a");
/// assert!(gpmu_session::chip_name("MI300").is_err());
/// ```
pub fn chip_name(text: &str) -> Result<String, BadChipName> {
    let without_features = text.trim().split(':').next().unwrap_or_default();
    let name = without_features.to_lowercase();
    let version = name.strip_prefix("gfx").ok_or(BadChipName)?;
    if (3..=4).contains(&version.len()) && version.chars().all(|c| c.is_ascii_hexdigit()) {
        Ok(name)
    } else {
        Err(BadChipName)
    }
}

/// How to open a capture.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The chip, such as `gfx942`, of the GPUs whose chip the capture does not name.
    pub arch: Option<String>,
    /// Constants of the formulas, by name. They replace what the capture says of its GPUs.
    pub constants: Vec<(String, f64)>,
    /// The definitions of metrics.
    pub library: Arc<Library>,
    /// The rules that give each kernel its family.
    pub families: Arc<Families>,
    /// The thread traces to keep.
    pub runs: RunFilter,
    /// The time, the steps, the GPUs and the kernels to keep.
    pub part: PartFilter,
}

impl Options {
    /// Gives a profile's GPUs the user's chip and constants, and drops the unwanted runs.
    pub(crate) fn apply(&self, profile: &mut Profile) -> Result<(), Error> {
        self.runs.apply(&mut profile.runs)?;
        for device in &mut profile.gpus {
            match &self.arch {
                Some(arch) if device.gpu.target.is_empty() => device.set_chip(arch),
                _ => {}
            }
            for (name, value) in &self.constants {
                device.gpu.set(name, *value, "--constant");
            }
        }
        Ok(())
    }
}

/// Which runs of a thread-trace capture are wanted. The default is all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunFilter {
    /// Only the runs with this number.
    pub number: Option<u32>,
    /// Only the runs of this agent.
    pub agent: Option<u64>,
}

impl RunFilter {
    fn matches(&self, run: &Run) -> bool {
        let has_number = self.number.is_none_or(|number| run.number == number);
        let has_agent = self.agent.is_none_or(|agent| run.agent == Some(agent));
        has_number && has_agent
    }

    fn apply(&self, runs: &mut Vec<Run>) -> Result<(), Error> {
        if *self == Self::default() {
            return Ok(());
        }
        if !runs.iter().any(|run| self.matches(run)) {
            return Err(Error::NoSuchRun {
                available: list_runs(runs),
            });
        }
        runs.retain(|run| self.matches(run));
        Ok(())
    }
}

fn list_runs(runs: &[Run]) -> String {
    if runs.is_empty() {
        return "no thread trace".to_owned();
    }
    let mut names = Vec::new();
    for run in runs.iter().take(LISTED_RUNS) {
        names.push(match run.agent {
            Some(agent) => format!("{} of agent {agent}", run.number),
            None => run.number.to_string(),
        });
    }
    names.join(", ")
}
