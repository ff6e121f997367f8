//! Parses amdgpu's binary `gpu_metrics` file, in every revision.
//!
//! The file starts with its size in two bytes, its format revision and its content revision.
//! Format 1 is for discrete GPUs, and formats 2 and 3 are for APUs. Most revisions are C structures
//! with a [fixed layout](fixed_layout). Revision 1.9 instead describes itself:
//!
//! ```text
//! header (4 bytes)   the number of attributes (4 bytes)
//! for each attribute: a tag (8 bytes), and then its values without padding
//! a tag's bits:       0-9 the number of values, 10-19 the attribute's id, 20-23 the values' type
//! ```
//!
//! In every revision, a value of all ones means that the firmware does not give it.

mod field;
mod layout;
mod statistic;

pub use self::field::Field;
pub use self::layout::{MemberLayout, fixed_layout, partition_stride};
pub(crate) use self::statistic::Statistic;
#[allow(deprecated)]
pub use crate::compat::{Member, layout};

const TAGGED_REVISION: (u8, u8) = (1, 9);
const ATTRIBUTE_COUNT_OFFSET: usize = 4;
const ATTRIBUTE_COUNT_BYTES: usize = 4;
const TAG_BYTES: usize = 8;

/// An error in reading the header of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TableError {
    /// The file is shorter than the header.
    #[error("it is too short")]
    TooShort,
    /// The layout of this revision is not known.
    #[error("revision {format}.{content} is unknown; a newer gpmu may read it")]
    UnknownRevision {
        /// The format revision.
        format: u8,
        /// The content revision.
        content: u8,
    },
}

/// The contents of a `gpu_metrics` file.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    /// The format revision and the content revision.
    pub revision: (u8, u8),
    bytes: &'a [u8],
    members: Vec<MemberLayout>,
    /// All attributes of revision 1.9. Other revisions have none.
    attributes: Vec<Attribute>,
}

/// Where some consecutive integers are in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place {
    offset: usize,
    /// The size of each element in bytes: 1, 2, 4 or 8.
    size: usize,
    count: usize,
}

/// An attribute of revision 1.9.
#[derive(Clone, Copy, Debug)]
struct Attribute {
    id: u64,
    place: Place,
}

impl Attribute {
    /// Describes the attribute as a member, if it belongs to a known field.
    fn member(&self) -> Option<MemberLayout> {
        Some(MemberLayout {
            field: Field::of_attribute(self.id)?,
            offset: self.place.offset,
            size: self.place.size,
            count: self.place.count,
        })
    }
}

