//! The records that a profile is made of: GPUs, dispatches and their counters, copies and scopes.
//!
//! All times are nanoseconds on one clock, which for live data is `CLOCK_BOOTTIME`.

use std::sync::Arc;

use foldhash::HashMap;
use gpmu_metrics::Gpu;

/// The latest time that a profile can hold, because SQLite's integers are signed.
pub(crate) const MAX_NS: u64 = i64::MAX as u64;

/// The direction of a [`Transfer`] that sets memory to one value, and copies nothing.
pub const FILL: &str = "fill";

/// The constant of a GPU that has the rank of the process which used it.
const RANK: &str = "rank";

/// An interval of time. Intervals are ordered by their start, and then by their end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
}

impl Span {
    /// All time.
    pub(crate) const ALL: Self = Self {
        start_ns: 0,
        end_ns: u64::MAX,
    };

    pub(crate) fn new(start_ns: u64, end_ns: u64) -> Self {
        Self { start_ns, end_ns }
    }

    /// Returns the interval from the earlier start to the later end.
    pub(crate) fn union(self, other: Self) -> Self {
        Self {
            start_ns: self.start_ns.min(other.start_ns),
            end_ns: self.end_ns.max(other.end_ns),
        }
    }

    /// Returns the interval from the later start to the earlier end, which may contain nothing.
    pub(crate) fn intersection(self, other: Self) -> Self {
        Self {
            start_ns: self.start_ns.max(other.start_ns),
            end_ns: self.end_ns.min(other.end_ns),
        }
    }

    #[inline]
    pub(crate) fn length_ns(self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }

    /// Whether the intervals share more than one moment.
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.start_ns < other.end_ns && other.start_ns < self.end_ns
    }

    pub(crate) fn contains(self, ns: u64) -> bool {
        (self.start_ns..=self.end_ns).contains(&ns)
    }
}

/// The handle of a string in [`Names`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(pub u32);

/// Interned strings. Each distinct string is stored once, however many records refer to it.
#[derive(Clone, Debug, Default)]
pub struct Names {
    texts: Vec<Arc<str>>,
    index: HashMap<Arc<str>, Name>,
}

impl Names {
    /// Returns the handle of a string, and adds the string if it is new.
    pub fn add(&mut self, text: &str) -> Name {
        if let Some(&name) = self.index.get(text) {
            return name;
        }
        let name = Name(self.texts.len() as u32);
        let text = Arc::<str>::from(text);
        self.texts.push(text.clone());
        self.index.insert(text, name);
        name
    }

    /// Returns the string of a handle, or an empty one for a handle that is out of range.
    pub fn get(&self, name: Name) -> &str {
        self.texts.get(name.0 as usize).map_or("", |text| text)
    }

    /// Returns the number of strings. Their handles count up from 0.
    pub fn count(&self) -> usize {
        self.texts.len()
    }
}

/// A GPU, or one partition of a GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// The name that the source of the profile uses, such as `amdgpu_pmu` or `Agent 2`.
    pub name: String,
    /// The product's name, if that is known.
    pub product: Option<String>,
    /// The chip, whose name is empty if it is unknown, and the chip's constants.
    pub gpu: Gpu,
}

impl Device {
    /// Returns the rank of the process that used the GPU, in a distributed job.
    pub fn rank(&self) -> Option<u32> {
        self.gpu.value(RANK).map(|rank| rank as u32)
    }

    pub(crate) fn set_rank(&mut self, rank: u32) {
        self.gpu.set(RANK, rank.into(), "the trace");
    }

    /// Names the chip of a GPU whose source did not.
    pub fn set_chip(&mut self, target: &str) {
        let known = std::mem::replace(&mut self.gpu, Gpu::new(target));
        for (name, constant) in known.constants() {
            self.gpu.set(name, constant.value, &constant.source);
        }
    }

    /// Returns the id by which KFD knows the GPU, if the source gives it.
    pub(crate) fn kfd_id(&self) -> Option<f64> {
        self.gpu.value("gpu_id").filter(|&id| id != 0.0)
    }
}

/// The configuration of a dispatch: its kernel, its queue and its resources.
///
/// Millions of dispatches share a few of these, so each is stored once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// The kernel's name.
    pub name: Name,
    /// An index into the profile's GPUs.
    pub gpu: u16,
    /// The queue's id.
    pub queue: u32,
    /// The process, or 0 if it is unknown.
    pub pid: u32,
    /// The thread that launched the kernel, or 0 if it is unknown.
    pub tid: u32,
    /// The work-items in a workgroup along each axis, or 0 if they are unknown.
    pub workgroup: [u32; 3],
    /// The LDS of each workgroup.
    pub lds_bytes: Option<u32>,
    /// The private memory of each work-item.
    pub scratch_bytes: Option<u32>,
    /// The vector registers, as the profiler gives them: rounded up, and perhaps padded.
    pub vgpr: Option<u32>,
    /// The accumulation registers.
    pub agpr: Option<u32>,
    /// The scalar registers.
    pub sgpr: Option<u32>,
    /// The lanes in a wave.
    pub wave: Option<u32>,
}

