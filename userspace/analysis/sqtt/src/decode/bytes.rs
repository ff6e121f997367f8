//! Reads the bits of a token from a stream. Past the end of the stream, every bit is 0.

/// A stream is read in words of this size.
pub(super) const WORD_BYTES: usize = 8;

/// Returns the 64 bits that start at a byte offset.
#[inline(always)]
pub(super) fn bits_at_byte(stream: &[u8], offset: usize) -> u64 {
    match word_at_byte(stream, offset) {
        Some(word) => word,
        None => bits_near_end(stream, offset),
    }
}

/// Returns the 64 bits that start at a byte offset, if the stream has all of them.
#[inline(always)]
pub(super) fn word_at_byte(stream: &[u8], offset: usize) -> Option<u64> {
    let bytes = stream.get(offset..offset.wrapping_add(WORD_BYTES))?;
    Some(u64::from_le_bytes(bytes.try_into().ok()?))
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

/// Returns the bits that start at a nibble, for the tokens that have over 60.
#[inline(always)]
pub(super) fn wide_bits_at_nibble(stream: &[u8], nibble: usize) -> u128 {
    let low = u128::from(bits_at_byte(stream, nibble / 2));
    let high = u128::from(bits_at_byte(stream, nibble / 2 + WORD_BYTES));
    (low | (high << 64)) >> (nibble % 2 * 4)
}
