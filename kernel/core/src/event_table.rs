//! The table of the events that are open on one GPU.
//!
//! The module changes the table under a raw spinlock, where it can neither allocate nor spend time
//! on copying. So the table's owner allocates the rows, and hands in another *segment* of them when
//! the table is full. An event never moves.

use super::event_state::{EventId, EventRef, EventState};

/// The most events that may be open on one GPU.
pub const MAX_EVENTS: usize = 8192;

/// The size to which an empty table grows, which is enough for most runs of `perf stat`.
const MIN_ROWS: usize = 32;
/// With this factor, a table reaches [`MAX_EVENTS`] from [`MIN_ROWS`] in four steps.
const GROWTH_FACTOR: usize = 4;
/// The segment that the table is made with, the one that reaches [`MIN_ROWS`], and four more.
const MAX_SEGMENTS: usize = 6;
const ROWS_PER_WORD: usize = u64::BITS as usize;

/// The memory for rows of a table of events, such as a `Vec`. A row is `None` while it is free.
pub trait EventStorage: AsRef<[Option<EventState>]> + AsMut<[Option<EventState>]> {}

impl<S: AsRef<[Option<EventState>]> + AsMut<[Option<EventState>]>> EventStorage for S {}

/// The open events. An event keeps its row until it is closed.
pub(super) struct EventTable<S> {
    first_segment: S,
    further_segments: [Option<S>; MAX_SEGMENTS - 1],
    /// A bit for each row, which is set while the row is in use.
    used: [u64; MAX_EVENTS / ROWS_PER_WORD],
    /// No row at or after this index is in use, so loops stop here.
    end: usize,
    /// The number of rows in use.
    len: usize,
    /// The serial number of the event that was opened last.
    last_serial: u64,
}

impl<S: EventStorage> EventTable<S> {
    /// Makes a table of `rows`, which must all be free.
    pub(super) fn new(rows: S) -> Self {
        Self {
            first_segment: rows,
            further_segments: Default::default(),
            used: [0; MAX_EVENTS / ROWS_PER_WORD],
            end: 0,
            len: 0,
            last_serial: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// No row at or after this index is in use.
    pub(super) fn end(&self) -> usize {
        self.end
    }

    fn segments(&self) -> impl Iterator<Item = &[Option<EventState>]> {
        let further = self.further_segments.iter().flatten();
        let all = core::iter::once(&self.first_segment).chain(further);
        all.map(AsRef::as_ref)
    }

    fn segments_mut(&mut self) -> impl Iterator<Item = &mut [Option<EventState>]> {
        let further = self.further_segments.iter_mut().flatten();
        let all = core::iter::once(&mut self.first_segment).chain(further);
        all.map(AsMut::as_mut)
    }

    fn capacity(&self) -> usize {
        self.segments().map(<[_]>::len).sum()
    }

    /// The number of rows that the table should have, if it is full and is still allowed to grow.
    pub(super) fn wanted_capacity(&self) -> Option<usize> {
        let capacity = self.capacity();
        if self.len < capacity || capacity >= MAX_EVENTS {
            return None;
        }
        let grown = capacity.saturating_mul(GROWTH_FACTOR);
        Some(grown.clamp(MIN_ROWS, MAX_EVENTS))
    }

    /// The number of rows to add, if the table is full and is still allowed to grow.
    pub(super) fn missing_rows(&self) -> Option<usize> {
        Some(self.wanted_capacity()?.saturating_sub(self.capacity()))
    }

    /// Adds a segment, if it has at least the missing rows. Otherwise the segment is given back.
    pub(super) fn add_segment(&mut self, segment: S) -> Option<S> {
        let rows = segment.as_ref().len();
        let is_wanted = self.missing_rows().is_some_and(|missing| rows >= missing);
        match self
            .further_segments
            .iter_mut()
            .find(|place| place.is_none())
        {
            Some(place) if is_wanted => place.replace(segment),
            _ => Some(segment),
        }
    }

    /// Moves all events into `new_rows`, unless those are fewer than the present rows. Returns rows
    /// that are not in use. This takes time in proportion to the table.
    #[cfg(not(MODULE))]
    pub(super) fn replace_rows(&mut self, mut new_rows: S) -> S {
        if new_rows.as_ref().len() < self.capacity() {
            return new_rows;
        }
        for (new_row, row) in new_rows
            .as_mut()
            .iter_mut()
            .zip(self.segments_mut().flatten())
        {
            *new_row = row.take();
        }
        self.further_segments = Default::default();
        core::mem::replace(&mut self.first_segment, new_rows)
    }

    fn row_mut(&mut self, id: EventId) -> Option<&mut Option<EventState>> {
        let mut index = id.0;
        for segment in self.segments_mut() {
            match index.checked_sub(segment.len()) {
                Some(index_after) => index = index_after,
                None => return segment.get_mut(index),
            }
        }
        None
    }

    pub(super) fn get(&self, id: EventId) -> Option<&EventState> {
        let mut index = id.0;
        for segment in self.segments() {
            match index.checked_sub(segment.len()) {
                Some(index_after) => index = index_after,
                None => return segment.get(index)?.as_ref(),
            }
        }
        None
    }

    pub(super) fn get_mut(&mut self, id: EventId) -> Option<&mut EventState> {
        self.row_mut(id)?.as_mut()
    }

    /// The event that `reference` names, unless it has been closed.
    pub(super) fn find(&mut self, reference: EventRef) -> Option<&mut EventState> {
        let event = self.get_mut(reference.id)?;
        (event.serial == reference.serial).then_some(event)
    }

    /// All events. Going through them takes time in proportion to the table.
    pub(super) fn iter(&self) -> impl Iterator<Item = &EventState> {
        self.segments().flatten().take(self.end).flatten()
    }

    fn first_free_row(&self) -> Option<usize> {
        let mut words = self.used.iter().enumerate();
        let (word_index, word) = words.find(|&(_, &word)| word != u64::MAX)?;
        let first_row = word_index.checked_mul(ROWS_PER_WORD)?;
        first_row.checked_add(word.trailing_ones() as usize)
    }

    fn toggle_used(&mut self, id: EventId) {
        if let Some(word) = self.used.get_mut(id.0 / ROWS_PER_WORD) {
            *word ^= 1 << (id.0 % ROWS_PER_WORD);
        }
    }

    /// Puts an event into the first free row, if there is one. `make_event` is told which that is.
    pub(super) fn insert(
        &mut self,
        make_event: impl FnOnce(EventRef) -> EventState,
    ) -> Option<EventId> {
        let id = EventId(self.first_free_row()?);
        let serial = self.last_serial.wrapping_add(1);
        *self.row_mut(id)? = Some(make_event(EventRef { id, serial }));
        self.toggle_used(id);
        self.last_serial = serial;
        self.end = self.end.max(id.0.saturating_add(1));
        self.len = self.len.saturating_add(1);
        Some(id)
    }

    /// Takes an event out of the table. If it led a group, the other members no longer find their
    /// leader, and so each stands alone, as it does in perf.
    pub(super) fn remove(&mut self, id: EventId) -> Option<EventState> {
        let event = self.row_mut(id)?.take()?;
        self.toggle_used(id);
        self.len = self.len.saturating_sub(1);
        if self.is_empty() {
            self.end = 0;
        }
        Some(event)
    }
}
