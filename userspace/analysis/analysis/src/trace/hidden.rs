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

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_profile::trace::{Cost, Trace, Wave};
use gpmu_sqtt::Event;
use rayon::prelude::*;

use super::pipes::{
    BusyIntervals, BusyPipes, EachPipe, Pipe, SimdId, busy_groups, shows_matrix_cycles, simd_of,
};

/// The hidden cycles of each event of each wave.
pub(super) fn hidden_cycles(trace: &Trace) -> Vec<Box<[u32]>> {
    let pipes = BusyPipes::of(trace);
    let work = TraceWork::new(trace, &pipes);
    let waves = trace.waves.par_iter();
    waves
        .map_init(Hints::default, |hints, wave| {
            let mut in_wave = Vec::with_capacity(wave.events.len());
            work.visit_events(wave, hints, |_, _, hidden| in_wave.push(hidden));
            in_wave.into_boxed_slice()
        })
        .collect()
}

/// When each traced SIMD did each kind of work.
pub(super) struct TraceWork<'a> {
    trace: &'a Trace,
    of_simd: BTreeMap<SimdId, SimdWork<'a>>,
}

impl<'a> TraceWork<'a> {
    pub(super) fn new(trace: &'a Trace, pipes: &'a BusyPipes) -> Self {
        let of_simd = pipes
            .of_simd
            .par_iter()
            .map(|(&simd, each_pipe)| (simd, SimdWork::new(trace, simd, each_pipe)))
            .collect();
        Self { trace, of_simd }
    }

    /// Calls `visit` with each event of one of the trace's waves, its cost and its hidden cycles.
    #[inline]
    pub(super) fn visit_events(
        &self,
        wave: &Wave,
        hints: &mut Hints,
        mut visit: impl FnMut(Event, Cost, u32),
    ) {
        let work = &self.of_simd[&simd_of(wave)];
        let busy = work.busy.each_ref().map(Cow::as_ref);
        for (event, cost) in wave.costs() {
            let pipe = Pipe::of(self.trace, event);
            visit(
                event,
                cost,
                hidden_in_event(event, cost, pipe, &busy, hints),
            );
        }
    }
}

/// The work that can hide an event.
#[derive(Clone, Copy)]
enum Work {
    Matrix,
    Valu,
    Memory,
    Scalar,
    /// Matrix and vector ALU work.
    AboveMemory,
    /// Matrix, vector ALU and memory work.
    AboveScalar,
    Any,
}

const KINDS_OF_WORK: usize = Work::Any as usize + 1;

/// When a SIMD did each kind of [`Work`].
type BusyByWork<'a> = [&'a BusyIntervals; KINDS_OF_WORK];

impl Work {
    /// Returns the cycles of a span in which a SIMD did this work.
    #[inline(always)]
    fn during(self, span: &Range<u64>, busy: &BusyByWork<'_>, hints: &mut Hints) -> u64 {
        busy[self as usize].within(span, &mut hints[self as usize])
    }
}

/// For each kind of [`Work`], the position of the last lookup, which makes the next one fast.
pub(super) type Hints = [usize; KINDS_OF_WORK];

/// Holds the [`BusyByWork`] of a SIMD. A kind of work that is one pipe borrows that pipe's cycles.
struct SimdWork<'a> {
    busy: [Cow<'a, BusyIntervals>; KINDS_OF_WORK],
}

impl<'a> SimdWork<'a> {
    fn new(trace: &Trace, simd: SimdId, each_pipe: &'a EachPipe) -> Self {
        let [matrix, valu, lds, vmem, salu, smem, other_simd] = each_pipe;
        // In Compute Viewer's rules, a matrix instruction takes only the time that the trace shows.
        let matrix = if shows_matrix_cycles(trace) {
            Cow::Borrowed(matrix)
        } else {
            let [as_traced] = busy_groups(trace, simd, [&[Pipe::Matrix]], &[]);
            Cow::Owned(as_traced)
        };
        let memory = BusyIntervals::queued_together(&[lds, vmem, other_simd]);
        let scalar = BusyIntervals::queued_together(&[salu, smem]);
        let above_memory = if matrix.is_empty() {
            Cow::Borrowed(valu)
        } else {
            Cow::Owned(matrix.union(valu))
        };
        let above_scalar = above_memory.union(&memory);
        let any = above_scalar.union(&scalar);
        Self {
            busy: [
                matrix,
                Cow::Borrowed(valu),
                memory,
                scalar,
                above_memory,
                Cow::Owned(above_scalar),
                Cow::Owned(any),
            ],
        }
    }
}

#[inline(always)]
fn hidden_in_event(
    event: Event,
    cost: Cost,
    pipe: Option<Pipe>,
    busy: &BusyByWork<'_>,
    hints: &mut Hints,
) -> u32 {
    let idle_start = event.time() - cost.idle;
    let until_issue = idle_start..event.issued();
    let until_end = idle_start..event.end();
    let cycles = match pipe {
        Some(Pipe::Matrix) => u64::max(
            Work::Matrix.during(&until_issue, busy, hints),
            Work::Valu.during(&until_issue, busy, hints),
        ),
        Some(Pipe::Valu) => u64::max(
            Work::Valu.during(&until_issue, busy, hints),
            Work::Matrix.during(&until_end, busy, hints),
        ),
        Some(Pipe::Lds | Pipe::Vmem | Pipe::OtherSimd) => u64::max(
            Work::Memory.during(&until_issue, busy, hints),
            Work::AboveMemory.during(&until_end, busy, hints),
        ),
        Some(Pipe::Salu | Pipe::Smem) => u64::max(
            Work::Scalar.during(&until_issue, busy, hints),
            Work::AboveScalar.during(&until_end, busy, hints),
        ),
        None => Work::Any.during(&until_end, busy, hints),
    };
    let cycles = cycles.min(cost.latency + cost.idle);
    u32::try_from(cycles).unwrap_or(u32::MAX)
}
