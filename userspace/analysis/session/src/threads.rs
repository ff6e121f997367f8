//! Starts the threads that read and analyse captures.

use std::error::Error as _;
use std::sync::LazyLock;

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
