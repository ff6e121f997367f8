//! Packs the values of a poll into a few bytes each, in a way that plain SQL can unpack.
//!
//! Each series has three fields in a poll's record: its value, its lost time, and its note plus 1.
//! A field is a little-endian number that is just wide enough for the polls of its chunk. Counters
//! that are multiplexed together lose the same time, so equal fields are stored once, and one that
//! is always 0 has no bytes. Here are two counters of one pass:
//!
//! ```text
//! series      value       lost_ns     note     value field  lost field  note field
//! sq_waves    300         5,000,000   0        bytes 0..2   6..9        9..10
//! grbm_count  21,000,000  5,000,000   0        bytes 2..6   6..9        9..10
//! ```
//!
//! A value that is negative or has a fraction is stored as the 8 bytes of its `f64`.

use foldhash::HashMap;

use super::poll::{OwnedPoll, PollValues};

const WORD_BYTES: usize = size_of::<u64>();
/// SQLite's integers are signed, so a whole value is stored as one only below this.
const INTEGER_LIMIT: f64 = i64::MAX as f64;

/// The place of one number in a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Field {
    pub(crate) at: u32,
    pub(crate) bytes: u8,
}

impl Field {
    fn end(self) -> usize {
        self.at as usize + usize::from(self.bytes)
    }

    /// Reads the number from a record that has [`WORD_BYTES`] of padding at its end.
    #[inline(always)]
    fn read(self, padded: &[u8]) -> u64 {
        let word = padded[self.at as usize..].first_chunk().copied();
        let unused_bits = u64::BITS - 8 * u32::from(self.bytes);
        u64::from_le_bytes(word.unwrap_or_default())
            & u64::MAX.checked_shr(unused_bits).unwrap_or(0)
    }

    fn write(self, number: u64, record: &mut [u8]) {
        let bytes = &number.to_le_bytes()[..usize::from(self.bytes)];
        record[self.at as usize..self.end()].copy_from_slice(bytes);
    }
}

/// The fields of one series.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SeriesFields {
    pub(crate) value: Field,
    /// Whether the value field has the bits of an `f64`.
    pub(crate) is_real: bool,
    pub(crate) lost: Field,
    pub(crate) note: Field,
}

impl SeriesFields {
    /// Whether a file may have these fields. That every value takes a byte bounds the samples that
    /// a file of some size can hold.
    pub(crate) fn is_valid(&self) -> bool {
        let fits_a_word = |field: Field| usize::from(field.bytes) <= WORD_BYTES;
        self.value.bytes > 0
            && [self.value, self.lost, self.note]
                .into_iter()
                .all(fits_a_word)
    }

    #[inline(always)]
    fn read_value(&self, padded: &[u8]) -> f64 {
        let bits = self.value.read(padded);
        if self.is_real {
            f64::from_bits(bits)
        } else {
            bits as i64 as f64
        }
    }
}

/// Where the numbers of each series of a group are in a record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) fields: Vec<SeriesFields>,
    /// The length of a record.
    pub(crate) bytes: usize,
    has_caveats: bool,
    /// The note fields that have bytes, each once.
    note_fields: Vec<Field>,
    has_reals: bool,
}

impl Layout {
    pub(crate) fn new(fields: Vec<SeriesFields>) -> Self {
        let mut layout = Self::default();
        for series in &fields {
            for field in [series.value, series.lost, series.note] {
                layout.bytes = layout.bytes.max(field.end());
            }
            layout.has_caveats |= series.lost.bytes > 0 || series.note.bytes > 0;
            layout.has_reals |= series.is_real;
            if series.note.bytes > 0 {
                layout.note_fields.push(series.note);
            }
        }
        layout.note_fields.sort_unstable();
        layout.note_fields.dedup();
        Self { fields, ..layout }
    }

    /// Returns the smallest layout for some polls of one group, whose values are at least as wide
    /// as in `at_least`.
    pub(crate) fn for_polls(polls: &[OwnedPoll], at_least: Option<&Layout>) -> Self {
        let series_count = polls.first().map_or(0, |poll| poll.values.values.len());
        let mut fields = match at_least {
            Some(layout) => layout.fields.clone(),
            None => vec![SeriesFields::default(); series_count],
        };
        for poll in polls {
            for (series, &value) in fields.iter_mut().zip(&poll.values.values) {
                let bytes = match as_integer(value) {
                    Some(integer) => bytes_for(integer).max(1),
                    None => {
                        series.is_real = true;
                        WORD_BYTES as u8
                    }
                };
                series.value.bytes = series.value.bytes.max(bytes);
            }
        }

        let mut allocator = FieldAllocator::default();
        for series in &mut fields {
            series.value = allocator.add(series.value.bytes);
            series.lost = Field::default();
            series.note = Field::default();
        }
        if polls.iter().any(|poll| poll.values.has_caveats) {
            for (position, series) in fields.iter_mut().enumerate() {
                let lost = polls.iter().map(|poll| poll.values.lost_ns[position]);
                series.lost = allocator.share(lost.collect());
                let notes = polls.iter().map(|poll| note_number(&poll.values, position));
                series.note = allocator.share(notes.collect());
            }
        }
        Self::new(fields)
    }

