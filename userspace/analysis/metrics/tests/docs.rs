//! The generated tables of `docs/metrics.md`.

use std::ops::RangeInclusive;

use gpmu_corpus::docs::check_generated;
use gpmu_metrics::{Gpu, Library};

const CHIPS: [&str; 7] = [
    "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201",
];
/// RDC's fields that are plain counters. The table leaves them out.
const COUNTER_FIELDS: RangeInclusive<u16> = 818..=852;

/// The numbers of the chips that support a metric, or "all".
fn supporting_chips(library: &Library, metric: &str) -> String {
    let numbers: Vec<&str> = CHIPS
        .into_iter()
        .filter(|chip| library.compile(metric, &Gpu::new(chip)).is_ok())
        .map(|chip| chip.trim_start_matches("gfx"))
        .collect();
    if numbers.len() == CHIPS.len() {
        "all".into()
    } else {
        numbers.join(" ")
    }
}

/// The table of a set of metrics, such as `all`.
fn table(set: &str) -> String {
    let library = Library::default();
    let mut table = String::from("| Name | Unit | gfx | Meaning |\n|---|---|---|---|\n");
    for metric in Library::expand(set) {
        let about = library.about(&metric, &Gpu::new(CHIPS[0]));
        let name = match about.id {
            Some(id) if COUNTER_FIELDS.contains(&id) => continue,
            Some(id) => format!("{id} `{}`", metric.trim_start_matches("RDC_FI_PROF_")),
            None => format!("`{metric}`"),
        };
        let chips = supporting_chips(&library, &metric);
        let cells = [name, about.unit, chips, about.description];
        table += &format!("| {} |\n", cells.join(" | "));
    }
    table
}

#[test]
fn the_docs_list_the_metrics_and_fields() {
    check_generated("docs/metrics.md", "metrics", &table("all"));
    check_generated("docs/metrics.md", "fields", &table("rdc"));
}
