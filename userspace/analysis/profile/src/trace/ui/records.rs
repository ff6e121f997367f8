//! Reads what a `ui_output` folder has of each engine besides its waves: samples of counters,
//! shader data, the other SIMD's instructions, and readings of the realtime clock.

use std::collections::{BTreeMap, BTreeSet};

use gpmu_sqtt::{Category, Event, MAX_TIME, Place};
use serde::Deserialize;
use serde_json::Value;

use super::folder::{FileLists, Index, MAX_ENGINES, read_json, split_engine};
use super::waves::clamp_cycles;
use crate::trace::model::{Engine, Perfmon, ShaderData, Trace};
use crate::trace::run::Run;

/// The name of a file that belongs to one engine.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EngineFile {
    se: u32,
    name: String,
}

/// Any of the files that are a list of rows of numbers.
#[derive(Deserialize)]
struct Table {
    #[serde(alias = "records", alias = "instructions")]
    data: Option<Vec<Vec<i64>>>,
    /// The names of the columns, which only the files of the other SIMD have.
    #[serde(default)]
    instructions_schema: Vec<String>,
}

impl Table {
    fn rows(&self) -> impl Iterator<Item = &[i64]> {
        self.data.iter().flatten().map(Vec::as_slice)
    }

    fn column(&self, name: &str) -> Option<usize> {
        let mut names = self.instructions_schema.iter();
        names.position(|known| known == name)
    }
}

/// Returns a cell of a row, which is 0 if it is missing.
fn cell(row: &[i64], column: usize) -> u64 {
    clamp_cycles(row.get(column).copied().unwrap_or(0))
}

fn first_cells<const N: usize>(row: &[i64]) -> [u64; N] {
    std::array::from_fn(|column| cell(row, column))
}

pub(super) fn read_records(run: &Run, engines: &mut BTreeMap<u32, Engine>, trace: &mut Trace) {
    // A damaged index has been reported already.
    let index = Index::read(run, &mut Vec::new());
    let mut read_tables = |files: BTreeSet<EngineFile>, add: fn(&Table, &mut Engine)| {
        for EngineFile { se, name } in files {
            let engine = engines.entry(se).or_default();
            if let Some(table) = read_json(run, &name, &mut trace.problems) {
                add(&table, engine);
            }
        }
    };
    read_tables(perfmon_files(run), add_perfmons);
    read_tables(listed_files(index.shaderdata_filenames), add_shader_data);
    read_tables(listed_files(index.other_simd_filenames), add_other_simd);

    let realtime: Value = read_json(run, "realtime.json", &mut trace.problems).unwrap_or_default();
    let frequency = realtime["metadata"]["frequency"].as_u64();
    trace.realtime_hz = frequency.filter(|&hz| hz > 0);
    for (se, engine) in engines {
        if let Some(readings) = realtime[format!("SE{se}")].as_array() {
            engine.realtime = readings.iter().filter_map(realtime_reading).collect();
        }
        engine.perfmons.sort();
        engine.shader_data.sort_by_key(|data| data.time);
        engine.other_simd.sort_by_key(|event| event.time());
    }
}

fn perfmon_files(run: &Run) -> BTreeSet<EngineFile> {
    let mut files = BTreeSet::new();
    for name in run.ui_files.keys() {
        if let Some((se, "perfcounter.json")) = split_engine(name) {
            let name = name.clone();
            files.insert(EngineFile { se, name });
        }
    }
    files
}

fn listed_files(lists: Option<FileLists>) -> BTreeSet<EngineFile> {
    let mut files = BTreeSet::new();
    for (&se, list) in lists.unwrap_or_default().range(..MAX_ENGINES) {
        for name in list.iter().filter_map(|file| file.first()?.as_str()) {
            let name = name.to_owned();
            files.insert(EngineFile { se, name });
        }
    }
    files
}

fn add_perfmons(table: &Table, engine: &mut Engine) {
    for row in table.rows() {
        let [time, counts @ .., cu, bank] = first_cells::<7>(row);
        engine.perfmons.push(Perfmon {
            time,
            cu: cu as u8,
            bank: bank as u8,
            counts: counts.map(|count| count as u16),
        });
    }
}

fn add_shader_data(table: &Table, engine: &mut Engine) {
    for row in table.rows() {
        let [time, value, cu, simd, slot] = first_cells(row);
        engine.shader_data.push(ShaderData {
            time,
            value: value as u32,
            place: Place {
                cu: cu as u8,
                simd: simd as u8,
                slot: slot as u8,
            },
        });
    }
}

fn add_other_simd(table: &Table, engine: &mut Engine) {
    // A file that does not name its columns has them in this order.
    let time = table.column("time").unwrap_or(0);
    let duration = table.column("duration").unwrap_or(1);
    let category = table.column("category").unwrap_or(2);
    for row in table.rows() {
        let stall = 0;
        let category = Category::from_number(cell(row, category) as u32);
        let event = Event::new(cell(row, time), cell(row, duration), stall, category);
        engine.other_simd.push(event);
    }
}

/// Parses a pair of a cycle and a tick.
fn realtime_reading(pair: &Value) -> Option<(u64, u64)> {
    let [cycle, tick, ..] = pair.as_array()?.as_slice() else {
        return None;
    };
    Some((cycle.as_u64()?.min(MAX_TIME), tick.as_u64()?))
}
