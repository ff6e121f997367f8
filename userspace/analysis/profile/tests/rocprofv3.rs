//! Compares untouched captures of rocprofv3 with the statistics of AMD's open-source decoder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gpmu_corpus::Corpus;
use gpmu_profile::trace::{Cost, Detail, Trace};
use gpmu_sqtt::{Category, Generation, Pc};

/// A way in which our figures differ from AMD's by design. `docs/traces.md` gives the reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Convention {
    /// AMD counts a gfx9 `s_barrier` as two events. The cycles are the same in all.
    BarrierIsOneEvent,
    /// On gfx9, AMD counts the gap before `s_endpgm` as idle, and we as its latency.
    EndIncludesItsGap,
    /// AMD lets a scaled MFMA issue for longer.
    ScaledMatrixIssue,
    /// AMD charges the next instruction for the time that a wave is switched out or in a trap
    /// handler, and we charge none.
    InterruptionsAreFree,
    /// On gfx10, AMD lets a token of the other SIMD end a barrier, and counts the rest as idle time
    /// of the next instruction.
    BarrierOutlastsOtherSimd,
}

use Convention::*;

/// Each capture, with exactly the conventions that show in it.
const CAPTURES: [(&str, &[Convention]); 12] = [
    ("mi300_cwsr", &[InterruptionsAreFree]),
    (
        "mi300_pcs",
        &[BarrierIsOneEvent, EndIncludesItsGap, InterruptionsAreFree],
    ),
    ("mi300_perf", &[BarrierIsOneEvent, EndIncludesItsGap]),
    ("mi300_shaderdata", &[BarrierIsOneEvent, EndIncludesItsGap]),
    (
        "mi350_scale",
        &[BarrierIsOneEvent, EndIncludesItsGap, ScaledMatrixIssue],
    ),
    ("navi2_fifo", &[BarrierOutlastsOtherSimd]),
    ("navi3_float", &[]),
    ("navi4_barriernop", &[]),
    ("navi4_cwsr", &[InterruptionsAreFree]),
    ("navi4_sdata", &[]),
    ("navi4_setpc", &[]),
    ("strix_barrier", &[]),
];

/// An instruction in AMD's statistics.
struct AmdRow {
    text: String,
    source: String,
    cost: Cost,
}

fn amds_statistics(corpus: &Corpus, capture: &Path, run: u32) -> BTreeMap<Pc, AmdRow> {
    let path = capture.join(format!("expected/run_{run}/stats.csv"));
    let mut statistics = BTreeMap::new();
    for row in corpus.csv(path.to_str().unwrap()) {
        let is_symbol = row["Instruction"].starts_with(';');
        if is_symbol {
            continue;
        }
        let number = |column: &str| row[column].parse::<u64>().unwrap();
        let pc = Pc {
            object: number("CodeObj"),
            vaddr: number("Vaddr"),
        };
        let cost = Cost {
            hits: number("Hitcount"),
            latency: number("Latency"),
            stall: number("Stall"),
            idle: number("Idle"),
        };
        let text = row["Instruction"].clone();
        let source = row["Source"].clone();
        statistics.insert(pc, AmdRow { text, source, cost });
    }
    statistics
}

fn cycles(cost: Cost) -> u64 {
    cost.latency + cost.idle
}

/// Returns the instructions that come straight after a context switch or a trap in some wave.
fn resumption_points(trace: &Trace) -> BTreeSet<Pc> {
    let pairs = trace.waves.iter().flat_map(|wave| wave.events.windows(2));
    pairs
        .filter(|pair| pair[0].category() == Category::Context)
        .map(|pair| trace.line(pair[1]).pc)
        .collect()
}

