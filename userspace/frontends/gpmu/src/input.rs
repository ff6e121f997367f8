//! The options that say how to open a capture, and opening it as a session.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use gpmu_session::{Options, RunFilter, Session, TraceRun};

use crate::context::Context;
use crate::output;

/// What an input may not say itself, and which of its thread traces are wanted.
#[derive(clap::Args)]
pub(crate) struct Hints {
    /// The chip, such as gfx942, where the input does not name it
    #[arg(long, value_parser = gpmu_session::chip_name)]
    pub(crate) arch: Option<String>,
    #[command(flatten)]
    runs: Runs,
}

/// Which thread traces of an input are wanted.
#[derive(clap::Args)]
pub(crate) struct Runs {
    /// Of thread traces, use only this run, as 'gpmu trace runs' numbers them
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// Of thread traces, use only those of this agent
    #[arg(long, value_name = "N")]
    agent: Option<u64>,
}

impl Runs {
    fn filter(&self) -> RunFilter {
        RunFilter {
            number: self.run,
            agent: self.agent,
        }
    }

    /// Opens a capture for its thread traces alone, which need neither constants nor metrics.
    pub(crate) fn open(&self, path: &Path) -> Result<Session> {
        let options = Options {
            runs: self.filter(),
            ..Options::default()
        };
        open(path, &options)
    }
}

impl Hints {
    fn options(&self, context: &Context) -> Options {
        Options {
            arch: self.arch.clone(),
            constants: context.definitions().constants().to_vec(),
            runs: self.runs.filter(),
            ..Options::default()
        }
    }

    /// Opens a capture for a command that works out no metric, and so reads no `--definitions`.
    pub(crate) fn open(&self, context: &Context, path: &Path) -> Result<Session> {
        open(path, &self.options(context))
    }

    /// Opens a capture with the user's definitions of metrics.
    pub(crate) fn open_with_metrics(&self, context: &Context, path: &Path) -> Result<Session> {
        let options = Options {
            library: Arc::new(context.definitions().library()?),
            ..self.options(context)
        };
        open(path, &options)
    }
}

/// Opens a capture, and warns of what could not be read.
fn open(path: &Path, options: &Options) -> Result<Session> {
    let session = Session::open(path, options)?;
    warn_of(&session.profile().problems);
    Ok(session)
}

pub(crate) fn warn_of(problems: &[String]) {
    for problem in problems {
        output::warn(problem);
    }
}

/// Warns of the damage in the runs that a question has read. Hundreds of runs may have the same
/// fault, so only the first few are named. A report's JSON has them all.
pub(crate) fn warn_of_runs(session: &Session) {
    let problems = session.runs().iter().flat_map(TraceRun::problems);
    warn_of(&gpmu_text::without_repeats(problems));
}
