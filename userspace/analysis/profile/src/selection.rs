//! Keeps only a part of a profile: a range of time, some GPUs, or some kernels.
//!
//! A dispatch or a copy is in a range if it starts in it, and a poll if it ends in it. So two
//! ranges that meet have each of those once between them. A scope is cut to the range.
//!
//! A recording's counters cover the whole GPU, whichever kernels are selected. The dispatches that
//! are left out are therefore remembered as [`Profile::other_dispatches`], so that their counts do
//! not go to the kernels that are kept.

use std::time::Duration;

use crate::model::{Dispatch, Name, OtherDispatch, Span};
use crate::polls::stored::{PollFile, SelectedPolls, StoredGroup, Stretch};
use crate::profile::Profile;
use crate::series::Kind;

/// The key of [`Profile::about`] that has the pattern by which kernels were selected.
const KERNELS_KEY: &str = "only_kernels";
/// The key of [`Profile::about`] that has the selected time, in words.
const TIME_KEY: &str = "only_time";
/// The key of [`Profile::about`] that has any other choice of dispatches, such as that of steps.
const WORK_KEY: &str = "only_work";

/// A sensor's reading holds until the next one, so a range keeps the last reading before it too,
/// if that is at most this old.
const MAX_READING_AGE_NS: u64 = 2_000_000_000;

/// A range of time, measured from the start of a profile. The default is all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimeRange {
    /// The start of the range.
    pub from: Option<Duration>,
    /// The end of the range.
    pub to: Option<Duration>,
}

impl TimeRange {
    /// Makes a range. Without `from` it has no start, and without `to` no end.
    pub fn new(from: Option<Duration>, to: Option<Duration>) -> Self {
        Self { from, to }
    }

    /// Whether the range has neither a start nor an end.
    pub fn is_everything(self) -> bool {
        self == Self::default()
    }

    /// Returns the range on the clock of a profile that starts at `origin_ns`.
    pub(crate) fn on_clock(self, origin_ns: u64) -> Span {
        let on_clock = |offset: Duration| {
            let offset_ns = u64::try_from(offset.as_nanos()).unwrap_or(u64::MAX);
            origin_ns.saturating_add(offset_ns)
        };
        Span::new(
            self.from.map_or(origin_ns, on_clock),
            self.to.map_or(u64::MAX, on_clock),
        )
    }

    fn in_words(self) -> String {
        let words = |offset: Duration| format!("{} s", offset.as_secs_f64());
        let from = self.from.map_or("the start".into(), words);
        let to = self.to.map_or("the end".into(), words);
        format!("from {from} to {to}")
    }
}

impl Profile {
    /// Keeps only a range of time, measured from the profile's start. A dispatch without a time is
    /// in no range.
    pub fn keep_time(&mut self, range: TimeRange) {
        if !range.is_everything() {
            let origin_ns = self.span().map_or(0, |span| span.start_ns);
            self.keep_time_since(range, origin_ns);
        }
    }

    /// Does what [`Profile::keep_time`] does, for a profile whose start may not have been read.
    pub(crate) fn keep_time_since(&mut self, range: TimeRange, origin_ns: u64) {
        self.whole_start_ns.get_or_insert(origin_ns);
        let time = range.on_clock(origin_ns);
        let is_inside = |start_ns: u64| (time.start_ns..time.end_ns).contains(&start_ns);
        let spans = self.dispatches.iter().map(Dispatch::span);
        let is_kept =
            Vec::from_iter(spans.map(|span| span.is_some_and(|span| is_inside(span.start_ns))));
        self.keep_dispatches(&is_kept);
        self.other_dispatches
            .retain(|other| is_near(Span::new(other.start_ns, other.end_ns), time));
        let copies = self.transfers.iter();
        let is_kept = Vec::from_iter(copies.map(|copy| is_inside(copy.start_ns)));
        self.keep_copies(&is_kept);
        self.kernel_totals.clear();
        self.cut_scopes_and_calls(time);
        self.keep_polls(time);
        self.selected_time = Some(time);
        self.about.insert(TIME_KEY.into(), range.in_words());
    }

