//! The tree of scopes, and which of them launched each kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Tree;
use gpmu_profile::{Name, Profile, Scope};
use serde::Serialize;

/// Deeper scopes count as children of the one at this depth.
const MAX_DEPTH: usize = 64;

#[derive(Debug)]
struct Node {
    parent: Option<u32>,
    name: Name,
    calls: u64,
    total_ns: u64,
}

/// The scopes of a profile. Those with the same names from the root down are one node.
#[derive(Debug, Default)]
pub struct ScopeTree {
    nodes: Vec<Node>,
    /// For each thread: from each time on, its innermost scope.
    threads: BTreeMap<u32, Vec<(u64, Option<u32>)>>,
}

/// One scope, with all that is inside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ScopeTimes {
    /// The names from the outermost scope to it, with `/` between them.
    pub name: String,
    /// How often it was entered.
    pub calls: u64,
    /// The time spent in it.
    pub total_ns: u64,
    /// The dispatches that it launched.
    pub kernel_calls: Option<u64>,
    /// The sum of their durations.
    pub kernel_ns: Option<u64>,
}

impl ScopeTree {
    /// Nests the scopes of each thread.
    pub fn new(profile: &Profile) -> Self {
        let (mut tree, mut children, mut scopes) = (
            Self::default(),
            BTreeMap::new(),
            profile.scopes.iter().collect::<Vec<&Scope>>(),
        );
        scopes.sort_by_key(|scope| (scope.tid, scope.start_ns, Reverse(scope.end_ns)));
        for thread in scopes.chunk_by(|a, b| a.tid == b.tid) {
            let (mut open, mut changes) = (Vec::<(u64, u32)>::new(), Vec::new());
            for scope in thread.iter().map(Some).chain([None]) {
                while let Some(&(end, _)) = open
                    .last()
                    .filter(|(end, _)| scope.is_none_or(|scope| *end <= scope.start_ns))
                {
                    open.pop();
                    changes.push((end, open.last().map(|(_, node)| *node)));
                }
                let Some(scope) = scope else { break };
                let (parent, name) = (
                    open.get(MAX_DEPTH - 1)
                        .or(open.last())
                        .map(|(_, node)| *node),
                    scope.name,
                );
                let node = *children.entry((parent, name)).or_insert_with(|| {
                    tree.nodes.push(Node {
                        parent,
                        name,
                        calls: 0,
                        total_ns: 0,
                    });
                    tree.nodes.len() as u32 - 1
                });
                let Node {
                    calls, total_ns, ..
                } = &mut tree.nodes[node as usize];
                (*calls, *total_ns) = (
                    *calls + 1,
                    total_ns.saturating_add(scope.end_ns - scope.start_ns),
                );
                open.push((
                    open.last()
                        .map_or(scope.end_ns, |(end, _)| scope.end_ns.min(*end)),
                    node,
                ));
                changes.push((scope.start_ns, Some(node)));
            }
            tree.threads.insert(thread[0].tid, changes);
        }
        tree
    }

    /// A node and those around it, innermost first.
    pub(crate) fn lineage(&self, node: u32) -> impl Iterator<Item = u32> + '_ {
        std::iter::successors(Some(node), |&node| self.nodes.get(node as usize)?.parent)
    }

    pub(crate) fn path(&self, profile: &Profile, node: u32) -> String {
        let mut names: Vec<&str> = self
            .lineage(node)
            .map(|node| profile.names.get(self.nodes[node as usize].name))
            .collect();
        names.reverse();
        names.join("/")
    }

    pub(crate) fn calls(&self, node: u32) -> u64 {
        self.nodes[node as usize].calls
    }

    /// The innermost scope around a dispatch's launch, or around its start if the launch's time is not known.
    pub(crate) fn owner(&self, profile: &Profile, index: usize) -> Option<u32> {
        let dispatch = &profile.dispatches[index];
        let time = profile.launched(index).unwrap_or(dispatch.start_ns);
        let inside = |tid| {
            let changes: &Vec<_> = self.threads.get(&tid)?;
            changes[..changes.partition_point(|(from, _)| *from <= time)]
                .last()?
                .1
        };
        inside(profile.launch(dispatch).tid).or_else(|| inside(0))
    }

    /// The spans in which each node was a thread's innermost.
    pub(crate) fn own_spans(&self) -> impl Iterator<Item = (u64, u64, u32)> + '_ {
        self.threads.values().flat_map(|changes| {
            changes
                .windows(2)
                .filter_map(|pair| Some((pair[0].0, pair[1].0, pair[0].1?)))
        })
    }

    /// Each scope, followed by those inside it.
    pub fn times(&self, profile: &Profile) -> Vec<ScopeTimes> {
        let none = (!profile.dispatches.is_empty()).then_some(0);
        let row = |(index, node): (u32, &Node)| ScopeTimes {
            name: self.path(profile, index),
            calls: node.calls,
            total_ns: node.total_ns,
            kernel_calls: none,
            kernel_ns: none,
        };
        let mut rows: Vec<ScopeTimes> = (0..).zip(&self.nodes).map(row).collect();
        for (index, dispatch) in profile
            .dispatches
            .iter()
            .enumerate()
            .filter(|_| !self.nodes.is_empty())
        {
            for node in self
                .owner(profile, index)
                .into_iter()
                .flat_map(|node| self.lineage(node))
            {
                let row = &mut rows[node as usize];
                row.kernel_calls = row.kernel_calls.map(|calls| calls + 1);
                row.kernel_ns = row
                    .kernel_ns
                    .map(|ns| ns.saturating_add(dispatch.duration_ns().unwrap_or(0)));
            }
        }
        let mut rows: Vec<_> = (0..)
            .zip(rows)
            .map(|(node, row)| (self.lineage(node).collect::<Vec<_>>(), row))
            .collect();
        rows.sort_by(|(a, _), (b, _)| a.iter().rev().cmp(b.iter().rev()));
        rows.into_iter().map(|(_, row)| row).collect()
    }
}
