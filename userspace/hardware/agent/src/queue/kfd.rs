//! Jobs on an AQL queue of KFD's, set up as ROCr does and as `kfd_queue.c` demands.

use std::time::Duration;

use gpmu_uapi::kfd::{self, Buffer, CreateQueue, SaveAreaHeader, Space};
use gpmu_uapi::{Errno, Mapping, PAGE, now_ns};
use pmu_core::cause::Cause;
use pmu_core::chip::Arch;

use super::{COMMANDS_BYTES, Memory, Queue, RESULT_AREAS_BYTES, aql};
use crate::fault::{Doing, Fault};
use crate::gpu::Gpu;
use crate::pm4::Job;
use gpmu_uapi::discover::Node;

const RING_PACKETS: usize = PAGE / size_of::<aql::Packet>();
/// In the page of signals.
const COMPLETION: usize = 0;
const INACTIVE: usize = 64;
/// ROCr's normal priority.
const PRIORITY: u32 = 7;
const SHORTEST_PAUSE_NS: u64 = 100_000;
const LONGEST_PAUSE_NS: u64 = 5_000_000;

const USABLE: u32 = kfd::IOC_ALLOC_MEM_FLAGS_WRITABLE
    | kfd::IOC_ALLOC_MEM_FLAGS_EXECUTABLE
    | kfd::IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE;
const HOST: u32 = USABLE | kfd::IOC_ALLOC_MEM_FLAGS_GTT | kfd::IOC_ALLOC_MEM_FLAGS_COHERENT;
const UNCACHED: u32 = HOST | kfd::IOC_ALLOC_MEM_FLAGS_UNCACHED;

/// The sizes of the area in which one XCC saves its waves when the queue is preempted.
#[derive(Debug, PartialEq, Eq)]
struct SaveArea {
    control_stack: u32,
    total: u32,
    debug: u32,
}

impl SaveArea {
    /// KFD insists on its own sizes. Newer kernels show two of them; the formulas are those of
    /// `kfd_queue_ctx_save_restore_size()`.
    fn of(node: &Node, arch: Arch, xccs: u64) -> Option<Self> {
        let get = |name| node.property(name).filter(|&value| value < 1 << 30);
        let cus = get("simd_count")?.checked_div(get("simd_per_cu")? * xccs)?;
        let engines = get("array_count")?.checked_div(get("simd_arrays_per_engine")? * xccs)?;
        let (waves, stack_per_wave) = if arch.is_cdna() {
            ((cus * 40).min(engines * 512), 8)
        } else {
            (cus * 32, 12)
        };
        let vgprs = match node.target?.0 {
            _ if arch.is_cdna() => 0x80000,
            110000 | 110001 | 110501 | 120000 | 120001 => 0x60000,
            _ => 0x40000,
        };
        let lds = if arch == Arch::Gfx950 {
            get("lds_size_in_kb")? << 10
        } else {
            0x10000
        };
        let pages = |bytes: u64| bytes.next_multiple_of(PAGE as u64);
        let most = if arch == Arch::Gfx103 {
            0x7000
        } else {
            u64::MAX
        };
        let control_stack =
            get("ctl_stack_size").unwrap_or(pages(40 + waves * stack_per_wave + 8).min(most));
        let total = get("cwsr_size")
            .unwrap_or(control_stack + pages(cus.checked_mul(vgprs + 0x4000 + lds + 0x1000)?));
        let [control_stack, total, debug] =
            [control_stack, total, (waves * 32).next_multiple_of(64)].map(u32::try_from);
        Some(Self {
            control_stack: control_stack.ok()?,
            total: total.ok()?,
            debug: debug.ok()?,
        })
    }