/// Returns the convention that explains a difference, which must be of just the kind that it names.
/// `follows_interruption` says that some wave resumed at the instruction.
fn explain(
    generation: Generation,
    follows_interruption: bool,
    ours: Cost,
    row: &AmdRow,
) -> Option<Convention> {
    let amds = row.cost;
    let is = |mnemonic: &str| row.text.starts_with(mnemonic);
    if generation == Generation::Gfx9 && is("s_barrier") {
        let has_same_cycles = cycles(ours) == cycles(amds) || follows_interruption;
        return (amds.hits == 2 * ours.hits && has_same_cycles).then_some(BarrierIsOneEvent);
    }
    if ours.hits != amds.hits {
        return None;
    }
    let four_cycles_each = 4 * ours.hits;
    if generation == Generation::Gfx9 && is("s_endpgm") {
        let is_close = cycles(ours).abs_diff(cycles(amds)) <= four_cycles_each;
        is_close.then_some(EndIncludesItsGap)
    } else if is("v_mfma_scale") {
        let is_close = amds.latency - ours.latency <= four_cycles_each;
        (ours.stall == amds.stall && is_close).then_some(ScaledMatrixIssue)
    } else if generation == Generation::Gfx10 && (is("s_barrier") || is("buffer_gl0_inv")) {
        (ours.stall == amds.stall).then_some(BarrierOutlastsOtherSimd)
    } else {
        (follows_interruption && cycles(ours) < cycles(amds)).then_some(InterruptionsAreFree)
    }
}

/// Checks that the costs of a trace differ from AMD's by the `conventions`, and by nothing else.
fn check_costs(name: &str, trace: &Trace, amds: &BTreeMap<Pc, AmdRow>, conventions: &[Convention]) {
    let addresses = trace.lines.iter().map(|line| line.pc);
    let ours: BTreeMap<Pc, Cost> = addresses.zip(trace.totals.clone()).collect();
    for (pc, cost) in &ours {
        assert!(cost.hits == 0 || amds.contains_key(pc), "{name}: {pc:?}");
    }

    let generation = trace.generation.unwrap();
    let resumed = resumption_points(trace);
    let mut found = BTreeSet::new();
    for (pc, row) in amds {
        let cost = ours.get(pc).copied().unwrap_or_default();
        if cost == row.cost {
            continue;
        }
        let Some(convention) = explain(generation, resumed.contains(pc), cost, row) else {
            panic!("{name}: {} has {cost:?}, not {:?}", row.text, row.cost);
        };
        found.insert(convention);
    }
    assert_eq!(Vec::from_iter(found), conventions, "{name}");

    // This convention only moves cycles from one instruction to another.
    if conventions == [BarrierOutlastsOtherSimd] {
        let our_cycles: u64 = ours.into_values().map(cycles).sum();
        let amds_cycles: u64 = amds.values().map(|row| cycles(row.cost)).sum();
        assert_eq!(our_cycles, amds_cycles, "{name}");
    }
}

fn without_folder(place: &str) -> &str {
    place.rsplit('/').next().unwrap()
}

/// Checks the places in the source, which come from DWARF where the capture has its code objects.
fn check_stacks(name: &str, trace: &Trace, amds: &BTreeMap<Pc, AmdRow>) {
    // Some versions of rocprofv3 give only the innermost place.
    let has_stacks = amds.values().any(|row| row.source.contains(" -> "));
    let depth = if has_stacks { usize::MAX } else { 1 };
    for line in trace.lines.iter().filter(|line| !line.stack.is_empty()) {
        let Some(row) = amds.get(&line.pc).filter(|row| !row.source.is_empty()) else {
            continue;
        };
        let frames = line.stack.iter().take(depth);
        let ours: Vec<String> = frames
            .map(|frame| without_folder(&frame.to_string()).into())
            .collect();
        let expected: Vec<&str> = row.source.split(" -> ").map(without_folder).collect();
        assert_eq!(ours, expected, "{name}: {:?}", line.pc);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_instruction_has_amds_figures_but_for_the_named_conventions() {
    let corpus = Corpus::open();
    let captures = corpus.traces("rocprofv3");
    assert!(captures.len() >= CAPTURES.len());
    for capture in captures {
        let known = CAPTURES.iter().find(|(name, _)| capture.ends_with(name));
        let (name, conventions) = known.unwrap();
        let runs = gpmu_profile::open(&capture).unwrap().runs;
        assert_eq!(runs.len(), 1, "{name}");
        let run = &runs[0];
        let trace = run.read(Detail::Events);
        assert_eq!(trace.totals, run.read(Detail::Totals).totals, "{name}");
        let without_address = trace.totals[0];
        assert_eq!(without_address, Cost::default(), "{name}");

        let amds = amds_statistics(&corpus, &capture, run.number);
        check_costs(name, &trace, &amds, conventions);
        check_stacks(name, &trace, &amds);
    }
}
