//! The counter hardware: registers that are banked by `GRBM_GFX_INDEX`, and the work that moves
//! their counts.
//!
//! Nothing runs in the background. Each XCC remembers the time up to which its counts are right,
//! and a write to `CP_PERFMON_CNTL` first brings them up to the time of that write.

mod activity;
mod bank;
mod control;

use std::collections::HashMap;

use pmu_core::block::{Block, Scope};
use pmu_core::chip::Arch;

pub use self::activity::Origin;
use self::activity::RunningWorkload;
use self::bank::{Bank, Selection, Slot, TimeStep};
use self::control::Controls;
use crate::bitfield::split_dwords;
use crate::error::{Violation, WorkloadError};
use crate::instance::Instance;
use crate::kernel::Shape;
use crate::load::BlockLoads;
use crate::model::Model;
use crate::registers::{
    CS_EN, DISABLE_AND_RESET, FORCE_EN, INSTANCE_BROADCAST_WRITES, INSTANCE_INDEX,
    PERFCOUNT_ENABLE, PERFMON_CLOCK_STATE, PERFMON_SAMPLE_ENABLE, PERFMON_STATE, Part, Register,
    START_COUNTING, STOP_COUNTING, register_map,
};
use crate::spans::Spans;
use crate::workload::Workload;

/// The most workloads that can be in progress or waiting at once.
const MAX_WORKLOADS: usize = 1024;
/// The positions of the L2 channels that the quirk `fused-l2` takes away.
const FUSED_L2_POSITIONS: u64 = 0b0011_1100;

#[derive(Clone, Copy)]
struct Xcc {
    controls: Controls,
    /// The time up to which the XCC's counts are right.
    updated_ns: u64,
}

/// The counter hardware of one GPU or partition.
pub struct CounterBanks {
    model: Model,
    arch: Arch,
    registers: HashMap<u32, Register>,
    xccs: Vec<Xcc>,
    /// A bank for each block that the chip has.
    banks: Vec<Bank>,
    workloads: Vec<RunningWorkload>,
    /// When there has been work, and will be.
    pub(crate) busy: Spans,
    /// Whether a profiling power level is in force.
    pub stable_power: bool,
    /// Whether 32-bit counters stick at all ones instead of wrapping.
    pub saturates: bool,
    /// Whether `FORCE_EN` has no effect, so that other processes' waves are not counted.
    pub hides_waves: bool,
    /// Whether KFD's profiler ioctl has enabled every queue for counting.
    pub(crate) enables_all_queues: bool,
    /// A bit for each position of an L2 channel that is fused off.
    fused_l2: u64,
    /// How many times a packet has invalidated caches, in any XCC.
    pub(crate) cache_invalidations: u64,
    /// When the first XCC's counters were last latched, and when they were latched before that.
    last_latch_ns: u64,
    previous_latch_ns: u64,
}

impl CounterBanks {
    /// Returns the hardware of a GPU that has just been reset.
    pub fn new(model: Model) -> Self {
        let xcc = Xcc {
            controls: Controls::after_reset(),
            updated_ns: 0,
        };
        let banks = Block::ALL
            .into_iter()
            .filter_map(|block| Bank::new(&model, block));
        Self {
            model,
            arch: model.arch(),
            registers: register_map(model.arch()),
            xccs: vec![xcc; model.xccs.into()],
            banks: banks.collect(),
            workloads: Vec::new(),
            busy: Spans::default(),
            stable_power: false,
            saturates: false,
            hides_waves: false,
            enables_all_queues: false,
            fused_l2: 0,
            cache_invalidations: 0,
            last_latch_ns: 0,
            previous_latch_ns: 0,
        }
    }

    /// Starts a workload no sooner than `now_ns`, and returns when it will end.
    pub fn launch(
        &mut self,
        workload: &Workload,
        now_ns: u64,
        origin: Origin,
    ) -> Result<u64, WorkloadError> {
        self.forget_workloads_before(now_ns);
        self.launch_shaped(workload, Shape::of_workload(workload), now_ns, origin)
    }

    /// Makes room for more workloads. A finished one is removed only when it has been counted, so
    /// without this they would pile up while nobody polls.
    pub(crate) fn forget_workloads_before(&mut self, now_ns: u64) {
        if !self.is_counting() {
            self.workloads.retain(|running| running.end_ns >= now_ns);
        } else if self.workloads.len() >= MAX_WORKLOADS / 2 {
            self.catch_up(now_ns);
        }
    }

