//! Makes a code object of a shader whose driver gives only its numbers and its bare machine code.
//!
//! All that works on code objects, from occupancy to disassembly and storage, then works on it too.

use object::build::elf::{Builder, SectionData};
use object::{Endianness, elf};
use rmpv::Value;

use crate::elf::{CodeObject, EM_AMDGPU, NT_AMDGPU_METADATA};
use crate::metadata::Kernel;
use crate::target;

/// The owner of the metadata note, with its NUL and its padding.
const NOTE_OWNER: &[u8; 8] = b"AMDGPU\0\0";
const NOTE_OWNER_BYTES: u32 = 7;
const WORD_BYTES: usize = 4;

impl CodeObject {
    /// Returns a code object of one kernel, unless the chip is not known. `code` may be empty.
    pub fn from_machine_code(
        origin: &str,
        chip: &str,
        kernel: &Kernel,
        code: &[u8],
    ) -> Option<Self> {
        let mut file = Builder::new(Endianness::Little, true);
        file.header.e_type = elf::ET_REL;
        file.header.e_machine = elf::Machine(EM_AMDGPU);
        file.header.e_flags = elf::FileFlags(target::machine_of_chip(chip)?.into());

        let sections = [
            (".shstrtab", elf::SHT_STRTAB, SectionData::SectionString),
            (".strtab", elf::SHT_STRTAB, SectionData::String),
            (".symtab", elf::SHT_SYMTAB, SectionData::Symbol),
            (
                ".note",
                elf::SHT_NOTE,
                SectionData::Note(note(kernel)?.into()),
            ),
        ];
        for (name, kind, data) in sections {
            let section = file.sections.add();
            section.name = name.into();
            section.sh_type = kind;
            section.sh_addralign = if kind == elf::SHT_NOTE { 4 } else { 8 };
            section.data = data;
        }
        let text = file.sections.add();
        text.name = ".text".into();
        text.sh_type = elf::SHT_PROGBITS;
        text.sh_flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
        text.sh_addralign = WORD_BYTES as u64;
        text.data = SectionData::Data(code.into());
        let text = text.id();

        if !code.is_empty() {
            let symbol = file.symbols.add();
            // A symbol ends at its first NUL.
            symbol.name = kernel.symbol.replace('\0', " ").into_bytes().into();
            symbol.section = Some(text);
            symbol.set_st_info(elf::STB_GLOBAL, elf::STT_FUNC);
            symbol.st_size = code.len() as u64;
        }
        let mut bytes = Vec::new();
        file.write(&mut bytes).ok()?;
        Self::from_bytes(origin, &bytes).ok()
    }
}

/// Returns the metadata note, in the form of HSA.
fn note(kernel: &Kernel) -> Option<Vec<u8>> {
    let used = &kernel.resources;
    let numbers = [
        (".vgpr_count", Some(used.vgpr)),
        (".sgpr_count", Some(used.sgpr)),
        (".group_segment_fixed_size", Some(used.lds_bytes)),
        (".max_flat_workgroup_size", Some(used.workgroup)),
        (".wavefront_size", used.wave),
        (".workgroup_processor_mode", Some((!used.cu_mode).into())),
        (".private_segment_fixed_size", Some(kernel.scratch_bytes)),
        (".vgpr_spill_count", kernel.vgpr_spills),
        (".sgpr_spill_count", kernel.sgpr_spills),
    ];
    let mut fields = vec![(".name".into(), kernel.symbol.as_str().into())];
    for (key, number) in numbers {
        if let Some(number) = number {
            fields.push((key.into(), number.into()));
        }
    }
    let kernels = Value::Array(vec![Value::Map(fields)]);
    let mut metadata = Vec::new();
    let root = Value::Map(vec![("amdhsa.kernels".into(), kernels)]);
    rmpv::encode::write_value(&mut metadata, &root).ok()?;

    let header = [NOTE_OWNER_BYTES, metadata.len() as u32, NT_AMDGPU_METADATA];
    let mut note = header.map(u32::to_le_bytes).concat();
    note.extend(NOTE_OWNER);
    note.extend(metadata);
    note.resize(note.len().next_multiple_of(WORD_BYTES), 0);
    Some(note)
}
