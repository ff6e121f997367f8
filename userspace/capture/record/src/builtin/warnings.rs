//! The words for what the tracer could not do.

use gpmu_text::thousands;
use gpmu_wire::{Abandonment, Loss, Notice};

/// No process has loaded the tracer.
pub(super) const NO_PROCESS: &str = "no kernels are recorded, as the tracer saw no queue: no \
    process started ROCr with it. Either the program uses no HIP, OpenCL or HSA, or it found no \
    GPU, or it runs with another environment, user or network, as under sudo, ssh or docker, or \
    its ROCm is older than 6.0. For a Vulkan program, use --tracer vulkan; for counters and \
    sensors alone, --mode monitor";
/// A process has loaded the tracer, and no queue has passed through that.
pub(super) const NO_QUEUE: &str = "no kernels are recorded, as the tracer saw no queue, though \
    ROCr started with it. Either the program launched nothing, or another tool or a newer ROCm \
    makes its queues in a way that the tracer does not know; try --tracer rocprofv3";
/// No process has made a device through the Vulkan layer.
pub(super) const NO_VULKAN_DEVICE: &str = "no kernels are recorded, as no process made a Vulkan \
    device through the layer. Either the program uses no Vulkan, or it found no GPU, or it runs \
    with another environment, user or network, as under sudo, ssh or docker, or it sets \
    VK_LAYER_PATH, or its Vulkan loader is from before 2023. VK_LOADER_DEBUG=layer shows which \
    layers are loaded";

pub(crate) fn of_notice(notice: &Notice, pid: u32) -> String {
    match notice {
        Notice::UnknownTable {
            table,
            major,
            bytes,
        } => format!(
            "process {pid} is not traced: its ROCr's {table} table has version {major} and {bytes} \
             bytes, which the tracer does not know; use ROCm 6.0 or later, a newer gpmu, or \
             --tracer rocprofv3"
        ),
        Notice::TooLate => format!(
            "the kernels of process {pid} are not recorded, as it had used HIP before the \
             recording began; begin a recording before the first call of HIP, or use 'gpmu record'"
        ),
        Notice::UnknownQueue => format!(
            "process {pid} has a queue that it created in a way which the tracer does not know, \
             so the kernels on that queue are missing; try --tracer rocprofv3"
        ),
        Notice::QueueRefused(status) => format!(
            "ROCr refused to show the tracer a queue of process {pid}, with status {status:#x}, \
             so the kernels on that queue are missing"
        ),
        Notice::Panic(message) => format!(
            "the tracer failed in process {pid}, which runs on without it; please report this: \
             {message}"
        ),
        Notice::NoCalibration => format!(
            "a Vulkan driver of process {pid} has no calibrated timestamps, so its dispatches have \
             the right durations, but may be shown a little earlier than they ran"
        ),
        Notice::DeviceGroup => format!(
            "process {pid} has a Vulkan device that spans several GPUs, which the layer leaves \
             alone; use one device for each GPU"
        ),
        Notice::CaptureFailed(cause) => format!("a capture of process {pid} failed: {cause}"),
        Notice::CaptureRepeated(window) => format!(
            "RADV did not save the capture of process {pid}, as when its buffer is too small, so \
             a window of {window:?} is tried; to avoid that, lower --window or raise --buffer"
        ),
        Notice::CountingAbandoned(cause) => {
            format!(
                "dispatches are timed but no longer counted: {}",
                of_abandonment(*cause)
            )
        }
    }
}

fn of_abandonment(cause: Abandonment) -> String {
    match cause {
        Abandonment::Stuck(seconds) => format!(
            "a kernel waited for {seconds} s while another had the GPU, and the two may need to \
             run together; sample the counters with --mode trace"
        ),
        Abandonment::NoMemory => "a queue got no memory for the counters' packets".into(),
        Abandonment::NoTurnFile => "the program cannot open the recorder's files in $TMPDIR".into(),
        Abandonment::EarlierRecording => {
            "kernels that an earlier recording of the program counted have not ended".into()
        }
    }
}

pub(super) fn of_loss(loss: Loss, count: u64) -> String {
    let what = match loss {
        Loss::BufferFull => {
            "dispatches and copies are missing, as the recorder was stopped or too slow, and the \
             tracer's buffer was full"
        }
        Loss::Unfinished => {
            "dispatches and copies are missing, as they had not ended when their queue, their \
             process or the recording did; synchronize before that"
        }
        Loss::NoSignal => "dispatches are missing, as ROCr had no signal to time them with",
        Loss::DispatchTimes => "dispatches have no times, as the GPU gave none that are valid",
        Loss::CopyTimes => "copies are missing, as they had no times of their own",
        Loss::UnknownPacket => {
            "packets are of a kind that the tracer does not know; they ran untraced, so kernels \
             may be missing"
        }
        Loss::NoTimestamps => {
            "dispatches and copies are not timed, as their queue only transfers or has no \
             timestamps, or their command buffer is protected or could not be read in time"
        }
        Loss::NoQueries => {
            "dispatches and copies are not timed, as the layer had no room for their timestamps"
        }
        Loss::TwoQueues => {
            "dispatches and copies are not timed, as their command buffer was on two queues at \
             once; record one for each queue"
        }
        Loss::OtherCommand => {
            "render passes, blits and commands of ray tracing are not timed, so the GPU was \
             busier than the recording shows"
        }
        Loss::Code => "code objects were too large to keep, so their kernels have no registers",
    };
    format!("{} {what}", thousands(count))
}

pub(super) fn of_sudden_end(pid: u32) -> String {
    format!(
        "the last dispatches of process {pid} may be missing, as it was killed, ran another \
         program, or outlived the recording"
    )
}
