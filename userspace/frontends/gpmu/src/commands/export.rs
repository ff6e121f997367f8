//! `gpmu export`: a capture in another program's format.

use std::io::{IsTerminal, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use clap::ValueEnum;
use gpmu_export::columns::{self, TABLES, Table};
use gpmu_export::print::Screen;
use gpmu_export::{parquet, perfetto};
use gpmu_profile::trace::Detail;
use gpmu_profile::{Profile, store};
use gpmu_session::{Clocks, Session};

use super::one_of;
use crate::Usage;
use crate::context::Context;
use crate::input::{self, Hints};
use crate::output::{self, Format};

/// CSV and JSON are written in batches of this many rows, which bounds their memory.
const BATCH_ROWS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Target {
    /// A trace for ui.perfetto.dev
    #[value(alias = "pftrace", alias = "perfetto-trace")]
    Perfetto,
    Csv,
    Json,
    Parquet,
    /// A recording
    Gpmu,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, a thread trace, or a profiler's file or folder
    input: PathBuf,
    /// The file to write. A folder, which exists or ends in /, gets a file for each table
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Replace files that exist
    #[arg(short, long)]
    force: bool,
    /// The format [default: by the file's ending, or else csv]
    #[arg(long, value_enum, ignore_case = true)]
    to: Option<Target>,
    /// The table [default: the first that has rows]
    #[arg(long, value_parser = one_of(TABLES.map(|name| (name, name))), ignore_case = true)]
    table: Option<&'static str>,
    #[command(flatten)]
    hints: Hints,
}

impl Target {
    fn is_text(self) -> bool {
        matches!(self, Target::Csv | Target::Json)
    }

    fn extension(self) -> &'static str {
        match self {
            Target::Perfetto => "pftrace",
            Target::Csv => "csv",
            Target::Json => "json",
            Target::Parquet => "parquet",
            Target::Gpmu => "gpmu",
        }
    }
}

impl Arguments {
    /// `--to` decides, then `--format`, and then the ending of the file.
    fn target(&self, format: Format) -> Result<Target, Usage> {
        if let Some(target) = self.to {
            return Ok(target);
        }
        let file = self.output.as_deref().filter(|path| !path.is_dir());
        match (format, file.and_then(Path::extension)) {
            (Format::Json, _) => Ok(Target::Json),
            (Format::Csv, _) | (Format::Table, None) => Ok(Target::Csv),
            (Format::Table, Some(extension)) => {
                Target::from_str(&extension.to_string_lossy(), true).map_err(|_| {
                    Usage(
                        "the file's ending names no format; use .pftrace, .csv, .json, .parquet \
                         or .gpmu, or give --to"
                            .into(),
                    )
                })
            }
        }
    }

    /// Returns the output if it is a folder, which gets a file for each table.
    fn folder(&self) -> Option<&Path> {
        let path = self.output.as_deref()?;
        let ends_in_slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        (ends_in_slash || path.is_dir()).then_some(path)
    }
}

struct NamedTable<'a> {
    name: &'static str,
    table: Table<'a>,
}

/// Returns the table of `--table`, or else all that have rows.
fn wanted_tables<'a>(profile: &'a Profile, wanted: Option<&str>) -> Vec<NamedTable<'a>> {
    let mut tables = Vec::new();
    for name in TABLES {
        let Some(table) = columns::table(profile, name) else {
            continue;
        };
        if wanted.map_or(table.rows > 0, |wanted| wanted == name) {
            tables.push(NamedTable { name, table });
        }
    }
    tables
}

fn write_table(table: &Table<'_>, target: Target, out: &mut (dyn Write + Send)) -> Result<()> {
    let format = match target {
        Target::Parquet => return Ok(parquet::write(table, out)?),
        Target::Json => Format::Json,
        _ => Format::Csv,
    };
    let mut writer = format.writer(out, Screen::default());
    for first in (0..table.rows).step_by(BATCH_ROWS) {
        let end = table.rows.min(first + BATCH_ROWS);
        writer.write(&table.batch(first..end))?;
    }
    Ok(writer.finish()?)
}

fn write_folder(
    tables: &[NamedTable<'_>],
    folder: &Path,
    target: Target,
    force: bool,
) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let path_of = |name: &str| folder.join(name).with_extension(target.extension());
    // Nothing is written unless everything can be.
    for NamedTable { name, .. } in tables {
        output::refuse_existing(&path_of(name), force)?;
    }
    for NamedTable { name, table } in tables {
        output::write_whole(Some(&path_of(name)), force, |out| {
            write_table(table, target, out)
        })?;
    }
    Ok(())
}

fn write_tables(profile: &Profile, arguments: &Arguments, target: Target) -> Result<()> {
    let tables = wanted_tables(profile, arguments.table);
    let Some((first, others)) = tables.split_first() else {
        bail!(
            "{} has no kernels, copies, scopes or samples",
            arguments.input.display()
        );
    };
    if let Some(folder) = arguments.folder() {
        return write_folder(&tables, folder, target, arguments.force);
    }
    if !others.is_empty() {
        let other_names: Vec<&str> = others.iter().map(|other| other.name).collect();
        output::say(format_args!(
            "this is the table {}; for {}, give --table or a folder",
            first.name,
            other_names.join(", ")
        ));
    }
    output::write_whole(arguments.output.as_deref(), arguments.force, |out| {
        write_table(&first.table, target, out)
    })
}

fn write_perfetto(session: &Session, arguments: &Arguments) -> Result<()> {
    let mut traces = Vec::new();
    for run in session.runs() {
        traces.push(run.read(Detail::Events, Clocks::Aligned).into());
    }
    input::warn_of_runs(session);
    output::write_whole(arguments.output.as_deref(), arguments.force, |out| {
        Ok(perfetto::write(session.profile(), &traces, out)?)
    })
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let target = arguments.target(context.format())?;
    let path = arguments.output.as_deref();
    // A recording is a database, which cannot be written to a pipe.
    let needs_file = target == Target::Gpmu || (!target.is_text() && stdout().is_terminal());
    if needs_file && path.is_none() {
        return Err(Usage("that format is not text; name a file with -o".into()).into());
    }

    let session = arguments.hints.open(context, &arguments.input)?;
    if target == Target::Perfetto {
        return write_perfetto(&session, arguments);
    }
    if !session.runs().is_empty() {
        output::warn(
            "of a thread trace this format takes only the dispatches; for the rest, use .pftrace \
             or 'gpmu trace … --format csv'",
        );
    }
    let profile = session.kernel_profile();
    input::warn_of_runs(&session);
    match path {
        Some(path) if target == Target::Gpmu => Ok(store::save(profile, path, arguments.force)?),
        _ => write_tables(profile, arguments, target),
    }
}
