//! The messages between the agent and a helper. Both run the same program, so there are no
//! versions.

use std::io::{self, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::net::UnixStream;

use pmu_core::cause::Cause;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zerocopy::IntoBytes;

use crate::fault::Fault;
use crate::queue::backend::COMMANDS_BYTES;
use crate::queue::spec::QueueSpec;

/// The longest message holds the longest job, at up to five bytes for each dword.
const MAX_MESSAGE_BYTES: usize = 2 * COMMANDS_BYTES;

/// What the agent asks for. The helper answers each request with one [`Reply`].
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// The first request.
    Open(QueueSpec),
    /// Starts `job`, if there is one, and waits for the job that is running.
    Run {
        job: Option<NextJob>,
        deadline_ns: u64,
    },
    RunKernel {
        waves: u32,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum NextJob {
    /// The last job again, as nearly every poll is.
    Same,
    Packets(Vec<u32>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    Opened {
        results: Range<u64>,
    },
    /// The job has finished, and has written no more than `dword_count` dwords from `address` on.
    /// They follow this message as they are, since encoding them would be much of a poll's cost.
    Finished {
        address: u64,
        dword_count: usize,
    },
    StillRunning,
    KernelFinished {
        ticks: u64,
    },
    Failed(Failure),
}

/// A [`Fault`] of the helper's queue.
#[derive(Serialize, Deserialize)]
pub(super) struct Failure {
    cause_number: u64,
    detail: String,
    pub(super) is_bystander: bool,
}

impl Failure {
    pub(super) fn new(fault: Fault, is_bystander: bool) -> Self {
        Self {
            cause_number: fault.cause as u64,
            detail: fault.detail,
            is_bystander,
        }
    }

    pub(super) fn into_fault(self) -> Fault {
        let cause = Cause::by_number(self.cause_number).unwrap_or(Cause::Failed);
        Fault::new(cause, self.detail)
    }
}

/// One end of the socket. Each message follows its length.
pub(super) struct Channel(BufReader<UnixStream>);

impl Channel {
    pub(super) fn new(stream: UnixStream) -> Self {
        Self(BufReader::new(stream))
    }

    pub(super) fn stream(&self) -> &UnixStream {
        self.0.get_ref()
    }

    pub(super) fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_with_dwords(message, &[])
    }

    /// Sends a message and the dwords that follow it in one write, so that the reader wakes once.
    pub(super) fn send_with_dwords(
        &mut self,
        message: &impl Serialize,
        dwords: &[u32],
    ) -> io::Result<()> {
        let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
        let frame = [&body.len().to_ne_bytes()[..], &body, dwords.as_bytes()].concat();
        self.stream().write_all(&frame)
    }

    pub(super) fn receive_dwords(&mut self, dwords: &mut [u32]) -> io::Result<()> {
        self.0.read_exact(dwords.as_mut_bytes())
    }

    pub(super) fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; size_of::<usize>()];
        self.0.read_exact(&mut length)?;
        let length = usize::from_ne_bytes(length);
        if length > MAX_MESSAGE_BYTES {
            return Err(io::Error::other("a message is too long"));
        }
        let mut body = vec![0; length];
        self.0.read_exact(&mut body)?;
        postcard::from_bytes(&body).map_err(io::Error::other)
    }
}
