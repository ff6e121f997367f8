//! The two chunks of streaming counters (SPM): the hardware's own, and those that Mesa has derived
//! from them. Each parser gives `None` for a chunk that is damaged.

use std::collections::BTreeMap;

use gpmu_metrics::tensor::MAX_ELEMENTS;

use super::bytes::Bytes;
use crate::trace::{Spm, SpmCounter};

/// Both chunks have their number of samples at this offset.
const SAMPLES_OFFSET: usize = 24;
const TICK_BYTES: usize = 8;

/// The raw chunk has a preamble, a tick for each sample, a record for each instance of each
/// counter, and then their values.
mod raw {
    pub(super) const PREAMBLE_SIZE: usize = 20;
    pub(super) const RECORD_COUNT: usize = 28;
    pub(super) const RECORD_SIZE: usize = 32;

    // The fields of a record.
    pub(super) const BLOCK: usize = 0;
    pub(super) const EVENT: usize = 8;
    /// The offset of the values from the end of the preamble.
    pub(super) const VALUES_OFFSET: usize = 12;
    pub(super) const VALUE_SIZE: usize = 16;
}

/// The derived chunk has a header, a tick for each sample, a record for each group, counter and
/// component, and then an `f64` series for each counter and component.
mod derived {
    pub(super) const GROUP_COUNT: usize = 28;
    pub(super) const COUNTER_COUNT: usize = 32;
    pub(super) const COMPONENT_COUNT: usize = 36;
    pub(super) const HEADER_BYTES: usize = 44;

    // The fields of a record, which starts with its size. The name and the description follow them.
    pub(super) const NAME_OFFSET: usize = 4;
    pub(super) const NAME_LENGTH: usize = 8;
    pub(super) const DESCRIPTION_LENGTH: usize = 12;
    pub(super) const MIN_RECORD_BYTES: usize = 16;
    /// Only a counter has this field. The indices of its components follow its description.
    pub(super) const COUNTERS_COMPONENTS: usize = 16;
}

/// A component's name repeats at most so much of its counter's.
const MAX_OWNER_CHARACTERS: usize = 100;

pub(super) fn sample_count(chunk: Bytes<'_>) -> Option<usize> {
    chunk.size_at(SAMPLES_OFFSET)
}

fn parse_ticks(chunk: Bytes<'_>, offset: usize) -> Option<Vec<u64>> {
    let samples = sample_count(chunk).filter(|&samples| samples > 0)?;
    let records = chunk.records(offset, TICK_BYTES, samples)?;
    records.map(|tick| tick.u64_at(0)).collect()
}

/// Parses the raw counters, which are named by their hardware numbers. The instances of each lie
/// along its third axis.
pub(super) fn parse_raw(chunk: Bytes<'_>) -> Option<Spm> {
    let body = chunk.size_at(raw::PREAMBLE_SIZE)?;
    let ticks = parse_ticks(chunk, body)?;
    let samples = ticks.len();
    let record_count = chunk.size_at(raw::RECORD_COUNT)?;
    // Each record has values of its own, of two bytes or more, so a chunk cannot claim more values
    // than it has room for.
    if samples.checked_mul(record_count)? > MAX_ELEMENTS.min(chunk.len() / 2) {
        return None;
    }

    let record_size = chunk.size_at(raw::RECORD_SIZE)?;
    let mut by_block_and_event = BTreeMap::<(u32, u32), Vec<f64>>::new();
    for record in chunk.records(body + TICK_BYTES * samples, record_size, record_count)? {
        let counter = (record.u32_at(raw::BLOCK)?, record.u32_at(raw::EVENT)?);
        let values = by_block_and_event.entry(counter).or_default();
        let offset = body + record.size_at(raw::VALUES_OFFSET)?;
        for value in chunk.records(offset, record.size_at(raw::VALUE_SIZE)?, samples)? {
            values.push(parse_raw_value(value)?);
        }
    }

    let mut counters = Vec::new();
    for ((block, event), values) in by_block_and_event {
        counters.push(SpmCounter {
            name: format!("BLOCK{block}_EVENT{event}"),
            shape: [1, 1, values.len() / samples],
            values,
        });
    }
    Some(Spm { ticks, counters })
}

