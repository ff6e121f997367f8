//! The counter hardware: banked registers, and the work that moves them.

use std::collections::HashMap;

use pmu_core::block::{Block, Scope, Spec};
use pmu_core::chip::Arch;
use pmu_core::event::{Event, Kind as EventKind};

use crate::behaviour::{Behaviour, Mix};
use crate::command::Violation;
use crate::model::Model;
use crate::registers::{self, Register};
use crate::workload::{self, Kind, Load, Site, Workload};

pub(crate) const BROADCAST: u32 = 0xe000_0000;
const COMPUTE_STAGE: u32 = 1 << 6;
/// The most workloads in progress at once.
const MAX_JOBS: usize = 256;

#[derive(Clone, Copy)]
struct Slot {
    select: u32,
    behaviour: Behaviour,
    /// It goes up and down, so by itself it reads as nothing.
    level: bool,
    /// It counts even while the counter clock is gated, as users have reported of `sq_waves`.
    ungated: bool,
    value: u64,
    latched: u64,
}

const UNUSED: Slot = Slot {
    select: 0,
    behaviour: Behaviour::PerWave(0),
    level: false,
    ungated: false,
    value: 0,
    latched: 0,
};

struct Bank {
    block: Block,
    spec: Spec,
    /// Sorted, as tuples.
    sites: Vec<Site>,
    /// For each site, its slots.
    slots: Vec<Vec<Slot>>,
}

/// The control registers of one XCC.
#[derive(Clone, Copy)]
pub(crate) struct Control {
    pub(crate) index: u32,
    pub(crate) counting: bool,
    clock: bool,
    /// The stage mask and `FORCE_EN`, for SQ and for SQG.
    stages: [u32; 2],
    forced: [bool; 2],
    pub(crate) queue_enabled: bool,
    /// The counters are up to date to here.
    time: u64,
}

const AFTER_RESET: Control = Control {
    index: BROADCAST,
    counting: false,
    clock: false,
    stages: [0; 2],
    forced: [false; 2],
    queue_enabled: false,
    time: 0,
};

struct Job {
    start: u64,
    end: u64,
    kind: Kind,
    mix: Mix,
    loads: Vec<Vec<Load>>,
    /// It runs on the queue that programs the counters.
    own: bool,
}

impl Job {
    /// How far it has got at `time`, out of 2^32.
    fn progress(&self, time: u64) -> u128 {
        (u128::from(time.clamp(self.start, self.end) - self.start) << 32)
            / u128::from(self.end - self.start)
    }
}

/// The counter hardware of one GPU or partition.
pub struct CounterBanks {
    pub(crate) model: Model,
    pub(crate) arch: Arch,
    pub(crate) registers: HashMap<u32, Register>,
    pub(crate) controls: Vec<Control>,
    banks: Vec<Bank>,
    jobs: Vec<Job>,
    /// Whether a profiling power level is in force.
    pub stable_power: bool,
    /// Whether 32-bit counters stick at all ones instead of wrapping.
    pub saturates: bool,
    /// Whether `FORCE_EN` has no effect.
    pub hides_waves: bool,
    /// The times of the last two latches.
    pub(crate) latches: [u64; 2],
}

fn key(site: &Site) -> [u8; 4] {
    [site.xcc, site.se, site.sa, site.instance]
}

/// Which fields of the index matter to a scope: engine, array, instance.
fn fields(scope: Scope, cdna: bool) -> [bool; 3] {
    match scope {
        Scope::Xcc => [false; 3],
        Scope::Engine => [true, false, false],
        Scope::Channel => [false, false, true],
        Scope::Cu if cdna => [true, false, true],
        Scope::Array | Scope::Wgp | Scope::Cu => [true; 3],
    }
}

/// The engine, array and instance that an index names; `None` for a broadcast.
fn decode(index: u32) -> [Option<u8>; 3] {
    [(16, 31), (8, 29), (0, 30)]
        .map(|(field, broadcast)| ((index >> broadcast) & 1 == 0).then_some((index >> field) as u8))
}

