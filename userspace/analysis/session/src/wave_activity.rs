//! What a traced wave was doing in each cycle.

use std::ops::Range;

use gpmu_analysis::trace::pipes::Pipe;
use gpmu_profile::trace::Trace;
use gpmu_sqtt::isa::Class;
use gpmu_sqtt::{Category, Event};

/// What a wave was doing. Each cycle of a wave's life has one activity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// The wave ran a matrix instruction.
    Matrix,
    /// The wave ran another vector ALU instruction.
    Valu,
    /// The wave ran an LDS instruction.
    Lds,
    /// The wave ran a vector memory instruction.
    Vmem,
    /// The wave ran a scalar ALU instruction.
    Salu,
    /// The wave ran a scalar memory instruction.
    Smem,
    /// The wave ran an instruction that uses none of the pipes above and does not wait.
    Other,
    /// The wave was in a wait instruction or at a barrier.
    Wait,
    /// The wave had an instruction ready, and could not issue it.
    Stall,
    /// The wave was between two instructions, or in a trap or a context switch.
    Idle,
}

impl Activity {
    /// Every activity, in the order of declaration, so that `activity as usize` is its index.
    pub const ALL: [Self; 10] = [
        Self::Matrix,
        Self::Valu,
        Self::Lds,
        Self::Vmem,
        Self::Salu,
        Self::Smem,
        Self::Other,
        Self::Wait,
        Self::Stall,
        Self::Idle,
    ];

    /// Returns the activity's name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Matrix => "matrix",
            Self::Valu => "valu",
            Self::Lds => "lds",
            Self::Vmem => "vmem",
            Self::Salu => "salu",
            Self::Smem => "smem",
            Self::Other => "other",
            Self::Wait => "wait",
            Self::Stall => "stall",
            Self::Idle => "idle",
        }
    }

    /// Returns what the wave does during an event, once the event has been issued.
    #[inline]
    pub fn of(trace: &Trace, event: Event) -> Self {
        if let Some(pipe) = Pipe::of(trace, event) {
            return pipe.into();
        }
        match event.category() {
            Category::Immediate if is_wait(trace, event) => Self::Wait,
            Category::Context => Self::Idle,
            _ => Self::Other,
        }
    }
}

impl From<Pipe> for Activity {
    #[inline]
    fn from(pipe: Pipe) -> Self {
        match pipe {
            Pipe::Matrix => Self::Matrix,
            Pipe::Valu => Self::Valu,
            Pipe::Lds => Self::Lds,
            Pipe::Vmem => Self::Vmem,
            Pipe::Salu => Self::Salu,
            Pipe::Smem => Self::Smem,
            Pipe::OtherSimd => Self::Other,
        }
    }
}

/// Returns whether an immediate event is a wait or a barrier. An event whose instruction is not
/// known, which has the site 0, is taken to be one.
#[inline]
fn is_wait(trace: &Trace, event: Event) -> bool {
    if event.site() == 0 {
        return true;
    }
    let class = trace.line(event).instruction.class;
    matches!(class, Class::Wait | Class::Barrier)
}

/// Returns the cycle at which an event's stall ends. An immediate event, such as a wait, is shown
/// as its own activity from its start, and never as a stall.
#[inline]
pub fn stall_end(event: Event) -> u64 {
    if event.category() == Category::Immediate {
        event.time()
    } else {
        event.issued()
    }
}

/// Calls `visit` with the three phases of an event: the idle gap before it, its stall and its work.
/// Any of them may be empty.
///
/// `busy_until` is the latest end of the wave's earlier events, and is moved on past this one.
#[inline]
pub fn visit_phases(
    trace: &Trace,
    event: Event,
    busy_until: &mut u64,
    mut visit: impl FnMut(Activity, Range<u64>),
) {
    let issued = stall_end(event).min(event.end());
    visit(Activity::Idle, *busy_until..event.time().max(*busy_until));
    visit(Activity::Stall, event.time()..issued);
    visit(Activity::of(trace, event), issued..event.end());
    *busy_until = event.end().max(*busy_until);
}
