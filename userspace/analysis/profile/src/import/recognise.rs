//! Tells the format of a file, or the reason why it is not read.

use super::format::{Format, Sign};
use super::formats::FORMATS;
use super::refusals::{self, Refusal};
use crate::csv::{Header, Reader};
use crate::error::ReadError;
use crate::input::InputFile;

/// A format, with its position in [`FORMATS`], which is the order of importing.
#[derive(Clone, Copy)]
pub(super) struct Recognised {
    pub(super) order: usize,
    pub(super) format: &'static Format,
}

/// Finds the format of a file. The surest evidence is tried first.
pub(super) fn recognise(file: &InputFile) -> Result<Recognised, Refusal> {
    let has_signature = |sign: &Sign| matches!(sign, Sign::Signature(test) if test(file));
    if let Some(recognised) = first_format_with(has_signature) {
        return Ok(recognised);
    }
    refusals::check_file(file)?;

    let header = csv_header(file);
    if let Ok(Some(header)) = &header {
        refusals::check_table(header)?;
        let has_columns = |sign: &Sign| matches!(sign, Sign::Columns(test) if test(header));
        if let Some(recognised) = first_format_with(has_columns) {
            return Ok(recognised);
        }
    }

    let has_resemblance = |sign: &Sign| matches!(sign, Sign::Resemblance(test) if test(file));
    if let Some(recognised) = first_format_with(has_resemblance) {
        return Ok(recognised);
    }
    Err(match header {
        Ok(Some(header)) => refusals::explain_unknown_table(&header),
        Ok(None) => Refusal::UnknownFormat,
        Err(error) => Refusal::Unreadable(error),
    })
}

fn first_format_with(is_shown: impl Fn(&Sign) -> bool) -> Option<Recognised> {
    let mut formats = FORMATS.iter().enumerate();
    let (order, format) = formats.find(|(_, format)| format.signs.iter().any(&is_shown))?;
    Some(Recognised { order, format })
}

/// Reads the header of a file, unless the file is plainly no CSV.
fn csv_header(file: &InputFile) -> Result<Option<Header>, ReadError> {
    if file.is_binary() || file.is_json() {
        return Ok(None);
    }
    Ok(Some(Reader::open(file)?.into_header()))
}
