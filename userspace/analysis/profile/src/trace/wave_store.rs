//! Gathers the batches of events that the decoder gives into whole waves.
//!
//! Getting fresh memory from the kernel for all events takes as long as decoding them. So if a core
//! is free, the batches are sent in parcels to a thread that does only this.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::{mem, panic};

use gpmu_sqtt::Event;

use super::model::Wave;

/// A parcel is sent when it has this many events and entries. It then still fits in the cache.
const PARCEL_SIZE: usize = 1 << 15;
/// The decoder waits when this many parcels have not been unpacked.
const MAX_WAITING_PARCELS: usize = 8;

/// What happened in the slot with an index.
enum Entry {
    /// The slot's wave got the parcel's next `count` events.
    Events { slot: usize, count: usize },
    /// The slot's wave is over. It lacks only its events.
    Wave { slot: usize, wave: Wave },
}

#[derive(Default)]
struct Parcel {
    entries: Vec<Entry>,
    events: Vec<Event>,
}

struct Waves {
    /// For each traced slot, its wave's events so far.
    open: Vec<Vec<Event>>,
    finished: Vec<Wave>,
}

impl Waves {
    fn new() -> Self {
        Self {
            open: vec![Vec::new(); gpmu_sqtt::Wave::SLOTS],
            finished: Vec::new(),
        }
    }

    /// Empties a parcel.
    fn unpack(&mut self, parcel: &mut Parcel) {
        let mut events = parcel.events.as_slice();
        for entry in parcel.entries.drain(..) {
            match entry {
                Entry::Events { slot, count } => {
                    let (batch, rest) = events.split_at(count);
                    self.open[slot].extend_from_slice(batch);
                    events = rest;
                }
                Entry::Wave { slot, mut wave } => {
                    wave.events = mem::take(&mut self.open[slot]).into_boxed_slice();
                    self.finished.push(wave);
                }
            }
        }
        parcel.events.clear();
    }
}

/// Where the parcels are unpacked.
enum Recipient {
    Here(Waves),
    Thread {
        parcels: SyncSender<Parcel>,
        /// The parcels come back empty, so that the decoder needs no fresh memory.
        emptied: Receiver<Parcel>,
        thread: JoinHandle<Waves>,
    },
}

impl Recipient {
    /// Starts a thread, unless the system refuses one.
    fn on_new_thread() -> Option<Self> {
        let (parcels, arrivals) = mpsc::sync_channel(MAX_WAITING_PARCELS);
        let (returns, emptied) = mpsc::channel();
        let unpack_all = move || {
            let mut waves = Waves::new();
            for mut parcel in arrivals {
                waves.unpack(&mut parcel);
                // This fails only when the decoder has ended, and needs no more parcels.
                let _ = returns.send(parcel);
            }
            waves
        };
        let thread = thread::Builder::new().spawn(unpack_all).ok()?;
        Some(Self::Thread {
            parcels,
            emptied,
            thread,
        })
    }
}

/// The waves of one stream, while it is decoded.
pub(super) struct WaveStore {
    parcel: Parcel,
    recipient: Recipient,
}

impl WaveStore {
    pub(super) fn new(has_spare_core: bool) -> Self {
        let thread = has_spare_core.then(Recipient::on_new_thread).flatten();
        Self {
            parcel: Parcel::default(),
            recipient: thread.unwrap_or_else(|| Recipient::Here(Waves::new())),
        }
    }

    /// Adds events to the wave in a slot.
    pub(super) fn add_events(&mut self, slot: usize, events: &[Event]) {
        self.parcel.events.extend_from_slice(events);
        let count = events.len();
        self.add_entry(Entry::Events { slot, count });
    }

    /// Adds a wave, which gets the events that were added to its slot.
    pub(super) fn add_wave(&mut self, slot: usize, wave: Wave) {
        self.add_entry(Entry::Wave { slot, wave });
    }

    fn add_entry(&mut self, entry: Entry) {
        self.parcel.entries.push(entry);
        if self.parcel.events.len() + self.parcel.entries.len() >= PARCEL_SIZE {
            self.send_parcel();
        }
    }

    fn send_parcel(&mut self) {
        match &mut self.recipient {
            Recipient::Here(waves) => waves.unpack(&mut self.parcel),
            Recipient::Thread {
                parcels, emptied, ..
            } => {
                let next = emptied.try_recv().unwrap_or_default();
                // This fails only after a panic of the thread, which `finish` passes on.
                let _ = parcels.send(mem::replace(&mut self.parcel, next));
            }
        }
    }

    /// Returns the waves, in the order in which they were added.
    pub(super) fn finish(mut self) -> Vec<Wave> {
        self.send_parcel();
        let waves = match self.recipient {
            Recipient::Here(waves) => waves,
            Recipient::Thread {
                parcels, thread, ..
            } => {
                drop(parcels);
                let outcome = thread.join();
                outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))
            }
        };
        waves.finished
    }
}
