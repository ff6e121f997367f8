//! One module for each command.

pub(crate) mod agent;
pub(crate) mod devices;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod explain;
pub(crate) mod export;
pub(crate) mod isa;
pub(crate) mod kernels;
pub(crate) mod list;
pub(crate) mod manual;
pub(crate) mod mcp;
pub(crate) mod occupancy;
pub(crate) mod record;
pub(crate) mod report;
pub(crate) mod serve;
pub(crate) mod sim;
pub(crate) mod stat;
mod subject;
pub(crate) mod telemetry;
pub(crate) mod top;
pub(crate) mod trace;
pub(crate) mod view;

use clap::builder::{PossibleValuesParser, TypedValueParser};

/// Parses an argument that names one of `choices`, in either letter case.
fn one_of<T: Clone + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices: Vec<_> = choices.into_iter().collect();
    PossibleValuesParser::new(choices.iter().map(|(name, _)| *name)).try_map(move |given| {
        let choice = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&given));
        choice
            .map(|(_, value)| value.clone())
            .ok_or("no such choice")
    })
}
