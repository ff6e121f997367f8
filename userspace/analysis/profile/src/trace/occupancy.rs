//! Pairs the starts and the ends of the waves of one shader engine into lifetimes.

use std::num::NonZeroU32;

use gpmu_sqtt::Place;

use super::lifetime::Lifetime;
use super::model::UNKNOWN_KERNEL;

/// The number of wave slots that a [`Place`] can name, whose CU is a `u8`.
pub(super) const ENGINE_SLOTS: usize = 256 * gpmu_sqtt::Wave::SLOTS;

/// Returns the index of a wave slot among the [`ENGINE_SLOTS`].
pub(super) fn engine_slot(place: Place) -> usize {
    let wave = gpmu_sqtt::Wave {
        place,
        ..Default::default()
    };
    usize::from(place.cu) * gpmu_sqtt::Wave::SLOTS + wave.slot_index()
}

pub(super) struct OccupancyTracker {
    lifetimes: Vec<Lifetime>,
    /// For each slot that holds a wave, the position of its lifetime, counted from 1.
    running: Vec<Option<NonZeroU32>>,
    /// For each slot, the kernel of the wave that left it last.
    last_kernel: Vec<Option<u16>>,
}

impl OccupancyTracker {
    pub(super) fn new() -> Self {
        Self {
            lifetimes: Vec::new(),
            running: vec![None; ENGINE_SLOTS],
            last_kernel: vec![None; ENGINE_SLOTS],
        }
    }

    /// Notes the start of a wave. In a slot that is taken, the end of the earlier wave was lost,
    /// and the two count as one.
    pub(super) fn start(&mut self, cycle: u64, place: Place, kernel: u16) {
        self.occupy(place, Lifetime::new(Some(cycle), place, kernel));
    }

    /// Notes that a wave which was switched out has come back. The token does not name its kernel,
    /// so the wave is taken for the one that left the slot last.
    pub(super) fn restore(&mut self, cycle: u64, place: Place) {
        let earlier = self.last_kernel[engine_slot(place)];
        let mut lifetime = Lifetime::new(Some(cycle), place, earlier.unwrap_or(UNKNOWN_KERNEL));
        if earlier.is_some() {
            lifetime.mark_as_continuation();
        }
        self.occupy(place, lifetime);
    }

    /// Notes the end of a wave. In a slot that is free, the wave started before the trace.
    pub(super) fn end(&mut self, cycle: u64, place: Place) {
        self.occupy(place, Lifetime::new(None, place, UNKNOWN_KERNEL));
        let slot = engine_slot(place);
        if let Some(position) = self.running[slot].take() {
            let lifetime = &mut self.lifetimes[position.get() as usize - 1];
            lifetime.end_at(cycle);
            self.last_kernel[slot] = Some(lifetime.kernel());
        }
    }

    /// Gives a slot to a wave, unless the slot is taken.
    #[inline]
    fn occupy(&mut self, place: Place, lifetime: Lifetime) {
        let running = &mut self.running[engine_slot(place)];
        if running.is_none() {
            self.lifetimes.push(lifetime);
            *running = NonZeroU32::new(self.lifetimes.len() as u32);
        }
    }

    /// Returns the lifetimes in order of their starts. Waves that still run last until
    /// `last_cycle`.
    pub(super) fn finish(self, last_cycle: u64) -> Vec<Lifetime> {
        let mut lifetimes = self.lifetimes;
        for lifetime in &mut lifetimes {
            if !lifetime.end_was_traced() {
                lifetime.extend_to(last_cycle);
            }
        }
        lifetimes.sort_by_key(|lifetime| lifetime.span().start);
        lifetimes.shrink_to_fit();
        lifetimes
    }
}
