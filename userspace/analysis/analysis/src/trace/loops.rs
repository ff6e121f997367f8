//! Finds the loops in the paths that waves took.
//!
//! A branch to a lower address is not always a loop, because compilers move rare blocks to the end
//! of a function, and those jump back. A loop is a cycle in the graph of the instructions that
//! followed each other. In this example the numbers are lines, in order of address:
//!
//! ```text
//! 1 -> 9 -> 2 -> 3 -> 4 -> 5
//!                ^____|
//! ```
//!
//! The jump from 9 back to 2 is no loop, because no wave comes to 9 again. The lines 3 and 4 are a
//! loop. Its *header* is 3, where waves enter it, and an iteration starts each time that 3 runs.
//!
//! Each strongly connected component of the graph is a loop. Without the edges that lead back to
//! its header, the components that remain are the loops inside it.

use std::ops::Range;

use foldhash::fast::FixedState;
use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::isa::Class;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use super::instruction::UNKNOWN_LINE;
use super::selection::Selection;

/// Loops that are nested deeper than this count as part of the loop around them.
const MAX_LOOP_DEPTH: usize = 16;
/// Calls that are nested deeper than this are taken for jumps.
const MAX_CALL_DEPTH: usize = 64;

/// The instructions of one loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopBody {
    /// The index of the line at which waves enter the loop.
    header: u32,
    /// The indices of the loop's lines, in order, without those of the functions that it calls.
    /// There is at least one.
    lines: Vec<u32>,
    depth: usize,
}

impl LoopBody {
    /// Whether the line at an index is in the loop.
    pub fn contains(&self, line: u32) -> bool {
        self.lines.binary_search(&line).is_ok()
    }

    /// The number of loops that are around this one.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The index of the line at which waves enter the loop. It is in no loop inside this one.
    pub fn header(&self) -> u32 {
        self.header
    }

    /// The index of the loop's first line.
    pub fn first_line(&self) -> u32 {
        self.lines[0]
    }

    /// The index of the loop's last line.
    pub fn last_line(&self) -> u32 {
        self.lines[self.lines.len() - 1]
    }

    pub(super) fn line_count(&self) -> usize {
        self.lines.len()
    }

    /// The cycles of each iteration of a wave, including those of the functions that it called.
    pub fn iterations(&self, wave: &Wave) -> Vec<Range<u64>> {
        let mut iterations = Vec::new();
        let mut follower = LoopFollower::new(std::slice::from_ref(self));
        follower.follow(wave, |_, iteration| iterations.push(iteration));
        iterations
    }
}

/// Follows waves through several loops at once, in one pass over each wave.
pub(super) struct LoopFollower<'a> {
    bodies: &'a [LoopBody],
    /// For each line up to the last of any loop, the index of the innermost loop that it is in. A
    /// header is in no loop that is inside its own.
    innermost: Vec<Option<usize>>,
    /// For each loop, the one around it.
    outer: Vec<Option<usize>>,
    /// For each loop, the present wave's latest iteration.
    latest: Vec<Option<Range<u64>>>,
}

impl<'a> LoopFollower<'a> {
    pub(super) fn new(bodies: &'a [LoopBody]) -> Self {
        let mut outermost_first = Vec::from_iter(0..bodies.len());
        outermost_first.sort_by_key(|&index| bodies[index].depth);
        let last_line = bodies.iter().map(LoopBody::last_line).max().unwrap_or(0);
        let mut innermost = vec![None; last_line as usize + 1];
        let mut outer = vec![None; bodies.len()];
        for index in outermost_first {
            outer[index] = innermost[bodies[index].header as usize];
            for &line in &bodies[index].lines {
                innermost[line as usize] = Some(index);
            }
        }
        Self {
            bodies,
            innermost,
            outer,
            latest: vec![None; bodies.len()],
        }
    }

    /// Calls `visit` with the index of a loop and the cycles of each of its iterations. An
    /// iteration lasts from the header's event to the latest end of the loop's events after it.
    pub(super) fn follow(&mut self, wave: &Wave, mut visit: impl FnMut(usize, Range<u64>)) {
        let mut entered = Vec::new();
        // The events since the last change of loop or iteration are in `current`, and reach `end`.
        let mut current = None;
        let mut end = 0;
        for event in &wave.events {
            let innermost = self.innermost.get(event.site() as usize).copied().flatten();
            let begun = innermost.filter(|&index| self.bodies[index].header == event.site());
            if innermost != current || begun.is_some() {
                self.extend_iterations(current, end);
                current = innermost;
                end = 0;
            }
            if let Some(index) = begun {
                match self.latest[index].replace(event.time()..event.end()) {
                    Some(finished) => visit(index, finished),
                    None => entered.push(index),
                }
            }
            end = end.max(event.end());
        }
        self.extend_iterations(current, end);
        for index in entered {
            if let Some(last) = self.latest[index].take() {
                visit(index, last);
            }
        }
    }

