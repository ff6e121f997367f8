//! Decodes AMD GPU thread traces (SQTT), from gfx9 to gfx1250, without ROCm.
//!
//! A stream covers one shader engine. [`decode`] reads it once, in bounded memory, and hands waves,
//! their [`Event`]s and other [`Record`]s to a [`Sink`]. Streams hold only the classes of
//! instructions, so their addresses come from walking the [`Code`].
//!
//! ```
//! use gpmu_sqtt::{Category, Encoder, Event, Generation, NoCode, Place, Sink, Wave, decode};
//!
//! let (mut stream, place) = (Encoder::new(Generation::Gfx12), Place::default());
//! stream.at(100).wave_start(place).at(110).ready(place).at(115).issue(place, Category::Valu);
//! stream.at(116).wave_end(place);
//!
//! struct Stalls(u32);
//! impl Sink for Stalls {
//!     fn events(&mut self, _: &Wave, events: &[Event]) {
//!         self.0 += events.iter().map(|event| event.stall()).sum::<u32>();
//!     }
//! }
//! let mut stalls = Stalls(0);
//! let summary = decode(&stream.finish(), &NoCode, &mut stalls)?;
//! assert_eq!((summary.waves, stalls.0), (1, 5));
//! # Ok::<(), gpmu_sqtt::NotATrace>(())
//! ```
//!
//! Times are cycles of the engine's shader clock, in the convention of rocprofv3's output.
#![forbid(unsafe_code)]

mod code;
mod compat;
mod decode;
mod encode;
mod event;
mod header;
pub mod isa;
mod layout;
mod record;

pub use crate::code::{Code, Load, NoCode, Pc};
pub use crate::decode::{Sink, Stop, Summary, decode};
pub use crate::encode::{Encoder, SYNTHETIC};
pub use crate::event::{Category, Event, MAX_TIME, State, states};
pub use crate::header::{Generation, Header, NotATrace};
pub use crate::record::{Pipe, Place, Record, Wave};
