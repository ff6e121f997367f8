//! Hidden latency: the part of an event's time in which its SIMD did more valuable work. The rules are Compute Viewer's.

use gpmu_profile::trace::{Trace, Wave, on_all_cores};

use super::Selection;
use super::pipes::{BusyIntervals, Pipe, simds};

const MATRIX: usize = 0;
const VALU: usize = 1;
const MEMORY: usize = 2;
const SCALAR: usize = 3;
const MATH: usize = 4;
const VECTOR: usize = 5;
const ANY: usize = 6;

fn of_wave(trace: &Trace, wave: &Wave, sets: &[BusyIntervals; 7]) -> Box<[u32]> {
    let mut hints = [0; 7];
    let hidden = wave.costs().map(|(event, cost)| {
        // An instruction's own issue hides nothing on its own pipe.
        let (waiting, whole) = (
            event.time() - cost.idle..event.issued(),
            event.time() - cost.idle..event.end(),
        );
        let mut covered = |set: usize, span| sets[set].within(span, &mut hints[set]);
        let cycles = match Pipe::of(trace, event) {
            Some(Pipe::Matrix) => covered(MATRIX, &waiting).max(covered(VALU, &waiting)),
            Some(Pipe::Valu) => covered(MATRIX, &whole).max(covered(VALU, &waiting)),
            Some(Pipe::Salu | Pipe::Smem) => covered(SCALAR, &waiting).max(covered(VECTOR, &whole)),
            Some(_) => covered(MEMORY, &waiting).max(covered(MATH, &whole)),
            None => covered(ANY, &whole),
        };
        cycles.min(cost.latency + cost.idle).min(u32::MAX.into()) as u32
    });
    hidden.collect()
}

pub(super) fn of(trace: &Trace) -> Vec<Box<[u32]>> {
    let of_simds = on_all_cores(&simds(trace, &Selection::default()), |&simd| {
        let pipes: [&[Pipe]; 4] = [
            &[Pipe::Matrix],
            &[Pipe::Valu],
            &[Pipe::Lds, Pipe::Vmem, Pipe::OtherSimd],
            &[Pipe::Salu, Pipe::Smem],
        ];
        let [matrix, valu, memory, scalar] =
            pipes.map(|pipes| BusyIntervals::as_traced(trace, simd, pipes));
        let math = matrix.union(&valu);
        let vector = math.union(&memory);
        let any = vector.union(&scalar);
        let sets = [matrix, valu, memory, scalar, math, vector, any];
        let waves = trace
            .waves
            .iter()
            .enumerate()
            .filter(|(_, wave)| (wave.engine, wave.place.simd) == simd);
        waves
            .map(|(index, wave)| (index, of_wave(trace, wave, &sets)))
            .collect::<Vec<_>>()
    });
    let mut hidden = vec![Box::default(); trace.waves.len()];
    of_simds
        .into_iter()
        .flatten()
        .for_each(|(index, cycles)| hidden[index] = cycles);
    hidden
}
