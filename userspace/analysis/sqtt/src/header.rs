//! The first eight bytes of a stream.

use crate::Place;
use crate::layout::{gfx9, rdna};

/// A family of chips that share their tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// MI100 to MI350.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3 and 3.5.
    Gfx11,
    /// RDNA 4.
    Gfx12,
    /// MI400.
    Gfx1250,
}

impl Generation {
    /// Every generation, oldest first.
    pub const ALL: [Self; 5] = [
        Self::Gfx9,
        Self::Gfx10,
        Self::Gfx11,
        Self::Gfx12,
        Self::Gfx1250,
    ];

    /// Its name, such as `gfx11`.
    pub fn name(self) -> &'static str {
        ["gfx9", "gfx10", "gfx11", "gfx12", "gfx1250"][self as usize]
    }

    /// The generation of a chip such as `gfx942`.
    pub fn of_chip(chip: &str) -> Option<Self> {
        let starts = |generation: &Self| chip.starts_with(generation.name().trim_end_matches("50"));
        if chip.starts_with("gfx125") {
            Some(Self::Gfx1250)
        } else {
            Self::ALL.into_iter().find(starts)
        }
    }

    /// Whether its decoding has been compared with captures from real GPUs.
    pub fn is_verified(self) -> bool {
        self != Self::Gfx1250
    }
}

/// The bytes do not start as a thread trace does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it does not start with the header of a thread trace from gfx9 to gfx1250")]
pub struct NotATrace;

/// What a stream says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// Its tokens.
    pub generation: Generation,
    /// The CU whose instructions were traced, and from gfx10 on its SIMD.
    pub target: Place,
    /// Its engine, which only gfx9 gives.
    pub se: Option<u8>,
    pub(crate) bits: u64,
}

impl Header {
    /// Its length in bytes.
    pub const SIZE: usize = 8;

    /// Reads the start of a stream.
    pub fn parse(stream: &[u8]) -> Result<Self, NotATrace> {
        let bits = u64::from_le_bytes(*stream.first_chunk().ok_or(NotATrace)?);
        if matches!(gfx9::HEADER_MAGIC.get(bits), 0 | 0x11)
            && matches!(gfx9::HEADER_VERSION.get(bits), 4..=6)
        {
            let target = Place {
                cu: gfx9::HEADER_CU.get(bits) as u8,
                ..Place::default()
            };
            let se = Some(gfx9::HEADER_SE.get(bits) as u8);
            return Ok(Self {
                generation: Generation::Gfx9,
                target,
                se,
                bits,
            });
        }
        let generation = match (bits & 0x7f, rdna::HEADER_VERSION.get(bits)) {
            (0x11, 1 | 2) => Generation::Gfx10,
            (0x11, version @ 3..=5) => Generation::ALL[version as usize - 1],
            _ => return Err(NotATrace),
        };
        Ok(Self {
            generation,
            target: rdna::HEADER_TARGET.get(bits),
            se: None,
            bits,
        })
    }

    /// The header that software puts before the tokens of gfx9, for a stream that lacks it.
    pub fn for_gfx9(se: u8, cu: u8) -> [u8; Self::SIZE] {
        let fields = [
            (gfx9::HEADER_VERSION, 4),
            (gfx9::HEADER_SE, se),
            (gfx9::HEADER_CU, cu),
        ];
        (fields
            .iter()
            .map(|(field, value)| field.put((*value).into()))
            .sum::<u128>() as u64)
            .to_le_bytes()
    }
}
