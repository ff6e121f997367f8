//! Events from the tokens of gfx9: an issue token opens one, and a later inst token gives its class.

use super::lanes::{Lane, Lanes, Phase};
use super::{PROGRESS_STEP, Sink, Stop, word};
use crate::layout::gfx9::*;
use crate::layout::{Row, Token, find, register};
use crate::{Category, Event, Header, MAX_TIME, Pc, Record, Wave};

/// The clock moves in steps of so many cycles.
const STEP: u64 = 4;
/// With this start, the first events of real captures have the durations that rocprofv3 gives.
const FIRST_TURN: u64 = 3;
/// The timestamp of a time reset comes within so many bytes.
const STAMP_REACH: usize = 128;
const TIME: Row = find(ROWS, Token::Misc);
/// How far back the instruction of a replay is looked for.
const REPLAY_REACH: usize = 16;

/// Cuts an event that runs past the start of the next.
#[inline(always)]
fn trim(event: &mut Event, next: u64) {
    if next < event.end() {
        let duration = next.saturating_sub(event.time()).max(STEP);
        *event = Event::new(
            event.time(),
            duration,
            duration.min(event.stall().into()),
            event.category(),
        );
    }
}

#[inline(always)]
fn issue(lane: &mut Lane, status: u64, time: u64) {
    match status {
        ISSUED => {
            // Until it has a class, an event keeps in its stall how long ago the wave stalled.
            let noted = if lane.stalled == 0 {
                0
            } else {
                (time + 1).saturating_sub(lane.stalled)
            };
            lane.oldest = if lane.open == 0 {
                lane.events.len()
            } else {
                lane.oldest
            };
            (lane.open, lane.stalled) = (lane.open + 1, 0);
            lane.events.push(Event::new(time, 0, noted, Category::None));
        }
        STALLED => lane.stalled = time + 1,
        _ => {
            // A barrier is a message and then an immediate, which make one event.
            let message = lane
                .events
                .last()
                .filter(|last| last.category() == Category::Message)
                .map(|last| last.issued().min(time));
            lane.events
                .truncate(lane.events.len() - usize::from(message.is_some()));
            let start = lane
                .events
                .last_mut()
                .filter(|last| last.duration() != 0)
                .map_or(time, |last| {
                    trim(last, time);
                    last.end().min(time)
                });
            let start = message.unwrap_or(start);
            lane.events.push(Event::new(
                start,
                time + STEP - start,
                time + STEP - start,
                Category::Immediate,
            ));
        }
    }
}

/// A message that did not stall, as `s_endpgm` mostly is, takes all the time since the event before it.
#[cold]
fn message(lane: &mut Lane, index: usize, free: u64) {
    let (issued, noted) = (
        lane.events[index].time(),
        u64::from(lane.events[index].stall()),
    );
    let start = if noted > 0 || index == 0 {
        issued.saturating_sub(noted).max(free)
    } else {
        free
    }
    .min(issued);
    lane.events[index] = Event::new(
        start,
        issued + STEP - start,
        noted.min(issued - start),
        Category::Message,
    );
    let start = lane.events[index].issued();
    if let Some(next) = lane
        .events
        .get_mut(index + 1)
        .filter(|next| next.category() == Category::Immediate)
    {
        let duration = next.end().saturating_sub(start).max(STEP);
        *next = Event::new(start, duration, duration, Category::Immediate);
        lane.remove(index);
    }
}

/// Exports and replays leave no event. A replay lengthens the stall of its instruction.
#[cold]
fn discard(lane: &mut Lane, index: usize, class: usize, time: u64) {
    lane.remove(index);
    let mut recent = lane.events[..index].iter_mut().rev().take(REPLAY_REACH);
    if let Some(first) =
        recent.find(|event| REPLAYS.contains(&class) && event.category() == CLASSES[class].0)
    {
        let more = (time + STEP).saturating_sub(first.end());
        *first = Event::new(
            first.time(),
            u64::from(first.duration()) + more,
            u64::from(first.stall()) + more,
            first.category(),
        );
    }
}

