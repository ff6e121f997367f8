//! The few messages of Perfetto's trace format that are written.
//!
//! The names and the field numbers are those of Perfetto's `trace_packet.proto` and its imports.

use prost::Message;

/// A trace is one message whose field 1, `packet`, repeats. This key comes before each packet.
pub(super) const PACKET_KEY: u8 = 0x0a;

/// The values of [`TracePacket::sequence_flags`]. The first packet clears the table of interned
/// names, and each event says that it needs that table.
pub(super) const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;
pub(super) const SEQ_NEEDS_INCREMENTAL_STATE: u32 = 2;

/// The values of [`TrackEvent::kind`].
pub(super) const TYPE_SLICE_BEGIN: u32 = 1;
pub(super) const TYPE_SLICE_END: u32 = 2;
pub(super) const TYPE_INSTANT: u32 = 3;
pub(super) const TYPE_COUNTER: u32 = 4;

#[derive(Clone, PartialEq, Message)]
pub(super) struct TracePacket {
    #[prost(uint64, optional, tag = 8)]
    pub(super) timestamp: Option<u64>,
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
    #[prost(uint64, tag = 1)]
    pub(super) uuid: u64,
    #[prost(string, tag = 2)]
    pub(super) name: String,
    #[prost(uint64, optional, tag = 5)]
    pub(super) parent_uuid: Option<u64>,
    /// An empty message here makes the track one of counter values.
    #[prost(message, optional, tag = 8)]
    pub(super) counter: Option<()>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TrackEvent {
    #[prost(message, repeated, tag = 4)]
    pub(super) debug_annotations: Vec<DebugAnnotation>,
    /// Perfetto calls this field `type`.
    #[prost(uint32, tag = 9)]
    pub(super) kind: u32,
    #[prost(uint64, optional, tag = 10)]
    pub(super) name_iid: Option<u64>,
    #[prost(uint64, tag = 11)]
    pub(super) track_uuid: u64,
    #[prost(double, optional, tag = 44)]
    pub(super) double_counter_value: Option<f64>,
    /// An arrow goes from the slice that has an id here to the one that has it in the next field.
    #[prost(fixed64, repeated, packed = "false", tag = 47)]
    pub(super) flow_ids: Vec<u64>,
    #[prost(fixed64, repeated, packed = "false", tag = 48)]
    pub(super) terminating_flow_ids: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct DebugAnnotation {
    #[prost(uint64, optional, tag = 3)]
    pub(super) uint_value: Option<u64>,
    #[prost(string, optional, tag = 6)]
    pub(super) string_value: Option<String>,
    #[prost(string, tag = 10)]
    pub(super) name: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct InternedData {
    #[prost(message, repeated, tag = 2)]
    pub(super) event_names: Vec<EventName>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct EventName {
    #[prost(uint64, tag = 1)]
    pub(super) iid: u64,
    #[prost(string, tag = 2)]
    pub(super) name: String,
}
