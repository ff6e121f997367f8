//! Events from the tokens of gfx10 and later. `G` is an index of the layouts, so that their fields are constants.

use super::lanes::{Lane, Lanes, Phase};
use super::{PROGRESS_STEP, Sink, Stop, word};
use crate::layout::ops::{self, Effect, Op};
use crate::layout::rdna::*;
use crate::layout::{Token, entry_of, pattern_of, register};
use crate::{Category, Event, Generation, Header, MAX_TIME, Pc, Pipe, Record, Wave};

/// No token has more nibbles.
const LONGEST_TOKEN: usize = 32;
/// From before this cycle, only a timestamp can take one step of progress past [`MAX_TIME`].
const CALM_TIME: u64 = MAX_TIME - 2 * PROGRESS_STEP as u64 * (1 << u16::BITS);

#[inline(always)]
fn issue(lane: &mut Lane, time: u64, cycles: u64, category: Category) {
    let start = if lane.stalled == 0 {
        time
    } else {
        (lane.stalled - 1).min(time)
    };
    lane.events.push(Event::new(
        start,
        cycles + time - start,
        time - start,
        category,
    ));
    (lane.stalled, lane.changed) = (0, lane.changed.max(time));
}

#[inline(always)]
fn immediate(lane: &mut Lane, time: u64) {
    let start = lane.events.last().map_or(time, |last| last.end().min(time));
    lane.events.push(Event::new(
        start,
        time - start + 1,
        time - start,
        Category::Immediate,
    ));
    (lane.stalled, lane.changed) = (0, time + 1);
}

/// A ready token that is a cycle late belongs before the events of its own cycle, and so stalls the first of them.
#[inline(always)]
fn late_ready(lane: &mut Lane, time: u64) {
    let now = lane
        .events
        .iter()
        .rev()
        .take(4)
        .take_while(|event| event.issued() == time)
        .count();
    if now == 0 {
        lane.changed = lane.changed.max(time.saturating_sub(1));
        lane.stalled = lane.changed + 1;
        return;
    }
    let first = lane.events.len() - now;
    // It was then the ready token, and not the event, that ended the barrier before them.
    if lane.left_barrier == Some(time) && first > 0 {
        lane.events[first - 1] = lane.events[first - 1].ending_at(time.saturating_sub(2));
    }
    let (event, before) = (lane.events[first], lane.events.get(first.wrapping_sub(1)));
    let was_waiting = before
        .is_some_and(|before| before.category() == Category::Immediate && before.end() == time);
    if event.category() != Category::Immediate && !was_waiting && time > 0 {
        lane.events[first] = Event::new(
            time - 1,
            event.end().saturating_sub(time) + 1,
            1,
            event.category(),
        );
    }
}

/// Drops the events that tokens after the end of the stream could still have changed.
fn drop_unsettled(lane: &mut Lane, end: u64) {
    if !matches!(lane.phase, Phase::Running | Phase::AtBarrier) {
        return;
    }
    let mut unsettled = lane
        .events
        .iter()
        .rev()
        .take_while(|event| event.issued() >= end)
        .count();
    if lane.left_barrier == Some(end) {
        unsettled += 1;
    }
    if lane.phase == Phase::AtBarrier {
        unsettled = unsettled.max(1);
    }
    lane.events
        .truncate(lane.events.len().saturating_sub(unsettled));
}

/// A ready token for a wave whose last event is a barrier.
#[cold]
fn ready_at_barrier(lane: &mut Lane, time: u64) {
    // The token is a cycle late, so one in the barrier's own cycle belongs before the barrier.
    if lane.changed > time {
        return late_ready(lane, time);
    }
    lane.leave_barrier(time.saturating_sub(2));
    lane.stalled = lane.changed + 1;
}

