//! The encoding of packets.

use pmu_core::chip::Arch;

use super::registers::{COMPUTE_PERFCOUNT_ENABLE, GRBM_GFX_INDEX, Generation};

pub(super) const PRED_EXEC: u32 = 0x23;
pub(super) const COPY_DATA: u32 = 0x40;
pub(super) const EVENT_WRITE: u32 = 0x46;
pub(super) const ACQUIRE_MEM: u32 = 0x58;
pub(super) const SET_SH_REG: u32 = 0x76;
pub(super) const SET_UCONFIG_REG: u32 = 0x79;
/// A NOP of one dword.
pub(super) const PADDING: u32 = 0xffff_1000;

pub(super) const UCONFIG_BASE: u32 = 0xc000;
pub(super) const ENABLE_QUEUE: [u32; 2] = [COMPUTE_PERFCOUNT_ENABLE - 0x2c00, 1];
pub(super) const CS_PARTIAL_FLUSH: u32 = 0x407;
/// `COPY_DATA` of the GPU's 64-bit clock to memory, confirmed: RADV's timestamp on a compute queue.
pub(super) const COPY_TIMESTAMP: u32 = 0x0011_0509;
/// The most dwords that one `PRED_EXEC` covers.
pub(super) const MAX_PREDICATED: u32 = 0x3fff;

pub(super) const fn header(opcode: u32, body: usize) -> u32 {
    0xc000_0000 | ((body as u32 - 1) << 16) | (opcode << 8)
}

/// The body of the `ACQUIRE_MEM` that writes `size` bytes at `address`, which is 256-byte aligned,
/// back from the caches.
pub(super) fn flush_body(arch: Arch, address: u64, size: u32) -> Vec<u32> {
    let range = [
        size.div_ceil(256),
        0,
        (address >> 8) as u32,
        (address >> 40) as u32 & 0xff,
    ];
    let poll_interval = 0x10;
    if arch.is_cdna() {
        [&[0x28c4_0000][..], &range, &[poll_interval]].concat()
    } else {
        [&[0][..], &range, &[poll_interval, 0x0001_8000]].concat()
    }
}

/// Packets being written.
pub(super) struct Stream {
    arch: Arch,
    pub(super) dwords: Vec<u32>,
}

impl Stream {
    pub(super) fn new(arch: Arch) -> Self {
        Self {
            arch,
            dwords: Vec::new(),
        }
    }

    fn packet(&mut self, opcode: u32, body: &[u32]) {
        self.dwords.push(header(opcode, body.len()));
        self.dwords.extend(body);
    }

    pub(super) fn write(&mut self, register: u32, value: u32) {
        self.packet(SET_UCONFIG_REG, &[register - UCONFIG_BASE, value]);
    }

    pub(super) fn index(&mut self, index: u32) {
        self.write(GRBM_GFX_INDEX, index);
    }

    pub(super) fn enable_queue(&mut self) {
        self.packet(SET_SH_REG, &ENABLE_QUEUE);
    }

    /// Waits for this queue's own waves, of which there are none. It orders the packets around it.
    pub(super) fn wait(&mut self) {
        self.packet(EVENT_WRITE, &[CS_PARTIAL_FLUSH]);
    }

    pub(super) fn copy(&mut self, register: u32, to: u64) {
        self.packet(
            COPY_DATA,
            &[
                Generation::of(self.arch).copy,
                register,
                0,
                to as u32,
                (to >> 32) as u32,
            ],
        );
    }

    pub(super) fn timestamp(&mut self, to: u64) {
        self.packet(
            COPY_DATA,
            &[COPY_TIMESTAMP, 0, 0, to as u32, (to >> 32) as u32],
        );
    }

    pub(super) fn flush(&mut self, address: u64, size: u32) {
        self.packet(ACQUIRE_MEM, &flush_body(self.arch, address, size));
    }

    /// Has only one of `xccs` XCCs run the packets that `write` adds.
    pub(super) fn on_xcc(&mut self, xcc: u8, xccs: u8, write: impl FnOnce(&mut Stream)) {
        let mut inner = Stream::new(self.arch);
        write(&mut inner);
        if xccs > 1 {
            // A length that overflows its field spills into reserved bits, which `Job` refuses.
            self.packet(PRED_EXEC, &[(1 << (24 + xcc)) | inner.dwords.len() as u32]);
        }
        self.dwords.extend(inner.dwords);
    }
}
