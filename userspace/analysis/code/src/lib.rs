//! Reads AMD GPU code objects, the ELF files that hold compiled kernels.
//!
//! - [`bundle`] finds the code objects in a program, a library or an offload bundle.
//! - [`CodeObject`] gives the functions of a code object, and the resources of each [`Kernel`].
//! - [`occupancy`] works out from those resources how many waves fit on a SIMD.
//! - [`objdump`] disassembles code, and [`dwarf`] maps addresses to source lines.
//! - [`name`] demangles, shortens and compares the names of kernels.
//! - [`target`] knows which chips run the code of a generic target.
//!
//! ```
//! use gpmu_code::occupancy::{Limiter, Occupancy, Resources};
//!
//! let resources = Resources { vgpr: 128, agpr: 128, workgroup: 256, ..Resources::default() };
//! let occupancy = Occupancy::compute("gfx942", &resources)?;
//! assert_eq!(occupancy.waves_per_simd, 2);
//! assert_eq!(occupancy.limiter, Limiter::Registers);
//! # Ok::<(), gpmu_code::occupancy::OccupancyError>(())
//! ```
#![forbid(unsafe_code)]

pub mod bundle;
mod compat;
pub mod dwarf;
mod elf;
mod metadata;
pub mod name;
pub mod objdump;
pub mod occupancy;
pub mod target;
mod wrap;

pub use crate::elf::{CodeObject, ElfError, Function};
pub use crate::metadata::Kernel;
