//! The functions through which the tracer is started and ended.

use std::env;
use std::ffi::{c_char, c_int, c_void};
use std::sync::Once;

use gpmu_link::Link;
use gpmu_wire::Notice;

use crate::hsa::rocr::Rocr;
use crate::hsa::table::{Root, Tables};
use crate::hsa::types::{STATUS_SUCCESS, Status};
use crate::process::{self, with_tracer};
use crate::tracer::Tracer;
use crate::{hooks, os, roctx};

const SYSTEM_INFO_VERSION_MAJOR: u32 = 0;

/// When ROCr starts, it takes every library that is loaded and has this symbol for a tool. Tools
/// with lower numbers are started first, and so are nearer to the GPU.
#[unsafe(no_mangle)]
static HSA_AMD_TOOL_PRIORITY: u32 = 1000;

fn connect(tracer: &mut Tracer) {
    let wants_counts = env::var_os(gpmu_wire::COUNTS_VARIABLE).is_some_and(|value| value == "1");
    tracer.connect(Link::from_environment(), wants_counts);
}

/// Returns whether the process has loaded another copy of the tracer before this one, as when one
/// `gpmu record` runs another. Both would report each dispatch to the same recorder.
fn is_second_copy() -> bool {
    let first = os::global_symbol(c"gpmu_tracer_start");
    first.is_some_and(|first| !os::is_same_library(first, connect as *const c_void))
}

/// ROCr calls this when it starts. A tool that returned false would be unloaded.
///
/// # Safety
///
/// `root` must be ROCr's table of tables.
#[unsafe(export_name = "OnLoad")]
unsafe extern "C" fn on_load(root: *const Root, _: u64, _: u64, _: *const *const c_char) -> bool {
    // Without a recorder, as in a process that outlives the recording, ROCr is left as it is.
    if is_second_copy() || env::var_os(gpmu_wire::ADDRESS_VARIABLE).is_none() {
        return true;
    }
    // SAFETY: The caller guarantees the table, and the result is not kept.
    let tables = match unsafe { Tables::read(root) } {
        Ok(tables) => tables,
        Err(notice) => {
            Link::from_environment().close_with(notice);
            return true;
        }
    };
    let mut tracer = Tracer::new(Box::new(Rocr::new(&tables, hooks::on_marker)));
    connect(&mut tracer);
    if tracer.is_connected() && process::install(tracer).is_ok() {
        hooks::install(&tables);
        roctx::register_callback();
        register_handlers();
    }
    true
}

fn register_handlers() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: The library is linked so that it is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(process::forget)) };
        // HIP may never shut ROCr down, and if it does, that comes after the handlers of `exit`.
        // SAFETY: The library is linked so that it is never unloaded.
        unsafe { libc::atexit(process::drain) };
    });
}

/// ROCr calls this when it has begun to shut down.
#[unsafe(export_name = "OnUnload")]
extern "C" fn on_unload() {
    process::uninstall();
    hooks::forget_cooperative_queues();
}

/// Python's `multiprocessing` ends its workers with `_exit`, which runs no handlers. Where the
/// tracer is preloaded, this takes the place of the C library's function.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    process::drain();
    loop {
        // SAFETY: The call ends the process, and is all that the C library's `_exit` does.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

/// A program that records itself calls this once it has set the recorder's variables.
#[unsafe(no_mangle)]
extern "C" fn gpmu_tracer_start() {
    gpmu_scope::follow_environment();
    roctx::register_callback();
    if with_tracer(connect).is_none() && has_rocr_started() {
        Link::from_environment().close_with(Notice::TooLate);
    }
}

/// A program that records itself calls this once it has removed the recorder's variables, and
/// before it ends the recording.
#[unsafe(no_mangle)]
extern "C" fn gpmu_tracer_stop() {
    process::drain();
    gpmu_scope::follow_environment();
}

fn has_rocr_started() -> bool {
    type GetInfo = unsafe extern "C" fn(u32, *mut u16) -> Status;

    let symbol = os::symbol_if_loaded(c"libhsa-runtime64.so.1", c"hsa_system_get_info");
    let Some(symbol) = symbol else {
        return false;
    };
    // SAFETY: The function has this type for this attribute.
    let get_info = unsafe { std::mem::transmute::<*mut c_void, GetInfo>(symbol) };
    // SAFETY: The call writes one version, or fails if ROCr has not started.
    unsafe { get_info(SYSTEM_INFO_VERSION_MAJOR, &mut 0) == STATUS_SUCCESS }
}
