//! Finding code objects in clang's offload bundles, and in the programs and libraries that hold those.

use std::io::Read;

use crate::{CodeObject, elf};

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
/// The most that one compressed bundle may expand to.
pub const MAX_EXPANDED: u64 = 512 << 20;
const DAMAGED: &str = "an offload bundle is cut short or damaged";

/// Whether a file starts as an offload bundle does.
pub fn is_one(bytes: &[u8]) -> bool {
    bytes.starts_with(PLAIN) || bytes.starts_with(COMPRESSED)
}

fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    let bytes = bytes.get(at..at.checked_add(size)?)?;
    Some(
        bytes
            .iter()
            .rev()
            .fold(0, |value, &byte| (value << 8) | usize::from(byte)),
    )
}

/// Returns the bundle's length.
fn plain(bundle: &[u8], found: &mut dyn FnMut(&[u8])) -> Option<usize> {
    let (mut at, mut end, mut total) = (PLAIN.len() + 8, 0, 0usize);
    for _ in 0..number(bundle, PLAIN.len(), 8)? {
        let (offset, size, name) = (
            number(bundle, at, 8)?,
            number(bundle, at + 8, 8)?,
            number(bundle, at + 16, 8)?,
        );
        let entry = bundle.get(offset..offset.checked_add(size)?)?;
        // Entries that overlap could make a small file take for ever.
        total = total
            .checked_add(size)
            .filter(|&total| total <= bundle.len())?;
        (at, end) = (
            name.checked_add(at + 24).filter(|&at| at <= bundle.len())?,
            end.max(offset + size),
        );
        if CodeObject::is_one(entry) {
            found(entry);
        }
    }
    Some(end.max(at))
}

/// Returns the bundle's length. Version 1 does not state that, and version 3 has wider sizes.
fn compressed(bundle: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<usize, String> {
    let (size_at, width) = match number(bundle, 4, 2) {
        Some(1) => (8, 4),
        Some(2) => (12, 4),
        Some(3) => (16, 8),
        version => {
            return Err(format!(
                "version {} of compressed offload bundles is unknown",
                version.unwrap_or(0)
            ));
        }
    };
    let size = number(bundle, size_at, width).ok_or(DAMAGED)? as u64;
    if size > MAX_EXPANDED {
        return Err(format!(
            "an offload bundle expands to at most {MAX_EXPANDED} bytes; take it apart with clang-offload-bundler"
        ));
    }
    let (mut rest, mut expanded) = (
        bundle.get(size_at + width + 8..).ok_or(DAMAGED)?,
        Vec::new(),
    );
    match number(bundle, 6, 2) {
        Some(0) => flate2::bufread::ZlibDecoder::new(&mut rest)
            .take(size)
            .read_to_end(&mut expanded),
        _ => ruzstd::StreamingDecoder::new(&mut rest)
            .map_err(|_| DAMAGED)?
            .take(size)
            .read_to_end(&mut expanded),
    }
    .map_err(|_| DAMAGED)?;
    expanded
        .starts_with(PLAIN)
        .then(|| plain(&expanded, found))
        .flatten()
        .ok_or(DAMAGED)?;
    Ok(bundle.len() - rest.len())
}

/// Calls `found` with each code object of a file: the file itself, a bundle's, or a HIP program's.
/// On an error, those before it have been found.
pub fn visit(file: &[u8], found: &mut dyn FnMut(&[u8])) -> Result<(), String> {
    if CodeObject::is_one(file) {
        found(file);
        return Ok(());
    }
    let mut rest = if is_one(file) {
        file
    } else {
        elf::section(file, ".hip_fatbin").unwrap_or_default()
    };
    // Each source file has its own bundle, with padding between them.
    while let Some(start) =
        memchr::memchr2_iter(PLAIN[0], COMPRESSED[0], rest).find(|&at| is_one(&rest[at..]))
    {
        rest = &rest[start..];
        let length = if rest.starts_with(PLAIN) {
            plain(rest, found).ok_or(DAMAGED)?
        } else {
            compressed(rest, found)?
        };
        rest = rest.get(length..).unwrap_or_default();
    }
    Ok(())
}

/// Why a program or bundle in which [`visit`] finds nothing has no code object, and what to do.
pub fn why_empty(file: &[u8]) -> &'static str {
    let has_section = |name| elf::section(file, name).is_some();
    let bundles = if is_one(file) {
        file
    } else {
        elf::section(file, ".hip_fatbin").unwrap_or_default()
    };
    if has_section(".rocm_kpack_ref") {
        "its GPU code is in ROCm's kpack archives, which gpmu does not read; 'gpmu record --thread-trace' \
         saves the code objects that a run loads"
    } else if memchr::memmem::find(bundles, b"amdgcnspirv").is_some() {
        "its GPU code is SPIR-V (amdgcnspirv), which is compiled only at run time; build it with \
         --offload-arch for a chip, such as gfx942"
    } else if has_section(".llvm.offloading") {
        "its GPU code is in OpenMP's section .llvm.offloading, which gpmu does not read; take the code \
         objects out with 'llvm-objdump --offloading'"
    } else {
        "it holds no AMD GPU code; the kernels may be in one of its libraries"
    }
}
