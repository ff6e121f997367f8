//! A module for each subcommand, with its arguments and its `run` function. The private modules
//! hold what several of them share.

pub(crate) mod agent;
pub(crate) mod breakdown;
pub(crate) mod devices;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod export;
mod inventory;
pub(crate) mod isa;
pub(crate) mod job;
pub(crate) mod kernels;
pub(crate) mod list;
pub(crate) mod manual;
pub(crate) mod mcp;
pub(crate) mod occupancy;
pub(crate) mod panels;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod serve;
pub(crate) mod sim;
pub(crate) mod stat;
mod subject;
mod summary;
pub(crate) mod telemetry;
pub(crate) mod top;
pub(crate) mod trace;
pub(crate) mod view;

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Returns the parser for an argument that names one of `choices`. The help lists the names, and
/// with `ignore_case` either letter case is accepted.
fn one_of<T: Clone + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices: Vec<_> = choices.into_iter().collect();
    let names = PossibleValuesParser::new(choices.iter().map(|(name, _)| *name));
    names.try_map(move |given| {
        for (name, value) in &choices {
            if name.eq_ignore_ascii_case(&given) {
                return Ok(value.clone());
            }
        }
        Err("there is no such choice")
    })
}

/// Returns `text` for a cell that is missing if the text is empty.
fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}
