//! Handles the tokens of a context switch.
//!
//! The time that a wave spends in the trap handler or switched out is one event of the category
//! `Context`, which has no address. AMD's decoder charges that time to the next instruction
//! instead. A real switch on gfx1200 (`navi4_cwsr`) gives these tokens for the wave's slot:
//!
//! ```text
//! token        meaning                                  phase afterwards
//! trap         the wave enters the trap handler         InTrapHandler
//! wave start   with a save count: the wave is saved     SwitchedOut
//! wave end     the slot is free                         SwitchedOut
//! wave start   with a restore count: the wave is back   InTrapHandler
//! return       the wave leaves the trap handler         Running
//! new PC       the address at which the wave goes on    Running
//! ```
//!
//! A restore into a slot that holds no saved wave starts a new wave, as in AMD's decoder. That
//! happens when the wave was saved before the trace began, or ran in another slot before.

use super::decoder::Decoder;
use super::sink::Sink;
use super::slot::Phase;
use crate::record::{Place, Record};

impl<S: Sink> Decoder<'_, S> {
    /// Handles the announcement that all running waves are about to be switched out.
    pub(super) fn announce_context_save(&mut self) {
        for slot in self.slots.iter_mut() {
            if slot.is_in_own_code() {
                slot.phase = Phase::SaveAnnounced;
            }
        }
    }

    /// Handles the saving of the wave in a place.
    pub(super) fn save_context(&mut self, time: u64, place: Place) {
        let Some(index) = self.traced_slot(place) else {
            return;
        };
        let slot = &mut self.slots[index];
        // The waves of other processes are saved too, and no slot holds those.
        if slot.has_live_wave() && slot.phase != Phase::SwitchedOut {
            slot.switch_out(time);
            self.flush_if_full(index);
        }
    }

    /// Handles the restoring of a wave into a place.
    pub(super) fn restore_context(&mut self, time: u64, place: Place) {
        self.sink.record(Record::WaveRestore { time, place });
        let Some(index) = self.traced_slot(place) else {
            return;
        };
        if !self.slots[index].has_live_wave() {
            self.begin_wave_without_start(index, time);
            self.slots[index].wave.contexts = 1;
        }
        self.slots[index].enter_trap_handler(time);
        self.flush_if_full(index);
    }

    /// Handles a wave start of gfx9, whose count does not say whether it saves or restores. As in
    /// AMD's decoder, the phase of the slot decides. `mi300_cwsr` has such switches.
    pub(super) fn save_or_restore_context(&mut self, time: u64, place: Place) {
        let Some(index) = self.traced_slot(place) else {
            // The phase of an untraced wave is not known, so the token is taken for a restore.
            self.restore_context(time, place);
            return;
        };
        match self.slots[index].phase {
            Phase::SaveAnnounced => self.save_context(time, place),
            Phase::SwitchedOut | Phase::Empty | Phase::Ended => self.restore_context(time, place),
            Phase::Running | Phase::AtBarrier | Phase::InTrapHandler => {}
        }
    }
}
