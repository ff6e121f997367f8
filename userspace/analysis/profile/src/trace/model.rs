//! A thread trace. Its times are cycles of each engine's own shader clock, until [`Trace::align_clocks`].

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, Range};
use std::sync::Arc;

pub use gpmu_code::dwarf::Frame;
use gpmu_sqtt::isa::Instruction;
use gpmu_sqtt::{Category, Event, Generation, Pc, Place};

use super::{MarkerNames, STALL_REASONS, Spm, Vulkan};

/// What an instruction cost, in cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// How often it ran.
    pub hits: u64,
    /// Its durations, which include its stalls.
    pub latency: u64,
    /// How long it could not issue.
    pub stall: u64,
    /// The gaps before it.
    pub idle: u64,
}

impl Cost {
    /// The cost of an event. `reached` is the latest end of the wave's earlier events, and moves on.
    /// A trap or a context switch is no instruction, so it costs nothing, and neither does the gap before it.
    #[inline(always)]
    pub fn of(event: Event, reached: &mut u64) -> Self {
        let idle = event.time().saturating_sub(*reached);
        *reached = event.end().max(*reached);
        if event.category() == Category::Context {
            return Self::default();
        }
        Self {
            hits: 1,
            latency: event.duration().into(),
            stall: event.stall().into(),
            idle,
        }
    }
}

impl AddAssign for Cost {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.hits = self.hits.wrapping_add(other.hits);
        self.latency = self.latency.wrapping_add(other.latency);
        self.stall = self.stall.wrapping_add(other.stall);
        self.idle = self.idle.wrapping_add(other.idle);
    }
}

/// What PC sampling found at an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    /// The samples in which it issued.
    pub issued: u64,
    /// Those in which it did not.
    pub stalled: u64,
    /// Those again, by [`STALL_REASONS`].
    pub reasons: [u64; STALL_REASONS.len()],
}

/// An instruction of a function that ran.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    /// Its address.
    pub pc: Pc,
    /// What it is.
    pub instruction: Instruction,
    /// Its assembly, if a listing or `llvm-objdump` gave it.
    pub text: Option<String>,
    /// Its function's name.
    pub function: Arc<str>,
    /// Its places in the source, innermost first.
    pub stack: Arc<[Frame]>,
}

/// Stands for the code object of instructions that are known only by their text, as in the CSV of PC sampling.
pub(crate) const UNKNOWN_OBJECT: u64 = u64::MAX;

impl Line {
    /// Its address, unless its source gives none.
    pub fn address(&self) -> Option<Pc> {
        Some(self.pc).filter(|pc| pc.object != UNKNOWN_OBJECT)
    }

    /// Its assembly, or else its class in angle brackets.
    pub fn shown(&self) -> String {
        let class = if self.instruction.size == 0 {
            "no address"
        } else {
            self.instruction.class.name()
        };
        self.text.clone().unwrap_or_else(|| format!("<{class}>"))
    }
}

/// What waves start with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// Its first instruction.
    pub entry: Pc,
    /// Its name.
    pub name: String,
    /// Its registers and its memory, if its code object gives them.
    pub metadata: Option<gpmu_code::Kernel>,
}

/// A wave whose instructions were traced.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wave {
    /// An index of the trace's engines.
    pub engine: u16,
    /// An index of its kernels.
    pub kernel: u16,
    /// Where it ran.
    pub place: Place,
    /// How many waves had its slot before it.
    pub id: u32,
    /// When it started.
    pub begin: u64,
    /// When it ended, or was last seen.
    pub end: u64,
    /// Whether its end was seen.
    pub complete: bool,
    /// How often it was switched out.
    pub contexts: u8,
    /// Its events. Each one's site is an index of the trace's lines.
    pub events: Box<[Event]>,
}

impl Wave {
    /// Each event with its cost.
    pub fn costs(&self) -> impl Iterator<Item = (Event, Cost)> + '_ {
        let mut reached = self.begin;
        self.events
            .iter()
            .map(move |&event| (event, Cost::of(event, &mut reached)))
    }

    /// The events that are instructions, and not traps or context switches.
    pub fn instructions(&self) -> impl Iterator<Item = Event> + '_ {
        self.events
            .iter()
            .copied()
            .filter(|event| event.category() != Category::Context)
    }
}

/// The time that a wave spent anywhere in an engine, in 16 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Lifetime {
    /// The start, and above it the place.
    begin_and_place: u64,
    /// The length, and above it the kernel and which ends were seen.
    length_and_kernel: u64,
}

