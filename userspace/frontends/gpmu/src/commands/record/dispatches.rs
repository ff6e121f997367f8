//! The options that choose which dispatches are counted or get a thread trace.

use std::ops::RangeInclusive;

#[derive(clap::Args)]
#[command(next_help_heading = "Choice of dispatches, for --mode counters and --thread-trace")]
pub(super) struct DispatchArguments {
    /// Take only the kernels whose names match
    #[arg(short, long, value_name = "REGEX")]
    pub(super) kernel: Option<String>,
    /// Take these calls of each kernel, counted from 1, such as 2,5-7 [default: all; for a thread
    /// trace, the first]
    #[arg(long, value_name = "N[-M]", value_delimiter = ',', value_parser = parse_calls)]
    pub(super) calls: Vec<RangeInclusive<u32>>,
}

impl DispatchArguments {
    pub(super) fn are_given(&self) -> bool {
        self.kernel.is_some() || !self.calls.is_empty()
    }
}

fn parse_calls(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give a call, counted from 1, or a rising range such as 5-7"),
    }
}
