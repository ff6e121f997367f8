//! Finds the outside data that tests compare against: AMD's packets, register tables and real
//! captures. It belongs to other people, so it is read in place. Only tests use this crate, and
//! they fail by panicking.

pub mod docs;
pub mod pinned;
pub mod wait;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

/// The directory of the data.
pub struct Corpus(PathBuf);

impl Corpus {
    /// Opens `$GPMU_CORPUS`, or else `../shared/data` beside the checkout.
    ///
    /// A test that calls this is marked `#[ignore = "needs the corpus"]`. `scripts/rust-tests` runs
    /// it where the corpus exists, and counts it as skipped elsewhere.
    pub fn open() -> Corpus {
        let corpus = Corpus::find();
        corpus.expect("this test needs the corpus; set GPMU_CORPUS to its folder")
    }

    /// Returns the corpus if it exists.
    pub fn find() -> Option<Corpus> {
        let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
        let path = std::env::var_os("GPMU_CORPUS").map_or_else(beside, PathBuf::from);
        path.join("tables").is_dir().then_some(Corpus(path))
    }

    /// The path of a file.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The folders of traces: those here, which have only listings, and any in `$GPMU_TRACES`, which have their code objects.
    pub fn traces(&self, kind: &str) -> Vec<PathBuf> {
        let restored = std::env::var("GPMU_TRACES")
            .into_iter()
            .flat_map(|folder| self.list(&format!("{folder}/{kind}")));
        self.list(&format!("traces/{kind}"))
            .into_iter()
            .chain(restored)
            .collect()
    }

    /// The files in a directory, sorted.
    pub fn list(&self, name: &str) -> Vec<PathBuf> {
        let mut files: Vec<_> = self
            .path(name)
            .read_dir()
            .expect(name)
            .flatten()
            .map(|e| e.path())
            .collect();
        files.sort();
        files
    }

    /// A JSON file.
    pub fn json(&self, name: impl AsRef<Path>) -> serde_json::Value {
        serde_json::from_slice(&std::fs::read(self.0.join(name)).expect("a corpus file"))
            .expect("JSON")
    }

    /// The rows of a CSV file, by column name.
    pub fn csv(&self, name: &str) -> Vec<HashMap<String, String>> {
        csv::Reader::from_path(self.path(name))
            .expect(name)
            .deserialize()
            .map(|row| row.expect(name))
            .collect()
    }

    /// Unpacks a `.tar.gz` file into `directory`.
    pub fn unpack(&self, name: &str, directory: &Path) {
        let file = flate2::read::GzDecoder::new(File::open(self.path(name)).expect(name));
        tar::Archive::new(file).unpack(directory).expect(name);
    }
}

/// A number written as `0x…` or in bare hexadecimal.
pub fn hex(text: &str) -> u32 {
    u32::from_str_radix(text.trim_start_matches("0x"), 16).expect(text)
}

/// The `gfx_target_version` of a name such as `gfx90a`.
pub fn target(name: &str) -> u32 {
    let (major, rest) = name[3..].split_at(name.len() - 5);
    major.parse::<u32>().expect(name) * 10000 + hex(&rest[..1]) * 100 + hex(&rest[1..])
}

/// The packets of one list of a `pm4/` file: `start`, `read` or `stop`.
pub fn packets(file: &serde_json::Value, list: &str) -> Vec<Vec<u32>> {
    let raw = |entry: &serde_json::Value| {
        let text = entry
            .as_array()
            .and_then(|fields| fields.last()?.as_str())
            .expect("raw dwords");
        text.split(' ').map(hex).collect()
    };
    file[list].as_array().expect(list).iter().map(raw).collect()
}

/// The rows of a CSV file of whole numbers, which may be packed with gzip.
pub fn numbers(path: &Path) -> Vec<Vec<u64>> {
    let file = File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let is_packed = path.extension().is_some_and(|ending| ending == "gz");
    let reader: Box<dyn std::io::Read> = if is_packed {
        Box::new(flate2::read::GzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let row = |row: csv::Result<csv::StringRecord>| {
        row.expect("a row")
            .iter()
            .map(|cell| cell.parse().unwrap_or(u64::MAX))
            .collect()
    };
    csv::Reader::from_reader(reader)
        .records()
        .map(row)
        .collect()
}
