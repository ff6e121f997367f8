//! Builds the tree of a flame graph. Its leaves are instructions, and their widths are cycles.

use std::collections::BTreeMap;

use gpmu_code::name;
use gpmu_profile::trace::{Frame, Line, Wave};
use gpmu_sqtt::Place;
use serde::{Deserialize, Serialize};

use super::analysis::TraceAnalysis;
use super::clip::RangeRule;
use super::costs::{Mode, StatsOptions, instruction_stats};
use super::events::visit_events;
use super::instruction::file_name;
use super::markers::{Marker, markers};
use super::selection::Selection;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::flame;

/// Only the outermost frames of a deeper inline stack are shown, which bounds the tree's depth.
const MAX_INLINE_DEPTH: usize = 64;

/// Which frames are put above an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stacking {
    /// The instruction's function and class.
    #[default]
    Instruction,
    /// The instruction's source file and line.
    Source,
    /// The instruction's function, and the calls through which it was inlined there.
    Inline,
    /// The instruction's function, and the marker scopes that its wave was in.
    Marker,
}

/// What [`flame_graph`] draws.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FlameOptions {
    /// How the selection's range counts the events that cross its ends.
    pub range_rule: RangeRule,
    /// Which frames are put above each instruction.
    pub stacking: Stacking,
    /// Whether to count only the exposed latency, and leave out the hidden cycles.
    pub exposed_only: bool,
}

/// A frame of a flame graph, with the frames below it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Flame {
    /// The label of the frame.
    pub name: String,
    /// The cycles of the frame, including those of the frames below it.
    pub cycles: u64,
    /// The index in the trace's lines, if the frame is an instruction.
    pub line: Option<u32>,
    /// The frames directly below this one, in order of name.
    pub children: Vec<Flame>,
}

/// The path from the root to one instruction.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Stack {
    frames: Vec<String>,
    line: u32,
    cycles: u64,
}

impl Flame {
    fn new(name: String) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    /// Adds a stack. Stacks come in sorted order, so only the last child can have the same name.
    fn add(&mut self, stack: Stack) {
        let mut frame = self;
        frame.cycles = frame.cycles.saturating_add(stack.cycles);
        for name in stack.frames {
            if frame.children.last().is_none_or(|last| last.name != name) {
                frame.children.push(Flame::new(name));
            }
            let last = frame.children.len() - 1;
            frame = &mut frame.children[last];
            frame.cycles = frame.cycles.saturating_add(stack.cycles);
        }
        frame.line = Some(stack.line);
    }
}

/// Cycles, by the index of their line.
type CyclesByLine = BTreeMap<u32, u64>;
/// Cycles, by the names of the marker scopes that were open, outermost first, and then by line.
type CyclesByScopes = BTreeMap<Vec<String>, CyclesByLine>;

/// The flame graph of the latency and idle time of the selected events.
pub fn flame_graph(
    analysis: &TraceAnalysis,
    selection: &Selection,
    options: FlameOptions,
) -> Flame {
    let by_scopes = if options.stacking == Stacking::Marker && !analysis.waves.is_empty() {
        cycles_by_scopes(analysis, selection, options)
    } else {
        BTreeMap::from([(Vec::new(), cycles_by_line(analysis, selection, options))])
    };

    let mut stacks = Vec::new();
    for (scopes, by_line) in by_scopes {
        for (index, cycles) in by_line {
            if cycles == 0 {
                continue;
            }
            let line = &analysis.lines[index as usize];
            let mut frames = frames_above(line, options.stacking);
            frames.extend_from_slice(&scopes);
            frames.push(instruction_label(line));
            stacks.push(Stack {
                frames,
                line: index,
                cycles,
            });
        }
    }
    stacks.sort();

    let mut root = Flame::new("all".into());
    for stack in stacks {
        root.add(stack);
    }
    root
}

fn cycles_by_line(
    analysis: &TraceAnalysis,
    selection: &Selection,
    options: FlameOptions,
) -> CyclesByLine {
    let stats_options = StatsOptions {
        range_rule: options.range_rule,
        mode: Mode::Sum,
        with_hidden: options.exposed_only,
    };
    let stats = instruction_stats(analysis, selection, stats_options);
    let cycles = stats.iter().map(|stats| stats.exposed() as u64);
    (0..).zip(cycles).collect()
}

