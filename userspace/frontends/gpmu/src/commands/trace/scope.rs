//! The options that choose a part of a trace, and printing rows for each run.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use gpmu_analysis::trace::{RangeRule, Selection, Study};
use gpmu_profile::trace::{Detail, Run};

use crate::Usage;
use crate::input::{self, Runs};
use crate::output::{self, Cell, Format, Printer, row};

#[derive(Clone, clap::Args)]
pub(crate) struct Scope {
    /// rocprofv3's output folder, a ui_output folder, an archive of either, or an .att or .rgp file
    input: PathBuf,
    #[command(flatten)]
    runs: Runs,
    /// Only this shader engine
    #[arg(long, value_name = "N")]
    se: Option<u32>,
    /// Only this SIMD
    #[arg(long, value_name = "N")]
    simd: Option<u8>,
    /// Only this wave slot
    #[arg(long, value_name = "N")]
    slot: Option<u8>,
    /// Only this wave, as 'gpmu trace waves' numbers them
    #[arg(long, value_name = "N")]
    wave: Option<usize>,
    /// Only what starts in these cycles; either end can be left out
    #[arg(long, value_name = "FROM:TO", value_parser = range)]
    range: Option<Range<u64>>,
    /// Only this execution of each instruction in a wave, from 0
    #[arg(long, value_name = "N")]
    iteration: Option<u32>,
    /// Put all engines on one clock, as the viewer does, and as figures that sum engines over time always do
    #[arg(long)]
    align: bool,
}

/// The options of the commands that add up the cycles of instructions.
#[derive(clap::Args)]
pub(crate) struct Clipping {
    /// Count the cycles that instructions spent in --range, as the viewer does, wherever they started
    #[arg(long, requires = "range")]
    clip: bool,
}

impl Clipping {
    pub(super) fn rule(&self) -> RangeRule {
        if self.clip {
            RangeRule::Clip
        } else {
            RangeRule::ByStart
        }
    }
}

fn range(text: &str) -> Result<Range<u64>, &'static str> {
    let cycle = |text: &str, usual| {
        if text.trim().is_empty() {
            Some(usual)
        } else {
            text.trim().replace([',', '_'], "").parse().ok()
        }
    };
    let ends = [":", "..", "-"]
        .into_iter()
        .find_map(|between| text.split_once(between));
    let range = ends.and_then(|(from, to)| {
        Some(cycle(from, 0)?..cycle(to, gpmu_sqtt::MAX_TIME)?.min(gpmu_sqtt::MAX_TIME))
    });
    range
        .filter(|range| !range.is_empty())
        .ok_or("give two cycles in rising order, such as 30000:45000")
}

type Print<'a> = &'a mut dyn FnMut(Vec<Vec<Cell>>) -> Result<()>;

impl Scope {
    fn selection(&self) -> Selection {
        let &Self {
            se,
            simd,
            slot,
            wave,
            iteration,
            ..
        } = self;
        Selection {
            se,
            simd,
            slot,
            wave,
            range: self.range.clone(),
            iteration,
        }
    }

    /// The same part, with all engines on one clock if the command sums them over time.
    pub(super) fn aligned_if(&self, sums_engines: bool) -> Self {
        Self {
            align: self.align || sums_engines,
            ..self.clone()
        }
    }

    pub(super) fn is_narrowed(&self) -> bool {
        self.selection() != Selection::default()
    }

    fn open(&self) -> Result<Vec<Run>> {
        let profile = gpmu_profile::open(&self.input)?;
        profile.problems.iter().for_each(output::warn);
        let input = self.input.display();
        ensure!(
            !profile.runs.is_empty(),
            "{input} has no thread trace; capture one with 'gpmu record --thread-trace', or try 'gpmu trace sample'"
        );
        self.runs.choose(profile.runs)
    }

    fn read(&self, run: &Run, detail: Detail) -> Result<Study> {
        let mut trace = input::read_trace(run, detail);
        if self.align {
            trace.align_clocks();
        }
        let study = Study::from(trace);
        let selection = self.selection();
        let (number, count) = (run.number, study.waves.len());
        if self.is_narrowed() && study.engines.is_empty() && study.spm.is_none() {
            return Err(Usage(format!(
                "run {number} has only totals, so no part of it can be chosen; give the folder with its waves"
            ))
            .into());
        }
        if self.wave.is_some_and(|wave| wave >= count) {
            return Err(Usage(format!(
                "run {number} has {count} traced waves, numbered from 0; see 'gpmu trace waves'"
            ))
            .into());
        }
        if count > 0 && selection.waves(&study).next().is_none() {
            let span = study.span();
            output::warn(format!(
                "run {number}: no traced wave is in that selection; its waves ran in cycles {}:{}",
                span.start, span.end
            ));
        }
        Ok(study)
    }

    /// The one run that is chosen, or else the largest.
    pub(super) fn one(&self) -> Result<(Study, Selection)> {
        Ok((
            self.read(&input::largest(self.open()?)?, Detail::Events)?,
            self.selection(),
        ))
    }

    /// Prints the rows of each run, which come in batches.
    pub(super) fn print_batches(
        &self,
        format: Format,
        details: &[&str],
        detail: Detail,
        mut batches: impl FnMut(&Study, &Selection, Print<'_>) -> Result<()>,
    ) -> Result<()> {
        let runs = self.open()?;
        let hidden = [
            details,
            if runs.len() == 1 && !details.is_empty() {
                &["run", "simulated"]
            } else {
                &["simulated"]
            },
        ]
        .concat();
        let mut printer = Printer::new(Box::new(std::io::stdout()), format, &hidden);
        for run in &runs {
            let study = self.read(run, detail)?;
            if study.synthetic && format == Format::Table {
                output::say(format_args!("this trace is synthetic"));
            }
            batches(&study, &self.selection(), &mut |mut rows| {
                for row in rows
                    .iter_mut()
                    .filter(|row| row.first().is_none_or(|(name, _)| name != "run"))
                {
                    row.splice(..0, row!("run" => run.number));
                }
                Ok(printer.rows(&output::labelled(rows, study.synthetic))?)
            })?;
        }
        Ok(printer.finish()?)
    }

    pub(super) fn print(
        &self,
        format: Format,
        details: &[&str],
        detail: Detail,
        mut rows: impl FnMut(&Study, &Selection) -> Result<Vec<Vec<Cell>>>,
    ) -> Result<()> {
        self.print_batches(format, details, detail, |study, selection, print| {
            let rows = rows(study, selection)?;
            if rows.is_empty() && study.problems.is_empty() {
                output::say(format_args!("run {} has none of these", study.run));
            }
            print(rows)
        })
    }

    /// The same, for rows that come from the events of waves.
    pub(super) fn print_of_waves(
        &self,
        format: Format,
        rows: impl Fn(&Study, &Selection) -> Vec<Vec<Cell>>,
    ) -> Result<()> {
        self.print(format, &["codeobj"], Detail::Events, |study, selection| {
            if study.waves.is_empty() && study.problems.is_empty() {
                output::warn(format!(
                    "run {} has no waves, only totals; see them with 'gpmu trace stats'",
                    study.run
                ));
            }
            Ok(rows(study, selection))
        })
    }
}
