//! The opcodes and fields of the PM4 packets that the agent sends.
//!
//! Names are those of Linux's `soc15d.h` (gfx9) and `nvd.h` (gfx10 and later), less the prefix
//! `PACKET3_`. Each packet is a header and a body, and each module lists the dwords of that body.

/// The header of a type-3 packet.
pub(crate) mod header {
    use crate::bitfield::{Field, bits};

    pub(crate) const OPCODE: Field = bits(15, 8);
    /// The number of dwords in the body, less one.
    pub(crate) const COUNT: Field = bits(29, 16);
    pub(crate) const TYPE: Field = bits(31, 30);
    pub(crate) const PACKET_TYPE3: u32 = 3;

    /// Returns the header of a packet whose body has `body_dwords` dwords, which is at least one.
    pub(crate) const fn encode(opcode: u32, body_dwords: usize) -> u32 {
        TYPE.with(PACKET_TYPE3) | COUNT.with(body_dwords as u32 - 1) | OPCODE.with(opcode)
    }
}

/// Does nothing.
pub(crate) mod nop {
    use super::header;

    pub(crate) const OPCODE: u32 = 0x10;

    /// A NOP whose `COUNT` is all ones has no body, so it pads a buffer by a single dword.
    pub(crate) const PADDING: u32 = header::TYPE.with(header::PACKET_TYPE3)
        | header::COUNT.all_ones()
        | header::OPCODE.with(OPCODE);
}

/// Has only some XCCs run the dwords that follow. The body is one dword with these fields.
pub(crate) mod pred_exec {
    use crate::bitfield::{Field, bits};

    pub(crate) const OPCODE: u32 = 0x23;

    /// How many of the following dwords the other XCCs skip.
    pub(crate) const EXEC_COUNT: Field = bits(13, 0);
    pub(crate) const RESERVED: Field = bits(23, 14);
    /// A bit for each XCC that runs the dwords.
    pub(crate) const VIRTUAL_XCC_ID_SELECT: Field = bits(31, 24);
}

/// Runs another buffer of packets. The body is the low and the high half of that buffer's address,
/// and a dword with these fields.
pub(crate) mod indirect_buffer {
    use crate::bitfield::{Field, bit, bits};

    pub(crate) const OPCODE: u32 = 0x3f;
    pub(crate) const BODY_DWORDS: usize = 3;

    /// The size of the buffer in dwords.
    pub(crate) const IB_SIZE: Field = bits(19, 0);
    pub(crate) const VALID: u32 = bit(23);
    pub(crate) const CACHE_POLICY: Field = bits(29, 28);
    pub(crate) const CACHE_POLICY_STREAM: u32 = 1;
}

/// Copies a register or the GPU's clock to memory. The body is a control dword with these fields,
/// the source register, a zero, and the low and the high half of the destination's address.
pub(crate) mod copy_data {
    use crate::bitfield::{Field, bits};

    pub(crate) const OPCODE: u32 = 0x40;

    pub(crate) const SRC_SEL: Field = bits(3, 0);
    pub(crate) const SRC_SEL_MEM_MAPPED_REGISTER: u32 = 0;
    pub(crate) const SRC_SEL_GPU_CLOCK_COUNT: u32 = 9;

    pub(crate) const DST_SEL: Field = bits(11, 8);
    pub(crate) const DST_SEL_TC_L2: u32 = 2;
    /// This is the name in `soc15d.h`. `nvd.h` calls the same value `TC_L2_OBSOLETE`.
    pub(crate) const DST_SEL_MEMORY: u32 = 5;

    pub(crate) const SRC_CACHE_POLICY: Field = bits(14, 13);
    pub(crate) const DST_CACHE_POLICY: Field = bits(26, 25);
    pub(crate) const CACHE_POLICY_LRU: u32 = 0;
    pub(crate) const CACHE_POLICY_STREAM: u32 = 1;

    // On gfx12, temporal hints take the place of the cache policies.
    pub(crate) const SRC_TEMPORAL: Field = bits(14, 13);
    pub(crate) const DST_TEMPORAL: Field = bits(26, 25);
    /// "Last use".
    pub(crate) const TEMPORAL_LU: u32 = 3;

