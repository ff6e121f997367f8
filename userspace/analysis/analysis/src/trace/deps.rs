//! Finds the memory instructions that each wait waited for.
//!
//! A wait does not name an instruction. It names a counter of instructions in flight, and holds the
//! wave until that counter has fallen to a given value. Replaying the counters of a wave as queues
//! shows which instructions must have finished by then:
//!
//! ```text
//! instruction             in flight on vmcnt    the wait retires
//! global_load A           A
//! global_load B           A B
//! global_load C           A B C
//! s_waitcnt vmcnt(1)          C                 A and B
//! s_waitcnt vmcnt(0)                            C
//! ```
//!
//! The first wait depends on both A and B, but its stall is blamed on B alone, the newer one.
//!
//! Scalar loads and flat instructions can finish out of order. While one of those is in flight on a
//! counter, only a wait for 0 shows that any particular instruction has finished.

use std::collections::VecDeque;
use std::iter::repeat_n;

use foldhash::HashMap;
use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::Generation;
use gpmu_sqtt::isa::{Class, Counter};
use serde::Serialize;

use super::clip::RangeRule;
use super::events::visit_events;
use super::instruction::InstructionRef;
use super::selection::Selection;

/// The instructions that are in flight on one counter.
#[derive(Default)]
struct InFlight {
    /// The indices of the events, oldest first. An event is here once for each count that it added.
    events: VecDeque<usize>,
    /// Whether any of them can finish out of order.
    is_unordered: bool,
}

/// Replays the counters of a wave.
///
/// Whenever a wait retires instructions from a counter, `on_wait` gets the index of the wait's
/// event, the counter, and the indices of the retired events, oldest first.
pub fn replay(trace: &Trace, wave: &Wave, mut on_wait: impl FnMut(usize, Counter, &[usize])) {
    let mut counters: [InFlight; Counter::ALL.len()] = Default::default();
    let mut retired = Vec::new();
    for (index, &event) in wave.events.iter().enumerate() {
        let instruction = &trace.line(event).instruction;
        if matches!(instruction.class, Class::Valu | Class::Matrix | Class::Salu) {
            continue;
        }
        for counter in instruction.counters() {
            let in_flight = &mut counters[counter as usize];
            let increment = instruction.raises(counter);
            if increment > 0 {
                in_flight.events.extend(repeat_n(index, increment));
                in_flight.is_unordered |= matches!(instruction.class, Class::Smem | Class::Flat);
            }

            let Some(may_remain) = instruction.waits_for(counter) else {
                continue;
            };
            if may_remain > 0 && in_flight.is_unordered {
                continue;
            }
            let finished = in_flight.events.len().saturating_sub(may_remain.into());
            retired.clear();
            retired.extend(in_flight.events.drain(..finished));
            retired.dedup();
            in_flight.is_unordered = false;
            if !retired.is_empty() {
                on_wait(index, counter, &retired);
            }
        }
    }
}

/// A wait, and one instruction that it waited for: a row of `gpmu trace deps`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dependency {
    /// The indices in the trace's lines of the wait and of the awaited instruction.
    #[serde(skip)]
    pub lines: (u32, u32),
    /// The address and the text of the wait.
    #[serde(flatten)]
    pub wait: InstructionRef,
    /// The name of the counter that links the two instructions, such as `vmcnt`.
    pub counter: &'static str,
    /// The address of the awaited instruction in its code object, in bytes.
    pub source_vaddr: u64,
    /// The assembly of the awaited instruction.
    pub source_text: String,
    /// The number of times that the wait waited for this instruction.
    pub count: u64,
    /// The cycles for which the wait stalled, summed over the times when this was the newest
    /// instruction that it waited for. Vector memory takes precedence over the other counters.
    pub stall: u64,
    /// The mean number of cycles from the awaited instruction's issue to the start of the wait.
    pub mean_lead: f64,
}

impl Dependency {
    /// The index of the wait in the trace's lines.
    pub(super) fn wait_line(&self) -> usize {
        let (wait, _) = self.lines;
        wait as usize
    }

    /// The index of the awaited instruction in the trace's lines.
    pub(super) fn source_line(&self) -> usize {
        let (_, source) = self.lines;
        source as usize
    }
}

/// What identifies a dependency. The order of the fields is that of the rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Link {
    wait_line: u32,
    source_line: u32,
    counter: Counter,
}

#[derive(Default)]
struct LinkSums {
    count: u64,
    stall: u64,
    lead: u64,
}

/// An instruction that may be to blame for the stall of one wait. The greatest gets the blame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Blame {
    wait_event: usize,
    /// Vector memory takes far longer than the rest, so it comes before the order of the events.
    is_vector_memory: bool,
    source_event: usize,
    link: Link,
}

/// The dependencies of the selected waits, in order of address.
pub fn dependencies(trace: &Trace, selection: &Selection) -> Vec<Dependency> {
    let mut links = HashMap::default();
    for (_, wave) in selection.waves(trace) {
        add_wave(trace, selection, wave, &mut links);
    }

    let mut links = Vec::from_iter(links);
    links.sort_by_key(|&(link, _)| link);

    let generation = trace.generation.unwrap_or(Generation::Gfx9);
    let mut rows = Vec::with_capacity(links.len());
    for (link, sums) in links {
        let wait = &trace.lines[link.wait_line as usize];
        let source = &trace.lines[link.source_line as usize];
        rows.push(Dependency {
            lines: (link.wait_line, link.source_line),
            wait: wait.into(),
            counter: link.counter.name(generation),
            source_vaddr: source.pc.vaddr,
            source_text: source.shown(),
            count: sums.count,
            stall: sums.stall,
            mean_lead: sums.lead as f64 / sums.count as f64,
        });
    }
    rows
}

fn add_wave(
    trace: &Trace,
    selection: &Selection,
    wave: &Wave,
    links: &mut HashMap<Link, LinkSums>,
) {
    // The whole wave is replayed, because a selected wait can depend on an unselected load.
    let is_whole = selection.has_whole_waves();
    let mut is_selected = vec![is_whole; wave.events.len()];
    if !is_whole {
        visit_events(wave, selection, RangeRule::ByStart, |event| {
            is_selected[event.index] = true;
        });
    }

    // Each wait has one entry, and the waits come in order.
    let mut blames: Vec<Blame> = Vec::new();
    replay(trace, wave, |wait_event, counter, source_events| {
        let wait = wave.events[wait_event];
        if !is_selected[wait_event] || !wait.is_instruction() {
            return;
        }
        let is_vector_memory = !matches!(counter, Counter::Lds | Counter::Scalar | Counter::Export);
        for &source_event in source_events {
            let source = wave.events[source_event];
            let link = Link {
                wait_line: wait.site(),
                source_line: source.site(),
                counter,
            };
            let lead = wait.time().saturating_sub(source.issued());
            let sums = links.entry(link).or_default();
            sums.count += 1;
            sums.lead = sums.lead.saturating_add(lead);

            let candidate = Blame {
                wait_event,
                is_vector_memory,
                source_event,
                link,
            };
            match blames.last_mut() {
                Some(blame) if blame.wait_event == wait_event => *blame = candidate.max(*blame),
                _ => blames.push(candidate),
            }
        }
    });

    for blame in blames {
        let stall = wave.events[blame.wait_event].stall();
        links.entry(blame.link).or_default().stall += u64::from(stall);
    }
}
