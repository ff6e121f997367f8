//! The counters of one block: a set of slots for each of the block's instances.

use pmu_core::block::{Block, Scope, Spec};
use pmu_core::chip::Arch;
use pmu_core::event::{Event, Kind as EventKind};

use super::activity::{Activity, CountedEvent};
use super::control::VisibleWaves;
use crate::behaviour::{Behaviour, NEVER};
use crate::bitfield::Field;
use crate::error::Violation;
use crate::instance::{Instance, has_wgps, instances};
use crate::model::Model;
use crate::registers::{
    INSTANCE_BROADCAST_WRITES, INSTANCE_INDEX, SA_BROADCAST_WRITES, SA_INDEX, SE_BROADCAST_WRITES,
    SE_INDEX, required_select_masks,
};

/// The value of a select register, and what follows from it.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    pub(super) register_value: u32,
    /// Whether the register has been written since the last reset.
    is_set: bool,
    behaviour: Behaviour,
    /// The event is a level, which goes up and down, so without an accumulator it reads as nothing.
    is_level: bool,
    /// The event counts even while the counters' clock is gated, as users have reported of
    /// `sq_waves`.
    ignores_clock_gating: bool,
    /// The event counts the waves of every queue, as AMD says of `ta_ta_busy`.
    ignores_window: bool,
}

impl Selection {
    const NOTHING: Self = Self {
        register_value: 0,
        is_set: false,
        behaviour: NEVER,
        is_level: false,
        ignores_clock_gating: false,
        ignores_window: false,
    };

    /// Decodes the value that is written to a select register.
    pub(super) fn decode(arch: Arch, block: Block, value: u32) -> Result<Self, Violation> {
        let select_bits = block.spec(arch).map_or(0, |spec| spec.select_bits);
        let perf_sel_mask = (1 << select_bits) - 1;
        if value & !perf_sel_mask != required_select_masks(arch, block) {
            return Err(Violation::Malformed(format!(
                "the {} select {value:#x} has wrong mode or mask bits",
                block.name()
            )));
        }
        let perf_sel = (value & perf_sel_mask) as u16;
        let event = Event::by_select(arch, block, perf_sel);
        let is_rdna_sq_waves =
            !arch.is_cdna() && event.is_some_and(|event| event.name == "sq_waves");
        Ok(Self {
            register_value: value,
            is_set: true,
            behaviour: Behaviour::of(arch, block, perf_sel),
            is_level: event.is_some_and(|event| event.kind == EventKind::Level),
            ignores_clock_gating: block == Block::Grbm || is_rdna_sq_waves,
            ignores_window: event.is_some_and(|event| event.name == "ta_ta_busy"),
        })
    }
}

/// One hardware counter.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) selection: Selection,
    /// The running count.
    pub(super) count: u64,
    /// The count at the last sample, which is what the `_LO` and `_HI` registers show.
    pub(super) latched: u64,
}

impl Slot {
    const AFTER_RESET: Self = Self {
        selection: Selection::NOTHING,
        count: 0,
        latched: 0,
    };

    /// Clears the slot and chooses some other event in it, as another profiler would.
    pub(super) fn reprogram(&mut self) {
        let selection = Selection {
            register_value: self.selection.register_value ^ 1,
            is_set: true,
            behaviour: Behaviour::Clock,
            ..Selection::NOTHING
        };
        *self = Self {
            selection,
            ..Self::AFTER_RESET
        };
    }
}

/// A stretch of time by which the counters of one XCC are brought forward.
pub(super) struct TimeStep<'a> {
    pub(super) xcc: u8,
    pub(super) cycles: u64,
    pub(super) is_clock_gated: bool,
    /// Whether KFD has enabled every queue for counting.
    pub(super) enables_all_queues: bool,
    /// What each workload that was running has done in the time.
    pub(super) activities: Vec<Activity<'a>>,
}

impl TimeStep<'_> {
    /// Returns how much an event rises in this time.
    fn increment(&self, event: &CountedEvent, visible: VisibleWaves) -> u64 {
        let mut work: u64 = 0;
        for activity in &self.activities {
            if visible.includes(self.enables_all_queues || activity.is_queue_enabled()) {
                work = work.saturating_add(activity.amount(event));
            }
        }
        match event.behaviour {
            Behaviour::Clock => self.cycles,
            Behaviour::Idle => self.cycles.saturating_sub(work),
            // Workloads that overlap cannot keep a unit busy for more than all the time.
            Behaviour::WhileBusy(_) if self.activities.len() > 1 => work.min(self.cycles),
            _ => work,
        }
    }
}

/// What `GRBM_GFX_INDEX` says to one block. A level is `None` if the index is at broadcast there,
/// and 0 if the block has no separate instances there.
pub(super) struct Address {
    xcc: u8,
    se: Option<u8>,
    sa: Option<u8>,
    index: Option<u8>,
}

impl Address {
    fn reaches(&self, instance: Instance) -> bool {
        instance.xcc == self.xcc
            && self.se.is_none_or(|se| se == instance.se)
            && self.sa.is_none_or(|sa| sa == instance.sa)
            && self.index.is_none_or(|index| index == instance.index)
    }

