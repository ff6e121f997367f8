//! The findings of a thread trace: what its waves stall on, which pipe they saturate, and how they
//! fill the GPU.
//!
//! Unrolling and inlining copy one line of source to many addresses, each of which costs little. So
//! instructions are first put into groups with one cause, and it is a group that has to pass the
//! threshold. `docs/findings.md` lists the thresholds, and has to change with them.

mod access;
mod group;
mod pipes;
mod queues;
mod shape;
mod waits;

use gpmu_profile::trace::Trace;

use self::group::Costs;
pub(super) use self::shape::shape_findings;
use super::classes::StallClass;
use super::costs::InstructionStats;
use super::deps::Dependency;
use super::pipes::{Utilisation, utilisation};
use super::selection::Selection;
use crate::findings::{Diagnosis, Finding, Origin, rank};

/// A class with at least this share of the time is named even if no rule knows why it is slow.
const MIN_DOMINANT_PERCENT: f64 = 50.0;

/// The findings of a trace, the weightiest first. `stats` has the sums of each of its lines.
pub fn findings(
    trace: &Trace,
    stats: &[InstructionStats],
    dependencies: &[Dependency],
) -> Vec<Finding> {
    let pipes = utilisation(trace, &Selection::default());
    let diagnoses = diagnose(trace, stats, dependencies, &pipes, shape_findings(trace));
    diagnoses
        .into_iter()
        .map(|diagnosis| diagnosis.finding)
        .collect()
}

/// The findings of a trace with their evidence. `pipes` has those of all traced SIMDs, and
/// `of_shape` has the trace's [`shape_findings`].
pub(super) fn diagnose(
    trace: &Trace,
    stats: &[InstructionStats],
    dependencies: &[Dependency],
    pipes: &[Utilisation],
    of_shape: Vec<Diagnosis>,
) -> Vec<Diagnosis> {
    let loads = pipes::PipeLoads::of(pipes);
    let costs = Costs::new(trace, stats, loads.headroom_percent());

    let mut diagnoses = waits::wait_findings(&costs, dependencies);
    diagnoses.extend(queues::queue_findings(&costs));
    match loads.finding(&costs) {
        Some(saturated) => diagnoses.push(saturated),
        None => diagnoses.extend(pipes::arithmetic_findings(&costs, &loads)),
    }
    diagnoses.extend(of_shape);
    if diagnoses.is_empty() {
        diagnoses = dominant_classes(&costs);
    }
    diagnoses.retain(|diagnosis| {
        let kernel = diagnosis.finding.kernel.as_deref();
        kernel.is_none_or(|kernel| Origin::of(kernel).takes_advice())
    });
    rank(&mut diagnoses);
    diagnoses
}

/// The findings that say only where the time goes, for a trace in which no cause was recognised.
fn dominant_classes(costs: &Costs<'_>) -> Vec<Diagnosis> {
    let mut diagnoses = Vec::new();
    for (class, group) in
        costs.groups(|line| Some((costs.class(line), costs.stats[line].exposed())))
    {
        if costs.share_percent(&group) < MIN_DOMINANT_PERCENT {
            continue;
        }
        let next_step = match class {
            StallClass::Sleep => "Sleep less, unless the waves are meant to wait for something.",
            _ => "Execute fewer of these instructions; 'gpmu trace hotspots' lists them.",
        };
        let title = format!(
            "Waves spend most of their time on {} instructions",
            class.label()
        );
        let evidence = costs.evidence(&group, "instruction");
        diagnoses.push(costs.finding(&group, "hotspot", &title, evidence, next_step));
    }
    diagnoses
}
