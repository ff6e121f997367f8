//! What the agent tells the module about the hardware.

use super::super::cause::Cause;
use super::counters::{CounterList, Counts, agent_cause};
use super::kind;
use super::words::{Malformed, Reader, Sink};
use super::work::Generation;

/// A report from the agent. Its times are nanoseconds of the monotonic clock.
#[derive(Debug)]
pub enum Update<'a> {
    /// The hardware was restarted or, if there are no counters, stopped.
    Started {
        /// The plan and flush that this answers.
        seen: Generation,
        /// The time at which counting began.
        at: u64,
        /// Whether the GPU is counting without the stable power state.
        unstable_power: bool,
        /// The counters that are now running.
        counters: CounterList<'a>,
    },
    /// The hardware counted this between two polls.
    Counts {
        /// The plan and flush that this answers.
        seen: Generation,
        /// The time at which the earlier poll sampled the counters.
        start: u64,
        /// The time at which this poll sampled them.
        end: u64,
        /// Whether the GPU is counting without the stable power state.
        unstable_power: bool,
        /// How much each instance of each counter rose between the two polls.
        counts: Counts<'a>,
    },
    /// Nothing is being counted, until the next `Started`.
    Fault {
        /// The plan and flush that this answers.
        seen: Generation,
        /// The reason why the agent cannot count.
        cause: Cause,
    },
}

impl<'a> Update<'a> {
    /// The plan and flush that the update answers.
    pub fn generation(&self) -> Generation {
        match *self {
            Update::Started { seen, .. }
            | Update::Counts { seen, .. }
            | Update::Fault { seen, .. } => seen,
        }
    }

    pub(super) fn kind(&self) -> u64 {
        match self {
            Update::Started { .. } => kind::STARTED,
            Update::Counts { .. } => kind::COUNTS,
            Update::Fault { .. } => kind::FAULT,
        }
    }

    /// Writes the words that follow the kind and the GPU's index.
    pub(super) fn encode(&self, sink: &mut impl Sink) {
        self.generation().encode(sink);
        match self {
            Update::Started {
                at,
                unstable_power,
                counters,
                ..
            } => {
                sink.push_word(*at);
                sink.push_word(u64::from(*unstable_power));
                sink.all(counters.0.iter().copied());
            }
            Update::Counts {
                start,
                end,
                unstable_power,
                counts,
                ..
            } => {
                sink.push_word(*start);
                sink.push_word(*end);
                sink.push_word(u64::from(*unstable_power));
                sink.all(counts.0.unread().iter().copied());
            }
            Update::Fault { cause, .. } => sink.push_word(*cause as u64),
        }
    }

    /// Reads the words that follow the kind and the GPU's index.
    pub(super) fn decode(message_kind: u64, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let seen = Generation::decode(reader)?;
        match message_kind {
            kind::STARTED => {
                let at = reader.word()?;
                let unstable_power = reader.flag()?;
                let counters = CounterList(reader.rest());
                Ok(Update::Started {
                    seen,
                    at,
                    unstable_power,
                    counters,
                })
            }
            kind::COUNTS => {
                let start = reader.word()?;
                let end = reader.word()?;
                let unstable_power = reader.flag()?;
                let counts = Counts(Reader::new(reader.rest()));
                Ok(Update::Counts {
                    seen,
                    start,
                    end,
                    unstable_power,
                    counts,
                })
            }
            kind::FAULT => {
                let cause = agent_cause(reader.word()?)?;
                Ok(Update::Fault { seen, cause })
            }
            _ => Err(Malformed("its kind is unknown")),
        }
    }
}
