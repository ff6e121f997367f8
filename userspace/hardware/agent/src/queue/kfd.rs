//! Runs jobs on an AQL queue of KFD, which is set up as ROCr does and as `kfd_queue.c` demands.
//!
//! A job is submitted without a system call: the agent writes a packet into the ring and rings the
//! doorbell. It then sleeps, and looks at the completion signal until the firmware has cleared it.

use std::ops::Range;
use std::time::Duration;

use gpmu_uapi::kfd::{self, Buffer, CreateQueue, Doorbell, Space};
use gpmu_uapi::{Errno, Mapping, PAGE, now_ns};
use pmu_core::cause::Cause;
use pmu_core::chip::Arch;

use super::aql::{self, amd_queue, amd_signal};
use super::backend::{
    COMMANDS_BYTES, JobMemory, KernelQueue, Queue, RESULT_AREAS_BYTES, SharedBuffer,
};
use super::client::KfdClient;
use super::save_area::SaveAreaSizes;
use super::spec::{Purpose, QueueSpec};
use super::test_kernel;
use crate::fault::{Fault, WhileDoing};
use crate::pm4::Job;

const PACKET_BYTES: usize = size_of::<aql::Packet>();
const RING_BYTES: usize = PAGE;
const RING_PACKETS: usize = RING_BYTES / PACKET_BYTES;
const END_OF_PIPE_BYTES: usize = PAGE;

// The byte offsets of the two signals in their page.
const COMPLETION_SIGNAL: usize = 0;
const INACTIVE_SIGNAL: usize = amd_signal::SIZE_BYTES;
const COMPLETION_VALUE: usize = COMPLETION_SIGNAL + amd_signal::VALUE_BYTE;

/// The priority that ROCr gives to a normal queue.
const NORMAL_PRIORITY: u32 = 7;

// The bounds of one sleep while waiting for a job.
const SHORTEST_SLEEP_NS: u64 = 100_000;
const LONGEST_SLEEP_NS: u64 = 5_000_000;
/// If a job is done after the first sleep, the next job's first sleep is shorter by this fraction.
const SHORTENING_DIVISOR: u64 = 32;
/// If a job is not done yet, the next sleep is this fraction of the time that it has taken so far.
const RETRY_DIVISOR: u64 = 4;
/// How long the test kernel may take.
pub(super) const KERNEL_TIMEOUT_NS: u64 = 2_000_000_000;

const COMMON_FLAGS: u32 = kfd::IOC_ALLOC_MEM_FLAGS_WRITABLE
    | kfd::IOC_ALLOC_MEM_FLAGS_EXECUTABLE
    | kfd::IOC_ALLOC_MEM_FLAGS_NO_SUBSTITUTE;
const VRAM: u32 = COMMON_FLAGS | kfd::IOC_ALLOC_MEM_FLAGS_VRAM;
const SYSTEM_MEMORY: u32 =
    COMMON_FLAGS | kfd::IOC_ALLOC_MEM_FLAGS_GTT | kfd::IOC_ALLOC_MEM_FLAGS_COHERENT;
const UNCACHED_SYSTEM_MEMORY: u32 = SYSTEM_MEMORY | kfd::IOC_ALLOC_MEM_FLAGS_UNCACHED;

/// Allocates buffers, and keeps them alive.
struct Allocator<'a> {
    space: &'a Space,
    buffers: Vec<Buffer>,
}

impl Allocator<'_> {
    /// Allocates a buffer that only the GPU uses, and returns its address.
    fn gpu_only(&mut self, bytes: usize, flags: u32) -> Result<u64, Errno> {
        let buffer = self.space.allocate(bytes, flags)?;
        let address = buffer.address();
        self.buffers.push(buffer);
        Ok(address)
    }

    /// Allocates a buffer that has the same address on the CPU and the GPU.
    fn mapped(&mut self, bytes: usize, flags: u32) -> Result<Mapping, Errno> {
        let mut buffer = self.space.allocate(bytes, flags)?;
        let mapping = buffer.map()?;
        self.buffers.push(buffer);
        Ok(mapping)
    }

    fn for_jobs(&mut self, bytes: usize) -> Result<SharedBuffer, Errno> {
        let mapping = self.mapped(bytes, UNCACHED_SYSTEM_MEMORY)?;
        Ok(SharedBuffer {
            gpu_address: mapping.address(),
            mapping,
        })
    }
}

