//! Says who owns each dispatch, and which tallies an owner's counts go to.

use foldhash::HashMap;
use gpmu_profile::Profile;

use super::shares::Owner;
use super::totals::Tally;
use crate::scopes::ScopeTree;

/// The name of the tally of the time in which no kernel ran.
pub const NO_KERNEL: &str = "(no kernel)";

/// What the counts of a profile are attributed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TallyBy {
    /// Each kernel gets a tally, and so does the time in which none ran.
    Kernel,
    /// Each scope gets the counts of the kernels that it launched. In a profile without kernels, it
    /// gets the counts of the time in which it was open.
    Scope,
    /// Each GPU gets its counts over the whole profile.
    Gpu,
}

/// Groups of dispatches that each get a tally. The module [`groups`](crate::groups) makes them.
#[derive(Clone, Debug)]
pub struct Grouping {
    pub(crate) names: Vec<String>,
    /// An index into `names` for each dispatch that is in a group.
    pub(crate) group_of_dispatch: Vec<Option<u32>>,
    /// Whether the groups follow each other, as steps do. Each is then one call, and their tallies
    /// keep that order.
    pub(crate) is_sequence: bool,
}

impl Grouping {
    /// Tells for each dispatch whether it is in the group with this name.
    pub fn members(&self, name: &str) -> Vec<bool> {
        let is_named = Vec::from_iter(self.names.iter().map(|known| known == name));
        let groups = self.group_of_dispatch.iter();
        groups
            .map(|group| group.is_some_and(|index| is_named[index as usize]))
            .collect()
    }
}

/// The rules of one way to attribute the counts of a profile.
#[derive(Clone, Copy)]
pub(super) struct Ownership<'a> {
    pub(super) profile: &'a Profile,
    pub(super) tree: &'a ScopeTree,
    pub(super) by: TallyBy,
    /// The dispatches with this id get tallies of their own.
    pub(super) dispatch_id: Option<u32>,
    /// The groups that take the place of the kernels, if any do.
    pub(super) grouping: Option<&'a Grouping>,
}

impl Ownership<'_> {
    pub(super) fn owner_of_dispatch(&self, index: usize) -> Owner {
        if let Some(grouping) = self.grouping {
            let group = grouping.group_of_dispatch.get(index).copied().flatten();
            return group.map_or(Owner::OutsideScopes, Owner::Group);
        }
        match self.by {
            TallyBy::Kernel => {
                let dispatch = &self.profile.dispatches[index];
                if self.dispatch_id == Some(dispatch.id) {
                    return Owner::Dispatch(index);
                }
                Owner::Kernel(self.profile.launch(dispatch).name)
            }
            TallyBy::Scope => match self.tree.launching_scope(self.profile, index) {
                Some(node) => Owner::Scope(node),
                None => Owner::OutsideScopes,
            },
            TallyBy::Gpu => Owner::Gpu,
        }
    }

    /// Shows `visit` each owner whose tally gets what `owner` counts. A scope's tally includes the
    /// scopes inside it, and some owners have no tally.
    fn for_each_tallied(&self, owner: Owner, mut visit: impl FnMut(Owner)) {
        match owner {
            Owner::OutsideScopes | Owner::LeftOut(_) => {}
            Owner::Idle if self.by != TallyBy::Kernel || self.profile.has_only_some_kernels() => {}
            Owner::Scope(innermost) => {
                for node in self.tree.ancestry(innermost) {
                    visit(Owner::Scope(node));
                }
            }
            Owner::Kernel(_) | Owner::Dispatch(_) | Owner::Group(_) | Owner::Gpu | Owner::Idle => {
                visit(owner);
            }
        }
    }

    /// Gives a tally its name and its number of calls.
    pub(super) fn describe(&self, tally: &mut Tally) {
        let profile = self.profile;
        match tally.owner {
            Owner::Kernel(name) => {
                tally.name = profile.names.get(name).into();
                tally.calls = tally.dispatches;
            }
            Owner::Dispatch(index) => {
                let dispatch = &profile.dispatches[index];
                tally.name = profile.names.get(profile.launch(dispatch).name).into();
                tally.calls = 1;
                tally.dispatch_id = Some(dispatch.id);
            }
            Owner::Scope(node) => {
                tally.name = self.tree.path(profile, node);
                tally.calls = self.tree.calls(node);
            }
            Owner::Group(index) => {
                if let Some(grouping) = self.grouping {
                    tally.name = grouping.names[index as usize].clone();
                    tally.calls = if grouping.is_sequence {
                        1
                    } else {
                        tally.dispatches
                    };
                }
            }
            Owner::Gpu => {
                tally.name = profile.gpus[usize::from(tally.gpu)].name.clone();
                tally.calls = tally.dispatches.max(1);
            }
            Owner::Idle | Owner::OutsideScopes | Owner::LeftOut(_) => tally.name = NO_KERNEL.into(),
        }
    }
}

/// The tallies of one GPU.
pub(super) struct GpuTallies<'a> {
    pub(super) ownership: Ownership<'a>,
    pub(super) gpu: u16,
    pub(super) tallies: Vec<Tally>,
    index_of_owner: HashMap<Owner, usize>,
}

impl<'a> GpuTallies<'a> {
    pub(super) fn new(ownership: Ownership<'a>, gpu: u16) -> Self {
        Self {
            ownership,
            gpu,
            tallies: Vec::new(),
            index_of_owner: HashMap::default(),
        }
    }

    /// Updates the tallies that get what an owner counts, and adds those that are new.
    pub(super) fn update(&mut self, owner: Owner, mut update: impl FnMut(&mut Tally)) {
        self.ownership.for_each_tallied(owner, |owner| {
            let index = *self.index_of_owner.entry(owner).or_insert_with(|| {
                self.tallies.push(Tally::new(owner, self.gpu));
                self.tallies.len() - 1
            });
            update(&mut self.tallies[index]);
        });
    }

    /// Returns the indices of the tallies that get what an owner counts.
    pub(super) fn indices_for(&self, owner: Owner) -> Vec<usize> {
        let mut indices = Vec::new();
        self.ownership.for_each_tallied(owner, |owner| {
            indices.extend(self.index_of_owner.get(&owner));
        });
        indices
    }
}
