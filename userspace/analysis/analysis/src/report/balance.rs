//! The report's section on how evenly each kernel used the shader engines.

use gpmu_metrics::balance::Balance;
use gpmu_profile::Profile;
use serde::Serialize;

use crate::tally::Tally;
use crate::values::Evaluator;

/// How one kernel's work was spread over the shader engines: a row of a report's `balance`.
#[derive(Clone, Debug, Serialize)]
pub struct EngineBalance {
    /// The name of the kernel, or of the GPU in a profile without kernels.
    pub name: String,
    /// The name of the GPU.
    pub gpu: String,
    /// The name of the counter that stands for the work.
    pub counter: String,
    /// A sentence that says whether the engines are balanced, and by how much they differ.
    pub verdict: String,
    /// Each engine's percentage of the count, to one decimal, in the order of the engines.
    pub percent: Vec<f64>,
}

impl EngineBalance {
    /// The row of a tally, if it has a counter that was counted for each engine and is not 0.
    pub(super) fn of(profile: &Profile, tally: &Tally) -> Option<Self> {
        let (counter, engines) = Evaluator::engines(tally)?;
        let balance = Balance::of(&engines)?;
        let total: f64 = engines.iter().map(|(_, count)| count).sum();
        let per_mille = engines.iter().map(|(_, count)| 1e3 * count / total);
        Some(Self {
            name: tally.name.clone(),
            gpu: profile.gpus[usize::from(tally.gpu)].name.clone(),
            counter: counter.into(),
            verdict: balance.to_string(),
            percent: per_mille.map(|share| share.round() / 10.0).collect(),
        })
    }
}
