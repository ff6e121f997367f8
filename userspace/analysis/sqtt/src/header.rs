//! The first eight bytes of a stream, which give its generation and what it traces.

use crate::generation::Generation;
use crate::layout::{gfx9, rdna};
use crate::record::Place;

/// The error for bytes that do not start as a thread trace does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it does not start with the header of a thread trace from gfx9 to gfx1250")]
pub struct NotATrace;

/// The header of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The format of the stream's tokens.
    pub generation: Generation,
    /// The CU whose instructions were traced, and from gfx10 on the traced SIMD.
    pub target: Place,
    /// The stream's shader engine. Only the header of gfx9 gives it.
    pub se: Option<u8>,
    /// The whole header, for the fields that only the decoder reads.
    pub(crate) bits: u64,
}

impl Header {
    /// The length of a header in bytes.
    pub const SIZE: usize = 8;

    /// Reads the header at the start of a stream.
    pub fn parse(stream: &[u8]) -> Result<Self, NotATrace> {
        let bits = u64::from_le_bytes(*stream.first_chunk().ok_or(NotATrace)?);
        Self::parse_gfx9(bits)
            .or(Self::parse_rdna(bits))
            .ok_or(NotATrace)
    }

    fn parse_gfx9(bits: u64) -> Option<Self> {
        let has_magic = gfx9::HEADER_MAGICS.contains(&gfx9::HEADER_MAGIC.get(bits));
        let has_version = gfx9::HEADER_VERSIONS.contains(&gfx9::HEADER_VERSION.get(bits));
        if !has_magic || !has_version {
            return None;
        }
        Some(Self {
            generation: Generation::Gfx9,
            target: Place {
                cu: gfx9::HEADER_CU.get(bits) as u8,
                ..Place::default()
            },
            se: Some(gfx9::HEADER_SE.get(bits) as u8),
            bits,
        })
    }

    fn parse_rdna(bits: u64) -> Option<Self> {
        if rdna::HEADER_TYPE.get(bits) != rdna::HEADER_TOKEN {
            return None;
        }
        let version = rdna::HEADER_VERSION.get(bits);
        let mut layouts = rdna::LAYOUTS.iter();
        let layout = layouts.find(|layout| layout.header_versions.contains(&version))?;
        Some(Self {
            generation: layout.generation,
            target: rdna::HEADER_TARGET.get(bits),
            se: None,
            bits,
        })
    }

    /// Builds a gfx9 header for a stream that lacks one. On gfx9 the header is written by software,
    /// and RADV does not write it.
    pub fn for_gfx9(se: u8, cu: u8) -> [u8; Self::SIZE] {
        let bits = gfx9::HEADER_VERSION.put(*gfx9::HEADER_VERSIONS.start())
            | gfx9::HEADER_SE.put(se.into())
            | gfx9::HEADER_CU.put(cu.into());
        (bits as u64).to_le_bytes()
    }
}
