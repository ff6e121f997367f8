//! Instructions that share one cause, and what they cost together.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Line, Trace};
use gpmu_text::thousands;

use crate::findings::{Diagnosis, Evidence, MIN_GAIN_PERCENT, Site};
use crate::trace::classes::{StallClass, class_of_each_line};
use crate::trace::costs::InstructionStats;
use crate::trace::instruction::{UNKNOWN_LINE, file_name, function_name};

/// An instruction with less of its group's cost is not counted among the group's places.
const MIN_SITE_FRACTION: f64 = 0.02;
/// The evidence names at most this many addresses, and the data has at most this many.
const NAMED_ADDRESSES: usize = 6;
const MAX_SITES: usize = 20;

/// What all instructions of one function cost.
#[derive(Clone, Copy, Default)]
struct FunctionCost {
    total: InstructionStats,
    /// The hits of its first instruction, which every wave or call runs once.
    entries: u64,
}

/// A trace with the cost and the class of each of its lines.
pub(super) struct Costs<'a> {
    pub(super) trace: &'a Trace,
    pub(super) stats: &'a [InstructionStats],
    classes: Vec<StallClass>,
    functions: BTreeMap<&'a str, FunctionCost>,
    total_weight: f64,
    /// The most that can be gained while the busiest pipe keeps its work.
    headroom_percent: f64,
}

/// Some lines of one function, each with the cycles or samples that it loses, the costliest first.
pub(super) struct Group {
    lines: Vec<(usize, f64)>,
}

impl Group {
    /// The index of the costliest line.
    pub(super) fn worst(&self) -> usize {
        self.lines.first().map_or(0, |&(line, _)| line)
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = (usize, f64)> {
        self.lines.iter().copied()
    }

    pub(super) fn cost(&self) -> f64 {
        self.lines.iter().map(|(_, cost)| cost).sum()
    }

    /// The fraction of the cost that falls on the lines which pass a test.
    pub(super) fn fraction_where(&self, test: impl Fn(usize) -> bool) -> f64 {
        let passing = self.lines().filter(|&(line, _)| test(line));
        passing.map(|(_, cost)| cost).sum::<f64>() / self.cost()
    }
}

impl<'a> Costs<'a> {
    pub(super) fn new(
        trace: &'a Trace,
        stats: &'a [InstructionStats],
        headroom_percent: f64,
    ) -> Self {
        let mut functions: BTreeMap<&str, FunctionCost> = BTreeMap::new();
        for (line, &line_stats) in trace.lines.iter().zip(stats) {
            let function = functions.entry(&line.function).or_default();
            function.total = [function.total, line_stats].into_iter().sum();
            if function.entries == 0 && line.instruction.size > 0 {
                function.entries = line_stats.hits;
            }
        }
        Self {
            trace,
            stats,
            classes: class_of_each_line(trace),
            functions,
            total_weight: stats.iter().map(InstructionStats::weight).sum(),
            headroom_percent,
        }
    }

    pub(super) fn line(&self, index: usize) -> &'a Line {
        &self.trace.lines[index]
    }

    pub(super) fn class(&self, line: usize) -> StallClass {
        self.classes[line]
    }

    fn function_of(&self, line: usize) -> FunctionCost {
        self.functions[&*self.line(line).function]
    }

    /// Whether waves ran a line more than once. PC samples do not tell.
    pub(super) fn is_in_loop(&self, line: usize) -> bool {
        self.trace.samples.is_none() && self.stats[line].hits > self.function_of(line).entries
    }

    /// Whether a line is the first of its function.
    pub(super) fn is_entry(&self, line: usize) -> bool {
        line <= 1 || self.line(line - 1).function != self.line(line).function
    }

    /// The stall of all instructions of the function that a line is in.
    pub(super) fn stall_of_function(&self, line: usize) -> Option<f64> {
        self.function_of(line).total.stall
    }

