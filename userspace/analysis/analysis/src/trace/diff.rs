//! Two traces, instruction by instruction, although addresses and registers differ.

use std::ops::Range;
use std::time::{Duration, Instant};

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Moved;
use gpmu_profile::trace::{Line, Trace};
use gpmu_sqtt::isa::Class;
use serde::Serialize;
use similar::{Algorithm, DiffOp};

/// After this long, the alignment is finished roughly.
const PATIENCE: Duration = Duration::from_secs(10);

/// An instruction of one trace or of both. Figures are cycles for each wave.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu diff'")]
pub struct InstructionChange {
    /// `same`, `changed` (in its operands), `removed` or `added`.
    pub change: &'static str,
    pub vaddr_a: Option<u64>,
    pub vaddr_b: Option<u64>,
    pub text: String,
    pub text_a: Option<String>,
    pub hits_a: Option<f64>,
    pub hits_b: Option<f64>,
    pub stall_a: Option<f64>,
    pub stall_b: Option<f64>,
    pub stall_change: Option<f64>,
    pub latency_a: Option<f64>,
    pub latency_b: Option<f64>,
    pub latency_change: f64,
    /// The index of its line in the second trace.
    #[serde(skip)]
    pub line: Option<u32>,
}

fn mnemonic(line: &Line) -> String {
    line.shown()
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .into()
}

/// A branch's operand moves with the addresses.
fn exact(line: &Line) -> String {
    if line.instruction.class == Class::Branch {
        mnemonic(line)
    } else {
        line.shown()
    }
}

type Pair = (Option<usize>, Option<usize>);

/// Each line comes with whether waves repeat it, so that a loop is not paired with the code before it.
/// Pairs what has the same key, and then in each gap what has the same next key.
fn align(
    lines: [&[(&Line, bool)]; 2],
    spans: [Range<usize>; 2],
    keys: &[fn(&Line) -> String],
    deadline: Instant,
    pairs: &mut Vec<Pair>,
) {
    let Some((key, looser)) = keys.split_first() else {
        let [a, b] = spans;
        return pairs.extend(a.map(|a| (Some(a), None)).chain(b.map(|b| (None, Some(b)))));
    };
    let [a, b] = [0, 1].map(|side| {
        lines[side][spans[side].clone()]
            .iter()
            .map(|(line, repeats)| (key(line), repeats))
            .collect::<Vec<_>>()
    });
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &a, &b, Some(deadline)) {
        let [a, b] = [(step.old_range(), 0), (step.new_range(), 1)]
            .map(|(span, side)| spans[side].start + span.start..spans[side].start + span.end);
        match step {
            DiffOp::Equal { .. } => pairs.extend(a.zip(b).map(|(a, b)| (Some(a), Some(b)))),
            _ => align(lines, [a, b], looser, deadline, pairs),
        }
    }
}

/// The instructions that ran in either trace, in order.
pub fn instructions(a: &Trace, b: &Trace) -> Vec<InstructionChange> {
    let ran = [a, b].map(|trace| {
        (1..trace.lines.len())
            .filter(|&index| trace.totals[index].hits > 0)
            .collect::<Vec<_>>()
    });
    // Without wave files, the first instruction tells how many waves there were.
    let waves = |trace: &Trace| {
        if trace.waves.is_empty() {
            trace
                .totals
                .iter()
                .skip(1)
                .map(|cost| cost.hits)
                .find(|&hits| hits > 0)
                .unwrap_or(1)
        } else {
            trace.waves.len() as u64
        }
    };
    let lines = [(a, &ran[0], waves(a)), (b, &ran[1], waves(b))].map(|(trace, ran, waves)| {
        ran.iter()
            .map(|&index| (&trace.lines[index], trace.totals[index].hits > waves))
            .collect::<Vec<_>>()
    });
    let mut pairs = Vec::new();
    align(
        [&lines[0], &lines[1]],
        [0..ran[0].len(), 0..ran[1].len()],
        &[exact, mnemonic],
        Instant::now() + PATIENCE,
        &mut pairs,
    );
    let figures = |trace: &Trace, ran: &[usize], at: Option<usize>| {
        let waves = waves(trace) as f64;
        let cost = at.map(|at| trace.totals[ran[at]]);
        [
            cost.map(|cost| cost.hits),
            cost.map(|cost| cost.stall).filter(|_| trace.has_stalls),
            cost.map(|cost| cost.latency),
        ]
        .map(|sum| sum.map(|sum| sum as f64 / waves))
    };
    let row = |(old, new): Pair| {
        let ([hits_a, stall_a, latency_a], [hits_b, stall_b, latency_b]) =
            (figures(a, &ran[0], old), figures(b, &ran[1], new));
        let (was, is) = (old.map(|at| lines[0][at].0), new.map(|at| lines[1][at].0));
        let change = match (was, is) {
            (Some(was), Some(is)) => {
                if exact(was) == exact(is) {
                    "same"
                } else {
                    "changed"
                }
            }
            (Some(_), None) => "removed",
            _ => "added",
        };
        InstructionChange {
            change,
            vaddr_a: was.map(|line| line.pc.vaddr),
            vaddr_b: is.map(|line| line.pc.vaddr),
            text: is.or(was).map(Line::shown).unwrap_or_default(),
            text_a: was.filter(|_| change == "changed").map(Line::shown),
            hits_a,
            hits_b,
            stall_a,
            stall_b,
            stall_change: (a.has_stalls && b.has_stalls)
                .then(|| stall_b.unwrap_or(0.0) - stall_a.unwrap_or(0.0)),
            latency_a,
            latency_b,
            latency_change: latency_b.unwrap_or(0.0) - latency_a.unwrap_or(0.0),
            line: new.map(|at| ran[1][at] as u32),
        }
    };
    pairs.into_iter().map(row).collect()
}

/// Puts first what changed most.
pub fn rank(moved: &mut [InstructionChange]) {
    // On RDNA the wait at a barrier is latency without a stall.
    let size = |one: &InstructionChange| match one.stall_change {
        Some(stall) if !one.text.contains("barrier") => stall.abs(),
        _ => one.latency_change.abs(),
    };
    moved.sort_by(|a, b| size(b).total_cmp(&size(a)));
}
