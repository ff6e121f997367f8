//! The hardware's blocks: how many slots each has, how wide they are, and where its instances sit.
//!
//! The figures come from AMD's aqlprofile and PAL, and from Linux's register headers.

use super::chip::Arch;
use super::level::Level;

/// A kind of hardware unit with counters. The number is the value of the `block` term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Block {
    /// The clock and busy signals of the whole graphics core.
    Grbm = 1,
    /// The compute front end of the command processor.
    Cpc = 2,
    /// The command fetcher.
    Cpf = 3,
    /// The wave launcher.
    Spi = 4,
    /// The sequencer, which issues instructions.
    Sq = 5,
    /// The part of the sequencer that an engine shares.
    Sqg = 6,
    /// The texture addresser.
    Ta = 7,
    /// The data return unit.
    Td = 8,
    /// The vector cache.
    Tcp = 9,
    /// The cache that an array shares.
    Gl1c = 10,
    /// The L2 cache on RDNA.
    Gl2c = 11,
    /// The L2 cache on CDNA.
    Tcc = 12,
}

/// Where the instances of a block sit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// There is one instance in each XCC.
    Xcc,
    /// There is one instance in each shader engine.
    Engine,
    /// There are [`GL1C_PER_ARRAY`] instances in each shader array.
    Array,
    /// There is one instance in each WGP.
    Wgp,
    /// There is one instance in each CU.
    Cu,
    /// There is one instance for each L2 channel.
    Channel,
}

/// The number of GL1C instances in a shader array.
pub const GL1C_PER_ARRAY: u8 = 4;

/// The properties of a block on one architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spec {
    /// The number of events that the block can count at once.
    pub slots: u8,
    /// The width of a counter register, in bits.
    pub bits: u8,
    /// The width of a select, in bits.
    pub select_bits: u8,
    /// Where the block's instances sit.
    pub scope: Scope,
}

impl Block {
    /// Every block.
    pub const ALL: [Block; 12] = {
        use Block::*;
        [Grbm, Cpc, Cpf, Spi, Sq, Sqg, Ta, Td, Tcp, Gl1c, Gl2c, Tcc]
    };

    /// The block with this value of the `block` term.
    pub fn by_number(number: u64) -> Option<Block> {
        Self::ALL.into_iter().find(|&block| block as u64 == number)
    }

    /// The block's name in AMD's manuals.
    pub const fn name(self) -> &'static str {
        match self {
            Block::Grbm => "GRBM",
            Block::Cpc => "CPC",
            Block::Cpf => "CPF",
            Block::Spi => "SPI",
            Block::Sq => "SQ",
            Block::Sqg => "SQG",
            Block::Ta => "TA",
            Block::Td => "TD",
            Block::Tcp => "TCP",
            Block::Gl1c => "GL1C",
            Block::Gl2c => "GL2C",
            Block::Tcc => "TCC",
        }
    }

    /// Whether the block may count only the waves of queues that are enabled for counting. The
    /// other blocks count all work.
    pub const fn is_windowed(self) -> bool {
        use Block::*;
        matches!(self, Spi | Sq | Sqg | Ta | Td | Tcp)
    }

    /// The block's properties on `arch`, or `None` if `arch` lacks the block.
    pub const fn spec(self, arch: Arch) -> Option<Spec> {
        use {Arch::*, Block::*};
        let (slots, bits, select_bits, scope) = match (self, arch) {
            (Grbm, _) => (2, 64, 6, Scope::Xcc),
            (Cpc | Cpf, _) => (2, 64, 10, Scope::Xcc),
            (Spi, _) => (6, 64, 10, Scope::Engine),
            (Sq, Gfx90a | Gfx942 | Gfx950 | Gfx103) => (8, 64, 9, Scope::Engine),
            (Sq, Gfx110 | Gfx115 | Gfx120) => (8, 32, 9, Scope::Wgp),
            (Sqg, Gfx110 | Gfx115 | Gfx120) => (8, 64, 9, Scope::Engine),
            (Ta | Td, Gfx90a) => (2, 64, 8, Scope::Cu),
            (Ta, Gfx942 | Gfx950) => (2, 64, 7, Scope::Cu),
            (Td, Gfx942 | Gfx950) => (2, 64, 6, Scope::Cu),
            (Ta | Td, Gfx103 | Gfx110 | Gfx115 | Gfx120) => (2, 64, 10, Scope::Cu),
            (Tcp, Gfx942 | Gfx950) => (4, 64, 7, Scope::Cu),
            (Tcp, Gfx90a | Gfx103 | Gfx110 | Gfx115 | Gfx120) => (4, 64, 10, Scope::Cu),
            (Gl1c, Gfx103 | Gfx110 | Gfx115 | Gfx120) => (4, 64, 10, Scope::Array),
            (Gl2c, Gfx103 | Gfx110 | Gfx115 | Gfx120) => (4, 64, 10, Scope::Channel),
            (Tcc, Gfx90a | Gfx942 | Gfx950) => (4, 64, 10, Scope::Channel),
            (Sqg | Gl1c | Gl2c, Gfx90a | Gfx942 | Gfx950) | (Sqg, Gfx103) => return None,
            (Tcc, Gfx103 | Gfx110 | Gfx115 | Gfx120) => return None,
        };
        Some(Spec {
            slots,
            bits,
            select_bits,
            scope,
        })
    }
}

impl Scope {
    /// The levels whose coordinates name an instance, outermost first.
    pub const fn levels(self, arch: Arch) -> &'static [Level] {
        use Level::*;
        match self {
            Scope::Xcc => &[Xcc],
            Scope::Engine => &[Xcc, Se],
            Scope::Array => &[Xcc, Se, Sa, Inst],
            Scope::Wgp => &[Xcc, Se, Sa, Wgp],
            Scope::Cu if arch.is_cdna() => &[Xcc, Se, Cu],
            Scope::Cu => &[Xcc, Se, Sa, Wgp, Cu],
            Scope::Channel => &[Xcc, Inst],
        }
    }

    /// The levels whose coordinates name a slice of the L2 channels. Other blocks have no slices.
    ///
    /// A slice is an even share of the channels for each array on RDNA, or for each engine on CDNA.
    pub const fn slice_levels(self, arch: Arch) -> &'static [Level] {
        match self {
            Scope::Channel if arch.is_cdna() => &[Level::Xcc, Level::Se],
            Scope::Channel => &[Level::Xcc, Level::Se, Level::Sa],
            _ => &[],
        }
    }

    /// Whether an event of this scope may have a term for `level`.
    pub fn has(self, level: Level, arch: Arch) -> bool {
        self.levels(arch).contains(&level) || self.slice_levels(arch).contains(&level)
    }
}
