//! Our own results, pinned in `tests/pinned`, so that a change shows in a checkout without the corpus too.

use std::path::Path;

/// Checks that `text` is what the file with this name holds. With `GPMU_BLESS` set, writes it there.
pub fn check(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../pinned")
        .join(name);
    if std::env::var_os("GPMU_BLESS").is_some() {
        std::fs::write(&path, text).expect(name);
        return;
    }
    let pinned = std::fs::read_to_string(&path).expect(name);
    let advice = "if the change is right, run the test again with GPMU_BLESS=1";
    for (number, (now, before)) in (1..).zip(text.lines().zip(pinned.lines())) {
        assert_eq!(
            now, before,
            "line {number} of tests/pinned/{name} has changed; {advice}"
        );
    }
    assert_eq!(
        text.lines().count(),
        pinned.lines().count(),
        "tests/pinned/{name} has another length; {advice}"
    );
}

/// The FNV-1a hash of some dwords.
pub fn digest(dwords: &[u32]) -> u64 {
    let bytes = dwords.iter().flat_map(|dword| dword.to_le_bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