/// Whether a lane takes events. A token ends its wave's barrier. After lost packets, a lane that has no
/// wave gets one, because its start may have been lost.
#[inline(always)]
fn is_running<S: Sink>(lanes: &mut Lanes<'_, S>, index: usize, time: u64) -> bool {
    #[cold]
    fn make_running<S: Sink>(lanes: &mut Lanes<'_, S>, index: usize, time: u64) -> bool {
        match lanes.lanes[index].phase {
            Phase::AtBarrier => {
                lanes.lanes[index].leave_barrier(time);
                lanes.lanes[index].left_barrier = Some(time);
            }
            Phase::Empty if lanes.summary.losses > 0 => lanes.begin(index, time, Pc::default()),
            _ => return false,
        }
        true
    }
    lanes.lanes[index].phase == Phase::Running || make_running(lanes, index, time)
}

#[inline(never)]
fn unusual_op<const G: usize, S: Sink>(lanes: &mut Lanes<'_, S>, index: usize, op: Op, time: u64) {
    let is_running = op.effect != Effect::Nothing && is_running(lanes, index, time);
    let lane = &mut lanes.lanes[index];
    match op.effect {
        Effect::Return if !matches!(lane.phase, Phase::Empty | Phase::Ended) => {
            lane.resume(time + 1)
        }
        Effect::Barrier if is_running => {
            immediate(lane, time);
            if LAYOUTS[G].early_barrier {
                lane.phase = Phase::AtBarrier;
            }
        }
        Effect::SetPc if is_running => {
            issue(lane, time, op.cycles.into(), op.category);
            lane.expect_pc(lane.events.len());
        }
        Effect::Trap if is_running || lane.phase == Phase::Saving => {
            lane.leave_code(time);
            lane.phase = Phase::Returning;
        }
        _ => return,
    }
    lanes.check(index);
}

/// The token that starts at a nibble, for those that have over 60 bits.
#[inline(always)]
fn wide(stream: &[u8], at: usize) -> u128 {
    (u128::from(word(stream, at / 2)) | (u128::from(word(stream, at / 2 + 8)) << 64))
        >> (at % 2 * 4)
}

#[inline(never)]
fn rare<const G: usize, S: Sink>(lanes: &mut Lanes<'_, S>, token: Token, at: usize, time: u64) {
    let (layout, wide) = (&LAYOUTS[G], wide(lanes.stream, at));
    let (bits, is_gfx10) = (wide as u64, layout.generation == Generation::Gfx10);
    match token {
        Token::NewPc => {
            let index = 32 * usize::from(lanes.header.target.simd) + NEW_PC_SLOT.get(bits) as usize;
            lanes.new_pc(index, layout.new_pc.get_wide(wide) << 2);
        }
        Token::ShaderData | Token::ShortShaderData if !layout.data_ignored.is_set(bits) => {
            let value = layout.data_value.get(bits) as u32
                & if token == Token::ShaderData { !0 } else { 0xff };
            lanes.sink.record(Record::ShaderData {
                time,
                place: layout.data.get(bits),
                value,
            });
        }
        Token::Misc if MISC_CONTEXT_SAVE.is_set(bits) => lanes.announce_save(),
        Token::Misc if MISC_SPM_SAMPLE.is_set(bits) && is_gfx10 => lanes.lost(time),
        Token::Misc if MISC_SPM_SAMPLE.is_set(bits) => {
            lanes.sink.record(Record::SpmSample { time })
        }
        Token::Register => {
            let (queue, address, value) = (
                REGISTER_QUEUE.get(bits) as u8,
                REGISTER_ADDRESS.get(bits) as u16,
                REGISTER_VALUE.get(bits) as u32,
            );
            if REGISTER_IS_COMPUTE.is_set(bits) && address < register::USER_DATA_2 {
                lanes.registers.compute(queue, address, value);
            } else {
                lanes.user_data(time, queue, address, value);
            }
        }
        Token::Initiator if INITIATOR_KIND.get(bits) == DISPATCH => {
            lanes.dispatch(time, INITIATOR_QUEUE.get(bits) as u8)
        }
        Token::Unknown => lanes.summary.unknown.get_or_insert((0, at / 2)).0 += 1,
        _ => {}
    }
}

/// Moves a slot to the front of those that were used last.
fn remember(recent: &mut [u8; 6], slot: u8) {
    let place = recent[..5]
        .iter()
        .position(|&known| known == slot)
        .unwrap_or(5);
    recent.copy_within(..place, 1);
    recent[0] = slot;
}

