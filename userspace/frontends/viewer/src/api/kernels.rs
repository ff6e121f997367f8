//! The routes `kernels` and `kernel`: the table of `gpmu kernels`, and the details of one kernel.

use gpmu_session::{Listing, NameFilter, WhatIfLaunch};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::request::{EmptyRequest, MAX_ROWS};
use super::table::{Table, linked_kernel};
use crate::error::Result;

/// A kernel's listing is cut after this many instructions.
const MAX_INSTRUCTIONS: usize = 5000;

/// The kernels of a capture, the longest first.
#[derive(Serialize, TS)]
pub(super) struct KernelList {
    /// The whole name of the kernel in each row. The table's own cell may be cut short.
    names: Vec<String>,
    /// The number of further kernels, which the table leaves out.
    more: usize,
    table: Table,
}

pub(super) fn kernels(context: &Context<'_>, _: EmptyRequest) -> Result<KernelList> {
    let session = &context.capture.session;
    let mut table = session.kernel_overview(NameFilter::All);
    if table.is_empty() {
        // No kernel ran, but the capture may have code objects, as a program or a library does.
        if let Ok(compiled) = session.occupancy(NameFilter::All, WhatIfLaunch::default()) {
            table = compiled;
        }
    }
    let more = table.rows().len().saturating_sub(MAX_ROWS);
    table.truncate(MAX_ROWS);
    let rows = table.rows().iter();
    Ok(KernelList {
        names: rows
            .map(|row| linked_kernel(row).unwrap_or_default())
            .collect(),
        more,
        table: Table::new(&table.titled("Kernels")),
    })
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct KernelRequest {
    /// The kernel's whole name, as the route `kernels` gives it.
    #[serde(alias = "text")]
    name: String,
}

/// What is known of one kernel.
#[derive(Serialize, TS)]
pub(super) struct KernelDetails {
    /// The kernel's occupancy, and the metrics of its mean call.
    tables: Vec<Table>,
    /// The kernel's instructions, one on each line.
    isa: Option<String>,
    /// If there are no instructions, the reason for that.
    no_isa: Option<String>,
}

pub(super) fn kernel(context: &Context<'_>, request: KernelRequest) -> Result<KernelDetails> {
    let session = &context.capture.session;
    let tables = session.kernel_details(&request.name)?;
    let listing = session.listing(NameFilter::Exactly(&request.name));
    Ok(KernelDetails {
        tables: tables.iter().map(Table::new).collect(),
        isa: listing.as_ref().ok().map(listing_text),
        no_isa: listing.as_ref().err().map(why_no_listing),
    })
}

fn listing_text(listing: &Listing) -> String {
    let mut lines = Vec::new();
    for line in listing.lines.iter().take(MAX_INSTRUCTIONS) {
        lines.push(format!("{:>#7x}  {}", listing.offset(line), line.text));
    }
    lines.join("\n")
}

/// Returns the end of the page's sentence "None, because …". The session's messages for a missing
/// function give remedies for the command line, which do not apply here.
fn why_no_listing(error: &gpmu_session::Error) -> String {
    match error {
        gpmu_session::Error::NoCode { .. } | gpmu_session::Error::NoSuchFunction => {
            "the capture has no code object with this kernel".into()
        }
        _ => error.to_string(),
    }
}
