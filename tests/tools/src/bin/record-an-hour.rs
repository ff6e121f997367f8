//! `record-an-hour GPMU FILE` writes a recording of an hour of eight simulated GPUs, for the
//! viewer's benchmark. It records about 20 s, and repeats that.

use std::path::Path;

use anyhow::{Result, bail};
use gpmu_test_tools::recordings::{self, HOUR_NS};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [gpmu, file] = &arguments[..] else {
        bail!("usage: record-an-hour GPMU FILE");
    };
    let folder = tempfile::tempdir()?;
    let short = folder.path().join("short.gpmu");
    recordings::record(gpmu, &short)?;
    let source = gpmu_profile::open(&short)?;
    let span = recordings::span_of(&source)?;
    let copies = HOUR_NS.div_ceil(span.end - span.start);
    recordings::write_repeated(&source, Path::new(file), copies)
}
