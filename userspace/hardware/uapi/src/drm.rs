//! The ioctls of amdgpu's render node, from `include/uapi/drm/amdgpu_drm.h`.

use std::sync::Arc;

use nix::errno::Errno;
use zerocopy::{FromBytes, IntoBytes};

use crate::ioctl::{IOW, IOWR, call, constants, interface};
use crate::mapping::{Mapping, PAGE, Reservation};
use crate::system::DeviceFile;

constants! {
    "AMDGPU_";
    INFO_HW_IP_INFO: u32 = 0x02;
    INFO_DEV_INFO: u32 = 0x16;
    HW_IP_COMPUTE: u32 = 1;
    IDS_FLAGS_FUSION: u64 = 1;
    IDS_FLAGS_MODE_MASK: u64 = 0x300;
    IDS_FLAGS_MODE_SHIFT: u64 = 8;
    IDS_FLAGS_MODE_VF: u64 = 1;
    CTX_OP_ALLOC_CTX: u32 = 1;
    CTX_OP_FREE_CTX: u32 = 2;
    CTX_OP_QUERY_STATE2: u32 = 4;
    CTX_OP_GET_STABLE_PSTATE: u32 = 5;
    CTX_OP_SET_STABLE_PSTATE: u32 = 6;
    CTX_QUERY2_FLAGS_RESET: u64 = 1;
    CTX_QUERY2_FLAGS_GUILTY: u64 = 4;
    CTX_STABLE_PSTATE_NONE: u32 = 0;
    CTX_STABLE_PSTATE_STANDARD: u32 = 1;
    CTX_STABLE_PSTATE_PEAK: u32 = 4;
    GEM_DOMAIN_GTT: u64 = 2;
    GEM_CREATE_CPU_ACCESS_REQUIRED: u64 = 1;
    GEM_CREATE_VM_ALWAYS_VALID: u64 = 1 << 6;
    VA_OP_MAP: u32 = 1;
    VM_PAGE_READABLE: u32 = 1 << 1;
    VM_PAGE_WRITEABLE: u32 = 1 << 2;
    VM_PAGE_EXECUTABLE: u32 = 1 << 3;
    VM_MTYPE_UC: u32 = 4 << 5;
    CHUNK_ID_IB: u32 = 1;
}

