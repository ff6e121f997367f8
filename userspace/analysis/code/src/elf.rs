//! One code object.

use std::fmt::Write;
use std::ops::Range;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use sha2::{Digest, Sha256};

use crate::metadata::{self, Kernel};

const EM_AMDGPU: [u8; 2] = [224, 0];
const E_FLAGS: usize = 48;
const NT_AMDGPU_METADATA: u32 = 32;

/// The low byte of `e_flags`: LLVM's `EF_AMDGPU_MACH_AMDGCN_*`.
#[rustfmt::skip]
const MACHINES: [(u8, &str); 33] = [
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"), (0x31, "gfx909"),
    (0x32, "gfx90c"), (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x36, "gfx1030"), (0x37, "gfx1031"),
    (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3d, "gfx1035"), (0x3e, "gfx1034"), (0x3f, "gfx90a"), (0x40, "gfx940"),
    (0x41, "gfx1100"), (0x43, "gfx1150"), (0x44, "gfx1103"), (0x45, "gfx1036"), (0x46, "gfx1101"), (0x47, "gfx1102"),
    (0x48, "gfx1200"), (0x49, "gfx1250"), (0x4a, "gfx1151"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4e, "gfx1201"),
    (0x4f, "gfx950"), (0x55, "gfx1152"), (0x58, "gfx1153"),
];

/// A kernel, or a function that kernels call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Its symbol.
    pub symbol: String,
    /// Its addresses.
    pub range: Range<u64>,
}

/// An ELF file of GPU code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeObject {
    /// Where it was found.
    pub origin: String,
    /// Its SHA-256, in hexadecimal.
    pub checksum: String,
    /// Its chip, such as `gfx942`.
    pub chip: String,
    /// The kernels that its metadata describes.
    pub kernels: Vec<Kernel>,
    /// Its functions, by address.
    pub functions: Vec<Function>,
    /// Of a Vulkan pipeline, its internal hash.
    pub pipeline_hash: Option<[u64; 2]>,
    bytes: Vec<u8>,
    /// The address of each section of code, and its place in the file.
    code: Vec<(u64, Range<usize>)>,
}

pub(crate) fn section<'a>(file: &'a [u8], name: &str) -> Option<&'a [u8]> {
    ElfFile64::<LittleEndian>::parse(file)
        .ok()?
        .section_by_name(name)?
        .data()
        .ok()
}

fn metadata_note<'a>(elf: &ElfFile64<'a, LittleEndian>) -> Option<&'a [u8]> {
    let sections = elf
        .elf_section_table()
        .iter()
        .filter_map(|section| section.notes(LittleEndian, elf.data()).ok()?);
    let mut notes = sections.flat_map(|mut notes| std::iter::from_fn(move || notes.next().ok()?));
    notes
        .find(|note| note.n_type(LittleEndian).0 == NT_AMDGPU_METADATA && note.name() == b"AMDGPU")
        .map(|note| note.desc())
}

impl CodeObject {
    /// Whether a file starts as a code object does.
    pub fn is_one(bytes: &[u8]) -> bool {
        bytes.starts_with(b"\x7fELF") && bytes.get(18..20) == Some(&EM_AMDGPU)
    }

    /// The chip that a code object's header names, if it is known.
    pub fn chip_of(bytes: &[u8]) -> Option<&'static str> {
        let machine = *bytes.get(E_FLAGS)?;
        let exact = MACHINES
            .iter()
            .find(|(number, _)| *number == machine)
            .map(|(_, chip)| *chip);
        exact.or_else(|| crate::target::generic_name(machine))
    }

    /// Reads one. It need not have metadata.
    pub fn parse(origin: &str, bytes: &[u8]) -> Result<Self, String> {
        let elf = ElfFile64::<LittleEndian>::parse(bytes)
            .map_err(|error| format!("the code object is damaged: {error}"))?;
        let chip = Self::chip_of(bytes);
        let metadata = metadata_note(&elf)
            .and_then(|note| metadata::parse(note, chip.unwrap_or_default()))
            .unwrap_or_default();
        let code = elf
            .sections()
            .filter(|section| section.kind() == SectionKind::Text)
            .filter_map(|section| {
                let (start, length) =
                    (section.file_range()?.0 as usize, section.data().ok()?.len());
                section
                    .address()
                    .checked_add(length as u64)
                    .map(|_| (section.address(), start..start + length))
            });
        let code: Vec<(u64, Range<usize>)> = code.collect();
        let symbols = elf
            .symbols()
            .chain(elf.dynamic_symbols())
            .filter(|symbol| symbol.kind() == SymbolKind::Text);
        let mut functions: Vec<Function> = symbols
            .filter_map(|symbol| {
                Some(Function {
                    symbol: symbol.name().ok()?.into(),
                    range: symbol.address()..symbol.address().checked_add(symbol.size())?,
                })
            })
            .collect();
        functions.sort_by_key(|function| function.range.start);
        functions.dedup_by_key(|function| function.range.start);
        // Assembly that is written by hand often gives no size.
        let mut next = code
            .iter()
            .map(|(address, place)| address + place.len() as u64)
            .max()
            .unwrap_or(0);
        for function in functions.iter_mut().rev() {
            function.range.end = if function.range.is_empty() {
                next.max(function.range.start)
            } else {
                function.range.end
            };
            next = function.range.start;
        }
        let checksum = Sha256::digest(bytes)
            .iter()
            .fold(String::new(), |mut text, byte| {
                let _ = write!(text, "{byte:02x}");
                text
            });
        let chip = chip
            .map(String::from)
            .or(metadata.chip)
            .unwrap_or_else(|| "an unknown chip".into());
        let (kernels, pipeline_hash) = (metadata.kernels, metadata.pipeline_hash);
        Ok(Self {
            origin: origin.into(),
            checksum,
            chip,
            kernels,
            functions,
            pipeline_hash,
            bytes: bytes.into(),
            code,
        })
    }

    /// The file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The content of a section.
    pub fn section(&self, name: &str) -> Option<&[u8]> {
        section(&self.bytes, name)
    }

    /// The address and content of each section of code.
    pub fn code(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.code
            .iter()
            .filter_map(|(address, place)| Some((*address, self.bytes.get(place.clone())?)))
    }

    /// The code from an address to the end of its section.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        self.code().find_map(|(start, code)| {
            let offset = usize::try_from(address.checked_sub(start)?).ok()?;
            code.get(offset..).filter(|rest| !rest.is_empty())
        })
    }

    /// The function that has this address.
    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let before = self
            .functions
            .partition_point(|function| function.range.start <= address);
        self.functions[..before]
            .last()
            .filter(|function| function.range.contains(&address))
    }
}
