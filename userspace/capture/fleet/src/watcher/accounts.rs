//! Follows the accounts of the running jobs.

use std::time::Duration;

use super::trouble::{Log, Trouble};
use crate::job::{Account, Store};
use crate::snapshot::Snapshot;

/// Reads the accounts of the running jobs, and advances them if it has an interval.
pub(super) struct AccountKeeper {
    store: Store,
    interval: Option<Duration>,
    is_simulated: bool,
    trouble: Trouble,
}

impl AccountKeeper {
    pub(super) fn new(
        store: Store,
        interval: Option<Duration>,
        is_simulated: bool,
        log: Log,
    ) -> Self {
        Self {
            store,
            interval,
            is_simulated,
            trouble: Trouble::new("the accounts of jobs", log),
        }
    }

    /// Returns the accounts of the jobs that are running on this machine's GPUs.
    pub(super) fn update(&mut self, take_snapshot: impl Fn() -> Snapshot) -> Vec<Account> {
        let mut snapshot = None;
        let results = match self.interval {
            None => self.store.running(),
            Some(interval) => self.store.update_running(|account| {
                if account.is_current(self.is_simulated) {
                    let snapshot = snapshot.get_or_insert_with(&take_snapshot);
                    account.sample(&snapshot.gpus, interval);
                }
            }),
        };

        let mut accounts = Vec::new();
        let mut problem = None;
        for result in results.unwrap_or_else(|error| vec![Err(error)]) {
            match result {
                Ok(account) if account.is_current(self.is_simulated) => accounts.push(account),
                Ok(_) => {}
                Err(error) => problem = Some(error.to_string()),
            }
        }
        self.trouble.note(problem);
        accounts
    }
}
