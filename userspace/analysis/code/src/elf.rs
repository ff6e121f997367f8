//! Reads the ELF structure of a code object: its chip, its functions and its machine code.

use std::fmt::Write;
use std::ops::Range;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use sha2::{Digest, Sha256};

use crate::metadata::{Kernel, Metadata};
use crate::target;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

const ELF_MAGIC: &[u8] = b"\x7fELF";
/// The bytes of `e_machine` in an ELF header.
const E_MACHINE: Range<usize> = 18..20;
/// The offset of `e_flags` in a 64-bit ELF header. The low byte of that field names the chip.
const E_FLAGS: usize = 48;
pub(crate) const EM_AMDGPU: u16 = 224;
pub(crate) const NT_AMDGPU_METADATA: u32 = 32;
/// The symbol of each Vulkan shader starts like this, as in `_amdgpu_cs_main`.
const STAGE_SYMBOL_PREFIX: &str = "_amdgpu_";

/// An error in reading a code object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ElfError {
    /// The bytes are not a well-formed 64-bit little-endian ELF file.
    #[error("the code object is damaged: {cause}")]
    Damaged {
        /// The message of the ELF parser.
        cause: String,
    },
}

/// A kernel, or a function that kernels call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The function's symbol, which is not demangled.
    pub symbol: String,
    /// The addresses of the function's code in the ELF file.
    pub range: Range<u64>,
}

/// An executable section. Its end address is known not to overflow.
#[derive(Clone, Debug, PartialEq, Eq)]
struct TextSection {
    address: u64,
    file_range: Range<usize>,
}

impl TextSection {
    fn end_address(&self) -> u64 {
        self.address + self.file_range.len() as u64
    }
}

/// An ELF file of GPU code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeObject {
    /// Where the code object was found, such as the path of a library.
    pub origin: String,
    /// The SHA-256 of the ELF file, in hexadecimal.
    pub checksum: String,
    /// The target that the code was compiled for, such as `gfx942` or `gfx11-generic`.
    pub chip: String,
    /// The kernels that the metadata note describes.
    pub kernels: Vec<Kernel>,
    /// The functions, in order of address.
    pub functions: Vec<Function>,
    /// The internal hash of the Vulkan pipeline, if the code object holds one.
    pub pipeline_hash: Option<[u64; 2]>,
    bytes: Vec<u8>,
    text_sections: Vec<TextSection>,
}

impl CodeObject {
    /// Returns whether `bytes` start with the ELF header of an AMD GPU code object.
    pub fn has_header(bytes: &[u8]) -> bool {
        bytes.starts_with(ELF_MAGIC) && bytes.get(E_MACHINE) == Some(&EM_AMDGPU.to_le_bytes())
    }

