//! The machine code of a capture's kernels.

use gpmu_code::objdump::{self, Line};
use gpmu_code::{CodeObject, Function, name, target};

use crate::error::Error;
use crate::filter::NameFilter;
use crate::session::Session;
use crate::table::{Schema, Table, TableId, Unit};
use crate::threads;

/// The disassembly of one function.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The function's demangled name.
    pub function: String,
    /// The chip that it was compiled for.
    pub chip: String,
    /// The address of its first instruction in its code object.
    pub start: u64,
    /// The function's instructions, in order of address.
    pub lines: Vec<Line>,
}

impl Listing {
    /// Returns a row for each instruction.
    pub fn table(&self) -> Table {
        let mut schema = Schema::<Line>::default();
        schema.add("function", Unit::Kernel, |_| self.function.as_str());
        schema.add("arch", Unit::Text, |_| self.chip.as_str());
        schema.add("offset", Unit::Address, |line| self.offset(line));
        schema.add("vaddr", Unit::Address, |line| line.address);
        schema.add("size", Unit::Bytes, |line| line.size);
        schema.add("text", Unit::Code, |line| line.text.clone());
        schema.add("source", Unit::Code, |line| line.source.clone());
        schema.table(TableId::Listing, &self.lines)
    }

    /// Returns the distance of an instruction from the start of the function.
    pub fn offset(&self, line: &Line) -> u64 {
        line.address.saturating_sub(self.start)
    }
}

/// The wanted functions of one code object, in order of address. There is at least one.
#[derive(Clone, Debug)]
pub struct Functions<'a> {
    object: &'a CodeObject,
    functions: Vec<&'a Function>,
}

/// Yields the listings of each code object in turn. Several are disassembled at once.
pub fn disassemble_all(
    objects: &[Functions<'_>],
) -> impl Iterator<Item = Result<Vec<Listing>, Error>> {
    let disassemble = |functions: &Functions<'_>| {
        let listings = functions.disassemble();
        gpmu_progress::advance(1);
        listings
    };
    let batches = objects.chunks(threads::batch_length());
    batches.flat_map(move |batch| threads::map_in_parallel(batch, &disassemble))
}

impl Functions<'_> {
    /// Disassembles the functions, with one run of `llvm-objdump` for all of them.
    fn disassemble(&self) -> Result<Vec<Listing>, Error> {
        let ranges = self.functions.iter().map(|function| &function.range);
        let start = ranges.clone().map(|range| range.start).min().unwrap_or(0);
        let end = ranges.map(|range| range.end).max().unwrap_or(0);
        let lines = objdump::disassemble(self.object, start..end)?;
        let mut listings = Vec::new();
        for function in &self.functions {
            let from = lines.partition_point(|line| line.address < function.range.start);
            let to = lines.partition_point(|line| line.address < function.range.end);
            listings.push(Listing {
                function: name::demangle(&function.symbol),
                chip: self.object.chip.clone(),
                start: function.range.start,
                lines: lines.get(from..to).unwrap_or_default().to_vec(),
            });
        }
        Ok(listings)
    }
}

impl Session {
    /// Returns the functions that match, grouped by code object. There is at least one.
    ///
    /// If the user named a chip, code that cannot run on it is left out.
    pub fn functions(&self, filter: NameFilter<'_>) -> Result<Vec<Functions<'_>>, Error> {
        let objects = &self.profile().code;
        if objects.is_empty() {
            return Err(Error::NoCode {
                input: self.name().to_owned(),
            });
        }
        let mut found = Vec::new();
        for object in objects {
            let can_run = self
                .arch()
                .is_none_or(|chip| target::runs_on(&object.chip, chip));
            let functions: Vec<&Function> = object
                .functions
                .iter()
                .filter(|function| filter.matches_symbol(&function.symbol))
                .collect();
            if can_run && !functions.is_empty() {
                found.push(Functions { object, functions });
            }
        }
        if found.is_empty() {
            return Err(Error::NoSuchFunction);
        }
        Ok(found)
    }

    /// Disassembles the first function that matches.
    pub fn listing(&self, filter: NameFilter<'_>) -> Result<Listing, Error> {
        let mut first = self.functions(filter)?.swap_remove(0);
        first.functions.truncate(1);
        first.disassemble()?.pop().ok_or(Error::NoSuchFunction)
    }
}