    /// Makes the latest iterations of a loop and of those around it last at least until `end`.
    fn extend_iterations(&mut self, mut next: Option<usize>, end: u64) {
        while let Some(index) = next {
            if let Some(iteration) = &mut self.latest[index] {
                iteration.end = iteration.end.max(end);
            }
            next = self.outer[index];
        }
    }
}

/// The loops that the selected waves went round, in order of address and then outermost first.
pub fn find(trace: &Trace, selection: &Selection) -> Vec<LoopBody> {
    let all_lines: Vec<u32> = (0..trace.lines.len() as u32).collect();
    let mut loops = Vec::new();
    FlowGraph::new(trace, selection).add_loops(&all_lines, None, 0, &mut loops);
    loops.sort_by_key(|body| (body.first_line(), body.depth));
    loops
}

/// Calls `visit` with the two lines of each step that a wave took within one call of a function.
///
/// A call instruction is thus followed by the instruction to which it returns. The first line is
/// `None` where a path begins: at the start of the wave, in a function that was called, and after
/// an event without an address.
fn visit_steps(trace: &Trace, wave: &Wave, mut visit: impl FnMut(Option<u32>, u32)) {
    let function = |line: u32| &trace.lines[line as usize].function;
    let is_indirect_jump = |line: u32| trace.lines[line as usize].instruction.class == Class::SetPc;

    let mut previous: Option<u32> = None;
    let mut call_sites: Vec<u32> = Vec::new();
    for event in wave.instructions() {
        let line = event.site();
        if line == UNKNOWN_LINE {
            previous = None;
            continue;
        }
        if let Some(from) = previous {
            if is_indirect_jump(from) && function(from) != function(line) {
                let caller = call_sites.last().map(|&site| function(site));
                if caller == Some(function(line)) {
                    previous = call_sites.pop();
                } else if call_sites.len() < MAX_CALL_DEPTH {
                    call_sites.push(from);
                    previous = None;
                }
            }
        }
        visit(previous, line);
        previous = Some(line);
    }
}

/// How often waves went from each line to each other line.
struct FlowGraph {
    /// The edges that leave each line. Those of [`UNKNOWN_LINE`] lead to where paths begin.
    edges: Vec<Vec<Edge>>,
}

#[derive(Clone, Copy)]
struct Edge {
    to: u32,
    count: u64,
}

/// A part of a [`FlowGraph`]. Its nodes are lines, and the weight of an edge is its count.
type Subgraph = DiGraphMap<u32, u64, FixedState>;

impl FlowGraph {
    fn new(trace: &Trace, selection: &Selection) -> Self {
        let mut edges: Vec<Vec<Edge>> = vec![Vec::new(); trace.lines.len()];
        for (_, wave) in selection.waves(trace) {
            visit_steps(trace, wave, |from, to| {
                let outgoing = &mut edges[from.unwrap_or(UNKNOWN_LINE) as usize];
                match outgoing.iter_mut().find(|edge| edge.to == to) {
                    Some(edge) => edge.count += 1,
                    None => outgoing.push(Edge { to, count: 1 }),
                }
            });
        }
        Self { edges }
    }

    /// The edges between some lines, which are sorted, without those that lead to `header`.
    fn subgraph(&self, lines: &[u32], header: Option<u32>) -> Subgraph {
        let mut graph = Subgraph::default();
        for &from in lines {
            for edge in &self.edges[from as usize] {
                if Some(edge.to) != header && lines.binary_search(&edge.to).is_ok() {
                    graph.add_edge(from, edge.to, edge.count);
                }
            }
        }
        graph
    }

    /// Adds the loops among some lines, and the loops inside those. If the lines are a loop
    /// themselves, `outer_header` is its header.
    fn add_loops(
        &self,
        lines: &[u32],
        outer_header: Option<u32>,
        depth: usize,
        loops: &mut Vec<LoopBody>,
    ) {
        let graph = self.subgraph(lines, outer_header);
        for mut component in kosaraju_scc(&graph) {
            let is_cycle = component.len() > 1 || graph.contains_edge(component[0], component[0]);
            if !is_cycle {
                continue;
            }
            component.sort_unstable();
            let Some(header) = commonest_entry(&graph, &component) else {
                continue;
            };
            if depth + 1 < MAX_LOOP_DEPTH {
                self.add_loops(&component, Some(header), depth + 1, loops);
            }
            loops.push(LoopBody {
                header,
                lines: component,
                depth,
            });
        }
    }
}

/// The line at which waves most often entered a loop, or the lowest of several such lines. A wave
/// that is restored after a context switch can enter anywhere, so not every entry is the header.
fn commonest_entry(graph: &Subgraph, body: &[u32]) -> Option<u32> {
    let lines = body.iter().copied().rev();
    lines.max_by_key(|&line| entries_from_outside(graph, body, line))
}

fn entries_from_outside(graph: &Subgraph, body: &[u32], line: u32) -> u64 {
    graph
        .edges_directed(line, petgraph::Incoming)
        .filter(|(from, _, _)| body.binary_search(from).is_err())
        .map(|(_, _, count)| count)
        .sum()
}
