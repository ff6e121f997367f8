//! Builds a wave's events from the tokens of gfx9.
//!
//! An instruction gives two tokens. An issue token *opens* its event, and a later inst token gives
//! the class and *closes* it. A wave can have several open events, which are closed in order.
//!
//! ```text
//! cycle  token            effect
//! 100    issue: stalled   The wave is noted as stalled since 100.
//! 108    issue: issued    An event is opened at 108, after 8 cycles of stall.
//! 112    inst: VALU       The event is closed, with time 100, stall 8 and duration 12.
//! 140    issue: immediate A wait ends, and gets the time from 112 to 144, all of it as stall.
//! ```
//!
//! Immediates have no inst token. An open event has a duration of 0, and its time is the cycle in
//! which it issued. Its stall says how long before that the wave had stalled.
//!
//! The rules are those of AMD's decoder. For messages they are those of its version 0.1.6, which
//! rocprofv3's output in the corpus follows.

use crate::decode::slot::{Phase, WaveSlot};
use crate::event::{Category, Event, MAX_TIME};
use crate::layout::gfx9::*;

/// A replay looks for its instruction among this many of the events before it.
const REPLAY_SEARCH_EVENTS: usize = 16;

/// Tells in which cycle of a clock step each SIMD issues.
///
/// The four SIMDs of a CU issue in rotation, one in each cycle, but tokens have the time only in
/// steps of four cycles. So whether the delay of an inst token carries it into a later step depends
/// on the SIMD's position in the rotation. The stream does not give that position. So it is
/// advanced whenever two events of a wave overlap. That rule is from AMD's decoder, and this
/// explanation of it is inferred.
pub(super) struct IssueRotation {
    offset: u64,
}

impl IssueRotation {
    /// With this offset, the first events of real captures get the durations that rocprofv3 gives.
    pub(super) const INITIAL: Self = Self { offset: 3 };

    /// Returns by how many cycles the time of an inst token is late, which is a whole number of
    /// clock steps.
    #[inline(always)]
    fn lateness(&self, simd: u64, class: InstClass) -> u64 {
        let cycle_in_step = (self.offset + simd) % CLOCK_STEP;
        (cycle_in_step + u64::from(class.token_delay)) / CLOCK_STEP * CLOCK_STEP
    }
}

/// Applies a wave's status from an issue token. The status is not 0.
#[inline(always)]
pub(super) fn apply_status(slot: &mut WaveSlot, status: u64, time: u64) {
    match status {
        STATUS_ISSUED => open_event(slot, time),
        STATUS_STALLED => slot.stalled_since.set(time),
        _ => push_immediate(slot, time),
    }
}

#[inline(always)]
fn open_event(slot: &mut WaveSlot, time: u64) {
    let stalled_since = slot.stalled_since.get();
    let stall = stalled_since.map_or(0, |since| time.saturating_sub(since));
    slot.stalled_since.clear();
    if slot.open_count == 0 {
        slot.oldest_open = slot.events.len();
    }
    slot.open_count += 1;
    slot.events.push(Event::new(time, 0, stall, Category::None));
}

#[inline(always)]
fn is_open(event: &Event) -> bool {
    event.duration() == 0
}

/// Adds the event of a wait that ends at `time`. It starts where the event before it ended.
#[inline(always)]
fn push_immediate(slot: &mut WaveSlot, time: u64) {
    let barrier_arrival = take_barrier_message(&mut slot.events);
    let mut start = time;
    if let Some(previous) = slot.events.last_mut() {
        if !is_open(previous) {
            trim_overlap(previous, time);
            start = previous.end().min(time);
        }
    }
    if let Some(arrival) = barrier_arrival {
        start = arrival.min(time);
    }
    let duration = time + CLOCK_STEP - start;
    slot.events
        .push(Event::new(start, duration, duration, Category::Immediate));
}

/// Removes the last event if it is a message, and returns when it issued.
///
/// `s_barrier` gives a message when the wave arrives, and an immediate when it leaves. Version
/// 0.1.6 merges the two into one immediate, so that a barrier is one hit.
#[inline(always)]
fn take_barrier_message(events: &mut Vec<Event>) -> Option<u64> {
    if events.last()?.category() != Category::Message {
        return None;
    }
    events.pop().map(Event::issued)
}

/// Shortens an event that runs past `next_start`, but leaves it at least one clock step.
#[inline(always)]
fn trim_overlap(event: &mut Event, next_start: u64) {
    if next_start < event.end() {
        let duration = next_start.saturating_sub(event.time()).max(CLOCK_STEP);
        let stall = duration.min(event.stall().into());
        *event = Event::new(event.time(), duration, stall, event.category());
    }
}

