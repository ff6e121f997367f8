//! Reports the error that ends a command, and chooses the exit status for it.

use std::process::ExitCode;

use crate::output;
use crate::usage::Usage;

/// The exit status for wrong usage, which is also clap's.
const USAGE_STATUS: u8 = 2;

/// Prints `error` on stderr, and returns the exit status that it gives.
pub(crate) fn report(error: &anyhow::Error) -> ExitCode {
    print(error);
    if output::is_closed_pipe(error) {
        ExitCode::SUCCESS
    } else if is_usage(error) {
        ExitCode::from(USAGE_STATUS)
    } else {
        ExitCode::FAILURE
    }
}

/// Prints `error` on stderr, unless it is a closed pipe. Whoever closed that has read enough.
pub(crate) fn print(error: &anyhow::Error) {
    if output::is_closed_pipe(error) {
        return;
    }
    output::say(format_args!("error: {error:#}"));
    if let Some(lines) = metric_error(error).and_then(gpmu_metrics::Error::excerpt) {
        for line in lines {
            output::say(format_args!("  {line}"));
        }
    }
}

/// Returns the fault in a formula, if that is what `error` is.
fn metric_error(error: &anyhow::Error) -> Option<&gpmu_metrics::Error> {
    if let Some(gpmu_record::Error::Metric(inner)) = error.downcast_ref() {
        return Some(inner);
    }
    if let Some(gpmu_session::Error::Metric(inner)) = error.downcast_ref() {
        return Some(inner);
    }
    error.downcast_ref()
}

fn is_usage(error: &anyhow::Error) -> bool {
    if let Some(error) = error.downcast_ref::<gpmu_record::Error>() {
        return error.is_usage();
    }
    if let Some(error) = error.downcast_ref::<gpmu_session::Error>() {
        return error.is_usage();
    }
    error.is::<Usage>()
        || error.is::<gpmu_metrics::Error>()
        || matches!(error.downcast_ref(), Some(gpmu_collect::Error::Event(_)))
}
