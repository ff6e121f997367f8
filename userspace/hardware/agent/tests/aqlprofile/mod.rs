//! The packets that AMD's aqlprofile made for an invented device, and the edits that turn them into
//! the agent's. `docs/hardware.md` gives the reason for each edit.

use std::collections::{BTreeSet, HashMap};

use gpmu_corpus::{Corpus, hex, packets, target};
use pmu_core::block::Block;
use pmu_core::chip::{Arch, Chip};
use pmu_core::counter::Counter;
use pmu_core::topology::{CuMasks, Topology};
use serde_json::Value;

use crate::pm4::{
    BROADCAST, Packet, copied_register, set_index, write, written_index, written_register,
};

const CP_PERFMON_CNTL: u32 = 0xd808;
const DISABLE_AND_RESET: u32 = 0;
const FORCE_EN: u32 = 1;

// The fields of `GRBM_GFX_INDEX`.
const INSTANCE_INDEX_MASK: u32 = 0xff;
const WGP_SHIFT: u32 = 2;
const SA_INDEX_SHIFT: u32 = 8;
const SE_INDEX_SHIFT: u32 = 16;

const COPY_DATA_CONTROL: usize = 1;
const WR_CONFIRM: u32 = 1 << 20;
/// The dword of a `COPY_DATA` that has the low half of its destination.
const COPY_DATA_DESTINATION: usize = 4;
/// The dword of an `ACQUIRE_MEM` that has its size, in units of 256 bytes.
const ACQUIRE_MEM_SIZE: usize = 2;

// AMD's stop sets the index, and then writes `CP_PERFMON_CNTL`.
const STOP_PERFMON_CNTL_POSITION: usize = 1;
const AFTER_STOP_POSITION: usize = 2;

/// A way in which the agent's packets differ from AMD's on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Departure {
    /// gfx10.3 and gfx11: TA, TD and TCP are addressed by array, WGP and CU, as AMD does on gfx12.
    CusAreAddressedWithinTheirArray,
    /// gfx10.3: an array has four GL1C instances, not eight.
    FourGl1cInstances,
    /// gfx10.3: AMD's extra read of the first GRBM counter, before the wait, is left out.
    NoEarlyClockRead,
    /// gfx10.3: the counters' clock is ungated.
    ClockControlOnGfx103,
    /// gfx10.3: the counters are reset, never stopped.
    NeverStopOnGfx103,
    /// The SQ controls are written once, for all stages and with `FORCE_EN`, which the stop clears.
    SqControlsOnceAndForced,
    /// gfx11: each SQ counter is zeroed after its select.
    SqCountersZeroed,
    /// CDNA: each copy waits for its write, and no cache is flushed or invalidated.
    ConfirmedCopiesAndNoFlush,
}

impl Departure {
    /// Returns the departures that apply on `arch`, in the order in which the edits are made.
    fn on(arch: Arch) -> &'static [Departure] {
        use Departure::*;
        match arch {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => {
                &[SqControlsOnceAndForced, ConfirmedCopiesAndNoFlush]
            }
            Arch::Gfx120 => &[SqControlsOnceAndForced],
            Arch::Gfx103 => &[
                NoEarlyClockRead,
                FourGl1cInstances,
                NeverStopOnGfx103,
                ClockControlOnGfx103,
                CusAreAddressedWithinTheirArray,
                SqControlsOnceAndForced,
            ],
            Arch::Gfx110 | Arch::Gfx115 => &[
                CusAreAddressedWithinTheirArray,
                SqControlsOnceAndForced,
                SqCountersZeroed,
            ],
        }
    }
}

/// The three sequences of packets for one set of counters.
#[derive(Clone, PartialEq, Eq)]
pub struct Sequences {
    pub start: Vec<Packet>,
    pub read: Vec<Packet>,
    pub stop: Vec<Packet>,
}

/// The invented device of a file, which has no fused-off units. Counts are over all XCCs.
#[derive(Clone, Copy)]
struct InventedDevice {
    xccs: u32,
    engines: u32,
    arrays_per_engine: u32,
    cus: u32,
}

impl InventedDevice {
    fn parse(agent: &Value) -> Self {
        let number = |key: &str| agent[key].as_u64().unwrap() as u32;
        Self {
            xccs: number("xcc"),
            engines: number("se_total"),
            arrays_per_engine: number("sa_per_se"),
            cus: number("cu_total"),
        }
    }

