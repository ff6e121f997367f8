//! Reads and writes the bit fields of tokens.

use crate::record::Place;

/// [`Place::cu`] has the shader array in this bit.
const ARRAY_BIT: u32 = 7;

/// A range of bits in a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub(crate) first_bit: u8,
    width: u8,
}

pub(crate) const fn field(first_bit: u8, width: u8) -> Field {
    Field { first_bit, width }
}

impl Field {
    /// A field that a token does not have. It reads as 0, and writing to it has no effect.
    pub(crate) const NONE: Field = field(0, 0);

    /// Returns the largest value that the field holds.
    #[inline(always)]
    pub(crate) const fn max(self) -> u64 {
        (1 << self.width) - 1
    }

    #[inline(always)]
    pub(crate) const fn get(self, bits: u64) -> u64 {
        (bits >> self.first_bit) & self.max()
    }

    #[inline(always)]
    pub(crate) const fn is_set(self, bits: u64) -> bool {
        self.get(bits) != 0
    }

    /// Reads the field of a token that does not fit a `u64`.
    #[inline(always)]
    pub(crate) const fn get_wide(self, bits: u128) -> u64 {
        (bits >> self.first_bit) as u64 & self.max()
    }

    /// Returns a token in which only this field is set, to the low bits of `value`.
    pub(crate) const fn put(self, value: u64) -> u128 {
        ((value & self.max()) as u128) << self.first_bit
    }
}

/// The fields of a token that say where a wave is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlaceFields {
    pub(crate) array: Field,
    pub(crate) cu: Field,
    pub(crate) simd: Field,
    pub(crate) slot: Field,
}

impl PlaceFields {
    #[inline(always)]
    pub(crate) const fn get(self, bits: u64) -> Place {
        Place {
            cu: (self.cu.get(bits) | (self.array.get(bits) << ARRAY_BIT)) as u8,
            simd: self.simd.get(bits) as u8,
            slot: self.slot.get(bits) as u8,
        }
    }

    pub(crate) fn put(self, place: Place) -> u128 {
        self.array.put((place.cu >> ARRAY_BIT).into())
            | self.cu.put(place.cu.into())
            | self.simd.put(place.simd.into())
            | self.slot.put(place.slot.into())
    }
}
