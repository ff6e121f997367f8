//! Writes tracks, slices and counter values as Perfetto's packets.

use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;

use gpmu_analysis::timeline::RowAllocator;
use prost::Message;

use super::proto::{
    self, DebugAnnotation, EventName, InternedData, TracePacket, TrackDescriptor, TrackEvent,
};

/// All packets form one sequence, and so share one table of interned names.
const SEQUENCE_ID: u32 = 1;

/// A track that has been declared.
#[derive(Clone, Copy)]
pub(super) struct TrackId {
    uuid: u64,
}

/// A span of time to show. An empty one is shown as an instant.
pub(super) struct Slice<'a> {
    name: &'a str,
    span: Range<u64>,
    annotations: Vec<DebugAnnotation>,
    /// The ids of the arrows that start at the slice, and of the one that ends at it.
    outgoing_flows: Vec<u64>,
    incoming_flow: Option<u64>,
}

impl<'a> Slice<'a> {
    pub(super) fn new(name: &'a str, span: Range<u64>) -> Self {
        Self {
            name,
            span,
            annotations: Vec::new(),
            outgoing_flows: Vec::new(),
            incoming_flow: None,
        }
    }

    /// Adds a number that Perfetto shows in the slice's details, unless it is missing.
    pub(super) fn with(mut self, name: &str, value: Option<impl Into<u64>>) -> Self {
        if let Some(value) = value {
            self.annotations.push(DebugAnnotation {
                name: name.into(),
                uint_value: Some(value.into()),
                string_value: None,
            });
        }
        self
    }

    /// Adds a text in the same way.
    pub(super) fn with_text(mut self, name: &str, text: Option<&str>) -> Self {
        if let Some(text) = text {
            self.annotations.push(DebugAnnotation {
                name: name.into(),
                uint_value: None,
                string_value: Some(text.into()),
            });
        }
        self
    }

    /// Starts the arrows with these ids at the slice.
    pub(super) fn starting(self, outgoing_flows: Vec<u64>) -> Self {
        Self {
            outgoing_flows,
            ..self
        }
    }

    /// Ends the arrow with this id at the slice, if there is one.
    pub(super) fn ending(self, incoming_flow: Option<u64>) -> Self {
        Self {
            incoming_flow,
            ..self
        }
    }
}

/// A Perfetto trace that is being written.
pub(super) struct Writer<W> {
    out: W,
    /// The number of tracks so far. Their ids count from 1.
    track_count: u64,
    /// The id of each name of a slice that has been written. Each name is written only once.
    name_ids: HashMap<String, u64>,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(out: W) -> Self {
        Self {
            out,
            track_count: 0,
            name_ids: HashMap::new(),
        }
    }

    /// Declares a track that holds slices or other tracks.
    pub(super) fn track(&mut self, name: &str, parent: Option<TrackId>) -> io::Result<TrackId> {
        self.declare(TrackDescriptor {
            name: name.into(),
            parent_uuid: parent.map(|parent| parent.uuid),
            ..TrackDescriptor::default()
        })
    }

    /// Declares a track that holds the values of a counter.
    pub(super) fn counter_track(&mut self, name: &str, parent: TrackId) -> io::Result<TrackId> {
        self.declare(TrackDescriptor {
            name: name.into(),
            parent_uuid: Some(parent.uuid),
            counter: Some(()),
            ..TrackDescriptor::default()
        })
    }

    /// Writes the value that a counter has from a time on.
    pub(super) fn counter_value(&mut self, track: TrackId, ns: u64, value: f64) -> io::Result<()> {
        let event = TrackEvent {
            kind: proto::TYPE_COUNTER,
            track_uuid: track.uuid,
            double_counter_value: Some(value),
            ..TrackEvent::default()
        };
        self.write_event(ns, event, None)
    }

    /// Writes slices, which must be in order of start, on as many new tracks as they need.
    ///
    /// Perfetto would cut a slice short that overlaps another on its track, so each slice goes on
    /// the first track that is free.
    pub(super) fn slices<'a>(
        &mut self,
        name: &str,
        parent: TrackId,
        slices: impl Iterator<Item = Slice<'a>>,
    ) -> io::Result<()> {
        let mut rows = RowAllocator::default();
        let mut tracks = Vec::new();
        for slice in slices {
            let row = rows.place(slice.span.start, slice.span.end);
            if row == tracks.len() {
                let track_name = match row {
                    0 => name.into(),
                    _ => format!("{name}, lane {}", row + 1),
                };
                tracks.push(self.track(&track_name, Some(parent))?);
            }
            self.write_slice(tracks[row], slice)?;
        }
        Ok(())
    }

    fn write_slice(&mut self, track: TrackId, slice: Slice<'_>) -> io::Result<()> {
        let (name_iid, interned_data) = self.intern(slice.name);
        let mut begin = TrackEvent {
            debug_annotations: slice.annotations,
            kind: proto::TYPE_SLICE_BEGIN,
            name_iid: Some(name_iid),
            track_uuid: track.uuid,
            double_counter_value: None,
            flow_ids: slice.outgoing_flows,
            terminating_flow_ids: Vec::from_iter(slice.incoming_flow),
        };
        if slice.span.is_empty() {
            begin.kind = proto::TYPE_INSTANT;
            return self.write_event(slice.span.start, begin, interned_data);
        }
        self.write_event(slice.span.start, begin, interned_data)?;

        let end = TrackEvent {
            kind: proto::TYPE_SLICE_END,
            track_uuid: track.uuid,
            ..TrackEvent::default()
        };
        self.write_event(slice.span.end, end, None)
    }

    /// The id of a name, and for a new name the data that has to be sent with its first use.
    fn intern(&mut self, name: &str) -> (u64, Option<InternedData>) {
        if let Some(&iid) = self.name_ids.get(name) {
            return (iid, None);
        }
        let iid = self.name_ids.len() as u64 + 1;
        self.name_ids.insert(name.into(), iid);
        let event_names = vec![EventName {
            iid,
            name: name.into(),
        }];
        (iid, Some(InternedData { event_names }))
    }

    /// Gives a track the next id, and writes its descriptor.
    fn declare(&mut self, mut descriptor: TrackDescriptor) -> io::Result<TrackId> {
        let mut packet = TracePacket::default();
        // Every event needs a track, so the first track is the first packet.
        if self.track_count == 0 {
            packet.sequence_flags = proto::SEQ_INCREMENTAL_STATE_CLEARED;
        }
        self.track_count += 1;
        let uuid = self.track_count;
        descriptor.uuid = uuid;
        packet.track_descriptor = Some(descriptor);
        self.write_packet(packet)?;
        Ok(TrackId { uuid })
    }

    fn write_event(
        &mut self,
        ns: u64,
        event: TrackEvent,
        interned_data: Option<InternedData>,
    ) -> io::Result<()> {
        self.write_packet(TracePacket {
            timestamp: Some(ns),
            track_event: Some(event),
            interned_data,
            sequence_flags: proto::SEQ_NEEDS_INCREMENTAL_STATE,
            ..TracePacket::default()
        })
    }

    fn write_packet(&mut self, mut packet: TracePacket) -> io::Result<()> {
        packet.trusted_packet_sequence_id = SEQUENCE_ID;
        self.out.write_all(&[proto::PACKET_KEY])?;
        self.out.write_all(&packet.encode_length_delimited_to_vec())
    }
}
