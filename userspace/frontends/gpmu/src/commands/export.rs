//! `gpmu export`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use gpmu_export::columns::{self, Column, TABLES, Table};
use gpmu_profile::Profile;
use gpmu_profile::trace::Detail;

use super::one_of;
use crate::Usage;
use crate::context::Context;
use crate::input::{self, Hints};
use crate::output::{self, Cell, Format, Printer, number};

const BATCH: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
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
    /// The file to write; or for every table, a folder that exists or ends in /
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

fn write_table(table: &Table<'_>, target: Target, out: &mut (dyn Write + Send)) -> Result<()> {
    if target == Target::Parquet {
        return Ok(gpmu_export::parquet::write(table, out)?);
    }
    let row = |row: usize| -> Vec<Cell> {
        let cell = |(name, column): &(&'static str, Column<'_>)| match column {
            Column::Integer(get) => ((*name).into(), get(row).into()),
            Column::Real(get) => ((*name).into(), number(get(row))),
            Column::Text(get) => ((*name).into(), get(row).into()),
        };
        table.columns.iter().map(cell).collect()
    };
    let mut printer = Printer::new(
        Box::new(out),
        if target == Target::Json {
            Format::Json
        } else {
            Format::Csv
        },
        &[],
    );
    (0..table.rows).step_by(BATCH).try_for_each(|first| {
        printer.rows(
            &(first..table.rows.min(first + BATCH))
                .map(row)
                .collect::<Vec<_>>(),
        )
    })?;
    Ok(printer.finish()?)
}

fn tables(profile: &Profile, arguments: &Arguments, target: Target) -> Result<()> {
    let (path, force) = (arguments.output.as_deref(), arguments.force);
    let wanted = TABLES
        .into_iter()
        .filter(|&name| arguments.table.is_none_or(|wanted| wanted == name));
    let tables: Vec<_> = wanted
        .filter_map(|name| Some((name, columns::table(profile, name)?)))
        .filter(|(_, table)| table.rows > 0 || arguments.table.is_some())
        .collect();
    let ((first, table), others) = tables
        .split_first()
        .context("it has no kernels, copies, scopes or samples")?;
    let Some(folder) =
        path.filter(|path| path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/"))
    else {
        if !others.is_empty() {
            let others: Vec<&str> = others.iter().map(|(name, _)| *name).collect();
            output::say(format_args!(
                "this is the table {first}; for {}, give --table or a folder",
                others.join(", ")
            ));
        }
        return output::write_whole(path, force, |out| write_table(table, target, out));
    };
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let file = |name: &str| {
        folder.join(name).with_extension(
            clap::ValueEnum::to_possible_value(&target)
                .unwrap_or_default()
                .get_name(),
        )
    };
    tables
        .iter()
        .try_for_each(|(name, _)| output::refuse_existing(&file(name), force))?;
    tables.iter().try_for_each(|(name, table)| {
        output::write_whole(Some(&file(name)), force, |out| {
            write_table(table, target, out)
        })
    })
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let path = arguments.output.as_deref();
    let ending = path
        .filter(|path| !path.is_dir())
        .and_then(Path::extension)
        .map(|ending| clap::ValueEnum::from_str(&ending.to_string_lossy(), true));
    let target = match (arguments.to, context.format(), ending) {
        (Some(target), ..) | (None, Format::Table, Some(Ok(target))) => target,
        (_, Format::Table, Some(Err(_))) => return Err(Usage(
            "the file's ending names no format; use .pftrace, .csv, .json, .parquet or .gpmu, or give --to"
                .into(),
        )
        .into()),
        (_, Format::Json, _) => Target::Json,
        _ => Target::Csv,
    };
    let to_terminal = std::io::IsTerminal::is_terminal(&std::io::stdout())
        && !matches!(target, Target::Csv | Target::Json);
    if path.is_none() && (to_terminal || target == Target::Gpmu) {
        return Err(Usage("that format is not text; name a file with -o".into()).into());
    }
    let (mut profile, mut traces) = (arguments.hints.open(context, &arguments.input)?, Vec::new());
    if target == Target::Perfetto {
        traces = profile
            .runs
            .iter()
            .map(|run| input::study(run, Detail::Events).into())
            .collect();
    } else if !profile.runs.is_empty() {
        output::warn(
            "of a thread trace this format takes only the dispatches; for the rest, use .pftrace or 'gpmu trace … --format csv'",
        );
        input::add_traced_kernels(&mut profile);
    }
    match (target, path) {
        (Target::Perfetto, _) => output::write_whole(path, arguments.force, |out| {
            Ok(gpmu_export::perfetto::write(&profile, &traces, out)?)
        }),
        (Target::Gpmu, Some(path)) => {
            Ok(gpmu_profile::store::save(&profile, path, arguments.force)?)
        }
        _ => tables(&profile, arguments, target),
    }
}