    /// Writes each XCC's header, as ROCr's `fill_cwsr_header()` does.
    fn write_headers(&self, area: &Mapping, xccs: u32) -> Result<(), Errno> {
        (0..xccs).try_for_each(|xcc| {
            let offset = xcc as usize * self.total as usize
                + std::mem::offset_of!(SaveAreaHeader, debug_offset);
            area.write(
                offset,
                &[
                    (xccs - xcc).wrapping_mul(self.total),
                    self.debug.wrapping_mul(xccs),
                ],
            )
        })
    }
}

/// A queue on the GPU, which is taken off when this is dropped.
struct Live(Space, u32);

impl Drop for Live {
    fn drop(&mut self) {
        // If this fails, KFD goes on holding the queue's buffers.
        let _ = self.0.destroy_queue(self.1);
    }
}

/// The fields are dropped in order: the queue, then the buffers, then their addresses.
pub(crate) struct KfdQueue {
    live: Live,
    _buffers: Vec<Buffer>,
    doorbells: Mapping,
    doorbell: usize,
    ring: Mapping,
    descriptor: Mapping,
    signals: Mapping,
    _save_area: Mapping,
    memory: Memory,
    arch: Arch,
    written: u64,
    submitted_ns: u64,
    /// How long to sleep before looking at the signal. It follows the length of the jobs.
    pause_ns: u64,
}

impl KfdQueue {
    pub(crate) fn new(gpu: &Gpu) -> Result<Self, Fault> {
        let (node, topology) = (gpu.node(), &gpu.device().topology);
        let sizes = SaveArea::of(node, topology.arch(), topology.xccs().into());
        let sizes = sizes
            .ok_or_else(|| Fault::new(Cause::Failed, "KFD's description of it is incomplete"))?;
        Self::create(gpu.space()?, gpu, &sizes).doing("creating a KFD queue")
    }

    fn create(space: Space, gpu: &Gpu, sizes: &SaveArea) -> Result<Self, Errno> {
        let (node, topology) = (gpu.node(), &gpu.device().topology);
        let mut buffers = Vec::new();
        let mut shared = |size, flags| {
            let mut buffer = space.allocate(size, flags)?;
            buffer.map().inspect(|_| buffers.push(buffer))
        };
        // KFD wants the ring, the page of both indices, and the save area each to be a whole buffer.
        let [ring, descriptor, signals] = [
            shared(PAGE, UNCACHED)?,
            shared(PAGE, UNCACHED)?,
            shared(PAGE, UNCACHED)?,
        ];
        let (commands, results) = (
            shared(COMMANDS_BYTES, UNCACHED)?,
            shared(RESULT_AREAS_BYTES, UNCACHED)?,
        );
        let save_bytes =
            (sizes.total as usize + sizes.debug as usize) * usize::from(topology.xccs());
        let save_area = shared(save_bytes.next_multiple_of(PAGE), HOST)?;
        let end_of_pipe = space.allocate(PAGE, USABLE | kfd::IOC_ALLOC_MEM_FLAGS_VRAM)?;

        sizes.write_headers(&save_area, topology.xccs().into())?;
        (0..RING_PACKETS)
            .try_for_each(|slot| ring.write(slot * size_of::<aql::Packet>(), &[aql::INVALID]))?;
        [COMPLETION, INACTIVE]
            .into_iter()
            .try_for_each(|signal| signals.write(signal, &aql::SIGNAL))?;
        let [simds, simds_per_cu, waves_per_simd] =
            ["simd_count", "simd_per_cu", "max_waves_per_simd"]
                .map(|name| node.property(name).unwrap_or(1).max(1) as u32);
        let (cus, waves_per_cu) = (
            simds / simds_per_cu,
            waves_per_simd.saturating_mul(simds_per_cu),
        );
        let inactive = signals.address() + INACTIVE as u64;
        descriptor.write(
            0,
            &aql::descriptor(
                ring.address(),
                RING_PACKETS as u32,
                cus,
                waves_per_cu,
                inactive,
            ),
        )?;

        let (id, doorbell_offset) = space.create_queue(CreateQueue {
            ring: ring.address(),
            ring_size: PAGE as u32,
            write_pointer: descriptor.address() + aql::WRITE_INDEX as u64,
            read_pointer: descriptor.address() + aql::READ_INDEX as u64,
            kind: kfd::IOC_QUEUE_TYPE_COMPUTE_AQL,
            percentage: kfd::MAX_QUEUE_PERCENTAGE,
            priority: PRIORITY,
            eop: end_of_pipe.address(),
            eop_size: PAGE as u64,
            save_area: save_area.address(),
            save_area_size: sizes.total,
            control_stack_size: sizes.control_stack,
            ..CreateQueue::default()
        })?;
        buffers.push(end_of_pipe);
        let live = Live(space, id);
        let (doorbells, doorbell) = live.0.doorbell(doorbell_offset)?;
        let (commands_address, results_address) = (commands.address(), results.address());
        Ok(Self {
            live,
            _buffers: buffers,
            doorbells,
            doorbell,
            ring,
            descriptor,
            signals,
            _save_area: save_area,
            memory: Memory {
                commands,
                commands_address,
                results,
                results_address,
                loaded: 0,
            },
            arch: topology.arch(),
            written: 0,
            submitted_ns: 0,
            pause_ns: SHORTEST_PAUSE_NS,
        })
    }

