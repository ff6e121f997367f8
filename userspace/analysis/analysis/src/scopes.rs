//! The tree of a profile's scopes, and which scope launched each kernel.
//!
//! A profile has a flat list of scopes, each with a thread, a start and an end. A scope is inside
//! another if it starts while that one is open on the same thread. All scopes that have the same
//! names from the outermost down are one node of the tree.
//!
//! The debug labels of a Vulkan queue are scopes on the GPU's time, and have nodes of their own. A
//! dispatch can be both in a label and in a scope of the thread that submitted it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gpmu_profile::{Name, Profile, Scope};
use serde::Serialize;

#[doc(hidden)]
#[allow(deprecated)]
pub use crate::compat::Tree;

/// Scopes that are nested deeper count as children of the one at this depth.
const MAX_DEPTH: usize = 64;
/// The thread id of scopes that belong to a whole process.
const WHOLE_PROCESS: u32 = 0;

/// The index of a node in a [`ScopeTree`].
pub(crate) type NodeId = u32;

/// One scope, with all that is inside it: a row of `gpmu kernels --by scope`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ScopeTimes {
    /// The names from the outermost scope down to this one, with `/` between them.
    pub name: String,
    /// The number of times that the scope was entered.
    pub calls: u64,
    /// The time that threads spent in the scope, in nanoseconds.
    pub total_ns: u64,
    /// The number of dispatches that were launched in the scope, if the profile has any dispatches.
    pub kernel_calls: Option<u64>,
    /// The sum of the durations of those dispatches, in nanoseconds.
    pub kernel_ns: Option<u64>,
}

#[derive(Debug)]
struct Node {
    parent: Option<NodeId>,
    name: Name,
    calls: u64,
    total_ns: u64,
}

/// A moment at which the innermost scope of a thread changes.
#[derive(Debug)]
struct Transition {
    ns: u64,
    /// The innermost scope from this moment on, if any is open.
    innermost: Option<NodeId>,
}

/// Follows the scopes of one thread through time.
#[derive(Default)]
struct ThreadStack {
    /// The scopes that are open, outermost first.
    open: Vec<OpenScope>,
    transitions: Vec<Transition>,
}

struct OpenScope {
    node: NodeId,
    end_ns: u64,
}

impl ThreadStack {
    /// Closes the scopes that have ended by a moment.
    fn close_until(&mut self, ns: u64) {
        while let Some(&OpenScope { end_ns, .. }) = self.open.last() {
            if end_ns > ns {
                break;
            }
            self.open.pop();
            self.transitions.push(Transition {
                ns: end_ns,
                innermost: self.open.last().map(|scope| scope.node),
            });
        }
    }

    /// The parent of the next scope that opens.
    fn parent(&self) -> Option<NodeId> {
        let parent = self.open.get(MAX_DEPTH - 1).or(self.open.last());
        parent.map(|scope| scope.node)
    }

    fn open(&mut self, scope: &Scope, node: NodeId) {
        // A scope that outlasts the one around it is cut short, so that the scopes nest.
        let end_ns = match self.open.last() {
            Some(outer) => scope.end_ns.min(outer.end_ns),
            None => scope.end_ns,
        };
        self.open.push(OpenScope { node, end_ns });
        self.transitions.push(Transition {
            ns: scope.start_ns,
            innermost: Some(node),
        });
    }
}

/// The scopes of a profile as a tree.
#[derive(Debug, Default)]
pub struct ScopeTree {
    nodes: Vec<Node>,
    /// The transitions of each thread, by its id and in order of time.
    threads: BTreeMap<u32, Vec<Transition>>,
    has_labels: bool,
    /// The pairs of nodes that dispatches are in, sorted. Their ids follow those of the nodes.
    joins: Vec<Join>,
}

/// Stands for a label and a scope of the host together. It has no row of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Join {
    label: NodeId,
    host: NodeId,
}

impl ScopeTree {
    /// Nests the scopes of each thread of a profile.
    pub fn new(profile: &Profile) -> Self {
        let mut scopes: Vec<&Scope> = profile.scopes.iter().collect();
        // Of two scopes that start together, the longer is the outer one.
        scopes.sort_by_key(|scope| (scope.tid, scope.start_ns, Reverse(scope.end_ns)));

        let mut tree = Self::default();
        let mut node_of_child = BTreeMap::new();
        for scopes_of_thread in scopes.chunk_by(|a, b| a.tid == b.tid) {
            let mut stack = ThreadStack::default();
            for scope in scopes_of_thread {
                stack.close_until(scope.start_ns);
                let parent = stack.parent();
                let id = *node_of_child
                    .entry((parent, scope.name, scope.is_label()))
                    .or_insert_with(|| tree.add_node(parent, scope.name));
                let node = &mut tree.nodes[id as usize];
                node.calls += 1;
                node.total_ns = node.total_ns.saturating_add(scope.end_ns - scope.start_ns);
                stack.open(scope, id);
            }
            stack.close_until(u64::MAX);
            tree.threads
                .insert(scopes_of_thread[0].tid, stack.transitions);
        }
        tree.has_labels = scopes.iter().any(|scope| scope.is_label());
        if tree.has_labels {
            let dispatches = 0..profile.dispatches.len();
            let joins = dispatches.filter_map(|index| tree.join_of(profile, index));
            tree.joins = BTreeSet::from_iter(joins).into_iter().collect();
        }
        tree
    }

    fn add_node(&mut self, parent: Option<NodeId>, name: Name) -> NodeId {
        let id = self.nodes.len() as NodeId;
        self.nodes.push(Node {
            parent,
            name,
            calls: 0,
            total_ns: 0,
        });
        id
    }

