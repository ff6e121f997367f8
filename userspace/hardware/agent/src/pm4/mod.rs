//! The PM4 packets that start, sample and stop the counters.
//!
//! The sequences are those of AMD's aqlprofile, dword for dword, down to its redundant writes of
//! `GRBM_GFX_INDEX`, since those sequences are known to work. `docs/hardware.md` lists each
//! departure from them.
//!
//! | To find | See |
//! |---|---|
//! | The address and the fields of a register | [`registers`] |
//! | The opcode and the fields of a packet | `packet.rs` |
//! | A value that differs between generations | `registers/generation.rs` |
//! | How each packet is written | `stream.rs` |
//! | Which slot a counter gets, and how its instances are addressed | `placement.rs` |
//! | The order of the packets | [`Program`] |
//! | What may be submitted at all | [`Job`] |

mod check;
pub(crate) mod packet;
mod placement;
mod program;
pub mod registers;
mod stream;

pub(crate) use self::check::JobId;
pub use self::check::{CheckError, Job};
pub(crate) use self::program::{PollResults, read_clock};
pub use self::program::{Program, RESULTS_BYTES};
