//! Branches and loops.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::isa::Class;
use gpmu_sqtt::{Category, Pc};
use serde::Serialize;

use super::Selection;
use super::costs::{Named, each};

/// The line that the branch on a line leads to.
pub fn target(trace: &Trace, line: u32) -> Option<u32> {
    let line = trace.lines.get(line as usize)?;
    trace.line_at(Pc { vaddr: line.instruction.target(line.pc.vaddr)?, ..line.pc })
}

/// A branch, or an indirect jump with one of its targets.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace branches'")]
pub struct Branch {
    /// The indices of its line and its target's.
    #[serde(skip)]
    pub lines: (u32, Option<u32>),
    #[serde(flatten)]
    pub named: Named,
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
        let (own, indirect) = (&trace.lines[line as usize], Some(indirect).filter(|&site| site != 0));
        let target_vaddr =
            indirect.map(|site| trace.lines[site as usize].pc.vaddr).or(own.instruction.target(own.pc.vaddr));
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

/// A branch that was taken backwards, and the code up to it.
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

/// The cycles of each pass of a wave through the lines of a loop.
pub fn iterations(wave: &Wave, (first, last): (u32, u32)) -> Vec<Range<u64>> {
    let (mut passes, mut open) = (Vec::new(), None);
    for event in &wave.events {
        if !(first..=last).contains(&event.site()) {
            // A call goes on inside the pass, but leaving the loop for good ends it with its last event.
            continue;
        }
        let pass = open.get_or_insert(event.time()..event.end());
        pass.end = event.end();
        if event.site() == last {
            passes.extend(open.take());
        }
    }
    passes.extend(open);
    passes
}

/// The loops that the selected waves went round, by address.
pub fn loops(trace: &Trace, selection: &Selection) -> Vec<Loop> {
    let is_back = |branch: &Branch| {
        branch.taken > 0 && trace.lines[branch.lines.0 as usize].instruction.class == Class::Branch
    };
    let backward = branches(trace, selection)
        .into_iter()
        .filter(is_back)
        .filter_map(|branch| Some((branch.lines.1?, branch.lines.0)));
    let mut bodies: Vec<(u32, u32)> = backward.filter(|(first, last)| first <= last).collect();
    bodies.sort();
    let row = |&lines: &(u32, u32)| {
        let in_range =
            |pass: &Range<u64>| selection.range.as_ref().is_none_or(|range| range.contains(&pass.start));
        let waves = selection.waves(trace).map(|(_, wave)| {
            iterations(wave, lines)
                .into_iter()
                .filter(in_range)
                .map(|pass| pass.end.saturating_sub(pass.start))
        });
        let waves: Vec<Vec<u64>> = waves.map(Vec::from_iter).filter(|passes| !passes.is_empty()).collect();
        let (cycles, [first, last]) =
            (waves.concat(), [lines.0, lines.1].map(|line| &trace.lines[line as usize]));
        Some(Loop {
            lines,
            codeobj: first.pc.object,
            first_vaddr: first.pc.vaddr,
            last_vaddr: last.pc.vaddr,
            instructions: lines.1 + 1 - lines.0,
            depth: bodies
                .iter()
                .filter(|&&outer| outer != lines && outer.0 <= lines.0 && lines.1 <= outer.1)
                .count(),
            iterations: cycles.len() as u64,
            iterations_per_wave: cycles.len() as f64 / waves.len() as f64,
            mean_cycles: cycles.iter().map(|&one| one as f64).sum::<f64>() / cycles.len() as f64,
            min_cycles: *cycles.iter().min()?,
            max_cycles: *cycles.iter().max()?,
            source: last.stack.last().map(ToString::to_string),
        })
    };
    bodies.iter().filter_map(row).collect()
}
