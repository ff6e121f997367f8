//! Builds a wave's events from the tokens of gfx10 and later.
//!
//! One token gives one event. A ready token before it says since when the wave had been stalled.
//! These are tokens of gfx12:
//!
//! ```text
//! cycle  token      effect
//! 100    ready      The wave is noted as stalled since 100.
//! 108    valu       An event with time 100, stall 8 and duration 9.
//! 140    immediate  A wait ends. Its event has time 109, stall 31 and duration 32.
//! ```
//!
//! gfx10 and gfx11 differ in two ways. Both rules are those of AMD's decoder.
//!
//! - **A ready token is one cycle late.** It thus belongs before the other tokens of its cycle.
//!   AMD's decoder sorts the tokens for that. This one reads them in the order of the stream, and
//!   corrects the events afterwards, in [`mark_ready_before_this_cycle`].
//! - **The token of a barrier marks the wave's arrival.** The barrier lasts until the wave's next
//!   token. `navi2_fifo` and `navi3_float` have long barriers.

use crate::decode::slot::{Phase, WaveSlot};
use crate::event::{Category, Event};
use crate::layout::rdna::Layout;

/// A late ready token looks for the events of its own cycle among this many of the latest.
const MAX_EVENTS_IN_A_CYCLE: usize = 4;
/// A barrier that a late ready token ends lasts until this many cycles before that token: one for
/// the token's lateness, and one more as in AMD's decoder.
const BARRIER_END_BEFORE_READY: u64 = 2;

/// Adds the event of an instruction that issues at `time` and executes for `cycles`.
#[inline(always)]
pub(super) fn push_issued(slot: &mut WaveSlot, time: u64, cycles: u64, category: Category) {
    let start = match slot.stalled_since.get() {
        Some(since) => since.min(time),
        None => time,
    };
    let stall = time - start;
    slot.events
        .push(Event::new(start, stall + cycles, stall, category));
    slot.stalled_since.clear();
    slot.state_changed = slot.state_changed.max(time);
}

/// Adds the event of a wait that ends at `time`. It starts where the event before it ended.
#[inline(always)]
pub(super) fn push_immediate(slot: &mut WaveSlot, time: u64) {
    let start = slot.events.last().map_or(time, |last| last.end().min(time));
    let stall = time - start;
    slot.events
        .push(Event::new(start, stall + 1, stall, Category::Immediate));
    slot.stalled_since.clear();
    slot.state_changed = time + 1;
}

/// Applies a ready token at `time` to one wave.
#[inline(always)]
pub(super) fn apply_ready(slot: &mut WaveSlot, layout: &Layout, time: u64) {
    if layout.has_early_barrier && slot.phase == Phase::AtBarrier {
        ready_at_barrier(slot, time);
    } else if !layout.has_late_ready {
        mark_ready(slot, time);
    } else if slot.state_changed >= time {
        mark_ready_before_this_cycle(slot, time);
    } else {
        mark_ready(slot, time.saturating_sub(1));
    }
}

/// Notes that the wave is stalled from `time`, or from its last change of state if that is later.
#[inline(always)]
fn mark_ready(slot: &mut WaveSlot, time: u64) {
    slot.state_changed = slot.state_changed.max(time);
    slot.stalled_since.set(slot.state_changed);
}

/// Applies a late ready token to a wave that may already have events in the token's cycle. The wave
/// was ready one cycle earlier, so the first of those events gets one cycle of stall.
#[inline(always)]
fn mark_ready_before_this_cycle(slot: &mut WaveSlot, time: u64) {
    let latest = slot.events.iter().rev().take(MAX_EVENTS_IN_A_CYCLE);
    let in_this_cycle = latest.take_while(|event| event.issued() == time).count();
    if in_this_cycle == 0 {
        mark_ready(slot, time.saturating_sub(1));
        return;
    }
    let first_index = slot.events.len() - in_this_cycle;
    let mut was_still_waiting = false;
    // If there is no earlier event, the index wraps round and is out of range.
    if let Some(previous) = slot.events.get_mut(first_index.wrapping_sub(1)) {
        // If one of these events ended a barrier, it was really the ready token that did.
        if slot.left_barrier_at == Some(time) {
            *previous = previous.ending_at(time.saturating_sub(BARRIER_END_BEFORE_READY));
        }
        was_still_waiting = previous.category() == Category::Immediate && previous.end() == time;
    }
    let first = slot.events[first_index];
    if first.category() != Category::Immediate && !was_still_waiting && time > 0 {
        let duration = first.end().saturating_sub(time) + 1;
        slot.events[first_index] = Event::new(time - 1, duration, 1, first.category());
    }
}

/// Applies a late ready token to a wave whose last event is a barrier.
#[cold]
fn ready_at_barrier(slot: &mut WaveSlot, time: u64) {
    // A ready token in the cycle of the barrier's own token belongs before the barrier.
    let arrived_in_this_cycle = slot.state_changed > time;
    if arrived_in_this_cycle {
        mark_ready_before_this_cycle(slot, time);
    } else {
        end_barrier(slot, time.saturating_sub(BARRIER_END_BEFORE_READY));
        slot.stalled_since.set(slot.state_changed);
    }
}

/// Makes the barrier that is the wave's last event last until `time`.
pub(super) fn end_barrier(slot: &mut WaveSlot, time: u64) {
    if let Some(barrier) = slot.events.last_mut() {
        *barrier = barrier.ending_at(time);
    }
    slot.phase = Phase::Running;
    slot.state_changed = time + 1;
}

/// Drops the events that a token after the end of the stream could still have changed: those of the
/// last cycle, a barrier that one of those ended, and a barrier that has not ended.
///
/// That makes the events of a cut stream a prefix of those of the whole stream.
pub(super) fn drop_unsettled(slot: &mut WaveSlot, last_cycle: u64) {
    if !slot.is_in_own_code() {
        return;
    }
    let newest_first = slot.events.iter().rev();
    let mut unsettled = newest_first
        .take_while(|event| event.issued() >= last_cycle)
        .count();
    if slot.left_barrier_at == Some(last_cycle) {
        unsettled += 1;
    }
    if slot.phase == Phase::AtBarrier {
        unsettled = unsettled.max(1);
    }
    let settled = slot.events.len().saturating_sub(unsettled);
    slot.events.truncate(settled);
}
