//! Real captures, against the results of AMD's decoder.

use std::path::Path;

use gpmu_corpus::{Corpus, numbers};
use gpmu_profile::trace::{Detail, Trace};
use gpmu_sqtt::isa::Class;
use gpmu_sqtt::{Category, Generation, State};

/// The captures in which AMD's addresses are wrong.
const WAVE_SYNC: &str = "gfx1201_tinygrad_wave_sync";
const ALL_OPS: &str = "gfx1201_tinygrad_all_ops";

/// Each run of each capture, with the folder of its expected results.
fn each_run(mut check: impl FnMut(&str, &Path, &Trace)) {
    let (corpus, mut captures) = (Corpus::open(), 0);
    for folder in corpus.traces("raw") {
        let (runs, name) = (
            gpmu_profile::open(&folder).unwrap().runs,
            folder.file_name().unwrap().to_str().unwrap(),
        );
        assert_eq!(
            runs.len(),
            folder.join("expected").read_dir().unwrap().count(),
            "{name}"
        );
        for run in runs {
            let trace = run.read(Detail::Events);
            assert_eq!(trace.totals, run.read(Detail::Totals).totals, "{name}");
            check(
                name,
                &folder.join(format!("expected/run_{}", run.number)),
                &trace,
            );
        }
        captures += 1;
    }
    assert!(captures >= 26);
}

fn sorted(rows: impl IntoIterator<Item = Vec<u64>>) -> Vec<Vec<u64>> {
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    rows
}

fn events(trace: &Trace) -> Vec<Vec<u64>> {
    let events = (0..)
        .zip(&trace.waves)
        .flat_map(|(number, wave)| wave.events.iter().map(move |&event| (number, event)));
    let row = |(number, event): (u64, gpmu_sqtt::Event)| {
        let pc = trace.line(event).pc;
        vec![
            number,
            event.time(),
            event.duration().into(),
            event.stall().into(),
            event.category() as u64,
            pc.object,
            pc.vaddr,
        ]
    };
    events.map(row).collect()
}