    /// Puts the lines of each function into groups. `classify` gives a line's cause and what it
    /// loses, if it belongs to any group. Only the groups that are worth a finding are returned.
    pub(super) fn groups<Cause: Ord>(
        &self,
        classify: impl Fn(usize) -> Option<(Cause, f64)>,
    ) -> Vec<(Cause, Group)> {
        let mut lines_of_cause: BTreeMap<(&str, Cause), Vec<(usize, f64)>> = BTreeMap::new();
        let known_lines = UNKNOWN_LINE as usize + 1..self.stats.len().min(self.classes.len());
        for line in known_lines.filter(|&line| self.stats[line].hits > 0) {
            if let Some((cause, cost)) = classify(line).filter(|&(_, cost)| cost > 0.0) {
                let key = (&*self.line(line).function, cause);
                lines_of_cause.entry(key).or_default().push((line, cost));
            }
        }
        let mut groups = Vec::new();
        for ((_, cause), mut lines) in lines_of_cause {
            lines.sort_by(|(_, a), (_, b)| b.total_cmp(a));
            let group = Group { lines };
            if self.share_percent(&group).min(self.headroom_percent) >= MIN_GAIN_PERCENT {
                groups.push((cause, group));
            }
        }
        groups
    }

    /// The cost of a group as a percentage of all the time of its function.
    pub(super) fn share_percent(&self, group: &Group) -> f64 {
        100.0 * group.cost() / self.function_of(group.worst()).total.weight()
    }

    /// Starts the evidence of a group with its cost and its places. `noun` is what one of its
    /// instructions is called, such as "wait".
    pub(super) fn evidence(&self, group: &Group, noun: &str) -> Evidence {
        let (figure, quantity) = if self.trace.samples.is_some() {
            ("samples", "samples")
        } else if self.stats[group.worst()].hidden.is_some() {
            ("exposed_latency_cycles", "cycles of exposed latency")
        } else {
            ("latency_cycles", "cycles")
        };
        let cost = group.cost();
        let share = self.share_percent(group);
        let notable = group
            .lines()
            .filter(|&(_, own)| own >= MIN_SITE_FRACTION * cost);
        let notable: Vec<usize> = notable.map(|(line, _)| line).collect();

        let mut evidence = Evidence::default();
        evidence.record(figure, cost);
        evidence.record("wave_time_percent", share);
        evidence.record("instructions", group.lines.len() as f64);
        let worst = describe(self.line(group.worst()));
        let cost = thousands(cost.round() as u64);
        let cost = format!("{cost} {quantity}, {share:.1}% of the waves' time");
        // A cause that is spread thinly has few notable places, and is counted in full.
        let is_spread = group.fraction_where(|line| notable.contains(&line)) < 0.9;
        let count = if is_spread {
            group.lines.len()
        } else {
            notable.len()
        };
        if count == 1 {
            evidence.say(format!("The {noun} {worst} takes {cost}."));
            return evidence;
        }
        let addresses = notable.iter().filter_map(|&line| self.line(line).address());
        let addresses: Vec<String> = addresses.map(|pc| format!("{:#x}", pc.vaddr)).collect();
        let mut places = String::new();
        if !is_spread && (1..=NAMED_ADDRESSES).contains(&addresses.len()) {
            places = format!(" ({})", addresses.join(", "));
        }
        evidence.say(format!(
            "{count} {noun}s{places} take {cost}. The costliest is {worst}."
        ));
        evidence
    }

    /// Makes the finding of a group.
    pub(super) fn finding(
        &self,
        group: &Group,
        kind: &'static str,
        title: &str,
        evidence: Evidence,
        next_step: &str,
    ) -> Diagnosis {
        let gain_percent = self.share_percent(group).min(self.headroom_percent);
        let mut diagnosis = Diagnosis::new(kind, Some(gain_percent), title, evidence, next_step);
        for (index, cost) in group.lines().take(MAX_SITES) {
            let line = self.line(index);
            diagnosis.sites.push(Site {
                instruction: line.into(),
                source: line.stack.first().map(ToString::to_string),
                cost,
            });
        }
        self.locate(diagnosis, group.worst())
    }

    /// Ties a finding to a line, and weighs it by the share that the line's function has of the
    /// run.
    pub(super) fn locate(&self, mut diagnosis: Diagnosis, line: usize) -> Diagnosis {
        diagnosis.finding.kernel = function_name(self.line(line));
        diagnosis.finding.instruction = Some((self.trace.run, line as u32));
        diagnosis.scale_weight(self.function_of(line).total.weight() / self.total_weight);
        diagnosis
    }
}

/// Names an instruction in a sentence, such as `'s_barrier' at 0x1a40 (gemm.hip:31)`.
pub(super) fn describe(line: &Line) -> String {
    let mut text = format!("'{}'", line.shown());
    if let Some(pc) = line.address() {
        text += &format!(" at {:#x}", pc.vaddr);
    }
    if let Some(frame) = line.stack.first() {
        text += &format!(" ({}:{})", file_name(&frame.file), frame.line);
    }
    text
}
