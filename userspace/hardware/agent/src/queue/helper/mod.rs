//! A child process that holds a KFD queue for one session.
//!
//! KFD ties much to the life of a process, and none of it can be undone from inside:
//!
//! - After any GPU is reset, KFD never again runs a queue of a process that had opened it.
//! - A reset unmaps the doorbells, so the next job kills the process with `SIGBUS`.
//! - No GPU can change its partition mode while a process that has opened KFD lives.
//! - KFD's profiler lock and the XNACK mode last as long as the process.
//!
//! The agent therefore never opens KFD itself. It starts a *helper*, sends it each job, and gets
//! the results back, in one exchange for each poll. The helper ends when its standard input, which
//! is a socket, is closed.

mod child;
mod command;
mod messages;
mod parent;

pub use self::child::serve;
pub use self::command::HelperCommand;
pub(super) use self::parent::HelperQueue;
