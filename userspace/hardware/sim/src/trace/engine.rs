//! Simulates one shader engine that runs the kernel, cycle by cycle, and writes its tokens.
//!
//! Only CU 0 is traced in detail. Its waves issue their instructions in order, share the pipes, and
//! wait for memory and for barriers. The other CUs repeat its waves' starts and ends, each a little
//! later. All times are in cycles.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use gpmu_sqtt::isa::{Class, Counter};
use gpmu_sqtt::{Category, Encoder, Generation, Place};

use super::kernel::{Line, MARKER_VALUES, WRITE_MARKER};
use super::pipes::{Pipes, SIMDS};

/// The counters that are sampled into the trace, in two banks of four.
pub(super) const COUNTER_NAMES: [&str; 8] = [
    "SQ_BUSY_CU_CYCLES",
    "SQ_VALU_MFMA_BUSY_CYCLES",
    "SQ_ACTIVE_INST_VALU",
    "SQ_ACTIVE_INST_LDS",
    "SQ_ACTIVE_INST_VMEM",
    "SQ_ACTIVE_INST_SCA",
    "SQ_INST_LEVEL_VMEM",
    "SQ_INST_LEVEL_LDS",
];
const COUNTER_INTERVAL_CYCLES: u64 = 128;

pub(super) const CUS: u8 = 8;
const WAVE_SLOTS: usize = 16;
const WAVES_PER_WORKGROUP: usize = 4;

// The realtime clock runs at 100 MHz, and the shaders at 2 GHz.
const CYCLES_PER_TICK: u64 = 20;
const TICKS_AT_CYCLE_0: u64 = 5_000_000_000;

pub(super) const TRACE_START_CYCLE: u64 = 1000;
/// The cycles from one sample of the streaming counters to the next.
pub(super) const SPM_INTERVAL_CYCLES: u64 = 4096;
const FIRST_WAVE_CYCLE: u64 = 2000;
/// The time between the launches of the first workgroups.
const WORKGROUP_STAGGER_CYCLES: u64 = 160;
/// How much later each CU is than the one before it.
const CU_STAGGER_CYCLES: u64 = 90;
/// The time from a wave's start to its first instruction.
const WAVE_STARTUP_CYCLES: u64 = 40;
/// The time from a wave's end to the start of the next wave in its slot.
const SLOT_REUSE_CYCLES: u64 = 120;
const TAKEN_BRANCH_CYCLES: u64 = 20;
/// The least time between two instructions of one wave.
const MIN_ISSUE_GAP_CYCLES: u64 = 2;
/// The time from the last wave's end to the end of the trace.
const TRACE_TAIL_CYCLES: u64 = 200;

/// Returns the reading of the realtime clock at a cycle.
pub(super) fn tick_at(cycle: u64) -> u64 {
    TICKS_AT_CYCLE_0 + cycle / CYCLES_PER_TICK
}

/// What an engine runs.
#[derive(Clone, Copy)]
pub(super) struct Program<'a> {
    pub(super) generation: Generation,
    pub(super) lines: &'a [Line],
    /// The index of the line that the loop's branch goes back to.
    pub(super) loop_start: usize,
    /// How many waves each slot runs.
    pub(super) rounds: u32,
    /// How many times each wave goes round the loop.
    pub(super) iterations: u32,
}

/// A wave slot of the traced CU, and the wave that is in it.
#[derive(Default)]
struct WaveSlot {
    place: Place,
    /// The slot starts a wave, or tries its wave's next instruction, no earlier than this.
    wake_cycle: u64,
    /// The index of the wave's next line, or `None` while the slot is empty.
    next_line: Option<usize>,
    /// How many times the wave has jumped back to the start of the loop.
    iteration: u32,
    /// Whether the wave has already tried its next line, and could not go on.
    is_stalled: bool,
    /// For each of the wave's counters, when each operation in flight will be done.
    in_flight: [VecDeque<u64>; Counter::ALL.len()],

