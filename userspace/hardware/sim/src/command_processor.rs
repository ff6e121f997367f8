//! The command processor, which executes PM4 packets on the [`CounterBanks`].

use crate::banks::CounterBanks;
use crate::bitfield::{join_dwords, split_dwords};
use crate::error::Violation;
use crate::model::timestamp_ticks;
use crate::packets::{
    ACQUIRE_MEM, COPY_DATA, COPY_TIMESTAMP_CONTROL, CS_PARTIAL_FLUSH, CacheAction, EVENT_WRITE,
    EXEC_COUNT, HEADER_COUNT, HEADER_FLAGS, HEADER_OPCODE, HEADER_TYPE, ONE_DWORD_NOP,
    PACKET_TYPE3, PRED_EXEC, PRED_EXEC_RESERVED, SET_SH_REG, SET_SH_REG_START, SET_UCONFIG_REG,
    SET_UCONFIG_REG_START, VIRTUAL_XCC_ID_SELECT, confirms_write, decode_acquire_mem,
    is_copy_register_control,
};
use crate::registers::{BROADCAST, COMPUTE_PERFCOUNT_ENABLE};

/// How long each packet takes. Work goes on meanwhile, so a restart of the counters loses some.
const PACKET_NS: u64 = 150;

const PERFCOUNT_ENABLE_OFFSET: u32 = COMPUTE_PERFCOUNT_ENABLE - SET_SH_REG_START;

/// The outcome of executing a buffer of packets.
#[derive(Debug, Default)]
pub struct Replay {
    /// The address and the value of each dword that was written to memory.
    pub writes: Vec<(u64, u32)>,
    /// Everything that was wrong. A malformed packet ends an XCC's run. Other violations do not.
    pub violations: Vec<Violation>,
    /// When the last packet finished.
    pub end_ns: u64,
}

impl CounterBanks {
    /// Runs a buffer of packets on every XCC, from `start_ns` on.
    pub fn execute(&mut self, dwords: &[u32], start_ns: u64) -> Replay {
        let mut replay = Replay {
            end_ns: start_ns,
            ..Replay::default()
        };
        for xcc in 0..self.model().xccs {
            let mut processor = CommandProcessor {
                banks: self,
                replay: &mut replay,
                xcc,
                time_ns: start_ns,
                remaining: dwords,
                has_unconfirmed_write: false,
                has_flushed: false,
            };
            if let Err(violation) = processor.run() {
                replay.violations.push(violation);
            }
        }
        replay
    }
}

struct Packet<'a> {
    opcode: u32,
    body: &'a [u32],
}

/// The command processor of one XCC, on its way through a buffer.
struct CommandProcessor<'a> {
    banks: &'a mut CounterBanks,
    replay: &'a mut Replay,
    xcc: u8,
    time_ns: u64,
    /// The part of the buffer that is still to be executed.
    remaining: &'a [u32],
    /// Whether a register was copied without waiting for the write to reach memory.
    has_unconfirmed_write: bool,
    has_flushed: bool,
}

fn malformed(what: &str, dwords: &[u32]) -> Violation {
    Violation::Malformed(format!("{what}: {dwords:08x?}"))
}

impl<'a> CommandProcessor<'a> {
    /// Executes the buffer. The error is the violation that ended the run, or that its end showed.
    fn run(&mut self) -> Result<(), Violation> {
        while let Some(packet) = self.fetch()? {
            self.time_ns += PACKET_NS;
            match self.execute(&packet) {
                Ok(()) => {}
                Err(violation @ Violation::Malformed(_)) => return Err(violation),
                Err(violation) => self.replay.violations.push(violation),
            }
            self.replay.end_ns = self.replay.end_ns.max(self.time_ns);
        }
        let index = self.banks.grbm_gfx_index(self.xcc);
        if index != BROADCAST {
            return Err(Violation::IndexLeft(index));
        }
        if self.has_unconfirmed_write && !self.has_flushed {
            let complaint = "results were neither confirmed nor flushed";
            return Err(Violation::Malformed(complaint.into()));
        }
        Ok(())
    }

