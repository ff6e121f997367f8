//! The signals with which dispatches are timed, and a dispatch while it is on the GPU.

use std::sync::Arc;

use gpmu_wire::Dispatch;

use crate::kernels::Kernel;
use crate::packet::Signal;
use crate::runtime::Runtime;

/// The queues bound how many signals are in use. This limit only guards against a leak.
const MAX_SIGNALS: usize = 1 << 20;

/// A dispatch that has been put on a queue.
pub(crate) struct InFlight {
    /// What the recorder will be told. It gets its times when the dispatch has ended.
    pub(crate) report: Dispatch,
    pub(crate) kernel: Arc<Kernel>,
    /// The tracer's signal, which the dispatch completes.
    pub(crate) signal: Signal,
    /// The signal that the program had given the dispatch.
    pub(crate) program_signal: Option<Signal>,
}

/// Signals that are used again and again, since creating one is slow.
#[derive(Default)]
pub(crate) struct SignalPool {
    free: Vec<Signal>,
    created: usize,
}

impl SignalPool {
    /// Returns a signal with the value 1. The packet that completes it takes that to 0.
    pub(crate) fn take(&mut self, runtime: &dyn Runtime) -> Option<Signal> {
        let signal = match self.free.pop() {
            Some(signal) => signal,
            None if self.created < MAX_SIGNALS => {
                self.created += 1;
                runtime.create_signal()?
            }
            None => return None,
        };
        runtime.set_signal(signal, 1);
        Some(signal)
    }

    /// Takes back a signal that no packet refers to any more.
    pub(crate) fn give_back(&mut self, signal: Signal) {
        self.free.push(signal);
    }

    /// Destroys the signals that are not in use. Some builds of ROCr print how many a program has
    /// left when it ends.
    pub(crate) fn shrink(&mut self, runtime: &dyn Runtime) {
        self.created -= self.free.len();
        for signal in std::mem::take(&mut self.free) {
            runtime.destroy_signal(signal);
        }
    }
}

/// Returns whether the packet that has a signal of the pool has completed.
pub(crate) fn is_complete(runtime: &dyn Runtime, signal: Signal) -> bool {
    runtime.signal_value(signal) <= 0
}
