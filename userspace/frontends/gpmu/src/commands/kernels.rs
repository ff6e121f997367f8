//! `gpmu kernels`: the times, counters or metrics of each kernel, or of each group of them.

use std::path::PathBuf;

use anyhow::Result;
use gpmu_session::table::Table;
use gpmu_session::{GroupBy, Session, ValueQuery};

use super::one_of;
use crate::context::Context;
use crate::input::{self, Hints, PartArguments};
use crate::output;

const OWNERS: [(&str, GroupBy); 6] = [
    ("kernel", GroupBy::Kernel),
    ("scope", GroupBy::Scope),
    ("gpu", GroupBy::Gpu),
    ("family", GroupBy::Family),
    ("op", GroupBy::Operator),
    ("step", GroupBy::Step),
];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, a thread trace, or a profiler's file or folder
    input: PathBuf,
    /// What makes a row. An op is an operator with its shapes. A gpu shows its counters, if any
    /// were collected
    #[arg(long, value_parser = one_of(OWNERS), ignore_case = true)]
    by: Option<GroupBy>,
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
    fn names_values(&self) -> bool {
        self.counters || !self.metrics.is_empty()
    }

    fn wants_values(&self) -> bool {
        self.names_values() || self.by == Some(GroupBy::Gpu)
    }

    fn table(&self, session: &Session) -> Result<Table> {
        if self.wants_values() {
            let values = session.values(&ValueQuery {
                by: self.by,
                top: self.top,
                counters: self.counters || self.metrics.is_empty(),
                metrics: &self.metrics,
                ..ValueQuery::default()
            })?;
            if self.names_values() || !values.is_empty() {
                return Ok(values);
            }
        }
        let mut table = session.times(self.by.unwrap_or(GroupBy::Kernel));
        if let Some(top) = self.top {
            table.truncate(top);
        }
        Ok(table)
    }

    /// Says what the input lacks, if it gave no rows, and what to do.
    fn lack(&self) -> String {
        let missing = match self.by {
            _ if self.names_values() => "counters for that",
            Some(GroupBy::Gpu) => "counters, and no kernels with a GPU",
            Some(GroupBy::Scope) => "scopes",
            Some(GroupBy::Operator) => "kernels with a start and an end",
            Some(GroupBy::Step) => {
                return "steps; name a scope or a kernel that starts one with --step-marker".into();
            }
            Some(GroupBy::Kernel | GroupBy::Family) | None => "kernels",
        };
        format!("{missing}; 'gpmu report' shows what it has")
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
        output::say(format_args!(
            "{} has no {}",
            session.name_of_part(),
            arguments.lack()
        ));
    }
    output::print_labelled(context.format(), table, session.is_simulated())
}
