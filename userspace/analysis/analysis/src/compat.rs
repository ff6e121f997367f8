//! The released names of items that have been renamed or replaced.
//!
//! Each item is re-exported at its released path. Where two modules had a type of the same name,
//! the alias has a longer name here and gets the released one in the re-export.

use std::ops::Range;

use gpmu_metrics::tensor::Tensor;
use gpmu_profile::Profile;
use gpmu_profile::trace::{Trace, Wave};

use crate::resources::ResourceUsage;
use crate::tally::Tally;
use crate::trace::costs::{InstructionStats, Mode, StatsOptions, instruction_stats};
use crate::trace::counters::{CounterStats, Counters};
use crate::trace::flame::{Flame, FlameOptions, Stacking, flame_graph};
use crate::trace::memory::{Latency, MissingLevelCounter, estimate_latencies};
use crate::trace::{RangeRule, Selection, TraceAnalysis};
use crate::values::{Evaluator, Value};

#[deprecated(note = "use `KernelChange`")]
#[doc(hidden)]
pub type Change = crate::diff::KernelChange;

#[deprecated(note = "use `DurationStats`")]
#[doc(hidden)]
pub type DurationSpread = crate::kernels::DurationStats;

#[deprecated(note = "use `EngineBalance`")]
#[doc(hidden)]
pub type Engines = crate::report::EngineBalance;

#[deprecated(note = "use `KernelRow`")]
#[doc(hidden)]
pub type Kernel = crate::report::KernelRow;

#[deprecated(note = "use `ProfileSummary`")]
#[doc(hidden)]
pub type ReportSummary = crate::report::ProfileSummary;

#[deprecated(note = "use `ResourceUsage`")]
#[doc(hidden)]
pub type Demand = crate::resources::ResourceUsage;

#[deprecated(note = "use `ScopeTree`")]
#[doc(hidden)]
pub type Tree = crate::scopes::ScopeTree;

#[deprecated(note = "use `TraceAnalysis`")]
#[doc(hidden)]
pub type Study = crate::trace::TraceAnalysis;

#[deprecated(note = "use `CodeBin`")]
#[doc(hidden)]
pub type Bin = crate::trace::costs::CodeBin;

#[deprecated(note = "use `InstructionStats`")]
#[doc(hidden)]
pub type Figures = crate::trace::costs::InstructionStats;

#[deprecated(note = "use `InstructionRef`")]
#[doc(hidden)]
pub type Named = crate::trace::costs::InstructionRef;

#[deprecated(note = "use `SourceRow`")]
#[doc(hidden)]
pub type SourceStat = crate::trace::costs::SourceRow;

#[deprecated(note = "use `InstructionRow`")]
#[doc(hidden)]
pub type Stat = crate::trace::costs::InstructionRow;

#[deprecated(note = "use `CounterStats`")]
#[doc(hidden)]
pub type CounterSpread = crate::trace::counters::CounterStats;

#[deprecated(note = "use `CounterPlot`")]
#[doc(hidden)]
pub type Plotted = crate::trace::counters::CounterPlot;

#[deprecated(note = "use `InstructionChange`")]
#[doc(hidden)]
pub type Moved = crate::trace::diff::InstructionChange;

#[deprecated(note = "use `TracedDispatch`")]
#[doc(hidden)]
pub type Dispatched = crate::trace::occupancy::TracedDispatch;

#[deprecated(note = "use `BusyIntervals`")]
#[doc(hidden)]
pub type Runs = crate::trace::pipes::BusyIntervals;

#[deprecated(note = "use `RunSummary`")]
#[doc(hidden)]
pub type TraceSummary = crate::trace::summary::RunSummary;

#[doc(hidden)]
pub mod lanes {
    #[deprecated(note = "use `timeline::RowAllocator`")]
    #[doc(hidden)]
    pub type Lanes = crate::timeline::RowAllocator;
}

#[deprecated(note = "use `DEFAULT_THRESHOLD_PERCENT`")]
#[doc(hidden)]
pub const USUAL_THRESHOLD: f64 = crate::diff::DEFAULT_THRESHOLD_PERCENT;

#[deprecated(note = "use `resource_usage`")]
#[doc(hidden)]
pub fn demands(profile: &Profile) -> Vec<ResourceUsage> {
    crate::resources::resource_usage(profile)
}

#[deprecated(note = "use `default_values`")]
#[doc(hidden)]
pub fn usual_values(evaluator: &Evaluator<'_>, tally: &Tally) -> Vec<Value> {
    crate::report::default_values(evaluator, tally)
}

#[deprecated(note = "use `instruction_stats`")]
#[doc(hidden)]
pub fn figures(
    analysis: &TraceAnalysis,
    selection: &Selection,
    mode: Mode,
    has_hidden: bool,
) -> Vec<InstructionStats> {
    let options = StatsOptions {
        range_rule: RangeRule::ByStart,
        mode,
        with_hidden: has_hidden,
    };
    instruction_stats(analysis, selection, options)
}

#[deprecated(note = "use `flame_graph`")]
#[doc(hidden)]
pub fn flame(
    analysis: &TraceAnalysis,
    selection: &Selection,
    stacking: Stacking,
    is_exposed: bool,
) -> Flame {
    let options = FlameOptions {
        range_rule: RangeRule::ByStart,
        stacking,
        exposed_only: is_exposed,
    };
    flame_graph(analysis, selection, options)
}

#[deprecated(note = "use `sources`")]
#[doc(hidden)]
pub fn counters(trace: &Trace) -> Result<Vec<Counters>, String> {
    crate::trace::counters::sources(trace).map_err(|error| error.to_string())
}

#[deprecated(note = "use `estimate_latencies`")]
#[doc(hidden)]
pub fn latencies(trace: &Trace, selection: &Selection) -> Result<Vec<Latency>, &'static str> {
    estimate_latencies(trace, selection).map_err(|_| MissingLevelCounter::MESSAGE)
}

/// The cycles of each pass of a wave through a range of lines.
#[deprecated(note = "a range of lines does not describe every loop; use `LoopBody::iterations`")]
#[doc(hidden)]
pub fn iterations(wave: &Wave, (first, last): (u32, u32)) -> Vec<Range<u64>> {
    let mut passes = Vec::new();
    let mut open = None;
    for event in &wave.events {
        if !(first..=last).contains(&event.site()) {
            continue;
        }
        let pass = open.get_or_insert(event.time()..event.end());
        pass.end = event.end();
        if event.site() == last {
            passes.extend(open.take());
        }
    }
    passes.extend(open);
    passes
}

impl TraceAnalysis {
    #[deprecated(note = "use `build_index`")]
    #[doc(hidden)]
    pub fn index(&self) {
        self.build_index();
    }
}

impl Counters {
    #[deprecated(note = "use `stats`")]
    #[doc(hidden)]
    pub fn spread(&self, name: &str, value: &Tensor, range: Option<&Range<u64>>) -> CounterStats {
        self.stats(name, value, range)
    }
}

impl Evaluator<'_> {
    #[deprecated(note = "use `trusted_value`")]
    #[doc(hidden)]
    pub fn get(&self, tally: &Tally, name: &str) -> Option<f64> {
        self.trusted_value(tally, name)
    }
}
