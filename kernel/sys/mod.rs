// SPDX-License-Identifier: MIT

//! Safe forms of the kernel services that the `kernel` crate lacks.

pub(crate) mod lock;
pub(crate) mod proc;
pub(crate) mod signal;

use kernel::{error::to_result, prelude::*, uaccess::UserPtr, uaccess::UserSlice};

/// What bindgen made of `shim.h`.
#[allow(
    clippy::all,
    clippy::cast_lossless,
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

/// The monotonic clock, which is userspace's `CLOCK_MONOTONIC`.
pub(crate) fn now_ns() -> u64 {
    // SAFETY: `ktime_get` has no preconditions outside NMIs, which never get here.
    unsafe { c::ktime_get() }.unsigned_abs()
}

/// Whether the log has room for another line that users can provoke.
pub(crate) fn may_log() -> bool {
    // SAFETY: The shim has no preconditions.
    unsafe { c::shim_may_log() }
}

/// Fails unless the caller may open system-wide perf events.
pub(crate) fn require_perfmon() -> Result {
    // SAFETY: The shim only looks at the current task.
    to_result(unsafe { c::shim_perf_allow_cpu() })
}

/// Starts a program as root, and does not wait for it to end.
pub(crate) fn spawn(path: &CStr) -> Result {
    let mut arguments = [path.as_char_ptr().cast_mut(), core::ptr::null_mut()];
    let search = c"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    let mut environment = [search.as_char_ptr().cast_mut(), core::ptr::null_mut()];
    // SAFETY: Both lists end in null and hold C strings, which are only read. With `UMH_WAIT_EXEC`
    // the call returns after they have been copied.
    to_result(unsafe {
        c::call_usermodehelper(
            path.as_char_ptr(),
            arguments.as_mut_ptr(),
            environment.as_mut_ptr(),
            c::UMH_WAIT_EXEC as c_int,
        )
    })
}

/// Fills `words` from the caller's memory.
pub(crate) fn read_user(address: u64, words: &mut [u64]) -> Result {
    let size = size_of_val(words);
    // SAFETY: These are the bytes of `words`, which is borrowed for as long, and any bytes make a `u64`.
    let bytes = unsafe { core::slice::from_raw_parts_mut(words.as_mut_ptr().cast::<u8>(), size) };
    UserSlice::new(UserPtr::from_addr(address.try_into()?), size)
        .reader()
        .read_slice(bytes)
}

/// Copies `words` to the caller's memory.
pub(crate) fn write_user(address: u64, words: &[u64]) -> Result {
    let mut writer =
        UserSlice::new(UserPtr::from_addr(address.try_into()?), size_of_val(words)).writer();
    words.iter().try_for_each(|word| writer.write(word))
}