/// A function that gives what a workload adds to an event over the whole GPU, unless the event
/// follows the clock.
pub(crate) fn truth(
    model: &Model,
    workload: &Workload,
) -> Result<impl Fn(&Event) -> Option<u64> + use<>, String> {
    let (model, arch, kind, loads) = (*model, model.arch(), workload.kind, workload.loads(model)?);
    Ok(move |event: &Event| {
        let behaviour = Behaviour::of(arch, event.block, event.select(arch)?);
        // RDNA sums a level only every fourth cycle.
        let divisor = if event.kind == EventKind::Level && !arch.is_cdna() {
            4
        } else {
            1
        };
        let total = match kind {
            Kind::Fingerprint => workload::sites(&model, event.block.spec(arch)?.scope)
                .into_iter()
                .map(Site::fingerprint)
                .sum(),
            _ => loads[event.block as usize]
                .iter()
                .map(|load| behaviour.amount(&kind.mix(), load) / divisor)
                .sum(),
        };
        (!matches!(
            behaviour,
            Behaviour::Clock | Behaviour::Idle | Behaviour::Accumulator(_)
        ))
        .then_some(total)
    })
}

impl CounterBanks {
    /// A GPU that has just been reset.
    pub fn new(model: Model) -> Self {
        let arch = model.arch();
        let bank = |block: Block| {
            let spec = block.spec(arch)?;
            let sites = workload::sites(&model, spec.scope);
            Some(Bank {
                block,
                spec,
                slots: vec![vec![UNUSED; spec.slots.into()]; sites.len()],
                sites,
            })
        };
        Self {
            model,
            arch,
            registers: registers::map(arch),
            controls: vec![AFTER_RESET; model.xccs.into()],
            banks: Block::ALL.into_iter().filter_map(bank).collect(),
            jobs: Vec::new(),
            stable_power: false,
            saturates: false,
            hides_waves: false,
            latches: [0; 2],
        }
    }

    /// Loses every register, as a reset or suspend does. Work goes on.
    pub(crate) fn power_cycle(&mut self) {
        self.controls.iter_mut().for_each(|control| {
            *control = Control {
                time: control.time,
                ..AFTER_RESET
            }
        });
        self.banks
            .iter_mut()
            .flat_map(|bank| bank.slots.iter_mut().flatten())
            .for_each(|slot| *slot = UNUSED);
    }

    /// Starts a workload no sooner than `now`, and returns when it will end. With `own`, it runs on
    /// the queue that programs the counters; otherwise it belongs to another process.
    pub fn start(&mut self, workload: &Workload, now: u64, own: bool) -> Result<u64, String> {
        let loads = workload.loads(&self.model)?;
        // Work that nobody is counting would pile up.
        let idle = self.controls.iter().all(|control| !control.counting);
        self.jobs.retain(|job| !(idle && job.end < now));
        if self.jobs.len() == MAX_JOBS {
            return Err(format!(
                "the simulated GPU is already running {MAX_JOBS} workloads"
            ));
        }
        let start = self
            .controls
            .iter()
            .map(|control| control.time)
            .fold(now, u64::max);
        let end = start + workload.duration_ns;
        self.jobs.push(Job {
            start,
            end,
            kind: workload.kind,
            mix: workload.kind.mix(),
            loads,
            own,
        });
        Ok(end)
    }

    /// 1 while any workload runs, and otherwise 0.
    pub(crate) fn load(&self, time: u64) -> f64 {
        u8::from(
            self.jobs
                .iter()
                .any(|job| (job.start..job.end).contains(&time)),
        )
        .into()
    }

