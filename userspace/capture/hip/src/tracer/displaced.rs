//! Keeps the program's own timing right.
//!
//! The GPU writes a dispatch's times into the tracer's signal. The program's signal gets those of
//! the barrier behind it, so `hipEventElapsedTime` and PyTorch's profiler would see kernels of no
//! length. When the program asks for the times of such a signal, it is given the dispatch's.

use std::collections::HashMap;
use std::ops::Range;

use crate::packet::Signal;
use crate::runtime::{Agent, Runtime};
use crate::timing::InFlight;

/// Where the times of a dispatch are.
enum Source {
    /// They are in this signal of the tracer's, or will be.
    Signal(Signal),
    /// They have been read, and the tracer's signal has another use now.
    Ticks(Range<u64>),
}

/// The program's signals that the tracer has taken off dispatches.
#[derive(Default)]
pub(super) struct DisplacedSignals(HashMap<Signal, Source>);

impl DisplacedSignals {
    pub(super) fn add(&mut self, dispatch: &InFlight) {
        if let Some(signal) = dispatch.program_signal {
            self.0.insert(signal, Source::Signal(dispatch.signal));
        }
    }

    /// Keeps the times of a dispatch whose signal goes back to the pool.
    pub(super) fn settle(&mut self, dispatch: &InFlight, ticks: Option<Range<u64>>) {
        let Some(program_signal) = dispatch.program_signal else {
            return;
        };
        // The program may have given its signal to a later packet since.
        let source = self.0.get(&program_signal);
        if !matches!(source, Some(&Source::Signal(signal)) if signal == dispatch.signal) {
            return;
        }
        match ticks {
            Some(ticks) => self.0.insert(program_signal, Source::Ticks(ticks)),
            None => self.0.remove(&program_signal),
        };
    }

    /// Forgets a signal that is destroyed, or that something other than a dispatch completes.
    pub(super) fn forget(&mut self, signal: Signal) {
        self.0.remove(&signal);
    }

    pub(super) fn ticks(
        &self,
        runtime: &dyn Runtime,
        agent: Agent,
        signal: Signal,
    ) -> Option<Range<u64>> {
        match self.0.get(&signal)? {
            Source::Signal(signal) => runtime.dispatch_ticks(agent, *signal),
            Source::Ticks(ticks) => Some(ticks.clone()),
        }
    }
}
