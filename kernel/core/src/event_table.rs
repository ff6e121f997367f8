//! The table of the events that are open on one GPU.
//!
//! The module changes the table under a raw spinlock, where it cannot allocate. The owner of the
//! table therefore allocates the rows, and hands in a larger set of them when the table is full.

use super::event_state::{EventId, EventState};

/// The most events that may be open on one GPU.
pub const MAX_EVENTS: usize = 8192;

/// The size to which an empty table grows, which is enough for most runs of `perf stat`.
const MIN_ROWS: usize = 32;
/// With this factor, a table reaches [`MAX_EVENTS`] from [`MIN_ROWS`] in four steps.
const GROWTH_FACTOR: usize = 4;

/// The memory for a table of events, such as a `Vec`. A row is `None` while it is free.
pub trait EventStorage: AsRef<[Option<EventState>]> + AsMut<[Option<EventState>]> {}

impl<S: AsRef<[Option<EventState>]> + AsMut<[Option<EventState>]>> EventStorage for S {}

/// The open events. An event keeps its row until it is closed.
pub(super) struct EventTable<S> {
    rows: S,
    /// No row at or after this index is in use, so loops stop here.
    end: usize,
    /// The number of rows in use.
    len: usize,
}

impl<S: EventStorage> EventTable<S> {
    /// Makes a table of `rows`, which must all be free.
    pub(super) fn new(rows: S) -> Self {
        Self {
            rows,
            end: 0,
            len: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of rows to grow to, if the table is full and is still allowed to grow.
    pub(super) fn rows_needed(&self) -> Option<usize> {
        let capacity = self.rows.as_ref().len();
        if self.len == capacity && capacity < MAX_EVENTS {
            Some((capacity * GROWTH_FACTOR).clamp(MIN_ROWS, MAX_EVENTS))
        } else {
            None
        }
    }

    /// Moves the events into `new_rows`, unless those are fewer than the present rows. Returns the
    /// rows that are not in use.
    pub(super) fn grow(&mut self, mut new_rows: S) -> S {
        let capacity = self.rows.as_ref().len();
        let Some(first_rows) = new_rows.as_mut().get_mut(..capacity) else {
            return new_rows;
        };
        first_rows.swap_with_slice(self.rows.as_mut());
        core::mem::replace(&mut self.rows, new_rows)
    }

    pub(super) fn get(&self, id: EventId) -> Option<&EventState> {
        self.rows.as_ref().get(id.0)?.as_ref()
    }

    pub(super) fn get_mut(&mut self, id: EventId) -> Option<&mut EventState> {
        self.rows.as_mut().get_mut(id.0)?.as_mut()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &EventState> {
        self.rows.as_ref().iter().take(self.end).flatten()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut EventState> {
        self.rows.as_mut().iter_mut().take(self.end).flatten()
    }

    /// The ids of all rows that may be in use. The iterator does not borrow the table, so a loop
    /// over it can change any row.
    pub(super) fn ids(&self) -> impl Iterator<Item = EventId> + use<S> {
        (0..self.end).map(EventId)
    }

    /// Puts an event into the first free row, if there is one. `make_event` is given its id.
    pub(super) fn insert(
        &mut self,
        make_event: impl FnOnce(EventId) -> EventState,
    ) -> Option<EventId> {
        let index = self.rows.as_ref().iter().position(Option::is_none)?;
        let id = EventId(index);
        let row = self.rows.as_mut().get_mut(index)?;
        *row = Some(make_event(id));
        self.end = self.end.max(index + 1);
        self.len += 1;
        Some(id)
    }

    /// Takes an event out of the table. If it led a group, each other member becomes its own
    /// leader, as it does in perf.
    pub(super) fn remove(&mut self, id: EventId) -> Option<EventState> {
        let event = self.rows.as_mut().get_mut(id.0)?.take()?;
        self.len -= 1;
        for other_id in self.ids() {
            let Some(other) = self.get_mut(other_id) else {
                continue;
            };
            if other.leader == id {
                other.leader = other_id;
            }
        }
        if self.is_empty() {
            self.end = 0;
        }
        Some(event)
    }
}
