//! The model of a thread trace.
//!
//! Its times are cycles of each shader engine's own clock, until [`Trace::align_clocks`] is called.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gpmu_code::dwarf::Frame;
use gpmu_sqtt::isa::Instruction;
use gpmu_sqtt::{Event, Generation, Pc, Place};

use super::cost::{Cost, Samples};
use super::lifetime::Lifetime;
use super::markers::MarkerNames;
use super::spm::Spm;
use super::vulkan::Vulkan;

/// The code object of instructions that are known only by their text, as in the CSV of PC sampling.
pub(crate) const UNKNOWN_OBJECT: u64 = u64::MAX;
/// The index of the line that stands for events without an address.
pub(super) const NO_LINE: u32 = 0;
/// The index of the kernel that stands for an unknown one.
pub(super) const UNKNOWN_KERNEL: u16 = 0;

/// One line of the disassembly: an instruction of a function that ran.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    /// The instruction's address. [`Line::address`] says whether it is a real one.
    pub pc: Pc,
    /// The instruction's class and size.
    pub instruction: Instruction,
    /// The assembly, if a listing or `llvm-objdump` gave it.
    pub text: Option<String>,
    /// The name of the function.
    pub function: Arc<str>,
    /// The inline stack: the places in the source, innermost first.
    pub stack: Arc<[Frame]>,
}

impl Line {
    /// Returns the address, unless the source of the trace gives none.
    pub fn address(&self) -> Option<Pc> {
        (self.pc.object != UNKNOWN_OBJECT).then_some(self.pc)
    }

    /// Returns the text to display: the assembly, or else the class in angle brackets.
    pub fn shown(&self) -> String {
        match &self.text {
            Some(text) => text.clone(),
            None if self.instruction.size == 0 => "<no address>".into(),
            None => format!("<{}>", self.instruction.class.name()),
        }
    }
}

/// A kernel that waves ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// The address of the first instruction.
    pub entry: Pc,
    /// The name, demangled.
    pub name: String,
    /// The registers and memory that the kernel uses, if its code object gives them.
    pub metadata: Option<gpmu_code::Kernel>,
}

/// A wave whose instructions were traced.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wave {
    /// An index into the trace's engines.
    pub engine: u16,
    /// An index into the trace's kernels.
    pub kernel: u16,
    /// The wave slot.
    pub place: Place,
    /// The number of waves that had the slot before this one.
    pub id: u32,
    /// The cycle at which the wave started.
    pub begin: u64,
    /// The cycle at which the wave ended, or was last seen.
    pub end: u64,
    /// Whether the wave's end is in the trace.
    pub complete: bool,
    /// The number of times that the wave was switched out.
    pub contexts: u8,
    /// The events. The site of each is an index into the trace's lines.
    pub events: Box<[Event]>,
}

impl Wave {
    /// Returns each event with its cost.
    pub fn costs(&self) -> impl Iterator<Item = (Event, Cost)> + '_ {
        let mut reached = self.begin;
        let events = self.events.iter();
        events.map(move |&event| (event, Cost::of(event, &mut reached)))
    }

    /// Returns the events that are instructions, and not traps or context switches.
    pub fn instructions(&self) -> impl Iterator<Item = Event> + '_ {
        let events = self.events.iter().copied();
        events.filter(|event| event.is_instruction())
    }
}

/// The dispatch of a kernel, as one shader engine saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launched {
    /// The cycle of the dispatch.
    pub time: u64,
    /// An index into the trace's kernels.
    pub kernel: u16,
    /// The work-items in a workgroup, along each axis.
    pub workgroup: [u32; 3],
}

/// A sample of four of a CU's performance counters, which gfx9 can write into the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Perfmon {
    /// The cycle at which the sampled interval ends.
    pub time: u64,
    /// The CU.
    pub cu: u8,
    /// The group of counters. The first counter of the sample is number `4 * bank`.
    pub bank: u8,
    /// The counts of the interval.
    pub counts: [u16; 4],
}

/// A value that a wave wrote into the trace with `s_ttracedata`, as a marker does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShaderData {
    /// The cycle at which the value was written.
    pub time: u64,
    /// The wave's slot.
    pub place: Place,
    /// The value.
    pub value: u32,
}

