//! The stacks of a flame graph.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Frame, Line};
use serde::Serialize;

use super::costs::{self, Mode};
use super::{RangeRule, Selection, TraceAnalysis, markers};
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::{flame, flame_by_rule};

/// What the frames above an instruction are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stacking {
    /// Its function and its class.
    #[default]
    Instruction,
    /// Its file and line.
    Source,
    /// The calls that it was inlined into.
    Inline,
    /// The scopes that its wave was in.
    Marker,
}

/// A frame, and those below it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Flame {
    /// Its label.
    pub name: String,
    /// Its cycles, with those below it.
    pub cycles: u64,
    /// Of an instruction, the index of its line.
    pub line: Option<u32>,
    /// The frames below, by name.
    pub children: Vec<Flame>,
}

impl Flame {
    /// Adds a stack. Stacks come sorted.
    fn add(&mut self, stack: Vec<String>, line: u32, cycles: u64) {
        let mut frame = self;
        frame.cycles = frame.cycles.saturating_add(cycles);
        for name in stack {
            if frame.children.last().is_none_or(|last| last.name != name) {
                frame.children.push(Flame {
                    name,
                    ..Flame::default()
                });
            }
            let last = frame.children.len() - 1;
            frame = &mut frame.children[last];
            frame.cycles = frame.cycles.saturating_add(cycles);
        }
        frame.line = Some(line);
    }
}

fn frames(line: &Line, stacking: Stacking) -> Vec<String> {
    let function = if line.function.is_empty() {
        "unknown function".into()
    } else {
        gpmu_code::name::short(&line.function)
    };
    let place = |frame: &Frame| {
        format!(
            "{}:{}",
            frame.file.rsplit('/').next().unwrap_or_default(),
            frame.line
        )
    };
    let called = |frame: &Frame| {
        frame.function.as_ref().map_or_else(
            || place(frame),
            |name| format!("{} {}", gpmu_code::name::short(name), place(frame)),
        )
    };
    match (stacking, line.stack.first()) {
        (Stacking::Instruction, _) => vec![function, line.instruction.class.name().into()],
        (Stacking::Marker, _) => vec![function],
        (_, None) => vec![function, "no source".into()],
        (Stacking::Source, Some(frame)) => vec![frame.file.clone(), place(frame)],
        (Stacking::Inline, _) => [function]
            .into_iter()
            .chain(line.stack.iter().rev().take(64).map(called))
            .collect(),
    }
}

/// The cycles of each line under each stack of markers.
fn under_markers(
    study: &TraceAnalysis,
    selection: &Selection,
    rule: RangeRule,
    is_exposed: bool,
) -> BTreeMap<Vec<String>, BTreeMap<u32, u64>> {
    let (mut stacks, mut scopes) = (
        BTreeMap::<Vec<String>, BTreeMap<u32, u64>>::new(),
        BTreeMap::<_, Vec<_>>::new(),
    );
    markers::markers(study, selection)
        .into_iter()
        .filter(|one| one.end.is_some())
        .for_each(|one| scopes.entry((one.se, one.place())).or_default().push(one));
    for (number, wave) in selection.waves(study) {
        let scopes = scopes
            .get(&(study.se(wave), wave.place))
            .map_or(&[][..], |scopes| {
                &scopes[scopes.partition_point(|one| one.begin < wave.begin)..]
            });
        let (mut coming, mut open, mut lines) = (
            scopes.iter().peekable(),
            Vec::<&markers::Marker>::new(),
            BTreeMap::new(),
        );
        let mut flush = |open: &[&markers::Marker], lines: &mut BTreeMap<u32, u64>| {
            let sums = stacks
                .entry(open.iter().map(|one| one.name.clone()).collect())
                .or_default();
            std::mem::take(lines)
                .into_iter()
                .for_each(|(line, cycles)| *sums.entry(line).or_default() += cycles);
        };
        costs::each_part(selection, rule, wave, |part| {
            let costs::Part { index, cost, .. } = part;
            let time = wave.events[index].time();
            if coming.peek().is_some_and(|next| next.begin <= time)
                || open.last().is_some_and(|last| last.end <= Some(time))
            {
                flush(&open, &mut lines);
                open.extend(std::iter::from_fn(|| {
                    coming.next_if(|next| next.begin <= time)
                }));
                open.retain(|one| one.end > Some(time));
            }
            let hidden = if is_exposed {
                part.hidden(study.hidden()[number][index])
            } else {
                0
            };
            *lines.entry(wave.events[index].site()).or_default() +=
                (cost.latency + cost.idle).saturating_sub(hidden);
        });
        flush(&open, &mut lines);
    }
    stacks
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

/// The flame graph of the latency and idle time of the selected events.
pub fn flame_graph(study: &TraceAnalysis, selection: &Selection, options: FlameOptions) -> Flame {
    let FlameOptions {
        range_rule: rule,
        stacking,
        exposed_only: is_exposed,
    } = options;
    let plain = || {
        (0..)
            .zip(costs::instruction_stats(
                study,
                selection,
                costs::StatsOptions {
                    range_rule: rule,
                    mode: Mode::Sum,
                    with_hidden: is_exposed,
                },
            ))
            .map(|(line, figures)| (line, figures.exposed() as u64))
            .collect()
    };
    let has_markers = stacking == Stacking::Marker && !study.waves.is_empty();
    let sums = if has_markers {
        under_markers(study, selection, rule, is_exposed)
    } else {
        BTreeMap::from([(Vec::new(), plain())])
    };
    let mut stacks = Vec::new();
    for (scopes, lines) in sums {
        for (index, cycles) in lines.into_iter().filter(|&(_, cycles)| cycles > 0) {
            let line = &study.lines[index as usize];
            let leaf = match line.address() {
                Some(pc) => format!("{:#x} {}", pc.vaddr, line.shown()),
                None => line.shown(),
            };
            stacks.push((
                [frames(line, stacking), scopes.clone(), vec![leaf]].concat(),
                index,
                cycles,
            ));
        }
    }
    stacks.sort();
    let mut root = Flame {
        name: "all".into(),
        ..Flame::default()
    };
    stacks
        .into_iter()
        .for_each(|(stack, line, cycles)| root.add(stack, line, cycles));
    root
}