    pub(crate) const COUNT_SEL: Field = bits(16, 16);
    pub(crate) const COUNT_SEL_32_BITS_OF_DATA: u32 = 0;
    pub(crate) const COUNT_SEL_64_BITS_OF_DATA: u32 = 1;

    pub(crate) const WR_CONFIRM: Field = bits(20, 20);
    pub(crate) const WR_CONFIRM_WAIT_FOR_CONFIRMATION: u32 = 1;

    /// The control dword that copies the GPU's 64-bit clock. RADV writes a timestamp on a compute
    /// queue with the same one.
    pub(crate) const TIMESTAMP_CONTROL: u32 = SRC_SEL.with(SRC_SEL_GPU_CLOCK_COUNT)
        | DST_SEL.with(DST_SEL_MEMORY)
        | COUNT_SEL.with(COUNT_SEL_64_BITS_OF_DATA)
        | WR_CONFIRM.with(WR_CONFIRM_WAIT_FOR_CONFIRMATION);
}

/// Sends an event down the pipeline. The body is one dword with these fields.
pub(crate) mod event_write {
    use crate::bitfield::{Field, bits};

    pub(crate) const OPCODE: u32 = 0x46;

    const EVENT_TYPE: Field = bits(5, 0);
    const EVENT_TYPE_CS_PARTIAL_FLUSH: u32 = 7;
    const EVENT_INDEX: Field = bits(11, 8);
    const EVENT_INDEX_CS_PARTIAL_FLUSH: u32 = 4;

    /// The body that waits for the queue's compute waves to finish.
    pub(crate) const CS_PARTIAL_FLUSH: u32 = EVENT_TYPE.with(EVENT_TYPE_CS_PARTIAL_FLUSH)
        | EVENT_INDEX.with(EVENT_INDEX_CS_PARTIAL_FLUSH);
}

/// Writes a range of memory back from the caches, from gfx10 on.
///
/// The body is `COHER_CNTL`, `COHER_SIZE`, `COHER_SIZE_HI`, `COHER_BASE_LO`, `COHER_BASE_HI`,
/// `POLL_INTERVAL` and `GCR_CNTL`.
pub(crate) mod acquire_mem {
    use crate::bitfield::{Field, bit, bits, high_dword, join_dwords, low_dword};

    pub(crate) const OPCODE: u32 = 0x58;

    // The fields of `GCR_CNTL`.
    pub(crate) const GL2_WB: u32 = bit(15);
    pub(crate) const SEQ: Field = bits(17, 16);
    pub(crate) const SEQ_FORWARD: u32 = 1;

    /// The base and the size of the range are in units of this many bytes.
    pub(crate) const UNIT_BYTES: u32 = 256;
    /// The part of `COHER_BASE_HI` that a 48-bit address needs.
    const COHER_BASE_HI: Field = bits(7, 0);
    /// The value that aqlprofile uses.
    const POLL_INTERVAL: u32 = 0x10;

    /// Returns the body for `bytes` bytes at `address`, which is a multiple of [`UNIT_BYTES`].
    pub(crate) fn body(gcr_cntl: u32, address: u64, bytes: u32) -> [u32; 7] {
        let coher_cntl = 0;
        let coher_size = bytes.div_ceil(UNIT_BYTES);
        let coher_size_hi = 0;
        let base = address / u64::from(UNIT_BYTES);
        [
            coher_cntl,
            coher_size,
            coher_size_hi,
            low_dword(base),
            COHER_BASE_HI.get(high_dword(base)),
            POLL_INTERVAL,
            gcr_cntl,
        ]
    }

    /// Returns the address at which a packet's range begins.
    pub(crate) fn base_address(coher_base_lo: u32, coher_base_hi: u32) -> u64 {
        join_dwords(coher_base_lo, COHER_BASE_HI.get(coher_base_hi)) * u64::from(UNIT_BYTES)
    }
}

/// Writes a register of the queue itself. The body is the register's address less `START`, and the
/// value.
pub(crate) mod set_sh_reg {
    pub(crate) const OPCODE: u32 = 0x76;
    pub(crate) const START: u32 = 0x2c00;
}

/// Writes a register that all queues share. The body is the register's address less `START`, and
/// the value.
pub(crate) mod set_uconfig_reg {
    pub(crate) const OPCODE: u32 = 0x79;
    pub(crate) const START: u32 = 0xc000;
}
