//! Follows the register writes in a stream, which tell the kernel of each queue, where code objects
//! are loaded, and on gfx9 the realtime clock.

use std::collections::BTreeMap;

use crate::code::{Load, Pc};
use crate::layout::register::*;

/// A stream with more loads than this is corrupt, and the further ones are ignored.
const MAX_LOADS: usize = 1 << 16;
/// Tokens tell apart two micro engines with four pipes each.
const QUEUE_COUNT: usize = 8;

/// The code objects in the GPU's memory.
#[derive(Default)]
pub(super) struct LoadMap {
    by_base: BTreeMap<u64, Load>,
}

impl LoadMap {
    /// Adds a code object. It replaces those that start within its addresses.
    pub(super) fn insert(&mut self, mut load: Load) {
        if load.object == 0 || load.size == 0 || self.by_base.len() >= MAX_LOADS {
            return;
        }
        load.base &= ADDRESS_MASK;
        let end = load.base.saturating_add(load.size);
        while let Some((&base, _)) = self.by_base.range(load.base..end).next() {
            self.by_base.remove(&base);
        }
        self.by_base.insert(load.base, load);
    }

    /// Translates an address in memory to one in a code object.
    pub(super) fn translate(&self, address: u64) -> Option<Pc> {
        let (base, load) = self.by_base.range(..=address).next_back()?;
        let vaddr = address - base;
        (vaddr < load.size).then_some(Pc {
            object: load.object,
            vaddr,
        })
    }
}

/// The registers of one compute queue.
#[derive(Clone, Copy, Default)]
pub(super) struct Queue {
    pgm_lo: u32,
    pgm_hi: u32,
    pub(super) workgroup: [u32; 3],
    /// The translation of [`Self::kernel_address`], kept because every wave start needs it.
    pub(super) cached_entry: Option<Pc>,
}

impl Queue {
    /// Returns the address in memory at which the queue's waves start.
    pub(super) fn kernel_address(&self) -> u64 {
        join_halves(self.pgm_lo, self.pgm_hi) << PGM_SHIFT
    }
}

fn join_halves(low: u32, high: u32) -> u64 {
    u64::from(low) | (u64::from(high) << 32)
}

/// The next word that is due of a realtime reading on gfx9.
///
/// After an announcement, rocprofv3 writes the clock's low half, its high half, and then the low
/// half again. The last of these goes with the time of its token, as in AMD's decoder.
#[derive(Clone, Copy, Default)]
enum RealtimeWord {
    #[default]
    Announcement,
    Low,
    High {
        low: u32,
    },
    LowAgain {
        low: u32,
        high: u32,
    },
}

/// What the register writes so far have told.
#[derive(Default)]
pub(super) struct Registers {
    queues: [Queue; QUEUE_COUNT],
    pub(super) loads: LoadMap,
    pub(super) realtime_hz: Option<u64>,
    pub(super) perfmon_interval: Option<u64>,
    /// The kind of the code-object record whose payload is the next word.
    pending_kind: Option<usize>,
    /// The latest payload of each kind of code-object record.
    payloads: [u32; CODE_OBJECT_KINDS],
    next_realtime_word: RealtimeWord,
}

impl Registers {
    #[inline]
    pub(super) fn queue(&mut self, number: u8) -> &mut Queue {
        &mut self.queues[usize::from(number) % QUEUE_COUNT]
    }

    /// Follows a write to a register of a compute queue.
    pub(super) fn write_compute(&mut self, queue: u8, address: u16, value: u32) {
        let queue = self.queue(queue);
        if address == COMPUTE_PGM_LO {
            queue.pgm_lo = value;
            queue.cached_entry = None;
        } else if address == COMPUTE_PGM_HI {
            queue.pgm_hi = value;
            queue.cached_entry = None;
        } else if COMPUTE_NUM_THREAD.contains(&address) {
            let axis = usize::from(address - COMPUTE_NUM_THREAD.start());
            queue.workgroup[axis] = NUM_THREAD_FULL.get(value.into()) as u32;
        }
    }

    /// Follows a write to [`USER_DATA_2`], which may be a word of one of rocprofv3's records.
    ///
    /// A magic word should announce these records. It is not required here, because
    /// `gfx950_wave_gemm_perfmon` has streams that lack it.
    pub(super) fn write_record_word(&mut self, word: u32) {
        match self.pending_kind.take() {
            None => self.read_record_header(word.into()),
            Some(KIND_COMMIT) => self.commit_code_object(word.into()),
            Some(kind) => self.payloads[kind] = word,
        }
    }

    fn read_record_header(&mut self, header: u64) {
        let kind = RECORD_KIND.get(header) as usize;
        let data = RECORD_DATA.get(header);
        match RECORD_OPCODE.get(header) {
            OPCODE_CODE_OBJECT if kind < CODE_OBJECT_KINDS && data == 0 => {
                self.pending_kind = Some(kind);
            }
            OPCODE_INFO if kind == KIND_REALTIME_KHZ && data != 0 => {
                self.realtime_hz = Some(1000 * data);
            }
            OPCODE_INFO if kind == KIND_PERFMON_INTERVAL && data != 0 => {
                self.perfmon_interval = Some(data);
            }
            _ => {}
        }
    }

    fn commit_code_object(&mut self, payload: u64) {
        // The waves of an unloaded code object may still be running, so it keeps its addresses
        // until another is loaded there.
        if COMMIT_UNLOAD.is_set(payload) {
            return;
        }
        let object = match COMMIT_ID.get(payload) {
            0 => self.payload_pair(KINDS_OF_ID),
            id => id,
        };
        let base = self.payload_pair(KINDS_OF_BASE);
        // rocprofv2 leaves other data in the high half of the size, and no code object needs it.
        let size = self.payloads[KINDS_OF_SIZE.low].into();
        self.loads.insert(Load { object, base, size });
        for queue in &mut self.queues {
            queue.cached_entry = None;
        }
    }

    fn payload_pair(&self, kinds: HalfKinds) -> u64 {
        join_halves(self.payloads[kinds.low], self.payloads[kinds.high])
    }

    /// Follows a write to [`USER_DATA_3`] on gfx9. Returns the realtime clock if the word completes
    /// a reading.
    pub(super) fn write_realtime_word(&mut self, word: u32) -> Option<u64> {
        use RealtimeWord::*;
        match std::mem::take(&mut self.next_realtime_word) {
            Announcement if word == REALTIME_FOLLOWS => self.next_realtime_word = Low,
            Announcement => {}
            Low => self.next_realtime_word = High { low: word },
            High { low } => self.next_realtime_word = LowAgain { low, high: word },
            LowAgain { low, high } => {
                let has_wrapped = word < low;
                return Some(join_halves(word, high.wrapping_add(has_wrapped.into())));
            }
        }
        None
    }
}
