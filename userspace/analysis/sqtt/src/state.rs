//! Derives from a wave's events what the wave was doing in each cycle.

use std::ops::Range;

use crate::event::{Category, Event};
use crate::generation::Generation;

/// What a wave is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// The wave has not tried an instruction yet, or is switched out or in a trap handler.
    Idle,
    /// The wave is issuing an instruction, or is between two instructions.
    Exec,
    /// The wave is in a wait or a barrier.
    Wait,
    /// The wave's instruction cannot issue.
    Stall,
}

impl State {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Idle, Self::Exec, Self::Wait, Self::Stall];

    /// Returns the name that outputs use for the state.
    pub fn name(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Exec => "exec",
            Self::Wait => "wait",
            Self::Stall => "stall",
        }
    }
}

/// Calls `span` with each state of a wave and the cycles that the state lasts, in order of time.
///
/// The spans cover `life` without gaps. Two spans in a row can have the same state.
#[inline]
pub fn states(
    generation: Generation,
    life: Range<u64>,
    events: &[Event],
    span: impl FnMut(State, Range<u64>),
) {
    let mut timeline = Timeline {
        state: State::Idle,
        since: life.start,
        end: life.end,
        span,
    };
    for event in events {
        let (state, until) = match event.category() {
            Category::Immediate => (State::Wait, event.end()),
            Category::Context => (State::Idle, event.end()),
            // On gfx9, `s_endpgm` does not issue until the wave's stores are done.
            Category::Message if generation == Generation::Gfx9 => (State::Wait, event.end()),
            _ => (State::Stall, event.issued()),
        };
        timeline.enter(state, event.time());
        timeline.enter(State::Exec, until);
    }
    timeline.enter(State::Exec, life.end);
}

/// Turns changes of state into spans.
struct Timeline<F> {
    state: State,
    since: u64,
    end: u64,
    span: F,
}

impl<F: FnMut(State, Range<u64>)> Timeline<F> {
    /// Ends the present state at `time`, and reports it unless it lasted no cycle.
    #[inline]
    fn enter(&mut self, next: State, time: u64) {
        let time = time.min(self.end);
        if time > self.since {
            (self.span)(self.state, self.since..time);
            self.since = time;
        }
        self.state = next;
    }
}