    /// Whether this layout can hold the polls that `smallest` was made for.
    pub(crate) fn can_hold(&self, smallest: &Layout) -> bool {
        // Two numbers may share a field here only if they share one in `smallest` too.
        let mut contents: HashMap<Field, Field> = HashMap::default();
        let mut holds = |ours: Field, needed: Field| {
            ours.bytes >= needed.bytes && *contents.entry(ours).or_insert(needed) == needed
        };
        self.fields
            .iter()
            .zip(&smallest.fields)
            .all(|(ours, needed)| {
                ours.value.bytes >= needed.value.bytes
                    && (ours.is_real || !needed.is_real)
                    && holds(ours.lost, needed.lost)
                    && holds(ours.note, needed.note)
            })
    }

    /// Replaces `record` by that of a poll which this layout can hold.
    pub(crate) fn pack(&self, poll: &PollValues, record: &mut Vec<u8>) {
        record.clear();
        record.resize(self.bytes, 0);
        for (position, series) in self.fields.iter().enumerate() {
            let value = poll.values[position];
            let bits = if series.is_real {
                value.to_bits()
            } else {
                value as u64
            };
            series.value.write(bits, record);
            if poll.has_caveats {
                series.lost.write(poll.lost_ns[position], record);
                series.note.write(note_number(poll, position), record);
            }
        }
    }

    /// Checks a record from a file whose profile has `note_count` notes, and copies it to `buffer`.
    pub(crate) fn check<'a>(
        &'a self,
        record: &[u8],
        note_count: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Option<Record<'a>> {
        if record.len() != self.bytes {
            return None;
        }
        buffer.clear();
        buffer.extend_from_slice(record);
        buffer.extend_from_slice(&[0; WORD_BYTES]);
        let padded = buffer.as_slice();

        let lacks_note = |field: &Field| field.read(padded) > note_count as u64;
        let is_no_number = |series: &SeriesFields| series.read_value(padded).is_nan();
        let is_damaged = self.note_fields.iter().any(lacks_note)
            || (self.has_reals && self.fields.iter().any(is_no_number));
        (!is_damaged).then_some(Record {
            layout: self,
            padded,
        })
    }
}

/// A record that has been checked against its layout.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    layout: &'a Layout,
    padded: &'a [u8],
}

impl Record<'_> {
    /// Replaces the content of `poll` by the record's.
    pub(crate) fn unpack(self, poll: &mut PollValues) {
        let fields = &self.layout.fields;
        poll.values.clear();
        let values = fields.iter().map(|series| series.read_value(self.padded));
        poll.values.extend(values);

        // Most polls have no caveats, and the lists then keep their zeros from one to the next.
        if poll.has_caveats || poll.lost_ns.len() != fields.len() {
            poll.lost_ns.clear();
            poll.lost_ns.resize(fields.len(), 0);
            poll.notes.clear();
            poll.notes.resize(fields.len(), None);
            poll.has_caveats = false;
        }
        if !self.layout.has_caveats {
            return;
        }
        for (position, series) in fields.iter().enumerate() {
            let lost_ns = series.lost.read(self.padded);
            let note = series.note.read(self.padded).checked_sub(1);
            poll.lost_ns[position] = lost_ns;
            poll.notes[position] = note.map(|note| note as u16);
            poll.has_caveats |= lost_ns > 0 || note.is_some();
        }
    }
}

/// Hands out the bytes of a record, from its start.
#[derive(Default)]
struct FieldAllocator {
    next: u32,
    /// The field of each list of numbers that has been given one.
    shared: HashMap<Vec<u64>, Field>,
}

impl FieldAllocator {
    fn add(&mut self, bytes: u8) -> Field {
        let at = self.next;
        self.next += u32::from(bytes);
        Field { at, bytes }
    }

    /// Returns the field for a number that has these values in the polls of a chunk.
    fn share(&mut self, numbers: Vec<u64>) -> Field {
        let bytes = bytes_for(numbers.iter().copied().max().unwrap_or(0));
        if bytes == 0 {
            return Field::default();
        }
        if let Some(&field) = self.shared.get(&numbers) {
            return field;
        }
        let field = self.add(bytes);
        self.shared.insert(numbers, field);
        field
    }
}

fn bytes_for(number: u64) -> u8 {
    (u64::BITS - number.leading_zeros()).div_ceil(8) as u8
}

fn as_integer(value: f64) -> Option<u64> {
    let integer = value as i64;
    let is_exact = integer as f64 == value && value.is_sign_positive() && value < INTEGER_LIMIT;
    is_exact.then_some(integer as u64)
}

fn note_number(poll: &PollValues, position: usize) -> u64 {
    poll.notes[position].map_or(0, |note| u64::from(note) + 1)
}