    // These count over all the waves that the slot has had.
    finished_waves: u32,
    barriers_reached: u64,
    markers_written: usize,
}

impl WaveSlot {
    fn new(generation: Generation, index: usize) -> Self {
        // A trace of gfx9 shows all four SIMDs of the CU. Later generations show only one.
        let traced_simds = if generation == Generation::Gfx9 {
            SIMDS
        } else {
            1
        };
        let workgroup = (index / WAVES_PER_WORKGROUP) as u64;
        Self {
            place: Place {
                cu: 0,
                simd: (index % traced_simds) as u8,
                slot: (index / traced_simds) as u8,
            },
            wake_cycle: FIRST_WAVE_CYCLE + WORKGROUP_STAGGER_CYCLES * workgroup,
            ..Self::default()
        }
    }

    /// Completes the oldest operation of each counter, if it is done by `cycle`.
    fn retire_operations(&mut self, cycle: u64) {
        // The kernel raises none of the counters that come after the scalar one.
        for operations in &mut self.in_flight[..=Counter::Scalar as usize] {
            if operations
                .front()
                .is_some_and(|&done_cycle| done_cycle <= cycle)
            {
                operations.pop_front();
            }
        }
    }

    fn operations_in_flight(&self, counter: Counter) -> usize {
        self.in_flight[counter as usize].len()
    }

    /// Whether few enough operations are in flight for the wave to pass a wait instruction.
    fn has_waited_enough(&self, line: &Line) -> bool {
        Counter::ALL.into_iter().all(|counter| {
            let allowed = line.instruction.waits_for(counter);
            allowed.is_none_or(|allowed| self.operations_in_flight(counter) <= allowed.into())
        })
    }
}

/// In the same cycle, ends are written before starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum WaveEdge {
    End,
    Start,
}

/// The start or the end of a wave on a CU that is not traced in detail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct OtherCuEvent {
    cycle: u64,
    edge: WaveEdge,
    place: Place,
}

pub(super) struct Engine<'a> {
    program: Program<'a>,
    stream: &'a mut Encoder,
    /// Every draw changes the rest of the trace, so the order of the draws is part of the output.
    random: fastrand::Rng,
    cycle: u64,
    /// How far time moves at once. gfx9 issues to each SIMD only every fourth cycle.
    step_cycles: u64,
    slots: Vec<WaveSlot>,
    pipes: Pipes,
    /// The events that are still to be written, earliest first.
    other_cu_events: BinaryHeap<Reverse<OtherCuEvent>>,
}

impl<'a> Engine<'a> {
    pub(super) fn new(program: Program<'a>, stream: &'a mut Encoder, seed: u64) -> Self {
        let step_cycles = if program.generation == Generation::Gfx9 {
            4
        } else {
            1
        };
        let slots = (0..WAVE_SLOTS).map(|index| WaveSlot::new(program.generation, index));
        Self {
            program,
            stream,
            random: fastrand::Rng::with_seed(seed),
            cycle: TRACE_START_CYCLE,
            step_cycles,
            slots: slots.collect(),
            pipes: Pipes::new(step_cycles),
            other_cu_events: BinaryHeap::new(),
        }
    }

    /// Runs until every wave has ended. Returns the vector memory instructions that the traced CU
    /// issued in each interval of the streaming counters.
    pub(super) fn run(mut self) -> Vec<u32> {
        let mut vmem_instructions = Vec::new();
        let mut already_counted = 0;
        self.write_realtime();
        while self.has_work_left() {
            self.cycle += self.step_cycles;
            self.stream.at(self.cycle);
            self.write_other_cu_events();

            // The slot that goes first moves on with each step, so that none is always last.
            let first_slot = (self.cycle / self.step_cycles) as usize;
            for offset in 0..WAVE_SLOTS {
                self.step_slot((first_slot + offset) % WAVE_SLOTS);
            }
            if self.cycle % COUNTER_INTERVAL_CYCLES == 0 && self.has_resident_wave() {
                self.sample_counters();
            }
            let intervals = (self.cycle - TRACE_START_CYCLE) / SPM_INTERVAL_CYCLES;
            if intervals > vmem_instructions.len() as u64 || !self.has_work_left() {
                vmem_instructions.push((self.pipes.vmem_instructions - already_counted) as u32);
                already_counted = self.pipes.vmem_instructions;
            }
        }
        self.cycle = (self.cycle + TRACE_TAIL_CYCLES).next_multiple_of(CYCLES_PER_TICK);
        self.write_realtime();
        vmem_instructions
    }