impl Lifetime {
    const TIME: u64 = (1 << 44) - 1;
    const NO_START: u64 = 1 << 44;
    const NO_END: u64 = 1 << 45;
    const CONTINUES: u64 = 1 << 46;

    /// One that starts then, or before the trace, and has no end yet.
    pub(super) fn new(begin: Option<u64>, Place { cu, simd, slot }: Place, kernel: u16) -> Self {
        let place =
            (u64::from(cu) << 56) | (u64::from(simd & 3) << 54) | (u64::from(slot & 63) << 48);
        let seen = Self::NO_END | if begin.is_none() { Self::NO_START } else { 0 };
        Self {
            begin_and_place: (begin.unwrap_or(0) & Self::TIME) | place,
            length_and_kernel: (u64::from(kernel) << 48) | seen,
        }
    }

    pub(super) fn close(&mut self, end: u64, is_seen: bool) {
        let kept = self.length_and_kernel & !Self::TIME & !if is_seen { Self::NO_END } else { 0 };
        self.length_and_kernel = kept | (end.saturating_sub(self.span().start) & Self::TIME);
    }

    pub(super) fn set_kernel(&mut self, kernel: u16) {
        self.length_and_kernel =
            (self.length_and_kernel & ((1 << 48) - 1)) | (u64::from(kernel) << 48);
    }

    pub(super) fn delay(&mut self, cycles: u64) {
        let begin = (self.span().start + cycles) & Self::TIME;
        self.begin_and_place = (self.begin_and_place & !Self::TIME) | begin;
    }

    pub(super) fn mark_as_continuation(&mut self) {
        self.length_and_kernel |= Self::CONTINUES;
    }

    /// Whether it is a later part of a wave that was switched out, so that the wave has been counted before.
    pub fn is_continuation(self) -> bool {
        self.length_and_kernel & Self::CONTINUES != 0
    }

    /// Its cycles. An end that was not seen is the trace's.
    pub fn span(self) -> Range<u64> {
        let begin = self.begin_and_place & Self::TIME;
        begin..begin + (self.length_and_kernel & Self::TIME)
    }

    /// Where it ran.
    pub fn place(self) -> Place {
        let bits = self.begin_and_place;
        Place {
            cu: (bits >> 56) as u8,
            simd: (bits >> 54) as u8 & 3,
            slot: (bits >> 48) as u8 & 63,
        }
    }

    /// An index of the trace's kernels.
    pub fn kernel(self) -> u16 {
        (self.length_and_kernel >> 48) as u16
    }

    /// Whether the wave's start is in the trace.
    pub fn start_was_traced(self) -> bool {
        self.length_and_kernel & Self::NO_START == 0
    }

    /// Whether the wave's end is in the trace.
    pub fn end_was_traced(self) -> bool {
        self.length_and_kernel & Self::NO_END == 0
    }
}

/// The launch of a kernel, as one engine saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launched {
    /// When.
    pub time: u64,
    /// An index of the trace's kernels.
    pub kernel: u16,
    /// Work-items in a workgroup.
    pub workgroup: [u32; 3],
}

/// Four counters of a CU, over the interval that ends at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Perfmon {
    /// When.
    pub time: u64,
    /// The CU.
    pub cu: u8,
    /// The first counter is 4 times this.
    pub bank: u8,
    /// The counts.
    pub counts: [u16; 4],
}

/// A value that a wave wrote into the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShaderData {
    /// When.
    pub time: u64,
    /// The wave's place.
    pub place: Place,
    /// The value.
    pub value: u32,
}

/// What one stream holds besides its traced waves. Each list is in order of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Engine {
    /// Its number.
    pub se: u32,
    /// Its last cycle.
    pub end: u64,
    /// All its waves.
    pub lifetimes: Vec<Lifetime>,
    /// Its dispatches.
    pub launches: Vec<Launched>,
    /// Its counter samples.
    pub perfmons: Vec<Perfmon>,
    /// Pairs of a cycle and a realtime tick.
    pub realtime: Vec<(u64, u64)>,
    /// Its markers.
    pub shader_data: Vec<ShaderData>,
    /// What the other SIMD did on the memory pipes.
    pub other_simd: Vec<Event>,
    /// How many instructions each [`gpmu_sqtt::Pipe`] started, where the capture has those tokens.
    pub executions: [u64; 4],
    /// When the streaming counters were sampled.
    pub spm_samples: Vec<u64>,
    /// When tokens were lost.
    pub losses: Vec<u64>,
}

