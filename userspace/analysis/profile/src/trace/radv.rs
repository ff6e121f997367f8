//! Parses the markers that RADV writes into a trace, which give its dispatches their names.
//!
//! A marker is one or more 32-bit words, and each word is a token of its own. The layouts are the
//! `rgp_sqtt_marker_*` structures of Mesa's `ac_sqtt.h`.

use std::sync::Arc;

use super::vulkan::pipeline_name;

/// A longer marker, which can only be a label, is cut.
const MAX_MARKER_WORDS: usize = 256;
/// A label that is nested deeper replaces the innermost one.
const MAX_LABEL_DEPTH: usize = 64;

/// The values of `rgp_sqtt_marker_identifier`.
mod identifier {
    pub(super) const EVENT: u32 = 0x0;
    pub(super) const CB_START: u32 = 0x1;
    pub(super) const CB_END: u32 = 0x2;
    pub(super) const BARRIER_START: u32 = 0x3;
    pub(super) const BARRIER_END: u32 = 0x4;
    pub(super) const USER_EVENT: u32 = 0x5;
    pub(super) const LAYOUT_TRANSITION: u32 = 0x9;
    pub(super) const BIND_PIPELINE: u32 = 0xc;
}

/// The values of `rgp_sqtt_marker_user_event_type`. A user event is one of the program's labels.
mod user_event {
    /// The label is inserted at one point.
    pub(super) const TRIGGER: u32 = 0;
    pub(super) const POP: u32 = 1;
    pub(super) const PUSH: u32 = 2;
    /// The text follows the first word and a word with its length in bytes.
    pub(super) const HEADER_WORDS: usize = 2;
}

/// The commands that RADV carries out with shaders of its own, by `rgp_sqtt_marker_event_type`.
const INTERNAL_COMMANDS: [(u32, &str); 24] = [
    (8, "vkCmdCopyBuffer"),
    (9, "vkCmdCopyImage"),
    (10, "vkCmdBlitImage"),
    (11, "vkCmdCopyBufferToImage"),
    (12, "vkCmdCopyImageToBuffer"),
    (13, "vkCmdUpdateBuffer"),
    (14, "vkCmdFillBuffer"),
    (15, "vkCmdClearColorImage"),
    (16, "vkCmdClearDepthStencilImage"),
    (17, "vkCmdClearAttachments"),
    (18, "vkCmdResolveImage"),
    (19, "vkCmdWaitEvents"),
    (20, "vkCmdPipelineBarrier"),
    (21, "vkCmdResetQueryPool"),
    (22, "vkCmdCopyQueryPoolResults"),
    (23, "render pass colour clear"),
    (24, "render pass depth clear"),
    (25, "render pass resolve"),
    (26, "unnamed command"),
    (32, "vkCmdBuildAccelerationStructuresKHR"),
    (33, "vkCmdBuildAccelerationStructuresIndirectKHR"),
    (34, "vkCmdCopyAccelerationStructureKHR"),
    (35, "vkCmdCopyAccelerationStructureToMemoryKHR"),
    (36, "vkCmdCopyMemoryToAccelerationStructureKHR"),
];

/// Whether an `rgp_sqtt_marker_event_type` is a draw: a plain or indirect one, one with an indirect
/// count, or one of mesh tasks.
fn is_draw(event_type: u32) -> bool {
    matches!(event_type, 0..=5 | 27 | 28 | 41..=43)
}

/// The first word of a marker.
#[derive(Clone, Copy)]
struct FirstWord(u32);

impl FirstWord {
    fn bits(self, first: u32, count: u32) -> u32 {
        (self.0 >> first) & ((1 << count) - 1)
    }

    fn identifier(self) -> u32 {
        self.bits(0, 4)
    }

    /// Returns the `api_type` of an event.
    fn event_type(self) -> u32 {
        self.bits(7, 24)
    }

    /// Whether an event is followed by the three dimensions of a dispatch.
    fn has_thread_dims(self) -> bool {
        self.bits(31, 1) != 0
    }

    /// Returns the `data_type` of a user event.
    fn user_event_type(self) -> u32 {
        self.bits(12, 8)
    }

