//! Keeps track of where one wave is in its code, from one batch of events to the next.
//!
//! The module `stitch` explains cursors and anchors with an example.

use std::collections::VecDeque;

use crate::code::Pc;
use crate::event::Event;

/// An address that the stream gives for one event.
#[derive(Clone, Copy, Debug)]
struct Anchor {
    /// The index of the event among those in the wave's slot. The event may not exist yet.
    event_index: usize,
    /// The address, once its new-PC token has come. That can be many events after the jump.
    pc: Option<Pc>,
}

/// The point that a wave's stitched events have reached.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    /// The site that the next event should have. It is `NO_SITE` while the cursor is lost.
    pub(super) site: u32,
    /// When the last event of the previous batch ended, or 0 before the first batch.
    pub(super) previous_batch_end: u64,
}

impl Cursor {
    /// Returns when the event before `events[index]` ended. It may be in the previous batch.
    #[inline(always)]
    pub(super) fn end_before(&self, events: &[Event], index: usize) -> u64 {
        match index.checked_sub(1) {
            Some(previous) => events[previous].end(),
            None => self.previous_batch_end,
        }
    }
}

/// One wave's way through its code.
#[derive(Default)]
pub(super) struct Walk {
    pub(super) cursor: Cursor,
    /// The anchors that the cursor has not reached yet, from the oldest to the newest.
    anchors: VecDeque<Anchor>,
}

impl Walk {
    /// Anchors the first event of a new wave.
    #[inline]
    pub(super) fn start_at(&mut self, entry: Pc) {
        self.anchors.push_back(Anchor {
            event_index: 0,
            pc: Some(entry),
        });
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.cursor = Cursor::default();
        self.anchors.clear();
    }

    /// Notes that a new-PC token will give the address of the event at `event_index`.
    pub(super) fn await_pc_for(&mut self, event_index: usize) {
        let newest = self.anchors.back();
        let is_awaited =
            newest.is_some_and(|anchor| anchor.event_index == event_index && anchor.pc.is_none());
        if !is_awaited {
            self.anchors.push_back(Anchor {
                event_index,
                pc: None,
            });
        }
    }

    /// Takes the address from a new-PC token.
    ///
    /// As in AMD's decoder, it belongs to the oldest jump that has no target yet. If there is no
    /// such jump, it is the address of the wave's next event, which will have `next_event_index`.
    pub(super) fn supply_pc(&mut self, pc: Pc, next_event_index: usize) {
        let newest_first = self.anchors.iter_mut().rev();
        if let Some(oldest) = newest_first.take_while(|anchor| anchor.pc.is_none()).last() {
            oldest.pc = Some(pc);
            return;
        }
        match self.anchors.back_mut() {
            Some(newest) if newest.event_index == next_event_index => newest.pc = Some(pc),
            _ => self.anchors.push_back(Anchor {
                event_index: next_event_index,
                pc: Some(pc),
            }),
        }
    }

    /// Returns whether a new-PC token is still due.
    #[inline]
    pub(super) fn awaits_pc(&self) -> bool {
        self.anchors.iter().any(|anchor| anchor.pc.is_none())
    }

    /// Gives up on the new-PC tokens that are due. The cursor gets lost at each of their anchors.
    #[inline]
    pub(super) fn stop_awaiting_pcs(&mut self) {
        for anchor in &mut self.anchors {
            anchor.pc.get_or_insert_default();
        }
    }

    /// Returns the index of the next event that has an anchor.
    #[inline]
    pub(super) fn next_anchor_index(&self) -> Option<usize> {
        self.anchors.front().map(|anchor| anchor.event_index)
    }

    /// Removes the next anchor and returns its address. If the address is still due, the anchor
    /// stays.
    #[inline]
    pub(super) fn take_next_anchor(&mut self) -> Option<Pc> {
        let pc = self.anchors.front()?.pc?;
        self.anchors.pop_front();
        Some(pc)
    }

    /// Keeps the anchors on their events after the event at `index` was removed from the slot.
    pub(super) fn event_was_removed(&mut self, index: usize) {
        for anchor in &mut self.anchors {
            if anchor.event_index > index {
                anchor.event_index -= 1;
            }
        }
    }

    /// Keeps the anchors on their events after the oldest `count` events left the slot.
    #[inline]
    pub(super) fn events_were_drained(&mut self, count: usize) {
        for anchor in &mut self.anchors {
            anchor.event_index = anchor.event_index.saturating_sub(count);
        }
    }
}
