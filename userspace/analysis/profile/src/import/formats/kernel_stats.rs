//! The statistics of kernels: rocprofv3's `kernel_stats.csv`, and rocprof's `results.stats.csv`.
//!
//! They say less than a kernel trace, and so are used only where the input has none.

use crate::calls::Api;
use crate::csv::{Column, Header, Reader, Row, RowError};
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::input::InputFile;
use crate::model::{KernelTotal, MAX_NS, Name};

const NAME: &[&str] = &["name"];
const CALLS: &[&str] = &["calls"];
const TOTAL: &[&str] = &["totaldurationns", "sum(ns)"];

/// The statistics of other things have the same columns. Their files' names end like this.
const OTHER_STATISTICS: [&str; 8] = [
    "api_stats.csv",
    "domain_stats.csv",
    "copy_stats.csv",
    "memory_stats.csv",
    "allocation_stats.csv",
    "hip_stats.csv",
    "hsa_stats.csv",
    "kfd_stats.csv",
];
const NOT_OF_KERNELS: &str =
    "it has only statistics, and none of kernels; give the trace that they were made from";

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Columns(|header| {
        header.has(NAME) && header.has(CALLS) && header.has(TOTAL)
    })],
    import,
    is_companion: None,
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let name = file.name();
    if OTHER_STATISTICS.iter().any(|end| name.ends_with(end)) {
        import.unread.add(file, NOT_OF_KERNELS);
        return Ok(());
    }
    // This format is imported after all that have dispatches.
    let parts = import.parts.parts.iter();
    let mut traces = parts.filter(|part| !part.events.dispatches.is_empty());
    if traces.clone().next().is_some() {
        if !traces.any(|part| part.producer.folder == file.folder()) {
            let why = "it has only statistics, which are not added to traces; name it itself";
            import.unread.add(file, why);
        }
        return Ok(());
    }

    let mut reader = Reader::open(file)?;
    reader.allow_raw_quotes(NAME);
    let columns = Columns::find(reader.header());
    let profile = &mut import.profile;
    let mut totals = Vec::new();
    let mut has_kernels = name.ends_with("kernel_stats.csv");
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        row.check_width()?;
        let kernel = row.text(columns.name);
        totals.push(columns.parse(row, profile.names.add(&kernel))?);
        has_kernels |= !is_call_or_copy(&kernel);
        Ok(())
    });
    profile.add_problems(warnings);
    if has_kernels {
        profile.kernel_totals.append(&mut totals);
    } else {
        import.unread.add(file, NOT_OF_KERNELS);
    }
    outcome
}

/// Tells what a file is about that has been renamed.
fn is_call_or_copy(name: &str) -> bool {
    let is_api = matches!(
        Api::from_prefix(name.trim_start_matches('_')),
        Api::Hip | Api::Hsa
    );
    (is_api && !name.contains('(')) || name.starts_with("MEMORY_")
}

struct Columns {
    name: Column,
    calls: Column,
    total: Column,
    min: Column,
    max: Column,
    stddev: Column,
}

impl Columns {
    fn find(header: &Header) -> Self {
        Self {
            name: header.column(NAME),
            calls: header.column(CALLS),
            total: header.column(TOTAL),
            min: header.column(&["minns"]),
            max: header.column(&["maxns"]),
            stddev: header.column(&["stddev"]),
        }
    }

    fn parse(&self, row: &Row<'_>, name: Name) -> Result<KernelTotal, RowError> {
        if row.bytes(self.name).eq_ignore_ascii_case(b"total") {
            return Err(RowError::Rule("it is a spreadsheet's total"));
        }
        let calls = row.real(self.calls)? as u64;
        let total_ns = row.timestamp(self.total)?;
        if !(1..=u32::MAX.into()).contains(&calls) || total_ns > MAX_NS {
            return Err(RowError::Rule("its calls or its total cannot be true"));
        }
        let within_total = |column| row.integer(column).filter(|&ns| ns <= total_ns);
        let stddev_ns = row.real(self.stddev).ok();
        Ok(KernelTotal {
            name,
            calls,
            total_ns,
            min_ns: within_total(self.min),
            max_ns: within_total(self.max),
            stddev_ns: stddev_ns.filter(|&ns| calls > 1 && ns >= 0.0),
        })
    }
}
