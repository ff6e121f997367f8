//! Writes PM4 packets into a buffer, with one method for each kind of packet.

use super::packet::{
    acquire_mem, copy_data, event_write, header, pred_exec, set_sh_reg, set_uconfig_reg,
};
use super::registers::control::compute_perfcount_enable::PERFCOUNT_ENABLE;
use super::registers::{COMPUTE_PERFCOUNT_ENABLE, GRBM_GFX_INDEX, Generation};
use crate::bitfield::{high_dword, low_dword};

/// The body of the only `SET_SH_REG` that the agent sends.
pub(super) const ENABLE_PERFCOUNT_BODY: [u32; 2] = [
    COMPUTE_PERFCOUNT_ENABLE - set_sh_reg::START,
    PERFCOUNT_ENABLE,
];

/// A buffer of packets that is being written.
pub(super) struct Stream {
    generation: Generation,
    dwords: Vec<u32>,
}

impl Stream {
    pub(super) fn new(generation: Generation) -> Self {
        Self {
            generation,
            dwords: Vec::new(),
        }
    }

    pub(super) fn into_dwords(self) -> Vec<u32> {
        self.dwords
    }

    /// Appends packets that are already encoded.
    pub(super) fn append(&mut self, dwords: &[u32]) {
        self.dwords.extend_from_slice(dwords);
    }

    /// Appends packets that only one of the GPU's `xcc_count` XCCs is to run.
    pub(super) fn append_for_xcc(&mut self, xcc: u8, xcc_count: u8, packets: Stream) {
        if xcc_count > 1 {
            // A length that overflows EXEC_COUNT spills into reserved bits, which `Job` refuses.
            let body = pred_exec::VIRTUAL_XCC_ID_SELECT.with(1 << xcc)
                | pred_exec::EXEC_COUNT.with(packets.dwords.len() as u32);
            self.packet(pred_exec::OPCODE, &[body]);
        }
        self.append(&packets.dwords);
    }

    fn packet(&mut self, opcode: u32, body: &[u32]) {
        self.dwords.push(header::encode(opcode, body.len()));
        self.append(body);
    }

    /// Writes a register, in the instances that `GRBM_GFX_INDEX` chooses.
    pub(super) fn set_uconfig_reg(&mut self, register: u32, value: u32) {
        let offset = register - set_uconfig_reg::START;
        self.packet(set_uconfig_reg::OPCODE, &[offset, value]);
    }

    pub(super) fn set_grbm_gfx_index(&mut self, index: u32) {
        self.set_uconfig_reg(GRBM_GFX_INDEX, index);
    }

    /// Sets `COMPUTE_PERFCOUNT_ENABLE` for the queue that runs the packets.
    pub(super) fn enable_compute_perfcount(&mut self) {
        self.packet(set_sh_reg::OPCODE, &ENABLE_PERFCOUNT_BODY);
    }

    /// Waits for the waves of this queue. There are none, but the wait orders the packets around
    /// it.
    pub(super) fn cs_partial_flush(&mut self) {
        self.packet(event_write::OPCODE, &[event_write::CS_PARTIAL_FLUSH]);
    }

    /// Copies a register of the instance that `GRBM_GFX_INDEX` chooses to a dword of memory.
    pub(super) fn copy_register(&mut self, register: u32, destination: u64) {
        self.copy_data(self.generation.copy_data_control, register, destination);
    }

    /// Copies the GPU's clock to two dwords of memory.
    pub(super) fn copy_timestamp(&mut self, destination: u64) {
        self.copy_data(copy_data::TIMESTAMP_CONTROL, 0, destination);
    }

    fn copy_data(&mut self, control: u32, source_register: u32, destination: u64) {
        let body = [
            control,
            source_register,
            0,
            low_dword(destination),
            high_dword(destination),
        ];
        self.packet(copy_data::OPCODE, &body);
    }

    /// Writes `bytes` bytes at `address`, which is 256-byte aligned, back from L2, if the copies of
    /// this generation leave them there.
    pub(super) fn flush_results(&mut self, address: u64, bytes: u32) {
        if let Some(gcr_cntl) = self.generation.results_flush {
            let body = acquire_mem::body(gcr_cntl, address, bytes);
            self.packet(acquire_mem::OPCODE, &body);
        }
    }
}
