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
use gpmu_uapi::{DeviceFile, Errno, Mapping, Reservation, now_ns};
use parking_lot::Mutex;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::bitfield::join_dwords;
use crate::gpu::{Gpu, GpuInner, Hung, is_due, overlapping_jobs, sleep_until};
use crate::ioctl::{Ioctl, Numbered, OwnMemory, ioctl_number, require};
use crate::memory::{Access, AddressSpace};
use crate::quirk::Quirk;

const COMPUTE_RINGS: u32 = 4;
/// Both the address and the size of an indirect buffer must be multiples of this.
const IB_ALIGNMENT_BYTES: u32 = 32;

// amdgpu gives the first error to the job that hung, and the second to the bystanders.
const GUILTY_JOB_ERROR: Errno = Errno::ETIME;
const BYSTANDER_ERROR: Errno = Errno::ECANCELED;

// libdrm makes these calls and queries when it opens a device, and the agent does not.
const DRM_IOCTL_VERSION: u32 = ioctl_number(b'd', 0x00);
const DRM_IOCTL_GET_CLIENT: u32 = ioctl_number(b'd', 0x05);
const AMDGPU_INFO_ACCEL_WORKING: u32 = 0x00;
const AMDGPU_INFO_HW_IP_COUNT: u32 = 0x03;
const AMDGPU_INFO_READ_MMR_REG: u32 = 0x15;

/// `struct drm_version`. Each of its three texts has a length and an address.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct DrmVersion {
    /// The major and the minor version, the patch level, and padding.
    version: [u32; 4],
    texts: [[u64; 2]; 3],
}

/// The first fields of `struct drm_client`.
#[repr(C)]
#[derive(FromBytes, IntoBytes, Immutable)]
struct DrmClient {
    index: u32,
    is_authenticated: u32,
}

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
    pub(crate) descriptor: u32,
    /// How many times the GPU had been unplugged when the file was opened.
    unplugs: u32,
    pub(crate) space: Mutex<AddressSpace>,
    /// The contexts, by their ids.
    contexts: Mutex<HashMap<u32, Context>>,
}

/// Undoes what a context that is being freed has done to its GPU.
fn release_context(gpu: &mut GpuInner, id: u32) {
    gpu.open_contexts -= 1;
    gpu.change_power(|power| power.release(id));
}

/// Reads the one chunk that a submission may have, which describes an indirect buffer.
fn read_command_chunk(ioctl: &Ioctl<'_>, request: &Submit) -> Result<CommandChunk, Errno> {
    require(request.chunk_count == 1 && request.buffer_list == 0)?;
    let chunk: Chunk = ioctl.read(ioctl.read(request.chunks)?)?;
    require(chunk.kind == drm::CHUNK_ID_IB)?;
    require(chunk.dwords as usize * size_of::<u32>() == size_of::<CommandChunk>())?;
    ioctl.read(chunk.data)
}

/// Gives amdgpu's version. libdrm asks first for the lengths of the texts, and then for the texts.
fn version(ioctl: &Ioctl<'_>, mut request: DrmVersion) -> Result<DrmVersion, Errno> {
    const TEXTS: [&str; 3] = ["amdgpu", "0", "a simulated AMD GPU"];
    request.version = [3, 64, 0, 0];
    for ([length, address], text) in request.texts.iter_mut().zip(TEXTS) {
        if *address != 0 {
            ioctl.write(*address, *length as usize, text)?;
        }
        *length = text.len() as u64;
    }
    Ok(request)
}

fn client(request: DrmClient) -> Result<DrmClient, Errno> {
    Ok(DrmClient {
        is_authenticated: 1,
        ..request
    })
}

impl RenderFile {
    pub(crate) fn new(gpu: Arc<Gpu>, descriptor: u32) -> Result<Self, Errno> {
        let unplugs = gpu.lock().unplugs;
        Ok(Self {
            gpu,
            descriptor,
            unplugs,
            space: Mutex::new(AddressSpace::new()?),
            contexts: Mutex::default(),
        })
    }