    /// Brings the counters of one XCC up to `time`.
    fn advance(&mut self, xcc: u8, time: u64) {
        let control = self.controls[usize::from(xcc)];
        let (from, to) = (control.time, time.max(control.time));
        self.controls[usize::from(xcc)].time = to;
        let cycles = self.model.cycles(to) - self.model.cycles(from);
        let running = self
            .jobs
            .iter()
            .filter(|job| job.start < to && from < job.end);
        let spans: Vec<(&Job, u128, u128)> = running
            .map(|job| (job, job.progress(from), job.progress(to)))
            .collect();
        let clocked = if self.arch.is_cdna() {
            control.clock
        } else {
            self.stable_power
        };
        for bank in self.banks.iter_mut().filter(|_| control.counting) {
            // These count only waves of an enabled stage, from an enabled queue unless forced.
            let windowed = matches!(
                bank.block,
                Block::Sq | Block::Sqg | Block::Ta | Block::Td | Block::Tcp
            );
            let gate = usize::from(bank.block == Block::Sqg);
            let seen = |job: &Job| {
                let let_in = (control.forced[gate] && !self.hides_waves)
                    || (job.own && control.queue_enabled);
                !windowed || (let_in && control.stages[gate] & COMPUTE_STAGE != 0)
            };
            let sites = bank
                .sites
                .iter()
                .zip(&mut bank.slots)
                .enumerate()
                .filter(|(_, (site, _))| site.xcc == xcc);
            for (number, (site, slots)) in sites {
                let mut before = Behaviour::PerWave(0);
                for slot in slots {
                    let (behaviour, divisor) = match slot.behaviour {
                        Behaviour::Accumulator(every) => (before, every),
                        behaviour => (behaviour, 1),
                    };
                    before = slot.behaviour;
                    if slot.level || !(clocked || slot.ungated) {
                        continue;
                    }
                    let work =
                        spans
                            .iter()
                            .filter(|(job, ..)| seen(job))
                            .map(|&(job, from, to)| {
                                let amount = u128::from(match job.kind {
                                    Kind::Fingerprint => site.fingerprint(),
                                    _ => {
                                        behaviour.amount(
                                            &job.mix,
                                            &job.loads[bank.block as usize][number],
                                        ) / divisor
                                    }
                                });
                                (((amount * to) >> 32) - ((amount * from) >> 32)) as u64
                            });
                    let work = work.fold(0, u64::saturating_add);
                    slot.value = slot.value.wrapping_add(match behaviour {
                        Behaviour::Clock => cycles,
                        Behaviour::Idle => cycles.saturating_sub(work),
                        // Workloads that overlap cannot keep a unit busier than all the time.
                        Behaviour::Busy(_) if spans.len() > 1 => work.min(cycles),
                        _ => work,
                    });
                }
            }
        }
        let oldest = self
            .controls
            .iter()
            .map(|control| control.time)
            .min()
            .unwrap_or(to);
        self.jobs.retain(|job| job.end > oldest);
    }

    fn slots_of(&mut self, xcc: u8) -> impl Iterator<Item = &mut Slot> {
        let sites = self
            .banks
            .iter_mut()
            .flat_map(|bank| bank.sites.iter().zip(&mut bank.slots));
        sites
            .filter(move |(site, _)| site.xcc == xcc)
            .flat_map(|(_, slots)| slots)
    }

    fn perfmon(&mut self, xcc: u8, value: u32, time: u64) -> Result<(), Violation> {
        let (state, latch) = (value & 0xf, value & 0x400 != 0);
        if state > 2 || value & !0x40f != 0 {
            return Err(Violation::Malformed(format!(
                "CP_PERFMON_CNTL has no state {value:#x}"
            )));
        }
        self.advance(xcc, time);
        self.controls[usize::from(xcc)].counting = state == 1;
        if state == 0 {
            self.slots_of(xcc).for_each(|slot| slot.value = 0);
        }
        if latch {
            self.slots_of(xcc)
                .for_each(|slot| slot.latched = slot.value);
            self.latches = if xcc == 0 {
                [self.latches[1], time]
            } else {
                self.latches
            };
        }
        let uses_sq = |bank: &Bank| {
            bank.block == Block::Sq && bank.slots.iter().flatten().any(|slot| slot.select != 0)
        };
        if state == 2 && self.arch == Arch::Gfx103 && self.banks.iter().any(uses_sq) {
            return Err(Violation::StoppedSq);
        }
        Ok(())
    }

    /// Changes one slot in each instance that the index reaches.
    fn each_reached(&mut self, xcc: u8, block: Block, slot: usize, change: impl Fn(&mut Slot)) {
        let (index, cdna) = (
            decode(self.controls[usize::from(xcc)].index),
            self.arch.is_cdna(),
        );
        for bank in self.banks.iter_mut().filter(|bank| bank.block == block) {
            let fields = fields(bank.spec.scope, cdna);
            let reached = |site: &Site| {
                site.xcc == xcc
                    && (0..3).all(|at| {
                        !fields[at] || index[at].is_none_or(|value| value == key(site)[at + 1])
                    })
            };
            bank.sites
                .iter()
                .zip(&mut bank.slots)
                .filter(|(site, _)| reached(site))
                .for_each(|(_, slots)| change(&mut slots[slot]));
        }
    }

