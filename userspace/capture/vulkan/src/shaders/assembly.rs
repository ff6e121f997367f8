//! Gets a shader's machine code back out of the assembly that RADV prints.
//!
//! ```text
//! BB0:
//!     s_mov_b32 s0, 0x12345              ; be8000ff 00012345
//!     s_nop 0                            ; bf800000
//!     (then repeated 2 times)
//! ```

/// A larger shader is taken to be a mistake.
const MAX_CODE_BYTES: u64 = 64 << 20;
const DIGITS_PER_WORD: usize = 8;

/// Returns the code of a listing, if that has exactly the size that RADV gives for the shader.
pub fn machine_code(listing: &str, size: u64) -> Option<Vec<u8>> {
    if size > MAX_CODE_BYTES {
        return None;
    }
    let mut code = Vec::new();
    let mut last = Vec::new();
    for line in listing.lines() {
        let count = match encoding(line) {
            Some(bytes) => {
                last = bytes;
                1
            }
            None => repetitions(line).unwrap_or(0),
        };
        if (last.len() as u64).saturating_mul(count.into()) > size - code.len() as u64 {
            return None;
        }
        code.extend(last.repeat(count as usize));
    }
    (code.len() as u64 == size).then_some(code)
}

/// Returns the bytes of the instruction on a line, if there is one.
fn encoding(line: &str) -> Option<Vec<u8>> {
    let (_, words) = line.rsplit_once(';')?;
    let mut bytes = Vec::new();
    for word in words.split_whitespace() {
        if word.len() != DIGITS_PER_WORD {
            return None;
        }
        bytes.extend(u32::from_str_radix(word, 16).ok()?.to_le_bytes());
    }
    (!bytes.is_empty()).then_some(bytes)
}

fn repetitions(line: &str) -> Option<u32> {
    let rest = line.trim().strip_prefix("(then repeated ")?;
    rest.strip_suffix(" times)")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "BB0:\n\
        \ts_mov_b32 s0, 0x12345 ; be8000ff 00012345\n\
        \ts_nop 0 ; bf800000\n\
        \t(then repeated 2 times)\n\
        \n/* constant data */\n[000000] 00000001 00000002\n";

    #[test]
    fn repeated_instructions_are_written_out_and_constant_data_is_left_out() {
        let words = [
            0xbe80_00ff_u32,
            0x1_2345,
            0xbf80_0000,
            0xbf80_0000,
            0xbf80_0000,
        ];

        assert_eq!(
            machine_code(LISTING, 20),
            Some(words.map(u32::to_le_bytes).concat())
        );
    }

    #[test]
    fn a_listing_of_another_size_gives_no_code() {
        assert_eq!(machine_code(LISTING, 16), None);
        assert_eq!(machine_code(LISTING, 24), None);
        assert_eq!(
            machine_code("; bf800000\n(then repeated 4000000000 times)", 8),
            None
        );
    }
}
