//! Finding loops in the paths that waves took.
//!
//! A branch to a lower address is not always a loop, because compilers move rare blocks to the end of a
//! function, and those jump back. A loop is a cycle in the graph of the instructions that followed each other:
//!
//! ```text
//! 1 -> 9 -> 2 -> 3 -> 4 -> 5      9 -> 2 jumps back, but no wave comes to 9 again: it is no loop.
//!                ^____|           3 and 4 are a loop, and its header is 3, where waves enter it.
//! ```
//!
//! Each strongly connected component of the graph is a loop. Without the edges that lead back to its
//! header, the components that remain are the loops inside it. An iteration starts at the header.

use std::ops::Range;

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::Event;
use gpmu_sqtt::isa::Class;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::Selection;
use super::flow::Loop;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Body;

/// Loops that are nested deeper count as part of the one at this depth.
const MAX_DEPTH: usize = 16;
/// Deeper calls are taken for jumps.
const MAX_CALLS: usize = 64;

/// One loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopBody {
    /// The index of the line at which waves enter it.
    header: u32,
    /// The indices of its lines, in order. Those of the functions that it calls are not among them.
    lines: Vec<u32>,
    depth: usize,
}

/// Calls `step` with each instruction of a wave that has an address, and with the line that came before
/// it in the same call of its function. So a call is followed by the instruction to which it returns.
fn walk(trace: &Trace, wave: &Wave, mut step: impl FnMut(Option<u32>, Event)) {
    let function = |line: u32| &trace.lines[line as usize].function;
    let mut previous: Option<u32> = None;
    let mut call_sites: Vec<u32> = Vec::new();
    for event in wave.instructions() {
        let line = event.site();
        if line == 0 {
            previous = None;
            continue;
        }
        let jump =
            previous.filter(|&from| trace.lines[from as usize].instruction.class == Class::SetPc);
        if let Some(from) = jump.filter(|&from| function(from) != function(line)) {
            if call_sites
                .last()
                .is_some_and(|&site| function(site) == function(line))
            {
                previous = call_sites.pop();
            } else if call_sites.len() < MAX_CALLS {
                call_sites.push(from);
                previous = None;
            }
        }
        step(previous, event);
        previous = Some(line);
    }
}

/// How often waves went from each line to another. Line 0 stands for where a path begins.
struct Edges(Vec<Vec<Edge>>);

#[derive(Clone, Copy)]
struct Edge {
    to: u32,
    count: u64,
}

impl Edges {
    fn of(trace: &Trace, selection: &Selection) -> Self {
        let mut edges = vec![Vec::<Edge>::new(); trace.lines.len()];
        for (_, wave) in selection.waves(trace) {
            walk(trace, wave, |from, event| {
                let own = &mut edges[from.unwrap_or(0) as usize];
                match own.iter_mut().find(|edge| edge.to == event.site()) {
                    Some(edge) => edge.count += 1,
                    None => own.push(Edge {
                        to: event.site(),
                        count: 1,
                    }),
                }
            });
        }
        Self(edges)
    }

    /// Adds the loops among some lines, and the loops inside those. `outer` is the header of the loop that
    /// the lines make up, or 0.
    fn add_loops(&self, lines: &[u32], outer: u32, depth: usize, found: &mut Vec<LoopBody>) {
        let mut graph = DiGraphMap::<u32, u64, foldhash::fast::FixedState>::default();
        for &from in lines {
            for edge in &self.0[from as usize] {
                if edge.to != outer && lines.binary_search(&edge.to).is_ok() {
                    graph.add_edge(from, edge.to, edge.count);
                }
            }
        }
        for mut component in kosaraju_scc(&graph) {
            if component.len() == 1 && !graph.contains_edge(component[0], component[0]) {
                continue;
            }
            component.sort_unstable();
            // A wave that is restored enters a loop anywhere, so the commonest entry is the header.
            let entries = |line: u32| -> u64 {
                let incoming = graph.edges_directed(line, petgraph::Incoming);
                let from_outside =
                    incoming.filter(|(from, ..)| component.binary_search(from).is_err());
                from_outside.map(|(.., count)| count).sum()
            };
            let Some(&header) = component.iter().rev().max_by_key(|&&line| entries(line)) else {
                continue;
            };
            if depth + 1 < MAX_DEPTH {
                self.add_loops(&component, header, depth + 1, found);
            }
            found.push(LoopBody {
                header,
                lines: component,
                depth,
            });
        }
    }
}

/// The loops that the selected waves went round, by address and outermost first.
pub fn find(trace: &Trace, selection: &Selection) -> Vec<LoopBody> {
    let lines: Vec<u32> = (0..trace.lines.len() as u32).collect();
    let mut found = Vec::new();
    Edges::of(trace, selection).add_loops(&lines, 0, 0, &mut found);
    found.sort_by_key(|body| (body.lines[0], body.depth));
    found
}

impl LoopBody {
    /// Whether the line at an index is in the loop.
    pub fn contains(&self, line: u32) -> bool {
        self.lines.binary_search(&line).is_ok()
    }

    /// How many loops are around it.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The cycles of each iteration of a wave, with those of the functions that it called.
    pub fn iterations(&self, wave: &Wave) -> Vec<Range<u64>> {
        let span = self.lines[0]..=self.lines[self.lines.len() - 1];
        let mut iterations: Vec<Range<u64>> = Vec::new();
        for event in wave
            .events
            .iter()
            .filter(|event| span.contains(&event.site()))
        {
            if event.site() == self.header {
                iterations.push(event.time()..event.end());
            } else if let Some(current) = iterations
                .last_mut()
                .filter(|_| self.contains(event.site()))
            {
                current.end = event.end().max(current.end);
            }
        }
        iterations
    }

    /// The loop's row, if any selected wave began an iteration in the selection's range.
    pub(super) fn summarise(&self, trace: &Trace, selection: &Selection) -> Option<Loop> {
        let mut waves = 0;
        let mut cycles: Vec<u64> = Vec::new();
        for (_, wave) in selection.waves(trace) {
            let before = cycles.len();
            for iteration in self.iterations(wave) {
                if selection
                    .range
                    .as_ref()
                    .is_none_or(|range| range.contains(&iteration.start))
                {
                    cycles.push(iteration.end - iteration.start);
                }
            }
            waves += usize::from(cycles.len() > before);
        }
        let ends = (self.lines[0], self.lines[self.lines.len() - 1]);
        let first = &trace.lines[ends.0 as usize];
        let last = &trace.lines[ends.1 as usize];
        Some(Loop {
            lines: ends,
            codeobj: first.pc.object,
            first_vaddr: first.pc.vaddr,
            last_vaddr: last.pc.vaddr,
            instructions: self.lines.len() as u32,
            depth: self.depth,
            iterations: cycles.len() as u64,
            iterations_per_wave: cycles.len() as f64 / waves as f64,
            mean_cycles: cycles.iter().map(|&length| length as f64).sum::<f64>()
                / cycles.len() as f64,
            min_cycles: *cycles.iter().min()?,
            max_cycles: *cycles.iter().max()?,
            source: last.stack.last().map(ToString::to_string),
        })
    }
}
