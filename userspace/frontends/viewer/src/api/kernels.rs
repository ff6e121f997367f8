//! The route `kernels`: the table of `gpmu kernels`, for any part of a capture.

use gpmu_session::GroupBy;
use gpmu_session::table::NAME_WIDTH;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::context::Context;
use super::part::{PartRequest, SortRequest};
use super::table::{Table, linked_kernel};
use crate::draw::window::page_time;
use crate::error::Result;

const MIN_NAME_WIDTH: usize = 20;

/// What a row of the table is. The words are those of `gpmu kernels --by`.
#[derive(Clone, Copy, Default, Deserialize, TS)]
#[serde(rename_all = "lowercase")]
enum Rows {
    #[default]
    Kernel,
    Family,
    Op,
    Scope,
    Step,
    Gpu,
}

impl From<Rows> for GroupBy {
    fn from(rows: Rows) -> Self {
        match rows {
            Rows::Kernel => Self::Kernel,
            Rows::Family => Self::Family,
            Rows::Op => Self::Operator,
            Rows::Scope => Self::Scope,
            Rows::Step => Self::Step,
            Rows::Gpu => Self::Gpu,
        }
    }
}

#[derive(Default, Deserialize, TS)]
#[serde(default)]
pub(super) struct KernelsRequest {
    #[serde(flatten)]
    part: PartRequest,
    #[serde(flatten)]
    order: SortRequest,
    by: Rows,
    /// Only the rows that contain this text, in either letter case.
    filter: String,
    /// The most characters of a name. A narrow page asks for fewer, so that all columns fit.
    name_width: Option<usize>,
}

/// The kernels of a capture, or their groups. The longest come first, unless a request sorts them.
#[derive(Serialize, TS)]
pub(super) struct KernelList {
    /// The whole name of the kernel in each row. The table's own cell may be cut short.
    names: Vec<String>,
    /// The number of further rows, which the table leaves out.
    more: usize,
    table: Table,
    /// The number of rows that the filter has removed.
    filtered: usize,
    /// The nanoseconds that the part takes, if a step was asked for.
    span: Option<[i64; 2]>,
}

pub(super) fn kernels(context: &Context<'_>, request: KernelsRequest) -> Result<KernelList> {
    let capture = context.capture;
    let subset = request.part.subset();
    let mut table = capture.times(&subset, request.by.into()).as_ref().clone();
    let unfiltered = table.rows().len();
    let filter = request.filter.trim();
    if !filter.is_empty() {
        table.keep_rows_containing(filter);
    }
    let filtered = unfiltered - table.rows().len();
    let more = request.order.first_rows(&mut table);

    let mut span = None;
    if subset.step.is_some() && unfiltered > 0 {
        let part = capture.part(&subset);
        let profile = part.profile();
        span = profile.span_ns().map(|(start_ns, end_ns)| {
            [start_ns, end_ns].map(|ns| page_time(ns, profile.origin_ns()))
        });
    }
    let name_width = request.name_width.unwrap_or(NAME_WIDTH).max(MIN_NAME_WIDTH);
    let rows = table.rows().iter();
    Ok(KernelList {
        names: rows
            .map(|row| linked_kernel(row).unwrap_or_default())
            .collect(),
        more,
        table: Table::with_name_width(&table.titled("Kernels"), name_width)
            .linking_kernels(capture),
        filtered,
        span,
    })
}