interface! {
    struct Info = "struct drm_amdgpu_info" {
        address: u64 = "return_pointer",
        size: u32 = "return_size",
        query: u32 = "query",
        arguments: [u32; 4] = "read_mmr_reg",
    }
    struct EngineInfo = "struct drm_amdgpu_info_hw_ip" {
        major: u32 = "hw_ip_version_major",
        minor: u32 = "hw_ip_version_minor",
        capabilities: u64 = "capabilities_flags",
        start_alignment: u32 = "ib_start_alignment",
        size_alignment: u32 = "ib_size_alignment",
        rings: u32 = "available_rings",
        core_version: u32 = "ip_discovery_version",
    }
    struct DeviceInfo = "struct drm_amdgpu_info_device" {
        device_id: u32 = "device_id",
        chip_rev: u32 = "chip_rev",
        external_rev: u32 = "external_rev",
        pci_rev: u32 = "pci_rev",
        family: u32 = "family",
        engines: u32 = "num_shader_engines",
        arrays_per_engine: u32 = "num_shader_arrays_per_engine",
        timestamp_khz: u32 = "gpu_counter_freq",
        max_engine_khz: u64 = "max_engine_clock",
        max_memory_khz: u64 = "max_memory_clock",
        active_cus: u32 = "cu_active_number",
        cu_ao_mask: u32 = "cu_ao_mask",
        cu_bitmap: [[u32; 4]; 4] = "cu_bitmap",
        enabled_rb_pipes_mask: u32 = "enabled_rb_pipes_mask",
        num_rb_pipes: u32 = "num_rb_pipes",
        num_hw_gfx_contexts: u32 = "num_hw_gfx_contexts",
        pcie_gen: u32 = "pcie_gen",
        ids_flags: u64 = "ids_flags",
        first_address: u64 = "virtual_address_offset",
        last_address: u64 = "virtual_address_max",
        address_alignment: u32 = "virtual_address_alignment",
        pte_fragment_size: u32 = "pte_fragment_size",
        gart_page_size: u32 = "gart_page_size",
        ce_ram_size: u32 = "ce_ram_size",
        vram_type: u32 = "vram_type",
        vram_bit_width: u32 = "vram_bit_width",
        vce_harvest_config: u32 = "vce_harvest_config",
        gc_double_offchip_lds_buf: u32 = "gc_double_offchip_lds_buf",
        prim_buf_gpu_addr: u64 = "prim_buf_gpu_addr",
        pos_buf_gpu_addr: u64 = "pos_buf_gpu_addr",
        cntl_sb_buf_gpu_addr: u64 = "cntl_sb_buf_gpu_addr",
        param_buf_gpu_addr: u64 = "param_buf_gpu_addr",
        prim_buf_size: u32 = "prim_buf_size",
        pos_buf_size: u32 = "pos_buf_size",
        cntl_sb_buf_size: u32 = "cntl_sb_buf_size",
        param_buf_size: u32 = "param_buf_size",
        wave_front_size: u32 = "wave_front_size",
        num_shader_visible_vgprs: u32 = "num_shader_visible_vgprs",
        cus_per_array: u32 = "num_cu_per_sh",
        channels: u32 = "num_tcc_blocks",
        gs_vgt_table_depth: u32 = "gs_vgt_table_depth",
        gs_prim_buffer_depth: u32 = "gs_prim_buffer_depth",
        max_gs_waves_per_vgt: u32 = "max_gs_waves_per_vgt",
        pcie_num_lanes: u32 = "pcie_num_lanes",
        cu_ao_bitmap: [[u32; 4]; 4] = "cu_ao_bitmap",
        high_va_offset: u64 = "high_va_offset",
        high_va_max: u64 = "high_va_max",
        pa_sc_tile_steering_override: u32 = "pa_sc_tile_steering_override",
        pad: u32 = "pad",
        disabled_channels: u64 = "tcc_disabled_mask",
    }
    struct Context = "union drm_amdgpu_ctx" {
        operation: u32 = "in.op",
        flags: u32 = "in.flags",
        id: u32 = "in.ctx_id",
        priority: i32 = "in.priority",
    }
    struct ContextAnswer = "union drm_amdgpu_ctx" {
        value: u64 = "out.state.flags",
    }
    struct GemCreate = "union drm_amdgpu_gem_create" {
        size: u64 = "in.bo_size",
        alignment: u64 = "in.alignment",
        domains: u64 = "in.domains",
        flags: u64 = "in.domain_flags",
    }
    struct GemCreated = "union drm_amdgpu_gem_create" {
        handle: u32 = "out.handle",
    }
    struct GemMmap = "union drm_amdgpu_gem_mmap" {
        handle: u32 = "in.handle",
        pad: u32 = "in._pad",
    }
    struct GemOffset = "union drm_amdgpu_gem_mmap" {
        offset: u64 = "out.addr_ptr",
    }
    struct GemVa = "struct drm_amdgpu_gem_va" {
        handle: u32 = "handle",
        pad: u32 = "_pad",
        operation: u32 = "operation",
        flags: u32 = "flags",
        address: u64 = "va_address",
        offset: u64 = "offset_in_bo",
        size: u64 = "map_size",
        timeline_point: u64 = "vm_timeline_point",
        timeline: u32 = "vm_timeline_syncobj_out",
        fence_count: u32 = "num_syncobj_handles",
        fences: u64 = "input_fence_syncobj_handles",
    }
    struct Submit = "union drm_amdgpu_cs" {
        context: u32 = "in.ctx_id",
        buffer_list: u32 = "in.bo_list_handle",
        chunk_count: u32 = "in.num_chunks",
        flags: u32 = "in.flags",
        chunks: u64 = "in.chunks",
    }
    struct Submitted = "union drm_amdgpu_cs" {
        fence: u64 = "out.handle",
    }
    struct Chunk = "struct drm_amdgpu_cs_chunk" {
        kind: u32 = "chunk_id",
        dwords: u32 = "length_dw",
        data: u64 = "chunk_data",
    }
    struct CommandChunk = "struct drm_amdgpu_cs_chunk_ib" {
        pad: u32 = "_pad",
        flags: u32 = "flags",
        address: u64 = "va_start",
        bytes: u32 = "ib_bytes",
        engine: u32 = "ip_type",
        instance: u32 = "ip_instance",
        ring: u32 = "ring",
    }
    struct Wait = "union drm_amdgpu_wait_cs" {
        fence: u64 = "in.handle",
        deadline_ns: u64 = "in.timeout",
        engine: u32 = "in.ip_type",
        instance: u32 = "in.ip_instance",
        ring: u32 = "in.ring",
        context: u32 = "in.ctx_id",
    }
    struct Waited = "union drm_amdgpu_wait_cs" {
        busy: u64 = "out.status",
    }
    call "DRM_IOCTL_AMDGPU_GEM_CREATE" = (IOWR, b'd', 0x40) GemCreate -> GemCreated;
    call "DRM_IOCTL_AMDGPU_GEM_MMAP" = (IOWR, b'd', 0x41) GemMmap -> GemOffset;
    call "DRM_IOCTL_AMDGPU_CTX" = (IOWR, b'd', 0x42) Context -> ContextAnswer;
    call "DRM_IOCTL_AMDGPU_CS" = (IOWR, b'd', 0x44) Submit -> Submitted;
    call "DRM_IOCTL_AMDGPU_INFO" = (IOW, b'd', 0x45) Info -> ();
    call "DRM_IOCTL_AMDGPU_GEM_VA" = (IOW, b'd', 0x48) GemVa -> ();
    call "DRM_IOCTL_AMDGPU_WAIT_CS" = (IOWR, b'd', 0x49) Wait -> Waited;
}