#[inline(always)]
fn slots(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        slot
    })
}

pub(super) fn run<const G: usize, S: Sink>(lanes: &mut Lanes<'_, S>) {
    let (layout, table, ops) = (&LAYOUTS[G], &TABLES[G], ops::table(&lanes.header));
    let (stream, first, is_gfx1250) = (
        lanes.stream,
        32 * usize::from(lanes.header.target.simd),
        layout.generation == Generation::Gfx1250,
    );
    let lane_of = |slot: u64| (first + slot as usize) % Wave::SLOTS;
    // Positions count nibbles.
    let (mut at, end, mut time, mut recent, mut stop) =
        (2 * Header::SIZE, 2 * stream.len(), 0, [0; 6], None);
    let mut told = 0;
    while at < end {
        let bits = word(stream, at / 2) >> (at % 2 * 4);
        let entry = table[bits as usize & 0xff];
        let is_late = time + entry.delta(bits) > MAX_TIME;
        if at + usize::from(entry.nibbles) > end || is_late {
            stop = if is_late {
                Some(Stop::Clock)
            } else {
                (bits != 0).then_some(Stop::Cut)
            };
            break;
        }
        // Only near the end of the stream or of the clock does each token need those checks.
        let clear = if time < CALM_TIME {
            end.saturating_sub(LONGEST_TOKEN)
        } else {
            0
        };
        let pause = clear.clamp(at + 1, at + 2 * PROGRESS_STEP);
        while at < pause {
            let (here, before, bits) = (at, time, word(stream, at / 2) >> (at % 2 * 4));
            let entry = &table[bits as usize & 0xff];
            // The common tokens move on by constants. The processor can then go on to the next token
            // as soon as it has guessed this one's kind, without waiting for the table.
            macro_rules! pass {
                ($token:ident) => {
                    pass!(const { entry_of(&TABLES[G], Token::$token) })
                };
                ($entry:expr) => {
                    (at, time) = (
                        here + usize::from(($entry).nibbles),
                        before + ($entry).delta(bits),
                    )
                };
            }
            // Tests of its bits are quicker than a jump through a table, and easier to guess.
            macro_rules! likeliest {
                ($($token:ident),*) => {
                    $(if const { pattern_of(&TABLES[G], Token::$token) }.fits(bits) { Token::$token } else)* { entry.token }
                };
            }
            match likeliest!(
                AluExec,
                Valu,
                Ready,
                Inst,
                ShortTime,
                VmemExec,
                Immediate,
                Other,
                ImmediateMask
            ) {
                Token::Valu => {
                    pass!(Valu);
                    let mut slot = layout.valu_slot.get(bits);
                    if is_gfx1250 {
                        let code = VALU_CODE.get(bits) as usize;
                        (slot, time) = (
                            recent[usize::from(VALU_RECENT[code])].into(),
                            time + u64::from(VALU_DELTAS[code]),
                        );
                        remember(&mut recent, slot as u8);
                    }
                    if is_running(lanes, lane_of(slot), time) {
                        issue(&mut lanes.lanes[lane_of(slot)], time, 1, Category::Valu);
                        lanes.check(lane_of(slot));
                    }
                }
                Token::Inst => {
                    pass!(Inst);
                    let (slot, number) = (layout.inst_slot.get(bits), layout.inst_op.get(bits));
                    let (index, op) = (lane_of(slot), ops[number as usize]);
                    if is_gfx1250 && RECENT_OPS.contains(&number) {
                        remember(&mut recent, slot as u8);
                    }
                    match op.effect {
                        Effect::Issue if is_running(lanes, index, time) => {
                            issue(&mut lanes.lanes[index], time, op.cycles.into(), op.category);
                            lanes.check(index);
                        }
                        Effect::Elsewhere => lanes.sink.record(Record::OtherSimd(Event::new(
                            time,
                            op.cycles.into(),
                            0,
                            op.category,
                        ))),
                        _ => unusual_op::<G, S>(lanes, index, op, time),
                    }
                }
                Token::Immediate => {
                    let index = lane_of(layout.immediate_slot.get(bits));
                    pass!(Immediate);
                    if is_running(lanes, index, time) {
                        immediate(&mut lanes.lanes[index], time);
                        lanes.check(index);
                    }
                }
                Token::ImmediateMask => {
                    pass!(ImmediateMask);
                    for index in slots(SLOT_MASK.get(bits)).map(|slot| lane_of(slot as u64)) {
                        if is_running(lanes, index, time) {
                            immediate(&mut lanes.lanes[index], time);
                            lanes.check(index);
                        }
                    }
                }
                Token::Ready => {
                    pass!(Ready);
                    for index in slots(SLOT_MASK.get(bits)).map(|slot| lane_of(slot as u64)) {
                        let lane = &mut lanes.lanes[index];
                        if layout.early_barrier && lane.phase == Phase::AtBarrier {
                            ready_at_barrier(lane, time);
                        } else if layout.late_ready && lane.changed >= time {
                            late_ready(lane, time);
                        } else {
                            lane.changed = lane
                                .changed
                                .max(time.saturating_sub(layout.late_ready.into()));
                            lane.stalled = lane.changed + 1;
                        }
                    }
                }
                Token::AluExec => {
                    pass!(AluExec);
                    for (_, pipe) in [(EXEC_SALU, Pipe::Salu), (EXEC_VECTOR, Pipe::Valu)]
                        .into_iter()
                        .filter(|(bit, _)| bit.is_set(bits))
                    {
                        lanes.sink.record(Record::Exec { time, pipe });
                    }
                }
                Token::VmemExec => {
                    pass!(VmemExec);
                    let pipe = if EXEC_VECTOR.is_set(bits) {
                        Pipe::Vmem
                    } else {
                        Pipe::Lds
                    };
                    lanes.sink.record(Record::Exec { time, pipe });
                }
                Token::ShortTime => {
                    pass!(ShortTime);
                    time += SHORT_TIME_BIAS;
                }
                Token::Other => pass!(*entry),
                Token::Timestamp => {
                    pass!(Timestamp);
                    let bits = wide(stream, here) as u64;
                    let (value, is_lost) = (layout.stamp.get(bits), layout.stamp_lost.is_set(bits));
                    match layout.stamp_is_realtime.is_set(bits) {
                        false => time += value,
                        true if !is_lost => {
                            lanes.sink.record(Record::Realtime { time, ticks: value })
                        }
                        true => {}
                    }
                    if is_lost && !layout.stamp_is_realtime.is_set(bits) {
                        lanes.lost(time.min(MAX_TIME));
                    }
                    if time >= CALM_TIME {
                        break;
                    }
                }
                Token::WaveStart | Token::LongWaveStart => {
                    pass!(*entry);
                    let (place, queue) =
                        (layout.start.get(bits), layout.start_queue.get(bits) as u8);
                    let count = START_COUNT.get(bits);
                    if !CONTEXT_COUNTS.contains(&count) {
                        lanes.start(time, place, queue);
                    } else if SAVE_COUNTS.contains(&count) {
                        lanes.save(time, place);
                    } else if RESTORE_COUNTS.contains(&count) {
                        lanes.restore(time, place);
                    }
                    let is_extended = entry.token == Token::LongWaveStart
                        && layout.generation >= Generation::Gfx12;
                    while is_extended
                        && at + 2 <= end
                        && (word(stream, at / 2) >> (at % 2 * 4)) & 1 != 0
                    {
                        at += 2;
                    }
                }
                Token::WaveEnd => {
                    pass!(*entry);
                    lanes.end(time, layout.end.get(bits));
                }
                token => {
                    pass!(*entry);
                    rare::<G, S>(lanes, token, here, time);
                }
            }
        }
        if at / 2 >= told + PROGRESS_STEP || at >= end {
            told = at / 2;
            lanes.sink.progress(told);
        }
    }
    if layout.late_ready {
        for lane in lanes.lanes.iter_mut() {
            drop_unsettled(lane, time);
        }
    }
    lanes.stop(
        if stop.is_some() { at / 2 } else { stream.len() },
        time.min(MAX_TIME),
        stop,
    );
}
