//! Planning the fewest groups of counters.

use std::collections::BTreeSet;

use pmu_core::chip::Arch;
use pmu_core::counter::{Counter, CounterSet};

use crate::Formula;
#[allow(deprecated)]
pub use crate::compat::Group;

/// How many placements the search tries after its first answer. Real requests need far fewer.
const STEPS: usize = 20_000;

/// Counters that are counted together.
pub type CounterGroup = BTreeSet<Counter>;

/// What limits a group.
pub struct Limits<'a> {
    /// The chip, whose slots do.
    pub arch: Arch,
    /// Counters that others keep running meanwhile. They must leave room for each item.
    pub reserved: &'a CounterGroup,
    /// Any other limit.
    pub allows: &'a dyn Fn(&CounterGroup) -> bool,
}

impl Limits<'_> {
    /// Whether these counters can be counted at once.
    pub fn fits(&self, group: &CounterGroup) -> bool {
        let mut set = CounterSet::new(self.arch);
        group
            .union(self.reserved)
            .all(|&counter| set.insert(counter))
            && (self.allows)(group)
    }

    /// No plan has fewer groups than its fullest block needs.
    fn fewest(&self, items: &[CounterGroup]) -> usize {
        let all: CounterGroup = items.iter().flatten().copied().collect();
        let needed = |counter: &Counter| {
            let in_block = all.iter().filter(|other| other.block == counter.block);
            let width: usize = in_block
                .map(|other| usize::from(other.width(self.arch)))
                .sum();
            width.div_ceil(counter.spec(self.arch).map_or(1, |spec| spec.slots.into()))
        };
        all.iter().map(needed).max().unwrap_or(0)
    }
}

/// Splits the inputs of a formula, which have these counters, into sets that each fit. That is one
/// set if it can be; otherwise the largest parts of the expression, and so its ratios, stay whole.
fn split(formula: &Formula, counters: &[Counter], limits: &Limits<'_>) -> Vec<BTreeSet<usize>> {
    let mut parts: Vec<BTreeSet<usize>> = formula
        .inputs_of_steps()
        .into_iter()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
    let (mut sets, mut placed) = (Vec::new(), BTreeSet::new());
    for part in parts {
        let fresh: BTreeSet<usize> = &part - &placed;
        if !fresh.is_empty()
            && (part.len() == 1
                || limits.fits(&part.iter().map(|&input| counters[input]).collect()))
        {
            placed.extend(&fresh);
            sets.push(fresh);
        }
    }
    sets
}

/// The groups that count some formulas.
#[derive(Clone, Debug)]
pub struct Packing {
    /// The counters of each group.
    pub groups: Vec<CounterGroup>,
    /// For each formula, the group that counts each input.
    pub homes: Vec<Vec<usize>>,
}

impl Packing {
    /// Plans the fewest groups for formulas, each given with its [counters](Formula::counters).
    pub fn new(wanted: &[(&Formula, Vec<Counter>)], limits: &Limits<'_>) -> Self {
        let (mut items, mut users) = (Vec::<CounterGroup>::new(), Vec::new());
        for (number, (formula, counters)) in wanted
            .iter()
            .enumerate()
            .filter(|(_, (formula, counters))| formula.inputs.len() == counters.len())
        {
            for inputs in split(formula, counters, limits) {
                items.push(inputs.iter().map(|&input| counters[input]).collect());
                users.push((number, inputs));
            }
        }
        let groups = pack(&items, limits);
        let mut homes: Vec<_> = wanted
            .iter()
            .map(|(_, counters)| vec![0; counters.len()])
            .collect();
        for (item, (number, inputs)) in items.iter().zip(users) {
            let home = groups
                .iter()
                .position(|group| item.is_subset(group))
                .unwrap_or_default();
            inputs
                .into_iter()
                .for_each(|input| homes[number][input] = home);
        }
        Self { groups, homes }
    }
}

struct Search<'a> {
    limits: &'a Limits<'a>,
    items: Vec<&'a CounterGroup>,
    best: Vec<CounterGroup>,
    fewest: usize,
    steps: usize,
}

impl Search<'_> {
    /// The groups that could take an item, with what each would become, least growth first.
    fn homes(&self, groups: &[CounterGroup], item: &CounterGroup) -> Vec<(usize, CounterGroup)> {
        let grown = groups.iter().map(|group| group | item).enumerate();
        let mut homes: Vec<_> = grown.filter(|(_, grown)| self.limits.fits(grown)).collect();
        homes.sort_by_key(|(index, grown)| grown.len() - groups[*index].len());
        homes
    }

    fn improve(&mut self, groups: &mut Vec<CounterGroup>, next: usize) {
        if groups.len() >= self.best.len() || self.best.len() <= self.fewest || self.steps == 0 {
            return;
        }
        self.steps -= 1;
        let Some(&item) = self.items.get(next) else {
            return self.best.clone_from(groups);
        };
        for (index, grown) in self.homes(groups, item) {
            let before = std::mem::replace(&mut groups[index], grown);
            self.improve(groups, next + 1);
            // A group that holds the item already is as good a home as any.
            if std::mem::replace(&mut groups[index], before) == groups[index] {
                return;
            }
        }
        groups.push(item.clone());
        self.improve(groups, next + 1);
        groups.pop();
    }
}

/// The fewest groups such that each item lies wholly inside one. Each item must fit by itself.
///
/// A greedy plan is improved by a search of bounded length, so this always ends.
pub fn pack(items: &[CounterGroup], limits: &Limits<'_>) -> Vec<CounterGroup> {
    let mut sorted: Vec<&CounterGroup> = items.iter().filter(|item| !item.is_empty()).collect();
    sorted.sort_by_key(|&item| (std::cmp::Reverse(item.len()), item));
    sorted.dedup();
    let mut search = Search {
        limits,
        items: sorted,
        best: Vec::new(),
        fewest: limits.fewest(items),
        steps: STEPS,
    };
    for item in search.items.clone() {
        match search.homes(&search.best, item).into_iter().next() {
            Some((index, grown)) => search.best[index] = grown,
            None => search.best.push(item.clone()),
        }
    }
    // The search recurses once for each item.
    if search.items.len() <= 256 {
        search.improve(&mut Vec::new(), 0);
    }
    search.best
}
