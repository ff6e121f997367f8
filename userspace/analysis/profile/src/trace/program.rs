//! The code that a run ran. Each question about an address is answered from the code object, or
//! from the listing where that is missing.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Range};

use gpmu_code::CodeObject;
use gpmu_sqtt::isa::{Class, Instruction};
use gpmu_sqtt::{Code, Generation, Load, Pc};

use super::listing::Listing;
use super::markers::{self, MarkerNames};
use super::run::Run;
use super::vulkan::pipeline_name;

/// No instruction is longer than this.
const MAX_INSTRUCTION_BYTES: u64 = 20;
/// The size of the shortest instruction, and the unit in which branches count.
const WORD_BYTES: u8 = 4;

/// A function, and its addresses in its code object.
pub(super) struct Function {
    pub(super) name: String,
    pub(super) range: Range<u64>,
}

pub(super) struct Program<'a> {
    pub(super) run: &'a Run,
    pub(super) listing: Listing,
    generation: Generation,
    /// The address of each symbol of the listing, by its code object and its name.
    labels: HashMap<(u64, String), u64>,
}

impl<'a> Program<'a> {
    pub(super) fn new(run: &'a Run, listing: Listing, generation: Generation) -> Self {
        let mut labels = HashMap::new();
        for (pc, symbol) in &listing.symbols {
            labels.insert((pc.object, symbol.mangled.clone()), pc.vaddr);
        }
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
        !self.run.objects.is_empty() || !self.listing.instructions.is_empty()
    }

    /// Returns the names of the markers of each code object, by its id.
    pub(super) fn marker_names(&self) -> BTreeMap<u64, MarkerNames> {
        let mut names = self.listing.marker_names.clone();
        for (&id, object) in &self.run.objects {
            if let Some(section) = object.section(markers::SECTION) {
                names.insert(id, MarkerNames::parse(section));
            }
        }
        names
    }

    /// Returns the function that holds an address.
    pub(super) fn function(&self, pc: Pc) -> Option<Function> {
        self.compiled_function(pc)
            .or_else(|| self.listed_function(pc))
    }

    fn compiled_function(&self, pc: Pc) -> Option<Function> {
        let function = self.object(pc.object)?.function_at(pc.vaddr)?;
        // Every Vulkan shader of a stage has the same symbol, so its pipeline is the better name.
        let name = self.pipeline_name(pc);
        Some(Function {
            name: name.unwrap_or_else(|| gpmu_code::name::demangle(&function.symbol)),
            range: function.range.clone(),
        })
    }

    /// A listing gives no sizes, so a function reaches from its symbol to the next one.
    fn listed_function(&self, pc: Pc) -> Option<Function> {
        let symbols = &self.listing.symbols;
        let (start, symbol) = symbols.range(..=pc).next_back()?;
        if start.object != pc.object {
            return None;
        }
        let mut later = symbols.range((Bound::Excluded(pc), Bound::Unbounded));
        let end = match later.next() {
            Some((next, _)) if next.object == pc.object => next.vaddr,
            _ => u64::MAX,
        };
        Some(Function {
            name: symbol.demangled.clone(),
            range: start.vaddr..end,
        })
    }

    fn pipeline_name(&self, pc: Pc) -> Option<String> {
        let hash = self.run.vulkan.as_ref()?.pipelines.get(&pc.object)?;
        let given = self
            .object(pc.object)
            .and_then(|object| object.shader_name());
        Some(given.map_or_else(|| pipeline_name(*hash), String::from))
    }

    /// Returns whether the program has named the Vulkan pipeline at an address.
    pub(super) fn has_given_name(&self, entry: Pc) -> bool {
        let name = self
            .object(entry.object)
            .and_then(|object| object.shader_name());
        name.is_some_and(|name| !gpmu_code::name::is_by_hash(name))
    }

    /// Returns what the code object says of the kernel that starts at an address.
    pub(super) fn kernel_metadata(&self, entry: Pc) -> Option<gpmu_code::Kernel> {
        let object = self.object(entry.object)?;
        let symbol = &object.function_at(entry.vaddr)?.symbol;
        let mut kernels = object.kernels.iter();
        kernels.find(|kernel| kernel.symbol == *symbol).cloned()
    }

    /// Returns the best name for the kernel that starts at an address.
    pub(super) fn kernel_name(&self, entry: Pc) -> String {
        if let Some(name) = self.pipeline_name(entry) {
            return name;
        }
        if let Some(function) = self.function(entry) {
            return function.name;
        }
        match (entry.object, entry.vaddr) {
            (0, 0) => "unknown kernel".into(),
            (0, vaddr) => format!("kernel at {vaddr:#x}"),
            (object, vaddr) => format!("kernel at {vaddr:#x} of code object {object}"),
        }
    }

    fn compiled_instruction(&self, pc: Pc) -> Option<Instruction> {
        let bytes = self.object(pc.object)?.code_at(pc.vaddr)?;
        Instruction::decode(self.generation, bytes)
    }

    fn listed_instruction(&self, pc: Pc) -> Option<Instruction> {
        let mut rows = self.listing.instructions.range(pc..);
        let (_, row) = rows.next().filter(|(found, _)| **found == pc)?;
        // Unless the listing gives the size, it is the distance to the next instruction.
        let size = match (row.size, rows.next()) {
            (Some(size @ 1..), _) => size,
            (_, Some((next, _)))
                if next.object == pc.object && next.vaddr - pc.vaddr <= MAX_INSTRUCTION_BYTES =>
            {
                (next.vaddr - pc.vaddr) as u8
            }
            _ => WORD_BYTES,
        };
        let mut instruction = Instruction::parse(self.generation, &row.text, size);
        if instruction.class == Class::Branch && instruction.jump.is_none() {
            instruction.jump = self.jump_to_label(pc, &row.text);
        }
        Some(instruction)
    }

    /// Returns the offset of a branch that names a label, as in `s_cbranch_scc1 label_12`. It
    /// counts words from the end of the branch.
    fn jump_to_label(&self, pc: Pc, text: &str) -> Option<i16> {
        let label = text.split_whitespace().nth(1)?;
        let target = self.labels.get(&(pc.object, label.into()))?;
        let distance = target.wrapping_sub(pc.vaddr) as i64;
        (distance / i64::from(WORD_BYTES) - 1).try_into().ok()
    }
}

impl Code for Program<'_> {
    fn instruction(&self, pc: Pc) -> Option<Instruction> {
        self.compiled_instruction(pc)
            .or_else(|| self.listed_instruction(pc))
    }

    fn loads(&self) -> &[Load] {
        &self.run.loads
    }
}
