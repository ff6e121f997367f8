//! Packing counters into the fewest groups.
//!
//! Each block has only a few slots, so not all counters can run at once. An *item* is a set of
//! counters that must run together, such as the two sides of a ratio. This is bin packing, except
//! that items can share counters. With 4 slots:
//!
//! ```text
//! items:   {a, b, c}   {a, d}   {e, f}   {b, e}
//! groups:  {a, b, c, d}   {b, e, f}
//! ```
//!
//! [`pack`] takes the items largest first, and puts each into the group that it enlarges least. It
//! then looks for a packing with fewer groups, by a depth-first search of bounded length.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use pmu_core::chip::Arch;
use pmu_core::counter::{Counter, CounterSet};

#[allow(deprecated)]
pub use crate::compat::Group;
use crate::formula::Formula;

/// How many placements the search tries. Real requests need far fewer.
const MAX_SEARCH_STEPS: usize = 20_000;
/// The search recurses once for each item, so more items than this get only the greedy packing.
const MAX_SEARCH_ITEMS: usize = 256;

/// Counters that are counted together.
pub type CounterGroup = BTreeSet<Counter>;

/// The limits on a group.
pub struct Limits<'a> {
    /// The architecture, which sets the number of slots in each block.
    pub arch: Arch,
    /// Counters that others keep running meanwhile. They must leave room for each item.
    pub reserved: &'a CounterGroup,
    /// Says whether a group is within any other limit.
    pub allows: &'a dyn Fn(&CounterGroup) -> bool,
}

impl Limits<'_> {
    /// Whether these counters can be counted at once.
    pub fn fits(&self, group: &CounterGroup) -> bool {
        let mut slots = CounterSet::new(self.arch);
        for &counter in group.union(self.reserved) {
            if !slots.insert(counter) {
                return false;
            }
        }
        (self.allows)(group)
    }

    /// The number of groups that the fullest block needs. No packing has fewer.
    fn lower_bound(&self, items: &[CounterGroup]) -> usize {
        let all: CounterGroup = items.iter().flatten().copied().collect();
        let mut bound = 0;
        for counter in &all {
            let slots = counter.spec(self.arch).map_or(1, |spec| spec.slots.into());
            let slots_needed: usize = all
                .iter()
                .filter(|other| other.block == counter.block)
                .map(|other| usize::from(other.width(self.arch)))
                .sum();
            bound = bound.max(slots_needed.div_ceil(slots));
        }
        bound
    }
}

/// The indices of some of a formula's inputs.
type InputSet = BTreeSet<usize>;

fn counters_of(inputs: &InputSet, counters: &[Counter]) -> CounterGroup {
    inputs.iter().map(|&input| counters[input]).collect()
}

/// Splits the inputs of a formula, which have these counters, into sets that each fit.
///
/// That is one set if it can be. Otherwise the largest subexpressions that fit stay whole, so that
/// `a / b + c / d` becomes `{a, b}` and `{c, d}`, and each ratio is of counts from the same time.
fn split_inputs(formula: &Formula, counters: &[Counter], limits: &Limits<'_>) -> Vec<InputSet> {
    let mut subexpressions = formula.inputs_of_steps();
    subexpressions.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
    subexpressions.dedup();
    let mut sets = Vec::new();
    let mut placed = InputSet::new();
    for inputs in subexpressions {
        let unplaced: InputSet = inputs.difference(&placed).copied().collect();
        if unplaced.is_empty() {
            continue;
        }
        if inputs.len() == 1 || limits.fits(&counters_of(&inputs, counters)) {
            placed.extend(&unplaced);
            sets.push(unplaced);
        }
    }
    sets
}

/// The groups that count some formulas.
#[derive(Clone, Debug)]
pub struct Packing {
    /// The counters of each group.
    pub groups: Vec<CounterGroup>,
    /// For each input of each formula, the index of the group that counts it.
    pub homes: Vec<Vec<usize>>,
}

/// The inputs of a formula that an item stands for.
struct ItemOwner {
    formula: usize,
    inputs: InputSet,
}

