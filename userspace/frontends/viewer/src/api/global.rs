//! All waves of all traced engines.

use std::collections::BTreeMap;
use std::ops::Range;

use gpmu_analysis::lanes::Lanes;
use gpmu_analysis::trace::{Selection, markers, occupancy};
use gpmu_profile::Names;
use gpmu_profile::trace::{Trace, on_all_cores};
use gpmu_sqtt::Place;

use super::Ask;
use super::row::{Row, Rows, name_colour};
use crate::track::Track;

/// The most kernels that get a plot or a place in the legend, and the most lanes of dispatches or markers.
const MOST: usize = 8;

type Spans = Vec<(Range<u64>, u32)>;

pub(crate) struct Tracks {
    units: BTreeMap<(u32, u8), Track>,
    slots: BTreeMap<(u32, Place), Track>,
    /// By place and depth.
    markers: BTreeMap<(u32, Place, usize), Track>,
    marker_names: Names,
    /// Those with the most wave time, first.
    kernels: Vec<(u32, Track)>,
    dispatches: BTreeMap<usize, Track>,
}

pub(super) fn tracks<K: Ord + Copy + Send + Sync>(spans: BTreeMap<K, Spans>) -> BTreeMap<K, Track> {
    on_all_cores(&Vec::from_iter(spans), |(key, spans)| {
        (*key, Track::new(spans.clone()))
    })
    .into_iter()
    .collect()
}

impl Tracks {
    fn new(trace: &Trace) -> Self {
        let all = Selection::default();
        let (mut units, mut slots, mut kernels) = (
            BTreeMap::<_, Spans>::new(),
            BTreeMap::<_, Spans>::new(),
            BTreeMap::<u32, Spans>::new(),
        );
        // The unknown kernel comes first, and is rare, so the first real one takes the first colour.
        for (engine, life, span) in occupancy::lifetimes(trace, &all) {
            let span = (span, u32::from(life.kernel()).wrapping_sub(1));
            units
                .entry((engine.se, life.place().cu))
                .or_default()
                .push(span.clone());
            slots
                .entry((engine.se, life.place()))
                .or_default()
                .push(span.clone());
            kernels.entry(span.1).or_default().push(span);
        }
        let mut kernels = Vec::from_iter(kernels);
        kernels.sort_by_cached_key(|(_, spans)| {
            std::cmp::Reverse(
                spans
                    .iter()
                    .map(|(span, _)| u128::from(span.end - span.start))
                    .sum::<u128>(),
            )
        });
        let (mut scopes, mut marker_names) = (BTreeMap::<_, Spans>::new(), Names::default());
        for one in markers::markers(trace, &all)
            .into_iter()
            .filter(|one| one.depth < MOST)
        {
            let name = marker_names.add(&one.name).0 + MOST as u32 / 2;
            scopes
                .entry((one.se, one.place(), one.depth))
                .or_default()
                .push((one.begin..one.end.unwrap_or(one.begin), name));
        }
        let (mut dispatches, mut lanes, mut launched) = (
            BTreeMap::<_, Spans>::new(),
            Lanes::default(),
            occupancy::dispatches(trace),
        );
        launched.sort_by_key(|one| one.begin);
        launched.iter().for_each(|one| {
            dispatches
                .entry(lanes.place(one.begin, one.end).min(MOST))
                .or_default()
                .push((one.begin..one.end, u32::from(one.index).wrapping_sub(1)))
        });
        let kernels = kernels
            .into_iter()
            .take(MOST)
            .map(|(kernel, spans)| (kernel, Track::new(spans)))
            .collect();
        Self {
            units: tracks(units),
            slots: tracks(slots),
            markers: tracks(scopes),
            marker_names,
            kernels,
            dispatches: tracks(dispatches),
        }
    }
}

fn kernel_name(trace: &Trace, number: u32) -> String {
    trace
        .kernels
        .get(number.wrapping_add(1) as usize)
        .map_or(String::new(), |kernel| {
            gpmu_export::table::clip(&kernel.name)
        })
}

