//! The options that choose a part of a trace, and printing rows for each run.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use gpmu_analysis::trace::{RangeRule, Selection, TraceAnalysis};
use gpmu_export::print::TableWriter;
use gpmu_session::table::{Column, Detail, Table, TableId, Unit};
use gpmu_session::trace::{TraceQuery, check_selection, event_tables};
use gpmu_session::{Clocks, Session, TraceRun};
use gpmu_sqtt::MAX_TIME;

use crate::input::Runs;
use crate::output::{self, Format};

/// A capture, and the part of its thread traces that a command is about.
#[derive(clap::Args)]
pub(crate) struct Part {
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
    #[arg(long, value_name = "FROM:TO", value_parser = parse_range)]
    range: Option<Range<u64>>,
    /// Only this execution of each instruction in a wave, from 0
    #[arg(long, value_name = "N")]
    iteration: Option<u32>,
    /// Put all engines on one clock, as the viewer does. Figures that sum engines over time always
    /// do this
    #[arg(long)]
    align: bool,
}

/// The options of the commands that add up the cycles of instructions.
#[derive(clap::Args)]
pub(crate) struct Clipping {
    /// Count the cycles that instructions spent in --range wherever they started, as the viewer
    /// does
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

/// Parses one end of a range. An end that is left out is `open_end`.
fn parse_cycle(text: &str, open_end: u64) -> Option<u64> {
    let text = text.trim();
    if text.is_empty() {
        return Some(open_end);
    }
    text.replace([',', '_'], "").parse().ok()
}

fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    const ADVICE: &str = "give two cycles in rising order, such as 30000:45000";
    let mut separators = [":", "..", "-"].into_iter();
    let (from, to) = separators
        .find_map(|separator| text.split_once(separator))
        .ok_or(ADVICE)?;
    let start = parse_cycle(from, 0).ok_or(ADVICE)?;
    let end = parse_cycle(to, MAX_TIME).ok_or(ADVICE)?.min(MAX_TIME);
    if start < end {
        Ok(start..end)
    } else {
        Err(ADVICE)
    }
}

/// Prints the tables of several runs as one list, with the run's number in each row.
pub(super) struct RunPrinter {
    writer: TableWriter<output::Stdout>,
    format: Format,
    has_several_runs: bool,
    has_said_synthetic: bool,
}

impl RunPrinter {
    pub(super) fn new(format: Format, session: &Session) -> Self {
        Self {
            writer: format.stdout_writer(),
            format,
            has_several_runs: session.runs().len() > 1,
            has_said_synthetic: false,
        }
    }

    /// People are told once that a trace is synthetic, and not in each row.
    pub(super) fn begin(&mut self, trace: &TraceAnalysis) {
        if trace.synthetic && self.format == Format::Table && !self.has_said_synthetic {
            output::say("this trace is synthetic");
            self.has_said_synthetic = true;
        }
    }

    fn write(&mut self, trace: &TraceAnalysis, mut table: Table) -> Result<()> {
        if table.id != TableId::Runs {
            let mut run = Column::new("run", Unit::Identifier);
            if !self.has_several_runs {
                run.detail(Detail::Hidden);
            }
            table.prepend_constant(run, trace.run);
        }
        let mut simulated = output::simulated_column();
        simulated.detail(Detail::Hidden);
        table.append_constant(simulated, trace.synthetic);
        Ok(self.writer.write(&table)?)
    }

    /// Prints a run's only table, or says that it is empty if no warning has explained that.
    pub(super) fn print(&mut self, trace: &TraceAnalysis, table: Table) -> Result<()> {
        if table.is_empty() && trace.problems.is_empty() {
            output::say(format_args!("run {} has none of these", trace.run));
        }
        self.write(trace, table)
    }

    pub(super) fn finish(self) -> Result<()> {
        Ok(self.writer.finish()?)
    }
}

impl Part {
    pub(super) fn selection(&self) -> Selection {
        Selection {
            se: self.se,
            simd: self.simd,
            slot: self.slot,
            wave: self.wave,
            range: self.range.clone(),
            iteration: self.iteration,
        }
    }

    pub(super) fn clocks(&self) -> Clocks {
        if self.align {
            Clocks::Aligned
        } else {
            Clocks::PerEngine
        }
    }

    /// Opens the input, which must have a thread trace.
    pub(super) fn open(&self) -> Result<Session> {
        let session = self.runs.open(&self.input)?;
        session.default_run()?;
        Ok(session)
    }

    /// Warns of what is wrong with a run that has been read, and checks the selection against it.
    fn check(&self, trace: &TraceAnalysis) -> Result<()> {
        for problem in &trace.problems {
            output::warn_of_run(problem);
        }
        if let Some(warning) = check_selection(trace, &self.selection())? {
            output::warn_of_run(&warning);
        }
        Ok(())
    }

    /// Reads a run with every event.
    pub(super) fn read(&self, run: &TraceRun, clocks: Clocks) -> Result<TraceAnalysis> {
        let trace = run.read(gpmu_profile::trace::Detail::Events, clocks);
        self.check(&trace)?;
        Ok(trace)
    }

    /// Prints one table for each run. Only a few runs are in memory at a time.
    pub(super) fn print(&self, format: Format, query: TraceQuery) -> Result<()> {
        let session = self.open()?;
        let selection = self.selection();
        let mut printer = RunPrinter::new(format, &session);
        let answer = |run: &TraceRun| {
            let trace = query.prepare(run, &selection, self.clocks());
            (query.table(&trace, &selection), trace)
        };
        for (_, (table, trace)) in session.map_runs(query.detail(&selection), answer) {
            self.check(&trace)?;
            printer.begin(&trace);
            if query.needs_waves() && trace.waves.is_empty() && trace.problems.is_empty() {
                output::warn_of_run(&format!(
                    "run {} has no waves, only totals; see them with 'gpmu trace stats'",
                    trace.run
                ));
            }
            printer.print(&trace, table?)?;
        }
        printer.finish()
    }

    /// Prints every executed instruction, wave by wave.
    pub(super) fn print_events(&self, format: Format) -> Result<()> {
        let session = self.open()?;
        let selection = self.selection();
        let mut printer = RunPrinter::new(format, &session);
        for run in session.runs() {
            let trace = self.read(run, self.clocks())?;
            printer.begin(&trace);
            for table in event_tables(&trace, &selection) {
                printer.write(&trace, table)?;
            }
        }
        printer.finish()
    }
}