    /// Takes the next packet from the buffer, passing over padding.
    fn fetch(&mut self) -> Result<Option<Packet<'a>>, Violation> {
        while let [ONE_DWORD_NOP, rest @ ..] = self.remaining {
            self.remaining = rest;
        }
        let Some((&header, rest)) = self.remaining.split_first() else {
            return Ok(None);
        };
        let is_plain_type3 =
            HEADER_TYPE.get(header) == PACKET_TYPE3 && !HEADER_FLAGS.is_set(header);
        let body_dwords = HEADER_COUNT.get(header) as usize + 1;
        if !is_plain_type3 || body_dwords > rest.len() {
            return Err(malformed("no whole type-3 packet starts with", &[header]));
        }
        let (body, rest) = rest.split_at(body_dwords);
        self.remaining = rest;
        Ok(Some(Packet {
            opcode: HEADER_OPCODE.get(header),
            body,
        }))
    }

    fn execute(&mut self, packet: &Packet<'_>) -> Result<(), Violation> {
        let arch = self.banks.arch();
        match (packet.opcode, packet.body) {
            (PRED_EXEC, &[body]) if arch.has_xccs() && !PRED_EXEC_RESERVED.is_set(body) => {
                self.pred_exec(body)
            }
            (SET_UCONFIG_REG, &[offset, value]) => {
                let address = offset.saturating_add(SET_UCONFIG_REG_START);
                self.banks.write(self.xcc, address, value, self.time_ns)
            }
            (SET_SH_REG, &[PERFCOUNT_ENABLE_OFFSET, value]) => {
                self.banks.write_compute_perfcount_enable(self.xcc, value);
                Ok(())
            }
            // The queue runs one packet at a time, so it has no waves to wait for.
            (EVENT_WRITE, &[CS_PARTIAL_FLUSH]) => Ok(()),
            (ACQUIRE_MEM, body) => self.acquire_mem(body),
            (COPY_DATA, &[control, register, 0, address_lo, address_hi])
                if is_copy_register_control(arch, control) && address_lo % 4 == 0 =>
            {
                self.has_unconfirmed_write |= !confirms_write(control);
                self.copy_register(register, join_dwords(address_lo, address_hi))
            }
            (COPY_DATA, &[COPY_TIMESTAMP_CONTROL, 0, 0, address_lo, address_hi])
                if address_lo % 8 == 0 =>
            {
                self.copy_timestamp(join_dwords(address_lo, address_hi));
                Ok(())
            }
            (opcode, body) => {
                let what = format!("the packet {opcode:#04x} is unknown with the body");
                Err(malformed(&what, body))
            }
        }
    }

    /// Skips the dwords that a `PRED_EXEC` covers, unless it chooses this XCC.
    fn pred_exec(&mut self, body: u32) -> Result<(), Violation> {
        let Some(after_covered) = self.remaining.get(EXEC_COUNT.get(body) as usize..) else {
            return Err(malformed("PRED_EXEC overruns", &[body]));
        };
        let is_chosen = (VIRTUAL_XCC_ID_SELECT.get(body) >> self.xcc) & 1 == 1;
        if !is_chosen {
            self.remaining = after_covered;
        }
        Ok(())
    }

    /// The simulated memory has no caches, so the packet is only checked and counted.
    fn acquire_mem(&mut self, body: &[u32]) -> Result<(), Violation> {
        let Some(action) = decode_acquire_mem(self.banks.arch(), body) else {
            return Err(malformed("ACQUIRE_MEM has the wrong form", body));
        };
        self.has_flushed = true;
        if action == CacheAction::Invalidate {
            self.banks.cache_invalidations += 1;
        }
        Ok(())
    }

    fn copy_register(&mut self, register: u32, destination: u64) -> Result<(), Violation> {
        let value = self.banks.read(self.xcc, register)?;
        self.replay.writes.push((destination, value));
        Ok(())
    }

    fn copy_timestamp(&mut self, destination: u64) {
        let ticks = timestamp_ticks(self.time_ns);
        let [low, high] = split_dwords(ticks);
        self.replay.writes.push((destination, low));
        self.replay.writes.push((destination + 4, high));
    }
}
