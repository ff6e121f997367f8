//! A fuzz target for each parser. A target also uses what it has read, as the commands would.
//!
//! `make fuzz` runs the targets under libFuzzer. `cargo test` runs them on their seeds, on damaged
//! copies of those, and on the inputs in `found`.
//!
//! To add a target, write its function and its seeds, and give it a row in [`TARGETS`].

mod capture;
mod code;
mod database;
mod devices;
mod fleet;
mod gpu_metrics;
mod hardware_report;
mod languages;
mod mcp;
mod protocol;
mod seeds;
mod shaders;
mod tracer;

/// The fuzz target of one parser.
pub struct Target {
    /// The name that `make fuzz` takes, which is also that of the target's folder in `found`.
    pub name: &'static str,
    /// Runs an input, and returns whether the parser accepted it. A broken invariant is a panic.
    pub run: fn(&[u8]) -> bool,
    /// Returns some inputs that the parser accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    const fn new(name: &'static str, run: fn(&[u8]) -> bool, seeds: fn() -> Vec<Vec<u8>>) -> Self {
        Self { name, run, seeds }
    }
}

/// Every fuzz target.
pub const TARGETS: [Target; 26] = [
    Target::new("sqtt", capture::decode_stream, seeds::streams),
    Target::new("rgp", capture::analyse_file, seeds::rgp_files),
    Target::new("code", code::run, seeds::code_objects),
    Target::new("import", capture::analyse_file, seeds::profiler_files),
    Target::new("recording", database::edit_recording, database::seeds),
    Target::new("rocpd", database::edit_rocpd, database::seeds),
    Target::new("calls", database::edit_calls, database::seeds),
    Target::new("rocprof", database::edit_rocprof, database::seeds),
    Target::new("rpd", database::edit_rpd, database::seeds),
    Target::new("pytorch", capture::analyse_file, seeds::pytorch_traces),
    Target::new("pftrace", capture::analyse_file, seeds::perfetto_traces),
    Target::new("families", languages::families, seeds::families),
    Target::new("peaks", capture::analyse_peaks, seeds::measured_peaks),
    Target::new("metrics", languages::metrics, seeds::metrics),
    Target::new(
        "sheet",
        languages::derived_counters,
        seeds::derived_counters,
    ),
    Target::new("events", languages::events, seeds::events),
    Target::new("gpu_metrics", gpu_metrics::run, gpu_metrics::seeds),
    Target::new("kubelet", fleet::kubelet, fleet::kubelet_seeds),
    Target::new("kernel_text", fleet::kernel_text, fleet::kernel_text_seeds),
    Target::new("job", fleet::job, fleet::job_seeds),
    Target::new("protocol", protocol::run, protocol::seeds),
    Target::new("tracer", tracer::run, tracer::seeds),
    Target::new("spirv", shaders::spirv, shaders::spirv_seeds),
    Target::new("assembly", shaders::assembly, shaders::assembly_seeds),
    Target::new("mcp", mcp::run, mcp::seeds),
    Target::new(
        "hardware_report",
        hardware_report::run,
        hardware_report::seeds,
    ),
];
