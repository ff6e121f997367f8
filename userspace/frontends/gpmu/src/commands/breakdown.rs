//! `gpmu breakdown`: where the time of a run went.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use gpmu_export::print::{markdown, write_section};
use gpmu_session::Session;
use gpmu_session::breakdown::{
    gap_causes_table, gap_sizes_table, gaps_table, gpus_table, idle_tables, waits_table,
};
use gpmu_session::report::DEFAULT_TOP;
use gpmu_session::table::Table;

use crate::context::Context;
use crate::input::{self, Hints, PartArguments};
use crate::output::{self, Format};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Row {
    /// The parts of each GPU's time, its launch latency, and its waiting for other GPUs
    Gpu,
    /// The gaps of each GPU, by their size
    Size,
    /// The gaps of each GPU, by their cause
    Cause,
    /// The longest gaps, with what the host was doing
    Gap,
    /// The time of the host in each function of HIP, HSA and RCCL
    Call,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, a profiler's file, or a folder with the files of several ranks
    input: PathBuf,
    /// What makes a row [default: gpu, and for people the gaps too]
    #[arg(long, value_enum, ignore_case = true)]
    by: Option<Row>,
    /// Show this many of the longest gaps, or of the calls [default: 10 gaps, and all calls]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    hints: Hints,
    #[command(flatten)]
    part: PartArguments,
}

impl Arguments {
    fn table(&self, session: &Session, row: Row) -> Table {
        let breakdown = || session.breakdown(self.top.unwrap_or(DEFAULT_TOP));
        match row {
            Row::Gpu => gpus_table(&breakdown()),
            Row::Size => gap_sizes_table(&breakdown()),
            Row::Cause => gap_causes_table(&breakdown()),
            Row::Gap => gaps_table(&breakdown()),
            Row::Call => {
                let mut table = session.call_times();
                table.truncate(self.top.unwrap_or(usize::MAX));
                table
            }
        }
    }

    /// Returns all tables that have rows.
    fn tables(&self, session: &Session) -> Vec<Table> {
        let breakdown = session.breakdown(self.top.unwrap_or(DEFAULT_TOP));
        let mut first = gpus_table(&breakdown);
        if session.is_simulated() {
            first.title += " (SIMULATED)";
        }
        let mut tables = vec![first, waits_table(&breakdown)];
        tables.extend(idle_tables(&breakdown));
        tables.retain(|table| !table.is_empty());
        tables
    }
}

fn print_sections(format: Format, tables: &[Table]) -> Result<()> {
    let mut text = Vec::new();
    for table in tables {
        if format == Format::Markdown {
            markdown::write_section(table, &mut text)?;
        } else {
            write_section(table, output::stdout_screen(), &mut text)?;
        }
    }
    let mut out = output::stdout();
    out.write_all(text.trim_ascii_start())?;
    Ok(out.flush()?)
}

fn say_what_is_missing(session: &Session, row: Row) {
    let missing = match row {
        Row::Gpu => "kernels or copies with a start and an end",
        Row::Size | Row::Cause | Row::Gap => "gaps that are the program's own",
        Row::Call => "calls of HIP, HSA or RCCL",
    };
    output::say(format_args!(
        "{} has no {missing}; 'gpmu report' shows what it has",
        session.name_of_part()
    ));
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let format = context.format();
    let part = arguments.part.filter()?;
    let session = arguments.hints.open(context, &arguments.input, part)?;
    if arguments.by.is_none() && format.is_for_people() {
        let tables = arguments.tables(&session);
        input::warn_of_damage(&session);
        if tables.is_empty() {
            say_what_is_missing(&session, Row::Gpu);
        }
        return print_sections(format, &tables);
    }

    let row = arguments.by.unwrap_or(Row::Gpu);
    let table = arguments.table(&session, row);
    input::warn_of_damage(&session);
    if table.is_empty() && arguments.top != Some(0) {
        say_what_is_missing(&session, row);
    }
    output::print_labelled(format, table, session.is_simulated())
}
