//! Finds the bytes that give CSV its structure: separators, quotes and line ends.
//!
//! Most bytes of a kernel trace are none of these, so they are not looked at one by one. SIMD
//! compares 64 bytes at a time and gives a bit for each delimiter, and the splitter then jumps from
//! bit to bit:
//!
//! ```text
//! bytes   7,"f(a, b)",120\n
//! bits    0110001000110001
//! ```

use wide::u8x16;

pub(super) const QUOTE: u8 = b'"';
pub(super) const LINE_END: u8 = b'\n';
/// The most bytes that a quoted field may have after its first line.
pub(super) const MAX_MULTILINE_BYTES: usize = 64 << 10;

/// The bytes that one mask covers, and that one SIMD comparison does.
const MASK_BYTES: usize = 64;
const VECTOR_BYTES: usize = 16;

/// A cursor over the positions of the delimiters in a block.
#[derive(Clone, Copy)]
pub(super) struct Delimiters<'a> {
    block: &'a [u8],
    pub(super) separator: u8,
    /// The position of the first byte that has not been scanned.
    scanned: usize,
    /// A bit for each delimiter in the 64 bytes before `scanned` that has not been returned yet.
    mask: u64,
}

impl<'a> Delimiters<'a> {
    pub(super) fn new(block: &'a [u8], separator: u8) -> Self {
        Self {
            block,
            separator,
            scanned: 0,
            mask: 0,
        }
    }

    /// Returns the position of the next delimiter, or the length of the block if there is none.
    #[inline(always)]
    pub(super) fn next(&mut self) -> usize {
        while self.mask == 0 {
            let Some(rest) = self.block.get(self.scanned..) else {
                return self.block.len();
            };
            self.mask = delimiter_mask(rest, self.separator);
            self.scanned += MASK_BYTES;
        }
        let position = self.scanned - MASK_BYTES + self.mask.trailing_zeros() as usize;
        // This clears the lowest bit that is set.
        self.mask &= self.mask - 1;
        position
    }

    /// Moves past the content of a quoted field, whose opening quote has just been returned.
    /// Returns the position of the closing quote, or if there is none that of the end of the line.
    ///
    /// A quote that is neither doubled nor at the end of a field is text. A field goes on over
    /// several lines only if it is well formed, so a stray quote costs one row and not all that
    /// follow.
    #[inline(always)]
    pub(super) fn closing_quote(&mut self) -> usize {
        loop {
            let before = *self;
            let position = self.next();
            match self.block[position..] {
                [QUOTE, following, ..] if following == self.separator => return position,
                [QUOTE, QUOTE, ..] => {
                    self.next();
                }
                [QUOTE, ..] if self.field_ends_at(position + 1) => return position,
                [LINE_END, ..] => {
                    let Some((quote, after)) = self.closing_quote_on_later_line(position) else {
                        // The line end has to be returned again, since it ends the row.
                        *self = before;
                        return position;
                    };
                    *self = after;
                    return quote;
                }
                [] => return position,
                _ => {}
            }
        }
    }

    /// Returns the closing quote of a well-formed field of several lines, and the cursor after it.
    /// The function works on a copy of the cursor, so that the caller's can stay in registers.
    #[cold]
    fn closing_quote_on_later_line(mut self, first_line_end: usize) -> Option<(usize, Self)> {
        loop {
            let position = self.next();
            if position - first_line_end > MAX_MULTILINE_BYTES {
                return None;
            }
            match self.block[position..] {
                [QUOTE, QUOTE, ..] => {
                    self.next();
                }
                [QUOTE, ..] if self.field_ends_at(position + 1) => return Some((position, self)),
                [QUOTE, ..] | [] => return None,
                _ => {}
            }
        }
    }

    /// Whether only blanks lie between this position and the end of a field.
    #[inline(always)]
    fn field_ends_at(&self, position: usize) -> bool {
        let mut rest = self.block[position..].iter();
        let next = rest.find(|&&byte| byte != b' ' && byte != b'\r');
        next.is_none_or(|&byte| byte == self.separator || byte == LINE_END)
    }
}

/// Returns a bit for each delimiter among the first 64 bytes.
#[inline(never)]
fn delimiter_mask(bytes: &[u8], separator: u8) -> u64 {
    let mut padded = [0; MASK_BYTES];
    let chunk = match bytes.first_chunk::<MASK_BYTES>() {
        Some(chunk) => chunk,
        None => {
            padded[..bytes.len()].copy_from_slice(bytes);
            &padded
        }
    };
    let mut mask = 0;
    for part in 0..MASK_BYTES / VECTOR_BYTES {
        let offset = part * VECTOR_BYTES;
        let vector = u8x16::new(std::array::from_fn(|index| chunk[offset + index]));
        let equals = |byte| vector.cmp_eq(u8x16::splat(byte));
        let matches = equals(separator) | equals(QUOTE) | equals(LINE_END);
        mask |= u64::from(matches.move_mask() as u16) << offset;
    }
    mask
}