    /// Brings all counts up to `now_ns`, so that a change applies only to the time after that.
    pub(crate) fn catch_up(&mut self, now_ns: u64) {
        for xcc in 0..self.model.xccs {
            self.advance(xcc, now_ns);
        }
    }

    pub(crate) fn set_stable_power(&mut self, is_stable: bool, now_ns: u64) {
        self.catch_up(now_ns);
        self.stable_power = is_stable;
    }

    /// Starts a workload of this shape no sooner than `earliest_ns`, and returns when it will end.
    pub(crate) fn launch_shaped(
        &mut self,
        workload: &Workload,
        shape: Shape,
        earliest_ns: u64,
        origin: Origin,
    ) -> Result<u64, WorkloadError> {
        let loads = BlockLoads::new(&self.model, workload, &shape)?;
        if self.workloads.len() == MAX_WORKLOADS {
            return Err(WorkloadError::TooManyRunning {
                running: MAX_WORKLOADS,
            });
        }
        // Work in a time that has already been counted would be missed.
        let start_ns = self
            .xccs
            .iter()
            .map(|xcc| xcc.updated_ns)
            .fold(earliest_ns, u64::max);
        let end_ns = start_ns + workload.duration_ns;
        self.busy.add(start_ns..end_ns);
        self.workloads.push(RunningWorkload {
            start_ns,
            end_ns,
            kind: workload.kind,
            shape,
            is_queue_enabled: origin == Origin::ProfilingQueue && self.is_queue_enabled(),
            loads,
        });
        Ok(end_ns)
    }

    pub(crate) fn model(&self) -> &Model {
        &self.model
    }

    pub(crate) fn arch(&self) -> Arch {
        self.arch
    }

    /// Whether the counters of any XCC are running.
    pub(crate) fn is_counting(&self) -> bool {
        self.xccs.iter().any(|xcc| xcc.controls.is_counting)
    }

    pub(crate) fn has_latched_twice_since(&self, time_ns: u64) -> bool {
        self.previous_latch_ns >= time_ns
    }

    /// Loses every register, as a reset or a suspend does. Workloads go on.
    pub(crate) fn power_cycle(&mut self) {
        for xcc in &mut self.xccs {
            xcc.controls = Controls::after_reset();
        }
        for bank in &mut self.banks {
            bank.reset();
        }
    }

    /// Does what another profiler would: clears the counters, and starts them on other events.
    pub(crate) fn reprogram(&mut self, time_ns: u64) {
        for xcc in 0..self.model.xccs {
            self.advance(xcc, time_ns);
            self.controls_mut(xcc).is_counting = true;
            for slot in self.slots_in_xcc(xcc) {
                slot.reprogram();
            }
        }
    }

    pub(crate) fn grbm_gfx_index(&self, xcc: u8) -> u32 {
        self.xccs[usize::from(xcc)].controls.grbm_gfx_index
    }

    /// Returns `COMPUTE_PERFCOUNT_ENABLE` of the queue whose packets were executed last.
    pub(crate) fn is_queue_enabled(&self) -> bool {
        let mut xccs = self.xccs.iter();
        xccs.any(|xcc| xcc.controls.compute_perfcount_enable)
    }

    /// Loads `COMPUTE_PERFCOUNT_ENABLE` of the queue whose packets come next.
    pub(crate) fn load_queue(&mut self, is_enabled: bool) {
        for xcc in &mut self.xccs {
            xcc.controls.compute_perfcount_enable = is_enabled;
        }
    }

    /// Makes every counter of a block stand still.
    pub(crate) fn silence(&mut self, block: Block) {
        for bank in &mut self.banks {
            bank.is_silent |= bank.block == block;
        }
    }

    /// Puts fused-off positions among the L2 channels.
    pub(crate) fn fuse_l2(&mut self) {
        self.fused_l2 = FUSED_L2_POSITIONS;
    }

    /// Returns a bit for each position of an L2 channel that is fused off.
    pub(crate) fn fused_l2(&self) -> u64 {
        self.fused_l2
    }

