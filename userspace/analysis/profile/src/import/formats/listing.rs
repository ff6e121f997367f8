//! The listings of a thread trace: rocprofv3's `code.json`, and statistics for each instruction in
//! CSV. Both are only given to their run here, and are parsed when the run is read.

use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::producer::lists_gpus_of;
use crate::input::InputFile;
use crate::trace::has_listing_columns;

/// The files of a `ui_output` folder whose names are always the same.
const UI_FILES: [&str; 4] = [
    "filenames.json",
    "occupancy.json",
    "realtime.json",
    "snapshots.json",
];

pub(super) const CODE_JSON: Format = Format {
    signs: &[Sign::Signature(is_code_json)],
    import,
    is_companion: Some(is_ui_file),
};

pub(super) const STATISTICS: Format = Format {
    signs: &[Sign::Columns(has_listing_columns)],
    import,
    is_companion: Some(lists_gpus_of),
};

/// The file has its usual name, or else its first member is `code`.
fn is_code_json(file: &InputFile) -> bool {
    let Some(members) = file.head.trim_ascii_start().strip_prefix(b"{") else {
        return false;
    };
    file.name() == "code.json" || members.trim_ascii_start().starts_with(b"\"code\"")
}

fn is_ui_file(_named: &str, sibling: &str) -> bool {
    let is_of_an_engine = sibling.starts_with("se") && sibling.ends_with(".json");
    is_of_an_engine || sibling.starts_with("source_") || UI_FILES.contains(&sibling)
}

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    import.runs.add_listing(file);
    Ok(())
}
