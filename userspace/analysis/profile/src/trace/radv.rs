//! What RADV adds to a trace: its markers, which name kernels, and its clocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::DEFAULT_REALTIME_HZ;

/// Longer labels are cut, and deeper ones replace the innermost.
const MAX_LABEL_WORDS: usize = 256;
const MAX_LABELS: usize = 64;

/// The commands that RADV does with shaders of its own, by their numbers in an event marker.
#[rustfmt::skip]
const INTERNAL: [(u32, &str); 24] = [
    (8, "vkCmdCopyBuffer"), (9, "vkCmdCopyImage"), (10, "vkCmdBlitImage"), (11, "vkCmdCopyBufferToImage"),
    (12, "vkCmdCopyImageToBuffer"), (13, "vkCmdUpdateBuffer"), (14, "vkCmdFillBuffer"), (15, "vkCmdClearColorImage"),
    (16, "vkCmdClearDepthStencilImage"), (17, "vkCmdClearAttachments"), (18, "vkCmdResolveImage"), (19, "vkCmdWaitEvents"),
    (20, "vkCmdPipelineBarrier"), (21, "vkCmdResetQueryPool"), (22, "vkCmdCopyQueryPoolResults"), (23, "render pass colour clear"),
    (24, "render pass depth clear"), (25, "render pass resolve"), (26, "unnamed command"),
    (32, "vkCmdBuildAccelerationStructuresKHR"), (33, "vkCmdBuildAccelerationStructuresIndirectKHR"),
    (34, "vkCmdCopyAccelerationStructureKHR"), (35, "vkCmdCopyAccelerationStructureToMemoryKHR"),
    (36, "vkCmdCopyMemoryToAccelerationStructureKHR"),
];

/// What an `.rgp` file has besides its streams, its code and its counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vulkan {
    /// The API hash of each code object's pipeline.
    pub pipelines: BTreeMap<u64, u64>,
    /// The realtime clock's rate.
    pub realtime_hz: Option<u64>,
    /// The CPU's nanoseconds and the realtime tick of one moment.
    pub calibration: Option<(u64, u64)>,
}

impl Vulkan {
    /// The nanoseconds of a tick, on the CPU's clock if the two were calibrated.
    pub fn ns(&self, ticks: f64) -> u64 {
        let (ns, tick) = self.calibration.unwrap_or_default();
        let since =
            (ticks - tick as f64) * 1e9 / self.realtime_hz.unwrap_or(DEFAULT_REALTIME_HZ) as f64;
        ns.saturating_add_signed(since.round() as i64)
            .min(i64::MAX as u64)
    }
}

pub(super) fn pipeline_name(hash: u64) -> String {
    format!("pipeline {hash:016x}")
}

/// The markers of one queue.
#[derive(Default)]
pub(super) struct Markers {
    /// The marker that is being written, and how many of its words have come.
    words: Vec<u32>,
    count: usize,
    labels: Vec<Arc<str>>,
    inserted: Option<Arc<str>>,
    command: Option<Arc<str>>,
    bound: Option<u64>,
    pub(super) draws: u64,
}

impl Markers {
    /// RADV leaves the length field at 0, so a marker's kind must tell its words.
    fn length(&self) -> usize {
        match (self.words[0] & 15, self.words[0]) {
            (0, first) => 3 + 3 * (first >> 31) as usize,
            (1, _) => 4,
            (2 | 12, _) => 3,
            (3 | 4 | 9, _) => 2,
            (5, first) if (first >> 12) & 0xff != 1 => {
                2 + self
                    .words
                    .get(1)
                    .map_or(0, |&bytes| bytes.div_ceil(4) as usize)
            }
            _ => 1,
        }
    }

    fn label(&mut self) {
        let bytes: Vec<u8> = self
            .words
            .iter()
            .skip(2)
            .flat_map(|word| word.to_le_bytes())
            .take_while(|&byte| byte != 0)
            .collect();
        let text = Arc::from(String::from_utf8_lossy(&bytes));
        match (self.words[0] >> 12) & 0xff {
            0 => self.inserted = Some(text),
            1 => drop(self.labels.pop()),
            2 => {
                self.labels.truncate(MAX_LABELS - 1);
                self.labels.push(text);
                self.inserted = None;
            }
            _ => {}
        }
    }

    pub(super) fn take(&mut self, word: u32) {
        self.words
            .extend((self.count < MAX_LABEL_WORDS).then_some(word));
        self.count += 1;
        if self.count < self.length() {
            return;
        }
        let first = self.words[0];
        match (first & 15, (first >> 7) & 0xff_ffff) {
            (0, call) => {
                self.command = INTERNAL
                    .iter()
                    .find(|(known, _)| *known == call)
                    .map(|(_, name)| format!("{name} (RADV internal)").into());
                self.draws +=
                    u64::from(first >> 31 == 0 && matches!(call, 0..=5 | 27 | 28 | 41..=43));
            }
            (5, _) => self.label(),
            (12, call) if call & 1 != 0 => {
                self.bound = Some(u64::from(self.words[1]) | (u64::from(self.words[2]) << 32))
            }
            _ => {}
        }
        self.words.clear();
        self.count = 0;
    }

    /// The name of the dispatch that follows, unless its code object gives one. An inserted label names only one.
    pub(super) fn name(&mut self, has_pipeline: bool) -> Option<Arc<str>> {
        let label = self
            .inserted
            .take()
            .or_else(|| self.labels.last().cloned())
            .filter(|label| !label.is_empty());
        label.or(self.command.take()).or_else(|| {
            self.bound
                .filter(|_| !has_pipeline)
                .map(|hash| pipeline_name(hash).into())
        })
    }
}
