//! Listings, from any `llvm-objdump` that knows the chip.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::CodeObject;

/// Names the program to use.
pub const VARIABLE: &str = "GPMU_OBJDUMP";
const ROCM: &str = "/opt/rocm/llvm/bin/llvm-objdump";

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Its address.
    pub address: u64,
    /// Its length in bytes.
    pub size: u8,
    /// Its text.
    pub text: String,
    /// Its `file:line`, if the code object has debug information.
    pub source: Option<String>,
}

/// The plain name first, then versioned ones from the newest, then ROCm's.
fn candidates() -> Vec<PathBuf> {
    if let Some(named) = std::env::var_os(VARIABLE) {
        return vec![named.into()];
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let files = std::env::split_paths(&path)
        .filter_map(|directory| directory.read_dir().ok())
        .flatten()
        .flatten();
    let version = |name: &str| {
        name.strip_prefix("llvm-objdump").and_then(|rest| {
            if rest.is_empty() {
                Some(u32::MAX)
            } else {
                rest.strip_prefix('-')?.parse().ok()
            }
        })
    };
    let mut found: Vec<(u32, PathBuf)> = files
        .filter_map(|file| Some((version(file.file_name().to_str()?)?, file.path())))
        .collect();
    found.sort_by_key(|(version, _)| std::cmp::Reverse(*version));
    found.dedup_by_key(|(version, _)| *version);
    found
        .into_iter()
        .map(|(_, path)| path)
        .chain([ROCM.into()])
        .collect()
}

/// Reads lines such as `s_endpgm // 000000001A00: BF810000`, and `; file.c:12` before them.
fn parse(listing: &str) -> Vec<Line> {
    let mut source = None;
    let line = |line: &str| {
        if let Some(place) = line.strip_prefix("; ").filter(|place| {
            place
                .rsplit_once(':')
                .is_some_and(|(_, number)| number.parse::<u32>().is_ok())
        }) {
            source = Some(place.to_owned());
        } else if line.ends_with(">:") {
            source = None;
        }
        let (text, rest) = line.strip_prefix(char::is_whitespace)?.split_once("// ")?;
        let (address, words) = rest.split_once(':')?;
        let size = 4 * words
            .split_whitespace()
            .take(8)
            .take_while(|word| word.len() == 8 && u32::from_str_radix(word, 16).is_ok())
            .count();
        Some(Line {
            address: u64::from_str_radix(address, 16).ok()?,
            size: size as u8,
            text: text.trim().into(),
            source: source.clone(),
        })
    };
    listing.lines().filter_map(line).collect()
}

/// The instructions at these addresses.
pub fn list(object: &CodeObject, range: Range<u64>) -> Result<Vec<Line>, String> {
    let file = gpmu_scratch::file().map_err(|error| error.to_string())?;
    file.as_file()
        .write_all(object.bytes())
        .map_err(|error| format!("cannot write {}: {error}", file.path().display()))?;
    let options = [
        format!("--mcpu={}", object.chip),
        format!("--start-address={}", range.start),
        format!("--stop-address={}", range.end),
    ];
    for program in candidates() {
        let output = Command::new(program)
            .args(["--disassemble", "--disassemble-zeroes", "--line-numbers"])
            .args(&options)
            .arg(file.path())
            .stdin(Stdio::null())
            .output();
        // An LLVM that does not know a chip says so, and decodes for another one.
        let knows = |output: &std::process::Output| {
            output.status.success()
                && !String::from_utf8_lossy(&output.stderr).contains("not a recognized processor")
        };
        if let Some(output) = output.ok().filter(knows) {
            return Ok(parse(&String::from_utf8_lossy(&output.stdout)));
        }
    }
    Err(format!(
        "no llvm-objdump knows {}; install a recent LLVM, or name one in {VARIABLE}",
        object.chip
    ))
}
