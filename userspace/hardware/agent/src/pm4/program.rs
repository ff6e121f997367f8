//! The packets for one set of counters, and where their results land.

use pmu_core::block::{Block, Scope};
use pmu_core::counter::Counter;
use pmu_core::topology::{Level, Topology, Unit};

use super::packet::Stream;
use super::registers::*;

/// The room that a program's results can need: its header, and 8 bytes for each of its counts.
pub const RESULTS_BYTES: usize = 64 * 1024;
/// The results begin with a timestamp and the selects, as they were read back.
const HEADER_BYTES: usize = 256;
const SELECTS_DWORD: usize = 2;

/// A counter in its slots.
struct Placed {
    counter: Counter,
    scope: Scope,
    /// Each select register, with its value.
    selects: Vec<(u32, u32)>,
    /// The slot whose count is wanted.
    slot: Slot,
    units: Vec<Unit>,
    /// The dword of the results at which each unit's count starts.
    positions: Vec<usize>,
}

/// The packets for a set of counters.
pub struct Program {
    topology: Topology,
    placed: Vec<Placed>,
    address: u64,
    /// The size of the results.
    dwords: usize,
    sample: Vec<u32>,
}

/// The number of a unit among those that AMD's sequences visit in separate rounds.
fn round(scope: Scope, unit: Unit) -> u8 {
    unit.physical.get(if scope == Scope::Cu {
        Level::Cu
    } else {
        Level::Inst
    })
}

/// The `GRBM_GFX_INDEX` that reads one unit.
fn index(topology: &Topology, scope: Scope, unit: Unit) -> u32 {
    let [se, sa, wgp] =
        [Level::Se, Level::Sa, Level::Wgp].map(|level| u32::from(unit.physical.get(level)));
    let instance = u32::from(round(scope, unit));
    match scope {
        Scope::Xcc => BROADCAST,
        Scope::Channel => BROADCAST_SE | BROADCAST_SA | instance,
        Scope::Engine => BROADCAST_SA | BROADCAST_INSTANCE | (se << 16),
        Scope::Cu if topology.arch().is_cdna() => BROADCAST_SA | (se << 16) | instance,
        Scope::Array | Scope::Wgp | Scope::Cu => (se << 16) | (sa << 8) | (wgp << 2) | instance,
    }
}

impl Placed {
    fn rounds(&self) -> Vec<u8> {
        let mut rounds: Vec<u8> = self
            .units
            .iter()
            .map(|&unit| round(self.scope, unit))
            .collect();
        rounds.sort_unstable();
        rounds.dedup();
        rounds
    }

    /// Reads the counter in each unit of one XCC, into the results from dword `next` on.
    fn read(
        &mut self,
        stream: &mut Stream,
        topology: &Topology,
        xcc: u8,
        address: u64,
        next: &mut usize,
    ) {
        for number in self.rounds() {
            stream.index(BROADCAST);
            for (&unit, position) in self.units.iter().zip(&mut self.positions) {
                if unit.physical.get(Level::Xcc) == xcc && round(self.scope, unit) == number {
                    stream.index(index(topology, self.scope, unit));
                    let to = address + 4 * *next as u64;
                    stream.copy(self.slot.low, to);
                    self.slot.high.inspect(|&high| stream.copy(high, to + 4));
                    *position = *next;
                    *next += 2;
                }
            }
        }
    }
}

fn place(topology: &Topology, counters: &[Counter]) -> Option<Vec<Placed>> {
    let arch = topology.arch();
    let place_one = |(number, &counter): (usize, &Counter)| {
        let scope = counter.spec(arch)?.scope;
        // Counters of two slots come first in their block, so that each starts at an even slot.
        let rank = |number, other: Counter| (std::cmp::Reverse(other.width(arch)), number);
        let before = counters
            .iter()
            .enumerate()
            .filter(|&(other_number, &other)| {
                other.block == counter.block && rank(other_number, other) < rank(number, counter)
            });
        let first: usize = before
            .map(|(_, other)| usize::from(other.width(arch)))
            .sum();
        let events: Vec<u16> = [counter.select]
            .into_iter()
            .chain(counter.accumulator)
            .collect();
        let slots = slots(arch, counter.block)
            .get(first..first + events.len())?
            .to_vec();
        let masks = if counter.block == Block::Sq {
            Generation::of(arch).sq_select
        } else {
            0
        };
        let selects = slots
            .iter()
            .zip(events)
            .map(|(slot, event)| (slot.select, masks | u32::from(event)))
            .collect();
        let mut units = Vec::new();
        topology.for_each(scope, |unit| units.push(unit));
        Some(Placed {
            counter,
            scope,
            selects,
            slot: *slots.last()?,
            positions: vec![0; units.len()],
            units,
        })
    };
    counters.iter().enumerate().map(place_one).collect()
}

impl Program {
    /// The program for `counters`, if they fit the slots. Its results go to `address`, which must
    /// be 256-byte aligned and have [`RESULTS_BYTES`] of room.
    pub fn new(topology: &Topology, counters: &[Counter], address: u64) -> Option<Self> {
        let mut placed = place(topology, counters)?;
        let mut stream = Stream::new(topology.arch());
        let mut next = HEADER_BYTES / 4;
        stream.write(CP_PERFMON_CNTL, PERFMON_COUNT | PERFMON_LATCH);
        for xcc in 0..topology.xccs() {
            stream.on_xcc(xcc, topology.xccs(), |stream| {
                stream.index(BROADCAST);
                stream.wait();
                placed
                    .iter_mut()
                    .for_each(|counter| counter.read(stream, topology, xcc, address, &mut next));
                stream.index(BROADCAST);
            });
        }
        stream.flush(
            address + HEADER_BYTES as u64,
            (4 * next - HEADER_BYTES) as u32,
        );
        Some(Self {
            topology: *topology,
            placed,
            address,
            dwords: next,
            sample: stream.dwords,
        })
    }

