//! The gaps between the kernels of a GPU, by their size.

/// Launching a kernel, or waiting for one and launching the next, takes the host less than this.
pub(crate) const LAUNCH_SIZED_NS: u64 = 50_000;
/// In a gap of at least this length, the host does something other than feed the GPU.
pub(crate) const PAUSE_NS: u64 = 100_000_000;

/// The gaps of one size.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GapSum {
    pub(crate) count: u64,
    pub(crate) ns: u64,
}

impl GapSum {
    fn add(&mut self, ns: u64) {
        self.count += 1;
        self.ns = self.ns.saturating_add(ns);
    }
}

/// The times in which a GPU ran no kernel, between its first and its last, summed over the GPUs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gaps {
    /// The gaps that are shorter than [`LAUNCH_SIZED_NS`].
    pub(crate) launch_sized: GapSum,
    /// All other gaps.
    pub(crate) long: GapSum,
    /// The long gaps that last at least [`PAUSE_NS`].
    pub(crate) pauses: GapSum,
    pub(crate) longest_ns: u64,
}

impl Gaps {
    /// Adds the gaps between the starts and ends of one GPU's kernels, and returns its busy time.
    pub(crate) fn add_gpu(&mut self, mut spans: Vec<(u64, u64)>) -> u64 {
        spans.sort_unstable();
        let mut busy_ns = 0;
        let mut busy_until = spans.first().map_or(0, |&(start, _)| start);
        for (start, end) in spans {
            if start > busy_until {
                self.add(start - busy_until);
            }
            busy_ns += end.saturating_sub(start.max(busy_until));
            busy_until = busy_until.max(end);
        }
        busy_ns
    }

    fn add(&mut self, ns: u64) {
        if ns < LAUNCH_SIZED_NS {
            self.launch_sized.add(ns);
        } else {
            self.long.add(ns);
        }
        if ns >= PAUSE_NS {
            self.pauses.add(ns);
        }
        self.longest_ns = self.longest_ns.max(ns);
    }
}