/// All the memory of a queue.
///
/// The fields are dropped in order, so the buffers are freed on the GPU before their addresses are
/// given up.
struct QueueMemory {
    _buffers: Vec<Buffer>,
    ring: Mapping,
    /// The `amd_queue_t`, which holds the read index and the write index.
    descriptor: Mapping,
    signals: Mapping,
    save_area: Mapping,
    jobs: JobMemory,
    end_of_pipe_address: u64,
    /// The memory that the test kernel reads, on a queue that is meant to launch it.
    kernel_data_address: Option<u64>,
}

impl QueueMemory {
    fn allocate(space: &Space, spec: &QueueSpec) -> Result<Self, Errno> {
        let mut allocator = Allocator {
            space,
            buffers: Vec::new(),
        };
        // KFD wants the ring, the page of both indices and the save area each to be a whole buffer.
        let ring = allocator.mapped(RING_BYTES, UNCACHED_SYSTEM_MEMORY)?;
        let descriptor = allocator.mapped(PAGE, UNCACHED_SYSTEM_MEMORY)?;
        let signals = allocator.mapped(PAGE, UNCACHED_SYSTEM_MEMORY)?;
        let commands = allocator.for_jobs(COMMANDS_BYTES)?;
        let results = allocator.for_jobs(RESULT_AREAS_BYTES)?;
        let save_area = allocator.mapped(spec.save_area.buffer_bytes(spec.xccs), SYSTEM_MEMORY)?;
        let end_of_pipe_address = allocator.gpu_only(END_OF_PIPE_BYTES, VRAM)?;
        let kernel_data_address = match spec.purpose {
            Purpose::Counting => None,
            Purpose::Workload => Some(allocator.gpu_only(test_kernel::DATA_BYTES, VRAM)?),
        };
        Ok(Self {
            _buffers: allocator.buffers,
            ring,
            descriptor,
            signals,
            save_area,
            jobs: JobMemory::new(commands, results),
            end_of_pipe_address,
            kernel_data_address,
        })
    }

    /// Writes what the firmware expects to find in a new queue's memory.
    fn initialise(&self, spec: &QueueSpec) -> Result<(), Errno> {
        spec.save_area.write_headers(&self.save_area, spec.xccs)?;
        for slot in 0..RING_PACKETS {
            self.ring
                .write(slot * PACKET_BYTES, &[aql::INVALID_HEADER])?;
        }
        for signal in [COMPLETION_SIGNAL, INACTIVE_SIGNAL] {
            let kind = signal + amd_signal::KIND_BYTE;
            self.signals
                .write(kind, &amd_signal::AMD_SIGNAL_KIND_USER)?;
        }
        let descriptor = aql::QueueDescriptor {
            ring_address: self.ring.address(),
            ring_packets: RING_PACKETS as u32,
            cus: spec.cus,
            waves_per_cu: spec.waves_per_cu,
            inactive_signal_address: self.signals.address() + INACTIVE_SIGNAL as u64,
            times_kernels: spec.purpose == Purpose::Workload,
        };
        self.descriptor.write(0, &descriptor.encode())
    }