/// What the stream of one shader engine holds besides its traced waves. Each list is in order of
/// time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Engine {
    /// The number of the shader engine.
    pub se: u32,
    /// The last cycle of the stream.
    pub end: u64,
    /// The lifetimes of all waves of the engine, traced or not.
    pub lifetimes: Vec<Lifetime>,
    /// The dispatches.
    pub launches: Vec<Launched>,
    /// The samples of performance counters.
    pub perfmons: Vec<Perfmon>,
    /// The readings of the realtime clock, as pairs of a cycle and a tick.
    pub realtime: Vec<(u64, u64)>,
    /// The values that waves wrote, such as markers.
    pub shader_data: Vec<ShaderData>,
    /// The memory instructions of the SIMD that shares the traced one's memory pipes.
    pub other_simd: Vec<Event>,
    /// The instructions that each [`gpmu_sqtt::Pipe`] started, where the capture has those tokens.
    pub executions: [u64; 4],
    /// The cycles at which the streaming counters were sampled.
    pub spm_samples: Vec<u64>,
    /// The cycles at which the hardware lost tokens.
    pub losses: Vec<u64>,
}

/// Everything that is known of one run. Indices between its tables are always valid.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The number of the run.
    pub run: u32,
    /// The generation of the hardware's tokens, if that is known.
    pub generation: Option<Generation>,
    /// The chip, if a code object or the profiler names it.
    pub chip: Option<String>,
    /// Whether the trace comes from the simulator.
    pub synthetic: bool,
    /// The instructions, in order of address. The first line stands for events that have none.
    pub lines: Vec<Line>,
    /// The cost of each line, over all waves.
    pub totals: Vec<Cost>,
    /// Whether the stall and idle cycles of the totals are known.
    pub has_stalls: bool,
    /// For PC sampling, what was found at each line. Hits then count samples, and there are no
    /// cycles.
    pub samples: Option<Vec<Samples>>,
    /// The kernels. The first stands for an unknown one.
    pub kernels: Vec<Kernel>,
    /// The shader engines, in order of their numbers.
    pub engines: Vec<Engine>,
    /// The traced waves, in order of engine, begin, SIMD and slot.
    pub waves: Vec<Wave>,
    /// The names of the counters in [`Perfmon`] samples, if they are known.
    pub counter_names: Vec<String>,
    /// The cycles between those samples, if the capture gives them.
    pub perfmon_interval: Option<u64>,
    /// The rate of the realtime clock, if the capture gives it.
    pub realtime_hz: Option<u64>,
    /// The pipelines and clocks of a capture of RADV.
    pub vulkan: Option<Arc<Vulkan>>,
    /// The streaming counters.
    pub spm: Option<Arc<Spm>>,
    /// The meaning of the markers of each code object, by its id.
    pub marker_names: BTreeMap<u64, MarkerNames>,
    /// The text of the source files that came with the trace, by the path that the lines give.
    pub sources: BTreeMap<String, String>,
    /// Warnings about what is damaged or missing, with the remedy.
    pub problems: Vec<String>,
}

impl Trace {
    /// Returns the index of the line at an address, or of the next line of the same code object.
    pub fn line_at(&self, pc: Pc) -> Option<u32> {
        let with_address = self.lines.get(1..)?;
        let position = with_address.partition_point(|line| line.pc < pc);
        let line = with_address.get(position)?;
        (line.pc.object == pc.object).then_some(position as u32 + 1)
    }

    /// Returns the line of one of this trace's events.
    #[inline]
    pub fn line(&self, event: Event) -> &Line {
        &self.lines[event.site() as usize]
    }

    /// Returns the number of the shader engine of one of this trace's waves.
    pub fn se(&self, wave: &Wave) -> u32 {
        self.engines[usize::from(wave.engine)].se
    }

    /// Returns the cycles from the start of the first wave to the end of the last, on any engine.
    pub fn span(&self) -> Range<u64> {
        let lifetimes = self.engines.iter().flat_map(|engine| &engine.lifetimes);
        let traced = self.waves.iter().map(|wave| wave.begin..wave.end);
        lifetimes
            .map(|lifetime| lifetime.span())
            .chain(traced)
            .reduce(|whole, span| whole.start.min(span.start)..whole.end.max(span.end))
            .unwrap_or(0..0)
    }
}
