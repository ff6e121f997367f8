//! Named scopes for `gpmu record`. When nothing is recording, a scope costs two loads.
//!
//! ```
//! let _step = gpmu_scope::scope("step");
//! gpmu_scope::mark("loaded");
//! ```
//!
//! Each event is one line of JSON, which is appended at once to the file that `GPMU_EVENTS` names.
//! No event is lost when the program crashes, and there is no thread or buffer for `fork` to break.
//!
//! This library runs inside the user's program, so it depends on nothing but the C library. C and
//! C++ programs use it through `include/gpmu_scope.h`.

mod environment;
mod events;
mod ffi;
mod session;
mod tracer;

use std::marker::PhantomData;

pub use crate::events::{MAX_NAME, VARIABLE, follow_environment, is_recording, now_ns, send};
pub use crate::session::{init, report, shutdown};
#[doc(hidden)]
pub use crate::tracer::TRACER_VARIABLE;

/// An open scope. It ends when it is dropped.
#[must_use = "a scope ends when it is dropped"]
pub struct Scope {
    /// Whether the scope's beginning was recorded, so that its end must be too.
    began: bool,
    /// Scopes nest within a thread, so a scope must not be sent to another.
    thread_bound: PhantomData<*const ()>,
}

/// Begins a scope. The kernels that this thread launches before the scope ends belong to it.
#[inline]
pub fn scope(name: &str) -> Scope {
    let began = is_recording();
    if began {
        send("begin", name, "");
    }
    Scope {
        began,
        thread_bound: PhantomData,
    }
}

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        if self.began {
            send("end", "", "");
        }
    }
}

/// Records a named point in time.
#[inline]
pub fn mark(name: &str) {
    if is_recording() {
        send("mark", name, "");
    }
}
