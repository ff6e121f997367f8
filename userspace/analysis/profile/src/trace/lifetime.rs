//! The lifetime of a wave, packed into 16 bytes because a trace has one for every wave of the GPU.

use std::ops::Range;

use gpmu_sqtt::Place;

/// Both words hold cycles in their low 44 bits.
const CYCLES_MASK: u64 = (1 << 44) - 1;

// The other fields of `begin_and_place`.
const SLOT_SHIFT: u32 = 48;
const SLOT_MASK: u8 = 0x3f;
const SIMD_SHIFT: u32 = 54;
const SIMD_MASK: u8 = 0x3;
const CU_SHIFT: u32 = 56;

// The other fields of `length_and_kernel`.
const NO_START: u64 = 1 << 44;
const NO_END: u64 = 1 << 45;
const IS_CONTINUATION: u64 = 1 << 46;
const KERNEL_SHIFT: u32 = 48;

/// The time for which a wave held a wave slot, anywhere in a shader engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Lifetime {
    begin_and_place: u64,
    length_and_kernel: u64,
}

impl Lifetime {
    /// Makes a lifetime that has no end yet. `begin` is `None` for a wave from before the trace.
    pub(super) fn new(begin: Option<u64>, place: Place, kernel: u16) -> Self {
        let place_bits = (u64::from(place.cu) << CU_SHIFT)
            | (u64::from(place.simd & SIMD_MASK) << SIMD_SHIFT)
            | (u64::from(place.slot & SLOT_MASK) << SLOT_SHIFT);
        let flags = match begin {
            Some(_) => NO_END,
            None => NO_END | NO_START,
        };
        Self {
            begin_and_place: (begin.unwrap_or(0) & CYCLES_MASK) | place_bits,
            length_and_kernel: (u64::from(kernel) << KERNEL_SHIFT) | flags,
        }
    }

    /// Ends the lifetime at the cycle at which the wave was seen to end.
    pub(super) fn end_at(&mut self, cycle: u64) {
        self.extend_to(cycle);
        self.length_and_kernel &= !NO_END;
    }

    /// Lets the lifetime last until a cycle, without saying that the wave ended then.
    pub(super) fn extend_to(&mut self, cycle: u64) {
        let length = cycle.saturating_sub(self.span().start) & CYCLES_MASK;
        self.length_and_kernel = (self.length_and_kernel & !CYCLES_MASK) | length;
    }

    pub(super) fn set_kernel(&mut self, kernel: u16) {
        let other_fields = self.length_and_kernel & ((1 << KERNEL_SHIFT) - 1);
        self.length_and_kernel = other_fields | (u64::from(kernel) << KERNEL_SHIFT);
    }

    pub(super) fn delay(&mut self, cycles: u64) {
        let begin = (self.span().start + cycles) & CYCLES_MASK;
        self.begin_and_place = (self.begin_and_place & !CYCLES_MASK) | begin;
    }

    pub(super) fn mark_as_continuation(&mut self) {
        self.length_and_kernel |= IS_CONTINUATION;
    }

    /// Whether this is a later part of a wave that was switched out, which an earlier lifetime has
    /// already counted.
    pub fn is_continuation(self) -> bool {
        self.length_and_kernel & IS_CONTINUATION != 0
    }

    /// Returns the cycles of the lifetime. A start or an end that was not traced is the trace's.
    pub fn span(self) -> Range<u64> {
        let begin = self.begin_and_place & CYCLES_MASK;
        begin..begin + (self.length_and_kernel & CYCLES_MASK)
    }

    /// Returns the wave slot.
    pub fn place(self) -> Place {
        let bits = self.begin_and_place;
        Place {
            cu: (bits >> CU_SHIFT) as u8,
            simd: (bits >> SIMD_SHIFT) as u8 & SIMD_MASK,
            slot: (bits >> SLOT_SHIFT) as u8 & SLOT_MASK,
        }
    }

    /// Returns an index into the trace's kernels.
    pub fn kernel(self) -> u16 {
        (self.length_and_kernel >> KERNEL_SHIFT) as u16
    }

    /// Whether the wave's start is in the trace.
    pub fn start_was_traced(self) -> bool {
        self.length_and_kernel & NO_START == 0
    }

    /// Whether the wave's end is in the trace.
    pub fn end_was_traced(self) -> bool {
        self.length_and_kernel & NO_END == 0
    }
}
