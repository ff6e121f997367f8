//! Reads fields out of registers and packets.

/// A range of bits in a dword, described as in Linux's `*_sh_mask.h` headers.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    shift: u32,
    mask: u32,
}

impl Field {
    /// Declares the field that reaches from bit `lowest` to bit `highest`.
    pub(crate) const fn bits(highest: u32, lowest: u32) -> Self {
        Self {
            shift: lowest,
            mask: (u32::MAX << lowest) & (u32::MAX >> (31 - highest)),
        }
    }

    pub(crate) const fn bit(position: u32) -> Self {
        Self::bits(position, position)
    }

    pub(crate) const fn mask(self) -> u32 {
        self.mask
    }

    pub(crate) const fn get(self, dword: u32) -> u32 {
        (dword & self.mask) >> self.shift
    }

    pub(crate) const fn is_set(self, dword: u32) -> bool {
        dword & self.mask != 0
    }

    /// Returns the dword that has `value` in this field, and zeros elsewhere.
    pub(crate) const fn with(self, value: u32) -> u32 {
        (value << self.shift) & self.mask
    }
}

pub(crate) fn join_dwords(low: u32, high: u32) -> u64 {
    u64::from(low) | (u64::from(high) << u32::BITS)
}

/// Returns the low and the high dword of a value.
pub(crate) fn split_dwords(value: u64) -> [u32; 2] {
    [value as u32, (value >> u32::BITS) as u32]
}
