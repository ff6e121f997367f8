//! The CSV files that come with thread traces.

use gpmu_sqtt::{Load, Pc};

use super::left_out;
use super::reader::Reader;
use super::row::Row;
use crate::import::samples::{Sampled, Site, State};
use crate::input::Entry;
use crate::trace::Cost;
use crate::trace::listing::{self, Listing};

pub(super) const TEXT: &[&str] = &["instruction", "text"];

/// A whole number, in decimal or after `0x`.
fn address(row: &Row<'_>, column: usize) -> Option<u64> {
    let text = row.text(column).to_lowercase();
    text.strip_prefix("0x").map_or_else(
        || row.integer(column),
        |digits| u64::from_str_radix(digits, 16).ok(),
    )
}

/// Statistics for each instruction: rocprofv3's, or those of `gpmu trace stats`.
pub(crate) fn listing(entry: &Entry, problems: &mut Vec<String>) -> Result<Listing, String> {
    let reader = Reader::open(&entry.path)?;
    let at = |names: &[&str]| reader.column(names).unwrap_or(usize::MAX);
    let [object, vaddr, size, source, latency, stall, idle] = [
        "codeobj", "vaddr", "size", "source", "latency", "stall", "idle",
    ]
    .map(|name| at(&[name]));
    let (text, hits) = (at(TEXT), at(&["hitcount", "hits"]));
    let mut listing = Listing {
        has_stalls: stall != usize::MAX,
        ..Listing::default()
    };
    reader.for_each(|row, number| {
        let count = |column| {
            if row.bytes(column).is_empty() {
                Some(0)
            } else {
                row.integer(column)
            }
        };
        let cost = || {
            Some(Cost {
                hits: count(hits)?,
                latency: count(latency)?,
                stall: count(stall)?,
                idle: count(idle)?,
            })
        };
        let Some(((object, vaddr), cost)) =
            address(row, object).zip(address(row, vaddr)).zip(cost())
        else {
            return problems.push(left_out(
                entry,
                number,
                "its address and its counts must be whole numbers",
            ));
        };
        let (text, source, size) = (
            row.text(text).into(),
            row.text(source).into(),
            row.integer(size).and_then(|size| size.try_into().ok()),
        );
        listing.add(
            Pc { object, vaddr },
            listing::Row {
                text,
                source,
                size,
                cost,
                samples: None,
            },
        );
    })?;
    Ok(listing)
}

/// `code_objects.csv`: each load, whose size is 0 if it is not given, and the name of its file.
pub(crate) fn loads(
    entry: &Entry,
    problem: &mut dyn FnMut(String),
) -> Result<Vec<(Load, String)>, String> {
    let (reader, mut loads) = (Reader::open(&entry.path)?, Vec::new());
    let [id, file, base, size] = ["id", "file", "load_base", "load_size"]
        .map(|name| reader.column(&[name]).unwrap_or(usize::MAX));
    reader.for_each(|row, number| match (address(row, id), address(row, base)) {
        (Some(object @ 1..), Some(base)) => loads.push((
            Load {
                object,
                base,
                size: address(row, size).unwrap_or(0),
            },
            row.text(file).into(),
        )),
        _ => problem(left_out(
            entry,
            number,
            "it needs an id above 0, and a load_base such as 0x7f0000000000",
        )),
    })?;
    Ok(loads)
}

/// The samples of PC sampling, by instruction.
pub(crate) fn samples(entry: &Entry, problem: &mut dyn FnMut(String)) -> Result<Listing, String> {
    let reader = Reader::open(&entry.path)?;
    let width = reader.header.len();
    let [time, text, comment, issued, reason] = [
        "sample_timestamp",
        "instruction",
        "instruction_comment",
        "wave_issued_instruction",
        "stall_reason",
    ]
    .map(|name| reader.column(&[name]).unwrap_or(usize::MAX));
    let mut sampled = Sampled::default();
    reader.for_each(|row, number| {
        if let Err(why) = row.check_width(width) {
            problem(left_out(entry, number, &why));
            return;
        }
        if row.real(time).is_err() && row.timestamp(time).is_none() {
            problem(left_out(entry, number, "its Sample_Timestamp is no number"));
            return;
        }
        let reason = row.text(reason);
        let state = match row.integer(issued) {
            None => State::Unknown,
            Some(0) => State::Stalled(&reason),
            Some(_) => State::Issued,
        };
        sampled.add(
            Site {
                pc: None,
                text: row.text(text).into(),
                source: row.text(comment).into(),
            },
            state,
        );
    })?;
    sampled
        .into_listing()
        .ok_or("it has no samples; sample more often, or run the kernel for longer".into())
}
