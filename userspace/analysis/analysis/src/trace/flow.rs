//! The control flow that waves took: the tables of branches and of loops.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::isa::Class;
use gpmu_sqtt::{Category, Pc};
use serde::Serialize;

use super::clip::RangeRule;
use super::events::visit_events;
use super::instruction::{InstructionRef, UNKNOWN_LINE};
use super::loops::{self, LoopBody, LoopFollower};
use super::selection::Selection;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::iterations;

/// The index of the line that the branch on the line at an index leads to.
pub fn target(trace: &Trace, line: u32) -> Option<u32> {
    let line = trace.lines.get(line as usize)?;
    let pc = line.address()?;
    let vaddr = line.instruction.target(pc.vaddr)?;
    trace.line_at(Pc { vaddr, ..pc })
}

/// A branch, or an indirect jump with one of its targets: a row of `gpmu trace branches`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Branch {
    /// The indices in the trace's lines of the branch and of its target.
    #[serde(skip)]
    pub lines: (u32, Option<u32>),
    /// The address and the text of the branch.
    #[serde(flatten)]
    pub named: InstructionRef,
    /// The address of the target in its code object, in bytes.
    pub target_vaddr: Option<u64>,
    /// The number of times that a wave took the branch.
    pub taken: u64,
    /// The number of times that a wave went on to the next instruction.
    pub not_taken: u64,
}

/// What identifies a row of branches.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Jump {
    line: u32,
    /// The line that an indirect jump led to, if that is known.
    indirect_target: Option<u32>,
}

#[derive(Default)]
struct JumpCounts {
    taken: u64,
    not_taken: u64,
}

/// The jump that the event at an index made, if it is one.
#[inline]
fn jump_at(trace: &Trace, wave: &Wave, index: usize) -> Option<Jump> {
    let event = wave.events[index];
    let indirect_target = match trace.line(event).instruction.class {
        Class::Branch => None,
        Class::SetPc => {
            let next_line = wave.events.get(index + 1).map(|next| next.site());
            next_line.filter(|&line| line != UNKNOWN_LINE)
        }
        _ => return None,
    };
    Some(Jump {
        line: event.site(),
        indirect_target,
    })
}

/// The selected branches that ran, in order of address.
pub fn branches(trace: &Trace, selection: &Selection) -> Vec<Branch> {
    let mut jumps: BTreeMap<Jump, JumpCounts> = BTreeMap::new();
    for (_, wave) in selection.waves(trace) {
        visit_events(wave, selection, RangeRule::ByStart, |event| {
            let Some(jump) = jump_at(trace, wave, event.index) else {
                return;
            };
            let counts = jumps.entry(jump).or_default();
            if wave.events[event.index].category() == Category::Next {
                counts.not_taken += 1;
            } else {
                counts.taken += 1;
            }
        });
    }

    let mut rows = Vec::with_capacity(jumps.len());
    for (jump, counts) in jumps {
        let line = &trace.lines[jump.line as usize];
        let target_line = jump.indirect_target.or(target(trace, jump.line));
        let target_vaddr = match jump.indirect_target {
            Some(target) => Some(trace.lines[target as usize].pc.vaddr),
            None => line.instruction.target(line.pc.vaddr),
        };
        rows.push(Branch {
            lines: (jump.line, target_line),
            named: line.into(),
            target_vaddr,
            taken: counts.taken,
            not_taken: counts.not_taken,
        });
    }
    rows
}

/// A loop and the cycles of its iterations: a row of `gpmu trace loops`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Loop {
    /// The indices in the trace's lines of the loop's first and last instructions.
    #[serde(skip)]
    pub lines: (u32, u32),
    /// The id of the code object that holds the loop.
    pub codeobj: u64,
    /// The lowest address of an instruction of the loop, in bytes.
    pub first_vaddr: u64,
    /// The highest address of an instruction of the loop, in bytes.
    pub last_vaddr: u64,
    /// The number of the loop's instructions that ran, without those of functions that it calls.
    pub instructions: u32,
    /// The number of loops that are around this one.
    pub depth: usize,
    /// The number of iterations, over all selected waves.
    pub iterations: u64,
    /// The mean number of iterations of the waves that entered the loop.
    pub iterations_per_wave: f64,
    /// The mean length of an iteration, in cycles.
    pub mean_cycles: f64,
    /// The length of the shortest iteration, in cycles.
    pub min_cycles: u64,
    /// The length of the longest iteration, in cycles.
    pub max_cycles: u64,
    /// The outermost place in the source of the loop's last instruction.
    pub source: Option<String>,
}

/// The loops that the selected waves went round, in order of address.
pub fn loops(trace: &Trace, selection: &Selection) -> Vec<Loop> {
    let bodies = loops::find(trace, selection);
    if bodies.is_empty() {
        return Vec::new();
    }
    let mut follower = LoopFollower::new(&bodies);
    let mut sums = vec![IterationSums::default(); bodies.len()];
    for (wave_index, wave) in selection.waves(trace) {
        follower.follow(wave, |index, iteration| {
            if selection.contains_cycle(iteration.start) {
                sums[index].add(wave_index, iteration.end - iteration.start);
            }
        });
    }
    let loops = bodies.iter().zip(sums);
    loops
        .filter_map(|(body, sums)| loop_row(trace, body, &sums))
        .collect()
}

/// The selected iterations of one loop.
#[derive(Clone, Default)]
struct IterationSums {
    count: u64,
    cycles: f64,
    min_cycles: Option<u64>,
    max_cycles: u64,
    waves: u64,
    latest_wave: Option<usize>,
}

impl IterationSums {
    fn add(&mut self, wave_index: usize, cycles: u64) {
        self.count += 1;
        self.cycles += cycles as f64;
        self.min_cycles = Some(self.min_cycles.unwrap_or(cycles).min(cycles));
        self.max_cycles = self.max_cycles.max(cycles);
        if self.latest_wave != Some(wave_index) {
            self.latest_wave = Some(wave_index);
            self.waves += 1;
        }
    }
}

/// The row of a loop, if any selected wave began an iteration in the selected range.
fn loop_row(trace: &Trace, body: &LoopBody, sums: &IterationSums) -> Option<Loop> {
    let min_cycles = sums.min_cycles?;
    let first = &trace.lines[body.first_line() as usize];
    let last = &trace.lines[body.last_line() as usize];
    Some(Loop {
        lines: (body.first_line(), body.last_line()),
        codeobj: first.pc.object,
        first_vaddr: first.pc.vaddr,
        last_vaddr: last.pc.vaddr,
        instructions: body.line_count() as u32,
        depth: body.depth(),
        iterations: sums.count,
        iterations_per_wave: sums.count as f64 / sums.waves as f64,
        mean_cycles: sums.cycles / sums.count as f64,
        min_cycles,
        max_cycles: sums.max_cycles,
        source: last.stack.last().map(ToString::to_string),
    })
}
