//! Thread traces (SQTT): what each wave did, cycle by cycle.
//!
//! An import only sorts the files of each capture into a [`Run`]. [`Run::read`] then decodes them
//! into a [`Trace`], from the best source that the run has:
//!
//! 1. The raw streams, one for each shader engine, from `.att` or `.rgp` files.
//! 2. rocprofv3's `ui_output` folder, which holds what AMD's decoder made of such streams.
//! 3. A listing alone, with totals for each instruction, as from statistics or PC sampling.

// The model.
mod clocks;
mod cost;
mod lifetime;
mod markers;
mod model;
mod spm;
mod vulkan;
mod wave_store;

// A run, and the code that it ran.
mod lines;
mod listing;
mod listing_files;
mod program;
mod run;

// The readers.
mod integrity;
mod kernel_table;
mod occupancy;
mod radv;
mod read;
mod sink;
mod stream_warnings;
mod streams;
mod ui;

pub use gpmu_code::dwarf::Frame;

pub use self::cost::{Cost, STALL_REASONS, Samples};
pub use self::lifetime::Lifetime;
pub(crate) use self::listing::{ListedInstruction, Listing};
pub(crate) use self::listing_files::has_listing_columns;
pub use self::markers::{MarkerKind, MarkerNames};
pub(crate) use self::model::UNKNOWN_OBJECT;
pub use self::model::{Engine, Kernel, Launched, Line, Perfmon, ShaderData, Trace, Wave};
pub(crate) use self::run::Stream;
pub use self::run::{Detail, Run};
pub use self::spm::{Spm, SpmCounter};
pub use self::vulkan::{DEFAULT_REALTIME_HZ, Vulkan};
#[allow(deprecated)]
pub use crate::compat::{USUAL_HZ, on_all_cores};
