//! Branches and loops.

use std::collections::BTreeMap;

use gpmu_profile::trace::Trace;
use gpmu_sqtt::isa::Class;
use gpmu_sqtt::{Category, Pc};
use serde::Serialize;

use super::Selection;
use super::costs::{InstructionRef, each};
#[doc(hidden)]
#[expect(deprecated, reason = "this is the released path")]
pub use crate::compat::iterations;

/// The line that the branch on a line leads to.
pub fn target(trace: &Trace, line: u32) -> Option<u32> {
    let line = trace.lines.get(line as usize)?;
    trace.line_at(Pc {
        vaddr: line.instruction.target(line.pc.vaddr)?,
        ..line.pc
    })
}

/// A branch, or an indirect jump with one of its targets.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace branches'")]
pub struct Branch {
    /// The indices of its line and its target's.
    #[serde(skip)]
    pub lines: (u32, Option<u32>),
    #[serde(flatten)]
    pub named: InstructionRef,
    pub target_vaddr: Option<u64>,
    pub taken: u64,
    pub not_taken: u64,
}

/// The branches that ran, by address.
pub fn branches(trace: &Trace, selection: &Selection) -> Vec<Branch> {
    let mut counts = BTreeMap::<(u32, u32), [u64; 2]>::new();
    for (_, wave) in selection.waves(trace) {
        each(selection, wave, |index, _| {
            let event = wave.events[index];
            let indirect = match trace.line(event).instruction.class {
                Class::Branch => 0,
                Class::SetPc => wave.events.get(index + 1).map_or(0, |next| next.site()),
                _ => return,
            };
            counts.entry((event.site(), indirect)).or_default()
                [usize::from(event.category() == Category::Next)] += 1;
        });
    }
    let row = |((line, indirect), [taken, not_taken]): ((u32, u32), [u64; 2])| {
        let (own, indirect) = (
            &trace.lines[line as usize],
            Some(indirect).filter(|&site| site != 0),
        );
        let target_vaddr = indirect
            .map(|site| trace.lines[site as usize].pc.vaddr)
            .or(own.instruction.target(own.pc.vaddr));
        Branch {
            lines: (line, indirect.or(target(trace, line))),
            named: own.into(),
            target_vaddr,
            taken,
            not_taken,
        }
    };
    counts.into_iter().map(row).collect()
}

/// Instructions that waves ran again and again.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace loops'")]
pub struct Loop {
    /// The indices of its first and last lines.
    #[serde(skip)]
    pub lines: (u32, u32),
    pub codeobj: u64,
    pub first_vaddr: u64,
    pub last_vaddr: u64,
    pub instructions: u32,
    /// How many loops are around it.
    pub depth: usize,
    pub iterations: u64,
    pub iterations_per_wave: f64,
    pub mean_cycles: f64,
    pub min_cycles: u64,
    pub max_cycles: u64,
    pub source: Option<String>,
}

/// The loops that the selected waves went round, by address.
pub fn loops(trace: &Trace, selection: &Selection) -> Vec<Loop> {
    super::loops::find(trace, selection)
        .iter()
        .filter_map(|body| body.summarise(trace, selection))
        .collect()
}
