//! `code_objects.csv`, which says where each code object was loaded, for streams that do not.

use gpmu_sqtt::Load;

use crate::csv::{Reader, RowError};
use crate::error::ReadError;
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::producer::lists_gpus_of;
use crate::import::runs::ListedLoad;
use crate::input::InputFile;

const ID: &[&str] = &["id"];
const BASE: &[&str] = &["load_base"];
const MALFORMED: RowError =
    RowError::Rule("it needs an id above 0, and a load_base such as 0x7f0000000000");

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Columns(|header| header.has(ID) && header.has(BASE))],
    import,
    is_companion: Some(lists_gpus_of),
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let reader = Reader::open(file)?;
    let id = reader.header().column(ID);
    let base = reader.header().column(BASE);
    let size = reader.header().column(&["load_size"]);
    let path = reader.header().column(&["file"]);

    let mut loads = Vec::new();
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        let load = Load {
            object: row.address(id).filter(|&id| id > 0).ok_or(MALFORMED)?,
            base: row.address(base).ok_or(MALFORMED)?,
            size: row.address(size).unwrap_or(0),
        };
        let path = row.text(path).into();
        loads.push(ListedLoad { load, path });
        Ok(())
    });
    import.profile.add_problems(warnings);
    outcome?;
    import.runs.code.add_loads(file, loads);
    Ok(())
}
