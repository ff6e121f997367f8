//! What the text of a memory instruction tells, so that advice can be checked against it.

use gpmu_profile::trace::Line;

/// No instruction moves more bytes for each lane.
pub(super) const WIDEST_BYTES: u32 = 16;

/// The bytes of each lane that a part of a mnemonic stands for. Before gfx11 a size is a word such
/// as `dwordx4`, and for LDS and later chips it is a number of bits.
const SIZES: [(u32, &[&str]); 6] = [
    (1, &["byte", "ubyte", "sbyte", "b8", "u8", "i8"]),
    (2, &["short", "ushort", "sshort", "b16", "u16", "i16"]),
    (4, &["dword", "b32"]),
    (8, &["dwordx2", "b64"]),
    (12, &["dwordx3", "b96"]),
    (16, &["dwordx4", "b128"]),
];

fn mnemonic(line: &Line) -> Option<&str> {
    line.text.as_deref()?.split_whitespace().next()
}

fn has_part(line: &Line, test: impl Fn(&str) -> bool) -> bool {
    mnemonic(line).is_some_and(|mnemonic| mnemonic.split('_').any(test))
}

pub(super) fn is_store(line: &Line) -> bool {
    has_part(line, |part| part == "store" || part.starts_with("write"))
}

pub(super) fn is_atomic(line: &Line) -> bool {
    has_part(line, |part| part == "atomic")
}

pub(super) fn is_scratch(line: &Line) -> bool {
    has_part(line, |part| part == "scratch")
}

/// Whether a vector load goes straight into LDS, and not into registers.
pub(super) fn loads_into_lds(line: &Line) -> bool {
    let mut operands = line.text.iter().flat_map(|text| text.split_whitespace());
    has_part(line, |part| part == "lds") || operands.any(|operand| operand == "lds")
}

/// The bytes that an instruction moves for each lane, if a wider form of it exists or it is the
/// widest. A load that transposes has only one width, and so gives none.
pub(super) fn bytes_per_lane(line: &Line) -> Option<u32> {
    if has_part(line, |part| part == "tr" || part == "atomic") {
        return None;
    }
    let (bytes, _) = SIZES
        .into_iter()
        .find(|(_, names)| has_part(line, |part| names.contains(&part)))?;
    // `ds_read2_b64` and `ds_load_2addr_b64` move two such elements.
    let is_pair = has_part(line, |part| {
        part == "2addr" || part.starts_with("read2") || part.starts_with("write2")
    });
    Some(if is_pair { 2 * bytes } else { bytes })
}

/// Whether an instruction could be wider. The width of a load into LDS depends on the chip.
pub(super) fn is_narrow(line: &Line) -> bool {
    !loads_into_lds(line) && bytes_per_lane(line).is_some_and(|bytes| bytes < WIDEST_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> Line {
        Line {
            text: Some(text.into()),
            ..Line::default()
        }
    }

    #[test]
    fn the_mnemonic_gives_the_width() {
        let widths = [
            ("buffer_load_dwordx4 v[0:3], v1, s[4:7], 0 offen", Some(16)),
            ("global_store_b64 v[0:1], v[2:3], off", Some(8)),
            ("global_load_ushort v0, v[2:3], off", Some(2)),
            ("ds_read2st64_b64 v[0:3], v4", Some(16)),
            ("ds_load_2addr_b32 v[0:1], v4", Some(8)),
            ("ds_read_b64_tr_b16 v[0:1], v4", None),
            ("global_atomic_add_f32 v[0:1], v2, off", None),
        ];
        for (text, bytes) in widths {
            assert_eq!(bytes_per_lane(&line(text)), bytes, "{text}");
        }
    }

    #[test]
    fn a_load_into_lds_is_known_in_both_spellings() {
        assert!(loads_into_lds(&line("global_load_lds_dword v[0:1], off")));
        assert!(loads_into_lds(&line(
            "buffer_load_dword v1, s[4:7], 0 offen lds"
        )));
        assert!(!loads_into_lds(&line(
            "buffer_load_dword v0, v1, s[4:7], 0 offen"
        )));
    }
}
