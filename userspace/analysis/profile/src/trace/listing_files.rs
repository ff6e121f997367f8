//! Reads a listing from rocprofv3's `code.json`, in each of its layouts, or from statistics in CSV.

use gpmu_sqtt::Pc;
use serde::Deserialize;
use serde_json::Value;

use super::cost::{Cost, Samples};
use super::listing::{ListedInstruction, Listing};
use crate::csv::{Column, Header, Reader, Row, RowError};
use crate::error::ReadError;
use crate::input::InputFile;

/// At most so many of a listing's faulty rows are named.
const MAX_WARNINGS: usize = 5;

/// Reads the first of these files that has instructions. Without one, the listing is empty.
pub(super) fn read_first(files: &[InputFile], problems: &mut Vec<String>) -> Listing {
    for file in files {
        let mut warnings = Vec::new();
        let listing = if file.is_json() {
            read_code_json(file)
        } else {
            read_statistics(file, &mut warnings)
        };
        problems.extend(warnings.into_iter().take(MAX_WARNINGS));
        match listing {
            Ok(listing) if listing.instructions.is_empty() => {}
            Ok(listing) => return listing,
            Err(why) => problems.push(file.warning(why)),
        }
    }
    Listing::default()
}

#[derive(Deserialize)]
struct CodeJson {
    code: Option<Vec<JsonRow>>,
    /// A copy of each code object's table of markers.
    #[serde(default)]
    sqtt_funcmap: Vec<JsonRow>,
}

/// A row of `code.json`, which is an array. A cell that is missing or of another type is 0 or
/// empty.
#[derive(Deserialize)]
struct JsonRow(Vec<Value>);

/// The cells of a row of `code`. Rows end after `LATENCY` until mid-2025, and after `IDLE` unless
/// they are of PC sampling. The rows of rocprofv2 are shorter still.
mod code_cell {
    pub(super) const TEXT: usize = 0;
    pub(super) const LINE: usize = 2;
    pub(super) const SOURCE: usize = 3;
    pub(super) const OBJECT: usize = 4;
    pub(super) const VADDR: usize = 5;
    pub(super) const HITS: usize = 6;
    pub(super) const LATENCY: usize = 7;
    pub(super) const STALL: usize = 8;
    pub(super) const IDLE: usize = 9;
    pub(super) const ISSUED: usize = 10;
    pub(super) const STALLED: usize = 11;
    pub(super) const STALL_REASONS: usize = 12;
}

/// The cells of a row of `sqtt_funcmap`.
mod marker_cell {
    pub(super) const OBJECT: usize = 0;
    pub(super) const ID: usize = 1;
    pub(super) const KIND: usize = 2;
    pub(super) const NAME: usize = 3;
}

impl JsonRow {
    fn has(&self, cell: usize) -> bool {
        cell < self.0.len()
    }

    fn number(&self, cell: usize) -> u64 {
        number_at(&self.0, cell)
    }

    fn text(&self, cell: usize) -> &str {
        self.0.get(cell).and_then(Value::as_str).unwrap_or_default()
    }

    fn samples(&self) -> Option<Samples> {
        let reasons = self.0.get(code_cell::STALL_REASONS)?.as_array()?;
        Some(Samples {
            issued: self.number(code_cell::ISSUED),
            stalled: self.number(code_cell::STALLED),
            reasons: std::array::from_fn(|reason| number_at(reasons, reason)),
        })
    }

    fn instruction(&self) -> ListedInstruction {
        let mut cost = Cost::default();
        if self.has(code_cell::LATENCY) {
            cost = Cost {
                hits: self.number(code_cell::HITS),
                latency: self.number(code_cell::LATENCY),
                stall: self.number(code_cell::STALL),
                idle: self.number(code_cell::IDLE),
            };
        }
        let samples = self.samples();
        if let Some(samples) = samples {
            let sampled = samples.issued.saturating_add(samples.stalled);
            cost.hits = cost.hits.max(sampled);
        }
        ListedInstruction {
            text: self.text(code_cell::TEXT).trim().into(),
            source: self.text(code_cell::SOURCE).into(),
            size: None,
            cost,
            samples,
        }
    }
}

