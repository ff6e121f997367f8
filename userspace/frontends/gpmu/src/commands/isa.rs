//! `gpmu isa`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use gpmu_code::objdump::{self, Line};
use gpmu_code::{CodeObject, Function, name};
use gpmu_text::harmless;

use crate::context::Context;
use crate::input::Hints;
use crate::output::{Format, Printer, row};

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

fn for_people(object: &CodeObject, function: &Function, lines: &[Line]) -> Result<()> {
    let (mut out, mut source) = (std::io::BufWriter::new(std::io::stdout()), None);
    writeln!(
        out,
        "{} ({}, at {:#x})",
        harmless(&name::demangle(&function.symbol)),
        object.chip,
        function.range.start
    )?;
    for line in lines {
        let place = line
            .source
            .as_ref()
            .filter(|&own| source.replace(own) != Some(own))
            .map_or(String::new(), |place| format!("; {}", harmless(place)));
        writeln!(
            out,
            "{}",
            format!(
                "  {:>#7x}  {:64} {place}",
                line.address - function.range.start,
                harmless(&line.text)
            )
            .trim_end()
        )?;
    }
    Ok(writeln!(out).and_then(|()| out.flush())?)
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let profile = arguments.hints.open(context, &arguments.input)?;
    ensure!(
        !profile.code.is_empty(),
        "{} has no code objects; give the program or library that has the kernels",
        arguments.input.display()
    );
    let is_wanted = |function: &&Function| {
        arguments.kernel.as_ref().is_none_or(|text| {
            function.symbol.contains(text) || name::demangle(&function.symbol).contains(text)
        })
    };
    let (mut printer, mut any) = (
        Printer::new(Box::new(std::io::stdout()), context.format(), &[]),
        false,
    );
    for object in profile.code.iter().filter(|object| {
        arguments
            .hints
            .arch
            .as_ref()
            .is_none_or(|chip| gpmu_code::target::runs_on(&object.chip, chip))
    }) {
        let functions: Vec<&Function> = object.functions.iter().filter(is_wanted).collect();
        let Some((first, last)) = functions.first().zip(functions.last()) else {
            continue;
        };
        let lines =
            objdump::list(object, first.range.start..last.range.end).map_err(|why| anyhow!(why))?;
        for function in functions {
            let [from, to] = [function.range.start, function.range.end]
                .map(|address| lines.partition_point(|line| line.address < address));
            let (name, own) = (
                name::demangle(&function.symbol),
                lines.get(from..to).unwrap_or_default(),
            );
            let describe = |line: &Line| row!("function" => name, "arch" => object.chip, "offset" => line.address - function.range.start, "vaddr" => line.address, "size" => line.size, "text" => line.text, "source" => line.source);
            match context.format() {
                Format::Table => for_people(object, function, own)?,
                _ => printer.rows(&own.iter().map(describe).collect::<Vec<_>>())?,
            }
            any = true;
        }
    }
    ensure!(
        any,
        "no function matches; 'gpmu occupancy' lists the kernels"
    );
    Ok(printer.finish()?)
}
