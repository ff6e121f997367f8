//! The Vulkan layer, in a real program on real drivers: lavapipe, which runs shaders and has real
//! timestamps, and RADV on Mesa's drm-shim, which compiles and captures but runs nothing.
//!
//! The program is in `tests/vulkan`. Khronos's validation layer checks all calls, also the layer's.

#[path = "../common/mod.rs"]
mod common;

mod capture;
mod harmless;
mod program;
mod resources;
mod timing;
