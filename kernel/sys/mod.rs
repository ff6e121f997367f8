// SPDX-License-Identifier: MIT

//! Safe forms of the kernel services that the `kernel` crate lacks.
//!
//! Inline functions, macros and bit fields are reached through the C functions of `shim.c`. So is
//! whatever the `kernel` crate offers in different forms in different versions.
#![deny(clippy::multiple_unsafe_ops_per_block)]

pub(crate) mod lock;
pub(crate) mod proc;
pub(crate) mod wait_queue;

use core::ffi::CStr;
use core::fmt::Display;
use core::ptr;

use kernel::ffi::{c_char, c_int};
use kernel::{error::to_result, prelude::*, str::CString};

/// The bindings that `Kbuild` has bindgen generate from `shim.h`.
#[allow(
    clippy::all,
    clippy::cast_lossless,
    clippy::multiple_unsafe_ops_per_block,
    clippy::undocumented_unsafe_blocks,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr,
    dead_code,
    improper_ctypes,
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]
pub(crate) mod c {
    include!(env!("AMDGPU_PMU_BINDINGS"));
}

/// Returns the error `ETIMEDOUT`, which older `kernel` crates have no name for.
pub(crate) fn timed_out() -> Error {
    let status = -(kernel::bindings::ETIMEDOUT as c_int);
    to_result(status).err().unwrap_or(EIO)
}

/// Returns the module's parameters.
pub(crate) fn parameters() -> c::shim_parameters {
    let mut parameters = c::shim_parameters::default();
    // SAFETY: `parameters` is valid for writing.
    unsafe { c::shim_get_parameters(&mut parameters) };
    parameters
}

/// Whether the kernel is newer than any on which the module has been tested.
pub(crate) fn is_kernel_untested() -> bool {
    // SAFETY: The shim only compares two constants.
    unsafe { c::shim_kernel_is_untested() }
}

/// Reads the monotonic clock, which is userspace's `CLOCK_MONOTONIC`. It may be called in any
/// context, even from a BPF program that has interrupted the kernel's update of its clocks. The
/// price is that such an update can set the result back by a few nanoseconds.
pub(crate) fn now_ns() -> u64 {
    // SAFETY: The function takes no arguments, and neither locks nor spins.
    unsafe { c::ktime_get_mono_fast_ns() }
}

/// Returns a pointer to `text`. The kernel's `char` is unsigned, unlike that of `core`.
pub(crate) fn char_ptr(text: &CStr) -> *const c_char {
    text.to_bytes_with_nul().as_ptr().cast()
}

/// Whether the rate limit lets another line into the log. The limit is for lines that users can
/// provoke.
pub(crate) fn may_log() -> bool {
    // SAFETY: The shim takes no arguments, and its state has a lock of its own.
    unsafe { c::shim_may_log() }
}

/// Fails unless the current task may open system-wide perf events. It needs process context.
pub(crate) fn require_perfmon() -> Result {
    // SAFETY: The shim takes no arguments, and only looks at the current task.
    to_result(unsafe { c::shim_perf_allow_cpu() })
}

/// Formats `value` into a new C string. This may sleep.
pub(crate) fn to_c_string(value: impl Display) -> Result<CString> {
    CString::try_from_fmt(format_args!("{value}"))
}

/// Starts a program as root. This sleeps until the program has started, but not until it ends.
pub(crate) fn spawn(path: &CStr) -> Result {
    let search_path = c"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    let mut arguments = [char_ptr(path).cast_mut(), ptr::null_mut()];
    let mut environment = [char_ptr(search_path).cast_mut(), ptr::null_mut()];
    // SAFETY: Both lists end in a null pointer and hold C strings, which are only read. With
    // `UMH_WAIT_EXEC`, the call returns after they have been copied.
    to_result(unsafe {
        c::call_usermodehelper(
            char_ptr(path),
            arguments.as_mut_ptr(),
            environment.as_mut_ptr(),
            c::UMH_WAIT_EXEC as c_int,
        )
    })
}

/// Fills `words` from the memory of the current process. This may sleep.
pub(crate) fn read_user(address: u64, words: &mut [u64]) -> Result {
    let address = address.try_into()?;
    let size = size_of_val(words);
    // SAFETY: `words` is valid for writing `size` bytes, and any 8 bytes make a valid `u64`. The
    // kernel checks the process's address.
    to_result(unsafe { c::shim_copy_from_user(words.as_mut_ptr().cast(), address, size) })
}

/// Copies `words` to the memory of the current process. This may sleep.
pub(crate) fn write_user(address: u64, words: &[u64]) -> Result {
    let address = address.try_into()?;
    let size = size_of_val(words);
    // SAFETY: `words` is valid for reading `size` bytes. The kernel checks the process's address.
    to_result(unsafe { c::shim_copy_to_user(address, words.as_ptr().cast(), size) })
}
