//! Checks the parts of the documentation that are generated from the code's own tables.

use std::path::Path;

/// Checks that a page of the checkout has `text` between `<!-- generated: NAME -->` and
/// `<!-- end -->`. With `GPMU_BLESS` set, writes the text there instead.
pub fn check_generated(file: &str, name: &str, text: &str) {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let path = checkout.join(file);
    let page = std::fs::read_to_string(&path).expect(file);

    let start_marker = format!("<!-- generated: {name} -->\n");
    let (before, rest) = page.split_once(&start_marker).expect(&start_marker);
    let end = rest.find("<!-- end -->").expect("an end marker");
    let (written, after) = rest.split_at(end);

    if std::env::var_os("GPMU_BLESS").is_some() {
        std::fs::write(&path, [before, &start_marker, text, after].concat()).expect(file);
    } else {
        assert_eq!(
            written, text,
            "{file} is stale; if the change is right, run this test with GPMU_BLESS=1"
        );
    }
}