    fn select(&mut self, xcc: u8, block: Block, slot: usize, select: u32) -> Result<(), Violation> {
        let bits = block.spec(self.arch).map_or(0, |spec| spec.select_bits);
        let masks = match (block, self.arch) {
            (Block::Sq, Arch::Gfx103) => 0xf000,
            (Block::Sq, arch) if arch.is_cdna() => 0x0f0f_f000,
            _ => 0,
        };
        if (select >> bits) << bits != masks {
            return Err(Violation::Malformed(format!(
                "the {} select {select:#x} has wrong mode or mask bits",
                block.name()
            )));
        }
        let number = (select & ((1 << bits) - 1)) as u16;
        let event = Event::by_select(self.arch, block, number);
        let level = event.is_some_and(|event| event.kind == EventKind::Level);
        let ungated = block == Block::Grbm
            || (!self.arch.is_cdna() && event.is_some_and(|event| event.name == "sq_waves"));
        let behaviour = Behaviour::of(self.arch, block, number);
        self.each_reached(xcc, block, slot, |slot| {
            *slot = Slot {
                select,
                behaviour,
                level,
                ungated,
                ..*slot
            }
        });
        Ok(())
    }

    pub(crate) fn write(
        &mut self,
        xcc: u8,
        register: Register,
        value: u32,
        time: u64,
    ) -> Result<(), Violation> {
        let control = &mut self.controls[usize::from(xcc)];
        match register {
            Register::Index => control.index = value,
            Register::Clock => control.clock = value & 1 == 1,
            Register::SqStages => control.stages[0] = value,
            Register::SqgStages => control.stages[1] = value,
            Register::SqForce => control.forced[0] = value & 1 == 1,
            Register::SqgForce => control.forced[1] = value & 1 == 1,
            Register::SqMask => {}
            Register::Perfmon => return self.perfmon(xcc, value, time),
            Register::Select(block, slot) => return self.select(xcc, block, slot, value),
            Register::Low(block, slot) if value == 0 => {
                self.each_reached(xcc, block, slot, |slot| slot.value = 0)
            }
            Register::Low(..) | Register::High(..) => {
                return Err(Violation::Malformed("a count was overwritten".into()));
            }
        }
        Ok(())
    }

    pub(crate) fn read(&self, xcc: u8, register: Register) -> Result<u32, Violation> {
        let (Register::Select(block, slot)
        | Register::Low(block, slot)
        | Register::High(block, slot)) = register
        else {
            return Err(Violation::Malformed(format!(
                "{register:?} is no counter register"
            )));
        };
        let index = self.controls[usize::from(xcc)].index;
        let absent = || Violation::AbsentUnit {
            block: block.name(),
            index,
        };
        let bank = self
            .banks
            .iter()
            .find(|bank| bank.block == block)
            .ok_or_else(absent)?;
        let (fields, mut wanted) = (fields(bank.spec.scope, self.arch.is_cdna()), [xcc, 0, 0, 0]);
        for (at, value) in decode(index)
            .into_iter()
            .enumerate()
            .filter(|&(at, _)| fields[at])
        {
            // A read never sums, so it must name one instance.
            wanted[at + 1] = value.ok_or_else(absent)?;
        }
        let Ok(number) = bank.sites.binary_search_by_key(&wanted, key) else {
            // Nothing tells userspace which CUs an XCC lacks, and AMD's profiler reads them all.
            let unknowable = self.arch.has_xccs() && bank.spec.scope == Scope::Cu;
            let in_range =
                usize::from(wanted[1]) < self.model.cus.len() && wanted[3] < self.model.positions;
            return if unknowable && in_range {
                Ok(0)
            } else {
                Err(absent())
            };
        };
        let slot = &bank.slots[number][slot];
        Ok(match register {
            Register::Low(..) if bank.spec.bits == 32 && self.saturates => {
                slot.latched.min(u32::MAX.into()) as u32
            }
            Register::Low(..) => slot.latched as u32,
            Register::High(..) => (slot.latched >> 32) as u32,
            _ => slot.select,
        })
    }

    /// Does what another profiler would: clears the counters, and starts them on other events.
    pub(crate) fn reprogram(&mut self, time: u64) {
        for xcc in 0..self.model.xccs {
            self.advance(xcc, time);
            self.controls[usize::from(xcc)].counting = true;
            self.slots_of(xcc).for_each(|slot| {
                *slot = Slot {
                    select: slot.select ^ 1,
                    behaviour: Behaviour::Clock,
                    ..UNUSED
                }
            });
        }
    }
}