    fn create_queue_request(&self, save_area_sizes: &SaveAreaSizes) -> CreateQueue {
        CreateQueue {
            ring: self.ring.address(),
            ring_size: RING_BYTES as u32,
            write_pointer: self.descriptor.address() + amd_queue::WRITE_DISPATCH_ID_BYTE as u64,
            read_pointer: self.descriptor.address() + amd_queue::READ_DISPATCH_ID_BYTE as u64,
            kind: kfd::IOC_QUEUE_TYPE_COMPUTE_AQL,
            percentage: kfd::MAX_QUEUE_PERCENTAGE,
            priority: NORMAL_PRIORITY,
            eop: self.end_of_pipe_address,
            eop_size: END_OF_PIPE_BYTES as u64,
            save_area: self.save_area.address(),
            save_area_size: save_area_sizes.context,
            control_stack_size: save_area_sizes.control_stack,
            ..CreateQueue::default()
        }
    }

    fn completion_signal_address(&self) -> u64 {
        self.signals.address() + COMPLETION_SIGNAL as u64
    }
}

/// A queue that KFD has put on the GPU. It is taken off when this is dropped.
struct QueueRegistration {
    space: Space,
    id: u32,
}

impl Drop for QueueRegistration {
    fn drop(&mut self) {
        // If this fails, KFD goes on holding the queue's buffers.
        let _ = self.space.destroy_queue(self.id);
    }
}

/// An AQL queue. The fields are dropped in order, so the queue leaves the GPU before its memory.
pub(super) struct KfdQueue {
    _registration: QueueRegistration,
    memory: QueueMemory,
    doorbell: Doorbell,
    client: KfdClient,
    arch: Arch,
    partition_ids: Vec<u32>,
    is_bystander: bool,
    /// How many packets have been submitted, which is also the index of the next one.
    write_index: u64,
    /// When the last packet was submitted.
    submitted_ns: u64,
    /// How long to sleep before the first look at the signal. It follows the length of the jobs.
    first_sleep_ns: u64,
}

impl KfdQueue {
    pub(super) fn new(client: KfdClient, spec: &QueueSpec) -> Result<Self, Fault> {
        Self::create(client, spec, spec.arch()?).while_doing("creating a KFD queue")
    }

    fn create(client: KfdClient, spec: &QueueSpec, arch: Arch) -> Result<Self, Errno> {
        let space = &client.space;
        let memory = QueueMemory::allocate(space, spec)?;
        memory.initialise(spec)?;

        let created = space.add_queue(memory.create_queue_request(&spec.save_area))?;
        let registration = QueueRegistration {
            space: space.clone(),
            id: created.id,
        };
        let doorbell = space.map_doorbell(created.doorbell_offset)?;
        Ok(Self {
            _registration: registration,
            memory,
            doorbell,
            client,
            arch,
            partition_ids: spec.partition_ids.clone(),
            is_bystander: false,
            write_index: 0,
            submitted_ns: 0,
            first_sleep_ns: SHORTEST_SLEEP_NS,
        })
    }

    /// Puts a packet into the ring, and tells the firmware.
    fn submit_packet(&mut self, packet: &aql::Packet) -> Result<(), Errno> {
        let [header, body @ ..] = packet;
        let offset = (self.write_index as usize % RING_PACKETS) * PACKET_BYTES;
        // The firmware takes the signal from 1 to 0 when the packet is done.
        self.memory.signals.store(COMPLETION_VALUE, 1)?;
        // The header makes the packet valid, so it is written last.
        self.memory.ring.write(offset + size_of_val(header), body)?;
        self.memory.ring.write(offset, &[*header])?;
        self.memory
            .descriptor
            .store(amd_queue::WRITE_DISPATCH_ID_BYTE, self.write_index + 1)?;
        self.doorbell.ring(self.write_index)?;
        self.write_index += 1;
        self.submitted_ns = now_ns();
        Ok(())
    }

    fn read_signal(&self, offset: usize) -> Result<u64, Fault> {
        let value = self.memory.signals.load(COMPLETION_SIGNAL + offset);
        value.while_doing("reading the signal")
    }

