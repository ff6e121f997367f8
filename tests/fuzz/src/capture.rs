//! The targets for captures: thread traces, `.rgp` files, and the files of other profilers.
//!
//! An input goes the way of a user's file: through a session, and out through the renderers.

use std::io::sink;

use gpmu_analysis::trace::costs::StatsOptions;
use gpmu_analysis::trace::flame::{FlameOptions, Stacking, flame_graph};
use gpmu_analysis::trace::{RangeRule, Selection, TraceAnalysis, counters};
use gpmu_export::print::{
    Extent, Format, Screen, TableWriter, panels_text, report_json, report_markdown, report_text,
};
use gpmu_export::{flame, html, perfetto};
use gpmu_metrics::panel::Panel;
use gpmu_profile::trace::Detail;
use gpmu_session::compare::{
    DEFAULT_THRESHOLD_PERCENT, KernelComparison, Outcome, TraceComparison,
};
use gpmu_session::panels::{PanelQuery, flat_table};
use gpmu_session::table::Table;
use gpmu_session::trace::{CounterQuery, Ranking, Series, TraceQuery};
use gpmu_session::{Clocks, GroupBy, NameFilter, Options, Session, WhatIfLaunch};
use gpmu_sqtt::isa::Instruction;
use gpmu_sqtt::{Code, Generation, Header, Pc};

/// Hardly any table fits this width, so the layout has to cut and drop columns.
const TERMINAL: Screen = Screen {
    width: Some(40),
    has_colour: true,
};
/// A report shows this many rows of each kind.
const REPORT_ROWS: usize = 3;
/// A fuzzer's input is small, so counters with this many values would be a decompression bomb.
const MAX_COUNTER_VALUES: usize = 1 << 23;

const fn over_time(series: Series) -> TraceQuery {
    TraceQuery::WavesOverTime { series, bins: 7 }
}

/// The tables of `gpmu trace` that a report does not work out.
const TRACE_QUERIES: [TraceQuery; 6] = [
    TraceQuery::Loops,
    TraceQuery::Branches,
    TraceQuery::MemoryLatency,
    over_time(Series::State),
    over_time(Series::Kernel),
    over_time(Series::Engine),
];

/// Lays a table out for a narrow terminal.
fn print(table: &Table) {
    let mut writer = TableWriter::new(sink(), Format::Text(TERMINAL));
    writer.write(table).expect("a sink takes anything");
    writer.finish().expect("a sink takes anything");
}

/// Does what the subcommands of `gpmu trace` do. Each may refuse the trace, but none may panic.
fn query_trace(trace: &TraceAnalysis) {
    let everything = Selection::default();
    let classes = TraceQuery::Classes(StatsOptions::default(), Ranking::default());
    for query in TRACE_QUERIES.into_iter().chain([classes]) {
        if let Ok(table) = query.table(trace, &everything) {
            print(&table);
        }
    }

    let options = FlameOptions {
        range_rule: RangeRule::ByStart,
        stacking: Stacking::Marker,
        exposed_only: true,
    };
    flame::svg(&flame_graph(trace, &everything, options), "");

    for source in counters::sources(trace).unwrap_or_default() {
        let values: usize = source.tensors.iter().map(|(_, tensor)| tensor.size()).sum();
        assert!(
            values < MAX_COUNTER_VALUES,
            "a small input takes {values} values"
        );
    }
    let query = CounterQuery {
        definitions: &[],
        only_defined: false,
        each_sample: false,
    };
    if let Ok(answer) = query.answer(trace, &everything) {
        print(&answer.table);
    }
}

/// Does what `gpmu report`, `breakdown`, `kernels`, `occupancy` and `panels` do.
fn report(session: &Session) {
    let report = session.report(REPORT_ROWS);
    report_text(&report, REPORT_ROWS, Extent::Full, TERMINAL, &mut sink())
        .expect("a sink takes anything");
    report_json(&report, &mut sink()).expect("a report can be serialised");
    report_markdown(&report, REPORT_ROWS, Extent::Full, &mut sink())
        .expect("a sink takes anything");
    html::detailed_page("", session.kernel_profile(), &report);

    print(&session.kernel_times(NameFilter::All));
    print(&session.scope_times());
    print(&session.times(GroupBy::Step));
    print(&session.call_times());
    if let Ok(table) = session.occupancy(NameFilter::All, WhatIfLaunch::default()) {
        print(&table);
    }

    let query = PanelQuery {
        panels: Panel::ALL,
        filter: NameFilter::All,
        dispatch: None,
        top: 1,
    };
    if let Ok(answer) = session.panels(&query) {
        panels_text(&answer.kernels, Panel::ALL, false, TERMINAL, &mut sink())
            .expect("a sink takes anything");
        print(&flat_table(&answer.kernels));
    }
}