    fn push(&mut self, packet: impl FnOnce(u64) -> aql::Packet) -> Result<(), Errno> {
        let packet = packet(self.signals.address() + COMPLETION as u64);
        let offset = (self.written as usize % RING_PACKETS) * size_of::<aql::Packet>();
        self.signals.store(COMPLETION + aql::SIGNAL_VALUE, 1)?;
        // The header makes the packet valid, so it goes last.
        self.ring.write(offset + 4, &packet[1..])?;
        self.ring.write(offset, &packet[..1])?;
        self.descriptor.store(aql::WRITE_INDEX, self.written + 1)?;
        self.doorbells.store(self.doorbell, self.written)?;
        self.written += 1;
        self.submitted_ns = now_ns();
        Ok(())
    }

    /// Launches waves that end at once. Only the hardware test does this, on a queue of its own.
    pub(crate) fn launch_waves(&mut self, waves: u16) -> Result<(), Fault> {
        self.memory.loaded = 0;
        self.memory
            .commands
            .write(0, &aql::empty_kernel(self.arch))
            .doing("copying the kernel")?;
        let kernel = self.memory.commands_address;
        self.push(|signal| aql::dispatch(kernel, waves.into(), signal))
            .doing("launching a kernel")
    }
}

impl Queue for KfdQueue {
    fn memory(&self) -> &Memory {
        &self.memory
    }

    fn submit(&mut self, job: &Job) -> Result<(), Fault> {
        let address = self.memory.load(job)?;
        self.push(|signal| aql::run_pm4(address, job.dwords().len() as u32, signal))
            .doing("submitting a job")
    }

    fn wait(&mut self, deadline_ns: u64) -> Result<bool, Fault> {
        let mut pause_ns = self.pause_ns;
        let mut first_look = true;
        loop {
            self.live.0.pause(Duration::from_nanos(
                pause_ns.min(deadline_ns.saturating_sub(now_ns())),
            ));
            let finished = self
                .signals
                .load(COMPLETION + aql::SIGNAL_VALUE)
                .doing("reading the signal")?
                == 0;
            let now = now_ns();
            if finished {
                // Aim at one sleep for each job, and probe gently for a shorter one.
                let next = if first_look {
                    pause_ns - pause_ns / 32
                } else {
                    now - self.submitted_ns
                };
                self.pause_ns = next.clamp(SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
            }
            if finished || now >= deadline_ns {
                return Ok(finished);
            }
            pause_ns = ((now - self.submitted_ns) / 4).clamp(SHORTEST_PAUSE_NS, LONGEST_PAUSE_NS);
            first_look = false;
        }
    }
}
