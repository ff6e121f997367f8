//! A trace from rocprofv3's `ui_output` folder, or from statistics alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};

use gpmu_sqtt::{Category, Event, Generation, MAX_TIME, Pc, Place};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::program::Program;
use super::sinks::{Occupancy, kernel_index};
use super::{
    Cost, Detail, Engine, Kernel, Perfmon, Run, ShaderData, Trace, Wave, lines, on_all_cores,
};
use crate::input::Entry;

const MAX_SOURCE_BYTES: u64 = 16 << 20;
const MAX_ENGINES: u32 = 1024;

#[derive(Deserialize, Default)]
#[serde(default)]
struct Index {
    gfxip: u32,
    counter_names: Option<Vec<String>>,
    shaderdata_filenames: Option<BTreeMap<u32, Vec<Vec<Value>>>>,
    other_simd_filenames: Option<BTreeMap<u32, Vec<Vec<Value>>>>,
}

#[derive(Deserialize)]
struct WaveFile {
    wave: WaveRecord,
}

#[derive(Deserialize)]
struct WaveRecord {
    begin: u64,
    end: u64,
    #[serde(default)]
    cu: u8,
    simd: u8,
    slot: u8,
    instructions: Option<Vec<EventRow>>,
}

/// Time, category, stall, duration and line.
type EventRow = (i64, u32, i64, i64, i64);

/// Any of the files that are a list of rows.
#[derive(Deserialize)]
struct Rows {
    #[serde(alias = "records", alias = "instructions")]
    data: Option<Vec<Vec<i64>>>,
    #[serde(default)]
    instructions_schema: Vec<String>,
}

fn time(cycles: i64) -> u64 {
    u64::try_from(cycles).unwrap_or(0).min(MAX_TIME)
}

fn json<T: DeserializeOwned>(run: &Run, name: &str, problems: &mut Vec<String>) -> Option<T> {
    let entry = run.ui.get(&name.to_lowercase())?;
    entry
        .json()
        .map_err(|why| problems.push(format!("{}: {why}", entry.shown.display())))
        .ok()
}

/// The engine in a name such as `se3_sm0_sl1_wv0.json`, and the rest.
fn engine_of(name: &str) -> Option<(u32, &str)> {
    let (se, rest) = name.strip_prefix("se")?.split_once('_')?;
    Some((se.parse().ok().filter(|&se| se < MAX_ENGINES)?, rest))
}

/// The files of waves, with their engines. The folder's own list is sometimes empty.
pub(super) fn wave_files(run: &Run) -> impl Iterator<Item = (u32, &Entry)> {
    run.ui.iter().filter_map(|(name, entry)| {
        engine_of(name)
            .filter(|(_, rest)| rest.starts_with("sm"))
            .map(|(se, _)| (se, entry))
    })
}

/// Walks the folders of `snapshots.json`. serde limits their depth.
fn snapshots(run: &Run, path: &str, node: &Value, sources: &mut BTreeMap<String, String>) {
    for (name, node) in node.as_object().into_iter().flatten() {
        let path = if path.is_empty() || path.ends_with('/') {
            format!("{path}{name}")
        } else {
            format!("{path}/{name}")
        };
        let copy = node
            .as_str()
            .and_then(|copy| run.ui.get(&copy.to_lowercase()));
        match copy.and_then(|copy| gpmu_text::read(&copy.path, MAX_SOURCE_BYTES).ok()) {
            Some(text) => drop(sources.insert(path, text)),
            None => snapshots(run, &path, node, sources),
        }
    }
}

/// Takes what the folder has that streams lack.
pub(super) fn describe(run: &Run, trace: &mut Trace) {
    let index: Index = json(run, "filenames.json", &mut trace.problems).unwrap_or_default();
    trace.counter_names = index.counter_names.unwrap_or_default();
    trace.generation = Generation::of_chip(&format!("gfx{}", index.gfxip));
    snapshots(
        run,
        "",
        &json(run, "snapshots.json", &mut trace.problems).unwrap_or_default(),
        &mut trace.sources,
    );
}

