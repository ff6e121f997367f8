//! From a stream to waves, events and records.

mod context;
mod gfx9;
mod lanes;
mod rdna;
mod registers;
mod stitch;

use self::lanes::Lanes;
use crate::{Code, Event, Generation, Header, NotATrace, Pc, Record, Wave};

/// How often a sink is told of progress, in bytes.
const PROGRESS_STEP: usize = 4 << 20;

/// Takes what a stream holds. What it does not ask for costs next to nothing.
#[expect(unused_variables, reason = "the names document the arguments")]
pub trait Sink {
    /// The next events of a wave. Those of different waves come in no particular order.
    fn events(&mut self, wave: &Wave, events: &[Event]) {}
    /// A wave has had all its events.
    fn wave(&mut self, wave: &Wave) {}
    /// Anything else, in order of time.
    #[inline(always)]
    fn record(&mut self, record: Record) {}
    /// So many bytes have been read.
    fn progress(&mut self, bytes: usize) {}
}

impl Sink for () {}

/// Why decoding ended before a stream's last byte.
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
    /// The address of each [`Event::site`]. The first stands for none.
    pub sites: Vec<Pc>,
    /// The offset of the first byte that was not used.
    pub offset: usize,
    /// Why that is not the end.
    pub stop: Option<Stop>,
    /// The last cycle.
    pub end: u64,
    /// The waves that started anywhere in the engine.
    pub started: u64,
    /// The waves whose instructions were traced.
    pub waves: u64,
    /// Those of them whose end is missing. A wave that stays switched out is not among them.
    pub incomplete: u64,
    /// Their events.
    pub events: u64,
    /// The events that have no site.
    pub unplaced: u64,
    /// The instructions that had to be stepped over to keep up with the events.
    pub mismatches: u64,
    /// How often the hardware lost tokens.
    pub losses: u64,
    /// The bit patterns that are no token, and the offset of the first.
    pub unknown: Option<(u64, usize)>,
    /// The realtime clock's rate, if the stream gives it.
    pub realtime_hz: Option<u64>,
    /// The cycles between perfmon samples, if it gives them.
    pub perfmon_interval: Option<u64>,
}

/// The 8 bytes from an offset, with zeros past the end.
#[inline(always)]
fn word(bytes: &[u8], offset: usize) -> u64 {
    #[cold]
    fn padded(bytes: &[u8], offset: usize) -> u64 {
        bytes
            .iter()
            .skip(offset)
            .rev()
            .fold(0, |word, &byte| (word << 8) | u64::from(byte))
    }
    match bytes
        .get(offset..offset.wrapping_add(8))
        .and_then(|bytes| bytes.try_into().ok())
    {
        Some(bytes) => u64::from_le_bytes(bytes),
        None => padded(bytes, offset),
    }
}

fn run<S: Sink>(lanes: &mut Lanes<'_, S>) {
    match lanes.header.generation {
        Generation::Gfx9 => gfx9::run(lanes),
        Generation::Gfx10 => rdna::run::<0, S>(lanes),
        Generation::Gfx11 => rdna::run::<1, S>(lanes),
        Generation::Gfx12 => rdna::run::<2, S>(lanes),
        Generation::Gfx1250 => rdna::run::<3, S>(lanes),
    }
}

/// Reads a stream. Damage after its header is no error: the summary tells of it.
pub fn decode<S: Sink>(stream: &[u8], code: &dyn Code, sink: &mut S) -> Result<Summary, NotATrace> {
    let mut lanes = Lanes::new(stream, Header::parse(stream)?, code, sink);
    run(&mut lanes);
    Ok(lanes.finish())
}
