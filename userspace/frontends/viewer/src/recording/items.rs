//! The steps, scopes, calls, dispatches and copies of a recording, as one kind of thing.

use std::cmp::Reverse;
use std::ops::Range;

use gpmu_profile::{Api, Name, Profile};
use gpmu_session::groups::StepLayout;
use gpmu_session::table::{NAME_WIDTH, clip, kernel_labels};

use crate::destination::{Item, ItemKind};
use crate::draw::colour::{Colour, RANKED_COLOURS};
use crate::draw::row::SpanStyle;

/// A legend names a kernel in at most this many characters.
const LEGEND_WIDTH: usize = 30;

/// The moment at which a thread launched a kernel or a copy.
#[derive(Clone, Copy)]
pub(crate) struct LaunchTime {
    pub(crate) tid: u32,
    pub(crate) ns: u64,
}

/// The kernels of a recording, by their time.
pub(crate) struct KernelRanks {
    /// The kernels that have timed calls, with the most time first.
    pub(crate) ranked: Vec<Name>,
    /// The colour of each of the profile's names, if it is a kernel's.
    colours: Vec<Colour>,
    /// The short names of the kernels that have colours of their own. No two are the same.
    pub(crate) labels: Vec<String>,
}

impl KernelRanks {
    pub(crate) fn new(profile: &Profile) -> Self {
        let mut totals_ns = vec![None; profile.names.count()];
        for dispatch in &profile.dispatches {
            if let Some(duration_ns) = dispatch.duration_ns() {
                let Name(name) = profile.launch(dispatch).name;
                let total_ns: &mut u64 = totals_ns[name as usize].get_or_insert(0);
                *total_ns = total_ns.saturating_add(duration_ns);
            }
        }
        let total_of = |&Name(name): &Name| totals_ns[name as usize];
        let mut ranked = Vec::from_iter((0..totals_ns.len() as u32).map(Name));
        ranked.retain(|name| total_of(name).is_some());
        ranked.sort_by_key(|name| (Reverse(total_of(name)), profile.names.get(*name)));

        let mut colours = vec![Colour::OTHER_KERNEL; totals_ns.len()];
        for (rank, &Name(name)) in ranked.iter().enumerate() {
            colours[name as usize] = Colour::of_rank(rank);
        }
        let first = ranked.iter().take(RANKED_COLOURS);
        let names = Vec::from_iter(first.map(|&name| profile.names.get(name)));
        Self {
            labels: kernel_labels(&names, LEGEND_WIDTH),
            ranked,
            colours,
        }
    }
}

/// Answers questions about items. All but [`Items::times`] need an item that exists.
#[derive(Clone, Copy)]
pub(crate) struct Items<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) steps: &'a StepLayout,
    pub(crate) kernels: &'a KernelRanks,
    /// The start of the recording.
    pub(crate) origin_ns: u64,
}

impl<'a> Items<'a> {
    /// Returns every item of some kinds, whether or not it has a time.
    pub(crate) fn all(self, kinds: &[ItemKind]) -> impl Iterator<Item = Item> {
        kinds.iter().flat_map(move |&kind| {
            let count = match kind {
                ItemKind::Step => self.steps.steps.len(),
                ItemKind::Scope => self.profile.scopes.len(),
                ItemKind::HostCall => self.profile.calls.len(),
                ItemKind::Dispatch => self.profile.dispatches.len(),
                ItemKind::Copy => self.profile.transfers.len(),
            };
            (0..count as u32).map(move |index| Item { kind, index })
        })
    }

    /// Returns the start and the end of an item, if it exists and has a time.
    pub(crate) fn times(self, item: Item) -> Option<Range<u64>> {
        let profile = self.profile;
        let index = item.index as usize;
        let times = match item.kind {
            ItemKind::Step => {
                let step = self.steps.steps.get(index)?;
                let start_ns = self.origin_ns.saturating_add(step.offset_ns?);
                start_ns..start_ns.saturating_add(step.parts?.span_ns)
            }
            ItemKind::Scope => {
                let scope = profile.scopes.get(index)?;
                scope.start_ns..scope.end_ns
            }
            ItemKind::HostCall => {
                let call = profile.calls.get(index)?;
                call.start_ns..call.end_ns
            }
            ItemKind::Dispatch => {
                let dispatch = profile.dispatches.get(index)?;
                dispatch.duration_ns()?;
                dispatch.start_ns..dispatch.end_ns
            }
            ItemKind::Copy => {
                let copy = profile.transfers.get(index)?;
                copy.start_ns..copy.end_ns
            }
        };
        Some(times.start..times.end.max(times.start))
    }

