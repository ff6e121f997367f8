//! The last line of defence against hanging a GPU: only packets on this allow-list are submitted.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use pmu_core::block::Block;
use pmu_core::chip::Arch;

use super::packet::*;
use super::registers::*;

/// Compute rings fetch 32 bytes at a time.
const ALIGNMENT_DWORDS: usize = 8;

/// Packets that have passed the check, padded for submission. It is all that a queue accepts.
#[derive(Debug)]
pub struct Job {
    id: u64,
    dwords: Vec<u32>,
}

struct Rules {
    arch: Arch,
    results: Range<u64>,
    /// Both are sorted.
    writable: Vec<u32>,
    readable: Vec<u32>,
}

impl Rules {
    fn new(arch: Arch, results: Range<u64>) -> Self {
        let generation = Generation::of(arch);
        let all: Vec<Slot> = Block::ALL
            .into_iter()
            .flat_map(|block| slots(arch, block))
            .collect();
        let mut writable = vec![
            GRBM_GFX_INDEX,
            CP_PERFMON_CNTL,
            SQ_PERFCOUNTER_CTRL,
            SQ_PERFCOUNTER_CTRL2,
        ];
        writable.extend(generation.clock_control);
        writable.extend(arch.is_cdna().then_some(SQ_PERFCOUNTER_MASK));
        writable.extend(
            Block::Sqg
                .spec(arch)
                .iter()
                .flat_map(|_| [SQG_PERFCOUNTER_CTRL, SQG_PERFCOUNTER_CTRL2]),
        );
        writable.extend(all.iter().map(|slot| slot.select));
        writable.extend(
            slots(arch, Block::Sq)
                .iter()
                .filter(|_| generation.zero_sq)
                .map(|slot| slot.low),
        );
        let mut readable: Vec<u32> = all
            .iter()
            .flat_map(|slot| [slot.select, slot.low, slot.high.unwrap_or(slot.low)])
            .collect();
        writable.sort_unstable();
        readable.sort_unstable();
        Self {
            arch,
            results,
            writable,
            readable,
        }
    }

    fn holds(&self, address: u64, size: u64) -> bool {
        self.results.contains(&address) && size <= self.results.end - address
    }

    fn allows(&self, opcode: u32, body: &[u32]) -> bool {
        match (opcode, body) {
            (SET_UCONFIG_REG, &[offset, _]) => self
                .writable
                .binary_search(&offset.saturating_add(UCONFIG_BASE))
                .is_ok(),
            (SET_SH_REG, _) => body == ENABLE_QUEUE,
            (EVENT_WRITE, _) => body == [CS_PARTIAL_FLUSH],
            (COPY_DATA, &[control, register, 0, low, high]) => {
                let to = u64::from(low) | (u64::from(high) << 32);
                let counter = control == Generation::of(self.arch).copy
                    && self.readable.binary_search(&register).is_ok();
                let size = if (control, register) == (COPY_TIMESTAMP, 0) {
                    8
                } else {
                    4
                };
                (counter || size == 8) && to % size == 0 && self.holds(to, size)
            }
            (ACQUIRE_MEM, &[_, lines, _, low, high, ..]) => {
                let (address, size) = (
                    (u64::from(low) << 8) | (u64::from(high & 0xff) << 40),
                    lines.saturating_mul(256),
                );
                body == flush_body(self.arch, address, size) && self.holds(address, size.into())
            }
            _ => false,
        }
    }

    /// Checks a run of whole packets, which must leave the index at broadcast as the kernel expects.
    fn check(&self, mut dwords: &[u32], predicated: bool) -> Result<(), String> {
        let mut index = BROADCAST;
        while let Some((&first, rest)) = dwords.split_first() {
            let (opcode, length) = ((first >> 8) & 0xff, ((first >> 16) & 0x3fff) as usize + 1);
            let split = rest
                .split_at_checked(length)
                .filter(|_| first == header(opcode, length));
            let (body, rest) =
                split.ok_or_else(|| format!("the packet {first:08x} is malformed or cut short"))?;
            dwords = match (opcode, body) {
                (PRED_EXEC, &[word])
                    if !predicated
                        && self.arch.has_xccs()
                        && word & 0x00ff_ffff <= MAX_PREDICATED =>
                {
                    let (inner, rest) = rest
                        .split_at_checked((word & MAX_PREDICATED) as usize)
                        .ok_or("a PRED_EXEC overruns")?;
                    self.check(inner, true)?;
                    rest
                }
                _ if self.allows(opcode, body) => rest,
                _ => return Err(format!("the packet {first:08x} {body:08x?} is not allowed")),
            };
            if let (SET_UCONFIG_REG, &[offset, value]) = (opcode, body) {
                index = if offset + UCONFIG_BASE == GRBM_GFX_INDEX {
                    value
                } else {
                    index
                };
            }
        }
        if index == BROADCAST {
            Ok(())
        } else {
            Err("the index is not left at broadcast".into())
        }
    }
}

impl Job {
    /// Checks that `dwords` touch only the counter registers of `arch`, and memory in `results`.
    pub fn new(arch: Arch, results: Range<u64>, mut dwords: Vec<u32>) -> Result<Self, String> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Rules::new(arch, results).check(&dwords, false)?;
        dwords.resize(
            dwords.len().max(1).next_multiple_of(ALIGNMENT_DWORDS),
            PADDING,
        );
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            dwords,
        })
    }

    /// Tells this job from all others, so that a queue need not copy it twice. It is never 0.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// The packets.
    pub fn dwords(&self) -> &[u32] {
        &self.dwords
    }
}
