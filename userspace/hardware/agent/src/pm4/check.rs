//! The last defence against hanging a GPU: only packets on this allow-list are submitted.
//!
//! A job may write the control registers and the selects, read the counters and the selects, and
//! write to memory only inside its results. It must leave `GRBM_GFX_INDEX` at broadcast.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use pmu_core::block::Block;
use pmu_core::chip::Arch;

use super::packet::{
    acquire_mem, copy_data, event_write, header, nop, pred_exec, set_sh_reg, set_uconfig_reg,
};
use super::registers::control::grbm_gfx_index::BROADCAST;
use super::registers::{
    CP_PERFMON_CNTL, GRBM_GFX_INDEX, Generation, SQ_PERFCOUNTER_CTRL, SQ_PERFCOUNTER_CTRL2,
    SQ_PERFCOUNTER_MASK, SQG_PERFCOUNTER_CTRL, SQG_PERFCOUNTER_CTRL2, slots,
};
use super::stream::ENABLE_PERFCOUNT_BODY;
use crate::bitfield::join_dwords;

/// Compute rings fetch 32 bytes at a time.
const ALIGNMENT_DWORDS: usize = 8;

/// The reason why a buffer of packets may not be submitted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// A dword is not the header of a type-3 packet, or the buffer ends inside the packet.
    #[error("the packet {header:08x} is malformed or cut short")]
    Malformed {
        /// The dword that should have been a header.
        header: u32,
    },
    /// A packet is not on the allow-list.
    #[error("the packet {header:08x} {body:08x?} is not allowed")]
    NotAllowed {
        /// The packet's first dword.
        header: u32,
        /// The packet's other dwords.
        body: Vec<u32>,
    },
    /// A `PRED_EXEC` covers more dwords than follow it.
    #[error("a PRED_EXEC overruns")]
    PredExecOverruns,
    /// The kernel's next register writes would reach only some instances.
    #[error("the index is not left at broadcast")]
    IndexNotBroadcast,
}

/// Packets that have passed the check, padded for submission. A queue accepts nothing else.
#[derive(Debug)]
pub struct Job {
    id: JobId,
    dwords: Vec<u32>,
    unpadded_dwords: usize,
    written: Range<u64>,
}

/// Tells a job from all others, so that a queue need not copy the same job twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct JobId(u64);

impl JobId {
    fn next() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self(NEXT_ID.fetch_add(1, Ordering::Relaxed))
    }
}

impl Job {
    /// Makes a job of `dwords`, if they touch only the counter registers of `arch` and the GPU's
    /// addresses in `results`.
    pub fn checked(
        arch: Arch,
        results: Range<u64>,
        mut dwords: Vec<u32>,
    ) -> Result<Self, CheckError> {
        let mut allow_list = AllowList::new(arch, results);
        allow_list.check(&dwords, Nesting::TopLevel)?;
        let unpadded_dwords = dwords.len();
        // Even an empty job needs one fetch of padding.
        let padded_dwords = unpadded_dwords.max(1).next_multiple_of(ALIGNMENT_DWORDS);
        dwords.resize(padded_dwords, nop::PADDING);
        Ok(Self {
            id: JobId::next(),
            dwords,
            unpadded_dwords,
            written: allow_list.written,
        })
    }

    pub(crate) fn id(&self) -> JobId {
        self.id
    }

    /// Returns a range of the GPU's addresses that holds all that the job writes.
    pub(crate) fn written(&self) -> Range<u64> {
        self.written.clone()
    }

    /// Returns the packets without their padding, as they were checked.
    pub(crate) fn packets(&self) -> &[u32] {
        &self.dwords[..self.unpadded_dwords]
    }

    /// Returns the packets, with their padding.
    pub fn dwords(&self) -> &[u32] {
        &self.dwords
    }
}

/// One well-formed packet of a buffer.
struct Packet<'a> {
    header: u32,
    opcode: u32,
    body: &'a [u32],
}

impl<'a> Packet<'a> {
    /// Takes the next packet off the front of `dwords`, unless they are used up.
    fn take(dwords: &mut &'a [u32]) -> Result<Option<Self>, CheckError> {
        let Some((&header, rest)) = dwords.split_first() else {
            return Ok(None);
        };
        let opcode = header::OPCODE.get(header);
        let body_dwords = header::COUNT.get(header) as usize + 1;
        // Encoding the header again shows a wrong type, and any flag that is set.
        if header != header::encode(opcode, body_dwords) {
            return Err(CheckError::Malformed { header });
        }
        let Some((body, rest)) = rest.split_at_checked(body_dwords) else {
            return Err(CheckError::Malformed { header });
        };
        *dwords = rest;
        Ok(Some(Self {
            header,
            opcode,
            body,
        }))
    }

    /// Returns the value that the packet writes to `GRBM_GFX_INDEX`, if that is what it does.
    fn written_index(&self) -> Option<u32> {
        const OFFSET: u32 = GRBM_GFX_INDEX - set_uconfig_reg::START;
        match (self.opcode, self.body) {
            (set_uconfig_reg::OPCODE, &[OFFSET, index]) => Some(index),
            _ => None,
        }
    }

    /// Returns the address to which the packet copies, if it is a copy.
    fn copy_destination(&self) -> Option<u64> {
        match (self.opcode, self.body) {
            (copy_data::OPCODE, &[.., low, high]) => Some(join_dwords(low, high)),
            _ => None,
        }
    }
}

/// Where a run of packets is. One `PRED_EXEC` may not be inside another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Nesting {
    TopLevel,
    InsidePredExec,
}

struct AllowList {
    generation: Generation,
    has_xccs: bool,
    results: Range<u64>,
    /// The registers that may be written, sorted.
    writable: Vec<u32>,
    /// The registers that may be read, sorted.
    readable: Vec<u32>,
    /// A range that holds all that the packets so far write to memory.
    written: Range<u64>,
}

