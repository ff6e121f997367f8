//! What the agent tells the module about the hardware.

use super::super::block::Block;
use super::super::cause::Cause;
use super::super::chip::Arch;
use super::super::counter::{Counter, CounterSet};
use super::words::{Malformed, Reader, Sink};
use super::{Seen, kind};

/// Bits 0-15 hold the select, 16-31 the accumulator's (0 for none), and 32-39 the block.
pub(super) fn counter_word(counter: Counter) -> u64 {
    u64::from(counter.select)
        | (u64::from(counter.accumulator.unwrap_or(0)) << 16)
        | ((counter.block as u64) << 32)
}

fn word_counter(word: u64) -> Result<Counter, Malformed> {
    let block = Block::by_number((word >> 32) & 0xff).ok_or(Malformed("a block is unknown"))?;
    Ok(Counter {
        block,
        select: word as u16,
        accumulator: Some((word >> 16) as u16).filter(|&select| select != 0),
    })
}

fn cause(number: u64) -> Result<Cause, Malformed> {
    // Only the module can know that the agent is gone.
    Cause::by_number(number)
        .filter(|&cause| cause != Cause::NoAgent)
        .ok_or(Malformed("a cause is unknown"))
}

/// Writes one counter of [`Counts`], with a count for each instance or the reason for having none.
/// With no counts, it is an entry of a [`CounterList`].
pub fn encode_counter(sink: &mut impl Sink, counter: Counter, counts: Result<&[u64], Cause>) {
    match counts {
        Ok(counts) => {
            sink.all([counter_word(counter) | ((counts.len() as u64) << 48)]);
            sink.all(counts.iter().copied());
        }
        Err(cause) => sink.all([counter_word(counter) | ((cause as u64) << 40)]),
    }
}

/// Encoded counters.
#[derive(Debug)]
pub struct CounterList<'a>(pub &'a [u64]);

impl CounterList<'_> {
    /// The counters, provided that they fit the hardware.
    pub fn decode(&self, arch: Arch) -> Result<CounterSet, Malformed> {
        let mut set = CounterSet::new(arch);
        let fits = self.0.iter().try_fold(true, |fits, &word| {
            Ok(fits && set.insert(word_counter(word)?))
        })?;
        fits.then_some(set)
            .ok_or(Malformed("its counters do not fit the hardware"))
    }
}

/// Encoded counters, each with its counts.
#[derive(Debug)]
pub struct Counts<'a>(pub Reader<'a>);

/// A counter, with a count for each instance or the reason for having none.
type Entry<'a> = (Counter, Result<&'a mut [u64], Cause>);

impl<'a> Counts<'a> {
    /// Takes the next counter.
    pub fn next_counter(&mut self) -> Result<Option<Entry<'a>>, Malformed> {
        let Ok(word) = self.0.word() else {
            return Ok(None);
        };
        let counts = match (word >> 40) & 0xff {
            0 => Ok(self.0.take((word >> 48) as usize)?),
            number => Err(cause(number)?),
        };
        Ok(Some((word_counter(word)?, counts)))
    }
}

/// News from the hardware. Times are nanoseconds of the monotonic clock.
#[derive(Debug)]
pub enum Update<'a> {
    /// The hardware was restarted, or with no counters, stopped.
    Started {
        /// The plan and flush that this answers.
        seen: Seen,
        /// When counting began.
        at: u64,
        /// Whether the stable power state is not in force.
        unstable_power: bool,
        /// What is being counted.
        counters: CounterList<'a>,
    },
    /// What was counted between two polls.
    Counts {
        /// The plan and flush that this answers.
        seen: Seen,
        /// When the earlier poll latched the counters.
        start: u64,
        /// When this one did.
        end: u64,
        /// Whether the stable power state is not in force.
        unstable_power: bool,
        /// The differences.
        counts: Counts<'a>,
    },
    /// Nothing is being counted, until the next `Started`.
    Fault {
        /// The plan and flush that this answers.
        seen: Seen,
        /// Why not.
        cause: Cause,
    },
}

impl<'a> Update<'a> {
    /// The plan and flush that it answers.
    pub fn seen(&self) -> Seen {
        match *self {
            Update::Started { seen, .. }
            | Update::Counts { seen, .. }
            | Update::Fault { seen, .. } => seen,
        }
    }

    pub(super) fn encode(&self, gpu: u64, sink: &mut impl Sink) {
        let Seen { plan, flush } = self.seen();
        match self {
            Update::Started {
                at,
                unstable_power,
                counters,
                ..
            } => {
                sink.all([
                    kind::STARTED,
                    gpu,
                    plan,
                    flush,
                    *at,
                    u64::from(*unstable_power),
                ]);
                sink.all(counters.0.iter().copied());
            }
            Update::Counts {
                start,
                end,
                unstable_power,
                counts,
                ..
            } => {
                sink.all([
                    kind::COUNTS,
                    gpu,
                    plan,
                    flush,
                    *start,
                    *end,
                    u64::from(*unstable_power),
                ]);
                sink.all(counts.0.peek().iter().copied());
            }
            Update::Fault { cause, .. } => sink.all([kind::FAULT, gpu, plan, flush, *cause as u64]),
        }
    }

    pub(super) fn decode(number: u64, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let seen = Seen::decode(reader)?;
        match number {
            kind::STARTED => Ok(Update::Started {
                seen,
                at: reader.word()?,
                unstable_power: reader.word()? != 0,
                counters: CounterList(reader.rest()),
            }),
            kind::COUNTS => Ok(Update::Counts {
                seen,
                start: reader.word()?,
                end: reader.word()?,
                unstable_power: reader.word()? != 0,
                counts: Counts(Reader::new(reader.rest())),
            }),
            kind::FAULT => Ok(Update::Fault {
                seen,
                cause: cause(reader.word()?)?,
            }),
            _ => Err(Malformed("its kind is unknown")),
        }
    }
}
