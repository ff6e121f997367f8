// SPDX-License-Identifier: MIT

//! The two files through which userspace sends messages: `agent` and `control`.
//!
//! `docs/protocol.md` describes the messages. Everything here runs in the context of the process
//! that made the ioctl, and may sleep.

use core::ffi::CStr;

use kernel::prelude::*;

use super::registry::Registry;
use crate::pmu_core::protocol::{
    EXCHANGE, MAX_MESSAGE, MAX_REPLY, Message, Sink, SliceSink, VERSION,
};
use crate::sys::proc::{FileId, ProcFile};
use crate::sys::{read_user, require_perfmon, write_user};

/// The longest message that `control` takes, in words: a kind and a GPU's index. Any user can send
/// one, so the limit keeps them from making the module allocate more.
const MAX_CONTROL_MESSAGE: usize = 2;

/// The argument of the ioctl. The addresses are in the caller's memory, and the lengths count
/// words.
struct ExchangeArgs {
    message_address: u64,
    message_length: u64,
    reply_address: u64,
    reply_capacity: u64,
}

impl ExchangeArgs {
    fn read(address: usize) -> Result<Self> {
        let mut words = [0; 4];
        read_user(address as u64, &mut words)?;
        Ok(Self {
            message_address: words[0],
            message_length: words[1],
            reply_address: words[2],
            reply_capacity: words[3],
        })
    }
}

/// Copies in a message of at most `max_length` words, has `handle` write the reply to it, and
/// copies out the reply. Returns the number of words that were copied out.
fn exchange(
    command: u32,
    argument: usize,
    max_length: usize,
    handle: impl FnOnce(&mut [u64], &mut SliceSink<'_>) -> Result,
) -> Result<usize> {
    if command != EXCHANGE {
        return Err(ENOTTY);
    }
    let args = ExchangeArgs::read(argument)?;
    let length = match usize::try_from(args.message_length) {
        Ok(length) if length <= max_length => length,
        _ => return Err(E2BIG),
    };
    let mut message = KVVec::from_elem(0, length, GFP_KERNEL)?;
    read_user(args.message_address, &mut message)?;

    let mut reply_buffer = [0; MAX_REPLY];
    let mut reply = SliceSink::new(&mut reply_buffer);
    handle(&mut message, &mut reply)?;

    // A later version may reply at greater length, and an older caller gets what it has room for.
    let capacity = usize::try_from(args.reply_capacity)?;
    let whole_reply = reply.written();
    let delivered = whole_reply.get(..capacity).unwrap_or(whole_reply);
    write_user(args.reply_address, delivered)?;
    Ok(delivered.len())
}

/// The agent's file. Only root can open it, and the service manager hands it to the agent.
pub(super) struct AgentFile;

impl AgentFile {
    fn handle(
        registry: &Registry,
        file: FileId,
        words: &mut [u64],
        reply: &mut SliceSink<'_>,
    ) -> Result {
        let (gpu_index, message) = match Message::decode(words) {
            Ok(decoded) => decoded,
            Err(malformed) => {
                log!(pr_err, "perf may lose counts: the agent sent a {malformed}");
                return Err(EINVAL);
            }
        };
        match message {
            Message::Hello(version) => {
                Self::check_version(version)?;
                registry.connect(file)?;
                reply.push_word(registry.settings.poll_ns());
            }
            // Every other message must come from the file that has said hello.
            _ if !registry.is_agent(file) => return Err(EPERM),
            Message::Attach(device) => {
                let index = registry.attach(device)?;
                reply.push_word(index as u64);
            }
            Message::Ready => registry.set_ready(),
            Message::Log(text) => log!(pr_info, "perf agent: {text}"),
            Message::Wait { seen, deadline_ns } => {
                let gpu = registry.gpu(gpu_index)?;
                let work = gpu.wait_for_work(seen, deadline_ns)?;
                work.encode(reply);
            }
            Message::Update(update) => registry.gpu(gpu_index)?.receive(update)?,
            Message::Status | Message::Flush => return Err(EINVAL),
        }
        Ok(())
    }

    fn check_version(version: u64) -> Result {
        if version != VERSION {
            log!(
                pr_err,
                "perf can count nothing: the agent speaks version {version}, \
                 and this module {VERSION}; upgrade the module"
            );
            return Err(ENOEXEC);
        }
        Ok(())
    }
}

impl ProcFile<Registry> for AgentFile {
    const NAME: &'static CStr = c"agent";
    const MODE: u16 = 0o600;

    fn ioctl(registry: &Registry, file: FileId, command: u32, argument: usize) -> Result<usize> {
        exchange(command, argument, MAX_MESSAGE, |words, reply| {
            Self::handle(registry, file, words, reply)
        })
    }

    fn release(registry: &Registry, file: FileId) {
        registry.disconnect(file);
    }
}

/// The file of collectors such as `gpmu`. Anyone can open it.
pub(super) struct ControlFile;

impl ControlFile {
    fn handle(registry: &Registry, words: &mut [u64], reply: &mut SliceSink<'_>) -> Result {
        let Ok((gpu_index, message)) = Message::decode(words) else {
            return Err(EINVAL);
        };
        match message {
            Message::Status => {
                let gpu = registry.gpu(gpu_index)?;
                gpu.status().encode(reply);
            }
            Message::Flush => {
                require_perfmon()?;
                let gpu = registry.gpu(gpu_index)?;
                match gpu.flush()? {
                    Ok(()) => reply.push_word(0),
                    Err(cause) => reply.push_word(cause as u64),
                }
            }
            _ => return Err(EINVAL),
        }
        Ok(())
    }
}

impl ProcFile<Registry> for ControlFile {
    const NAME: &'static CStr = c"control";
    const MODE: u16 = 0o444;

    fn ioctl(registry: &Registry, _file: FileId, command: u32, argument: usize) -> Result<usize> {
        exchange(command, argument, MAX_CONTROL_MESSAGE, |words, reply| {
            Self::handle(registry, words, reply)
        })
    }
}
