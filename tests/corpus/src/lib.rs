//! Finds the outside data that tests compare against: AMD's packets, register tables and real
//! captures. The data belongs to other people, so it is read in place.
//!
//! The modules hold what the tests of several crates share: [time-outs](wait), [pinned
//! results](pinned) and [generated documentation](docs). Only tests and benchmarks use this crate,
//! so its functions fail by panicking.

pub mod docs;
pub mod pinned;
pub mod wait;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;

/// The folder of the outside data.
///
/// The methods take a name inside that folder, or an absolute path.
pub struct Corpus {
    root: PathBuf,
}

impl Corpus {
    /// Opens `$GPMU_CORPUS`, or else `../shared/data` beside the checkout.
    ///
    /// A test that calls this is marked `#[ignore = "needs the corpus"]`. `scripts/rust-tests` runs
    /// it where the corpus exists, and counts it as skipped elsewhere.
    pub fn open() -> Corpus {
        Corpus::find().expect("this test needs the corpus; set GPMU_CORPUS to its folder")
    }

    /// Returns the corpus if it exists.
    pub fn find() -> Option<Corpus> {
        let root = match std::env::var_os("GPMU_CORPUS") {
            Some(folder) => PathBuf::from(folder),
            None => Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data"),
        };
        root.join("tables").is_dir().then_some(Corpus { root })
    }

    /// Returns the path of a file or folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Returns the thread traces of one kind, such as `raw`.
    ///
    /// The traces in the corpus have only listings of their code. If `$GPMU_TRACES` names a copy
    /// that has the code objects too, its traces follow them.
    pub fn traces(&self, kind: &str) -> Vec<PathBuf> {
        let mut traces = self.list(&format!("traces/{kind}"));
        if let Ok(folder) = std::env::var("GPMU_TRACES") {
            traces.extend(self.list(&format!("{folder}/{kind}")));
        }
        traces
    }

    /// Returns the entries of a folder, sorted.
    pub fn list(&self, name: &str) -> Vec<PathBuf> {
        let entries = self.path(name).read_dir().expect(name);
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    /// Reads a JSON file.
    pub fn json(&self, name: impl AsRef<Path>) -> Value {
        let bytes = std::fs::read(self.root.join(name)).expect("a corpus file");
        serde_json::from_slice(&bytes).expect("JSON")
    }

    /// Reads a CSV file. Each row maps the names of the columns to its cells.
    pub fn csv(&self, name: &str) -> Vec<HashMap<String, String>> {
        let mut reader = csv::Reader::from_path(self.path(name)).expect(name);
        reader.deserialize().map(|row| row.expect(name)).collect()
    }

    /// Unpacks a `.tar.gz` file into `directory`.
    pub fn unpack(&self, name: &str, directory: &Path) {
        let file = File::open(self.path(name)).expect(name);
        let mut archive = tar::Archive::new(GzDecoder::new(file));
        archive.unpack(directory).expect(name);
    }
}

/// Parses a hexadecimal number, with or without `0x`.
pub fn hex(text: &str) -> u32 {
    u32::from_str_radix(text.trim_start_matches("0x"), 16).expect(text)
}

/// Returns KFD's `gfx_target_version` for the name of a chip: 90010 for `gfx90a`.
pub fn target(name: &str) -> u32 {
    // The major version is decimal. The minor version and the stepping have one hex digit each.
    let digits = &name["gfx".len()..];
    let (major, rest) = digits.split_at(digits.len() - 2);
    let (minor, stepping) = rest.split_at(1);
    major.parse::<u32>().expect(name) * 10000 + hex(minor) * 100 + hex(stepping)
}

/// Returns the dwords of each packet in one list of a `pm4/` file: `start`, `read` or `stop`.
pub fn packets(file: &Value, list: &str) -> Vec<Vec<u32>> {
    let mut packets = Vec::new();
    for entry in file[list].as_array().expect(list) {
        let last_field = entry.as_array().and_then(|fields| fields.last());
        let dwords = last_field.and_then(Value::as_str).expect("raw dwords");
        packets.push(dwords.split(' ').map(hex).collect());
    }
    packets
}

/// Reads a CSV file of whole numbers, which may be compressed with gzip.
///
/// A cell that holds anything else is returned as `u64::MAX`.
pub fn numbers(path: &Path) -> Vec<Vec<u64>> {
    let file = File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let is_compressed = path.extension().is_some_and(|extension| extension == "gz");
    let reader: Box<dyn Read> = if is_compressed {
        Box::new(GzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut rows = Vec::new();
    for record in csv::Reader::from_reader(reader).records() {
        let record = record.expect("a row");
        let cells = record.iter().map(|cell| cell.parse().unwrap_or(u64::MAX));
        rows.push(cells.collect());
    }
    rows
}
