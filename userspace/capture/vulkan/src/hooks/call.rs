//! Finds the device that a hook is called for, and the function that the call goes on to.

use std::sync::Arc;

use ash::vk::{self, Handle};

use crate::device::Device;
use crate::functions::Next;
use crate::loader::DispatchKey;

/// What a hook returns if it does not know its device, which the loader never lets happen.
pub(super) const UNKNOWN: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;

/// A call of a hook, with the device that it is for and the function that it goes on to.
pub(super) struct Call<Function> {
    pub(super) device: Arc<Device>,
    pub(super) next: Function,
}

impl<Function> Call<Function> {
    /// # Safety
    ///
    /// `handle` must be null, or a device, a queue or a command buffer that exists.
    pub(super) unsafe fn of(
        handle: impl Handle,
        choose: fn(&Next) -> Option<Function>,
    ) -> Option<Self> {
        // SAFETY: The caller guarantees the handle.
        let device = Device::find(unsafe { DispatchKey::of(handle) }?)?;
        Some(Self {
            next: choose(&device.next)?,
            device,
        })
    }
}

/// Gives the [`Call`] of a hook, or else returns from that hook.
macro_rules! call {
    ($handle:expr, $hook:ident $(, $otherwise:expr)?) => {
        // SAFETY: By the program's contract, the first argument of a hook is such a handle.
        match unsafe { super::call::Call::of($handle, |next| next.$hook) } {
            Some(call) => call,
            None => return $($otherwise)?,
        }
    };
}
pub(super) use call;
