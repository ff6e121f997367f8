//! Reads `occupancy.json`, which has the start and the end of every wave of each engine.

use std::collections::{BTreeMap, HashMap};

use gpmu_sqtt::{MAX_TIME, Pc, Place};
use serde_json::Value;

use super::folder::{MAX_ENGINES, read_json};
use crate::trace::kernel_table::KernelTable;
use crate::trace::model::Engine;
use crate::trace::occupancy::OccupancyTracker;
use crate::trace::program::Program;

/// The start or the end of a wave.
struct OccupancyRow {
    time: u64,
    place: Place,
    is_start: bool,
    /// A key of the file's `dispatches`.
    kernel: u64,
}

impl OccupancyRow {
    fn parse(row: &Value) -> Option<Self> {
        match row {
            Value::Array(cells) => Some(Self::from_cells(cells)),
            _ => row.as_u64().map(Self::from_packed),
        }
    }

    fn from_cells(cells: &[Value]) -> Self {
        let cell = |index: usize| cells.get(index).and_then(Value::as_u64).unwrap_or(0);
        let [time, cu, simd, slot, is_start, kernel] = std::array::from_fn(cell);
        Self {
            time: time.min(MAX_TIME),
            place: Place {
                cu: cu as u8,
                simd: simd as u8,
                slot: slot as u8,
            },
            is_start: is_start != 0,
            kernel,
        }
    }

    /// Until mid-2025, a row was one integer.
    fn from_packed(packed: u64) -> Self {
        const TIME_SHIFT: u32 = 23;
        const CYCLES_PER_UNIT: u64 = 8;
        let bits = |first: u32, count: u32| (packed >> first) & ((1 << count) - 1);
        Self {
            kernel: bits(0, 12),
            place: Place {
                simd: bits(12, 2) as u8,
                slot: bits(14, 4) as u8,
                cu: bits(19, 4) as u8,
            },
            is_start: bits(18, 1) != 0,
            time: ((packed >> TIME_SHIFT) * CYCLES_PER_UNIT).min(MAX_TIME),
        }
    }
}

/// Gives the engines their lifetimes, and adds the kernels that those name to `kernels`.
pub(super) fn read_lifetimes(
    program: &Program<'_>,
    engines: &mut BTreeMap<u32, Engine>,
    kernels: &mut KernelTable<String>,
    problems: &mut Vec<String>,
) {
    let json: Value = read_json(program.run, "occupancy.json", problems).unwrap_or_default();
    let Some(members) = json.as_object() else {
        return;
    };
    let mut kernel_indices: HashMap<u64, u16> = HashMap::new();
    for (key, rows) in members {
        // The members whose keys are no numbers are not engines.
        let (Ok(se @ ..MAX_ENGINES), Some(rows)) = (key.parse(), rows.as_array()) else {
            continue;
        };
        let engine = engines.entry(se).or_default();
        let mut tracker = OccupancyTracker::new();
        for row in rows.iter().filter_map(OccupancyRow::parse) {
            engine.end = engine.end.max(row.time);
            if row.is_start {
                let kernel = kernel_indices
                    .entry(row.kernel)
                    .or_insert_with(|| kernels.add(kernel_name(&json, row.kernel, program)));
                tracker.start(row.time, row.place, *kernel);
            } else {
                tracker.end(row.time, row.place);
            }
        }
        engine.lifetimes = tracker.finish(engine.end);
    }
}

/// Returns the name of a kernel of the file, which gives either its symbol or its entry.
fn kernel_name(json: &Value, kernel: u64, program: &Program<'_>) -> String {
    let Some(description) = json["dispatches"][kernel.to_string()].as_str() else {
        return program.kernel_name(Pc::default());
    };
    match parse_entry(description) {
        Some(entry) => program.kernel_name(entry),
        None => gpmu_code::name::demangle(description),
    }
}

/// Parses a code object and an address in it, as in `2 / 0x1900`.
fn parse_entry(text: &str) -> Option<Pc> {
    let (object, vaddr) = text.split_once(" / 0x")?;
    Some(Pc {
        object: object.parse().ok()?,
        vaddr: u64::from_str_radix(vaddr, 16).ok()?,
    })
}
