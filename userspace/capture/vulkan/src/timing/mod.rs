//! Times a device's dispatches and copies.
//!
//! The layer writes a timestamp before and after each such command, into query pools of its own.
//! Behind each submit of the program it makes another, which copies those queries into a page of
//! the host's memory and resets them:
//!
//! ```text
//! the program's submit   T dispatch T  barrier  T copy T     → the program's fence
//! the layer's submit     copy the queries, reset them        → the layer's fence
//! ```
//!
//! Each execution of a command buffer thus has a page of its own, however soon the next follows.
//! The copy never waits for a query: one that is not there is counted as lost. The device's thread
//! looks at the layer's fences, and reports what is in the pages.
//!
//! | Module | Job |
//! |---|---|
//! | `timer` | All that the layer keeps in order to time a device |
//! | `buffers` | The sizes and places of the program's buffers |
//! | `storage` | Query pools and pages |
//! | `recording` | Writes timestamps into one of the program's command buffers |
//! | `script` | What some command buffers do, and where their times are |
//! | `submit` | The layer's own submits |
//! | `queue`, `ticket` | The submits that have not been reported |
//! | `calibration` | Compares the GPU's clock with the host's |
//! | `clock`, `labels`, `timeline`, `kernels` | Turn what has ended into reports |

#[forbid(unsafe_code)]
mod buffers;
mod calibration;
#[forbid(unsafe_code)]
mod clock;
#[forbid(unsafe_code)]
mod kernels;
#[forbid(unsafe_code)]
mod labels;
mod queue;
mod recording;
mod script;
mod storage;
mod submit;
#[cfg(test)]
mod tests;
#[forbid(unsafe_code)]
mod ticket;
#[forbid(unsafe_code)]
mod timeline;
mod timer;

pub(crate) use self::buffers::Place;
pub(crate) use self::labels::LabelEvent;
pub(crate) use self::recording::{Command, Recording};
pub(crate) use self::submit::Submit;
pub(crate) use self::timer::Timer;
