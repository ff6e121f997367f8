//! Compares two traces instruction by instruction, although addresses and registers differ.
//!
//! The instructions that ran are aligned as a text diff aligns lines. The first pass pairs those
//! with the same text. In each gap that remains, a second pass pairs those with the same mnemonic.
//! What is left over was removed or added.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use gpmu_profile::trace::{Line, Trace};
use gpmu_sqtt::isa::Class;
use serde::Serialize;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

use super::classes::{StallClass, class_of_each_line};
use super::instruction::UNKNOWN_LINE;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Moved;

/// After this time, the rest of the alignment is only approximate.
const ALIGNMENT_TIMEOUT: Duration = Duration::from_secs(10);

/// An instruction of either trace or of both: a row of `gpmu diff` on two thread traces.
///
/// Hits and cycles are divided by the number of waves, so that traces of different sizes compare.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstructionChange {
    /// The instruction is the `same`, has `changed` its operands, or was `removed` or `added`.
    pub change: &'static str,
    /// The instruction's address in the first trace, in bytes.
    pub vaddr_a: Option<u64>,
    /// The instruction's address in the second trace, in bytes.
    pub vaddr_b: Option<u64>,
    /// The instruction's assembly in the second trace, or in the first if it was removed.
    pub text: String,
    /// The instruction's assembly in the first trace, if it has changed.
    pub text_a: Option<String>,
    /// The number of executions for each wave of the first trace.
    pub hits_a: Option<f64>,
    /// The number of executions for each wave of the second trace.
    pub hits_b: Option<f64>,
    /// The cycles of stall for each wave of the first trace.
    pub stall_a: Option<f64>,
    /// The cycles of stall for each wave of the second trace.
    pub stall_b: Option<f64>,
    /// The rise of the stall, in cycles for each wave, if both traces have stalls.
    pub stall_change: Option<f64>,
    /// The cycles of latency for each wave of the first trace.
    pub latency_a: Option<f64>,
    /// The cycles of latency for each wave of the second trace.
    pub latency_b: Option<f64>,
    /// The rise of the latency, in cycles for each wave.
    pub latency_change: f64,
    /// The index of the instruction in the second trace's lines.
    #[serde(skip)]
    pub line: Option<u32>,
}

/// An instruction that ran, with its cost for each wave.
struct Executed<'a> {
    index: u32,
    line: &'a Line,
    /// Whether waves ran the instruction more than once. Only instructions that agree in this are
    /// paired, so that a loop is not paired with the code before it.
    repeats: bool,
    hits: f64,
    stall: Option<f64>,
    latency: f64,
}

/// The instructions of a trace that ran, in order of address.
fn executed(trace: &Trace) -> Vec<Executed<'_>> {
    let waves = wave_count(trace);
    let per_wave = |sum: u64| sum as f64 / waves as f64;
    let mut executed = Vec::new();
    for (index, (line, cost)) in (0..).zip(trace.lines.iter().zip(&trace.totals)) {
        if index == UNKNOWN_LINE || cost.hits == 0 {
            continue;
        }
        executed.push(Executed {
            index,
            line,
            repeats: cost.hits > waves,
            hits: per_wave(cost.hits),
            stall: trace.has_stalls.then(|| per_wave(cost.stall)),
            latency: per_wave(cost.latency),
        });
    }
    executed
}

fn wave_count(trace: &Trace) -> u64 {
    if !trace.waves.is_empty() {
        return trace.waves.len() as u64;
    }
    // In a trace that has only totals, every wave ran the first instruction once.
    let mut with_address = trace.totals.iter().skip(UNKNOWN_LINE as usize + 1);
    let first = with_address.find(|cost| cost.hits > 0);
    first.map_or(1, |cost| cost.hits)
}

/// What two instructions must have in common to be paired.
#[derive(Clone, Copy)]
enum Likeness {
    Text,
    Mnemonic,
}

impl Likeness {
    fn key(self, line: &Line) -> String {
        let text = line.shown();
        // The operand of a branch changes whenever the addresses do, so it is never compared.
        if matches!(self, Self::Text) && line.instruction.class != Class::Branch {
            return text;
        }
        text.split_whitespace().next().unwrap_or_default().into()
    }

