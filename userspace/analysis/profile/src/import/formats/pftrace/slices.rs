//! Turns the packets of a Perfetto trace into slices, whose interned texts are looked up.

use std::rc::Rc;

use foldhash::HashMap;

use super::proto::{self, DebugAnnotation, InternedText, TracePacket, TrackEvent};
use crate::model::{MAX_NS, Span};

/// A named span of time on a track.
pub(super) struct Slice {
    pub(super) category: Rc<str>,
    pub(super) name: Rc<str>,
    pub(super) span: Span,
    annotations: Vec<(Rc<str>, DebugAnnotation)>,
}

impl Slice {
    fn annotation(&self, names: &[&str]) -> Option<&DebugAnnotation> {
        let mut annotations = self.annotations.iter();
        let found = annotations.find(|(name, _)| names.contains(&&**name));
        found.map(|(_, annotation)| annotation)
    }

    /// Returns the first of these annotations as a number. A text such as `Agent-2` ends in one.
    pub(super) fn number(&self, names: &[&str]) -> Option<u64> {
        let annotation = self.annotation(names)?;
        if let Some(text) = &annotation.string_value {
            let text = String::from_utf8_lossy(text);
            let mut words = text.rsplit(|character: char| !character.is_ascii_digit());
            return words.next()?.parse().ok();
        }
        let signed = annotation.int_value.and_then(|value| value.try_into().ok());
        annotation.uint_value.or(signed)
    }

    /// Returns the low bits of [`Slice::number`], as the model keeps of an id or a size.
    pub(super) fn short(&self, names: &[&str]) -> Option<u32> {
        self.number(names).map(|number| number as u32)
    }

    pub(super) fn has_text_starting(&self, names: &[&str], prefix: &str) -> bool {
        let text = self
            .annotation(names)
            .and_then(|annotation| annotation.string_value.as_ref());
        text.is_some_and(|text| text.starts_with(prefix.as_bytes()))
    }

    /// Whether any annotation has a fraction, as only the value of a counter does.
    pub(super) fn has_counters(&self) -> bool {
        let mut annotations = self.annotations.iter();
        annotations.any(|(_, annotation)| annotation.double_value.is_some())
    }
}

/// The interned texts of one kind, by their ids.
#[derive(Default)]
struct Texts(HashMap<u64, Rc<str>>);

impl Texts {
    fn add(&mut self, texts: Vec<InternedText>) {
        for InternedText { iid, name } in texts {
            self.0.insert(iid, String::from_utf8_lossy(&name).into());
        }
    }

    fn get(&self, iid: u64) -> Rc<str> {
        self.0.get(&iid).cloned().unwrap_or_default()
    }
}

/// The texts that the packets of one sequence refer to.
#[derive(Default)]
struct Sequence {
    categories: Texts,
    names: Texts,
    annotation_names: Texts,
}

impl Sequence {
    fn begin_slice(&self, event: TrackEvent, start_ns: u64) -> Slice {
        let category = match (event.categories.first(), event.category_iids.first()) {
            (Some(category), _) => category.as_str().into(),
            (None, Some(&iid)) => self.categories.get(iid),
            (None, None) => Rc::default(),
        };
        let name = match &event.name {
            Some(name) => String::from_utf8_lossy(name).into(),
            None => self.names.get(event.name_iid),
        };
        let mut annotations = Vec::new();
        for annotation in event.debug_annotations {
            let name = match &annotation.name {
                Some(name) => name.as_str().into(),
                None => self.annotation_names.get(annotation.name_iid),
            };
            annotations.push((name, annotation));
        }
        Slice {
            category,
            name,
            span: Span::new(start_ns, start_ns),
            annotations,
        }
    }
}

/// Follows the packets of a trace, in the order of the file.
#[derive(Default)]
pub(super) struct SliceReader {
    sequences: HashMap<u32, Sequence>,
    /// The slices of each track that have begun, the innermost last.
    open: HashMap<u64, Vec<Slice>>,
    /// The process that wrote the trace, or 0 before the packet that names it.
    pub(super) pid: u32,
}

impl SliceReader {
    /// Takes the next packet, and returns the slice that it ends, if any.
    pub(super) fn read(&mut self, packet: TracePacket) -> Option<Slice> {
        let sequence_id = packet.trusted_packet_sequence_id;
        let sequence = self.sequences.entry(sequence_id).or_default();
        if packet.sequence_flags & proto::SEQ_INCREMENTAL_STATE_CLEARED != 0 {
            *sequence = Sequence::default();
        }
        if let Some(data) = packet.interned_data {
            sequence.categories.add(data.event_categories);
            sequence.names.add(data.event_names);
            sequence.annotation_names.add(data.debug_annotation_names);
        }
        if let Some(process) = packet.track_descriptor.and_then(|track| track.process) {
            self.pid = process.pid as u32;
        }

        let event = packet.track_event?;
        let ns = packet.timestamp.min(MAX_NS);
        let open = self.open.entry(event.track_uuid).or_default();
        match event.kind {
            proto::TYPE_SLICE_BEGIN => {
                open.push(sequence.begin_slice(event, ns));
                None
            }
            proto::TYPE_SLICE_END => {
                let mut slice = open.pop()?;
                slice.span.end_ns = ns;
                Some(slice)
            }
            _ => None,
        }
    }
}