/// The room for the answer to a query. The kernel's structures have grown beyond ours, and programs
/// that stand in for the kernel may write all of theirs, or refuse a smaller buffer.
const INFO_BYTES: usize = 1024;

/// An open render node. Closing it frees its contexts and buffers.
#[derive(Clone)]
pub struct Render(pub Arc<dyn DeviceFile>);

impl Render {
    fn file(&self) -> &dyn DeviceFile {
        &*self.0
    }

    fn query<T: FromBytes>(&self, query: u32, argument: u32) -> Result<T, Errno> {
        let mut answer = [0u64; INFO_BYTES / size_of::<u64>()];
        let request = Info {
            address: answer.as_mut_ptr() as u64,
            size: INFO_BYTES as u32,
            query,
            arguments: [argument, 0, 0, 0],
        };
        // SAFETY: The kernel writes at most `size` bytes at `address`, which `answer` has.
        unsafe { call(self.file(), request) }?;
        let (value, _rest) = T::read_from_prefix(answer.as_bytes()).map_err(|_| Errno::EINVAL)?;
        Ok(value)
    }

    /// Describes the GPU.
    pub fn device_info(&self) -> Result<DeviceInfo, Errno> {
        self.query(INFO_DEV_INFO, 0)
    }

    /// Describes the GPU's compute rings.
    pub fn compute_info(&self) -> Result<EngineInfo, Errno> {
        self.query(INFO_HW_IP_INFO, HW_IP_COMPUTE)
    }

    /// Performs one of the `CTX_OP_` operations on the context `id`. Depending on the operation,
    /// the result is the id of a new context, the context's state or the stable power state.
    pub fn context(&self, operation: u32, id: u32, flags: u32) -> Result<u64, Errno> {
        let request = Context {
            operation,
            flags,
            id,
            priority: 0,
        };
        // SAFETY: The argument holds no address.
        let answer = unsafe { call(self.file(), request) }?;
        if operation == CTX_OP_QUERY_STATE2 {
            return Ok(answer.value);
        }
        // The other answers have 32 bits, and the upper half still holds the input.
        Ok(answer.value & u64::from(u32::MAX))
    }

    /// Creates a buffer in system memory, which the GPU sees uncached at `address`, and maps it for
    /// the CPU. `access` holds the `VM_PAGE_` flags that say what the GPU may do with it.
    pub fn buffer(&self, address: u64, size: usize, access: u32) -> Result<Mapping, Errno> {
        let create = GemCreate {
            size: size as u64,
            alignment: PAGE as u64,
            domains: GEM_DOMAIN_GTT,
            // A buffer that is always valid needs no buffer list.
            flags: GEM_CREATE_CPU_ACCESS_REQUIRED | GEM_CREATE_VM_ALWAYS_VALID,
        };
        // SAFETY: The argument holds no address.
        let GemCreated { handle } = unsafe { call(self.file(), create) }?;

        let map_for_gpu = GemVa {
            handle,
            operation: VA_OP_MAP,
            flags: access | VM_MTYPE_UC,
            address,
            size: size as u64,
            ..GemVa::default()
        };
        // SAFETY: The only address in the argument is one of the GPU's, not of this process.
        unsafe { call(self.file(), map_for_gpu) }?;

        // SAFETY: The argument holds no address.
        let GemOffset { offset } = unsafe { call(self.file(), GemMmap { handle, pad: 0 }) }?;
        self.file().mmap(offset, Reservation::new(size)?)
    }

    /// Submits the indirect buffer at the GPU's `address` to a compute ring, and returns its fence.
    pub fn submit(&self, context: u32, address: u64, bytes: u32) -> Result<u64, Errno> {
        let commands = CommandChunk {
            address,
            bytes,
            engine: HW_IP_COMPUTE,
            ..CommandChunk::default()
        };
        let chunk = Chunk {
            kind: CHUNK_ID_IB,
            dwords: (size_of::<CommandChunk>() / size_of::<u32>()) as u32,
            data: (&raw const commands) as u64,
        };
        let chunk_addresses = [(&raw const chunk) as u64];
        let request = Submit {
            context,
            chunk_count: 1,
            chunks: chunk_addresses.as_ptr() as u64,
            ..Submit::default()
        };
        // SAFETY: The list, the chunk and its data outlive the call, which only reads them.
        let submitted = unsafe { call(self.file(), request) }?;
        Ok(submitted.fence)
    }

    /// Waits for a fence until the monotonic clock reaches `deadline_ns`. Returns whether the fence
    /// has signalled.
    pub fn wait(&self, context: u32, fence: u64, deadline_ns: u64) -> Result<bool, Errno> {
        let request = Wait {
            fence,
            deadline_ns,
            engine: HW_IP_COMPUTE,
            context,
            ..Wait::default()
        };
        // SAFETY: The argument holds no address.
        let waited = unsafe { call(self.file(), request) }?;
        Ok(waited.busy == 0)
    }
}
