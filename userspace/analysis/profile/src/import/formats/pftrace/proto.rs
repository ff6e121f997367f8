//! The few messages of Perfetto's trace format that are read.
//!
//! The names and the field numbers are those of Perfetto's `trace_packet.proto` and its imports.

use prost::Message;

/// A trace is one message whose field 1, `packet`, repeats. This key comes before each packet.
pub(super) const PACKET_KEY: u8 = 0x0a;
/// This bit of [`TracePacket::sequence_flags`] empties the sequence's tables of interned texts.
pub(super) const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;

/// The values of [`TrackEvent::kind`].
pub(super) const TYPE_SLICE_BEGIN: u32 = 1;
pub(super) const TYPE_SLICE_END: u32 = 2;

#[derive(Clone, PartialEq, Message)]
pub(super) struct TracePacket {
    #[prost(uint64, tag = 8)]
    pub(super) timestamp: u64,
    #[prost(uint32, tag = 10)]
    pub(super) trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = 11)]
    pub(super) track_event: Option<TrackEvent>,
    #[prost(message, optional, tag = 12)]
    pub(super) interned_data: Option<InternedData>,
    #[prost(uint32, tag = 13)]
    pub(super) sequence_flags: u32,
    #[prost(message, optional, tag = 60)]
    pub(super) track_descriptor: Option<TrackDescriptor>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TrackDescriptor {
    #[prost(message, optional, tag = 3)]
    pub(super) process: Option<ProcessDescriptor>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ProcessDescriptor {
    #[prost(int32, tag = 1)]
    pub(super) pid: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TrackEvent {
    #[prost(uint64, repeated, tag = 3)]
    pub(super) category_iids: Vec<u64>,
    #[prost(message, repeated, tag = 4)]
    pub(super) debug_annotations: Vec<DebugAnnotation>,
    /// Perfetto calls this field `type`.
    #[prost(uint32, tag = 9)]
    pub(super) kind: u32,
    #[prost(uint64, tag = 10)]
    pub(super) name_iid: u64,
    #[prost(uint64, tag = 11)]
    pub(super) track_uuid: u64,
    #[prost(string, repeated, tag = 22)]
    pub(super) categories: Vec<String>,
    #[prost(bytes = "vec", optional, tag = 23)]
    pub(super) name: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct DebugAnnotation {
    #[prost(uint64, tag = 1)]
    pub(super) name_iid: u64,
    #[prost(uint64, optional, tag = 3)]
    pub(super) uint_value: Option<u64>,
    #[prost(int64, optional, tag = 4)]
    pub(super) int_value: Option<i64>,
    #[prost(double, optional, tag = 5)]
    pub(super) double_value: Option<f64>,
    #[prost(bytes = "vec", optional, tag = 6)]
    pub(super) string_value: Option<Vec<u8>>,
    #[prost(string, optional, tag = 10)]
    pub(super) name: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct InternedData {
    #[prost(message, repeated, tag = 1)]
    pub(super) event_categories: Vec<InternedText>,
    #[prost(message, repeated, tag = 2)]
    pub(super) event_names: Vec<InternedText>,
    #[prost(message, repeated, tag = 3)]
    pub(super) debug_annotation_names: Vec<InternedText>,
}

/// A program's own message need not be UTF-8, so texts are read as bytes.
#[derive(Clone, PartialEq, Message)]
pub(super) struct InternedText {
    #[prost(uint64, tag = 1)]
    pub(super) iid: u64,
    #[prost(bytes = "vec", tag = 2)]
    pub(super) name: Vec<u8>,
}