pub(super) fn occupancy(ask: &Ask<'_>) -> Result<Rows, String> {
    let (loaded, window) = (ask.loaded()?, ask.window());
    let (trace, tracks, coarse) = (
        &loaded.study,
        loaded.global.get_or_init(|| Tracks::new(&loaded.study)),
        window.at_most(window.width / 2),
    );
    let dispatches = tracks.dispatches.values().map(|track| {
        Row::new("Dispatches", "").with_track(track, &window, |number| kernel_name(trace, number))
    });
    let plot = |(kernel, track): &(u32, Track)| {
        Row::new("Waves at once", kernel_name(trace, *kernel)).with_values(
            name_colour(*kernel),
            track.pixels(&coarse).map(|(mean, _)| mean as f32),
            track.peak as f64,
        )
    };
    Ok(Rows {
        rows: dispatches.chain(tracks.kernels.iter().map(plot)).collect(),
        ..Rows::default()
    })
}

/// Each CU as a row, and the slots and markers of the chosen one.
pub(super) fn rows(ask: &Ask<'_>) -> Result<Rows, String> {
    let (loaded, window, mut rows) = (ask.loaded()?, ask.window(), occupancy(ask)?.rows);
    let (trace, tracks) = (
        &loaded.study,
        loaded.global.get_or_init(|| Tracks::new(&loaded.study)),
    );
    let traced = ask.wave()?.map(|(_, wave)| wave);
    let chosen = ask
        .query
        .se
        .zip(ask.query.cu)
        .or(traced.map(|wave| (trace.se(wave), wave.place.cu)))
        .or(tracks.units.keys().next().copied());
    let (name, unit) = (
        |number| kernel_name(trace, number),
        if trace.generation == Some(gpmu_sqtt::Generation::Gfx9) {
            "CU"
        } else {
            "WGP"
        },
    );
    let label = |cu: u8| {
        if cu < 128 {
            format!("{unit} {cu}")
        } else {
            format!("SA 1 {unit} {}", cu - 128)
        }
    };
    let coarse = window.at_most(window.width / (2 + tracks.units.len() / 64));
    for (&(se, cu), track) in &tracks.units {
        let row = Row {
            place: [Some(se), Some(cu.into()), None, None],
            ..Row::new(format!("SE {se}"), label(cu))
        };
        rows.push(Row {
            chosen: (Some((se, cu)) == chosen).then_some([window.range.start, window.range.end]),
            ..row.with_track(track, &coarse, name)
        });
    }
    for (&(se, place), track) in tracks
        .slots
        .iter()
        .filter(|((se, place), _)| Some((*se, place.cu)) == chosen)
    {
        let group = format!("SE {se}, {}: each wave", label(place.cu));
        let row = Row {
            place: [se, place.cu.into(), place.simd.into(), place.slot.into()].map(Some),
            ..Row::new(&group, format!("SIMD {} slot {}", place.simd, place.slot))
        };
        let chosen = traced
            .filter(|wave| (trace.se(wave), wave.place) == (se, place))
            .map(|wave| [wave.begin, wave.end]);
        rows.push(Row {
            chosen,
            ..row.with_track(track, &window, name)
        });
        let marker = |number: u32| {
            tracks
                .marker_names
                .get(gpmu_profile::Name(number - MOST as u32 / 2))
                .into()
        };
        rows.extend(
            tracks
                .markers
                .range((se, place, 0)..(se, place, MOST))
                .map(|(_, track)| Row::new(&group, "markers").with_track(track, &window, marker)),
        );
    }
    let legend = tracks
        .kernels
        .iter()
        .map(|(kernel, _)| (name_colour(*kernel), name(*kernel)))
        .collect();
    let clocks = if trace.can_align_clocks() {
        ""
    } else {
        "Each engine has its own clock. "
    };
    Ok(Rows {
        rows,
        legend,
        note: Some(format!("{clocks}Click a {unit} to see its waves.")),
    })
}
