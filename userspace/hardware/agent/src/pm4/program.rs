//! The sequences of packets for one set of counters, and the layout of their results.
//!
//! A poll writes its results like this:
//!
//! | Dword | Content |
//! |---|---|
//! | 0 and 1 | The GPU's clock just before the counters were latched |
//! | From 2 on | The first select register of each counter, as it was read back |
//! | From 64 on | Two dwords for each instance of each counter, in the order of the reads |
//!
//! A 32-bit counter also has two dwords, but its second is never written.

use std::ops::Range;

use pmu_core::block::Block;
use pmu_core::counter::Counter;
use pmu_core::topology::Topology;

use super::placement::{PlacedCounter, place};
use super::registers::control::cp_perfmon_cntl::{
    DISABLE_AND_RESET, PERFMON_SAMPLE_ENABLE, START_COUNTING,
};
use super::registers::control::grbm_gfx_index::BROADCAST;
use super::registers::control::rlc_perfmon_clk_cntl::{CLOCK_GATED, CLOCK_RUNNING};
use super::registers::control::sq_perfcounter_ctrl2::FORCE_EN;
use super::registers::{
    CP_PERFMON_CNTL, Generation, SQ_PERFCOUNTER_CTRL, SQ_PERFCOUNTER_CTRL2, SQ_PERFCOUNTER_MASK,
    SQG_PERFCOUNTER_CTRL, SQG_PERFCOUNTER_CTRL2,
};
use super::stream::Stream;
use crate::bitfield::join_dwords;

/// The most room that a program's results can need: their header, and 8 bytes for each count.
pub const RESULTS_BYTES: usize = 64 * 1024;

const TIMESTAMP_DWORD: usize = 0;
const FIRST_SELECT_DWORD: usize = 2;
/// The counts begin 256 bytes into the results, which is the alignment that `ACQUIRE_MEM` needs.
const FIRST_COUNT_DWORD: usize = 64;
const DWORDS_PER_COUNT: usize = 2;

/// The packets that start, sample and stop a set of counters.
pub struct Program {
    generation: Generation,
    xcc_count: u8,
    counters: Vec<PlacedCounter>,
    results_address: u64,
    results_dwords: usize,
    /// The dword at which each of [`PollResults::values`] begins. The instances know that too, but
    /// a poll is quicker for having it in one short list.
    value_dwords: Vec<u32>,
    sample: Vec<u32>,
}

/// What a poll has written to memory.
pub(crate) struct PollResults {
    /// The GPU's clock just before the counters were latched.
    pub(crate) latch_ticks: u64,
    /// The first select register of each counter, as it was read back.
    pub(crate) selects: Vec<u32>,
    /// The raw values of one counter after another. Each has a value for every instance, in the
    /// order of [`Topology::for_each_unit`].
    pub(crate) values: Vec<u64>,
}

/// Where a counter's values are among [`PollResults::values`].
pub(crate) struct CounterValues {
    pub(crate) counter: Counter,
    pub(crate) positions: Range<usize>,
}

impl Program {
    /// Returns the program for `counters`, or `None` if they do not fit the hardware's slots.
    ///
    /// The results go to `address`, which must be 256-byte aligned and have [`RESULTS_BYTES`] of
    /// room.
    pub fn new(topology: &Topology, counters: &[Counter], address: u64) -> Option<Self> {
        let mut program = Self {
            generation: Generation::of(topology.arch()),
            xcc_count: topology.xccs(),
            counters: place(topology, counters)?,
            results_address: address,
            results_dwords: FIRST_COUNT_DWORD,
            value_dwords: Vec::new(),
            sample: Vec::new(),
        };
        program.sample = program.build_sample();
        program.value_dwords = program
            .counters
            .iter()
            .flat_map(|placed| &placed.instances)
            .map(|instance| instance.result_dword as u32)
            .collect();
        Some(program)
    }

    /// Returns the packets that clear all of the GPU's counters, program these, and start them.
    pub fn start(&self) -> Vec<u32> {
        self.start_with(self.generation.sq_perfcounter_ctrl2 | FORCE_EN)
    }

    /// Returns the start for the waves of the queue that runs it. Where the chip allows, the shader
    /// counters then leave out those of other programs.
    pub(crate) fn start_for_own_queue(&self) -> Vec<u32> {
        if self.generation.forces_own_queue {
            self.start()
        } else {
            self.start_with(self.generation.sq_perfcounter_ctrl2)
        }
    }

