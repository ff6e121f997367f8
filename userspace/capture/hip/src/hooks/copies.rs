//! The hooks that see the program ask for a copy.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use gpmu_wire::Direction;

use crate::hsa::table::{self, Tables};
use crate::hsa::types::{STATUS_SUCCESS, Status};
use crate::packet::Signal;
use crate::process::with_tracer;
use crate::runtime::Agent;
use crate::tracer::{CopyRequest, Tracer};

/// The directions, in the order of `hsa_amd_copy_direction_t`.
const DIRECTIONS: [Direction; 4] = [
    Direction::HostToHost,
    Direction::HostToDevice,
    Direction::DeviceToHost,
    Direction::DeviceToDevice,
];

type Data = *mut c_void;

/// Whether the tracer has had ROCr time all copies.
static IS_PROFILING: AtomicBool = AtomicBool::new(false);

pub(super) fn install(tables: &Tables) {
    IS_PROFILING.store(false, SeqCst);
    tables.replace(table::ASYNC_COPY_PROFILING, set_profiling);
    tables.replace(table::ASYNC_COPY, copy);
    tables.replace(table::ASYNC_COPY_ON_ENGINE, copy_on_engine);
    tables.replace(table::ASYNC_COPY_RECT, copy_rectangle);
    tables.replace(table::ASYNC_BATCH_COPY, copy_batch);
}

/// HIP turns the timing of copies off when it no longer needs that itself.
unsafe extern "C" fn set_profiling(is_wanted: bool) -> Status {
    // SAFETY: The call takes no pointer.
    unsafe { table::ASYNC_COPY_PROFILING.original()(is_wanted || IS_PROFILING.load(SeqCst)) }
}

/// Has `submit` give ROCr the copy that `describe` tells of, and that completes `signal`.
fn traced(
    signal: Signal,
    describe: impl FnOnce(&Tracer) -> Option<CopyRequest>,
    submit: impl FnOnce() -> Status,
) -> Status {
    let is_traced = with_tracer(|tracer| {
        // ROCr refuses a copy without a signal.
        if !tracer.is_recording() || signal == Signal(0) {
            return false;
        }
        let Some(request) = describe(tracer) else {
            return false;
        };
        if !IS_PROFILING.swap(true, SeqCst) {
            // SAFETY: The call takes no pointer.
            unsafe { table::ASYNC_COPY_PROFILING.original()(true) };
        }
        tracer.begin_copy(signal, request);
        true
    });
    let status = submit();
    if is_traced == Some(true) {
        with_tracer(|tracer| match status {
            STATUS_SUCCESS => tracer.confirm_copy(signal, gpmu_scope::now_ns()),
            _ => tracer.cancel_copy(signal),
        });
    }
    status
}

fn between(
    tracer: &Tracer,
    source: Agent,
    destination: Agent,
    bytes: usize,
) -> Option<CopyRequest> {
    // ROCr does nothing for an empty copy, and leaves its signal alone.
    if bytes == 0 {
        return None;
    }
    let source = tracer.gpu(source);
    let destination = tracer.gpu(destination);
    let direction = match (&source, &destination) {
        (None, None) => Direction::HostToHost,
        (None, Some(_)) => Direction::HostToDevice,
        (Some(_), None) => Direction::DeviceToHost,
        (Some(_), Some(_)) => Direction::DeviceToDevice,
    };
    Some(CopyRequest {
        direction,
        bytes: bytes as u64,
        gpu: destination.or(source),
        origin: gpmu_link::origin(),
    })
}

unsafe extern "C" fn copy(
    to: Data,
    to_agent: Agent,
    from: Data,
    from_agent: Agent,
    bytes: usize,
    wait_count: u32,
    waits: Data,
    signal: Signal,
) -> Status {
    // SAFETY: The tables have been read.
    let original = unsafe { table::ASYNC_COPY.original() };
    // SAFETY: The call is passed on as it came.
    let submit = || unsafe {
        original(
            to, to_agent, from, from_agent, bytes, wait_count, waits, signal,
        )
    };
    let describe = |tracer: &Tracer| between(tracer, from_agent, to_agent, bytes);
    traced(signal, describe, submit)
}

unsafe extern "C" fn copy_on_engine(
    to: Data,
    to_agent: Agent,
    from: Data,
    from_agent: Agent,
    bytes: usize,
    wait_count: u32,
    waits: Data,
    signal: Signal,
    engine: u32,
    forces_sdma: bool,
) -> Status {
    let submit = || {
        // SAFETY: The call is passed on as it came.
        unsafe {
            table::ASYNC_COPY_ON_ENGINE.original()(
                to,
                to_agent,
                from,
                from_agent,
                bytes,
                wait_count,
                waits,
                signal,
                engine,
                forces_sdma,
            )
        }
    };
    let describe = |tracer: &Tracer| between(tracer, from_agent, to_agent, bytes);
    traced(signal, describe, submit)
}

unsafe extern "C" fn copy_rectangle(
    to: Data,
    to_offset: Data,
    from: Data,
    from_offset: Data,
    size: *const [u32; 3],
    agent: Agent,
    direction: u32,
    wait_count: u32,
    waits: Data,
    signal: Signal,
) -> Status {
    let submit = || {
        // SAFETY: The call is passed on as it came.
        unsafe {
            table::ASYNC_COPY_RECT.original()(
                to,
                to_offset,
                from,
                from_offset,
                size,
                agent,
                direction,
                wait_count,
                waits,
                signal,
            )
        }
    };
    let describe = |tracer: &Tracer| {
        // SAFETY: The program gives null, or the three sizes. The first counts bytes.
        let size = unsafe { size.as_ref() }?;
        let bytes = size.map(u64::from).into_iter().fold(1, u64::saturating_mul);
        let request = CopyRequest {
            direction: *DIRECTIONS.get(direction as usize)?,
            bytes,
            gpu: tracer.gpu(agent),
            origin: gpmu_link::origin(),
        };
        (bytes > 0).then_some(request)
    };
    traced(signal, describe, submit)
}

/// The copies of a batch share their signals and their times, so they are only counted.
unsafe extern "C" fn copy_batch(copies: Data, count: u32, wait_count: u32, waits: Data) -> Status {
    with_tracer(|tracer| tracer.lose_copies(count as usize));
    // SAFETY: The call is passed on as it came, from the entry's own hook.
    unsafe { table::ASYNC_BATCH_COPY.original()(copies, count, wait_count, waits) }
}
