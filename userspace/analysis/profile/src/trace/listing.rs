//! A listing: the instructions of a run as text, with the figures that rocprofv3 gave them.
//!
//! It stands in for the code objects where those are missing, and for the streams too.

use std::collections::BTreeMap;

use gpmu_sqtt::Pc;

use super::cost::{Cost, Samples};
use super::markers::MarkerNames;

/// One row of a listing.
#[derive(Clone, Debug, Default)]
pub(crate) struct ListedInstruction {
    pub(crate) text: String,
    /// The inline stack, as places of the form `file:line` that are joined by ` -> `.
    pub(crate) source: String,
    /// The size in bytes, if the listing gives it.
    pub(crate) size: Option<u8>,
    pub(crate) cost: Cost,
    pub(crate) samples: Option<Samples>,
}

/// The start of a function, or a label.
#[derive(Clone, Debug)]
pub(super) struct Symbol {
    /// The name by which branches refer to the symbol.
    pub(super) mangled: String,
    pub(super) demangled: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Listing {
    pub(crate) instructions: BTreeMap<Pc, ListedInstruction>,
    pub(super) symbols: BTreeMap<Pc, Symbol>,
    /// The address of each of the line numbers by which wave files refer to instructions.
    pub(super) line_addresses: BTreeMap<u64, Pc>,
    /// Whether the costs have stall and idle cycles, which older listings lack.
    pub(super) has_stalls: bool,
    /// The names of the markers of each code object, by its id.
    pub(super) marker_names: BTreeMap<u64, MarkerNames>,
}

impl Listing {
    /// Adds a row of a file. A row whose text starts with `;` is a symbol, and has its demangled
    /// name in place of a source.
    pub(super) fn add_row(&mut self, pc: Pc, row: ListedInstruction) {
        let Some(name) = row.text.trim_start().strip_prefix(';') else {
            self.instructions.insert(pc, row);
            return;
        };
        let mangled = name.trim().to_owned();
        let demangled = if row.source.is_empty() {
            gpmu_code::name::demangle(&mangled)
        } else {
            row.source
        };
        self.symbols.insert(pc, Symbol { mangled, demangled });
    }
}
