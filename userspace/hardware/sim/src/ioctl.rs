//! What the simulated render node and the simulated KFD both need to answer an ioctl.

use std::ffi::c_void;

use gpmu_uapi::{Call, Errno};

/// Reads an ioctl's argument and gives it to `handler`. Unless that fails, its answer is written
/// over the argument.
///
/// # Safety
///
/// `argument` must point to the structure that `C::REQUEST` takes.
pub(crate) unsafe fn answer<C: Call>(
    argument: *mut c_void,
    handler: impl FnOnce(C) -> Result<C::Output, Errno>,
) -> Result<(), Errno> {
    // SAFETY: `Call` guarantees that the structure is large enough for a `C`, and that a `C` holds
    // only integers.
    let request = unsafe { argument.cast::<C>().read_unaligned() };
    let output = handler(request)?;
    // SAFETY: `Call` guarantees that the structure is large enough for a `C::Output`.
    unsafe { argument.cast::<C::Output>().write_unaligned(output) };
    Ok(())
}

/// Fails with `EINVAL` unless the condition holds, as the kernel's checks of an argument do.
pub(crate) fn require(condition: bool) -> Result<(), Errno> {
    if !condition {
        return Err(Errno::EINVAL);
    }
    Ok(())
}
