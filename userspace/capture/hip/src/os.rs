//! The system calls that Rust's library lacks.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr;

/// Takes the lock on a file, unless another open file has it.
pub(crate) fn try_lock(file: &File) -> bool {
    // SAFETY: The descriptor is open, and the call touches no memory.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) == 0 }
}

pub(crate) fn unlock(file: &File) {
    // SAFETY: The descriptor is open, and the call touches no memory.
    unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_UN) };
}

/// Returns a symbol of a library, if the program has loaded that library.
pub(crate) fn symbol_if_loaded(library: &CStr, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: The name ends in a NUL. With `RTLD_NOLOAD`, no code is loaded or run. The handle is
    // never closed, so that the symbol stays valid.
    let handle = unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    if handle.is_null() {
        return None;
    }
    // SAFETY: The handle is open, and the name ends in a NUL.
    let symbol = unsafe { libc::dlsym(handle, name.as_ptr()) };
    (!symbol.is_null()).then_some(symbol)
}

/// Returns the first symbol of this name among the libraries that are loaded for all to see.
pub(crate) fn global_symbol(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: The name ends in a NUL.
    let symbol = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!symbol.is_null()).then_some(symbol)
}

/// Returns whether two addresses of code are in the same library.
pub(crate) fn is_same_library(first: *const c_void, second: *const c_void) -> bool {
    library_base(first) == library_base(second)
}

fn library_base(address: *const c_void) -> *mut c_void {
    let mut info = libc::Dl_info {
        dli_fname: ptr::null(),
        dli_fbase: ptr::null_mut(),
        dli_sname: ptr::null(),
        dli_saddr: ptr::null_mut(),
    };
    // SAFETY: The call does not follow `address`, and writes one `Dl_info`.
    unsafe { libc::dladdr(address, &mut info) };
    info.dli_fbase
}