    /// A node and the nodes around it, innermost first. A join gives those of both its nodes.
    pub(crate) fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> + '_ {
        let join_index = (node as usize).checked_sub(self.nodes.len());
        let innermost = match join_index.and_then(|index| self.joins.get(index)) {
            Some(join) => [Some(join.label), Some(join.host)],
            None => [Some(node), None],
        };
        let parent_of = |&node: &NodeId| self.nodes.get(node as usize)?.parent;
        innermost
            .into_iter()
            .flat_map(move |node| std::iter::successors(node, parent_of))
    }

    /// The nodes from the outermost scope down to a node.
    fn path_of_nodes(&self, node: NodeId) -> Vec<NodeId> {
        let mut path: Vec<NodeId> = self.ancestry(node).collect();
        path.reverse();
        path
    }

    /// The names from the outermost scope down to a node, with `/` between them.
    pub(crate) fn path(&self, profile: &Profile, node: NodeId) -> String {
        let name_of = |node: NodeId| profile.names.get(self.nodes[node as usize].name);
        let names: Vec<&str> = self.path_of_nodes(node).into_iter().map(name_of).collect();
        names.join("/")
    }

    pub(crate) fn calls(&self, node: NodeId) -> u64 {
        self.nodes[node as usize].calls
    }

    /// The innermost scope or label that the dispatch at an index is in, or the join of the two.
    pub(crate) fn launching_scope(&self, profile: &Profile, index: usize) -> Option<NodeId> {
        if let Some(join) = self.join_of(profile, index) {
            let position = self.joins.binary_search(&join).ok()?;
            return Some((self.nodes.len() + position) as NodeId);
        }
        self.label_of(profile, index)
            .or_else(|| self.host_scope_of(profile, index))
    }

    fn join_of(&self, profile: &Profile, index: usize) -> Option<Join> {
        Some(Join {
            label: self.label_of(profile, index)?,
            host: self.host_scope_of(profile, index)?,
        })
    }

    fn label_of(&self, profile: &Profile, index: usize) -> Option<NodeId> {
        if !self.has_labels {
            return None;
        }
        let dispatch = &profile.dispatches[index];
        let launch = profile.launch(dispatch);
        self.innermost_at(
            Scope::label_thread(launch.pid, launch.queue),
            dispatch.start_ns,
        )
    }

    /// The innermost scope around the launch of a dispatch. If the time of the launch is not known,
    /// the start of the dispatch stands in.
    fn host_scope_of(&self, profile: &Profile, index: usize) -> Option<NodeId> {
        let dispatch = &profile.dispatches[index];
        let ns = profile.launched(index).unwrap_or(dispatch.start_ns);
        self.innermost_at(profile.launch(dispatch).tid, ns)
            .or_else(|| self.innermost_at(WHOLE_PROCESS, ns))
    }

    /// Tells for each dispatch whether it was launched in the scope with this path, or in one
    /// inside that.
    pub fn launched_in(&self, profile: &Profile, path: &str) -> Vec<bool> {
        let nodes = 0..self.nodes.len() as NodeId;
        let is_named = Vec::from_iter(nodes.map(|node| self.path(profile, node) == path));
        let is_inside = |node: NodeId| self.ancestry(node).any(|outer| is_named[outer as usize]);
        (0..profile.dispatches.len())
            .map(|index| self.launching_scope(profile, index).is_some_and(is_inside))
            .collect()
    }

    fn innermost_at(&self, tid: u32, ns: u64) -> Option<NodeId> {
        let transitions = self.threads.get(&tid)?;
        let passed = transitions.partition_point(|transition| transition.ns <= ns);
        transitions[..passed].last()?.innermost
    }

    /// Each span of time in which a node was the innermost scope of a thread.
    pub(crate) fn innermost_spans(&self) -> impl Iterator<Item = (Range<u64>, NodeId)> + '_ {
        self.threads
            .values()
            .flat_map(|transitions| transitions.windows(2))
            .filter_map(|pair| Some((pair[0].ns..pair[1].ns, pair[0].innermost?)))
    }

    /// A row for each scope, followed by the rows of the scopes inside it.
    pub fn times(&self, profile: &Profile) -> Vec<ScopeTimes> {
        let launched = self.launched_in_each_node(profile);
        let has_dispatches = !profile.dispatches.is_empty();
        let mut order: Vec<NodeId> = (0..self.nodes.len() as NodeId).collect();
        order.sort_by_cached_key(|&node| self.path_of_nodes(node));

        let mut rows = Vec::with_capacity(order.len());
        for id in order {
            let node = &self.nodes[id as usize];
            let launched = launched[id as usize];
            rows.push(ScopeTimes {
                name: self.path(profile, id),
                calls: node.calls,
                total_ns: node.total_ns,
                kernel_calls: has_dispatches.then_some(launched.dispatches),
                kernel_ns: has_dispatches.then_some(launched.total_ns),
            });
        }
        rows
    }

    fn launched_in_each_node(&self, profile: &Profile) -> Vec<Launched> {
        let mut launched = vec![Launched::default(); self.nodes.len()];
        if self.nodes.is_empty() {
            return launched;
        }
        for (index, dispatch) in profile.dispatches.iter().enumerate() {
            let Some(innermost) = self.launching_scope(profile, index) else {
                continue;
            };
            let duration_ns = dispatch.duration_ns().unwrap_or(0);
            for node in self.ancestry(innermost) {
                let sums = &mut launched[node as usize];
                sums.dispatches += 1;
                sums.total_ns = sums.total_ns.saturating_add(duration_ns);
            }
        }
        launched
    }
}

/// The dispatches that were launched in a scope, or in the scopes inside it.
#[derive(Clone, Copy, Default)]
struct Launched {
    dispatches: u64,
    total_ns: u64,
}