/// A row of `occupancy.json`: time, CU, SIMD, slot, whether it is a start, and kernel.
fn occupancy_row(row: &Value) -> Option<[u64; 6]> {
    let Some(packed) = row.as_u64() else {
        return Some(std::array::from_fn(|column| {
            row[column].as_u64().unwrap_or(0)
        }))
        .filter(|_| row.is_array());
    };
    let field = |first: u32, bits: u32| (packed >> first) & ((1 << bits) - 1);
    Some([
        (packed >> 23) * 8,
        field(19, 4),
        field(12, 2),
        field(14, 4),
        field(18, 1),
        field(0, 12),
    ])
}

fn occupancy(
    file: &Value,
    program: &Program<'_>,
    engines: &mut BTreeMap<u32, Engine>,
) -> Vec<String> {
    let (mut names, mut index) = (Vec::new(), HashMap::new());
    kernel_index(&mut index, &mut names, program.kernel_name(Pc::default()));
    let mut kernel = |number: u64| {
        let name = file["dispatches"][number.to_string()]
            .as_str()
            .unwrap_or("0 / 0x0");
        let entry = name.split_once(" / 0x").and_then(|(object, vaddr)| {
            Some(Pc {
                object: object.parse().ok()?,
                vaddr: u64::from_str_radix(vaddr, 16).ok()?,
            })
        });
        kernel_index(
            &mut index,
            &mut names,
            entry.map_or_else(
                || gpmu_code::name::demangle(name),
                |entry| program.kernel_name(entry),
            ),
        )
    };
    let mut known = HashMap::new();
    for (se, rows) in file
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(se, rows)| {
            Some((
                se.parse().ok().filter(|&se| se < MAX_ENGINES)?,
                rows.as_array()?,
            ))
        })
    {
        let (engine, mut occupancy) = (engines.entry(se).or_default(), Occupancy::default());
        for [time, cu, simd, slot, start, number] in rows.iter().filter_map(occupancy_row) {
            let (time, place) = (
                time.min(MAX_TIME),
                Place {
                    cu: cu as u8,
                    simd: simd as u8,
                    slot: slot as u8,
                },
            );
            engine.end = engine.end.max(time);
            match start {
                0 => occupancy.end(time, place),
                _ => occupancy.start(
                    Some(time),
                    place,
                    *known.entry(number).or_insert_with(|| kernel(number)),
                ),
            }
        }
        engine.lifetimes = occupancy.finish(engine.end);
    }
    names
}

