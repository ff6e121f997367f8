//! The messages between the module, the agent and `gpmu`. `docs/protocol.md` describes them.
//!
//! A message is a list of 64-bit words. The order in which the code here reads and writes the words
//! is the wire format. Decoding checks only the form of a message. Whether its content is possible
//! is decided by the [`PmuState`](super::pmu_state::PmuState) that receives it.

mod counters;
mod device;
mod kind;
mod message;
mod update;
mod words;
mod work;

pub use self::counters::{CounterList, Counts, encode_counter};
pub use self::device::{Device, FullStatus, PciAddress, PmuName, Status};
pub use self::message::Message;
pub use self::update::Update;
pub use self::words::{Malformed, Reader, Sink, SliceSink, Text};
pub use self::work::{Generation, Work};
#[cfg(not(MODULE))]
#[allow(deprecated)]
pub use super::compat::Seen;

use super::counter::MAX_COUNTERS;
use super::topology::MAX_INSTANCES;

/// The version of the protocol that this code speaks.
pub const VERSION: u64 = 1;
/// The directory of the module's two files, below `/proc`.
pub const DIRECTORY: &str = "driver/amdgpu_pmu";
/// The one ioctl of both files, which is `_IOW('G', 0xE0, u64[4])`.
///
/// Its argument holds the address of the message, the length of the message, the address of the
/// buffer for the reply, and the length of that buffer. It returns the length of the reply. All
/// lengths are in words.
pub const EXCHANGE: u32 = 0x4020_47e0;
/// The longest message, in words. It has room for the header of [`Update::Counts`], and for the
/// most counters with the most instances.
pub const MAX_MESSAGE: usize = 8 + MAX_COUNTERS * (1 + MAX_INSTANCES);
/// The longest reply, in words.
pub const MAX_REPLY: usize = 64;
/// The most GPUs and partitions.
pub const MAX_GPUS: usize = 128;
