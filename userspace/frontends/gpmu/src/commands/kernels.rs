//! `gpmu kernels`: the times, counters or metrics of each kernel, scope or GPU.

use std::path::PathBuf;

use anyhow::Result;
use gpmu_analysis::tally::TallyBy;
use gpmu_session::table::Table;
use gpmu_session::{NameFilter, Session, ValueQuery};

use super::one_of;
use crate::context::Context;
use crate::input::{self, Hints, PartArguments};
use crate::output;

const OWNERS: [(&str, TallyBy); 3] = [
    ("kernel", TallyBy::Kernel),
    ("scope", TallyBy::Scope),
    ("gpu", TallyBy::Gpu),
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, a thread trace, or a profiler's file or folder
    input: PathBuf,
    /// What makes a row. A GPU has no times of its own, so gpu shows its counters
    #[arg(long, value_parser = one_of(OWNERS), ignore_case = true)]
    by: Option<TallyBy>,
    /// Show each counter instead of the times
    #[arg(long)]
    counters: bool,
    /// Show these metrics instead of the times, as in 'stat -m'
    #[arg(short, long = "metric", value_name = "METRIC")]
    metrics: Vec<String>,
    /// Show only this many, the longest first
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    hints: Hints,
    #[command(flatten)]
    part: PartArguments,
}

impl Arguments {
    fn wants_values(&self) -> bool {
        self.counters || !self.metrics.is_empty() || self.by == Some(TallyBy::Gpu)
    }

    fn table(&self, session: &Session) -> Result<Table> {
        if self.wants_values() {
            return Ok(session.values(&ValueQuery {
                by: self.by,
                top: self.top,
                counters: self.counters || self.metrics.is_empty(),
                metrics: &self.metrics,
                ..ValueQuery::default()
            })?);
        }
        let mut table = if self.by == Some(TallyBy::Scope) {
            session.scope_times()
        } else {
            session.kernel_times(NameFilter::All)
        };
        if let Some(top) = self.top {
            table.truncate(top);
        }
        Ok(table)
    }
}

pub(crate) fn run(context: &Context, arguments: &Arguments) -> Result<()> {
    let part = arguments.part.filter()?;
    let session = if arguments.wants_values() {
        arguments
            .hints
            .open_with_metrics(context, &arguments.input, part)?
    } else {
        arguments.hints.open(context, &arguments.input, part)?
    };
    let table = arguments.table(&session);
    input::warn_of_damage(&session);
    let table = table?;
    if table.is_empty() && arguments.top != Some(0) {
        let missing = if arguments.wants_values() {
            "counters for that"
        } else if arguments.by == Some(TallyBy::Scope) {
            "scopes"
        } else {
            "kernels"
        };
        output::say(format_args!(
            "{} has no {missing}; 'gpmu report' shows what it has",
            session.name()
        ));
    }
    output::print_labelled(context.format(), table, session.is_simulated())
}
