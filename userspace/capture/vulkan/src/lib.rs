//! A Vulkan layer that times a program's dispatches and copies, or has RADV capture them.
//! `docs/vulkan.md` describes it for users.
//!
//! The loader puts the layer between the program and the driver. Each device has a connection to
//! the recorder, a thread, and one [job](gpmu_wire::vulkan::Job). A function that the job does not
//! need goes straight to the driver.
//!
//! | Module | Job |
//! |---|---|
//! | `loader` | The loader's interface, which ash does not declare |
//! | `job` | Chooses what the layer does in a process |
//! | `functions` | The list of what is hooked |
//! | `hooks` | The functions that the program calls in place of the driver's |
//! | `instance`, `device` | What the layer keeps of each |
//! | `gpu` | What a physical device is and can do |
//! | `driver` | The few objects and commands that the layer itself needs of a device |
//! | `shaders` | The names, sizes, registers and code of compute shaders |
//! | `timing` | Timestamps in command buffers, and their way to the recorder |
//! | `capture` | Thread traces after a trigger |
//!
//! The layer prints nothing, never has the GPU wait for anything of its own, and passes on every
//! call of the program, whatever goes wrong.
//!
//! This crate is internal to `gpmu`, which has the library built in.

mod capture;
mod device;
mod driver;
mod functions;
mod gpu;
mod hooks;
mod instance;
mod job;
mod loader;
mod shaders;
mod timing;

pub use crate::capture::failure::Failure;
pub use crate::capture::probe::try_to_present;
pub use crate::shaders::{assembly, spirv};
