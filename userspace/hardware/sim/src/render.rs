//! A simulated render node, which answers the ioctls of `amdgpu_drm.h`.
//!
//! A job is not executed when it is submitted, but when its client waits for it.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;

use gpmu_uapi::drm::{
    self, Chunk, CommandChunk, ContextAnswer, EngineInfo, GemCreate, GemCreated, GemMmap,
    GemOffset, GemVa, Info, Submit, Submitted, Wait, Waited,
};
use gpmu_uapi::{Call, DeviceFile, Errno, Mapping, Reservation, now_ns};
use parking_lot::Mutex;

use crate::bitfield::join_dwords;
use crate::gpu::{Gpu, GpuInner, Hung, is_due, overlapping_jobs, sleep_until};
use crate::ioctl::{answer, require};
use crate::memory::{Access, AddressSpace};

const COMPUTE_RINGS: u32 = 4;
/// Both the address and the size of an indirect buffer must be multiples of this.
const IB_ALIGNMENT_BYTES: u32 = 32;

// amdgpu gives the first error to the job that hung, and the second to the bystanders.
const GUILTY_JOB_ERROR: Errno = Errno::ETIME;
const BYSTANDER_ERROR: Errno = Errno::ECANCELED;

#[derive(Clone, Copy)]
struct QueuedJob {
    address: u64,
    dwords: usize,
    submitted_ns: u64,
}

#[derive(Clone, Copy)]
enum JobState {
    Queued(QueuedJob),
    /// The packets have been executed, and the fence signals at this time.
    Executed {
        end_ns: u64,
    },
    Failed(Errno),
}

/// What a look at a job shows.
enum Progress {
    Finished,
    /// The job is not finished, and nothing will change before this time.
    PendingUntil(u64),
}

/// An amdgpu context.
struct Context {
    /// How many resets the GPU had had when the context was created.
    resets: u32,
    /// Whether the context's job caused a reset.
    is_guilty: bool,
    /// The fence of the latest job, which is the only one that can be waited for.
    last_fence: u64,
    last_job: JobState,
}

impl Context {
    /// Returns the answer to `CTX_OP_QUERY_STATE2`.
    fn state_flags(&self, gpu: &GpuInner) -> u64 {
        let mut flags = 0;
        if self.resets != gpu.resets {
            flags |= drm::CTX_QUERY2_FLAGS_RESET;
        }
        if self.is_guilty {
            flags |= drm::CTX_QUERY2_FLAGS_GUILTY;
        }
        flags
    }
}

/// An open render node.
///
/// The locks are taken in this order: the GPU's, `contexts`, `space`.
pub(crate) struct RenderFile {
    pub(crate) gpu: Arc<Gpu>,
    descriptor: u32,
    /// How many times the GPU had been unplugged when the file was opened.
    unplugs: u32,
    pub(crate) space: Mutex<AddressSpace>,
    /// The contexts, by their ids.
    contexts: Mutex<HashMap<u32, Context>>,
}

/// Undoes what a context that is being freed has done to its GPU.
fn release_context(gpu: &mut GpuInner, id: u32) {
    gpu.open_contexts -= 1;
    if gpu.power_owner == Some(id) {
        gpu.power_owner = None;
        gpu.banks.stable_power = false;
    }
}

fn stable_pstate(gpu: &GpuInner) -> u32 {
    if gpu.banks.stable_power {
        drm::CTX_STABLE_PSTATE_STANDARD
    } else {
        drm::CTX_STABLE_PSTATE_NONE
    }
}

fn set_stable_pstate(gpu: &mut GpuInner, context_id: u32, pstate: u32) -> Result<(), Errno> {
    require(pstate <= drm::CTX_STABLE_PSTATE_PEAK)?;
    let has_other_owner = gpu.power_owner.is_some_and(|owner| owner != context_id);
    if has_other_owner || now_ns() < gpu.power_refused_until_ns {
        return Err(Errno::EBUSY);
    }
    gpu.power_owner = Some(context_id);
    gpu.banks.stable_power = pstate != drm::CTX_STABLE_PSTATE_NONE;
    Ok(())
}

/// Copies as much of `value` as fits to where a query wants its answer.
///
/// # Safety
///
/// `request.address` must be valid for writing `request.size` bytes.
unsafe fn copy_answer<T>(request: Info, value: T) {
    let source = (&raw const value).cast::<u8>();
    let size = size_of::<T>().min(request.size as usize);
    // SAFETY: Both places have at least `size` bytes. They cannot overlap, since `value` is local.
    unsafe { std::ptr::copy_nonoverlapping(source, request.address as *mut u8, size) };
}

