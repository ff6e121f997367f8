//! The waves in flight, and what every generation does with them.

use std::collections::VecDeque;

use super::registers::{Memory, Registers};
use super::stitch::{Anchor, Cursor, Walker};
use super::{Sink, Stop, Summary};
use crate::layout::register::{ADDRESS_MASK, USER_DATA_2, USER_DATA_3};
use crate::{Category, Code, Event, Generation, Header, NoCode, Pc, Place, Record, Wave};

/// A wave's events go to the sink when it has so many, so that they are still in the cache.
const BATCH: usize = 512;
/// The latest events stay, as they can still change or help to place others.
const KEPT: usize = 40;
/// A wave with this many is not waited for any longer.
const OVERDUE: usize = 8192;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Empty,
    Running,
    /// On gfx10 and gfx11, its last event is a barrier, which lasts until its next token.
    AtBarrier,
    /// The hardware has announced that its context will be saved.
    Saving,
    /// It is switched out.
    Saved,
    /// It is in a trap handler, which also saves and restores contexts.
    Returning,
    /// It has ended, but the target of one of its jumps is still to come.
    Ended,
}

/// A wave slot of the traced CU.
#[derive(Default)]
pub(super) struct Lane {
    pub(super) events: Vec<Event>,
    /// The length of `events` at which they are passed on.
    pub(super) limit: usize,
    /// When the wave stalled, plus 1; or 0.
    pub(super) stalled: u64,
    /// From gfx10 on, when its state last changed.
    pub(super) changed: u64,
    /// On gfx9, how many events have issued and have no class yet, and the index of the oldest.
    pub(super) open: usize,
    pub(super) oldest: usize,
    /// On gfx10 and gfx11, the cycle of the token that ended its latest barrier.
    pub(super) left_barrier: Option<u64>,
    pub(super) phase: Phase,
    pub(super) wave: Wave,
    anchors: VecDeque<Anchor>,
    cursor: Cursor,
}

impl Lane {
    /// The event at this index is wherever a new-PC token will say.
    pub(super) fn expect_pc(&mut self, index: usize) {
        match self.anchors.back() {
            Some(last) if last.index == index && last.pc.is_none() => {}
            _ => self.anchors.push_back(Anchor { index, pc: None }),
        }
    }

    pub(super) fn remove(&mut self, index: usize) {
        self.events.remove(index);
        self.anchors
            .iter_mut()
            .filter(|anchor| anchor.index > index)
            .for_each(|anchor| anchor.index -= 1);
    }

    /// Makes the slot ready for its next wave.
    fn clear(&mut self) {
        self.events.clear();
        self.anchors.clear();
        self.phase = Phase::Empty;
        self.cursor = Cursor::default();
    }

    /// Ends the barrier that the wave is at. The barrier's own token only says when the wave arrived.
    pub(super) fn leave_barrier(&mut self, time: u64) {
        if let Some(barrier) = self.events.last_mut() {
            *barrier = barrier.ending_at(time);
        }
        self.phase = Phase::Running;
        self.changed = time + 1;
    }
}

pub(super) struct Lanes<'a, S> {
    pub(super) stream: &'a [u8],
    pub(super) header: Header,
    pub(super) lanes: Box<[Lane; Wave::SLOTS]>,
    pub(super) sink: &'a mut S,
    pub(super) summary: Summary,
    pub(super) registers: Registers,
    /// Every load of the stream. It is read ahead only if an address is in none so far.
    later: Option<Memory>,
    walker: Walker<'a>,
}

impl<'a, S: Sink> Lanes<'a, S> {
    pub(super) fn new(
        stream: &'a [u8],
        header: Header,
        code: &'a dyn Code,
        sink: &'a mut S,
    ) -> Self {
        let mut registers = Registers::default();
        code.loads()
            .iter()
            .for_each(|&load| registers.memory.load(load));
        let (lanes, walker) = (
            Box::new(std::array::from_fn(|_| Lane::default())),
            Walker::new(code, &header),
        );
        Self {
            stream,
            header,
            lanes,
            sink,
            summary: Summary::default(),
            registers,
            later: None,
            walker,
        }
    }

    fn resolve(&mut self, address: u64) -> Pc {
        let address = address & ADDRESS_MASK;
        let (stream, header) = (self.stream, self.header);
        let read_ahead = || {
            let mut sink = ();
            let mut ahead = Lanes {
                later: Some(Memory::default()),
                ..Lanes::new(stream, header, &NoCode, &mut sink)
            };
            super::run(&mut ahead);
            ahead.registers.memory
        };
        let found = self.registers.memory.find(address);
        let later =
            || (address != 0).then(|| self.later.get_or_insert_with(read_ahead).find(address))?;
        found.or_else(later).unwrap_or(Pc {
            object: 0,
            vaddr: address,
        })
    }

