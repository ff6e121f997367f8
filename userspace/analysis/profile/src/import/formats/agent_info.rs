//! rocprofv3's `agent_info.csv`, which has a row for each CPU and GPU of the machine.

use crate::csv::Reader;
use crate::error::ReadError;
use crate::import::agents::{Agent, Properties};
use crate::import::context::Import;
use crate::import::format::{Format, Sign};
use crate::import::producer::lists_gpus_of;
use crate::input::InputFile;

pub(super) const FORMAT: Format = Format {
    signs: &[Sign::Columns(|header| {
        header.has(&["agent_type"]) && header.has(&["simd_count"])
    })],
    import,
    is_companion: Some(lists_gpus_of),
};

fn import(import: &mut Import<'_>, file: &InputFile) -> Result<(), ReadError> {
    let reader = Reader::open(file)?;
    let header = reader.header().clone();
    let agents = import.parts.agent_list(file);
    let mut warnings = Vec::new();
    let outcome = reader.read_rows(&mut warnings, |row| {
        let properties = Properties::from_row(&header, row);
        agents.extend(Agent::from_rocprofv3(&properties));
        Ok(())
    });
    import.profile.add_problems(warnings);
    outcome
}
