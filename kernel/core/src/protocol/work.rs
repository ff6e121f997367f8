//! The work that the module gives the agent.

use super::super::chip::Arch;
use super::super::counter::CounterSet;
use super::counters::{CounterList, counter_to_word};
use super::words::{Malformed, Reader, Sink};

/// The number of a plan and the number of a flush.
///
/// The module raises the first when it changes the plan, and the second when someone asks for a
/// poll at once. Neither ever falls. The agent sends them back with each update, which tells the
/// module what the update answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Generation {
    /// The plan's number.
    pub plan: u64,
    /// The flush's number.
    pub flush: u64,
}

impl Generation {
    pub(super) fn encode(self, sink: &mut impl Sink) {
        sink.push_word(self.plan);
        sink.push_word(self.flush);
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let plan = reader.word()?;
        let flush = reader.word()?;
        Ok(Generation { plan, flush })
    }
}

/// What the agent should be doing for one GPU.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// The latest plan and flush that were asked for.
    pub asked: Generation,
    /// The plan. When it is empty, the agent releases the GPU.
    pub counters: CounterSet,
}

impl Work {
    /// Writes the reply to [`Message::Wait`](super::Message::Wait).
    pub fn encode(&self, sink: &mut impl Sink) {
        self.asked.encode(sink);
        sink.all(self.counters.iter().map(counter_to_word));
    }

    /// Reads the reply to [`Message::Wait`](super::Message::Wait).
    pub fn decode(words: &mut [u64], arch: Arch) -> Result<Self, Malformed> {
        let mut reader = Reader::new(words);
        let asked = Generation::decode(&mut reader)?;
        let counters = CounterList(reader.rest()).decode(arch)?;
        Ok(Work { asked, counters })
    }
}
