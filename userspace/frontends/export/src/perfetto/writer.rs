//! Perfetto's track events. The field numbers are those of its `trace_packet.proto`.

use std::collections::HashMap;
use std::io::{self, Write};

use gpmu_analysis::lanes::Lanes;
use prost::Message;

const BEGIN: u32 = 1;
const END: u32 = 2;
const INSTANT: u32 = 3;
const COUNTER: u32 = 4;
/// `SEQ_INCREMENTAL_STATE_CLEARED` and `SEQ_NEEDS_INCREMENTAL_STATE`.
const FIRST_PACKET: u32 = 1;
const USES_NAMES: u32 = 2;

#[derive(Clone, PartialEq, Message)]
struct Named {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(string, tag = 2)]
    name: String,
}

#[derive(Clone, PartialEq, Message)]
struct Interned {
    #[prost(message, repeated, tag = 2)]
    event_names: Vec<Named>,
}

#[derive(Clone, PartialEq, Message)]
struct Annotation {
    #[prost(uint64, optional, tag = 3)]
    value: Option<u64>,
    #[prost(string, tag = 10)]
    name: String,
}

#[derive(Clone, PartialEq, Message)]
struct Event {
    #[prost(message, repeated, tag = 4)]
    annotations: Vec<Annotation>,
    #[prost(uint32, tag = 9)]
    kind: u32,
    #[prost(uint64, optional, tag = 10)]
    name: Option<u64>,
    #[prost(uint64, tag = 11)]
    track: u64,
    #[prost(double, optional, tag = 44)]
    value: Option<f64>,
}

#[derive(Clone, PartialEq, Message)]
struct Track {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(uint64, optional, tag = 5)]
    parent: Option<u64>,
    #[prost(message, optional, tag = 8)]
    counter: Option<()>,
}

#[derive(Clone, PartialEq, Message)]
struct Packet {
    #[prost(uint64, optional, tag = 8)]
    time: Option<u64>,
    #[prost(uint32, tag = 10)]
    sequence: u32,
    #[prost(message, optional, tag = 11)]
    event: Option<Event>,
    #[prost(message, optional, tag = 12)]
    interned: Option<Interned>,
    #[prost(uint32, tag = 13)]
    flags: u32,
    #[prost(message, optional, tag = 60)]
    track: Option<Track>,
}

/// A span of time to show.
pub(super) struct Slice<'a> {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) name: &'a str,
    pub(super) numbers: Vec<(&'static str, Option<u64>)>,
}

/// A trace that is being written.
pub(super) struct Writer<W> {
    out: W,
    tracks: u64,
    names: HashMap<String, u64>,
}

impl<W: Write> Writer<W> {
    pub(super) fn new(out: W) -> Self {
        Self {
            out,
            tracks: 0,
            names: HashMap::new(),
        }
    }

    fn put(&mut self, packet: Packet) -> io::Result<()> {
        // The trace is a message whose first field repeats.
        self.out.write_all(&[0x0a])?;
        self.out.write_all(
            &Packet {
                sequence: 1,
                ..packet
            }
            .encode_length_delimited_to_vec(),
        )
    }

    pub(super) fn track(
        &mut self,
        name: &str,
        parent: Option<u64>,
        is_counter: bool,
    ) -> io::Result<u64> {
        self.tracks += 1;
        let track = Track {
            id: self.tracks,
            name: name.into(),
            parent,
            counter: is_counter.then_some(()),
        };
        self.put(Packet {
            track: Some(track),
            flags: if self.tracks == 1 { FIRST_PACKET } else { 0 },
            ..Packet::default()
        })
        .map(|()| self.tracks)
    }

    fn event(&mut self, time: u64, event: Event, interned: Option<Interned>) -> io::Result<()> {
        self.put(Packet {
            time: Some(time),
            event: Some(event),
            interned,
            flags: USES_NAMES,
            ..Packet::default()
        })
    }

    pub(super) fn value(&mut self, track: u64, time: u64, value: f64) -> io::Result<()> {
        self.event(
            time,
            Event {
                kind: COUNTER,
                track,
                value: Some(value),
                ..Event::default()
            },
            None,
        )
    }

    fn slice(&mut self, track: u64, slice: &Slice<'_>) -> io::Result<()> {
        let (known, next) = (
            self.names.get(slice.name).copied(),
            self.names.len() as u64 + 1,
        );
        let interned = known.is_none().then(|| Interned {
            event_names: vec![Named {
                id: next,
                name: slice.name.into(),
            }],
        });
        self.names
            .extend(known.is_none().then(|| (slice.name.into(), next)));
        let annotations = slice
            .numbers
            .iter()
            .filter(|(_, value)| value.is_some())
            .map(|&(name, value)| Annotation {
                name: name.into(),
                value,
            })
            .collect();
        let kind = if slice.end > slice.start {
            BEGIN
        } else {
            INSTANT
        };
        self.event(
            slice.start,
            Event {
                annotations,
                kind,
                name: known.or(Some(next)),
                track,
                value: None,
            },
            interned,
        )?;
        if kind == BEGIN {
            self.event(
                slice.end,
                Event {
                    kind: END,
                    track,
                    ..Event::default()
                },
                None,
            )
        } else {
            Ok(())
        }
    }

    /// Writes slices, in order of start. Perfetto would cut one short that overlaps another on its
    /// track, so each goes on the first track that is free.
    pub(super) fn lanes<'a>(
        &mut self,
        name: &str,
        parent: u64,
        slices: impl Iterator<Item = Slice<'a>>,
    ) -> io::Result<()> {
        let (mut lanes, mut tracks) = (Lanes::default(), Vec::new());
        for slice in slices {
            let lane = lanes.place(slice.start, slice.end);
            if lane == tracks.len() {
                tracks.push(self.track(
                    &if lane == 0 {
                        name.into()
                    } else {
                        format!("{name}, lane {}", lane + 1)
                    },
                    Some(parent),
                    false,
                )?);
            }
            self.slice(tracks[lane], &slice)?;
        }
        Ok(())
    }
}
