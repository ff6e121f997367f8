//! The findings about arithmetic: a pipe that is saturated, or instructions that wait for each
//! other.

use std::collections::BTreeMap;

use super::group::{Costs, describe};
use crate::findings::{Diagnosis, Evidence};
use crate::math::percent;
use crate::trace::classes::StallClass;
use crate::trace::pipes::{Pipe, Utilisation};

/// A pipe that is busy for less of the time leaves much to gain from the stalls around it.
const MIN_BUSY_PERCENT: f64 = 70.0;
/// Some waiting between instructions that depend on each other is in every kernel.
const MIN_DEPENDENCY_PERCENT: f64 = 20.0;

const VALU_ADVICE: &str = "Do less arithmetic for each result, or use packed instructions and \
    smaller types. 'gpmu trace stats --by source' shows where it is done.";

/// How busy each pipe was, over all traced SIMDs.
pub(super) struct PipeLoads {
    busy_percent: BTreeMap<Pipe, f64>,
}

impl PipeLoads {
    pub(super) fn of(pipes: &[Utilisation]) -> Self {
        let mut cycles_of_simd = BTreeMap::new();
        let mut busy_cycles: BTreeMap<Pipe, f64> = BTreeMap::new();
        for row in pipes {
            cycles_of_simd.insert((row.se, row.simd), row.cycles as f64);
            *busy_cycles.entry(row.pipe).or_default() += row.busy as f64;
        }
        let cycles: f64 = cycles_of_simd.values().sum();
        let mut busy_percent = BTreeMap::new();
        for (pipe, busy) in busy_cycles {
            busy_percent.insert(pipe, percent(busy, cycles).unwrap_or(0.0));
        }
        Self { busy_percent }
    }

    fn get(&self, pipe: Pipe) -> f64 {
        self.busy_percent.get(&pipe).copied().unwrap_or(0.0)
    }

    /// The most that can be gained without taking work off the ALUs.
    pub(super) fn headroom_percent(&self) -> f64 {
        100.0 - self.get(Pipe::Matrix).max(self.get(Pipe::Valu))
    }

    pub(super) fn finding(&self, costs: &Costs<'_>) -> Option<Diagnosis> {
        let matrix_percent = self.get(Pipe::Matrix);
        let valu_percent = self.get(Pipe::Valu);
        // A matrix instruction keeps the vector ALU from issuing too, so the matrix pipe comes
        // first.
        let is_matrix = matrix_percent >= MIN_BUSY_PERCENT;
        let (pipe, class, name) = if is_matrix {
            (Pipe::Matrix, StallClass::Matrix, "matrix pipe")
        } else if valu_percent >= MIN_BUSY_PERCENT {
            (Pipe::Valu, StallClass::Valu, "vector ALU")
        } else {
            return None;
        };
        let busy_percent = self.get(pipe);
        let others = [Pipe::Matrix, Pipe::Lds, Pipe::Vmem, Pipe::Salu].into_iter();
        let next_percent = others
            .filter(|&other| other != pipe)
            .map(|other| self.get(other))
            .fold(0.0, f64::max);
        let lines = (0..costs.stats.len()).filter(|&line| costs.class(line) == class);
        let weight = |line: usize| costs.stats[line].weight();
        let costliest = lines.max_by(|&a, &b| weight(a).total_cmp(&weight(b)))?;

        let mut evidence = Evidence::default();
        evidence.record("matrix_busy_percent", matrix_percent);
        evidence.record("valu_busy_percent", valu_percent);
        evidence.say(format!(
            "It is busy for {busy_percent:.1}% of the time in which the traced SIMDs hold waves, \
             so removing every stall would gain only {:.0}%. Its costliest instruction is {}.",
            100.0 - busy_percent,
            describe(costs.line(costliest))
        ));
        let next_step = if is_matrix {
            "Give it less to do: use a smaller type, and skip tiles that are only padding."
        } else {
            VALU_ADVICE
        };
        let gain_percent = Some(busy_percent.min(100.0 - next_percent));
        let title = format!("The {name} is the limit");
        let diagnosis = Diagnosis::new("compute-bound", gain_percent, title, evidence, next_step);
        Some(costs.locate(diagnosis, costliest))
    }
}

/// The finding that waves spend most of their time on the ALUs although no pipe is known to be
/// saturated. PC samples and totals do not show the pipes, and otherwise the waves are too few to
/// cover each other's dependencies.
pub(super) fn arithmetic_findings(costs: &Costs<'_>, loads: &PipeLoads) -> Vec<Diagnosis> {
    let shows_pipes = !loads.busy_percent.is_empty();
    let groups = costs.groups(|line| {
        let stats = &costs.stats[line];
        match costs.class(line) {
            StallClass::Valu | StallClass::Matrix if !shows_pipes => Some(((), stats.weight())),
            // Outside a loop the idle time is mostly the fetching of instructions, and a matrix
            // instruction mostly stalls because the one before it still has the pipe.
            StallClass::Valu if costs.is_in_loop(line) => {
                Some(((), stats.stall? + stats.idle? - stats.hidden?))
            }
            _ => None,
        }
    });

    let mut findings = Vec::new();
    for ((), group) in groups {
        let share_percent = costs.share_percent(&group);
        let evidence = costs.evidence(&group, "instruction");
        if shows_pipes && share_percent >= MIN_DEPENDENCY_PERCENT {
            let title = "Arithmetic waits for the results of earlier instructions";
            let next_step = "Interleave independent chains of arithmetic, for instance with \
                several accumulators, or run more waves on each SIMD.";
            findings.push(costs.finding(&group, "alu-dependency", title, evidence, next_step));
        } else if !shows_pipes && share_percent >= MIN_BUSY_PERCENT {
            let title = "Waves spend most of their time on arithmetic";
            findings.push(costs.finding(&group, "compute-bound", title, evidence, VALU_ADVICE));
        }
    }
    findings
}
