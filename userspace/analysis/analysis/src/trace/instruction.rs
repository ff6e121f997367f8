//! How the rows of a table name an instruction.

use gpmu_profile::trace::Line;
use serde::Serialize;

/// The index of a trace's first line, which stands for all events whose address is not known.
pub(super) const UNKNOWN_LINE: u32 = 0;

/// The address and the text of an instruction.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct InstructionRef {
    /// The id of the code object that holds the instruction, or 0 if the input has no addresses.
    pub codeobj: u64,
    /// The instruction's address in its code object, in bytes, or 0 if the input has no addresses.
    pub vaddr: u64,
    /// The instruction's assembly, or its class in angle brackets if there is no disassembly.
    pub text: String,
}

impl From<&Line> for InstructionRef {
    fn from(line: &Line) -> Self {
        let pc = line.address().unwrap_or_default();
        Self {
            codeobj: pc.object,
            vaddr: pc.vaddr,
            text: line.shown(),
        }
    }
}

/// The name of an instruction's function, if it is known.
pub(super) fn function_name(line: &Line) -> Option<String> {
    (!line.function.is_empty()).then(|| line.function.to_string())
}

/// The last component of the path of a source file.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}