impl AllowList {
    fn new(arch: Arch, results: Range<u64>) -> Self {
        let generation = Generation::of(arch);
        let mut writable = vec![
            GRBM_GFX_INDEX,
            CP_PERFMON_CNTL,
            SQ_PERFCOUNTER_CTRL,
            SQ_PERFCOUNTER_CTRL2,
        ];
        if let Some(rlc_perfmon_clk_cntl) = generation.clock_control {
            writable.push(rlc_perfmon_clk_cntl);
        }
        if generation.sq_perfcounter_mask.is_some() {
            writable.push(SQ_PERFCOUNTER_MASK);
        }
        if Block::Sqg.spec(arch).is_some() {
            writable.push(SQG_PERFCOUNTER_CTRL);
            writable.push(SQG_PERFCOUNTER_CTRL2);
        }

        let mut readable = Vec::new();
        for block in Block::ALL {
            for slot in slots(arch, block) {
                writable.push(slot.select);
                if block == Block::Sq && generation.zeroes_sq_counters {
                    writable.push(slot.low);
                }
                readable.push(slot.select);
                readable.push(slot.low);
                if let Some(high) = slot.high {
                    readable.push(high);
                }
            }
        }
        writable.sort_unstable();
        readable.sort_unstable();
        Self {
            generation,
            has_xccs: arch.has_xccs(),
            written: results.start..results.start,
            results,
            writable,
            readable,
        }
    }

    /// Checks a run of whole packets, which must leave `GRBM_GFX_INDEX` at broadcast.
    fn check(&mut self, mut dwords: &[u32], nesting: Nesting) -> Result<(), CheckError> {
        let mut index = BROADCAST;
        while let Some(packet) = Packet::take(&mut dwords)? {
            if let Some(exec_count) = self.allowed_pred_exec(&packet, nesting) {
                let (predicated, rest) = dwords
                    .split_at_checked(exec_count)
                    .ok_or(CheckError::PredExecOverruns)?;
                self.check(predicated, Nesting::InsidePredExec)?;
                dwords = rest;
                continue;
            }
            if !self.allows(&packet) {
                return Err(CheckError::NotAllowed {
                    header: packet.header,
                    body: packet.body.to_vec(),
                });
            }
            if let Some(written) = packet.written_index() {
                index = written;
            }
            if let Some(destination) = packet.copy_destination() {
                self.record_write(destination);
            }
        }
        if index != BROADCAST {
            return Err(CheckError::IndexNotBroadcast);
        }
        Ok(())
    }

    /// Extends the written range over the whole count at `address`, whose second dword a 32-bit
    /// counter leaves as it was.
    fn record_write(&mut self, address: u64) {
        let end = (address | 7).saturating_add(1).min(self.results.end);
        if self.written.is_empty() {
            self.written = address..end;
        } else {
            self.written = self.written.start.min(address)..self.written.end.max(end);
        }
    }

    /// If the packet is a `PRED_EXEC` that is allowed here, returns how many dwords it covers.
    fn allowed_pred_exec(&self, packet: &Packet<'_>, nesting: Nesting) -> Option<usize> {
        if packet.opcode != pred_exec::OPCODE {
            return None;
        }
        let &[body] = packet.body else {
            return None;
        };
        let is_allowed =
            self.has_xccs && nesting == Nesting::TopLevel && pred_exec::RESERVED.get(body) == 0;
        is_allowed.then_some(pred_exec::EXEC_COUNT.get(body) as usize)
    }

    /// Whether a packet other than `PRED_EXEC` is on the list.
    fn allows(&self, packet: &Packet<'_>) -> bool {
        match (packet.opcode, packet.body) {
            (set_uconfig_reg::OPCODE, &[offset, _value]) => {
                let register = offset.saturating_add(set_uconfig_reg::START);
                self.writable.binary_search(&register).is_ok()
            }
            (set_sh_reg::OPCODE, body) => body == ENABLE_PERFCOUNT_BODY,
            (event_write::OPCODE, body) => body == [event_write::CS_PARTIAL_FLUSH],
            (copy_data::OPCODE, &[control, register, 0, address_lo, address_hi]) => {
                self.allows_copy(control, register, join_dwords(address_lo, address_hi))
            }
            (acquire_mem::OPCODE, body) => self.allows_flush(body),
            _ => false,
        }
    }

    fn allows_copy(&self, control: u32, register: u32, destination: u64) -> bool {
        let copies_timestamp = control == copy_data::TIMESTAMP_CONTROL && register == 0;
        let copies_register = control == self.generation.copy_data_control
            && self.readable.binary_search(&register).is_ok();
        let bytes = if copies_timestamp {
            size_of::<u64>() as u64
        } else if copies_register {
            size_of::<u32>() as u64
        } else {
            return false;
        };
        destination % bytes == 0 && self.is_inside_results(destination, bytes)
    }

    /// Whether an `ACQUIRE_MEM` is exactly what the agent would write for a range of the results.
    fn allows_flush(&self, body: &[u32]) -> bool {
        let &[_, coher_size, _, coher_base_lo, coher_base_hi, ..] = body else {
            return false;
        };
        let Some(gcr_cntl) = self.generation.results_flush else {
            return false;
        };
        let address = acquire_mem::base_address(coher_base_lo, coher_base_hi);
        let bytes = coher_size.saturating_mul(acquire_mem::UNIT_BYTES);
        body == acquire_mem::body(gcr_cntl, address, bytes)
            && self.is_inside_results(address, bytes.into())
    }

    fn is_inside_results(&self, address: u64, bytes: u64) -> bool {
        self.results.contains(&address) && bytes <= self.results.end - address
    }
}
