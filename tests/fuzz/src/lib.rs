//! A fuzz target for each parser. Each also uses what it has read, as the commands would.
//!
//! `make fuzz` runs them under libFuzzer, and `cargo test` on their seeds and on the inputs in `found`.

mod files;
mod languages;
mod machine;

/// A parser.
pub struct Target {
    /// Its name for `make fuzz`, and its folder in `found`.
    pub name: &'static str,
    /// Whether it accepts an input. It panics if that breaks a rule.
    pub run: fn(&[u8]) -> bool,
    /// Inputs that it accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// All of them.
pub const TARGETS: [Target; 9] = [
    Target {
        name: "sqtt",
        run: files::sqtt,
        seeds: files::sqtt_seeds,
    },
    Target {
        name: "rgp",
        run: files::any,
        seeds: files::rgp_seeds,
    },
    Target {
        name: "code",
        run: files::code,
        seeds: files::code_seeds,
    },
    Target {
        name: "import",
        run: files::any,
        seeds: files::import_seeds,
    },
    Target {
        name: "metrics",
        run: languages::metrics,
        seeds: languages::metric_seeds,
    },
    Target {
        name: "sheet",
        run: languages::sheet,
        seeds: languages::sheet_seeds,
    },
    Target {
        name: "events",
        run: languages::events,
        seeds: languages::event_seeds,
    },
    Target {
        name: "gpu_metrics",
        run: machine::gpu_metrics,
        seeds: machine::gpu_metrics_seeds,
    },
    Target {
        name: "protocol",
        run: machine::protocol,
        seeds: machine::protocol_seeds,
    },
];

fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().into()).collect()
}
