//! The threads that draw.
//!
//! Drawing has a pool of its own. In rayon's global pool, a picture would queue behind the analysis
//! of a large trace, which takes seconds and starts at the same moment.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The pool is `None` if the system refused to start its threads.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| ThreadPoolBuilder::new().build().ok());

/// Applies `job` to each item on all cores, and returns the results in the order of the items.
pub(crate) fn map<Item: Send, Output: Send>(
    items: Vec<Item>,
    job: impl Fn(Item) -> Output + Send + Sync,
) -> Vec<Output> {
    match &*POOL {
        Some(pool) => pool.install(|| items.into_par_iter().map(job).collect()),
        None => items.into_iter().map(job).collect(),
    }
}
