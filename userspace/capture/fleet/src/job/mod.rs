//! Adds up what each job uses of its GPUs.
//!
//! A job's [`Account`] is a file in the [`Store`], and nothing of it lives in any process. Whoever
//! has a newer reading of the GPUs advances the account by it:
//!
//! ```text
//! gpmu job start      gpmu serve, at each interval     (restarting)      gpmu job stop
//!       |           |     |     |     |     |                       |     |     |
//!       +-----------+-----+-----+-----+-----+-----------------------+-----+-----+
//!                         sampled                     a gap             sampled
//! ```
//!
//! The GPU's own counters of energy, throttling and errors span a gap. The busy share, the peaks
//! and the metrics are known only of the sampled time, and the [`Summary`] says how much that is.
//! Only an exporter sees most resets, so `stop` waits for its next reading, and takes the resets
//! from that.

mod account;
mod id;
mod reading;
mod store;
mod summary;
mod tally;

pub use self::account::Account;
pub use self::id::{IdError, JobId};
pub use self::store::{DEFAULT_DIRECTORY, JobError, Started, Store};
pub use self::summary::{DeviceUse, Energy, MetricMean, Summary};
