//! A wave slot of the traced CU, with the events of its wave that the sink has not received yet.

use super::walk::Walk;
use crate::code::Pc;
use crate::event::{Category, Event};
use crate::record::{Place, Wave};

/// A slot's events go to the sink whenever it has this many new ones, while they are in the cache.
pub(super) const BATCH_EVENTS: usize = 512;

/// What the wave in a slot is doing. The module `context` shows the phases of a context switch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    /// The slot has no wave.
    #[default]
    Empty,
    /// The wave is running its own code.
    Running,
    /// On gfx10 and gfx11, the wave's last event is a barrier, which lasts until its next token.
    AtBarrier,
    /// The hardware has announced that the wave's context will be saved.
    SaveAnnounced,
    /// The wave's context is saved, and the wave is not on the GPU.
    SwitchedOut,
    /// The wave is in the trap handler, which also saves and restores contexts.
    InTrapHandler,
    /// The wave has ended, but the target of one of its jumps is still to come.
    Ended,
}

/// An `Option<u64>` for a cycle, in one word instead of two. The token loops write it for nearly
/// every token.
#[derive(Clone, Copy, Default)]
pub(super) struct OptionalCycle {
    /// The cycle plus 1, or 0 for none.
    encoded: u64,
}

impl OptionalCycle {
    #[inline(always)]
    pub(super) fn get(self) -> Option<u64> {
        self.encoded.checked_sub(1)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, cycle: u64) {
        self.encoded = cycle + 1;
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.encoded = 0;
    }
}

/// A wave slot of the traced CU.
#[derive(Default)]
pub(super) struct WaveSlot {
    pub(super) phase: Phase,
    pub(super) wave: Wave,
    /// The events that the sink has not received yet, from the oldest to the newest.
    pub(super) events: Vec<Event>,
    /// The length of `events` at which the next batch is due.
    pub(super) flush_at: usize,
    /// Where in its code the wave is. The indices in it refer to `events`.
    pub(super) walk: Walk,
    /// Since when the wave's next instruction has been unable to issue.
    pub(super) stalled_since: OptionalCycle,

    /// From gfx10 on, when the wave last issued, stalled or finished a wait.
    pub(super) state_changed: u64,
    /// On gfx10 and gfx11, the cycle of the token that ended the wave's latest barrier.
    pub(super) left_barrier_at: Option<u64>,

    /// On gfx9, how many of `events` are open: they have issued, but their class is still to come.
    pub(super) open_count: usize,
    /// On gfx9, the index of the oldest open event. It has no meaning if there is none.
    pub(super) oldest_open: usize,
}

impl WaveSlot {
    /// Puts a new wave into the empty slot.
    #[inline]
    pub(super) fn begin_wave(&mut self, place: Place, time: u64, entry: Pc) {
        self.phase = Phase::Running;
        self.wave = Wave {
            place,
            begin: time,
            end: time,
            entry,
            ..Wave::default()
        };
        self.flush_at = BATCH_EVENTS;
        self.walk.start_at(entry);
        self.stalled_since.clear();
        self.state_changed = time;
        self.open_count = 0;
    }

    /// Empties the slot. Its buffers are kept for the next wave.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.phase = Phase::Empty;
        self.events.clear();
        self.walk.clear();
    }

    /// Returns whether the slot has a wave that has not ended.
    #[inline]
    pub(super) fn has_live_wave(&self) -> bool {
        !matches!(self.phase, Phase::Empty | Phase::Ended)
    }

    /// Returns whether the slot has a wave that is in its own code, with no context save pending.
    #[inline]
    pub(super) fn is_in_own_code(&self) -> bool {
        matches!(self.phase, Phase::Running | Phase::AtBarrier)
    }

    /// Returns whether the wave was only ever saved and restored. That happens to a wave of another
    /// process, none of whose instructions are traced.
    #[inline]
    pub(super) fn has_only_context_events(&self) -> bool {
        let is_context = |event: &Event| event.category() == Category::Context;
        self.wave.events == 0 && self.wave.contexts > 0 && self.events.iter().all(is_context)
    }

    pub(super) fn remove_event(&mut self, index: usize) {
        self.events.remove(index);
        self.walk.event_was_removed(index);
    }

    /// Forgets the oldest `count` events, which the sink has received.
    #[inline]
    pub(super) fn drain_events(&mut self, count: usize) {
        self.events.drain(..count);
        self.walk.events_were_drained(count);
        self.oldest_open = self.oldest_open.saturating_sub(count);
        self.flush_at = self.events.len() + BATCH_EVENTS;
    }

    /// On gfx9, drops the oldest open event and all later ones.
    #[inline]
    pub(super) fn drop_open_events(&mut self) {
        if self.open_count > 0 {
            self.events.truncate(self.oldest_open);
            self.open_count = 0;
        }
    }

    /// Gives up on the classes and the jump targets that are still due.
    #[inline]
    pub(super) fn stop_waiting(&mut self) {
        self.open_count = 0;
        self.walk.stop_awaiting_pcs();
    }

    /// Makes the wave enter the trap handler.
    pub(super) fn enter_trap_handler(&mut self, time: u64) {
        self.begin_context_event(time);
        self.phase = Phase::InTrapHandler;
    }

    /// Takes the wave off the GPU.
    pub(super) fn switch_out(&mut self, time: u64) {
        self.begin_context_event(time);
        self.phase = Phase::SwitchedOut;
        self.wave.contexts = self.wave.contexts.saturating_add(1);
    }

    /// Starts a context event, unless the wave's last event is one already.
    fn begin_context_event(&mut self, time: u64) {
        let last_category = self.events.last().map(|last| last.category());
        if last_category != Some(Category::Context) {
            self.events.push(Event::new(time, 1, 0, Category::Context));
        }
    }

    /// Returns the wave to its own code, at an address that a new-PC token will give. Its context
    /// event lasts until `end`.
    pub(super) fn leave_trap_handler(&mut self, end: u64) {
        if let Some(last) = self.events.last_mut() {
            if last.category() == Category::Context {
                let duration = end.saturating_sub(last.time());
                *last = Event::new(last.time(), duration, 0, Category::Context);
            }
        }
        self.phase = Phase::Running;
        self.stalled_since.clear();
        self.walk.await_pc_for(self.events.len());
    }
}
