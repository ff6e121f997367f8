//! The debug labels that are open on a queue.

use std::sync::Arc;

/// Labels that are nested deeper are left out.
const MAX_DEPTH: usize = 64;

/// What a program does with a label.
#[derive(Clone)]
pub(crate) enum LabelEvent {
    Begin(Arc<str>),
    End,
    /// A label that marks one point.
    Insert(Arc<str>),
}

pub(super) struct OpenLabel {
    pub(super) name: Arc<str>,
    /// This is `None` until a command inside the label has been timed.
    pub(super) start_ns: Option<u64>,
}

/// Labels that nest. Those of command buffers may stay open from one buffer to the next.
#[derive(Default)]
pub(super) struct LabelStack {
    /// The outermost is first.
    pub(super) open: Vec<OpenLabel>,
    /// How many more are open, and have been left out.
    too_deep: usize,
}

impl LabelStack {
    pub(super) fn begin(&mut self, name: Arc<str>) {
        if self.open.len() == MAX_DEPTH {
            self.too_deep += 1;
            return;
        }
        self.open.push(OpenLabel {
            name,
            start_ns: None,
        });
    }

    /// Returns the label that ends, unless it has been left out or has never begun.
    pub(super) fn end(&mut self) -> Option<OpenLabel> {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return None;
        }
        self.open.pop()
    }

    /// Returns the innermost label that has any text.
    pub(super) fn innermost(&self) -> Option<&Arc<str>> {
        let mut names = self.open.iter().rev().map(|label| &label.name);
        names.find(|name| !name.is_empty())
    }
}
