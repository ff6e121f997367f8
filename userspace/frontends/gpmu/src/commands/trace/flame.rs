//! `gpmu trace flame`: a flame graph of one run.

use std::path::PathBuf;

use anyhow::Result;
use gpmu_analysis::trace::TraceAnalysis;
use gpmu_analysis::trace::flame::{FlameOptions, Stacking, flame_graph};
use gpmu_text::escape_control_in_json;

use super::part::{Clipping, Part};
use crate::commands::one_of;
use crate::output::{self, Destination, Format, has_extension};

const STACKINGS: [(&str, Stacking); 4] = [
    ("instruction", Stacking::Instruction),
    ("source", Stacking::Source),
    ("inline", Stacking::Inline),
    ("marker", Stacking::Marker),
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    clipping: Clipping,
    /// What the frames are
    #[arg(long, value_parser = one_of(STACKINGS), ignore_case = true)]
    #[arg(default_value = "instruction")]
    by: Stacking,
    /// Count only exposed latency, and leave out the cycles that other work overlapped
    #[arg(long)]
    non_hidden: bool,
    /// Write SVG, which a file that ends in .svg gets anyway
    #[arg(long)]
    svg: bool,
    /// Write to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(short, long)]
    force: bool,
}

fn title(trace: &TraceAnalysis, exposed_only: bool) -> String {
    let label = if trace.synthetic { " (synthetic)" } else { "" };
    let measure = if trace.samples.is_some() {
        "samples"
    } else if exposed_only {
        "exposed latency"
    } else {
        "all cycles"
    };
    format!("Run {}{label}: {measure}", trace.run)
}

pub(super) fn run(format: Format, arguments: &Arguments) -> Result<()> {
    let part = &arguments.part;
    let session = part.open()?;
    let destination = Destination::of(arguments.output.as_deref());
    destination.refuse_existing(arguments.force)?;
    destination.refuse_inputs(session.profile().files())?;
    let run = session.default_run()?;
    if session.runs().len() > 1 {
        output::say(format_args!(
            "this is run {}, the largest of {}; choose another with --run",
            run.number(),
            session.runs().len()
        ));
    }
    let trace = part.read(run, part.clocks())?;
    let options = FlameOptions {
        range_rule: arguments.clipping.rule(),
        stacking: arguments.by,
        exposed_only: arguments.non_hidden,
    };
    let root = flame_graph(&trace, &part.selection(), options);

    let text = if arguments.svg || has_extension(destination.path(), "svg") {
        gpmu_export::flame::svg(&root, &title(&trace, arguments.non_hidden))
    } else if format == Format::Json {
        format!(
            "{}\n",
            escape_control_in_json(&serde_json::to_string(&root)?)
        )
    } else {
        gpmu_export::flame::folded(&root)
    };
    destination.write_whole(arguments.force, |out| Ok(out.write_all(text.as_bytes())?))
}
