//! The cost of each class of instructions, with waits divided by what they wait for.
//!
//! A wait names counters, and not the instructions behind them. `lgkmcnt` counts both LDS and
//! scalar loads, and a compiler may name a counter on which nothing is in flight. So the code is
//! read from the top, keeping track of what may be in flight:
//!
//! ```text
//! s_load_dword                        a scalar load
//! s_waitcnt vmcnt(0) lgkmcnt(0)       waits for the scalar load, as there is no vector one
//! global_load_dword, ds_read_b32      a vector load and LDS
//! s_waitcnt vmcnt(0) lgkmcnt(0)       waits for vector memory, which is far slower than LDS
//! ```
//!
//! This needs only the listing, so totals and PC samples are divided in the same way as events.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_profile::trace::{Line, Trace};
use gpmu_sqtt::isa::{Class, Counter};
use serde::Serialize;

use super::costs::InstructionStats;
use super::instruction::UNKNOWN_LINE;
use crate::math::percent;

/// The counters of vector memory.
const VECTOR_COUNTERS: [Counter; 6] = [
    Counter::Load,
    Counter::Store,
    Counter::Sample,
    Counter::Bvh,
    Counter::Async,
    Counter::Tensor,
];

/// What a wave spends an instruction's time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StallClass {
    /// A wait for vector loads or stores.
    VmemWait,
    /// A wait for LDS.
    LdsWait,
    /// A wait for scalar loads.
    SmemWait,
    /// A wait for the other waves of the workgroup.
    Barrier,
    /// MFMA or WMMA.
    Matrix,
    /// Vector ALU.
    Valu,
    /// `s_nop`, which pads a hazard.
    Nop,
    /// `s_sleep`.
    Sleep,
    /// The issue of vector memory instructions.
    Vmem,
    /// The issue of LDS instructions.
    Lds,
    /// Scalar ALU.
    Salu,
    /// The issue of scalar memory instructions.
    Smem,
    /// Branches and calls. Their idle time is mostly the fetching of instructions.
    Branch,
    /// The end of the program, which waits for the wave's last stores.
    End,
    /// Any other instruction, such as a message.
    Other,
    /// Events whose instruction is not known.
    Unknown,
}

impl StallClass {
    /// What people call the class.
    pub fn label(self) -> &'static str {
        match self {
            Self::VmemWait => "vector-memory wait",
            Self::LdsWait => "LDS wait",
            Self::SmemWait => "scalar-memory wait",
            Self::Barrier => "barrier",
            Self::Matrix => "matrix",
            Self::Valu => "VALU",
            Self::Nop => "s_nop",
            Self::Sleep => "s_sleep",
            Self::Vmem => "vector-memory issue",
            Self::Lds => "LDS issue",
            Self::Salu => "SALU",
            Self::Smem => "scalar-memory issue",
            Self::Branch => "branch",
            Self::End => "end of program",
            Self::Other => "other",
            Self::Unknown => "unknown instruction",
        }
    }
}

/// What may be in flight at some point of a function.
#[derive(Clone, Copy, Default)]
struct InFlight {
    vector: bool,
    /// The class of a wait for the newest instruction that counts on `lgkmcnt`.
    lds_or_scalar: Option<StallClass>,
}

impl InFlight {
    fn issue(&mut self, line: &Line) {
        match line.instruction.class {
            Class::Vmem | Class::Flat | Class::Bvh => self.vector = true,
            Class::Lds => self.lds_or_scalar = Some(StallClass::LdsWait),
            Class::Smem => self.lds_or_scalar = Some(StallClass::SmemWait),
            _ => {}
        }
    }