/// Closes a wave's oldest open event, with the class from an inst token at `time`.
#[inline(always)]
pub(super) fn close_event(
    slot: &mut WaveSlot,
    simd: u64,
    class_number: usize,
    time: u64,
    rotation: &mut IssueRotation,
) {
    let index = slot.oldest_open;
    let class = INST_CLASSES[class_number];
    let Some(&open) = slot.events.get(index) else {
        return;
    };
    let issued = open.time();

    // An index that wraps round is out of range, and so gives `None`.
    let second_last = slot.events.get(slot.events.len().wrapping_sub(2));
    let overlaps = second_last.is_some_and(|event| issued < event.end());
    rotation.offset += u64::from(overlaps);
    let mut previous_end = 0;
    if let Some(previous) = slot.events.get_mut(index.wrapping_sub(1)) {
        trim_overlap(previous, issued);
        previous_end = previous.end();
    }

    if class_number == CLASS_MESSAGE {
        close_message(slot, index, previous_end);
    } else if class.category == Category::None || REPLAY_CLASSES.contains(&class_number) {
        discard_event(slot, index, class_number, time);
    } else {
        let extra_cycles = time.saturating_sub(issued + rotation.lateness(simd, class));
        let end = issued + CLOCK_STEP + extra_cycles;
        slot.events[index] = closed(open, previous_end, end, class.category);
        match class_number {
            CLASS_SET_PC => slot.walk.await_pc_for(index + 1),
            CLASS_TRAP => slot.phase = Phase::InTrapHandler,
            _ => {}
        }
    }

    slot.open_count -= 1;
    if slot.open_count > 0 {
        slot.oldest_open += slot.events[index..].iter().position(is_open).unwrap_or(0);
    }
}

/// Returns the final form of an open event. If the wave had stalled, the event starts with that
/// stall, but not before the previous event ended.
#[inline(always)]
fn closed(open: Event, previous_end: u64, end: u64, category: Category) -> Event {
    let issued = open.time();
    let start = if open.stall() == 0 {
        issued
    } else {
        let stalled_since = issued.saturating_sub(open.stall().into());
        stalled_since.max(previous_end).min(MAX_TIME)
    };
    let duration = end.saturating_sub(start).max(CLOCK_STEP);
    Event::new(start, duration, issued.saturating_sub(start), category)
}

/// Closes the event of a message.
///
/// `s_endpgm` is a message, and mostly has no stall. As in version 0.1.6, a message without a stall
/// takes all the time since the event before it.
#[cold]
fn close_message(slot: &mut WaveSlot, index: usize, previous_end: u64) {
    let open = slot.events[index];
    let issued = open.time();
    let noted_stall = u64::from(open.stall());
    let earliest = if noted_stall > 0 || index == 0 {
        issued.saturating_sub(noted_stall).max(previous_end)
    } else {
        previous_end
    };
    let start = earliest.min(issued);
    let duration = issued + CLOCK_STEP - start;
    let stall = noted_stall.min(issued - start);
    let message = Event::new(start, duration, stall, Category::Message);
    slot.events[index] = message;

    // The immediate of a barrier can come while its message is still open. The two are then merged
    // here, and not in `take_barrier_message`.
    let Some(next) = slot.events.get_mut(index + 1) else {
        return;
    };
    if next.category() == Category::Immediate {
        let arrival = message.issued();
        let duration = next.end().saturating_sub(arrival).max(CLOCK_STEP);
        *next = Event::new(arrival, duration, duration, Category::Immediate);
        slot.remove_event(index);
    }
}

/// Removes an open event that turns out to be no instruction: an export's request or grant, or the
/// replay of a memory instruction after a page fault.
///
/// As in AMD's decoder, a replay lengthens the stall of its instruction. That rule has not been
/// checked against a capture.
#[cold]
fn discard_event(slot: &mut WaveSlot, index: usize, class_number: usize, time: u64) {
    slot.remove_event(index);
    if !REPLAY_CLASSES.contains(&class_number) {
        return;
    }
    let category = INST_CLASSES[class_number].category;
    let newest_first = slot.events[..index].iter_mut().rev();
    let mut recent = newest_first.take(REPLAY_SEARCH_EVENTS);
    if let Some(original) = recent.find(|event| event.category() == category) {
        let extra_cycles = (time + CLOCK_STEP).saturating_sub(original.end());
        let duration = u64::from(original.duration()) + extra_cycles;
        let stall = u64::from(original.stall()) + extra_cycles;
        *original = Event::new(original.time(), duration, stall, category);
    }
}
