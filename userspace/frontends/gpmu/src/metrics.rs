//! The options that define metrics, and those that say for how long metrics are sampled.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use gpmu_analysis::families::{self, Families};
use gpmu_metrics::{Gpu, Library, MAX_FILE_BYTES};
use gpmu_record::counting::{WindowSetting, apply_constants};

use crate::{output, time};

const LONGEST_WINDOW: Duration = Duration::from_secs(60);

/// The global options that bear on what a metric or a family of kernels means.
#[derive(clap::Args)]
pub(crate) struct Definitions {
    /// Read more metrics from this file, which has the format of rocprofiler's definitions
    #[arg(
        long = "definitions",
        global = true,
        value_name = "FILE",
        env = "GPMU_DEFINITIONS"
    )]
    files: Vec<PathBuf>,
    /// Set a constant of the formulas, such as peak_memory_gb_per_s=256
    #[arg(long = "constant", global = true, value_name = "NAME=N", value_parser = parse_constant)]
    constants: Vec<(String, f64)>,
    /// Read more families of kernels from this file, which has FAMILY = REGEX on each line
    #[arg(
        long = "families",
        global = true,
        value_name = "FILE",
        env = "GPMU_FAMILIES"
    )]
    family_files: Vec<PathBuf>,
}

fn parse_constant(text: &str) -> Result<(String, f64), &'static str> {
    const USAGE: &str = "write NAME=NUMBER";
    let (name, value) = text.split_once('=').ok_or(USAGE)?;
    match value.trim().parse::<f64>() {
        Ok(value) if value.is_finite() => Ok((name.trim().into(), value)),
        _ => Err(USAGE),
    }
}

/// Reads a file of definitions. Bytes that are not text get a warning and are no error, since they
/// are most likely in a description or a comment.
pub(crate) fn read_definitions(path: &Path) -> Result<String> {
    let decoded = gpmu_text::read_text_lossy(path, MAX_FILE_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))?;
    if let Some(invalid_text) = &decoded.warning {
        output::warn(format_args!("{}: {invalid_text}", path.display()));
    }
    Ok(decoded.text.into_owned())
}

impl Definitions {
    /// Returns the built-in metrics with those of the user's files, and warns of the definitions
    /// that had to be skipped.
    pub(crate) fn library(&self) -> Result<Library> {
        let mut library = Library::default();
        for path in &self.files {
            let origin = path.display().to_string();
            let text = read_definitions(path)?;
            // Only the message is kept, since a bad file is a failure and not wrong usage.
            let problems = library
                .load(&origin, &text)
                .map_err(|error| anyhow!("{error}"))?;
            for problem in problems {
                output::warn(problem);
            }
        }
        Ok(library)
    }

    /// Returns the built-in families of kernels, with the rules of the user's files.
    pub(crate) fn families(&self) -> Result<Families> {
        let mut families = Families::default();
        for path in &self.family_files {
            let text = gpmu_text::read_text(path, families::MAX_FILE_BYTES)
                .with_context(|| format!("cannot read {}", path.display()))?;
            families
                .extend(&text)
                .with_context(|| path.display().to_string())?;
        }
        Ok(families)
    }

    /// Returns the files of definitions and of families.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        [&self.files[..], &self.family_files].concat()
    }

    /// Returns the `NAME=N` pairs of `--constant`, in the order in which they were given.
    pub(crate) fn constants(&self) -> &[(String, f64)] {
        &self.constants
    }

    /// Returns `gpu` with the user's constants.
    pub(crate) fn apply(&self, gpu: Gpu) -> Gpu {
        apply_constants(gpu, self.constants())
    }
}

/// The option that says for how long metrics are counted, when they are sampled.
#[derive(clap::Args)]
pub(crate) struct Windows {
    /// Count each group for this long, or one metric as NAME=MS [default: 10, and 853=500]
    #[arg(
        long = "window",
        value_name = "[NAME=]MS",
        value_delimiter = ',',
        value_parser = parse_window
    )]
    pub(crate) settings: Vec<WindowSetting>,
}

fn parse_window(text: &str) -> Result<WindowSetting, String> {
    let (metric, length) = match text.rsplit_once('=') {
        Some((name, length)) => (Some(name.trim().into()), length),
        None => (None, text),
    };
    let parse_length = time::milliseconds(time::SHORTEST..=LONGEST_WINDOW);
    Ok(WindowSetting {
        metric,
        length: parse_length(length)?,
    })
}
