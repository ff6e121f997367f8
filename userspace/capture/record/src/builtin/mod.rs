//! The recorder's side of what `gpmu` has built in to load into a program: the HIP tracer and the
//! Vulkan layer.
//!
//! | Module | Job |
//! |---|---|
//! | `library` | Has the program load either |
//! | `socket`, `server` | Take the connections of its processes |
//! | `connection` | Reads what one process sends, and answers it |
//! | `plan` | Says what is counted for each dispatch, and builds the jobs for that |
//! | `intake`, `process` | Add what was sent to the profile |
//! | `warnings` | Says what is missing |

mod connection;
mod intake;
mod library;
mod plan;
mod process;
mod server;
mod socket;
pub(crate) mod warnings;

pub use self::connection::{Message, serve};
pub use self::intake::{Api, Intake, LocalGpu};
pub(crate) use self::library::Library;
pub use self::plan::{GpuPlan, Plan};
pub(crate) use self::server::BuiltinTracer;
pub(crate) use self::socket::{Peer, Socket};