    fn cus_per_array(&self) -> u32 {
        self.cus / self.engines / self.arrays_per_engine
    }

    /// Returns the topology, with as many L2 channels and CDNA CUs as AMD reads.
    fn topology(&self, chip: &'static Chip) -> Topology {
        let cus_per_array = if chip.arch.is_cdna() {
            16
        } else {
            self.cus_per_array()
        };
        let channels = if chip.arch.has_xccs() { 16 } else { 32 };
        let full_array = ((1u32 << cus_per_array) - 1) as u16;
        let mut masks = CuMasks::default();
        for engine in &mut masks[..(self.engines / self.xccs) as usize] {
            engine[..self.arrays_per_engine as usize].fill(full_array);
        }
        Topology::new(chip, self.xccs as u8, channels, masks).unwrap()
    }

    /// Returns the `GRBM_GFX_INDEX` of CU number `cu` in each WGP.
    fn cu_indices(&self, cu: u32) -> Vec<u32> {
        let wgps_per_array = self.cus_per_array() / 2;
        let mut indices = Vec::new();
        for se in 0..self.engines {
            for sa in 0..self.arrays_per_engine {
                let array = (se << SE_INDEX_SHIFT) | (sa << SA_INDEX_SHIFT);
                for wgp in 0..wgps_per_array {
                    indices.push(array | (wgp << WGP_SHIFT) | cu);
                }
            }
        }
        indices
    }
}

/// A control register, and the value that the agent's start writes to it.
struct Control {
    name: &'static str,
    value: u32,
}

/// One file of AMD's packets, on its way to becoming the agent's.
pub struct Reference {
    arch: Arch,
    device: InventedDevice,
    /// The address of each register by its name, from the kernel's headers.
    addresses: HashMap<String, u32>,
    pub topology: Topology,
    pub counters: Vec<Counter>,
    pub sequences: Sequences,
}

pub fn chip_named(name: &str) -> &'static Chip {
    Chip::by_target(target(name)).unwrap()
}

pub fn block_named(name: &str) -> Block {
    let mut blocks = Block::ALL.into_iter();
    blocks.find(|block| block.name() == name).unwrap()
}

fn register_addresses(corpus: &Corpus, chip_name: &str) -> HashMap<String, u32> {
    let table = corpus.json(format!("tables/registers_{chip_name}.json"));
    let mut addresses = HashMap::new();
    for (name, register) in table["registers"].as_object().unwrap() {
        addresses.insert(name.clone(), hex(register["address"].as_str().unwrap()));
    }
    addresses
}

/// Returns the instance that a write to `GRBM_GFX_INDEX` chooses.
fn instance_of(packet: &Packet) -> u32 {
    written_index(packet).unwrap() & INSTANCE_INDEX_MASK
}

impl Reference {
    pub fn new(corpus: &Corpus, chip_name: &str, file: &Value) -> Self {
        let chip = chip_named(chip_name);
        let mut counters = Vec::new();
        for entry in file["counters"].as_array().unwrap() {
            let block = block_named(entry["block"].as_str().unwrap());
            counters.push(Counter::plain(
                block,
                entry["select"].as_u64().unwrap() as u16,
            ));
        }
        // On gfx10.3 AMD adds a clock counter to every set. The agent does the same, but before it
        // builds the program.
        let has_grbm = counters.iter().any(|counter| counter.block == Block::Grbm);
        if chip.arch == Arch::Gfx103 && !has_grbm {
            counters.push(Counter::plain(Block::Grbm, 0));
        }
        let device = InventedDevice::parse(&file["agent"]);
        Self {
            arch: chip.arch,
            device,
            addresses: register_addresses(corpus, chip_name),
            topology: device.topology(chip),
            counters,
            sequences: Sequences {
                start: packets(file, "start"),
                read: packets(file, "read"),
                stop: packets(file, "stop"),
            },
        }
    }

    /// Edits the packets, and returns the departures that changed anything.
    pub fn apply_departures(&mut self) -> BTreeSet<Departure> {
        let mut effective = BTreeSet::new();
        for &departure in Departure::on(self.arch) {
            let before = self.sequences.clone();
            self.apply(departure);
            if self.sequences != before {
                effective.insert(departure);
            }
        }
        effective
    }