    fn keys(self, instructions: &[Executed<'_>]) -> Vec<(String, bool)> {
        instructions
            .iter()
            .map(|instruction| (self.key(instruction.line), instruction.repeats))
            .collect()
    }
}

/// Pairs the instructions that are alike by the first of `passes`, and leaves each gap to the
/// remaining passes. It adds a row for every instruction.
fn align(
    old: &[Executed<'_>],
    new: &[Executed<'_>],
    passes: &[Likeness],
    deadline: Instant,
    rows: &mut Vec<InstructionChange>,
) {
    let Some((likeness, later_passes)) = passes.split_first() else {
        rows.extend(old.iter().map(|removed| row(Some(removed), None)));
        rows.extend(new.iter().map(|added| row(None, Some(added))));
        return;
    };
    let old_keys = likeness.keys(old);
    let new_keys = likeness.keys(new);
    let steps =
        capture_diff_slices_deadline(Algorithm::Myers, &old_keys, &new_keys, Some(deadline));
    for step in steps {
        let old = part(old, step.old_range());
        let new = part(new, step.new_range());
        if let DiffOp::Equal { .. } = step {
            let pairs = old.iter().zip(new);
            rows.extend(pairs.map(|(old, new)| row(Some(old), Some(new))));
        } else {
            align(old, new, later_passes, deadline, rows);
        }
    }
}

/// The items in a range, or none if the range is out of bounds.
fn part<T>(items: &[T], range: Range<usize>) -> &[T] {
    items.get(range).unwrap_or_default()
}

fn row(old: Option<&Executed<'_>>, new: Option<&Executed<'_>>) -> InstructionChange {
    let mut text_a = None;
    let change = match (old, new) {
        (Some(old), Some(new)) if Likeness::Text.key(old.line) == Likeness::Text.key(new.line) => {
            "same"
        }
        (Some(old), Some(_)) => {
            text_a = Some(old.line.shown());
            "changed"
        }
        (Some(_), None) => "removed",
        (None, _) => "added",
    };
    let stall_a = old.and_then(|old| old.stall);
    let stall_b = new.and_then(|new| new.stall);
    let latency_a = old.map(|old| old.latency);
    let latency_b = new.map(|new| new.latency);
    let text = new.or(old).map(|latest| latest.line.shown());
    InstructionChange {
        change,
        vaddr_a: old.map(|old| old.line.pc.vaddr),
        vaddr_b: new.map(|new| new.line.pc.vaddr),
        text: text.unwrap_or_default(),
        text_a,
        hits_a: old.map(|old| old.hits),
        hits_b: new.map(|new| new.hits),
        stall_a,
        stall_b,
        stall_change: Some(stall_b.unwrap_or(0.0) - stall_a.unwrap_or(0.0)),
        latency_a,
        latency_b,
        latency_change: latency_b.unwrap_or(0.0) - latency_a.unwrap_or(0.0),
        line: new.map(|new| new.index),
    }
}

/// A row for each instruction that ran in either trace, in the order of the code.
pub fn instructions(a: &Trace, b: &Trace) -> Vec<InstructionChange> {
    let old = executed(a);
    let new = executed(b);
    let passes = [Likeness::Text, Likeness::Mnemonic];
    let deadline = Instant::now() + ALIGNMENT_TIMEOUT;
    let mut rows = Vec::new();
    align(&old, &new, &passes, deadline, &mut rows);
    if !(a.has_stalls && b.has_stalls) {
        for row in &mut rows {
            row.stall_change = None;
        }
    }
    rows
}

/// Sorts the rows so that the largest change comes first.
pub fn rank(rows: &mut [InstructionChange]) {
    rows.sort_by(|a, b| size_of_change(b).total_cmp(&size_of_change(a)));
}

fn size_of_change(row: &InstructionChange) -> f64 {
    match row.stall_change {
        // On RDNA the wait at a barrier is latency without a stall.
        Some(stall) if !row.text.contains("barrier") => stall.abs(),
        _ => row.latency_change.abs(),
    }
}

/// A class of instructions in both traces: a row of `gpmu diff --by class`.
///
/// Hits and cycles are divided by the number of waves, as in an [`InstructionChange`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClassChange {
    /// The class, such as `vmem_wait`.
    pub class: StallClass,
    /// The executions for each wave of the first trace.
    pub hits_a: f64,
    /// The executions for each wave of the second trace.
    pub hits_b: f64,
    /// The cycles of stall for each wave of the first trace.
    pub stall_a: Option<f64>,
    /// The cycles of stall for each wave of the second trace.
    pub stall_b: Option<f64>,
    /// The cycles of latency for each wave of the first trace.
    pub latency_a: f64,
    /// The cycles of latency for each wave of the second trace.
    pub latency_b: f64,
}

/// What the instructions of one class cost for each wave.
#[derive(Clone, Copy, Default)]
struct ClassSums {
    hits: f64,
    stall: f64,
    latency: f64,
}

fn sums_by_class(trace: &Trace) -> BTreeMap<StallClass, ClassSums> {
    let classes = class_of_each_line(trace);
    let mut sums: BTreeMap<StallClass, ClassSums> = BTreeMap::new();
    for instruction in executed(trace) {
        let class = sums.entry(classes[instruction.index as usize]).or_default();
        class.hits += instruction.hits;
        class.stall += instruction.stall.unwrap_or(0.0);
        class.latency += instruction.latency;
    }
    sums
}

/// A row for each class that ran in either trace, the one whose latency changed most first.
pub fn classes(a: &Trace, b: &Trace) -> Vec<ClassChange> {
    let old = sums_by_class(a);
    let mut new = sums_by_class(b);
    for &class in old.keys() {
        new.entry(class).or_default();
    }
    let mut rows = Vec::new();
    for (class, new) in new {
        let old = old.get(&class).copied().unwrap_or_default();
        rows.push(ClassChange {
            class,
            hits_a: old.hits,
            hits_b: new.hits,
            stall_a: a.has_stalls.then_some(old.stall),
            stall_b: b.has_stalls.then_some(new.stall),
            latency_a: old.latency,
            latency_b: new.latency,
        });
    }
    let size = |row: &ClassChange| (row.latency_b - row.latency_a).abs();
    rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
    rows
}
