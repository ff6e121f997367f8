//! Finds code objects in clang's offload bundles, and in the programs and libraries that hold them.
//!
//! clang compiles a HIP source file once for each chip, and packs the results into an offload
//! bundle. The linker joins the bundles of all source files in the section `.hip_fatbin`. A plain
//! bundle has this layout, in which every number has 8 bytes and is little-endian:
//!
//! ```text
//! "__CLANG_OFFLOAD_BUNDLE__"   the number of entries
//! for each entry:              offset, size, length of its name, name
//! the contents of the entries
//! ```
//!
//! A compressed bundle is a header that starts with `CCOB`, and a plain bundle in zlib or zstd.

use std::io::Read;

#[allow(deprecated)]
pub use crate::compat::{is_one, visit};
use crate::elf::{self, CodeObject};

/// The most bytes that one compressed bundle may expand to.
pub const MAX_EXPANDED: u64 = 512 << 20;

const PLAIN_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
/// The compression method that stands for zlib. Every other method is read as zstd.
const METHOD_ZLIB: usize = 0;
/// The header of a compressed bundle ends with a hash of this many bytes, which is not checked.
const HASH_BYTES: usize = 8;

/// An error in reading an offload bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BundleError {
    /// An offset or a size points outside the bundle, or the bundle does not decompress.
    #[error("an offload bundle is cut short or damaged")]
    Damaged,
    /// The header of a compressed bundle has a version other than 1, 2 or 3.
    #[error("version {0} of compressed offload bundles is unknown")]
    UnknownVersion(usize),
    /// A compressed bundle says that it expands to more than [`MAX_EXPANDED`] bytes.
    #[error(
        "an offload bundle expands to at most {MAX_EXPANDED} bytes; take it apart with \
         clang-offload-bundler"
    )]
    TooLarge,
}

/// The reason that a program or a bundle has no code object. Each message includes the remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoCodeError {
    /// The file only refers to its code, which ROCm ships in separate archives.
    #[error(
        "its GPU code is in ROCm's kpack archives, which gpmu does not read; \
         'gpmu record --thread-trace' saves the code objects that a run loads"
    )]
    Kpack,
    /// The file holds SPIR-V and no machine code.
    #[error(
        "its GPU code is SPIR-V (amdgcnspirv), which is compiled only at run time; build it with \
         --offload-arch for a chip, such as gfx942"
    )]
    SpirV,
    /// The file holds its code in the container of OpenMP offloading.
    #[error(
        "its GPU code is in OpenMP's section .llvm.offloading, which gpmu does not read; take the \
         code objects out with 'llvm-objdump --offloading'"
    )]
    OpenMp,
    /// The file shows no sign of GPU code.
    #[error("it holds no AMD GPU code; the kernels may be in one of its libraries")]
    NoGpuCode,
}

impl NoCodeError {
    /// Explains why [`for_each_code_object`] found nothing in a file.
    pub fn diagnose(file: &[u8]) -> Self {
        if elf::section(file, ".rocm_kpack_ref").is_some() {
            Self::Kpack
        } else if memchr::memmem::find(bundles_in(file), b"amdgcnspirv").is_some() {
            Self::SpirV
        } else if elf::section(file, ".llvm.offloading").is_some() {
            Self::OpenMp
        } else {
            Self::NoGpuCode
        }
    }
}

/// Returns whether `bytes` start with the magic number of a plain or compressed offload bundle.
pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(PLAIN_MAGIC) || bytes.starts_with(COMPRESSED_MAGIC)
}

/// Calls `found` with the bytes of each code object in a file, which may be a code object itself,
/// an offload bundle, or a HIP program or library.
///
/// If a bundle is damaged, `found` has still been called for the code objects before the damage.
pub fn for_each_code_object(file: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), BundleError> {
    if CodeObject::has_header(file) {
        found(file);
        return Ok(());
    }
    let mut rest = bundles_in(file);
    while let Some(bundle) = skip_to_bundle(rest) {
        let length = if bundle.starts_with(PLAIN_MAGIC) {
            read_plain(bundle, found)?
        } else {
            read_compressed(bundle, found)?
        };
        rest = bundle.get(length..).unwrap_or_default();
    }
    Ok(())
}