    fn uses(&self, wanted: impl Fn(Block) -> bool) -> bool {
        self.placed
            .iter()
            .any(|placed| wanted(placed.counter.block))
    }

    /// The registers that hold `FORCE_EN` for these counters.
    fn forcing_registers(&self) -> impl Iterator<Item = u32> {
        let sq = self
            .uses(|block| block != Block::Grbm)
            .then_some(SQ_PERFCOUNTER_CTRL2);
        sq.into_iter().chain(
            self.uses(|block| block == Block::Sqg)
                .then_some(SQG_PERFCOUNTER_CTRL2),
        )
    }

    /// Clears all counters, programs these, and starts them.
    pub fn start(&self) -> Vec<u32> {
        let arch = self.topology.arch();
        let generation = Generation::of(arch);
        let mut stream = Stream::new(arch);
        stream.wait();
        stream.index(BROADCAST);
        generation
            .clock_control
            .inspect(|&register| stream.write(register, 1));
        stream.write(CP_PERFMON_CNTL, PERFMON_RESET);
        if self.uses(|block| block != Block::Grbm) {
            stream.write(SQ_PERFCOUNTER_CTRL, generation.stages);
            if arch.is_cdna() {
                stream.write(SQ_PERFCOUNTER_MASK, u32::MAX);
            }
        }
        if self.uses(|block| block == Block::Sqg) {
            stream.write(SQG_PERFCOUNTER_CTRL, generation.stages);
        }
        self.forcing_registers()
            .for_each(|register| stream.write(register, generation.vmids | FORCE_EN));
        for placed in &self.placed {
            let one_by_one = matches!(placed.scope, Scope::Array | Scope::Channel)
                || (placed.scope == Scope::Cu && arch.is_cdna());
            for number in placed.rounds() {
                stream.index(if one_by_one {
                    BROADCAST_SE | BROADCAST_SA | u32::from(number)
                } else {
                    BROADCAST
                });
                placed
                    .selects
                    .iter()
                    .for_each(|&(register, value)| stream.write(register, value));
                if generation.zero_sq && placed.counter.block == Block::Sq {
                    stream.write(placed.slot.low, 0);
                }
            }
        }
        stream.index(BROADCAST);
        stream.enable_queue();
        stream.write(CP_PERFMON_CNTL, PERFMON_RESET);
        stream.write(CP_PERFMON_CNTL, PERFMON_COUNT);
        stream.wait();
        stream.dwords
    }

    /// Latches all counters and copies them to the results. Counting goes on.
    pub fn sample(&self) -> &[u32] {
        &self.sample
    }

    /// A sample with what is needed to trust it: the time of the latch before it, and the selects
    /// after it, which show whether someone else has reprogrammed them.
    pub fn poll(&self) -> Vec<u32> {
        let xccs = self.topology.xccs();
        let mut stream = Stream::new(self.topology.arch());
        stream.on_xcc(0, xccs, |stream| stream.timestamp(self.address));
        stream.dwords.extend(&self.sample);
        stream.on_xcc(0, xccs, |stream| {
            for (placed, dword) in self.placed.iter().zip(SELECTS_DWORD as u64..) {
                if let (Some(&unit), Some(&(register, _))) =
                    (placed.units.first(), placed.selects.first())
                {
                    stream.index(index(&self.topology, placed.scope, unit));
                    stream.copy(register, self.address + 4 * dword);
                }
            }
            stream.index(BROADCAST);
        });
        stream.dwords
    }

    /// Stops the counters, and undoes what affects other users of the GPU.
    pub fn stop(&self) -> Vec<u32> {
        let generation = Generation::of(self.topology.arch());
        let mut stream = Stream::new(self.topology.arch());
        stream.index(BROADCAST);
        stream.write(CP_PERFMON_CNTL, generation.stop);
        self.forcing_registers()
            .for_each(|register| stream.write(register, generation.vmids));
        generation
            .clock_control
            .inspect(|&register| stream.write(register, 0));
        stream.wait();
        stream.dwords
    }

    /// Where its results are.
    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    /// How many dwords of results a poll writes.
    pub(crate) fn results_dwords(&self) -> usize {
        self.dwords
    }

    /// The timestamp and the selects in the results of a poll.
    pub(crate) fn header<'a>(&self, results: &'a [u32]) -> (u64, &'a [u32]) {
        (
            pair(results, 0),
            results
                .get(SELECTS_DWORD..SELECTS_DWORD + self.placed.len())
                .unwrap_or_default(),
        )
    }

    /// Each counter with its values in `results`, in the order of [`Topology::for_each`].
    pub(crate) fn values(&self, results: &[u32]) -> Vec<(Counter, Vec<u64>)> {
        let values = |placed: &Placed| {
            let mask = if placed.slot.high.is_some() {
                u64::MAX
            } else {
                u32::MAX.into()
            };
            (
                placed.counter,
                placed
                    .positions
                    .iter()
                    .map(|&position| pair(results, position) & mask)
                    .collect(),
            )
        };
        self.placed.iter().map(values).collect()
    }
}

fn pair(dwords: &[u32], position: usize) -> u64 {
    match dwords.get(position..position + 2) {
        Some(&[low, high]) => u64::from(low) | (u64::from(high) << 32),
        _ => 0,
    }
}
