//! The scopes and points that waves wrote with `s_ttracedata`.

use std::collections::BTreeMap;

use gpmu_profile::trace::{Engine, Lifetime, MarkerNames, Trace};
use gpmu_sqtt::Place;
use serde::Serialize;

use super::Selection;

/// Deeper scopes take the place of the innermost.
const MAX_DEPTH: usize = 64;

/// A scope of a wave, or a point if it has no end.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "they are the columns of 'gpmu trace markers'")]
pub struct Marker {
    pub se: u32,
    pub cu: u8,
    pub simd: u8,
    pub slot: u8,
    pub begin: u64,
    pub end: Option<u64>,
    pub depth: usize,
    pub id: u32,
    pub name: String,
    /// The values that followed it.
    pub payload: Vec<u32>,
}

/// The markers of one wave.
fn of_wave(
    se: u32,
    place: Place,
    values: &[(u64, u32)],
    end: u64,
    names: &MarkerNames,
    markers: &mut Vec<Marker>,
) {
    let (mut open, mut values) = (Vec::<usize>::new(), values.iter());
    while let Some(&(time, value)) = values.next() {
        let (leaves, enters, id) = (
            value & 1 != 0,
            value & 2 != 0,
            (value << names.clock_bits) >> (names.clock_bits + 2),
        );
        if let Some(left) = (leaves || (enters && open.len() == MAX_DEPTH))
            .then(|| open.pop())
            .flatten()
        {
            markers[left].end = Some(time);
        }
        if enters || !leaves {
            let name = names
                .names
                .get(&id)
                .map_or_else(|| format!("marker {id}"), |(_, name)| name.clone());
            let payload = values
                .by_ref()
                .take(names.payloads.get(&id).map_or(0, |&count| count as usize))
                .map(|&(_, value)| value)
                .collect();
            let Place { cu, simd, slot } = place;
            markers.push(Marker {
                se,
                cu,
                simd,
                slot,
                begin: time,
                end: enters.then_some(end.max(time)),
                depth: open.len(),
                id,
                name,
                payload,
            });
            open.extend(enters.then_some(markers.len() - 1));
        }
    }
}

fn of_engine(trace: &Trace, engine: &Engine, selection: &Selection, markers: &mut Vec<Marker>) {
    let (mut values, mut lives) = (
        BTreeMap::<Place, Vec<(u64, u32)>>::new(),
        BTreeMap::<Place, Vec<Lifetime>>::new(),
    );
    for data in engine
        .shader_data
        .iter()
        .filter(|data| selection.covers(engine.se, data.place))
    {
        values
            .entry(data.place)
            .or_default()
            .push((data.time, data.value));
    }
    engine
        .lifetimes
        .iter()
        .filter(|life| values.contains_key(&life.place()))
        .for_each(|&life| lives.entry(life.place()).or_default().push(life));
    for (place, values) in values {
        let lives = lives.remove(&place).unwrap_or_default();
        let wave = |time: u64| {
            lives
                .partition_point(|life| life.span().start <= time)
                .checked_sub(1)
        };
        for own in values.chunk_by(|a, b| wave(a.0) == wave(b.0)) {
            let life = wave(own[0].0).map(|index| lives[index]);
            let names = life.and_then(|life| {
                trace
                    .marker_names
                    .get(&trace.kernels[usize::from(life.kernel())].entry.object)
            });
            let names = names.or(trace
                .marker_names
                .values()
                .next()
                .filter(|_| trace.marker_names.len() == 1));
            of_wave(
                engine.se,
                place,
                own,
                life.map_or(engine.end, |life| life.span().end),
                names.unwrap_or(&MarkerNames::default()),
                markers,
            );
        }
    }
}

/// The selected markers, by place and then in order of time.
pub fn markers(trace: &Trace, selection: &Selection) -> Vec<Marker> {
    let mut markers = Vec::new();
    trace
        .engines
        .iter()
        .for_each(|engine| of_engine(trace, engine, selection, &mut markers));
    let wave = selection.wave.and_then(|index| trace.waves.get(index));
    markers.retain(|one| {
        let is_own = wave.is_none_or(|wave| {
            (trace.se(wave), wave.place) == (one.se, one.place())
                && (wave.begin..=wave.end).contains(&one.begin)
        });
        is_own
            && selection.range.as_ref().is_none_or(|range| {
                one.begin < range.end && range.start <= one.end.unwrap_or(one.begin)
            })
    });
    markers
}

impl Marker {
    /// Where its wave ran.
    pub fn place(&self) -> Place {
        Place {
            cu: self.cu,
            simd: self.simd,
            slot: self.slot,
        }
    }
}