    /// Returns the single instance that is named, unless some level is at broadcast.
    pub(super) fn single_instance(&self) -> Option<Instance> {
        Some(Instance {
            xcc: self.xcc,
            se: self.se?,
            sa: self.sa?,
            index: self.index?,
        })
    }
}

/// Decodes one level of `GRBM_GFX_INDEX`, which is `None` at broadcast.
fn decode_level(grbm_gfx_index: u32, level: Field, broadcast: Field) -> Option<u8> {
    if broadcast.is_set(grbm_gfx_index) {
        return None;
    }
    Some(level.get(grbm_gfx_index) as u8)
}

struct InstanceSlots {
    instance: Instance,
    slots: Vec<Slot>,
}

/// The counters of one block, in all XCCs.
pub(super) struct Bank {
    pub(super) block: Block,
    pub(super) spec: Spec,
    has_wgps: bool,
    /// Whether the counters never rise.
    pub(super) is_silent: bool,
    /// Sorted by instance.
    instances: Vec<InstanceSlots>,
}

impl Bank {
    /// Returns the bank of a block as it is after a reset, if the model has that block.
    pub(super) fn new(model: &Model, block: Block) -> Option<Self> {
        let spec = block.spec(model.arch())?;
        let instances = instances(model, spec.scope)
            .into_iter()
            .map(|instance| InstanceSlots {
                instance,
                slots: vec![Slot::AFTER_RESET; spec.slots.into()],
            });
        Some(Self {
            block,
            spec,
            has_wgps: has_wgps(model.arch()),
            is_silent: false,
            instances: instances.collect(),
        })
    }

    pub(super) fn reset(&mut self) {
        for InstanceSlots { slots, .. } in &mut self.instances {
            slots.fill(Slot::AFTER_RESET);
        }
    }

    /// Returns what an XCC's `GRBM_GFX_INDEX` means to this block.
    pub(super) fn address(&self, xcc: u8, grbm_gfx_index: u32) -> Address {
        let se = decode_level(grbm_gfx_index, SE_INDEX, SE_BROADCAST_WRITES);
        let sa = decode_level(grbm_gfx_index, SA_INDEX, SA_BROADCAST_WRITES);
        let index = decode_level(grbm_gfx_index, INSTANCE_INDEX, INSTANCE_BROADCAST_WRITES);
        let only = Address {
            xcc,
            se: Some(0),
            sa: Some(0),
            index: Some(0),
        };
        match self.spec.scope {
            Scope::Xcc => only,
            Scope::Engine => Address { se, ..only },
            Scope::Channel => Address { index, ..only },
            Scope::Cu if !self.has_wgps => Address { se, index, ..only },
            Scope::Array | Scope::Wgp | Scope::Cu => Address { xcc, se, sa, index },
        }
    }

    /// Returns a slot of one instance, unless the instance is fused off or does not exist.
    pub(super) fn slot(&self, instance: Instance, slot: usize) -> Option<&Slot> {
        let position = self
            .instances
            .binary_search_by_key(&instance, |entry| entry.instance)
            .ok()?;
        Some(&self.instances[position].slots[slot])
    }

    /// Returns a slot in each instance that a write to `address` reaches.
    pub(super) fn reached_slots(
        &mut self,
        address: Address,
        slot: usize,
    ) -> impl Iterator<Item = &mut Slot> {
        self.instances
            .iter_mut()
            .filter(move |entry| address.reaches(entry.instance))
            .map(move |entry| &mut entry.slots[slot])
    }

    /// Returns every slot of every instance in one XCC.
    pub(super) fn slots_in_xcc(&mut self, xcc: u8) -> impl Iterator<Item = &mut Slot> {
        self.instances
            .iter_mut()
            .filter(move |entry| entry.instance.xcc == xcc)
            .flat_map(|entry| &mut entry.slots)
    }

    /// Whether any select register is not 0.
    pub(super) fn is_in_use(&self) -> bool {
        let mut slots = self.instances.iter().flat_map(|entry| &entry.slots);
        slots.any(|slot| slot.selection.register_value != 0)
    }

    /// Adds what has happened in a stretch of time to the counts of one XCC.
    pub(super) fn advance(&mut self, step: &TimeStep<'_>, visible: VisibleWaves) {
        if self.is_silent {
            return;
        }
        for (position, entry) in self.instances.iter_mut().enumerate() {
            if entry.instance.xcc != step.xcc {
                continue;
            }
            let mut previous_behaviour = NEVER;
            for slot in &mut entry.slots {
                let selection = slot.selection;
                let mut event = CountedEvent {
                    block: self.block,
                    instance: entry.instance,
                    position,
                    behaviour: selection.behaviour,
                    period_cycles: 1,
                };
                // An accumulator counts the event of the slot before it.
                if let Behaviour::Accumulator { period_cycles } = selection.behaviour {
                    event.behaviour = previous_behaviour;
                    event.period_cycles = period_cycles;
                }
                previous_behaviour = selection.behaviour;

                let is_gated = step.is_clock_gated && !selection.ignores_clock_gating;
                let visible = if selection.ignores_window {
                    VisibleWaves::All
                } else {
                    visible
                };
                if selection.is_set && !selection.is_level && !is_gated {
                    slot.count = slot.count.wrapping_add(step.increment(&event, visible));
                }
            }
        }
    }
}
