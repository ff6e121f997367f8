//! AMD GPU code objects: finding them in programs, their kernels, occupancy and listings.
//!
//! ```
//! use gpmu_code::occupancy::{Limiter, Resources, occupancy};
//!
//! let resources = Resources { vgpr: 128, agpr: 128, workgroup: 256, ..Resources::default() };
//! let found = occupancy("gfx942", &resources)?;
//! assert_eq!((found.waves_per_simd, found.limiter), (2, Limiter::Registers));
//! # Ok::<(), String>(())
//! ```
#![forbid(unsafe_code)]

pub mod bundle;
pub mod dwarf;
mod elf;
mod metadata;
pub mod name;
pub mod objdump;
pub mod occupancy;
pub mod target;

pub use crate::elf::{CodeObject, Function};
pub use crate::metadata::Kernel;
