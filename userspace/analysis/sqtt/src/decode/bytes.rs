//! Reads the bits of a token from a stream. Past the end of the stream, every bit is 0.

/// Returns the 64 bits that start at a byte offset.
#[inline(always)]
pub(super) fn bits_at_byte(stream: &[u8], offset: usize) -> u64 {
    let bytes = stream.get(offset..offset.wrapping_add(8));
    match bytes.and_then(|bytes| bytes.try_into().ok()) {
        Some(bytes) => u64::from_le_bytes(bytes),
        None => bits_near_end(stream, offset),
    }
}

#[cold]
fn bits_near_end(stream: &[u8], offset: usize) -> u64 {
    let mut bits = 0;
    for &byte in stream.iter().skip(offset).rev() {
        bits = (bits << 8) | u64::from(byte);
    }
    bits
}

/// Returns at least 60 bits that start at a nibble.
#[inline(always)]
pub(super) fn bits_at_nibble(stream: &[u8], nibble: usize) -> u64 {
    bits_at_byte(stream, nibble / 2) >> (nibble % 2 * 4)
}

/// [`wide_bits_at_nibble`] returns at least this many nibbles.
pub(super) const WIDE_NIBBLES: usize = 31;

/// Returns the bits that start at a nibble, for the tokens that have over 60.
#[inline(always)]
pub(super) fn wide_bits_at_nibble(stream: &[u8], nibble: usize) -> u128 {
    let low = u128::from(bits_at_byte(stream, nibble / 2));
    let high = u128::from(bits_at_byte(stream, nibble / 2 + 8));
    (low | (high << 64)) >> (nibble % 2 * 4)
}
