//! Compares results with the copies in `tests/pinned`.
//!
//! The corpus has confirmed those copies, so a change shows even in a checkout without the corpus.

use std::path::Path;

const FNV_OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// Checks that the pinned file with this name holds `text`. With `GPMU_BLESS` set, writes the text
/// there instead.
pub fn check(name: &str, text: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../pinned");
    let path = folder.join(name);
    if std::env::var_os("GPMU_BLESS").is_some() {
        std::fs::write(&path, text).expect(name);
        return;
    }

    let pinned = std::fs::read_to_string(&path).expect(name);
    let advice = "if the change is right, run the test again with GPMU_BLESS=1";
    for (number, (actual, expected)) in (1..).zip(text.lines().zip(pinned.lines())) {
        assert_eq!(
            actual, expected,
            "line {number} of tests/pinned/{name} has changed; {advice}"
        );
    }
    assert_eq!(
        text.lines().count(),
        pinned.lines().count(),
        "the length of tests/pinned/{name} has changed; {advice}"
    );
}

/// Returns the 64-bit FNV-1a hash of some dwords, taken as little-endian bytes.
pub fn digest(dwords: &[u32]) -> u64 {
    let mut hash = FNV_OFFSET_BASIS;
    for byte in dwords.iter().flat_map(|dword| dword.to_le_bytes()) {
        hash = (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
    }
    hash
}
