//! What a tracer asks the recorder, and what the recorder answers.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::counting::{CountedGpu, QueuePlan};

/// A question of the tracer. Each has the [`Answer`] of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Question {
    /// Asks whether the GPU with this id of KFD's is counted on.
    Gpu(u32),
    /// Asks for the packets of a queue.
    Queue {
        /// The number of the queue.
        number: u32,
        /// KFD's id of its GPU.
        gpu: u32,
        /// The address of the queue's buffer, which has [`CountedGpu::buffer_dwords`].
        address: u64,
    },
    /// Asks which calls of the kernel with this symbol are counted.
    Kernel(String),
    /// Asks whether the Vulkan drivers of this process can present to a headless swapchain.
    CanPresent,
    /// Asks whether a trigger has come. The device captures nothing while it asks this.
    Trigger,
    /// Asks how many captures RADV has saved. The answer comes when all are out of its way.
    Captures,
}

/// An answer of the recorder. `None` and an empty list mean that nothing is counted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// What counting on a GPU needs.
    Gpu(Option<CountedGpu>),
    /// The packets of a queue.
    Queue(Option<QueuePlan>),
    /// The calls of a kernel to count, numbered from 1.
    Kernel(Vec<RangeInclusive<u32>>),
    /// Whether a trial has shown that they can.
    CanPresent(bool),
    /// For how long to capture, if a trigger has come since the last question.
    Trigger(Option<Duration>),
    /// The number of captures of all processes.
    Captures(usize),
}
