//! The code of a run: its code objects, and where one is missing its listing.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use gpmu_code::{CodeObject, name};
use gpmu_sqtt::isa::{Class, Instruction};
use gpmu_sqtt::{Code, Generation, Load, Pc};

use super::listing::Listing;
use super::{MarkerNames, Run};

/// No instruction is longer.
const MAX_SIZE: u64 = 20;

pub(super) struct Program<'a> {
    pub(super) run: &'a Run,
    pub(super) listing: Listing,
    generation: Generation,
    labels: HashMap<(u64, String), u64>,
}

impl<'a> Program<'a> {
    pub(super) fn new(run: &'a Run, listing: Listing, generation: Generation) -> Self {
        let labels = listing
            .symbols
            .iter()
            .map(|(pc, (label, _))| ((pc.object, label.clone()), pc.vaddr))
            .collect();
        Self {
            run,
            listing,
            generation,
            labels,
        }
    }

    pub(super) fn object(&self, id: u64) -> Option<&'a CodeObject> {
        self.run.objects.get(&id).map(|object| &**object)
    }

    /// Whether the run came with any code object or listing.
    pub(super) fn has_code(&self) -> bool {
        !self.run.objects.is_empty() || !self.listing.rows.is_empty()
    }

    pub(super) fn marker_names(&self) -> BTreeMap<u64, MarkerNames> {
        let sections = self.run.objects.iter().filter_map(|(&id, object)| {
            Some((id, MarkerNames::parse(object.section(".sqtt_funcmap")?)))
        });
        self.listing
            .marker_names
            .clone()
            .into_iter()
            .chain(sections)
            .collect()
    }

    /// The name and the addresses of the function that has an address.
    pub(super) fn function(&self, pc: Pc) -> Option<(String, Range<u64>)> {
        if let Some(function) = self
            .object(pc.object)
            .and_then(|object| object.function_at(pc.vaddr))
        {
            // Every Vulkan shader of a stage has the same symbol.
            return Some((
                self.pipeline(pc)
                    .unwrap_or_else(|| name::demangle(&function.symbol)),
                function.range.clone(),
            ));
        }
        let symbols = &self.listing.symbols;
        let (start, (_, name)) = symbols
            .range(..=pc)
            .next_back()
            .filter(|(start, _)| start.object == pc.object)?;
        let end = symbols
            .range(pc..)
            .find(|(next, _)| **next > pc)
            .filter(|(next, _)| next.object == pc.object);
        Some((
            name.clone(),
            start.vaddr..end.map_or(u64::MAX, |(next, _)| next.vaddr),
        ))
    }

    fn pipeline(&self, pc: Pc) -> Option<String> {
        self.run
            .vulkan
            .as_ref()?
            .pipelines
            .get(&pc.object)
            .map(|&hash| super::radv::pipeline_name(hash))
    }

    pub(super) fn metadata(&self, entry: Pc) -> Option<gpmu_code::Kernel> {
        let object = self.object(entry.object)?;
        let symbol = &object.function_at(entry.vaddr)?.symbol;
        object
            .kernels
            .iter()
            .find(|kernel| kernel.symbol == *symbol)
            .cloned()
    }

    /// What to call the kernel that starts at an address.
    pub(super) fn kernel_name(&self, entry: Pc) -> String {
        match (
            self.pipeline(entry)
                .or_else(|| Some(self.function(entry)?.0)),
            entry,
        ) {
            (Some(name), _) => name,
            (
                None,
                Pc {
                    object: 0,
                    vaddr: 0,
                },
            ) => "unknown kernel".into(),
            (None, Pc { object: 0, vaddr }) => format!("kernel at {vaddr:#x}"),
            (None, Pc { object, vaddr }) => format!("kernel at {vaddr:#x} of code object {object}"),
        }
    }

    fn listed(&self, pc: Pc) -> Option<Instruction> {
        let mut rows = self.listing.rows.range(pc..);
        let (_, row) = rows.next().filter(|(at, _)| **at == pc)?;
        let distance = rows
            .next()
            .filter(|(next, _)| next.object == pc.object)
            .map(|(next, _)| next.vaddr - pc.vaddr);
        let size = row.size.filter(|&size| size > 0).or(distance
            .filter(|&bytes| bytes <= MAX_SIZE)
            .map(|bytes| bytes as u8));
        let mut instruction = Instruction::parse(self.generation, &row.text, size.unwrap_or(4));
        if instruction.class == Class::Branch && instruction.jump.is_none() {
            let target = row
                .text
                .split_whitespace()
                .nth(1)
                .and_then(|label| self.labels.get(&(pc.object, label.into())));
            instruction.jump = target.and_then(|target| {
                (target.wrapping_sub(pc.vaddr) as i64 / 4 - 1)
                    .try_into()
                    .ok()
            });
        }
        Some(instruction)
    }
}

impl Code for Program<'_> {
    fn instruction(&self, pc: Pc) -> Option<Instruction> {
        let bytes = self
            .object(pc.object)
            .and_then(|object| object.code_at(pc.vaddr));
        bytes
            .and_then(|bytes| Instruction::decode(self.generation, bytes))
            .or_else(|| self.listed(pc))
    }

    fn loads(&self) -> &[Load] {
        &self.run.loads
    }
}
