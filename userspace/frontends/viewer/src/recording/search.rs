//! Finds the kernels, copies, scopes and calls of a recording by their names.

use gpmu_profile::Name;

use super::groups::TrackGroups;
use super::items::Items;
use crate::destination::{Item, ItemKind};

const NAMED_KINDS: [ItemKind; 4] = [
    ItemKind::Scope,
    ItemKind::HostCall,
    ItemKind::Dispatch,
    ItemKind::Copy,
];

/// What is searched for, and where.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Query {
    /// A whole name, or else a part of names in either letter case.
    pub(crate) text: String,
    /// The GPUs that are shown. An empty list stands for all.
    pub(crate) gpus: Vec<u16>,
}

/// The result of a search.
pub(crate) struct Matches {
    /// Whether each of the profile's names matches.
    names: Vec<bool>,
    /// The start of each item that has such a name, with the item, in order.
    pub(crate) found: Vec<(u64, Item)>,
}

impl Matches {
    pub(crate) fn new(items: Items<'_>, groups: &TrackGroups, query: &Query) -> Self {
        let names = &items.profile.names;
        let all_names = || (0..names.count() as u32).map(|number| names.get(Name(number)));
        let is_whole_name = all_names().any(|name| name == query.text);
        let part = query.text.trim().to_lowercase();
        let is_match = |name: &str| {
            if is_whole_name {
                name == query.text
            } else {
                name.to_lowercase().contains(&part)
            }
        };
        let mut matches = Self {
            names: all_names().map(is_match).collect(),
            found: Vec::new(),
        };

        for item in items.all(&NAMED_KINDS) {
            if !matches.has(items, item) {
                continue;
            }
            let (Some(times), Some(group)) = (items.times(item), groups.of_item(items, item))
            else {
                continue;
            };
            if groups.groups[group].is_shown_with(&query.gpus) {
                matches.found.push((times.start, item));
            }
        }
        matches.found.sort_unstable();
        matches
    }

    /// Returns whether an item's name matches.
    pub(crate) fn has(&self, items: Items<'_>, item: Item) -> bool {
        let name = items.name(item);
        name.is_some_and(|Name(number)| self.names[number as usize])
    }
}
