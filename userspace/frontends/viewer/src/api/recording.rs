//! The timeline of a recording, in nanoseconds from its start: `rows/recording` draws it, `plots`
//! lists what it can plot, and `samples` reads the samples that a draft lacked.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use gpmu_text::thousands;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::flows::{self, GroupPlace};
use super::request::{EmptyRequest, TimeRange, Viewport};
use crate::destination::{Destination, Item};
use crate::draw::colour::{Colour, RANKED_COLOURS};
use crate::draw::row::{Row, TimelineRows, TrackId};
use crate::draw::row_list::{Fold, RowList};
use crate::draw::window::Window;
use crate::error::Result;
use crate::recording::groups::{LayerTrack, Owner, TrackGroup};
use crate::recording::index::Recording;
use crate::recording::items::ItemStyle;
use crate::recording::plots::{DevicePlots, Plot, PlotSection};
use crate::recording::samples::Patience;
use crate::recording::search::Matches;

/// With more GPUs than this, the threads start folded, so that the GPUs' work fits on one screen.
const MAX_GPUS_WITH_THREADS: usize = 2;

const MULTIPLEXED_NOTE: &str = "The counters took turns, so each plot has values only for the \
    times in which its counters were counted.";

/// Which rows to draw.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, TS)]
#[serde(rename_all = "lowercase")]
enum RecordingParts {
    /// Only the steps, the kernels and the copies of the GPUs.
    Gpus,
    /// The rows of `gpus`, and the scopes and the calls of the host.
    Kernels,
    /// The rows of `kernels`, the plots of the metrics and main sensors, and any that `plot` names.
    Metrics,
    /// The rows of `kernels`, and a plot of each recorded counter and sensor under its own name.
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
    /// The names of the metrics, counters and sensors that are not to be plotted.
    hide: Vec<String>,
    /// The names of those that are to be plotted although they are not by default.
    plot: Vec<String>,
    /// Only the GPUs with these indices, and the threads that use them, unless the list is empty.
    gpus: Vec<u16>,
    /// Marks the items that have this name, or else this text in their names.
    search: String,
    /// The selected item, which is outlined and has its arrows drawn.
    selected: Option<Item>,
    /// Whether a draft will do, if the samples for this picture have not been read yet.
    draft: bool,
}

impl RecordingRowsRequest {
    fn shows_gpu(&self, gpu: u16) -> bool {
        self.gpus.is_empty() || self.gpus.contains(&gpu)
    }

    fn shows_plot(&self, plot: &Plot) -> bool {
        let is_offered = match self.show {
            RecordingParts::Gpus | RecordingParts::Kernels => false,
            RecordingParts::Metrics => plot.is_default || self.plot.contains(&plot.name),
            RecordingParts::All => plot.is_recorded(),
        };
        is_offered && !self.hide.contains(&plot.name)
    }
}

/// Returns whether a request that may take a draft has to wait for samples.
pub(super) fn patience(takes_draft: bool) -> Patience {
    if takes_draft {
        Patience::TakeDraft
    } else {
        Patience::Wait
    }
}

/// Puts one answer together.
struct Picture<'a> {
    request: &'a RecordingRowsRequest,
    recording: Recording<'a>,
    window: &'a Window,
    matches: Option<&'a Matches>,
    rows: RowList<'a>,
    /// The place of each of the recording's groups that is shown.
    places: Vec<Option<GroupPlace>>,
    drafts: Vec<Option<u16>>,
    objections: BTreeSet<String>,
    is_multiplexed: bool,
}