/// All that is known of one run. Indices between its parts are always valid.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The run's number.
    pub run: u32,
    /// Its tokens, if that is known.
    pub generation: Option<Generation>,
    /// Its chip, if a code object names it.
    pub chip: Option<String>,
    /// Whether it comes from the simulator.
    pub synthetic: bool,
    /// The instructions, by address. The first stands for events that have none.
    pub lines: Vec<Line>,
    /// What each cost, over all waves.
    pub totals: Vec<Cost>,
    /// Whether the stalls and idle times of those are known.
    pub has_stalls: bool,
    /// For PC sampling, what was found at each. Hits then count samples, and there are no cycles.
    pub samples: Option<Vec<Samples>>,
    /// The kernels.
    pub kernels: Vec<Kernel>,
    /// The engines, by number.
    pub engines: Vec<Engine>,
    /// The traced waves, by engine, begin, SIMD and slot.
    pub waves: Vec<Wave>,
    /// The names of the perfmon counters, if they are known.
    pub counter_names: Vec<String>,
    /// The cycles between their samples, if the capture says.
    pub perfmon_interval: Option<u64>,
    /// The realtime clock's rate, if it says.
    pub realtime_hz: Option<u64>,
    /// What RADV adds.
    pub vulkan: Option<Arc<Vulkan>>,
    /// Streaming counters.
    pub spm: Option<Arc<Spm>>,
    /// What the markers of each code object mean.
    pub marker_names: BTreeMap<u64, MarkerNames>,
    /// The source files that came with it, by the path that its lines have.
    pub sources: BTreeMap<String, String>,
    /// What is damaged or missing, and what to do.
    pub problems: Vec<String>,
}

impl Trace {
    /// A capture can trace instructions on only some of its engines. The others still tell when the waves
    /// of the chosen SIMD began and ended, and those would count as waves that did nothing. A capture with
    /// no instructions at all keeps its waves, as their lifetimes are all that it has.
    pub(super) fn leave_out_untraced_waves(&mut self) {
        let mut has_instructions = vec![false; self.engines.len()];
        for wave in &self.waves {
            has_instructions[usize::from(wave.engine)] |= !wave.events.is_empty();
        }
        let is_traced = |wave: &Wave| has_instructions[usize::from(wave.engine)];
        let untraced: BTreeSet<u32> = self
            .waves
            .iter()
            .filter(|wave| !is_traced(wave))
            .map(|wave| self.se(wave))
            .collect();
        if !untraced.is_empty() && has_instructions.contains(&true) {
            self.waves.retain(is_traced);
            let engines: Vec<String> = untraced.iter().map(u32::to_string).collect();
            self.problems.push(format!(
                "run {}: instructions were not traced on SE {}, so the waves there count for occupancy \
                 and are left out of all other figures",
                self.run,
                engines.join(", ")
            ));
        }
    }

    pub(super) fn number_waves(&mut self) {
        self.waves
            .sort_by_key(|wave| (wave.engine, wave.begin, wave.place.simd, wave.place.slot));
        let mut counts = BTreeMap::new();
        for wave in &mut self.waves {
            let count = counts.entry((wave.engine, wave.place)).or_insert(0);
            wave.id = std::mem::replace(count, *count + 1);
        }
    }

    /// The index of the line at an address, or of the first after it in its code object.
    pub fn line_at(&self, pc: Pc) -> Option<u32> {
        let index = 1 + self.lines.get(1..)?.partition_point(|line| line.pc < pc);
        self.lines
            .get(index)
            .filter(|line| line.pc.object == pc.object)
            .map(|_| index as u32)
    }

    /// The line of an event.
    pub fn line(&self, event: Event) -> &Line {
        &self.lines[event.site() as usize]
    }

    /// The number of a wave's engine.
    pub fn se(&self, wave: &Wave) -> u32 {
        self.engines[usize::from(wave.engine)].se
    }

    /// From the start of the first wave to the end of the last, on any engine.
    pub fn span(&self) -> Range<u64> {
        let lifetimes = self
            .engines
            .iter()
            .flat_map(|engine| &engine.lifetimes)
            .map(|life| life.span());
        let spans = lifetimes.chain(self.waves.iter().map(|wave| wave.begin..wave.end));
        spans
            .reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
            .unwrap_or(0..0)
    }
}
