//! `gpmu isa`: the instructions of kernels.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use gpmu_session::{Listing, NameFilter, PartFilter, disassemble_all};
use gpmu_text::escape_control;

use crate::context::Context;
use crate::input::Hints;
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A code object, a HIP program, or a recording
    input: PathBuf,
    /// Show only the functions with this in their name
    #[arg(short, long, visible_alias = "function", value_name = "TEXT")]
    kernel: Option<String>,
    #[command(flatten)]
    hints: Hints,
}

/// Prints a function as a disassembler would. A line of source is named only where it changes.
fn print_listing(listing: &Listing) -> io::Result<()> {
    let mut out = BufWriter::new(output::stdout());
    let function = escape_control(&listing.function);
    writeln!(
        out,
        "{function} ({}, at {:#x})",
        listing.chip, listing.start
    )?;
    let mut last_source = None;
    for line in &listing.lines {
        let offset = listing.offset(line);
        let text = escape_control(&line.text);
        if let Some(source) = &line.source {
            if last_source != Some(source) {
                writeln!(out, "  ; {}", escape_control(source))?;
                last_source = Some(source);
            }
        }
        writeln!(out, "  {offset:>#7x}  {text}")?;
    }
    writeln!(out)?;
    out.flush()
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let session = arguments
        .hints
        .open(context, &arguments.input, PartFilter::default())?;
    let filter = NameFilter::containing(arguments.kernel.as_deref());
    let mut writer = context.format().stdout_writer();
    let objects = session.functions(filter)?;
    let _step = gpmu_progress::begin("Disassembling", objects.len() as u64);
    for listings in disassemble_all(&objects) {
        for listing in listings? {
            if context.format() == Format::Table {
                print_listing(&listing)?;
            } else {
                writer.write(&listing.table())?;
            }
        }
    }
    Ok(writer.finish()?)
}