    /// Fails if any GPU has been reset, since no job of this process finishes after that.
    fn check_for_reset(&mut self) -> Result<(), Fault> {
        let reset_gpu = self.client.resets.reset_gpu();
        let Some(gpu_id) = reset_gpu.while_doing("asking for resets")? else {
            return Ok(());
        };
        self.is_bystander = !self.partition_ids.contains(&gpu_id);
        let detail = if self.is_bystander {
            "another GPU was reset, which stops KFD's queues on all of them"
        } else {
            "it was reset"
        };
        Err(Fault::new(Cause::Reset, detail))
    }
}

fn bounded_sleep(sleep_ns: u64) -> u64 {
    sleep_ns.clamp(SHORTEST_SLEEP_NS, LONGEST_SLEEP_NS)
}

impl Queue for KfdQueue {
    fn results_range(&self) -> Range<u64> {
        self.memory.jobs.results_range()
    }

    fn read_results(&self, gpu_address: u64, dwords: usize) -> Result<Vec<u32>, Fault> {
        self.memory.jobs.read_results(gpu_address, dwords)
    }

    fn submit(&mut self, job: &Job) -> Result<(), Fault> {
        let address = self.memory.jobs.load_job(job)?;
        let signal_address = self.memory.completion_signal_address();
        let packet = aql::pm4_packet(address, job.dwords().len() as u32, signal_address);
        self.submit_packet(&packet).while_doing("submitting a job")
    }

    /// Aims at a single sleep for each job. A first sleep that was long enough is shortened a
    /// little for the next job, and one that was too short is replaced by the time that the job
    /// took.
    fn wait(&mut self, deadline_ns: u64) -> Result<bool, Fault> {
        let mut sleep_ns = self.first_sleep_ns;
        let mut is_first_sleep = true;
        loop {
            let remaining_ns = deadline_ns.saturating_sub(now_ns());
            let sleep = Duration::from_nanos(sleep_ns.min(remaining_ns));
            self.client.space.pause(sleep);

            let has_finished = self.read_signal(amd_signal::VALUE_BYTE)? == 0;
            let now = now_ns();
            let elapsed_ns = now - self.submitted_ns;
            if has_finished {
                self.first_sleep_ns = if is_first_sleep {
                    bounded_sleep(sleep_ns - sleep_ns / SHORTENING_DIVISOR)
                } else {
                    bounded_sleep(elapsed_ns)
                };
                return Ok(true);
            }
            // A job that is only a little slow is not worth a system call.
            if elapsed_ns >= LONGEST_SLEEP_NS {
                self.check_for_reset()?;
            }
            if now >= deadline_ns {
                return Ok(false);
            }
            sleep_ns = bounded_sleep(elapsed_ns / RETRY_DIVISOR);
            is_first_sleep = false;
        }
    }

    fn is_bystander(&self) -> bool {
        self.is_bystander
    }
}

impl KernelQueue for KfdQueue {
    fn run_kernel(&mut self, waves: u32) -> Result<u64, Fault> {
        let Some(arguments_address) = self.memory.kernel_data_address else {
            return Err(Fault::failed("a queue for counting launches no kernel"));
        };
        let kernel = test_kernel::page(self.arch);
        let dispatch = aql::Dispatch {
            kernel_address: self.memory.jobs.load_kernel(&kernel)?,
            arguments_address,
            lanes: test_kernel::lanes(self.arch),
            waves,
        };
        let packet = aql::dispatch_packet(&dispatch, self.memory.completion_signal_address());
        self.submit_packet(&packet)
            .while_doing("launching a kernel")?;

        let has_finished = self.wait(now_ns() + KERNEL_TIMEOUT_NS)?;
        if !has_finished {
            return Err(Fault::new(Cause::TimedOut, "the kernel did not finish"));
        }
        let start_ticks = self.read_signal(amd_signal::START_TS_BYTE)?;
        let end_ticks = self.read_signal(amd_signal::END_TS_BYTE)?;
        Ok(end_ticks.saturating_sub(start_ticks))
    }
}