    #[inline]
    fn entry(&mut self, queue: u8) -> Pc {
        let index = usize::from(queue & 7);
        self.registers.queues[index].entry.unwrap_or_else(|| {
            let entry = self.resolve(self.registers.queues[index].address());
            *self.registers.queues[index].entry.insert(entry)
        })
    }

    pub(super) fn dispatch(&mut self, time: u64, queue: u8) {
        let (entry, workgroup) = (
            self.entry(queue),
            self.registers.queues[usize::from(queue & 7)].workgroup,
        );
        self.sink.record(Record::Dispatch {
            time,
            queue,
            entry,
            workgroup,
        });
    }

    pub(super) fn user_data(&mut self, time: u64, queue: u8, address: u16, value: u32) {
        match address {
            USER_DATA_2 => self.registers.record(value),
            USER_DATA_3 if self.header.generation == Generation::Gfx9 => {
                let ticks = self.registers.realtime(value);
                ticks
                    .into_iter()
                    .for_each(|ticks| self.sink.record(Record::Realtime { time, ticks }));
            }
            USER_DATA_3 => {}
            _ => return,
        }
        self.sink.record(Record::UserData { time, queue, value });
    }

    pub(super) fn lost(&mut self, time: u64) {
        self.summary.losses += 1;
        self.sink.record(Record::Lost { time });
    }

    /// The lane of a place, if its instructions are traced.
    #[inline(always)]
    pub(super) fn traced(&self, place: Place) -> Option<usize> {
        let target = self.header.target;
        let is_traced = place.cu == target.cu
            && (place.simd == target.simd || self.header.generation == Generation::Gfx9);
        is_traced.then(|| {
            Wave {
                place,
                ..Wave::default()
            }
            .slot_index()
        })
    }

    /// Puts a new wave in a lane.
    pub(super) fn begin(&mut self, index: usize, time: u64, entry: Pc) {
        self.retire(index);
        let place = Place {
            cu: self.header.target.cu,
            simd: (index / 32) as u8,
            slot: (index % 32) as u8,
        };
        let lane = &mut self.lanes[index];
        lane.wave = Wave {
            place,
            begin: time,
            end: time,
            entry,
            ..Wave::default()
        };
        lane.anchors.push_back(Anchor {
            index: 0,
            pc: Some(entry),
        });
        (
            lane.phase,
            lane.limit,
            lane.stalled,
            lane.changed,
            lane.open,
        ) = (Phase::Running, BATCH, 0, time, 0);
    }

    #[inline]
    pub(super) fn start(&mut self, time: u64, place: Place, queue: u8) {
        let entry = self.entry(queue);
        self.summary.started += 1;
        self.sink.record(Record::WaveStart {
            time,
            place,
            queue,
            entry,
        });
        if let Some(index) = self.traced(place) {
            self.begin(index, time, entry);
        }
    }

    #[inline]
    pub(super) fn end(&mut self, time: u64, place: Place) {
        match self.traced(place) {
            Some(index) => self.end_traced(index, time, place),
            None => self.sink.record(Record::WaveEnd { time, place }),
        }
    }

    fn end_traced(&mut self, index: usize, time: u64, place: Place) {
        self.sink.record(Record::WaveEnd { time, place });
        let lane = &mut self.lanes[index];
        match lane.phase {
            Phase::Empty | Phase::Ended | Phase::Saved => return,
            // On gfx9 a wave can be switched out with no token for the save itself.
            Phase::Saving if self.header.generation == Generation::Gfx9 => {
                return self.save(time, place);
            }
            Phase::AtBarrier => lane.phase = Phase::Running,
            Phase::Running | Phase::Saving | Phase::Returning => {}
        }
        lane.events.truncate(if lane.open > 0 {
            lane.oldest
        } else {
            usize::MAX
        });
        // From gfx10 on, `s_endpgm` has no token, and takes what is left.
        let is_implied = lane.phase == Phase::Running && self.header.generation != Generation::Gfx9;
        if let Some(end) = lane
            .events
            .last()
            .map(|last| last.end())
            .filter(|&end| end < time && is_implied)
        {
            lane.events
                .push(Event::new(end, time - end, 0, Category::Message));
        }
        (lane.phase, lane.open, lane.wave.end, lane.wave.complete) =
            (Phase::Ended, 0, time.max(lane.wave.begin), true);
        if lane.anchors.iter().all(|anchor| anchor.pc.is_some()) {
            self.retire(index);
        }
    }