    /// Returns the handle of an item's name. A step has none.
    pub(crate) fn name(self, item: Item) -> Option<Name> {
        let profile = self.profile;
        let index = item.index as usize;
        match item.kind {
            ItemKind::Step => None,
            ItemKind::Scope => Some(profile.scopes[index].name),
            ItemKind::HostCall => Some(profile.function(&profile.calls[index]).name),
            ItemKind::Dispatch => Some(profile.launch(&profile.dispatches[index]).name),
            ItemKind::Copy => Some(profile.transfers[index].direction),
        }
    }

    /// Returns an item's whole name.
    pub(crate) fn whole_name(self, item: Item) -> &'a str {
        let name = self.name(item);
        name.map_or("", |name| self.profile.names.get(name))
    }

    /// Returns what a span or a link calls an item.
    pub(crate) fn label(self, item: Item) -> String {
        match item.kind {
            ItemKind::Step => {
                let step = &self.steps.steps[item.index as usize];
                let number = step.step.unwrap_or_default();
                match &step.name {
                    Some(name) => format!("step {number}: {}", clip(name, NAME_WIDTH)),
                    None => format!("step {number}"),
                }
            }
            ItemKind::Dispatch => kernel_labels(&[self.whole_name(item)], NAME_WIDTH).concat(),
            _ => clip(self.whole_name(item), NAME_WIDTH),
        }
    }

    pub(crate) fn colour(self, item: Item) -> Colour {
        let profile = self.profile;
        let index = item.index as usize;
        match item.kind {
            ItemKind::Step => Colour::STEP,
            ItemKind::Scope => Colour::SCOPE,
            ItemKind::HostCall => match profile.function(&profile.calls[index]).api {
                Api::Python => Colour::PYTHON,
                Api::Operator => Colour::OPERATOR,
                _ => Colour::RUNTIME,
            },
            ItemKind::Dispatch => {
                let Name(name) = profile.launch(&profile.dispatches[index]).name;
                self.kernels.colours[name as usize]
            }
            ItemKind::Copy => Colour::COPY,
        }
    }

    /// Returns whether an item is a call of a Python function.
    pub(crate) fn is_python(self, item: Item) -> bool {
        if item.kind != ItemKind::HostCall {
            return false;
        }
        let call = &self.profile.calls[item.index as usize];
        self.profile.function(call).api == Api::Python
    }

    /// Returns the thread that a scope or a call was on.
    pub(crate) fn thread(self, item: Item) -> Option<u32> {
        let profile = self.profile;
        let index = item.index as usize;
        match item.kind {
            ItemKind::Scope => Some(profile.scopes[index].tid),
            ItemKind::HostCall => Some(profile.function(&profile.calls[index]).tid),
            ItemKind::Step | ItemKind::Dispatch | ItemKind::Copy => None,
        }
    }

    /// Returns when a kernel or a copy was launched, if that was traced.
    pub(crate) fn launch(self, item: Item) -> Option<LaunchTime> {
        let profile = self.profile;
        let index = item.index as usize;
        match item.kind {
            ItemKind::Dispatch => Some(LaunchTime {
                tid: profile.launch(&profile.dispatches[index]).tid,
                ns: profile.launched(index)?,
            }),
            ItemKind::Copy => {
                let origin = profile.copy_origin(index);
                Some(LaunchTime {
                    tid: origin.tid,
                    ns: origin.launched_ns?,
                })
            }
            ItemKind::Step | ItemKind::Scope | ItemKind::HostCall => None,
        }
    }
}

/// How the items of one kind look. A span's id is the index of its item.
pub(crate) struct ItemStyle<'a> {
    pub(crate) items: Items<'a>,
    pub(crate) kind: ItemKind,
}

impl ItemStyle<'_> {
    fn item(&self, index: u32) -> Item {
        let kind = self.kind;
        Item { kind, index }
    }
}

impl SpanStyle for ItemStyle<'_> {
    fn colour(&self, id: u32) -> Colour {
        self.items.colour(self.item(id))
    }

    fn text(&self, id: u32) -> String {
        self.items.label(self.item(id))
    }
}
