//! The hooks that see the program reuse a signal, or ask for its times.

use crate::hsa::table::{self, Entry, SignalStore, Tables};
use crate::hsa::types::{ProfilingTime, STATUS_SUCCESS, Status};
use crate::packet::Signal;
use crate::process::with_tracer;
use crate::runtime::Agent;

/// The ways to store a value in a signal, which differ in their ordering.
const STORES: [Entry<SignalStore>; 4] = [
    table::SIGNAL_STORE_RELAXED,
    table::SIGNAL_STORE_SCRELEASE,
    table::SIGNAL_SILENT_STORE_RELAXED,
    table::SIGNAL_SILENT_STORE_SCRELEASE,
];

pub(super) fn install(tables: &Tables) {
    let hooks: [SignalStore; 4] = [store::<0>, store::<1>, store::<2>, store::<3>];
    for (entry, hook) in STORES.into_iter().zip(hooks) {
        tables.replace(entry, hook);
    }
    tables.replace(table::SIGNAL_DESTROY, destroy);
    tables.replace(table::GET_DISPATCH_TIME, get_dispatch_time);
}

unsafe extern "C" fn store<const VARIANT: usize>(signal: Signal, value: i64) {
    with_tracer(|tracer| tracer.before_store(signal));
    // SAFETY: The call is passed on as it came.
    unsafe { STORES[VARIANT].original()(signal, value) }
}

unsafe extern "C" fn destroy(signal: Signal) -> Status {
    with_tracer(|tracer| tracer.before_destroy(signal));
    // SAFETY: The call is passed on as it came.
    unsafe { table::SIGNAL_DESTROY.original()(signal) }
}

unsafe extern "C" fn get_dispatch_time(
    agent: Agent,
    signal: Signal,
    time: *mut ProfilingTime,
) -> Status {
    // SAFETY: The call is passed on as it came.
    let status = unsafe { table::GET_DISPATCH_TIME.original()(agent, signal, time) };
    if status != STATUS_SUCCESS {
        return status;
    }
    if let Some(ticks) = with_tracer(|tracer| tracer.dispatch_ticks(agent, signal)).flatten() {
        let dispatch_time = ProfilingTime {
            start: ticks.start,
            end: ticks.end,
        };
        // SAFETY: ROCr has just written a time there.
        unsafe { time.write(dispatch_time) };
    }
    status
}
