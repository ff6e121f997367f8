//! Parses the numbers in cells.
//!
//! A plain integer takes a fast path. The other functions accept what a spreadsheet or pandas makes
//! of a number, unless digits have been lost or the meaning is ambiguous.

use std::ops::Range;

use super::error::RowError;

/// A timestamp in scientific notation needs so many digits to tell microseconds apart after a day's
/// uptime.
const MIN_TIMESTAMP_DIGITS: usize = 13;
/// A point or a comma before exactly so many digits may be a separator of thousands.
const GROUP_DIGITS: usize = 3;

/// Parses a field of 1 to 16 digits, eight at a time. It gives `None` for anything else, and for a
/// short field at the very end of the block, where eight bytes cannot be loaded.
#[inline(always)]
pub(super) fn plain_integer(block: &[u8], field: &Range<usize>) -> Option<u64> {
    match field.len() {
        count @ 1..=8 => leading_digits(block, field.start, count),
        count @ 9..=16 => {
            let high = leading_digits(block, field.start, count - 8)?;
            let low = leading_digits(block, field.end - 8, 8)?;
            Some(high * 100_000_000 + low)
        }
        _ => None,
    }
}

/// Parses the 1 to 8 bytes from `start` on, if they are all digits, inside one 64-bit word.
///
/// For `"4096,256"` and a count of 4, the word goes through these steps, lowest byte first:
///
/// ```text
/// digits, shifted to the end   0  0  0  0  4  0  9  6
/// pairs                           0     0    40    96
/// groups of four                        0        4096
/// ```
#[inline(always)]
fn leading_digits(block: &[u8], start: usize, count: usize) -> Option<u64> {
    const fn in_each_byte(byte: u8) -> u64 {
        u64::from_le_bytes([byte; 8])
    }
    let bytes = u64::from_le_bytes(*block.get(start..)?.first_chunk()?);
    // The shift drops the bytes after the field, and brings in leading zeros.
    let digits = (bytes ^ in_each_byte(b'0')) << (64 - 8 * count);
    // A byte is from 0 to 9 if neither it nor its sum with 6 has a bit in its high nibble.
    if (digits | digits.wrapping_add(in_each_byte(6))) & in_each_byte(0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let groups = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((groups & 0xffff) * 10_000 + (groups >> 32))
}

/// Parses an integer that may have a label or a fraction of zeros: `Agent 4`, `4.0` or `4,0`.
///
/// It refuses `4E+15`, which has lost its digits, and `4 000` and `4.000`, which are ambiguous.
#[inline(never)]
pub(super) fn lenient_integer(cell: &[u8]) -> Option<u64> {
    let text = std::str::from_utf8(cell).ok()?;
    let number = text.trim_start_matches(|letter: char| letter.is_alphabetic() || letter == ' ');
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
    if fraction.len() == GROUP_DIGITS || fraction.bytes().any(|digit| digit != b'0') {
        return None;
    }
    whole.parse().ok()
}

/// Parses and rounds a timestamp such as `781000000100000.2` or `7.810000001000002e+14`.
///
/// It refuses `7.81E+14`, which has lost its digits.
#[cold]
pub(super) fn fractional_timestamp(cell: &[u8]) -> Option<u64> {
    let text = std::str::from_utf8(cell).ok()?.replace(',', ".");
    if let Some((mantissa, _)) = text.split_once(['e', 'E']) {
        let digits = mantissa.bytes().filter(u8::is_ascii_digit).count();
        let ns: f64 = text.parse().ok()?;
        return (digits >= MIN_TIMESTAMP_DIGITS && ns >= 0.0).then(|| ns.round() as u64);
    }
    let (whole, fraction) = text.split_once('.')?;
    let may_be_thousands = whole.len() <= GROUP_DIGITS && fraction.len() == GROUP_DIGITS;
    if may_be_thousands || !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    // The whole part is parsed as an integer, since it may have more digits than a float holds.
    let rounds_up = fraction >= "5";
    whole.parse::<u64>().ok()?.checked_add(u64::from(rounds_up))
}

/// Parses a finite number. In a file whose `separator` is no comma, it may have a decimal comma.
pub(super) fn real(cell: &[u8], separator: u8) -> Result<f64, RowError> {
    // Invalid text is no number, so what replaces it is seen only in the error.
    let text = String::from_utf8_lossy(cell);
    let parsed = match text.split_once(',') {
        Some((whole, fraction)) if separator != b',' => {
            let may_be_thousands = (1..=GROUP_DIGITS).contains(&whole.len())
                && !whole.starts_with('0')
                && fraction.len() == GROUP_DIGITS;
            if may_be_thousands {
                return Err(RowError::AmbiguousComma(text.into_owned()));
            }
            format!("{whole}.{fraction}").parse::<f64>()
        }
        _ => text.parse(),
    };
    match parsed {
        Ok(value) if value.is_finite() => Ok(value),
        _ => Err(RowError::NotANumber(text.into_owned())),
    }
}
