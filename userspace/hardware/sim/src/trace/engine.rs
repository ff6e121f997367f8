//! One shader engine that runs the kernel: waves issue in order, share their SIMD's pipes, and wait for memory.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use gpmu_sqtt::isa::{Class, Counter};
use gpmu_sqtt::{Category, Encoder, Generation, Place};

use super::Sample;
use super::kernel::{LOOP, Line, MARKER_VALUES};

pub(super) const COUNTERS: [&str; 8] = [
    "SQ_BUSY_CU_CYCLES",
    "SQ_VALU_MFMA_BUSY_CYCLES",
    "SQ_ACTIVE_INST_VALU",
    "SQ_ACTIVE_INST_LDS",
    "SQ_ACTIVE_INST_VMEM",
    "SQ_ACTIVE_INST_SCA",
    "SQ_INST_LEVEL_VMEM",
    "SQ_INST_LEVEL_LDS",
];
const PERFMON_INTERVAL: u64 = 128;
/// The cycles that a load takes, before it queues behind others.
pub const LOAD_CYCLES: std::ops::Range<u64> = 420..620;
const CYCLES_PER_TICK: u64 = 20;
const CUS: u8 = 8;
const WORKGROUP: usize = 4;
const RESIDENT: usize = 16;

#[derive(Default)]
struct Wave {
    place: Place,
    /// It starts, or tries its next instruction, no earlier than this.
    wakes: u64,
    line: Option<usize>,
    iteration: u32,
    /// How many waves its slot has had, and how many barriers they reached.
    round: u32,
    barriers: u64,
    markers: usize,
    is_held: bool,
    /// When each operation in flight will be done.
    pending: [VecDeque<u64>; Counter::ALL.len()],
}

pub(super) struct Engine<'a> {
    sample: &'a Sample,
    lines: &'a [Line],
    stream: &'a mut Encoder,
    random: fastrand::Rng,
    waves: Vec<Wave>,
    /// When each SIMD's ALUs are free, and when the CU's LDS and memory pipes are.
    alus: [[u64; 2]; 4],
    memory: [u64; 2],
    /// When the last operation on each of those is done.
    done: [u64; 2],
    /// The starts and ends of waves on the other CUs.
    elsewhere: BinaryHeap<Reverse<(u64, bool, Place)>>,
    counts: [u16; 8],
}

impl<'a> Engine<'a> {
    pub(super) fn new(
        sample: &'a Sample,
        lines: &'a [Line],
        stream: &'a mut Encoder,
        se: u64,
    ) -> Self {
        let wave = |index: usize| {
            let (simd, slot) = if sample.generation == Generation::Gfx9 {
                (index % 4, index / 4)
            } else {
                (0, index)
            };
            Wave {
                place: Place {
                    cu: 0,
                    simd: simd as u8,
                    slot: slot as u8,
                },
                wakes: 2000 + 160 * (index / WORKGROUP) as u64,
                ..Wave::default()
            }
        };
        let (random, waves) = (
            fastrand::Rng::with_seed(se),
            (0..RESIDENT).map(wave).collect(),
        );
        Self {
            sample,
            lines,
            stream,
            random,
            waves,
            alus: [[0; 2]; 4],
            memory: [0; 2],
            done: [0; 2],
            elsewhere: BinaryHeap::new(),
            counts: [0; 8],
        }
    }

    /// The other CUs do the same, each a little later.
    fn echo(&mut self, time: u64, is_start: bool, place: Place) {
        self.elsewhere.extend(
            (1..CUS)
                .map(|cu| Reverse((time + 90 * u64::from(cu), is_start, Place { cu, ..place }))),
        );
    }

    /// Issues to a pipe if that is free, and returns the instruction's category.
    fn issue(&mut self, index: usize, line: &Line, time: u64, step: u64) -> Option<Category> {
        let (wave, class) = (&mut self.waves[index], line.instruction.class);
        let alus = &mut self.alus[usize::from(wave.place.simd)];
        let (free, cycles, category, counter) = match class {
            Class::Matrix => (&mut alus[0], 16, Category::Valu, 2),
            Class::Valu => (&mut alus[0], step, Category::Valu, 2),
            Class::Lds => (&mut self.memory[0], 8, Category::Lds, 3),
            Class::Vmem => (&mut self.memory[1], 16, Category::Vmem, 4),
            Class::Smem => (&mut alus[1], step, Category::Smem, 5),
            Class::Branch => (
                &mut alus[1],
                step,
                if wave.iteration + 1 < self.sample.iterations {
                    Category::Jump
                } else {
                    Category::Next
                },
                5,
            ),
            Class::Message => (&mut alus[1], step, Category::Message, 5),
            _ => (&mut alus[1], step, Category::Salu, 5),
        };
        if *free > time {
            return None;
        }
        *free = time + cycles;
        self.counts[counter] += 1;
        self.counts[1] += if class == Class::Matrix {
            cycles as u16
        } else {
            0
        };
        let mut in_order = |pipe: usize, latency: u64| {
            self.done[pipe] = self.done[pipe].max(time + latency);
            self.done[pipe]
        };
        let done = match class {
            Class::Lds => in_order(0, 48),
            Class::Vmem => in_order(1, self.random.u64(LOAD_CYCLES)),
            _ => time + 240,
        };
        Counter::ALL
            .into_iter()
            .filter(|&counter| line.instruction.raises(counter) > 0)
            .for_each(|counter| wave.pending[counter as usize].push_back(done));
        Some(category)
    }

