//! The hooks that make each new queue one whose packets pass through the tracer.

use std::ffi::c_void;
use std::slice;
use std::sync::Mutex;

use gpmu_wire::Notice;

use super::packets::on_packets;
use crate::hsa::table::{self, Entry, QueueCreate, Tables};
use crate::hsa::types::{
    AMD_QUEUE_PRIORITY_NORMAL, QUEUE_TYPE_COOPERATIVE, QueueDescription, QueueHeader,
    STATUS_SUCCESS, Status,
};
use crate::os;
use crate::packet::Packet;
use crate::process::with_tracer;
use crate::runtime::{Agent, Gpu, QueueHandle};

/// The cooperative queue of each GPU that has had one. ROCr shares one such queue among all who
/// ask, and would free it together with its wrapper. So the wrapper is shared too, and stays.
static COOPERATIVE_QUEUES: Mutex<Vec<(Agent, QueueHandle)>> = Mutex::new(Vec::new());

pub(super) fn install(tables: &Tables) {
    tables.replace(table::QUEUE_CREATE, create);
    tables.replace(table::AMD_QUEUE_CREATE, create_described);
    tables.replace(table::QUEUE_DESTROY, destroy);
}

/// Forgets the queues of a ROCr that is shutting down.
pub(crate) fn forget_cooperative_queues() {
    if let Ok(mut queues) = COOPERATIVE_QUEUES.lock() {
        queues.clear();
    }
}

/// The arguments of `hsa_queue_create`. Its callback is one that the program gave for this queue.
struct Request {
    agent: Agent,
    size: u32,
    kind: u32,
    callback: *mut c_void,
    callback_data: *mut c_void,
    private_segment_size: u32,
    group_segment_size: u32,
}

impl Request {
    fn create_with(&self, entry: Entry<QueueCreate>) -> Result<QueueHandle, Status> {
        let mut queue = QueueHandle(0);
        // SAFETY: The arguments are the program's, and the call writes one queue.
        let status = unsafe {
            entry.original()(
                self.agent,
                self.size,
                self.kind,
                self.callback,
                self.callback_data,
                self.private_segment_size,
                self.group_segment_size,
                &mut queue,
            )
        };
        match status {
            STATUS_SUCCESS => Ok(queue),
            error => Err(error),
        }
    }

    /// Creates a queue that is traced. If that cannot be done, the caller creates a plain one.
    fn create_traced(&self) -> Option<QueueHandle> {
        let gpu = with_tracer(|tracer| tracer.gpu(self.agent))??;
        if self.kind != QUEUE_TYPE_COOPERATIVE {
            return self
                .join_other_tool(&gpu)
                .or_else(|| self.create_wrapped(&gpu));
        }
        let mut queues = COOPERATIVE_QUEUES.lock().ok()?;
        if let Some(&(_, queue)) = queues.iter().find(|(agent, _)| *agent == self.agent) {
            return Some(queue);
        }
        let queue = self.create_wrapped(&gpu)?;
        queues.push((self.agent, queue));
        Some(queue)
    }

    /// If another tool has hooked the creation of queues, it may wrap them too. Both tools then
    /// see the packets of its queue.
    fn join_other_tool(&self, gpu: &Gpu) -> Option<QueueHandle> {
        let in_rocr = table::QUEUE_INTERCEPT_CREATE.address();
        if os::is_same_library(table::QUEUE_CREATE.address(), in_rocr) {
            return None;
        }
        let queue = self.create_with(table::QUEUE_CREATE).ok()?;
        if attach(queue, gpu).is_err() {
            // SAFETY: The queue has just been created, and nobody else has it.
            unsafe { destroy(queue) };
            return None;
        }
        Some(queue)
    }

    fn create_wrapped(&self, gpu: &Gpu) -> Option<QueueHandle> {
        // If ROCr refuses this, it most likely refuses a plain queue too, and the program is told.
        // Otherwise that queue is reported when it is used.
        let queue = self.create_with(table::QUEUE_INTERCEPT_CREATE).ok()?;
        // Without the tracer's handler, the queue still passes its packets on.
        if let Err(status) = attach(queue, gpu) {
            with_tracer(|tracer| tracer.notify(Notice::QueueRefused(status)));
        }
        Some(queue)
    }
}

