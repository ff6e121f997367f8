//! The routes about one kernel: `kernel/about` says what there is to show, `kernel/calls` gives its
//! calls, and `kernel/code` its occupancy and its instructions. `kernel` gives a part of each.

use gpmu_session::calls::KernelCalls;
use gpmu_session::{Listing, NameFilter};
use gpmu_text::thousands;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::part::{PartRequest, SortRequest};
use super::request::on_clock;
use super::table::Table;
use crate::error::Result;

/// A kernel's listing is cut after this many instructions.
const MAX_INSTRUCTIONS: usize = 5000;

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct KernelRequest {
    /// The kernel's whole name, as the route `kernels` gives it.
    #[serde(alias = "text")]
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) part: PartRequest,
}

impl KernelRequest {
    fn calls<'a>(&self, context: &Context<'a>) -> KernelCalls<'a> {
        let capture = context.capture;
        let part = capture.part(&self.part.subset());
        capture.session.calls_of(&self.name).within(&part)
    }
}

/// What there is to show of one kernel.
#[derive(Serialize, TS)]
pub(super) struct KernelAbout {
    /// The capture's spelling of the kernel's name, if such a kernel ran.
    name: Option<String>,
    /// The number of its calls in the chosen part.
    calls: usize,
    /// The number of its calls that have a thread trace, in any part.
    traced_calls: usize,
    /// The index among the dispatches of the first of those.
    first_traced: Option<usize>,
}

pub(super) fn about(context: &Context<'_>, mut request: KernelRequest) -> Result<KernelAbout> {
    let name = context.capture.find_kernel(&request.name);
    if let Some(name) = name {
        request.name = name.into();
    }
    let mut traced = context.capture.session.calls_of(&request.name).calls;
    traced.retain(|call| call.run.is_some());
    Ok(KernelAbout {
        name: name.map(String::from),
        calls: request.calls(context).calls.len(),
        traced_calls: traced.len(),
        first_traced: traced.first().map(|call| call.index),
    })
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct CallsRequest {
    #[serde(flatten)]
    kernel: KernelRequest,
    #[serde(flatten)]
    order: SortRequest,
    /// The table has only the calls that took from the first of these nanoseconds to below the
    /// second.
    durations: Option<[f64; 2]>,
}

/// The calls of one kernel.
#[derive(Serialize, TS)]
pub(super) struct CallList {
    /// The mean and the percentiles of their durations, in one row.
    spread: Table,
    histogram: Vec<DurationBar>,
    calls: Table,
}

/// The calls that took from `from` nanoseconds to below `to`.
#[derive(Serialize, TS)]
struct DurationBar {
    from: u64,
    to: u64,
    calls: usize,
}

pub(super) fn calls(context: &Context<'_>, request: CallsRequest) -> Result<CallList> {
    let calls = request.kernel.calls(context);
    let bars = calls.histogram().into_iter().map(|bin| DurationBar {
        from: bin.durations_ns.start,
        to: bin.durations_ns.end,
        calls: bin.calls,
    });
    let durations = request.durations;
    let mut table = calls.table(durations.map(|[from, to]| on_clock(from, 0)..on_clock(to, 0)));
    request.order.first_rows(&mut table);
    Ok(CallList {
        spread: Table::new(&calls.spread_table()),
        histogram: bars.collect(),
        calls: Table::new(&table),
    })
}

/// The resources and the code of one kernel.
#[derive(Serialize, TS)]
pub(super) struct KernelDetails {
    /// The kernel's occupancy. The route `kernel` adds the metrics of its mean call.
    tables: Vec<Table>,
    /// The kernel's instructions, one on each line.
    isa: Option<String>,
    /// If there are no instructions, the reason for that.
    no_isa: Option<String>,
}

pub(super) fn code(context: &Context<'_>, request: KernelRequest) -> Result<KernelDetails> {
    let part = context.capture.part(&request.part.subset());
    let session = &context.capture.session;
    let listing = session.listing(NameFilter::Exactly(&request.name));
    Ok(KernelDetails {
        tables: vec![Table::new(&part.kernel_occupancy(&request.name))],
        isa: listing.as_ref().ok().map(listing_text),
        no_isa: listing.as_ref().err().map(why_no_listing),
    })
}

pub(super) fn kernel(context: &Context<'_>, request: KernelRequest) -> Result<KernelDetails> {
    let part = context.capture.part(&request.part.subset());
    let metrics = part.kernel_metrics(&request.name)?;
    let mut details = code(context, request)?;
    details.tables.push(Table::new(&metrics));
    Ok(details)
}

fn listing_text(listing: &Listing) -> String {
    let mut lines = Vec::new();
    for line in listing.lines.iter().take(MAX_INSTRUCTIONS) {
        lines.push(format!("{:>#7x}  {}", listing.offset(line), line.text));
    }
    let rest = listing.lines.len() - lines.len();
    if rest > 0 {
        let rest = thousands(rest as u64);
        lines.push(format!("… and {rest} more, which 'gpmu isa' lists"));
    }
    lines.join("\n")
}

/// Returns the end of the page's sentence "There are none, because …". The session's messages for a
/// missing function give remedies for the command line, which do not apply here.
fn why_no_listing(error: &gpmu_session::Error) -> String {
    match error {
        gpmu_session::Error::NoCode { .. } | gpmu_session::Error::NoSuchFunction => {
            "the capture has no code object with this kernel".into()
        }
        _ => error.to_string(),
    }
}