    fn start_with(&self, sq_perfcounter_ctrl2: u32) -> Vec<u32> {
        let mut stream = Stream::new(self.generation);
        stream.cs_partial_flush();
        stream.set_grbm_gfx_index(BROADCAST);
        if let Some(rlc_perfmon_clk_cntl) = self.generation.clock_control {
            stream.set_uconfig_reg(rlc_perfmon_clk_cntl, CLOCK_RUNNING);
        }
        stream.set_uconfig_reg(CP_PERFMON_CNTL, DISABLE_AND_RESET);

        // PAL requires the SQ controls to be written after the reset.
        self.write_stage_controls(&mut stream);
        self.write_ctrl2(&mut stream, sq_perfcounter_ctrl2);
        for counter in &self.counters {
            self.write_selects(&mut stream, counter);
        }

        stream.set_grbm_gfx_index(BROADCAST);
        stream.enable_compute_perfcount();
        stream.set_uconfig_reg(CP_PERFMON_CNTL, DISABLE_AND_RESET);
        stream.set_uconfig_reg(CP_PERFMON_CNTL, START_COUNTING);
        stream.cs_partial_flush();
        stream.into_dwords()
    }

    /// Returns the packets that latch all counters and copy them to the results. Counting goes on.
    pub fn sample(&self) -> &[u32] {
        &self.sample
    }

    /// Returns the packets of a sample, with what is needed to trust it.
    ///
    /// A timestamp before the sample gives the time of the latch. After the sample the selects are
    /// read back, which shows whether someone else has reprogrammed the counters.
    pub fn poll(&self) -> Vec<u32> {
        let mut timestamp = Stream::new(self.generation);
        timestamp.copy_timestamp(dword_address(self.results_address, TIMESTAMP_DWORD));

        let mut read_back = Stream::new(self.generation);
        for (position, counter) in self.counters.iter().enumerate() {
            let Some(instance) = counter.instances.first() else {
                continue;
            };
            let Some(select) = counter.selects.first() else {
                continue;
            };
            let destination = dword_address(self.results_address, FIRST_SELECT_DWORD + position);
            read_back.set_grbm_gfx_index(instance.read_index);
            read_back.copy_register(select.register, destination);
        }
        read_back.set_grbm_gfx_index(BROADCAST);

        let mut stream = Stream::new(self.generation);
        stream.append_for_xcc(0, self.xcc_count, timestamp);
        stream.append(&self.sample);
        stream.append_for_xcc(0, self.xcc_count, read_back);
        stream.into_dwords()
    }

    /// Returns the packets that stop the counters, and undo what affects other users of the GPU.
    pub fn stop(&self) -> Vec<u32> {
        let mut stream = Stream::new(self.generation);
        stream.set_grbm_gfx_index(BROADCAST);
        stream.set_uconfig_reg(CP_PERFMON_CNTL, self.generation.cp_perfmon_cntl_stop);
        self.write_ctrl2(&mut stream, self.generation.sq_perfcounter_ctrl2);
        if let Some(rlc_perfmon_clk_cntl) = self.generation.clock_control {
            stream.set_uconfig_reg(rlc_perfmon_clk_cntl, CLOCK_GATED);
        }
        stream.cs_partial_flush();
        stream.into_dwords()
    }

    /// Whether the SQ controls are written. They are for any block but GRBM, since they also decide
    /// which waves the cache blocks count.
    fn needs_sq_controls(&self) -> bool {
        self.blocks().any(|block| block != Block::Grbm)
    }

    fn needs_sqg_controls(&self) -> bool {
        self.blocks().any(|block| block == Block::Sqg)
    }

    fn blocks(&self) -> impl Iterator<Item = Block> {
        self.counters.iter().map(|placed| placed.counter.block)
    }

    /// Has the waves of every shader stage counted, on every CU.
    fn write_stage_controls(&self, stream: &mut Stream) {
        if self.needs_sq_controls() {
            stream.set_uconfig_reg(SQ_PERFCOUNTER_CTRL, self.generation.sq_perfcounter_ctrl);
            if let Some(all_cus) = self.generation.sq_perfcounter_mask {
                stream.set_uconfig_reg(SQ_PERFCOUNTER_MASK, all_cus);
            }
        }
        if self.needs_sqg_controls() {
            stream.set_uconfig_reg(SQG_PERFCOUNTER_CTRL, self.generation.sq_perfcounter_ctrl);
        }
    }

    /// Writes the registers that hold `FORCE_EN` for these counters.
    fn write_ctrl2(&self, stream: &mut Stream, value: u32) {
        if self.needs_sq_controls() {
            stream.set_uconfig_reg(SQ_PERFCOUNTER_CTRL2, value);
        }
        if self.needs_sqg_controls() {
            stream.set_uconfig_reg(SQG_PERFCOUNTER_CTRL2, value);
        }
    }

