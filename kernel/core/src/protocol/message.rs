//! The messages that the module receives.

use super::device::Device;
use super::kind;
use super::update::Update;
use super::words::{Malformed, Reader, Sink, Text};
use super::work::Generation;

/// A message to the module.
#[derive(Debug)]
pub enum Message<'a> {
    /// The agent's first message, with its version. The reply is the poll period in nanoseconds.
    Hello(u64),
    /// Describes a GPU. The reply is the GPU's index, which also numbers its PMU.
    Attach(Device),
    /// Says that every GPU is attached, so that `modprobe` may return.
    Ready,
    /// A line for the kernel's log.
    Log(Text),
    /// Waits until the plan or flush differs from `seen`, or until the monotonic clock reaches
    /// `deadline_ns`. The reply is a [`Work`](super::Work).
    Wait {
        /// The latest plan and flush that the agent has acted on.
        seen: Generation,
        /// The time at which to return anyway. `u64::MAX` means never.
        deadline_ns: u64,
    },
    /// Reports what the hardware is doing, or what it has counted.
    Update(Update<'a>),
    /// Asks for a GPU's [`Status`](super::Status). Any user may send this.
    Status,
    /// Waits for a fresh poll. The reply is 0, or the number of the cause that prevented the poll.
    Flush,
}

impl<'a> Message<'a> {
    fn kind(&self) -> u64 {
        match self {
            Message::Hello(_) => kind::HELLO,
            Message::Attach(_) => kind::ATTACH,
            Message::Ready => kind::READY,
            Message::Log(_) => kind::LOG,
            Message::Wait { .. } => kind::WAIT,
            Message::Update(update) => update.kind(),
            Message::Status => kind::STATUS,
            Message::Flush => kind::FLUSH,
        }
    }

    /// Writes the message. The module ignores `gpu` in a message that concerns no GPU.
    pub fn encode(&self, gpu: u64, sink: &mut impl Sink) {
        sink.push_word(self.kind());
        sink.push_word(gpu);
        match self {
            Message::Hello(version) => sink.push_word(*version),
            Message::Attach(device) => device.encode(sink),
            Message::Log(text) => text.encode(sink),
            Message::Wait { seen, deadline_ns } => {
                seen.encode(sink);
                sink.push_word(*deadline_ns);
            }
            Message::Update(update) => update.encode(sink),
            Message::Ready | Message::Status | Message::Flush => {}
        }
    }

    /// Reads a message. Returns the index of its GPU, and the message.
    pub fn decode(words: &'a mut [u64]) -> Result<(u64, Self), Malformed> {
        let mut reader = Reader::new(words);
        let message_kind = reader.word()?;
        let gpu = reader.word()?;
        let message = match message_kind {
            kind::HELLO => Message::Hello(reader.word()?),
            kind::ATTACH => Message::Attach(Device::decode(&mut reader)?),
            kind::READY => Message::Ready,
            kind::LOG => Message::Log(Text::decode(reader.rest())),
            kind::WAIT => {
                let seen = Generation::decode(&mut reader)?;
                let deadline_ns = reader.word()?;
                Message::Wait { seen, deadline_ns }
            }
            kind::STATUS => Message::Status,
            kind::FLUSH => Message::Flush,
            _ => Message::Update(Update::decode(message_kind, &mut reader)?),
        };
        if !reader.rest().is_empty() {
            return Err(Malformed("it is too long"));
        }
        Ok((gpu, message))
    }
}