    /// The class of a wait, which then takes what it drains out of flight.
    fn wait(&mut self, line: &Line) -> StallClass {
        let count = |counter| line.instruction.waits_for(counter);
        let names_vector = VECTOR_COUNTERS
            .into_iter()
            .any(|name| count(name).is_some());
        let names_lds = count(Counter::Lds).is_some();
        let names_scalar = count(Counter::Scalar).is_some();
        // From gfx12 on, `dscnt` counts only LDS.
        let names_dscnt = line
            .text
            .as_ref()
            .is_some_and(|text| text.contains("dscnt"));

        let class = if names_vector && (self.vector || !(names_lds || names_scalar)) {
            StallClass::VmemWait
        } else if names_scalar {
            StallClass::SmemWait
        } else if names_dscnt {
            StallClass::LdsWait
        } else if names_lds {
            self.lds_or_scalar.unwrap_or(StallClass::LdsWait)
        } else {
            StallClass::Other
        };
        if count(Counter::Load) == Some(0) {
            self.vector = false;
        }
        if count(Counter::Lds) == Some(0) {
            self.lds_or_scalar = None;
        }
        class
    }
}

/// The class of each of a trace's lines.
pub fn class_of_each_line(trace: &Trace) -> Vec<StallClass> {
    let mut classes = Vec::with_capacity(trace.lines.len());
    for function in trace.lines.chunk_by(|a, b| a.function == b.function) {
        let targets: BTreeSet<u64> = function
            .iter()
            .filter_map(|line| line.instruction.target(line.pc.vaddr))
            .collect();
        let mut in_flight = InFlight::default();
        for line in function {
            // What comes by a jump is not known, and neither is the order of lines with no address.
            if targets.contains(&line.pc.vaddr) || line.address().is_none() {
                in_flight.vector = true;
            }
            in_flight.issue(line);
            classes.push(class_of(line, &mut in_flight));
        }
    }
    if let Some(unknown) = classes.get_mut(UNKNOWN_LINE as usize) {
        *unknown = StallClass::Unknown;
    }
    classes
}

fn class_of(line: &Line, in_flight: &mut InFlight) -> StallClass {
    let text = line.text.as_deref().unwrap_or_default();
    match line.instruction.class {
        Class::Wait => in_flight.wait(line),
        Class::Barrier => StallClass::Barrier,
        Class::Matrix => StallClass::Matrix,
        Class::Valu => StallClass::Valu,
        Class::Immediate if text.starts_with("s_nop") => StallClass::Nop,
        Class::Immediate if text.starts_with("s_sleep") => StallClass::Sleep,
        Class::Vmem | Class::Flat | Class::Bvh => StallClass::Vmem,
        Class::Lds => StallClass::Lds,
        Class::Salu | Class::Control => StallClass::Salu,
        Class::Smem => StallClass::Smem,
        Class::Branch | Class::SetPc => StallClass::Branch,
        Class::End => StallClass::End,
        Class::Immediate | Class::Message | Class::Export | Class::Silent => StallClass::Other,
    }
}

/// One class and its cost: a row of `gpmu trace stats --by class`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClassRow {
    /// The class, such as `vmem_wait`.
    pub class: StallClass,
    /// The number of the instructions of that class that ran.
    pub instructions: u32,
    /// The hits and the cycles of those instructions together.
    #[serde(flatten)]
    pub figures: InstructionStats,
    /// The stall of the class, as a percentage of that of all instructions.
    pub stall_percent: Option<f64>,
    /// The latency and idle cycles of the class, as a percentage of those of all instructions.
    pub share_percent: Option<f64>,
}

/// A row for each class that ran, the one with the most cycles first. `stats` has each line's.
pub fn by_class(trace: &Trace, stats: &[InstructionStats]) -> Vec<ClassRow> {
    let mut of_class: BTreeMap<StallClass, Vec<InstructionStats>> = BTreeMap::new();
    for (class, &line_stats) in class_of_each_line(trace).into_iter().zip(stats) {
        if line_stats.hits > 0 {
            of_class.entry(class).or_default().push(line_stats);
        }
    }
    let total: InstructionStats = stats.iter().copied().sum();
    let mut rows = Vec::new();
    for (class, lines) in of_class {
        let figures: InstructionStats = lines.iter().copied().sum();
        let stalls = figures.stall.zip(total.stall);
        rows.push(ClassRow {
            class,
            instructions: lines.len() as u32,
            figures,
            stall_percent: stalls.and_then(|(stall, total)| percent(stall, total)),
            share_percent: percent(figures.weight(), total.weight()),
        });
    }
    rows.sort_by(|a, b| b.figures.weight().total_cmp(&a.figures.weight()));
    rows
}
