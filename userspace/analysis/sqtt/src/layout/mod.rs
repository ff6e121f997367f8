//! The layouts of tokens, as data. Both the decoder and the encoder are derived from them.
//!
//! The source is AMD's decoder. That has no layouts for the two execution tokens, which are given
//! here as the real gfx11 and gfx12 streams of the corpus have them.

pub(crate) mod field;
pub(crate) mod gfx9;
pub(crate) mod ops;
pub(crate) mod rdna;
pub(crate) mod register;
pub(crate) mod token;
