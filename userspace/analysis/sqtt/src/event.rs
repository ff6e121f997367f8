//! One executed instruction, and the states of a wave that follow from those.

use crate::Generation;

const SITE_BITS: u32 = 22;
/// The latest cycle of a stream: over half an hour. Decoding stops there.
pub const MAX_TIME: u64 = (1 << (64 - SITE_BITS)) - 1;
pub(crate) const MAX_SITE: u32 = (1 << SITE_BITS) - 1;
const MAX_STALL: u64 = (1 << 28) - 1;

/// What the hardware says that an instruction was. The numbers are rocprofv3's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Category {
    /// Not known.
    #[default]
    None,
    /// Scalar memory.
    Smem,
    /// Scalar ALU.
    Salu,
    /// Vector memory.
    Vmem,
    /// Flat memory, and on gfx9 global memory.
    Flat,
    /// Local data share.
    Lds,
    /// Vector ALU, with matrix instructions.
    Valu,
    /// A branch that was taken.
    Jump,
    /// One that was not.
    Next,
    /// An instruction that goes to no unit: a wait, a barrier or a no-op.
    Immediate,
    /// A trap or a context switch.
    Context,
    /// A message, or the end of the program.
    Message,
    /// Ray tracing.
    Bvh,
}

impl Category {
    /// Every category, in order of number.
    pub const ALL: [Self; 13] = {
        use Category::*;
        [
            None, Smem, Salu, Vmem, Flat, Lds, Valu, Jump, Next, Immediate, Context, Message, Bvh,
        ]
    };

    /// The category with this number.
    #[inline]
    pub fn from_number(number: u32) -> Self {
        Self::ALL.get(number as usize).copied().unwrap_or_default()
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        [
            "none", "smem", "salu", "vmem", "flat", "lds", "valu", "jump", "next", "immed",
            "context", "msg", "bvh",
        ][self as usize]
    }
}

/// One executed instruction, in 16 bytes. Values too large for it are cut to the largest that fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    time_and_site: u64,
    duration: u32,
    stall_and_category: u32,
}

impl Event {
    /// An event without a site.
    #[inline]
    pub fn new(time: u64, duration: u64, stall: u64, category: Category) -> Self {
        Self {
            time_and_site: time << SITE_BITS,
            duration: duration.min(u32::MAX.into()) as u32,
            stall_and_category: ((stall.min(MAX_STALL) as u32) << 4) | category as u32,
        }
    }

    /// The same at another site.
    #[inline]
    pub fn with_site(self, site: u32) -> Self {
        let site = if site <= MAX_SITE { site } else { 0 };
        Self {
            time_and_site: (self.time_and_site & !u64::from(MAX_SITE)) | u64::from(site),
            ..self
        }
    }

    /// The same, so many cycles later.
    #[inline]
    pub fn delayed(self, cycles: u64) -> Self {
        let time = self.time().saturating_add(cycles).min(MAX_TIME);
        Self {
            time_and_site: (time << SITE_BITS) | u64::from(self.site()),
            ..self
        }
    }

    /// The same, but lasting until `end`.
    pub(crate) fn ending_at(self, end: u64) -> Self {
        Self {
            duration: end.saturating_sub(self.time()).min(u32::MAX.into()) as u32,
            ..self
        }
    }

    /// When the wave first tried the instruction.
    #[inline]
    pub fn time(self) -> u64 {
        self.time_and_site >> SITE_BITS
    }

    /// Its stall, and then its time to issue (gfx9) or execute. Waiting for memory shows on the wait.
    #[inline]
    pub fn duration(self) -> u32 {
        self.duration
    }

    /// How long the instruction could not issue.
    #[inline]
    pub fn stall(self) -> u32 {
        self.stall_and_category >> 4
    }

    /// When it issued.
    #[inline]
    pub fn issued(self) -> u64 {
        self.time() + u64::from(self.stall())
    }

    /// When it ended.
    #[inline]
    pub fn end(self) -> u64 {
        self.time() + u64::from(self.duration)
    }

    /// Its category.
    #[inline]
    pub fn category(self) -> Category {
        Category::from_number(self.number())
    }

    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.stall_and_category & 15
    }

    /// Which instruction it was: an index of [`Summary::sites`](crate::Summary::sites). It is 0 if unknown.
    #[inline]
    pub fn site(self) -> u32 {
        self.time_and_site as u32 & MAX_SITE
    }
}

/// What a wave is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It has not tried an instruction yet, or it is switched out or in a trap handler.
    Idle,
    /// It issues, or is between instructions.
    Exec,
    /// It is in a wait or a barrier.
    Wait,
    /// Its instruction cannot issue.
    Stall,
}

impl State {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Idle, Self::Exec, Self::Wait, Self::Stall];

    /// Its name.
    pub fn name(self) -> &'static str {
        ["idle", "exec", "wait", "stall"][self as usize]
    }
}

/// Calls `span` with each state of a wave and its cycles, in order. Neighbours can have the same state.
pub fn states(
    generation: Generation,
    life: std::ops::Range<u64>,
    events: &[Event],
    mut span: impl FnMut(State, std::ops::Range<u64>),
) {
    let (mut state, mut since) = (State::Idle, life.start);
    let mut enter = |next, time: u64| {
        let time = time.min(life.end);
        if time > since {
            span(state, std::mem::replace(&mut since, time)..time);
        }
        state = next;
    };
    for event in events {
        let (first, until) = match event.category() {
            Category::Immediate => (State::Wait, event.end()),
            Category::Context => (State::Idle, event.end()),
            // There, `s_endpgm` does not issue until the wave's stores are done.
            Category::Message if generation == Generation::Gfx9 => (State::Wait, event.end()),
            _ => (State::Stall, event.issued()),
        };
        enter(first, event.time());
        enter(State::Exec, until);
    }
    enter(State::Exec, life.end);
}
