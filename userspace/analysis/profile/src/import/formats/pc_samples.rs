//! rocprofv3's `pc_sampling_*.csv`, which has a row for each sample of a wave's program counter.

use crate::csv::{Reader, RowError};
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::producer::lists_gpus_of;
use crate::import::samples::{SampleHistogram, SampleSite, WaveActivity};
use crate::input::InputFile;

const TIMESTAMP: &[&str] = &["sample_timestamp"];
const INSTRUCTION: &[&str] = &["instruction"];

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Columns(|header| {
        header.has(TIMESTAMP) && header.has(INSTRUCTION)
    })],
    import,
    is_companion: Some(lists_gpus_of),
};

#[derive(Debug, thiserror::Error)]
#[error("it has no samples; sample more often, or run the kernel for longer")]
struct NoSamples;

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let reader = Reader::open(file)?;
    let header = reader.header();
    let timestamp = header.column(TIMESTAMP);
    let instruction = header.column(INSTRUCTION);
    let source = header.column(&["instruction_comment"]);
    let issued = header.column(&["wave_issued_instruction"]);
    let stall_reason = header.column(&["stall_reason"]);

    let mut histogram = SampleHistogram::default();
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        row.check_width()?;
        // The time is not used, but a row without one is no sample.
        if row.real(timestamp).is_err() && row.timestamp(timestamp).is_err() {
            return Err(RowError::Rule("its Sample_Timestamp is no number"));
        }
        let site = SampleSite {
            pc: None,
            text: row.text(instruction).into(),
            source: row.text(source).into(),
        };
        let reason = row.text(stall_reason);
        let activity = match row.integer(issued) {
            None => WaveActivity::Unknown,
            Some(0) => WaveActivity::Stalled(&reason),
            Some(_) => WaveActivity::Issued,
        };
        histogram.add(site, activity, 1);
        Ok(())
    });
    let has_bad_rows = !warnings.is_empty();
    import.profile.add_problems(warnings);
    outcome?;
    match histogram.into_listing() {
        Some(listing) => import.runs.add_pc_samples(file, listing),
        // The warnings give the cause, which more samples would not mend.
        None if has_bad_rows => {}
        None => return Err(ReadError::format(NoSamples)),
    }
    Ok(())
}
