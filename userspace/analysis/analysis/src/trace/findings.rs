//! The findings of a thread trace: the waits that cost most, and the queues that are full.
//!
//! `docs/traces.md` lists the thresholds, and has to change with them.

use std::cmp::Reverse;

use gpmu_profile::trace::{Line, Trace};
use gpmu_sqtt::isa::{Class, Counter};
use gpmu_text::thousands;

use super::costs::InstructionStats;
use super::deps::Dependency;
use super::instruction::{UNKNOWN_LINE, file_name, function_name};
use crate::findings::{Finding, rank};

/// A smaller share of the cycles gets no finding, because there is too little to gain.
const MIN_SHARE: f64 = 0.03;
/// Only this many waits get a finding, and each names only this many loads, to keep a report short.
const MAX_WAITS: usize = 5;
const MAX_LOADS: usize = 3;
/// A shorter mean stall, in cycles, is the ordinary arbitration between waves and no full FIFO.
const MIN_FIFO_STALL: f64 = 8.0;

/// A queue that stalls the instructions of some classes when it is full.
struct Fifo {
    kind: &'static str,
    unit: &'static str,
    classes: &'static [Class],
    next_step: &'static str,
}

const FIFOS: [Fifo; 2] = [
    Fifo {
        kind: "lds-fifo",
        unit: "LDS",
        classes: &[Class::Lds],
        next_step: "Spread the LDS instructions out between other work, use wider ones, and check \
                    for bank conflicts.",
    },
    Fifo {
        kind: "vmem-fifo",
        unit: "vector memory",
        classes: &[Class::Vmem, Class::Flat],
        next_step: "Spread the memory instructions out between other work, and use wider, \
                    coalesced ones.",
    },
];

/// What waves wait for at an instruction, and what to do about it.
struct WaitCause {
    kind: &'static str,
    awaited: &'static str,
    next_step: &'static str,
}

const BARRIER: WaitCause = WaitCause {
    kind: "barrier",
    awaited: "each other",
    next_step: "Even out the work before it, give the SIMD waves of another workgroup, or use \
                fewer barriers by double buffering.",
};
const STORE_DRAIN: WaitCause = WaitCause {
    kind: "store-drain",
    awaited: "their stores",
    next_step: "Store results earlier, or give each wave more work.",
};
const LDS_WAIT: WaitCause = WaitCause {
    kind: "lds-wait",
    awaited: "LDS",
    next_step: "Read from LDS earlier, put independent work between the read and its use, and \
                check for bank conflicts.",
};
const SCALAR_WAIT: WaitCause = WaitCause {
    kind: "scalar-wait",
    awaited: "a scalar load",
    next_step: "Load arguments and constants earlier, or give each wave more work.",
};
const MEMORY_WAIT: WaitCause = WaitCause {
    kind: "memory-wait",
    awaited: "memory",
    next_step: "Issue the load earlier, for instance one iteration ahead, or run more waves on \
                the SIMD.",
};

/// The findings of a trace, the weightiest first. `stats` has the sums of each of its lines.
pub fn findings(
    trace: &Trace,
    stats: &[InstructionStats],
    dependencies: &[Dependency],
) -> Vec<Finding> {
    let total_exposed: f64 = stats.iter().map(InstructionStats::exposed).sum();
    let costs = Costs {
        trace,
        stats,
        total_exposed: total_exposed.max(1.0),
    };
    let mut findings = Vec::new();
    for line in costs.costliest_waits() {
        findings.push(costs.wait_finding(line, dependencies));
    }
    for fifo in &FIFOS {
        findings.extend(costs.fifo_finding(fifo));
    }
    rank(&mut findings);
    findings
}

/// A trace with the cost of each of its lines.
struct Costs<'a> {
    trace: &'a Trace,
    stats: &'a [InstructionStats],
    /// The exposed latency of all lines. It is at least 1, so that it can be a divisor.
    total_exposed: f64,
}