impl<'a> Table<'a> {
    /// Parses a table. One that is cut short after its header has the members that are left.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, TableError> {
        let &[size_low, size_high, format, content, ..] = bytes else {
            return Err(TableError::TooShort);
        };
        let revision = (format, content);
        let size = usize::from(u16::from_le_bytes([size_low, size_high]));
        let bytes = bytes.get(..size).unwrap_or(bytes);
        let mut attributes = Vec::new();
        let members = if revision == TAGGED_REVISION {
            attributes = tagged_layout(bytes);
            attributes.iter().filter_map(Attribute::member).collect()
        } else {
            fixed_layout(revision).ok_or(TableError::UnknownRevision { format, content })?
        };
        Ok(Self {
            revision,
            bytes,
            members,
            attributes,
        })
    }

    /// Returns whether this is the table of an APU, which has temperatures in hundredths of a
    /// degree and power in milliwatts.
    pub fn is_apu(&self) -> bool {
        let (format, _content) = self.revision;
        format > 1
    }

    /// Returns those elements of a field that the firmware gives.
    pub fn all(&self, field: Field) -> impl Iterator<Item = u64> + '_ {
        self.elements(field, 0)
    }

    /// Returns the value of a field. If the field has several elements, such as one for each XCC,
    /// the result is their mean.
    pub fn get(&self, field: Field) -> Option<f64> {
        mean(self.all(field))
    }

    /// Returns how busy a partition is, in percent, on a GPU that is split into `partitions`.
    pub fn partition_busy(&self, partition: usize, partitions: usize) -> Option<f64> {
        mean(self.xcc_busy(partition, partitions).into_iter())
    }

    /// Returns how busy each XCC of a partition is, in percent.
    pub(crate) fn xcc_busy(&self, partition: usize, partitions: usize) -> Vec<u64> {
        if let Some(stride) = partition_stride(self.revision) {
            return self.elements(Field::XccBusy, partition * stride).collect();
        }
        // The table has one list of all XCCs, of which each partition has an equal run.
        let xccs: Vec<u64> = self.all(Field::XccBusy).collect();
        let xccs_per_partition = xccs.len().checked_div(partitions).unwrap_or(0);
        if xccs_per_partition == 0 || xccs.len() % partitions != 0 {
            return Vec::new();
        }
        let run = xccs.chunks(xccs_per_partition).nth(partition);
        run.unwrap_or_default().to_vec()
    }

    /// Returns each element of a statistic, or `None` for one that the firmware does not give.
    pub(crate) fn statistic(&self, statistic: Statistic) -> Vec<Option<u64>> {
        let id = statistic.attribute_id();
        let attribute = self.attributes.iter().find(|found| Some(found.id) == id);
        let tagged = attribute.map(|attribute| attribute.place);
        match tagged.or(statistic.fixed_place(self.revision)) {
            Some(place) => self.values_at(place).collect(),
            None => Vec::new(),
        }
    }

    /// Returns the value of a statistic that has one element.
    pub(crate) fn scalar(&self, statistic: Statistic) -> Option<u64> {
        *self.statistic(statistic).first()?
    }

    /// Returns the elements of a field, read `displacement` bytes after where its members are.
    fn elements(&self, field: Field, displacement: usize) -> impl Iterator<Item = u64> + '_ {
        self.members
            .iter()
            .filter(move |member| member.field == field)
            .flat_map(move |member| {
                self.values_at(Place {
                    offset: member.offset + displacement,
                    size: member.size,
                    count: member.count,
                })
            })
            .flatten()
    }

    fn values_at(&self, place: Place) -> impl Iterator<Item = Option<u64>> + '_ {
        let all_ones = u64::MAX >> (64 - 8 * place.size);
        (0..place.count).map(move |index| {
            let value = read_integer(self.bytes, place.offset + index * place.size, place.size);
            value.filter(|&value| value != all_ones)
        })
    }
}

/// Walks the attributes of revision 1.9, and returns where each is.
fn tagged_layout(bytes: &[u8]) -> Vec<Attribute> {
    let attribute_count = read_integer(bytes, ATTRIBUTE_COUNT_OFFSET, ATTRIBUTE_COUNT_BYTES);
    let mut attributes = Vec::new();
    let mut offset = ATTRIBUTE_COUNT_OFFSET + ATTRIBUTE_COUNT_BYTES;
    for _ in 0..attribute_count.unwrap_or(0) {
        let Some(tag) = read_integer(bytes, offset, TAG_BYTES) else {
            break;
        };
        offset += TAG_BYTES;
        let count = (tag & 0x3ff) as usize;
        let id = (tag >> 10) & 0x3ff;
        // The types come in pairs of an unsigned and a signed one.
        let size = match (tag >> 20) & 0xf {
            0 | 1 => 1,
            2 | 3 => 2,
            4 | 5 => 4,
            6 | 7 => 8,
            // Without the size, the next tag cannot be found.
            _ => break,
        };
        let place = Place {
            offset,
            size,
            count,
        };
        attributes.push(Attribute { id, place });
        offset += size * count;
    }
    attributes
}

/// Reads a little-endian integer of up to eight bytes.
fn read_integer(bytes: &[u8], offset: usize, size: usize) -> Option<u64> {
    let mut value = 0;
    for &byte in bytes.get(offset..offset.checked_add(size)?)?.iter().rev() {
        value = (value << 8) | u64::from(byte);
    }
    Some(value)
}

fn mean(values: impl Iterator<Item = u64>) -> Option<f64> {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values {
        sum += value as f64;
        count += 1.0;
    }
    (count > 0.0).then(|| sum / count)
}
