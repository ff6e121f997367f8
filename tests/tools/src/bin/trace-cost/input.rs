//! Makes the thread traces to measure: a real stream of the corpus as it is, or repeated.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use gpmu_corpus::Corpus;
use tempfile::TempDir;

use crate::amd::{Instruction, Pc, Program};

const MEGABYTE: usize = 1_000_000;
/// A unit is the fewest copies of the stream that have this size.
const UNIT_BYTES: usize = 100 * MEGABYTE;
/// Only the first copy of a stream keeps its header.
const STREAM_HEADER_BYTES: usize = 8;
const MAX_INSTRUCTION_BYTES: u64 = 20;

/// A temporary capture. At first it has one unit, on shader engine 0.
pub struct LargeTrace {
    folder: TempDir,
    stream: Vec<u8>,
    copies_per_unit: usize,
    /// The original's table of where each code object was loaded.
    loads_file: PathBuf,
    /// The original's listing of the instructions that ran.
    listing_file: PathBuf,
    /// Whether the capture has its code objects. Otherwise it has the listing.
    pub has_code_objects: bool,
}

/// Returns a run's longest stream, and the first of those that are equally long.
fn longest_stream(files: &[PathBuf], run: u32) -> Result<Vec<u8>> {
    let suffix = format!("_{run}.att");
    let mut longest = Vec::new();
    for file in files {
        if file.to_string_lossy().ends_with(&suffix) {
            let stream = std::fs::read(file)?;
            if stream.len() > longest.len() {
                longest = stream;
            }
        }
    }
    ensure!(!longest.is_empty(), "run {run} has no stream");
    Ok(longest)
}

fn copy_into(folder: &Path, file: &Path) -> Result<()> {
    std::fs::copy(file, folder.join(file.file_name().unwrap_or_default()))?;
    Ok(())
}

