//! Hardware blocks: how many counters each has, how wide they are, and where its instances sit.
//!
//! The figures come from AMD's aqlprofile and PAL, and from Linux's register headers.

use super::chip::Arch;
use super::topology::Level;

/// A kind of hardware unit with counters. The number is the value of the `block` term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Block {
    /// Clock and busy signals of the whole graphics core.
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
    /// L2 on RDNA.
    Gl2c = 11,
    /// L2 on CDNA.
    Tcc = 12,
}

/// Where the instances of a block sit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One in each XCC.
    Xcc,
    /// One in each shader engine.
    Engine,
    /// [`GL1C_PER_ARRAY`] in each shader array.
    Array,
    /// One in each WGP.
    Wgp,
    /// One in each CU.
    Cu,
    /// One for each L2 channel.
    Channel,
}

/// How many GL1C instances a shader array has.
pub const GL1C_PER_ARRAY: u8 = 4;

/// A block as one architecture has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spec {
    /// How many events it can count at once.
    pub slots: u8,
    /// The width of a counter.
    pub bits: u8,
    /// The width of an event number.
    pub select_bits: u8,
    /// Where its instances sit.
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

    /// The name in AMD's manuals.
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

    /// The block on `arch`, if that has it.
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
    /// The levels that name an instance, outermost first.
    pub const fn levels(self, arch: Arch) -> &'static [Level] {
        use Level::*;
        match (self, arch.is_cdna()) {
            (Scope::Xcc, _) => &[Xcc],
            (Scope::Engine, _) => &[Xcc, Se],
            (Scope::Array, _) => &[Xcc, Se, Sa, Inst],
            (Scope::Wgp, _) => &[Xcc, Se, Sa, Wgp],
            (Scope::Cu, false) => &[Xcc, Se, Sa, Wgp, Cu],
            (Scope::Cu, true) => &[Xcc, Se, Cu],
            (Scope::Channel, _) => &[Xcc, Inst],
        }
    }

    /// The levels that name a slice of the L2 channels. Other blocks have no slices.
    pub const fn slice_levels(self, arch: Arch) -> &'static [Level] {
        match (self, arch.is_cdna()) {
            (Scope::Channel, false) => &[Level::Xcc, Level::Se, Level::Sa],
            (Scope::Channel, true) => &[Level::Xcc, Level::Se],
            _ => &[],
        }
    }

    /// Whether `level` can be used as a term.
    pub fn has(self, level: Level, arch: Arch) -> bool {
        self.levels(arch).contains(&level) || self.slice_levels(arch).contains(&level)
    }
}