    fn is_gfx9(&self) -> bool {
        self.program.generation == Generation::Gfx9
    }

    fn has_work_left(&self) -> bool {
        let rounds = self.program.rounds;
        self.slots.iter().any(|slot| slot.finished_waves < rounds)
            || !self.other_cu_events.is_empty()
    }

    fn has_resident_wave(&self) -> bool {
        self.slots.iter().any(|slot| slot.next_line.is_some())
    }

    fn write_realtime(&mut self) {
        self.stream.at(self.cycle).realtime(tick_at(self.cycle));
    }

    /// Has each of the other CUs repeat what a wave of the traced CU has just done.
    fn repeat_on_other_cus(&mut self, edge: WaveEdge, place: Place) {
        for cu in 1..CUS {
            self.other_cu_events.push(Reverse(OtherCuEvent {
                cycle: self.cycle + CU_STAGGER_CYCLES * u64::from(cu),
                edge,
                place: Place { cu, ..place },
            }));
        }
    }

    fn write_other_cu_events(&mut self) {
        while let Some(&Reverse(event)) = self.other_cu_events.peek() {
            if event.cycle > self.cycle {
                break;
            }
            self.other_cu_events.pop();
            match event.edge {
                WaveEdge::Start => self.stream.wave_start(event.place),
                WaveEdge::End => self.stream.wave_end(event.place),
            };
        }
    }

    fn step_slot(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        slot.retire_operations(self.cycle);
        if slot.finished_waves >= self.program.rounds || slot.wake_cycle > self.cycle {
            return;
        }
        match slot.next_line {
            None => self.start_wave(index),
            Some(line_index) => self.try_line(index, line_index),
        }
    }

    fn start_wave(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        slot.next_line = Some(0);
        slot.iteration = 0;
        slot.wake_cycle = self.cycle + WAVE_STARTUP_CYCLES;
        let place = slot.place;
        self.stream.wave_start(place);
        self.repeat_on_other_cus(WaveEdge::Start, place);
    }

    fn end_wave(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        slot.next_line = None;
        slot.finished_waves += 1;
        slot.wake_cycle = self.cycle + SLOT_REUSE_CYCLES;
        let place = slot.place;
        // On gfx9, `s_endpgm` is written as a message before the end of the wave.
        if self.is_gfx9() {
            self.stream.issue(place, Category::Message);
        }
        self.stream.wave_end(place);
        self.repeat_on_other_cus(WaveEdge::End, place);
    }

    /// Lets a wave go past its next line if it can, and otherwise stalls it.
    fn try_line(&mut self, index: usize, line_index: usize) {
        let line = &self.program.lines[line_index];
        let class = line.instruction.class;
        let can_go_on = match class {
            Class::End => self.slots[index].in_flight.iter().all(VecDeque::is_empty),
            Class::Barrier => self.reach_barrier(index),
            Class::Wait | Class::Immediate => self.slots[index].has_waited_enough(line),
            _ => self.try_issue(index, line),
        };
        self.slots[index].is_stalled = !can_go_on;
        if !can_go_on {
            return;
        }
        if class == Class::End {
            self.end_wave(index);
        } else {
            self.finish_line(index, line_index);
        }
    }

