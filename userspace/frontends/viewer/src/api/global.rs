//! The timelines of all waves on all traced engines: `rows/occupancy` shows the dispatches and how
//! many waves each kernel had, and `rows/global` adds each CU.

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::Generation;
use serde::Deserialize;
use ts_rs::TS;

use super::context::Context;
use super::request::Viewport;
use crate::draw::colour::Colour;
use crate::draw::row::{Row, TimelineRows};
use crate::draw::waves::{CuId, SlotId, kernel_name};
use crate::draw::window::Window;
use crate::error::Result;
use crate::run::LoadedRun;

/// The plots of occupancy and the rows of CUs have one value for this many pixels.
const PIXELS_PER_VALUE: usize = 2;

/// For each this many CUs, a value in a CU's row covers one more pixel, so that the answer for a
/// large GPU stays small.
const CUS_PER_EXTRA_PIXEL: usize = 64;

/// A trace adds this to the number of a CU or WGP that is in the second shader array.
const SECOND_ARRAY: u8 = 128;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct GlobalRowsRequest {
    #[serde(flatten)]
    viewport: Viewport,
    /// The SE of the CU whose wave slots are shown.
    se: Option<u32>,
    /// The CU whose wave slots are shown. The default is that of the chosen wave, or else the
    /// first.
    cu: Option<u8>,
}

pub(super) fn occupancy_rows(context: &Context<'_>, viewport: Viewport) -> Result<TimelineRows> {
    Ok(TimelineRows {
        rows: kernel_rows(context.run()?, &viewport.window()),
        ..TimelineRows::default()
    })
}

pub(super) fn global_rows(
    context: &Context<'_>,
    request: GlobalRowsRequest,
) -> Result<TimelineRows> {
    let run = context.run()?;
    let trace = &run.trace;
    let tracks = run.wave_tracks();
    let window = request.viewport.window();
    let chosen_wave = context.chosen_wave()?.map(|chosen| chosen.wave);
    let chosen_cu = match (request.se, request.cu, chosen_wave) {
        (Some(se), Some(cu), _) => Some(CuId { se, cu }),
        (_, _, Some(wave)) => Some(slot_of(trace, wave).cu()),
        _ => tracks.cus.keys().next().copied(),
    };

    let mut rows = kernel_rows(run, &window);
    rows.extend(cu_rows(run, &window, chosen_cu));
    if let Some(cu) = chosen_cu {
        rows.extend(slot_rows(run, &window, cu, chosen_wave));
    }
    let legend = tracks
        .kernels
        .iter()
        .map(|kernel| {
            (
                Colour::of_name(kernel.name),
                kernel_name(trace, kernel.name),
            )
        })
        .collect();
    let mut note = format!("Click a {} to see its waves.", cu_term(trace));
    if !trace.can_align_clocks() {
        note.insert_str(0, "Each engine has its own clock. ");
    }
    Ok(TimelineRows {
        rows,
        legend,
        note: Some(note),
    })
}

/// Draws the dispatches, and plots the number of waves of each kernel.
fn kernel_rows(run: &LoadedRun, window: &Window) -> Vec<Row> {
    let tracks = run.wave_tracks();
    let name_of = |number| kernel_name(&run.trace, number);
    let coarse = window.narrowed_to(window.width / PIXELS_PER_VALUE);
    let mut rows = Vec::new();
    for track in tracks.dispatches.values() {
        rows.push(Row::new("Dispatches", "").with_track(track, window, name_of));
    }
    for kernel in &tracks.kernels {
        let pixels = kernel.track.pixels(&coarse);
        let waves = pixels.map(|pixel| pixel.mean_open as f32);
        let row = Row::new("Waves at once", name_of(kernel.name));
        let colour = Colour::of_name(kernel.name);
        rows.push(row.with_values(colour, waves, kernel.track.peak as f64));
    }
    rows
}

/// Draws each CU as one row.
fn cu_rows(run: &LoadedRun, window: &Window, chosen_cu: Option<CuId>) -> Vec<Row> {
    let trace = &run.trace;
    let cus = &run.wave_tracks().cus;
    let pixels_per_value = PIXELS_PER_VALUE + cus.len() / CUS_PER_EXTRA_PIXEL;
    let coarse = window.narrowed_to(window.width / pixels_per_value);
    let mut rows = Vec::new();
    for (&id, track) in cus {
        let mut row = Row::new(format!("SE {}", id.se), cu_label(trace, id.cu))
            .at_cu(id.se, id.cu)
            .with_track(track, &coarse, |number| kernel_name(trace, number));
        if Some(id) == chosen_cu {
            row.chosen = Some([window.range.start, window.range.end]);
        }
        rows.push(row);
    }
    rows
}

/// Draws each wave slot of one CU, with its markers below it.
fn slot_rows(run: &LoadedRun, window: &Window, cu: CuId, chosen_wave: Option<&Wave>) -> Vec<Row> {
    let trace = &run.trace;
    let tracks = run.wave_tracks();
    let group = format!("SE {}, {}: each wave", cu.se, cu_label(trace, cu.cu));
    let mut rows = Vec::new();
    for (&slot, track) in tracks.slots.iter().filter(|(slot, _)| slot.cu() == cu) {
        let label = format!("SIMD {} slot {}", slot.place.simd, slot.place.slot);
        let mut row = Row::new(&group, label)
            .at_slot(slot.se, slot.place)
            .with_track(track, window, |number| kernel_name(trace, number));
        row.chosen = chosen_wave
            .filter(|wave| slot_of(trace, wave) == slot)
            .map(|wave| [wave.begin, wave.end]);
        rows.push(row);
        for markers in tracks.markers_of(slot) {
            let row = Row::new(&group, "markers");
            rows.push(row.with_track(markers, window, |number| tracks.marker_name(number)));
        }
    }
    rows
}

fn slot_of(trace: &Trace, wave: &Wave) -> SlotId {
    SlotId {
        se: trace.se(wave),
        place: wave.place,
    }
}

/// Returns what the `cu` of a trace's places counts: CUs on gfx9, and WGPs later.
fn cu_term(trace: &Trace) -> &'static str {
    if trace.generation == Some(Generation::Gfx9) {
        "CU"
    } else {
        "WGP"
    }
}

fn cu_label(trace: &Trace, cu: u8) -> String {
    let term = cu_term(trace);
    match cu.checked_sub(SECOND_ARRAY) {
        Some(number) => format!("SA 1 {term} {number}"),
        None => format!("{term} {cu}"),
    }
}
