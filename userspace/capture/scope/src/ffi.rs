//! The functions of `gpmu_scope.h`. Each pointer is null, or a C string that lives through the call.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// # Safety
///
/// `text` must be null, or a C string that outlives the result.
unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: It is not null, so the caller vouches for it.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn status(result: std::io::Result<()>) -> c_int {
    result
        .inspect_err(|error| _ = writeln!(std::io::stderr(), "gpmu_scope: {error}"))
        .map_or(-1, |()| 0)
}

/// # Safety
///
/// As for [`bytes`].
#[inline]
unsafe fn send(kind: &str, name: *const c_char) -> c_int {
    let is_recording = crate::is_recording();
    if is_recording {
        // SAFETY: The caller meets the same condition.
        crate::send(
            kind,
            &String::from_utf8_lossy(unsafe { bytes(name) }.unwrap_or_default()),
            "",
        );
    }
    is_recording.into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpmu_scope_begin(name: *const c_char) -> c_int {
    // SAFETY: The header asks this of the caller.
    unsafe { send("begin", name) }
}

#[unsafe(no_mangle)]
extern "C" fn gpmu_scope_end() {
    crate::send("end", "", "");
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpmu_mark(name: *const c_char) {
    // SAFETY: The header asks this of the caller.
    unsafe { send("mark", name) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpmu_init(output: *const c_char) -> c_int {
    // SAFETY: The header asks this of the caller.
    status(crate::init(path(
        unsafe { bytes(output) }.unwrap_or(b"profile.gpmu"),
    )))
}

#[unsafe(no_mangle)]
extern "C" fn gpmu_shutdown() -> c_int {
    status(crate::shutdown())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpmu_report(output: *const c_char) -> c_int {
    // SAFETY: The header asks this of the caller.
    status(crate::report(unsafe { bytes(output) }.map(path)))
}
