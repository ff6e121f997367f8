//! The timeline of a recording: what the host and the GPUs did, and the plots beside that.
//!
//! Times are nanoseconds on the recording's own clock. Only requests and answers count from its
//! start.
//!
//! | Module | Job |
//! |---|---|
//! | `index` | Holds what the others have worked out |
//! | `items` | Says what each step, scope, call, dispatch and copy is called, and when it was |
//! | `groups` | Deals the items out into the tracks of each thread and GPU |
//! | `launches` | Finds the work that a thread launched in some time |
//! | `search` | Finds the items that have a name |
//! | `plots` | Lists the metrics, sensors and counters of a GPU |
//! | `samples` | Reads as many of their samples as a picture needs |

pub(crate) mod groups;
pub(crate) mod index;
pub(crate) mod items;
pub(crate) mod launches;
pub(crate) mod plots;
pub(crate) mod samples;
pub(crate) mod search;
