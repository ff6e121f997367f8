//! Hidden latency: the part of an event's time in which its SIMD did more valuable work.
//!
//! A wave that waits costs nothing as long as other waves keep the SIMD busy. In this example, 40
//! of the wait's 100 cycles are hidden, and the other 60 are exposed latency:
//!
//! ```text
//! cycle            100   120      150   170  180    200
//! wave A            |----------- s_waitcnt ----------|
//! wave B, VALU            |########|     |####|
//! ```
//!
//! The rules are those of AMD's Compute Viewer. They rank the work of a SIMD from the most valuable
//! to the least: matrix, vector ALU, memory, scalar, and last the instructions that use no pipe,
//! such as waits. Work of a higher rank can hide all of an event, from the start of its idle time
//! to its end. Work of the same rank can hide only the cycles before the event issues, because an
//! instruction must not hide itself. The event gets the larger of those two numbers. A matrix
//! instruction has no higher rank, but vector ALU work hides the cycles before it issues too.

use std::ops::Range;

use gpmu_profile::trace::{Cost, Trace, Wave};
use gpmu_sqtt::Event;
use rayon::prelude::*;

use super::pipes::{BusyIntervals, Pipe, SimdId, simd_of, simds};
use super::selection::Selection;

/// The hidden cycles of each event of each wave.
pub(super) fn hidden_cycles(trace: &Trace) -> Vec<Box<[u32]>> {
    let simds = simds(trace, &Selection::default());
    let waves: Vec<HiddenInWave> = simds
        .into_par_iter()
        .flat_map_iter(|simd| hidden_on_simd(trace, simd))
        .collect();
    let mut hidden = vec![Box::default(); trace.waves.len()];
    for wave in waves {
        hidden[wave.index] = wave.cycles;
    }
    hidden
}

/// The hidden cycles of each event of the wave at an index.
struct HiddenInWave {
    index: usize,
    cycles: Box<[u32]>,
}

fn hidden_on_simd(trace: &Trace, simd: SimdId) -> Vec<HiddenInWave> {
    let mut work = SimdWork::new(trace, simd);
    let mut waves = Vec::new();
    for (index, wave) in trace.waves.iter().enumerate() {
        if simd_of(wave) == simd {
            let cycles = work.hidden_in_wave(trace, wave);
            waves.push(HiddenInWave { index, cycles });
        }
    }
    waves
}

/// When some pipes were busy, with the position of the last lookup to make the next one fast.
struct Work {
    intervals: BusyIntervals,
    hint: usize,
}

impl Work {
    fn new(intervals: BusyIntervals) -> Self {
        Self { intervals, hint: 0 }
    }

    #[inline]
    fn during(&mut self, span: &Range<u64>) -> u64 {
        self.intervals.within(span, &mut self.hint)
    }
}

/// When a SIMD did work of each rank.
struct SimdWork {
    matrix: Work,
    valu: Work,
    memory: Work,
    scalar: Work,
    /// Matrix and vector ALU work.
    above_memory: Work,
    /// Matrix, vector ALU and memory work.
    above_scalar: Work,
    any: Work,
}

impl SimdWork {
    fn new(trace: &Trace, simd: SimdId) -> Self {
        let busy = |pipes: &[Pipe]| BusyIntervals::as_traced(trace, simd, pipes);
        let matrix = busy(&[Pipe::Matrix]);
        let valu = busy(&[Pipe::Valu]);
        let memory = busy(&[Pipe::Lds, Pipe::Vmem, Pipe::OtherSimd]);
        let scalar = busy(&[Pipe::Salu, Pipe::Smem]);
        let above_memory = matrix.union(&valu);
        let above_scalar = above_memory.union(&memory);
        let any = above_scalar.union(&scalar);
        Self {
            matrix: Work::new(matrix),
            valu: Work::new(valu),
            memory: Work::new(memory),
            scalar: Work::new(scalar),
            above_memory: Work::new(above_memory),
            above_scalar: Work::new(above_scalar),
            any: Work::new(any),
        }
    }

    fn hidden_in_wave(&mut self, trace: &Trace, wave: &Wave) -> Box<[u32]> {
        let mut hidden = Vec::with_capacity(wave.events.len());
        for (event, cost) in wave.costs() {
            hidden.push(self.hidden_in_event(event, cost, Pipe::of(trace, event)));
        }
        hidden.into_boxed_slice()
    }

    #[inline]
    fn hidden_in_event(&mut self, event: Event, cost: Cost, pipe: Option<Pipe>) -> u32 {
        let idle_start = event.time() - cost.idle;
        let until_issue = idle_start..event.issued();
        let until_end = idle_start..event.end();
        let cycles = match pipe {
            Some(Pipe::Matrix) => u64::max(
                self.matrix.during(&until_issue),
                self.valu.during(&until_issue),
            ),
            Some(Pipe::Valu) => u64::max(
                self.valu.during(&until_issue),
                self.matrix.during(&until_end),
            ),
            Some(Pipe::Lds | Pipe::Vmem | Pipe::OtherSimd) => u64::max(
                self.memory.during(&until_issue),
                self.above_memory.during(&until_end),
            ),
            Some(Pipe::Salu | Pipe::Smem) => u64::max(
                self.scalar.during(&until_issue),
                self.above_scalar.during(&until_end),
            ),
            None => self.any.during(&until_end),
        };
        let cycles = cycles.min(cost.latency + cost.idle);
        u32::try_from(cycles).unwrap_or(u32::MAX)
    }
}
