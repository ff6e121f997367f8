//! The scopes and points that waves wrote into the trace with `s_ttracedata`.
//!
//! A marker is one 32-bit value. The code object's table of markers says how many of its top bits
//! are a clock sample, and how many of the values that follow a marker are its payload.
//!
//! ```text
//! | clock sample | id | bit 1: enters a scope | bit 0: leaves the innermost scope |
//! ```
//!
//! A value with neither bit set is a point.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Engine, Lifetime, MarkerNames, ShaderData, Trace, Wave};
use gpmu_sqtt::Place;
use serde::Serialize;

use super::selection::Selection;

/// A scope that would be nested deeper than this takes the place of the innermost one.
const MAX_DEPTH: usize = 64;

const LEAVES_SCOPE: u32 = 1 << 0;
const ENTERS_SCOPE: u32 = 1 << 1;
const FLAG_BITS: u32 = 2;

/// A scope or a point of one wave: a row of `gpmu trace markers`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Marker {
    /// The number of the wave's shader engine.
    pub se: u32,
    /// The number of the wave's CU.
    pub cu: u8,
    /// The number of the wave's SIMD.
    pub simd: u8,
    /// The number of the wave's slot on its SIMD.
    pub slot: u8,
    /// The cycle at which the wave wrote the marker.
    pub begin: u64,
    /// The cycle at which the wave left the scope, or else ended. It is missing for a point.
    pub end: Option<u64>,
    /// The number of scopes that are around this marker.
    pub depth: usize,
    /// The id that the wave wrote.
    pub id: u32,
    /// The name that the code object gives to the id, or else `marker` and the id.
    pub name: String,
    /// The values that the wave wrote after the marker as its data.
    pub payload: Vec<u32>,
}

impl Marker {
    /// The wave slot in which the marker's wave ran.
    pub fn place(&self) -> Place {
        Place {
            cu: self.cu,
            simd: self.simd,
            slot: self.slot,
        }
    }

    fn is_of_wave(&self, trace: &Trace, wave: &Wave) -> bool {
        self.se == trace.se(wave)
            && self.place() == wave.place
            && (wave.begin..=wave.end).contains(&self.begin)
    }
}

/// The selected markers, by wave slot and then in order of time.
pub fn markers(trace: &Trace, selection: &Selection) -> Vec<Marker> {
    let mut markers = Vec::new();
    for engine in &trace.engines {
        add_engine(trace, engine, selection, &mut markers);
    }
    if let Some(wave) = selection.wave.and_then(|index| trace.waves.get(index)) {
        markers.retain(|marker| marker.is_of_wave(trace, wave));
    }
    markers.retain(|marker| selection.overlaps(marker.begin, marker.end.unwrap_or(marker.begin)));
    markers
}

/// What one wave slot wrote, and the waves that had the slot. Both are in order of time.
#[derive(Default)]
struct Slot {
    writes: Vec<ShaderData>,
    waves: Vec<Lifetime>,
}

impl Slot {
    /// The index of the last wave that had started by a cycle.
    fn wave_at(&self, cycle: u64) -> Option<usize> {
        let started = self
            .waves
            .partition_point(|life| life.span().start <= cycle);
        started.checked_sub(1)
    }
}

fn add_engine(trace: &Trace, engine: &Engine, selection: &Selection, markers: &mut Vec<Marker>) {
    let mut slots: BTreeMap<Place, Slot> = BTreeMap::new();
    for &write in &engine.shader_data {
        if selection.covers(engine.se, write.place) {
            slots.entry(write.place).or_default().writes.push(write);
        }
    }
    for &life in &engine.lifetimes {
        if let Some(slot) = slots.get_mut(&life.place()) {
            slot.waves.push(life);
        }
    }

    let no_names = MarkerNames::default();
    for slot in slots.values() {
        let same_wave =
            |a: &ShaderData, b: &ShaderData| slot.wave_at(a.time) == slot.wave_at(b.time);
        for writes in slot.writes.chunk_by(same_wave) {
            let wave = slot.wave_at(writes[0].time).map(|index| slot.waves[index]);
            let wave_end = wave.map_or(engine.end, |life| life.span().end);
            let names = names_of_wave(trace, wave).unwrap_or(&no_names);
            add_wave(engine.se, writes, wave_end, names, markers);
        }
    }
}

/// The table of markers of a wave's code object, or else the trace's only table.
fn names_of_wave(trace: &Trace, wave: Option<Lifetime>) -> Option<&MarkerNames> {
    if let Some(life) = wave {
        let object = trace.kernels[usize::from(life.kernel())].entry.object;
        if let Some(names) = trace.marker_names.get(&object) {
            return Some(names);
        }
    }
    if trace.marker_names.len() == 1 {
        return trace.marker_names.values().next();
    }
    None
}

/// Decodes the values that one wave wrote.
fn add_wave(
    se: u32,
    writes: &[ShaderData],
    wave_end: u64,
    names: &MarkerNames,
    markers: &mut Vec<Marker>,
) {
    // The indices in `markers` of the scopes that are open, outermost first.
    let mut open: Vec<usize> = Vec::new();
    let mut writes = writes.iter();
    while let Some(&ShaderData { time, place, value }) = writes.next() {
        let leaves = value & LEAVES_SCOPE != 0;
        let enters = value & ENTERS_SCOPE != 0;
        if leaves || (enters && open.len() == MAX_DEPTH) {
            if let Some(innermost) = open.pop() {
                markers[innermost].end = Some(time);
            }
        }
        if leaves && !enters {
            continue;
        }

        let id = (value << names.clock_bits) >> (names.clock_bits + FLAG_BITS);
        let name = match names.names.get(&id) {
            Some((_, name)) => name.clone(),
            None => format!("marker {id}"),
        };
        let payload_count = names.payloads.get(&id).copied().unwrap_or(0);
        let payload = writes.by_ref().take(payload_count as usize);
        markers.push(Marker {
            se,
            cu: place.cu,
            simd: place.simd,
            slot: place.slot,
            begin: time,
            // A scope lasts until the wave ends, unless a later value leaves it.
            end: enters.then_some(wave_end.max(time)),
            depth: open.len(),
            id,
            name,
            payload: payload.map(|write| write.value).collect(),
        });
        if enters {
            open.push(markers.len() - 1);
        }
    }
}
