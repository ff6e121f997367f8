//! When each pipe of a SIMD was busy, and the bubbles in between.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_profile::trace::{Line, Trace, Wave};
use gpmu_sqtt::isa::{Class, matrix};
use gpmu_sqtt::{Category, Event, Generation};
use rayon::prelude::*;
use serde::Serialize;

pub use super::busy::BusyIntervals;
use super::busy::WorkQueue;
use super::selection::Selection;
#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Runs;
use crate::math::percent;

/// A traced SIMD: the index of its engine in the trace's engines, and its number in its CU.
pub type SimdId = (u16, u8);

/// The SIMD that a wave ran on.
#[inline]
pub(super) fn simd_of(wave: &Wave) -> SimdId {
    (wave.engine, wave.place.simd)
}

/// The SIMDs that have selected waves, in order.
pub fn simds(trace: &Trace, selection: &Selection) -> Vec<SimdId> {
    let waves = selection.waves(trace);
    let simds: BTreeSet<SimdId> = waves.map(|(_, wave)| simd_of(wave)).collect();
    simds.into_iter().collect()
}

/// An execution pipe that an instruction keeps busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pipe {
    /// The matrix unit.
    Matrix,
    /// The vector ALU.
    Valu,
    /// The local data share.
    Lds,
    /// Vector memory, which takes the flat instructions too.
    Vmem,
    /// The scalar ALU.
    Salu,
    /// Scalar memory.
    Smem,
    /// The memory pipes, while the other SIMD that shares them was using them.
    OtherSimd,
}

impl Pipe {
    /// Every pipe, in the order of the rows of a table.
    pub const ALL: [Self; 7] = [
        Self::Matrix,
        Self::Valu,
        Self::Lds,
        Self::Vmem,
        Self::Salu,
        Self::Smem,
        Self::OtherSimd,
    ];

    /// The pipe of an event, if it uses one.
    #[inline]
    pub fn of(trace: &Trace, event: Event) -> Option<Self> {
        Some(match event.category() {
            Category::Valu if trace.line(event).instruction.class == Class::Matrix => Self::Matrix,
            Category::Valu => Self::Valu,
            Category::Lds => Self::Lds,
            Category::Vmem | Category::Flat => Self::Vmem,
            Category::Salu => Self::Salu,
            Category::Smem => Self::Smem,
            _ => return None,
        })
    }
}

/// Whether the event of a matrix instruction lasts as long as it keeps its pipe busy. On gfx9 it
/// lasts only while the instruction issues.
pub(super) fn shows_matrix_cycles(trace: &Trace) -> bool {
    trace.generation.unwrap_or(Generation::Gfx9) != Generation::Gfx9
}

/// For each line, the cycles for which its opcode keeps the matrix pipe busy. The list is empty if
/// the trace shows those cycles itself.
fn matrix_cycles_of_lines(trace: &Trace) -> Vec<Option<u64>> {
    if shows_matrix_cycles(trace) {
        return Vec::new();
    }
    let lines = trace.lines.iter();
    lines.map(|line| matrix_cycles(trace, line)).collect()
}

fn matrix_cycles(trace: &Trace, line: &Line) -> Option<u64> {
    if line.instruction.class != Class::Matrix {
        return None;
    }
    matrix::busy_cycles(trace.chip.as_deref(), line.text.as_deref()?)
}

/// When any pipe of each group was busy on a SIMD. No pipe may be in two groups.
///
/// A matrix instruction takes the `matrix_cycles` of its line, or else the time that the trace
/// shows for it.
pub(super) fn busy_groups<const GROUPS: usize>(
    trace: &Trace,
    simd: SimdId,
    groups: [&[Pipe]; GROUPS],
    matrix_cycles: &[Option<u64>],
) -> [BusyIntervals; GROUPS] {
    let group_of_pipe = Pipe::ALL.map(|pipe| groups.iter().position(|group| group.contains(&pipe)));
    let group_of = |pipe: Pipe| group_of_pipe[pipe as usize];
    let mut queues = groups.map(|_| WorkQueue::default());
    for wave in trace.waves.iter().filter(|wave| simd_of(wave) == simd) {
        for &event in &wave.events {
            let Some(pipe) = Pipe::of(trace, event) else {
                continue;
            };
            let start = event.issued();
            let mut cycles = event.end().saturating_sub(start);
            if pipe == Pipe::Matrix {
                // It also keeps the vector ALU from issuing for most of its traced time.
                let valu = group_of(Pipe::Valu).filter(|&valu| Some(valu) != group_of(pipe));
                if let Some(valu) = valu {
                    queues[valu].add(start..start + 3 * cycles / 4);
                }
                let of_opcode = matrix_cycles.get(event.site() as usize).copied().flatten();
                cycles = of_opcode.unwrap_or(cycles);
            }
            if let Some(group) = group_of(pipe) {
                queues[group].add(start..start + cycles);
            }
        }
    }
    if let Some(group) = group_of(Pipe::OtherSimd) {
        let (engine, _) = simd;
        for event in &trace.engines[usize::from(engine)].other_simd {
            queues[group].add(event.time()..event.end());
        }
    }
    queues.map(WorkQueue::finish)
}

impl BusyIntervals {
    /// When any of some pipes of one SIMD was busy.
    pub fn of(trace: &Trace, simd: SimdId, pipes: &[Pipe]) -> Self {
        let [busy] = busy_groups(trace, simd, [pipes], &matrix_cycles_of_lines(trace));
        busy
    }

