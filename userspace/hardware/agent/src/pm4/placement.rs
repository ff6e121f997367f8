//! Assigns counters to hardware slots, and works out how each of their instances is addressed.

use pmu_core::block::{Block, Scope};
use pmu_core::chip::Arch;
use pmu_core::counter::Counter;
use pmu_core::topology::{Level, Topology, Unit};

use super::registers::control::grbm_gfx_index::{
    BROADCAST, INSTANCE_BROADCAST_WRITES, INSTANCE_INDEX, INSTANCE_WGP, SA_BROADCAST_WRITES,
    SA_INDEX, SE_BROADCAST_WRITES, SE_INDEX,
};
use super::registers::{CuAddressing, Generation, Slot, slots};

/// A select register, and the value that chooses an event in it.
#[derive(Clone, Copy)]
pub(super) struct Select {
    pub(super) register: u32,
    pub(super) value: u32,
}

/// One instance of a counter's block.
pub(super) struct Instance {
    pub(super) xcc: u8,
    /// The number of the instance among its siblings: of a CU in its WGP or engine, of a GL1C in
    /// its array, or of an L2 channel. It is 0 in the other blocks.
    pub(super) number: u8,
    /// The value of `GRBM_GFX_INDEX` that reads this instance.
    pub(super) read_index: u32,
    /// The dword of the results at which the instance's count begins. It is filled in when the
    /// packets of the sample are written.
    pub(super) result_dword: usize,
}

/// A counter that has been given its slots.
pub(super) struct PlacedCounter {
    pub(super) counter: Counter,
    scope: Scope,
    /// The select of the event and, for a level event, the select of the accumulator that sums it.
    pub(super) selects: Vec<Select>,
    /// The slot whose count is wanted, which is the accumulator's if there is one.
    pub(super) slot: Slot,
    /// The instances, in the order of [`Topology::for_each_unit`].
    pub(super) instances: Vec<Instance>,
}

impl PlacedCounter {
    /// Returns the distinct [`Instance::number`]s in rising order. AMD's sequences make one pass
    /// over the GPU for each of them, both to write the selects and to read the counts.
    pub(super) fn instance_numbers(&self) -> Vec<u8> {
        let mut numbers: Vec<u8> = self
            .instances
            .iter()
            .map(|instance| instance.number)
            .collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    /// Returns the `GRBM_GFX_INDEX` with which the selects are written in the pass for `number`.
    pub(super) fn select_index(&self, cu_addressing: CuAddressing, number: u8) -> u32 {
        match (self.scope, cu_addressing) {
            (Scope::Array | Scope::Channel, _) | (Scope::Cu, CuAddressing::WithinEngine) => {
                SE_BROADCAST_WRITES | SA_BROADCAST_WRITES | INSTANCE_INDEX.with(number.into())
            }
            (Scope::Xcc | Scope::Engine | Scope::Wgp, _) | (Scope::Cu, CuAddressing::WithinWgp) => {
                BROADCAST
            }
        }
    }
}

/// Gives each counter its slots, or returns `None` if the counters do not fit the hardware.
pub(super) fn place(topology: &Topology, counters: &[Counter]) -> Option<Vec<PlacedCounter>> {
    let mut placed = Vec::with_capacity(counters.len());
    for (position, &counter) in counters.iter().enumerate() {
        let first_slot = first_slot(topology.arch(), counter, position, counters);
        placed.push(place_counter(topology, counter, first_slot)?);
    }
    Some(placed)
}

/// Returns the first slot of `counter`, which is at `position` in `counters`.
///
/// In each block the counters of two slots come first, so that each of them starts at an even slot.
/// Counters of equal width keep the order of the list.
fn first_slot(arch: Arch, counter: Counter, position: usize, counters: &[Counter]) -> usize {
    let width = counter.width(arch);
    let mut slots_taken = 0;
    for (other_position, other) in counters.iter().enumerate() {
        let other_width = other.width(arch);
        let comes_first =
            other_width > width || (other_width == width && other_position < position);
        if other.block == counter.block && comes_first {
            slots_taken += usize::from(other_width);
        }
    }
    slots_taken
}

fn place_counter(
    topology: &Topology,
    counter: Counter,
    first_slot: usize,
) -> Option<PlacedCounter> {
    let arch = topology.arch();
    let generation = Generation::of(arch);
    let scope = counter.spec(arch)?.scope;

    let mut events = vec![counter.select];
    if let Some(accumulator) = counter.accumulator {
        events.push(accumulator);
    }
    let block_slots = slots(arch, counter.block);
    let counter_slots = block_slots.get(first_slot..first_slot + events.len())?;
    let masks = if counter.block == Block::Sq {
        generation.sq_select_masks
    } else {
        0
    };
    let mut selects = Vec::new();
    for (slot, event) in counter_slots.iter().zip(events) {
        selects.push(Select {
            register: slot.select,
            value: masks | u32::from(event),
        });
    }

    let mut instances = Vec::new();
    topology.for_each_unit(scope, |unit| {
        instances.push(Instance {
            xcc: unit.physical.get(Level::Xcc),
            number: instance_number(scope, unit),
            read_index: read_index(generation.cu_addressing, scope, unit),
            result_dword: 0,
        });
    });
    Some(PlacedCounter {
        counter,
        scope,
        selects,
        slot: *counter_slots.last()?,
        instances,
    })
}

fn instance_number(scope: Scope, unit: Unit) -> u8 {
    if scope == Scope::Cu {
        unit.physical.get(Level::Cu)
    } else {
        unit.physical.get(Level::Inst)
    }
}

/// Returns the `GRBM_GFX_INDEX` that reads one unit. A level at which the block has no separate
/// instances is left at broadcast.
fn read_index(cu_addressing: CuAddressing, scope: Scope, unit: Unit) -> u32 {
    let se = SE_INDEX.with(unit.physical.get(Level::Se).into());
    let sa = SA_INDEX.with(unit.physical.get(Level::Sa).into());
    let wgp = INSTANCE_WGP.with(unit.physical.get(Level::Wgp).into());
    let instance = INSTANCE_INDEX.with(instance_number(scope, unit).into());
    match (scope, cu_addressing) {
        (Scope::Xcc, _) => BROADCAST,
        (Scope::Channel, _) => SE_BROADCAST_WRITES | SA_BROADCAST_WRITES | instance,
        (Scope::Engine, _) => se | SA_BROADCAST_WRITES | INSTANCE_BROADCAST_WRITES,
        (Scope::Cu, CuAddressing::WithinEngine) => se | SA_BROADCAST_WRITES | instance,
        (Scope::Cu, CuAddressing::WithinWgp) | (Scope::Array | Scope::Wgp, _) => {
            se | sa | wgp | instance
        }
    }
}
