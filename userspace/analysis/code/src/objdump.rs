//! Disassembles a code object, with any installed `llvm-objdump` that knows its chip.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[allow(deprecated)]
pub use crate::compat::list;
use crate::dwarf::split_trailing_number;
use crate::elf::CodeObject;
use crate::metadata::Kernel;

/// The environment variable that names the `llvm-objdump` to use. No other is then tried.
pub const VARIABLE: &str = "GPMU_OBJDUMP";

const ROCM_OBJDUMP: &str = "/opt/rocm/llvm/bin/llvm-objdump";
/// The highest `N` for which `llvm-objdump-N` is looked for. LLVM has two releases a year.
const MAX_LLVM_VERSION: u32 = 99;
/// At most this many 32-bit words count towards an instruction's size, so that it fits a byte.
const MAX_INSTRUCTION_WORDS: usize = 8;

/// One disassembled instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The instruction's address in the ELF file.
    pub address: u64,
    /// The instruction's length in bytes.
    pub size: u8,
    /// The mnemonic and the operands.
    pub text: String,
    /// The instruction's `file:line`, if the code object has debug information.
    pub source: Option<String>,
}

/// An error in disassembling a code object.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ObjdumpError {
    /// The temporary file from which `llvm-objdump` reads the code object could not be made.
    #[error(transparent)]
    CreateFile(io::Error),
    /// The temporary file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    WriteFile {
        /// The temporary file.
        path: PathBuf,
        /// The error of the write.
        cause: io::Error,
    },
    /// No `llvm-objdump` is installed, or each one failed or does not know the chip.
    #[error("no llvm-objdump knows {chip}; install a recent LLVM, or name one in {VARIABLE}")]
    NoDisassembler {
        /// The chip of the code object.
        chip: String,
    },
}

/// Disassembles the instructions at the addresses in `range`.
pub fn disassemble(object: &CodeObject, range: Range<u64>) -> Result<Vec<Line>, ObjdumpError> {
    let file = gpmu_scratch::file().map_err(ObjdumpError::CreateFile)?;
    if let Err(cause) = file.as_file().write_all(object.bytes()) {
        let path = file.path().into();
        return Err(ObjdumpError::WriteFile { path, cause });
    }
    for program in candidates() {
        if let Some(listing) = run(&program, file.path(), object, &range) {
            return Ok(parse_listing(&listing));
        }
    }
    Err(ObjdumpError::NoDisassembler {
        chip: object.chip.clone(),
    })
}

/// Returns the programs to try, in order: `llvm-objdump` on the `PATH`, then those with a version
/// in their name from the newest to the oldest, and then ROCm's.
fn candidates() -> Vec<PathBuf> {
    if let Some(program) = std::env::var_os(VARIABLE) {
        return vec![program.into()];
    }
    let mut names = vec!["llvm-objdump".to_owned()];
    for version in (1..=MAX_LLVM_VERSION).rev() {
        names.push(format!("llvm-objdump-{version}"));
    }
    let on_path = names.iter().filter_map(|name| which::which(name).ok());
    let mut programs: Vec<PathBuf> = Vec::new();
    for program in on_path.chain([ROCM_OBJDUMP.into()]) {
        // The name without a version is usually a link to one of the others.
        let is_same = |known: &PathBuf| known.canonicalize().ok() == program.canonicalize().ok();
        if !programs.iter().any(is_same) {
            programs.push(program);
        }
    }
    programs
}

/// Returns the listing that `program` prints, unless it fails or does not know the chip.
fn run(program: &Path, file: &Path, object: &CodeObject, range: &Range<u64>) -> Option<String> {
    let mut command = Command::new(program);
    // RDNA's code does not say how wide its masks of lanes are, and LLVM assumes 32 bits.
    let is_wave64 = |kernel: &Kernel| kernel.resources.wave == Some(64);
    if !object.kernels.is_empty() && object.kernels.iter().all(is_wave64) {
        command.arg("--mattr=+wavefrontsize64");
    }
    let output = command
        .args(["--disassemble", "--disassemble-zeroes", "--line-numbers"])
        .arg(format!("--mcpu={}", object.chip))
        .arg(format!("--start-address={}", range.start))
        .arg(format!("--stop-address={}", range.end))
        .arg(file)
        // An LLVM that is too old for the chip may crash, and its backtrace takes long to make.
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    // An LLVM that does not know the chip only warns, and then decodes for another chip.
    let warnings = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() || warnings.contains("not a recognized processor") {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Parses a listing such as this, in which a source line holds until the next one or the next
/// function:
///
/// ```text
/// 0000000000001a00 <saxpy>:
/// ; saxpy.hip:12
///     s_endpgm        // 000000001A00: BF810000
/// ```
fn parse_listing(listing: &str) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut source = None;
    for text in listing.lines() {
        if let Some(location) = parse_source_comment(text) {
            source = Some(location);
        } else if text.ends_with(">:") {
            source = None;
        }
        if let Some(line) = parse_instruction(text, source) {
            lines.push(line);
        }
    }
    lines
}

/// Returns the `file:line` of a comment such as `; saxpy.hip:12`.
fn parse_source_comment(text: &str) -> Option<&str> {
    let comment = text.strip_prefix("; ")?;
    split_trailing_number(comment)?;
    Some(comment)
}

fn parse_instruction(text: &str, source: Option<&str>) -> Option<Line> {
    let (assembly, comment) = text.strip_prefix(char::is_whitespace)?.split_once("// ")?;
    let (address, encoding) = comment.split_once(':')?;
    let word_count = encoding
        .split_whitespace()
        .take(MAX_INSTRUCTION_WORDS)
        .take_while(|word| word.len() == 8 && u32::from_str_radix(word, 16).is_ok())
        .count();
    Some(Line {
        address: u64::from_str_radix(address, 16).ok()?,
        size: 4 * word_count as u8,
        text: assembly.trim().into(),
        source: source.map(String::from),
    })
}