/// Reads the one chunk that a submission may have, which describes an indirect buffer.
///
/// # Safety
///
/// The request's list of chunks, each chunk and its data must be valid for reading.
unsafe fn read_command_chunk(request: &Submit) -> Result<CommandChunk, Errno> {
    require(request.chunk_count == 1 && request.buffer_list == 0)?;
    // SAFETY: The caller guarantees the list, which has one entry.
    let chunk_address = unsafe { (request.chunks as *const u64).read() };
    // SAFETY: The caller guarantees each chunk in the list.
    let chunk = unsafe { (chunk_address as *const Chunk).read() };
    require(chunk.kind == drm::CHUNK_ID_IB)?;
    require(chunk.dwords as usize * size_of::<u32>() == size_of::<CommandChunk>())?;
    // SAFETY: The caller guarantees the chunk's data, whose kind and size have just been checked.
    Ok(unsafe { (chunk.data as *const CommandChunk).read() })
}

impl RenderFile {
    pub(crate) fn new(gpu: Arc<Gpu>, descriptor: u32) -> Self {
        let unplugs = gpu.lock().unplugs;
        Self {
            gpu,
            descriptor,
            unplugs,
            space: Mutex::default(),
            contexts: Mutex::default(),
        }
    }

    /// Fails if the GPU has been unplugged since this file was opened.
    pub(crate) fn check_present(&self) -> Result<(), Errno> {
        if self.gpu.lock().unplugs != self.unplugs {
            return Err(Errno::ENODEV);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `request.address` must be valid for writing `request.size` bytes.
    unsafe fn info(&self, request: Info) -> Result<(), Errno> {
        let [engine, ..] = request.arguments;
        match request.query {
            drm::INFO_DEV_INFO => {
                let device = self.gpu.model.device_info();
                // SAFETY: The caller guarantees the request's address.
                unsafe { copy_answer(request, device) };
            }
            drm::INFO_HW_IP_INFO if engine == drm::HW_IP_COMPUTE => {
                let compute = EngineInfo {
                    start_alignment: IB_ALIGNMENT_BYTES,
                    size_alignment: IB_ALIGNMENT_BYTES,
                    rings: (1 << COMPUTE_RINGS) - 1,
                    core_version: self.gpu.model.core,
                    ..EngineInfo::default()
                };
                // SAFETY: The caller guarantees the request's address.
                unsafe { copy_answer(request, compute) };
            }
            _ => return Err(Errno::EINVAL),
        }
        Ok(())
    }

    fn context(&self, request: drm::Context) -> Result<ContextAnswer, Errno> {
        require(request.flags == 0 || request.operation == drm::CTX_OP_SET_STABLE_PSTATE)?;
        let mut gpu = self.gpu.lock();
        let mut contexts = self.contexts.lock();
        let value = match (request.operation, contexts.get(&request.id)) {
            (drm::CTX_OP_ALLOC_CTX, _) => {
                gpu.last_context_id += 1;
                gpu.open_contexts += 1;
                let context = Context {
                    resets: gpu.resets,
                    is_guilty: false,
                    last_fence: 0,
                    last_job: JobState::Executed { end_ns: 0 },
                };
                contexts.insert(gpu.last_context_id, context);
                gpu.last_context_id
            }
            (drm::CTX_OP_FREE_CTX, Some(_)) => {
                contexts.remove(&request.id);
                release_context(&mut gpu, request.id);
                0
            }
            (drm::CTX_OP_QUERY_STATE2, Some(context)) => {
                let value = context.state_flags(&gpu);
                return Ok(ContextAnswer { value });
            }
            (drm::CTX_OP_GET_STABLE_PSTATE, Some(_)) => stable_pstate(&gpu),
            (drm::CTX_OP_SET_STABLE_PSTATE, Some(_)) => {
                set_stable_pstate(&mut gpu, request.id, request.flags)?;
                0
            }
            _ => return Err(Errno::EINVAL),
        };
        // An answer of 32 bits leaves the request's next field as it was.
        Ok(ContextAnswer {
            value: join_dwords(value, request.flags),
        })
    }

    fn gem_create(&self, request: GemCreate) -> Result<GemCreated, Errno> {
        require(request.domains == drm::GEM_DOMAIN_GTT)?;
        // Any other buffer would have to be on a buffer list, which is not simulated.
        require(request.flags & drm::GEM_CREATE_VM_ALWAYS_VALID != 0)?;
        let handle = self.space.lock().create_buffer(request.size)?;
        Ok(GemCreated { handle })
    }

    fn gem_mmap(&self, request: GemMmap) -> Result<GemOffset, Errno> {
        let offset = self.space.lock().mmap_offset(request.handle)?;
        Ok(GemOffset { offset })
    }

    fn gem_va(&self, request: GemVa) -> Result<(), Errno> {
        let mut space = self.space.lock();
        require(request.operation == drm::VA_OP_MAP && request.offset == 0)?;
        require(request.size == space.buffer_size(request.handle)?)?;
        require(request.flags & drm::VM_PAGE_READABLE != 0)?;
        let access = Access {
            writable: request.flags & drm::VM_PAGE_WRITEABLE != 0,
            executable: request.flags & drm::VM_PAGE_EXECUTABLE != 0,
        };
        space.map(request.handle, request.address, access)
    }

    /// # Safety
    ///
    /// The request's list of chunks, each chunk and its data must be valid for reading.
    unsafe fn submit(&self, request: Submit) -> Result<Submitted, Errno> {
        // SAFETY: The caller guarantees the chunks.
        let commands = unsafe { read_command_chunk(&request) }?;
        require(commands.engine == drm::HW_IP_COMPUTE)?;
        require(commands.instance == 0 && commands.ring < COMPUTE_RINGS)?;
        require(commands.address % u64::from(IB_ALIGNMENT_BYTES) == 0)?;
        require(commands.bytes % IB_ALIGNMENT_BYTES == 0 && commands.bytes > 0)?;
        // On these chips a job could run on the ring of any XCC, so the agent must not submit one.
        require(!self.gpu.model.arch().has_xccs())?;

        let mut gpu = self.gpu.lock();
        let mut contexts = self.contexts.lock();
        let context = contexts.get_mut(&request.context).ok_or(Errno::EINVAL)?;
        if context.resets != gpu.resets {
            return Err(BYSTANDER_ERROR);
        }
        if let JobState::Queued(_) = context.last_job {
            gpu.hang(&overlapping_jobs());
            return Err(GUILTY_JOB_ERROR);
        }
        gpu.submitted_jobs += 1;
        context.last_fence += 1;
        context.last_job = JobState::Queued(QueuedJob {
            address: commands.address,
            dwords: commands.bytes as usize / size_of::<u32>(),
            submitted_ns: now_ns(),
        });
        Ok(Submitted {
            fence: context.last_fence,
        })
    }

    fn wait(&self, request: Wait) -> Result<Waited, Errno> {
        while let Progress::PendingUntil(next_ns) = self.advance_job(&request)? {
            if now_ns() >= request.deadline_ns {
                return Ok(Waited { busy: 1 });
            }
            sleep_until(next_ns.min(request.deadline_ns));
        }
        Ok(Waited { busy: 0 })
    }

    /// Executes the job that is being waited for if it is due, and says how far it has got.
    fn advance_job(&self, request: &Wait) -> Result<Progress, Errno> {
        let mut gpu = self.gpu.lock();
        let mut contexts = self.contexts.lock();
        let context = contexts.get_mut(&request.context).ok_or(Errno::EINVAL)?;
        require(request.engine == drm::HW_IP_COMPUTE && request.fence == context.last_fence)?;

        if let JobState::Queued(job) = context.last_job {
            let start_ns = gpu.job_start_ns(job.submitted_ns);
            if context.resets != gpu.resets {
                context.last_job = JobState::Failed(BYSTANDER_ERROR);
            } else if is_due(start_ns) {
                let outcome = gpu.run_job(&self.space.lock(), job.address, job.dwords, start_ns);
                context.is_guilty = outcome.is_err();
                context.last_job = match outcome {
                    Ok(end_ns) => JobState::Executed { end_ns },
                    Err(Hung) => JobState::Failed(GUILTY_JOB_ERROR),
                };
            }
        }
        match context.last_job {
            JobState::Queued(job) => Ok(Progress::PendingUntil(gpu.job_start_ns(job.submitted_ns))),
            JobState::Executed { end_ns } if end_ns > now_ns() => {
                Ok(Progress::PendingUntil(end_ns))
            }
            JobState::Executed { .. } => Ok(Progress::Finished),
            JobState::Failed(errno) => Err(errno),
        }
    }
}

impl Drop for RenderFile {
    fn drop(&mut self) {
        let mut gpu = self.gpu.lock();
        for &id in self.contexts.get_mut().keys() {
            release_context(&mut gpu, id);
        }
    }
}

impl DeviceFile for RenderFile {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        self.check_present()?;
        // SAFETY: This only ever gets the caller's argument, whose addresses the caller guarantees.
        let info = |request| unsafe { self.info(request) };
        // SAFETY: This only ever gets the caller's argument, whose addresses the caller guarantees.
        let submit = |request| unsafe { self.submit(request) };
        // SAFETY: Only one arm runs. Its handler takes the structure of that arm's request, and the
        // caller guarantees that `argument` points to that structure.
        unsafe {
            match request {
                Info::REQUEST => answer(argument, info),
                drm::Context::REQUEST => answer(argument, |request| self.context(request)),
                GemCreate::REQUEST => answer(argument, |request| self.gem_create(request)),
                GemMmap::REQUEST => answer(argument, |request| self.gem_mmap(request)),
                GemVa::REQUEST => answer(argument, |request| self.gem_va(request)),
                Submit::REQUEST => answer(argument, submit),
                Wait::REQUEST => answer(argument, |request| self.wait(request)),
                _ => Err(Errno::EINVAL),
            }
        }
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        self.space.lock().mmap(offset, place)
    }

    fn descriptor(&self) -> u32 {
        self.descriptor
    }
}