    /// Whether the `bind_point` of a pipeline is compute.
    fn binds_compute(self) -> bool {
        self.bits(7, 1) != 0
    }
}

/// Parses the markers of one queue, and keeps what they say of its next dispatch.
#[derive(Default)]
pub(super) struct MarkerParser {
    /// The words of the marker that is being written, up to [`MAX_MARKER_WORDS`].
    words: Vec<u32>,
    /// The number of that marker's words that have come, with those that were cut.
    words_seen: usize,
    /// The labels that have been pushed, innermost last.
    label_stack: Vec<Arc<str>>,
    /// The label that was inserted since the last dispatch.
    inserted_label: Option<Arc<str>>,
    /// The name of the last command, if RADV carries that out with a shader of its own.
    internal_command: Option<Arc<str>>,
    /// The API hash of the compute pipeline that is bound.
    bound_pipeline: Option<u64>,
    pub(super) has_draws: bool,
}

impl MarkerParser {
    pub(super) fn push_word(&mut self, word: u32) {
        if self.words_seen < MAX_MARKER_WORDS {
            self.words.push(word);
        }
        self.words_seen += 1;
        let first = FirstWord(self.words[0]);
        if self.words_seen < self.marker_words(first) {
            return;
        }
        match first.identifier() {
            identifier::EVENT => self.apply_event(first),
            identifier::USER_EVENT => self.apply_label(first),
            identifier::BIND_PIPELINE if first.binds_compute() => {
                if let [_, low, high] = self.words[..] {
                    self.bound_pipeline = Some(u64::from(low) | (u64::from(high) << 32));
                }
            }
            _ => {}
        }
        self.words.clear();
        self.words_seen = 0;
    }

    /// Returns the length of the current marker. RADV leaves the length field at 0, so the marker's
    /// kind has to tell.
    fn marker_words(&self, first: FirstWord) -> usize {
        match first.identifier() {
            identifier::EVENT if first.has_thread_dims() => 6,
            identifier::EVENT | identifier::CB_END | identifier::BIND_PIPELINE => 3,
            identifier::CB_START => 4,
            identifier::BARRIER_START | identifier::BARRIER_END => 2,
            identifier::LAYOUT_TRANSITION => 2,
            identifier::USER_EVENT if first.user_event_type() != user_event::POP => {
                let text_bytes = self.words.get(1).copied().unwrap_or(0);
                user_event::HEADER_WORDS + text_bytes.div_ceil(4) as usize
            }
            _ => 1,
        }
    }

    fn apply_event(&mut self, first: FirstWord) {
        let event_type = first.event_type();
        let mut commands = INTERNAL_COMMANDS.iter();
        let command = commands.find(|(known, _)| *known == event_type);
        self.internal_command = command.map(|(_, name)| format!("{name} (RADV internal)").into());
        self.has_draws |= is_draw(event_type) && !first.has_thread_dims();
    }

    fn apply_label(&mut self, first: FirstWord) {
        match first.user_event_type() {
            user_event::TRIGGER => self.inserted_label = Some(self.label_text()),
            user_event::POP => {
                self.label_stack.pop();
            }
            user_event::PUSH => {
                self.label_stack.truncate(MAX_LABEL_DEPTH - 1);
                self.label_stack.push(self.label_text());
                self.inserted_label = None;
            }
            _ => {}
        }
    }

    fn label_text(&self) -> Arc<str> {
        let words = self.words.iter().skip(user_event::HEADER_WORDS);
        let padded = words.flat_map(|word| word.to_le_bytes());
        let bytes: Vec<u8> = padded.take_while(|&byte| byte != 0).collect();
        String::from_utf8_lossy(&bytes).into()
    }

    /// Returns the name that the program or RADV gave the dispatch that follows. An inserted label
    /// and a command name only one dispatch.
    pub(super) fn take_dispatch_name(&mut self) -> Option<Arc<str>> {
        let inserted = self.inserted_label.take();
        let command = self.internal_command.take();
        let label = inserted.or_else(|| self.label_stack.last().cloned());
        label.filter(|label| !label.is_empty()).or(command)
    }

    pub(super) fn bound_pipeline_name(&self) -> Option<Arc<str>> {
        self.bound_pipeline.map(|hash| pipeline_name(hash).into())
    }
}