    /// Keeps only the dispatches and the copies whose flags are set, and the time that those take.
    /// `description` says to the user what they are.
    pub fn keep_work(&mut self, mut dispatches: Vec<bool>, copies: &[bool], description: &str) {
        dispatches.resize(self.dispatches.len(), false);
        self.keep_dispatches(&dispatches);
        self.keep_copies(copies);
        let of_dispatches = self.dispatches.iter().filter_map(Dispatch::span);
        let of_copies = self.transfers.iter();
        let of_copies = of_copies.map(|copy| Span::new(copy.start_ns, copy.end_ns));
        let time = of_dispatches.chain(of_copies).reduce(Span::union);
        let time = time.unwrap_or_default();
        self.other_dispatches
            .retain(|other| is_near(Span::new(other.start_ns, other.end_ns), time));
        self.cut_scopes_and_calls(time);
        self.keep_polls(time);
        self.selected_time = Some(time);
        self.about.insert(WORK_KEY.into(), description.into());
    }

    fn keep_copies(&mut self, is_kept: &[bool]) {
        compact(&mut self.transfers, is_kept);
        compact(&mut self.copy_origins, is_kept);
    }

    /// Cuts the scopes to a time, and keeps the calls that reach into it. Both go back as far as
    /// the launches of its dispatches and copies do.
    fn cut_scopes_and_calls(&mut self, time: Span) {
        let launches = self.launched_ns.iter().copied().filter(|&ns| ns != 0);
        let of_copies = self.copy_origins.iter();
        let launches = launches.chain(of_copies.filter_map(|origin| origin.launched_ns));
        let start_ns = launches.fold(time.start_ns, u64::min);
        self.calls
            .retain(|call| call.end_ns >= start_ns && call.start_ns < time.end_ns);
        self.scopes.retain(|scope| {
            let reaches_in = scope.end_ns > start_ns || scope.start_ns >= start_ns;
            reaches_in && scope.start_ns < time.end_ns
        });
        for scope in &mut self.scopes {
            scope.start_ns = scope.start_ns.max(start_ns);
            scope.end_ns = scope.end_ns.min(time.end_ns);
        }
    }

    fn keep_polls(&mut self, time: Span) {
        for series in &mut self.series {
            let ends = series.samples.iter().map(|sample| sample.end_ns);
            let kept_ends = ends_to_keep(series.key.kind, time, ends);
            series
                .samples
                .retain(|sample| kept_ends.contains(sample.end_ns));
        }
        if let Some(stored) = &mut self.stored {
            for group in &mut stored.groups {
                let kind = self.series[group.series[0]].key.kind;
                group.selected = select_polls(&stored.file, group, kind, time);
            }
            stored.groups.retain(|group| group.selected.is_some());
        }
    }

    /// Keeps only the GPUs at these indices, and what belongs to none, such as scopes and calls.
    pub fn keep_gpus(&mut self, indices: &[u16]) {
        let is_kept_gpu =
            Vec::from_iter((0..self.gpus.len()).map(|gpu| indices.contains(&(gpu as u16))));
        let is_on_kept_gpu = |gpu: u16| is_kept_gpu[usize::from(gpu)];
        let dispatches = self.dispatches.iter();
        let is_kept =
            Vec::from_iter(dispatches.map(|dispatch| is_on_kept_gpu(self.launch(dispatch).gpu)));
        self.keep_dispatches(&is_kept);
        self.other_dispatches
            .retain(|other| is_on_kept_gpu(other.gpu));
        let origins = (0..self.transfers.len()).map(|index| self.copy_origin(index));
        let is_kept = Vec::from_iter(origins.map(|origin| origin.gpu.is_none_or(is_on_kept_gpu)));
        self.keep_copies(&is_kept);
        let series = self.series.iter();
        let is_kept =
            Vec::from_iter(series.map(|series| series.key.gpu.is_none_or(is_on_kept_gpu)));
        self.keep_series(&is_kept);

        let new_indices = compact(&mut self.gpus, &is_kept_gpu);
        let renumber = |gpu: &mut u16| *gpu = new_indices[usize::from(*gpu)] as u16;
        for launch in &mut self.launches {
            renumber(&mut launch.gpu);
        }
        for other in &mut self.other_dispatches {
            renumber(&mut other.gpu);
        }
        for origin in &mut self.copy_origins {
            if let Some(gpu) = &mut origin.gpu {
                renumber(gpu);
            }
        }
        for series in &mut self.series {
            if let Some(gpu) = &mut series.key.gpu {
                renumber(gpu);
            }
        }
        self.rebuild_indices();
    }

