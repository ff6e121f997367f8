//! The timelines of the traced CU: `rows/unit` and `rows/wave` show its wave slots, and
//! `rows/pipes` shows how busy its pipes were. The CU is that of the chosen wave.

use gpmu_analysis::trace::Selection;
use gpmu_analysis::trace::pipes::{BusyIntervals, Pipe};
use gpmu_profile::trace::{Trace, Wave};
use gpmu_session::wave_activity::{Activity, stall_end};
use gpmu_sqtt::{Event, Generation};

use super::context::{ChosenWave, Context};
use super::global::{self, CuRowsRequest};
use super::request::Viewport;
use crate::draw::colour::Colour;
use crate::draw::row::{MIN_PIXELS_FOR_TEXT, Row, Span, TimelineRows};
use crate::draw::row_list::{Fold, RowList};
use crate::draw::strip::{Shares, Strip};
use crate::draw::window::Window;
use crate::error::Result;
use crate::run::LoadedRun;

/// When a pixel's colour is chosen, idle time counts for this fraction of its length. At full
/// weight, the gaps between instructions would hide the instructions.
const IDLE_WEIGHT: f32 = 1.0 / 8.0;

/// A pixel whose largest weighted share is no more than this stays blank.
const MIN_VISIBLE_SHARE: f32 = 1e-3;

/// A slot's events are drawn one by one if they have at least this many pixels each, on average.
const MIN_PIXELS_PER_EVENT: usize = 8;

/// The plots of `rows/pipes` have one value for this many pixels.
const PIXELS_PER_PIPE_VALUE: usize = 4;

const GFX9_NOTE: &str = "On gfx9 the matrix pipe's time follows from its opcodes. \
    For the other pipes, a trace shows only the cycles in which they take instructions.";

/// Answers with a row for each wave slot of the traced CU. For a CU whose instructions were not
/// traced, the rows have only the lifetimes of its waves.
pub(super) fn cu_rows(context: &Context<'_>, request: CuRowsRequest) -> Result<TimelineRows> {
    let run = context.run()?;
    let window = request.viewport.window();
    let mut rows = request.viewport.row_list();
    if let Some(cu) = request.cu().filter(|cu| !run.traced_cus.contains(cu)) {
        global::add_slots(&mut rows, run, &window, cu, None);
        let mut answer = global::with_kernel_legend(rows, run);
        answer.remark(&format!(
            "The instructions of {} were not traced, so these are only its waves' lifetimes. The \
             figures of the code are those of the traced waves. Choose a wave above to see them.",
            global::place_of(&run.trace, cu)
        ));
        return Ok(answer);
    }
    let Some(ChosenWave { wave, .. }) = context.chosen_wave()? else {
        return Ok(TimelineRows::default());
    };
    let place = global::place_of(&run.trace, global::slot_of(&run.trace, wave).cu());
    let mut group_simd = None;
    for strip in run.strips_of(wave.engine) {
        let simd = strip.place.simd;
        if group_simd != Some(simd) {
            group_simd = Some(simd);
            rows.start_group(format!("{place}, SIMD {simd}"), Fold::Open);
        }
        add_slot(&mut rows, &run.trace, strip, &window, wave);
    }
    Ok(with_activity_legend(rows))
}

/// Answers with one row, for the slot of the chosen wave.
pub(super) fn wave_rows(context: &Context<'_>, viewport: Viewport) -> Result<TimelineRows> {
    let window = viewport.window();
    let mut rows = viewport.row_list();
    add_chosen_slot(&mut rows, context, &window)?;
    Ok(with_activity_legend(rows))
}

/// Adds a group with the slot of the chosen wave, if the run has that wave.
pub(super) fn add_chosen_slot<'a>(
    rows: &mut RowList<'a>,
    context: &Context<'a>,
    window: &'a Window,
) -> Result<()> {
    let run = context.run()?;
    let Some(ChosenWave { wave, .. }) = context.chosen_wave()? else {
        return Ok(());
    };
    rows.start_group("The chosen wave's slot", Fold::Open);
    for strip in run.strips_of(wave.engine) {
        if strip.place == wave.place {
            add_slot(rows, &run.trace, strip, window, wave);
        }
    }
    Ok(())
}

fn with_activity_legend(rows: RowList<'_>) -> TimelineRows {
    let mut answer = TimelineRows {
        rows: rows.finish(),
        ..TimelineRows::default()
    };
    for activity in Activity::ALL {
        answer.explain(Colour::of_activity(activity), activity.name().into(), None);
    }
    answer
}

fn add_slot<'a>(
    rows: &mut RowList<'a>,
    trace: &'a Trace,
    strip: &'a Strip,
    window: &'a Window,
    chosen: &Wave,
) {
    let place = strip.place;
    let mut row = Row::new(format!("slot {}", place.slot)).at_slot(trace.se(chosen), place);
    if chosen.place == place {
        row.outline(window, chosen.begin..chosen.end);
    }
    rows.add(row, |row| draw_slot(row, trace, strip, window));
}