    /// Whether a wait, a barrier or the end is over.
    fn is_released(&mut self, index: usize, line: &Line) -> bool {
        let wave = &mut self.waves[index];
        match line.instruction.class {
            Class::End => wave.pending.iter().all(VecDeque::is_empty),
            Class::Barrier => {
                wave.barriers += u64::from(!wave.is_held);
                let (own, first) = (wave.barriers, index - index % WORKGROUP);
                self.waves[first..first + WORKGROUP]
                    .iter()
                    .all(|other| other.barriers >= own)
            }
            _ => Counter::ALL.into_iter().all(|counter| {
                line.instruction
                    .waits_for(counter)
                    .is_none_or(|left| wave.pending[counter as usize].len() <= left.into())
            }),
        }
    }

    fn advance(&mut self, index: usize, time: u64, step: u64) {
        let (wave, lines) = (&mut self.waves[index], self.lines);
        let place = wave.place;
        let Some(at) = wave.line else {
            (wave.line, wave.iteration, wave.wakes) = (Some(0), 0, time + 40);
            self.stream.wave_start(place);
            return self.echo(time, true, place);
        };
        let (line, is_gfx9) = (&lines[at], self.sample.generation == Generation::Gfx9);
        let is_wait = matches!(
            line.instruction.class,
            Class::Wait | Class::Barrier | Class::Immediate | Class::End
        );
        let category = if is_wait {
            self.is_released(index, line).then_some(Category::Immediate)
        } else {
            self.issue(index, line, time, step)
        };
        let wave = &mut self.waves[index];
        if !std::mem::replace(&mut wave.is_held, category.is_none())
            && category.is_none()
            && !is_wait
        {
            self.stream.ready(place);
        }
        let Some(category) = category else { return };
        if line.instruction.class == Class::End {
            (wave.line, wave.round, wave.wakes) = (None, wave.round + 1, time + 120);
            if is_gfx9 {
                self.stream.issue(place, Category::Message);
            }
            self.stream.wave_end(place);
            return self.echo(time, false, place);
        }
        if line.text == "s_ttracedata" {
            self.stream
                .shader_data(place, MARKER_VALUES[wave.markers % MARKER_VALUES.len()]);
            wave.markers += 1;
        }
        self.stream.issue(place, category);
        if category == Category::Lds && !is_gfx9 && self.random.bool() {
            self.stream.other_simd(category);
        }
        let is_jump = category == Category::Jump;
        (wave.line, wave.iteration) = (
            Some(if is_jump { LOOP } else { at + 1 }),
            wave.iteration + u32::from(is_jump),
        );
        wave.wakes = time + if is_jump { 20 } else { step.max(2) };
    }

    fn sample_counters(&mut self) {
        let level = |counter: Counter| {
            self.waves
                .iter()
                .map(|wave| wave.pending[counter as usize].len() as u16)
                .sum()
        };
        let [_, matrix, valu, lds, vmem, scalar, ..] = std::mem::take(&mut self.counts);
        self.stream
            .perfmon(0, [PERFMON_INTERVAL as u16, matrix, valu, lds])
            .perfmon(1, [vmem, scalar, level(Counter::Load), level(Counter::Lds)]);
    }

    pub(super) fn run(mut self) {
        let (step, mut time, rounds) = (
            if self.sample.generation == Generation::Gfx9 {
                4
            } else {
                1
            },
            1000,
            self.sample.rounds,
        );
        let ticks = |time: u64| 5_000_000_000 + time / CYCLES_PER_TICK;
        self.stream.at(time).realtime(ticks(time));
        while self.waves.iter().any(|wave| wave.round < rounds) || !self.elsewhere.is_empty() {
            time += step;
            self.stream.at(time);
            while let Some(Reverse((_, is_start, place))) = self
                .elsewhere
                .peek()
                .copied()
                .filter(|Reverse((due, ..))| *due <= time)
            {
                self.elsewhere.pop();
                if is_start {
                    self.stream.wave_start(place)
                } else {
                    self.stream.wave_end(place)
                };
            }
            for index in (0..RESIDENT).map(|index| (index + (time / step) as usize) % RESIDENT) {
                let wave = &mut self.waves[index];
                for pending in wave.pending[..=Counter::Scalar as usize]
                    .iter_mut()
                    .filter(|pending| pending.front().is_some_and(|&done| done <= time))
                {
                    pending.pop_front();
                }
                if wave.round < rounds && wave.wakes <= time {
                    self.advance(index, time, step);
                }
            }
            if time % PERFMON_INTERVAL == 0 && self.waves.iter().any(|wave| wave.line.is_some()) {
                self.sample_counters();
            }
        }
        time = (time + 200).next_multiple_of(CYCLES_PER_TICK);
        self.stream.at(time).realtime(ticks(time));
    }
}
