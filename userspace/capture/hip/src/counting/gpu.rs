//! Gives the dispatches on one GPU their turns.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::jobs::Jobs;
use super::turn::TurnFile;
use crate::packet::Signal;
use crate::runtime::Runtime;
use crate::timing::{InFlight, SignalPool, is_complete};

/// If a dispatch has waited this long while no other began or ended, it may be what the kernel on
/// the GPU waits for. Counting is then given up, so that the program does not hang.
pub(super) const TURN_TIMEOUT: Duration = Duration::from_secs(10);

/// A dispatch behind its gate.
pub(super) struct Gated {
    pub(super) dispatch: InFlight,
    /// The group of counters whose jobs are around the dispatch, if it is counted.
    pub(super) group: Option<usize>,
    /// The GPU completes this when the dispatch could run.
    pub(super) ready: Signal,
    /// The GPU then waits until the tracer sets this to 0.
    pub(super) gate: Signal,
    /// The GPU completes this when the results have been written.
    pub(super) done: Signal,
}

impl Gated {
    fn has_ended(&self, runtime: &dyn Runtime) -> bool {
        match self.group {
            Some(_) => is_complete(runtime, self.done),
            None => is_complete(runtime, self.dispatch.signal),
        }
    }

    fn open(&self, runtime: &dyn Runtime) {
        runtime.set_signal(self.gate, 0);
    }

    fn finish(self, signals: &mut SignalPool) -> InFlight {
        for signal in [self.ready, self.gate, self.done] {
            signals.give_back(signal);
        }
        self.dispatch
    }
}

pub(super) struct GatedQueue {
    pub(super) jobs: Jobs,
    /// The dispatches that have not ended, the oldest first.
    pub(super) dispatches: VecDeque<Gated>,
    /// Whether all gates have been opened, since nothing is counted any more.
    is_released: bool,
}

impl GatedQueue {
    pub(super) fn new(jobs: Jobs) -> Self {
        Self {
            jobs,
            dispatches: VecDeque::new(),
            is_released: false,
        }
    }

    fn release(&mut self, runtime: &dyn Runtime) {
        if !std::mem::replace(&mut self.is_released, true) {
            for gated in &self.dispatches {
                gated.open(runtime);
            }
        }
    }
}

/// What a look at a GPU has shown.
#[derive(PartialEq, Eq)]
pub(super) enum Progress {
    Fine,
    /// A dispatch has waited for [`TURN_TIMEOUT`], and counting has been given up.
    Stuck,
}

/// The queues of this process on one GPU.
pub(super) struct GatedGpu {
    pub(super) buffer_dwords: usize,
    turn_file: TurnFile,
    /// The queues, by their numbers.
    pub(super) queues: BTreeMap<u32, GatedQueue>,
    /// The number of the queue whose oldest dispatch has the turn.
    running: Option<u32>,
    /// Since when a dispatch has been ready, and none has had a turn.
    waiting_since: Option<Instant>,
    /// Whether nothing more is counted on this GPU.
    pub(super) is_stopped: bool,
}

impl GatedGpu {
    pub(super) fn new(buffer_dwords: usize, turn_file: TurnFile) -> Self {
        Self {
            buffer_dwords,
            turn_file,
            queues: BTreeMap::new(),
            running: None,
            waiting_since: None,
            is_stopped: false,
        }
    }

    /// Stops counting, in every process, since kernels of this one will run out of turn.
    pub(super) fn abandon(&mut self) {
        self.turn_file.abandon();
        self.is_stopped = true;
    }

    /// Ends a turn or gives the next one, and adds the dispatches that have ended to `ended`.
    pub(super) fn advance(
        &mut self,
        runtime: &dyn Runtime,
        signals: &mut SignalPool,
        now: Instant,
        ended: &mut Vec<InFlight>,
    ) -> Progress {
        let mut progress = Progress::Fine;
        if let Some(gated) = self.end_turn(runtime) {
            // The next turn is left to the next look, so that another process can take it.
            ended.push(gated.finish(signals));
        } else if !self.is_stopped {
            progress = self.give_turn(runtime, now);
        }
        if self.is_stopped {
            self.let_all_run(runtime, signals, ended);
        }
        progress
    }