    fn keep_series(&mut self, is_kept: &[bool]) {
        let new_indices = compact(&mut self.series, is_kept);
        if let Some(stored) = &mut self.stored {
            stored.groups.retain(|group| is_kept[group.series[0]]);
            for group in &mut stored.groups {
                for series in &mut group.series {
                    *series = new_indices[*series] as usize;
                }
            }
        }
    }

    /// Keeps only the dispatches of the kernels whose names pass a test, and no copies. `pattern`
    /// describes the test to the user.
    pub fn keep_kernels(&mut self, pattern: &str, is_wanted: impl Fn(&str) -> bool) {
        let names = (0..self.names.count() as u32).map(Name);
        let is_wanted_name = Vec::from_iter(names.map(|name| is_wanted(self.names.get(name))));
        let is_kept = Vec::from_iter(self.dispatches.iter().map(|dispatch| {
            let Name(name) = self.launch(dispatch).name;
            is_wanted_name[name as usize]
        }));
        self.keep_some_kernels(&is_kept, pattern);
        self.kernel_totals
            .retain(|total| is_wanted_name[total.name.0 as usize]);
    }

    /// Keeps only the dispatches whose flags are set, and no copies. `pattern` describes them to
    /// the user. The gaps between them mean nothing afterwards.
    pub fn keep_some_kernels(&mut self, flags: &[bool], pattern: &str) {
        let mut is_kept = flags.to_vec();
        is_kept.resize(self.dispatches.len(), false);
        self.keep_dispatches(&is_kept);
        self.keep_copies(&[]);
        self.about.insert(KERNELS_KEY.into(), pattern.into());
    }

    /// Whether some kernels were left out by name, so that the gaps between the others mean
    /// nothing.
    pub fn has_only_some_kernels(&self) -> bool {
        self.about.contains_key(KERNELS_KEY)
    }

    /// Says which time, steps and kernels were chosen, unless the profile is whole.
    pub fn selection_in_words(&self) -> Option<String> {
        let mut parts = Vec::new();
        if let Some(time) = self.about.get(TIME_KEY) {
            parts.push(format!("the time {time}"));
        }
        parts.extend(self.about.get(WORK_KEY).cloned());
        if let Some(pattern) = self.about.get(KERNELS_KEY) {
            parts.push(format!("the kernels that match '{pattern}'"));
        }
        (!parts.is_empty()).then(|| parts.join(", and "))
    }

