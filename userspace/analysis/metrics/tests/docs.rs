//! The tables of `docs/metrics.md`.

use gpmu_corpus::docs::check_generated;
use gpmu_metrics::{Gpu, Library};

const CHIPS: [&str; 7] = [
    "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201",
];

fn table(set: &str, is_shown: impl Fn(Option<u16>) -> bool) -> String {
    let library = Library::default();
    let row = |name: String| {
        let about = library.about(&name, &Gpu::new(CHIPS[0]));
        let chips: Vec<_> = CHIPS
            .into_iter()
            .filter(|chip| library.compile(&name, &Gpu::new(chip)).is_ok())
            .map(|chip| &chip[3..])
            .collect();
        let chips = if chips.len() == CHIPS.len() {
            "all".into()
        } else {
            chips.join(" ")
        };
        let name = about.id.map_or(format!("`{name}`"), |id| {
            format!("{id} `{}`", name.trim_start_matches("RDC_FI_PROF_"))
        });
        is_shown(about.id).then(|| {
            format!(
                "| {name} | {} | {chips} | {} |\n",
                about.unit, about.description
            )
        })
    };
    ["| Name | Unit | gfx | Meaning |\n|---|---|---|---|\n".into()]
        .into_iter()
        .chain(Library::expand(set).into_iter().filter_map(row))
        .collect()
}

#[test]
fn the_docs_list_the_metrics_and_fields() {
    check_generated("docs/metrics.md", "metrics", &table("all", |_| true));
    check_generated(
        "docs/metrics.md",
        "fields",
        &table("rdc", |id| !matches!(id, Some(818..=852))),
    );
}
