//! `gpmu export`: a capture in another program's format.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use clap::ValueEnum;
use gpmu_export::columns::{self, TABLE_NAMES, Table};
use gpmu_export::{parquet, perfetto};
use gpmu_profile::trace::Detail;
use gpmu_profile::{Profile, store};
use gpmu_session::{Clocks, PartFilter, Session, TraceRun};

use super::one_of;
use crate::Usage;
use crate::context::Context;
use crate::input::{self, Hints, WorkArguments};
use crate::output::{self, Destination, Format, Spool};
use crate::time;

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
    #[value(alias = "md")]
    Markdown,
}

/// `--to` has two meanings, and may be given once for each.
#[derive(Clone, Copy)]
enum To {
    Format(Target),
    Time(Duration),
}

fn parse_to(text: &str) -> Result<To, &'static str> {
    if let Ok(target) = Target::from_str(text, true) {
        return Ok(To::Format(target));
    }
    let advice =
        "give a format, which is perfetto, csv, json, parquet or gpmu, or a time such as 1.5s";
    time::offset(text).map(To::Time).or(Err(advice))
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
    /// The format: perfetto, csv, json, markdown, parquet or gpmu [default: by the file's ending,
    /// or else csv]. Or, as for other commands, the time at which the part to export ends
    #[arg(long, value_name = "FORMAT|TIME", value_parser = parse_to)]
    to: Vec<To>,
    /// Only from this time on, counted from the start, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = time::offset)]
    from: Option<Duration>,
    #[command(flatten)]
    work: WorkArguments,
    /// The table [default: the first that has rows]
    #[arg(long, value_parser = one_of(TABLE_NAMES.iter().map(|&name| (name, name))))]
    #[arg(ignore_case = true)]
    table: Option<&'static str>,
    #[command(flatten)]
    hints: Hints,
}

impl Target {
    fn is_text(self) -> bool {
        matches!(self, Target::Csv | Target::Json | Target::Markdown)
    }

    fn extension(self) -> &'static str {
        match self {
            Target::Perfetto => "pftrace",
            Target::Csv => "csv",
            Target::Json => "json",
            Target::Parquet => "parquet",
            Target::Gpmu => "gpmu",
            Target::Markdown => "md",
        }
    }
}

impl Arguments {
    fn part(&self) -> Result<PartFilter> {
        let end = self.to.iter().rev().find_map(|to| match to {
            To::Time(end) => Some(*end),
            To::Format(_) => None,
        });
        self.work.filter(self.from, end)
    }

    fn destination(&self) -> Destination<'_> {
        Destination::of(self.output.as_deref())
    }

    /// `--to` decides, then `--format`, and then the ending of the file.
    fn target(&self, format: Format) -> Result<Target, Usage> {
        for to in self.to.iter().rev() {
            if let To::Format(target) = to {
                return Ok(*target);
            }
        }
        let file = self.output.as_deref().filter(|path| !path.is_dir());
        match (format, file.and_then(Path::extension)) {
            (Format::Json, _) => Ok(Target::Json),
            (Format::Markdown, _) => Ok(Target::Markdown),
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
        let path = self.destination().path()?;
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
    for &name in TABLE_NAMES {
        if wanted.is_some_and(|wanted| wanted != name) {
            continue;
        }
        let Some(table) = columns::table(profile, name) else {
            continue;
        };
        if wanted.is_some() || table.rows > 0 {
            tables.push(NamedTable { name, table });
        }
    }
    tables
}

/// One export of an open capture.
struct Export<'a> {
    arguments: &'a Arguments,
    target: Target,
    session: &'a Session,
    /// The files that must not be written over.
    inputs: Vec<PathBuf>,
}

