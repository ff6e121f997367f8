//! Which memory instructions each wait waited for, from replaying a wave's counters.

use std::collections::{BTreeMap, VecDeque};

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::Generation;
use gpmu_sqtt::isa::{Class, Counter};
use serde::Serialize;

use super::Selection;
use super::costs::InstructionRef;

/// Calls `take` with each wait of a wave, a counter, and the events that the wait retired from that, oldest first.
pub fn replay(trace: &Trace, wave: &Wave, mut take: impl FnMut(usize, Counter, &[usize])) {
    // Each counter's events in flight, and whether they can finish out of order.
    let mut queues: [(VecDeque<usize>, bool); Counter::ALL.len()] = Default::default();
    let mut retired = Vec::new();
    for (index, &event) in wave.events.iter().enumerate() {
        let instruction = &trace.line(event).instruction;
        if matches!(instruction.class, Class::Valu | Class::Matrix | Class::Salu) {
            continue;
        }
        for (counter, (queue, unordered)) in Counter::ALL.into_iter().zip(&mut queues) {
            queue.extend(std::iter::repeat_n(index, instruction.raises(counter)));
            *unordered |= instruction.raises(counter) > 0
                && matches!(instruction.class, Class::Smem | Class::Flat);
            let Some(left) = instruction
                .waits_for(counter)
                .filter(|&left| left == 0 || !*unordered)
            else {
                continue;
            };
            retired.clear();
            retired.extend(queue.drain(..queue.len().saturating_sub(left.into())));
            retired.dedup();
            *unordered = false;
            if !retired.is_empty() {
                take(index, counter, &retired);
            }
        }
    }
}

/// A wait, and an instruction that it waited for.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace deps'")]
pub struct Dependency {
    /// The indices of the two lines.
    #[serde(skip)]
    pub lines: (u32, u32),
    #[serde(flatten)]
    pub wait: InstructionRef,
    pub counter: &'static str,
    pub source_vaddr: u64,
    pub source_text: String,
    pub count: u64,
    /// The wait's stall in the cases where this was the newest instruction that it waited for.
    pub stall: u64,
    /// The cycles from this instruction's issue to the wait's start.
    pub mean_lead: f64,
}

/// The dependencies of the selected waits, by address.
pub fn dependencies(trace: &Trace, selection: &Selection) -> Vec<Dependency> {
    let mut found = BTreeMap::<(u32, u32, Counter), [u64; 3]>::new();
    for (_, wave) in selection.waves(trace) {
        let (mut selected, mut blamed) = (vec![false; wave.events.len()], BTreeMap::new());
        super::costs::each(selection, wave, |index, _| selected[index] = true);
        replay(trace, wave, |index, counter, sources| {
            let wait = wave.events[index];
            for &source in sources.iter().filter(|_| selected[index]) {
                let key = (wait.site(), wave.events[source].site(), counter);
                let sums = found.entry(key).or_default();
                (sums[0], sums[2]) = (
                    sums[0] + 1,
                    sums[2]
                        .saturating_add(wait.time().saturating_sub(wave.events[source].issued())),
                );
                // Vector memory takes far longer than the rest, so of several counters it gets the blame.
                let rank = (
                    !matches!(counter, Counter::Lds | Counter::Scalar | Counter::Export),
                    source,
                    key,
                );
                blamed
                    .entry(index)
                    .and_modify(|known| *known = rank.max(*known))
                    .or_insert(rank);
            }
        });
        blamed.into_iter().for_each(|(index, (_, _, key))| {
            found.entry(key).or_default()[1] += u64::from(wave.events[index].stall())
        });
    }
    let row = |((wait, source, counter), [count, stall, lead]): ((u32, u32, Counter), [u64; 3])| {
        Dependency {
            lines: (wait, source),
            wait: (&trace.lines[wait as usize]).into(),
            counter: counter.name(trace.generation.unwrap_or(Generation::Gfx9)),
            source_vaddr: trace.lines[source as usize].pc.vaddr,
            source_text: trace.lines[source as usize].shown(),
            count,
            stall,
            mean_lead: lead as f64 / count as f64,
        }
    };
    found.into_iter().map(row).collect()
}
