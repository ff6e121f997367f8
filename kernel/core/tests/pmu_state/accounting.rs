//! The counts and the lost time of events.

use fastrand::Rng;
use pmu_core::cause::Cause;
use pmu_core::event_state::{EventId, Total};
use pmu_core::pmu_state::{MAX_EVENTS, OpenError, OpenRequest};
use pmu_core::protocol::{Generation, Message, Text};
use pmu_core::refusal::Refusal;

use crate::common::encode;
use crate::harness::{Harness, MS, ONE_WGP, POLL_NS, RESTART_GAP_NS, US};

#[test]
fn the_time_since_the_last_poll_is_not_lost() {
    let mut harness = Harness::new();
    let id = harness.start("sq_waves,se=1,by_se");
    harness.run_polls(3);
    harness.now += 7 * MS;

    let total = harness.stop(id);
    let wgps_in_engine = 8;
    assert_eq!(total.count, wgps_in_engine * 30_000);
    assert_eq!(total.lost_ns, 0);
}

#[test]
fn an_event_that_no_poll_reached_has_lost_all_its_time() {
    let mut harness = Harness::new();
    let id = harness.start(ONE_WGP);
    harness.now += 3 * MS;
    assert_eq!(harness.stop(id).lost_ns, u64::MAX);
}

#[test]
fn another_event_costs_one_gap_if_it_needs_a_slot_and_otherwise_nothing() {
    let mut harness = Harness::new();
    let id = harness.start(ONE_WGP);
    harness.run_polls(1);
    let same_slot = harness.start("sq_waves,se=3");
    let new_slot = harness.start("ta_busy");
    harness.run_polls(1);
    harness.state.close(same_slot);
    harness.state.close(new_slot);
    harness.run_polls(1);

    let total = harness.stop(id);
    assert_eq!(total.count, 30_000);
    assert_eq!(total.lost_ns, RESTART_GAP_NS);

    harness.state.close(id);
    assert!(harness.state.work().counters.is_empty());
}

#[test]
fn an_event_that_is_removed_and_added_in_one_batch_loses_nothing() {
    let mut harness = Harness::new();
    let id = harness.start(ONE_WGP);
    harness.now += 4 * MS;
    harness.state.begin();
    harness.state.remove(id, harness.now);
    harness.run_polls(1);
    harness.state.add(id, harness.now).unwrap();
    let plan_changed = harness.state.commit();
    assert!(!plan_changed);

    let total = harness.read(id);
    assert_eq!(total.count, 14_000);
    assert_eq!(total.lost_ns, 0);
}

#[test]
fn a_late_poll_counts_unless_a_reader_saw_its_time_as_lost() {
    let mut harness = Harness::new();
    let never_read = harness.start(ONE_WGP);
    let read_in_stall = harness.start(ONE_WGP);
    harness.run_polls(1);
    harness.now += 200 * MS;
    assert_eq!(harness.read(read_in_stall).lost_ns, 200 * MS);
    let status = harness.state.status(harness.now);
    assert_eq!(status.fault, Some(Cause::Stalled));
    harness.run_polls(1);

    let total = harness.stop(never_read);
    assert_eq!(total.count, 220_000);
    assert_eq!(total.lost_ns, 0);

    let total = harness.stop(read_in_stall);
    assert_eq!(total.count, 10_000);
    assert_eq!(total.lost_ns, 210 * MS);
}

#[test]
fn without_an_agent_time_is_lost_and_a_flush_fails() {
    let mut harness = Harness::new();
    let id = harness.start(ONE_WGP);
    harness.run_polls(2);

    harness.state.detach();
    harness.now += 15 * MS;
    let flush = harness.state.flush();
    assert_eq!(harness.state.outcome(flush), Some(Err(Cause::NoAgent)));

    // A new agent takes over, which has seen no plan and runs no counters.
    let device = *harness.state.device();
    assert!(harness.state.attach(device));
    harness.seen = Generation::default();
    harness.running.clear();
    harness.run_agent();
    harness.run_polls(1);

    let total = harness.stop(id);
    assert_eq!(total.count, 30_000);
    assert_eq!(total.lost_ns, 15 * MS + RESTART_GAP_NS);
}

#[test]
fn a_group_that_cannot_fit_is_refused_when_it_is_opened() {
    let mut harness = Harness::new();
    // These take both slots of TA.
    let mut last = None;
    for text in ["ta_busy", "ta_busy,se=1", "sq_waves", "ta_total_wavefronts"] {
        last = Some(harness.open(text, last).unwrap());
    }

    let in_group = harness.open("ta_buffer_load_wavefronts", last);
    assert!(matches!(
        in_group,
        Err(OpenError::Refused(Refusal::GroupTooLarge(_, 2)))
    ));
    let alone = harness.open("ta_buffer_load_wavefronts", None);
    assert!(alone.is_ok());
}

#[test]
fn a_full_table_asks_to_grow_until_it_has_the_most_events() {
    let mut state = Harness::with_rows(0).state;
    let request = OpenRequest {
        encoding: encode("grbm_count"),
        pinned: false,
        after: None,
    };
    let mut sizes = Vec::new();
    let refusal = loop {
        match state.open_event(request) {
            Ok(_) => {}
            Err(OpenError::TableFull { rows }) => {
                sizes.push(rows);
                assert!(state.add_rows(vec![None; rows]).is_none());
            }
            Err(OpenError::Refused(refusal)) => break refusal,
        }
    };
    assert_eq!(sizes, [32, 96, 384, 1536, 6144]);
    assert_eq!(refusal, Refusal::TooManyEvents);
    assert_eq!(state.status(0).open_events, MAX_EVENTS as u64);
}

