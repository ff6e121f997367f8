//! Times the copies that the program asks ROCr for.
//!
//! A copy keeps the program's own signal, so the program never waits for the tracer. The times are
//! read from that signal once its value has fallen, and at the latest when the program is about to
//! use it again.

use std::collections::HashMap;

use gpmu_link::Link;
use gpmu_wire::{Copy, Direction, Loss, Origin, Report};

use crate::packet::Signal;
use crate::runtime::{Gpu, Runtime};

/// ROCr's clock may be this far off. A copy that seems to start longer before it was asked for has
/// the times of the signal's last use.
const CLOCK_TOLERANCE_NS: u64 = 1_000_000;

/// A copy that the program has asked for.
pub(crate) struct CopyRequest {
    pub(crate) direction: Direction,
    pub(crate) bytes: u64,
    pub(crate) gpu: Option<Gpu>,
    pub(crate) origin: Origin,
}

struct PendingCopy {
    /// This is `None` if several copies share the signal, which has the times of only one.
    request: Option<CopyRequest>,
    /// The signal's value when the copy was asked for.
    value_before: i64,
    /// When ROCr's call returned, if it has.
    submitted_ns: Option<u64>,
}

impl PendingCopy {
    fn has_ended(&self, runtime: &dyn Runtime, signal: Signal) -> bool {
        runtime.signal_value(signal) < self.value_before
    }

    fn report(self, runtime: &dyn Runtime, signal: Signal, link: &mut Link) {
        let times = runtime.copy_ticks(signal);
        let times = times.map(|ticks| runtime.to_times(&ticks));
        let Some((request, times)) = self.request.zip(times) else {
            return link.lose(Loss::CopyTimes, 1);
        };
        if times.start_ns.saturating_add(CLOCK_TOLERANCE_NS) < request.origin.launched_ns {
            return link.lose(Loss::CopyTimes, 1);
        }
        if let Some(gpu) = &request.gpu {
            super::describe::gpu(link, gpu);
        }
        // ROCr may spend milliseconds in the call, as when it makes a queue for the first copy.
        // That time is the host's, and must not look as if the GPU had been slow to start.
        let handed_over_ns = self.submitted_ns.unwrap_or(u64::MAX).min(times.start_ns);
        let origin = Origin {
            launched_ns: request.origin.launched_ns.max(handed_over_ns),
            ..request.origin
        };
        link.send_event(&Report::Copy(Copy {
            direction: request.direction,
            bytes: Some(request.bytes),
            gpu: request.gpu.map(|gpu| gpu.id),
            origin,
            times,
        }));
    }
}

/// The copies that have not been reported, by their signals.
#[derive(Default)]
pub(super) struct Copies(HashMap<Signal, PendingCopy>);

impl Copies {
    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    /// Notes a copy that is about to be given to ROCr.
    pub(super) fn begin(
        &mut self,
        runtime: &dyn Runtime,
        signal: Signal,
        request: CopyRequest,
        link: &mut Link,
    ) {
        let value_before = runtime.signal_value(signal);
        // The signal of a single copy starts at 1, or at 2 if HIP will call a function after it.
        let mut is_shared = value_before > 2;
        if let Some(earlier) = self.0.remove(&signal) {
            is_shared = true;
            if earlier.has_ended(runtime, signal) {
                is_shared = earlier.request.is_none() && value_before > 0;
                earlier.report(runtime, signal, link);
            } else {
                link.lose(Loss::CopyTimes, 1);
            }
        }
        let copy = PendingCopy {
            request: (!is_shared).then_some(request),
            value_before,
            submitted_ns: None,
        };
        self.0.insert(signal, copy);
    }

    /// Notes when ROCr has accepted a copy.
    pub(super) fn confirm(&mut self, signal: Signal, now_ns: u64) {
        if let Some(copy) = self.0.get_mut(&signal) {
            copy.submitted_ns = Some(now_ns);
        }
    }

    /// Forgets a copy that ROCr has refused.
    pub(super) fn cancel(&mut self, signal: Signal) {
        self.0.remove(&signal);
    }

    /// Reports the copy that has a signal, since the program is about to change or destroy that.
    pub(super) fn release(&mut self, runtime: &dyn Runtime, signal: Signal, link: &mut Link) {
        match self.0.remove(&signal) {
            Some(copy) if copy.has_ended(runtime, signal) => copy.report(runtime, signal, link),
            Some(_) => link.lose(Loss::CopyTimes, 1),
            None => {}
        }
    }

    pub(super) fn report_ended(&mut self, runtime: &dyn Runtime, link: &mut Link) {
        let copies = self.0.iter();
        let ended = copies.filter(|&(&signal, copy)| copy.has_ended(runtime, signal));
        for signal in Vec::from_iter(ended.map(|(&signal, _)| signal)) {
            self.release(runtime, signal, link);
        }
    }
}
