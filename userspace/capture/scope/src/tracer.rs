//! Starts and stops the tracer of HIP's kernels, in a program that records itself.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStringExt;

/// The variable in which `gpmu record` gives the path of its tracer's library.
pub const TRACER_VARIABLE: &str = "GPMU_TRACER_LIBRARY";
const START: &CStr = c"gpmu_tracer_start";
const STOP: &CStr = c"gpmu_tracer_stop";

/// Loads the tracer that the environment names, unless an earlier recording has, and starts it. If
/// that fails, the recorder says that it saw no kernels.
pub(crate) fn start() {
    let path = std::env::var_os(TRACER_VARIABLE);
    let Some(path) = path.and_then(|path| CString::new(path.into_vec()).ok()) else {
        return;
    };
    if function(START).is_none() {
        // SAFETY: The path ends in a NUL, and the library runs no code as it is loaded.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
    }
    if let Some(start) = function(START) {
        start();
    }
}

/// Has the tracer send all that it has, and stop.
pub(crate) fn stop() {
    if let Some(stop) = function(STOP) {
        stop();
    }
}

fn function(name: &CStr) -> Option<extern "C" fn()> {
    // SAFETY: The name ends in a NUL.
    let symbol = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    // SAFETY: Both of the tracer's functions have this type, and null becomes `None`.
    unsafe { std::mem::transmute::<*mut c_void, Option<extern "C" fn()>>(symbol) }
}