impl Costs<'_> {
    /// The indices of the lines that have one of some classes.
    fn lines_of(&self, classes: &[Class]) -> Vec<usize> {
        (UNKNOWN_LINE as usize + 1..self.stats.len())
            .filter(|&line| classes.contains(&self.trace.lines[line].instruction.class))
            .collect()
    }

    fn exposed(&self, line: usize) -> f64 {
        self.stats[line].exposed()
    }

    fn stall(&self, line: usize) -> f64 {
        self.stats[line].stall.unwrap_or(0.0)
    }

    /// The lines of the waits that deserve a finding, the costliest first.
    fn costliest_waits(&self) -> Vec<usize> {
        let mut waits = self.lines_of(&[Class::Wait, Class::Barrier, Class::End]);
        waits.retain(|&line| self.exposed(line) >= MIN_SHARE * self.total_exposed);
        waits.sort_by(|&a, &b| self.exposed(b).total_cmp(&self.exposed(a)));
        waits.truncate(MAX_WAITS);
        waits
    }

    fn wait_finding(&self, line: usize, dependencies: &[Dependency]) -> Finding {
        let wait = &self.trace.lines[line];
        let mut evidence = format!("It takes {}.", self.describe_cost(line));
        let cause = match wait.instruction.class {
            Class::Barrier => BARRIER,
            Class::End => STORE_DRAIN,
            _ => {
                let loads = awaited_loads(line, dependencies);
                if !loads.is_empty() {
                    evidence += &format!(" It waits for {}.", self.describe_loads(&loads));
                }
                self.cause_of_wait(wait, &loads)
            }
        };
        let finding = Finding::new(
            cause.kind,
            self.exposed(line) / self.total_exposed,
            format!("Waves wait for {} at {}", cause.awaited, describe(wait)),
            evidence,
            cause.next_step,
        );
        self.located_at(line, finding)
    }

    fn cause_of_wait(&self, wait: &Line, loads: &[&Dependency]) -> WaitCause {
        let Some(worst) = loads.first() else {
            return cause_from_counters(wait);
        };
        match self.trace.lines[worst.source_line()].instruction.class {
            Class::Lds => LDS_WAIT,
            Class::Smem => SCALAR_WAIT,
            _ => MEMORY_WAIT,
        }
    }

    /// The exposed latency of a line and its share, such as "1,200 cycles, 40.0% of the whole".
    fn describe_cost(&self, line: usize) -> String {
        let count = thousands(self.exposed(line) as u64);
        let percent = 100.0 * self.exposed(line) / self.total_exposed;
        if self.stats.iter().any(|stats| stats.hidden.is_some()) {
            format!("{count} cycles that no other work hid, {percent:.1}% of all such")
        } else if self.trace.samples.is_some() {
            format!("{count} samples, {percent:.1}% of the whole")
        } else {
            format!("{count} cycles, {percent:.1}% of the whole")
        }
    }

    fn describe_loads(&self, loads: &[&Dependency]) -> String {
        let mut parts = Vec::new();
        for load in loads.iter().take(MAX_LOADS) {
            let instruction = describe(&self.trace.lines[load.source_line()]);
            let lead = load.mean_lead;
            parts.push(format!("{instruction}, issued {lead:.0} cycles before it"));
        }
        if loads.len() > MAX_LOADS {
            parts.push(format!("and {} more", loads.len() - MAX_LOADS));
        }
        parts.join("; ")
    }

    fn fifo_finding(&self, fifo: &Fifo) -> Option<Finding> {
        let lines = self.lines_of(fifo.classes);
        let mut stall = 0.0;
        let mut exposed_stall = 0.0;
        let mut hits = 0.0;
        for &line in &lines {
            stall += self.stall(line);
            exposed_stall += self.exposed(line).min(self.stall(line));
            hits += self.stats[line].hits as f64;
        }
        let wave_time: f64 = self.stats.iter().map(InstructionStats::weight).sum();
        if stall < MIN_SHARE * wave_time || stall < MIN_FIFO_STALL * hits {
            return None;
        }

        let worst = lines
            .into_iter()
            .max_by(|&a, &b| self.stall(a).total_cmp(&self.stall(b)))?;
        let evidence = format!(
            "They stall for {:.0} cycles each, {:.1}% of all wave time, which is how a full FIFO \
             shows. The worst is {}.",
            stall / hits,
            100.0 * stall / wave_time,
            describe(&self.trace.lines[worst])
        );
        let finding = Finding::new(
            fifo.kind,
            exposed_stall / self.total_exposed,
            format!("Instructions for {} cannot issue", fifo.unit),
            evidence,
            fifo.next_step,
        );
        Some(self.located_at(worst, finding))
    }

    fn located_at(&self, line: usize, finding: Finding) -> Finding {
        Finding {
            kernel: function_name(&self.trace.lines[line]),
            instruction: Some((self.trace.run, line as u32)),
            ..finding
        }
    }
}

/// The dependencies of the wait on a line, the one with the most stall first.
fn awaited_loads(line: usize, dependencies: &[Dependency]) -> Vec<&Dependency> {
    let mut loads: Vec<&Dependency> = dependencies
        .iter()
        .filter(|dependency| dependency.wait_line() == line)
        .collect();
    loads.sort_by_key(|load| Reverse((load.stall, load.count)));
    loads
}

/// What a wait waits for, as far as its counters tell. PC samples and totals have no dependencies,
/// so this is all that is known of their waits.
fn cause_from_counters(wait: &Line) -> WaitCause {
    let waits_for = |counter| wait.instruction.waits_for(counter).is_some();
    // Before gfx12, which has `dscnt`, one counter stands for both LDS and scalar loads.
    let names_lds_counter = wait
        .text
        .as_ref()
        .is_some_and(|text| text.contains("dscnt"));
    if waits_for(Counter::Load) || waits_for(Counter::Store) {
        MEMORY_WAIT
    } else if waits_for(Counter::Scalar) {
        SCALAR_WAIT
    } else if names_lds_counter {
        LDS_WAIT
    } else {
        MEMORY_WAIT
    }
}

/// Names an instruction in a sentence, such as `'s_barrier' at 0x1a40 (gemm.hip:31)`.
fn describe(line: &Line) -> String {
    let mut text = format!("'{}'", line.shown());
    if let Some(pc) = line.address() {
        text += &format!(" at {:#x}", pc.vaddr);
    }
    if let Some(frame) = line.stack.first() {
        text += &format!(" ({}:{})", file_name(&frame.file), frame.line);
    }
    text
}
