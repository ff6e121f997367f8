//! What the decoder gives its caller: calls to a sink while it runs, and a summary at the end.

use crate::code::Pc;
use crate::event::Event;
use crate::record::{Record, Wave};

/// [`Sink::progress`] is called after about this many bytes.
pub(super) const PROGRESS_BYTES: usize = 4 << 20;

/// Receives the contents of a stream. A method that is not implemented costs next to nothing.
#[expect(unused_variables, reason = "the names document the arguments")]
pub trait Sink {
    /// Receives the next events of a wave. The batches of different waves come in no particular
    /// order.
    fn events(&mut self, wave: &Wave, events: &[Event]) {}

    /// Receives a wave, after all its events.
    fn wave(&mut self, wave: &Wave) {}

    /// Receives a record. Records come in order of time.
    #[inline(always)]
    fn record(&mut self, record: Record) {}

    /// Is told from time to time how many bytes of the stream have been read.
    fn progress(&mut self, bytes: usize) {}
}

/// A sink that ignores everything, for when the [`Summary`] is enough.
impl Sink for () {}

/// The reason that decoding ended before a stream's last byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The stream ends inside a token, or on gfx9 between a time reset and its timestamp.
    Cut,
    /// The clock passed [`MAX_TIME`](crate::MAX_TIME), as it soon does in corrupt data.
    Clock,
}

/// What is known of a stream once it has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// The address of each [`Event::site`]. The first element stands for an unknown address.
    pub sites: Vec<Pc>,
    /// The offset of the first byte that was not decoded.
    pub offset: usize,
    /// The reason that `offset` is not the end of the stream, if it is not.
    pub stop: Option<Stop>,
    /// The cycle of the last token.
    pub end: u64,
    /// How many waves started, anywhere in the shader engine.
    pub started: u64,
    /// How many waves had their instructions traced.
    pub waves: u64,
    /// How many of the traced waves lack their end. One that stays switched out is not counted.
    pub incomplete: u64,
    /// How many events the traced waves have.
    pub events: u64,
    /// How many of the events have no site. Context events never have one, and are not counted.
    pub unplaced: u64,
    /// How often the next instruction in the code did not fit the wave's next event.
    pub mismatches: u64,
    /// How often the hardware reported that it had lost tokens.
    pub losses: u64,
    /// How many bit patterns were no token, and the byte offset of the first, if there were any.
    pub unknown: Option<(u64, usize)>,
    /// The frequency of the realtime clock, if the stream gives it.
    pub realtime_hz: Option<u64>,
    /// The cycles between two perfmon samples, if the stream gives them.
    pub perfmon_interval: Option<u64>,
}