/// Closes a wave's oldest open event. `turn` follows the round in which the SIMDs take turns to issue.
#[inline(always)]
fn close(lane: &mut Lane, simd: u64, class: usize, time: u64, turn: &mut u64) {
    let (index, (category, late)) = (lane.oldest, CLASSES[class]);
    let Some(&open) = lane.events.get(index) else {
        return;
    };
    let second_last = lane.events.get(lane.events.len().wrapping_sub(2));
    *turn += u64::from(second_last.is_some_and(|event| open.time() < event.end()));
    let free = lane
        .events
        .get_mut(index.wrapping_sub(1))
        .map_or(0, |previous| {
            trim(previous, open.time());
            previous.end()
        });
    if class == MESSAGE {
        message(lane, index, free);
    } else if category == Category::None || REPLAYS.contains(&class) {
        discard(lane, index, class, time);
    } else {
        let end = open.time()
            + STEP
            + time
                .saturating_sub(open.time() + STEP * (((*turn + simd) % 4 + u64::from(late)) / 4));
        let start = if open.stall() == 0 {
            open.time()
        } else {
            open.time()
                .saturating_sub(open.stall().into())
                .max(free)
                .min(MAX_TIME)
        };
        lane.events[index] = Event::new(
            start,
            end.saturating_sub(start).max(STEP),
            open.time().saturating_sub(start),
            category,
        );
        match class {
            SET_PC => lane.expect_pc(index + 1),
            TRAP => lane.phase = Phase::Returning,
            _ => {}
        }
    }
    lane.open -= 1;
    if lane.open > 0 {
        lane.oldest += lane.events[index..]
            .iter()
            .position(|event| event.duration() == 0)
            .unwrap_or(0);
    }
}

/// The clock after a time reset: the next timestamp tells it, unless another reset comes first.
/// It is not known if the stream ends where that timestamp is due.
#[cold]
fn reset(stream: &[u8], start: usize, time: u64, base: &mut Option<u64>) -> Option<u64> {
    let mut at = start;
    while at + 8 <= stream.len() {
        let bits = word(stream, at);
        match TABLE[bits as usize & 0xff].token {
            Token::Misc if MISC_KIND.get(bits) == TIME_RESET => return Some(time),
            Token::Timestamp => {
                let stamp = WIDE_VALUE.get(bits);
                let since = stamp
                    .wrapping_sub(*base.get_or_insert(stamp.wrapping_sub(time).wrapping_add(STEP)));
                return Some(if since as i64 > 0 {
                    since & !(STEP - 1)
                } else {
                    time
                });
            }
            _ => at += usize::from(TABLE[bits as usize & 0xff].nibbles / 2),
        }
    }
    (stream.len() - start > STAMP_REACH).then_some(time)
}

#[inline(never)]
fn rare<S: Sink>(lanes: &mut Lanes<'_, S>, token: Token, bits: u64, time: u64) {
    let (place, queue) = (
        PLACE.get(bits),
        (((REGISTER_ME.get(bits) + 1) & 1) * 4 + REGISTER_PIPE.get(bits)) as u8,
    );
    match token {
        Token::WaveStart if START_COUNT.get(bits) > 64 => lanes.save_or_restore(time, place),
        Token::WaveStart => lanes.start(time, place, START_QUEUE.get(bits) as u8),
        Token::WaveEnd => lanes.end(time, place),
        Token::Misc if MISC_KIND.get(bits) == PACKETS_LOST => lanes.lost(time),
        Token::Misc if MISC_KIND.get(bits) == CONTEXT_SAVE => lanes.announce_save(),
        Token::NewPc => lanes.new_pc(lane_of(bits), WIDE_VALUE.get(bits) << 2),
        Token::Register => lanes.user_data(
            time,
            queue,
            REGISTER_ADDRESS.get(bits) as u16,
            REGISTER_VALUE.get(bits) as u32,
        ),
        Token::ComputeRegister if COMPUTE_ADDRESS.get(bits) as u16 == register::INITIATOR => {
            lanes.dispatch(time, queue)
        }
        Token::ComputeRegister => lanes.registers.compute(
            queue,
            COMPUTE_ADDRESS.get(bits) as u16,
            DATA_VALUE.get(bits) as u32,
        ),
        Token::ShaderData => lanes.sink.record(Record::ShaderData {
            time,
            place,
            value: DATA_VALUE.get(bits) as u32,
        }),
        // The CUs of the first array report one after another.
        Token::Perfmon if !PLACE.array.is_set(bits) => lanes.sink.record(Record::Perfmon {
            time: time.saturating_sub(STEP * u64::from(place.cu)),
            cu: place.cu,
            bank: PERFMON_BANK.get(bits) as u8,
            counts: PERFMON_COUNTS.map(|count| count.get(bits) as u16),
        }),
        _ => {}
    }
}

#[inline(always)]
fn lane_of(bits: u64) -> usize {
    Wave {
        place: LANE.get(bits),
        ..Wave::default()
    }
    .slot_index()
}

