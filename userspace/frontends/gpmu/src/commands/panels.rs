//! `gpmu panels`: the speed of light, the memory chart and the other panels of kernels.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gpmu_export::print::panels_text;
use gpmu_metrics::panel::Panel;
use gpmu_session::panels::{PanelQuery, flat_table, panel_notes};
use gpmu_session::{NameFilter, PartFilter};

use crate::context::Context;
use crate::input::{self, Hints};
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, or a profiler's file or folder
    input: PathBuf,
    /// Show only these panels
    #[arg(short, long = "panel", value_name = "PANEL", value_delimiter = ',')]
    #[arg(value_parser = panel_parser(), ignore_case = true)]
    panels: Vec<Panel>,
    /// Only the kernels that have this text in their name
    #[arg(short, long, value_name = "TEXT")]
    kernel: Option<String>,
    /// Show the dispatch with this id, instead of a kernel's mean call
    #[arg(long, value_name = "ID")]
    dispatch: Option<u32>,
    /// Show this many kernels, the longest first [default: 1 in a table, or else all]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    hints: Hints,
}

/// Returns the parser of a panel's name.
pub(super) fn panel_parser() -> impl TypedValueParser<Value = Panel> {
    let names = Panel::ALL.iter().map(|panel| panel.name());
    PossibleValuesParser::new(names).try_map(|name| Panel::find(&name).ok_or("it is no panel"))
}

/// Returns some panels in their usual order, each once.
pub(super) fn in_order(panels: &[Panel]) -> Vec<Panel> {
    let all = Panel::ALL.iter().copied();
    all.filter(|panel| panels.contains(panel)).collect()
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let format = context.format();
    let panels = match arguments.panels[..] {
        [] => Panel::ALL.to_vec(),
        _ => in_order(&arguments.panels),
    };
    let default_top = if format == Format::Table {
        1
    } else {
        usize::MAX
    };
    let session =
        arguments
            .hints
            .open_with_metrics(context, &arguments.input, PartFilter::default())?;
    let answer = session.panels(&PanelQuery {
        panels: &panels,
        filter: NameFilter::containing(arguments.kernel.as_deref()),
        dispatch: arguments.dispatch,
        top: arguments.top.unwrap_or(default_top),
    });
    input::warn_of_damage(&session);
    let answer = answer?;

    let is_simulated = session.is_simulated();
    if format == Format::Table {
        let screen = output::stdout_screen();
        let out = &mut output::stdout();
        panels_text(&answer.kernels, &panels, is_simulated, screen, out)?;
    } else {
        output::print_labelled(format, flat_table(&answer.kernels), is_simulated)?;
        // The rows have no place for what was not counted.
        if let Some(kernel) = answer.kernels.first() {
            for &panel in panels
                .iter()
                .filter(|&&panel| kernel.gap_of(panel).is_some())
            {
                if let Some(note) = panel_notes(kernel, panel).last() {
                    output::say(format_args!("{}: {note}", panel.name()));
                }
            }
        }
    }
    if answer.unshown > 0 && arguments.top.is_none() {
        output::say(format_args!(
            "that is the longest of {} kernels; choose others with --kernel or --top",
            answer.unshown + 1
        ));
    }
    Ok(())
}
