//! Captures a program's thread traces into a folder, through Mesa's RADV or through rocprofv3.
//!
//! [`ForegroundCapture`] runs the program as a shell would, and takes SIGUSR1 as its trigger.
//! [`BackgroundCapture`] is for a server, which triggers and stops the capture by calls.

mod att;
mod attachment;
mod background;
mod control;
mod foreground;
mod options;
mod vulkan;

pub use self::background::BackgroundCapture;
pub use self::foreground::{CaptureOutcome, ForegroundCapture};
pub use self::options::{
    AttOptions, CaptureOptions, DEFAULT_MAX_CAPTURES, DEFAULT_WINDOW, Tracer, VulkanOptions,
    VulkanUnit,
};
