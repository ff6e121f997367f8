//! The bit ranges in which registers and packets are declared.

/// A range of bits in a dword.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Field {
    highest: u32,
    lowest: u32,
}

/// Declares the field that AMD's documents write as `[highest:lowest]`.
pub(crate) const fn bits(highest: u32, lowest: u32) -> Field {
    Field { highest, lowest }
}

/// Declares a field of one bit, as the dword in which only that bit is set.
pub(crate) const fn bit(position: u32) -> u32 {
    1 << position
}

impl Field {
    /// Returns the dword that has `value` in this field, and zeros elsewhere.
    ///
    /// A value that is too large is not cut down to a plausible one. It spills into the bits above
    /// the field.
    pub(crate) const fn with(self, value: u32) -> u32 {
        value << self.lowest
    }

    /// Returns the dword in which exactly the bits of this field are set.
    pub(crate) const fn all_ones(self) -> u32 {
        let width = self.highest - self.lowest + 1;
        self.with(u32::MAX >> (u32::BITS - width))
    }

    /// Returns the value that `dword` has in this field.
    pub(crate) const fn get(self, dword: u32) -> u32 {
        (dword & self.all_ones()) >> self.lowest
    }
}

/// Returns bits 31 to 0 of a 64-bit value.
pub(crate) const fn low_dword(value: u64) -> u32 {
    value as u32
}

/// Returns bits 63 to 32 of a 64-bit value.
pub(crate) const fn high_dword(value: u64) -> u32 {
    (value >> u32::BITS) as u32
}

/// Puts a 64-bit value together from its two dwords.
pub(crate) const fn join_dwords(low: u32, high: u32) -> u64 {
    ((high as u64) << u32::BITS) | low as u64
}