/// On gfx11, version 0.1.6 of AMD's decoder gives the wait at `s_barrier` to the instruction after it. We give
/// it to the barrier, as AMD's newer decoder does. So of those two events only the start of the first and the
/// end of the second must agree.
fn forget_times_at_barriers(trace: &Trace, ours: &mut [Vec<u64>], theirs: &mut [Vec<u64>]) {
    if trace.generation != Some(Generation::Gfx11) {
        return;
    }
    let all = trace.waves.iter().flat_map(|wave| wave.events.iter());
    for (index, _) in all
        .enumerate()
        .filter(|(_, event)| trace.line(**event).instruction.class == Class::Barrier)
    {
        for events in [&mut *ours, &mut *theirs] {
            events[index][2..4].fill(0);
            if let Some(next) = events.get_mut(index + 1) {
                next[1] += next[2];
                next[2..4].fill(0);
            }
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn waves_and_events_are_amds() {
    each_run(|name, expected, trace| {
        let waves = trace.waves.iter().map(|wave| {
            let (place, count) = (wave.place, wave.events.len() as u64);
            vec![
                trace.se(wave).into(),
                place.cu.into(),
                place.simd.into(),
                place.slot.into(),
                wave.begin,
                wave.end,
                wave.contexts.into(),
                count,
            ]
        });
        // AMD's decoder also lists the waves of engines on which no instruction was traced.
        let mut amds_waves = numbers(&expected.join("waves.csv"));
        let traced: Vec<u64> = amds_waves
            .iter()
            .filter(|wave| wave[8] > 0)
            .map(|wave| wave[1])
            .collect();
        amds_waves.retain(|wave| traced.is_empty() || traced.contains(&wave[1]));
        let columns = if name == WAVE_SYNC { 7 } else { 8 };
        assert_eq!(
            sorted(waves.map(|wave| wave[..columns].to_vec())),
            sorted(amds_waves.iter().map(|wave| wave[1..=columns].to_vec())),
            "{name}"
        );
        let mut ours = events(trace);
        let mut theirs = if traced.is_empty() {
            Vec::new()
        } else {
            numbers(&expected.join("events.csv.gz"))
        };
        for event in &mut theirs {
            event[0] = amds_waves
                .iter()
                .position(|wave| wave[0] == event[0])
                .unwrap() as u64;
        }
        if name != WAVE_SYNC {
            assert_eq!(ours.len(), theirs.len(), "{name}");
            forget_times_at_barriers(trace, &mut ours, &mut theirs);
            let columns = if name == ALL_OPS { 5 } else { 7 };
            let differing = ours
                .iter()
                .zip(&theirs)
                .find(|(ours, theirs)| ours[..columns] != theirs[..columns]);
            assert_eq!(differing, None, "{name}");
        }
        let is_expected = |problem: &&String| {
            problem.contains("no llvm-objdump")
                || problem.contains("instructions were not traced on SE")
                || (events(trace).is_empty()
                    && (problem.contains("no wave") || problem.contains("no instruction tokens")))
                || (name.ends_with("nocode") && problem.contains("the code is missing"))
        };
        assert_eq!(
            trace.problems.iter().find(|problem| !is_expected(problem)),
            None,
            "{name}"
        );
    });
}

#[test]
#[ignore = "needs the corpus"]
fn occupancy_and_other_records_are_amds() {
    each_run(|name, expected, trace| {
        let mut ours: [Vec<Vec<u64>>; 4] = Default::default();
        for (se, engine) in trace
            .engines
            .iter()
            .map(|engine| (u64::from(engine.se), engine))
        {
            for life in &engine.lifetimes {
                let (place, entry) = (
                    life.place(),
                    trace.kernels[usize::from(life.kernel())].entry,
                );
                let row = |time, start| {
                    vec![
                        se,
                        time,
                        place.cu.into(),
                        place.simd.into(),
                        place.slot.into(),
                        start,
                        entry.object,
                        entry.vaddr,
                    ]
                };
                ours[0].extend([row(life.span().start, 1), row(life.span().end, 0)]);
            }
            ours[1].extend(
                engine
                    .realtime
                    .iter()
                    .map(|&(time, ticks)| vec![se, time, ticks]),
            );
            ours[2].extend(engine.perfmons.iter().map(|one| {
                [se, one.time, one.cu.into(), one.bank.into()]
                    .into_iter()
                    .chain(one.counts.map(u64::from))
                    .collect()
            }));
            ours[3].extend(engine.other_simd.iter().map(|event| {
                vec![
                    se,
                    event.time(),
                    event.duration().into(),
                    event.category() as u64,
                ]
            }));
        }
        for (file, ours) in [
            "occupancy.csv",
            "realtime.csv",
            "perfmon.csv",
            "other_simd.csv",
        ]
        .into_iter()
        .zip(ours)
        {
            // A capture has no file for the records that it lacks.
            let path = expected.join(file);
            let mut theirs = if path.exists() {
                numbers(&path)
            } else {
                Vec::new()
            };
            theirs
                .iter_mut()
                .filter(|_| file == "other_simd.csv")
                .for_each(|row| _ = row.remove(3));
            let (mut ours, mut theirs) = (sorted(ours), sorted(theirs));
            if file == "perfmon.csv" {
                // AMD's decoder puts the zeros of a gap at its end, where a real sample is too.
                assert_eq!(ours.len(), theirs.len(), "{name}");
                [&mut ours, &mut theirs]
                    .into_iter()
                    .for_each(|rows| rows.retain(|row| row[4..] != [0; 4]));
            } else if file == "realtime.csv" && name.ends_with("perfmon") {
                // It misses the readings of the engines whose records are not announced.
                ours.retain(|row| theirs.iter().any(|known| known[0] == row[0]));
            }
            assert_eq!(
                ours.iter()
                    .zip(&theirs)
                    .find(|(ours, theirs)| ours != theirs),
                None,
                "{name}: {file}"
            );
            assert_eq!(ours.len(), theirs.len(), "{name}: {file}");
        }
    });
}

/// Ours follow from the events, so that a wave's stall cycles are those of its instructions.
#[test]
#[ignore = "needs the corpus"]
fn time_in_each_state_is_close_to_amds() {
    each_run(|name, expected, trace| {
        let (mut ours, mut theirs) = ([0; 4], [0; 4]);
        for wave in &trace.waves {
            gpmu_sqtt::states(
                trace.generation.unwrap(),
                wave.begin..wave.end,
                &wave.events,
                |state, span| ours[state as usize] += span.end - span.start,
            );
        }
        let waves = numbers(&expected.join("waves.csv"));
        let is_traced = |number: u64| {
            let se = waves.iter().find(|wave| wave[0] == number).unwrap()[1];
            trace
                .waves
                .iter()
                .any(|wave| u64::from(trace.se(wave)) == se)
        };
        for row in numbers(&expected.join("states.csv.gz"))
            .iter()
            .filter(|row| is_traced(row[0]))
        {
            theirs[row[1] as usize - 1] += row[2];
        }
        // Before a first instruction that is a wait, AMD's decoder can show a stall that no event has.
        let moved: u64 = [State::Exec, State::Wait]
            .iter()
            .map(|&state| ours[state as usize].abs_diff(theirs[state as usize]))
            .sum();
        assert!(
            name == WAVE_SYNC || moved * 50 <= theirs.iter().sum(),
            "{name}: {ours:?} against {theirs:?}"
        );
    });
}

#[test]
#[ignore = "needs the corpus"]
fn where_amds_addresses_are_wrong_ours_follow_the_straight_line() {
    each_run(|name, _, trace| {
        if ![WAVE_SYNC, ALL_OPS].contains(&name) {
            return;
        }
        for pair in trace.waves.iter().flat_map(|wave| wave.events.windows(2)) {
            let between = trace
                .lines
                .get(pair[0].site() as usize + 1..pair[1].site() as usize);
            let is_next = between.is_some_and(|lines| {
                lines
                    .iter()
                    .all(|line| line.instruction.class == Class::Silent)
            });
            let has_jumped = pair[0].category() == Category::Jump
                || trace.line(pair[0]).instruction.class == Class::SetPc;
            assert!(
                pair[0].site() != 0 && (is_next || has_jumped),
                "{name}: {pair:?}"
            );
        }
        assert_eq!(
            events(trace).len(),
            if name == WAVE_SYNC { 1856 } else { 970 }
        );
    });
}