fn number_at(values: &[Value], index: usize) -> u64 {
    values.get(index).and_then(Value::as_u64).unwrap_or(0)
}

fn read_code_json(file: &InputFile) -> Result<Listing, ReadError> {
    /// rocprofv2 gives no addresses, so its rows get those that they would have at this size.
    const ASSUMED_BYTES: u64 = 4;

    let json: CodeJson = file.parse_json()?;
    let mut listing = Listing::default();
    for (index, row) in (0..).zip(json.code.iter().flatten()) {
        let mut line = index;
        let mut pc = Pc {
            object: 0,
            vaddr: ASSUMED_BYTES * (index + 1),
        };
        let is_of_rocprofv3 = row.has(code_cell::LATENCY);
        if is_of_rocprofv3 {
            line = row.number(code_cell::LINE);
            pc.object = row.number(code_cell::OBJECT);
            pc.vaddr = row.number(code_cell::VADDR);
        }
        listing.has_stalls = row.has(code_cell::IDLE);
        listing.line_addresses.insert(line, pc);
        listing.add_row(pc, row.instruction());
    }
    for row in &json.sqtt_funcmap {
        let object = row.number(marker_cell::OBJECT);
        listing.marker_names.entry(object).or_default().add(
            row.number(marker_cell::ID) as u32,
            row.text(marker_cell::KIND),
            row.text(marker_cell::NAME),
        );
    }
    Ok(listing)
}

/// The columns of rocprofv3's statistics for each instruction, or of those of `gpmu trace stats`.
struct ListingColumns {
    object: Column,
    vaddr: Column,
    text: Column,
    size: Column,
    source: Column,
    hits: Column,
    latency: Column,
    stall: Column,
    idle: Column,
}

impl ListingColumns {
    fn find(header: &Header) -> Self {
        Self {
            object: header.column(&["codeobj"]),
            vaddr: header.column(&["vaddr"]),
            text: header.column(&["instruction", "text"]),
            size: header.column(&["size"]),
            source: header.column(&["source"]),
            hits: header.column(&["hitcount", "hits"]),
            latency: header.column(&["latency"]),
            stall: header.column(&["stall"]),
            idle: header.column(&["idle"]),
        }
    }

    fn parse(&self, row: &Row<'_>) -> Option<(Pc, ListedInstruction)> {
        let pc = Pc {
            object: row.address(self.object)?,
            vaddr: row.address(self.vaddr)?,
        };
        let cost = Cost {
            hits: count(row, self.hits)?,
            latency: count(row, self.latency)?,
            stall: count(row, self.stall)?,
            idle: count(row, self.idle)?,
        };
        let instruction = ListedInstruction {
            text: row.text(self.text).into(),
            source: row.text(self.source).into(),
            size: row.integer(self.size).and_then(|size| size.try_into().ok()),
            cost,
            samples: None,
        };
        Some((pc, instruction))
    }
}

/// Parses a count, which is 0 if its cell is empty.
fn count(row: &Row<'_>, column: Column) -> Option<u64> {
    if row.bytes(column).is_empty() {
        return Some(0);
    }
    row.integer(column)
}

/// Whether a table has statistics for each instruction.
pub(crate) fn has_listing_columns(header: &Header) -> bool {
    let columns = ListingColumns::find(header);
    ![columns.object, columns.vaddr, columns.text].contains(&Column::ABSENT)
}

fn read_statistics(file: &InputFile, warnings: &mut Vec<String>) -> Result<Listing, ReadError> {
    const MALFORMED: RowError = RowError::Rule("its address and its counts must be whole numbers");

    let reader = Reader::open(file)?;
    let columns = ListingColumns::find(reader.header());
    let mut listing = Listing {
        has_stalls: columns.stall != Column::ABSENT,
        ..Listing::default()
    };
    reader.read_rows(warnings, |row| {
        let (pc, instruction) = columns.parse(row).ok_or(MALFORMED)?;
        listing.add_row(pc, instruction);
        Ok(())
    })?;
    Ok(listing)
}
