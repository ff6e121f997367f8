//! The C functions that `include/gpmu_scope.h` declares and documents.
//!
//! The header requires every pointer argument to be null, or to point to a NUL-terminated string
//! that stays valid during the call. No function keeps such a pointer.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{events, session};

const DEFAULT_OUTPUT: &[u8] = b"profile.gpmu";

/// Returns the bytes of a C string, or `None` for a null pointer.
///
/// # Safety
///
/// `text` must be null, or point to a NUL-terminated string that outlives the result.
unsafe fn c_string_bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    if text.is_null() {
        return None;
    }
    // SAFETY: `text` is not null, so the caller guarantees a string that outlives the result.
    let text = unsafe { CStr::from_ptr(text) };
    Some(text.to_bytes())
}

fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Returns 0 for success. For an error, prints it to stderr and returns -1.
fn report_status(result: io::Result<()>) -> c_int {
    match result {
        Ok(()) => 0,
        Err(error) => {
            // `eprintln!` would panic if stderr could not be written.
            let _ = writeln!(io::stderr(), "gpmu_scope: {error}");
            -1
        }
    }
}

/// Records an event with a name, and returns whether anything is recording. If nothing is, the
/// name is not even read.
///
/// # Safety
///
/// `name` must be null, or point to a NUL-terminated string that stays valid during the call.
#[inline]
unsafe fn send_named(kind: &str, name: *const c_char) -> bool {
    if !events::is_recording() {
        return false;
    }
    // SAFETY: The caller guarantees null or a valid string, and the bytes do not leave this call.
    let name = unsafe { c_string_bytes(name) };
    events::send(kind, &String::from_utf8_lossy(name.unwrap_or_default()), "");
    true
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpmu_scope_begin(name: *const c_char) -> c_int {
    // SAFETY: The header requires `name` to be null, or a string that is valid during the call.
    let began = unsafe { send_named("begin", name) };
    c_int::from(began)
}

#[unsafe(no_mangle)]
extern "C" fn gpmu_scope_end() {
    events::send("end", "", "");
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpmu_mark(name: *const c_char) {
    // SAFETY: The header requires `name` to be null, or a string that is valid during the call.
    unsafe { send_named("mark", name) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpmu_init(output: *const c_char) -> c_int {
    // SAFETY: The header requires `output` to be null, or a string that is valid during the call.
    let output = unsafe { c_string_bytes(output) };
    let output = path_from_bytes(output.unwrap_or(DEFAULT_OUTPUT));
    report_status(session::init(output))
}

#[unsafe(no_mangle)]
extern "C" fn gpmu_shutdown() -> c_int {
    report_status(session::shutdown())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpmu_report(output: *const c_char) -> c_int {
    // SAFETY: The header requires `output` to be null, or a string that is valid during the call.
    let output = unsafe { c_string_bytes(output) };
    report_status(session::report(output.map(path_from_bytes)))
}
