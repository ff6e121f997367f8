//! The timelines of the traced CU: `rows/unit` and `rows/wave` show its wave slots, and
//! `rows/pipes` shows how busy its pipes were. The CU is that of the chosen wave.

use gpmu_analysis::trace::Selection;
use gpmu_analysis::trace::pipes::{BusyIntervals, Pipe};
use gpmu_profile::trace::{Trace, Wave};
use gpmu_session::wave_activity::{Activity, stall_end};
use gpmu_sqtt::{Event, Generation};

use super::context::{ChosenWave, Context};
use super::request::Viewport;
use crate::draw::colour::Colour;
use crate::draw::parallel;
use crate::draw::row::{Row, Span, TimelineRows};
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

/// An event's text is sent only if the event is wider than this many pixels.
const MIN_PIXELS_FOR_TEXT: f64 = 24.0;

/// The plots of `rows/pipes` have one value for this many pixels.
const PIXELS_PER_PIPE_VALUE: usize = 4;

const GFX9_NOTE: &str = "On gfx9 the matrix pipe's time follows from its opcodes. \
    For the other pipes, a trace shows only the cycles in which they take instructions.";

/// Answers with a row for each wave slot of the traced CU.
pub(super) fn cu_rows(context: &Context<'_>, viewport: Viewport) -> Result<TimelineRows> {
    slot_rows(context, &viewport.window(), |_, _| true)
}

/// Answers with one row, for the slot of the chosen wave.
pub(super) fn wave_rows(context: &Context<'_>, viewport: Viewport) -> Result<TimelineRows> {
    slot_rows(context, &viewport.window(), |strip, chosen| {
        strip.place == chosen.place
    })
}

/// Draws those slots of the chosen wave's CU for which `is_shown` holds, given the chosen wave.
fn slot_rows(
    context: &Context<'_>,
    window: &Window,
    is_shown: fn(&Strip, &Wave) -> bool,
) -> Result<TimelineRows> {
    let run = context.run()?;
    let Some(ChosenWave { wave, .. }) = context.chosen_wave()? else {
        return Ok(TimelineRows::default());
    };
    let strips = run
        .strips_of(wave.engine)
        .filter(|strip| is_shown(strip, wave))
        .collect();
    let legend_entry = |activity| {
        (
            Colour::of_activity(activity),
            Activity::name(activity).into(),
        )
    };
    Ok(TimelineRows {
        rows: parallel::map(strips, |strip| slot_row(&run.trace, strip, window, wave)),
        legend: Activity::ALL.map(legend_entry).into(),
        note: None,
    })
}

fn slot_row(trace: &Trace, strip: &Strip, window: &Window, chosen: &Wave) -> Row {
    let place = strip.place;
    let group = format!("SIMD {}", place.simd);
    let label = format!("slot {}", place.slot);
    let mut row = Row::new(group, label).at_slot(trace.se(chosen), place);
    if chosen.place == place {
        row.chosen = Some([chosen.begin, chosen.end]);
    }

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
        from: event.time(),
        issued: stall_end(event),
        to: event.end(),
        colour: Colour::of_activity(Activity::of(trace, event)),
        text,
        line: Some(event.site()),
    }
}

/// Answers with a plot for each pipe that each SIMD used, and plots of the waves that were held up.
pub(super) fn pipe_rows(context: &Context<'_>, viewport: Viewport) -> Result<TimelineRows> {
    let run = context.run()?;
    let Some(ChosenWave { wave, .. }) = context.chosen_wave()? else {
        return Ok(TimelineRows::default());
    };
    let window = viewport.window();
    let window = window.narrowed_to(window.width / PIXELS_PER_PIPE_VALUE);
    let on_screen = Selection {
        range: Some(window.range.clone()),
        ..Selection::default()
    };
    let mut rows = Vec::new();
    for simd in run.pipes(wave.engine) {
        let resident = BusyIntervals::resident(&run.trace, &on_screen, (wave.engine, simd.number));
        let group = format!("SIMD {}, % busy", simd.number);
        for (pipe, busy) in Pipe::ALL.into_iter().zip(&simd.busy) {
            if !busy.is_empty() {
                let row = Row::new(&group, pipe_label(pipe, busy, &resident));
                let colour = Colour::of_activity(pipe.into());
                rows.push(row.with_values(colour, busy_percents(busy, &window), 100.0));
            }
        }
    }
    rows.extend(held_up_wave_rows(run, wave.engine, &window));
    let is_gfx9 = run.trace.generation == Some(Generation::Gfx9);
    Ok(TimelineRows {
        rows,
        legend: Vec::new(),
        note: is_gfx9.then(|| GFX9_NOTE.into()),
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
fn held_up_wave_rows(run: &LoadedRun, engine: u16, window: &Window) -> [Row; 2] {
    let mut pixels = vec![Shares::default(); window.width];
    let mut slot_count = 0;
    for strip in run.strips_of(engine) {
        strip.add_shares(&run.trace, window, &mut pixels);
        slot_count += 1;
    }
    [Activity::Wait, Activity::Stall].map(|activity| {
        let colour = Colour::of_activity(activity);
        let waves = pixels
            .iter()
            .map(|shares| shares[activity as usize].max(0.0));
        Row::new("Waves", activity.name()).with_values(colour, waves, f64::from(slot_count))
    })
}