impl LargeTrace {
    /// Makes a trace of one run of a capture, in a temporary folder in `directory`.
    pub fn new(corpus: &Corpus, capture: &str, run: u32, directory: &str) -> Result<Self> {
        // If a copy with the code objects exists, it is the last.
        let mut originals = corpus.traces("raw").into_iter();
        let original = originals
            .rfind(|path| path.ends_with(capture))
            .with_context(|| format!("the corpus lacks {capture}"))?;
        let files = corpus.list(&original.to_string_lossy());
        let stream = longest_stream(&files, run)?;
        let code_objects: Vec<_> = files
            .iter()
            .filter(|file| file.extension() == Some("out".as_ref()))
            .collect();

        let trace = Self {
            folder: tempfile::tempdir_in(directory)?,
            copies_per_unit: UNIT_BYTES.div_ceil(stream.len()),
            stream,
            loads_file: original.join("code_objects.csv"),
            listing_file: original.join(format!("expected/run_{run}/stats.csv")),
            has_code_objects: !code_objects.is_empty(),
        };
        copy_into(trace.path(), &trace.loads_file)?;
        for file in code_objects {
            copy_into(trace.path(), file)?;
        }
        if !trace.has_code_objects {
            copy_into(trace.path(), &trace.listing_file)?;
        }
        trace.write_stream(0, 1)?;
        Ok(trace)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn stream_path(&self, se: u32) -> PathBuf {
        self.path().join(format!("0_0_shader_engine_{se}_1.att"))
    }

    /// Returns the size of one unit, in whole megabytes.
    pub fn unit_megabytes(&self) -> f64 {
        (self.copies_per_unit * self.stream.len() / MEGABYTE) as f64
    }

    /// Writes or replaces the stream of a shader engine.
    pub fn write_stream(&self, se: u32, units: usize) -> Result<()> {
        let mut file = File::create(self.stream_path(se))?;
        file.write_all(&self.stream)?;
        for _ in 1..units * self.copies_per_unit {
            file.write_all(&self.stream[STREAM_HEADER_BYTES..])?;
        }
        // Otherwise the kernel's write-back would take time from what is measured next.
        file.sync_all()?;
        Ok(())
    }

    /// Returns the listing for AMD's decoder, which may ask for an instruction by its offset in a
    /// code object or by its absolute address.
    pub fn program(&self, corpus: &Corpus) -> Result<Program> {
        let loads = corpus.csv(&self.loads_file.to_string_lossy());
        let mut program = Program::new();
        for row in corpus.csv(&self.listing_file.to_string_lossy()) {
            let load = loads
                .iter()
                .find(|load| load["id"] == row["codeobj"])
                .context("the listing names a code object that was not loaded")?;
            let base = u64::from_str_radix(load["load_base"].trim_start_matches("0x"), 16)?;
            let in_object = Pc {
                address: row["vaddr"].parse()?,
                object: row["codeobj"].parse()?,
            };
            let absolute = Pc {
                address: base + in_object.address,
                object: 0,
            };
            let instruction = Instruction {
                text: row["text"].clone(),
                bytes: row["size"].parse()?,
            };
            program.insert(in_object, instruction.clone());
            program.insert(absolute, instruction);
        }
        Ok(program)
    }
}

/// A temporary copy of a real capture of rocprofv3 that has one stream, unpacked.
pub struct RealTrace {
    folder: TempDir,
    pub stream_path: PathBuf,
    /// AMD's listing of the instructions that ran.
    listing_file: PathBuf,
    /// Whether the capture has its code objects. Otherwise it has the listing.
    pub has_code_objects: bool,
}

impl RealTrace {
    /// Copies a run of a capture into a temporary folder in `directory`.
    pub fn new(corpus: &Corpus, capture: &str, run: u32, directory: &str) -> Result<Self> {
        let mut originals = corpus.traces("rocprofv3").into_iter();
        let original = originals
            .rfind(|path| path.ends_with(capture))
            .with_context(|| format!("the corpus lacks {capture}"))?;
        let mut trace = Self {
            folder: tempfile::tempdir_in(directory)?,
            stream_path: PathBuf::new(),
            listing_file: original.join(format!("expected/run_{run}/stats.csv")),
            has_code_objects: false,
        };
        for file in corpus.list(&original.to_string_lossy()) {
            if file.extension() == Some("gz".as_ref()) {
                trace.stream_path = trace.path().join(file.file_stem().unwrap_or_default());
                let mut stream = File::create(&trace.stream_path)?;
                io::copy(&mut GzDecoder::new(File::open(&file)?), &mut stream)?;
                stream.sync_all()?;
            } else if file.is_file() {
                trace.has_code_objects |= file.extension() == Some("out".as_ref());
                copy_into(trace.path(), &file)?;
            }
        }
        // rocprofv3 writes this beside the streams. With it, neither side has to disassemble.
        copy_into(trace.path(), &trace.listing_file)?;
        Ok(trace)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Returns the listing for AMD's decoder. It has no sizes, so each instruction is taken to
    /// reach to the next.
    pub fn program(&self, corpus: &Corpus) -> Result<Program> {
        let mut listed = Vec::new();
        for row in corpus.csv(&self.listing_file.to_string_lossy()) {
            // A row that starts like a comment names a kernel.
            if !row["Instruction"].starts_with(';') {
                let pc = Pc {
                    address: row["Vaddr"].parse()?,
                    object: row["CodeObj"].parse()?,
                };
                listed.push((pc, row["Instruction"].clone()));
            }
        }
        let mut program = Program::new();
        for (index, (pc, text)) in listed.iter().enumerate() {
            let next = listed.get(index + 1).map(|(next, _)| next.address);
            let distance = next.and_then(|next| next.checked_sub(pc.address));
            let instruction = Instruction {
                text: text.clone(),
                bytes: distance
                    .filter(|&bytes| bytes <= MAX_INSTRUCTION_BYTES)
                    .unwrap_or(4),
            };
            program.insert(*pc, instruction);
        }
        Ok(program)
    }
}