    /// Fails if the GPU has been unplugged since this file was opened.
    pub(crate) fn check_present(&self) -> Result<(), Errno> {
        if self.gpu.lock().unplugs != self.unplugs {
            return Err(Errno::ENODEV);
        }
        Ok(())
    }

    /// Answers an ioctl, whichever process has made it.
    pub(crate) fn answer(&self, ioctl: &Ioctl<'_>) -> Result<(), Errno> {
        self.check_present()?;
        match ioctl.number() {
            DRM_IOCTL_VERSION => ioctl.answer(|request| version(ioctl, request)),
            DRM_IOCTL_GET_CLIENT => ioctl.answer(client),
            Info::NUMBER => ioctl.answer(|request| self.info(ioctl, request)),
            drm::Context::NUMBER => ioctl.answer(|request| self.context(request)),
            GemCreate::NUMBER => ioctl.answer(|request| self.gem_create(request)),
            GemMmap::NUMBER => ioctl.answer(|request| self.gem_mmap(request)),
            GemVa::NUMBER => ioctl.answer(|request| self.gem_va(request)),
            Submit::NUMBER => ioctl.answer(|request| self.submit(ioctl, request)),
            Wait::NUMBER => ioctl.answer(|request| self.wait(request)),
            _ => Err(Errno::EINVAL),
        }
    }

    fn device_info(&self) -> drm::DeviceInfo {
        let gpu = self.gpu.lock();
        let mut info = self.gpu.model.device_info();
        info.disabled_channels = gpu.banks.fused_l2();
        info.channels += info.disabled_channels.count_ones();
        if gpu.has_quirk(Quirk::VirtualFunction) {
            info.ids_flags |= drm::IDS_FLAGS_MODE_VF << drm::IDS_FLAGS_MODE_SHIFT;
        }
        info
    }

    fn info(&self, ioctl: &Ioctl<'_>, request: Info) -> Result<(), Errno> {
        let [engine, ..] = request.arguments;
        let room = request.size as usize;
        match request.query {
            drm::INFO_DEV_INFO => ioctl.write(request.address, room, &self.device_info()),
            drm::INFO_HW_IP_INFO if engine == drm::HW_IP_COMPUTE => {
                let compute = EngineInfo {
                    start_alignment: IB_ALIGNMENT_BYTES,
                    size_alignment: IB_ALIGNMENT_BYTES,
                    rings: (1 << COMPUTE_RINGS) - 1,
                    core_version: self.gpu.model.core,
                    ..EngineInfo::default()
                };
                ioctl.write(request.address, room, &compute)
            }
            AMDGPU_INFO_ACCEL_WORKING => ioctl.write(request.address, room, &1u32),
            AMDGPU_INFO_HW_IP_COUNT | AMDGPU_INFO_READ_MMR_REG => {
                ioctl.write(request.address, room, &0u32)
            }
            _ => Err(Errno::EINVAL),
        }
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
            (drm::CTX_OP_GET_STABLE_PSTATE, Some(_)) => gpu.power.pstate(),
            (drm::CTX_OP_SET_STABLE_PSTATE, Some(_)) => {
                gpu.change_power(|power| power.set_pstate(request.id, request.flags))?;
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

    fn submit(&self, ioctl: &Ioctl<'_>, request: Submit) -> Result<Submitted, Errno> {
        let commands = read_command_chunk(ioctl, &request)?;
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
        // On gfx9, amdgpu's own fence after each job invalidates L1 and L2.
        if self.gpu.model.arch().is_cdna() {
            gpu.banks.cache_invalidations += 1;
        }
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
        // SAFETY: The memory serves only this ioctl, whose addresses the caller guarantees.
        let memory = unsafe { OwnMemory::new() };
        self.answer(&Ioctl {
            request,
            argument: argument as u64,
            memory: &memory,
        })
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        self.space.lock().mmap(offset, place)
    }

    fn descriptor(&self) -> u32 {
        self.descriptor
    }
}
