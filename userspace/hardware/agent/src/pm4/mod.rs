//! The PM4 packets that start, sample and stop the counters.
//!
//! The sequences are those of AMD's aqlprofile, dword for dword, down to its redundant index
//! writes, since those are the ones known to work. `docs/hardware.md` lists each departure.

mod check;
mod packet;
mod program;
pub mod registers;

pub use self::check::Job;
pub use self::program::{Program, RESULTS_BYTES};
