//! Decodes a stream into waves, events and records, in one pass.
//!
//! The token loop of the stream's generation ([`gfx9`] or [`rdna`]) turns the tokens of each traced
//! wave into events, and collects them in the wave's [`slot`]. The [`decoder`] holds what all
//! generations share: the slots, the state of the [`registers`], and the starts and ends of waves.
//! Whenever a slot has a batch of events, [`stitch`] gives them their addresses, and they go to the
//! [`sink`].
//!
//! The token loops are generic over the sink, so that a record that the sink ignores costs nothing.

mod bytes;
mod context;
mod decoder;
mod gfx9;
mod matching;
mod rdna;
mod registers;
mod sink;
mod sites;
mod slot;
mod stitch;
mod walk;

use self::decoder::Decoder;
use self::registers::LoadMap;
pub use self::sink::{Sink, Stop, Summary};
use crate::code::{Code, NoCode};
use crate::generation::Generation;
use crate::header::{Header, NotATrace};
use crate::layout::rdna::layout_index;

/// Decodes a stream, and hands its contents to `sink`.
///
/// Only a missing header is an error. Damage after the header is reported in the [`Summary`].
pub fn decode<S: Sink>(stream: &[u8], code: &dyn Code, sink: &mut S) -> Result<Summary, NotATrace> {
    let header = Header::parse(stream)?;
    let mut decoder = Decoder::new(stream, header, code, sink, scan_loads);
    read_tokens(&mut decoder);
    Ok(decoder.finish())
}

fn read_tokens<S: Sink>(decoder: &mut Decoder<'_, S>) {
    use Generation::*;
    match decoder.header.generation {
        Gfx9 => gfx9::read_tokens(decoder),
        Gfx10 => rdna::read_tokens::<{ layout_index(Gfx10) }, S>(decoder),
        Gfx11 => rdna::read_tokens::<{ layout_index(Gfx11) }, S>(decoder),
        Gfx12 => rdna::read_tokens::<{ layout_index(Gfx12) }, S>(decoder),
        Gfx1250 => rdna::read_tokens::<{ layout_index(Gfx1250) }, S>(decoder),
    }
}

/// Reads a whole stream only to find where its code objects are loaded.
fn scan_loads(stream: &[u8], header: Header) -> LoadMap {
    let mut sink = ();
    // This pass must not start yet another when it meets an unknown address.
    let no_further_scan = |_: &[u8], _| LoadMap::default();
    let mut decoder = Decoder::new(stream, header, &NoCode, &mut sink, no_further_scan);
    read_tokens(&mut decoder);
    decoder.registers.loads
}