/// An inst token for a wave that is not simply running.
#[cold]
fn stray<S: Sink>(lanes: &mut Lanes<'_, S>, index: usize, class: usize, time: u64) {
    match lanes.lanes[index].phase {
        Phase::Returning if class == SET_PC => lanes.lanes[index].resume(time + STEP),
        // The wave's start is from before the trace, or was lost.
        Phase::Empty | Phase::Ended if class != MESSAGE => lanes.begin(index, time, Pc::default()),
        _ => {}
    }
}

/// Whether a token is of a kind, without the table. With the constant length that follows from that, the processor
/// goes on to the next token as soon as it has guessed this one's kind.
macro_rules! take {
    ($token:ident, $bits:expr, $at:expr, $time:expr) => {{
        const ROW: Row = find(ROWS, Token::$token);
        let is_one = $bits & ROW.pattern_mask() == ROW.pattern.0 as u64;
        if is_one {
            ($at, $time) = (
                $at + ROW.bits as usize / 8,
                $time + STEP * ROW.delta.get($bits),
            );
        }
        is_one
    }};
}

#[inline(always)]
fn issue_token<S: Sink>(lanes: &mut Lanes<'_, S>, bits: u64, time: u64) {
    let (first, mut slots) = (32 * ISSUE_SIMD.get(bits) as usize, ISSUE_SLOTS.get(bits));
    while slots != 0 {
        let shift = slots.trailing_zeros() & !1;
        let index = (first + shift as usize / 2) % Wave::SLOTS;
        if lanes.lanes[index].phase == Phase::Running {
            issue(&mut lanes.lanes[index], (slots >> shift) & 3, time);
            lanes.check(index);
        }
        slots &= !(3 << shift);
    }
}

#[inline(always)]
fn inst_token<S: Sink>(lanes: &mut Lanes<'_, S>, bits: u64, time: u64, turn: &mut u64) {
    let (index, class) = (lane_of(bits), INST_CLASS.get(bits) as usize);
    let lane = &mut lanes.lanes[index];
    if lane.phase == Phase::Running && lane.open > 0 {
        close(lane, LANE.simd.get(bits), class, time, turn);
    } else {
        stray(lanes, index, class, time);
    }
}

pub(super) fn run<S: Sink>(lanes: &mut Lanes<'_, S>) {
    let (stream, mut at, mut time, mut turn, mut base) =
        (lanes.stream, Header::SIZE, 0, FIRST_TURN, None);
    let mut pause = at;
    while at < stream.len() {
        if at >= pause {
            lanes.sink.progress(at);
            pause = at + PROGRESS_STEP;
        }
        // The three common kinds of token, for as long as they come.
        let near = &stream[..stream.len().min(pause + 8)];
        while let Some(&bytes) = near
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .filter(|_| time < MAX_TIME - (1 << 12))
        {
            // Two tokens in five only move the clock, at random. Arithmetic takes one of them quicker than a branch.
            let bits = u64::from_le_bytes(bytes);
            let is_time = u64::from(
                bits & (TIME.pattern_mask() | MISC_KIND.put(!0) as u64) == TIME.pattern.0.into(),
            );
            (at, time) = (
                at + is_time as usize * usize::from(TIME.bits / 8),
                time + is_time * STEP * TIME.delta.get(bits),
            );
            let bits = bits >> (is_time * u64::from(TIME.bits));
            if take!(Issue, bits, at, time) {
                issue_token(lanes, bits, time);
            } else if take!(Inst, bits, at, time) {
                inst_token(lanes, bits, time, &mut turn);
            } else if MISC_KIND.get(bits) != 0 || !take!(Misc, bits, at, time) {
                break;
            }
        }
        let bits = word(stream, at);
        let entry = TABLE[bits as usize & 0xff];
        let (next, then) = (
            at + usize::from(entry.nibbles / 2),
            time + STEP * entry.delta(bits),
        );
        if next > stream.len() || then > MAX_TIME {
            return lanes.stop(
                at,
                time.min(MAX_TIME),
                Some(if then > MAX_TIME {
                    Stop::Clock
                } else {
                    Stop::Cut
                }),
            );
        }
        (at, time) = (next, then);
        match entry.token {
            Token::Issue => issue_token(lanes, bits, time),
            Token::Inst => inst_token(lanes, bits, time, &mut turn),
            Token::Misc if MISC_KIND.get(bits) == TIME_RESET => {
                match reset(stream, at, time, &mut base) {
                    Some(after) => time = after,
                    None => return lanes.stop(at, time, Some(Stop::Cut)),
                }
            }
            token => rare(lanes, token, bits, time),
        }
    }
    lanes.sink.progress(at);
    lanes.stop(at, time.min(MAX_TIME), None);
}