/// Has the packets of a new queue pass through the tracer, and has the GPU time them.
fn attach(queue: QueueHandle, gpu: &Gpu) -> Result<(), Status> {
    // SAFETY: The handle is the address of the queue's header.
    let size = unsafe { (*(queue.0 as *const QueueHeader)).size };
    let Some(number) = with_tracer(|tracer| tracer.add_queue(queue, gpu.clone(), size)) else {
        return Ok(());
    };
    let data = number as usize as *mut c_void;
    // SAFETY: The queue is valid, and the handler takes its data for a number.
    let status = unsafe { table::QUEUE_INTERCEPT_REGISTER.original()(queue, on_packets, data) };
    if status != STATUS_SUCCESS {
        with_tracer(|tracer| {
            tracer.forget_handle(queue);
            tracer.remove_queue(number);
        });
        return Err(status);
    }
    // SAFETY: The queue is valid. If this fails, its dispatches are reported to have no times.
    unsafe { table::SET_PROFILER_ENABLED.original()(queue, 1) };
    Ok(())
}

unsafe extern "C" fn create(
    agent: Agent,
    size: u32,
    kind: u32,
    callback: *mut c_void,
    callback_data: *mut c_void,
    private_segment_size: u32,
    group_segment_size: u32,
    result: *mut QueueHandle,
) -> Status {
    let request = Request {
        agent,
        size,
        kind,
        callback,
        callback_data,
        private_segment_size,
        group_segment_size,
    };
    if !result.is_null() {
        if let Some(queue) = request.create_traced() {
            // SAFETY: The program gives the place for one queue.
            unsafe { result.write(queue) };
            return STATUS_SUCCESS;
        }
    }
    // SAFETY: The call is passed on as it came.
    unsafe {
        table::QUEUE_CREATE.original()(
            agent,
            size,
            kind,
            callback,
            callback_data,
            private_segment_size,
            group_segment_size,
            result,
        )
    }
}

/// ROCr cannot wrap a queue that `hsa_amd_queue_create` has made, so each description is turned
/// into the older calls. ROCr gets those that the tracer does not understand.
unsafe extern "C" fn create_described(
    agent: Agent,
    descriptions: *mut QueueDescription,
    count: u32,
) -> Status {
    // SAFETY: This is the entry's own hook.
    let original = unsafe { table::AMD_QUEUE_CREATE.original() };
    // SAFETY: Every version of a description begins with its version.
    let version = unsafe { descriptions.cast::<u16>().as_ref() }.copied();
    if count == 0 || version != Some(QueueDescription::VERSION) {
        // SAFETY: The call is passed on as it came.
        return unsafe { original(agent, descriptions, count) };
    }

    let mut first_error = STATUS_SUCCESS;
    // SAFETY: The program gives `count` descriptions, whose size follows from the first version.
    for description in unsafe { slice::from_raw_parts_mut(descriptions, count as usize) } {
        match create_as_described(agent, description) {
            Some(queue) => description.queue = queue,
            None => {
                // SAFETY: This is one of the program's descriptions.
                let status = unsafe { original(agent, description, 1) };
                if first_error == STATUS_SUCCESS {
                    first_error = status;
                }
            }
        }
    }
    first_error
}

fn create_as_described(agent: Agent, description: &QueueDescription) -> Option<QueueHandle> {
    if description.version != QueueDescription::VERSION || !description.is_plain_compute_queue() {
        return None;
    }
    let request = Request {
        agent,
        size: description.queue_size_bytes / size_of::<Packet>() as u32,
        kind: description.queue_type,
        callback: description.callback,
        callback_data: description.callback_data,
        private_segment_size: description.private_segment_size,
        group_segment_size: u32::MAX,
    };
    let queue = request.create_traced()?;

    let mut status = STATUS_SUCCESS;
    if description.priority != AMD_QUEUE_PRIORITY_NORMAL {
        // SAFETY: The queue is valid.
        status = unsafe { table::QUEUE_SET_PRIORITY.original()(queue, description.priority) };
    }
    let mask_bits = description.cu_mask_count;
    if status == STATUS_SUCCESS && (mask_bits > 0 || !description.cu_mask.is_null()) {
        let mask = description.cu_mask;
        // SAFETY: The queue is valid, and the program gives null or a mask of that many bits.
        status = unsafe { table::QUEUE_CU_SET_MASK.original()(queue, mask_bits, mask) };
    }
    if status != STATUS_SUCCESS {
        // SAFETY: The queue has just been created, and nobody else has it.
        unsafe { destroy(queue) };
        return None;
    }
    Some(queue)
}

unsafe extern "C" fn destroy(queue: QueueHandle) -> Status {
    let cooperative = COOPERATIVE_QUEUES.lock();
    if cooperative.is_ok_and(|queues| queues.iter().any(|&(_, shared)| shared == queue)) {
        return STATUS_SUCCESS;
    }
    // A new queue may get the same handle at once, but the GPU uses this one's buffer to the end.
    let number = with_tracer(|tracer| tracer.forget_handle(queue)).flatten();
    // SAFETY: The call is passed on as it came.
    let status = unsafe { table::QUEUE_DESTROY.original()(queue) };
    if let Some(number) = number {
        with_tracer(|tracer| tracer.remove_queue(number));
    }
    status
}
