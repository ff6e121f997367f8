//! Decodes AMD GPU thread traces (SQTT), from gfx9 to gfx1250, without ROCm.
//!
//! A thread trace has one *stream* for each shader engine. A stream is a sequence of *tokens*, each
//! a few bits or bytes long. It tells when every wave of the engine started and ended. For one CU
//! (on gfx9) or one SIMD (on later chips), it also tells when each instruction issued.
//!
//! [`decode`] reads a stream once, in bounded memory, and hands its contents to a [`Sink`]: an
//! [`Event`] for each executed instruction, a [`Wave`] for each traced wave, and a [`Record`] for
//! everything else. A token gives only the [`Category`] of an instruction, so the decoder works out
//! the addresses by following each wave through the program's [`Code`]. That is called *stitching*.
//!
//! ```
//! use gpmu_sqtt::{Category, Encoder, Event, Generation, NoCode, Place, Sink, Wave, decode};
//!
//! // A wave is ready in cycle 110, but its instruction issues only in cycle 115.
//! let place = Place::default();
//! let mut stream = Encoder::new(Generation::Gfx12);
//! stream.at(100).wave_start(place);
//! stream.at(110).ready(place);
//! stream.at(115).issue(place, Category::Valu);
//! stream.at(116).wave_end(place);
//!
//! struct StallCounter {
//!     cycles: u32,
//! }
//!
//! impl Sink for StallCounter {
//!     fn events(&mut self, _: &Wave, events: &[Event]) {
//!         self.cycles += events.iter().map(|event| event.stall()).sum::<u32>();
//!     }
//! }
//!
//! let mut stalls = StallCounter { cycles: 0 };
//! let summary = decode(&stream.finish(), &NoCode, &mut stalls)?;
//! assert_eq!(summary.waves, 1);
//! assert_eq!(stalls.cycles, 5);
//! # Ok::<(), gpmu_sqtt::NotATrace>(())
//! ```
//!
//! Times are cycles of the engine's shader clock, with the conventions of rocprofv3's output.
//!
//! # Sources
//!
//! The comments of this crate cite three sources, and say where a rule is only inferred.
//!
//! - *AMD's decoder* is the open-source `projects/rocprof-trace-decoder` of ROCm/rocm-systems.
//! - *Version 0.1.6* is the earlier, binary release of that decoder, which differs in a few rules.
//! - A name such as `navi4_cwsr` is that of a real capture in the project's test corpus.
#![forbid(unsafe_code)]

mod code;
mod compat;
mod decode;
mod encode;
mod event;
mod generation;
mod header;
pub mod isa;
mod layout;
mod record;
mod state;

pub use crate::code::{Code, Load, NoCode, Pc};
pub use crate::decode::{Sink, Stop, Summary, decode};
pub use crate::encode::{Encoder, SYNTHETIC};
pub use crate::event::{Category, Event, MAX_TIME};
pub use crate::generation::Generation;
pub use crate::header::{Header, NotATrace};
pub use crate::record::{Pipe, Place, Record, Wave};
pub use crate::state::{State, states};
