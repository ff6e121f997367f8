//! The functions that the tracer puts into ROCr's tables.
//!
//! Each has the contract of the function whose place it takes, and passes the call on to that. A
//! hook can be called only once the tables have been read, which is what `Entry::original` needs.
//! Without a tracer, as after a panic, the hooks change nothing.

mod copies;
mod lifetime;
mod packets;
mod queues;
mod signals;

pub(crate) use self::packets::on_marker;
pub(crate) use self::queues::forget_cooperative_queues;
use crate::hsa::table::Tables;

pub(crate) fn install(tables: &Tables) {
    copies::install(tables);
    lifetime::install(tables);
    packets::install(tables);
    queues::install(tables);
    signals::install(tables);
}
