//! rocprofiler-sdk's YAML, in its two layouts.
//!
//! ```text
//! # Since 2025: a list.                  # In 2024: a map.
//! rocprofiler-sdk:                       WAVES:
//!   counters:                              architectures:
//!     - name: WAVES                          gfx90a/gfx942:
//!       definitions:                           expression: reduce(SQ_WAVES, sum)
//!         - architectures: [gfx942]
//!           expression: reduce(SQ_WAVES, sum)
//! ```

use std::collections::BTreeMap;

use serde::Deserialize;

use super::content::{Content, FileDefinition, FileError, Variant};

/// The YAML parser takes quadratic time over nested brackets, before it can refuse them.
const MAX_OPEN_BRACKETS: usize = 256;

/// A file with the list layout.
#[derive(Deserialize)]
#[serde(expecting = "a map with the key rocprofiler-sdk")]
struct ListFile {
    #[serde(rename = "rocprofiler-sdk")]
    content: Content,
}

/// The value of one name in the map layout.
#[derive(Deserialize)]
#[serde(expecting = "a definition with architectures")]
struct MapEntry {
    /// Each key is a list of chips with slashes between them.
    architectures: BTreeMap<String, Variant>,
    description: Option<String>,
}

fn check_bracket_depth(text: &str) -> Result<(), FileError> {
    let mut open = 0usize;
    for (number, line) in (1..).zip(text.lines()) {
        for byte in line.bytes() {
            match byte {
                b'[' | b'{' => open += 1,
                b']' | b'}' => open = open.saturating_sub(1),
                _ => {}
            }
            if open > MAX_OPEN_BRACKETS {
                return Err(FileError::TooManyBrackets {
                    line: number,
                    max: MAX_OPEN_BRACKETS,
                });
            }
        }
    }
    Ok(())
}

fn parse_map_layout(text: &str) -> Result<Content, FileError> {
    let entries: BTreeMap<String, MapEntry> = serde_norway::from_str(text)?;
    let mut content = Content::default();
    for (name, entry) in entries {
        let mut variants = Vec::new();
        for (chips, mut variant) in entry.architectures {
            variant.architectures = chips.split('/').map(|chip| chip.trim().into()).collect();
            variants.push(variant);
        }
        content.counters.push(FileDefinition {
            name,
            description: entry.description,
            variants,
        });
    }
    Ok(content)
}

pub(super) fn parse(text: &str) -> Result<Content, FileError> {
    check_bracket_depth(text)?;
    if text.contains("rocprofiler-sdk:") || text.contains("\"rocprofiler-sdk\"") {
        let file: ListFile = serde_norway::from_str(text)?;
        return Ok(file.content);
    }
    parse_map_layout(text)
}
