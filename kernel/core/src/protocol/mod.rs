//! The messages between the module, the agent and `gpmu`. `docs/protocol.md` describes them.
//!
//! A message is a list of 64-bit words. Decoding checks its form; whether its content is possible
//! is for the [`Ledger`](super::ledger::Ledger) to say.

mod device;
mod update;
mod words;

pub use self::device::{Device, PciAddress, PmuName, Status};
pub use self::update::{CounterList, Counts, Update, encode_counter};
pub use self::words::{Malformed, Reader, Sink, SliceSink, Text};

use super::chip::Arch;
use super::counter::{CounterSet, MAX_COUNTERS};
use super::topology::MAX_INSTANCES;

/// The version that this code speaks.
pub const VERSION: u64 = 1;
/// The directory of the module's two files, below `/proc`.
pub const DIRECTORY: &str = "driver/amdgpu_pmu";
/// The one ioctl of both files: `_IOW('G', 0xE0, u64[4])`. Its argument holds the address and
/// length in words of the message, and then of the room for the reply. It returns the reply's length.
pub const EXCHANGE: u32 = 0x4020_47e0;
/// The longest message, in words.
pub const MAX_MESSAGE: usize = 8 + MAX_COUNTERS * (1 + MAX_INSTANCES);
/// The longest reply, in words.
pub const MAX_REPLY: usize = 64;
/// The most GPUs and partitions.
pub const MAX_GPUS: usize = 128;

/// The numbers of a plan and of a flush. Both only rise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    /// The plan's number.
    pub plan: u64,
    /// The flush's number.
    pub flush: u64,
}

impl Seen {
    fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Seen {
            plan: reader.word()?,
            flush: reader.word()?,
        })
    }
}

/// What the agent should be doing for one GPU.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    /// The latest plan and flush.
    pub asked: Seen,
    /// The plan. When it is empty, the agent lets go of the GPU.
    pub counters: CounterSet,
}

impl Work {
    /// Writes the reply to [`Message::Wait`].
    pub fn encode(&self, sink: &mut impl Sink) {
        sink.all([self.asked.plan, self.asked.flush]);
        sink.all(self.counters.iter().map(update::counter_word));
    }

    /// Reads the reply to [`Message::Wait`].
    pub fn decode(words: &mut [u64], arch: Arch) -> Result<Self, Malformed> {
        let mut reader = Reader::new(words);
        Ok(Work {
            asked: Seen::decode(&mut reader)?,
            counters: CounterList(reader.rest()).decode(arch)?,
        })
    }
}

/// The numbers of the messages. The first word of a message holds one; the second, a GPU's index.
mod kind {
    pub(super) const HELLO: u64 = 1;
    pub(super) const ATTACH: u64 = 2;
    pub(super) const READY: u64 = 3;
    pub(super) const LOG: u64 = 4;
    pub(super) const WAIT: u64 = 5;
    pub(super) const STARTED: u64 = 6;
    pub(super) const COUNTS: u64 = 7;
    pub(super) const FAULT: u64 = 8;
    pub(super) const STATUS: u64 = 16;
    pub(super) const FLUSH: u64 = 17;
}

/// A message to the module.
#[derive(Debug)]
pub enum Message<'a> {
    /// The agent's first message, with its version. The reply is the poll period in nanoseconds.
    Hello(u64),
    /// Describes a GPU. The reply is its index, which also numbers its PMU.
    Attach(Device),
    /// Every GPU is attached, so `modprobe` may return.
    Ready,
    /// A line for the kernel's log.
    Log(Text),
    /// Waits until the plan or flush differs from `seen`, or the monotonic clock reaches
    /// `deadline_ns`. The reply is a [`Work`].
    Wait {
        /// What the agent has acted on.
        seen: Seen,
        /// When to return anyway; `u64::MAX` is never.
        deadline_ns: u64,
    },
    /// News from the hardware.
    Update(Update<'a>),
    /// Asks for a GPU's [`Status`]. Anyone may.
    Status,
    /// Waits for a fresh poll. The reply is 0, or the number of the cause that prevented it.
    Flush,
}

impl<'a> Message<'a> {
    /// Writes the message. `gpu` is ignored by those that concern no GPU.
    pub fn encode(&self, gpu: u64, sink: &mut impl Sink) {
        match self {
            Message::Hello(version) => sink.all([kind::HELLO, gpu, *version]),
            Message::Attach(device) => {
                sink.all([kind::ATTACH, gpu]);
                device.encode(sink);
            }
            Message::Ready => sink.all([kind::READY, gpu]),
            Message::Log(text) => {
                sink.all([kind::LOG, gpu]);
                text.encode(sink);
            }
            Message::Wait { seen, deadline_ns } => {
                sink.all([kind::WAIT, gpu, seen.plan, seen.flush, *deadline_ns])
            }
            Message::Update(update) => update.encode(gpu, sink),
            Message::Status => sink.all([kind::STATUS, gpu]),
            Message::Flush => sink.all([kind::FLUSH, gpu]),
        }
    }

    /// Reads a message and the index of its GPU.
    pub fn decode(words: &'a mut [u64]) -> Result<(u64, Self), Malformed> {
        let mut reader = Reader::new(words);
        let (number, gpu) = (reader.word()?, reader.word()?);
        let message = match number {
            kind::HELLO => Message::Hello(reader.word()?),
            kind::ATTACH => Message::Attach(Device::decode(&mut reader)?),
            kind::READY => Message::Ready,
            kind::LOG => Message::Log(Text::decode(reader.rest())),
            kind::WAIT => Message::Wait {
                seen: Seen::decode(&mut reader)?,
                deadline_ns: reader.word()?,
            },
            kind::STATUS => Message::Status,
            kind::FLUSH => Message::Flush,
            _ => Message::Update(Update::decode(number, &mut reader)?),
        };
        if !reader.rest().is_empty() {
            return Err(Malformed("it is too long"));
        }
        Ok((gpu, message))
    }
}