impl Packing {
    /// Plans the fewest groups for formulas, each given with its [counters](Formula::counters).
    pub fn new(wanted: &[(&Formula, Vec<Counter>)], limits: &Limits<'_>) -> Self {
        let mut items = Vec::new();
        let mut owners = Vec::new();
        let mut homes = Vec::new();
        for (index, (formula, counters)) in wanted.iter().enumerate() {
            homes.push(vec![0; counters.len()]);
            // A formula that was compiled for a recording has inputs that cannot be counted.
            if formula.inputs.len() != counters.len() {
                continue;
            }
            for inputs in split_inputs(formula, counters, limits) {
                items.push(counters_of(&inputs, counters));
                owners.push(ItemOwner {
                    formula: index,
                    inputs,
                });
            }
        }
        let groups = pack(&items, limits);
        for (item, owner) in items.iter().zip(owners) {
            let group = groups.iter().position(|group| item.is_subset(group));
            for input in owner.inputs {
                homes[owner.formula][input] = group.unwrap_or_default();
            }
        }
        Self { groups, homes }
    }
}

/// A group that can take an item.
struct Placement {
    /// The index of the group.
    index: usize,
    /// The group with the item added.
    enlarged: CounterGroup,
}

/// The groups that can take `item`. The one that it enlarges least comes first.
fn placements(groups: &[CounterGroup], item: &CounterGroup, limits: &Limits<'_>) -> Vec<Placement> {
    let mut placements = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let enlarged = group | item;
        if limits.fits(&enlarged) {
            placements.push(Placement { index, enlarged });
        }
    }
    placements.sort_by_key(|placement| placement.enlarged.len() - groups[placement.index].len());
    placements
}

fn pack_greedily(items: &[&CounterGroup], limits: &Limits<'_>) -> Vec<CounterGroup> {
    let mut groups = Vec::new();
    for &item in items {
        match placements(&groups, item, limits).into_iter().next() {
            Some(best) => groups[best.index] = best.enlarged,
            None => groups.push(item.clone()),
        }
    }
    groups
}

/// A branch-and-bound search for a packing with fewer groups than the best that is known.
struct Search<'a> {
    limits: &'a Limits<'a>,
    best: Vec<CounterGroup>,
    lower_bound: usize,
    steps_left: usize,
}

impl Search<'_> {
    /// Tries each way to add `items` to `groups`, which it leaves as it found them.
    fn place(&mut self, items: &[&CounterGroup], groups: &mut Vec<CounterGroup>) {
        let can_improve = groups.len() < self.best.len() && self.best.len() > self.lower_bound;
        if !can_improve || self.steps_left == 0 {
            return;
        }
        self.steps_left -= 1;
        let Some((&item, later_items)) = items.split_first() else {
            self.best.clone_from(groups);
            return;
        };
        for Placement { index, enlarged } in placements(groups, item, self.limits) {
            let held_item_already = enlarged.len() == groups[index].len();
            let original = std::mem::replace(&mut groups[index], enlarged);
            self.place(later_items, groups);
            groups[index] = original;
            // That placement cost nothing, so no other can be better.
            if held_item_already {
                return;
            }
        }
        groups.push(item.clone());
        self.place(later_items, groups);
        groups.pop();
    }
}

/// The fewest groups such that each item lies wholly inside one. Each item must fit by itself.
///
/// The search is bounded, so this always ends, but a very large request may not get the optimum.
pub fn pack(items: &[CounterGroup], limits: &Limits<'_>) -> Vec<CounterGroup> {
    let mut largest_first: Vec<&CounterGroup> =
        items.iter().filter(|item| !item.is_empty()).collect();
    largest_first.sort_by_key(|&item| (Reverse(item.len()), item));
    largest_first.dedup();
    let mut search = Search {
        limits,
        best: pack_greedily(&largest_first, limits),
        lower_bound: limits.lower_bound(items),
        steps_left: MAX_SEARCH_STEPS,
    };
    if largest_first.len() <= MAX_SEARCH_ITEMS {
        search.place(&largest_first, &mut Vec::new());
    }
    search.best
}