fn records(run: &Run, engines: &mut BTreeMap<u32, Engine>, trace: &mut Trace) {
    let index: Index = json(run, "filenames.json", &mut Vec::new()).unwrap_or_default();
    let named = |lists: Option<BTreeMap<u32, Vec<Vec<Value>>>>| {
        let files = lists
            .into_iter()
            .flatten()
            .flat_map(|(se, files)| files.into_iter().map(move |file| (se, file)));
        files
            .filter_map(|(se, file)| {
                Some((se, file.first()?.as_str()?.to_owned())).filter(|_| se < MAX_ENGINES)
            })
            .collect::<BTreeSet<_>>()
    };
    let perfmons = run.ui.keys().filter_map(|name| {
        engine_of(name)
            .filter(|(_, rest)| *rest == "perfcounter.json")
            .map(|(se, _)| (se, name.clone()))
    });
    let lists = [
        perfmons.collect(),
        named(index.shaderdata_filenames),
        named(index.other_simd_filenames),
    ];
    for (kind, (se, name)) in lists
        .into_iter()
        .enumerate()
        .flat_map(|(kind, files)| files.into_iter().map(move |file| (kind, file)))
    {
        let (Some(file), engine) = (
            json::<Rows>(run, &name, &mut trace.problems),
            engines.entry(se).or_default(),
        ) else {
            continue;
        };
        let column = |name: &str, usual| {
            file.instructions_schema
                .iter()
                .position(|own| own == name)
                .unwrap_or(usual)
        };
        let other = [
            column("time", 0),
            column("duration", 1),
            column("category", 2),
        ];
        for row in file.data.iter().flatten() {
            let get = |column: usize| time(row.get(column).copied().unwrap_or(0));
            match kind {
                0 => engine.perfmons.push(Perfmon {
                    time: get(0),
                    counts: [1, 2, 3, 4].map(|at| get(at) as u16),
                    cu: get(5) as u8,
                    bank: get(6) as u8,
                }),
                1 => engine.shader_data.push(ShaderData {
                    time: get(0),
                    value: get(1) as u32,
                    place: Place {
                        cu: get(2) as u8,
                        simd: get(3) as u8,
                        slot: get(4) as u8,
                    },
                }),
                _ => engine.other_simd.push(Event::new(
                    get(other[0]),
                    get(other[1]),
                    0,
                    Category::of(get(other[2]) as u32),
                )),
            }
        }
    }
    let realtime: Value = json(run, "realtime.json", &mut trace.problems).unwrap_or_default();
    trace.realtime_hz = realtime["metadata"]["frequency"]
        .as_u64()
        .filter(|&hz| hz > 0);
    for (se, engine) in engines {
        let pairs = realtime[format!("SE{se}")].as_array().into_iter().flatten();
        engine.realtime = pairs
            .filter_map(|pair| Some((pair[0].as_u64()?.min(MAX_TIME), pair[1].as_u64()?)))
            .collect();
        engine.perfmons.sort();
        engine.shader_data.sort_by_key(|data| data.time);
        engine.other_simd.sort_by_key(|event| event.time());
    }
}

/// A wave whose sites are the listing's line numbers, plus 1.
fn wave(entry: &Entry) -> Result<Wave, String> {
    let WaveRecord {
        begin,
        end,
        cu,
        simd,
        slot,
        instructions,
    } = entry.json::<WaveFile>()?.wave;
    let event = |&(start, category, stall, duration, line): &EventRow| {
        Event::new(
            time(start),
            time(duration),
            time(stall.min(duration)),
            Category::of(category),
        )
        .at(u32::try_from(line).map_or(0, |line| line.saturating_add(1)))
    };
    let (events, place) = (
        instructions.iter().flatten().map(event).collect(),
        Place {
            cu,
            simd: simd & 3,
            slot: slot & 31,
        },
    );
    Ok(Wave {
        place,
        begin: begin.min(MAX_TIME),
        end: end.max(begin).min(MAX_TIME),
        complete: true,
        events,
        ..Wave::default()
    })
}

fn waves(run: &Run, progress: &AtomicU64, problems: &mut Vec<String>) -> Vec<(u32, Wave)> {
    let read = |&(se, entry): &(u32, &Entry)| {
        progress.fetch_add(entry.size, Ordering::Relaxed);
        wave(entry)
            .map(|wave| (se, wave))
            .map_err(|why| format!("{}: {why}", entry.shown.display()))
    };
    let results = on_all_cores(&wave_files(run).collect::<Vec<_>>(), read);
    results
        .into_iter()
        .filter_map(|result| result.map_err(|why| problems.push(why)).ok())
        .collect()
}