    fn apply(&mut self, departure: Departure) {
        match departure {
            Departure::CusAreAddressedWithinTheirArray => {
                self.address_cus_within_their_array(Block::Ta);
                self.address_cus_within_their_array(Block::Tcp);
            }
            Departure::FourGl1cInstances => self.keep_instances(Block::Gl1c, 4),
            Departure::NoEarlyClockRead => {
                // The two copies, of the low and the high half, follow the latch and the index.
                self.sequences.read.drain(2..4);
            }
            Departure::ClockControlOnGfx103 => {
                let register = self.addresses["RLC_PERFMON_CLK_CNTL"];
                // The start begins with a wait and the index.
                self.sequences.start.insert(2, write(register, 1));
                self.sequences
                    .stop
                    .insert(AFTER_STOP_POSITION, write(register, 0));
            }
            Departure::NeverStopOnGfx103 => {
                let stop = &mut self.sequences.stop[STOP_PERFMON_CNTL_POSITION];
                *stop.last_mut().unwrap() = DISABLE_AND_RESET;
            }
            Departure::SqControlsOnceAndForced => self.write_sq_controls_once(),
            Departure::SqCountersZeroed => self.zero_sq_counters(),
            Departure::ConfirmedCopiesAndNoFlush => self.confirm_copies(),
        }
    }

    /// Returns the addresses of a block's registers whose names end in `suffix`.
    fn block_registers(&self, block: Block, suffix: &str) -> Vec<u32> {
        let prefix = format!("{}_PERFCOUNTER", block.name());
        self.addresses
            .iter()
            .filter(|(name, _)| name.starts_with(&prefix) && name.ends_with(suffix))
            .map(|(_, &address)| address)
            .collect()
    }

    /// Returns the position in the start of each write to `GRBM_GFX_INDEX` that is followed by a
    /// select of `block`.
    fn indices_before_selects(&self, block: Block) -> Vec<usize> {
        let selects = self.block_registers(block, "_SELECT");
        let mut positions = Vec::new();
        for (position, packet) in self.sequences.start.iter().enumerate() {
            if written_register(packet).is_some_and(|register| selects.contains(&register)) {
                positions.push(position - 1);
            }
        }
        positions
    }

    /// Lets `edit` replace each pass of the read over a counter of `block`.
    ///
    /// AMD makes one pass for each instance number. A pass sets the index to broadcast, and then,
    /// for each unit, sets the index and copies the count. `edit` is given the instance number and
    /// the pass.
    fn edit_read_passes(&mut self, block: Block, edit: impl Fn(u32, &[Packet]) -> Vec<Packet>) {
        let low_registers = self.block_registers(block, "_LO");
        let mut edited = Vec::new();
        let broadcast = set_index(BROADCAST);
        for pass in self.sequences.read.chunk_by(|_, next| *next != broadcast) {
            let [_broadcast, first_index, first_copy, ..] = pass else {
                edited.extend_from_slice(pass);
                continue;
            };
            if copied_register(first_copy).is_some_and(|low| low_registers.contains(&low)) {
                edited.extend(edit(instance_of(first_index), pass));
            } else {
                edited.extend_from_slice(pass);
            }
        }
        self.sequences.read = edited;
        self.pack_results();
    }

    /// Gives each count the next 8 bytes of the results, and has the last packet flush them all.
    fn pack_results(&mut self) {
        let mut used_bytes = 0;
        let mut follows_index = false;
        for packet in &mut self.sequences.read {
            if copied_register(packet).is_some() {
                // A copy after an index is of a low half, and any other is of the high half.
                if follows_index {
                    packet[COPY_DATA_DESTINATION] = used_bytes;
                    used_bytes += 8;
                } else {
                    packet[COPY_DATA_DESTINATION] = used_bytes - 4;
                }
            }
            follows_index = written_index(packet).is_some();
        }
        let flush = self.sequences.read.last_mut().unwrap();
        flush[ACQUIRE_MEM_SIZE] = used_bytes.div_ceil(256);
    }

