//! Where a link leads. `web/links.js` turns each destination into a change of the page's state.

use gpmu_session::Group;
use gpmu_session::table::{Link, TableId};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// The kinds of thing that a recording's timeline shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ItemKind {
    Step,
    Scope,
    HostCall,
    Dispatch,
    Copy,
}

/// One thing on a recording's timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, TS)]
pub(crate) struct Item {
    pub(crate) kind: ItemKind,
    /// The item's index among all those of its kind.
    pub(crate) index: u32,
}

/// The tabs of a kernel that can hold the evidence of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KernelTab {
    Sol,
    Memory,
    Panels,
    Counters,
    Code,
}

/// The views of a thread trace that a link can open.
#[derive(Clone, Copy, Debug, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TraceView {
    Code,
    Pipes,
    Global,
}

/// What a link opens. A run is given by its index, and is the open one if it is null.
#[derive(Clone, Debug, Serialize, TS)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Destination {
    /// A kernel, at one of its tabs, and with the figures of one of its GPUs.
    Kernel {
        name: String,
        tab: Option<KernelTab>,
        gpu: Option<String>,
    },
    /// One call of a kernel, by its index among the dispatches.
    Call { call: usize },
    /// The kernels of a step.
    Step { step: u32 },
    /// The kernels of a family.
    Family { name: String },
    /// The kernels that an operator launched.
    Operator { name: String },
    /// The kernels that were launched in a scope.
    Scope { name: String },
    /// The kernels of a GPU.
    Gpu { name: String },
    /// The timeline of one GPU, with some nanoseconds selected.
    Time { gpu: String, from: u64, to: u64 },
    /// The timeline, with one item selected.
    Item { item: Item },
    /// The timeline, with everything marked that has this name.
    Search { name: String },
    /// A view of a thread trace, for some of its cycles or for all.
    Trace {
        run: usize,
        view: TraceView,
        cycles: Option<[u64; 2]>,
    },
    /// The thread trace that has this number.
    RunNumber { number: u32 },
    /// An instruction, by the index of its line in the listing.
    Instruction { run: Option<usize>, line: u32 },
    /// The instruction at an address, such as `0x1f50`.
    Address { run: usize, address: String },
    /// The instructions of a class.
    Class { run: Option<usize>, name: String },
    /// A table of the summary.
    Table {
        #[ts(type = "string")]
        id: TableId,
    },
}

impl Destination {
    /// Returns the destination of a kernel, at whichever tab is open.
    pub(crate) fn kernel(name: impl Into<String>) -> Self {
        Self::Kernel {
            name: name.into(),
            tab: None,
            gpu: None,
        }
    }

    /// Returns where a table's row leads, if anywhere. `run` is the run that the table is about.
    pub(crate) fn of_link(link: &Link, run: Option<usize>) -> Option<Self> {
        Some(match link.clone() {
            Link::Kernel(name) => Self::kernel(name),
            Link::Instruction(line) => Self::Instruction { run, line },
            Link::Call(call) => Self::Call { call },
            Link::Group(Group::Family(name)) => Self::Family { name },
            Link::Group(Group::Operator(name)) => Self::Operator { name },
            Link::Group(Group::Scope(name)) => Self::Scope { name },
            Link::Gpu(name) => Self::Gpu { name },
            Link::Step(step) => Self::Step { step },
            Link::Time { gpu, offsets_ns } => Self::Time {
                gpu,
                from: offsets_ns.start,
                to: offsets_ns.end,
            },
            Link::Run(number) => Self::RunNumber { number },
            Link::Class(name) => Self::Class { run, name },
            Link::Metric(_) => return None,
        })
    }
}

/// A text that may be a link.
#[derive(Clone, Debug, Serialize, TS)]
pub(crate) struct LinkedText {
    pub(crate) text: String,
    pub(crate) link: Option<Destination>,
}

impl LinkedText {
    pub(crate) fn new(text: impl Into<String>, link: Destination) -> Self {
        Self {
            text: text.into(),
            link: Some(link),
        }
    }

    pub(crate) fn plain(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            link: None,
        }
    }
}
