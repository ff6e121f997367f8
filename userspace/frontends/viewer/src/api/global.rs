//! The timelines of all waves on all traced engines: `rows/occupancy` shows the dispatches and how
//! many waves each kernel had, and `rows/global` adds each CU. `rows/preview` shows the beginning
//! of a run that is still being read.

use gpmu_profile::trace::{Trace, Wave};
use gpmu_sqtt::Generation;
use serde::Deserialize;
use ts_rs::TS;

use super::context::Context;
use super::request::Viewport;
use crate::capture::RunState;
use crate::destination::Destination;
use crate::draw::colour::Colour;
use crate::draw::row::{Row, SpanStyle, TimelineRows};
use crate::draw::row_list::{Fold, RowList};
use crate::draw::waves::{CuId, KernelStyles, SlotId};
use crate::draw::window::Window;
use crate::error::Result;
use crate::run::LoadedRun;

/// The plots of occupancy and the rows of CUs have one value for this many pixels.
const PIXELS_PER_VALUE: usize = 2;

/// A trace adds this to the number of a CU or WGP that is in the second shader array.
const SECOND_ARRAY: u8 = 128;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct CuRowsRequest {
    #[serde(flatten)]
    pub(super) viewport: Viewport,
    /// The SE of the CU whose wave slots are shown.
    se: Option<u32>,
    /// The CU whose wave slots are shown. The default is that of the chosen wave, or else the
    /// first.
    cu: Option<u8>,
}

impl CuRowsRequest {
    /// Returns the CU that the request names, if it names one.
    pub(super) fn cu(&self) -> Option<CuId> {
        Some(CuId {
            se: self.se?,
            cu: self.cu?,
        })
    }
}

/// The style of dispatches, each of which leads to its kernel.
struct DispatchStyles<'a>(&'a KernelStyles);

impl SpanStyle for DispatchStyles<'_> {
    fn colour(&self, id: u32) -> Colour {
        self.0.colour(id)
    }

    fn text(&self, id: u32) -> String {
        self.0.text(id)
    }

    fn link(&self, id: u32) -> Option<Destination> {
        Some(self.0.destination(id))
    }
}

pub(super) fn occupancy_rows(context: &Context<'_>, viewport: Viewport) -> Result<TimelineRows> {
    let run = context.run()?;
    let window = viewport.window();
    let mut rows = viewport.row_list();
    add_kernels(&mut rows, run, &window);
    Ok(with_kernel_legend(rows, run))
}

/// Answers with the waves at the beginning of a large run that is still being read, or else with no
/// rows.
pub(super) fn preview_rows(context: &Context<'_>, viewport: Viewport) -> Result<TimelineRows> {
    let state = context
        .run_index()
        .map(|index| context.capture.poll_run(index));
    let Some(RunState::Reading {
        preview: Some(run), ..
    }) = state
    else {
        return Ok(TimelineRows::default());
    };
    let window = viewport.window();
    let mut rows = viewport.row_list();
    add_kernels(&mut rows, &run, &window);
    add_cus(&mut rows, &run, &window, None);
    Ok(with_kernel_legend(rows, &run))
}

pub(super) fn global_rows(context: &Context<'_>, request: CuRowsRequest) -> Result<TimelineRows> {
    let run = context.run()?;
    let trace = &run.trace;
    let window = request.viewport.window();
    let chosen_wave = context.chosen_wave()?.map(|chosen| chosen.wave);
    let chosen_cu = match (request.cu(), chosen_wave) {
        (Some(cu), _) => Some(cu),
        (None, Some(wave)) => Some(slot_of(trace, wave).cu()),
        _ => run.wave_tracks().cus.keys().next().copied(),
    };

    let mut rows = request.viewport.row_list();
    add_kernels(&mut rows, run, &window);
    add_cus(&mut rows, run, &window, chosen_cu);
    if let Some(cu) = chosen_cu {
        add_slots(&mut rows, run, &window, cu, chosen_wave);
    }
    let mut answer = with_kernel_legend(rows, run);
    if !trace.can_align_clocks() {
        answer.remark("Each engine has its own clock.");
    }
    answer.remark(&format!(
        "Click a {} to see its waves below, and in the view Compute unit.",
        cu_term(trace)
    ));
    Ok(answer)
}

