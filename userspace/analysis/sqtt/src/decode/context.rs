//! Traps and context switches.
//!
//! The time that a wave spends in a trap handler or switched out is one [`Category::Context`] event,
//! which has no address. A real switch on gfx1200 gives these tokens for the wave's slot:
//!
//! ```text
//! trap          the wave enters the handler             Running   -> Returning
//! wave start    with a save count: it is saved          Returning -> Saved
//! wave end      its slot is free
//! wave start    with a restore count: it is back        Saved     -> Returning
//! return        it leaves the handler                   Returning -> Running
//! new PC        where it goes on
//! ```
//!
//! A restore into a slot that holds no saved wave starts a new wave. That happens when the wave was
//! saved before the trace began, or ran in another slot before.

use super::Sink;
use super::lanes::{Lane, Lanes, Phase};
use crate::{Category, Event, Pc, Place, Record};

impl Lane {
    /// Starts the context event, unless the wave is in one already.
    pub(super) fn leave_code(&mut self, time: u64) {
        let is_away = self
            .events
            .last()
            .is_some_and(|last| last.category() == Category::Context);
        if !is_away {
            self.events.push(Event::new(time, 1, 0, Category::Context));
        }
    }

    /// Leaves a trap handler or a context switch, whose event lasts until `end`.
    pub(super) fn resume(&mut self, end: u64) {
        if let Some(last) = self
            .events
            .last_mut()
            .filter(|last| last.category() == Category::Context)
        {
            *last = Event::new(
                last.time(),
                end.saturating_sub(last.time()),
                0,
                Category::Context,
            );
        }
        self.phase = Phase::Running;
        self.stalled = 0;
        self.expect_pc(self.events.len());
    }
}

impl<S: Sink> Lanes<'_, S> {
    /// The hardware announces that the waves are about to be switched out.
    pub(super) fn announce_save(&mut self) {
        for lane in self.lanes.iter_mut() {
            if matches!(lane.phase, Phase::Running | Phase::AtBarrier) {
                lane.phase = Phase::Saving;
            }
        }
    }

    /// The context of the wave in a place is saved.
    pub(super) fn save(&mut self, time: u64, place: Place) {
        let Some(index) = self.traced(place) else {
            return;
        };
        let lane = &mut self.lanes[index];
        // The waves of other processes are saved too, and no lane holds those.
        if matches!(lane.phase, Phase::Empty | Phase::Ended | Phase::Saved) {
            return;
        }
        lane.leave_code(time);
        lane.phase = Phase::Saved;
        lane.wave.contexts = lane.wave.contexts.saturating_add(1);
        self.check(index);
    }

    /// The context of a wave is restored into a place.
    pub(super) fn restore(&mut self, time: u64, place: Place) {
        self.sink.record(Record::WaveRestore { time, place });
        let Some(index) = self.traced(place) else {
            return;
        };
        if matches!(self.lanes[index].phase, Phase::Empty | Phase::Ended) {
            self.begin(index, time, Pc::default());
            self.lanes[index].wave.contexts = 1;
        }
        let lane = &mut self.lanes[index];
        lane.leave_code(time);
        lane.phase = Phase::Returning;
        self.check(index);
    }

    /// On gfx9 a wave start does not say whether it saves or restores, so the slot's state tells.
    pub(super) fn save_or_restore(&mut self, time: u64, place: Place) {
        match self.traced(place).map(|index| self.lanes[index].phase) {
            Some(Phase::Saving) => self.save(time, place),
            None | Some(Phase::Saved | Phase::Empty | Phase::Ended) => self.restore(time, place),
            Some(Phase::Running | Phase::AtBarrier | Phase::Returning) => {}
        }
    }
}