/// One execution of a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dispatch {
    /// The start time. Both times are 0 if they are not known.
    pub start_ns: u64,
    /// The end time.
    pub end_ns: u64,
    /// An index into the profile's launches.
    pub launch: u32,
    /// The dispatch's number within its process.
    pub id: u32,
    /// The correlation id of the API call that launched the kernel.
    pub correlation: u32,
    /// The work-items of the grid along each axis, or 0 if they are unknown.
    pub grid: [u32; 3],
}

impl Dispatch {
    /// Returns how long the kernel ran, if that is known.
    pub fn duration_ns(&self) -> Option<u64> {
        if self.end_ns == 0 {
            return None;
        }
        self.end_ns.checked_sub(self.start_ns)
    }

    /// Returns the start and the end, if they are known.
    #[inline]
    pub(crate) fn span(&self) -> Option<Span> {
        self.duration_ns()?;
        Some(Span::new(self.start_ns, self.end_ns))
    }
}

/// A dispatch that a selection has left out, but that ran on a selected GPU in the selected time.
/// What was counted while it ran is not the work of the dispatches that were kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OtherDispatch {
    /// The kernel's name.
    pub name: Name,
    /// An index into the profile's GPUs.
    pub gpu: u16,
    /// The start time.
    pub start_ns: u64,
    /// The end time.
    pub end_ns: u64,
}

/// A quantity that a profiler gives for each dispatch: a hardware counter, summed over its
/// instances, or a derived metric.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The counter's name, in lower case and without `_sum`.
    pub name: String,
    /// The pass that collected the counter. Counters of one pass come from one run of the program.
    pub pass: u32,
}

/// The value of a [`Counter`] for a [`Dispatch`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    /// An index into the profile's dispatches.
    pub dispatch: u32,
    /// An index into the profile's counters.
    pub counter: u32,
    /// The value.
    pub value: f64,
}

/// A memory copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The direction, such as `host_to_device`, or [`FILL`].
    pub direction: Name,
    /// The start time.
    pub start_ns: u64,
    /// The end time.
    pub end_ns: u64,
    /// The size of the copy, if that is known.
    pub bytes: Option<u64>,
}

/// A range of time that the program named, such as a ROCTx range. A mark is a scope of no length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    /// The name that the program gave.
    pub name: Name,
    /// The process.
    pub pid: u32,
    /// The thread, or 0 for a range of the whole process.
    pub tid: u32,
    /// The start time.
    pub start_ns: u64,
    /// The end time.
    pub end_ns: u64,
}

/// A queue's labels have a thread id with this bit, which no thread of Linux has. Below it come the
/// process's id and then the queue's number.
const LABEL_THREAD_BIT: u32 = 1 << 30;
const LABEL_QUEUE_BITS: u32 = 8;

impl Scope {
    /// Returns the thread id of the scopes that are the debug labels of a Vulkan queue.
    ///
    /// Those are timed by the GPU, so a dispatch is inside the labels around its start, and not
    /// around its launch.
    pub fn label_thread(pid: u32, queue: u32) -> u32 {
        let queue = queue % (1 << LABEL_QUEUE_BITS);
        LABEL_THREAD_BIT | ((pid << LABEL_QUEUE_BITS) % LABEL_THREAD_BIT) | queue
    }

    /// Returns whether the scope is a debug label of a Vulkan queue.
    pub fn is_label(&self) -> bool {
        self.tid == Self::label_thread(self.pid, self.tid)
    }
}

/// What one channel of L2 counted of a counter, for one dispatch.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChannelCount {
    /// An index into the profile's dispatches.
    pub dispatch: u32,
    /// An index into the profile's counters.
    pub counter: u32,
    /// The profiler's number of the channel.
    pub channel: u32,
    /// The count.
    pub value: f64,
}

/// The GPU of a [`Transfer`], and the call that asked for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyOrigin {
    /// An index into the profile's GPUs. A copy between two GPUs belongs to its destination.
    pub gpu: Option<u16>,
    /// The thread that asked for the copy, or 0 if it is unknown.
    pub tid: u32,
    /// The time at which that thread's call began.
    pub launched_ns: Option<u64>,
    /// The correlation id of that call. Only an import needs it.
    pub(crate) correlation: u32,
}

/// What a framework says of a dispatch that communicates with other ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collective {
    /// An index into the profile's dispatches.
    pub dispatch: u32,
    /// The operation, such as `allreduce`.
    pub operation: Name,
    /// The name and the members of the group of ranks that take part.
    pub group: Name,
}

/// A kernel of which a profiler gave only statistics, and no dispatches.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct KernelTotal {
    /// The kernel's name.
    pub name: Name,
    /// The number of its dispatches, which is at least 1.
    pub calls: u64,
    /// The sum of their durations.
    pub total_ns: u64,
    /// The shortest duration.
    pub min_ns: Option<u64>,
    /// The longest duration.
    pub max_ns: Option<u64>,
    /// The sample standard deviation of the durations.
    pub stddev_ns: Option<f64>,
}