    /// Removes the selects and the reads of all but the first `count` instances of a block.
    fn keep_instances(&mut self, block: Block, count: u32) {
        for position in self.indices_before_selects(block).into_iter().rev() {
            if instance_of(&self.sequences.start[position]) >= count {
                self.sequences.start.drain(position..position + 2);
            }
        }
        self.edit_read_passes(block, |instance, pass| {
            if instance < count {
                pass.to_vec()
            } else {
                Vec::new()
            }
        });
    }

    /// Replaces AMD's 16 flat instances of a block by the two CUs of each WGP, and broadcasts the
    /// selects.
    fn address_cus_within_their_array(&mut self, block: Block) {
        const CUS_PER_WGP: u32 = 2;
        self.keep_instances(block, CUS_PER_WGP);
        for position in self.indices_before_selects(block) {
            self.sequences.start[position] = set_index(BROADCAST);
        }
        let device = self.device;
        self.edit_read_passes(block, |cu, pass| {
            let copies_of_both_halves = &pass[2..4];
            let mut packets = vec![set_index(BROADCAST)];
            for index in device.cu_indices(cu) {
                packets.push(set_index(index));
                packets.extend_from_slice(copies_of_both_halves);
            }
            packets
        });
    }

    /// Returns the SQ controls that the agent writes for these counters, in its order.
    fn sq_controls(&self) -> Vec<Control> {
        let blocks: Vec<Block> = self.counters.iter().map(|counter| counter.block).collect();
        if blocks.iter().all(|&block| block == Block::Grbm) {
            return Vec::new();
        }
        let uses_sqg = blocks.contains(&Block::Sqg);
        let all_stages = match self.arch {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => 0xffff_007f,
            Arch::Gfx103 => 0x7f,
            Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => 0x55,
        };
        let all_vmids = if self.arch >= Arch::Gfx110 {
            0x1fffe
        } else {
            0
        };

        let mut controls = Vec::new();
        let mut add = |name, value| controls.push(Control { name, value });
        add("SQ_PERFCOUNTER_CTRL", all_stages);
        if self.arch.is_cdna() {
            add("SQ_PERFCOUNTER_MASK", u32::MAX);
        }
        if uses_sqg {
            add("SQG_PERFCOUNTER_CTRL", all_stages);
        }
        add("SQ_PERFCOUNTER_CTRL2", all_vmids | FORCE_EN);
        if uses_sqg {
            add("SQG_PERFCOUNTER_CTRL2", all_vmids | FORCE_EN);
        }
        controls
    }

    /// Replaces AMD's writes of the SQ controls by one of each after the first reset, and has the
    /// stop clear `FORCE_EN`.
    fn write_sq_controls_once(&mut self) {
        let mut start_writes = Vec::new();
        let mut stop_writes = Vec::new();
        for Control { name, value } in self.sq_controls() {
            let register = self.addresses[name];
            self.sequences
                .start
                .retain(|packet| written_register(packet) != Some(register));
            start_writes.push(write(register, value));
            if name.ends_with("CTRL2") {
                stop_writes.push(write(register, value & !FORCE_EN));
            }
        }
        let Sequences { start, stop, .. } = &mut self.sequences;
        let reset = write(CP_PERFMON_CNTL, DISABLE_AND_RESET);
        let after_reset = start.iter().position(|packet| *packet == reset).unwrap() + 1;
        start.splice(after_reset..after_reset, start_writes);
        stop.splice(AFTER_STOP_POSITION..AFTER_STOP_POSITION, stop_writes);
    }

    fn confirm_copies(&mut self) {
        let read = &mut self.sequences.read;
        let _acquire_mem = read.pop();
        for packet in read {
            if copied_register(packet).is_some() {
                packet[COPY_DATA_CONTROL] |= WR_CONFIRM;
            }
        }
    }

    fn zero_sq_counters(&mut self) {
        const SQ_SLOTS: usize = 8;
        let start = &mut self.sequences.start;
        for slot in 0..SQ_SLOTS {
            let select = self.addresses[&format!("SQ_PERFCOUNTER{}_SELECT", 2 * slot)];
            let low = self.addresses[&format!("SQ_PERFCOUNTER{slot}_LO")];
            let select_position = start
                .iter()
                .position(|packet| written_register(packet) == Some(select));
            if let Some(position) = select_position {
                start.insert(position + 1, write(low, 0));
            }
        }
    }
}
