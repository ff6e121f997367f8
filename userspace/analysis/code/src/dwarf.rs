//! Source lines and inline stacks, from a code object's debug information.

use addr2line::gimli::{self, EndianSlice, LittleEndian};

use crate::{CodeObject, name};

/// Deeper stacks are cut.
const MAX_DEPTH: usize = 64;

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Frame {
    /// The file's path.
    pub file: String,
    /// The line, from 1; or 0 for code that belongs to no line.
    pub line: u32,
    /// The function, if that is known.
    pub function: Option<String>,
}

impl Frame {
    /// Reads `file:line` or `file:line:column`.
    pub fn parse(text: &str) -> Option<Self> {
        let split = |text| {
            str::rsplit_once(text, ':').and_then(|(file, line)| Some((file, line.parse().ok()?)))
        };
        let (file, line) = split(text.trim())?;
        let (file, line) = split(file).unwrap_or((file, line));
        Some(Self {
            file: file.into(),
            line,
            function: None,
        })
    }
}

impl std::fmt::Display for Frame {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The debug information of a code object.
pub struct Debug<'a>(addr2line::Context<EndianSlice<'a, LittleEndian>>);

impl<'a> Debug<'a> {
    /// Reads it, if there is any.
    pub fn of(object: &'a CodeObject) -> Option<Self> {
        object.section(".debug_line")?;
        let section = |id: gimli::SectionId| {
            Ok::<_, ()>(EndianSlice::new(
                object.section(id.name()).unwrap_or_default(),
                LittleEndian,
            ))
        };
        addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?)
            .ok()
            .map(Self)
    }

    /// The places of an instruction, innermost first.
    pub fn stack(&self, address: u64) -> Vec<Frame> {
        let Ok(mut frames) = self.0.find_frames(address).skip_all_loads() else {
            return Vec::new();
        };
        let frames = std::iter::from_fn(|| frames.next().ok()?)
            .take(MAX_DEPTH)
            .filter_map(|frame| {
                let (place, function) = (
                    frame.location?,
                    frame
                        .function
                        .and_then(|function| Some(name::demangle(&function.raw_name().ok()?))),
                );
                Some(Frame {
                    file: place.file?.into(),
                    line: place.line.unwrap_or(0),
                    function,
                })
            });
        frames.collect()
    }
}