pub(super) fn recording_rows(
    context: &Context<'_>,
    request: RecordingRowsRequest,
) -> Result<TimelineRows> {
    let recording = context.capture.recording();
    let window = request.viewport.window_since(recording.items.origin_ns);
    let matches = recording.matches(&request.search, &request.gpus);
    let mut picture = Picture {
        request: &request,
        recording,
        window: &window,
        matches: matches.as_deref(),
        rows: request.viewport.row_list(),
        places: Vec::new(),
        drafts: Vec::new(),
        objections: BTreeSet::new(),
        is_multiplexed: false,
    };
    picture.add_groups();
    let mut fold = Fold::Open;
    for device in recording.devices() {
        match device.gpu {
            None => picture.add_plots(device, Fold::Open),
            Some(gpu) if request.shows_gpu(gpu) => {
                picture.add_plots(device, fold);
                if request.gpus.is_empty() {
                    fold = Fold::Folded;
                }
            }
            Some(_) => {}
        }
    }
    Ok(picture.finish())
}

impl<'a> Picture<'a> {
    fn add_groups(&mut self) {
        let request = self.request;
        let groups = self.recording.groups();
        let selected = request.selected;
        let selected_group = selected.and_then(|item| groups.of_item(self.recording.items, item));
        let is_shown_gpu =
            |group: &&TrackGroup| matches!(group.owner, Owner::Gpu(gpu) if request.shows_gpu(gpu));
        let has_room = groups.groups.iter().filter(is_shown_gpu).count() <= MAX_GPUS_WITH_THREADS;

        for (index, group) in groups.groups.iter().enumerate() {
            let is_of_gpu = matches!(group.owner, Owner::Gpu(_) | Owner::UnknownGpu);
            let is_wanted = is_of_gpu || request.show != RecordingParts::Gpus;
            if !is_wanted || !group.is_shown_with(&request.gpus) {
                self.places.push(None);
                continue;
            }
            let is_open = is_of_gpu
                || selected_group == Some(index)
                || (has_room && !matches!(group.owner, Owner::Python(_)));
            let default = if is_open { Fold::Open } else { Fold::Folded };
            let first_row = self.rows.next_index();
            let fold = self.rows.start_group(&group.heading, default);
            self.places.push(Some(GroupPlace { first_row, fold }));
            if fold == Fold::Open {
                let tracks = group.tracks(self.recording.items).iter().enumerate();
                for (track, spans) in tracks {
                    self.add_track(
                        TrackId {
                            group: index,
                            track,
                        },
                        spans,
                    );
                }
            }
        }
    }

    fn add_track(&mut self, id: TrackId, spans: &'a LayerTrack) {
        let Self {
            window, matches, ..
        } = *self;
        let items = self.recording.items;
        let kind = spans.layer.kind();
        let mut row = Row::new(&spans.label);
        row.track = Some(id);
        if let Some(item) = self.request.selected.filter(|item| item.kind == kind) {
            let is_here =
                |times: &Range<u64>| spans.track.position_of(times.start, item.index).is_some();
            if let Some(times) = items.times(item).filter(is_here) {
                row.outline(window, times);
            }
        }
        self.rows.add(row, move |mut row| {
            if let Some(matches) = matches {
                let is_match = |index| matches.has(items, Item { kind, index });
                let marks = spans.track.marks(window, is_match).into_iter();
                row.marks = Some(marks.map(|mark| if mark { 'x' } else { ' ' }).collect());
            }
            row.with_track(&spans.track, window, &ItemStyle { items, kind })
        });
    }

    fn add_plots(&mut self, device: &'a DevicePlots, default: Fold) {
        let Self {
            request, window, ..
        } = *self;
        let profile = self.recording.items.profile;
        let mut section = None;
        let mut read = None;
        for plot in device.plots.iter().filter(|plot| request.shows_plot(plot)) {
            if section != Some(plot.section) {
                section = Some(plot.section);
                let heading = self.heading(device, plot.section);
                self.rows.start_group(heading, default);
            }
            let mut row = plot.row();
            if request.show == RecordingParts::All {
                row.label.clone_from(&plot.name);
            }
            if !self.rows.is_next_visible() {
                self.rows.add(row, |row| row);
                continue;
            }
            let get = || {
                device
                    .store
                    .get(profile, &window.range, patience(request.draft))
            };
            let samples = Arc::clone(read.get_or_insert_with(get));
            self.rows
                .add(row, move |row| plot.draw(row, &samples, window));
        }
        if let Some(samples) = read {
            if samples.is_draft_for(&window.range) {
                self.drafts.push(device.gpu);
            }
            self.objections.extend(samples.objections.iter().cloned());
            self.is_multiplexed |= device.is_multiplexed;
        }
    }

