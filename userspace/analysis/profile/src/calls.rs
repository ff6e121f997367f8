//! What the host did: its calls of HIP, HSA and RCCL, and the operators of a framework.
//!
//! A dispatch or a copy is tied to its call by value, and not by an index: the call is the one on
//! the launching thread that starts at the time of the launch. The tie thus survives any merge or
//! selection, and plain SQL can follow it.

use crate::model::{Name, Span};

/// The layer that a function of the host belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Api {
    /// A function written in Python.
    Python,
    /// An operator of a framework, such as `aten::mm`.
    Operator,
    /// The library of collectives.
    Rccl,
    /// The HIP runtime.
    Hip,
    /// The HSA runtime, which HIP calls.
    Hsa,
    /// Any other library that was traced.
    Other,
}

impl Api {
    const ALL: [Self; 6] = [
        Self::Python,
        Self::Operator,
        Self::Rccl,
        Self::Hip,
        Self::Hsa,
        Self::Other,
    ];

    /// Returns the word for the layer in a recording and in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Operator => "operator",
            Self::Rccl => "rccl",
            Self::Hip => "hip",
            Self::Hsa => "hsa",
            Self::Other => "other",
        }
    }

    /// Returns the layer whose word a text starts with, as `HIP_RUNTIME_API` and `hipMalloc` do.
    pub(crate) fn from_prefix(text: &str) -> Self {
        // RCCL's functions have the names of NCCL's.
        if starts_with_ignoring_case(text, "nccl") {
            return Self::Rccl;
        }
        let mut apis = Self::ALL.into_iter();
        let found = apis.find(|api| starts_with_ignoring_case(text, api.name()));
        found.unwrap_or(Self::Other)
    }
}

pub(crate) fn starts_with_ignoring_case(text: &str, prefix: &str) -> bool {
    let start = text.get(..prefix.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// What calls have in common: their function, the shapes of its inputs, and their thread.
///
/// Millions of calls share a few of these, so each is stored once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct HostFunction {
    /// The layer that the function belongs to.
    pub api: Api,
    /// The function's name.
    pub name: Name,
    /// An operator's tensors, such as `bf16[141,512] bf16[512,2048].T`, if they were recorded.
    pub inputs: Option<Name>,
    /// The process, or 0 if it is unknown.
    pub pid: u32,
    /// The thread.
    pub tid: u32,
}

impl HostFunction {
    /// Returns the function with its names as handles of another table of names.
    pub(crate) fn renamed(self, mut rename: impl FnMut(Name) -> Name) -> Self {
        Self {
            name: rename(self.name),
            inputs: self.inputs.map(rename),
            ..self
        }
    }
}

/// One call of a function on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// The start time.
    pub start_ns: u64,
    /// The end time, which is never before the start.
    pub end_ns: u64,
    /// An index into the profile's functions.
    pub function: u32,
    /// The id by which the profiler ties the call to its kernels. Only an import needs it.
    pub(crate) correlation: u32,
}

impl Call {
    pub(crate) fn span(&self) -> Span {
        Span::new(self.start_ns, self.end_ns)
    }
}