/// An event that a test multiplexes with others.
struct MultiplexedEvent {
    id: EventId,
    scheduled_ns: u64,
    total: Total,
}

#[test]
fn under_multiplexing_the_running_time_is_the_time_that_the_count_covers() {
    let mut random = Rng::with_seed(3);
    let mut harness = Harness::new();
    // Six events of TA compete for its two slots.
    let mut queue = Vec::new();
    for select in 2..8 {
        let text = format!("block=7,select={select},by_cu");
        queue.push(MultiplexedEvent {
            id: harness.open(&text, None).unwrap(),
            scheduled_ns: 0,
            total: Total::default(),
        });
    }

    // As perf does, each rotation removes the old events and adds the new ones in one batch.
    harness.state.begin();
    for _ in 0..60 {
        let mut scheduled = 0;
        for event in &queue {
            if harness.state.add(event.id, harness.now).is_none() {
                break;
            }
            scheduled += 1;
        }
        assert_eq!(scheduled, 2);
        harness.state.commit();

        let start_ns = harness.now;
        harness.now += random.u64(..2000) * US;
        harness.run_agent();
        harness.run_polls(9);
        harness.now += random.u64(..9000) * US;

        harness.state.begin();
        for event in &mut queue[..scheduled] {
            event.total = harness.state.remove(event.id, harness.now);
            event.scheduled_ns += harness.now - start_ns;
        }
        queue.rotate_left(1);
    }

    for event in queue {
        let running_ns = event.scheduled_ns - event.total.lost_ns;
        assert_eq!(event.total.count * US, running_ns);
        assert!(event.total.lost_ns < event.scheduled_ns / 10);
    }
}

/// Changes one to three words of a message, and sometimes cuts it short.
fn damage(words: &mut Vec<u64>, random: &mut Rng) {
    // These are the header, the word of the first counter, and its first count.
    const FIRST_WORDS: usize = 9;

    for _ in 0..random.usize(1..4) {
        let index = if random.bool() {
            random.usize(..FIRST_WORDS)
        } else {
            random.usize(..words.len())
        };
        let one_bit_flipped = words[index] ^ (1 << random.u32(..64));
        let small_number = random.u64(..20);
        let replacements = [0, u64::MAX, one_bit_flipped, small_number];
        words[index] = replacements[random.usize(..replacements.len())];
    }
    if random.u8(..8) == 0 {
        words.truncate(random.usize(..words.len()));
    }
}

#[test]
fn a_damaged_message_is_rejected_whole_or_stays_plausible() {
    let mut random = Rng::with_seed(4);
    let mut rejected = 0;
    for _ in 0..3000 {
        let mut harness = Harness::new();
        let id = harness.start("gl2c_hit");
        harness.start("sq_waves");
        harness.now += POLL_NS;
        let mut words = harness.counts_message();
        damage(&mut words, &mut random);

        let is_accepted = harness.deliver(&mut words);
        let count = harness.read(id).count;
        if is_accepted {
            // Each of the 32 channels can count less than 2^41 in one poll.
            assert!(count < 1 << 46);
        } else {
            assert_eq!(count, 0);
            rejected += 1;
        }
    }
    assert!((1000..3000).contains(&rejected), "{rejected}");
}

/// An open event, and the count that it had when it was last read.
#[derive(Clone, Copy)]
struct WatchedEvent {
    id: EventId,
    last_count: u64,
}

/// Makes a request for a random event of GRBM, SQ or TA, which may join the group of `member`.
fn random_request(random: &mut Rng, member: Option<EventId>) -> OpenRequest {
    let block = [1, 5, 7][random.usize(..3)];
    let select = random.u8(..12);
    let pinned = random.bool();
    let joins_group = member.is_some() && random.bool();
    OpenRequest {
        encoding: encode(&format!("block={block},select={select}")),
        pinned,
        after: if joins_group { member } else { None },
    }
}

#[test]
fn any_order_of_calls_keeps_totals_rising_and_plans_within_the_slots() {
    let mut random = Rng::with_seed(5);
    let mut harness = Harness::new();
    let mut events: Vec<WatchedEvent> = Vec::new();
    for _ in 0..20_000 {
        harness.now += random.u64(..3000) * US;
        let index = random.usize(..events.len().max(1));
        let picked = events.get(index).copied();
        let action = random.u8(..8);

        harness.state.begin();
        match (action, picked) {
            (0, _) if events.len() < 40 => {
                let request = random_request(&mut random, picked.map(|event| event.id));
                if let Ok(opened) = harness.state.open_event(request) {
                    events.push(WatchedEvent {
                        id: opened.id,
                        last_count: 0,
                    });
                }
            }
            (1, Some(event)) if random.bool() => {
                harness.state.close(event.id);
                events.swap_remove(index);
            }
            (2 | 3, Some(event)) => {
                harness.state.add(event.id, harness.now);
            }
            (4, Some(event)) => {
                harness.state.remove(event.id, harness.now);
            }
            (5, Some(event)) => {
                let count = harness.read(event.id).count;
                assert!(count >= event.last_count);
                events[index].last_count = count;
            }
            // The state checks the plan against the slots again when the agent sends it back.
            _ => harness.run_agent(),
        }
        harness.state.commit();
    }
    assert!(events.iter().any(|event| event.last_count > 0));
}

#[test]
fn text_for_the_log_is_bounded_and_printable() {
    let line = format!("a\n\x1b[2J%s{}", "é".repeat(500));
    let mut words = Vec::new();
    Message::Log(Text::new(&line)).encode(0, &mut words);

    let Ok((_, Message::Log(text))) = Message::decode(&mut words) else {
        panic!("not a log message")
    };
    assert_eq!(text.to_string(), format!("a??[2J%s{}", "?".repeat(248)));
}
