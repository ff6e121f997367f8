//! The settings of the page.

use crate::families::Naming;

/// What is the same in every scrape.
#[derive(Clone, Debug)]
pub struct PageOptions {
    /// Whose names the series have.
    pub naming: Naming,
    /// This machine's name, which AMD's series have as a label.
    pub hostname: String,
    /// Whether the GPUs are simulated. If so, each of their series says so in a label.
    pub is_simulated: bool,
    /// Whether each process has series. Processes are also scanned for the sake of jobs.
    pub has_processes: bool,
    /// Whether a metric's status has its reason as a sentence, beside the code.
    pub has_sentences: bool,
}