/// Parses a value of 16 or 32 bits.
fn parse_raw_value(value: Bytes<'_>) -> Option<f64> {
    match *value.0 {
        [low, high] => Some(u16::from_le_bytes([low, high]).into()),
        [_, _, _, _] => value.u32_at(0).map(f64::from),
        _ => None,
    }
}

/// Parses the counters that Mesa has derived, and then the components that they are made of.
pub(super) fn parse_derived(chunk: Bytes<'_>) -> Option<Spm> {
    let ticks = parse_ticks(chunk, derived::HEADER_BYTES)?;
    let mut records = DerivedRecords {
        chunk,
        offset: derived::HEADER_BYTES + TICK_BYTES * ticks.len(),
    };
    let names = parse_derived_names(&mut records)?;

    let series_bytes = size_of::<f64>() * ticks.len();
    let all_series = chunk.records(records.offset, series_bytes, names.len())?;
    let mut counters = Vec::new();
    for (name, series) in names.into_iter().zip(all_series) {
        let values = series.records(0, size_of::<f64>(), ticks.len())?;
        let bits = values.filter_map(|value| value.u64_at(0));
        counters.push(SpmCounter {
            name,
            shape: [1; 3],
            values: bits.map(f64::from_bits).collect(),
        });
    }
    Some(Spm { ticks, counters })
}

/// Goes through all records, and returns the names of the counters and then of the components.
fn parse_derived_names(records: &mut DerivedRecords<'_>) -> Option<Vec<String>> {
    let chunk = records.chunk;
    for _ in 0..chunk.size_at(derived::GROUP_COUNT)? {
        records.next()?;
    }

    let mut names = Vec::new();
    // For each component, the first counter that has it.
    let mut owners = BTreeMap::new();
    for counter in 0..chunk.size_at(derived::COUNTER_COUNT)? {
        let record = records.next()?;
        for component in record.components()? {
            owners.entry(component).or_insert(counter);
        }
        names.push(record.name);
    }

    for component in 0..chunk.size_at(derived::COMPONENT_COUNT)? {
        let mut name = records.next()?.name;
        // Several counters have a component called "Hits".
        if let Some(&counter) = owners.get(&component) {
            let owner: String = names[counter].chars().take(MAX_OWNER_CHARACTERS).collect();
            name = format!("{owner}: {name}");
        }
        names.push(name);
    }
    Some(names)
}

/// A cursor over the records of the derived chunk, which differ in size.
struct DerivedRecords<'a> {
    chunk: Bytes<'a>,
    offset: usize,
}

struct DerivedRecord<'a> {
    bytes: Bytes<'a>,
    name: String,
}

impl<'a> DerivedRecords<'a> {
    fn next(&mut self) -> Option<DerivedRecord<'a>> {
        let size = self.chunk.size_at(self.offset)?;
        if size < derived::MIN_RECORD_BYTES {
            return None;
        }
        let bytes = self.chunk.slice(self.offset, size)?;
        self.offset += size;
        let name_offset = bytes.size_at(derived::NAME_OFFSET)?;
        let name = bytes.text_at(name_offset, bytes.size_at(derived::NAME_LENGTH)?)?;
        Some(DerivedRecord { bytes, name })
    }
}

impl DerivedRecord<'_> {
    /// Returns the indices of the components of a counter.
    fn components(&self) -> Option<Vec<usize>> {
        let field = |offset| self.bytes.size_at(offset);
        let offset = field(derived::NAME_OFFSET)?
            + field(derived::NAME_LENGTH)?
            + field(derived::DESCRIPTION_LENGTH)?;
        let count = field(derived::COUNTERS_COMPONENTS)?;
        let indices = self.bytes.records(offset, size_of::<u32>(), count)?;
        indices.map(|index| index.size_at(0)).collect()
    }
}
