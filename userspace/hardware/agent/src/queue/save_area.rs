//! The context save area, in which a KFD queue's waves are saved when the queue is preempted.
//!
//! KFD refuses a queue whose area does not have the sizes that KFD itself has worked out. Newer
//! kernels show two of those sizes in sysfs. The formulas for the rest are those of
//! `kfd_queue_ctx_save_restore_size()` in `kfd_queue.c`.

use gpmu_uapi::discover::Node;
use gpmu_uapi::kfd::SaveAreaHeader;
use gpmu_uapi::{Errno, Mapping, PAGE};
use pmu_core::chip::{Arch, Target};

/// No real property is this large, and products of two smaller ones cannot overflow.
const PROPERTY_LIMIT: u64 = 1 << 30;

const HEADER_BYTES: u64 = 40;
/// KFD adds this much to the control stack, beside the entries of the waves.
const CONTROL_STACK_EXTRA_BYTES: u64 = 8;
const GFX10_MAX_CONTROL_STACK_BYTES: u64 = 0x7000;
const SGPR_BYTES_PER_CU: u64 = 0x4000;
const HWREG_BYTES_PER_CU: u64 = 0x1000;
const DEFAULT_LDS_BYTES_PER_CU: u64 = 0x10000;
const DEBUGGER_BYTES_PER_WAVE: u64 = 32;
const DEBUGGER_ALIGNMENT: u64 = 64;

const GFX9_WAVES_PER_CU: u64 = 40;
const GFX9_MAX_WAVES_PER_ENGINE: u64 = 512;
const RDNA_WAVES_PER_CU: u64 = 32;

/// The RDNA chips whose vector register file is half as large again as the others'.
const LARGE_VGPR_FILE_TARGETS: [u32; 5] = [110000, 110001, 110501, 120000, 120001];

/// The sizes in bytes of one XCC's part of the area.
///
/// The area holds the context of each XCC in turn, and after those the debugger's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct SaveAreaSizes {
    pub(super) control_stack: u32,
    /// The control stack together with the registers and the LDS of all CUs.
    pub(super) context: u32,
    debugger: u32,
}

impl SaveAreaSizes {
    /// Returns the sizes for a node, or `None` if a property is missing or absurd.
    pub(super) fn of(node: &Node, arch: Arch, xccs: u8) -> Option<Self> {
        let xccs = u64::from(xccs);
        let simds = property(node, "simd_count")?;
        let cus = simds.checked_div(property(node, "simd_per_cu")? * xccs)?;
        let arrays = property(node, "array_count")?;
        let engines = arrays.checked_div(property(node, "simd_arrays_per_engine")? * xccs)?;
        let waves = max_waves(arch, cus, engines);

        let bytes_per_cu = vgpr_bytes_per_cu(arch, node.target?)
            + SGPR_BYTES_PER_CU
            + lds_bytes_per_cu(node, arch)?
            + HWREG_BYTES_PER_CU;
        let workgroup_data = whole_pages(cus.checked_mul(bytes_per_cu)?);
        let control_stack =
            property(node, "ctl_stack_size").unwrap_or(control_stack_bytes(arch, waves));
        let context = property(node, "cwsr_size").unwrap_or(control_stack + workgroup_data);
        let debugger = (waves * DEBUGGER_BYTES_PER_WAVE).next_multiple_of(DEBUGGER_ALIGNMENT);
        Some(Self {
            control_stack: control_stack.try_into().ok()?,
            context: context.try_into().ok()?,
            debugger: debugger.try_into().ok()?,
        })
    }

    /// Returns the size of the buffer that holds the area of all XCCs.
    pub(super) fn buffer_bytes(&self, xccs: u8) -> usize {
        let bytes_per_xcc = self.context as usize + self.debugger as usize;
        (bytes_per_xcc * usize::from(xccs)).next_multiple_of(PAGE)
    }

    /// Writes the header of each XCC's context, as ROCr's `fill_cwsr_header()` does.
    pub(super) fn write_headers(&self, area: &Mapping, xccs: u8) -> Result<(), Errno> {
        let xccs = u32::from(xccs);
        for xcc in 0..xccs {
            let header = xcc as usize * self.context as usize;
            // The offset is from this header to the debugger's memory, which all XCCs share.
            let debug_offset = (xccs - xcc).wrapping_mul(self.context);
            let debug_size = self.debugger.wrapping_mul(xccs);
            area.write(
                header + std::mem::offset_of!(SaveAreaHeader, debug_offset),
                &[debug_offset, debug_size],
            )?;
        }
        Ok(())
    }
}

fn property(node: &Node, name: &str) -> Option<u64> {
    node.property(name).filter(|&value| value < PROPERTY_LIMIT)
}

fn whole_pages(bytes: u64) -> u64 {
    bytes.next_multiple_of(PAGE as u64)
}

fn max_waves(arch: Arch, cus: u64, engines: u64) -> u64 {
    match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => {
            (cus * GFX9_WAVES_PER_CU).min(engines * GFX9_MAX_WAVES_PER_ENGINE)
        }
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => cus * RDNA_WAVES_PER_CU,
    }
}

fn control_stack_bytes(arch: Arch, waves: u64) -> u64 {
    let bytes_per_wave = match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => 8,
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => 12,
    };
    let bytes = whole_pages(HEADER_BYTES + waves * bytes_per_wave + CONTROL_STACK_EXTRA_BYTES);
    if arch == Arch::Gfx103 {
        return bytes.min(GFX10_MAX_CONTROL_STACK_BYTES);
    }
    bytes
}

fn vgpr_bytes_per_cu(arch: Arch, Target(target): Target) -> u64 {
    let kib = match arch {
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => 512,
        Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => {
            if LARGE_VGPR_FILE_TARGETS.contains(&target) {
                384
            } else {
                256
            }
        }
    };
    kib * 1024
}

fn lds_bytes_per_cu(node: &Node, arch: Arch) -> Option<u64> {
    match arch {
        Arch::Gfx950 => Some(property(node, "lds_size_in_kb")? * 1024),
        Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 | Arch::Gfx120 => {
            Some(DEFAULT_LDS_BYTES_PER_CU)
        }
    }
}
