//! Users' definition files: rocprofiler-sdk's YAML of 2024, 2025 and 2026, and the older XML.

mod content;
mod xml;
mod yaml;

use self::content::{Content, FileError};
pub(crate) use self::content::{Dialect, FileDefinition, FirmwareRestriction, Variant};

/// The most bytes in a definition file.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

/// Reads a file of any of the formats. Its first line that is no comment tells XML from YAML.
pub(crate) fn parse(text: &str) -> Result<Content, FileError> {
    let first_line = text
        .lines()
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))
        .ok_or(FileError::NoDefinitions)?;
    let content = if first_line.starts_with('<') {
        xml::parse(text)?
    } else {
        yaml::parse(text)?
    };
    if content.counters.is_empty() {
        return Err(FileError::NoDefinitions);
    }
    Ok(content)
}