    /// Keeps some dispatches, with their launches and counts, and remembers the times of the rest.
    fn keep_dispatches(&mut self, is_kept: &[bool]) {
        self.whole_start_ns = Some(self.origin_ns());
        let mut is_used_launch = vec![false; self.launches.len()];
        for (dispatch, &is_kept) in self.dispatches.iter().zip(is_kept) {
            let launch = &self.launches[dispatch.launch as usize];
            if is_kept {
                is_used_launch[dispatch.launch as usize] = true;
            } else if let Some(Span { start_ns, end_ns }) = dispatch.span() {
                self.other_dispatches.push(OtherDispatch {
                    name: launch.name,
                    gpu: launch.gpu,
                    start_ns,
                    end_ns,
                });
            }
        }

        compact(&mut self.launched_ns, is_kept);
        let new_indices = compact(&mut self.dispatches, is_kept);
        self.counts.retain(|count| is_kept[count.dispatch as usize]);
        for count in &mut self.counts {
            count.dispatch = new_indices[count.dispatch as usize];
        }
        self.channel_counts
            .retain(|count| is_kept[count.dispatch as usize]);
        for count in &mut self.channel_counts {
            count.dispatch = new_indices[count.dispatch as usize];
        }
        self.collectives
            .retain(|collective| is_kept[collective.dispatch as usize]);
        for collective in &mut self.collectives {
            collective.dispatch = new_indices[collective.dispatch as usize];
        }

        let new_launches = compact(&mut self.launches, &is_used_launch);
        for dispatch in &mut self.dispatches {
            dispatch.launch = new_launches[dispatch.launch as usize];
        }
        self.rebuild_indices();
    }
}

/// Whether something that ran for `span` can be in a poll that a selection of `time` keeps.
pub(crate) fn is_near(span: Span, time: Span) -> bool {
    /// The first poll of a range starts before it, by at most the longest interval of a recorder.
    const LONGEST_POLL_NS: u64 = 60_000_000_000;
    span.start_ns <= time.end_ns && span.end_ns.saturating_add(LONGEST_POLL_NS) >= time.start_ns
}

/// Keeps the items whose flag is set, and returns the new index of each that is kept.
fn compact<T>(items: &mut Vec<T>, is_kept: &[bool]) -> Vec<u32> {
    let mut flags = is_kept.iter();
    items.retain(|_| flags.next() == Some(&true));
    let mut new_indices = Vec::with_capacity(is_kept.len());
    let mut next = 0;
    for &is_kept in is_kept {
        new_indices.push(next);
        next += u32::from(is_kept);
    }
    new_indices
}

/// Returns the earliest and the latest end of the polls that belong to a time. `ends` has those of
/// the polls round its start.
fn ends_to_keep(kind: Kind, time: Span, ends: impl Iterator<Item = u64>) -> Span {
    let mut first_ns = time.start_ns.saturating_add(1);
    if matches!(kind, Kind::Sensor | Kind::Host) {
        let just_before = just_before(time);
        let last_reading = ends.filter(|&end_ns| just_before.contains(end_ns)).max();
        first_ns = last_reading.unwrap_or(first_ns);
    }
    Span::new(first_ns, time.end_ns)
}

/// Returns the times at which a reading can be that still holds at the start of `time`.
fn just_before(time: Span) -> Span {
    Span::new(
        time.start_ns.saturating_sub(MAX_READING_AGE_NS),
        time.start_ns,
    )
}

/// Finds the polls of a group that belong to a time, and reads only the chunks at its two ends.
fn select_polls(
    file: &PollFile,
    group: &StoredGroup,
    kind: Kind,
    time: Span,
) -> Option<SelectedPolls> {
    let spans_of = |stretch: Stretch<'_>| {
        let mut spans = Vec::new();
        file.read(&[stretch], &mut |span, _| spans.push(span));
        spans
    };
    let earlier = spans_of(Stretch::new(&group.chunks, just_before(time)));
    let mut ends = ends_to_keep(kind, time, earlier.iter().map(|span| span.end_ns));
    if let Some(selected) = group.selected {
        ends = ends.intersection(selected.ends);
    }

    let chunks = Stretch::new(&group.chunks, ends).chunks.chunks(1);
    let spans_in = |chunks| spans_of(Stretch { chunks, ends });
    let first = chunks
        .clone()
        .find_map(|chunk| spans_in(chunk).first().copied())?;
    let last = chunks.rev().find_map(|chunk| spans_in(chunk).pop())?;
    Some(SelectedPolls {
        ends: Span::new(first.end_ns, last.end_ns),
        start_ns: first.start_ns,
    })
}
