//! What a tracer gets from the recorder in order to count for each dispatch.
//!
//! The tracer builds no PM4. It says where its buffer is, and gets packets for that address which
//! have passed the agent's check.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What counting on a GPU needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CountedGpu {
    /// The size of the buffer that each queue needs for its jobs and their results.
    pub buffer_dwords: usize,
    /// A process locks this file while a kernel of its own is on the GPU. Once the file is not
    /// empty, no process counts any more.
    pub turn_file: PathBuf,
}

/// The jobs of one queue. Their results go to the start of its buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueuePlan {
    /// The jobs for each group of counters.
    pub groups: Vec<Bracket>,
    /// A dword that the command processor passes over.
    pub nop: u32,
}

/// The two jobs that go around a dispatch, to count one group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bracket {
    /// Clears and starts the counters.
    pub before: Job,
    /// Reads and stops them.
    pub after: Job,
    /// The size of the results.
    pub results_dwords: usize,
}

/// Some PM4, with its place in the queue's buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The dword of the buffer at which the job belongs.
    pub offset: usize,
    /// The PM4.
    pub dwords: Vec<u32>,
    /// The AQL packet that runs the job from there. It has no completion signal.
    pub packet: [u32; 16],
}

/// What a bracket has written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results {
    /// The bracket's index among [`QueuePlan::groups`].
    pub group: usize,
    /// The dwords, as they are in the buffer.
    pub dwords: Vec<u32>,
}