/// Does what `gpmu diff` does, with the capture on both sides.
fn diff(session: &Session) {
    let comparison = KernelComparison::new(session, session, DEFAULT_THRESHOLD_PERCENT);
    assert_ne!(comparison.judge().outcome(), Outcome::Regression);
    print(&comparison.table_for_programs());
    if let Ok(comparison) = TraceComparison::new(session, session, None) {
        print(&comparison.table());
        print(&comparison.classes_table());
    }
}

/// Does what `gpmu export --to perfetto` does, and returns whether that succeeded.
fn export(session: &Session) -> bool {
    let mut traces = Vec::new();
    for run in session.runs() {
        traces.push(run.read(Detail::Events, Clocks::Aligned).into());
    }
    perfetto::write(session.profile(), &traces, sink()).is_ok()
}

/// Opens the input as a file of any format, and analyses it.
pub(crate) fn analyse_file(bytes: &[u8]) -> bool {
    let folder = gpmu_scratch::folder().expect("a temporary folder");
    let file = folder.path().join("input");
    std::fs::write(&file, bytes).expect("room for the input");
    Session::open(&file, &Options::default()).is_ok_and(|session| analyse(&session))
}

/// Opens the input as the `roofline.csv` of a workload, since alone that file describes no GPU.
pub(crate) fn analyse_peaks(bytes: &[u8]) -> bool {
    const SYSINFO: &str = "gpu_model,gpu_arch,cu_per_gpu,simd_per_cu,se_per_gpu,wave_size,\
        max_waves_per_cu,max_sclk,hbm_bw\n\
        MI200,gfx90a,104,4,8,64,32,1700,1638.4\n";
    const COUNTERS: &str = "Dispatch_ID,Kernel_Name,GPU_ID,Start_Timestamp,End_Timestamp,\
        SQ_INSTS_VALU_MFMA_MOPS_F16,TCP_TOTAL_CACHE_ACCESSES_sum\n\
        0,a,0,1000,90000,400000,50000\n";

    let folder = gpmu_scratch::folder().expect("a temporary folder");
    for (name, content) in [
        ("sysinfo.csv", SYSINFO.as_bytes()),
        ("pmc_perf.csv", COUNTERS.as_bytes()),
        ("roofline.csv", bytes),
    ] {
        std::fs::write(folder.path().join(name), content).expect("room for the input");
    }
    let Ok(session) = Session::open(folder.path(), &Options::default()) else {
        return false;
    };
    // Peaks that cannot be read cost only a warning.
    analyse(&session) && session.profile().problems.is_empty()
}

pub(crate) fn analyse(session: &Session) -> bool {
    for run in session.runs() {
        query_trace(run.load());
    }
    report(session);
    diff(session);
    export(session)
}

/// A program whose machine code is the fuzzer's input, repeated over all addresses.
struct InputAsCode<'a> {
    generation: Generation,
    bytes: &'a [u8],
}

impl Code for InputAsCode<'_> {
    fn instruction(&self, pc: Pc) -> Option<Instruction> {
        let offset = pc.vaddr as usize % self.bytes.len();
        Instruction::decode(self.generation, &self.bytes[offset..])
    }
}

/// Decodes the input as the stream of one shader engine.
pub(crate) fn decode_stream(bytes: &[u8]) -> bool {
    let Ok(header) = Header::parse(bytes) else {
        return false;
    };
    let code = InputAsCode {
        generation: header.generation,
        bytes,
    };
    let summary = gpmu_sqtt::decode(bytes, &code, &mut ()).expect("the header has been parsed");
    assert!(summary.offset <= bytes.len());
    assert!(summary.unplaced <= summary.events);

    // Analysis takes far longer than decoding, so only a quarter of the inputs get that far.
    if bytes.len() % 4 == 0 {
        return analyse_file(bytes);
    }
    true
}
