//! The reasons why a capture does not start or end.

use std::io;

use ash::prelude::VkResult;
use ash::vk;

/// A reason why a capture does not start or end.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A function of Vulkan has returned an error.
    #[error("{0} gave VK_{1:?}")]
    Call(&'static str, vk::Result),
    /// The probe has not found Vulkan's loader.
    #[error("libvulkan.so.1 cannot be loaded")]
    NoLoader,
    /// The probe has found nothing to try.
    #[error("no GPU has the driver RADV")]
    NoRadv,
    /// Mesa's trigger file could not be created.
    #[error("Mesa's trigger file cannot be made in the capture's folder: {0}")]
    NoTriggerFile(io::Error),
    /// A present has left that file where it was.
    #[error("Mesa ignored its trigger file")]
    TriggerIgnored,
    /// The window has passed before the layer could present.
    #[error("the queue was never idle in the window; make that longer with --window")]
    NeverIdle,
    /// The layer has given up trying shorter windows.
    #[error("RADV saved none of the windows; raise --buffer, and check that /tmp has room")]
    NeverSaved,
}

/// Gives an error of Vulkan's the name of the call that returned it.
pub(super) fn named<T>(call: &'static str, result: VkResult<T>) -> Result<T, Failure> {
    result.map_err(|result| Failure::Call(call, result))
}
