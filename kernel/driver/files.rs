// SPDX-License-Identifier: MIT

//! The two files through which userspace sends messages: `agent` and `control`.

use kernel::prelude::*;

use super::registry::Registry;
use crate::pmu_core::protocol::{
    EXCHANGE, MAX_MESSAGE, MAX_REPLY, Message, Sink, SliceSink, VERSION,
};
use crate::sys::proc::{FileId, Handler};
use crate::sys::{read_user, require_perfmon, write_user};

/// The longest message that `control` takes, in words. Anyone can send one.
const MAX_CONTROL_MESSAGE: usize = 2;

/// Fetches a message of at most `limit` words, has `answer` deal with it, and delivers the reply.
fn exchange(
    command: u32,
    argument: usize,
    limit: usize,
    answer: impl FnOnce(&mut [u64], &mut SliceSink<'_>) -> Result,
) -> Result<usize> {
    if command != EXCHANGE {
        return Err(ENOTTY);
    }
    let mut header = [0; 4];
    read_user(argument as u64, &mut header)?;
    let [message_address, length, reply_address, room] = header;
    let length = usize::try_from(length)
        .ok()
        .filter(|&length| length <= limit)
        .ok_or(E2BIG)?;
    let mut message = KVVec::from_elem(0, length, GFP_KERNEL)?;
    read_user(message_address, &mut message)?;

    let mut reply = [0; MAX_REPLY];
    let mut reply = SliceSink::new(&mut reply);
    answer(&mut message, &mut reply)?;
    let reply = reply.written();
    // A later version may reply at greater length, and an older caller gets what it has room for.
    let reply = reply.get(..room.try_into()?).unwrap_or(reply);
    write_user(reply_address, reply)?;
    Ok(reply.len())
}

/// The agent's file. Only root can open it, and the service manager hands it to the agent.
pub(super) struct Agent;

impl Handler<Registry> for Agent {
    const NAME: &'static CStr = c"agent";
    const MODE: u16 = 0o600;

    fn ioctl(registry: &Registry, file: FileId, command: u32, argument: usize) -> Result<usize> {
        exchange(command, argument, MAX_MESSAGE, |words, reply| {
            let (gpu, message) = Message::decode(words).map_err(|malformed| {
                log!(pr_err, "perf may lose counts: the agent sent a {malformed}");
                EINVAL
            })?;
            match message {
                Message::Hello(VERSION) => {
                    registry.connect(file)?;
                    reply.all([registry.settings.poll_ns()]);
                }
                Message::Hello(version) => {
                    log!(
                        pr_err,
                        "perf can count nothing: the agent speaks version {version}, and this module {VERSION}; upgrade the module"
                    );
                    return Err(ENOEXEC);
                }
                _ if !registry.is_agent(file) => return Err(EPERM),
                Message::Attach(device) => reply.all([registry.attach(device)? as u64]),
                Message::Ready => registry.set_ready(),
                Message::Log(text) => log!(pr_info, "perf agent: {text}"),
                Message::Wait { seen, deadline_ns } => registry
                    .gpu(gpu)?
                    .wait_for_work(seen, deadline_ns)?
                    .encode(reply),
                Message::Update(update) => registry.gpu(gpu)?.receive(update)?,
                Message::Status | Message::Flush => return Err(EINVAL),
            }
            Ok(())
        })
    }

    fn release(registry: &Registry, file: FileId) {
        registry.disconnect(file);
    }
}

/// The collector's file.
pub(super) struct Control;

impl Handler<Registry> for Control {
    const NAME: &'static CStr = c"control";
    const MODE: u16 = 0o444;

    fn ioctl(registry: &Registry, _file: FileId, command: u32, argument: usize) -> Result<usize> {
        exchange(command, argument, MAX_CONTROL_MESSAGE, |words, reply| {
            match Message::decode(words) {
                Ok((gpu, Message::Status)) => registry.gpu(gpu)?.status().encode(reply),
                Ok((gpu, Message::Flush)) => {
                    require_perfmon()?;
                    reply.all([registry
                        .gpu(gpu)?
                        .flush()?
                        .map_or_else(|cause| cause as u64, |()| 0)]);
                }
                _ => return Err(EINVAL),
            }
            Ok(())
        })
    }
}