    pub(super) fn new_pc(&mut self, index: usize, address: u64) {
        if !matches!(
            self.lanes[index].phase,
            Phase::Running | Phase::AtBarrier | Phase::Ended
        ) {
            return;
        }
        let pc = Some(self.resolve(address));
        let lane = &mut self.lanes[index];
        let (count, waiting) = (
            lane.events.len(),
            lane.anchors
                .iter()
                .rev()
                .take_while(|anchor| anchor.pc.is_none())
                .count(),
        );
        if waiting == 0 && lane.anchors.back().is_none_or(|last| last.index != count) {
            lane.expect_pc(count);
        }
        let first = lane.anchors.len() - waiting.max(1);
        lane.anchors[first].pc = pc;
    }

    /// Passes on a lane's events, if it has enough.
    #[inline(always)]
    pub(super) fn check(&mut self, index: usize) {
        let lane = &self.lanes[index % Wave::SLOTS];
        if lane.events.len() >= lane.limit {
            self.flush(index, false);
        }
    }

    #[inline(never)]
    fn flush(&mut self, index: usize, is_last: bool) {
        let lane = &mut self.lanes[index];
        let is_forced = is_last || lane.events.len() >= OVERDUE;
        let mut settled = if is_last {
            lane.events.len()
        } else {
            lane.events.len().saturating_sub(KEPT)
        };
        if is_forced {
            lane.open = 0;
            lane.anchors
                .iter_mut()
                .for_each(|anchor| anchor.pc = anchor.pc.or(Some(Pc::default())));
        } else if lane.open > 0 {
            settled = settled.min(lane.oldest.saturating_sub(1));
        }
        let (used, placed) = self.walker.walk(
            &mut lane.cursor,
            &mut lane.anchors,
            &mut lane.events,
            settled,
            lane.wave.complete,
        );
        if !placed.is_empty() {
            self.sink.events(&lane.wave, placed);
        }
        lane.wave.events += placed.len() as u64;
        lane.wave.end = if lane.wave.complete {
            lane.wave.end
        } else {
            placed
                .last()
                .map_or(0, |last| last.end())
                .max(lane.wave.end)
        };
        lane.events.drain(..used);
        lane.anchors
            .iter_mut()
            .for_each(|anchor| anchor.index = anchor.index.saturating_sub(used));
        (lane.oldest, lane.limit) = (lane.oldest.saturating_sub(used), lane.events.len() + BATCH);
    }

    /// Hands a lane's wave over, as far as it is known.
    fn retire(&mut self, index: usize) {
        let lane = &mut self.lanes[index];
        if lane.phase == Phase::Empty {
            return;
        }
        // A wave of another process can be restored here, and then none of its instructions is traced.
        let never_ran = lane.wave.events == 0
            && lane.wave.contexts > 0
            && lane
                .events
                .iter()
                .all(|event| event.category() == Category::Context);
        if never_ran {
            return lane.clear();
        }
        let is_switched_out = lane.phase == Phase::Saved;
        if !lane.wave.complete && !is_switched_out && self.header.generation == Generation::Gfx9 {
            // An event's duration is not known until the next one has its class.
            lane.events.truncate(
                if lane.open > 0 {
                    lane.oldest
                } else {
                    lane.events.len()
                }
                .saturating_sub(1),
            );
        }
        self.flush(index, true);
        let lane = &mut self.lanes[index];
        self.sink.wave(&lane.wave);
        self.summary.waves += 1;
        self.summary.events += lane.wave.events;
        self.summary.incomplete += u64::from(!lane.wave.complete && !is_switched_out);
        lane.clear();
    }

    pub(super) fn stop(&mut self, offset: usize, time: u64, stop: Option<Stop>) {
        (self.summary.offset, self.summary.end, self.summary.stop) =
            (offset.min(self.stream.len()), time, stop);
    }

    pub(super) fn finish(mut self) -> Summary {
        (0..Wave::SLOTS).for_each(|index| self.retire(index));
        let Registers {
            realtime_hz,
            perfmon_interval,
            ..
        } = self.registers;
        let Walker {
            sites,
            unplaced,
            mismatches,
            ..
        } = self.walker;
        Summary {
            sites,
            unplaced,
            mismatches,
            realtime_hz,
            perfmon_interval,
            ..self.summary
        }
    }
}
