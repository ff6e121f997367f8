//! What a stream's register writes tell: the kernel of each queue, and where code is loaded.

use std::collections::BTreeMap;

use crate::layout::register::*;
use crate::{Load, Pc};

/// More loads than this are corrupt data.
const MAX_LOADS: usize = 1 << 16;

/// The code objects in memory, by address.
#[derive(Default)]
pub(super) struct Memory(BTreeMap<u64, Load>);

impl Memory {
    /// What was loaded at those addresses before is gone.
    pub(super) fn load(&mut self, load: Load) {
        let load = Load {
            base: load.base & ADDRESS_MASK,
            ..load
        };
        if load.object == 0 || load.size == 0 || self.0.len() >= MAX_LOADS {
            return;
        }
        while let Some((&base, _)) = self
            .0
            .range(load.base..load.base.saturating_add(load.size))
            .next()
        {
            self.0.remove(&base);
        }
        self.0.insert(load.base, load);
    }

    pub(super) fn find(&self, address: u64) -> Option<Pc> {
        let (base, load) = self.0.range(..=address).next_back()?;
        (address - base < load.size).then_some(Pc {
            object: load.object,
            vaddr: address - base,
        })
    }
}

/// The state of one queue.
#[derive(Clone, Copy, Default)]
pub(super) struct Queue {
    program: [u32; 2],
    pub(super) workgroup: [u32; 3],
    /// The program's address in its code object, once that has been looked up.
    pub(super) entry: Option<Pc>,
}

impl Queue {
    pub(super) fn address(&self) -> u64 {
        join(self.program) << 8
    }
}

fn join([low, high]: [u32; 2]) -> u64 {
    u64::from(low) | (u64::from(high) << 32)
}

#[derive(Default)]
pub(super) struct Registers {
    pub(super) queues: [Queue; 8],
    pub(super) memory: Memory,
    pub(super) realtime_hz: Option<u64>,
    pub(super) perfmon_interval: Option<u64>,
    /// The kind of the record whose word comes next, and the latest word of each kind.
    expected: Option<usize>,
    words: [u32; 16],
    /// The words of a realtime reading so far.
    reading: Option<(usize, [u32; 3])>,
}

impl Registers {
    pub(super) fn compute(&mut self, queue: u8, address: u16, value: u32) {
        let queue = &mut self.queues[usize::from(queue & 7)];
        if address == PROGRAM_LOW || address == PROGRAM_HIGH {
            queue.program[usize::from(address - PROGRAM_LOW)] = value;
            queue.entry = None;
        } else if WORKGROUP.contains(&address) {
            queue.workgroup[usize::from(address - WORKGROUP.start())] = value & 0xffff;
        }
    }

    fn commit(&mut self, word: u64) {
        let value = |kinds: [usize; 2]| join(kinds.map(|kind| self.words[kind]));
        let object = Some(COMMIT_ID.get(word))
            .filter(|&id| id != 0)
            .unwrap_or(value(ID));
        // An unloaded object keeps its place until another takes it, as its waves may still be running.
        if !COMMIT_UNLOAD.is_set(word) {
            // rocprofv2 leaves other data where the high half of the size is, and no code object needs that half.
            self.memory.load(Load {
                object,
                base: value(BASE),
                size: value(SIZE) & u64::from(u32::MAX),
            });
            self.queues.iter_mut().for_each(|queue| queue.entry = None);
        }
    }

    /// Takes a word of rocprofv3's records. The word that should announce them is missing from some captures.
    pub(super) fn record(&mut self, value: u32) {
        let word = u64::from(value);
        match (
            self.expected.take(),
            OPCODE.get(word),
            KIND.get(word),
            DATA.get(word),
        ) {
            (Some(0), ..) => self.commit(word),
            (Some(kind), ..) => self.words[kind] = value,
            (None, CODE_OBJECT, kind @ 0..=6, 0) => self.expected = Some(kind as usize),
            (None, INFO, 0, khz @ 1..) => self.realtime_hz = Some(1000 * khz),
            (None, INFO, 1, cycles @ 1..) => self.perfmon_interval = Some(cycles),
            _ => {}
        }
    }

    /// Takes a word of a realtime reading on gfx9: the low half, the high half, and the low half again.
    pub(super) fn realtime(&mut self, value: u32) -> Option<u64> {
        let Some((count, mut words)) = self.reading.take() else {
            self.reading = (value == REALTIME).then_some((0, [0; 3]));
            return None;
        };
        words[count] = value;
        self.reading = (count < 2).then_some((count + 1, words));
        let [low, high, later] = words;
        (count == 2).then(|| join([later, high.wrapping_add((later < low).into())]))
    }
}
