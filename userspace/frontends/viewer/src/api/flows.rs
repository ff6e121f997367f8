//! The arrows on a recording's timeline, from each launch to its kernel or its copy.
//!
//! The arrows of the selected item are always drawn. The others are drawn only when so few launches
//! are on screen that their arrows can be told apart.

use std::collections::BTreeMap;

use crate::destination::{Item, ItemKind};
use crate::draw::row::Flow;
use crate::draw::row_list::Fold;
use crate::draw::window::Window;
use crate::recording::groups::Owner;
use crate::recording::index::Recording;

/// The most arrows of the selected item, and the most of all others.
const MAX_ARROWS: usize = 100;

/// Where a group is among the rows of one answer.
#[derive(Clone, Copy)]
pub(super) struct GroupPlace {
    pub(super) first_row: usize,
    pub(super) fold: Fold,
}

/// The arrows of one picture.
pub(super) struct Arrows {
    pub(super) flows: Vec<Flow>,
    /// A sentence about the arrows that were left out.
    pub(super) note: Option<String>,
}

/// Returns the arrows of a window. `places` has an entry for each of the recording's groups.
pub(super) fn arrows(
    recording: Recording<'_>,
    places: &[Option<GroupPlace>],
    window: &Window,
    selected: Option<Item>,
) -> Arrows {
    // Each piece of work is here once, with whether it belongs to the selected item.
    let mut work = BTreeMap::new();
    let mut note = None;
    let has_threads = recording
        .groups()
        .groups
        .iter()
        .zip(places)
        .any(|(group, place)| place.is_some() && matches!(group.owner, Owner::Thread(_)));
    if has_threads {
        match work_on_screen(recording, places, window) {
            Some(items) => work.extend(items.into_iter().map(|item| (item, false))),
            None => note = Some("Zoom in to see an arrow for every launch.".into()),
        }
    }
    if let Some(selected) = selected {
        let mut selected_work = work_of(recording, selected);
        if selected_work.len() > MAX_ARROWS {
            selected_work.truncate(MAX_ARROWS);
            note = Some(format!(
                "Only the first {MAX_ARROWS} launches of the selection have arrows."
            ));
        }
        work.extend(selected_work.into_iter().map(|item| (item, true)));
    }
    let flows = work.into_iter();
    let flows =
        flows.filter_map(|(item, is_chosen)| flow(recording, places, window, item, is_chosen));
    Arrows {
        flows: flows.collect(),
        note,
    }
}

/// Returns the work that was launched or that ran in a window, unless there is too much.
fn work_on_screen(
    recording: Recording<'_>,
    places: &[Option<GroupPlace>],
    window: &Window,
) -> Option<Vec<Item>> {
    let launches = recording.launches();
    if launches.is_empty() {
        return Some(Vec::new());
    }
    let launched = launches.during(&window.range);
    if launched.len() > MAX_ARROWS {
        return None;
    }
    let mut work = Vec::new();
    for (group, place) in recording.groups().groups.iter().zip(places) {
        let is_open = place.is_some_and(|place| place.fold == Fold::Open);
        if !is_open || !matches!(group.owner, Owner::Gpu(_)) {
            continue;
        }
        for row in group.tracks(recording.items) {
            let kind = row.layer.kind();
            let positions = row.track.positions_in(&window.range);
            if work.len() + positions.len() > MAX_ARROWS {
                return None;
            }
            let spans = row.track.spans(positions);
            work.extend(spans.map(|span| Item {
                kind,
                index: span.id,
            }));
        }
    }
    work.extend(launched.iter().map(|launched| launched.work));
    Some(work)
}

/// Returns an item if it is work itself, and otherwise one more than the most of its launches that
/// get arrows.
fn work_of(recording: Recording<'_>, item: Item) -> Vec<Item> {
    if recording.items.times(item).is_none() {
        return Vec::new();
    }
    match item.kind {
        ItemKind::Dispatch | ItemKind::Copy => vec![item],
        ItemKind::Scope | ItemKind::HostCall => {
            let inside = recording.launches().inside(recording.items, item);
            let first = inside.take(MAX_ARROWS + 1);
            first.map(|launched| launched.work).collect()
        }
        ItemKind::Step => Vec::new(),
    }
}

/// Returns the arrow of some work, if its launch was traced and both of its ends are shown. An
/// arrow starts in the deepest row that has a span at the launch, or at a folded group's heading.
fn flow(
    recording: Recording<'_>,
    places: &[Option<GroupPlace>],
    window: &Window,
    work: Item,
    is_chosen: bool,
) -> Option<Flow> {
    let items = recording.items;
    let groups = recording.groups();
    let launch = items.launch(work)?;

    let thread = groups.of_owner(Owner::Thread(launch.tid))?;
    let place = places[thread]?;
    let mut from_row = place.first_row;
    if place.fold == Fold::Open {
        let mut tracks = groups.groups[thread].tracks(items).iter();
        let deepest = tracks.rposition(|row| row.track.span_at(launch.ns).is_some());
        from_row += deepest.unwrap_or(0);
    }

    let gpu = groups.of_item(items, work)?;
    let place = places[gpu]?;
    let mut to_row = place.first_row;
    if place.fold == Fold::Open {
        to_row += groups.groups[gpu].track_of(items, work)?;
    }
    Some(Flow {
        from_row,
        from: window.page_time(launch.ns),
        to_row,
        to: window.page_time(items.times(work)?.start),
        is_chosen,
    })
}