    /// Returns an XCC's `GRBM_GFX_INDEX` as a block's bank takes it, or `None` if it names an L2
    /// channel that is fused off. The banks number only the channels that are there.
    fn index_for(&self, xcc: u8, block: Block) -> Option<u32> {
        let index = self.grbm_gfx_index(xcc);
        if block != Block::Gl2c || INSTANCE_BROADCAST_WRITES.is_set(index) {
            return Some(index);
        }
        let position = 1u64.checked_shl(INSTANCE_INDEX.get(index)).unwrap_or(0);
        if self.fused_l2 & position != 0 {
            return None;
        }
        let fused_before = self.fused_l2 & position.wrapping_sub(1);
        Some(index - fused_before.count_ones())
    }

    pub(crate) fn write_compute_perfcount_enable(&mut self, xcc: u8, value: u32) {
        self.controls_mut(xcc).compute_perfcount_enable = PERFCOUNT_ENABLE.is_set(value);
    }

    /// Writes the register at `address` in one XCC.
    pub(crate) fn write(
        &mut self,
        xcc: u8,
        address: u32,
        value: u32,
        time_ns: u64,
    ) -> Result<(), Violation> {
        let register = self.register_at(address)?;
        let controls = self.controls_mut(xcc);
        match register {
            Register::GrbmGfxIndex => controls.grbm_gfx_index = value,
            Register::RlcPerfmonClkCntl => {
                controls.perfmon_clock = PERFMON_CLOCK_STATE.is_set(value);
            }
            Register::SqPerfcounterCtrl => controls.sq.cs_en = CS_EN.is_set(value),
            Register::SqgPerfcounterCtrl => controls.sqg.cs_en = CS_EN.is_set(value),
            Register::SqPerfcounterCtrl2 => controls.sq.force_en = FORCE_EN.is_set(value),
            Register::SqgPerfcounterCtrl2 => controls.sqg.force_en = FORCE_EN.is_set(value),
            // The mask of CUs is accepted, but not simulated.
            Register::SqPerfcounterMask => {}
            Register::CpPerfmonCntl => self.write_cp_perfmon_cntl(xcc, value, time_ns)?,
            Register::Perfcounter { block, slot, part } => {
                self.write_perfcounter(xcc, block, slot, part, value)?;
            }
        }
        Ok(())
    }

    /// Reads the register at `address`, in the instance that the XCC's `GRBM_GFX_INDEX` names.
    pub(crate) fn read(&self, xcc: u8, address: u32) -> Result<u32, Violation> {
        let register = self.register_at(address)?;
        let Register::Perfcounter { block, slot, part } = register else {
            let complaint = format!("{register:?} is no counter register");
            return Err(Violation::Malformed(complaint));
        };
        let Some(index) = self.index_for(xcc, block) else {
            return Ok(0);
        };
        let absent = Violation::AbsentUnit {
            block: block.name(),
            index,
        };
        let Some(bank) = self.banks.iter().find(|bank| bank.block == block) else {
            return Err(absent);
        };
        // A read never sums over instances, so it must name exactly one.
        let Some(instance) = bank.address(xcc, index).single_instance() else {
            return Err(absent);
        };
        let Some(slot) = bank.slot(instance, slot) else {
            if self.may_read_fused_off(bank.spec.scope, instance) {
                return Ok(0);
            }
            return Err(absent);
        };

        let [lo, hi] = split_dwords(slot.latched);
        let has_saturated = self.saturates && bank.spec.bits == 32 && hi != 0;
        Ok(match part {
            Part::Select => slot.selection.register_value,
            Part::Lo if has_saturated => u32::MAX,
            Part::Lo => lo,
            Part::Hi => hi,
        })
    }

    /// Whether an absent instance reads as 0, and is no violation. Nothing tells userspace which
    /// CUs each XCC lacks, and AMD's profiler reads them all.
    fn may_read_fused_off(&self, scope: Scope, instance: Instance) -> bool {
        self.arch.has_xccs()
            && scope == Scope::Cu
            && usize::from(instance.se) < self.model.engines()
            && instance.index < self.model.positions
    }

    fn register_at(&self, address: u32) -> Result<Register, Violation> {
        let register = self.registers.get(&address).copied();
        register.ok_or(Violation::UnknownRegister(address))
    }

    fn controls_mut(&mut self, xcc: u8) -> &mut Controls {
        &mut self.xccs[usize::from(xcc)].controls
    }