/// Sets the totals: rocprofv3's where the wave files are not all there.
fn settle_totals(run: &Run, program: &Program<'_>, trace: &mut Trace) {
    for (event, cost) in trace.waves.iter().flat_map(Wave::costs) {
        trace.totals[event.site() as usize] += cost;
    }
    let rows = || {
        trace
            .lines
            .iter()
            .enumerate()
            .map(|(index, line)| program.listing.rows.get(&line.pc).filter(|_| index > 0))
    };
    let listed: Vec<Cost> = rows()
        .map(|row| row.map(|row| row.cost).unwrap_or_default())
        .collect();
    let hits = |costs: &[Cost]| {
        costs
            .iter()
            .fold(0u64, |sum, cost| sum.saturating_add(cost.hits))
    };
    if rows().flatten().any(|row| row.samples.is_some()) && trace.waves.is_empty() {
        trace.samples = Some(
            rows()
                .map(|row| row.and_then(|row| row.samples).unwrap_or_default())
                .collect(),
        );
    }
    let (ours, theirs) = (hits(&trace.totals), hits(&listed));
    if theirs > ours {
        (trace.totals, trace.has_stalls) = (listed, program.listing.has_stalls);
        let partial = format!(
            "run {}: its wave files have {ours} of its {theirs} events; only the totals cover them all",
            run.number
        );
        trace.problems.extend((ours > 0).then_some(partial));
    } else if ours == 0 && run.spm.is_none() {
        trace.problems.push(format!("run {}: it has no instructions, so no wave ran on the traced CU; choose another with --att-target-cu, or launch more workgroups", run.number));
    }
}

pub(super) fn read(
    run: &Run,
    program: &Program<'_>,
    detail: Detail,
    progress: &AtomicU64,
    trace: &mut Trace,
) {
    let listing = &program.listing;
    let has_totals = listing.has_stalls && listing.rows.values().any(|row| row.cost.hits > 0);
    let waves = if detail == Detail::Totals && has_totals {
        Vec::new()
    } else {
        waves(run, progress, &mut trace.problems)
    };
    let pc = |site: u32| {
        listing
            .numbered
            .get(&u64::from(site.checked_sub(1)?))
            .copied()
            .filter(|pc| listing.rows.contains_key(pc))
    };
    let sites: BTreeSet<u32> = waves.iter().flat_map(|(_, wave)| &wave.events).fold(
        BTreeSet::new(),
        |mut sites, event| {
            sites.insert(event.site());
            sites
        },
    );
    let counted = listing
        .rows
        .iter()
        .filter(|(_, row)| row.cost.hits > 0)
        .map(|(&pc, _)| pc);
    lines::build(
        program,
        sites
            .iter()
            .filter_map(|&site| pc(site))
            .chain(counted)
            .collect(),
        trace,
    );
    let lines: HashMap<u32, u32> = sites
        .into_iter()
        .map(|site| (site, pc(site).and_then(|pc| trace.line_at(pc)).unwrap_or(0)))
        .collect();
    let mut engines: BTreeMap<u32, Engine> = waves
        .iter()
        .map(|(se, _)| (*se, Engine::default()))
        .collect();
    let file = (detail == Detail::Events)
        .then(|| json(run, "occupancy.json", &mut trace.problems))
        .flatten();
    let mut names = occupancy(&file.unwrap_or_default(), program, &mut engines);
    let mut index = names.iter().cloned().zip(0..).collect();
    if detail == Detail::Events {
        records(run, &mut engines, trace);
    }
    for (se, mut wave) in waves {
        wave.events
            .iter_mut()
            .for_each(|event| *event = event.at(lines[&event.site()]));
        let function = wave
            .events
            .first()
            .map(|&event| &trace.line(event).function)
            .filter(|name| !name.is_empty());
        wave.kernel = function.map_or(0, |name| {
            kernel_index(&mut index, &mut names, name.to_string())
        });
        wave.engine = engines.range(..se).count() as u16;
        engines
            .entry(se)
            .and_modify(|engine| engine.end = engine.end.max(wave.end));
        trace.waves.push(wave);
    }
    let entry = |name: &str| {
        trace
            .lines
            .iter()
            .find(|line| *line.function == *name)
            .map(|line| line.pc)
            .unwrap_or_default()
    };
    trace.kernels = names
        .into_iter()
        .map(|name| Kernel {
            entry: entry(&name),
            name,
            metadata: None,
        })
        .collect();
    trace.engines = engines
        .into_iter()
        .map(|(se, engine)| Engine { se, ..engine })
        .collect();
    settle_totals(run, program, trace);
}