fn cycles_by_scopes(
    analysis: &TraceAnalysis,
    selection: &Selection,
    options: FlameOptions,
) -> CyclesByScopes {
    let mut scopes_of_slot: BTreeMap<(u32, Place), Vec<Marker>> = BTreeMap::new();
    for marker in markers(analysis, selection) {
        if marker.end.is_some() {
            let slot = (marker.se, marker.place());
            scopes_of_slot.entry(slot).or_default().push(marker);
        }
    }

    let hidden = options.exposed_only.then(|| analysis.hidden());
    let mut by_scopes = CyclesByScopes::new();
    for (index, wave) in selection.waves(analysis) {
        let scopes = scopes_of_slot.get(&(analysis.se(wave), wave.place));
        let mut scopes = OpenScopes::new(wave, scopes.map_or(&[], Vec::as_slice));
        let hidden_in_wave = hidden.map_or(&[][..], |hidden| &hidden[index]);
        visit_events(wave, selection, options.range_rule, |selected| {
            let event = wave.events[selected.index];
            scopes.advance_to(event.time(), &mut by_scopes);
            let cycles = selected.cost.latency + selected.cost.idle;
            let exposed = cycles.saturating_sub(selected.hidden_cycles(hidden_in_wave));
            *scopes.pending.entry(event.site()).or_default() += exposed;
        });
        scopes.flush(&mut by_scopes);
    }
    by_scopes
}

/// Follows the marker scopes of a wave through time.
struct OpenScopes<'a> {
    /// The scopes that have not begun yet, in order.
    coming: &'a [Marker],
    /// The scopes that are open, outermost first.
    open: Vec<&'a Marker>,
    /// The cycles since `open` last changed. Collecting them here saves copying the names of the
    /// scopes for every event.
    pending: CyclesByLine,
}

impl<'a> OpenScopes<'a> {
    /// Starts at the beginning of a wave. `scopes` are those of all waves that had its slot.
    fn new(wave: &Wave, scopes: &'a [Marker]) -> Self {
        let of_earlier_waves = scopes.partition_point(|scope| scope.begin < wave.begin);
        Self {
            coming: &scopes[of_earlier_waves..],
            open: Vec::new(),
            pending: CyclesByLine::new(),
        }
    }

    fn advance_to(&mut self, cycle: u64, by_scopes: &mut CyclesByScopes) {
        let has_begun = |scope: &Marker| scope.begin <= cycle;
        let has_ended = |scope: &Marker| scope.end <= Some(cycle);
        let any_begins = self.coming.first().is_some_and(has_begun);
        let any_ends = self.open.last().copied().is_some_and(has_ended);
        if !any_begins && !any_ends {
            return;
        }
        self.flush(by_scopes);
        let begun = self.coming.iter().take_while(|scope| has_begun(scope));
        let (begun, coming) = self.coming.split_at(begun.count());
        self.coming = coming;
        self.open.extend(begun);
        self.open.retain(|scope| !has_ended(scope));
    }

    /// Adds the pending cycles to those of the scopes that are open.
    fn flush(&mut self, by_scopes: &mut CyclesByScopes) {
        let names = self.open.iter().map(|scope| scope.name.clone()).collect();
        let by_line = by_scopes.entry(names).or_default();
        for (line, cycles) in std::mem::take(&mut self.pending) {
            *by_line.entry(line).or_default() += cycles;
        }
    }
}

/// The labels of the frames above an instruction, outermost first, without any marker scopes.
fn frames_above(line: &Line, stacking: Stacking) -> Vec<String> {
    let function = if line.function.is_empty() {
        "unknown function".into()
    } else {
        name::short(&line.function)
    };
    match (stacking, line.stack.first()) {
        (Stacking::Instruction, _) => vec![function, line.instruction.class.name().into()],
        (Stacking::Marker, _) => vec![function],
        (Stacking::Source | Stacking::Inline, None) => vec![function, "no source".into()],
        (Stacking::Source, Some(innermost)) => {
            vec![innermost.file.clone(), location_label(innermost)]
        }
        (Stacking::Inline, Some(_)) => {
            let calls = line.stack.iter().rev().take(MAX_INLINE_DEPTH);
            let mut frames = vec![function];
            frames.extend(calls.map(call_label));
            frames
        }
    }
}

fn instruction_label(line: &Line) -> String {
    match line.address() {
        Some(pc) => format!("{:#x} {}", pc.vaddr, line.shown()),
        None => line.shown(),
    }
}

fn location_label(frame: &Frame) -> String {
    format!("{}:{}", file_name(&frame.file), frame.line)
}

fn call_label(frame: &Frame) -> String {
    match &frame.function {
        Some(function) => format!("{} {}", name::short(function), location_label(frame)),
        None => location_label(frame),
    }
}
