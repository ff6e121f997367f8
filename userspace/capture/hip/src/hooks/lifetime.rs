//! The hooks that follow the loading of code, and ROCr's own start and end.

use std::ffi::c_void;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use crate::hsa::executable;
use crate::hsa::table::{self, Tables};
use crate::hsa::types::{STATUS_SUCCESS, Status};
use crate::kernels::Executable;
use crate::process::{self, with_tracer};

/// How many calls of `hsa_init` have had no `hsa_shut_down`.
static USERS: AtomicI64 = AtomicI64::new(0);

pub(super) fn install(tables: &Tables) {
    // The tracer is loaded during the first call.
    USERS.store(1, SeqCst);
    tables.replace(table::INIT, init);
    tables.replace(table::SHUT_DOWN, shut_down);
    tables.replace(table::EXECUTABLE_FREEZE, freeze);
    tables.replace(table::EXECUTABLE_DESTROY, destroy);
}

unsafe extern "C" fn init() -> Status {
    // SAFETY: The call is passed on as it came.
    let status = unsafe { table::INIT.original()() };
    if status == STATUS_SUCCESS {
        USERS.fetch_add(1, SeqCst);
    }
    status
}

/// ROCr refuses all calls by the time that it calls `OnUnload`, so the times are read before.
unsafe extern "C" fn shut_down() -> Status {
    if USERS.fetch_sub(1, SeqCst) == 1 {
        process::drain();
    }
    // SAFETY: The call is passed on as it came.
    unsafe { table::SHUT_DOWN.original()() }
}

unsafe extern "C" fn freeze(executable: Executable, options: *mut c_void) -> Status {
    // SAFETY: The call is passed on as it came.
    let status = unsafe { table::EXECUTABLE_FREEZE.original()(executable, options) };
    if status == STATUS_SUCCESS && process::is_installed() {
        // SAFETY: The executable has just been frozen.
        let objects = unsafe { executable::code_objects(executable) };
        // SAFETY: The executable is frozen.
        let kernels = unsafe { executable::kernels(executable) };
        with_tracer(|tracer| tracer.load(executable, objects, kernels));
    }
    status
}

unsafe extern "C" fn destroy(executable: Executable) -> Status {
    with_tracer(|tracer| tracer.unload(executable));
    // SAFETY: The call is passed on as it came.
    unsafe { table::EXECUTABLE_DESTROY.original()(executable) }
}
