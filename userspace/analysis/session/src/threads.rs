//! Starts the threads that read and analyse captures.

use std::error::Error as _;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use crate::error::Error;

/// The system's reason for refusing a thread, if it has. The global pool can be built only once.
static REFUSAL: LazyLock<Option<String>> = LazyLock::new(|| {
    let error = rayon::ThreadPoolBuilder::new().build_global().err()?;
    // An error without a cause only says that the pool is running already.
    Some(error.source()?.to_string())
});

/// Starts rayon's global pool. Left to start by itself, it panics if the system refuses a thread,
/// as it may in a container with many cores and a low limit on processes.
pub(crate) fn start() -> Result<(), Error> {
    match &*REFUSAL {
        Some(cause) => Err(Error::NoThreads {
            cause: cause.clone(),
        }),
        None => Ok(()),
    }
}

/// Returns how many items to work on together. With several for each core, uneven ones still keep
/// all cores busy.
pub(crate) fn batch_length() -> usize {
    const ITEMS_PER_CORE: usize = 4;
    ITEMS_PER_CORE * rayon::current_num_threads()
}

/// Returns the result of `work` for each item, which it gets on a thread for each core.
///
/// These are not rayon's threads. The work may wait for a result that another thread is computing
/// on rayon's, and would hang if it held them all meanwhile.
pub(crate) fn map_in_parallel<'a, Item: Sync, T: Send>(
    items: &'a [Item],
    work: &(impl Fn(&'a Item) -> T + Sync),
) -> Vec<T> {
    let next_index = AtomicUsize::new(0);
    let take_items = || {
        let mut results = Vec::new();
        loop {
            let index = next_index.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else {
                return results;
            };
            results.push((index, work(item)));
        }
    };
    let mut results = thread::scope(|scope| {
        let mut helpers = Vec::new();
        for _ in 1..rayon::current_num_threads().min(items.len()) {
            // If the system refuses a thread, the others do its share.
            helpers.extend(thread::Builder::new().spawn_scoped(scope, take_items));
        }
        let mut results = take_items();
        for helper in helpers {
            let outcome = helper.join();
            results.extend(outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
