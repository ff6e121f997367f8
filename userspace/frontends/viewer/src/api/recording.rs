//! The route `rows/recording`: the timeline of a recording, in nanoseconds from its start.

use gpmu_profile::Name;
use gpmu_session::table::{NAME_WIDTH, clip};
use serde::Deserialize;
use ts_rs::TS;

use super::context::Context;
use super::request::Viewport;
use crate::draw::colour::Colour;
use crate::draw::row::{Row, TimelineRows};
use crate::error::Result;

/// Which rows to draw: `kernels` has the kernels, copies and scopes, and `all` adds the plots.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, TS)]
#[serde(rename_all = "lowercase")]
enum RecordingParts {
    Kernels,
    #[default]
    #[serde(other)]
    All,
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct RecordingRowsRequest {
    #[serde(flatten)]
    viewport: Viewport,
    #[serde(alias = "text")]
    show: RecordingParts,
    /// The names of the counters and sensors that are not to be plotted.
    hide: Vec<String>,
}

pub(super) fn recording_rows(
    context: &Context<'_>,
    request: RecordingRowsRequest,
) -> Result<TimelineRows> {
    let recording = context.capture.recording_tracks();
    let window = request.viewport.window();
    let names = &context.capture.session.profile().names;
    let name_of = |number: u32| clip(names.get(Name(number)), NAME_WIDTH);

    let mut rows = Vec::new();
    for spans in &recording.tracks {
        let row = Row::new(&spans.group, &spans.label);
        rows.push(row.with_track(&spans.track, &window, name_of));
    }
    if request.show == RecordingParts::All {
        for plot in &context.capture.series_plots(&window.range).plots {
            if !request.hide.contains(&plot.name) {
                let row = Row::new(&plot.group, &plot.name);
                rows.push(row.with_curve(plot.colour, &plot.curve, &window));
            }
        }
    }
    let legend = recording
        .legend_kernels
        .iter()
        .map(|&Name(number)| (Colour::of_name(number), name_of(number)))
        .collect();
    Ok(TimelineRows {
        rows,
        legend,
        note: None,
    })
}
