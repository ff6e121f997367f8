//! `gpmu telemetry`, on real sysfs trees and on the cases that users reported of other tools.

#[path = "../common/mod.rs"]
mod common;

mod gpu_metrics;
mod processes;
mod sysfs;

use common::{Tree, rows};
use gpmu_telemetry::Quantity;
use serde_json::Value;

/// Returns the sensors of each GPU in a tree that stands in for `/sys`.
fn read_sensors(sysfs: &Tree) -> Vec<Value> {
    rows(&["--sysfs", sysfs.root(), "telemetry"])
}

#[test]
fn the_docs_list_every_quantity() {
    let mut table = String::from(
        "| Column | Meaning | Prometheus | With `--names amd` |\n\
         |---|---|---|---|\n",
    );
    for quantity in Quantity::ALL {
        let amd_series = match quantity.amd_export() {
            // A series may be followed by its labels.
            Some(export) => format!("`{}`", export.name.split('{').next().unwrap()),
            None => String::new(),
        };
        table += &format!(
            "| `{}` | {} | `gpmu_{}` | {amd_series} |\n",
            quantity.column(),
            quantity.help(),
            quantity.export().name
        );
    }

    gpmu_corpus::docs::check_generated("docs/telemetry.md", "quantities", &table);
}

#[test]
fn the_manual_lists_every_verdict() {
    let mut table = "| Verdict | Reason | Meaning |\n|---|---|---|\n".to_owned();
    for health in gpmu_telemetry::Health::all() {
        let (first_letter, rest) = health.text.split_at(1);
        let meaning = first_letter.to_uppercase() + rest;
        let verdict = health.verdict.name();
        table += &format!("| `{verdict}` | `{}` | {meaning} |\n", health.code);
    }
    gpmu_corpus::docs::check_generated("docs/telemetry.md", "health", &table);
}
