//! The findings about instructions that only wait: for memory, for LDS, for other waves, or out a
//! hazard.

use std::collections::BTreeMap;

use gpmu_profile::trace::Line;
use gpmu_sqtt::isa::{Class, Counter};
use gpmu_text::thousands;

use super::access;
use super::group::{Costs, Group, describe};
use crate::findings::{Diagnosis, Evidence};
use crate::trace::classes::StallClass;
use crate::trace::deps::Dependency;

/// A load that was issued this many cycles before its wait has had the time that memory needs when
/// it is not overloaded, so issuing it earlier still is not the remedy.
const LONG_LEAD_CYCLES: f64 = 800.0;

/// The reason for which some waits stall.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    /// A wait for every load in flight, the newest of which goes straight into LDS.
    DmaDrain,
    LoadInLoop,
    LoadOnce,
    Scratch,
    Atomic,
    Store,
    Lds,
    Scalar,
    Barrier,
    Hazard,
}

impl Cause {
    fn kind(self) -> &'static str {
        match self {
            Self::DmaDrain | Self::LoadInLoop | Self::LoadOnce | Self::Atomic => "memory-wait",
            Self::Scratch => "spills",
            Self::Store => "store-drain",
            Self::Lds => "lds-wait",
            Self::Scalar => "scalar-wait",
            Self::Barrier => "barrier",
            Self::Hazard => "nops",
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::DmaDrain => "Waves drain their loads into LDS with vmcnt(0) before they go on",
            Self::LoadInLoop => "Waves wait for vector loads in a loop",
            Self::LoadOnce => "Waves wait for vector loads",
            Self::Scratch => "Waves wait for scratch memory",
            Self::Atomic => "Waves wait for atomics",
            Self::Store => "Waves wait for their stores to finish",
            Self::Lds => "Waves wait for LDS",
            Self::Scalar => "Waves wait for scalar loads",
            Self::Barrier => "Waves wait for each other at barriers",
            Self::Hazard => "Waves sit out hazards in s_nop",
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::Hazard => "s_nop",
            _ => "wait",
        }
    }
}

/// The waits of a trace, and what each of them mostly waited for.
struct Waits<'a> {
    costs: &'a Costs<'a>,
    /// For the index of a wait's line, the dependency with the most stall.
    blamed: BTreeMap<usize, &'a Dependency>,
}

pub(super) fn wait_findings(costs: &Costs<'_>, dependencies: &[Dependency]) -> Vec<Diagnosis> {
    let mut blamed: BTreeMap<usize, &Dependency> = BTreeMap::new();
    for dependency in dependencies {
        let worst = blamed.entry(dependency.wait_line()).or_insert(dependency);
        if dependency.stall > worst.stall {
            *worst = dependency;
        }
    }
    let waits = Waits { costs, blamed };
    let groups = costs.groups(|line| {
        let cause = waits.cause(line)?;
        let stats = &costs.stats[line];
        // The idle time before an instruction is the fetching of it, or the start of the wave. Only
        // a barrier on gfx9 can have its wait there.
        if cause == Cause::Barrier && !costs.is_entry(line) {
            return Some((cause, stats.exposed()));
        }
        Some((
            cause,
            stats.exposed().min(stats.latency.unwrap_or(f64::INFINITY)),
        ))
    });
    let findings = groups
        .iter()
        .map(|(cause, group)| waits.finding(*cause, group));
    findings.collect()
}