/// Draws some rows whose colours are those of the kernels.
pub(super) fn with_kernel_legend(rows: RowList<'_>, run: &LoadedRun) -> TimelineRows {
    let tracks = run.wave_tracks();
    let styles = &tracks.kernel_styles;
    let mut answer = TimelineRows {
        rows: rows.finish(),
        ..TimelineRows::default()
    };
    for track in &tracks.kernels {
        let id = track.kernel;
        answer.explain(
            styles.colour(id),
            styles.text(id),
            Some(styles.destination(id)),
        );
    }
    if tracks.other_kernels > 0 {
        let meaning = format!("{} other kernels, with no plot", tracks.other_kernels);
        answer.explain(Colour::OTHER_KERNEL, meaning, None);
    }
    answer
}

/// Adds the dispatches, and a plot of the number of waves of each kernel.
fn add_kernels<'a>(rows: &mut RowList<'a>, run: &'a LoadedRun, window: &'a Window) {
    let tracks = run.wave_tracks();
    let styles = &tracks.kernel_styles;
    rows.start_group("Dispatches", Fold::Open);
    for track in tracks.dispatches.values() {
        rows.add(Row::new(""), |row| {
            row.with_track(track, window, &DispatchStyles(styles))
        });
    }
    rows.start_group("Waves at once", Fold::Open);
    for kernel in &tracks.kernels {
        let id = kernel.kernel;
        rows.add(
            Row::plot(styles.text(id), styles.colour(id), "waves"),
            |row| {
                let coarse = window.narrowed_to(window.width / PIXELS_PER_VALUE);
                let pixels = kernel.track.pixels(&coarse);
                let waves = pixels.map(|pixel| pixel.mean_open as f32);
                row.with_values(waves, kernel.track.peak as f64)
            },
        );
    }
}

/// Adds a row for each CU.
fn add_cus<'a>(
    rows: &mut RowList<'a>,
    run: &'a LoadedRun,
    window: &'a Window,
    chosen_cu: Option<CuId>,
) {
    let tracks = run.wave_tracks();
    let mut group_se = None;
    for (&id, track) in &tracks.cus {
        if group_se != Some(id.se) {
            group_se = Some(id.se);
            rows.start_group(format!("SE {}", id.se), Fold::Open);
        }
        let mut row = Row::new(cu_label(&run.trace, id.cu)).at_cu(id.se, id.cu);
        if run.traced_cus.contains(&id) {
            row.label += ", traced";
        }
        if Some(id) == chosen_cu {
            row.outline(window, window.range.clone());
        }
        rows.add(row, |row| {
            let coarse = window.narrowed_to(window.width / PIXELS_PER_VALUE);
            row.with_track(track, &coarse, &tracks.kernel_styles)
        });
    }
}

/// Adds the lifetimes of the waves in each slot of one CU, with its markers below it.
pub(super) fn add_slots<'a>(
    rows: &mut RowList<'a>,
    run: &'a LoadedRun,
    window: &'a Window,
    cu: CuId,
    chosen_wave: Option<&Wave>,
) {
    let trace = &run.trace;
    let tracks = run.wave_tracks();
    rows.start_group(format!("{}: each wave", place_of(trace, cu)), Fold::Open);
    for (&slot, track) in tracks.slots.iter().filter(|(slot, _)| slot.cu() == cu) {
        let label = format!("SIMD {} slot {}", slot.place.simd, slot.place.slot);
        let mut row = Row::new(label).at_slot(slot.se, slot.place);
        if let Some(wave) = chosen_wave.filter(|wave| slot_of(trace, wave) == slot) {
            row.outline(window, wave.begin..wave.end);
        }
        rows.add(row, |row| {
            row.with_track(track, window, &tracks.kernel_styles)
        });
        for markers in tracks.markers_of(slot) {
            rows.add(Row::new("markers"), |row| {
                row.with_track(markers, window, &tracks.marker_styles)
            });
        }
    }
}

/// Returns the name of a CU with its engine, such as `SE 1, CU 3`.
pub(super) fn place_of(trace: &Trace, cu: CuId) -> String {
    format!("SE {}, {}", cu.se, cu_label(trace, cu.cu))
}

pub(super) fn slot_of(trace: &Trace, wave: &Wave) -> SlotId {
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