    /// Returns the dispatch that has had the turn, with its results, if it has ended.
    fn end_turn(&mut self, runtime: &dyn Runtime) -> Option<Gated> {
        let queue = self.queues.get_mut(&self.running?)?;
        if !queue.dispatches.front()?.has_ended(runtime) {
            return None;
        }
        let mut gated = queue.dispatches.pop_front()?;
        let results = gated.group.map(|group| queue.jobs.disarm(group));
        self.is_stopped |= self.turn_file.is_abandoned();
        if !self.is_stopped {
            gated.dispatch.report.results = results;
        }
        self.turn_file.give_up();
        self.running = None;
        self.waiting_since = None;
        Some(gated)
    }

    /// Lets the oldest dispatch run that is ready, if the GPU is free.
    fn give_turn(&mut self, runtime: &dyn Runtime, now: Instant) -> Progress {
        let Some(number) = self.oldest_ready_queue(runtime) else {
            return Progress::Fine;
        };
        if self.turn_file.is_abandoned() {
            self.is_stopped = true;
            return Progress::Fine;
        }
        if self.running.is_some() || !self.turn_file.try_take() {
            if now - *self.waiting_since.get_or_insert(now) < TURN_TIMEOUT {
                return Progress::Fine;
            }
            self.abandon();
            return Progress::Stuck;
        }

        self.running = Some(number);
        self.waiting_since = None;
        if let Some(queue) = self.queues.get_mut(&number) {
            let gated = &queue.dispatches[0];
            if let Some(group) = gated.group {
                queue.jobs.arm(group);
            }
            gated.open(runtime);
        }
        Progress::Fine
    }

    fn oldest_ready_queue(&self, runtime: &dyn Runtime) -> Option<u32> {
        let reports = self
            .queues
            .values()
            .filter_map(|queue| queue.dispatches.front())
            .filter(|gated| is_complete(runtime, gated.ready))
            .map(|gated| &gated.dispatch.report);
        let waiting = reports.filter(|report| Some(report.queue) != self.running);
        Some(waiting.min_by_key(|report| report.id)?.queue)
    }

    /// Opens the gates, and takes what has ended. The queue that has the turn still has a job in
    /// place, so its further dispatches wait until that has been taken out.
    fn let_all_run(
        &mut self,
        runtime: &dyn Runtime,
        signals: &mut SignalPool,
        ended: &mut Vec<InFlight>,
    ) {
        for (&number, queue) in &mut self.queues {
            if Some(number) == self.running {
                continue;
            }
            if !queue.is_released && !queue.dispatches.is_empty() {
                // Another process may be counting, and must know that these kernels disturb it.
                self.turn_file.abandon();
            }
            queue.release(runtime);
            let dispatches = &mut queue.dispatches;
            let count = dispatches
                .iter()
                .take_while(|gated| gated.has_ended(runtime));
            for gated in dispatches.drain(..count.count()) {
                ended.push(gated.finish(signals));
            }
        }
    }

    /// Opens every gate, for a tracer that will not be advanced again. The queue that has the turn
    /// may then run its job again, which is safe, as no other queue of any process will run one.
    pub(super) fn open_all_gates(&mut self, runtime: &dyn Runtime) {
        self.abandon();
        for queue in self.queues.values_mut() {
            queue.release(runtime);
        }
    }

    /// Removes a queue that has been destroyed, and returns how many of its dispatches had not
    /// ended.
    pub(super) fn remove_queue(&mut self, number: u32) -> usize {
        if self.running == Some(number) {
            self.running = None;
            self.turn_file.give_up();
        }
        self.waiting_since = None;
        let queue = self.queues.remove(&number);
        queue.map_or(0, |queue| queue.dispatches.len())
    }

    pub(super) fn dispatch_count(&self) -> usize {
        let queues = self.queues.values();
        queues.map(|queue| queue.dispatches.len()).sum()
    }
}
