//! The command processor: it executes PM4 packets on a [`CounterBanks`].

use pmu_core::chip::Arch;

use crate::board::{BROADCAST, CounterBanks};
use crate::model::TIMESTAMP_KHZ;

/// How long a packet takes. Work goes on meanwhile, so a restart loses some.
const PACKET_NS: u64 = 150;
/// The GPU's clock has its own origin.
const TIMESTAMP_ORIGIN: u64 = 0x1234_5678_9000;

/// Something that real hardware might hang on, or answer wrongly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// A packet or a value that has no meaning here.
    #[error("{0}")]
    Malformed(String),
    /// An address that is no counter register of this chip.
    #[error("the register {0:#x} is unknown")]
    UnknownRegister(u32),
    /// A read that names no instance, or a fused-off one.
    #[error("no {block} instance is at index {index:#010x}")]
    AbsentUnit {
        /// The block that was read.
        block: &'static str,
        /// `GRBM_GFX_INDEX` at the time.
        index: u32,
    },
    /// gfx10.3's SQ counters were stopped, which Mesa and PAL avoid as a hardware bug.
    #[error("SQ counters were stopped on gfx10.3")]
    StoppedSq,
    /// The kernel's own register writes would go to one instance.
    #[error("the job left GRBM_GFX_INDEX at {0:#010x}")]
    IndexLeft(u32),
    /// A write to memory that is not mapped for it.
    #[error("page fault at {0:#x}")]
    PageFault(u64),
}

/// The outcome of a buffer of packets.
#[derive(Debug, Default)]
pub struct Replay {
    /// Each dword written to memory, with its address.
    pub writes: Vec<(u64, u32)>,
    /// Everything that was wrong. A malformed packet ends the run; other faults do not.
    pub violations: Vec<Violation>,
    /// When the last packet finished.
    pub end_ns: u64,
}

fn malformed<T>(what: &str, dwords: &[u32]) -> Result<T, Violation> {
    Err(Violation::Malformed(format!("{what}: {dwords:08x?}")))
}

impl CounterBanks {
    /// Runs a buffer on every XCC, from `start_ns` on.
    pub fn execute(&mut self, dwords: &[u32], start_ns: u64) -> Replay {
        let mut replay = Replay {
            end_ns: start_ns,
            ..Replay::default()
        };
        for xcc in 0..self.model.xccs {
            if let Err(violation) = self.execute_on(xcc, dwords, start_ns, &mut replay) {
                replay.violations.push(violation);
            }
        }
        replay
    }

    fn execute_on(
        &mut self,
        xcc: u8,
        mut dwords: &[u32],
        mut time: u64,
        replay: &mut Replay,
    ) -> Result<(), Violation> {
        while let [header, rest @ ..] = dwords {
            if *header == 0xffff_1000 {
                dwords = rest;
                continue;
            }
            let split = rest.split_at_checked(((header >> 16) & 0x3fff) as usize + 1);
            let Some((body, rest)) = split.filter(|_| header >> 30 == 3 && header & 0xff == 0)
            else {
                return malformed("no whole type-3 packet starts with", &[*header]);
            };
            dwords = rest;
            time += PACKET_NS;
            let outcome = match ((header >> 8) as u8, body) {
                (0x23, &[word]) if self.arch.has_xccs() && word & 0x00ff_c000 == 0 => {
                    let Some(after) = rest.get((word & 0x3fff) as usize..) else {
                        return malformed("PRED_EXEC overruns", body);
                    };
                    dwords = if (word >> (24 + xcc)) & 1 == 1 {
                        rest
                    } else {
                        after
                    };
                    Ok(())
                }
                (opcode, _) => self.packet(xcc, opcode, body, time, replay),
            };
            match outcome {
                Err(violation @ Violation::Malformed(_)) => return Err(violation),
                outcome => replay.violations.extend(outcome.err()),
            }
            replay.end_ns = replay.end_ns.max(time);
        }
        match self.controls[usize::from(xcc)].index {
            BROADCAST => Ok(()),
            index => Err(Violation::IndexLeft(index)),
        }
    }

    fn packet(
        &mut self,
        xcc: u8,
        opcode: u8,
        body: &[u32],
        time: u64,
        replay: &mut Replay,
    ) -> Result<(), Violation> {
        let register = |address| {
            self.registers
                .get(&address)
                .copied()
                .ok_or(Violation::UnknownRegister(address))
        };
        let copy_control = match self.arch {
            Arch::Gfx90a | Arch::Gfx942 | Arch::Gfx950 => 0x0200_2500,
            Arch::Gfx103 | Arch::Gfx110 | Arch::Gfx115 => 0x0000_0200,
            Arch::Gfx120 => 0x0600_6200,
        };
        match (opcode, body) {
            (0x79, &[offset, value]) => {
                self.write(xcc, register(offset.saturating_add(0xc000))?, value, time)?
            }
            (0x76, &[0x20b, value]) => {
                self.controls[usize::from(xcc)].queue_enabled = value & 1 == 1
            }
            (0x46, &[0x407]) => {}
            (0x58, &[_, _, _, _, _, 0x10]) if self.arch.is_cdna() => {}
            (0x58, &[0, _, _, _, _, 0x10, _]) if !self.arch.is_cdna() => {}
            (0x40, &[control, source, 0, low, high]) if control == copy_control && low % 4 == 0 => {
                let value = self.read(xcc, register(source)?)?;
                replay
                    .writes
                    .push(((u64::from(high) << 32) | u64::from(low), value));
            }
            (0x40, &[0x0011_0509, 0, 0, low, high]) if low % 8 == 0 => {
                let ticks = TIMESTAMP_ORIGIN + time / (1_000_000 / u64::from(TIMESTAMP_KHZ));
                let address = (u64::from(high) << 32) | u64::from(low);
                replay
                    .writes
                    .extend([(address, ticks as u32), (address + 4, (ticks >> 32) as u32)]);
            }
            _ => {
                return malformed(
                    &format!("the packet {opcode:#04x} is unknown with the body"),
                    body,
                );
            }
        }
        Ok(())
    }
}
