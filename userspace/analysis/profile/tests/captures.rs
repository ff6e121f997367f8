//! Compares what is read from real captures with the results of AMD's decoder.
//!
//! Those results are CSV files of numbers, in `expected/run_N` beside each capture.

use std::path::{Path, PathBuf};

use gpmu_corpus::{Corpus, numbers};
use gpmu_profile::trace::{Detail, Engine, Trace};
use gpmu_sqtt::isa::Class;
use gpmu_sqtt::{Category, Generation, Pc, State};

/// In these two captures AMD's addresses are wrong, and in the first its number of events too.
const WAVE_SYNC: &str = "gfx1201_tinygrad_wave_sync";
const ALL_OPS: &str = "gfx1201_tinygrad_all_ops";

/// One run of a capture.
struct Case<'a> {
    /// The name of the capture.
    name: &'a str,
    /// The folder of AMD's results for the run.
    expected: PathBuf,
    trace: Trace,
}

fn for_each_run(check: impl Fn(&Case<'_>)) {
    let captures = Corpus::open().traces("raw");
    assert!(captures.len() >= 26);
    for folder in captures {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let runs = gpmu_profile::open(&folder).unwrap().runs;
        let expected_runs = folder.join("expected").read_dir().unwrap().count();
        assert_eq!(runs.len(), expected_runs, "{name}");
        for run in runs {
            let trace = run.read(Detail::Events);
            assert_eq!(trace.totals, run.read(Detail::Totals).totals, "{name}");
            check(&Case {
                name,
                expected: folder.join(format!("expected/run_{}", run.number)),
                trace,
            });
        }
    }
}

/// Returns the first columns of a row of AMD's results.
fn columns<const N: usize>(row: &[u64]) -> [u64; N] {
    *row.first_chunk().unwrap()
}

fn sorted<T: Ord>(mut rows: Vec<T>) -> Vec<T> {
    rows.sort();
    rows
}

/// Fails with the first pair of rows that differ, since the lists are far too long to print.
fn assert_same_rows<T: PartialEq + std::fmt::Debug>(ours: &[T], amds: &[T], context: &str) {
    let differing = ours.iter().zip(amds).find(|(ours, amds)| ours != amds);
    assert_eq!(differing, None, "{context}");
    assert_eq!(ours.len(), amds.len(), "{context}");
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct WaveRow {
    se: u64,
    cu: u64,
    simd: u64,
    slot: u64,
    begin: u64,
    end: u64,
    contexts: u64,
    events: u64,
}

/// A row of `waves.csv`.
struct AmdWave {
    /// The number by which AMD's other files refer to the wave.
    number: u64,
    row: WaveRow,
}

fn our_waves(trace: &Trace) -> Vec<WaveRow> {
    let mut rows = Vec::new();
    for wave in &trace.waves {
        rows.push(WaveRow {
            se: trace.se(wave).into(),
            cu: wave.place.cu.into(),
            simd: wave.place.simd.into(),
            slot: wave.place.slot.into(),
            begin: wave.begin,
            end: wave.end,
            contexts: wave.contexts.into(),
            events: wave.events.len() as u64,
        });
    }
    rows
}

fn amds_waves(expected: &Path) -> Vec<AmdWave> {
    let mut waves = Vec::new();
    for row in numbers(&expected.join("waves.csv")) {
        let [number, se, cu, simd, slot, begin, end, contexts, events] = columns(&row);
        let row = WaveRow {
            se,
            cu,
            simd,
            slot,
            begin,
            end,
            contexts,
            events,
        };
        waves.push(AmdWave { number, row });
    }
    waves
}

#[derive(Debug, PartialEq)]
struct EventRow {
    /// The position of the wave among those of the traced engines.
    wave: usize,
    time: u64,
    duration: u64,
    stall: u64,
    category: u64,
    pc: Pc,
}

fn our_events(trace: &Trace) -> Vec<EventRow> {
    let mut rows = Vec::new();
    for (index, wave) in trace.waves.iter().enumerate() {
        rows.extend(wave.events.iter().map(|&event| EventRow {
            wave: index,
            time: event.time(),
            duration: event.duration().into(),
            stall: event.stall().into(),
            category: event.category() as u64,
            pc: trace.line(event).pc,
        }));
    }
    rows
}

fn amds_events(expected: &Path, waves: &[AmdWave]) -> Vec<EventRow> {
    let mut rows = Vec::new();
    for row in numbers(&expected.join("events.csv.gz")) {
        let [number, time, duration, stall, category, object, vaddr] = columns(&row);
        rows.push(EventRow {
            wave: waves.iter().position(|wave| wave.number == number).unwrap(),
            time,
            duration,
            stall,
            category,
            pc: Pc { object, vaddr },
        });
    }
    rows
}

/// On gfx11, version 0.1.6 of AMD's decoder gives the wait at `s_barrier` to the instruction after
/// it. We give it to the barrier, as AMD's newer decoder does. So of those two events only the
/// start of the first and the end of the second must agree.
fn forget_times_at_barriers(trace: &Trace, rows: &mut [EventRow]) {
    if trace.generation != Some(Generation::Gfx11) {
        return;
    }
    let events = trace.waves.iter().flat_map(|wave| wave.events.iter());
    for (index, &event) in events.enumerate() {
        if trace.line(event).instruction.class != Class::Barrier {
            continue;
        }
        rows[index].duration = 0;
        rows[index].stall = 0;
        if let Some(next) = rows.get_mut(index + 1) {
            next.time += next.duration;
            next.duration = 0;
            next.stall = 0;
        }
    }
}

fn check_waves(case: &Case<'_>, amds: &[AmdWave]) {
    let mut ours = our_waves(&case.trace);
    let mut amds: Vec<WaveRow> = amds.iter().map(|wave| wave.row).collect();
    if case.name == WAVE_SYNC {
        for wave in ours.iter_mut().chain(&mut amds) {
            wave.events = 0;
        }
    }
    assert_eq!(sorted(ours), sorted(amds), "{}", case.name);
}

fn check_events(case: &Case<'_>, mut amds: Vec<EventRow>) {
    let mut ours = our_events(&case.trace);
    assert_eq!(ours.len(), amds.len(), "{}", case.name);
    forget_times_at_barriers(&case.trace, &mut ours);
    forget_times_at_barriers(&case.trace, &mut amds);
    if case.name == ALL_OPS {
        for event in ours.iter_mut().chain(&mut amds) {
            event.pc = Pc::default();
        }
    }
    assert_same_rows(&ours, &amds, case.name);
}

fn is_expected_problem(case: &Case<'_>, problem: &str) -> bool {
    let has_no_events = case.trace.waves.iter().all(|wave| wave.events.is_empty());
    let says_so = problem.contains("no wave") || problem.contains("no instruction tokens");
    problem.contains("no llvm-objdump")
        || problem.contains("instructions were not traced on SE")
        || (has_no_events && says_so)
        || (case.name.ends_with("nocode") && problem.contains("the code is missing"))
}

#[test]
#[ignore = "needs the corpus"]
fn waves_and_events_are_amds() {
    for_each_run(|case| {
        let mut waves = amds_waves(&case.expected);
        let mut events = Vec::new();
        let with_events = waves.iter().filter(|wave| wave.row.events > 0);
        let traced_engines: Vec<u64> = with_events.map(|wave| wave.row.se).collect();
        if !traced_engines.is_empty() {
            // AMD's decoder also lists the waves of engines on which no instruction was traced.
            waves.retain(|wave| traced_engines.contains(&wave.row.se));
            events = amds_events(&case.expected, &waves);
        }

        check_waves(case, &waves);
        if case.name != WAVE_SYNC {
            check_events(case, events);
        }
        for problem in &case.trace.problems {
            let name = case.name;
            assert!(is_expected_problem(case, problem), "{name}: {problem}");
        }
    });
}

/// Returns our rows of some kind of record, sorted. Each starts with the number of its engine.
fn our_records(trace: &Trace, rows_of: impl Fn(&Engine) -> Vec<Vec<u64>>) -> Vec<Vec<u64>> {
    let mut rows = Vec::new();
    for engine in &trace.engines {
        for row in rows_of(engine) {
            rows.push([vec![engine.se.into()], row].concat());
        }
    }
    sorted(rows)
}

/// Returns the sorted rows of one of AMD's files. A capture has no file for records that it lacks.
fn amds_records(case: &Case<'_>, file: &str) -> Vec<Vec<u64>> {
    let path = case.expected.join(file);
    if !path.exists() {
        return Vec::new();
    }
    sorted(numbers(&path))
}

fn check_occupancy(case: &Case<'_>) {
    let ours = our_records(&case.trace, |engine| {
        let mut rows = Vec::new();
        for lifetime in &engine.lifetimes {
            let place = lifetime.place();
            let [cu, simd, slot] = [place.cu, place.simd, place.slot].map(u64::from);
            let Pc { object, vaddr } = case.trace.kernels[usize::from(lifetime.kernel())].entry;
            for (time, is_start) in [(lifetime.span().start, 1), (lifetime.span().end, 0)] {
                rows.push(vec![time, cu, simd, slot, is_start, object, vaddr]);
            }
        }
        rows
    });
    let amds = amds_records(case, "occupancy.csv");
    assert_same_rows(&ours, &amds, &format!("{}: occupancy", case.name));
}

fn check_realtime(case: &Case<'_>) {
    let mut ours = our_records(&case.trace, |engine| {
        let readings = engine.realtime.iter();
        readings.map(|&(cycle, tick)| vec![cycle, tick]).collect()
    });
    let amds = amds_records(case, "realtime.csv");
    if case.name.ends_with("perfmon") {
        // AMD's decoder misses the readings of the engines whose records are not announced.
        let engine = |row: &[u64]| row.first().copied();
        ours.retain(|row| amds.iter().any(|known| engine(known) == engine(row)));
    }
    assert_same_rows(&ours, &amds, &format!("{}: realtime", case.name));
}

fn check_perfmons(case: &Case<'_>) {
    let mut ours = our_records(&case.trace, |engine| {
        let mut rows = Vec::new();
        for sample in &engine.perfmons {
            let mut row = vec![sample.time, sample.cu.into(), sample.bank.into()];
            row.extend(sample.counts.map(u64::from));
            rows.push(row);
        }
        rows
    });
    let mut amds = amds_records(case, "perfmon.csv");
    // AMD's decoder puts the zeros of a gap at its end, where a real sample is too. So the samples
    // of zeros must be as many, but their times are not compared.
    assert_eq!(ours.len(), amds.len(), "{}", case.name);
    ours.retain(|row| !row.ends_with(&[0; 4]));
    amds.retain(|row| !row.ends_with(&[0; 4]));
    assert_same_rows(&ours, &amds, &format!("{}: perfmons", case.name));
}

fn check_other_simd(case: &Case<'_>) {
    /// AMD's file has the CU in this column, which we do not keep.
    const CU_COLUMN: usize = 3;

    let ours = our_records(&case.trace, |engine| {
        let mut rows = Vec::new();
        for event in &engine.other_simd {
            let category = event.category() as u64;
            rows.push(vec![event.time(), event.duration().into(), category]);
        }
        rows
    });
    let mut amds = amds_records(case, "other_simd.csv");
    for row in &mut amds {
        row.remove(CU_COLUMN);
    }
    assert_same_rows(&ours, &sorted(amds), &format!("{}: other SIMD", case.name));
}

#[test]
#[ignore = "needs the corpus"]
fn occupancy_and_other_records_are_amds() {
    for_each_run(|case| {
        check_occupancy(case);
        check_realtime(case);
        check_perfmons(case);
        check_other_simd(case);
    });
}

fn our_cycles_by_state(trace: &Trace) -> [u64; 4] {
    let mut cycles = [0; 4];
    for wave in &trace.waves {
        gpmu_sqtt::states(
            trace.generation.unwrap(),
            wave.begin..wave.end,
            &wave.events,
            |state, span| cycles[state as usize] += span.end - span.start,
        );
    }
    cycles
}

/// Sums AMD's states over the waves of the engines on which we have waves too.
fn amds_cycles_by_state(case: &Case<'_>) -> [u64; 4] {
    let ours = our_waves(&case.trace);
    let waves = amds_waves(&case.expected);
    let mut cycles = [0; 4];
    for row in numbers(&case.expected.join("states.csv.gz")) {
        let [number, state, duration] = columns(&row);
        let wave = waves.iter().find(|wave| wave.number == number).unwrap();
        if ours.iter().any(|our_wave| our_wave.se == wave.row.se) {
            // AMD numbers the states from 1.
            cycles[state as usize - 1] += duration;
        }
    }
    cycles
}

/// Our states follow from the events, so that a wave's stall cycles are those of its instructions.
/// AMD's decoder can show a stall that no event has, before a first instruction that is a wait. So
/// the two may differ by 2%.
#[test]
#[ignore = "needs the corpus"]
fn time_in_each_state_is_close_to_amds() {
    for_each_run(|case| {
        let ours = our_cycles_by_state(&case.trace);
        let amds = amds_cycles_by_state(case);
        let difference = |state: State| ours[state as usize].abs_diff(amds[state as usize]);
        let moved = difference(State::Exec) + difference(State::Wait);
        assert!(
            case.name == WAVE_SYNC || moved * 50 <= amds.iter().sum(),
            "{}: {ours:?} against {amds:?}",
            case.name
        );
    });
}

#[test]
#[ignore = "needs the corpus"]
fn where_amds_addresses_are_wrong_ours_follow_the_straight_line() {
    for_each_run(|Case { name, trace, .. }| {
        let expected_events = match *name {
            WAVE_SYNC => 1856,
            ALL_OPS => 970,
            _ => return,
        };
        assert_eq!(our_events(trace).len(), expected_events);
        for pair in trace.waves.iter().flat_map(|wave| wave.events.windows(2)) {
            let first = pair[0];
            let second = pair[1];
            assert_ne!(first.site(), 0, "{name}: {pair:?}");
            let has_jumped = first.category() == Category::Jump
                || trace.line(first).instruction.class == Class::SetPc;
            let is_next = only_silent_lines_between(trace, first.site(), second.site());
            assert!(is_next || has_jumped, "{name}: {pair:?}");
        }
    });
}

/// Whether the second line is after the first, with only instructions that leave no token between.
fn only_silent_lines_between(trace: &Trace, first: u32, second: u32) -> bool {
    let Some(between) = trace.lines.get(first as usize + 1..second as usize) else {
        return false;
    };
    let mut classes = between.iter().map(|line| line.instruction.class);
    classes.all(|class| class == Class::Silent)
}
