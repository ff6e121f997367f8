//! What a tracer tells the recorder.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::counting::Results;
use crate::question::Question;
use crate::times::{Origin, Times};
use crate::vulkan;

/// A message of the tracer. A GPU, a code object or a kernel is described before its first use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// The first message. It must stay the first variant, and keep its fields.
    Hello {
        /// The tracer's [`VERSION`](crate::VERSION).
        version: u32,
        /// The process, as it knows itself. Its scopes have the same number.
        pid: u32,
        /// Whether the process runs on the simulator.
        is_simulated: bool,
    },
    /// The program has a queue that is traced.
    Queue,
    /// Describes a GPU.
    Gpu {
        /// KFD's id of the GPU.
        id: u32,
        /// The chip, such as `gfx942`.
        chip: String,
    },
    /// Describes a code object, whose ELF file is the frame's attachment.
    Code {
        /// The number by which kernels refer to the code object.
        id: u32,
        /// The URI that ROCr's loader has for it.
        uri: String,
    },
    /// Describes a kernel.
    Kernel {
        /// The number by which dispatches refer to the kernel.
        id: u32,
        /// The mangled symbol of its descriptor.
        symbol: String,
        /// The code object that holds it, if the tracer has that.
        code: Option<u32>,
    },
    /// A kernel has run.
    Dispatch(Dispatch),
    /// A copy has ended.
    Copy(Copy),
    /// This many more things are missing from the recording, for one reason.
    Lost(Loss, u64),
    /// Something has happened that the user should know of.
    Notice(Notice),
    /// The tracer waits for an [`Answer`](crate::Answer).
    Question(Question),
    /// The tracer has sent all that it had.
    Goodbye,
    /// Describes the GPU of a Vulkan device, whose id on this connection is [`vulkan::GPU_ID`].
    VulkanGpu(vulkan::Gpu),
    /// Describes a Vulkan shader under one name. Its machine code is the frame's attachment.
    Shader(vulkan::Shader),
    /// A debug label has ended on the GPU.
    Label(vulkan::Label),
    /// Names a pipeline, for the captures that have it.
    PipelineName {
        /// RADV's hash of the pipeline.
        hash: u64,
        /// The name.
        name: String,
    },
}

/// The sizes that a dispatch packet gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// The work-items of the grid along each axis.
    pub grid: [u32; 3],
    /// The work-items of a workgroup along each axis.
    pub workgroup: [u32; 3],
    /// The LDS of each workgroup, with what is set at launch.
    pub lds_bytes: u32,
    /// The private memory of each work-item.
    pub scratch_bytes: u32,
}

/// One execution of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispatch {
    /// The dispatch's place among those of its process, counted from 1.
    pub id: u32,
    /// The id of its [kernel](Report::Kernel).
    pub kernel: u32,
    /// The id of its [GPU](Report::Gpu).
    pub gpu: u32,
    /// The number of its queue within the process, counted from 1.
    pub queue: u32,
    /// Who launched it, and when.
    pub origin: Origin,
    /// The sizes that its packet gives.
    pub shape: Shape,
    /// When it ran, unless the GPU gave no valid times.
    pub times: Option<Times>,
    /// What was counted while it ran.
    pub results: Option<Results>,
}

/// Between which kinds of memory a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    /// Within the host's memory.
    HostToHost,
    /// From the host to a GPU.
    HostToDevice,
    /// From a GPU to the host.
    DeviceToHost,
    /// Within a GPU, or between two.
    DeviceToDevice,
    /// From nowhere: the memory is filled with one value.
    Fill,
}

/// A copy that ROCr made, or a Vulkan command that copies or fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Copy {
    /// The direction.
    pub direction: Direction,
    /// The size, if that is known.
    pub bytes: Option<u64>,
    /// The id of the GPU that it goes to, or else of the one that it comes from.
    pub gpu: Option<u32>,
    /// Who asked for it, and when it was passed on.
    pub origin: Origin,
    /// When it ran.
    pub times: Times,
}

/// A reason why something is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Loss {
    /// The tracer's buffer was full, as the recorder did not read.
    BufferFull,
    /// A dispatch or a copy had not ended when its queue or the tracing did.
    Unfinished,
    /// ROCr gave no signal to time a dispatch with.
    NoSignal,
    /// The GPU wrote no valid times for a dispatch.
    DispatchTimes,
    /// A copy has no times of its own.
    CopyTimes,
    /// A packet is of a kind that the tracer does not know, and may have launched a kernel.
    UnknownPacket,
    /// The tracer had no room for a code object.
    Code,
    /// A Vulkan command ran on a queue, or in a submit, that cannot time it.
    NoTimestamps,
    /// The Vulkan layer had no room for the times of a command.
    NoQueries,
    /// A Vulkan command ran on two queues at once, which wrote their times to the same place.
    TwoQueues,
    /// A Vulkan command neither dispatches nor copies, but keeps the GPU busy.
    OtherCommand,
}

/// Something that the user should know of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice {
    /// ROCr's table of functions is not as the tracer expects, so it has changed nothing.
    UnknownTable {
        /// The table's name.
        table: String,
        /// The table's major version.
        major: u32,
        /// The table's size.
        bytes: u32,
    },
    /// ROCr had started before the program asked for the tracer.
    TooLate,
    /// The program has used a queue that it created in a way which the tracer does not know.
    UnknownQueue,
    /// ROCr refused, with this status, to let the tracer see a queue.
    QueueRefused(u32),
    /// The tracer has panicked with this message, and stopped.
    Panic(String),
    /// The tracer counts no more.
    CountingAbandoned(Abandonment),
    /// A Vulkan device's clock cannot be compared with the host's.
    NoCalibration,
    /// A Vulkan device stands for several GPUs, and is not timed.
    DeviceGroup,
    /// A capture did not start or end, for this reason.
    CaptureFailed(String),
    /// RADV did not save a capture, so the layer tries a window of this length.
    CaptureRepeated(Duration),
}

/// A reason why the tracer counts no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Abandonment {
    /// A dispatch waited this many seconds for another to leave the GPU.
    Stuck(u32),
    /// There is no memory that the GPU can read the packets from.
    NoMemory,
    /// The file through which processes take turns cannot be opened.
    NoTurnFile,
    /// Dispatches that an earlier recording of the process counted have not ended.
    EarlierRecording,
}