    /// Chooses a counter's event in every instance of its block.
    fn write_selects(&self, stream: &mut Stream, placed: &PlacedCounter) {
        for number in placed.instance_numbers() {
            stream.set_grbm_gfx_index(placed.select_index(self.generation.cu_addressing, number));
            for select in &placed.selects {
                stream.set_uconfig_reg(select.register, select.value);
            }
            if self.generation.zeroes_sq_counters && placed.counter.block == Block::Sq {
                stream.set_uconfig_reg(placed.slot.low, 0);
            }
        }
    }

    /// Writes the packets of a sample, and gives each instance its place in the results.
    fn build_sample(&mut self) -> Vec<u32> {
        let mut stream = Stream::new(self.generation);
        stream.set_uconfig_reg(CP_PERFMON_CNTL, START_COUNTING | PERFMON_SAMPLE_ENABLE);
        for xcc in 0..self.xcc_count {
            let reads = self.build_reads(xcc);
            stream.append_for_xcc(xcc, self.xcc_count, reads);
        }
        let counts_address = dword_address(self.results_address, FIRST_COUNT_DWORD);
        let counts_bytes = (self.results_dwords - FIRST_COUNT_DWORD) * size_of::<u32>();
        stream.flush_results(counts_address, counts_bytes as u32);
        stream.into_dwords()
    }

    /// Writes the packets that copy every count of one XCC to the end of the results, which grow.
    fn build_reads(&mut self, xcc: u8) -> Stream {
        let mut stream = Stream::new(self.generation);
        stream.set_grbm_gfx_index(BROADCAST);
        stream.cs_partial_flush();
        for placed in &mut self.counters {
            for number in placed.instance_numbers() {
                stream.set_grbm_gfx_index(BROADCAST);
                for instance in &mut placed.instances {
                    if instance.xcc != xcc || instance.number != number {
                        continue;
                    }
                    let dword = self.results_dwords;
                    self.results_dwords += DWORDS_PER_COUNT;
                    instance.result_dword = dword;

                    stream.set_grbm_gfx_index(instance.read_index);
                    let low_address = dword_address(self.results_address, dword);
                    stream.copy_register(placed.slot.low, low_address);
                    if let Some(high) = placed.slot.high {
                        let high_address = dword_address(self.results_address, dword + 1);
                        stream.copy_register(high, high_address);
                    }
                }
            }
        }
        stream.set_grbm_gfx_index(BROADCAST);
        stream
    }

    /// Returns the GPU's address of the results.
    pub(crate) fn results_address(&self) -> u64 {
        self.results_address
    }

    /// Returns how many dwords of results a poll writes.
    pub(crate) fn results_dwords(&self) -> usize {
        self.results_dwords
    }

    /// Returns where the values of each counter are among those of a poll.
    pub(crate) fn counter_values(&self) -> impl Iterator<Item = CounterValues> {
        let mut end = 0;
        self.counters.iter().map(move |placed| {
            let start = end;
            end += placed.instances.len();
            CounterValues {
                counter: placed.counter,
                positions: start..end,
            }
        })
    }

    /// Decodes the dwords that a poll has written.
    pub(crate) fn parse_results(&self, results: &[u32]) -> PollResults {
        let selects = FIRST_SELECT_DWORD..FIRST_SELECT_DWORD + self.counters.len();
        let mut values = Vec::with_capacity(self.value_dwords.len());
        for (placed, counter) in self.counters.iter().zip(self.counter_values()) {
            // The second dword of a 32-bit counter may hold a value of an earlier program.
            let valid_bits = match placed.slot.high {
                Some(_) => u64::MAX,
                None => u64::from(u32::MAX),
            };
            let dwords = self.value_dwords[counter.positions].iter();
            values.extend(dwords.map(|&dword| read_u64(results, dword as usize) & valid_bits));
        }
        PollResults {
            latch_ticks: read_u64(results, TIMESTAMP_DWORD),
            selects: results.get(selects).unwrap_or_default().to_vec(),
            values,
        }
    }
}

/// Returns the packets that only write the GPU's clock to the two dwords at `address`.
pub(crate) fn read_clock(topology: &Topology, address: u64) -> Vec<u32> {
    let generation = Generation::of(topology.arch());
    let mut timestamp = Stream::new(generation);
    timestamp.copy_timestamp(address);
    let mut stream = Stream::new(generation);
    stream.append_for_xcc(0, topology.xccs(), timestamp);
    stream.into_dwords()
}

fn dword_address(results_address: u64, dword: usize) -> u64 {
    results_address + (dword * size_of::<u32>()) as u64
}

fn read_u64(results: &[u32], dword: usize) -> u64 {
    match results.get(dword..dword + 2) {
        Some(&[low, high]) => join_dwords(low, high),
        _ => 0,
    }
}
