//! The routes that choose an item of a recording's timeline: `pick` by its place, and `match` by
//! its name.

use gpmu_text::duration;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::request::{on_clock, step_round};
use crate::destination::{Item, ItemKind};
use crate::draw::row::TrackId;
use crate::draw::window::page_time;
use crate::error::Result;
use crate::recording::items::Items;

/// An item, with what the page needs to select it and to name it in a tip.
#[derive(Serialize, TS)]
pub(super) struct Picked {
    item: Item,
    label: String,
    /// The item's length, with its unit.
    length: String,
    /// The nanoseconds at which the item starts and ends.
    span: [i64; 2],
    /// For a call of a kernel, the kernel's whole name.
    kernel: Option<String>,
    /// For a step, its number.
    step: Option<u32>,
}

impl Picked {
    fn new(items: Items<'_>, item: Item) -> Option<Self> {
        let times = items.times(item)?;
        let mut picked = Self {
            item,
            label: items.label(item),
            length: duration(times.end - times.start),
            span: [times.start, times.end].map(|ns| page_time(ns, items.origin_ns)),
            kernel: None,
            step: None,
        };
        match item.kind {
            ItemKind::Dispatch => picked.kernel = Some(items.whole_name(item).into()),
            ItemKind::Step => picked.step = items.steps.steps[item.index as usize].step,
            _ => {}
        }
        Some(picked)
    }
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct PickRequest {
    track: TrackId,
    time: f64,
    /// An item that is more nanoseconds than this away from the time is not picked. Without it, the
    /// nearest one is, however far away it is.
    within: Option<f64>,
    /// If this item is on the track, the answer is the one that comes `steps` after it.
    selected: Option<Item>,
    steps: i32,
}

/// Answers with the item of a track that is nearest to a time, or with `None`.
pub(super) fn pick(context: &Context<'_>, request: PickRequest) -> Result<Option<Picked>> {
    let recording = context.capture.recording();
    let items = recording.items;
    let group = recording.groups().groups.get(request.track.group);
    let Some(row) = group.and_then(|group| group.tracks(items).get(request.track.track)) else {
        return Ok(None);
    };
    let kind = row.layer.kind();
    let selected = request.selected.filter(|item| item.kind == kind);
    let of_selected =
        selected.and_then(|item| row.track.position_of(items.times(item)?.start, item.index));
    let position = match of_selected {
        Some(position) => {
            let last = row.track.span_count() - 1;
            Some(
                position
                    .saturating_add_signed(request.steps as isize)
                    .min(last),
            )
        }
        None => {
            let is_near = |distance: u64| request.within.is_none_or(|most| distance as f64 <= most);
            let nearest = row.track.nearest(on_clock(request.time, items.origin_ns));
            nearest.and_then(|(position, distance)| is_near(distance).then_some(position))
        }
    };
    let span = position.and_then(|position| row.track.span(position));
    Ok(span.and_then(|span| {
        Picked::new(
            items,
            Item {
                kind,
                index: span.id,
            },
        )
    }))
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct MatchRequest {
    /// A whole name, or else a part of names in either letter case.
    search: String,
    /// Only the GPUs with these indices, and the threads that use them, unless the list is empty.
    gpus: Vec<u16>,
    /// The item from which the search goes on. It wraps round at the end.
    selected: Option<Item>,
    /// Without a selected item, the search goes on from this nanosecond.
    time: f64,
    /// How many matches to go on by. A negative number goes back, and 0 only counts the matches.
    steps: i32,
}

/// The result of a search in a timeline.
#[derive(Default, Serialize, TS)]
pub(super) struct Match {
    /// The number of items that match.
    count: usize,
    /// The position of `found` among them, from 0.
    at: Option<usize>,
    found: Option<Picked>,
}

pub(super) fn step_through_matches(context: &Context<'_>, request: MatchRequest) -> Result<Match> {
    let recording = context.capture.recording();
    let items = recording.items;
    let Some(matches) = recording.matches(&request.search, &request.gpus) else {
        return Ok(Match::default());
    };
    let found = &matches.found;
    let selected = request
        .selected
        .and_then(|item| Some((items.times(item)?.start, item)));
    let before = match selected {
        Some(selected) => found.partition_point(|&known| known < selected),
        None => {
            let time = on_clock(request.time, items.origin_ns);
            found.partition_point(|&(start_ns, _)| start_ns < time)
        }
    };
    let is_listed = selected.is_some() && found.get(before) == selected.as_ref();
    let mut answer = Match {
        count: found.len(),
        ..Match::default()
    };
    if !found.is_empty() && (is_listed || request.steps != 0) {
        let position = step_round(before, is_listed, request.steps, found.len());
        let (_, item) = found[position];
        answer.at = Some(position);
        answer.found = Picked::new(items, item);
    }
    Ok(answer)
}
