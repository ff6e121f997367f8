//! A simulated render node: the ioctls of `amdgpu_drm.h`.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use gpmu_uapi::drm::{self, *};
use gpmu_uapi::{Call, DeviceFile, Errno, Mapping, Reservation, now_ns};

use crate::gpu::{Gpu, Inner, lock, sleep_until};
use crate::memory::Space;

/// Reads an ioctl's argument, and writes the answer over it.
///
/// # Safety
///
/// `argument` must point to the structure that `C::REQUEST` takes.
pub(crate) unsafe fn answer<C: Call>(
    argument: *mut c_void,
    handle: impl FnOnce(C) -> Result<C::Output, Errno>,
) -> Result<(), Errno> {
    // SAFETY: The structure is large enough for both, and holds only integers.
    unsafe {
        argument
            .cast::<C::Output>()
            .write_unaligned(handle(argument.cast::<C>().read_unaligned())?)
    };
    Ok(())
}

pub(crate) fn require(condition: bool) -> Result<(), Errno> {
    if condition {
        Ok(())
    } else {
        Err(Errno::EINVAL)
    }
}

#[derive(Clone, Copy)]
enum Fence {
    Queued {
        address: u64,
        dwords: usize,
        submitted_ns: u64,
    },
    Signals(u64),
    Failed(Errno),
}

struct SimContext {
    resets: u32,
    guilty: bool,
    /// The number and state of its latest job.
    fence: (u64, Fence),
}

pub(crate) struct RenderFile {
    pub(crate) gpu: Arc<Gpu>,
    descriptor: u32,
    unplugs: u32,
    /// Both are taken after the GPU's lock.
    pub(crate) space: Mutex<Space>,
    contexts: Mutex<HashMap<u32, SimContext>>,
}

