//! Runs work again and again, on a thread for each kind.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

/// Starts threads that work on a shared value, for as long as that has another owner.
pub(super) struct Threads<'a, T> {
    shared: &'a Arc<T>,
    /// Each thread holds a copy of this sender until it has its first result.
    busy: Sender<()>,
    all_done: Receiver<()>,
}

impl<'a, T: Send + Sync + 'static> Threads<'a, T> {
    pub(super) fn new(shared: &'a Arc<T>) -> Self {
        let (busy, all_done) = mpsc::channel();
        Self {
            shared,
            busy,
            all_done,
        }
    }

    /// Calls `work` now and then once in each period. The thread is never joined,
    /// since it may be stuck in a read.
    pub(super) fn repeat(
        &self,
        name: &str,
        period: Duration,
        mut work: impl FnMut(&T) + Send + 'static,
    ) -> io::Result<()> {
        let weak = Arc::downgrade(self.shared);
        let mut busy = Some(self.busy.clone());
        thread::Builder::new().name(name.into()).spawn(move || {
            while let Some(shared) = weak.upgrade() {
                let start = Instant::now();
                work(&shared);
                drop(shared);
                drop(busy.take());
                // Work that takes longer than its period must not take a whole core.
                let elapsed = start.elapsed();
                thread::sleep(period.saturating_sub(elapsed).max(elapsed.min(period)));
            }
        })?;
        Ok(())
    }

    pub(super) fn wait_for_first_results(self, timeout: Duration) {
        drop(self.busy);
        // Nothing is ever sent. The wait ends when the last sender is dropped.
        let _ = self.all_done.recv_timeout(timeout);
    }
}