fn draw_slot(mut row: Row, trace: &Trace, strip: &Strip, window: &Window) -> Row {
    let mut pixels = vec![Shares::default(); window.width];
    strip.add_shares(trace, window, &mut pixels);
    row.colours = pixels
        .iter()
        .map(|shares| dominant_colour(shares).letter())
        .collect();

    if strip.estimate_events(window) <= window.width / MIN_PIXELS_PER_EVENT {
        for visible in strip.visible_waves(trace, &window.range) {
            for &event in &visible.wave.events[visible.events] {
                row.spans.push(event_span(trace, event, window));
            }
        }
    }
    row
}

/// Returns the colour of the activity that took the most of a pixel.
fn dominant_colour(shares: &Shares) -> Colour {
    let mut dominant = Activity::Idle;
    let mut largest = IDLE_WEIGHT * shares[Activity::Idle as usize];
    for (activity, &share) in Activity::ALL.into_iter().zip(shares) {
        if activity != Activity::Idle && share > largest {
            dominant = activity;
            largest = share;
        }
    }
    if largest > MIN_VISIBLE_SHARE {
        Colour::of_activity(dominant)
    } else {
        Colour::BLANK
    }
}

fn event_span(trace: &Trace, event: Event, window: &Window) -> Span {
    let has_room = f64::from(event.duration()) > MIN_PIXELS_FOR_TEXT * window.time_per_pixel();
    let text = if has_room {
        trace.line(event).shown()
    } else {
        String::new()
    };
    Span {
        from: window.page_time(event.time()),
        issued: window.page_time(stall_end(event)),
        to: window.page_time(event.end()),
        colour: Colour::of_activity(Activity::of(trace, event)),
        text,
        line: Some(event.site()),
        link: None,
    }
}

/// Answers with a plot for each pipe that each SIMD used, and plots of the waves that were held up.
pub(super) fn pipe_rows(context: &Context<'_>, viewport: Viewport) -> Result<TimelineRows> {
    let run = context.run()?;
    let Some(ChosenWave { wave, .. }) = context.chosen_wave()? else {
        return Ok(TimelineRows::default());
    };
    let window = viewport.window();
    let window = &window.narrowed_to(window.width / PIXELS_PER_PIPE_VALUE);
    let on_screen = Selection {
        range: Some(window.range.clone()),
        ..Selection::default()
    };
    let place = global::place_of(&run.trace, global::slot_of(&run.trace, wave).cu());
    let mut rows = viewport.row_list();
    for simd in run.pipes(wave.engine) {
        let resident = BusyIntervals::resident(&run.trace, &on_screen, (wave.engine, simd.number));
        let heading = format!("{place}, SIMD {}: how busy each pipe was", simd.number);
        rows.start_group(heading, Fold::Open);
        for (pipe, busy) in Pipe::ALL.into_iter().zip(&simd.busy) {
            if !busy.is_empty() {
                let colour = Colour::of_activity(pipe.into());
                let row = Row::plot(pipe_label(pipe, busy, &resident), colour, "%");
                rows.add(row, |row| {
                    row.with_values(busy_percents(busy, window), 100.0)
                });
            }
        }
    }
    add_held_up_waves(&mut rows, run, wave.engine, window);
    let is_gfx9 = run.trace.generation == Some(Generation::Gfx9);
    Ok(TimelineRows {
        rows: rows.finish(),
        note: is_gfx9.then(|| GFX9_NOTE.into()),
        ..TimelineRows::default()
    })
}

/// Returns a pipe's name, with the figure that `gpmu trace pipes` gives for the window: the share
/// of the cycles with a resident wave in which the pipe was busy.
fn pipe_label(pipe: Pipe, busy: &BusyIntervals, resident: &BusyIntervals) -> String {
    let name = match pipe {
        Pipe::OtherSimd => "other SIMD",
        _ => Activity::from(pipe).name(),
    };
    let resident_cycles = resident.cycles();
    if resident_cycles == 0 {
        return name.into();
    }
    let percent = 100.0 * busy.cycles_during(resident) as f64 / resident_cycles as f64;
    format!("{name} {percent:.1}%")
}

/// Returns the percentage of each pixel for which a pipe was busy.
fn busy_percents(busy: &BusyIntervals, window: &Window) -> impl Iterator<Item = f32> {
    let mut search_hint = 0;
    (0..window.width).map(move |pixel| {
        let start = window.edge(pixel);
        let end = window.edge(pixel + 1).max(start + 1);
        100.0 * busy.within(&(start..end), &mut search_hint) as f32 / (end - start) as f32
    })
}

/// Plots how many of the CU's waves were waiting, and how many were stalled.
fn add_held_up_waves(rows: &mut RowList<'_>, run: &LoadedRun, engine: u16, window: &Window) {
    let mut pixels = vec![Shares::default(); window.width];
    let mut slot_count = 0;
    for strip in run.strips_of(engine) {
        strip.add_shares(&run.trace, window, &mut pixels);
        slot_count += 1;
    }
    rows.start_group("Waves that were held up", Fold::Open);
    for activity in [Activity::Wait, Activity::Stall] {
        let waves = pixels.iter();
        let waves = Vec::from_iter(waves.map(|shares| shares[activity as usize].max(0.0)));
        let row = Row::plot(activity.name(), Colour::of_activity(activity), "waves");
        rows.add(row, move |row| row.with_values(waves, slot_count.into()));
    }
}