    /// Notes that a wave is at a barrier, and returns whether its whole workgroup has got there.
    fn reach_barrier(&mut self, index: usize) -> bool {
        let slot = &mut self.slots[index];
        if !slot.is_stalled {
            slot.barriers_reached += 1;
        }
        let barrier = slot.barriers_reached;
        let first = index - index % WAVES_PER_WORKGROUP;
        let workgroup = &self.slots[first..first + WAVES_PER_WORKGROUP];
        workgroup
            .iter()
            .all(|other| other.barriers_reached >= barrier)
    }

    /// Issues an instruction to its pipe, and returns whether the pipe was free.
    fn try_issue(&mut self, index: usize, line: &Line) -> bool {
        let slot = &mut self.slots[index];
        let class = line.instruction.class;
        let simd = usize::from(slot.place.simd);
        let Some(done_cycle) = self
            .pipes
            .try_issue(class, simd, self.cycle, &mut self.random)
        else {
            // The trace shows only the beginning of a stall.
            if !slot.is_stalled {
                self.stream.ready(slot.place);
            }
            return false;
        };
        for counter in Counter::ALL {
            if line.instruction.raises(counter) > 0 {
                slot.in_flight[counter as usize].push_back(done_cycle);
            }
        }
        true
    }

    /// Writes the tokens of a line that a wave has got past, and moves the wave to its next line.
    fn finish_line(&mut self, index: usize, line_index: usize) {
        let is_gfx9 = self.is_gfx9();
        let line = &self.program.lines[line_index];
        let slot = &mut self.slots[index];
        if line.text == WRITE_MARKER {
            let value = MARKER_VALUES[slot.markers_written % MARKER_VALUES.len()];
            self.stream.shader_data(slot.place, value);
            slot.markers_written += 1;
        }
        let has_iterations_left = slot.iteration + 1 < self.program.iterations;
        let category = token_category(line.instruction.class, has_iterations_left);
        self.stream.issue(slot.place, category);
        // The SIMD that is not traced uses the LDS too, about half as often.
        if category == Category::Lds && !is_gfx9 && self.random.bool() {
            self.stream.other_simd(category);
        }

        if category == Category::Jump {
            slot.next_line = Some(self.program.loop_start);
            slot.iteration += 1;
            slot.wake_cycle = self.cycle + TAKEN_BRANCH_CYCLES;
        } else {
            slot.next_line = Some(line_index + 1);
            slot.wake_cycle = self.cycle + self.step_cycles.max(MIN_ISSUE_GAP_CYCLES);
        }
    }

    /// Writes a sample of the counters, in the order of [`COUNTER_NAMES`].
    fn sample_counters(&mut self) {
        let counts = self.pipes.take_counts();
        let busy_cycles = COUNTER_INTERVAL_CYCLES as u16;
        let first_bank = [
            busy_cycles,
            counts.matrix_busy_cycles,
            counts.valu,
            counts.lds,
        ];
        let second_bank = [
            counts.vmem,
            counts.scalar,
            self.level(Counter::Load),
            self.level(Counter::Lds),
        ];
        self.stream.perfmon(0, first_bank);
        self.stream.perfmon(1, second_bank);
    }

    /// Returns how many operations of a counter all waves together have in flight.
    fn level(&self, counter: Counter) -> u16 {
        self.slots
            .iter()
            .map(|slot| slot.operations_in_flight(counter) as u16)
            .sum()
    }
}

/// Returns the category under which an instruction shows in the trace. The kernel's only branch is
/// taken while the loop has iterations left.
fn token_category(class: Class, has_iterations_left: bool) -> Category {
    match class {
        Class::Wait | Class::Barrier | Class::Immediate => Category::Immediate,
        Class::Matrix | Class::Valu => Category::Valu,
        Class::Lds => Category::Lds,
        Class::Vmem => Category::Vmem,
        Class::Smem => Category::Smem,
        Class::Branch if has_iterations_left => Category::Jump,
        Class::Branch => Category::Next,
        Class::Message => Category::Message,
        _ => Category::Salu,
    }
}
