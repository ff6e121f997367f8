//! Untouched captures of rocprofv3, against the statistics of AMD's open-source decoder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use gpmu_corpus::Corpus;
use gpmu_profile::trace::{Cost, Detail, Trace};
use gpmu_sqtt::{Category, Generation, Pc};

/// Where our figures differ from AMD's by design. `docs/traces.md` gives the reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Convention {
    /// AMD counts a gfx9 `s_barrier` as two events. The cycles are the same in all.
    BarrierIsOneEvent,
    /// On gfx9, AMD counts the gap before `s_endpgm` as idle, and we as its latency.
    EndIncludesItsGap,
    /// AMD lets a scaled MFMA issue for longer.
    ScaledMatrixIssue,
    /// AMD charges the next instruction for the time that a wave is switched out or in a trap handler.
    TimeAwayIsNobodys,
    /// On gfx10, AMD lets a token of the other SIMD end a barrier, and the rest is idle time of the next instruction.
    BarrierOutlastsOtherSimd,
}

use Convention::*;

const CAPTURES: [(&str, &[Convention]); 12] = [
    ("mi300_cwsr", &[TimeAwayIsNobodys]),
    (
        "mi300_pcs",
        &[BarrierIsOneEvent, EndIncludesItsGap, TimeAwayIsNobodys],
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
    ("navi4_cwsr", &[TimeAwayIsNobodys]),
    ("navi4_sdata", &[]),
    ("navi4_setpc", &[]),
    ("strix_barrier", &[]),
];

struct Expected {
    text: String,
    source: String,
    cost: Cost,
}

fn expected(corpus: &Corpus, capture: &Path, run: u32) -> BTreeMap<Pc, Expected> {
    let rows = corpus.csv(
        capture
            .join(format!("expected/run_{run}/stats.csv"))
            .to_str()
            .unwrap(),
    );
    let parse = |row: &HashMap<String, String>| {
        let number = |column: &str| row[column].parse::<u64>().unwrap();
        let cost = Cost {
            hits: number("Hitcount"),
            latency: number("Latency"),
            stall: number("Stall"),
            idle: number("Idle"),
        };
        let pc = Pc {
            object: number("CodeObj"),
            vaddr: number("Vaddr"),
        };
        (
            pc,
            Expected {
                text: row["Instruction"].clone(),
                source: row["Source"].clone(),
                cost,
            },
        )
    };
    rows.iter()
        .filter(|row| !row["Instruction"].starts_with(';'))
        .map(parse)
        .collect()
}

fn cycles(cost: Cost) -> u64 {
    cost.latency + cost.idle
}

/// The instructions that come straight after a context switch or a trap in some wave.
fn resumed_at(trace: &Trace) -> BTreeSet<Pc> {
    let pairs = trace.waves.iter().flat_map(|wave| wave.events.windows(2));
    pairs
        .filter(|pair| pair[0].category() == Category::Context)
        .map(|pair| trace.line(pair[1]).pc)
        .collect()
}

/// The convention that explains a difference, which must then be of just the kind that it names.
fn explain(
    trace: &Trace,
    resumed: &BTreeSet<Pc>,
    pc: Pc,
    ours: Cost,
    amds: &Expected,
) -> Option<Convention> {
    let theirs = amds.cost;
    let is = |start: &str| amds.text.starts_with(start);
    let generation = trace.generation.unwrap();
    if generation == Generation::Gfx9 && is("s_barrier") {
        let has_same_cycles = cycles(ours) == cycles(theirs) || resumed.contains(&pc);
        return (theirs.hits == 2 * ours.hits && has_same_cycles).then_some(BarrierIsOneEvent);
    }
    if ours.hits != theirs.hits {
        return None;
    }
    if generation == Generation::Gfx9 && is("s_endpgm") {
        (cycles(ours).abs_diff(cycles(theirs)) <= 4 * ours.hits).then_some(EndIncludesItsGap)
    } else if is("v_mfma_scale") {
        (ours.stall == theirs.stall && theirs.latency - ours.latency <= 4 * ours.hits)
            .then_some(ScaledMatrixIssue)
    } else if generation == Generation::Gfx10 && (is("s_barrier") || is("buffer_gl0_inv")) {
        (ours.stall == theirs.stall).then_some(BarrierOutlastsOtherSimd)
    } else {
        (resumed.contains(&pc) && cycles(ours) < cycles(theirs)).then_some(TimeAwayIsNobodys)
    }
}

/// The places of an inline stack, innermost first and without their folders.
fn places(source: &str) -> Vec<&str> {
    source
        .split(" -> ")
        .map(|place| place.rsplit('/').next().unwrap())
        .collect()
}

/// With the code objects, the places come from their DWARF.
fn check_stacks(name: &str, trace: &Trace, expected: &BTreeMap<Pc, Expected>) {
    let has_stacks = expected.values().any(|amds| amds.source.contains(" -> "));
    for line in trace.lines.iter().filter(|line| !line.stack.is_empty()) {
        let Some(amds) = expected
            .get(&line.pc)
            .filter(|amds| !amds.source.is_empty())
        else {
            continue;
        };
        // Some versions of rocprofv3 give only the innermost place.
        let depth = if has_stacks { usize::MAX } else { 1 };
        let ours: Vec<String> = line
            .stack
            .iter()
            .take(depth)
            .map(ToString::to_string)
            .collect();
        assert_eq!(
            places(&ours.join(" -> ")),
            places(&amds.source),
            "{name}: {:?}",
            line.pc
        );
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_instruction_has_amds_figures_but_for_the_named_conventions() {
    let corpus = Corpus::open();
    let captures = corpus.traces("rocprofv3");
    assert!(captures.len() >= CAPTURES.len());
    for capture in captures {
        let (name, conventions) = CAPTURES
            .iter()
            .find(|(name, _)| capture.ends_with(name))
            .unwrap();
        let runs = gpmu_profile::open(&capture).unwrap().runs;
        assert_eq!(runs.len(), 1, "{name}");
        let trace = runs[0].read(Detail::Events);
        assert_eq!(trace.totals, runs[0].read(Detail::Totals).totals, "{name}");
        assert_eq!(
            trace.totals[0],
            Cost::default(),
            "{name} has events without an address"
        );

        let expected = expected(&corpus, &capture, runs[0].number);
        let ours: BTreeMap<Pc, Cost> = trace
            .lines
            .iter()
            .map(|line| line.pc)
            .zip(trace.totals.clone())
            .collect();
        assert!(
            ours.iter()
                .all(|(pc, cost)| cost.hits == 0 || expected.contains_key(pc)),
            "{name}"
        );
        let resumed = resumed_at(&trace);
        let mut found = BTreeSet::new();
        for (&pc, amds) in &expected {
            let cost = ours.get(&pc).copied().unwrap_or_default();
            if cost != amds.cost {
                let convention = explain(&trace, &resumed, pc, cost, amds);
                found.insert(convention.unwrap_or_else(|| {
                    panic!("{name}: {} has {cost:?}, not {:?}", amds.text, amds.cost)
                }));
            }
        }
        assert_eq!(Vec::from_iter(found), *conventions, "{name}");
        if *conventions == [BarrierOutlastsOtherSimd] {
            let amds_cycles: u64 = expected.values().map(|amds| cycles(amds.cost)).sum();
            assert_eq!(
                ours.into_values().map(cycles).sum::<u64>(),
                amds_cycles,
                "{name}"
            );
        }
        check_stacks(name, &trace, &expected);
    }
}
