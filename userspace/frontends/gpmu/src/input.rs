//! The options that say how to open a capture, and opening it as a session.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use gpmu_session::{Options, PartFilter, RunFilter, Session, TimeRange};
use regex::Regex;

use crate::context::Context;
use crate::usage::Usage;
use crate::{output, time};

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

/// Which part of an input is wanted.
#[derive(clap::Args)]
#[command(next_help_heading = "Only a part of the input")]
pub(crate) struct PartArguments {
    /// Only from this time on, counted from the start, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = time::offset)]
    from: Option<Duration>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = time::offset)]
    to: Option<Duration>,
    #[command(flatten)]
    work: WorkArguments,
}

/// Which steps, kernels and GPUs of an input are wanted.
#[derive(clap::Args)]
pub(crate) struct WorkArguments {
    /// Only these steps, as 'kernels --by step' numbers them: 3, 3..5, or 3.. to skip a warm-up
    #[arg(long, value_name = "RANGE", value_parser = parse_steps)]
    steps: Option<RangeInclusive<u32>>,
    /// A step is each scope whose name matches this, or else starts at each kernel that does
    #[arg(long, value_name = "REGEX", value_parser = parse_pattern)]
    step_marker: Option<Regex>,
    /// Only the kernels in whose names this regular expression is found
    #[arg(short, long, value_name = "REGEX", value_parser = parse_pattern)]
    kernel: Option<Regex>,
    /// Only these GPUs, by their numbers or their names
    #[arg(long, value_delimiter = ',', value_name = "N")]
    gpu: Vec<String>,
}

fn parse_steps(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    const USAGE: &str = "steps count from 1; give one, or the first and the last as in 3..5 or 3..";
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let number = |text: &str, default: u32| match text.trim() {
        "" => Ok(default),
        digits => digits.parse().or(Err(USAGE)),
    };
    let range = number(first, 1)?..=number(last, u32::MAX)?;
    if range.is_empty() || *range.start() == 0 {
        return Err(USAGE);
    }
    Ok(range)
}

pub(crate) fn parse_pattern(text: &str) -> Result<Regex, String> {
    Regex::new(text).map_err(|error| {
        format!("{error}\nPut \\ before each of ()[]*+?.| that is part of the name")
    })
}

impl PartArguments {
    pub(crate) fn filter(&self) -> Result<PartFilter> {
        self.work.filter(self.from, self.to)
    }
}

impl WorkArguments {
    pub(crate) fn filter(
        &self,
        from: Option<Duration>,
        to: Option<Duration>,
    ) -> Result<PartFilter> {
        ensure!(
            to.is_none_or(|to| from.unwrap_or_default() < to),
            Usage("--to must be above 0, and later than --from".into())
        );
        Ok(PartFilter {
            time: TimeRange::new(from, to),
            steps: self.steps.clone(),
            step_marker: self.step_marker.clone(),
            kernels: self.kernel.clone(),
            gpus: self.gpu.clone(),
        })
    }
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
    fn options(&self, context: &Context, part: PartFilter) -> Result<Options> {
        Ok(Options {
            arch: self.arch.clone(),
            constants: context.definitions().constants().to_vec(),
            families: Arc::new(context.definitions().families()?),
            runs: self.runs.filter(),
            part,
            ..Options::default()
        })
    }

    /// Opens a capture for a command that works out no metric, and so reads no `--definitions`.
    pub(crate) fn open(&self, context: &Context, path: &Path, part: PartFilter) -> Result<Session> {
        open(path, &self.options(context, part)?)
    }

    /// Opens a capture with the user's definitions of metrics.
    pub(crate) fn open_with_metrics(
        &self,
        context: &Context,
        path: &Path,
        part: PartFilter,
    ) -> Result<Session> {
        let options = Options {
            library: Arc::new(context.definitions().library()?),
            ..self.options(context, part)?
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

/// Warns of the damage in the samples and the runs that a question has read. Hundreds of runs may
/// have the same fault, so only the first few are named. A report's JSON has them all.
pub(crate) fn warn_of_damage(session: &Session) {
    warn_of(&gpmu_text::without_repeats(&session.later_problems()));
}

/// Returns the files that a command has read, and so must not write over.
pub(crate) fn files_read(context: &Context, session: &Session) -> Vec<PathBuf> {
    [session.profile().files(), &context.definitions().files()].concat()
}

/// Returns a command's program, which must exist, and its first argument, which may be a script.
pub(crate) fn files_of_command(command: &[OsString]) -> Result<Vec<PathBuf>> {
    let Some((program, words)) = command.split_first() else {
        return Ok(Vec::new());
    };
    let mut files = vec![gpmu_record::child::find_program(program)?];
    let first_word = words.first().map(PathBuf::from);
    files.extend(first_word.filter(|path| path.metadata().is_ok_and(|file| file.len() > 0)));
    Ok(files)
}
