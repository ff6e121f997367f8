//! Maps addresses to source lines and inline stacks, with a code object's DWARF debug information.

use std::fmt;

use addr2line::gimli::{self, EndianSlice, LittleEndian};

#[allow(deprecated)]
pub use crate::compat::Debug;
use crate::elf::CodeObject;
use crate::name;

/// An inline stack is cut off after this many frames.
const MAX_DEPTH: usize = 64;

type Section<'a> = EndianSlice<'a, LittleEndian>;

/// A location in the source code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Frame {
    /// The path of the source file.
    pub file: String,
    /// The line number, counted from 1. Code that belongs to no line has 0, as in DWARF.
    pub line: u32,
    /// The demangled name of the function, if it is known.
    pub function: Option<String>,
}

impl Frame {
    /// Parses `file:line` or `file:line:column`. The column is dropped.
    pub fn parse(text: &str) -> Option<Self> {
        let (head, last_number) = split_trailing_number(text.trim())?;
        // If another number comes before the last, that is the line, and the last is the column.
        let (file, line) = split_trailing_number(head).unwrap_or((head, last_number));
        Some(Self {
            file: file.into(),
            line,
            function: None,
        })
    }

    /// Converts a frame of `addr2line`, unless it has no file.
    fn from_dwarf(frame: addr2line::Frame<'_, Section<'_>>) -> Option<Self> {
        let location = frame.location?;
        let function = frame.function.as_ref();
        let symbol = function.and_then(|function| function.raw_name().ok());
        Some(Self {
            file: location.file?.into(),
            line: location.line.unwrap_or(0),
            function: symbol.map(|symbol| name::demangle(&symbol)),
        })
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Splits `text:12` into `text` and 12.
pub(crate) fn split_trailing_number(text: &str) -> Option<(&str, u32)> {
    let (head, number) = text.rsplit_once(':')?;
    Some((head, number.parse().ok()?))
}

/// The reason that a code object gives no source lines.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DwarfError {
    /// The code object has no `.debug_line` section.
    #[error("the code object has no debug information; compile it with -g")]
    Missing,
    /// The DWARF sections do not parse.
    #[error("the debug information of the code object is damaged: {cause}")]
    Damaged {
        /// The message of the DWARF parser.
        cause: String,
    },
}

impl DwarfError {
    fn damaged(error: gimli::Error) -> Self {
        Self::Damaged {
            cause: error.to_string(),
        }
    }
}

/// The debug information of a code object.
pub struct DebugInfo<'a> {
    context: addr2line::Context<Section<'a>>,
}

impl<'a> DebugInfo<'a> {
    /// Reads the DWARF sections of a code object.
    pub fn load(object: &'a CodeObject) -> Result<Self, DwarfError> {
        if object.section(".debug_line").is_none() {
            return Err(DwarfError::Missing);
        }
        let dwarf = gimli::Dwarf::load(|id| {
            let bytes = object.section(id.name()).unwrap_or_default();
            Ok::<_, DwarfError>(EndianSlice::new(bytes, LittleEndian))
        })?;
        let context = addr2line::Context::from_dwarf(dwarf).map_err(DwarfError::damaged)?;
        Ok(Self { context })
    }

    /// Returns the inline stack of the instruction at `address`, with the innermost frame first.
    /// Where the debug information is damaged, the stack ends early.
    pub fn stack(&self, address: u64) -> Vec<Frame> {
        let mut stack = Vec::new();
        let Ok(mut frames) = self.context.find_frames(address).skip_all_loads() else {
            return stack;
        };
        for _ in 0..MAX_DEPTH {
            let Ok(Some(frame)) = frames.next() else {
                break;
            };
            if let Some(frame) = Frame::from_dwarf(frame) {
                stack.push(frame);
            }
        }
        stack
    }
}
