//! Streaming performance counters (SPM), which the hardware samples at a steady rate while it
//! traces.

/// The samples of one counter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpmCounter {
    /// The counter's name.
    pub name: String,
    /// The counter's instances along three axes: XCCs, shader engines times arrays, and WGPs times
    /// instances.
    pub shape: [usize; 3],
    /// All samples of the first instance, then all of the second, and so on. A missing one is NaN.
    pub values: Vec<f64>,
}

/// Counters that were sampled together. Each value covers the interval that ends at its sample.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spm {
    /// The realtime tick of each sample. With several XCCs, these are the first one's.
    pub ticks: Vec<u64>,
    /// The counters.
    pub counters: Vec<SpmCounter>,
}