/// Returns the part of a file that holds its bundles, which is empty if it has none.
fn bundles_in(file: &[u8]) -> &[u8] {
    if is_bundle(file) {
        file
    } else {
        elf::section(file, ".hip_fatbin").unwrap_or_default()
    }
}

/// Skips the padding that separates the bundles of two source files.
fn skip_to_bundle(bytes: &[u8]) -> Option<&[u8]> {
    memchr::memchr2_iter(PLAIN_MAGIC[0], COMPRESSED_MAGIC[0], bytes)
        .map(|start| &bytes[start..])
        .find(|rest| is_bundle(rest))
}

/// Reads the fields of a bundle's header, one after another.
struct HeaderReader<'a> {
    rest: &'a [u8],
}

impl<'a> HeaderReader<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8], BundleError> {
        let (bytes, rest) = self
            .rest
            .split_at_checked(count)
            .ok_or(BundleError::Damaged)?;
        self.rest = rest;
        Ok(bytes)
    }

    /// Reads a little-endian number of `width` bytes.
    fn number(&mut self, width: usize) -> Result<usize, BundleError> {
        let mut number = 0;
        for &byte in self.bytes(width)?.iter().rev() {
            number = (number << 8) | usize::from(byte);
        }
        Ok(number)
    }
}

/// Calls `found` with each code object of the plain bundle at the start of `bundle`, and returns
/// the length of that bundle.
fn read_plain(bundle: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<usize, BundleError> {
    let mut header = HeaderReader { rest: bundle };
    if header.bytes(PLAIN_MAGIC.len())? != PLAIN_MAGIC {
        return Err(BundleError::Damaged);
    }
    let entry_count = header.number(8)?;
    let mut contents_end = 0;
    let mut total_size = 0usize;
    for _ in 0..entry_count {
        let offset = header.number(8)?;
        let size = header.number(8)?;
        let name_length = header.number(8)?;
        header.bytes(name_length)?;

        let end = offset.checked_add(size).ok_or(BundleError::Damaged)?;
        let entry = bundle.get(offset..end).ok_or(BundleError::Damaged)?;
        contents_end = contents_end.max(end);

        // Without this limit, overlapping entries could make a small file take hours to read.
        total_size = total_size.saturating_add(size);
        if total_size > bundle.len() {
            return Err(BundleError::Damaged);
        }
        if CodeObject::has_header(entry) {
            found(entry);
        }
    }
    let header_end = bundle.len() - header.rest.len();
    Ok(contents_end.max(header_end))
}

/// Calls `found` with each code object of the compressed bundle at the start of `bundle`, and
/// returns the length of that bundle.
fn read_compressed(bundle: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<usize, BundleError> {
    let mut header = HeaderReader { rest: bundle };
    header.bytes(COMPRESSED_MAGIC.len())?;
    let version = header.number(2).unwrap_or(0);
    let size_width = match version {
        1 | 2 => 4,
        3 => 8,
        _ => return Err(BundleError::UnknownVersion(version)),
    };
    let method = header.number(2)?;
    // Version 1 does not state the bundle's length. So for every version, the length is taken from
    // where the decompressor stops.
    if version > 1 {
        header.bytes(size_width)?;
    }
    let expanded_size = header.number(size_width)? as u64;
    if expanded_size > MAX_EXPANDED {
        return Err(BundleError::TooLarge);
    }
    header.bytes(HASH_BYTES)?;

    let mut rest = header.rest;
    let expanded = decompress(method, &mut rest, expanded_size).ok_or(BundleError::Damaged)?;
    read_plain(&expanded, found)?;
    Ok(bundle.len() - rest.len())
}

/// Decompresses at most `limit` bytes, and advances `input` past the bytes that were consumed.
fn decompress(method: usize, input: &mut &[u8], limit: u64) -> Option<Vec<u8>> {
    let mut expanded = Vec::new();
    if method == METHOD_ZLIB {
        let decoder = flate2::bufread::ZlibDecoder::new(input);
        decoder.take(limit).read_to_end(&mut expanded).ok()?;
    } else {
        let decoder = ruzstd::StreamingDecoder::new(input).ok()?;
        decoder.take(limit).read_to_end(&mut expanded).ok()?;
    }
    Some(expanded)
}