    fn heading(&self, device: &DevicePlots, section: PlotSection) -> String {
        let Some(gpu) = device.gpu else {
            return "Host".into();
        };
        let kind = match section {
            PlotSection::Metrics => "Metrics",
            PlotSection::Sensors => "Sensors",
            PlotSection::Counters => "Counters per second",
        };
        let gpus = &self.recording.items.profile.gpus;
        format!("{kind} of {}", gpus[usize::from(gpu)].name)
    }

    fn finish(self) -> TimelineRows {
        let recording = self.recording;
        let arrows = flows::arrows(recording, &self.places, self.window, self.request.selected);
        let mut answer = TimelineRows {
            rows: self.rows.finish(),
            flows: arrows.flows,
            drafts: self.drafts,
            ..TimelineRows::default()
        };
        add_legend(&mut answer, recording);

        if let Some(reason) = recording.items.steps.why_gaps_mislead {
            answer.remark(&format!("The gaps are not the program's: {reason}."));
        }
        if recording.untimed_calls() > 0 {
            let count = thousands(recording.untimed_calls() as u64);
            answer.remark(&format!("Calls that have no time are not shown: {count}."));
        }
        if let Some(note) = arrows.note {
            answer.remark(&note);
        }
        if self.is_multiplexed {
            answer.remark(MULTIPLEXED_NOTE);
        }
        for reason in self.objections {
            answer.remark(&format!("Suspect samples are left out: {reason}."));
        }
        answer
    }
}

fn add_legend(answer: &mut TimelineRows, recording: Recording<'_>) {
    let items = recording.items;
    let kernels = items.kernels;
    for (rank, (&name, label)) in kernels.ranked.iter().zip(&kernels.labels).enumerate() {
        let kernel = Destination::kernel(items.profile.names.get(name));
        answer.explain(Colour::of_rank(rank), label.clone(), Some(kernel));
    }
    let others = kernels.ranked.len().saturating_sub(RANKED_COLOURS);
    if others > 0 {
        let meaning = format!("{others} other kernels");
        answer.explain(Colour::OTHER_KERNEL, meaning, None);
    }
}

/// A metric, a sensor or a counter that the timeline can plot.
#[derive(PartialEq, Eq, Serialize, TS)]
pub(super) struct PlotChoice {
    section: PlotSection,
    /// The name that `hide` and `plot` take.
    name: String,
    label: String,
    /// Whether it is plotted unless `hide` names it.
    is_default: bool,
}

/// Answers with the plots that any GPU or the host has.
pub(super) fn plots(context: &Context<'_>, _: EmptyRequest) -> Result<Vec<PlotChoice>> {
    let mut choices = Vec::new();
    let mut names = BTreeSet::new();
    for device in context.capture.recording().devices() {
        for plot in device.plots.iter().filter(|plot| names.insert(&plot.name)) {
            choices.push(PlotChoice {
                section: plot.section,
                name: plot.name.clone(),
                label: plot.label.clone(),
                is_default: plot.is_default,
            });
        }
    }
    Ok(choices)
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct SamplesRequest {
    #[serde(flatten)]
    range: TimeRange,
    /// The `drafts` of an earlier answer.
    drafts: Vec<Option<u16>>,
}

/// Reads the samples for a picture of the range, and answers with null once they are ready.
pub(super) fn read_samples(context: &Context<'_>, request: SamplesRequest) -> Result<()> {
    let recording = context.capture.recording();
    let items = recording.items;
    let times = request.range.window(items.origin_ns, 1).range;
    for device in recording.devices() {
        if request.drafts.contains(&device.gpu) {
            device.store.get(items.profile, &times, Patience::Wait);
        }
    }
    Ok(())
}