    /// When each of [`Pipe::ALL`] was busy on one SIMD.
    pub fn of_each_pipe(trace: &Trace, simd: SimdId) -> [Self; Pipe::ALL.len()] {
        let groups = Pipe::ALL.each_ref().map(std::slice::from_ref);
        busy_groups(trace, simd, groups, &matrix_cycles_of_lines(trace))
    }

    /// When a SIMD held any of the selected waves, within the selected range.
    pub fn resident(trace: &Trace, selection: &Selection, simd: SimdId) -> Self {
        let spans = selection
            .waves(trace)
            .filter(|(_, wave)| simd_of(wave) == simd)
            .map(|(_, wave)| selection.clip(wave.begin..wave.end))
            .collect();
        Self::covered_by(spans)
    }
}

/// When each pipe of each traced SIMD was busy. Utilisation and hidden latency start from this.
pub(super) struct BusyPipes {
    pub(super) of_simd: BTreeMap<SimdId, EachPipe>,
}

/// When each of [`Pipe::ALL`] was busy.
pub(super) type EachPipe = [BusyIntervals; Pipe::ALL.len()];

impl BusyPipes {
    pub(super) fn of(trace: &Trace) -> Self {
        let of_simd = simds(trace, &Selection::default())
            .into_par_iter()
            .map(|simd| (simd, BusyIntervals::of_each_pipe(trace, simd)))
            .collect();
        Self { of_simd }
    }

    /// The [`utilisation`] by all waves.
    pub(super) fn utilisation(&self, trace: &Trace) -> Vec<Utilisation> {
        let all = Selection::default();
        self.of_simd
            .par_iter()
            .flat_map_iter(|(&simd, each_pipe)| utilisation_of_simd(trace, &all, simd, each_pipe))
            .collect()
    }
}

/// The gaps between the uses of a pipe, as far as waves were resident in them.
#[derive(Default)]
struct Bubbles {
    count: u64,
    cycles: u64,
    longest_cycles: u64,
    /// The cycle at which the first of the longest begins.
    longest_begin: Option<u64>,
}

impl Bubbles {
    fn of(busy: &BusyIntervals, resident: &BusyIntervals) -> Self {
        let mut bubbles = Self::default();
        let mut hint = 0;
        busy.visit_gaps(|gap| {
            let cycles = resident.within(&gap, &mut hint);
            bubbles.count += u64::from(cycles > 0);
            bubbles.cycles += cycles;
            if cycles > bubbles.longest_cycles {
                bubbles.longest_cycles = cycles;
                bubbles.longest_begin = Some(gap.start);
            }
        });
        bubbles
    }
}

/// How much one pipe of one SIMD was used: a row of `gpmu trace pipes`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Utilisation {
    /// The number of the shader engine.
    pub se: u32,
    /// The number of the SIMD in its CU.
    pub simd: u8,
    /// The pipe is `matrix`, `valu`, `lds`, `vmem`, `salu`, `smem` or `other_simd`.
    pub pipe: Pipe,
    /// The number of cycles in which the SIMD held at least one selected wave.
    pub cycles: u64,
    /// The number of those cycles in which the pipe was busy.
    pub busy: u64,
    /// The busy cycles as a percentage of `cycles`.
    pub busy_percent: Option<f64>,
    /// The number of bubbles. A bubble is a gap between two uses of the pipe, while the SIMD held a
    /// selected wave.
    pub bubbles: u64,
    /// The length of all bubbles together, in cycles.
    pub bubble_cycles: u64,
    /// The length of the longest bubble, in cycles.
    pub longest_bubble: Option<u64>,
    /// The cycle at which the longest bubble begins.
    pub longest_bubble_begin: Option<u64>,
}

/// A row for each pipe that was used on each SIMD with selected waves.
pub fn utilisation(trace: &Trace, selection: &Selection) -> Vec<Utilisation> {
    simds(trace, selection)
        .into_par_iter()
        .flat_map_iter(|simd| {
            let each_pipe = BusyIntervals::of_each_pipe(trace, simd);
            utilisation_of_simd(trace, selection, simd, &each_pipe)
        })
        .collect()
}

fn utilisation_of_simd(
    trace: &Trace,
    selection: &Selection,
    simd: SimdId,
    each_pipe: &EachPipe,
) -> Vec<Utilisation> {
    let (engine, simd_number) = simd;
    let resident = BusyIntervals::resident(trace, selection, simd);
    let cycles = resident.cycles();
    let mut rows = Vec::new();
    for (pipe, intervals) in Pipe::ALL.into_iter().zip(each_pipe) {
        let busy = intervals.cycles_during(&resident);
        if busy == 0 {
            continue;
        }
        let bubbles = Bubbles::of(intervals, &resident);
        rows.push(Utilisation {
            se: trace.engines[usize::from(engine)].se,
            simd: simd_number,
            pipe,
            cycles,
            busy,
            busy_percent: percent(busy as f64, cycles as f64),
            bubbles: bubbles.count,
            bubble_cycles: bubbles.cycles,
            longest_bubble: (bubbles.count > 0).then_some(bubbles.longest_cycles),
            longest_bubble_begin: bubbles.longest_begin,
        });
    }
    rows
}
