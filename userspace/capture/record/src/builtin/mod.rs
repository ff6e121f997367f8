//! The recorder's side of the built-in tracer, which ROCr loads into the program.
//!
//! | Module | Job |
//! |---|---|
//! | `library` | Has the program load the tracer |
//! | `connection` | Reads what one process sends, and answers it |
//! | `plan` | Says what is counted for each dispatch, and builds the jobs for that |
//! | `intake`, `warnings` | Add what was sent to the profile, and say what is missing |

mod connection;
mod intake;
mod library;
mod plan;
mod server;
mod warnings;

pub use self::connection::{Message, serve};
pub use self::intake::Intake;
pub use self::plan::{GpuPlan, Plan};
pub(crate) use self::server::BuiltinTracer;
