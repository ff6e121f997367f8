//! `gpmu trace counters`: perfmons, streaming counters, and what is derived from them.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use gpmu_session::Clocks;
use gpmu_session::trace::{CounterAnswer, CounterQuery, Definitions, raw_counters};

use super::part::{Part, RunPrinter};
use crate::input;
use crate::metrics::read_definitions;
use crate::output::{self, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    part: Part,
    /// A file of 'name := expression' lines, as Compute Viewer saves them
    #[arg(short, long, value_name = "FILE")]
    derived: Option<PathBuf>,
    /// One more definition, such as 'peak := max[BUSY_CU_CYCLES]'
    #[arg(short, long, value_name = "DEFINITION")]
    expression: Vec<String>,
    /// Show every value, and not a summary
    #[arg(long)]
    samples: bool,
    /// Show the perfmon samples as each CU sent them
    #[arg(long, conflicts_with_all = ["derived", "expression", "samples"])]
    raw: bool,
}

impl Arguments {
    fn definitions(&self) -> Result<Vec<Definitions>> {
        let mut definitions = Vec::new();
        if let Some(path) = &self.derived {
            definitions.push(Definitions {
                origin: path.display().to_string(),
                text: read_definitions(path)?,
            });
        }
        let lines: Vec<String> = self.expression.iter().map(|text| named(text)).collect();
        definitions.push(Definitions {
            origin: "-e".to_owned(),
            text: lines.join("\n"),
        });
        Ok(definitions)
    }
}

/// An expression without a name is its own name.
fn named(expression: &str) -> String {
    if expression.contains(":=") {
        expression.to_owned()
    } else {
        format!("{expression} := {expression}")
    }
}

/// A wrong definition is an error. One that only lacks its counters in this trace gets a warning,
/// unless nothing could be worked out at all.
fn check_failures(answer: &CounterAnswer) -> Result<()> {
    let wrong = answer
        .failed
        .iter()
        .find(|failed| !failed.error.unsupported);
    if let Some(failed) = wrong {
        return Err(failed.error.clone().into());
    }
    for failed in &answer.failed {
        if !answer.has_values {
            return Err(failed.error.clone().into());
        }
        let is_temporary = failed.name.starts_with('_');
        if !is_temporary {
            output::warn(format_args!(
                "{} is unavailable: {}",
                failed.name, failed.error
            ));
        }
    }
    Ok(())
}

pub(super) fn run(format: Format, arguments: &Arguments) -> Result<()> {
    let definitions = arguments.definitions()?;
    let query = CounterQuery {
        definitions: &definitions,
        only_defined: definitions.iter().any(|file| !file.text.is_empty()),
        each_sample: arguments.samples,
    };
    let part = &arguments.part;
    // Derived counters add up the engines over time.
    let clocks = if arguments.raw {
        part.clocks()
    } else {
        Clocks::Aligned
    };
    let session = part.open()?;
    let selection = part.selection();
    let mut printer = RunPrinter::new(format, &session);
    let mut has_counters = false;
    for run in session.runs() {
        let trace = part.read(run, clocks)?;
        printer.begin(&trace);
        let answer = if arguments.raw {
            raw_counters(&trace, &selection)
        } else {
            query.answer(&trace, &selection)?
        };
        has_counters |= answer.has_counters;
        input::warn_of(&answer.warnings);
        check_failures(&answer)?;
        printer.print(&trace, answer.table)?;
    }
    printer.finish()?;
    ensure!(
        has_counters,
        "the trace has no counters; capture it with rocprofv3's --att-activity or \
         --att-perfcounters, or with streaming counters"
    );
    Ok(())
}
