//! One importer for each format, and the table of them. The parent module says how to add one.

mod agent_info;
mod calls;
mod code_object;
mod copies;
mod database;
mod dispatches;
mod kernel_stats;
mod listing;
mod loads;
mod pc_samples;
mod perf;
mod pftrace;
mod pytorch;
mod results_json;
mod rgp;
mod roctracer;
mod roofline;
mod stream;
mod sysinfo;
mod time_columns;

pub(super) use self::dispatches::has_kernel_names;
pub use self::rgp::name_rgp_pipelines;
pub(super) use self::time_columns::TimeColumns;
use super::format::Format;

/// Every format that is read, but for gpmu's own recordings, which are never merged with others.
///
/// Files are imported in the order of this table. Where two formats recognise a file by the same
/// kind of sign, the earlier one takes it.
pub(super) static FORMATS: &[Format] = &[
    agent_info::FORMAT,
    sysinfo::FORMAT,
    roofline::FORMAT,
    dispatches::KERNEL_TRACE,
    dispatches::COUNTERS,
    calls::FORMAT,
    copies::FORMAT,
    listing::STATISTICS,
    loads::FORMAT,
    pc_samples::FORMAT,
    database::FORMAT,
    results_json::FORMAT,
    pftrace::FORMAT,
    pytorch::FORMAT,
    kernel_stats::FORMAT,
    perf::FORMAT,
    code_object::FORMAT,
    rgp::FORMAT,
    stream::FORMAT,
    listing::CODE_JSON,
];
