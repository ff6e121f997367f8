//! The parts of the documentation that are generated from the code's own tables.

use std::path::Path;

/// Checks that `text` is what stands after `<!-- generated: NAME -->` in a file of the checkout.
/// With `GPMU_BLESS` set, puts it there instead.
pub fn check_generated(file: &str, name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(file);
    let page = std::fs::read_to_string(&path).expect(file);
    let marker = format!("<!-- generated: {name} -->\n");
    let (before, rest) = page.split_once(&marker).expect(&marker);
    let (old, after) = rest.split_at(rest.find("<!-- end -->").expect("an end marker"));
    if std::env::var_os("GPMU_BLESS").is_some() {
        std::fs::write(&path, [before, &marker, text, after].concat()).expect(file);
    } else {
        assert_eq!(
            old, text,
            "{file} is stale; run 'GPMU_BLESS=1 cargo test --workspace docs'"
        );
    }
}