fn free_context(gpu: &mut Inner, id: u32) {
    gpu.state.contexts -= 1;
    if gpu.power_owner.take_if(|owner| *owner == id).is_some() {
        gpu.board.stable_power = false;
    }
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

    pub(crate) fn check_present(&self) -> Result<(), Errno> {
        if self.gpu.lock().unplugs == self.unplugs {
            Ok(())
        } else {
            Err(Errno::ENODEV)
        }
    }

    /// # Safety
    ///
    /// `info.address` must be valid for writing `info.size` bytes.
    unsafe fn info(&self, info: Info) -> Result<(), Errno> {
        /// # Safety
        ///
        /// As for `info`.
        unsafe fn deliver<T>(info: Info, value: T) {
            let size = size_of::<T>().min(info.size as usize);
            // SAFETY: Both have at least `size` bytes, and cannot overlap.
            unsafe {
                std::ptr::copy_nonoverlapping(
                    (&raw const value).cast::<u8>(),
                    info.address as *mut u8,
                    size,
                )
            };
        }
        let core_version = self.gpu.model.core;
        let compute = EngineInfo {
            start_alignment: 32,
            size_alignment: 32,
            rings: 0xf,
            core_version,
            ..EngineInfo::default()
        };
        match (info.query, info.arguments[0]) {
            // SAFETY: The caller vouches for the address.
            (INFO_DEV_INFO, _) => unsafe { deliver(info, self.gpu.model.device_info()) },
            // SAFETY: As above.
            (INFO_HW_IP_INFO, HW_IP_COMPUTE) => unsafe { deliver(info, compute) },
            _ => return Err(Errno::EINVAL),
        }
        Ok(())
    }

    fn context(&self, request: drm::Context) -> Result<ContextAnswer, Errno> {
        let (mut gpu, mut contexts) = (self.gpu.lock(), lock(&self.contexts));
        require(request.flags == 0 || request.operation == CTX_OP_SET_STABLE_PSTATE)?;
        // A 32-bit answer leaves the next field as it was.
        let narrow = |value: u32| ContextAnswer {
            value: u64::from(value) | (u64::from(request.flags) << 32),
        };
        if request.operation == CTX_OP_ALLOC_CTX {
            gpu.last_context += 1;
            gpu.state.contexts += 1;
            contexts.insert(
                gpu.last_context,
                SimContext {
                    resets: gpu.resets,
                    guilty: false,
                    fence: (0, Fence::Signals(0)),
                },
            );
            return Ok(narrow(gpu.last_context));
        }
        let context = contexts.get(&request.id).ok_or(Errno::EINVAL)?;
        match request.operation {
            CTX_OP_FREE_CTX => {
                contexts.remove(&request.id);
                free_context(&mut gpu, request.id);
            }
            CTX_OP_QUERY_STATE2 => {
                let reset = u64::from(context.resets != gpu.resets) * CTX_QUERY2_FLAGS_RESET;
                return Ok(ContextAnswer {
                    value: reset | (u64::from(context.guilty) * CTX_QUERY2_FLAGS_GUILTY),
                });
            }
            CTX_OP_GET_STABLE_PSTATE => return Ok(narrow(gpu.board.stable_power.into())),
            CTX_OP_SET_STABLE_PSTATE => {
                require(request.flags <= CTX_STABLE_PSTATE_PEAK)?;
                if gpu.power_owner.is_some_and(|owner| owner != request.id)
                    || now_ns() < gpu.power_held_until
                {
                    return Err(Errno::EBUSY);
                }
                gpu.power_owner = Some(request.id);
                gpu.board.stable_power = request.flags != CTX_STABLE_PSTATE_NONE;
            }
            _ => return Err(Errno::EINVAL),
        }
        Ok(narrow(0))
    }

    fn create(&self, request: GemCreate) -> Result<GemCreated, Errno> {
        // Any other buffer would have to be on a buffer list.
        require(
            request.domains == GEM_DOMAIN_GTT && request.flags & GEM_CREATE_VM_ALWAYS_VALID != 0,
        )?;
        Ok(GemCreated {
            handle: lock(&self.space).create(request.size)?,
        })
    }

    fn map(&self, request: GemVa) -> Result<(), Errno> {
        let mut space = lock(&self.space);
        require(
            request.operation == VA_OP_MAP
                && request.offset == 0
                && request.size == space.size(request.handle)?,
        )?;
        let allows = |flag| request.flags & flag != 0;
        require(allows(VM_PAGE_READABLE))?;
        space.map(
            request.handle,
            request.address,
            allows(VM_PAGE_WRITEABLE),
            allows(VM_PAGE_EXECUTABLE),
        )
    }

    /// # Safety
    ///
    /// The request's list of chunks, each chunk and its data must be valid for reading.
    unsafe fn submit(&self, request: Submit) -> Result<Submitted, Errno> {
        require(request.chunk_count == 1 && request.buffer_list == 0)?;
        // SAFETY: The caller vouches for the list and its one chunk.
        let chunk = unsafe { ((request.chunks as *const u64).read() as *const Chunk).read() };
        require(
            chunk.kind == CHUNK_ID_IB && chunk.dwords as usize * 4 == size_of::<CommandChunk>(),
        )?;
        // SAFETY: The caller vouches for the data, whose kind and size were just checked.
        let commands = unsafe { (chunk.data as *const CommandChunk).read() };
        require(commands.engine == HW_IP_COMPUTE && commands.instance == 0 && commands.ring < 4)?;
        require(commands.address % 32 == 0 && commands.bytes % 32 == 0 && commands.bytes > 0)?;
        // The ring of a job could belong to any XCC.
        require(!self.gpu.model.arch().has_xccs())?;

        let (mut gpu, mut contexts) = (self.gpu.lock(), lock(&self.contexts));
        let context = contexts.get_mut(&request.context).ok_or(Errno::EINVAL)?;
        if context.resets != gpu.resets {
            return Err(Errno::ECANCELED);
        }
        if matches!(context.fence.1, Fence::Queued { .. }) {
            let piled = crate::Violation::Malformed(
                "a job was submitted while another was in flight".into(),
            );
            return Err(gpu.hang(Some(piled)));
        }
        gpu.state.jobs += 1;
        let job = Fence::Queued {
            address: commands.address,
            dwords: commands.bytes as usize / 4,
            submitted_ns: now_ns(),
        };
        context.fence = (context.fence.0 + 1, job);
        Ok(Submitted {
            fence: context.fence.0,
        })
    }

    /// Runs the job if its turn has come. Returns when it will next be worth a look, unless it is done.
    fn progress(&self, request: &Wait) -> Result<Option<u64>, Errno> {
        let (mut gpu, mut contexts) = (self.gpu.lock(), lock(&self.contexts));
        let context = contexts.get_mut(&request.context).ok_or(Errno::EINVAL)?;
        require(request.engine == HW_IP_COMPUTE && request.fence == context.fence.0)?;
        if let Fence::Queued {
            address,
            dwords,
            submitted_ns,
        } = context.fence.1
        {
            let turn = gpu.turn(submitted_ns);
            context.fence.1 = if context.resets != gpu.resets {
                Fence::Failed(Errno::ECANCELED)
            } else if turn > now_ns() + 1_000_000 {
                return Ok(Some(turn));
            } else {
                let run = gpu.run(&lock(&self.space), address, dwords, turn);
                context.guilty = run.is_err();
                run.map_or_else(Fence::Failed, Fence::Signals)
            };
        }
        match context.fence.1 {
            Fence::Failed(errno) => Err(errno),
            Fence::Signals(time) if time > now_ns() => Ok(Some(time)),
            _ => Ok(None),
        }
    }

    fn wait(&self, request: Wait) -> Result<Waited, Errno> {
        while let Some(next_ns) = self.progress(&request)? {
            if now_ns() >= request.deadline_ns {
                return Ok(Waited { busy: 1 });
            }
            sleep_until(next_ns.min(request.deadline_ns));
        }
        Ok(Waited { busy: 0 })
    }
}

impl Drop for RenderFile {
    fn drop(&mut self) {
        let mut gpu = self.gpu.lock();
        lock(&self.contexts)
            .drain()
            .for_each(|(id, _)| free_context(&mut gpu, id));
    }
}

impl DeviceFile for RenderFile {
    unsafe fn ioctl(&self, request: u32, argument: *mut c_void) -> Result<(), Errno> {
        self.check_present()?;
        // SAFETY: Each arm takes the structure of its request, and the caller vouches for that and
        // for the addresses in it.
        unsafe {
            match request {
                Info::REQUEST => answer(argument, |info| self.info(info)),
                drm::Context::REQUEST => answer(argument, |request| self.context(request)),
                GemCreate::REQUEST => answer(argument, |request| self.create(request)),
                GemMmap::REQUEST => answer(argument, |GemMmap { handle, .. }| {
                    Ok(GemOffset {
                        offset: lock(&self.space).offset(handle)?,
                    })
                }),
                GemVa::REQUEST => answer(argument, |request| self.map(request)),
                Submit::REQUEST => answer(argument, |request| self.submit(request)),
                Wait::REQUEST => answer(argument, |request| self.wait(request)),
                _ => Err(Errno::EINVAL),
            }
        }
    }

    fn mmap(&self, offset: u64, place: Reservation) -> Result<Mapping, Errno> {
        lock(&self.space).mmap(offset, place)
    }

    fn descriptor(&self) -> u32 {
        self.descriptor
    }
}
