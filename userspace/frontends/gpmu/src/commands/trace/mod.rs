//! `gpmu trace`: the commands that analyse a thread trace. Most turn their options into one
//! [`TraceQuery`], whose table is printed for each run.

mod counters;
mod flame;
mod part;
mod sample;

use anyhow::Result;
use gpmu_analysis::trace::costs::{Mode, StatsOptions};
use gpmu_analysis::trace::occupancy::OccupancyBy;
use gpmu_session::trace::{Ranking, Series, SortKey, TraceQuery};

use self::part::{Clipping, Part};
use super::one_of;
use crate::Usage;
use crate::context::Context;

const MODES: [(&str, Mode); 3] = [("sum", Mode::Sum), ("mean", Mode::Mean), ("max", Mode::Max)];
const SORT_KEYS: [(&str, SortKey); 6] = [
    ("hits", SortKey::Hits),
    ("latency", SortKey::Latency),
    ("stall", SortKey::Stall),
    ("idle", SortKey::Idle),
    ("share", SortKey::Share),
    ("exposed", SortKey::Exposed),
];
const WAVE_GROUPS: [(&str, OccupancyBy); 5] = [
    ("kernel", OccupancyBy::Kernel),
    ("se", OccupancyBy::Se),
    ("cu", OccupancyBy::Cu),
    ("simd", OccupancyBy::Simd),
    ("wave", OccupancyBy::Wave),
];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the runs of a capture
    Runs(Part),
    /// Show the hits, latency, stall and idle cycles of each instruction, line of source or class
    Stats(StatsArguments),
    /// Show the instructions with the most exposed latency, or a histogram along the code
    Hotspots(HotspotsArguments),
    /// Show the traced waves
    Waves(Part),
    /// Show every executed instruction
    Events(Part),
    /// Show which loads and stores each wait waited for
    Deps(Part),
    /// Show where branches went, and how often
    Branches(Part),
    /// Show the loops, and the cycles of their iterations
    Loops(Part),
    /// Show how busy each pipe was, and its bubbles
    #[command(visible_alias = "utilisation", alias = "utilization")]
    Pipes(Part),
    /// Show how long waves were idle, executing, waiting and stalled
    States(BinnedPart),
    /// Show the waves of all CUs
    Occupancy(OccupancyArguments),
    /// Show the dispatches
    Dispatches(Part),
    /// Show the scopes and points that waves marked
    Markers(Part),
    /// Estimate the latency of memory instructions, from a level counter
    Memory(Part),
    /// Show perfmons, streaming counters and what is derived from them
    Counters(counters::Arguments),
    /// Write a flame graph, as folded stacks or SVG
    Flame(flame::Arguments),
    /// Write a synthetic trace, to try these commands without a GPU
    Sample(sample::Arguments),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StatsRow {
    Instruction,
    Source,
    Class,
}

#[derive(clap::Args)]
pub(crate) struct StatsArguments {
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    clipping: Clipping,
    /// How the executions of an instruction make one figure
    #[arg(long, value_parser = one_of(MODES), ignore_case = true, default_value = "sum")]
    mode: Mode,
    /// What makes a row
    #[arg(long, value_enum, ignore_case = true, default_value = "instruction")]
    by: StatsRow,
    /// Put the rows with the most of this first. exposed implies --hidden
    #[arg(long, value_name = "KEY", value_parser = one_of(SORT_KEYS), ignore_case = true)]
    sort: Option<SortKey>,
    /// Show only this many rows: the first by --sort, or else by share
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Add a column for the latency that other waves' work overlapped. This loads every event
    #[arg(long)]
    hidden: bool,
    /// Also show the instructions that did not run
    #[arg(long)]
    all: bool,
}

impl StatsArguments {
    fn query(&self) -> TraceQuery {
        let options = StatsOptions {
            range_rule: self.clipping.rule(),
            mode: self.mode,
            with_hidden: self.hidden || self.sort == Some(SortKey::Exposed),
        };
        let ranking = Ranking {
            sort: self.sort,
            top: self.top,
        };
        match self.by {
            StatsRow::Instruction => TraceQuery::Instructions {
                options,
                with_unexecuted: self.all,
                ranking,
            },
            StatsRow::Source => TraceQuery::SourceLines(options, ranking),
            StatsRow::Class => TraceQuery::Classes(options, ranking),
        }
    }
}

/// A part of a trace, which can be shown in bins.
#[derive(clap::Args)]
pub(crate) struct BinnedPart {
    #[command(flatten)]
    part: Part,
    /// Show the result in this many bins
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    bins: Option<u16>,
}

impl BinnedPart {
    fn bins(&self) -> Option<usize> {
        self.bins.map(usize::from)
    }

    fn states_query(&self) -> TraceQuery {
        match self.bins() {
            Some(bins) => TraceQuery::WavesOverTime {
                series: Series::State,
                bins,
            },
            None => TraceQuery::States,
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct HotspotsArguments {
    #[command(flatten)]
    binned: BinnedPart,
    #[command(flatten)]
    clipping: Clipping,
    /// Show this many instructions
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with = "bins")]
    top: usize,
}

impl HotspotsArguments {
    fn query(&self) -> TraceQuery {
        let range_rule = self.clipping.rule();
        match self.binned.bins() {
            Some(bins) => TraceQuery::Histogram { range_rule, bins },
            None => TraceQuery::Hotspots {
                range_rule,
                top: self.top,
            },
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct OccupancyArguments {
    #[command(flatten)]
    binned: BinnedPart,
    /// What makes a row
    #[arg(long, value_parser = one_of(WAVE_GROUPS), ignore_case = true, default_value = "kernel")]
    by: OccupancyBy,
}

impl OccupancyArguments {
    fn query(&self) -> Result<TraceQuery, Usage> {
        let Some(bins) = self.binned.bins() else {
            return Ok(TraceQuery::ResidentWaves(self.by));
        };
        let series = match self.by {
            OccupancyBy::Kernel => Series::Kernel,
            OccupancyBy::Se => Series::Engine,
            OccupancyBy::Cu | OccupancyBy::Simd | OccupancyBy::Wave => {
                return Err(Usage("--bins goes with --by kernel or --by se".into()));
            }
        };
        Ok(TraceQuery::WavesOverTime { series, bins })
    }
}

pub(crate) fn run(context: &Context, command: &Command) -> Result<()> {
    let format = context.format();
    match command {
        Command::Runs(part) => part.print(format, TraceQuery::Summary),
        Command::Stats(stats) => stats.part.print(format, stats.query()),
        Command::Hotspots(hotspots) => hotspots.binned.part.print(format, hotspots.query()),
        Command::Waves(part) => part.print(format, TraceQuery::Waves),
        Command::Events(part) => part.print_events(format),
        Command::Deps(part) => part.print(format, TraceQuery::Dependencies),
        Command::Branches(part) => part.print(format, TraceQuery::Branches),
        Command::Loops(part) => part.print(format, TraceQuery::Loops),
        Command::Pipes(part) => part.print(format, TraceQuery::Pipes),
        Command::States(binned) => binned.part.print(format, binned.states_query()),
        Command::Occupancy(occupancy) => occupancy.binned.part.print(format, occupancy.query()?),
        Command::Dispatches(part) => part.print(format, TraceQuery::Dispatches),
        Command::Markers(part) => part.print(format, TraceQuery::Markers),
        Command::Memory(part) => part.print(format, TraceQuery::MemoryLatency),
        Command::Counters(arguments) => counters::run(format, arguments),
        Command::Flame(arguments) => flame::run(format, arguments),
        Command::Sample(arguments) => sample::run(arguments),
    }
}