impl Waits<'_> {
    /// The instruction that a wait mostly waited for. PC samples and totals do not tell.
    fn awaited(&self, wait: usize) -> Option<&Line> {
        Some(self.costs.line(self.blamed.get(&wait)?.source_line()))
    }

    fn cause(&self, line: usize) -> Option<Cause> {
        let awaited_class = self.awaited(line).map(|awaited| awaited.instruction.class);
        Some(match (self.costs.class(line), awaited_class) {
            (StallClass::Barrier, _) => Cause::Barrier,
            (StallClass::Nop, _) => Cause::Hazard,
            (StallClass::End, _) if self.function_stores(line) => Cause::Store,
            (StallClass::VmemWait | StallClass::LdsWait | StallClass::SmemWait, Some(class)) => {
                match class {
                    Class::Lds => Cause::Lds,
                    Class::Smem => Cause::Scalar,
                    Class::Vmem | Class::Flat | Class::Bvh => self.vector_cause(line),
                    _ => return None,
                }
            }
            (StallClass::VmemWait, None) => self.vector_cause(line),
            (StallClass::LdsWait, None) => Cause::Lds,
            (StallClass::SmemWait, None) => Cause::Scalar,
            _ => return None,
        })
    }

    /// Whether any store ran in the function of a line. If none did, its end has nothing to drain.
    fn function_stores(&self, line: usize) -> bool {
        let costs = self.costs;
        let function = &costs.line(line).function;
        let before = (0..line).rev();
        let mut in_function = before.take_while(|&index| costs.line(index).function == *function);
        in_function.any(|index| {
            let other = costs.line(index);
            let may_store = other.text.is_none() || access::is_store(other);
            costs.class(index) == StallClass::Vmem && costs.stats[index].hits > 0 && may_store
        })
    }

    fn vector_cause(&self, line: usize) -> Cause {
        let wait = &self.costs.line(line).instruction;
        let drains = wait.waits_for(Counter::Load) == Some(0);
        match self.awaited(line) {
            Some(awaited) if access::is_scratch(awaited) => Cause::Scratch,
            Some(awaited) if access::is_atomic(awaited) => Cause::Atomic,
            Some(awaited) if access::is_store(awaited) => Cause::Store,
            Some(awaited) if drains && access::loads_into_lds(awaited) => Cause::DmaDrain,
            _ if self.costs.is_in_loop(line) => Cause::LoadInLoop,
            _ => Cause::LoadOnce,
        }
    }

    fn finding(&self, cause: Cause, group: &Group) -> Diagnosis {
        let costs = self.costs;
        let mut evidence = costs.evidence(group, cause.noun());
        if let Some(dependency) = self.blamed.get(&group.worst()) {
            evidence.record("lead_cycles", dependency.mean_lead);
            evidence.say(format!(
                "It waits for {}, which was issued {} cycles earlier.",
                describe(costs.line(dependency.source_line())),
                thousands(dependency.mean_lead.round() as u64)
            ));
        }
        if cause == Cause::Hazard {
            self.cite_share_of_stalls(group, &mut evidence);
        }
        let next_step = self.next_step(cause, group);
        costs.finding(group, cause.kind(), cause.title(), evidence, &next_step)
    }

    fn cite_share_of_stalls(&self, group: &Group, evidence: &mut Evidence) {
        let costs = self.costs;
        let Some(total) = costs
            .stall_of_function(group.worst())
            .filter(|&all| all > 0.0)
        else {
            return;
        };
        let stalls = group
            .lines()
            .filter_map(|(line, _)| costs.stats[line].stall);
        let percent = 100.0 * stalls.sum::<f64>() / total;
        evidence.record("stall_percent", percent);
        evidence.say(format!("s_nop has {percent:.1}% of all stalls."));
    }

    /// Whether most of a group's cost is in waits for instructions that pass a test.
    fn mostly_awaits(&self, group: &Group, test: impl Fn(&Line) -> bool) -> bool {
        group.fraction_where(|line| self.awaited(line).is_some_and(&test)) > 0.5
    }

    fn next_step(&self, cause: Cause, group: &Group) -> String {
        let costs = self.costs;
        let has_long_lead = |line| {
            let dependency = self.blamed.get(&line);
            dependency.is_some_and(|dependency| dependency.mean_lead >= LONG_LEAD_CYCLES)
        };
        let is_early = group.fraction_where(has_long_lead) > 0.5;
        let is_in_loop = group.fraction_where(|line| costs.is_in_loop(line)) > 0.5;
        let advice = match cause {
            Cause::DmaDrain if is_in_loop => {
                "Prefetch deeper: add a stage of buffers in LDS, and wait with vmcnt(N) for the \
                 oldest stage only, so that the newer loads stay in flight."
            }
            Cause::LoadInLoop | Cause::LoadOnce if is_early => {
                "The loads are issued early enough for an idle memory, so the memory is busy. Move \
                 fewer bytes, or make more of them hit in the caches."
            }
            Cause::LoadInLoop => {
                "Issue the loads an iteration ahead, or unroll the loop so that several are in \
                 flight."
            }
            Cause::DmaDrain | Cause::LoadOnce => {
                "Issue all the loads before the first is used, and give each wave more work to do \
                 meanwhile."
            }
            Cause::Scratch => {
                "Keep fewer values alive, and index private arrays only by constants, so that they \
                 stay in registers."
            }
            Cause::Atomic => {
                "Combine the values within each wave or workgroup first, so that fewer atomics \
                 remain."
            }
            Cause::Store => "Store results as soon as they are ready, or give each wave more work.",
            Cause::Lds => {
                "Read from LDS earlier, put independent work between a read and its use, and check \
                 for bank conflicts."
            }
            Cause::Scalar if is_in_loop => {
                "Load the scalar values before the loop, or an iteration ahead."
            }
            Cause::Scalar => {
                "Give each wave more work, so that the loading of its arguments matters less. From \
                 MI300 on, the compiler can also preload the arguments."
            }
            Cause::Barrier => {
                "A barrier shows the wait for the slowest wave, so first mend the stalls before \
                 it. Then use fewer barriers, as double buffering allows, or make room for another \
                 workgroup on the CU."
            }
            Cause::Hazard => {
                "An s_nop pads the time between an instruction and the use of its result, mostly \
                 after matrix instructions. Put independent instructions there, such as those of \
                 a second accumulator."
            }
        };
        let is_load = matches!(cause, Cause::LoadInLoop | Cause::LoadOnce);
        if is_load && self.mostly_awaits(group, access::is_narrow) {
            return format!("{advice} Wider loads, of up to 16 bytes for each lane, help too.");
        }
        advice.into()
    }
}