    fn slots_in_xcc(&mut self, xcc: u8) -> impl Iterator<Item = &mut Slot> {
        self.banks
            .iter_mut()
            .flat_map(move |bank| bank.slots_in_xcc(xcc))
    }

    /// Writes a slot's register in each instance that the XCC's `GRBM_GFX_INDEX` reaches.
    fn write_perfcounter(
        &mut self,
        xcc: u8,
        block: Block,
        slot: usize,
        part: Part,
        value: u32,
    ) -> Result<(), Violation> {
        let Some(index) = self.index_for(xcc, block) else {
            return Ok(());
        };
        let Some(bank) = self.banks.iter_mut().find(|bank| bank.block == block) else {
            return Ok(());
        };
        let address = bank.address(xcc, index);
        match part {
            Part::Select => {
                let selection = Selection::decode(self.arch, block, value)?;
                for slot in bank.reached_slots(address, slot) {
                    slot.selection = selection;
                }
            }
            Part::Lo if value == 0 => {
                for slot in bank.reached_slots(address, slot) {
                    slot.count = 0;
                }
            }
            Part::Lo | Part::Hi => {
                return Err(Violation::Malformed("a count was overwritten".into()));
            }
        }
        Ok(())
    }

    fn write_cp_perfmon_cntl(
        &mut self,
        xcc: u8,
        value: u32,
        time_ns: u64,
    ) -> Result<(), Violation> {
        let state = PERFMON_STATE.get(value);
        let other_fields = value & !(PERFMON_STATE.mask() | PERFMON_SAMPLE_ENABLE.mask());
        let is_known_state = matches!(state, DISABLE_AND_RESET | START_COUNTING | STOP_COUNTING);
        if !is_known_state || other_fields != 0 {
            let complaint = format!("CP_PERFMON_CNTL has no state {value:#x}");
            return Err(Violation::Malformed(complaint));
        }

        self.advance(xcc, time_ns);
        self.controls_mut(xcc).is_counting = state == START_COUNTING;
        if state == DISABLE_AND_RESET {
            for slot in self.slots_in_xcc(xcc) {
                slot.count = 0;
            }
        }
        if PERFMON_SAMPLE_ENABLE.is_set(value) {
            self.latch(xcc, time_ns);
        }
        if state == STOP_COUNTING && self.arch == Arch::Gfx103 && self.uses_sq_counters() {
            return Err(Violation::StoppedSq);
        }
        Ok(())
    }

    fn uses_sq_counters(&self) -> bool {
        self.banks
            .iter()
            .any(|bank| bank.block == Block::Sq && bank.is_in_use())
    }

    fn latch(&mut self, xcc: u8, time_ns: u64) {
        for slot in self.slots_in_xcc(xcc) {
            slot.latched = slot.count;
        }
        if xcc == 0 {
            self.previous_latch_ns = self.last_latch_ns;
            self.last_latch_ns = time_ns;
        }
    }

    fn is_clock_gated(&self, controls: &Controls) -> bool {
        match self.arch {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => !controls.perfmon_clock,
            Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => !self.stable_power,
        }
    }

    /// Brings the counts of one XCC up to `time_ns`.
    fn advance(&mut self, xcc: u8, time_ns: u64) {
        let state = &mut self.xccs[usize::from(xcc)];
        let controls = state.controls;
        let from_ns = state.updated_ns;
        let to_ns = time_ns.max(from_ns);
        state.updated_ns = to_ns;

        if controls.is_counting {
            let activities = self
                .workloads
                .iter()
                .filter_map(|running| running.between(from_ns, to_ns));
            let step = TimeStep {
                xcc,
                cycles: self.model.cycles_in(to_ns) - self.model.cycles_in(from_ns),
                is_clock_gated: self.is_clock_gated(&controls),
                enables_all_queues: self.enables_all_queues,
                activities: activities.collect(),
            };
            for bank in &mut self.banks {
                let visible = controls.visible_waves(bank.block, !self.hides_waves);
                bank.advance(&step, visible);
            }
        }

        // A workload is kept until every XCC has been brought past its end.
        let oldest_ns = self
            .xccs
            .iter()
            .map(|xcc| xcc.updated_ns)
            .fold(to_ns, u64::min);
        self.workloads.retain(|running| running.end_ns > oldest_ns);
    }
}
