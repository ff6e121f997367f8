//! Keeps track of how far the long steps of a command have come, so that a front end can show it.
//!
//! The libraries do not print. They [`begin`] a step and [`advance`] it from any thread, and the
//! front end looks at the [`current`] one from time to time. A step that begins inside another one
//! stands in for it until it ends.
//!
//! ```
//! let step = gpmu_progress::begin("Reading", 200);
//! gpmu_progress::advance(50);
//! assert_eq!(gpmu_progress::current().unwrap().fraction, Some(0.25));
//!
//! drop(step);
//! assert!(gpmu_progress::current().is_none());
//! ```
//!
//! This crate is internal to `gpmu`. Its interface may change in any release.
#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::RwLock;

/// The steps that have not ended, the outermost first.
static STEPS: RwLock<Vec<Arc<State>>> = RwLock::new(Vec::new());

struct State {
    label: String,
    total: u64,
    done: AtomicU64,
    began: Instant,
}

/// A step that is under way. It ends when this is dropped.
#[must_use = "the step ends when this is dropped"]
pub struct Step(Arc<State>);

impl Step {
    /// Says how many units are done in all, whatever was [added](advance) before.
    pub fn set_done(&self, units: u64) {
        self.0.done.store(units, Ordering::Relaxed);
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        STEPS.write().retain(|step| !Arc::ptr_eq(step, &self.0));
    }
}

/// What the innermost step is doing.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// The step's label.
    pub label: String,
    /// The part of the step that is done, from 0 to 1, if its size is known.
    pub fraction: Option<f64>,
    /// The time since the outermost step began.
    pub elapsed: Duration,
}

/// Begins a step that has `total` units of work, such as bytes. A total of 0 means that the size is
/// not known. The label is a phrase such as "Reading results.json".
pub fn begin(label: impl Into<String>, total: u64) -> Step {
    let state = Arc::new(State {
        label: label.into(),
        total,
        done: AtomicU64::new(0),
        began: Instant::now(),
    });
    STEPS.write().push(Arc::clone(&state));
    Step(state)
}

/// Adds finished units to the innermost step. This takes a lock, so call it for a batch of work.
pub fn advance(units: u64) {
    if let Some(step) = STEPS.read().last() {
        step.done.fetch_add(units, Ordering::Relaxed);
    }
}

/// Returns the progress of the innermost step, if any step is under way.
pub fn current() -> Option<Progress> {
    let steps = STEPS.read();
    let innermost = steps.last()?;
    let done = innermost.done.load(Ordering::Relaxed).min(innermost.total);
    Some(Progress {
        label: innermost.label.clone(),
        fraction: (innermost.total > 0).then(|| done as f64 / innermost.total as f64),
        elapsed: steps.first()?.began.elapsed(),
    })
}