    /// Returns the target that the ELF header at the start of `bytes` names, if it is a known one.
    pub fn chip_of(bytes: &[u8]) -> Option<&'static str> {
        target::name_of_machine(*bytes.get(E_FLAGS)?)
    }

    /// Parses a code object. If its metadata is missing or damaged, it has no `kernels`.
    pub fn from_bytes(origin: &str, bytes: &[u8]) -> Result<Self, ElfError> {
        let elf = Elf::parse(bytes).map_err(|error| ElfError::Damaged {
            cause: error.to_string(),
        })?;
        let header_chip = Self::chip_of(bytes);
        let metadata = metadata_note(&elf)
            .and_then(|note| Metadata::parse(note, header_chip))
            .unwrap_or_default();
        let chip = header_chip
            .or(metadata.chip.as_deref())
            .unwrap_or("an unknown chip");
        let text_sections = text_sections(&elf);
        Ok(Self {
            origin: origin.into(),
            checksum: sha256_hex(bytes),
            chip: chip.into(),
            kernels: metadata.kernels,
            functions: functions(&elf, &text_sections),
            pipeline_hash: metadata.pipeline_hash,
            bytes: bytes.into(),
            text_sections,
        })
    }

    /// Gives the one shader of a Vulkan pipeline a name, in place of the symbol that all shaders of
    /// its stage have. The ELF file stays as it is.
    pub fn name_shader(&mut self, name: &str) {
        let [kernel] = &mut self.kernels[..] else {
            return;
        };
        for function in &mut self.functions {
            if function.symbol == kernel.symbol {
                function.symbol = name.into();
            }
        }
        kernel.symbol = name.into();
    }

    /// Returns the name that [`name_shader`](Self::name_shader) has given.
    pub fn shader_name(&self) -> Option<&str> {
        match &self.kernels[..] {
            [kernel] if self.pipeline_hash.is_some() => {
                Some(kernel.symbol.as_str()).filter(|name| !name.starts_with(STAGE_SYMBOL_PREFIX))
            }
            _ => None,
        }
    }

    /// Returns the whole ELF file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the contents of the section with this name.
    pub fn section(&self, name: &str) -> Option<&[u8]> {
        section(&self.bytes, name)
    }

    /// Returns the address and the contents of each executable section.
    pub fn code(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.text_sections.iter().filter_map(|section| {
            let contents = self.bytes.get(section.file_range.clone())?;
            Some((section.address, contents))
        })
    }

    /// Returns the machine code from `address` to the end of its section.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.code().find_map(|(start, contents)| {
            let offset = usize::try_from(address.checked_sub(start)?).ok()?;
            contents.get(offset..).filter(|rest| !rest.is_empty())
        })
    }

    /// Returns the function that contains `address`.
    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let first_after = self
            .functions
            .partition_point(|function| function.range.start <= address);
        self.functions[..first_after]
            .last()
            .filter(|function| function.range.contains(&address))
    }
}

/// Returns the contents of a section of any 64-bit little-endian ELF file, such as a host program.
pub(crate) fn section<'a>(file: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let elf = Elf::parse(file).ok()?;
    elf.section_by_name(name)?.data().ok()
}

fn metadata_note<'a>(elf: &Elf<'a>) -> Option<&'a [u8]> {
    for section in elf.elf_section_table().iter() {
        let Ok(Some(mut notes)) = section.notes(LittleEndian, elf.data()) else {
            continue;
        };
        while let Ok(Some(note)) = notes.next() {
            if note.n_type(LittleEndian).0 == NT_AMDGPU_METADATA && note.name() == b"AMDGPU" {
                return Some(note.desc());
            }
        }
    }
    None
}

/// Returns the executable sections, leaving out those that are damaged.
fn text_sections(elf: &Elf<'_>) -> Vec<TextSection> {
    let mut sections = Vec::new();
    for section in elf.sections() {
        if section.kind() != SectionKind::Text {
            continue;
        }
        let Some((offset, _)) = section.file_range() else {
            continue;
        };
        let Ok(contents) = section.data() else {
            continue;
        };
        let address = section.address();
        if address.checked_add(contents.len() as u64).is_some() {
            let start = offset as usize;
            sections.push(TextSection {
                address,
                file_range: start..start + contents.len(),
            });
        }
    }
    sections
}

/// Returns the functions of both symbol tables, in order of address and without duplicates.
fn functions(elf: &Elf<'_>, text_sections: &[TextSection]) -> Vec<Function> {
    let mut functions = Vec::new();
    for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
        if symbol.kind() != SymbolKind::Text {
            continue;
        }
        let Ok(name) = symbol.name() else {
            continue;
        };
        if let Some(end) = symbol.address().checked_add(symbol.size()) {
            functions.push(Function {
                symbol: name.into(),
                range: symbol.address()..end,
            });
        }
    }
    functions.sort_by_key(|function| function.range.start);
    functions.dedup_by_key(|function| function.range.start);

    // Hand-written assembly often gives its symbols no size. Such a function is taken to reach the
    // next function, or the end of the code.
    let section_ends = text_sections.iter().map(TextSection::end_address);
    let mut next_start = section_ends.max().unwrap_or(0);
    for function in functions.iter_mut().rev() {
        if function.range.is_empty() {
            function.range.end = next_start.max(function.range.start);
        }
        next_start = function.range.start;
    }
    functions
}

fn sha256_hex(bytes: &[u8]) -> String {
    let mut hex = String::new();
    for byte in Sha256::digest(bytes) {
        // Writing to a String cannot fail.
        let _ = write!(hex, "{byte:02x}");
    }
    hex
}
