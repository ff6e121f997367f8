//! Deprecated names, which keep programs that were written for version 0.1.0 compiling.

use std::ops::Range;

use crate::CodeObject;
use crate::bundle;
use crate::dwarf::DebugInfo;
use crate::objdump::{self, Line};
use crate::occupancy::{Occupancy, Resources};

#[deprecated(note = "use `bundle::is_bundle`")]
#[doc(hidden)]
pub fn is_one(bytes: &[u8]) -> bool {
    bundle::is_bundle(bytes)
}

#[deprecated(note = "use `bundle::for_each_code_object`")]
#[doc(hidden)]
pub fn visit(file: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), String> {
    bundle::for_each_code_object(file, found).map_err(|error| error.to_string())
}

#[deprecated(note = "use `objdump::disassemble`")]
#[doc(hidden)]
pub fn list(object: &CodeObject, range: Range<u64>) -> Result<Vec<Line>, String> {
    objdump::disassemble(object, range).map_err(|error| error.to_string())
}

#[deprecated(note = "use `Occupancy::compute`")]
#[doc(hidden)]
pub fn occupancy(chip: &str, used: &Resources) -> Result<Occupancy, String> {
    Occupancy::compute(chip, used).map_err(|error| error.to_string())
}

impl CodeObject {
    #[deprecated(note = "use `CodeObject::has_header`")]
    #[doc(hidden)]
    pub fn is_one(bytes: &[u8]) -> bool {
        Self::has_header(bytes)
    }

    #[deprecated(note = "use `CodeObject::from_bytes`")]
    #[doc(hidden)]
    pub fn parse(origin: &str, bytes: &[u8]) -> Result<Self, String> {
        Self::from_bytes(origin, bytes).map_err(|error| error.to_string())
    }
}

#[deprecated(note = "use `DebugInfo`")]
#[doc(hidden)]
pub type Debug<'a> = DebugInfo<'a>;

impl<'a> DebugInfo<'a> {
    #[deprecated(note = "use `DebugInfo::load`")]
    #[doc(hidden)]
    pub fn of(object: &'a CodeObject) -> Option<Self> {
        Self::load(object).ok()
    }
}
