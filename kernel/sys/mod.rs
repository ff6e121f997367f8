// SPDX-License-Identifier: MIT

//! Safe forms of the kernel services that the `kernel` crate lacks.
//!
//! Inline functions, macros and bit fields are reached through the C functions of `shim.c`.
#![deny(clippy::multiple_unsafe_ops_per_block)]

pub(crate) mod lock;
pub(crate) mod proc;
pub(crate) mod wait_queue;

use core::fmt::Display;
use core::ptr;

use kernel::uaccess::{UserPtr, UserSlice};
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

/// Reads the monotonic clock, which is userspace's `CLOCK_MONOTONIC`.
///
/// `ktime_get` spins while the kernel is updating its clocks, so it never returns if it has
/// interrupted that update. [`lock::may_lock`] keeps reads of events in NMIs from getting here. It
/// does not detect a BPF program that reads an event from a probe inside the update, and such a
/// program would hang its CPU.
pub(crate) fn now_ns() -> u64 {
    // SAFETY: `ktime_get` takes no arguments, and only reads the kernel's own clock.
    let time = unsafe { c::ktime_get() };
    // The monotonic clock is never negative.
    time.unsigned_abs()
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
    let mut arguments = [path.as_char_ptr().cast_mut(), ptr::null_mut()];
    let mut environment = [search_path.as_char_ptr().cast_mut(), ptr::null_mut()];
    // SAFETY: Both lists end in a null pointer and hold C strings, which are only read. With
    // `UMH_WAIT_EXEC`, the call returns after they have been copied.
    to_result(unsafe {
        c::call_usermodehelper(
            path.as_char_ptr(),
            arguments.as_mut_ptr(),
            environment.as_mut_ptr(),
            c::UMH_WAIT_EXEC as c_int,
        )
    })
}

/// Fills `words` from the memory of the current process. This may sleep.
pub(crate) fn read_user(address: u64, words: &mut [u64]) -> Result {
    let size = size_of_val(words);
    // SAFETY: These are the bytes of `words`, which is not used while they are. Any 8 bytes make a
    // valid `u64`.
    let bytes = unsafe { core::slice::from_raw_parts_mut(words.as_mut_ptr().cast::<u8>(), size) };
    user_slice(address, size)?.reader().read_slice(bytes)
}

/// Copies `words` to the memory of the current process. This may sleep.
pub(crate) fn write_user(address: u64, words: &[u64]) -> Result {
    let mut writer = user_slice(address, size_of_val(words))?.writer();
    for word in words {
        writer.write(word)?;
    }
    Ok(())
}

fn user_slice(address: u64, size: usize) -> Result<UserSlice> {
    let pointer = UserPtr::from_addr(address.try_into()?);
    Ok(UserSlice::new(pointer, size))
}