impl Export<'_> {
    fn check(&self, destination: Destination<'_>) -> Result<()> {
        destination.refuse_existing(self.arguments.force)?;
        destination.refuse_inputs(&self.inputs)
    }

    fn write_table(
        &self,
        NamedTable { name, table }: &NamedTable<'_>,
        destination: Destination<'_>,
    ) -> Result<()> {
        let write = |out: &mut (dyn Write + Send)| {
            let format = match self.target {
                Target::Parquet => {
                    let _step = gpmu_progress::begin(format!("Writing the table {name}"), 0);
                    return Ok(parquet::write(table, out)?);
                }
                Target::Json => Format::Json,
                Target::Markdown => Format::Markdown,
                _ => Format::Csv,
            };
            let step = gpmu_progress::begin(format!("Writing the table {name}"), table.rows as u64);
            let mut writer = format.writer_for(out, destination);
            for first in (0..table.rows).step_by(BATCH_ROWS) {
                let end = table.rows.min(first + BATCH_ROWS);
                writer.write(&table.batch(first..end))?;
                step.set_done(end as u64);
            }
            Ok(writer.finish()?)
        };
        destination.write_whole(self.arguments.force, write)
    }

    fn write_folder(&self, tables: &[NamedTable<'_>], folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let path_of = |name: &str| folder.join(name).with_extension(self.target.extension());
        // Nothing is written unless everything can be.
        for table in tables {
            self.check(Destination::of(Some(&path_of(table.name))))?;
        }
        for table in tables {
            self.write_table(table, Destination::of(Some(&path_of(table.name))))?;
        }
        Ok(())
    }

    fn write_tables(&self, profile: &Profile) -> Result<()> {
        let arguments = self.arguments;
        let tables = wanted_tables(profile, arguments.table);
        let Some((first, others)) = tables.split_first() else {
            bail!(
                "{} has no kernels, copies, scopes, samples or calls",
                arguments.input.display()
            );
        };
        if let Some(folder) = arguments.folder() {
            return self.write_folder(&tables, folder);
        }
        if !others.is_empty() {
            let other_names: Vec<&str> = others.iter().map(|other| other.name).collect();
            output::say(format_args!(
                "this is the table {}; for {}, give --table or a folder",
                first.name,
                other_names.join(", ")
            ));
        }
        self.write_table(first, arguments.destination())
    }

    fn write_perfetto(&self) -> Result<()> {
        let read = |run: &TraceRun| run.read(Detail::Events, Clocks::Aligned).into();
        let runs = self.session.map_runs(Detail::Events, read);
        let traces = Vec::from_iter(runs.map(|(_, trace)| trace));
        let _step = gpmu_progress::begin("Writing the trace", 0);
        self.arguments
            .destination()
            .write_whole(self.arguments.force, |out| {
                Ok(perfetto::write(self.session.profile(), &traces, out)?)
            })
    }

    fn write_recording(&self, profile: &Profile) -> Result<()> {
        let destination = self.arguments.destination();
        if let Some(mut spool) = Spool::unless_file(destination)? {
            store::save(profile, &spool.path(), false)?;
            return spool.send();
        }
        if let Some(path) = destination.path() {
            store::save(profile, path, self.arguments.force)?;
        }
        Ok(())
    }

    fn write(&self) -> Result<()> {
        self.check(self.arguments.destination())?;
        if self.target == Target::Perfetto {
            return self.write_perfetto();
        }
        if !self.session.runs().is_empty() {
            output::warn(
                "of a thread trace this format takes only the dispatches; for the rest, use \
                 .pftrace or 'gpmu trace … --format csv'",
            );
        }
        let profile = self.session.kernel_profile();
        match self.target {
            Target::Gpmu => self.write_recording(profile),
            _ => self.write_tables(profile),
        }
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let target = arguments.target(context.format())?;
    let destination = arguments.destination();
    // A recording goes to stdout only if that is asked for, with `-o -`.
    let lacks_file = target == Target::Gpmu && arguments.output.is_none();
    if lacks_file || (!target.is_text() && destination.is_terminal()) {
        return Err(Usage("that format is not text; name a file with -o".into()).into());
    }
    // A large input takes a while, so a file that is in the way is refused first.
    destination.refuse_existing(arguments.force)?;

    let session = arguments
        .hints
        .open(context, &arguments.input, arguments.part()?)?;
    let export = Export {
        arguments,
        target,
        session: &session,
        inputs: input::files_read(context, &session),
    };
    let outcome = export.write();
    input::warn_of_damage(&session);
    outcome
}
